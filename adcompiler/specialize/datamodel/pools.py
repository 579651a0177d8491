"""Keep the instances of a class at run time, as a structure of arrays.

An instance is usually just slots of the abstract heap, and a list or a loop variable can hold only
a read-only copy of it. That will not do for objects that change, or that refer to one another. As a
last resort their class gets a *pool*: one list for each attribute, in which an instance is a row.

    node = Node(1.0)              node = len(weight); weight.append(1.0); has_next.append(False)
    other.next = node             next[other] = node; has_next[other] = True
    other.next.weight *= x        weight[next[other]] *= x

What is left of the instance is a record whose one slot holds its index. A copy of that is another
reference to the same object. An instance enters its pool once it has all its attributes, so none is
ever unset, and it never leaves typed code. The types of the lists are hints, which grow as the
stores are seen.
"""

from __future__ import annotations

import operator
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from adcompiler.errors import UntypableError
from adcompiler.ir import ops
from adcompiler.ir.builder import columns_of
from adcompiler.ir.nodes import FALSE, NONE, TRUE, Const, Operand, Undef, Var
from adcompiler.ir.types import BOOL, List, Opaque
from adcompiler.specialize.core.classes import is_plain_class
from adcompiler.specialize.core.context import Context
from adcompiler.specialize.core.hints import Pooled, Restart
from adcompiler.specialize.core.rows import Row, item_of
from adcompiler.specialize.core.values import (
    Contents,
    MaybeNone,
    Record,
    Tuple,
    Value,
    constant,
    describe,
    is_operand,
    is_record,
    is_rows,
)

_TEXTS = List((Opaque(str),))


@dataclass(frozen=True)
class _Field:
    """An attribute, of the instances that have the same ones. It is the site of several hints.

    Those are the types of its ``"values"``, of the ``"flags"`` that say which are not None, and of
    the ``"items"`` of the lists that it holds.
    """

    kind: type
    names: tuple[str, ...]
    name: str
    part: Literal["values", "flags", "items"] = "values"

    @property
    def flags(self) -> _Field:
        return replace(self, part="flags")

    @property
    def items(self) -> _Field:
        return replace(self, part="items")


def initialized(context: Context, record: Record) -> None:
    """``__init__`` has returned. Use the class's pool, or note that it might need one."""
    if attributes_of(context, record):
        return
    if _has_pool(context, record):
        _enter(context, record)
    elif any(_resists_copying(context.peek((record, x)), record) for x in _names(context, record)):
        _wish(context, record)


def _names(context: Context, record: Record) -> tuple[str, ...]:
    """The attributes of an instance that is in no pool, unless they depend on the path taken."""
    keys = context.peek((record, Contents))
    parts = keys.parts if isinstance(keys, Tuple) else ()
    return tuple(sorted(x.value for x in parts if isinstance(x, Const)))


def _resists_copying(value: Value, record: Record) -> bool:
    """Whether the attribute may lead to other instances, or is a text that no row can hold."""
    is_list = is_record(value, list) or is_rows(value)
    is_link = value == NONE or isinstance(value, MaybeNone) or is_record(value, record.kind)
    return is_list or is_link or (isinstance(value, Var) and value.type == Opaque(str))


def _wish(context: Context, record: Record) -> None:
    if context.is_just_in_time and context.is_whole_call and record.source is None:
        context.hints.wished.add(Pooled(record.kind, _names(context, record)))


def _has_pool(context: Context, record: Record) -> bool:
    return any(isinstance(x, Pooled) and x.kind is record.kind for x in context.hints.last_resorts)


def _enter(context: Context, record: Record) -> None:
    if record.frozen:
        raise UntypableError(f"a {describe(record)} is put in a list before it is complete")
    entries = context.entries(record)
    names = tuple(sorted(entries))
    rows = [x for k in names for x in _rows(context, _Field(record.kind, names, k), entries[k])]
    if not rows:
        raise UntypableError(f"a {describe(record)} holds nothing")
    index = context.builder.length(rows[0][0])
    for target, row in rows:
        context.builder.append(target, row)
    for name in names:
        del context.heap[record, name]
    context.heap[record, Contents], context.heap[record, names] = constant((names,)), index


def attributes_of(context: Context, record: Record) -> tuple[str, ...]:
    """The attributes that the instance has in a pool; none if it is in no pool."""
    if record.source is not None or not (record.frozen or _has_pool(context, record)):
        return ()
    # Joined instances with unlike attributes fail here. They would seem to have none at all.
    keys = context.static(context.read(record, Contents))
    return keys[0] if keys and type(keys[0]) is tuple else ()


def load(context: Context, record: Record, name: str) -> Value:
    field, index = _place(context, record, name)
    if (rows := _list(context, field)) is not None:
        value = item_of(context, rows, context.builder.get_row(rows, index))
    elif field.items in context.hints.last_resorts:  # All are empty, unless this one is changed.
        value = Record(list, frozen=True, sites=frozenset([field.items]))
        context.heap[value, Contents] = Tuple(())
    else:
        return NONE
    if (flags := _list(context, field.flags)) is None:
        return value
    return MaybeNone((value, context.builder.get_row(flags, index)[0]))


def store(context: Context, record: Record, name: str, value: Value) -> None:
    """Set an attribute of an instance, whether or not it is in a pool."""
    if not attributes_of(context, record):
        if record.frozen:
            _wish(context, record)
        context.set_entry(record, name, value)
        if record.source is None and _has_pool(context, record):
            if Pooled(record.kind, _names(context, record)) in context.hints.last_resorts:
                _enter(context, record)
        return
    field, index = _place(context, record, name)
    if name not in field.names:
        raise UntypableError(f"a {describe(record)} gains {name} after __init__")
    for target, row in _rows(context, field, value):
        context.builder.set_row(target, index, row)


def are_same(context: Context, first: Record, second: Record) -> Value | None:
    """``first is second``, if both are in one pool."""
    if first.kind is not second.kind or not is_plain_class(first.kind):
        return None
    if not (names := attributes_of(context, first)) or names != attributes_of(context, second):
        return None
    return context.apply(operator.eq, context.read(first, names), context.read(second, names))


def _place(context: Context, record: Record, name: str) -> tuple[_Field, Operand]:
    names = attributes_of(context, record)
    index = context.read(record, names)
    assert is_operand(index)
    return _Field(record.kind, names, name), index


def _rows(context: Context, field: _Field, value: Value) -> list[tuple[Var, list[Operand]]]:
    """Each list that keeps the attribute, with the row that stands for ``value`` there."""
    is_set: Value = TRUE
    if value == NONE or isinstance(value, MaybeNone):
        context.hints.hold_rows([field.flags], [List((BOOL,))])
        value, is_set = value.parts if isinstance(value, MaybeNone) else (NONE, FALSE)
    row = None if value == NONE else _row(context, field, value)
    flags, rows = _list(context, field.flags), _list(context, field)
    assert is_operand(is_set)
    found = [] if flags is None else [(flags, [is_set])]
    return found if rows is None else [*found, (rows, row or [*map(Undef, columns_of(rows))])]


def _row(context: Context, field: _Field, value: Value) -> list[Operand]:
    hints = context.hints
    is_list = is_rows(value) or (is_record(value, list) and value.source is None)
    if is_list and field not in hints.lists:
        return _list_as_row(context, field, value)
    if field.items not in hints.last_resorts:
        if is_operand(value) and value.type == Opaque(str):
            hints.hold_rows([field], [_TEXTS])
            if hints.lists[field] == _TEXTS:
                return [value]
        hints.hold_rows([field], [Row(context, value).type])
        if field in hints.lists:
            return context.row([field], hints.lists[field], value)
    raise UntypableError(f"the attribute {field.name} cannot hold {describe(value)}")


def _list_as_row(context: Context, field: _Field, value: Value) -> list[Operand]:
    """All the lists that an attribute holds must exist at run time, and have one type."""
    hints = context.hints
    if field.items not in hints.last_resorts:
        hints.last_resorts.add(field.items)
        raise Restart
    sites = [field.items, *context.sites_of(value)]
    if is_operand(value) and isinstance(value.type, List):
        hints.hold_rows(sites, [value.type])
        if hints.lists.get(field.items) == value.type:
            return [value]
    elif isinstance(value, Record):
        hints.hold_rows(sites, [Row(context, item).type for item in context.items(value)])
        if not (context.items(value) or field.items in hints.lists):
            value.frozen = True
            return []
    raise UntypableError(f"the lists in the attribute {field.name} are not alike")


def _list(context: Context, field: _Field) -> Var | None:
    """The list, if its type is known. It is made when the call begins."""
    type_ = context.hints.lists.get(field)
    if field.part == "values" and field.items in context.hints.lists:
        type_ = List((context.hints.lists[field.items],))
    if type_ is not None and field not in context.pools:
        op = ops.NewPool([])
        op.results = [
            Var(type_, f"has_{field.name}" if field.part == "flags" else f"all_{field.name}", op)
        ]
        context.pools[field] = op.result
        context.final_checks.insert(0, partial(_make_first, op))
    return context.pools.get(field)


def _make_first(op: ops.NewPool, context: Context) -> None:
    context.builder.block.ops.insert(0, op)
