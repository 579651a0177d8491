"""Refuse at the user's line, in a way that user code cannot swallow."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Hashable, Iterator
from functools import partial
from pathlib import PurePath
from types import FrameType, FunctionType, MethodType
from typing import Any, NoReturn

from adcompiler.dynamic.codegen.versions import call_sites
from adcompiler.dynamic.core.ledger import current
from adcompiler.errors import RULE_REMEDY, CompileError, Origin, Position
from adcompiler.frontend.functions import CodeTable
from adcompiler.objects.libraries import is_library_file, is_own_file
from adcompiler.specialize.core.guards import class_attribute
from adcompiler.specialize.core.requests import Gradient

_spans: CodeTable[list[Hashable]] = CodeTable()  # The place of each instruction.


def refuse(cause: str, remedy: str = RULE_REMEDY, origin: Origin | None = None) -> NoReturn:
    error = located(cause, remedy, origin)
    if (ledger := current()) is not None and ledger.run_state.refusal is None:
        ledger.run_state.refusal = error
    raise error from None


def located(cause: str, remedy: str = RULE_REMEDY, origin: Origin | None = None) -> CompileError:
    """An error at ``origin``, called from the dynamic code that is running."""
    chain = [*(origin or ()), *(at for _, at in call_chain())]
    mine = [at for at in chain if not (is_library_file(at.file) or at.file == "<string>")]
    if mine and (inside := chain[: chain.index(mine[0])]) and _is_foreign(inside[-1].file):
        entered = f"{inside[-1].function} ({PurePath(inside[-1].file).name})"
        cause = f"no rule covers this call of {entered}, and inside it {cause}"
    origin = None
    for position in reversed(mine or chain):
        origin = Origin(position, origin)
    return CompileError(cause, remedy, origin)


def _is_foreign(file: str) -> bool:
    """Whether the user could know a function of this library's file, as with none of our own."""
    return file != "<string>" and not is_own_file(file)


def dynamic_frames() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        if call_sites(frame.f_code) is not None:
            yield frame
        frame = frame.f_back


def call_chain() -> Iterator[tuple[FrameType, Position]]:
    """Each frame of dynamic code, innermost first, with the place in the source that it is at."""
    for frame in dynamic_frames():
        sites, code = call_sites(frame.f_code) or {}, frame.f_code
        if (spans := _spans.get(code)) is None:
            spans = _spans[code] = [*code.co_positions()]
        span = spans[frame.f_lasti // 2]
        if position := sites.get(span) or sites.get(frame.f_lineno):
            yield frame, position


def name_of(function: Any) -> str:
    name = getattr(function, "__qualname__", None) or getattr(function, "__name__", None)
    if not isinstance(name, str):
        return f"this {type(function).__name__}"
    module = getattr(function, "__module__", None)
    return name if module in (None, "builtins", "__main__") else f"{str(module).lstrip('_')}.{name}"


def unwrapped(callee: Any) -> Any:
    """The callable inside any bound methods, partial applications and derivatives."""
    for kind, name in (MethodType, "__func__"), (partial, "func"), (Gradient, "primal"):
        if issubclass(type(callee), kind):
            return unwrapped(getattr(callee, name))
    return callee


def python_function(callee: Any) -> FunctionType | None:
    """The one that a call runs first."""
    callee = unwrapped(callee)
    candidates = class_attribute(type(callee), "__call__"), callee
    return next((x for x in candidates if type(x) is FunctionType), None)


def definition_of(callee: Any) -> Position:
    """Where to report what belongs to the call as a whole."""
    callee = unwrapped(callee)
    if code := getattr(inspect.unwrap(python_function(callee) or callee), "__code__", None):
        return Position(code.co_filename, code.co_firstlineno, function=code.co_qualname)
    return Position("<built-in>", 0, function=getattr(callee, "__name__", type(callee).__name__))
