"""Questions about what an object is: ``type``, ``isinstance``, ``callable`` and ``is``."""

from __future__ import annotations

import abc
import enum
import operator
import types
import typing
from typing import Any

from adcompiler.errors import UntypableError
from adcompiler.frontend import memoization
from adcompiler.ir import ops
from adcompiler.ir.nodes import NONE, Const
from adcompiler.ir.templates import HOLE
from adcompiler.ir.types import BOOL, Opaque
from adcompiler.objects.libraries import is_library_file
from adcompiler.specialize.core.context import Context
from adcompiler.specialize.core.guards import ABSENT, Source, class_attribute
from adcompiler.specialize.core.inputs import Partial
from adcompiler.specialize.core.intrinsics import intrinsic
from adcompiler.specialize.core.values import (
    Bound,
    Closure,
    MaybeNone,
    Record,
    Tuple,
    Value,
    classes_of,
    is_operand,
    is_record,
    type_if_operand,
)
from adcompiler.specialize.datamodel import pools
from adcompiler.specialize.datamodel.attributes import require_genuine
from adcompiler_rules.polyfills import PolyfillClass

_ALIAS = type(typing.Sequence)


def _apparent_classes(value: Value) -> list[type]:
    if isinstance(value, Record) and not hasattr(value.kind, "imitates"):
        require_genuine(value)
    return [
        kind.imitates if issubclass(kind, PolyfillClass) else kind for kind in classes_of(value)
    ]


@intrinsic(type)
def _type(context: Context, value: Value) -> Value:
    kind, *others = _apparent_classes(value)
    if others:
        raise UntypableError("the class of a number depends on the path taken")
    return Const(kind)


@intrinsic(isinstance)
def _isinstance(context: Context, value: Value, kinds: Value) -> Value:
    if isinstance(kinds, Const) and isinstance(kinds.value, type):
        if issubclass(kinds.value, PolyfillClass):  # Only another polyfill can ask this.
            return Const(is_record(value, kinds.value))
    kinds = _without_aliases(context, kinds)
    for kind in (classes := _apparent_classes(value)):
        context.inputs.guards.require_class(kind)
    _require_decided_by_class(context, context.static(kinds))
    try:
        answer, *others = {issubclass(kind, context.static(kinds)) for kind in classes}
    except TypeError as error:
        raise UntypableError(str(error)) from None
    if others:
        raise UntypableError("the class of a number depends on the path taken")
    return Const(answer)


def _without_aliases(context: Context, kinds: Value) -> Value:
    """``typing.Sequence`` and the like stand for classes."""
    if isinstance(kinds, Tuple):
        return Tuple(tuple(_without_aliases(context, x) for x in kinds.parts))
    if (source := context.inputs.source_of(kinds)) and type(source.example) is _ALIAS:
        context.inputs.guards.require("{} is {}", source, source.example)
        return Const(typing.get_origin(source.example))
    return kinds


def _require_decided_by_class(context: Context, kinds: Any) -> None:
    """A protocol or metaclass may look at the instance, and an abstract class gains members."""
    check = class_attribute(type(kinds), "__instancecheck__")
    if isinstance(kinds, (tuple, types.UnionType)):
        for kind in kinds if isinstance(kinds, tuple) else kinds.__args__:
            _require_decided_by_class(context, kind)
    elif check is abc.ABCMeta.__instancecheck__:
        context.inputs.guards.require("{}() == {}", abc.get_cache_token, abc.get_cache_token())
    elif check is not type.__instancecheck__:
        raise UntypableError(f"what counts as a {kinds} is decided at run time")


@intrinsic(callable)
def _callable(context: Context, value: Value) -> Value:
    if isinstance(value, (Closure, Bound, Partial)):
        return Const(True)
    return Const(class_attribute(classes_of(value)[0], "__call__") is not ABSENT)


def compared_labels(context: Context, function: Any, first: Value, second: Value) -> Value | None:
    """Compare strings or members of an enumeration, where a branch has chosen one of them."""
    operands = [x for x in (first, second) if is_operand(x) and isinstance(x.type, Opaque)]
    if len(operands) < 2 or all(isinstance(x, Const) for x in operands):
        return None
    kind = getattr(operands[0].type, "kind", object)
    is_member = issubclass(kind, enum.Enum) and kind.__eq__ is object.__eq__
    is_comparable = function is not operator.is_ if kind is str else is_member
    if operands[1].type != Opaque(kind) or not is_comparable:
        return None
    return context.builder.value(ops.Call(operands, function, (HOLE, HOLE)), BOOL)


@intrinsic(operator.is_)
def _is(context: Context, first: Value, second: Value) -> Value:
    for one, other in (first, second), (second, first):
        if isinstance(one, MaybeNone) and other == NONE:
            return context.apply(operator.not_, one.parts[1])
    if (same := compared_labels(context, operator.is_, first, second)) is not None:
        return same
    if isinstance(first, Const) and isinstance(second, Const):
        return Const(first.value is second.value)
    if isinstance(first, Record) and isinstance(second, Record):
        if (same := pools.are_same(context, first, second)) is not None:
            return same
        if first is not second and first.kind is second.kind and (first.frozen or second.frozen):
            raise UntypableError("the identity of an object depends on the path taken")
        if first.source is not None and second.source is not None and first is not second:
            if first.source.example is second.source.example:
                origin = context.builder.origin
                is_users = origin is not None and not is_library_file(origin.position.file)
                test = memoization.find_test(origin) if origin and is_users else None
                if test is not None and test.role is memoization.Role.TESTS_KEY:
                    raise UntypableError("this test may reuse a result kept from earlier")
                context.inputs.guards.require("{} is {}", first.source, second.source)
                return Const(True)
            context.inputs.require_distinct([first.source], [second.source])
        return Const(first is second)
    for one, other in (first, second), (second, first):
        if isinstance(one, Const) and isinstance(other, Record) and other.source is not None:
            is_same = other.source.example is one.value
            context.inputs.guards.require(
                "({} is {}) is {}", other.source, Source.of(one.value), is_same
            )
            return Const(is_same)
    if first is second:
        return Const(True)
    if type_if_operand(first) == type_if_operand(second) == BOOL:
        return context.apply(operator.eq, first, second)
    callables = Closure, Bound, Partial
    classes = [() if isinstance(x, callables) else classes_of(x) for x in (first, second)]
    if set(classes[0]).isdisjoint(classes[1]) and (all(classes) or NONE in (first, second)):
        return Const(False)
    raise UntypableError("the identity of a value is known only at run time")


@intrinsic(operator.is_not)
def _is_not(context: Context, first: Value, second: Value) -> Value:
    return context.apply(operator.not_, _is(context, first, second))
