"""Views that rearrange axes, and the joining and splitting of arrays."""

import math
from typing import Any

import numpy as np

from adcompiler_rules.helpers import (
    along,
    array_and_axis,
    as_array,
    as_operand,
    as_tuple,
    flat,
    normalize_axes,
    normalize_axis,
    transposed,
    with_extent,
)
from adcompiler_rules.polyfills import polyfill
from adcompiler_rules.primitives import unsupported
from adcompiler_rules.registry import composite, linear

# Views


@composite(np.ravel, np.ndarray.ravel)
def ravel(a: Any, order: str = "C") -> Any:
    if order not in ("C", "F"):
        unsupported("the order of the elements depends on the memory layout")
    a = as_array(a)
    return np.reshape(a if order == "C" else np.transpose(a), -1)


@composite(np.expand_dims)
def expand_dims(a: Any, axis: Any) -> Any:
    a = as_array(a)
    ndim = a.ndim + len(as_tuple(axis))
    axes = normalize_axes(axis, ndim)
    return a[tuple([None if k in axes else slice(None) for k in range(ndim)])]


@composite(np.squeeze)
def squeeze(a: Any, axis: Any = None) -> Any:
    a = as_array(a)
    if axis is None and a.ndim > 0:
        unsupported("without an axis, the rank of the result depends on the extents")
    axes = normalize_axes(axis, a.ndim)
    for k in axes:
        if a.shape[k] != 1:
            raise ValueError("cannot select an axis to squeeze out which has size not equal to one")
    return a[(*[0 if k in axes else slice(None) for k in range(a.ndim)], ...)]


@composite(np.swapaxes, static=("axis1", "axis2"))
def swapaxes(a: Any, axis1: int, axis2: int) -> Any:
    a = as_array(a)
    i, j = normalize_axis(axis1, a.ndim), normalize_axis(axis2, a.ndim)
    return np.transpose(a, tuple([j if k == i else i if k == j else k for k in range(a.ndim)]))


@composite(np.moveaxis, static=("source", "destination"))
def moveaxis(a: Any, source: Any, destination: Any) -> Any:
    a = as_array(a)
    moved, places = normalize_axes(source, a.ndim), normalize_axes(destination, a.ndim)
    if len(moved) != len(places):
        raise ValueError("`source` and `destination` must have the same number of elements")
    sources = moved + tuple([k for k in range(a.ndim) if k not in moved])
    targets = places + tuple([k for k in range(a.ndim) if k not in places])
    return np.transpose(a, tuple([sources[targets.index(k)] for k in range(a.ndim)]))


@composite(np.matrix_transpose, np.linalg.matrix_transpose, np.ndarray.mT)
def matrix_transpose(x: Any, /) -> Any:
    x = as_array(x)
    if x.ndim < 2:
        raise ValueError("a matrix transpose needs at least two dimensions")
    return transposed(x)


@composite(np.flip)
def flip(m: Any, axis: Any = None) -> Any:
    m = as_array(m)
    axes = normalize_axes(axis, m.ndim)
    return m[tuple([slice(None, None, -1 if k in axes else None) for k in range(m.ndim)])]


composite(np.flipud)(lambda m: flip(m, 0))
composite(np.fliplr)(lambda m: flip(m, 1))


@composite(np.rot90, static=("k", "axes"))
def rot90(m: Any, k: int = 1, axes: Any = (0, 1)) -> Any:
    i, j = normalize_axes(axes, np.ndim(m))
    turned = flip(m, ((), j, (i, j), i)[k % 4])
    return swapaxes(turned, i, j) if k % 2 else turned


def at_least(ndim: int, a: Any) -> Any:
    """``a`` with new leading axes, if it has fewer than ``ndim``."""
    a = as_array(a)
    return a if a.ndim >= ndim else a[(None,) * (ndim - a.ndim)]


def at_least_3d(a: Any) -> Any:
    a = at_least(2, a)
    return a[:, :, None] if a.ndim == 2 else a


def one_or_all(arrays: list[Any]) -> Any:
    return arrays[0] if len(arrays) == 1 else tuple(arrays)


composite(np.atleast_1d)(lambda *arys: one_or_all([at_least(1, a) for a in arys]))
composite(np.atleast_2d)(lambda *arys: one_or_all([at_least(2, a) for a in arys]))
composite(np.atleast_3d)(lambda *arys: one_or_all([at_least_3d(a) for a in arys]))


@composite(np.rollaxis, static=("axis", "start"))
def rollaxis(a: Any, axis: int, start: int = 0) -> Any:
    axis, place = normalize_axis(axis, a.ndim), start + a.ndim if start < 0 else start
    if not 0 <= place <= a.ndim:
        raise np.exceptions.AxisError(start, a.ndim)
    return moveaxis(a, axis, place - 1 if axis < place else place)


# Broadcasting


@composite(np.broadcast_shapes)
def broadcast_shapes(*args: Any) -> Any:
    shapes = [as_tuple(shape) for shape in args]
    ndim = max([0, *[len(shape) for shape in shapes]])
    padded = [(1,) * (ndim - len(shape)) + shape for shape in shapes]
    return tuple([common_extent([shape[k] for shape in padded]) for k in range(ndim)])


def common_extent(extents: list[Any]) -> int:
    common = 1
    for extent in extents:
        if extent < 0 or (extent != 1 and common != 1 and extent != common):
            raise ValueError("shape mismatch: objects cannot be broadcast to a single shape")
        common = common if extent == 1 else int(extent)
    return common


@polyfill(np.broadcast_arrays)
@composite(np.broadcast_arrays)
def broadcast_arrays(*args: Any, subok: bool = False) -> Any:
    arrays = [np.asanyarray(a) if subok else np.asarray(a) for a in args]
    shape = np.broadcast_shapes(*[a.shape for a in arrays])
    return tuple([a if a.shape == shape else np.broadcast_to(a, shape) for a in arrays])


# Joining


@linear(np.concatenate)
def pieces(d: Any, arrays: Any, axis: int) -> Any:
    parts, start = [], 0
    for array in arrays[:-1]:
        stop = start + array.shape[axis]
        parts.append(d[along(axis, slice(start, stop))])
        start = stop
    return [*parts, d[along(axis, slice(start, None))]]


def joined_items(a: Any, axis: int | None) -> Any:
    """``np.concatenate`` of the items of one array."""
    if a.ndim < (1 if axis is None else 2) or len(a) == 0:
        raise ValueError("need at least one array, of at least one dimension, to concatenate")
    if axis is None:
        return flat(a.copy())
    k = normalize_axis(axis, a.ndim - 1)
    return np.reshape(
        moveaxis(a, 0, k).copy(), with_extent(a.shape[1:], k, len(a) * a.shape[k + 1])
    )


@composite(np.stack)
def stack(arrays: Any, axis: int = 0, *, dtype: Any = None) -> Any:
    if len(arrays) == 0:
        raise ValueError("need at least one array to stack")
    stacked = np.array(arrays, dtype)
    return stacked if axis == 0 else moveaxis(stacked, 0, axis).copy()


def each_as(keys: tuple[Any, ...], arrays: Any) -> Any:
    """Each of ``arrays`` with new axes, which ``keys`` gives for an item of each low rank."""
    if isinstance(arrays, np.ndarray):
        return arrays[(slice(None), *keys[arrays.ndim - 1])] if arrays.ndim <= len(keys) else arrays
    return [
        as_array(a)[keys[np.ndim(a)]] if np.ndim(a) < len(keys) else as_array(a) for a in arrays
    ]


def joined(parts: Any, axis: int, dtype: Any) -> Any:
    return (
        np.concatenate(parts, axis) if dtype is None else np.concatenate(parts, axis, dtype=dtype)
    )


@composite(np.vstack)
def vstack(tup: Any, *, dtype: Any = None) -> Any:
    return joined(each_as(((None, None), (None,)), tup), 0, dtype)


@composite(np.hstack)
def hstack(tup: Any, *, dtype: Any = None) -> Any:
    if len(tup) == 0:
        raise ValueError("need at least one array to concatenate")
    arrays = each_as(((None,),), tup)
    return joined(arrays, 0 if arrays[0].ndim == 1 else 1, dtype)


@composite(np.dstack)
def dstack(tup: Any) -> Any:
    return np.concatenate(each_as(((None,) * 3, (None, ..., None), (..., None)), tup), axis=2)


@composite(np.column_stack)
def column_stack(tup: Any) -> Any:
    return np.concatenate(each_as(((None, None), (..., None)), tup), axis=1)


@composite(np.append)
def append(arr: Any, values: Any, axis: int | None = None) -> Any:
    arr, k = array_and_axis(arr, axis)
    return np.concatenate([arr, array_and_axis(values, axis)[0]], axis=k)


def as_run(item: Any) -> Any:
    """An item of ``np.r_[...]`` or ``np.c_[...]``, in which a slice stands for its numbers."""
    if isinstance(item, str):
        unsupported("a string directs how the items are joined")
    if not isinstance(item, slice):
        return as_operand(item)
    start = 0 if item.start is None else item.start
    if isinstance(item.step, complex):
        return np.linspace(start, item.stop, int(abs(item.step)))
    return np.arange(start, item.stop, item.step)


@composite(type(np.r_).__getitem__)
def joined_by_subscript(self: Any, key: Any) -> Any:
    if self is not np.r_ and self is not np.c_:
        unsupported("the concatenator is neither np.r_ nor np.c_")
    items = [as_run(item) for item in (key if isinstance(key, tuple) else (key,))]
    if self is np.r_ and not any([isinstance(item, np.ndarray) for item in items]):
        return np.array(items, np.result_type(*items))
    arrays = [np.asarray(item, np.result_type(*items)) for item in items]
    if self is np.r_:
        return np.concatenate(each_as(((None,),), arrays))
    return np.concatenate(each_as(((None, None), (..., None)), arrays), axis=-1)


@composite(type(np.s_).__getitem__)
def key_by_subscript(self: Any, key: Any) -> Any:
    return (key,) if self is np.index_exp and not isinstance(key, tuple) else key


def grid_axis(item: Any) -> tuple[Any, Any, Any]:
    """The number of points, the first and the spacing. An imaginary step gives the number."""
    start = 0 if item.start is None else item.start
    step = 1 if item.step is None else item.step
    if not np.iscomplexobj(step):
        return math.ceil((item.stop - start) / step), start, step
    count = int(abs(step))
    return count, start, (item.stop - start) / float(max(count - 1, 1))


@composite(type(np.mgrid).__getitem__)
def grid_by_subscript(self: Any, key: Any) -> Any:
    if self is not np.mgrid and self is not np.ogrid:
        unsupported("the grid is neither np.mgrid nor np.ogrid")
    if not (isinstance(key, tuple) or np.iscomplexobj(key.step or 1)):
        return as_run(key)
    items = key if isinstance(key, tuple) else (key,)
    axes = [grid_axis(item) for item in items]
    bounds = [item.stop for item in items] + [part for axis in axes for part in axis[1:]]
    dtype = np.result_type(0, *bounds)
    lines = [np.arange(count, dtype=dtype) * step + start for count, start, step in axes]
    if not isinstance(key, tuple):
        return lines[0]
    grids = np.meshgrid(*lines, indexing="ij", sparse=self is np.ogrid)
    return tuple(grids) if self is np.ogrid else np.stack(grids)


def nesting(blocks: Any) -> int:
    return 1 + nesting(blocks[0]) if isinstance(blocks, list) else 0


def leaves(blocks: Any, depth: int) -> list[Any]:
    if isinstance(blocks, tuple) or isinstance(blocks, list) != (depth > 0):
        unsupported("the blocks are not lists nested to one depth")
    return [leaf for item in blocks for leaf in leaves(item, depth - 1)] if depth else [blocks]


def assembled(blocks: Any, depth: int, ndim: int) -> Any:
    if depth == 0:
        return at_least(ndim, blocks)
    return np.concatenate([assembled(item, depth - 1, ndim) for item in blocks], axis=-depth)


@composite(np.block)
def block(arrays: Any) -> Any:
    depth = nesting(arrays)
    ndim = max([depth, *[np.ndim(leaf) for leaf in leaves(arrays, depth)]])
    return assembled(arrays, depth, ndim) if depth else np.array(arrays)


@composite(np.meshgrid, static=("sparse",))
def meshgrid(*xi: Any, sparse: bool = False, indexing: str = "xy") -> Any:
    if indexing not in ("xy", "ij"):
        raise ValueError("Valid values for `indexing` are 'xy' and 'ij'.")
    n, lines = len(xi), [flat(as_array(x)) for x in xi]
    axes = (1, 0, *range(2, n)) if indexing == "xy" and n > 1 else tuple(range(n))
    shape = tuple([len(lines[k]) for k in axes])
    grids = [lines[k][tuple([slice(None) if j == k else None for j in axes])] for k in range(n)]
    return tuple([(grid if sparse else np.broadcast_to(grid, shape)).copy() for grid in grids])


def mesh_line(given: Any) -> Any:
    if isinstance(given, (list, tuple)) and len(given) == 0:
        return np.zeros(0, np.intp)
    line = as_array(given)
    if line.ndim != 1:
        raise ValueError("Cross index must be 1 dimensional")
    return np.nonzero(line)[0] if line.dtype == np.bool_ else line


@composite(np.ix_)
def open_mesh(*args: Any) -> Any:
    axes = tuple(range(len(args)))
    keys = [tuple([slice(None) if j == k else None for j in axes]) for k in axes]
    return tuple([mesh_line(args[k])[keys[k]] for k in axes])


# Splitting


@composite(np.array_split)
def array_split(ary: Any, indices_or_sections: Any, axis: int = 0) -> Any:
    ary, axis = array_and_axis(ary, axis)
    if isinstance(indices_or_sections, np.ndarray) and indices_or_sections.ndim == 1:
        starts = np.append(0, indices_or_sections)
        stops = np.append(indices_or_sections, ary.shape[axis])
        return [ary[along(axis, slice(*bounds))] for bounds in zip(starts, stops, strict=True)]
    if isinstance(indices_or_sections, (tuple, list)):
        cuts = [None, *indices_or_sections, None]
    elif indices_or_sections > 0:
        each, extra = divmod(ary.shape[axis], indices_or_sections)
        cuts = [k * each + min(k, extra) for k in tuple(range(indices_or_sections + 1))]
    else:
        raise ValueError("number sections must be larger than 0.")
    return [ary[along(axis, slice(cuts[k], cuts[k + 1]))] for k in range(len(cuts) - 1)]


@composite(np.split)
def split(ary: Any, indices_or_sections: Any, axis: int = 0) -> Any:
    is_count = not isinstance(indices_or_sections, (tuple, list)) and not np.ndim(
        indices_or_sections
    )
    if not (is_count and indices_or_sections > 0):
        return array_split(ary, indices_or_sections, axis)
    if ary.shape[axis] % indices_or_sections:
        raise ValueError("array split does not result in an equal division")
    each = ary.shape[axis] // indices_or_sections
    return array_split(ary, [k * each for k in tuple(range(1, indices_or_sections))], axis)


def split_along(axis: int, least_ndim: int) -> Any:
    def split_there(ary: Any, indices_or_sections: Any) -> Any:
        if ary.ndim < least_ndim:
            raise ValueError("the array has too few dimensions to split in this direction")
        return split(ary, indices_or_sections, min(axis, ary.ndim - 1))

    return split_there


composite(np.vsplit)(split_along(0, least_ndim=2))
composite(np.hsplit)(split_along(1, least_ndim=1))
composite(np.dsplit)(split_along(2, least_ndim=3))
