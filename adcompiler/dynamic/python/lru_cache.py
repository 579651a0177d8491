"""``functools.lru_cache``, whose results would have lost their dependence on the arguments.

A cached function that can reach an active value gets a cache of its own for the length of the
call. There, two active floats are the same argument only if they are one object.
"""

from __future__ import annotations

import functools
from collections.abc import Hashable
from typing import Any
from weakref import WeakKeyDictionary

from adcompiler.dynamic.calls import Args, Keywords, call
from adcompiler.dynamic.core.ledger import Ledger
from adcompiler.dynamic.core.reach import reaches_active
from adcompiler.dynamic.escapes.text import call_plainly
from adcompiler.specialize.core.resolution import handles
from adcompiler_rules import hooks

_CACHE: Any = type(functools.cache(len))

# Each result is kept with its arguments, so that their ids stay unique.
Results = dict[Hashable, tuple[Any, Args, Keywords]]
_results: WeakKeyDictionary[Ledger, dict[object, Results]] = WeakKeyDictionary()


@handles(_CACHE.__call__)
def _call_cached(ledger: Ledger, _: Any, args: Args, kwargs: Keywords) -> Any:
    cached, args = args[0], args[1:]
    options = cached.cache_parameters()
    results = _results.setdefault(ledger, {}).setdefault(cached, {})
    values = *args, *kwargs.values()
    key = _key(ledger, values), *kwargs, *map(type, values if options["typed"] else ())
    if key in results:
        return results[key][0]
    if reaches_active(ledger, [*values, cached.__wrapped__]):
        result = call(cached.__wrapped__, *args, **kwargs)
    else:
        result = call_plainly(ledger, cached, args, kwargs)
    results[key] = result, args, kwargs
    if options["maxsize"] is not None and len(results) > options["maxsize"]:
        del results[next(iter(results))]
    return result


@handles(_CACHE.cache_clear)
def _clear(ledger: Ledger, method: Any, args: Args, kwargs: Keywords) -> None:
    for level in ledger.outwards():
        _results.get(level, {}).pop(args[0], None)
    method(*args, **kwargs)


def _key(ledger: Ledger, value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(_key(ledger, part) for part in value)
    if ledger.is_active(value) and isinstance(value, Hashable):
        return id, id(value)
    by_value = hooks.defines(value, "__hash__") or isinstance(value, frozenset)
    return (id, id(value)) if by_value and reaches_active(ledger, [value]) else value
