"""What both modes share: derivative types, conversions, and the inlining of rules.

A rule is plain Python. To apply one, the specializer is run on it with the IR's operands as
arguments, and emits its operations in place. So the transforms know no derivative of any function.
"""

from __future__ import annotations

import inspect
import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from adcompiler.errors import UntypableError
from adcompiler.ir import ops
from adcompiler.ir.builder import Builder
from adcompiler.ir.names import DerivativeHint, DerivativeName
from adcompiler.ir.nodes import Block, Const, Op, Operand, Undef, Var, producer
from adcompiler.ir.templates import HOLE, leaves
from adcompiler.ir.types import (
    Array,
    List,
    Scalar,
    Type,
    accepts,
    dtype_of,
    has_axes,
    has_kind,
    is_differentiable,
    is_unranked,
)
from adcompiler.specialize.core.context import Context, PathEnds
from adcompiler.specialize.core.hints import Hints, Restart
from adcompiler.specialize.core.values import Tuple, Value, describe, is_numeric
from adcompiler.specialize.numpy.library import name_of, rule_signature, value_of
from adcompiler.specialize.specializer import Specializer
from adcompiler_rules.containers import FOLLOWERS
from adcompiler_rules.kinds import Elementwise, Explicit, Linear, Marker, Rule
from adcompiler_rules.partials import SQUARE
from adcompiler_rules.primitives import select, times
from adcompiler_rules.registry import lookup
from adcompiler_rules.skeleton import no_rule

T = TypeVar("T")


def derivative_type(type_: Type) -> Type:
    """The type of a tangent or cotangent that is a value. It promises no layout or flavour."""
    if isinstance(type_, Array):
        return replace(type_, contiguous=False)
    return Scalar(dtype_of(type_), "either")


def shadow_types(type_: Type) -> list[Type]:
    """The types of the shadows of storage. A list has a shadow list for each column of floats."""
    if isinstance(type_, List):
        return [List((shadow,)) for column in type_.columns for shadow in shadow_types(column)]
    if not is_differentiable(type_):
        return []
    return [type_ if isinstance(type_, Array) else derivative_type(type_)]


def by_column(columns: Sequence[Type], shadows: Sequence[T]) -> list[list[T]]:
    """The shadows of a list, grouped by the column that they mirror."""
    remaining = iter(shadows)
    return [[next(remaining) for _ in shadow_types(column)] for column in columns]


def derivative_name(var: Operand) -> str | None:
    if not (isinstance(var, Var) and var.name):
        return None
    return (DerivativeHint if var.is_temporary else DerivativeName).of(var.name)


def zero(builder: Builder, model: Operand) -> Operand:
    if isinstance(model, Undef):
        return Undef(derivative_type(model.type))
    if isinstance(model.type, Array):
        return builder.allocate(builder.shape_of(model), model.type.dtype)
    return Const(0j if has_kind(model.type, "c") else 0.0)


def zero_shadows(builder: Builder, model: Operand) -> list[Operand]:
    """Zeros for a number or an array, or for each column of floats in a list."""
    if not isinstance(model.type, List):
        return [zero(builder, model)]
    shadows: list[Operand] = [builder.value(ops.NewList([]), x) for x in shadow_types(model.type)]
    with builder.for_each(builder.length(model)) as index:
        row = [x for x in builder.get_row(model, index) if is_differentiable(x.type)]
        zeros = [x for value in row for x in zero_shadows(builder, value)]
        for shadow, value in zip(shadows, zeros, strict=True):
            builder.append(shadow, [value])
    return shadows


def unspread(value: Operand) -> Operand:
    """The operand of a broadcast, on which elementwise work is cheaper. Otherwise ``value``."""
    op = producer(value)
    return op.args[0] if isinstance(op, ops.Broadcast) else value


def with_dtype(builder: Builder, d: Operand, model: Type) -> Operand:
    """A derivative in the dtype of its value; for a real value, the real part."""
    dtype = dtype_of(model)
    if has_kind(d.type, "c") and dtype.kind != "c":
        d = apply(builder, np.real, d)
    if isinstance(d.type, Array):
        return d if d.type.dtype == dtype else builder.copy(d, dtype)
    if accepts(Scalar(dtype, "either"), d.type) and not has_kind(d.type, "iu"):
        return d
    return Const(dtype.type(d.value).item()) if isinstance(d, Const) else builder.map(dtype.type, d)


def with_rank(builder: Builder, d: Operand, value: Operand) -> Operand:
    """Convert a derivative so that it is an ``AnyRank`` if and only if its value is."""
    if is_unranked(d.type) == is_unranked(value.type):
        return d
    if is_unranked(value.type):
        return builder.broadcast(d, builder.shape_of(value))
    return builder.sum_to(d, builder.shape_of(value)) if has_axes(value.type) else builder.total(d)


def like_value(builder: Builder, d: Operand, model: Type) -> Operand:
    """A derivative as the user gets it: of the value's own class, and in new memory."""
    if isinstance(model, Array):
        array = d if isinstance(d.type, Array) else builder.broadcast(d, builder.make_shape([]))
        return builder.copy(array, model.dtype)
    assert isinstance(model, Scalar)
    if accepts(model, d.type):
        return d
    plain = complex if has_kind(model, "c") else float
    return apply(builder, plain if model.flavor == "python" else model.dtype.type, d)


def scaled(builder: Builder, d: Operand, factors: Sequence[Operand]) -> Operand | None:
    """``d`` times each factor in turn, or None if that is certainly zero."""
    for factor in factors:
        if isinstance(factor, Const) and (factor.value == 1 or factor.value is False):
            if not factor.value:
                return None
        elif has_kind(factor.type, "b"):
            on_arrays = has_axes(d.type) or has_axes(factor.type)
            if not on_arrays and isinstance(d.type, Array):
                d = builder.index(d, ())
            d = builder.map(np.where if on_arrays else select, factor, d, Const(0.0))
        else:
            d = builder.map(times, d, factor)
    return d


# Rules


def inline(builder: Builder, work: Callable[[Context], T]) -> T:
    """Let ``work`` write operations through the specializer, as the code of a rule does."""
    hints, start = Hints(), len(builder.block.ops)
    while True:
        context = Specializer(builder, hints)
        context.follows_overrides = False
        try:
            result = work(context)
        except Restart:
            del builder.block.ops[start:]
            continue
        except PathEnds:
            raise UntypableError("a rule always raises", builder.origin) from None
        except UntypableError as error:
            error.origin = error.origin or builder.origin
            raise
        if context.inputs.leaves:
            raise UntypableError("a rule reads data from outside", builder.origin)
        return result


def number(value: Value) -> Operand:
    if not is_numeric(value):
        raise UntypableError(f"a rule gives {describe(value)} in place of a derivative")
    return value


def apply(builder: Builder, function: Any, *args: Operand) -> Operand:
    return inline(builder, lambda context: number(context.apply(function, *args)))


def apply_like(
    builder: Builder, function: Any, op: ops.Call, operands: Sequence[Operand], *first: Value
) -> list[Operand]:
    """The one or more results of ``function``, given ``first`` and then the arguments of ``op``."""
    args, kwargs = op.arguments(operands)

    def work(context: Context) -> list[Operand]:
        keywords = {name: value_of(context, x) for name, x in kwargs.items()}
        found = context.apply(function, *first, *(value_of(context, x) for x in args), **keywords)
        return list(map(number, context.items(found) if isinstance(found, Tuple) else [found]))

    return inline(builder, work)


def factors_of(builder: Builder, partial: Any, *args: Operand) -> list[Operand]:
    """A partial derivative, as the factors that a tangent meets from first to last."""

    def work(context: Context) -> list[Operand]:
        value = context.apply(partial, *args)
        return list(map(number, context.items(value) if isinstance(value, Tuple) else [value]))

    return inline(builder, work)


def rule_for(op: ops.Map | ops.Call, is_active: Callable[[Operand], bool]) -> Rule | str | None:
    """The rule that differentiates ``op``, or else the reason to refuse it.

    None if the result is constant as it is made, and active only because of later writes.
    """
    rule, name = lookup(op.function), name_of(op.function)
    if not any(map(is_active, op.args)) or (isinstance(rule, Marker) and rule.constant):
        return None
    if isinstance(op, ops.ConstantCall):
        return None
    if isinstance(op, ops.Foreign) and op.rule:
        return None
    if isinstance(op, (ops.Foreign, ops.ForeignPullback)):
        raise UntypableError("a custom rule is differentiated at run time", op.origin)
    if isinstance(rule, Elementwise) and isinstance(op, ops.Map):
        if rule.real_only and any(has_kind(arg.type, "c") for arg in op.args):
            return f"{name} has no derivative for complex arguments"
        return rule
    if isinstance(op, ops.Draw) and op.function in FOLLOWERS:
        raise UntypableError("the shape of a draw is differentiated at run time", op.origin)
    if not isinstance(rule, (Linear, Explicit)):
        return no_rule(op.function)
    try:
        arguments = declared_arguments(op, rule, op.args)
    except TypeError as error:
        return f"the rule for {name} does not cover this call: it {error}"
    others = leaves(list(arguments.values())[1:])
    if isinstance(rule, Linear) and any(isinstance(x, Var) and is_active(x) for x in others):
        return f"{name} is differentiable only in its first argument"
    return rule


def slopes(op: Op, rule: Elementwise) -> list[tuple[Operand, Callable[..., Any]]]:
    """Each operand with its partial. A square has one, which saves a pass over its operand."""
    if isinstance(op, ops.Map) and op.function is operator.mul and op.args[0] is op.args[1]:
        return [(op.args[0], SQUARE)]
    return [(arg, slope) for arg, slope in zip(op.args, rule.partials, strict=False) if slope]


def call_arguments(
    op: ops.Map | ops.Call, values: Sequence[Any]
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    return op.arguments(values) if isinstance(op, ops.Call) else (tuple(values), {})


def returned(op: ops.Map | ops.Call) -> Any:
    return op.returns if isinstance(op, ops.Call) else HOLE


def declared_arguments(op: ops.Map | ops.Call, rule: Rule, values: Sequence[Any]) -> dict[str, Any]:
    """The argument for each of the rule's parameters in order, with ``values`` as the operands."""
    signature = rule_signature(rule)
    assert signature is not None
    args, kwargs = call_arguments(op, values)
    bound: inspect.BoundArguments = signature.bind(*args, **kwargs)
    bound.apply_defaults()
    return dict(bound.arguments)


def reuse_value(
    block: Block,
    start: int,
    op: ops.Map | ops.Call,
    rule: Rule,
    args: Sequence[Operand],
    results: Sequence[Operand],
) -> dict[Var, Operand]:
    """Where a rule, inlined from ``start`` on, repeats the call, use the call's results."""

    def repeats(other: Op) -> bool:
        if not (isinstance(other, type(op)) and other.function is op.function):
            return False
        same = other.args == list(args) and len(other.results) == len(results)
        holes = [operator.itemgetter(k) for k in range(len(args))]
        return same and repr(declared_arguments(other, rule, holes)) == repr(
            declared_arguments(op, rule, holes)
        )

    inlined = Block(ops=block.ops[start:])
    pairs: Iterator[tuple[Var, Operand]] = (
        pair
        for other in inlined.walk()
        if repeats(other)
        for pair in zip(other.results, results, strict=True)
    )
    mapping = dict(pairs)
    inlined.substitute(mapping)
    return mapping
