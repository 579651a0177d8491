"""Attributes, methods and construction, as Python's data model defines them."""

from __future__ import annotations

import abc
import dataclasses
import enum
import inspect
import operator
import types
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from adcompiler.errors import UntypableError
from adcompiler.frontend import memoization
from adcompiler.ir import ops
from adcompiler.ir.nodes import NONE, Block, Const, Operand, Var
from adcompiler.ir.templates import HOLE
from adcompiler.ir.types import BOOL, Opaque
from adcompiler.specialize.core.context import Context, PathEnds
from adcompiler.specialize.core.guards import ABSENT, HEAP_TYPE, Source, class_attribute
from adcompiler.specialize.core.inputs import (
    Partial,
    is_library,
    is_named_tuple,
    is_plain_class,
    slot_names,
)
from adcompiler.specialize.core.intrinsics import find_intrinsic, intrinsic
from adcompiler.specialize.core.overrides import Override, override_of
from adcompiler.specialize.core.requests import Gradient
from adcompiler.specialize.core.values import (
    UNBOUND,
    Bound,
    Closure,
    MaybeNone,
    Range,
    Record,
    SliceOf,
    Super,
    Tuple,
    Value,
    classes_of,
    constant,
    describe,
    is_numeric,
    is_operand,
    is_record,
)
from adcompiler_rules.polyfills import PolyfillClass
from adcompiler_rules.primitives import instance
from adcompiler_rules.registry import lookup

_C_METHODS = types.MethodDescriptorType, types.WrapperDescriptorType
_IMMUTABLE = str, bytes, np.dtype, np.finfo, np.iinfo, np.ufunc


def is_instance(value: Value) -> bool:
    """Whether it is an object of a class written in Python."""
    if isinstance(value, Tuple):
        return value.tag is not tuple
    return isinstance(value, Record) and is_plain_class(value.kind)


def require_genuine(value: Value) -> None:
    if isinstance(value, Record) and issubclass(value.kind, PolyfillClass):
        raise UntypableError(f"the class of a {describe(value).lower()} is used")


def _apparent_classes(value: Value) -> list[type]:
    if isinstance(value, Record) and not hasattr(value.kind, "imitates"):
        require_genuine(value)
    return [
        kind.imitates if issubclass(kind, PolyfillClass) else kind for kind in classes_of(value)
    ]


def _member(context: Context, kind: type, name: str, after: type | None = None) -> Source | None:
    """Where the class keeps ``name``. Its presence or absence is guarded."""
    context.inputs.guards.require_class(kind)
    classes = kind if after is None else kind.__mro__[kind.__mro__.index(after) + 1 :]
    source = Source.of(classes).class_attribute(name)
    if source.example is ABSENT:
        context.inputs.admit(source)
        return None
    if not isinstance(source.example, _C_METHODS):  # Its class says whether it is a descriptor.
        context.inputs.guards.require("type({}) is {}", source, type(source.example))
    return source


def _applied(context: Context, member: Source, receiver: Value | None, kind: type) -> Value:
    """A member of a class, as seen from an instance, or from the class if there is no receiver."""
    admit, found = context.inputs.admit, member.example
    if type(found) in (property, staticmethod, classmethod):
        context.inputs.guards.require("{} is {}", member, found)
        if type(found) is property:
            if receiver is None or found.fget is None:
                raise UntypableError("a property is not read from an instance")
            return context.call(admit(member.attribute("fget")), [receiver], {})
        function = admit(member.attribute("__func__"))
        return function if type(found) is staticmethod else Bound((function, Const(kind)))
    if isinstance(found, (types.FunctionType, *_C_METHODS)) or isinstance(
        found, (Gradient, Override)
    ):
        return admit(member) if receiver is None else Bound((admit(member), receiver))
    if type(found) is cached_property and isinstance(receiver, Record) and kind.__dictoffset__:
        context.inputs.guards.require("{} is {}", member, found)
        value = context.call(admit(member.attribute("func")), [receiver], {})
        context.set_entry(receiver, found.attrname, value)
        return value
    if hasattr(type(found), "__get__"):
        if type(found) is not cached_property and (
            get := special(context, admit(member), "__get__")
        ):
            return context.call(get, [receiver or NONE, Const(kind)], {})
        raise UntypableError(f"the descriptor {member.step} is resolved at run time")
    return admit(member)


def special(context: Context, value: Value, name: str) -> Value | None:
    """The bound special method of an instance, if its class defines one in Python."""
    if not is_instance(value):
        return None
    (kind,) = classes_of(value)
    member = _member(context, kind, name)
    if member is None or isinstance(member.example, _C_METHODS):
        return None
    return _applied(context, member, value, kind)


def require_foldable(context: Context, value: Any, *methods: str) -> None:
    """A known object's special methods may run when compiling, unless the user wrote them."""
    for name in methods if type(value).__flags__ & HEAP_TYPE else ():
        member = _member(context, type(value), name)
        if member and inspect.isfunction(member.example) and member.example.__module__ != "enum":
            raise UntypableError(f"{member.example.__qualname__} is called at run time")


def _instance_attribute(context: Context, owner: Record, name: str) -> Value | None:
    member = _member(context, owner.kind, name)
    found = None if member is None else member.example
    if name == "__dict__" and inspect.isgetsetdescriptor(found):
        return context.apply(vars, owner)
    if inspect.ismemberdescriptor(found) and name != "__dict__":
        return None if context.peek((owner, name)) == UNBOUND else context.read(owner, name)
    if not hasattr(type(found), "__set__") and context.peek((owner, name)) != UNBOUND:
        return context.read(owner, name)
    return None if member is None else _applied(context, member, owner, owner.kind)


def _known_attribute(context: Context, owner: Any, name: str) -> Value | None:
    if isinstance(owner, types.ModuleType):
        if name in vars(owner) or not is_library(vars(owner)):
            found = context.read_global(vars(owner), name, context.follows_overrides)
            if found == UNBOUND:
                raise UntypableError(f"{owner.__name__}.{name} is resolved at run time")
            return found
    elif isinstance(owner, type) and isinstance(class_attribute(type(owner), name), property):
        raise UntypableError(f"the metaclass computes {name} at run time")
    elif isinstance(owner, type) and is_plain_class(owner) and not name.startswith("__"):
        member = _member(context, owner, name)
        return None if member is None else _applied(context, member, None, owner)
    elif isinstance(owner, type) or (isinstance(owner, enum.Enum) and name in ("value", "name")):
        return (
            context.inputs.admit(Source.of(owner).attribute(name)) if hasattr(owner, name) else None
        )
    elif isinstance(owner, enum.Enum) or not (isinstance(owner, _IMMUTABLE) or owner is None):
        member = _member(context, type(owner), name)
        if member is None or name in getattr(owner, "__dict__", ()):
            raise UntypableError(f"the attribute {name} is resolved at run time")
        return _applied(context, member, Const(owner), type(owner))
    elif isinstance(method := class_attribute(type(owner), name), _C_METHODS):
        if not isinstance(owner, np.ufunc):
            return Bound((Const(method), Const(owner)))
    return constant(getattr(owner, name)) if hasattr(owner, name) else None


def _attribute(context: Context, owner: Value, name: str) -> Value | None:
    """The attribute, or None if there is certainly none."""
    if name == "__class__":
        return context.apply(type, owner)
    if isinstance(owner, Super):
        (receiver,) = owner.parts
        on_class = isinstance(receiver, Const) and isinstance(receiver.value, type)
        kind = context.static(receiver) if on_class else classes_of(receiver)[0]
        if owner.tag not in kind.__mro__:
            raise UntypableError("super is used in a metaclass")
        member = _member(context, kind, name, after=owner.tag)
        return _applied(context, member, None if on_class else receiver, kind) if member else None
    if is_numeric(owner):
        has = {hasattr(kind, name) for kind in classes_of(owner)}
        descriptor = getattr(np.ndarray, "conj" if name == "conjugate" else name, None)
        if has == {False}:
            return None
        if descriptor is None:
            raise UntypableError(f"the attribute {name} of a number is resolved at run time")
        if isinstance(descriptor, _C_METHODS):
            return Bound((Const(descriptor), owner))
        return context.apply(descriptor, owner)
    if isinstance(owner, Var) and (source := context.inputs.leaves.get(owner)) is not None:
        # A ctypes library keeps the functions that it has looked up among its attributes.
        if override_of(getattr(source.example, "__dict__", {}).get(name)) is not None:
            return context.inputs.admit(source.attribute("__dict__").item(name))
    if isinstance(owner, Const):
        return _known_attribute(context, owner.value, name)
    if isinstance(owner, Record) and is_instance(owner):
        return _instance_attribute(context, owner, name)
    if isinstance(owner, (Range, SliceOf)) and name in ("start", "stop", "step"):
        return owner.parts[("start", "stop", "step").index(name)]
    if isinstance(owner, Tuple) and name in (fields := getattr(owner.tag, "_fields", ())):
        return owner.parts[fields.index(name)]
    if isinstance(owner, Tuple) and is_instance(owner) and name == "_replace":
        return Bound((Const(dataclasses.replace), owner))
    kind = classes_of(owner)[0]
    if kind in (list, dict, str) or isinstance(owner, Tuple):
        member = _member(context, kind, name)
        return _applied(context, member, owner, kind) if member else None
    method = None if kind.__dictoffset__ else class_attribute(kind, name)
    if inspect.isroutine(method) and (lookup(method) or find_intrinsic(method)):
        return Bound((Const(method), owner))
    raise UntypableError(f"the attribute {name} of {describe(owner)} is resolved at run time")


def _attribute_if_any(context: Context, owner: Value, name: str) -> Value | None:
    """For ``hasattr`` and a default of ``getattr``, which also catch an AttributeError."""
    if is_numeric(owner) and context.follows_overrides:
        if len({hasattr(kind, name) for kind in classes_of(owner)}) > 1:
            raise UntypableError("the class of a number depends on the path taken")
    block = context.builder.block
    start = len(block.ops)

    def require_nothing_to_catch() -> None:
        for op in Block(ops=block.ops[start:]).walk():
            if isinstance(op, ops.Raise) and _may_be_attribute_error(op.args[0]):
                raise UntypableError(f"whether there is an attribute {name} is found at run time")

    try:
        found = _attribute(context, owner, name)
    except PathEnds:
        require_nothing_to_catch()
        raise
    require_nothing_to_catch()
    return found


def _may_be_attribute_error(error: Operand) -> bool:
    kind = error.value if isinstance(error, Const) else getattr(error.type, "kind", object)
    return kind is object or (isinstance(kind, type) and issubclass(kind, AttributeError))


@intrinsic(getattr)
def _getattr(context: Context, owner: Value, name: Value, default: Value | None = None) -> Value:
    find = _attribute if default is None else _attribute_if_any
    found = find(context, owner, context.static(name)) or default
    if found is default:
        require_genuine(owner)
    if found is None:
        raise UntypableError(f"{describe(owner)} has no attribute {context.static(name)}")
    return found


@intrinsic(vars)
def _vars(context: Context, owner: Value) -> Value:
    """A copy will do, since neither it nor the instance can be changed from here on."""
    if not (isinstance(owner, Record) and is_instance(owner)) or slot_names(owner.kind):
        raise UntypableError(f"the attributes of {describe(owner)} are listed at run time")
    require_genuine(owner)
    if not owner.kind.__dictoffset__:
        raise UntypableError(f"a {describe(owner)} has no __dict__")
    attributes = context.new_record(dict, context.entries(owner))
    owner.frozen = attributes.frozen = attributes.may_be_outside = True
    return attributes


@intrinsic(hasattr)
def _hasattr(context: Context, owner: Value, name: Value) -> Value:
    require_genuine(owner)
    return Const(_attribute_if_any(context, owner, context.static(name)) is not None)


@intrinsic(setattr)
def _setattr(context: Context, owner: Value, name: Value, value: Value) -> Value:
    if (hook := special(context, owner, "__setattr__")) is not None:
        return context.call(hook, [name, value], {})
    return _store_attribute(context, owner, name, value)


@intrinsic(object.__setattr__)
def _store_attribute(context: Context, owner: Value, name: Value, value: Value) -> Value:
    if not (isinstance(owner, Record) and is_instance(owner)):
        raise UntypableError(f"an attribute of {describe(owner)} is assigned")
    member = _member(context, owner.kind, key := context.static(name))
    found = None if member is None else member.example
    if member is not None and type(found) is property and found.fset is not None:
        context.inputs.guards.require("{} is {}", member, found)
        context.call(context.inputs.admit(member.attribute("fset")), [owner, value], {})
    elif member is not None and inspect.isfunction(class_attribute(type(found), "__set__")):
        descriptor = context.inputs.admit(member)
        context.call(context.apply(getattr, descriptor, Const("__set__")), [owner, value], {})
    elif inspect.ismemberdescriptor(found) or (
        owner.kind.__dictoffset__ and not hasattr(type(found), "__set__")
    ):
        context.set_entry(owner, key, value)
    else:
        raise UntypableError(f"assigning {key} is resolved at run time")
    return NONE


def can_instantiate(kind: type) -> bool:
    ordinary = type(kind) in (type, abc.ABCMeta) and not inspect.isabstract(kind)
    return ordinary and (is_plain_class(kind) or is_named_tuple(kind))


def instantiate(
    context: Context, kind: Any, args: Sequence[Value], kwargs: Mapping[str, Value]
) -> Value:
    context.inputs.guards.require_class(kind)
    if is_named_tuple(kind):
        try:
            bound = inspect.signature(kind).bind(*args, **kwargs).arguments
        except TypeError as error:
            raise UntypableError(f"{kind.__name__}() {error}") from None
        if len(bound) < len(kind._fields):
            source = Source.of(kind).attribute("__new__").attribute("__defaults__")
            defaults = reversed(context.items(context.inputs.admit(source)))
            bound = dict(zip(reversed(kind._fields), defaults, strict=False)) | bound
        return Tuple(tuple(bound[name] for name in kind._fields), kind)
    if kind is types.SimpleNamespace and not args:
        return context.new_record(kind, kwargs)
    record = context.new_record(kind, {})
    if (initializer := special(context, record, "__init__")) is not None:
        context.call(initializer, args, kwargs)
    elif args or kwargs:
        raise UntypableError(f"{kind.__name__}() takes no arguments")
    return record


@intrinsic(instance)
def _instance(context: Context, kind: Value, attributes: Value) -> Value:
    if not (is_plain_class(known := context.static(kind)) and is_record(attributes, dict)):
        raise UntypableError(f"a {describe(kind)} is built at run time")
    return context.new_record(known, context.entries(attributes))


@intrinsic(object.__init__)
def _initialize(context: Context, owner: Value) -> Value:
    return NONE


@intrinsic(dataclasses.replace)
def _replace(context: Context, original: Value, /, **changes: Value) -> Value:
    kind: Any = classes_of(original)[0]
    if isinstance(original, Tuple) and is_instance(original):
        return context.apply(kind, **dict(zip(kind._fields, original.parts, strict=True)) | changes)
    if not dataclasses.is_dataclass(kind):
        raise UntypableError("replace needs a dataclass")
    kept = [x.name for x in dataclasses.fields(kind) if x.init and x.name not in changes]
    values = {name: context.apply(getattr, original, Const(name)) for name in kept}
    return context.apply(kind, **values, **changes)


@intrinsic(super)
def _super(context: Context, kind: Value, receiver: Value) -> Value:
    return Super((receiver,), context.static(kind))


@intrinsic(partial)
def _partial(context: Context, function: Value, /, *args: Value, **kwargs: Value) -> Value:
    return Partial((function, Tuple(args), *kwargs.values()), tuple(kwargs))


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
    if operands[1].type != Opaque(kind) or not (
        is_member or (kind, function) == (str, operator.eq)
    ):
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
        if first is not second and first.kind is second.kind and (first.frozen or second.frozen):
            raise UntypableError("the identity of an object depends on the path taken")
        if first.source is not None and second.source is not None and first is not second:
            if first.source.example is second.source.example:
                test = memoization.find_test(context.builder.origin or ())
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
    callables = Closure, Bound, Partial
    classes = [() if isinstance(x, callables) else classes_of(x) for x in (first, second)]
    if set(classes[0]).isdisjoint(classes[1]) and (all(classes) or NONE in (first, second)):
        return Const(False)
    raise UntypableError("the identity of a value is known only at run time")


@intrinsic(operator.is_not)
def _is_not(context: Context, first: Value, second: Value) -> Value:
    return context.apply(operator.not_, _is(context, first, second))
