"""The items of run-time lists, taken apart into rows of operands and put together again.

A list in typed IR holds only numbers, arrays and lists. So an item with structure is split into a
form, which is known at compile time and shared by all items, and a row of operands. The item
``Point(x, ("a", y))`` has the form ``Point(_, ("a", _))`` and the row ``x, y``.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from typing import Any, Protocol

from adcompiler.ir.nodes import FALSE, Const, Operand, Var
from adcompiler.ir.templates import HOLE
from adcompiler.ir.types import List, Opaque
from adcompiler.specialize.core.guards import Source
from adcompiler.specialize.core.hints import AS_PYTHON, TEXTS_IN_ROWS, Hints
from adcompiler.specialize.core.inputs import Inputs
from adcompiler.specialize.core.list_types import Form
from adcompiler.specialize.core.values import (
    Closure,
    Compound,
    Contents,
    Heap,
    Lazy,
    Record,
    Slot,
    Tuple,
    Value,
    constant,
    is_numeric,
    is_operand,
    is_rows,
    outside_source,
    type_if_operand,
)

MAX_COLUMNS = 64


class Memory(Protocol):
    """The part of the specializer's context in which the parts of an item are kept."""

    heap: Heap
    hints: Hints
    inputs: Inputs

    def peek(self, slot: Slot, heap: Heap | None = None) -> Value: ...

    def static(self, value: Value) -> Any: ...


class _NoRowError(Exception):
    pass


class Row:
    """An item taken apart. ``type`` is that of a list of such items, if a list can hold them."""

    def __init__(self, context: Memory, item: Value, heap: Heap | None = None) -> None:
        self._context, self._item, self._heap = context, item, heap
        self.operands: list[Operand] = []
        self.records: list[Record] = []  # The row holds copies of these.
        self.type: List | None = None
        try:
            form = self._take(item)
        except _NoRowError:
            return
        count = len(self.operands)
        is_bare = form is HOLE or (count > 1 and form == Form(Tuple, tuple, (HOLE,) * count))
        self.operands = self.operands or [FALSE]  # Even constant items must be counted.
        self.type = List(tuple(x.type for x in self.operands), None if is_bare else form)

    def _take(self, value: Value) -> Hashable:
        if len(self.operands) + len(self.records) > MAX_COLUMNS:
            raise _NoRowError
        is_object = isinstance(value, Var) and isinstance(value.type, Opaque)
        if type_if_operand(value) == Opaque(str) and not is_object:
            hints = self._context.hints
            is_object = value is self._item or (
                AS_PYTHON in hints.last_resorts and hints.allows(TEXTS_IN_ROWS)
            )
        may_hold_objects = AS_PYTHON in self._context.hints.last_resorts
        if is_operand(value) and (
            is_numeric(value) or is_rows(value) or (is_object and may_hold_objects)
        ):
            self.operands.append(value)
            return HOLE
        source = outside_source(value)
        if isinstance(value, Const):
            return value
        if source is not None:  # A type outlives the call, so it must not hold the user's data.
            self._context.hints.shared_by_rows[path := source.without_examples()] = source
            return path
        has_state = isinstance(value, Closure) and (value.tag.cells or value.tag.attributes)
        if isinstance(value, Compound) and not has_state:
            return Form(type(value), value.tag, tuple(map(self._take, value.parts)))
        if not isinstance(value, Record) or value.kind is Lazy or value.may_be_outside:
            raise _NoRowError
        self.records.append(value)
        contents = self._context.peek((value, Contents), self._heap)
        if not isinstance(contents, Tuple):
            raise _NoRowError
        if value.kind is list:
            return Form(Record, list, tuple(map(self._take, contents.parts)), sites=value.sites)
        keys = self._context.static(contents)
        parts = (self._take(self._context.peek((value, key), self._heap)) for key in keys)
        return Form(Record, value.kind, tuple(parts), keys)


def item_of(context: Memory, rows: Operand, row: Sequence[Operand]) -> Value:
    """The item that a row of this list stands for."""
    assert isinstance(rows.type, List)
    if rows.type.form is None:
        return Tuple(tuple(row)) if len(row) > 1 else row[0]
    return _assembled(context, rows.type.form, iter(row))


def _assembled(context: Memory, form: Any, operands: Iterator[Operand]) -> Value:
    if form is HOLE:
        return next(operands)
    if isinstance(form, Source):
        return context.inputs.admit(context.hints.shared_by_rows[form])
    if isinstance(form, Const):
        return form
    parts = tuple(_assembled(context, part, operands) for part in form.parts)
    if form.kind is not Record:
        compound: Value = form.kind(parts, form.tag)
        return compound
    record = Record(form.tag, frozen=True, sites=form.sites)
    context.heap[record, Contents] = Tuple(parts) if form.tag is list else constant(form.keys)
    context.heap.update({(record, key): x for key, x in zip(form.keys, parts, strict=False)})
    return record
