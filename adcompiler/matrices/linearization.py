"""One call of a function, and products of its Jacobian with as many vectors as are wanted.

The arithmetic goes through the ledger, if there is one, so an enclosing derivative can follow it.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from adcompiler import dynamic
from adcompiler.dynamic.calls import call
from adcompiler.matrices.vectors import Vector
from adcompiler.runtime import dispatch
from adcompiler.runtime.typed import Args, Keywords, Task, TypedVjp


@dataclass
class Problem:
    """A call to differentiate. ``inputs`` lays out the tuple of its variables."""

    callee: Any
    args: Args
    kwargs: Keywords
    task: Task
    inputs: Vector
    as_array: bool

    def outputs_of(self, value: Any) -> Vector:
        outputs = Vector(value, self.as_array)
        if outputs.shape is None and not outputs.parts:
            found = "None" if value is None else f"a {type(value).__name__}"
            raise TypeError(f"jacobian needs a function that returns numbers, not {found}")
        if outputs.dtype.kind == self.inputs.dtype.kind == "c":
            raise TypeError(
                "a complex function of complex arguments has two Jacobians: return its real and "
                "imaginary parts, or use jvp or vjp"
            )
        return outputs


class Linearization:
    """Only one that is made ``on_the_ledger`` can give products from the right."""

    def __init__(
        self, problem: Problem, value: Any, aux: Any, pullback: Callable[[Any], Args]
    ) -> None:
        self.target, self.inputs = problem.task.target, problem.inputs
        self.outputs, self.aux, self.pullback = problem.outputs_of(value), aux, pullback

    @classmethod
    def on_the_ledger(cls, problem: Problem) -> Linearization:
        task = problem.task
        options = task.variables, task.target, task.has_aux
        result, pullback = dynamic.vjp(
            problem.callee, problem.args, problem.kwargs, *options, transposable=True
        )
        value, aux = result if task.has_aux else (result, None)
        return cls(problem, value, aux, pullback)

    @classmethod
    def typed(cls, problem: Problem) -> Linearization | None:
        """None if the call has no typed code, or if that gives the call up."""
        task = Task(TypedVjp, problem.task.variables, problem.task.target, problem.task.has_aux)
        compiled, leaves = dispatch.typed(task, problem.callee, problem.args, problem.kwargs)
        if not isinstance(compiled, TypedVjp):
            return None
        try:
            made = compiled.run(problem.args, problem.kwargs, leaves)
        except Exception as error:
            if compiled.specialization.gives_up(error):
                return None
            raise
        return cls(problem, *made)

    @classmethod
    def on_either_route(cls, problem: Problem) -> Linearization:
        task = problem.task
        options = task.variables, task.target, task.has_aux
        return cls(problem, *dispatch.vjp(problem.callee, problem.args, *options, problem.kwargs))

    def left_products(self, weights: Iterable[Any], into: Any) -> None:
        """Fill each row of a matrix with the next vector of weights times the Jacobian."""
        for place, vector in enumerate(weights):
            row = into[place]
            for unit in (1, 1j) if self.outputs.dtype.kind == "c" else (1,):
                gradients = self.pullback(self.outputs.unflattened(unit * vector))
                _add(row, self.inputs, gradients, unit)

    def right_products(self, directions: Iterable[Any], into: Any) -> None:
        """The same for the Jacobian times each direction, by the transpose of the pullback."""
        zeros = self.outputs.built(lambda x: self.outputs.library.zeros(x.shape, x.dtype))
        _, transposed = dynamic.vjp(self.pullback, (zeros,), {}, (0,), self.target, False)
        for place, vector in enumerate(directions):
            _add(into[place], self.outputs, transposed(self.inputs.unflattened(vector))[0], 1)


def _add(row: Any, layout: Vector, tree: Any, unit: complex) -> None:
    for part, leaf in layout.found_in(tree):
        term = leaf if unit == 1 else call(operator.mul, leaf, unit)
        call(operator.iadd, row[part.span].reshape(part.shape), term)
