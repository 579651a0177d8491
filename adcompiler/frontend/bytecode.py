"""Decide whether two code objects were compiled from the same source.

Comparing bytes is too strict. The compiler picks different calling instructions when it sees the
module's imports, which it does not in a notebook.
"""

from __future__ import annotations

import bisect
import dis
import inspect
from collections.abc import Hashable, Iterator
from types import CodeType

_PADDING = {"NOP", "EXTENDED_ARG", "PUSH_NULL", "NOT_TAKEN"}
_JUMPS = {*dis.hasjrel, *dis.hasjabs}
_KIND_FLAGS = inspect.CO_VARARGS | inspect.CO_VARKEYWORDS | inspect.CO_GENERATOR


def parameter_names(code: CodeType) -> tuple[str, ...]:
    starred = (code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS)).bit_count()
    return code.co_varnames[: code.co_argcount + code.co_kwonlyargcount + starred]


def nested_code(code: CodeType) -> Iterator[CodeType]:
    """``code`` and every code object inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested_code(constant)


def folded_set(code: CodeType, line: int, column: int) -> frozenset[object] | None:
    """The constant that Python made of the set display that starts there, if it made one."""
    for inner in nested_code(code):
        for step in dis.get_instructions(inner):
            if type(step.argval) is frozenset and (at := step.positions):
                if (at.lineno, at.col_offset) == (line, column):
                    return step.argval
    return None


def same_program(running: CodeType, compiled: CodeType) -> bool:
    if _signature(running) != _signature(compiled):
        return False
    return running == compiled or _listing(running) == _listing(compiled)


def _signature(code: CodeType) -> Hashable:
    counts = code.co_posonlyargcount, code.co_argcount, code.co_flags & _KIND_FLAGS
    return code.co_name, parameter_names(code), counts


def _listing(code: CodeType) -> Hashable:
    """The instructions, and the index of the one that each jump and handler leads to."""
    steps = [step for step in dis.get_instructions(code) if step.opname not in _PADDING]
    offsets = [step.offset for step in steps]

    def entry(step: dis.Instruction) -> Hashable:
        if step.opcode in _JUMPS:
            return step.opname, bisect.bisect_left(offsets, step.argval)
        # Python 3.11 does not look up the names of a call's keywords.
        value = code.co_consts[step.arg or 0] if step.opcode in dis.hasconst else step.argval
        if isinstance(value, CodeType):
            return _listing(value)
        return step.opname.replace("LOAD_METHOD", "LOAD_ATTR"), _spelling(value)

    handlers = [
        tuple(bisect.bisect_left(offsets, at) for at in (span.start, span.end, span.target))
        for span in dis.Bytecode(code).exception_entries  # type: ignore[attr-defined]
    ]
    return _signature(code), tuple(map(entry, steps)), tuple(handlers)


def _spelling(value: object) -> Hashable:
    """Tells 1 from 1.0, and 0.0 from -0.0."""
    return frozenset(map(repr, value)) if isinstance(value, frozenset) else repr(value)
