"""Items of containers, and the methods of tuples and lists."""

from __future__ import annotations

import operator
from collections.abc import Callable
from enum import EnumType
from functools import partial
from typing import Any

import numpy as np

from adcompiler.errors import UntypableError
from adcompiler.ir import ops
from adcompiler.ir.builder import columns_of
from adcompiler.ir.nodes import FALSE, NONE, ONE, ZERO, Const, Operand
from adcompiler.ir.types import List, Opaque, rank_of
from adcompiler.specialize.core import lengths, residual
from adcompiler.specialize.core.context import Context, PathEnds
from adcompiler.specialize.core.hints import RunTimeAt
from adcompiler.specialize.core.intrinsics import intrinsic
from adcompiler.specialize.core.list_types import common_list
from adcompiler.specialize.core.rows import Row, item_of
from adcompiler.specialize.core.values import (
    Contents,
    Range,
    Record,
    SliceOf,
    Tuple,
    Value,
    as_integer,
    constant,
    describe,
    is_array,
    is_none,
    is_outside_set,
    is_record,
    is_rows,
    is_scalar,
    opaque_class,
    operands_in,
)
from adcompiler.specialize.datamodel import stores
from adcompiler.specialize.datamodel.attributes import special
from adcompiler.specialize.datamodel.iteration import for_each, range_length, unpack
from adcompiler.specialize.numpy import indexing, plain, spectra
from adcompiler.specialize.python import choices, dicts
from adcompiler_rules.primitives import select
from adcompiler_rules.registry import lookup
from adcompiler_rules.stdlib.builtins import lists, sets, tuples

_LAST = Const(-1)
_MOST_EXCHANGED = 4


def _row(context: Context, rows: Operand, item: Value) -> list[Operand]:
    assert isinstance(rows.type, List)
    return context.row(context.sites_of(rows), rows.type, item)


def _edit(context: Context, owner: Value, edit: Callable[[list[Value]], Any], *new: Value) -> Any:
    """Change a flattened list as ``edit`` changes a real one."""
    if not is_record(owner, list):
        raise UntypableError(f"this change to {describe(owner)} runs dynamically")
    if owner.frozen or owner.source is not None:
        context.materialize(owner, *new)
    items = list(context.items(owner))
    try:
        result = edit(items)
    except (IndexError, ValueError, TypeError) as error:
        raise UntypableError(str(error)) from None
    context.write(owner, Contents, Tuple(tuple(items)))
    return result or NONE


# Items


@intrinsic(len)
def _len(context: Context, value: Value) -> Value:
    if (method := special(context, value, "__len__")) is not None:
        return context.call(method, [], {})
    if is_array(value) and rank_of(value.type):
        return lengths.extents(context, value, range(1))[0]
    if is_rows(value):
        return context.builder.length(value)
    if isinstance(value, Range):
        return range_length(context, value)
    if isinstance(value, Const) and type(value.value) in (str, np.str_, EnumType):
        return Const(len(value.value))
    has_keys = is_record(value, dict) or is_outside_set(value)
    return Const(len(context.key_values(value) if has_keys else context.items(value)))  # type: ignore[arg-type]


@intrinsic(slice)
def _slice(context: Context, first: Value, *rest: Value) -> Value:
    return SliceOf((first, *rest, NONE)[:3] if rest else (NONE, first, NONE))


@intrinsic(operator.getitem)
def _getitem(context: Context, owner: Value, key: Value) -> Value:
    if is_array(owner):
        return indexing.load(context, owner, _as_key(context, key))
    if isinstance(owner, spectra.Spectrum):
        return spectra.item(context, owner, key)
    if is_scalar(owner):
        return indexing.load(context, context.compute(np.asarray, owner), _as_key(context, key))
    if (method := special(context, owner, "__getitem__")) is not None:
        return context.call(method, [key], {})
    if isinstance(owner, Const) and type(owner.value) is EnumType:
        if context.static(key) in owner.value.__members__:
            return Const(owner.value[context.static(key)])
    if is_record(owner, dict):
        return dicts.get_item(context, owner, key)
    if isinstance(owner, Const) and lookup(
        method := getattr(type(owner.value), "__getitem__", None)
    ):
        return context.apply(method, owner, key)
    key = as_integer(key)
    if is_rows(owner) and isinstance(key, SliceOf):
        return _sliced_rows(context, owner, key)
    if is_scalar(key, "iu") and not isinstance(key, Const):
        owner = _indexable(context, owner)
    if is_rows(owner) and is_scalar(key, "iu"):
        return item_of(context, owner, context.builder.get_row(owner, key))
    if is_record(owner, list) and is_scalar(key, "iu") and context.loop_depth:
        if not context.items(owner):  # In the first pass, a list that later steps fill is empty.
            context.emit_raise(IndexError, "list index out of range")
            raise PathEnds
    if opaque_class(owner):
        raise UntypableError(f"an item of {describe(owner)} is found at run time")
    is_known = isinstance(owner, Range) or (isinstance(owner, Const) and type(owner.value) is str)
    try:
        items = context.static(owner) if is_known else context.items(owner)
        found = items[context.static(key)]
    except UntypableError:
        if is_known and isinstance(owner, Const) and is_scalar(key, "iu"):
            return plain.text(context, operator.getitem, owner, key)
        if not is_known and is_scalar(key, "iu") and (items := context.items(owner)):
            if choices.is_allowed(context, key, len(items)):
                kind = "tuple" if isinstance(owner, Tuple) else "list"
                return choices.by_index(context, items, key, kind)
        raise
    except (IndexError, TypeError, ValueError) as error:
        raise UntypableError(str(error)) from None
    if is_known:
        return constant(found)
    if isinstance(key, SliceOf):
        return Tuple(found) if isinstance(owner, Tuple) else context.new_list(found)
    return found  # type: ignore[no-any-return]


def _as_key(context: Context, key: Value) -> Value:
    """A tuple is one index for each axis, where a list is an array of indices."""
    return Tuple(context.items(key)) if opaque_class(key) is tuple else key


def _indexable(context: Context, owner: Value) -> Value:
    """A sequence that takes a run-time index, if its items are alike."""
    if is_record(owner, list):
        context.materialize(owner)
    if isinstance(owner, Tuple) and not all(is_scalar(part, "iu") for part in owner.parts):
        if type_ := common_list(Row(context, part).type for part in owner.parts):
            row = [x for part in owner.parts for x in context.row((), type_, part)]
            return context.builder.value(ops.NewList(row), type_)
    return owner


def _sliced_rows(context: Context, rows: Operand, key: SliceOf) -> Value:
    compute, length = context.compute, context.builder.length(rows)
    if key.parts[2] not in (NONE, ONE):
        if key.parts == (NONE, NONE, _LAST):
            return _list(context, context.apply(reversed, rows))
        return context.apply(lists.strided, rows, *key.parts)

    def clamped(bound: Value, default: Operand) -> Value:
        if is_none(bound):
            return default
        from_end = compute(max, compute(operator.add, length, bound), ZERO)
        if isinstance(bound, Const):
            return from_end if bound.value < 0 else compute(min, bound, length)
        negative = compute(operator.lt, bound, ZERO)
        return compute(select, negative, from_end, compute(min, bound, length))

    positions = context.apply(range, clamped(key.parts[0], ZERO), clamped(key.parts[1], length))
    result = context.builder.value(ops.NewList([]), rows.type)
    for_each(context, positions, lambda k: _append(context, result, _getitem(context, rows, k)))
    return result


@intrinsic(operator.setitem)
def _setitem(context: Context, owner: Value, key: Value, value: Value) -> Value:
    if is_array(owner):
        indexing.store(context, owner, _as_key(context, key), value)
    elif (method := special(context, owner, "__setitem__")) is not None:
        context.call(method, [key, value], {})
    elif is_record(owner, dict):
        dicts.set_item(context, owner, key, value)
    elif is_rows(owner) and is_scalar(place := as_integer(key), "iu"):
        context.builder.set_row(owner, place, _row(context, owner, value))
    else:
        if is_record(owner, list) and is_scalar(key) and not isinstance(key, Const):
            context.materialize(owner, value)
        new = unpack(context, value) if isinstance(key, SliceOf) else value
        known = context.static(key)
        _edit(context, owner, lambda items: operator.setitem(items, known, new), value)
    return NONE


# Lists


def _is_indexed_at_run_time(context: Context, owner: Value, index: Value) -> bool:
    if is_record(owner, list) and not isinstance(index, Const):
        context.materialize(owner)
    return is_rows(owner) and is_scalar(index, "iu")


@intrinsic(list.append)
def _append(context: Context, owner: Value, item: Value) -> Value:
    def typed() -> None:
        if is_rows(owner):
            context.builder.append(owner, _row(context, owner, item))
        else:
            _edit(context, owner, lambda items: items.append(item), item)

    stores.append(context, owner, item, typed)
    return NONE


@intrinsic(list.extend)
def _extend(context: Context, owner: Value, items: Value) -> Value:
    if items is owner:
        items = _list(context, items)
    for_each(context, items, partial(_append, context, owner))
    return NONE


@intrinsic(list.pop)
def _pop(context: Context, owner: Value, index: Value = _LAST) -> Value:
    if is_rows(owner) and index == _LAST:
        return item_of(context, owner, context.builder.pop(owner))
    if _is_indexed_at_run_time(context, owner, index):
        return context.apply(lists.pop, owner, index)
    place = context.static(index)
    return _edit(context, owner, lambda items: items.pop(place))  # type: ignore[no-any-return]


@intrinsic(list.insert)
def _insert(context: Context, owner: Value, index: Value, item: Value) -> Value:
    if _is_indexed_at_run_time(context, owner, index):
        return context.apply(lists.insert, owner, index, item)
    place = context.static(index)
    _edit(context, owner, lambda items: items.insert(place, item), item)
    return NONE


@intrinsic(list.reverse)
def _reverse(context: Context, owner: Value) -> Value:
    if is_rows(owner):
        return context.apply(lists.reverse, owner)
    _edit(context, owner, list.reverse)
    return NONE


@intrinsic(list.clear)
def _clear(context: Context, owner: Value) -> Value:
    if is_rows(owner):
        return context.apply(lists.clear, owner)
    _edit(context, owner, list.clear)
    return NONE


@intrinsic(operator.delitem)
def _delitem(context: Context, owner: Value, key: Value) -> Value:
    if (method := special(context, owner, "__delitem__")) is not None:
        context.call(method, [key], {})
    elif isinstance(key, SliceOf):
        place = context.static(key)
        _edit(context, owner, lambda items: operator.delitem(items, place))
    else:
        context.apply(dict.pop if is_record(owner, dict) else list.pop, owner, key)
    return NONE


@intrinsic(list.index, tuple.index)
def _index(context: Context, owner: Value, item: Value) -> Value:
    is_computed = is_rows(owner) and is_scalar(item) and not context.inputs.source_of(owner)
    if is_computed or isinstance(item, Record):
        return context.apply(lists.index, owner, item)
    items, wanted = context.static(owner), context.static(item)
    if wanted not in items:
        raise UntypableError("the item is not in the sequence")
    return Const(items.index(wanted))


@intrinsic(list.count, tuple.count)
def _count(context: Context, owner: Value, item: Value) -> Value:
    return Const(context.static(owner).count(context.static(item)))


@intrinsic(list, list.copy)
def _list(context: Context, items: Value = Tuple(())) -> Value:  # noqa: B008
    result = context.new_list([])
    _extend(context, result, items)
    return result


@intrinsic(tuple)
def _tuple(context: Context, items: Value = Tuple(())) -> Value:  # noqa: B008
    if RunTimeAt(context.site) in context.hints.last_resorts:
        return context.apply(tuples.LongTuple, items)
    with context.hints.wishing(RunTimeAt(context.site)):
        return Tuple(tuple(unpack(context, items)))


def _is_short_and_whole(context: Context, items: Value) -> bool:
    parts = context.items(items) if is_record(items, list) else ()
    return 0 < len(parts) <= _MOST_EXCHANGED and all(is_scalar(x, "iu") for x in parts)


def _holds_objects(context: Context, items: Value) -> bool:
    parts = Tuple(context.items(items)) if is_record(items, list) else items
    types = columns_of(parts) if is_rows(parts) else [x.type for x in operands_in(parts)]
    return any(isinstance(type_, Opaque) for type_ in types)


@intrinsic(sorted)
def _sorted(
    context: Context, iterable: Value, /, *, key: Value = NONE, reverse: Value = FALSE
) -> Value:
    if is_record(iterable, sets.Set) and is_none(key):
        iterable = context.read(iterable, "_members")
    items = _list(context, iterable)
    keys = items if is_none(key) else context.apply(lists.keys_of, items, key)
    try:
        known = context.static(keys)
    except UntypableError:
        if is_none(key) and _is_short_and_whole(context, items):
            return context.apply(lists.by_exchanges, Tuple(context.items(items)), reverse)
        if context.leaves_python and _holds_objects(context, keys):
            places = residual.leave(context, lists.order_of, [keys, reverse], {})
            return context.apply(lists.in_given_order, items, places)
        return context.apply(lists.in_order, items, keys, reverse)
    try:
        order = sorted(range(len(known)), key=known.__getitem__, reverse=context.static(reverse))
    except TypeError as error:
        raise UntypableError(str(error)) from None
    return context.new_list(context.items(items)[place] for place in order)
