"""Decide whether two code objects were compiled from the same source.

Comparing bytes is too strict. The compiler picks different calling instructions when it sees the
module's imports, which it does not in a notebook, and pytest rewrites ``assert`` statements.
"""

from __future__ import annotations

import bisect
import dis
import inspect
from collections.abc import Container, Hashable, Iterator
from types import CodeType

_PADDING = {"NOP", "EXTENDED_ARG", "PUSH_NULL", "NOT_TAKEN"}
_JUMPS = {*dis.hasjrel, *dis.hasjabs}
_KIND_FLAGS = inspect.CO_VARARGS | inspect.CO_VARKEYWORDS | inspect.CO_GENERATOR
_COMPUTING = ("LOAD_", "STORE_", "BINARY_", "UNARY_", "COMPARE_", "CONTAINS_", "IS_")


def parameter_names(code: CodeType) -> tuple[str, ...]:
    starred = (code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS)).bit_count()
    return code.co_varnames[: code.co_argcount + code.co_kwonlyargcount + starred]


def nested_code(code: CodeType) -> Iterator[CodeType]:
    """``code`` and every code object inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested_code(constant)


def same_program(running: CodeType, compiled: CodeType, assert_lines: Container[int]) -> bool:
    if _signature(running) != _signature(compiled):
        return False
    if running == compiled:
        return True
    if any("@pytest_ar" in code.co_names for code in nested_code(running)):
        return _computations(running, assert_lines) == _computations(compiled, assert_lines)
    return _listing(running) == _listing(compiled)


def _signature(code: CodeType) -> Hashable:
    counts = code.co_posonlyargcount, code.co_argcount, code.co_flags & _KIND_FLAGS
    return code.co_name, parameter_names(code), counts


def _listing(code: CodeType) -> Hashable:
    """The instructions, each jump with the index of its target."""
    steps = [step for step in dis.get_instructions(code) if step.opname not in _PADDING]
    offsets = [step.offset for step in steps]

    def entry(step: dis.Instruction) -> Hashable:
        if step.opcode in _JUMPS:
            return step.opname, bisect.bisect_left(offsets, step.argval)
        if isinstance(step.argval, CodeType):
            return _listing(step.argval)
        return step.opname.replace("LOAD_METHOD", "LOAD_ATTR"), _spelling(step.argval)

    return _signature(code), tuple(map(entry, steps))


def _computations(code: CodeType, skipped_lines: Container[int]) -> set[Hashable]:
    """What is computed, and where. Rewritten asserts change the control flow around them."""
    found: set[Hashable] = set()
    for part in nested_code(code):
        for step in dis.get_instructions(part):
            at = step.positions
            if at is None or at.lineno is None or at.lineno in skipped_lines:
                continue
            if step.argval is None and "CONST" in step.opname or isinstance(step.argval, CodeType):
                continue
            if "FAST" in step.opname:  # Whether two of these fuse depends on the variables' count.
                names = step.argval if isinstance(step.argval, tuple) else (step.argval,)
                found.update((at.lineno, name) for name in names)
            elif step.opname.startswith(_COMPUTING):
                found.add((at.lineno, at.col_offset, _spelling(step.argval)))
    return found


def _spelling(value: object) -> Hashable:
    """Tells 1 from 1.0, and 0.0 from -0.0."""
    return frozenset(map(repr, value)) if isinstance(value, frozenset) else repr(value)
