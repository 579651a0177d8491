"""Functions that pick or reorder elements. Most come down to one gather."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from adcompiler_rules.helpers import (
    along,
    array_and_axis,
    as_array,
    as_result,
    as_tuple,
    cast,
    size_of,
    with_extent,
)
from adcompiler_rules.primitives import unsupported
from adcompiler_rules.registry import composite, linear, vjp_rule


def within(indices: Any, n: int, mode: str) -> Any:
    """The indices, with those that lie outside n elements moved as ``mode`` says."""
    if mode == "wrap":
        return indices % n
    if mode == "clip":
        return np.minimum(np.maximum(indices, 0), n - 1)
    if mode != "raise":
        raise ValueError("mode must be one of 'clip', 'raise' or 'wrap'")
    return indices


@composite(np.take)
def take(a: Any, indices: Any, axis: int | None = None, *, mode: str = "raise") -> Any:
    a, axis = array_and_axis(a, axis)
    indices = within(np.asarray(indices, np.intp), a.shape[axis], mode)
    return a[along(axis, indices)] if np.ndim(indices) else a[along(axis, indices[()])].copy()


def positions_along(a: Any, axis: int) -> Any:
    """The indices of one axis, so that they broadcast against ``a``."""
    return np.arange(a.shape[axis])[(slice(None),) + (None,) * (a.ndim - axis - 1)]


def key_along(arr: Any, indices: Any, axis: int) -> tuple[Any, ...]:
    if indices.dtype.kind not in "iu":
        raise IndexError("`indices` must be an integer array")
    if indices.ndim != arr.ndim:
        raise ValueError("`indices` and `arr` must have the same number of dimensions")
    return tuple([indices if k == axis else positions_along(arr, k) for k in range(arr.ndim)])


@composite(np.take_along_axis)
def take_along_axis(arr: Any, indices: Any, axis: int | None = -1) -> Any:
    arr, axis = array_and_axis(arr, axis)
    return arr[key_along(arr, indices, axis)]


@composite(np.sort)
def sort(a: Any, axis: int | None = -1, kind: Any = None, *, stable: Any = None) -> Any:
    """Every kind of sort gives the same values. The stable one settles who gets the credit."""
    a, axis = array_and_axis(a, axis)
    return take_along_axis(a, np.argsort(a, axis=axis, kind="stable"), axis)


@composite(np.sort_complex)
def sort_complex(a: Any) -> Any:
    ordered = sort(a)
    is_small = ordered.dtype.kind in "iu" and ordered.dtype.itemsize <= 2
    wide = ordered.dtype if np.iscomplexobj(a) else np.result_type(ordered.dtype, np.complex128)
    return cast(ordered, np.complex64 if is_small else wide)


@vjp_rule(np.partition, result=lambda a, kth, axis=-1, **_: np.sort(a, axis))
def partition(a: Any, kth: Any, axis: int | None = -1) -> Any:
    """``argpartition`` may arrange the elements otherwise, so they are matched by rank."""
    y = np.partition(a, kth, axis)

    def pullback(d: Any) -> Any:
        lanes, k = array_and_axis(a, axis)
        d_a = np.zeros(lanes.shape, d.dtype)
        by_rank = take_along_axis(d, np.argsort(y, axis=k, kind="stable"), k)
        d_a[key_along(lanes, np.argsort(lanes, axis=k, kind="stable"), k)] = by_rank
        return np.reshape(d_a, a.shape), None, None

    return y, pullback


@composite(np.unique, static=("return_index", "return_inverse", "return_counts", "axis"))
def unique(
    ar: Any,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    *,
    equal_nan: bool = True,
    sorted: bool = True,
) -> Any:
    """The sort is stable, so each value is taken from where it first occurs."""
    ar = as_array(ar)
    if np.iscomplexobj(ar) or not (sorted or ar.dtype.kind == "f"):
        unsupported("NumPy merges or orders these values in a way of its own")
    items, k = array_and_axis(ar, axis)
    is_first = np.ones(items.shape[k], bool)
    if items.ndim == 1:
        order = np.argsort(items, kind="stable")
        ordered = items[order]
        differs = ordered[1:] != ordered[:-1]
        is_first[1:] = differs & (ordered[:-1] == ordered[:-1]) if equal_nan else differs
    else:
        others = size_of(with_extent(items.shape, k))
        keys = np.reshape(np.moveaxis(items, k, -1), (others, items.shape[k]))
        order = np.lexsort(keys[::-1]) if others else np.arange(items.shape[k])
        is_first[1:] = np.any(keys[:, order[1:]] != keys[:, order[:-1]], axis=0)
    results = [items[along(k, order[is_first])]]
    if return_index:
        results.append(order[is_first])
    if return_inverse:
        inverse = np.empty(len(order), np.intp)
        inverse[order] = np.cumsum(is_first) - 1
        results.append(np.reshape(inverse, ar.shape) if axis is None else inverse)
    if return_counts:
        results.append(np.diff(np.flatnonzero(is_first), append=len(order)))
    return results[0] if len(results) == 1 else tuple(results)


@composite(np.compress)
def compress(condition: Any, a: Any, axis: int | None = None) -> Any:
    if np.ndim(condition) != 1:
        raise ValueError("condition must be a 1-d array")
    return take(a, np.flatnonzero(condition), axis)


composite(np.extract)(lambda condition, arr: take(arr, np.flatnonzero(condition)))


@composite(np.choose)
def choose(a: Any, choices: Any, *, mode: str = "raise") -> Any:
    a = as_array(within(as_array(a), len(choices), mode))
    if np.any((a < 0) | (a >= len(choices))):
        raise ValueError("invalid entry in choice array")
    if isinstance(choices, np.ndarray):
        shape = np.broadcast_shapes(a.shape, choices.shape[1:])
        key = [positions_along(choices, k) for k in range(1, choices.ndim)]
        return choices[(np.broadcast_to(cast(a, np.intp), shape), *key)]
    return as_result(np.select([a == k for k in tuple(range(len(choices)))], choices, choices[0]))


def windows_result(x: Any, window_shape: Any, axis: Any = None) -> Any:
    """The trial's array could be smaller than the window."""
    return sliding_window_view(x, (1,) * len(as_tuple(window_shape)), axis)


@linear(sliding_window_view, moves=True, may_alias=True, result=windows_result)
def windows_transpose(d: Any, x: Any, window_shape: Any, axis: Any = None) -> Any:
    positions = sliding_window_view(np.reshape(np.arange(x.size), x.shape), window_shape, axis)
    d_x = np.zeros(x.size, d.dtype)
    np.add.at(d_x, positions, d)
    return np.reshape(d_x, x.shape)


@vjp_rule(np.bincount)
def bincount(x: Any, /, weights: Any = None, minlength: int = 0) -> Any:
    return np.bincount(x, weights, minlength), lambda d: (None, d[np.asarray(x, np.intp)], None)


@composite(np.apply_along_axis)
def apply_along_axis(func1d: Any, axis: int, arr: Any, *args: Any, **kwargs: Any) -> Any:
    arr, axis = array_and_axis(arr, axis)
    lanes = np.moveaxis(arr, axis, -1)
    count = size_of(lanes.shape[:-1])
    if count == 0:
        raise ValueError("Cannot apply_along_axis when any iteration dimensions are 0")
    rows = np.reshape(lanes, (count, lanes.shape[-1]))
    results = np.array([func1d(row, *args, **kwargs) for row in rows])
    added = results.ndim - 1
    results = np.reshape(results, lanes.shape[:-1] + results.shape[1:])
    return np.moveaxis(results, tuple(range(-added, 0)), tuple(range(axis, axis + added)))
