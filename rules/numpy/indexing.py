"""Functions that pick or reorder elements. Most come down to one gather."""

from typing import Any

import numpy as np

from adcompiler_rules.helpers import along, array_and_axis, as_array, as_result, flat
from adcompiler_rules.primitives import unsupported
from adcompiler_rules.registry import composite


@composite(np.take)
def take(a: Any, indices: Any, axis: int | None = None, *, mode: str = "raise") -> Any:
    a, axis = array_and_axis(a, axis)
    indices = np.asarray(indices, np.intp)
    if mode == "wrap":
        indices = indices % a.shape[axis]
    elif mode == "clip":
        indices = np.minimum(np.maximum(indices, 0), a.shape[axis] - 1)
    elif mode != "raise":
        raise ValueError("mode must be one of 'clip', 'raise' or 'wrap'")
    return as_result(a[along(axis, np.asarray(indices))])


def positions_along(a: Any, axis: int) -> Any:
    """The indices of one axis, so that they broadcast against ``a``."""
    return np.arange(a.shape[axis])[(slice(None),) + (None,) * (a.ndim - axis - 1)]


@composite(np.take_along_axis)
def take_along_axis(arr: Any, indices: Any, axis: int | None = -1) -> Any:
    arr, axis = array_and_axis(arr, axis)
    if indices.dtype.kind not in "iu":
        raise IndexError("`indices` must be an integer array")
    if indices.ndim != arr.ndim:
        raise ValueError("`indices` and `arr` must have the same number of dimensions")
    return arr[tuple([indices if k == axis else positions_along(arr, k) for k in range(arr.ndim)])]


@composite(np.sort)
def sort(a: Any, axis: int | None = -1, kind: Any = None, *, stable: Any = None) -> Any:
    """Every kind of sort gives the same values. The stable one settles who gets the credit."""
    a, axis = array_and_axis(a, axis)
    return take_along_axis(a, np.argsort(a, axis=axis, kind="stable"), axis)


@composite(np.unique, static=("return_index", "return_inverse", "return_counts"))
def unique(
    ar: Any, return_index: bool = False, return_inverse: bool = False, return_counts: bool = False
) -> Any:
    """The sort is stable, so each value is taken from where it first occurs."""
    ar = as_array(ar)
    if np.iscomplexobj(ar):
        unsupported("complex numbers with NaN parts are merged in a way of their own")
    order = np.argsort(flat(ar), kind="stable")
    ordered = flat(ar)[order]
    is_first = np.ones(ar.size, bool)
    is_first[1:] = (ordered[1:] != ordered[:-1]) & (ordered[:-1] == ordered[:-1])
    results = [ordered[is_first]]
    if return_index:
        results.append(order[is_first])
    if return_inverse:
        inverse = np.empty(ar.size, np.intp)
        inverse[order] = np.cumsum(is_first) - 1
        results.append(np.reshape(inverse, ar.shape))
    if return_counts:
        results.append(np.diff(np.flatnonzero(is_first), append=ar.size))
    return results[0] if len(results) == 1 else tuple(results)
