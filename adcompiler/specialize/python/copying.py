"""``copy.copy`` and ``copy.deepcopy``."""

from __future__ import annotations

import copy
from dataclasses import replace

import numpy as np

from adcompiler.errors import UntypableError
from adcompiler.ir import ops
from adcompiler.ir.builder import columns_of
from adcompiler.ir.nodes import Const, producer
from adcompiler.ir.types import is_reference
from adcompiler.specialize.core.context import Context
from adcompiler.specialize.core.guards import class_attribute
from adcompiler.specialize.core.intrinsics import intrinsic
from adcompiler.specialize.core.values import (
    Closure,
    Record,
    Tuple,
    Value,
    describe,
    is_array,
    is_operand,
    is_record,
    is_rows,
    is_scalar,
)
from adcompiler.specialize.datamodel.attributes import is_instance, require_genuine, special

_HOOKS = "copy deepcopy reduce reduce_ex getstate setstate getnewargs getnewargs_ex setattr".split()
_ATOMS = str, bytes, type, type(None), np.ufunc


def _is_atom(value: Value) -> bool:
    is_known = isinstance(value, Const) and isinstance(value.value, _ATOMS)
    return is_known or is_scalar(value) or isinstance(value, Closure)


def _entries(context: Context, value: Value) -> tuple[type, dict[object, Value]]:
    """The class and contents of a dict, or of an instance that is copied in the standard way."""
    require_genuine(value)
    is_standard = is_instance(value) and not any(
        special(context, value, f"__{x}__") for x in _HOOKS
    )
    if not isinstance(value, Record) or not (value.kind is dict or is_standard):
        raise UntypableError(f"a {describe(value)} is copied at run time")
    if isinstance(class_attribute(value.kind, "__new__"), staticmethod):
        raise UntypableError(f"copying a {describe(value)} runs its __new__")
    return value.kind, context.entries(value)


@intrinsic(copy.copy)
def _copy(context: Context, x: Value) -> Value:
    if _is_atom(x) or isinstance(x, Tuple):
        return x
    if is_array(x):
        return context.apply(np.copy, x)
    if is_rows(x) or is_record(x, list):
        return context.apply(list, x)
    return context.new_record(*_entries(context, x))


@intrinsic(copy.deepcopy)
def _deepcopy(context: Context, x: Value) -> Value:
    copies: dict[Value, Value | None] = {}

    def copied(value: Value) -> Value:
        if _is_atom(value):
            return value
        if isinstance(value, Tuple):
            return replace(value, parts=tuple(map(copied, value.parts)))
        if value not in copies:
            copies[value] = None
            copies[value] = fresh(value)
        if (found := copies[value]) is None:
            raise UntypableError("objects that refer to each other are copied")
        return found

    def fresh(value: Value) -> Value:
        if is_array(value):
            return context.apply(np.copy, value)
        if is_rows(value) and not any(map(is_reference, columns_of(value))):
            return context.apply(list, value)
        if is_rows(value) or is_record(value, list):
            return context.flat_list(map(copied, context.items(value)))
        kind, entries = _entries(context, value)
        return context.new_record(kind, {key: copied(part) for key, part in entries.items()})

    result = copied(x)
    # What is shared stays shared in a copy, so the originals must be known to be different objects.
    sources = [getattr(part, "source", None) or context.inputs.source_of(part) for part in copies]
    unknown = [part for part, source in zip(copies, sources, strict=True) if source is None]
    if len(copies) > 1 and not all(map(_is_new, unknown)):
        raise UntypableError("which parts of a copied object are shared depends on the path taken")
    outside = [source for source in sources if source is not None]
    context.inputs.require_distinct(outside, outside)
    return result


def _is_new(value: Value) -> bool:
    if isinstance(value, Record):
        return not value.frozen
    op = producer(value) if is_operand(value) else None
    return op is not None and not (
        ops.is_control(op) or isinstance(op, (ops.GetRow, ops.Pop, ops.Bind))
    )
