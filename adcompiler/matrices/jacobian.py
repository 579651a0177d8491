"""The function that ``jacobian`` and ``hessian`` return."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from adcompiler import diagnostics
from adcompiler.compiling import cached_property
from adcompiler.dynamic.calls import call
from adcompiler.matrices.dense import FEW_INPUTS, Matrix, dense, task_by_columns
from adcompiler.matrices.direct import Direct, direct_for
from adcompiler.matrices.directions import TypedDirections
from adcompiler.matrices.linearization import Problem
from adcompiler.matrices.vectors import Part, Vector, require_room
from adcompiler.objects.structures import require_differentiable
from adcompiler.runtime import dispatch
from adcompiler.runtime.derivative import Derivative
from adcompiler.runtime.operator import Operator
from adcompiler.runtime.typed import Args, Keywords, Task, TypedVjp
from adcompiler.specialize.core.requests import Request
from adcompiler.targets.tracebacks import attribute


class Jacobian(Operator):
    """Calls like ``primal``, and returns its Jacobian or that of its gradient."""

    mode = TypedDirections
    _direct: Direct | None = None

    def __init__(self, primal: Callable[..., Any], request: Request, target: str) -> None:
        super().__init__(primal, request, target)
        self._is_hessian = request.form == "hessian"
        self._was_tall = True  # The number of outputs is known only after a call.

    def __repr__(self) -> str:
        return f"<adcompiler.{self.request.form} of {self.primal!r}>"

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        try:
            direct = None if kwargs else self._direct
            result = direct(args) if direct else None
            return self._in_full(args, kwargs) if result is None else result
        except BaseException as error:
            attribute(error)
            raise

    call_dynamically = __call__

    def _in_full(self, args: Args, kwargs: Keywords) -> Any:
        problem = self._problem(args, kwargs)
        inputs, request = problem.inputs, self.request
        if request.sparse:
            matrix = self._sparse(problem)
            result = self._by_argument(matrix.entries, inputs)
        else:
            require_room(inputs.size * self._is_hessian, inputs.size, inputs.dtype)
            matrix = dense(problem, request.mode, self._expects_tall(inputs))
            self._was_tall = 4 * matrix.outputs.size >= inputs.size
            goes_on = not request.several and self._expects_tall(inputs)
            self._direct = direct_for(problem, matrix, args) if goes_on else None
            result = self._in_blocks(matrix, inputs)
        return (result, matrix.aux) if request.has_aux else result

    def source(self, /, *args: Any, **kwargs: Any) -> str:
        """The generated module for arguments of these types. The function is not run."""
        problem = self._problem(args, kwargs)
        task = self._likely_task(problem)
        mode = "vjp" if task.mode is TypedVjp else "jvp"
        return dispatch.source(task, mode, problem.callee, problem.args, problem.kwargs)

    def explain(self, /, *args: Any, **kwargs: Any) -> diagnostics.Report:
        """The lines that would be refused, dynamic or left in Python. The function is not run."""
        problem = self._problem(args, kwargs)
        task = self._likely_task(problem)
        return diagnostics.explain(task, problem.callee, problem.args, problem.kwargs)

    def sparsity(self, /, *args: Any, **kwargs: Any) -> Any:
        """The pattern of a sparse result, as a boolean CSR array. The function is run.

        Every result has its ``indices`` and ``indptr``, unless a branch or an index depends on the
        point.
        """
        if not self.request.sparse:
            raise TypeError(f"only a {self.request.form} with sparse=True has a pattern")
        result = self(*args, **kwargs)
        return _pattern_of(result[0] if self.request.has_aux else result)

    def _expects_tall(self, inputs: Vector) -> bool:
        return self._is_hessian or inputs.size <= FEW_INPUTS or self._was_tall

    def _likely_task(self, problem: Problem) -> Task:
        mode = self.request.mode
        if mode == "forward" or (mode == "auto" and self._expects_tall(problem.inputs)):
            return problem.task if self.request.sparse else task_by_columns(problem)
        return replace(problem.task, mode=TypedVjp, request=None)

    def _problem(self, args: Args, kwargs: Keywords) -> Problem:
        callee, args, kwargs, task, _ = self._prepare(args, kwargs)
        variables = [args[x] if isinstance(x, int) else kwargs[x] for x in task.variables]
        for variable, value in zip(task.variables, variables, strict=True):
            require_differentiable(value, f"argument {variable!r}")
        callee = self._gradient if self._is_hessian else callee
        return Problem(callee, args, kwargs, task, Vector(tuple(variables)), not self._is_hessian)

    @cached_property
    def _gradient(self) -> Derivative:
        primal: Any = self.primal  # If it is unbound, the arguments already hold its receiver.
        function = primal.__func__ if self._unbinds else primal
        return Derivative(function, self.request.first_order(), self.target)

    @cached_property
    def _sparse(self) -> Callable[[Problem], Matrix]:
        from adcompiler.matrices.sparse import SparseJacobians  # It needs SciPy.

        return SparseJacobians(self.request.mode)

    def _in_blocks(self, matrix: Matrix, inputs: Vector) -> Any:
        """For an array, the arguments' structure; for another value, that within the value's."""
        entries, outputs = matrix.entries, matrix.outputs

        def blocks(rows: Part) -> Any:
            def block(columns: Part) -> Any:
                part = entries[rows.span, columns.span].reshape(rows.shape + columns.shape)
                if (dtype := np.result_type(rows.dtype, columns.dtype)).kind != entries.dtype.kind:
                    part = call(np.real, part)
                is_whole = part.size == entries.size and part.dtype == dtype
                return part if is_whole else call(type(part).astype, part, dtype)

            found = inputs.built(block)
            return found if self.request.several else found[0]

        if outputs.shape is None:
            return outputs.built(blocks)
        return blocks(Part(outputs.shape, outputs.dtype, slice(None)))

    def _by_argument(self, matrix: Any, inputs: Vector) -> Any:
        """A sparse matrix covers all the floats of an argument, in order."""
        if not self.request.several:
            return matrix
        ends = {path[0]: part.span.stop for path, part in inputs.parts.items()}.values()
        spans = list(map(slice, [0, *ends], ends))
        if self._is_hessian:
            return tuple(tuple(matrix[rows, columns] for columns in spans) for rows in spans)
        return tuple(matrix[:, columns] for columns in spans)


def _pattern_of(matrix: Any) -> Any:
    if isinstance(matrix, tuple):
        return tuple(map(_pattern_of, matrix))
    return type(matrix)((np.ones(matrix.nnz, bool), matrix.indices, matrix.indptr), matrix.shape)
