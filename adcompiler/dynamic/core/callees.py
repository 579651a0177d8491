"""What a ledger remembers of the Python functions that it calls, so that later calls are direct.

A function's dynamic version is always right. Running it uncompiled or as a region may be quicker,
but finding out costs more than a short call does. So each attempt that fails doubles the number of
calls that pass before the next. Every derivative starts afresh, and so takes the same course.
"""

from __future__ import annotations

import weakref
from functools import partial
from types import CodeType, FunctionType


class Backoff:
    """``wait`` is the number of turns that are still to pass with no attempt."""

    __slots__ = ("_code", "_gap", "wait")

    def __init__(self, code: CodeType) -> None:
        self._code, self._gap, self.wait = code, 0, 0  # Holding the code keeps its id unique.

    def is_due(self) -> bool:
        """Take a turn."""
        if self.wait:
            self.wait -= 1
            return False
        return True

    def succeeded(self) -> None:
        self.wait = self._gap = 0

    def failed(self) -> None:
        self.wait, self._gap = self._gap, 2 * self._gap + 1


class Callee:
    """An inline cache for one function, which holds while that keeps its code and defaults."""

    __slots__ = ("backoff", "code", "direct_at", "version", "watch")

    def __init__(self, code: CodeType, version: FunctionType, backoff: Backoff) -> None:
        self.code, self.version, self.backoff = code, version, backoff
        self.direct_at = -1  # The revision of the rules at which nothing had a claim on its calls.
        self.watch: object = None

    def fits(self, function: FunctionType) -> bool:
        version = self.version
        return (
            function.__code__ is self.code
            and function.__defaults__ is version.__defaults__
            and function.__kwdefaults__ is version.__kwdefaults__
        )


class Callees:
    def __init__(self) -> None:
        self.by_id: dict[int, Callee] = {}  # An entry goes when its function does.
        self._backoffs: dict[int, Backoff] = {}

    def backoff(self, code: CodeType) -> Backoff:
        """All the closures of one code share it."""
        return self._backoffs.get(id(code)) or self._backoffs.setdefault(id(code), Backoff(code))

    def add(self, function: FunctionType, version: FunctionType) -> Callee:
        code = function.__code__
        callee = self.by_id[id(function)] = Callee(code, version, self.backoff(code))
        callee.watch = weakref.ref(function, partial(_forget, weakref.ref(self), id(function)))
        return callee


def _forget(table: weakref.ref[Callees], key: int, _: object) -> None:
    if (callees := table()) is not None:
        callees.by_id.pop(key, None)
