"""What a compiled module for Numba compiles its kernels with. It is copied into each."""

import contextlib
import itertools
import secrets
import sys
from collections.abc import Callable
from typing import Any

import numba


def __njit__(signature: str | None = None, **options: Any) -> Callable[[Any], Any]:
    """Keep machine code in Numba's cache, which is dropped whenever this file changes."""

    def decorate(function: Any) -> Any:
        # Loading an entry imports the module that wrote it, so each name has entries of its own.
        module = sys.modules.get(function.__globals__.get("__name__"))
        identities = numba.core.bytecode.FunctionIdentity
        if getattr(module, "__dict__", None) is function.__globals__:
            with contextlib.suppress(AttributeError, RuntimeError):  # No folder can be written.
                function.__qualname__ = f"{function.__module__}.{function.__name__}"
                # Numba tells its own helpers apart by a counter, which no two processes may share.
                start = next(identities._unique_ids) + secrets.randbits(40)
                identities._unique_ids = itertools.count(start)
                return numba.njit(signature, cache=True, **options)(function)
        return numba.njit(signature, **options)(function)

    return decorate
