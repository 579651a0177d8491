"""Make instances, named tuples and partials. Each exists only at compile time, as its parts."""

from __future__ import annotations

import abc
import dataclasses
import inspect
import types
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from adcompiler.errors import UntypableError
from adcompiler.ir.nodes import NONE, Const
from adcompiler.specialize.core.classes import (
    extends_dict,
    extends_sequence,
    is_named_tuple,
    is_plain_class,
)
from adcompiler.specialize.core.context import Context
from adcompiler.specialize.core.guards import Source, class_attribute
from adcompiler.specialize.core.inputs import CACHE, Partial
from adcompiler.specialize.core.intrinsics import intrinsic
from adcompiler.specialize.core.values import (
    ITEMS,
    Bound,
    Record,
    Tuple,
    Value,
    classes_of,
    describe,
    is_record,
)
from adcompiler.specialize.datamodel import pools
from adcompiler.specialize.datamodel.attributes import is_instance, special
from adcompiler_rules.primitives import instance
from adcompiler_rules.stdlib.functools import Memo


def can_instantiate(context: Context, kind: type) -> bool:
    ordinary = type(kind) in (type, abc.ABCMeta) and not inspect.isabstract(kind)
    is_plain = is_plain_class(kind, context.leaves_python)
    is_container = is_named_tuple(kind) or extends_dict(kind) or extends_sequence(kind)
    return ordinary and (is_plain or is_container)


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
    if isinstance(class_attribute(kind, "__new__"), staticmethod):
        new = context.apply(getattr, Const(kind), Const("__new__"))
        record = context.call(new, [Const(kind), *args], kwargs)
        if not issubclass(classes_of(record)[0], kind):
            return record
        if not isinstance(record, Record):
            raise UntypableError(f"which {kind.__name__} is initialized is found at run time")
    elif issubclass(kind, tuple) and not kwargs:
        record, args = (
            _new_tuple(context, Const(kind), *args),
            args if kind.__init__ is not object.__init__ else (),
        )
    else:
        record = _allocate(context, Const(kind))
    if (initializer := special(context, record, "__init__")) is not None:
        context.call(initializer, args, kwargs)
    elif (args or kwargs) and not isinstance(class_attribute(kind, "__new__"), staticmethod):
        raise UntypableError(f"{kind.__name__}() takes no arguments")
    pools.initialized(context, record)
    return record


@intrinsic(object.__new__)
def _allocate(context: Context, kind: Value) -> Record:
    if not can_instantiate(context, known := context.static(kind)) or issubclass(known, tuple):
        raise UntypableError(f"a {known.__name__} is built at run time")
    bases = [x for x in (dict, list) if issubclass(known, x)]
    record = context.new_record(known, {ITEMS: context.apply(bases[0])} if bases else {})
    _add_memos(context, record)
    return record


@intrinsic(tuple.__new__)
def _new_tuple(context: Context, kind: Value, items: Value = Tuple(()), /) -> Record:  # noqa: B008
    if not (extends_sequence(known := context.static(kind)) and issubclass(known, tuple)):
        raise UntypableError(f"a {known.__name__} is built at run time")
    return context.new_record(known, {ITEMS: context.apply(tuple, items)})


def _add_memos(context: Context, record: Record) -> None:
    """No earlier call knew this instance, so each ``lru_cache`` of its methods starts empty."""
    kind = record.kind
    if not (context.leaves_python and class_attribute(kind, "__eq__") is object.__eq__):
        return
    for name in dict.fromkeys(name for base in kind.__mro__[:-1] for name in vars(base)):
        if type(found := class_attribute(kind, name)) is CACHE:
            cache = Source.of(kind).class_attribute(name)
            context.inputs.guards.require("{} is {}", cache, found)
            method = Bound((context.inputs.admit(cache.attribute("__wrapped__")), record))
            maxsize = Const(found.cache_parameters()["maxsize"])
            context.heap[record, found] = context.apply(Memo, maxsize, method)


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


@intrinsic(partial)
def _partial(context: Context, function: Value, /, *args: Value, **kwargs: Value) -> Value:
    return Partial((function, Tuple(args), *kwargs.values()), tuple(kwargs))
