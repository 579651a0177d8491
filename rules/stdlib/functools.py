"""``functools``."""

import functools
from collections.abc import Iterable
from typing import Any

import numpy as np

from adcompiler_rules.movers import methods, moves
from adcompiler_rules.polyfills import PolyfillClass, Use, assume, polyfill
from adcompiler_rules.primitives import unsupported

moves(functools.partial, functools.wraps, functools.update_wrapper, functools.cached_property)
moves(type(functools.cache(len)), *methods(type(functools.cache(len)), names="cache_info"))
moves(functools.lru_cache, functools.cache, functools.total_ordering)
moves(*methods(functools.partial, names="__reduce__ __setstate__"))
moves(functools.reduce, calls=(0,), iterates=(1,))
moves(functools.cmp_to_key, calls=(0, "mycmp"))
moves(type(functools.cmp_to_key(max)).__call__)


@polyfill(functools.reduce, use=Use.TYPED)
def reduce(function: Any, items: Iterable[Any], /, *initial: Any) -> Any:
    if len(initial) > 1:
        unsupported("reduce is given the wrong arguments")
    started = bool(initial)
    if initial:
        total = initial[0]
    for item in items:
        total, started = function(total, item) if started else item, True
    if not started:
        raise TypeError("reduce() of empty iterable with no initial value")
    return total


class Memo(PolyfillClass):
    """An ``lru_cache`` whose entries only the running call can find."""

    def __init__(self, maxsize: int | None, function: Any) -> None:
        self._maxsize, self._function = maxsize, function
        self._results: dict[Any, Any] = {}

    def __call__(self, *args: Any) -> Any:
        for arg in args:
            if not isinstance(arg, (int, np.integer, str)):
                unsupported("a cache has keys other than integers and texts")
        key = args[0] if len(args) == 1 else args
        if key in self._results:
            return self._results[key]
        self._results[key] = value = self._function(*args)
        if self._maxsize is not None:
            assume(len(self._results) <= self._maxsize, "the cache has room for every result")
        return value


@polyfill(functools.lru_cache, use=Use.TYPED)
def lru_cache(maxsize: Any = 128) -> Any:
    return Memo(128, maxsize) if callable(maxsize) else functools.partial(Memo, maxsize)


@polyfill(functools.partial.__call__)
def call_partial(self: Any, /, *args: Any, **kwargs: Any) -> Any:
    return self.func(*self.args, *args, **{**self.keywords, **kwargs})
