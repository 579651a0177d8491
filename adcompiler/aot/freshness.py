"""How a compiled module checks that the user's has not moved on. It copies in what it calls.

So each function may refer only to ``np``, the standard library and the others.
"""

import functools
import inspect
import re
import zlib
from typing import Any

import numpy as np


def require_unchanged(holds: bool, name: str) -> None:
    if not holds:
        raise RuntimeError(f"{name} has changed since this module was written: compile it again")


def from_cache(cache: Any, args: Any, kwargs: Any, forms: tuple[Any, ...]) -> list[Any]:
    """The numbers and arrays in what a cached function gives. Each form is a dtype and a rank."""
    pending, found = [cache(*args, **kwargs)], []
    while pending:
        if type(part := pending.pop()) is tuple:
            pending += reversed(part)
        else:
            found.append(part.copy() if type(part) is np.ndarray else part)
    kinds = tuple((np.asarray(x).dtype.name, np.ndim(x)) for x in found)
    require_unchanged(kinds == forms, f"the type of what {cache.__name__} gives")
    return found


def label_of(value: Any) -> str:
    """What stands for a value in another process: its text, its name, or else its class."""
    if isinstance(value, np.generic):
        return f"{value.dtype} {value.item()!r}"
    if value is None or type(value) in (bool, int, float, complex, str, bytes):
        return repr(value)
    kind = type(value).__qualname__
    if isinstance(value, (np.dtype, re.Pattern)) or hasattr(type(value), "__members__"):
        return f"{kind} {value}"
    has_name = inspect.isroutine(value) or isinstance(value, (type, type(np), np.ufunc))
    return f"{kind} {getattr(value, '__name__', '')}" if has_name else kind


@functools.cache
def digest_of(code: Any) -> int | None:
    """Of the source less its comments, which unlike bytecode is the same in every Python."""
    try:
        source = inspect.getsource(code)
    except (OSError, SyntaxError):
        return None
    lines = (re.sub(r"(^|\s)#.*", "", line).rstrip() for line in source.splitlines())
    # Lambdas may share a line.
    end = max(x[3] or 0 for x in code.co_positions()) if code.co_name == "<lambda>" else 0
    return zlib.crc32("\n".join(filter(None, lines)).encode(), end)


def is_function(value: Any, qualname: str, digest: int | None) -> bool:
    is_namesake = inspect.isfunction(value) and value.__qualname__ == qualname
    return is_namesake and digest_of(value.__code__) in (digest, None)


def member(kind: type, name: str) -> Any:
    """What a class holds under a name, with no descriptor applied."""
    return next((vars(x)[name] for x in kind.__mro__ if name in vars(x)), NotImplemented)
