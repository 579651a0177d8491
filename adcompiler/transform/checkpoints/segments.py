"""Split a checkpointed loop of n steps into about √n segments, each recomputed as a whole."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

from adcompiler.ir import ops
from adcompiler.ir.builder import Builder
from adcompiler.ir.checkpoints import BeginSegment, End, InSegments, mark
from adcompiler.ir.nodes import NONE, ONE, TRUE, ZERO, Block, Function, Operand, Var
from adcompiler.ir.types import BOOL, INT


def split_loops(function: Function) -> None:
    """An endless loop has no n, and keeps its mark."""
    for block in list(function.body.all_blocks()):
        statements, block.ops = block.ops, []
        for op in statements:
            marks = [x for inner in op.blocks for x in inner.ops if isinstance(x, InSegments)]
            if marks and isinstance(op, ops.Loop) and op.bounds[1] != NONE:
                op.body.ops = [x for x in op.body.ops if x not in marks]
                _split(op, Builder(block, marks[0].origin))
            else:
                block.ops.append(op)


def _split(loop: ops.Loop, builder: Builder) -> None:
    def named(name: str, function: Callable[..., Any], *args: Operand) -> Var:
        result = builder.map(function, *args)
        result.name = name
        return result

    def index_at(name: str, position: Operand) -> Operand:
        offset = position if step == ONE else named(name, operator.mul, position, step)
        return offset if start == ZERO else named(name, operator.add, start, offset)

    (start, stop, step), initial, results = loop.bounds, loop.initial, loop.results
    distance = stop if start == ZERO else builder.map(operator.sub, stop, start)
    count = named("steps", max, _quotient_up(builder, distance, step), ZERO)
    size = named("segment_size", operator.add, builder.map(int, builder.map(math.sqrt, count)), ONE)

    body = Block([Var(INT, "segment"), *(Var(x.type, x.name) for x in loop.carried)])
    with builder.inside(body):
        first = named("first", operator.mul, body.params[0], size)
        last = named("last", min, builder.map(operator.add, first, size), count)
        loop.args = [index_at("first", first), index_at("last", last), step, *body.params[1:]]
        loop.results = [Var(x.type, x.name, loop) for x in results]
        body.results = [TRUE, *loop.results]
        if loop.stops_early:
            loop.args.append(TRUE)
            loop.body.params.append(Var(BOOL, "goes_on"))
            loop.body.results.append(loop.proceed)
            loop.results.append(Var(BOOL, "goes_on", loop))
            body.results[0] = loop.results[-1]
        mark(builder, BeginSegment)
        body.ops.append(loop)
        mark(builder, End)

    builder.loop([ZERO, _quotient_up(builder, count, size), ONE], initial, body)
    outer = builder.block.ops[-1]
    outer.results = results
    for result in results:
        result.op = outer


def _quotient_up(builder: Builder, dividend: Operand, divisor: Operand) -> Operand:
    if divisor == ONE:
        return dividend
    negated = builder.map(operator.floordiv, builder.map(operator.neg, dividend), divisor)
    return builder.map(operator.neg, negated)
