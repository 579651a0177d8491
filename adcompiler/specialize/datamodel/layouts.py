"""Layouts: how structured values cross into and out of typed code, as flat lists of operands."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from adcompiler.errors import UntypableError
from adcompiler.ir.nodes import Const, Operand, Var
from adcompiler.ir.templates import HOLE, Template
from adcompiler.ir.types import Opaque, is_differentiable
from adcompiler.specialize.core import speculation
from adcompiler.specialize.core.context import Context
from adcompiler.specialize.core.values import (
    ITEMS,
    Closure,
    Record,
    Tuple,
    Value,
    describe,
    is_operand,
    is_outside_set,
    is_rows,
    outside_source,
)
from adcompiler.specialize.datamodel.attributes import has_items, is_instance, require_genuine
from adcompiler_rules.primitives import instance


class Instance(NamedTuple):
    """In a layout: an object of this class with these attributes, made without ``__init__``.

    For a subclass of dict they are its items.
    """

    kind: type
    attributes: dict[str, Template]


def assemble(layout: Template, take: Callable[[], Any]) -> Any:
    """The value that ``layout`` describes, with each hole filled by ``take()``."""
    if layout is HOLE:
        return take()
    if type(layout) is Instance:
        return instance(layout.kind, assemble(layout.attributes, take))
    if isinstance(layout, tuple):
        return tuple.__new__(type(layout), [assemble(part, take) for part in layout])
    if type(layout) is list:
        return [assemble(part, take) for part in layout]
    if type(layout) is dict:
        return {key: assemble(part, take) for key, part in layout.items()}
    return layout


def _holds_itself(record: Record) -> bool:
    """An object from outside has a record for each path to it, so a cycle repeats none."""
    holder = source = record.source
    while source is not None and holder is not None:
        if (holder := holder.parent) is not None and holder.example is source.example:
            return True
    return False


class Layouts:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.results: list[Operand] = []
        self.opened: list[Record] = []

    def _of_parts(self, value: Value, part: Callable[[Value], Template]) -> Template:
        context = self.context
        if isinstance(value, Tuple):
            return tuple.__new__(value.tag, map(part, value.parts))
        if not isinstance(value, Record) or not (value.kind in (list, dict) or is_instance(value)):
            raise UntypableError(f"a {describe(value)} leaves typed code")
        require_genuine(value)
        if value in self.opened or _holds_itself(value):
            raise UntypableError(f"one {describe(value)} is reached twice")
        self.opened.append(value)
        if value.kind is list:
            return [part(item) for item in context.items(value)]
        if has_items(value):
            if context.keys(value) != [ITEMS] or issubclass(value.kind, (defaultdict, list, tuple)):
                raise UntypableError(f"a {describe(value)} with attributes leaves typed code")
            items: Any = self._of_parts(context.read(value, ITEMS), part)
            return Instance(value.kind, items)
        entries = {key: part(context.read(value, key)) for key in context.keys(value)}
        return entries if value.kind is dict else Instance(value.kind, entries)

    def of_result(self, value: Value) -> Template:
        value = speculation.present(self.context, value)
        if isinstance(value, Record) and value.source is not None:
            value = self.context.inputs.handle(value.source)
        elif isinstance(value, Record) and value.may_be_outside:
            raise UntypableError(f"which {describe(value)} is returned depends on the path taken")
        if isinstance(value, Const) and not is_differentiable(value.type):
            return value.value
        if is_operand(value):
            self.results.append(value)
            return HOLE
        return self._of_parts(value, self.of_result)

    def of_argument(self, value: Value, by_value: bool) -> Template:
        """For a function that typed code does not look into. It gets copies only ``by_value``."""
        self.opened = []
        return self._of_passed(by_value, value)

    def _of_passed(self, by_value: bool, value: Value) -> Template:
        source = outside_source(value)
        is_copied = by_value and isinstance(value, Record) and not is_outside_set(value)
        if isinstance(value, Const) and not is_differentiable(value.type):
            return value.value
        if source is not None and not is_copied:
            value = self.context.inputs.handle(source)
        if is_rows(value) and by_value:
            return [self._of_passed(by_value, item) for item in self.context.items(value)]
        if is_operand(value):
            self.results.append(value)
            return HOLE
        if not by_value and isinstance(value, Record) and value.kind not in (list, dict):
            raise UntypableError(f"a {describe(value)} made in typed code is passed out of it")
        return self._of_parts(value, partial(self._of_passed, by_value))

    def of_variable(self, value: Value) -> Template:
        if isinstance(value, Var) and isinstance(value.type, Opaque):
            raise UntypableError(f"a differentiated argument holds a {value.type}")
        if isinstance(value, Var) and (is_differentiable(value.type) or is_rows(value)):
            return value
        if is_operand(value) or isinstance(value, Closure):
            return None
        return self._of_parts(value, self.of_variable)


def value_of_layout(context: Context, layout: Template) -> Value:
    """A new abstract value, from a layout whose leaves are operands or constants."""
    if type(layout) is dict:
        layout = Instance(dict, layout)
    if type(layout) is Instance:
        entries = {key: value_of_layout(context, x) for key, x in layout.attributes.items()}
        return context.new_record(layout.kind, entries)
    if isinstance(layout, (tuple, list)):
        parts = tuple(value_of_layout(context, part) for part in layout)
        return context.new_list(parts) if type(layout) is list else Tuple(parts, type(layout))
    return layout if is_operand(layout) else Const(layout)
