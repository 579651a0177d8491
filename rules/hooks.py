"""Whether C code that compares or hashes a value would run methods written in Python."""

import dataclasses
import enum
from collections import deque
from types import FunctionType
from typing import Any

_COMPARISONS = "__eq__", "__lt__", "__gt__", "__le__", "__ge__"
_SIMPLE = {int, float, str, bool, type(None)}
_HEAP_TYPE = 1 << 9


def is_generated(method: Any) -> bool:
    """Whether it is one of the methods that ``dataclass`` writes, none of which does arithmetic."""
    code = getattr(getattr(method, "__wrapped__", method), "__code__", None)
    return code is not None and code.co_qualname.startswith("__create_fn__.")


def defines(value: object, name: str) -> bool:
    """Whether its class has that special method in Python. Those of ``enum`` do not count."""
    kind = type(value)
    if not kind.__flags__ & _HEAP_TYPE:
        return False
    method = next((vars(base)[name] for base in kind.__mro__ if name in vars(base)), None)
    return type(method) is FunctionType and method.__globals__ is not vars(enum)


def compares_in_python(value: Any, depth: int = 4) -> bool:
    """Items and fields are compared too. They can form a cycle, so the search is bounded."""
    kind, parts = type(value), value
    if kind in _SIMPLE or not depth:
        return False
    names = _COMPARISONS if kind.__flags__ & _HEAP_TYPE else ()
    if names and (methods := [getattr(kind, name) for name in names if defines(value, name)]):
        if not all(map(is_generated, methods)):
            return True
        parts = [getattr(value, x.name, None) for x in dataclasses.fields(value) if x.compare]
    if not isinstance(parts, (tuple, list, deque)) or _SIMPLE.issuperset(map(type, parts)):
        return False
    return any(compares_in_python(part, depth - 1) for part in parts)


def any_compares_in_python(*args: Any, **kwargs: Any) -> bool:
    return any(map(compares_in_python, args))
