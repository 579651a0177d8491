"""Iterators that make each item through the ledger, so that C code may consume them."""

from __future__ import annotations

import collections
import itertools
import operator
from collections.abc import Iterable, Iterator
from functools import partial
from types import GeneratorType
from typing import Any

import numpy as np

from adcompiler.dynamic.calls import Args, Keywords, call, call_special
from adcompiler.dynamic.codegen.versions import call_sites
from adcompiler.dynamic.core.ledger import Catching, Ledger, current
from adcompiler.dynamic.modes import elements
from adcompiler.specialize.core.guards import ABSENT, class_attribute
from adcompiler.specialize.core.resolution import DECLINED, handles
from adcompiler_rules import movers
from adcompiler_rules.arrays import is_device

# A target's nesting: None for a name, a tuple of patterns, or a list of one for a star.
Pattern = Any

_STORES = {*movers.CONTAINERS, range, str, bytes}
_ORDERED: list[Any] = [[], (), {}, {}.values(), {}.items(), range(0)]
_ORDERED += [collections.deque(), collections.OrderedDict()]
_STORE_ITERATORS: set[Any] = {
    type(iter(example)) for example in (*_ORDERED, set[int](), "", "é", b"")
}
_STORE_ITERATORS |= {type(reversed(example)) for example in _ORDERED} - {reversed}
_ADAPTERS: tuple[Any, ...] = zip, map, filter, enumerate, itertools.chain, itertools.islice
_GROUP = type(next(itertools.groupby([0]))[1])


class _Steps:
    """Drives an iterator that is neither dynamic code nor known only to move its items."""

    def __init__(self, iterator: object) -> None:
        self._iterator = iterator

    def __iter__(self) -> _Steps:
        return self

    def __next__(self) -> Any:
        with Catching():
            return call_special(self._iterator, "__next__")

    def __getattr__(self, name: str) -> Any:
        """``yield from`` passes ``send``, ``throw`` and ``close`` on, if the iterator has them."""
        return partial(call, getattr(self._iterator, name))


class Routed:
    """Marks an iterator of the runtime's own, whose items are already made through the ledger."""

    def __init__(self, items: Iterator[Any]) -> None:
        self.items = items


class _Indexed:
    """The items of an array, or of an object that has only ``__getitem__``."""

    def __init__(self, sequence: object, indices: Iterable[int]) -> None:
        self._sequence, self._indices = sequence, iter(indices)

    def __iter__(self) -> _Indexed:
        return self

    def __next__(self) -> Any:
        sequence, index = self._sequence, next(self._indices)
        if type(sequence) is np.ndarray and index < len(sequence) and (ledger := current()):
            if sequence.ndim > 1 or not ledger.is_active(sequence):
                return sequence[index]
            if (number := elements.load(ledger, sequence, index)) is not DECLINED:
                return number
        try:
            with Catching():
                return call(operator.getitem, sequence, index)
        except IndexError:
            self._indices = iter(())
            raise StopIteration from None


def iterate(iterable: Any) -> Iterable[Any]:
    if type(iterable) is Routed:
        return iterable.items
    if type(iterable) in _STORES or (ledger := current()) is None or _is_followed(ledger, iterable):
        return iterable  # type: ignore[no-any-return]
    iterator = _iterator_of(ledger, iterable)
    return iterator if _is_followed(ledger, iterator) else _Steps(iterator)


def follow(ledger: Ledger, result: object) -> None:
    """Note the iterators that a mover made, whose sources and callbacks were routed."""
    for item in (
        result if type(result) is tuple and result[:1] and _is_lazy(result[0]) else [result]
    ):
        if _is_lazy(item):
            ledger.run_state.followed[id(item)] = item


def _is_lazy(value: object) -> bool:
    return isinstance(value, Iterator) and type(value).__module__ in ("builtins", "itertools")


def _is_followed(ledger: Ledger, iterator: Any) -> bool:
    kind = type(iterator)
    if kind is GeneratorType:
        return call_sites(iterator.gi_code) is not None
    if kind in _STORE_ITERATORS or kind is _Indexed or kind is _Steps:
        return True
    return id(iterator) in ledger.run_state.followed or kind is _GROUP


def _iterator_of(ledger: Ledger, iterable: Any) -> Any:
    method = class_attribute(type(iterable), "__iter__")
    if (method is np.ndarray.__iter__ or is_device(iterable)) and iterable.ndim:
        return _Indexed(iterable, range(len(iterable)))
    if method is ABSENT and hasattr(type(iterable), "__getitem__") and not np.isscalar(iterable):
        return _Indexed(iterable, itertools.count())
    is_own_iterator = isinstance(iterable, Iterator) and not hasattr(method, "__code__")
    if method in (ABSENT, None, np.ndarray.__iter__) or is_own_iterator:
        return iter(iterable)
    return call_special(iterable, "__iter__")


@handles(iter)
def _iter(ledger: Ledger, _: Any, args: Args, kwargs: Keywords) -> Any:
    return _iterator_of(ledger, args[0]) if len(args) == 1 else DECLINED


@handles(next)
def _next(ledger: Ledger, _: Any, args: Args, kwargs: Keywords) -> Any:
    if not (args and isinstance(args[0], Iterator)) or _is_followed(ledger, args[0]):
        return next(*args, **kwargs)
    return next(_Steps(args[0]), *args[1:])


@handles(reversed)
def _reversed(ledger: Ledger, _: Any, args: Args, kwargs: Keywords) -> Any:
    if len(args) == 1 and getattr(type(args[0]), "__reversed__", None):
        return call_special(args[0], "__reversed__")
    if len(args) != 1 or not hasattr(type(args[0]), "__getitem__"):
        return reversed(*args, **kwargs)  # Python raises the error.
    return _Indexed(args[0], reversed(range(call(len, args[0]))))


@handles(*(kind.__next__ for kind in (*_STORE_ITERATORS, *_ADAPTERS, _Indexed, _Steps)))
@handles(*(kind.__iter__ for kind in (*_STORE_ITERATORS, *_ADAPTERS, _Indexed, _Steps)))
@handles(GeneratorType.__next__, GeneratorType.send, GeneratorType.throw, GeneratorType.close)
def _resume(ledger: Ledger, method: Any, args: Args, kwargs: Keywords) -> Any:
    return method(*args, **kwargs) if _is_followed(ledger, args[0]) else DECLINED


def unpack(value: Any, pattern: tuple[Pattern, ...]) -> Iterable[Any]:
    """What Python's own unpacking can take apart, as deeply as ``pattern``, with no help."""
    items = iterate(value)
    if not any(pattern) or all(part is None or part == [None] for part in pattern):
        return items
    stars = [place for place, part in enumerate(pattern) if isinstance(part, list)]
    taken = list(items if stars else itertools.islice(items, len(pattern) + 1))
    patterns = list(pattern)
    for star in stars:
        spread = len(taken) - len(pattern) + 1
        inner = pattern[star][0] or ()
        fixed = len(inner) == spread and not any(isinstance(part, list) for part in inner)
        patterns[star : star + 1] = inner if fixed else [None] * spread
    if len(patterns) != len(taken):
        return taken  # Python raises the error.
    return [x if part is None else unpack(x, part) for x, part in zip(taken, patterns, strict=True)]


def unpack_each(iterable: Any, pattern: tuple[Pattern, ...]) -> Iterator[Iterable[Any]]:
    if not any(pattern):
        return map(iterate, iterate(iterable))
    return map(unpack, iterate(iterable), itertools.repeat(pattern))
