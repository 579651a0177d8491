"""The entry points of the front end, which lower the body of each code object once."""

from __future__ import annotations

import math
import weakref
from types import CodeType, FunctionType
from typing import Any, Generic, TypeVar

from adcompiler.compiling import deeper_recursion
from adcompiler.errors import RULE_REMEDY, CompileError, Position
from adcompiler.frontend.generated import generated_body
from adcompiler.frontend.source import find_definition, refusal
from adcompiler.frontend.statements import lower_definition
from adcompiler.ir import surface

T = TypeVar("T")


class CodeTable(Generic[T]):
    """A weak map from code objects, by identity, since those of different files can be equal.

    An entry whose value refers to its own code would never be freed. A table of such values sets
    ``most``, and drops the oldest entry beyond that.
    """

    def __init__(self, most: float = math.inf) -> None:
        self._most = most
        self._entries: dict[int, tuple[weakref.ref[CodeType], T]] = {}

    def get(self, code: CodeType) -> T | None:
        entry = self._entries.get(id(code))
        return None if entry is None else entry[1]

    def __setitem__(self, code: CodeType, value: T) -> None:
        key, entries = id(code), self._entries
        entries[key] = weakref.ref(code, lambda _: entries.pop(key, None)), value
        if len(entries) > self._most:
            entries.pop([*entries][0], None)


# A whole surface.Function would keep its code alive.
_bodies: CodeTable[tuple[list[surface.Stmt], frozenset[str], Position]] = CodeTable()


def register(code: CodeType, function: surface.Function) -> None:
    """Supply the body of a code object that has no source."""
    _bodies[code] = function.body, function.local_names, function.position


def lower(code: CodeType, globals_: dict[str, Any] | None = None) -> surface.Function:
    """The body of ``code``. ``globals_`` lets the loader of its module supply the source."""
    if known := _bodies.get(code):
        body, local_names, position = known
        return surface.Function(code, body, local_names, position=position)
    try:
        with deeper_recursion():
            function = lower_definition(find_definition(code, globals_))
    except RecursionError:
        raise too_deep(code) from None
    register(code, function)
    return function


def too_deep(code: CodeType) -> CompileError:
    remedy = f"split it into several statements or functions, or {RULE_REMEDY}"
    return refusal(code, "is nested too deeply", remedy)


def lower_function(function: FunctionType) -> surface.Function:
    """Like ``lower``, and also for the constructors of dataclasses and named tuples."""
    code = function.__code__
    if _bodies.get(code) is None and (generated := generated_body(function)):
        register(code, generated)
    return lower(code, function.__globals__)
