"""Copies of an array with its elements moved, repeated, added or removed."""

from typing import Any

import numpy as np

from adcompiler_rules.helpers import (
    along,
    array_and_axis,
    as_array,
    as_tuple,
    flat,
    normalize_axis,
    with_extent,
)
from adcompiler_rules.numpy.shapes import at_least
from adcompiler_rules.primitives import unsupported
from adcompiler_rules.registry import composite


def rolled(a: Any, shift: Any, axis: int) -> Any:
    cut = a.shape[axis] - int(shift) % max(a.shape[axis], 1)
    return np.concatenate([a[along(axis, slice(cut, None))], a[along(axis, slice(cut))]], axis=axis)


def shifts_along(count: int, shifts: Any) -> tuple[Any, ...]:
    """An array of shifts, as one for each of ``count`` axes. Those of a single axis add up."""
    if shifts.ndim > 1 or shifts.dtype.kind != "i":
        unsupported("the shifts are not a vector of signed integers")
    if count == 1:
        return (np.sum(shifts),)
    shifts = np.broadcast_to(shifts, (count,))
    return tuple([shifts[k] for k in range(count)])


@composite(np.roll)
def roll(a: Any, shift: Any, axis: Any = None) -> Any:
    a = as_array(a)
    if axis is None:
        return np.reshape(roll(flat(a), shift, 0), a.shape)
    axes = as_tuple(axis)
    if isinstance(shift, np.ndarray):
        shift = shifts_along(len(axes), shift)
    shifts = as_tuple(shift)
    shifts = shifts * len(axes) if len(shifts) == 1 else shifts
    axes = axes * len(shifts) if len(axes) == 1 else axes
    for by, k in zip(shifts, axes, strict=True):
        a = rolled(a, by, normalize_axis(k, a.ndim))
    return a


@composite(np.tile)
def tile(A: Any, reps: Any) -> Any:
    if isinstance(reps, np.ndarray):
        unsupported("the repetitions are an array")
    a = at_least(len(as_tuple(reps)), A)
    reps = (1,) * (a.ndim - len(as_tuple(reps))) + as_tuple(reps)
    pairs = [(reps[k], a.shape[k]) for k in range(a.ndim)]
    tiles = np.empty(tuple([extent for pair in pairs for extent in pair]), a.dtype)
    tiles[...] = a[(None, slice(None)) * a.ndim]
    return np.reshape(tiles, tuple([count * extent for count, extent in pairs]))


@composite(np.repeat)
def repeat(a: Any, repeats: Any, axis: int | None = None) -> Any:
    a, axis = array_and_axis(a, axis)
    n = a.shape[axis]
    if np.ndim(repeats) == 0:
        copies = np.empty(with_extent(a.shape, axis, n, int(repeats)), a.dtype)
        copies[...] = a[along(axis + 1, None)]
        return np.reshape(copies, with_extent(a.shape, axis, n * int(repeats)))
    counts = np.broadcast_to(np.asarray(repeats, np.intp), (n,))
    if np.any(counts < 0):
        raise ValueError("repeats may not contain negative values.")
    return a[along(axis, np.searchsorted(np.cumsum(counts), np.arange(np.sum(counts)), "right"))]


@composite(np.resize)
def resize(a: Any, new_shape: Any) -> Any:
    a, cycled = flat(as_array(a)), np.zeros(new_shape, as_array(a).dtype)
    if a.size > 0:
        flat(cycled)[:] = a[np.arange(cycled.size) % a.size]
    return cycled


@composite(np.delete)
def delete(arr: Any, obj: Any, axis: int | None = None) -> Any:
    arr, axis = array_and_axis(arr, axis)
    kept = np.ones(arr.shape[axis], bool)
    if isinstance(obj, np.ndarray) and obj.dtype.kind == "b" and obj.shape != kept.shape:
        raise ValueError("a boolean array of elements to delete must match the length of the axis")
    kept[list(obj) if isinstance(obj, tuple) else obj] = False
    return arr[along(axis, kept)]


@composite(np.insert)
def insert(arr: Any, obj: Any, values: Any, axis: int | None = None) -> Any:
    if not isinstance(obj, (int, np.integer)):
        unsupported("the position is not a single integer")
    arr, axis = array_and_axis(arr, axis)
    if not -arr.shape[axis] <= obj <= arr.shape[axis]:
        raise IndexError("the position is out of bounds")
    values = np.moveaxis(at_least(arr.ndim, np.asarray(values, arr.dtype)), 0, axis)
    values = np.broadcast_to(values, with_extent(arr.shape, axis, values.shape[axis]))
    before, after = arr[along(axis, slice(obj))], arr[along(axis, slice(obj, None))]
    return np.concatenate([before, values, after], axis=axis)
