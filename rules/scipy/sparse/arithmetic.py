"""Arithmetic on entries.

Each function takes the tracker, SciPy's result for constant copies, and then the operands. It gives
that result with its derivatives.
"""

import operator
from typing import Any

import numpy as np
from scipy import sparse

from adcompiler_rules.containers import Tracker
from adcompiler_rules.containers.storage import Array, like
from adcompiler_rules.scipy.sparse.entries import (
    REMEDY,
    Entries,
    dense,
    densified,
    entries_of,
    extents,
    filled,
    find,
    is_sparse,
    merged,
    sums,
    together,
)
from adcompiler_rules.scipy.sparse.products import product, stored_product


def distinct_entries(tracker: Tracker, matrix: Any) -> Entries:
    return merged(tracker, entries_of(tracker, matrix), extents(matrix)[1])


def as_dense(tracker: Tracker, value: Any) -> Array:
    if not is_sparse(value):
        return dense(tracker, value)
    return densified(tracker, entries_of(tracker, value), extents(value)).reshape(value.shape)


def mapped(tracker: Tracker, function: Any, entries: Entries, *others: Any) -> Entries:
    return entries._replace(values=tracker.follow(function, entries.values, *others))


def is_scalar(value: Any) -> bool:
    return not is_sparse(value) and np.ndim(value) == 0


# Elementwise


def combined(function: Any, tracker: Tracker, result: Any, left: Any, right: Any) -> Any:
    """A sum or a difference."""
    if not is_sparse(result):
        operands = as_dense(tracker, left), as_dense(tracker, right)
        return like(tracker, result, tracker.follow(function, *operands), operands[0])
    if any(is_scalar(x) and tracker.varies(x) for x in (left, right)):
        tracker.refuse("a differentiated zero is added to every element of a sparse matrix", REMEDY)
    first, second = entries_of(tracker, left), entries_of(tracker, right)
    if function is operator.sub:
        second = mapped(tracker, operator.neg, second)
    return filled(tracker, result, together(tracker, first, second))


def _at(values: Array, rows: Array, columns: Array) -> Any:
    """The elements that broadcasting would bring to these positions."""
    matrix = np.atleast_2d(values)
    return matrix[rows * (matrix.shape[0] > 1), columns * (matrix.shape[1] > 1)]


def scaled(function: Any, tracker: Tracker, result: Any, matrix: Any, other: Any) -> Any:
    """An elementwise product or quotient."""
    if function is operator.mul and is_sparse(other) and matrix.shape != result.shape:
        matrix, other = other, matrix
    if matrix.shape != result.shape or (is_sparse(other) and function is not operator.mul):
        tracker.refuse("a sparse matrix is broadcast, or is a divisor", REMEDY)
    entries = entries_of(tracker, matrix)
    if is_scalar(other):
        factors = other
    elif is_sparse(other) and other.shape == matrix.shape:
        others, width = distinct_entries(tracker, other), matrix.shape[-1]
        places, is_shared = find(others.keys(width), entries.keys(width))
        entries = entries.at(tracker, np.flatnonzero(is_shared))
        factors = others.at(tracker, places[is_shared]).values
    else:
        factors = tracker.follow(_at, as_dense(tracker, other), entries.rows, entries.columns)
    return filled(tracker, result, mapped(tracker, function, entries, factors))


def applied(function: Any, tracker: Tracker, result: Any, matrix: Any, *others: Any) -> Any:
    """A function that maps 0 to 0."""
    return filled(
        tracker, result, mapped(tracker, function, distinct_entries(tracker, matrix), *others)
    )


def extreme(function: Any, tracker: Tracker, result: Any, matrix: Any, other: Any) -> Any:
    """An elementwise maximum or minimum."""
    if not (is_sparse(other) and other.shape == matrix.shape):
        values = tracker.follow(function, as_dense(tracker, matrix), as_dense(tracker, other))
        return filled(tracker, result, entries_of(tracker, values))
    parts, width = [entries_of(tracker, x) for x in (matrix, other)], matrix.shape[-1]
    keys = np.union1d(*(part.keys(width) for part in parts))
    operands = [
        tracker.follow(sums, np.searchsorted(keys, part.keys(width)), part.values, len(keys))
        for part in parts
    ]
    rows, columns = np.divmod(keys, width)
    return filled(tracker, result, Entries(rows, columns, tracker.follow(function, *operands)))


# Reductions


def total(
    tracker: Tracker,
    result: Any,
    matrix: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    *,
    is_mean: bool = False,
) -> Any:
    if out is not None:
        tracker.refuse("the sum of a sparse matrix goes into out", "assign the result instead")
    rows, columns, values = entries_of(tracker, matrix)
    count = np.size(result)
    is_by_row = count > 1 and np.ravel(axis)[0] % 2 == 1
    places = np.zeros_like(rows) if count == 1 else rows if is_by_row else columns
    totals = tracker.follow(sums, places, values, count)
    if is_mean:
        totals = tracker.follow(operator.truediv, totals, float(np.prod(matrix.shape)) / count)
    return like(tracker, result, totals, values)


def trace(tracker: Tracker, result: Any, matrix: Any, offset: int = 0) -> Any:
    entries = entries_of(tracker, matrix)
    values = entries.at(tracker, np.flatnonzero(entries.columns - entries.rows == offset)).values
    return like(tracker, result, tracker.follow(np.sum, values), values)


# Products


def _pairs(left: Array, right: Array, first: Array, second: Array) -> Array:
    products: Array = left[first] * right[second]
    return products


def entry_product(
    tracker: Tracker, left: Entries, right: Entries, shape: tuple[int, ...]
) -> Entries:
    """The product of m by k and k by n entries, for ``shape`` (m, k, n)."""
    m, k, n = shape
    right = merged(tracker, right, n)
    starts = np.searchsorted(right.rows, np.arange(k + 1))
    counts = np.diff(starts)[left.columns]
    if counts.sum() > 4 * (m * k + k * n + m * n):  # Listing every term would take more memory.
        operands = densified(tracker, left, (m, k)), densified(tracker, right, (k, n))
        return entries_of(tracker, tracker.follow(np.matmul, *operands))
    first = np.repeat(np.arange(len(counts)), counts)
    second = np.arange(len(first)) + (starts[left.columns] + counts - np.cumsum(counts))[first]
    values = tracker.follow(_pairs, left.values, right.values, first, second)
    return Entries(left.rows[first], right.columns[second], values)


def dense_product(tracker: Tracker, left: Any, right: Any) -> Any:
    """The product of a sparse matrix and a plain array of rank 1 or 2, in either order."""
    is_left = is_sparse(left)
    matrix, x = (left, right) if is_left else (right, left.T)
    if matrix.format in ("csr", "csc") and type(matrix.data) is np.ndarray and matrix.ndim == 2:
        return _turned(tracker.follow(stored_product, matrix, x, not is_left), not is_left)
    (rows, columns, values), (m, n) = entries_of(tracker, matrix), extents(matrix)
    if not is_left and matrix.ndim == 2:
        rows, columns, m, n = columns, rows, n, m
    return _turned(tracker.follow(product, "coo", rows, columns, values, m, n, x), not is_left)


def _turned(array: Array, turns: bool) -> Array:
    return array.T if turns else array


def matrix_product(tracker: Tracker, result: Any, left: Any, right: Any) -> Any:
    if is_sparse(left) and is_sparse(right):
        first, second = distinct_entries(tracker, left), entries_of(tracker, right)
        (m, k), n = extents(left), right.shape[-1]
        if len(right.shape) == 1:
            second, n = Entries(second.columns, second.rows, second.values), 1
        entries = entry_product(tracker, first, second, (m, k, n))
        if len(right.shape) == 1:
            entries = Entries(entries.columns, entries.rows, entries.values)
        return filled(tracker, result, entries)
    left, right = (x if is_sparse(x) else dense(tracker, x) for x in (left, right))
    if max(len(left.shape), len(right.shape)) > 2:
        tracker.refuse("a sparse matrix multiplies a stack of matrices", REMEDY)
    values = dense_product(tracker, left, right)
    return like(tracker, result, values, np.inf)


def star(tracker: Tracker, result: Any, left: Any, right: Any) -> Any:
    """``*``, which is the matrix product if the operand that carries it out is a matrix."""
    matrix, other = (left, right) if is_sparse(left) else (right, left)
    if isinstance(matrix, sparse.sparray) or is_scalar(other):
        return scaled(operator.mul, tracker, result, matrix, other)
    return matrix_product(tracker, result, left, right)


def dot(tracker: Tracker, result: Any, matrix: Any, other: Any) -> Any:
    if is_scalar(other):
        return scaled(operator.mul, tracker, result, matrix, other)
    return matrix_product(tracker, result, matrix, other)


def power(tracker: Tracker, result: Any, matrix: Any, n: Any, dtype: Any = None) -> Any:
    return applied(operator.pow, tracker, result, matrix, n)


def double_star(tracker: Tracker, result: Any, matrix: Any, n: Any) -> Any:
    if isinstance(matrix, sparse.sparray):
        return power(tracker, result, matrix, n)
    size, base = matrix.shape[0], distinct_entries(tracker, matrix)
    entries = Entries(np.arange(size), np.arange(size), np.ones(size))
    for _ in range(int(n)):
        entries = entry_product(tracker, base, entries, (size, size, size))
    return filled(tracker, result, entries)


def _kronecker(tracker: Tracker, A: Any, B: Any) -> Entries:
    left, right, (height, width) = entries_of(tracker, A), entries_of(tracker, B), extents(B)
    first, second = np.indices((len(left.rows), len(right.rows))).reshape(2, -1)
    return Entries(
        left.rows[first].astype(np.intp) * height + right.rows[second],
        left.columns[first].astype(np.intp) * width + right.columns[second],
        tracker.follow(_pairs, left.values, right.values, first, second),
    )


def kron(tracker: Tracker, result: Any, A: Any, B: Any, format: Any = None) -> Any:
    return filled(tracker, result, _kronecker(tracker, A, B))


def kronsum(tracker: Tracker, result: Any, A: Any, B: Any, format: Any = None) -> Any:
    first = _kronecker(tracker, sparse.identity(extents(B)[0], np.int8), A)
    second = _kronecker(tracker, B, sparse.identity(extents(A)[0], np.int8))
    return filled(tracker, result, together(tracker, first, second))
