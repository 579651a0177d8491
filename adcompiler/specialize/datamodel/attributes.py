"""Read and store attributes of abstract values, as Python's data model defines that.

The lookup runs at compile time, in Python's order: a data descriptor of the class, the instance's
own attribute, then any other member of the class. Whatever it finds in a class, or fails to find,
becomes a guard. So ``body.energy``, for a property, inlines the getter and guards that the class
still holds that property.
"""

from __future__ import annotations

import abc
import dataclasses
import enum
import inspect
import types
from collections import namedtuple
from functools import cached_property
from typing import Any, TypeGuard

import numpy as np

from adcompiler.analysis.aliases import row_of
from adcompiler.errors import UntypableError
from adcompiler.ir import ops
from adcompiler.ir.builder import array_type
from adcompiler.ir.nodes import NONE, Block, Const, Operand, Var, producer
from adcompiler.ir.templates import HOLE
from adcompiler.ir.types import BOOL, INT
from adcompiler.objects.libraries import is_library_class
from adcompiler.specialize.core import control, residual
from adcompiler.specialize.core.classes import (
    DICT_BASES,
    extends_dict,
    extends_sequence,
    is_plain_class,
    slot_names,
)
from adcompiler.specialize.core.context import Context, PathEnds
from adcompiler.specialize.core.guards import ABSENT, HEAP_TYPE, Source, class_attribute
from adcompiler.specialize.core.hints import Restart
from adcompiler.specialize.core.inputs import CACHE, is_library
from adcompiler.specialize.core.intrinsics import find_intrinsic, intrinsic
from adcompiler.specialize.core.overrides import Override, override_of
from adcompiler.specialize.core.requests import Gradient
from adcompiler.specialize.core.values import (
    UNBOUND,
    Attributes,
    Bound,
    Closure,
    Range,
    Record,
    SliceOf,
    Super,
    Tuple,
    Value,
    classes_of,
    constant,
    describe,
    is_array,
    is_numeric,
    is_operand,
    opaque_class,
    type_if_operand,
)
from adcompiler.specialize.datamodel import pools
from adcompiler_rules.guesses import expect_own, has_own, remember
from adcompiler_rules.polyfills import PolyfillClass
from adcompiler_rules.registry import lookup

_C_METHODS = types.MethodDescriptorType, types.WrapperDescriptorType
_STANDARD_LOOKUPS = tuple(
    class_attribute(x, "__getattribute__") for x in (object, tuple, list, dict)
)
_FIELDS = types.MemberDescriptorType, type(vars(namedtuple("Pair", "a b"))["a"])
_IMMUTABLE = str, bytes, np.dtype, np.finfo, np.iinfo, np.ufunc


def is_instance(value: Value) -> bool:
    """Whether it is an object of a class written in Python."""
    if isinstance(value, Tuple):
        return value.tag is not tuple
    if (kind := opaque_class(value)) is not None:
        return (
            not is_library_class(kind)
            and class_attribute(kind, "__getattribute__") in _STANDARD_LOOKUPS
        )
    is_plain = isinstance(value, Record) and is_plain_class(value.kind, with_hooks=True)
    return is_plain or has_items(value)


def has_items(value: Value) -> TypeGuard[Record]:
    """Whether it extends a built-in container, and so has the hidden attribute ``ITEMS``."""
    return isinstance(value, Record) and (extends_dict(value.kind) or extends_sequence(value.kind))


def is_container_method(function: object) -> bool:
    return isinstance(function, _C_METHODS) and function.__objclass__ in (*DICT_BASES, list, tuple)


def require_genuine(value: Value) -> None:
    if isinstance(value, Record) and issubclass(value.kind, PolyfillClass):
        raise UntypableError(f"the class of a {describe(value).lower()} is used")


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
    if isinstance(receiver, Record) and type(found) is CACHE and (receiver, found) in context.heap:
        return context.read(receiver, found)  # See ``construction.py``.
    if hasattr(type(found), "__get__"):
        if type(found) is not cached_property and (
            get := special(context, admit(member), "__get__")
        ):
            return context.call(get, [receiver or NONE, Const(kind)], {})
        raise UntypableError(f"the descriptor {member.step} is resolved at run time")
    if type(found) is int and member.parent is not None:  # The call may have counted it up.
        classes = getattr(member.parent.example, "__mro__", member.parent.example)
        owner = next(x for x in classes if member.step in vars(x))
        if (slot := (context.inputs.class_record(owner), member.step)) in context.heap:
            return context.read(*slot)
    return admit(member)


def special(context: Context, value: Value, name: str) -> Value | None:
    """The bound special method of an instance, if it is in Python or that of a container."""
    if not is_instance(value):
        return None
    (kind,) = classes_of(value)
    member = _member(context, kind, name)
    if member is None:
        return None
    is_inherited = has_items(value) and is_container_method(member.example)
    if isinstance(member.example, _C_METHODS) and not is_inherited:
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
    if name == "__dict__" and inspect.isdatadescriptor(found) and type(found) is not property:
        return context.apply(vars, owner)
    if inspect.ismemberdescriptor(found) or not hasattr(type(found), "__set__"):
        if name in pools.attributes_of(context, owner):
            return pools.load(context, owner, name)
    if inspect.ismemberdescriptor(found) and name != "__dict__":
        return None if context.peek((owner, name)) == UNBOUND else context.read(owner, name)
    if not hasattr(type(found), "__set__") and context.peek((owner, name)) != UNBOUND:
        return context.read(owner, name)
    hook = special(context, owner, "__getattr__") if hasattr(owner.kind, "__getattr__") else None
    if member is None:
        return hook and context.call(hook, [Const(name)], {})
    block = context.builder.block
    start = len(block.ops)
    with context.catching(*(() if hook else context.catchers)):
        value = _applied(context, member, owner, owner.kind)
    if hook and any(isinstance(op, ops.Raise) for op in Block(ops=block.ops[start:]).walk()):
        raise UntypableError(f"whether __getattr__ gives {name} is found at run time")
    return value


def lacks(context: Context, owner: Value, name: str) -> type | None:
    """The class of an instance that certainly has no such attribute."""
    if not (isinstance(owner, Record) and is_instance(owner)) or issubclass(
        owner.kind, PolyfillClass
    ):
        return None
    member, hook = (_member(context, owner.kind, x) for x in (name, "__getattr__"))
    if hook or (member and not inspect.ismemberdescriptor(member.example)) or name.startswith("__"):
        return None
    is_set = name in pools.attributes_of(context, owner) or context.peek((owner, name)) != UNBOUND
    return None if is_set else owner.kind


def _opaque_attribute(context: Context, owner: Var, kind: type, name: str) -> Value | None:
    """Of an instance that exists only at run time, such as an item of a long list."""
    guesses, member = context.guesses, _member(context, kind, name)
    found = None if member is None else member.example
    if member is not None and type(found) is cached_property and kind.__dictoffset__:
        return _cached_attribute(context, owner, member)
    is_hook = hasattr(type(found), "__get__") and not isinstance(found, _FIELDS)
    hook = special(context, owner, "__getattr__") if member is None else None
    if (is_hook or hook) and kind.__dictoffset__ and not hasattr(type(found), "__set__"):
        site = guesses.site(expect_own.__name__)
        samples = guesses.samples.of(owner) + guesses.seen_at(site)
        owns, *others = {name in vars(x) for x in samples} or {False}
        if others:
            raise UntypableError(f"only some instances have their own {name}")
        guard = (HOLE, name, owns, guesses.number(site))
        context.builder.emit(ops.Residual([owner], expect_own, guard, returns=None))
        is_hook, hook = is_hook and not owns, None if owns else hook
    if hook is not None:
        return context.call(hook, [Const(name)], {})
    if is_hook and member is not None:
        with context.catching():
            return _applied(context, member, owner, kind)
    return residual.emit(context, ops.Residual([owner], getattr, (HOLE, name)), name)


def _cached_attribute(context: Context, owner: Var, member: Source) -> Value:
    context.inputs.guards.require("{} is {}", member, member.example)
    name, samples = member.example.attrname, context.guesses.samples
    is_filled = context.builder.value(ops.Residual([owner], has_own, (HOLE, name)), BOOL)
    found: list[Any] = [vars(x)[name] for x in samples.of(owner) if name in vars(x)]

    def fill() -> None:
        value = context.call(context.inputs.admit(member.attribute("func")), [owner], {})
        if not is_operand(value):
            raise UntypableError(f"{name} is cached in an object that exists only at run time")
        found.extend(samples.of(value))
        store = ops.Residual([owner, value], remember, (HOLE, name, HOLE), returns=None)
        context.builder.emit(store)

    control.branch(context, is_filled, lambda: None, fill)
    return residual.emit(context, ops.Residual([owner], getattr, (HOLE, name)), name, found)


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
    elif isinstance(owner, type) or (isinstance(owner, enum.Enum) and _is_held(owner, name)):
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


def _is_held(member: enum.Enum, name: str) -> bool:
    is_own = name in vars(member) and class_attribute(type(member), name) is ABSENT
    return is_own or name in ("value", "name")


def _function_attribute(context: Context, function: Closure, name: str) -> Value | None:
    """One that the program gave it, as in ``event.terminal = True``."""
    if (source := function.tag.source) is not None:
        has = name in vars(source.example)
        context.inputs.guards.require("({} in {}.__dict__) is {}", name, source, has)
        return context.inputs.admit(source.attribute(name)) if has else None
    own = function.tag.attributes
    return context.read(own, name) if own and name in context.keys(own) else None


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
    if context.leaves_python and isinstance(owner, Var) and (kind := opaque_class(owner)):
        if is_instance(owner):
            return _opaque_attribute(context, owner, kind, name)
        method = class_attribute(kind, name)
        is_method = (
            inspect.isroutine(method) and callable(method) and not hasattr(method, "__self__")
        )
        if is_method and is_library_class(kind) and not isinstance(method, staticmethod):
            if type(method) is not types.ClassMethodDescriptorType:
                return Bound((Const(method), owner))
    if isinstance(owner, Const):
        return _known_attribute(context, owner.value, name)
    if isinstance(owner, Record) and is_instance(owner):
        return _instance_attribute(context, owner, name)
    if isinstance(owner, Closure) and name in ("__name__", "__qualname__") and owner.tag.source:
        return context.inputs.admit(owner.tag.source.attribute(name))
    function = owner.parts[0] if isinstance(owner, Bound) else owner
    if isinstance(function, Closure) and not name.startswith("__"):
        return _function_attribute(context, function, name)
    if isinstance(owner, (Range, SliceOf)) and name in ("start", "stop", "step"):
        return owner.parts[("start", "stop", "step").index(name)]
    if isinstance(owner, Tuple) and name in (fields := getattr(owner.tag, "_fields", ())):
        return owner.parts[fields.index(name)]
    if isinstance(owner, Tuple) and is_instance(owner) and name == "_replace":
        return Bound((Const(dataclasses.replace), owner))
    kind = classes_of(owner)[0]
    if kind in (list, dict, str, set, frozenset) or isinstance(owner, Tuple):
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
    if opaque_class(owner) and context.leaves_python:
        raise UntypableError(f"whether there is an attribute {name} is found at run time")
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
    if not (isinstance(owner, Record) and is_instance(owner)) or slot_names(owner.kind):
        raise UntypableError(f"the attributes of {describe(owner)} are listed at run time")
    require_genuine(owner)
    if has_items(owner) or not owner.kind.__dictoffset__:
        raise UntypableError(f"the __dict__ of a {describe(owner)} is used")
    context.keys(owner)  # An instance in a pool has none.
    return Attributes(owner)


@intrinsic(hasattr)
def _hasattr(context: Context, owner: Value, name: Value) -> Value:
    require_genuine(owner)
    return Const(_attribute_if_any(context, owner, context.static(name)) is not None)


@intrinsic(setattr)
def _setattr(context: Context, owner: Value, name: Value, value: Value) -> Value:
    if (hook := special(context, owner, "__setattr__")) is not None:
        return context.call(hook, [name, value], {})
    if isinstance(owner, Const) and type(owner.value) in (type, abc.ABCMeta):
        return _store_counter(context, owner.value, context.static(name), value)
    return _store_attribute(context, owner, name, value)


@intrinsic(object.__setattr__)
def _store_attribute(context: Context, owner: Value, name: Value, value: Value) -> Value:
    if is_array(owner) and name == Const("shape"):
        return _reshape_in_place(context, owner, value)
    is_new_function = isinstance(owner, Closure) and owner.tag.source is None
    if is_new_function and not context.static(name).startswith("__"):
        return _store_in_function(context, owner, context.static(name), value)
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
        pools.store(context, owner, key, value)
    else:
        raise UntypableError(f"assigning {key} is resolved at run time")
    return NONE


def _store_counter(context: Context, kind: type, name: str, value: Value) -> Value:
    """As in ``Particle.count += 1``. Anything else in a class could be read in too many ways."""
    is_counter = type(vars(kind).get(name)) is int and type_if_operand(value) == INT
    if not (is_counter and is_plain_class(kind) and context.is_just_in_time) or name.startswith(
        "__"
    ):
        raise UntypableError(f"an attribute of {kind.__name__} is assigned")
    _member(context, kind, name)
    context.write(context.inputs.class_record(kind), name, value)
    return NONE


def _store_in_function(context: Context, function: Any, name: str, value: Value) -> Value:
    """Only a function that needs a dict is made with one, since that gives it an identity."""
    if function.tag.attributes is None:
        if function.tag.code in context.hints.given_attributes:
            raise UntypableError("an attribute of a function is assigned")
        context.hints.given_attributes.add(function.tag.code)
        raise Restart
    context.set_entry(function.tag.attributes, name, value)
    return NONE


def _reshape_in_place(context: Context, array: Operand, shape: Value) -> Value:
    """Every name for the array becomes one for a view. So all its names must be in the heap."""
    made = context.builder.block.ops
    if (op := producer(array)) not in made or not array_type(array).contiguous:
        raise UntypableError("an array that may have other names is given a new shape")
    assert op is not None and isinstance(array, Var)
    later = list(Block(ops=made[made.index(op) :]).walk())
    is_passed_on = ops.is_control(op) or row_of(op) or isinstance(op, (ops.Bind, ops.Foreign))
    is_passed_on = is_passed_on or getattr(op, "may_alias", False)
    is_kept = any(array in x.args and (x.has_effect or row_of(x)) for x in later)
    if is_passed_on or is_kept or any(array in pair for x in later for pair in ops.flows(x)):
        raise UntypableError("an array that may have other names is given a new shape")
    view = context.compute(np.reshape, array, shape)
    context.heap.update(
        {slot: control.renamed(x, {array: view}) for slot, x in context.heap.items()}
    )
    return NONE


@intrinsic(super)
def _super(context: Context, kind: Value, receiver: Value) -> Value:
    return Super((receiver,), context.static(kind))
