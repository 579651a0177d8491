"""Polyfills and movers for the methods of arrays, scalars and flat iterators."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from adcompiler_rules.movers import moves
from adcompiler_rules.polyfills import PolyfillClass, Use, assume, polyfill

# Questions whose answers hold no derivative.
moves(np.shape, np.ndim, np.size, np.isscalar, np.iscomplexobj, np.isrealobj)
moves(
    np.flatiter.__len__, np.result_type, np.shares_memory, np.may_share_memory, np.ndarray.setflags
)
moves(np.zeros_like, np.ones_like, np.empty_like)
moves(*(kind.is_integer for kind in (float, np.float16, np.float32, np.float64)))


def is_object_element(array: Any, key: Any, *value: Any) -> bool:
    """Whether ``array[key]`` is one slot of an array of objects."""
    indices = key if isinstance(key, tuple) else (key,)
    whole_numbers = all(isinstance(index, (int, np.integer)) for index in indices)
    return bool(array.dtype == object and whole_numbers and len(indices) == array.ndim)


moves(np.ndarray.__getitem__, np.ndarray.__setitem__, when=is_object_element)


@polyfill(np.ndarray.__copy__, np.ndarray.__deepcopy__)
def copy_array(self: Any, memo: Any = None, /) -> Any:
    return np.copy(self)


@polyfill(np.generic.__copy__, np.generic.__deepcopy__)
def copy_scalar(self: Any, memo: Any = None, /) -> Any:
    return self


@polyfill(np.ndarray.tolist)
def nested_lists(self: Any, /) -> Any:
    return [part.tolist() for part in self] if self.ndim else self.item()


@polyfill(np.generic.tolist)
def python_number(self: Any, /) -> Any:
    return self.item()


@polyfill(np.ndarray.sort)
def sort_in_place(
    self: Any, /, axis: int = -1, kind: Any = None, order: None = None, *, stable: Any = None
) -> None:
    """``np.sort`` is itself written with this method, so this must not call it."""
    self[...] = np.take_along_axis(self, np.argsort(self, axis, "stable"), axis)


@polyfill(np.putmask)
def put_where(a: Any, /, mask: Any, values: Any) -> None:
    """The values are repeated over all of ``a``, not over the places that the mask selects."""
    positions, values = np.flatnonzero(mask), np.ravel(np.asarray(values))
    a.flat[positions] = values[positions % values.size]


@polyfill(np.fromiter)
def from_iterable(iter: Iterable[Any], dtype: Any, count: int = -1) -> Any:
    items = list(iter if count < 0 else itertools.islice(iter, count))
    if len(items) < count:
        raise ValueError(
            f"iterator too short: Expected {count} but iterator had only {len(items)} items."
        )
    return np.array(items, dtype=dtype)


@polyfill(np.flatiter.__getitem__)
def get_flat(self: Any, key: Any, /) -> Any:
    return self.base[np.unravel_index(np.arange(len(self))[key], self.base.shape)]


@polyfill(np.flatiter.__setitem__)
def set_flat(self: Any, key: Any, values: Any, /) -> None:
    """Too few values are repeated."""
    positions, values = np.ravel(np.arange(len(self))[key]), np.ravel(np.asarray(values))
    if values.size:
        repeated = values[np.arange(positions.size) % values.size]
        self.base[np.unravel_index(positions, self.base.shape)] = repeated


@polyfill(np.ndarray.flat, use=Use.TYPED)
class Flat(PolyfillClass):
    imitates = np.flatiter

    def __init__(self, array: Any) -> None:
        assume(isinstance(array, np.ndarray) and array.ndim > 0, "it is an array with axes")
        self.base, self._is_spent = array, False

    def __len__(self) -> int:
        return int(self.base.size)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, (int, np.integer)) and 0 <= key < len(self):
            return self.base[np.unravel_index(key, self.base.shape)]
        return get_flat(self, key)

    __setitem__ = set_flat

    def __iter__(self) -> Iterator[Any]:
        assume(not self._is_spent, "a flat iterator is used once")
        self._is_spent = True
        for place in range(len(self)):
            yield self.base[np.unravel_index(place, self.base.shape)]


@polyfill(np.flatiter.__next__)
def next_flat(self: Any, /) -> Any:
    at = self.coords
    skip(self)
    return self.base[at]


def skip(elements: Iterator[Any]) -> None:
    next(elements)


moves(skip)


def is_long_array(*args: Any, **kwargs: Any) -> bool:
    return len(args) == 1 and type(args[0]) is np.ndarray and args[0].size > 1


def _cast(dtype: type) -> Callable[[Any], Any]:
    """Older releases make a scalar of one element, so there the call has no static type."""

    def cast(a: Any, /) -> Any:
        return np.asarray(a, dtype)

    return cast


for _dtype in np.float32, np.float64:
    polyfill(_dtype, use=Use.DYNAMIC, when=is_long_array)(_cast(_dtype))


def _names_array_class(*args: Any, **_: Any) -> bool:
    return isinstance(args[-1], type) and issubclass(args[-1], np.ndarray)


@polyfill(np.generic.view, use=Use.DYNAMIC, when=_names_array_class)
def scalar_view(self: Any, kind: type, /) -> Any:
    """``numpy.ma`` views each result as its class, which leaves a scalar as it is."""
    return self
