"""Python definitions of library functions, which dynamic code runs in their place.

A ``Composite`` rule needs arguments that have types. These take any iterable or callable.
"""

import collections
import functools
import itertools
import math
import operator
import statistics
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import numpy as np

from adcompiler_rules.plain.movers import moves
from adcompiler_rules.primitives import unsupported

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


@substitute(math.fsum)
def add_up_exactly(items: Iterable[Any], /) -> float:
    """Shewchuk's partial sums. The error terms have derivatives that cancel exactly."""
    partials: list[float] = []
    for item in items:
        large, kept = float(item), []
        for small in partials:
            if abs(large) < abs(small):
                large, small = small, large
            rounded = large + small
            if math.isfinite(rounded):
                kept.append(small - (rounded - large))
            large = rounded
        partials = [error for error in kept if error] + [large]
    return sum(partials, 0.0)


@substitute(statistics.mean)
def mean(data: Iterable[Any]) -> Any:
    """The library's own version takes floats apart into fractions."""
    values = list(data)
    return sum(values) / len(values) if values else statistics.mean(values)


def _spread(lost: int, root: bool) -> Callable[..., Any]:
    def spread(data: Iterable[Any], centre: Any = None, /) -> Any:
        values = list(data)
        if len(values) <= lost:
            raise statistics.StatisticsError(f"at least {lost + 1} data points are required")
        centre = sum(values) / len(values) if centre is None else centre
        variance = sum([(value - centre) ** 2 for value in values]) / (len(values) - lost)
        return math.sqrt(variance) if root else variance

    return spread


substitute(statistics.pvariance)(_spread(0, root=False))
substitute(statistics.variance)(_spread(1, root=False))
substitute(statistics.pstdev)(_spread(0, root=True))
substitute(statistics.stdev)(_spread(1, root=True))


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


@substitute(type(functools.cache(len)).__call__)
def call_past_the_cache(self: Any, /, *args: Any, **kwargs: Any) -> Any:
    """A remembered result would have lost its dependence on the arguments."""
    return self.__wrapped__(*args, **kwargs)


@substitute(staticmethod.__call__)
def call_static(self: Any, /, *args: Any, **kwargs: Any) -> Any:
    return self.__func__(*args, **kwargs)


@substitute(operator.call)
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


@substitute(np.vectorize.__call__)
def call_vectorized(self: Any, /, *args: Any, **kwargs: Any) -> Any:
    if kwargs or self.signature or self.excluded:
        unsupported("np.vectorize is followed only for scalar functions of positional arguments")
    shape = np.broadcast_shapes(*[np.shape(arg) for arg in args])
    arrays = [np.broadcast_to(np.asarray(arg), shape) for arg in args]
    if not (self.otypes or self.cache):  # NumPy makes one more call, to learn the dtype.
        self.pyfunc(*[array[(0,) * len(shape)] for array in arrays])
    values = [self.pyfunc(*[array[at].item() for array in arrays]) for at in np.ndindex(shape)]
    if isinstance(values[0], tuple):
        unsupported("np.vectorize is followed only for functions with one result")
    dtype = self.otypes[0] if self.otypes else np.result_type(values[0])
    return np.array(values, dtype=dtype).reshape(shape)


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
