"""Tuples, lists and dicts, and the built-ins that consume iterables."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from adcompiler.errors import UntypableError
from adcompiler.ir.builder import columns_of
from adcompiler.ir.nodes import FALSE, NONE, ONE, TRUE, ZERO, Const, Operand, Var
from adcompiler.ir.types import rank_of
from adcompiler.specialize import indexing
from adcompiler.specialize.context import Context, Scope, columns_of_item
from adcompiler.specialize.hints import common_columns
from adcompiler.specialize.intrinsics import intrinsic
from adcompiler.specialize.iteration import Lazy, for_each, range_length, unpack
from adcompiler.specialize.library import elementwise, value_of
from adcompiler.specialize.objects import special
from adcompiler.specialize.values import (
    Contents,
    Range,
    Record,
    SliceOf,
    Tuple,
    Value,
    constant,
    describe,
    is_array,
    is_none,
    is_record,
    is_rows,
    is_scalar,
)
from adcompiler_rules.primitives import select

_LAST = Const(-1)


def _as_item(row: list[Var]) -> Value:
    return Tuple(tuple(row)) if len(row) > 1 else row[0]


def _row(context: Context, rows: Operand, item: Value) -> list[Operand]:
    site = context.list_sites.get(rows) or context.inputs.source_of(rows)
    return context.row(site, columns_of(rows), item)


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
        return context.builder.extent(context.builder.shape_of(value), 0)
    if is_rows(value):
        return context.builder.length(value)
    if isinstance(value, Range):
        return range_length(context, value)
    if isinstance(value, Const) and isinstance(value.value, str):
        return Const(len(value.value))
    return Const(len(context.keys(value) if is_record(value, dict) else context.items(value)))


@intrinsic(slice)
def _slice(context: Context, first: Value, *rest: Value) -> Value:
    return SliceOf((first, *rest, NONE)[:3] if rest else (NONE, first, NONE))


@intrinsic(operator.getitem)
def _getitem(context: Context, owner: Value, key: Value) -> Value:
    if is_array(owner):
        return indexing.load(context, owner, key)
    if is_scalar(owner):
        return indexing.load(context, context.compute(np.asarray, owner), key)
    if (method := special(context, owner, "__getitem__")) is not None:
        return context.call(method, [key], {})
    if is_record(owner, dict):
        return context.read(owner, context.static(key))
    if is_rows(owner) and isinstance(key, SliceOf):
        return _sliced_rows(context, owner, key)
    if is_scalar(key, "iu") and not isinstance(key, Const):
        owner = _indexable(context, owner)
    if is_rows(owner) and is_scalar(key, "iu"):
        return _as_item(context.builder.get_row(owner, key))
    is_known = isinstance(owner, Range) or (isinstance(owner, Const) and type(owner.value) is str)
    try:
        found = (context.static(owner) if is_known else context.items(owner))[context.static(key)]
    except (IndexError, TypeError, ValueError) as error:
        raise UntypableError(str(error)) from None
    if is_known:
        return constant(found)
    if isinstance(key, SliceOf):
        return Tuple(found) if isinstance(owner, Tuple) else context.new_list(found)
    return found  # type: ignore[no-any-return]


def _indexable(context: Context, owner: Value) -> Value:
    """A sequence that takes a run-time index, if its items are alike."""
    if is_record(owner, list):
        context.materialize(owner)
    if isinstance(owner, Tuple) and not all(is_scalar(part, "iu") for part in owner.parts):
        if columns := common_columns(map(columns_of_item, owner.parts)):
            row = [x for part in owner.parts for x in context.row(None, columns, part)]
            return context.builder.new_list(columns, row)
    return owner


def _sliced_rows(context: Context, rows: Operand, key: SliceOf) -> Value:
    compute, length = context.compute, context.builder.length(rows)
    if key.parts[2] not in (NONE, ONE):
        return context.new_list(context.items(rows)[context.static(key)])

    def clamped(bound: Value, default: Operand) -> Value:
        if is_none(bound):
            return default
        from_end = compute(max, compute(operator.add, length, bound), ZERO)
        if isinstance(bound, Const):
            return from_end if bound.value < 0 else compute(min, bound, length)
        negative = compute(operator.lt, bound, ZERO)
        return compute(select, negative, from_end, compute(min, bound, length))

    positions = context.apply(range, clamped(key.parts[0], ZERO), clamped(key.parts[1], length))
    result = context.builder.new_list(columns_of(rows))
    for_each(context, positions, lambda k: _append(context, result, _getitem(context, rows, k)))
    return result


@intrinsic(operator.setitem)
def _setitem(context: Context, owner: Value, key: Value, value: Value) -> Value:
    if is_array(owner):
        indexing.store(context, owner, key, value)
    elif (method := special(context, owner, "__setitem__")) is not None:
        context.call(method, [key, value], {})
    elif is_record(owner, dict):
        context.set_entry(owner, context.static(key), value)
    elif is_rows(owner) and is_scalar(key, "iu"):
        context.builder.set_row(owner, key, _row(context, owner, value))
    else:
        if is_record(owner, list) and is_scalar(key) and not isinstance(key, Const):
            context.materialize(owner, value)
        new = unpack(context, value) if isinstance(key, SliceOf) else value
        place = context.static(key)
        _edit(context, owner, lambda items: operator.setitem(items, place, new), value)
    return NONE


# Lists


@intrinsic(list.append)
def _append(context: Context, owner: Value, item: Value) -> Value:
    if not is_rows(owner):
        _edit(context, owner, lambda items: items.append(item), item)
    else:
        context.builder.append(owner, _row(context, owner, item))
    return NONE


@intrinsic(list.extend)
def _extend(context: Context, owner: Value, items: Value) -> Value:
    for_each(context, items, partial(_append, context, owner))
    return NONE


@intrinsic(list.pop)
def _pop(context: Context, owner: Value, index: Value = _LAST) -> Value:
    if is_rows(owner) and index == _LAST:
        return _as_item(context.builder.pop(owner))
    place = context.static(index)
    return _edit(context, owner, lambda items: items.pop(place))  # type: ignore[no-any-return]


@intrinsic(list.insert)
def _insert(context: Context, owner: Value, index: Value, item: Value) -> Value:
    place = context.static(index)
    _edit(context, owner, lambda items: items.insert(place, item))
    return NONE


@intrinsic(list.reverse)
def _reverse(context: Context, owner: Value) -> Value:
    _edit(context, owner, list.reverse)
    return NONE


@intrinsic(list.index, tuple.index)
def _index(context: Context, owner: Value, item: Value) -> Value:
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
    return Tuple(tuple(unpack(context, items)))


@intrinsic(sorted)
def _sorted(context: Context, items: Value, *, reverse: Value = FALSE) -> Value:
    known = context.static(_tuple(context, items))
    return value_of(context, sorted(known, reverse=context.static(reverse)))


# Dicts


def _entries(context: Context, owner: Value) -> dict[Any, Value]:
    if is_record(owner, dict):
        return {key: context.read(owner, key) for key in context.keys(owner)}
    pairs = [unpack(context, pair, 2) for pair in unpack(context, owner)]
    return {context.static(key): value for key, value in pairs}


@intrinsic(dict, dict.copy)
def _dict(context: Context, source: Value | None = None, /, **more: Value) -> Value:
    return context.new_record(dict, ({} if source is None else _entries(context, source)) | more)


@intrinsic(dict.update)
def _update(
    context: Context, owner: Record, source: Value | None = None, /, **more: Value
) -> Value:
    for key, value in _entries(context, _dict(context, source, **more)).items():
        _setitem(context, owner, constant(key), value)
    return NONE


@intrinsic(dict.get)
def _get(context: Context, owner: Value, key: Value, default: Value = NONE) -> Value:
    present = context.static(context.apply(operator.contains, owner, key))
    return _getitem(context, owner, key) if present else default


def _view(part: Callable[[Any, Value], Value], context: Context, owner: Value) -> Value:
    """A view of a dict. It is a snapshot, so the dict must not change from here on."""
    if not is_record(owner, dict):
        raise UntypableError("the keys of the dict are not known when compiling")
    owner.frozen = True
    return Tuple(tuple(part(*entry) for entry in _entries(context, owner).items()))


intrinsic(dict.keys)(partial(_view, lambda key, _: constant(key)))
intrinsic(dict.values)(partial(_view, lambda _, value: value))
intrinsic(dict.items)(partial(_view, lambda key, value: Tuple((constant(key), value))))


# Folds


def _fold(
    context: Context, items: Value, first: Value, step: Callable[[Value, Value], Value]
) -> Value:
    state = Record(Scope)
    context.heap[state, "total"] = first

    def accumulate(item: Value) -> None:
        context.write(state, "total", step(context.read(state, "total"), item))

    for_each(context, items, accumulate)
    return context.read(state, "total")


@intrinsic(sum)
def _sum(context: Context, items: Value, /, start: Value = ZERO) -> Value:
    return _fold(context, items, start, partial(context.apply, operator.add))


def _extreme(function: Any, context: Context, *items: Value) -> Value:
    def better(best: Value, item: Value) -> Value:
        if not (is_scalar(best, "biuf") and is_scalar(item, "biuf")):
            raise UntypableError(f"{function.__name__} of {describe(item)} runs dynamically")
        return elementwise(context, function, best, item)

    if len(items) > 1:
        return _fold(context, Tuple(items[1:]), items[0], better)
    values = _list(context, *items) if is_record(items[0], Lazy) else items[0]
    filled = context.apply(operator.gt, _len(context, values), ZERO)
    context.check(filled, ValueError, f"{function.__name__}() arg is an empty sequence")
    if isinstance(values, Tuple) or is_record(values, list):
        first, *rest = context.items(values)
        return _fold(context, Tuple(tuple(rest)), first, better)
    return _fold(context, values, _getitem(context, values, ZERO), better)


class _Decided(BaseException):
    """Ends the walk of ``any`` or ``all``."""


def _quantify(decisive: Const, context: Context, items: Value) -> Value:
    depth, is_lazy = context.depth, is_record(items, Lazy)
    combine = operator.or_ if decisive == TRUE else operator.and_

    def step(answer: Value, item: Value) -> Value:
        truth = context.apply(bool, item)
        if truth == decisive and context.depth == depth:
            raise _Decided
        if is_lazy and (context.depth != depth or not isinstance(truth, Const)):
            raise UntypableError("a generator is abandoned at a point known only at run time")
        return context.apply(combine, answer, truth)

    try:
        return _fold(context, items, Const(not decisive.value), step)
    except _Decided:
        return decisive


for _function in min, max:
    intrinsic(_function)(partial(_extreme, _function))
intrinsic(any)(partial(_quantify, TRUE))
intrinsic(all)(partial(_quantify, FALSE))
