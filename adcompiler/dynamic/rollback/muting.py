"""Keep the extra evaluations of a callback from printing, logging, warning and writing files.

All of those go through objects that the whole process shares. So while any thread is muted, each is
replaced by one that asks which thread is calling, and serves the others as before.
"""

from __future__ import annotations

import builtins
import io
import logging
import os
import subprocess
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from functools import partial, wraps
from typing import Any

import numpy as np

from adcompiler.compiling import fork_safe
from adcompiler.objects.libraries import is_library_file

# The files that were not written, or None in a thread that is not muted.
_skipped: ContextVar[set[Any] | None] = ContextVar("skipped", default=None)
_lock = fork_safe(threading.Lock())
_users: list[None] = []
_installed = ExitStack()
_CACHING = {"numba", "importlib", "adcompiler"}  # The files that they write are no effect.


def _is_muted() -> bool:
    return _skipped.get() is not None


class _Stream:
    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def write(self, text: str) -> Any:
        return len(text) if _is_muted() else self._stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


class _WhenMuted:
    """Stands for the pattern of messages in a filter of warnings."""

    def match(self, text: str) -> bool:
        return _is_muted()


_FILTER: Any = "ignore", _WhenMuted(), Warning, None, 0


def _is_for_the_program() -> bool:
    """Whether the nearest code of the user's is behind this call, and not a compiler's cache."""
    frame: Any = sys._getframe(3)
    while frame is not None and is_library_file(frame.f_code.co_filename):
        name = str(frame.f_globals.get("__name__"))
        if name.partition(".")[0] in _CACHING and not name.startswith("adcompiler.dynamic."):
            return False
        frame = frame.f_back
    return True


def _handle(original: Any, *args: Any, **kwargs: Any) -> None:
    pass


def _open(original: Any, file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
    skipped = _skipped.get()
    if skipped is not None and not isinstance(file, int) and _is_for_the_program():
        if "+" in mode or ("r" in mode and os.path.abspath(file) in skipped):
            raise RuntimeError("it would read a file that it has to write again")
        if "r" not in mode:
            skipped.add(os.path.abspath(file))
            return original(os.devnull, mode.replace("x", "w"), *args, **kwargs)
    return original(file, mode, *args, **kwargs)


def _start_process(original: Any, *args: Any, **kwargs: Any) -> Any:
    if _is_for_the_program():
        raise RuntimeError("it would start a process again")
    return original(*args, **kwargs)


def _diverted(instead: Any, original: Any) -> Any:
    @wraps(original)
    def function(*args: Any, **kwargs: Any) -> Any:
        return instead(original, *args, **kwargs) if _is_muted() else original(*args, **kwargs)

    return function


_REPLACEMENTS: list[tuple[Any, str, Callable[[Any], Any]]] = [
    (sys, "stdout", _Stream),
    (sys, "stderr", _Stream),
    (logging.Logger, "handle", partial(_diverted, _handle)),
    (builtins, "open", partial(_diverted, _open)),
    (io, "open", partial(_diverted, _open)),
    (subprocess.Popen, "__init__", partial(_diverted, _start_process)),
    (os, "system", partial(_diverted, _start_process)),
]


@contextmanager
def _replaced(owner: Any, name: str, wrap: Callable[[Any], Any]) -> Iterator[None]:
    original = getattr(owner, name)
    setattr(owner, name, replacement := None if original is None else wrap(original))
    try:
        yield
    finally:
        if getattr(owner, name) is replacement:  # Else another thread has put its own there.
            setattr(owner, name, original)


def _unfilter(filters: list[Any]) -> None:
    with suppress(ValueError):
        filters.remove(_FILTER)


@contextmanager
def muted() -> Iterator[None]:
    with _lock:
        for replacement in () if _users else _REPLACEMENTS:
            _installed.enter_context(_replaced(*replacement))
        _users.append(None)
        # `catch_warnings` would drop other threads' filters, and show each warning once more.
        filters: Any = getattr(warnings, "_get_filters", lambda: warnings.filters)()
        if filters[:1] != [_FILTER]:
            filters.insert(0, _FILTER)
            _installed.callback(_unfilter, filters)
    token = _skipped.set(set())
    try:
        with np.errstate(all="ignore"):
            yield
    finally:
        _skipped.reset(token)
        with _lock:
            _users.pop()
            if not _users:
                _installed.close()
