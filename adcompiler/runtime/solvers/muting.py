"""Keep the extra evaluations of a callback from printing, logging and warning."""

from __future__ import annotations

import logging
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from contextvars import ContextVar
from typing import Any

import numpy as np

_is_muted: ContextVar[bool] = ContextVar("is_muted", default=False)
_lock = threading.Lock()
_users: list[None] = []
_installed = ExitStack()


class _Stream:
    """Other threads still write through it."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def write(self, text: str) -> Any:
        return len(text) if _is_muted.get() else self._stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextmanager
def muted() -> Iterator[None]:
    with _lock:
        if not _users:
            _installed.enter_context(redirect_stdout(_Stream(sys.stdout)))
            _installed.enter_context(redirect_stderr(_Stream(sys.stderr)))
            _installed.enter_context(warnings.catch_warnings(action="ignore"))
            _installed.callback(logging.disable, logging.root.manager.disable)
            logging.disable()
        _users.append(None)
    token = _is_muted.set(True)
    try:
        with np.errstate(all="ignore"):
            yield
    finally:
        _is_muted.reset(token)
        with _lock:
            _users.pop()
            if not _users:
                _installed.close()
