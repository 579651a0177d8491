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


@composite(np.roll)
def roll(a: Any, shift: Any, axis: Any = None) -> Any:
    a = as_array(a)
    if axis is None:
        return np.reshape(roll(flat(a), shift, 0), a.shape)
    if isinstance(shift, np.ndarray):
        unsupported("the shifts are an array")
    shifts, axes = as_tuple(shift), as_tuple(axis)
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


# Padding


def pairs_by_axis(given: Any, ndim: int) -> list[Any]:
    """A ``(before, after)`` for each axis, from any of the short forms that ``pad`` takes."""
    if isinstance(given, (np.ndarray, dict)):
        unsupported("the widths or values of the padding are not numbers or nested tuples")
    rows = as_tuple(given)
    rows = rows if isinstance(rows[0], (tuple, list)) else (rows,)
    if len(rows) not in (1, ndim) or any([len(row) > 2 for row in rows]):
        raise ValueError("the padding does not fit the array's dimensions")
    return [(row[0], row[-1]) for row in (rows * ndim if len(rows) == 1 else rows)]


def source_positions(positions: Any, n: int, mode: str) -> Any:
    """Where, among ``n`` elements, ``mode`` finds the values for positions that lie outside."""
    if mode == "edge":
        return np.minimum(np.maximum(positions, 0), n - 1)
    if mode == "wrap":
        return positions % n
    if mode == "symmetric":
        return np.minimum(positions % (2 * n), (-1 - positions) % (2 * n))
    if mode != "reflect":
        unsupported(f"the mode of padding is {mode}")
    period = max(2 * n - 2, 1)
    return np.minimum(positions % period, -positions % period)


@composite(np.pad)
def pad(array: Any, pad_width: Any, mode: str = "constant", *, constant_values: Any = None) -> Any:
    a = as_array(array)
    widths = pairs_by_axis(pad_width, a.ndim)
    for before, after in widths:
        if before < 0 or after < 0:
            raise ValueError("index can't contain negative values")
    if mode == "constant":
        return framed(a, widths, 0 if constant_values is None else constant_values)
    if constant_values is not None:
        raise ValueError("only the mode 'constant' takes constant_values")
    for axis, (before, after) in enumerate(widths):
        n = a.shape[axis]
        if n == 0 and before + after > 0:
            raise ValueError("only the mode 'constant' can extend an empty axis")
        a = a[along(axis, source_positions(np.arange(-before, n + after), n, mode))]
    return a


def framed(a: Any, widths: list[Any], values: Any) -> Any:
    inner = tuple([slice(widths[k][0], widths[k][0] + a.shape[k]) for k in range(a.ndim)])
    padded = np.empty(tuple([inner[k].stop + widths[k][1] for k in range(a.ndim)]), a.dtype)
    padded[inner] = a
    for axis, (before, after) in enumerate(pairs_by_axis(values, a.ndim)):
        padded[along(axis, slice(inner[axis].start))] = before
        padded[along(axis, slice(inner[axis].stop, None))] = after
    return padded
