"""Go through arrays element by element: NumPy's iterators, and arrays of Python objects."""

import functools
import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from adcompiler_rules.arrays import module_of
from adcompiler_rules.callbacks import element, lanes
from adcompiler_rules.movers import methods, moves
from adcompiler_rules.polyfills import Use, polyfill
from adcompiler_rules.primitives import unsupported
from adcompiler_rules.stdlib.itertools import cartesian

# Iterators


class _Within:
    """The base of a view that NumPy made, which says whose memory that is."""

    def __init__(self, view: Any, base: Any) -> None:
        self.base, self.__array_interface__ = base, view.__array_interface__


class Cursor:
    """A polyfill of ``np.nditer``, whose own views name the iterator as their owner."""

    _FORWARDED = "finished index multi_index iterindex itersize shape ndim nop operands dtypes"

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self._iterator = np.nditer(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        if name not in self._FORWARDED.split():
            raise AttributeError(f"np.nditer.{name} is not available in differentiated code")
        return getattr(self._iterator, name)

    def __getitem__(self, place: int) -> Any:
        view, operand = self._iterator[place], self._iterator.operands[place]
        return view if view.dtype.hasobject else np.asarray(_Within(view, operand))

    def __setitem__(self, place: int, value: Any) -> None:
        self[place][...] = value

    def __iter__(self) -> "Cursor":
        return self

    def __next__(self) -> Any:
        next(self._iterator)
        return self.value

    def __enter__(self) -> "Cursor":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def value(self) -> Any:
        views = [self[place] for place in range(self._iterator.nop)]
        return tuple(views) if len(views) > 1 else views[0]

    def iternext(self) -> bool:
        return self._iterator.iternext()

    def reset(self) -> None:
        self._iterator.reset()

    def close(self) -> None:
        self._iterator.close()


moves(Cursor, *methods(Cursor, names="__getattr__ __getitem__ __next__ iternext reset close"))


def iterate_operands(
    op: Any, flags: Any = None, op_flags: Any = None, *args: Any, **kwargs: Any
) -> Any:
    words = np.hstack([flags or [], *(op_flags or [])]).tolist()
    if not {"buffered", "copy", "updateifcopy", "copy_if_overlap"}.isdisjoint(words):
        unsupported("np.nditer is followed only where it neither buffers nor copies")
    operands = op if isinstance(op, (list, tuple)) else [op]
    arrays = [None if x is None else np.asarray(x) for x in operands]
    return Cursor(arrays, flags, op_flags, *args, **kwargs)


def _together(*arrays: Any) -> Any:
    return module_of(*arrays).broadcast(*arrays)


def _advance(iterator: Any) -> Any:
    """The position that it leaves."""
    index = iterator.index
    next(iterator)
    return np.unravel_index(index, iterator.shape)


moves(_together, _advance, np.broadcast.reset)


def broadcast(*args: Any) -> Any:
    arrays = [x for arg in args for x in _operands_of(arg)]
    shape = np.broadcast_shapes(*[array.shape for array in arrays])
    return _together(*[np.broadcast_to(array, shape) for array in arrays])


def _operands_of(arg: Any) -> list[Any]:
    return [x.base for x in arg.iters] if isinstance(arg, np.broadcast) else [np.asarray(arg)]


def next_of_broadcast(self: Any, /) -> Any:
    at = _advance(self)
    return tuple([array[at] for array in _operands_of(self)])


# Arrays of objects

# These are written in C, and hand on the very objects that an array holds.
REARRANGING = {
    np.array,
    np.asarray,
    np.asanyarray,
    np.concatenate,
    np.where,
    np.broadcast_to,
    getattr,
}
REARRANGING |= {np.ndarray.__getitem__, np.ndarray.astype, np.ndarray.item, np.ndarray.tolist}
REARRANGING |= set(
    methods(np.ndarray, names="reshape ravel flatten transpose swapaxes squeeze diagonal")
    + methods(np.ndarray, names="copy __copy__ take repeat")
)
STORING = {operator.setitem, np.ndarray.__setitem__, np.ndarray.fill}

_OPERATORS = "add:add subtract:sub multiply:mul divide:truediv power:pow remainder:mod"
_OPERATORS += " floor_divide:floordiv negative:neg positive:pos absolute:abs"
# What each ufunc does to objects. Any other calls the method of its own name.
OPERATOR_OF = {
    getattr(np, ufunc): getattr(operator, name)
    for ufunc, name in (pair.split(":") for pair in _OPERATORS.split())
}
OPERATOR_OF |= {np.maximum: max, np.minimum: min, np.square: lambda x: x * x}


def objects(items: list[Any], shape: tuple[int, ...]) -> Any:
    array = np.empty(len(items), object)
    for k, item in enumerate(items):
        array[k] = item
    return array.reshape(shape)


moves(objects)


def as_numbers(array: Any, dtype: Any) -> Any:
    convert = {"f": float, "c": complex, "b": bool}.get(np.dtype(dtype).kind, int)
    return np.array([convert(x) for x in array.ravel().tolist()], dtype).reshape(array.shape)


def map_objects(function: Callable[..., Any], count: int, *args: Any) -> Any:
    """What a ufunc with ``count`` results gives, if its loop calls ``function``."""
    shape, flat = lanes(args, [0] * len(args))
    results = [function(*[element(lane, k) for lane in flat]) for k in range(len(flat[0]))]
    if count == 1:
        return objects(results, shape)[()]
    return tuple([objects([x[k] for x in results], shape)[()] for k in range(count)])


def update_objects(function: Callable[..., Any], array: Any, other: Any) -> Any:
    array[...] = map_objects(function, 1, array, other)
    return array


def method_named(name: str) -> Callable[..., Any]:
    def call_method(x: Any, *others: Any) -> Any:
        if not hasattr(x, name):
            raise TypeError(f"loop of ufunc does not support {type(x).__name__}: no {name} method")
        return getattr(x, name)(*others)

    return call_method


def reduce_objects(
    function: Any,
    array: Any,
    axis: Any = 0,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    **options: Any,
) -> Any:
    if (
        dtype is not None
        or out is not None
        or options not in ({}, {"where": True})
        or not array.size
    ):
        unsupported("an array of objects is reduced with more options than axis and keepdims")
    axes = range(array.ndim) if axis is None else [k % array.ndim for k in np.ravel(axis).tolist()]
    kept = [k for k in range(array.ndim) if k not in axes]
    shape = tuple(
        [n if k in kept else 1 for k, n in enumerate(array.shape) if keepdims or k in kept]
    )
    rows = array.transpose([*kept, *axes]).reshape(int(np.prod(shape)), -1).tolist()
    return objects([functools.reduce(function, row) for row in rows], shape)[()]


def multiply_objects(a: Any, b: Any) -> Any:
    a, b = np.asarray(a), np.asarray(b)
    if not (0 < a.ndim < 3 and 0 < b.ndim < 3 and a.shape[-1] == len(b)):
        unsupported("a product of arrays of objects is followed only for vectors and matrices")
    terms = a * b if b.ndim == 1 else a[..., None] * b
    return reduce_objects(operator.add, terms, -b.ndim)


@polyfill(np.ndenumerate, use=Use.TYPED)
def with_indices(arr: Any) -> Iterator[Any]:
    array = np.asarray(arr)
    return ((index, array[index]) for index in np.ndindex(array.shape))


@polyfill(np.fromfunction, use=Use.TYPED)
def from_indices(function: Any, shape: Any, *, dtype: Any = float, **more: Any) -> Any:
    grid = np.indices(shape, dtype=dtype)
    return function(*[grid[axis] for axis in tuple(range(len(shape)))], **more)


@polyfill(np.ndindex, use=Use.TYPED)
def ndindex(*shape: Any) -> Iterator[tuple[Any, ...]]:
    extents = shape[0] if len(shape) == 1 and isinstance(shape[0], tuple) else shape
    for extent in extents:
        if extent < 0:
            raise ValueError("negative dimensions are not allowed")
    return cartesian(*[range(extent) for extent in extents])
