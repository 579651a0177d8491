"""The protocol by which ``copy`` and ``pickle`` take an object apart."""

import copyreg
import types
from typing import Any

from adcompiler_rules.movers import DICTS, SEQUENCES, SETS, moves
from adcompiler_rules.polyfills import Use, polyfill

# What ``copy`` relies on. Each of these views of an object holds its original parts.
moves(object.__reduce_ex__, object.__getstate__, BaseException.__setstate__)
moves(BaseException.__reduce__, types.SimpleNamespace.__reduce__)


def has_own_reduction(x: object, protocol: int) -> bool:
    """Whether pickling's view of ``x``, on which ``copy`` relies, comes from its own methods."""
    hooks = {"__reduce__", "__getstate__", "__getnewargs__", "__getnewargs_ex__"}
    plain = (*SEQUENCES, *DICTS, *SETS, object)
    return not all(
        base in plain or "_fields" in vars(base) or hooks.isdisjoint(vars(base))
        for base in type(x).__mro__
    )


make_instance = vars(copyreg)["__newobj_ex__"]


@polyfill(object.__reduce_ex__, use=Use.DYNAMIC, when=has_own_reduction)
def reduce_to_parts(self: Any, protocol: int, /) -> Any:
    kind: Any = type(self)
    if kind.__reduce__ is not object.__reduce__:
        return self.__reduce__()
    args = self.__getnewargs__() if hasattr(self, "__getnewargs__") else ()
    given: Any = self.__getnewargs_ex__() if hasattr(self, "__getnewargs_ex__") else (args, {})
    items = iter(self) if isinstance(self, list) else None
    pairs = iter(self.items()) if isinstance(self, dict) else None
    return make_instance, (kind, *given), self.__getstate__(), items, pairs
