"""Attribute access, with properties and other descriptors routed through the ledger.

Nearly every access runs no Python code, and so is left to Python. To see that quickly, the
namespaces along each class's method resolution order are cached. Their contents are not, so a class
may be changed at any time, by any code.
"""

from __future__ import annotations

import operator
import weakref
from collections import namedtuple
from collections.abc import Mapping
from types import (
    CellType,
    FrameType,
    FunctionType,
    GetSetDescriptorType,
    MemberDescriptorType,
    ModuleType,
    WrapperDescriptorType,
)
from typing import Any, NamedTuple

import numpy as np

from adcompiler.dynamic.calls import Args, Keywords, bound, call, call_library, is_python
from adcompiler.dynamic.core import barrier
from adcompiler.dynamic.core.ledger import Catching, Ledger, current
from adcompiler.dynamic.core.reach import reaches_active
from adcompiler.dynamic.core.references import referent_of
from adcompiler.dynamic.core.refusals import refuse
from adcompiler.dynamic.cupy import device
from adcompiler.dynamic.escapes.implicit import relay_methods
from adcompiler.dynamic.python.compiled import read_sealed
from adcompiler.objects import libraries
from adcompiler.objects.libraries import is_library_namespace
from adcompiler.objects.memory import Variable
from adcompiler.objects.parts import FLOATS, INERT
from adcompiler.objects.structures import is_record
from adcompiler.specialize.core.guards import ABSENT, class_attribute
from adcompiler.specialize.core.resolution import DECLINED, handles
from adcompiler_rules import movers
from adcompiler_rules.arrays import is_array, is_device
from adcompiler_rules.hooks import is_generated

_NUMERIC = float, complex, np.generic, np.ndarray
_NATIVE_FIELDS = GetSetDescriptorType, MemberDescriptorType
_VIEWS = {"T", "mT", "real", "imag"}
_HARMLESS = movers.HARMLESS_ATTRIBUTES
_STRUCTURE = "__class__", "__dict__"
_MOST_LAYOUTS = 2048
_SET = object.__setattr__
# What a class may hold under a name, if reading or setting that attribute is to run no Python code.
_PASSIVE = {FunctionType, staticmethod, classmethod, type, tuple, list, dict, set, frozenset}
_PASSIVE |= INERT | FLOATS | {type(vars(namedtuple("Pair", "a b"))["a"])}


class _Layout(NamedTuple):
    order: tuple[type, ...]
    namespaces: list[Mapping[str, Any]]
    getter: Any  # Its ``__getattribute__``, or None if that does not settle how to read.
    setter: Any  # ``object.__setattr__`` for a plain instance, and otherwise False.


_layouts: dict[int, _Layout] = {}  # By the id of the class, which ``order`` keeps alive.


def _layout_of(owner: object) -> _Layout:
    if len(_layouts) > _MOST_LAYOUTS:
        _layouts.clear()
    kind = type(owner)
    getter = _native(kind, "__getattribute__")
    if issubclass(kind, (type, super, *weakref.ProxyTypes)) or is_device(owner):
        getter = None
    is_plain = is_record(kind) and _native(kind, "__setattr__") is object.__setattr__
    layout = _Layout(kind.__mro__, [*map(vars, kind.__mro__)], getter, is_plain and _SET)
    return _layouts.setdefault(id(kind), layout)


def get_attribute(owner: Any, name: str) -> Any:
    kind: Any = type(owner)
    if kind is ModuleType:
        return getattr(owner, name)
    order, namespaces, getter, _ = _layouts.get(id(kind)) or _layout_of(owner)
    if kind.__getattribute__ is not getter or kind.__mro__ is not order:
        return _get(owner, name)
    for namespace in namespaces:
        if name in namespace:
            found = type(namespace[name])
            if found in _PASSIVE or (name in _HARMLESS and _is_of_array(namespace[name])):
                break
            if found is MemberDescriptorType and "__slots__" in namespace:
                break
            if found is GetSetDescriptorType and name in _STRUCTURE:
                break
            if found is property and class_attribute(kind, "__getattr__") is ABSENT:
                if (read := namespace[name].fget) is not None:
                    return call(read, owner)
            return _get(owner, name)
    try:
        return getter(owner, name)
    except AttributeError:
        pass  # No code has run, so the lookup may be repeated with the hooks.
    return _get(owner, name)


def _is_of_array(field: object) -> bool:
    return type(field) is GetSetDescriptorType and field.__objclass__ in (np.ndarray, np.generic)


def set_attribute(value: Any, owner: Any, name: str) -> None:
    """``owner.name = value``, with the operands in the order in which Python evaluates them."""
    kind: Any = type(owner)
    order, namespaces, _, setter = _layouts.get(id(kind)) or _layout_of(owner)
    if kind.__setattr__ is not setter or kind.__mro__ is not order or (ledger := current()) is None:
        return _change(owner, name, value)
    for namespace in namespaces:
        if name in namespace:
            found = type(namespace[name])
            if found in _PASSIVE or (found is MemberDescriptorType and "__slots__" in namespace):
                break
            return _change(owner, name, value)
    if type(value) not in INERT:
        _before_store(ledger, owner, value)
    setter(owner, name, value)


def _before_store(ledger: Ledger, owner: Any, value: Any) -> None:
    relay_methods(ledger, type(owner), call)
    barrier.before_store(ledger, owner, (value,))


def _get(owner: Any, name: str) -> Any:
    kind = type(owner)
    if (ledger := current()) is None:
        return getattr(owner, name)
    if kind is FrameType and name == "f_locals":
        refuse("the variables of a frame are read", "pass the values as arguments")
    if is_device(owner):
        return device.attribute(ledger, owner, name)
    if kind in weakref.ProxyTypes and (referent := referent_of(owner)) is not None:
        return get_attribute(referent, name)
    hook, fallback = class_attribute(kind, "__getattribute__"), class_attribute(kind, "__getattr__")
    if _may_hide_hooks(kind, name):
        return getattr(owner, name)
    if fallback is ABSENT:
        return call(hook, owner, name) if is_python(hook) else _look_up(ledger, owner, name)
    try:
        with Catching():
            return call(hook, owner, name) if is_python(hook) else _look_up(ledger, owner, name)
    except AttributeError:
        pass  # The hook must not see it.
    return call(bound(fallback, owner), name)


def _may_hide_hooks(kind: type, name: str) -> bool:
    """An old C type can have attribute hooks that only ``getattr`` and ``setattr`` find."""
    is_static = not kind.__flags__ & libraries.HEAP_TYPE and kind not in (type, super)
    return is_static and class_attribute(kind, name) is ABSENT


def _look_up(ledger: Ledger, owner: Any, name: str) -> Any:
    """``object.__getattribute__`` and its counterparts for classes and ``super``."""
    kind = type(owner)
    if kind is super and owner.__self_class__ is not None:
        order = owner.__self_class__.__mro__
        found = class_attribute(order[order.index(owner.__thisclass__) + 1 :], name)
        if _runs_python(found) and owner.__self__ is not owner.__self_class__:
            return _read(found, owner.__self__, owner.__self_class__)
        if type(found) in _NATIVE_FIELDS and id(owner.__self__) in ledger.run_state.sealed:
            return read_sealed(ledger, owner.__self__, name, getattr(owner, name))
        return getattr(owner, name)
    found = class_attribute(kind, name)
    if _runs_python(found):
        is_shadowed = kind.__dictoffset__ and name in object.__getattribute__(owner, "__dict__")
        if hasattr(type(found), "__set__") or not is_shadowed:
            return _read(found, owner, kind)
    elif isinstance(owner, type):
        own = class_attribute(owner, name)
        if _runs_python(own) and not isinstance(own, property):
            return _read(own, None, owner)
    elif isinstance(owner, _NUMERIC) and type(found) in _NATIVE_FIELDS:
        is_view = name in _VIEWS and kind is np.ndarray
        if ledger.is_active(owner) and not (is_view or name in _HARMLESS or name in _STRUCTURE):
            return _numeric_attribute(ledger, owner, name)
    value = _native(kind, "__getattribute__")(owner, name)
    is_sealed = type(found) in _NATIVE_FIELDS and id(owner) in ledger.run_state.sealed
    return read_sealed(ledger, owner, name, value) if is_sealed else value


def _numeric_attribute(ledger: Ledger, owner: Any, name: str) -> Any:
    if name == "base" and type(base := owner.base) is Variable and base.base.base is None:
        return None  # The caller's array owns its memory.
    if name == "base" and (owner.base is None or type(owner.base) is np.ndarray):
        return owner.base
    if name not in _VIEWS:
        refuse(exposure(name), "use indexing, reshape or ravel instead")
    return call_library(ledger, getattr, (owner, name), {})


def gives_numbers_away(name: str) -> bool:
    """Whether this attribute of an active array is always refused."""
    is_followed = name in {*_VIEWS, *_HARMLESS, *_STRUCTURE, "base"}
    return not is_followed and not callable(getattr(np.ndarray, name, callable))


def exposure(name: str) -> str:
    return f"the attribute {name} gives access to differentiated numbers that is not followed"


def _native(kind: type, name: str) -> Any:
    """The nearest version of a special method that is written in C."""
    for base in kind.__mro__:
        if type(method := base.__dict__.get(name)) is WrapperDescriptorType:
            return method
    raise AssertionError("every class extends object")


def _runs_python(descriptor: object, name: str = "__get__") -> bool:
    method = class_attribute(type(descriptor), name)
    return type(method) is FunctionType or (
        isinstance(descriptor, property) and method is not ABSENT
    )


def _read(descriptor: Any, instance: object, kind: type) -> Any:
    return call(class_attribute(type(descriptor), "__get__"), descriptor, instance, kind)


@handles(property.__get__, property.__set__, property.__delete__)
def _property(ledger: Ledger, method: Any, args: Args, kwargs: Keywords) -> Any:
    descriptor, instance, *rest = args
    reading = method is property.__get__
    accessor = descriptor.fget if reading else descriptor.fset if rest else descriptor.fdel
    if accessor is None or instance is None:
        return method(*args)
    return call(accessor, instance) if reading else call(accessor, instance, *rest)


def _change(owner: Any, name: str, *value: Any) -> None:
    """Set the attribute, or delete it if there is no value."""
    special = "__setattr__" if value else "__delattr__"
    if type(owner) in weakref.ProxyTypes and (referent := referent_of(owner)) is not None:
        owner = referent
    hook = class_attribute(type(owner), special)
    if (ledger := current()) is None:
        hook(owner, name, *value)
    elif is_generated(hook):
        barrier.before_store(ledger, owner, value or (None,))
        hook(owner, name, *value)
    elif is_python(hook):
        call(hook, owner, name, *value)
    elif _may_hide_hooks(type(owner), name):
        _store(ledger, setattr if value else delattr, (owner, name, *value), {})
    else:
        _store(ledger, hook, (owner, name, *value), {})


@handles(object.__setattr__, object.__delattr__, type.__setattr__)
def _store(ledger: Ledger, method: Any, args: Args, kwargs: Keywords) -> None:
    owner, name, *value = args
    found, special = class_attribute(type(owner), name), "__set__" if value else "__delete__"
    if is_array(owner) and name in ("real", "imag") and value:
        call(operator.setitem, get_attribute(owner, name), ..., *value)
    elif _runs_python(found, special) and not is_device(owner):
        call(class_attribute(type(found), special), found, owner, *value)
    elif is_library_namespace(owner) and reaches_active(ledger, value):
        cause = (
            f"a differentiated value is stored in {owner.__name__}, whose contents count as fixed"
        )
        refuse(cause, "keep it in a module or class of your own")
    elif type(owner) is np.ndarray and name == "flat" and value:
        call(operator.setitem, owner.flat, slice(None), *value)
    elif type(found) is GetSetDescriptorType and not _keeps_objects(owner, name):
        call_library(ledger, method, args, kwargs)  # C code may convert the value.
    else:
        if value:
            _before_store(ledger, owner, *value)
        method(*args)


def _keeps_objects(owner: object, name: str) -> bool:
    holders = FunctionType, CellType, BaseException, type
    return name in ("__dict__", "__class__", "shape") or isinstance(owner, holders)


class Attributes:
    """Stands for an owner in the targets ``owner.name = ...`` and ``del owner.name``."""

    def __init__(self, owner: Any) -> None:
        self._owner = owner

    def __getitem__(self, name: str) -> Any:
        return get_attribute(self._owner, name)

    def __setitem__(self, name: str, value: Any) -> None:
        set_attribute(value, self._owner, name)

    def __delitem__(self, name: str) -> None:
        _change(self._owner, name)


@handles(getattr, hasattr)
def _probe(ledger: Ledger, function: Any, args: Args, kwargs: Keywords) -> Any:
    if len(args) < 2 or not isinstance(args[1], str):
        return DECLINED
    if function is getattr and len(args) == 2:
        return get_attribute(*args)
    if function is hasattr and isinstance(args[0], _NUMERIC):
        return hasattr(*args)
    try:
        with Catching():
            value = get_attribute(*args[:2])
    except AttributeError:
        return function is getattr and args[2]
    return function is hasattr or value


@handles(setattr, delattr)
def _assign(ledger: Ledger, function: Any, args: Args, kwargs: Keywords) -> Any:
    return _change(*args) if len(args) == 2 + (function is setattr) else DECLINED


@handles(object.__getattribute__, type.__getattribute__)
def _default_lookup(ledger: Ledger, _: Any, args: Args, kwargs: Keywords) -> Any:
    return _look_up(ledger, *args)
