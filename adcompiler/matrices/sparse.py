"""Sparse Jacobians: one product for each colour, from which every entry can be read off."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from adcompiler import dynamic
from adcompiler.compiling import cached_property
from adcompiler.dynamic.core.refusals import refuse
from adcompiler.matrices import patterns
from adcompiler.matrices.colouring import colours_of
from adcompiler.matrices.dense import Matrix, directions_for, products
from adcompiler.matrices.directions import TypedDependence
from adcompiler.matrices.linearization import Linearization, Problem
from adcompiler.matrices.vectors import TooLargeError, require_room
from adcompiler.runtime import dispatch
from adcompiler_rules.arrays import is_numpy


class Plan:
    """How to compress the matrices that have one pattern. Threads may share it."""

    def __init__(self, pattern: Any, by_columns: bool) -> None:
        self.pattern, self.by_columns = pattern, by_columns
        self.colours = colours_of(pattern if by_columns else pattern.T.tocsr())
        self.count = int(self.colours.max(initial=0)) + 1
        require_room(max(pattern.shape), self.count, np.dtype(float))

    def fits(self, pattern: Any, by_columns: bool) -> bool:
        own = self.pattern
        pairs = (own.indptr, pattern.indptr), (own.indices, pattern.indices)
        is_alike = (own.shape, self.by_columns) == (pattern.shape, by_columns)
        return is_alike and all(np.array_equal(*pair) for pair in pairs)

    def vectors(self) -> Iterator[Any]:
        return ((self.colours == colour).astype(float) for colour in range(self.count))

    @cached_property
    def seeds(self) -> Any:
        """The vectors as columns. Each is contiguous, since NumPy is slow along a short axis."""
        seeds = np.array(list(self.vectors())).T
        seeds.flags.writeable = False
        return seeds

    @cached_property
    def _places(self) -> Any:
        rows = np.repeat(np.arange(self.pattern.shape[0]), np.diff(self.pattern.indptr))
        grouped, kept = (self.pattern.indices, rows)[:: 1 if self.by_columns else -1]
        return self.colours[grouped] * self.pattern.shape[not self.by_columns] + kept

    def expanded(self, compressed: Any) -> Any:
        """The matrix, from its product with each of the vectors, a row for each."""
        pattern, entries = self.pattern, compressed.ravel().take(self._places)
        matrix = sparse.csr_array(
            (entries, pattern.indices.copy(), pattern.indptr.copy()), pattern.shape
        )
        matrix.has_canonical_format = True
        return matrix


def _prefers_columns(pattern: Any, mode: str) -> bool:
    """The fullest row bounds the colours of the columns from below, and the other way round."""
    if mode != "auto":
        return mode == "forward"
    fullest_column = np.bincount(pattern.indices).max(initial=0)
    return bool(np.diff(pattern.indptr).max(initial=0) <= 2 * fullest_column)


class SparseJacobians:
    """Keeps the last plan, for as long as it is sure to apply."""

    def __init__(self, mode: str) -> None:
        self._mode = mode
        self._last: tuple[Any, Plan | None] = None, None

    def __call__(self, problem: Problem) -> Matrix:
        if dynamic.is_running():
            refuse("a sparse Jacobian is taken inside a derivative", "take the dense one")
        if not is_numpy(problem.inputs.library):
            raise TypeError("sparse=True gives a SciPy array, so it needs arguments on the host")
        return self._typed(problem) or self._dynamic(problem)

    def _plan_for(self, pattern: Any, circumstances: Any, may_use_columns: bool = True) -> Plan:
        plan, by_columns = self._last[1], may_use_columns and _prefers_columns(pattern, self._mode)
        if plan is None or not plan.fits(pattern, by_columns):
            plan = Plan(pattern, by_columns)
        self._last = circumstances, plan
        return plan

    def _typed(self, problem: Problem) -> Matrix | None:
        compiled, leaves = directions_for(problem, problem.task) or (None, ())
        if compiled is None or compiled.specialization.has_effects:
            return None
        task = replace(problem.task, mode=TypedDependence, target="numpy")
        tracer, read = dispatch.typed(task, problem.callee, problem.args, problem.kwargs)
        if not isinstance(tracer, TypedDependence):
            return None
        (known, plan), circumstances = self._last, (tracer, tracer.circumstances(read))
        if plan is None or known != circumstances:
            try:
                plan = self._plan_for(patterns.of_typed(problem, tracer, read), circumstances)
            except MemoryError as error:
                raise _too_dense(error) from None
            except Exception as error:
                if tracer.specialization.gives_up(error):
                    return None
                raise
        # The plan covers only the paths of typed code, not those of a call that it gives up.
        if not plan.by_columns:
            linear = Linearization.typed(problem)
            return None if linear is None else _evaluated(plan, linear)
        directions = compiled.along(leaves, problem.inputs, plan.seeds)
        found = products(problem, compiled, leaves, directions, plan.count)
        return found and found._replace(entries=plan.expanded(found.entries.T))

    def _dynamic(self, problem: Problem) -> Matrix:
        linear = Linearization.on_the_ledger(problem)
        try:
            pattern, is_transposable = patterns.of_linearization(linear)
        except MemoryError as error:
            raise _too_dense(error) from None
        may_use_columns = is_transposable and problem.inputs.dtype.kind == "f"
        return _evaluated(self._plan_for(pattern, None, may_use_columns), linear)


def _too_dense(error: MemoryError) -> TooLargeError:
    if isinstance(error, TooLargeError):
        return error
    return TooLargeError(
        f"the Jacobian is not sparse: {error}", "take products with it by jvp, vjp or hvp"
    )


def _evaluated(plan: Plan, linear: Linearization) -> Matrix:
    dtype = np.result_type(linear.outputs.dtype, linear.inputs.dtype)
    compressed = np.zeros((plan.count, plan.pattern.shape[not plan.by_columns]), dtype)
    (linear.right_products if plan.by_columns else linear.left_products)(plan.vectors(), compressed)
    return Matrix(plan.expanded(compressed), linear.outputs, linear.aux)
