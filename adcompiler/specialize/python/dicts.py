"""Dicts. Their keys are known when compiling, or else, as a last resort, they become tables."""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import partial
from typing import Any, TypeGuard

from adcompiler.errors import UntypableError
from adcompiler.ir.nodes import FALSE, NONE, TRUE, Const
from adcompiler.specialize.core import control, speculation
from adcompiler.specialize.core.classes import is_plain_class
from adcompiler.specialize.core.context import Context
from adcompiler.specialize.core.guards import class_attribute
from adcompiler.specialize.core.hints import RunTimeAt
from adcompiler.specialize.core.intrinsics import intrinsic
from adcompiler.specialize.core.values import (
    ITEMS,
    UNBOUND,
    Contents,
    DictView,
    Record,
    Tuple,
    Value,
    constant,
    is_record,
)
from adcompiler.specialize.datamodel.attributes import has_items, special
from adcompiler.specialize.datamodel.iteration import unpack
from adcompiler.specialize.python import choices
from adcompiler_rules.hooks import is_generated
from adcompiler_rules.polyfills import PolyfillClass
from adcompiler_rules.stdlib.builtins.dicts import PythonTable, Table, pairs_of


def _known(owner: Value) -> Record:
    if not is_record(owner, dict):
        raise UntypableError("the keys of the dict are not known when compiling")
    return owner


def _wish_for_tables(context: Context, sites: Iterable[Hashable]) -> None:
    context.hints.wished.update(map(RunTimeAt, sites))


def _new_dict(context: Context, entries: Mapping[Any, Value]) -> Value:
    if RunTimeAt(context.site) not in context.hints.last_resorts:
        record = context.new_record(dict, entries)
        record.sites = frozenset([context.site])
        return record
    table = context.apply(Table if context.is_native and not context.leaves_python else PythonTable)
    for key, value in entries.items():
        context.apply(operator.setitem, table, constant(key), value)
    return table


# Items


def _is_object(key: Value, context: Context) -> TypeGuard[Record]:
    """Whether it is an instance that is hashed by its identity, or a frozen dataclass."""
    if not (isinstance(key, Record) and is_plain_class(key.kind)):
        return False
    context.inputs.guards.require_class(key.kind)
    methods = [class_attribute(key.kind, name) for name in ("__hash__", "__eq__")]
    by_identity = [vars(object)["__hash__"], vars(object)["__eq__"]]
    is_hashable = methods == by_identity or all(map(is_generated, methods))
    return is_hashable and not issubclass(key.kind, PolyfillClass)


def _object_key(context: Context, owner: Record, key: Record) -> Record | None:
    """The key of the dict that equals this object. It may have been reached in another way."""
    for known in context.key_values(owner):
        if is_record(known, key.kind):
            if context.static(context.apply(operator.contains, Tuple((known,)), key)):
                return known
    return None


def _look_up(
    context: Context, owner: Record, key: Value, found: Callable[[Any], Any], missing: control.Arm
) -> Value:
    """What ``found`` gives for the key as the dict has it."""
    if _is_object(key, context):
        at = _object_key(context, owner, key)
        return (missing() if at is None else found(at)) or NONE
    keys = context.keys(owner)
    try:
        known = context.static(key)
    except UntypableError:
        if choices.is_allowed(context, key, len(keys)):
            return choices.by_label(context, key, keys, found, missing)
        if context.leaves_python or (choices.is_label(key) and len(keys) > choices.MAX_CHOICES):
            _wish_for_tables(context, owner.sites)
        raise
    return (found(known) if known in keys else missing()) or NONE


def contains(context: Context, owner: Record, key: Value) -> Value:
    return _look_up(context, owner, key, lambda _: TRUE, lambda: FALSE)


def get_item(context: Context, owner: Record, key: Value) -> Value:
    try:
        known = context.static(key)
    except UntypableError:
        missing = partial(choices.raise_key_error, context, key)
        return _look_up(context, owner, key, partial(context.read, owner), missing)
    return context.read(owner, known)


def set_item(context: Context, owner: Record, key: Value, value: Value) -> None:
    if _is_object(key, context) and owner.source is None and type(owner) is Record:
        if (at := _object_key(context, owner, key)) is None:
            context.write(owner, Contents, Tuple((*context.key_values(owner), at := key)))
        context.write(owner, at, value)
        return
    try:
        known = context.static(key)
    except UntypableError:
        has_words = any(isinstance(x, str) for x in context.keys(owner))
        if owner.sites and (context.leaves_python or not has_words):
            _wish_for_tables(context, owner.sites)
            raise
        speculation.require(context, contains(context, owner, key), "the dict has this key")
        _look_up(context, owner, key, lambda at: context.write(owner, at, value), lambda: None)
    else:
        context.set_entry(owner, known, value)


@intrinsic(dict.get)
def _get(context: Context, owner: Value, key: Value, default: Value = NONE) -> Value:
    return _look_up(
        context, owner := _known(owner), key, partial(context.read, owner), lambda: default
    )


@intrinsic(dict.setdefault)
def _setdefault(context: Context, owner: Value, key: Value, default: Value = NONE) -> Value:
    is_there = context.compute(bool, contains(context, owner := _known(owner), key))
    control.branch(context, is_there, lambda: None, partial(set_item, context, owner, key, default))
    return get_item(context, owner, key)


@intrinsic(dict.pop)
def _pop(context: Context, owner: Value, key: Value, default: Value | None = None) -> Value:
    record = _known(owner)
    try:
        gone = context.static(key)
    except UntypableError:
        _wish_for_tables(context, record.sites if context.leaves_python else ())
        raise
    if default is not None and gone not in context.keys(record):
        return default
    value = context.read(record, gone)
    context.write(record, Contents, constant(tuple(x for x in context.keys(record) if x != gone)))
    context.write(record, gone, UNBOUND)
    return value


# Whole dicts


def _pairs(context: Context, source: Value) -> Value:
    """A mapping is known by its ``keys``, and is otherwise taken for an iterable of pairs."""
    if is_record(source := _storage(context, source), dict):
        return DictView((source,), "items")
    is_mapping = special(context, source, "keys") is not None
    return context.apply(pairs_of, source) if is_mapping else source


def _storage(context: Context, source: Value) -> Value:
    """Python copies the items of a subclass directly, unless it has its own ``__iter__``."""
    if has_items(source) and class_attribute(source.kind, "__iter__") is dict.__iter__:
        return context.read(source, ITEMS)
    return source


def keywords_in(context: Context, source: Value) -> dict[Any, Value]:
    """What ``**source`` gives."""
    if not (isinstance(source, Record) and issubclass(source.kind, dict)):
        raise UntypableError("the keys after ** are not known when compiling")
    return _entries(context, source)


def _entries(context: Context, source: Value) -> dict[Any, Value]:
    if is_record(source, dict):
        return context.entries(source)
    pairs = [unpack(context, pair, 2) for pair in unpack(context, _pairs(context, source))]
    return {context.static(key): value for key, value in pairs}


@intrinsic(dict, dict.copy)
def _dict(context: Context, source: Value | None = None, /, **more: Value) -> Value:
    if source is None:
        return _new_dict(context, more)
    made = _new_dict(context, {})
    if RunTimeAt(context.site) in context.hints.last_resorts:
        context.apply(Table._fill, made, _pairs(context, source))
        for name, value in more.items():
            context.apply(operator.setitem, made, Const(name), value)
        return made
    with context.hints.wishing(RunTimeAt(context.site)):
        _update(context, made, source, **more)
    return made


@intrinsic(dict.update)
def _update(context: Context, owner: Value, source: Value | None = None, /, **more: Value) -> Value:
    pairs = [] if source is None else unpack(context, _pairs(context, source))
    for key, value in [unpack(context, pair, 2) for pair in pairs]:
        if _is_object(key, context):
            set_item(context, _known(owner), key, value)
        else:
            context.set_entry(_known(owner), context.static(key), value)
    for name, value in more.items():
        context.set_entry(_known(owner), name, value)
    return NONE


def _view(name: str, context: Context, owner: Value) -> Value:
    return DictView((_known(owner),), name)


for _name in "keys", "values", "items":
    intrinsic(getattr(dict, _name))(partial(_view, _name))
