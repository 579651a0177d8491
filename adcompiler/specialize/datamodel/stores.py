"""Stores into objects that came from outside the call, which must be left as a plain call would.

A number or an array is stored at once. Where lines may be left as Python, so is a structure that
the call has built, as in ``history.append({"loss": loss})``. What is stored is then a copy made at
run time, so the structure must not change afterwards. If it does, as after ``self.trace = []``,
the last resort is to *defer* the store until the call ends. An exception would find it undone, so
such a call is speculative.
"""

from __future__ import annotations

import inspect
import operator
from collections.abc import Callable, Hashable, Iterator
from functools import partial
from typing import Any

from adcompiler.errors import UntypableError
from adcompiler.ir import ops
from adcompiler.ir.checkpoints import has_marks
from adcompiler.ir.nodes import Function, Operand
from adcompiler.ir.templates import HOLE, Template
from adcompiler.ir.types import Opaque
from adcompiler.specialize.core.context import Context
from adcompiler.specialize.core.guards import Source, class_attribute
from adcompiler.specialize.core.hints import DEFERRED_STORES, AppendOnly
from adcompiler.specialize.core.values import (
    Contents,
    Record,
    Value,
    is_operand,
    is_rows,
    is_scalar,
    opaque_class,
    outside_source,
)
from adcompiler.specialize.datamodel.layouts import Instance, Layouts
from adcompiler_rules.primitives import instance


def may_restructure(context: Context) -> bool:
    """Not in a region, whose dynamic caller would have to learn of each number that is stored."""
    return context.leaves_python and context.is_whole_call


def store(context: Context, record: Record, key: Hashable, value: Value) -> None:
    assert record.source is not None
    is_structure = not is_operand(value) or is_rows(value)
    if key is Contents or (is_structure and not may_restructure(context)):
        raise UntypableError(f"an outside {type(record.source.example).__name__} is restructured")
    if id(record.source.example) in context.private or (record, key) in context.deferred:
        return
    member = class_attribute(record.kind, key) if isinstance(key, str) else None
    if record.kind is not dict and hasattr(member, "__set__") and not _is_slot(member):
        raise UntypableError(f"{key} is stored behind its descriptor")
    if is_structure and not context.depth and DEFERRED_STORES in context.hints.last_resorts:
        context.handled.append(context.builder.origin)
        context.deferred[record, key] = context.builder.origin
        return
    with context.hints.wishing(DEFERRED_STORES):
        _emit(context, record.source, _setter(record.source), (key,), value)


def _is_slot(member: object) -> bool:
    return inspect.ismemberdescriptor(member) or inspect.isgetsetdescriptor(member)


def store_global(context: Context, namespace: dict[str, Any], name: str, value: Value) -> None:
    """Counters and flags are harmless. A function with a custom rule might read anything else."""
    is_harmless = context.is_just_in_time and is_scalar(value, "biu")
    if name not in namespace or not (is_harmless or may_restructure(context)):
        raise UntypableError(f"the global {name} is assigned")
    context.restructures |= not is_harmless
    context.write(context.inputs.module(namespace), name, value)


def append(context: Context, owner: Value, item: Value, typed: Callable[[], object]) -> None:
    """``owner.append(item)`` as ``typed`` does it, or else to an outside list that is not read."""
    source = outside_source(owner) or context.inputs.source_of(owner)
    if source is None or not may_restructure(context):
        typed()
    elif opaque_class(owner) is list:
        context.stored[Record(list, source, born=-1), None] = None
        context.restructures = True
        _emit(context, source, list.append, (), item)
    else:
        with context.hints.wishing(AppendOnly(source)):
            typed()


def finish(context: Context) -> None:
    """Make the deferred stores, at the end of the call."""
    for (record, key), origin in context.deferred.items():
        assert record.source is not None
        context.builder.origin, value = origin, context.read(record, key)
        _emit(context, record.source, _setter(record.source), (key,), value, is_last=True)


def require_unobserved(context: Context, function: Function) -> None:
    """Code that is called as it stands, or that runs twice, is told of no structure."""
    if context.restructures and (has_marks(function) or any(map(_is_unseen, function.body.walk()))):
        raise UntypableError("outside objects are restructured around code that may read them")


def _is_unseen(op: object) -> bool:
    return isinstance(op, (ops.Foreign, ops.ConstantCall)) and not isinstance(op, ops.Residual)


def _setter(source: Source) -> Any:
    kind = type(source.example)
    if issubclass(kind, dict):
        return operator.setitem
    is_hooked = inspect.isfunction(class_attribute(kind, "__setattr__"))
    return object.__setattr__ if is_hooked else setattr


def _emit(
    context: Context,
    owner: Source,
    function: Any,
    place: tuple[Hashable, ...],
    value: Value,
    is_last: bool = False,
) -> None:
    operands: list[Operand] = [context.inputs.handle(owner)]
    if is_operand(value) and not is_rows(value):
        operands.append(value)
        template: Template = HOLE
    else:
        template = _copy(context, value, operands, is_last)
    op = ops.Call(operands, function, (HOLE, *place, template), returns=None, effect=True)
    context.builder.emit(op)


def _copy(context: Context, value: Value, operands: list[Operand], is_last: bool) -> Template:
    """The template of a structure that leaves typed code. Its holes are added to ``operands``."""
    layouts = Layouts(context)
    layout = layouts.of_result(value)
    if not is_last and any(map(is_rows, layouts.results)):
        raise UntypableError("a list that may yet change is stored outside the call")
    if any(record.born < context.loop_began for record in layouts.opened):
        raise UntypableError("one object is stored outside the call many times")
    for record in layouts.opened:
        record.frozen = record.may_be_outside = True
    context.restructures = True
    return _built(context, iter(layouts.results), operands, layout)


def _built(
    context: Context, leaves: Iterator[Operand], operands: list[Operand], layout: Template
) -> Template:
    """A template holds only containers, so each instance is made by an operation of its own."""
    part = partial(_built, context, leaves, operands)
    if type(layout) is Instance:
        own: list[Operand] = []
        arguments = layout.kind, _built(context, leaves, own, layout.attributes)
        op = ops.Call(own, instance, arguments, effect=True)  # Each must be a new object.
        operands.append(context.builder.value(op, Opaque(layout.kind)))
        return HOLE
    if layout is HOLE:
        operands.append(next(leaves))
    elif isinstance(layout, tuple):
        return tuple.__new__(type(layout), map(part, layout))
    elif type(layout) is list:
        return [*map(part, layout)]
    elif type(layout) is dict:
        return {key: part(item) for key, item in layout.items()}
    return layout
