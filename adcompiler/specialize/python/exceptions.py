"""Exceptions that are certain when compiling, and are caught: asking forgiveness in typed code.

    try:
        count = len(x)
    except TypeError:
        count = 1

For a float ``x``, typing jumps from ``len`` straight to the handler, and no exception exists at run
time. The jump is made only if nothing but plain calls lies between the two: no run-time branch, no
loop, no ``with`` or ``finally``, and no library. Any other exception deoptimizes the call.

Whether an operation is certain to raise is found by trying it on *specimens*, which are real values
with the class and the structure of the abstract ones.
"""

from __future__ import annotations

import operator
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from adcompiler.errors import UntypableError
from adcompiler.ir import ops
from adcompiler.ir.inference import sample_scalar
from adcompiler.ir.nodes import ONE, Const, Operand, Var
from adcompiler.ir.types import Array, Opaque, Scalar, is_unranked
from adcompiler.objects.libraries import is_among
from adcompiler.specialize.core import speculation
from adcompiler.specialize.core.classes import is_plain_class
from adcompiler.specialize.core.context import Catcher, Context
from adcompiler.specialize.core.overrides import override_of
from adcompiler.specialize.core.values import (
    Bound,
    Closure,
    Record,
    Tuple,
    Value,
    constant,
    is_record,
)
from adcompiler.specialize.datamodel.attributes import lacks

_CONVERSIONS = float, int, complex
_QUESTIONS = len, iter, getattr, operator.index, *_CONVERSIONS
_ARITHMETIC = tuple(getattr(operator, x) for x in "add sub mul truediv pow neg lt le gt ge".split())
_TRIED = *_QUESTIONS, *_ARITHMETIC, operator.getitem
_LITERALS = type(None), bool, int, float, str, bytes
_UNKNOWN = object()


class Caught(BaseException):
    """Unwinds typing to a ``try``. Not an ``Exception``, so that no fallback takes it."""

    def __init__(self, catcher: Catcher, place: int, error: Operand) -> None:
        self.catcher, self.place, self.error = catcher, place, error


def throw(context: Context, error: Operand) -> None:
    """Jump to the handler of what a ``raise`` statement is given, if there is one to jump to."""
    kind = error.value if isinstance(error, Const) else getattr(error.type, "kind", None)
    if isinstance(kind, type) and isinstance(error.type, Opaque):
        if (found := _handler_for(context, kind)) is not None:
            raise Caught(*found, context.compute(kind) if isinstance(error, Const) else error)


def throw_if_certain(context: Context, function: Any, args: Sequence[Value]) -> None:
    """The same for an operation that is about to be typed."""
    if not (context.catchers and is_among(function, _TRIED)):
        return
    error = _certain_error(context, function, args)
    if error is None or (found := _handler_for(context, type(error))) is None:
        return
    if function in _CONVERSIONS and isinstance(getattr(args[0], "type", None), Array):
        is_several = context.apply(operator.ne, context.apply(np.size, args[0]), ONE)
        speculation.require(context, is_several, "this array is not a single number")
    made = ops.Call([], type(error), error.args)
    raise Caught(*found, context.builder.value(made, Opaque(type(error))))


def passes_through(callee: Value, count: int) -> bool:
    """Whether the exceptions of the code that a call runs reach its caller. A library may catch."""
    if not isinstance(callee, Const):
        return isinstance(callee, Closure | Bound)
    if override_of(function := callee.value) is not None:
        return False
    if isinstance(function, type):
        return is_plain_class(function)
    return is_among(function, (*_ARITHMETIC, operator.getitem)) or (
        function is getattr and count == 2
    )


def _handler_for(context: Context, kind: type) -> tuple[Catcher, int] | None:
    for catcher in reversed(context.catchers):
        if catcher.block is not context.builder.block:
            return None
        if (place := catcher.place_of(kind)) is not None:
            return catcher, place
    return None


def _certain_error(context: Context, function: Any, args: Sequence[Value]) -> Exception | None:
    if function is getattr and len(args) == 2 and isinstance(args[1], Const):
        if (kind := lacks(context, args[0], name := args[1].value)) is not None:
            return AttributeError(f"{kind.__name__!r} object has no attribute {name!r}")
    if function is operator.getitem and is_record(args[0], dict):
        with suppress(UntypableError):
            args = [args[0], constant(context.static(args[1]))]
    specimens = [_specimen(context, x, function in _QUESTIONS) for x in args]
    if any(x is _UNKNOWN for x in specimens):
        return None
    # A wrong class raises whatever the numbers are. Other errors need a known key or text.
    certain: tuple[type[Exception], ...] = (TypeError, AttributeError)
    if _is_literal(args[-1]) and (function is operator.getitem or all(map(_is_literal, args))):
        certain += LookupError, ValueError
    elif function is operator.getitem:
        return None  # The key might be one that the owner has, or one that cannot be hashed.
    try:
        with np.errstate(all="ignore"):
            function(*specimens)
    except Exception as error:
        return error.with_traceback(None) if isinstance(error, certain) else None
    return None


def _is_literal(value: Value) -> bool:
    if isinstance(value, Tuple):
        return value.tag is tuple and all(map(_is_literal, value.parts))
    return isinstance(value, Const) and type(value.value) in _LITERALS


def _specimen(context: Context, value: Value, is_asked: bool) -> Any:
    """An array has one only if it ``is_asked`` what it is, since its shape is not known."""
    if _is_literal(value):
        return context.static(value)
    if isinstance(value, Tuple) and value.tag is tuple:
        return (0,) * len(value.parts)
    if is_record(value, list):
        return [0] * len(context.items(value))
    if is_record(value, dict):
        keys = context.key_values(value)
        return dict.fromkeys(context.static(x) for x in keys if not isinstance(x, Record))
    type_ = value.type if isinstance(value, Var | Const) else None
    if isinstance(type_, Scalar) and len(type_.members) == 1:
        return sample_scalar(type_, 1)
    if isinstance(type_, Array) and is_asked and not is_unranked(type_):
        return np.ones((2,) * type_.rank, type_.dtype)
    return _UNKNOWN
