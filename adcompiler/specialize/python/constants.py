"""Values cut off from differentiation, and blocks whose every assignment is."""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import replace

from adcompiler.errors import UntypableError
from adcompiler.ir import ops
from adcompiler.ir.builder import Builder
from adcompiler.ir.functions import calls_in
from adcompiler.ir.nodes import Block, Operand, Var
from adcompiler.ir.types import is_differentiable
from adcompiler.specialize.core.context import Context
from adcompiler.specialize.core.values import (
    Compound,
    Record,
    Value,
    describe,
    is_numeric,
    is_rows,
    now,
)


class Ignoring:
    """The context manager of a block that just runs."""

    def __enter__(self) -> None:
        return None

    def __exit__(self, *exception: object) -> None:
        return None


def detached(builder: Builder, value: Operand) -> Operand:
    if not (isinstance(value, Var) and is_differentiable(value.type)):
        return value
    result = builder.value(ops.Detach([value]), value.type)
    result.name = value.name
    return result


def run_ignored(context: Context, body: Callable[[], None]) -> None:
    """Type ``body``, then cut off whatever it stored in memory or left in a variable."""
    builder, before, began = context.builder, dict(context.heap), now()
    start = len(builder.block.ops)
    body()
    inside = Block(ops=builder.block.ops[start:])
    if not calls_in(inside.walk()).keys() <= set(inside.walk()):
        raise UntypableError("a function calls itself in an ignored block")
    for block in list(inside.all_blocks()):
        _store_constants(block)
    builder.block.ops[start:] = inside.ops
    made = {var for block in inside.all_blocks() for var in block.definitions()}

    for slot, value in list(context.heap.items()):
        if before.get(slot) != value and (slot[0].born < began or not isinstance(value, Record)):
            context.heap[slot] = _constant(builder, began, made, value)


def _constant(builder: Builder, began: int, made: set[Var], value: Value) -> Value:
    if isinstance(value, Compound):
        return replace(value, parts=tuple(_constant(builder, began, made, x) for x in value.parts))
    is_older = value.born < began if isinstance(value, Record) else value not in made
    if is_older and (isinstance(value, Record) or is_rows(value)):
        raise UntypableError(f"a {describe(value)} from outside is assigned in an ignored block")
    return detached(builder, value) if is_numeric(value) else value


def _store_constants(block: Block) -> None:
    statements, block.ops = block.ops, []
    for op in statements:
        builder = Builder(block, op.origin)
        if isinstance(op, ops.Accumulate):
            if ops.may_repeat(op.key):
                raise UntypableError("ufunc.at is called in an ignored block", op.origin)
            function = operator.sub if op.subtract else operator.add
            total = builder.map(function, builder.index(op.args[0], op.key), op.value)
            builder.store(op.args[0], op.key, detached(builder, total))
            continue
        if isinstance(op, (ops.Store, ops.Append, ops.SetRow, ops.NewList)):
            op.args[op.writes :] = [detached(builder, x) for x in op.args[op.writes :]]
        block.ops.append(op)
