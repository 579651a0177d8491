"""The usual call again, from one array to another, with nothing to lay out or take apart."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from adcompiler import dynamic, nans
from adcompiler.matrices import dense
from adcompiler.matrices.directions import TypedDirections
from adcompiler.matrices.linearization import Problem
from adcompiler.runtime.typed import Args
from adcompiler_rules import floating_errors


class Direct(NamedTuple):
    compiled: TypedDirections
    callee: Any
    place: int
    shape: tuple[int, ...]  # Another size may be better served by the other mode.
    basis: list[Any]

    def __call__(self, args: Args) -> Any:
        """The Jacobian, or None if the call must go the long way."""
        if dynamic.is_running() or nans.is_debugging() or floating_errors.are_heard():
            return None
        compiled = self.compiled
        if (leaves := compiled.match(self.callee, args, {})) is None:
            return None
        x = args[self.place]
        if x.shape != self.shape or x.size > compiled.directions_in_a_pass(leaves):
            return None
        try:
            _, columns = compiled.call(args, {}, leaves, self.basis)
        except Exception as error:
            if compiled.specialization.gives_up(error):
                return None
            raise
        owned = columns if columns.base is None else columns.copy()
        return owned.astype(x.dtype, copy=False).reshape(columns.shape[:-1] + x.shape)


def direct_for(problem: Problem, matrix: dense.Matrix, args: Args) -> Direct | None:
    """A short cut for calls like the one that gave ``matrix``, if there is one."""
    (place, *others), inputs = problem.task.variables, problem.inputs
    if others or problem.args is not args or problem.kwargs or problem.task.has_aux:
        return None
    assert isinstance(place, int)
    if type(args[place]) is not np.ndarray or [*matrix.outputs.parts] != [()]:
        return None
    compiled = matrix.compiled
    if compiled is None or compiled.writes or compiled.task.strict_errors:
        return None
    if matrix.outputs.dtype != inputs.dtype or compiled.task.target == "cupy":
        return None
    leaves = compiled.match(problem.callee, args, {})
    if leaves is None or inputs.size > compiled.directions_in_a_pass(leaves):
        return None
    basis = compiled.along_basis(leaves, inputs, 0, inputs.size)
    return Direct(compiled, problem.callee, place, args[place].shape, basis)
