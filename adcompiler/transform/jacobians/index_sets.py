"""The run-time side of ``sparsity.py``: numbered sets of input positions, and unions of them.

Set 0 is empty, and set ``k + 1`` holds position ``k`` alone. The numbers travel as floats in place
of tangents, so code that only moves tangents needs no change. Each ``of_`` function replaces an
operation that computes with tangents, and gives the sets that its result depends on.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]


class IndexSets:
    """``limit`` is the most members that all the sets together may have."""

    def __init__(self, size: int, limit: int) -> None:
        self.size, self._limit, self._count = size, limit, size + 1
        self._ends = np.arange(-1, size + 1).clip(0)  # Set k ends at _ends[k + 1].
        self._members = np.arange(size)
        self._pairs: dict[tuple[int, int], int] = {}

    @contextmanager
    def in_use(self) -> Iterator[None]:
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)

    def members(self, sets: Integers) -> tuple[Integers, Integers]:
        """The size of each set, and the members of them all, each set's in order."""
        starts = self._ends[sets]
        sizes = self._ends[sets + 1] - starts
        if (total := int(sizes.sum())) + self._ends[self._count] > self._limit:
            raise MemoryError("too many outputs depend on too many inputs")
        offsets = np.repeat(starts - (np.cumsum(sizes) - sizes), sizes)
        return sizes, self._members[offsets + np.arange(total)]

    def unions(self, sets: Integers, groups: Integers, count: int) -> Integers:
        """For each of ``count`` groups, the union of the sets that belong to it."""
        sizes, members = self.members(sets)
        keys = np.repeat(groups * self.size, sizes) + members
        keys.sort(kind="stable")  # It is quick on runs that are in order already.
        owners, members = np.divmod(keys[np.diff(keys, prepend=-1) != 0], max(self.size, 1))
        sizes = np.bincount(owners, minlength=count)
        return np.where(sizes > 0, self._add(np.cumsum(sizes), members) + np.arange(count), 0)

    def union(self, first: int, second: int) -> int:
        if not (first and second) or first == second:
            return first or second
        if (first, second) not in self._pairs:
            ends, known = self._ends, self._members
            both = {*known[ends[first] : ends[first + 1]].tolist()}
            both.update(known[ends[second] : ends[second + 1]].tolist())
            self._pairs[first, second] = self._add(np.array([len(both)]), np.array(sorted(both)))
        return self._pairs[first, second]

    def _add(self, ends: Integers, members: Integers) -> int:
        first, used = self._count, int(self._ends[self._count])
        if used + len(members) > self._limit:
            raise MemoryError("too many outputs depend on too many inputs")
        self._ends = _extended(self._ends, first + 1, used + ends)
        self._members = _extended(self._members, used, members)
        self._count += len(ends)
        return first


def _extended(array: Integers, start: int, more: Integers) -> Integers:
    if start + len(more) > len(array):
        array = np.concatenate([array[:start], np.empty(start + 2 * len(more), np.int64)])
    array[start : start + len(more)] = more
    return array


_current: ContextVar[IndexSets] = ContextVar("index sets")


def decoded(tangent: Any) -> Integers:
    return np.real(np.asarray(tangent)).astype(np.int64)


def encoded(sets: Any, dtype: Any) -> Any:
    if np.max(sets, initial=0) > 2 ** (np.finfo(dtype).nmant + 1):
        raise MemoryError(f"there are too many dependences to number them in {np.dtype(dtype)}")
    return np.asarray(sets).astype(dtype, order="C")[()]


# Each of these takes the dtype of its result first.


def of_numbers(dtype: Any, *tangents: Any) -> Any:
    sets, found = _current.get(), 0
    for tangent in tangents:
        found = sets.union(found, int(tangent.real))
    return dtype(found) if found < 2**11 or dtype is np.float64 else encoded(found, dtype)


def of_elements(dtype: Any, shapes: tuple[Any, ...], *tangents: Any) -> Any:
    """An elementwise function of the tangents, and of other operands that have these shapes."""
    found, *others = map(decoded, tangents)
    for other in others:
        first, second = np.broadcast_arrays(found, other)
        found = np.array(np.maximum(first, second))
        differ = (first != second) & (first > 0) & (second > 0)
        pairs = np.stack([first[differ], second[differ]], axis=1)
        groups = np.arange(pairs.size) // 2
        found[differ] = _current.get().unions(pairs.ravel(), groups, len(pairs))
    return encoded(np.broadcast_to(found, np.broadcast_shapes(found.shape, *shapes)), dtype)


def of_sum(dtype: Any, tangent: Any, axes: tuple[int, ...], keepdims: bool) -> Any:
    sets = decoded(tangent)
    shape = tuple(1 if axis in axes else extent for axis, extent in enumerate(sets.shape))
    groups = np.broadcast_to(np.arange(math.prod(shape)).reshape(shape), sets.shape)
    found = _current.get().unions(sets.ravel(), groups.ravel(), math.prod(shape)).reshape(shape)
    return encoded(found if keepdims else found.squeeze(axes), dtype)


def of_sum_to(dtype: Any, tangent: Any, shape: tuple[int, ...]) -> Any:
    if tangent.shape == shape:
        return tangent
    padded = ((1,) * tangent.ndim + shape)[len(shape) :]
    axes = tuple(axis for axis, extent in enumerate(padded) if extent == 1)
    return np.reshape(of_sum(dtype, tangent, axes, True), shape)


def of_running_sum(dtype: Any, tangent: Any, axis: int) -> Any:
    found = np.moveaxis(np.array(tangent, dtype), axis, 0)
    for place in range(1, len(found)):
        found[place] = of_elements(dtype, (), found[place - 1], found[place])
    return np.ascontiguousarray(np.moveaxis(found, 0, axis))


def of_product(dtype: Any, a: Any, b: Any, is_left: bool) -> Any:
    """A matrix product, whose other factor counts as dense whatever numbers it holds."""
    a_rows, b_columns = (a[None] if a.ndim == 1 else a), (b[:, None] if b.ndim == 1 else b)
    summed, axis = (a_rows, a_rows.ndim - 1) if is_left else (b_columns, b_columns.ndim - 2)
    shapes = (*a_rows.shape[:-1], 1), (*b_columns.shape[:-2], 1, b_columns.shape[-1])
    found = of_elements(dtype, shapes, of_sum(dtype, summed, (axis,), True))
    return found.squeeze((-2,) * (a.ndim == 1) + (-1,) * (b.ndim == 1))[()]


def of_entries(dtype: Any, tangent: Any, rows: Any, columns: Any, count: int) -> Any:
    """The product with a matrix of ``count`` rows, which has entries at these places only."""
    found = np.zeros((count, *tangent.shape[1:]), dtype)
    scatter(found, rows, tangent[columns])
    return found


def of_anything(dtype: Any, model: Any, *tangents: Any) -> Any:
    """A result shaped like ``model``, all of which may depend on all the tangents."""
    sets = np.concatenate([decoded(tangent).ravel() for tangent in tangents])
    (found,) = _current.get().unions(sets, np.zeros_like(sets), 1)
    return encoded(np.full(np.shape(model), found), dtype)


def scatter(array: Any, key: Any, tangent: Any) -> None:
    """``np.add.at``."""
    places = np.arange(array.size).reshape(array.shape)[key]
    touched, groups = np.unique(places, return_inverse=True)
    at = np.unravel_index(touched, array.shape)
    sets = np.concatenate(
        [decoded(array[at]), np.broadcast_to(decoded(tangent), places.shape).ravel()]
    )
    groups = np.concatenate([np.arange(len(touched)), groups.ravel()])
    array[at] = encoded(_current.get().unions(sets, groups, len(touched)), array.dtype)
