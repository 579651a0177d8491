"""Python definitions of library functions, which dynamic code runs in their place.

A ``Composite`` rule needs arguments that have types. These take any iterable or callable.
"""

import collections
import functools
import itertools
import math
import operator
import types
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import numpy as np

from adcompiler_rules.plain.movers import moves

F = TypeVar("F", bound=Callable[..., Any])

SUBSTITUTES: dict[Any, Callable[..., Any]] = {}


def substitute(*functions: Any) -> Callable[[F], F]:
    def decorate(definition: F) -> F:
        SUBSTITUTES.update(dict.fromkeys(functions, definition))
        return definition

    return decorate


# Reductions


@substitute(sum)
def add_up(items: Iterable[Any], /, start: Any = 0) -> Any:
    for item in items:
        start = start + item
    return start


@substitute(math.prod)
def multiply_up(items: Iterable[Any], /, *, start: Any = 1) -> Any:
    for item in items:
        start = start * item
    return start


# Operators under other names


@substitute(operator.concat)
def join(a: Any, b: Any, /) -> Any:
    return a + b


@substitute(operator.iconcat)
def extend(a: Any, b: Any, /) -> Any:
    a += b
    return a


@substitute(operator.countOf)
def count_of(a: Any, b: Any, /) -> int:
    return list(a).count(b)


@substitute(operator.indexOf)
def index_of(a: Any, b: Any, /) -> int:
    for place, item in enumerate(a):
        if item is b or item == b:
            return place
    raise ValueError("sequence.index(x): x not in sequence")


@substitute(operator.is_not)
def is_not(a: Any, b: Any, /) -> bool:
    return a is not b


# Iterators


@substitute(itertools.accumulate)
def accumulate(iterable: Any, func: Any = None, *, initial: Any = None) -> Iterator[Any]:
    total, started = initial, initial is not None
    if started:
        yield total
    for item in iterable:
        total, started = (func or operator.add)(total, item) if started else item, True
        yield total


@substitute(itertools.count)
def count(start: Any = 0, step: Any = 1) -> Iterator[Any]:
    while True:
        yield start
        start = start + step


@substitute(itertools.starmap)
def starmap(function: Any, rows: Iterable[Any], /) -> Iterator[Any]:
    for row in rows:
        yield function(*row)


@substitute(itertools.chain.from_iterable)
def chain(groups: Iterable[Any], /) -> Iterator[Any]:
    for group in groups:
        yield from group


# Callable objects


@substitute(functools.partial.__call__)
def call_partial(self: Any, /, *args: Any, **kwargs: Any) -> Any:
    return self.func(*self.args, *args, **{**self.keywords, **kwargs})


@substitute(types.GenericAlias.__dict__["__call__"])
def call_generic(self: Any, /, *args: Any, **kwargs: Any) -> Any:
    return self.__origin__(*args, **kwargs)


@substitute(staticmethod.__call__)
def call_static(self: Any, /, *args: Any, **kwargs: Any) -> Any:
    return self.__func__(*args, **kwargs)


@substitute(operator.call, types.FunctionType.__call__)
def call(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    return function(*args, **kwargs)


@substitute(operator.itemgetter.__call__)
def get_items(self: Any, owner: Any, /) -> Any:
    found = tuple([owner[key] for key in self.__reduce__()[1]])
    return found[0] if len(found) == 1 else found


@substitute(operator.attrgetter.__call__)
def get_attributes(self: Any, owner: Any, /) -> Any:
    paths = self.__reduce__()[1]
    found = tuple([functools.reduce(getattr, path.split("."), owner) for path in paths])
    return found[0] if len(found) == 1 else found


@substitute(operator.methodcaller.__call__)
def call_method(self: Any, owner: Any, /) -> Any:
    maker, given = self.__reduce__()  # With keywords, the maker is a partial that holds the name.
    name, *args = list(getattr(maker, "args", ())) + list(given)
    return getattr(owner, name)(*args, **getattr(maker, "keywords", {}))


@substitute(vars(collections)["_count_elements"])
def count_elements(counts: Any, items: Iterable[Any], /) -> None:
    for item in items:
        counts[item] = counts.get(item, 0) + 1


@substitute(collections.defaultdict.__missing__)
def supply_default(self: Any, key: Any, /) -> Any:
    if self.default_factory is None:
        raise KeyError(key)
    self[key] = value = self.default_factory()
    return value


# Arrays


@substitute(np.ndarray.__copy__, np.ndarray.__deepcopy__)
def copy_array(self: Any, memo: Any = None, /) -> Any:
    return np.copy(self)


@substitute(np.generic.__copy__, np.generic.__deepcopy__)
def copy_scalar(self: Any, memo: Any = None, /) -> Any:
    return self


@substitute(np.ndarray.tolist)
def nested_lists(self: Any, /) -> Any:
    return [part.tolist() for part in self] if self.ndim else self.item()


@substitute(np.generic.tolist)
def python_number(self: Any, /) -> Any:
    return self.item()


@substitute(np.ndarray.sort)
def sort_in_place(
    self: Any, /, axis: int = -1, kind: Any = None, order: None = None, *, stable: Any = None
) -> None:
    """``np.sort`` is itself written with this method, so this must not call it."""
    self[...] = np.take_along_axis(self, np.argsort(self, axis, "stable"), axis)


@substitute(np.putmask)
def put_where(a: Any, /, mask: Any, values: Any) -> None:
    """The values are repeated over all of ``a``, not over the places that the mask selects."""
    positions, values = np.flatnonzero(mask), np.ravel(np.asarray(values))
    a.flat[positions] = values[positions % values.size]


@substitute(np.fromiter)
def from_iterable(iter: Iterable[Any], dtype: Any, count: int = -1) -> Any:
    items = list(iter if count < 0 else itertools.islice(iter, count))
    if len(items) < count:
        raise ValueError(
            f"iterator too short: Expected {count} but iterator had only {len(items)} items."
        )
    return np.array(items, dtype=dtype)


@substitute(np.flatiter.__getitem__)
def get_flat(self: Any, key: Any, /) -> Any:
    return self.base[np.unravel_index(np.arange(len(self))[key], self.base.shape)]


@substitute(np.flatiter.__setitem__)
def set_flat(self: Any, key: Any, values: Any, /) -> None:
    """Too few values are repeated."""
    positions, values = np.ravel(np.arange(len(self))[key]), np.ravel(np.asarray(values))
    if values.size:
        repeated = values[np.arange(positions.size) % values.size]
        self.base[np.unravel_index(positions, self.base.shape)] = repeated


@substitute(np.flatiter.__next__)
def next_flat(self: Any, /) -> Any:
    at = self.coords
    skip(self)
    return self.base[at]


def skip(elements: Iterator[Any]) -> None:
    next(elements)


moves(skip)
