"""The two primitives on which ``PythonTable`` keeps the index of its keys in a real dict."""

from __future__ import annotations

import enum
from dataclasses import replace
from typing import Any

import numpy as np

from adcompiler.errors import UntypableError
from adcompiler.ir import ops
from adcompiler.ir.nodes import NONE, Operand
from adcompiler.ir.templates import HOLE, Template
from adcompiler.ir.types import INT, List, Opaque, Type
from adcompiler.specialize.core.context import Context
from adcompiler.specialize.core.guards import class_attribute
from adcompiler.specialize.core.intrinsics import intrinsic
from adcompiler.specialize.core.residual.data import is_passive, is_plain_data
from adcompiler.specialize.core.values import (
    Record,
    Tuple,
    Value,
    classes_of,
    describe,
    is_operand,
)
from adcompiler_rules.stdlib.builtins import dicts

_RESULTS: dict[Any, Type] = {int: INT, dict: Opaque(dict), list: List((INT,))}


@intrinsic(dicts.private)
def _private(context: Context, result: Value, function: Value, /, *args: Value) -> Value:
    operands: list[Operand] = []

    def template(value: Value) -> Template:
        if isinstance(value, Tuple):
            return tuple(map(template, value.parts))
        assert is_operand(value)
        operands.append(value)
        return HOLE

    op = ops.Private(operands, context.function_of(function), tuple(map(template, args)))
    if result != NONE:
        return context.builder.value(op, _RESULTS[context.static(result)])
    op.returns = None
    context.builder.emit(op)
    return NONE


@intrinsic(dicts.as_key)
def _as_key(context: Context, key: Value) -> Value:
    if isinstance(key, Tuple) and _is_plain_tuple(key.tag):
        return replace(key, parts=tuple(_as_key(context, part) for part in key.parts))
    if isinstance(key, Record) and key.source is not None:
        key = context.inputs.handle(key.source)
    if not (is_operand(key) and all(_hashes_plainly(context, key, x) for x in classes_of(key))):
        raise UntypableError(f"a {describe(key)} is a key that is known only at run time")
    return key


def _is_plain_tuple(kind: type) -> bool:
    return all(class_attribute(kind, x) is getattr(tuple, x) for x in ("__hash__", "__eq__"))


def _hashes_plainly(context: Context, key: Operand, kind: type) -> bool:
    if issubclass(kind, (float, complex, np.inexact, np.ndarray, list)):
        return False  # A float that finds its key may have lost its derivative.
    if is_passive(kind):
        return is_plain_data(context.guesses.samples.of(key))
    context.inputs.guards.require_class(kind)
    hashes = object.__hash__, enum.Enum.__hash__
    return kind.__eq__ is object.__eq__ and any(kind.__hash__ is x for x in hashes)
