"""Functions and methods that write their first argument."""

from typing import Any

import numpy as np

from adcompiler_rules.helpers import as_array, flat, normalize_axis
from adcompiler_rules.numpy.indexing import key_along, within
from adcompiler_rules.primitives import unsupported
from adcompiler_rules.registry import composite


def store_flat(a: Any, positions: Any, values: Any) -> None:
    """Positions count through ``a`` in C order, whatever its layout."""
    if a.ndim == 0:
        unsupported("the array has no axes")
    a[positions if a.ndim == 1 else np.unravel_index(positions, a.shape)] = values


@composite(np.put_along_axis)
def put_along_axis(arr: Any, indices: Any, values: Any, axis: int) -> None:
    arr[key_along(arr, indices, normalize_axis(axis, arr.ndim))] = values


@composite(np.put, np.ndarray.put)
def put(a: Any, ind: Any, v: Any, mode: str = "raise") -> None:
    positions, values = within(flat(np.asarray(ind, np.intp)), a.size, mode), flat(as_array(v))
    if np.any((positions < -a.size) | (positions >= a.size)):
        raise IndexError("an index is out of bounds")
    if values.size > 0:
        store_flat(a, positions % a.size, values[np.arange(len(positions)) % values.size])


def selected(a: Any, mask: Any) -> Any:
    if np.size(mask) != a.size:
        raise ValueError("mask and data must be the same size")
    return np.flatnonzero(mask)


@composite(np.putmask)
def putmask(a: Any, /, mask: Any, values: Any) -> None:
    positions, values = selected(a, mask), flat(as_array(values))
    if values.size > 0:
        store_flat(a, positions, values[positions % values.size])


@composite(np.place)
def place(arr: Any, mask: Any, vals: Any) -> None:
    positions, values = selected(arr, mask), flat(as_array(vals))
    if len(positions) > 0:
        if values.size == 0:
            raise ValueError("Cannot insert from an empty array!")
        store_flat(arr, positions, values[np.arange(len(positions)) % values.size])


@composite(np.fill_diagonal)
def fill_diagonal(a: Any, val: Any) -> None:
    if a.ndim != 2:
        unsupported("the array is not a matrix")
    k, values = np.arange(min(a.shape[0], a.shape[1])), flat(as_array(val))
    if values.size > 0:
        a[k, k] = values[k % values.size]


@composite(np.ndarray.sort)
def sort_in_place(a: Any, /, axis: int = -1, kind: Any = None, *, stable: Any = None) -> None:
    a[...] = np.sort(a, axis)


@composite(np.ndarray.partition)
def partition_in_place(a: Any, kth: Any, /, axis: int = -1) -> None:
    a[...] = np.partition(a, kth, axis)
