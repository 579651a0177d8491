"""``functools``."""

import functools
from collections.abc import Iterable
from typing import Any

from adcompiler_rules.movers import methods, moves
from adcompiler_rules.polyfills import Use, polyfill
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


@polyfill(functools.partial.__call__)
def call_partial(self: Any, /, *args: Any, **kwargs: Any) -> Any:
    return self.func(*self.args, *args, **{**self.keywords, **kwargs})
