"""Find what the code requires of parameters whose types are only assumed.

Narrowing a placeholder starts typing again. It is always sound, since the compiled function checks
its arguments; the aim is to exclude only calls that would fail in plain Python too.
"""

from __future__ import annotations

import operator
from collections.abc import Iterator
from typing import NoReturn

import numpy as np

from adcompiler.errors import SignatureNeededError
from adcompiler.ir import ops
from adcompiler.ir.nodes import Operand, Var, producer
from adcompiler.ir.types import FLOAT, INT, AnyRank, Array, Type, has_kind
from adcompiler.specialize.core.context import Context
from adcompiler.specialize.core.hints import Restart
from adcompiler.specialize.core.placeholders import Placeholder
from adcompiler.specialize.core.values import Value, is_numeric, type_if_operand

INDICES = AnyRank(np.dtype(np.int64))
_KEEP_INTEGERS = {
    *(operator.add, operator.sub, operator.mul, operator.floordiv, operator.mod),
    *(operator.neg, operator.pow, abs, min, max),
}


def is_any_rank(value: Value | None) -> bool:
    return isinstance(type_if_operand(value), AnyRank)


def _assumed(context: Context, operand: Operand) -> Placeholder | None:
    source = context.inputs.leaves.get(operand) if isinstance(operand, Var) else None
    example = source and source.example
    return example if isinstance(example, Placeholder) and example.assumed else None


def _narrow(changes: dict[Placeholder, Type]) -> None:
    if changes := {old: new for old, new in changes.items() if old.type != new}:
        for placeholder, type_ in changes.items():
            placeholder.type = type_
        raise Restart


def _passed_on(operand: Operand) -> list[Operand]:
    """The operands of which this one may be just another name."""
    op = producer(operand)
    if isinstance(op, ops.Bind):
        return op.args
    return [source for source, result in ops.flows(op) if result is operand] if op else []


def _ranks(operand: Operand, rank: int) -> Iterator[tuple[Operand, int]]:
    """Each value whose rank follows from ``operand`` having this one."""
    seen, pending = set(), [(operand, rank)]
    while pending:
        operand, rank = found = pending.pop()
        if found in seen or not is_any_rank(operand) or rank < 0:
            continue
        seen.add(found)
        yield found
        pending += [(source, rank) for source in _passed_on(operand)]
        op = producer(operand)
        if isinstance(op, (ops.Copy, ops.Transpose)) or (isinstance(op, ops.Map) and not rank):
            pending += [(arg, rank) for arg in op.args]
        elif isinstance(op, ops.Index) and ops.ELLIPSIS not in op.key:
            pending.append((op.args[0], rank + op.pattern.count("index") - op.pattern.count("new")))
        elif isinstance(op, ops.Gather) and not rank and len(op.key) == 1:
            pending += [(op.args[0], 1), (op.args[1], 0)]


def require_rank(context: Context, value: Operand, rank: int) -> None:
    """Start again if this settles the rank of a parameter."""
    changes: dict[Placeholder, Type] = {}
    for operand, found in _ranks(value, rank):
        if (placeholder := _assumed(context, operand)) and isinstance(operand.type, AnyRank):
            number = INT if has_kind(operand.type, "i") else FLOAT
            changes[placeholder] = Array(operand.type.dtype, found) if found else number
    _narrow(changes)


def require_extents(context: Context, shape: Operand, count: int | None) -> NoReturn:
    """``rows, columns = x.shape`` gives the rank of ``x``."""
    if isinstance(op := producer(shape), ops.ShapeOf) and count is not None:
        require_rank(context, op.args[0], count)
    raise SignatureNeededError("the length of a shape is the rank of its array")


def as_number(context: Context, value: Value) -> Value:
    """A scalar. Where the parameters cannot make it one, NumPy checks that it has one element."""
    if not (is_numeric(value) and is_any_rank(value)):
        return value
    require_rank(context, value, 0)
    builder = context.builder
    return builder.index(builder.reshape(value, builder.make_shape([])), ())


def as_integer(context: Context, value: Value, may_be_array: bool = False) -> Value:
    """Take the parameters from which a count or an index is computed to be integers."""
    changes: dict[Placeholder, Type] = {}
    seen, pending = set(), [value]
    while pending:
        operand = pending.pop()
        if not is_numeric(operand) or operand in seen or not has_kind(operand.type, "fi"):
            continue
        seen.add(operand)
        if placeholder := _assumed(context, operand):
            if isinstance(operand.type, AnyRank):
                changes[placeholder] = INDICES if may_be_array else INT
            elif isinstance(operand.type, Array):
                changes[placeholder] = Array(INDICES.dtype, operand.type.rank)
            else:
                changes[placeholder] = INT
        elif isinstance(op := producer(operand), ops.Map) and op.function in _KEEP_INTEGERS:
            pending += op.args
        elif isinstance(op, (ops.Index, ops.Load)) and (base := _assumed(context, op.args[0])):
            changes[base] = INDICES if isinstance(base.type, AnyRank) else base.type
        else:
            pending += _passed_on(operand)
    _narrow(changes)
    if is_any_rank(value) and is_numeric(value) and has_kind(value.type, "fc"):
        raise SignatureNeededError("an index or a count is not known to be an integer")
    return value if may_be_array else as_number(context, value)
