"""The linear equations of an implicit Runge-Kutta method, for all its steps at once.

With the Jacobian ``J[k, j]`` at stage ``j`` of step ``k``, the unknowns ``x[k, i]`` satisfy

    x[k, i] - x[k - 1, -1] - h[k] * sum(A[i, j] * J[k, j] @ x[k, j] for j in stages) = b[k, i]

Solving them gives Newton corrections and forward sensitivities. Solving their transpose runs from
the last step to the first, and gives the adjoint.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from scipy import sparse
from scipy.linalg import lapack
from scipy.sparse import csgraph, linalg

from adcompiler.compiling import cached_property
from adcompiler.objects.memory import Array
from adcompiler.solvers.directions import signs

# It takes right sides, by step, stage, state and column, and whether to solve the transpose.
System = Callable[[Array, bool], Array]
# It takes times, a row of states for each, and columns, and gives each Jacobian times those.
Products = Callable[[Array, Array, Array], Array]

_SMALL = 12  # Up to this many states, Jacobians are dense.
_TINY = 4  # Up to this many, a loop over the steps would cost more than their arithmetic.
_WIDEST_BAND = 24


class Pattern:
    """Where a Jacobian may have entries. Columns that share no row are in one group."""

    def __init__(self, mask: Any) -> None:
        self.mask, self.size = sparse.csr_array(mask), mask.shape[0]
        self.rows, self.columns = self.mask.nonzero()
        self.is_dense = self.size <= _SMALL or len(self.rows) > self.size**2 / 4
        self.groups = np.arange(self.size)
        if not self.is_dense:
            meets = sparse.csr_array(self.mask.T @ self.mask)
            for column, others in enumerate(np.split(meets.indices, meets.indptr[1:-1])):
                taken = self.groups[others[others < column]]
                self.groups[column] = np.bincount(
                    taken, minlength=taken.max(initial=0) + 2
                ).argmin()
        self.seeds = np.zeros((self.size, self.groups.max() + 1))
        self.seeds[np.arange(self.size), self.groups] = 1.0

    @cached_property
    def band(self) -> tuple[Array, int]:
        """An order of the states that keeps the entries near the diagonal, and how near."""
        order = csgraph.reverse_cuthill_mckee(sparse.csr_matrix(self.mask))
        places = np.argsort(order)
        return order, int(np.abs(places[self.rows] - places[self.columns]).max())


class Jacobians:
    """Those of a right-hand side, whose pattern is learnt from the points that it is asked about.

    A product in an arbitrary direction checks the pattern at every point. Where that fails, the
    whole Jacobian there is added to it.
    """

    def __init__(self, size: int) -> None:
        mask = np.ones((size, size), bool) if size <= _SMALL else sparse.identity(size, bool)
        self._pattern = Pattern(mask)

    def at(self, products: Products, times: Array, states: Array) -> tuple[Pattern, Array]:
        """For each point, the whole matrix if the pattern is dense, and else just its entries."""
        while not (pattern := self._pattern).is_dense:
            trial, rows, columns = signs(pattern.size), pattern.rows, pattern.columns
            found = products(times, states, np.column_stack([pattern.seeds, trial]))
            entries, starts = found[:, rows, pattern.groups[columns]], pattern.mask.indptr[:-1]
            expected = np.add.reduceat(entries * trial[columns], starts, axis=1)
            allowed = 1e-10 * np.add.reduceat(np.abs(entries), starts, axis=1)
            faults = (np.abs(found[..., -1] - expected) > allowed).sum(axis=1)
            if not faults.any():
                return pattern, entries
            point = [faults.argmax()]
            whole = products(times[point], states[point], np.eye(pattern.size))[0]
            grown = pattern.mask + sparse.csr_array(whole != 0)
            self._pattern = Pattern(grown if grown.nnz > len(rows) else np.ones(whole.shape, bool))
        return pattern, products(times, states, pattern.seeds)


def factorized(pattern: Pattern, jacobians: Array, steps: Array, tableau: Array) -> System:
    jacobians = jacobians.reshape(len(steps), len(tableau), *jacobians.shape[1:])
    weights = -steps[:, None, None] * tableau
    if pattern.size <= _TINY:
        return _as_one_band(_blocks(jacobians, weights), pattern.size)
    if pattern.is_dense:
        solvers = map(_dense, _blocks(jacobians, weights))
    else:
        factor = _banded if pattern.band[1] <= _WIDEST_BAND else _sparse
        entries = (a[:, :, None] * x for a, x in zip(weights, jacobians, strict=True))
        solvers = map(factor(pattern, len(tableau)), entries)
    return partial(_step_by_step, [*solvers])


def _blocks(jacobians: Array, weights: Array) -> Array:
    """The matrix of each step, transposed, as LAPACK wants it."""
    count, stages, size, _ = jacobians.shape
    blocks = np.empty((count, stages, size, stages, size))
    by_column = weights.transpose(0, 2, 1)[:, :, None, :, None]
    np.multiply(by_column, jacobians.transpose(0, 1, 3, 2)[:, :, :, None], blocks)
    blocks.reshape(count, -1)[:, :: stages * size + 1] += 1.0
    return blocks.reshape(count, stages * size, -1)


def _as_one_band(blocks: Array, size: int) -> System:
    count, width, _ = blocks.shape
    band, diagonal = np.zeros((count, width, 3 * width)), 2 * width - 1
    strides = band.strides[0], band.strides[1] - band.itemsize, band.itemsize
    as_strided(band[:, :, diagonal:], blocks.shape, strides)[...] = blocks
    band[:-1, -size:, diagonal + size :: size] = -1.0
    solve = _band_solver(band.reshape(count * width, -1), width, width - 1)
    return lambda b, transposed: solve(b.reshape(count * width, -1), transposed).reshape(b.shape)


def _band_solver(columns: Array, below: int, above: int) -> Any:
    factors, pivots, _ = lapack.dgbtrf(columns.T, below, above, overwrite_ab=True)
    return lambda b, transposed: lapack.dgbtrs(factors, below, above, b, pivots, transposed)[0]


def _step_by_step(solvers: list[System], b: Array, transposed: bool) -> Array:
    x, carried = b.copy(), 0.0
    if transposed:
        for solve, part in zip(solvers[::-1], x[::-1], strict=True):
            part[-1] += carried
            part[...] = solve(part, True)
            carried = part.sum(axis=0)
    else:
        for solve, part in zip(solvers, x, strict=True):
            part[...] = solve(part + carried, False)
            carried = part[-1]
    return x


def _dense(block: Array) -> System:
    factors, pivots, _ = lapack.dgetrf(block.T, overwrite_a=True)

    def solve(b: Array, transposed: bool) -> Any:
        x = lapack.dgetrs(factors, pivots, b.reshape(len(block), -1), transposed)[0]
        return x.reshape(b.shape)

    return solve


def _banded(pattern: Pattern, stages: int) -> Callable[[Array], System]:
    """The stages of each state are neighbours here."""
    order, reach = pattern.band
    places, width, each = np.argsort(order), (reach + 1) * stages - 1, np.arange(stages)
    rows = places[pattern.rows] * stages + each[:, None, None]
    columns = places[pattern.columns] * stages + each[:, None]
    cells = (columns * (3 * width + 1) + 2 * width + rows - columns).ravel()

    def factor(entries: Array) -> System:
        band = np.zeros((pattern.size * stages, 3 * width + 1))
        band.ravel()[cells] = entries.ravel()
        band[:, 2 * width] += 1.0
        in_order = _band_solver(band, width, width)

        def solve(b: Array, transposed: bool) -> Any:
            x = in_order(b.swapaxes(0, 1)[order].reshape(len(band), -1), transposed)
            return x.reshape(pattern.size, stages, -1)[places].swapaxes(0, 1)

        return solve

    return factor


def _sparse(pattern: Pattern, stages: int) -> Callable[[Array], System]:
    starts = pattern.size * np.arange(stages)
    cells = starts[:, None, None] + pattern.rows, starts[:, None] + pattern.columns
    rows, columns = (x.ravel() for x in np.broadcast_arrays(*cells))

    def factor(entries: Array) -> System:
        matrix = sparse.csc_array((entries.ravel() + (rows == columns), (rows, columns)))
        factors: Any = linalg.splu(matrix, "MMD_AT_PLUS_A")

        def solve(b: Array, transposed: bool) -> Any:
            x = factors.solve(b.reshape(matrix.shape[0], -1), "T" if transposed else "N")
            return x.reshape(b.shape)

        return solve

    return factor
