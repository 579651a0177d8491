"""Functions with no rule that typed code may still call: for text, output and exceptions."""

from __future__ import annotations

import importlib.util
import inspect
import logging
import operator
import sys
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from adcompiler.errors import NoRuleError, UntypableError
from adcompiler.ir import ops
from adcompiler.ir.nodes import NONE, ZERO, Const, Var
from adcompiler.ir.templates import leaves
from adcompiler.ir.types import BOOL, Opaque, Type
from adcompiler.specialize.core.context import Context
from adcompiler.specialize.core.guards import Source
from adcompiler.specialize.core.intrinsics import intrinsic
from adcompiler.specialize.core.values import Value, constant, is_record
from adcompiler.specialize.numpy.library import call_op, name_of
from adcompiler_rules.polyfills import output

_LOGGING = {
    getattr(logging.Logger, name): getattr(logging, name.upper())
    for name in ("debug", "info", "warning", "error")
}


class Shown:
    """As the class of an opaque object: one that serves only for output."""


def _emit_plain(context: Context, op: ops.Call, kind: type) -> Var:
    return context.builder.value(op, Opaque(kind))


def text(context: Context, function: Any, *args: Value, **kwargs: Value) -> Value:
    op = call_op(context, function, args, kwargs)
    if op.args:
        return _emit_plain(context, op, str)
    return _folded(context, function, op)


def _folded(context: Context, function: Any, op: ops.Call) -> Value:
    try:
        result = function(*op.positional, **op.keywords)
    except Exception as error:
        raise UntypableError(f"{name_of(function)} fails: {error}") from None
    if type(result) is list and all(type(part) is str for part in result):
        return context.new_list(map(Const, result))
    if any(isinstance(part, (list, dict, set, np.ndarray)) for part in (result, *leaves(result))):
        raise UntypableError(f"the result of {name_of(function)} is built at run time")
    return constant(result)


def _is_off(context: Context, method: Any, logger: Value) -> bool:
    """A message that is dropped is no effect, and so does not stand in the way of a guess."""
    known, level = context.static(logger), _LOGGING[method]
    if is_off := not known.isEnabledFor(level):
        context.inputs.guards.require("not {}.isEnabledFor({})", Source.of(known), level)
    return is_off


def _output(function: Any) -> None:
    @intrinsic(function)
    def handler(context: Context, /, *args: Value, **kwargs: Value) -> Value:
        if context.leaves_python and function in _LOGGING and _is_off(context, function, args[0]):
            return NONE
        if "exc_info" in kwargs:  # A typed handler runs with no exception.
            raise UntypableError("the current exception is logged")
        op = call_op(context, function, args, kwargs)
        op.effect, op.returns = True, None
        context.builder.emit(op)
        return NONE


for _function in print, warnings.warn, *_LOGGING:
    _output(_function)


@intrinsic(output)
def _any_output(context: Context, function: Value, /, *args: Value, **kwargs: Value) -> Value:
    op = call_op(context, context.function_of(function), args, kwargs, handles=(Shown,))
    op.effect = True
    return _emit_plain(context, op, Shown)


_PURE_ON_CONSTANTS = {np.dtype, np.finfo, np.iinfo, np.issubdtype, np.promote_types, np.can_cast}
_PURE_ON_CONSTANTS |= {ord, chr, issubclass, operator.index}

_TEXT_METHODS: dict[str, Type] = {name: BOOL for name in dir(str) if name.startswith("is")}
_TEXT_METHODS |= dict.fromkeys(("startswith", "endswith"), BOOL)
_TEXT_METHODS |= dict.fromkeys("upper lower strip lstrip rstrip replace".split(), Opaque(str))


@intrinsic(np.issubdtype)
def _issubdtype(context: Context, *kinds: Value) -> Value:
    """Unlike the others, it is Python, which would be inlined."""
    return plain_call(context, np.issubdtype, kinds, {})


@intrinsic(__import__)
def _import(
    context: Context, name: Value, scope: Value, _: Value, wanted: Value, level: Value
) -> Value:
    """A module that every call imports is imported now. Any other must have been already."""
    entries = context.entries(scope) if is_record(scope, dict) else {}
    where = {key: context.static(value) for key, value in entries.items()}
    known = context.static(name), where, None, context.static(wanted), context.static(level)
    whole = importlib.util.resolve_name("." * known[4] + known[0], where.get("__package__"))
    if not context.leaves_python or not (whole in sys.modules or not context.depth):
        raise UntypableError(f"{whole} is imported at run time")
    try:
        return Const(__import__(*known))
    except ImportError as error:
        raise UntypableError(str(error)) from None


@intrinsic(importlib.import_module)
def _import_module(context: Context, name: Value, package: Value = NONE) -> Value:
    whole = importlib.util.resolve_name(context.static(name), context.static(package))
    _import(context, Const(whole), NONE, NONE, NONE, ZERO)
    return Const(sys.modules[whole])


def plain_call(
    context: Context, function: Any, args: Sequence[Value], kwargs: Mapping[str, Value]
) -> Value:
    """A function with no rule, which typed code may call only if it is known to be harmless."""
    if function in (str, repr, format, str.format):
        return text(context, function, *args, **kwargs)
    is_error = isinstance(function, type) and issubclass(function, BaseException)
    if is_error and not inspect.isfunction(function.__init__):
        return _emit_plain(context, call_op(context, function, args, kwargs), function)
    on_text = not isinstance(function, type) and getattr(function, "__objclass__", None) is str
    if on_text or any(function is known for known in _PURE_ON_CONSTANTS):
        if not (op := call_op(context, function, args, kwargs)).args:
            return _folded(context, function, op)
        if on_text and (type_ := _TEXT_METHODS.get(function.__name__)):
            return context.builder.value(op, type_)
    raise NoRuleError(f"{name_of(function)} has no rule")
