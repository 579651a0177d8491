"""The methods of dicts, whose keys are known when compiling."""

from __future__ import annotations

import operator
from functools import partial
from typing import Any

from adcompiler.errors import UntypableError
from adcompiler.ir.nodes import NONE
from adcompiler.specialize.context import Context
from adcompiler.specialize.intrinsics import intrinsic
from adcompiler.specialize.iteration import unpack
from adcompiler.specialize.values import (
    UNBOUND,
    Contents,
    DictView,
    Record,
    Value,
    constant,
    is_record,
)


def _known(owner: Value) -> Record:
    if not is_record(owner, dict):
        raise UntypableError("the keys of the dict are not known when compiling")
    return owner


def _has(context: Context, owner: Value, key: Value) -> bool:
    return bool(context.static(context.apply(operator.contains, _known(owner), key)))


def _entries(context: Context, owner: Value) -> dict[Any, Value]:
    if is_record(owner, dict):
        return context.entries(owner)
    pairs = [unpack(context, pair, 2) for pair in unpack(context, owner)]
    return {context.static(key): value for key, value in pairs}


@intrinsic(dict, dict.copy)
def _dict(context: Context, source: Value | None = None, /, **more: Value) -> Value:
    return context.new_record(dict, ({} if source is None else _entries(context, source)) | more)


@intrinsic(dict.update)
def _update(context: Context, owner: Value, source: Value | None = None, /, **more: Value) -> Value:
    for key, value in _entries(context, _dict(context, source, **more)).items():
        context.set_entry(_known(owner), key, value)
    return NONE


@intrinsic(dict.get)
def _get(context: Context, owner: Value, key: Value, default: Value = NONE) -> Value:
    return context.apply(operator.getitem, owner, key) if _has(context, owner, key) else default


@intrinsic(dict.setdefault)
def _setdefault(context: Context, owner: Value, key: Value, default: Value = NONE) -> Value:
    if not _has(context, owner, key):
        context.apply(operator.setitem, owner, key, default)
    return context.apply(operator.getitem, owner, key)


@intrinsic(dict.pop)
def _pop(context: Context, owner: Value, key: Value, default: Value | None = None) -> Value:
    if default is not None and not _has(context, owner, key):
        return default
    record, gone = _known(owner), context.static(key)
    value = context.read(record, gone)
    context.write(record, Contents, constant(tuple(x for x in context.keys(record) if x != gone)))
    context.write(record, gone, UNBOUND)
    return value


def _view(name: str, context: Context, owner: Value) -> Value:
    return DictView((_known(owner),), name)


for _name in "keys", "values", "items":
    intrinsic(getattr(dict, _name))(partial(_view, _name))
