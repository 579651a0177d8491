"""Calls that stay calls in typed IR: elementwise functions, and functions with rules."""

from __future__ import annotations

import inspect
import operator
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from adcompiler.errors import RULE_REMEDY, CompileError, UntypableError
from adcompiler.ir import ops
from adcompiler.ir.builder import Builder
from adcompiler.ir.inference import exact_map_type, map_type, sample_scalar
from adcompiler.ir.nodes import Const, Operand
from adcompiler.ir.templates import HOLE, Template, fill, leaves, map_leaves
from adcompiler.ir.types import (
    Array,
    List,
    Numeric,
    Opaque,
    Scalar,
    Type,
    dtype_of,
    has_kind,
    is_unranked,
    rank_of,
    type_of,
)
from adcompiler.specialize.core import control, promotion
from adcompiler.specialize.core.binding import positional_names
from adcompiler.specialize.core.context import Context
from adcompiler.specialize.core.intrinsics import intrinsic
from adcompiler.specialize.core.values import (
    Range,
    SliceOf,
    Tuple,
    Value,
    constant,
    describe,
    is_none,
    is_operand,
    is_record,
    is_rows,
    is_scalar,
)
from adcompiler.specialize.numpy import keywords
from adcompiler.specialize.numpy.arrays import as_numeric, cast
from adcompiler_rules.kinds import Composite, Explicit, Linear, Rule
from adcompiler_rules.polyfills import Use, polyfill_of
from adcompiler_rules.primitives import unsupported, unsupported_if
from adcompiler_rules.skeleton import advice

_COLLECTS = inspect.CO_VARARGS | inspect.CO_VARKEYWORDS
_SHAPE_ERRORS = (TypeError, ValueError, IndexError, ArithmeticError, np.linalg.LinAlgError)


def name_of(function: Any) -> str:
    return str(getattr(function, "__qualname__", None) or getattr(function, "__name__", function))


def template_of(
    context: Context, value: Value, operands: list[Operand], handles: tuple[type, ...] = ()
) -> Template:
    """The value as a template. Its run-time parts are appended to ``operands``."""
    if isinstance(value, Const):
        return value.value
    if is_operand(value):
        if isinstance(value.type, Opaque) and value.type.kind not in (str, *handles):
            raise UntypableError(f"a {value.type} is passed to a library")
        operands.append(value)
        return HOLE
    if isinstance(value, Range):
        return context.static(value)
    if isinstance(value, (Tuple, SliceOf)) or is_record(value, list):
        parts = value.parts if isinstance(value, SliceOf) else context.items(value)
        items = [template_of(context, part, operands) for part in parts]
        if isinstance(value, Tuple):
            return tuple(items) if value.tag is tuple else value.tag(*items)
        return slice(*items) if isinstance(value, SliceOf) else items
    raise UntypableError(f"{describe(value)} is passed to a library")


def value_of(context: Context, filled: Any) -> Value:
    """The abstract value of a template whose holes hold operands."""
    if isinstance(filled, tuple):
        return Tuple(tuple(value_of(context, item) for item in filled), type(filled))
    if isinstance(filled, list):
        return context.flat_list(value_of(context, item) for item in filled)
    if isinstance(filled, slice):
        return SliceOf(
            tuple(value_of(context, x) for x in (filled.start, filled.stop, filled.step))
        )
    return filled if is_operand(filled) else constant(filled)


def call_op(
    context: Context,
    function: Any,
    args: Sequence[Value],
    kwargs: Mapping[str, Value],
    handles: tuple[type, ...] = (),
) -> ops.Call:
    operands: list[Operand] = []
    positional = tuple(template_of(context, arg, operands, handles) for arg in args)
    named = {name: template_of(context, arg, operands) for name, arg in kwargs.items()}
    return ops.Call(operands, function, positional, named)


# Elementwise functions


def elementwise(context: Context, function: Any, *args: Value) -> Operand:
    operands = [as_numeric(context, arg) for arg in args]
    if all(isinstance(operand, Const) for operand in operands):
        try:
            with np.errstate(all="raise"):
                folded = function(*map(context.static, operands))
        except _SHAPE_ERRORS:
            pass  # It fails at run time, if it is reached.
        else:
            if isinstance(type_of(folded), Scalar):
                return Const(folded)
    if function is np.where or any(isinstance(operand.type, Array) for operand in operands):
        operands = _beside_array(context, function, operands)
    result = context.builder.map(function, *operands)
    if is_unranked(result.type):
        return result
    if rank_of(result.type) != max(rank_of(operand.type) for operand in operands):
        raise UntypableError(f"{name_of(function)} does not take arrays")
    return result


def _beside_array(context: Context, function: Any, operands: list[Operand]) -> list[Operand]:
    """An array has one dtype, whichever members the joined numbers beside it are."""
    operands = promotion.settled(context, operands, partial(exact_map_type, function, operands))
    if context.builder.derivative or not any(map(_is_mixed, operands)):
        return operands
    # A target may hold such a number as a double, which would not yield to a single.
    result = map_type(function, operands)
    if not has_kind(result, "fc") or np.finfo(dtype_of(result)).bits >= 64:
        return operands
    return [cast(context, x, dtype_of(result)) if _is_mixed(x) else x for x in operands]


def _is_mixed(operand: Operand) -> bool:
    return isinstance(operand.type, Scalar) and bool(operand.type.mixed)


def elementwise_call(
    context: Context, function: Any, args: Sequence[Value], kwargs: Mapping[str, Value]
) -> Value:
    if isinstance(function, np.ufunc) and keywords.has_ufunc_keywords(function, args, kwargs):
        return keywords.ufunc_call(context, function, args, kwargs)
    if kwargs or not args:
        given = f"the keyword {next(iter(kwargs))}" if kwargs else "these arguments"
        raise UntypableError(f"{name_of(function)} is not supported with {given}")
    operands = [as_numeric(context, arg) for arg in args]
    if (definition := polyfill_of(function, Use.KEYWORDS)) and any(
        has_kind(x.type, "c") for x in operands
    ):
        return context.apply(definition, *operands)  # Its partials hold only for real numbers.
    return elementwise(context, function, *operands)


@intrinsic(np.where)
def _where(context: Context, condition: Value, /, *choices: Value) -> Any:
    return NotImplemented if choices else context.apply(np.nonzero, condition)


# Functions with a rule


def _dummy(type_: Type, integer: int) -> Any:
    if isinstance(type_, List):
        row = tuple(_dummy(column, integer) for column in type_.columns)
        return [row if len(row) > 1 else row[0]] * 3
    if isinstance(type_, Scalar):
        return sample_scalar(type_.members[-1], 0.5 if type_.dtype.kind in "fc" else integer)
    if isinstance(type_, Opaque) and type_.kind is not str:
        return None
    if not isinstance(type_, Array):
        raise UntypableError("the result depends on a string")
    shape = (3,) * type_.rank
    if type_.dtype.kind in "iu" and type_.rank > 1:  # It can serve as a matrix, or as indices.
        return np.array(np.broadcast_to(np.eye(3), shape), type_.dtype)
    if type_.dtype.kind not in "fc":
        return np.full(shape, type_.dtype.kind == "b", type_.dtype)
    values = np.arange(1, 4) / 4 if type_.rank == 1 else 0.25 + (np.eye(3) / 2 if shape else 0)
    return np.array(np.broadcast_to(values, shape), type_.dtype)


def _trial(op: ops.Call, rule: Rule, types: Sequence[Type]) -> Any:
    for integer in 1, 0, 3:
        args, kwargs = op.arguments([_dummy(type_, integer) for type_ in types])
        try:
            with warnings.catch_warnings(), np.errstate(all="ignore"):
                warnings.simplefilter("ignore")
                return (rule.result or op.function)(*args, **kwargs)
        except (*_SHAPE_ERRORS, NotImplementedError) as error:
            failure = str(error)
    raise UntypableError(f"the result type of {name_of(op.function)} is not known ({failure})")


def _result_dtypes(op: ops.Call, rule: Rule, types: Sequence[Type]) -> tuple[Any, ...]:
    results = map(type_of, leaves(_trial(op, rule, types)))
    return tuple(x.dtype for x in results if isinstance(x, Numeric))


def rule_signature(rule: Rule) -> inspect.Signature | None:
    """The parameters of the function as its rule declares them."""
    if isinstance(rule, Explicit):
        return inspect.signature(rule.definition)
    if isinstance(rule, Linear):
        signature = inspect.signature(rule.transpose)
        return signature.replace(parameters=list(signature.parameters.values())[1:])
    return None


def composite_call(
    context: Context,
    rule: Composite,
    args: Sequence[Value],
    kwargs: Mapping[str, Value],
    function: Any,
) -> Value:
    definition = rule.definition
    if not inspect.isfunction(definition):  # Another name for a function.
        return context.apply(definition, *args, **kwargs)
    # A definition that collects both kinds of argument hands them on to a callback, ``out`` too.
    hands_on = definition.__code__.co_flags & _COLLECTS == _COLLECTS
    taken = keywords.signature_of(definition)
    if ("out" in kwargs and not hands_on) or keywords.mismatch(taken, args, kwargs):
        return keywords.reworded_call(context, function, taken, args, kwargs)

    def prepared(name: str | None, value: Value) -> Value:
        return value_of(context, context.static(value)) if name in rule.static else value

    names = positional_names(definition.__code__)
    args = [prepared(names[k] if k < len(names) else None, arg) for k, arg in enumerate(args)]
    return context.apply(definition, *args, **{k: prepared(k, arg) for k, arg in kwargs.items()})


def _is_to_be_reworded(
    function: Any,
    taken: inspect.Signature | None,
    args: Sequence[Value],
    kwargs: Mapping[str, Value],
) -> bool:
    """A call that cannot be fitted to the rule stays as it is: its arguments may be constants."""
    if isinstance(function, np.ufunc):
        return keywords.has_ufunc_keywords(function, args, kwargs)
    plain, options = keywords.plainest(function, args, kwargs)
    if not is_none(options.get("out")):
        return True
    would_fit = polyfill_of(function, Use.KEYWORDS) is not None or not keywords.mismatch(
        taken, plain, options
    )
    return would_fit and keywords.mismatch(taken, args, kwargs) is not None


def ruled_call(
    context: Context, function: Any, rule: Rule, args: Sequence[Value], kwargs: Mapping[str, Value]
) -> Value:
    signature = rule_signature(rule)
    if _is_to_be_reworded(function, signature, args, kwargs):
        return keywords.reworded_call(context, function, signature, args, kwargs)
    names = list(signature.parameters) if signature else []

    def prepared(name: str | None, value: Value) -> Value:
        if name in rule.static and signature is not None:
            return value_of(context, context.static(value))
        is_data = isinstance(value, Tuple) and not all(is_scalar(x, "iu") for x in value.parts)
        nested = signature is not None and (is_data or is_rows(value) or is_record(value, list))
        return as_numeric(context, value) if nested and name not in rule.static else value

    args = [prepared(names[k] if k < len(names) else None, arg) for k, arg in enumerate(args)]
    named = {name: prepared(name, arg) for name, arg in kwargs.items()}
    op = call_op(context, function, args, named, rule.handles)
    op.args = promotion.settled(context, op.args, partial(_result_dtypes, op, rule))
    example = _trial(op, rule, [arg.type for arg in op.args])
    types = [type_of(leaf) for leaf in leaves(example) if leaf is not None]
    if not op.args and rule.result is None and not any(isinstance(t, Array) for t in types):
        return value_of(context, example)
    if not all(isinstance(type_, Numeric) for type_ in types):
        raise UntypableError(f"the result of {name_of(function)} is not numeric")
    op.returns = map_leaves(example, lambda leaf: None if leaf is None else HOLE)
    op.may_alias = rule.may_alias and bool(op.args)
    types = [
        # Only a new vector is sure to be laid out as the trial's was.
        replace(t, contiguous=t.contiguous and t.rank < 2 and not rule.may_alias)
        if isinstance(t, Array)
        else t
        for t in types
    ]
    return value_of(context, fill(op.returns, context.builder.emit(op, *types)))


@intrinsic(unsupported)
def _unsupported(context: Context, reason: Value) -> Value:
    raise UntypableError(context.static(reason))


class DeclinedError(CompileError):
    """A rule found at run time that it does not apply.

    A caller that has had no effects so far starts again on the dynamic route.
    """


def emit_refusal(
    builder: Builder, cause: str, remedy: str = RULE_REMEDY, kind: type = CompileError
) -> None:
    """Raise CompileError at this point, so that a path not taken is no error."""
    error = ops.Call([], kind, (cause, remedy, builder.origin))
    builder.emit(ops.Raise([builder.value(error, Opaque(kind))]))


def refuse_call(builder: Builder, op: ops.Map | ops.Call, cause: str) -> None:
    """For a call that no rule covers. The dynamic route follows a function that is Python."""
    source = inspect.unwrap(op.function) if type(op.function) is type(np.sum) else op.function
    if type(op) is ops.Call and inspect.isfunction(source):
        raise UntypableError(cause, op.origin)
    given = (len(op.positional), op.keywords) if isinstance(op, ops.Call) else (len(op.args), ())
    emit_refusal(builder, cause, f"{RULE_REMEDY}. {advice(op.function, *given)}")


@intrinsic(unsupported_if)
def _unsupported_if(context: Context, condition: Value, reason: Value) -> Value:
    remedy = "give the function arguments in a form that its rule covers"
    refuse = partial(emit_refusal, context.builder, context.static(reason), remedy, DeclinedError)
    return control.branch(context, context.compute(operator.truth, condition), refuse, lambda: None)
