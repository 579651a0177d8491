"""The built-in functions, and what all objects, classes and exceptions can do."""

import builtins
import inspect
import types
from collections.abc import Iterable, Iterator
from typing import Any

from adcompiler_rules.movers import FIRST, ORDERS, From, methods, moves
from adcompiler_rules.polyfills import Use, polyfill
from adcompiler_rules.primitives import unsupported

moves(type, isinstance, issubclass, callable, vars, dir, super, slice, object.__init__)
moves(property, staticmethod, classmethod, object.__new__)
moves(*methods(property, names="getter setter deleter"))
for error in vars(builtins).values():
    if isinstance(error, type) and issubclass(error, BaseException):
        moves(error, error.__new__, *methods(error, names="__init__ with_traceback add_note"))

moves(*methods(BaseExceptionGroup, names="derive"))
moves(
    BaseExceptionGroup.split,
    BaseExceptionGroup.subgroup,
    when=lambda _, x: not inspect.isroutine(x),
)
moves(BaseExceptionGroup.split, BaseExceptionGroup.subgroup, calls=(1,))
moves(enumerate, iterates=FIRST)
moves(zip, iterates=From(0))
moves(iter, calls=(0,), when=lambda *args: len(args) == 2)
moves(map, filter, calls=(0,), iterates=From(1))
moves(any, all, tests=(0,))
moves(sorted, iterates=(0,), **ORDERS)
moves(min, max, iterates=(0,), when=lambda *args: len(args) == 1, **ORDERS)
moves(min, max, list.sort, **ORDERS)

moves(len, bool, int, range)  # Their answers hold no derivative.


@polyfill(any, use=Use.TYPED)
def any_of(items: Iterable[Any], /) -> bool:
    for item in items:
        if item:
            return True
    return False


@polyfill(all, use=Use.TYPED)
def all_of(items: Iterable[Any], /) -> bool:
    for item in items:
        if not item:
            return False
    return True


def first(items: Iterable[Any], *default: Any) -> Any:
    """``next``, of an iterator that is not used again."""
    for item in items:
        return item
    if not default:
        raise StopIteration
    return default[0]


def item_at(items: Any, place: int) -> Any:
    """``next``, of an iterator over a sequence that has given ``place`` items."""
    if place >= len(items):
        raise StopIteration
    return items[place]


def extreme(function: Any, /, *items: Any, key: Any = None, **options: Any) -> Any:
    """``min`` or ``max``, with keywords."""
    if not items or tuple(options) not in ((), ("default",)) or (options and len(items) > 1):
        unsupported("min or max is given the wrong arguments")
    best: Any
    best_rank: Any
    started = False
    for item in items if len(items) > 1 else items[0]:
        rank = item if key is None else key(item)
        if not started or (rank < best_rank if function is min else rank > best_rank):  # noqa: F821
            best, best_rank, started = item, rank, True  # noqa: F841
    if started:
        return best
    if not options:
        raise ValueError(f"{'min' if function is min else 'max'}() arg is an empty sequence")
    return options["default"]


def numbered(items: Iterable[Any], number: int) -> Iterator[Any]:
    """``enumerate``, of a generator."""
    for item in items:
        yield number, item
        number += 1


@polyfill(map, use=Use.TYPED)
def mapped(function: Any, items: Iterable[Any], /, *more: Iterable[Any]) -> Iterator[Any]:
    for row in zip(items, *more, strict=False):
        yield function(*row)


@polyfill(filter, use=Use.TYPED)
def kept(test: Any, items: Iterable[Any], /) -> Iterator[Any]:
    for item in items:
        if item if test is None else test(item):
            yield item


@polyfill(sum)
def add_up(items: Iterable[Any], /, start: Any = 0) -> Any:
    for item in items:
        start = start + item
    return start


@polyfill(types.GenericAlias.__dict__["__call__"])
def call_generic(self: Any, /, *args: Any, **kwargs: Any) -> Any:
    return self.__origin__(*args, **kwargs)


@polyfill(staticmethod.__call__)
def call_static(self: Any, /, *args: Any, **kwargs: Any) -> Any:
    return self.__func__(*args, **kwargs)


def by_keyword(*args: Any, **kwargs: Any) -> bool:
    return bool(kwargs)


@polyfill(pow, use=Use.DYNAMIC, when=lambda *args, **kwargs: len(args) != 2)
def power(base: Any, exp: Any, mod: Any = None) -> Any:
    return base**exp if mod is None else base.__pow__(exp, mod)


@polyfill(round, use=Use.DYNAMIC, when=by_keyword)
def rounded(number: Any, ndigits: Any = None) -> Any:
    return round(number) if ndigits is None else round(number, ndigits)


@polyfill(complex, use=Use.DYNAMIC, when=by_keyword)
def from_parts(real: Any = 0, imag: Any = 0) -> Any:
    return complex(real, imag)
