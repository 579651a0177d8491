"""Turn sums of outer products into one matrix product.

The reverse of ``W @ h`` is ``d_W += d[:, None] * h``, which writes and reads a whole matrix. In a
loop, it is far cheaper to keep the pairs of vectors, and let BLAS add them all up at the end.
"""

from __future__ import annotations

import operator
from collections import Counter

from adcompiler.analysis.aliases import Aliases
from adcompiler.ir import ops
from adcompiler.ir.builder import Builder
from adcompiler.ir.nodes import Block, Function, Hint, Op, Operand, Var, producer, variables
from adcompiler.ir.retry import Retry
from adcompiler.ir.templates import HOLE
from adcompiler.ir.types import Array, List, dtype_of, has_kind
from adcompiler.optimize.dead_code import remove_dead_code
from adcompiler.targets.python import helpers
from adcompiler_rules.primitives import times

_COLUMN, _ROW = (ops.Slice(), None), (None, ops.Slice())


def sum_outer_products(function: Function) -> Function:
    """The function, or a changed copy of it."""
    if not any(_vectors(x) for op in function.body.walk() for x in op.results):
        return function
    function = function.clone()
    aliases, uses = Aliases(function), Counter[Operand](function.body.uses())
    for block in list(function.body.all_blocks()):
        for op in list(block.ops):
            if isinstance(op, ops.Loop) and not isinstance(op, Retry):
                for inner in list(op.body.ops):
                    if _can_wait(inner, op, aliases) and uses[inner.args[-1]] == 1:
                        _defer(inner, op, block, aliases)
            elif isinstance(op, ops.Map) and op.function is operator.add and op.derivative:
                if all(_vectors(x) and uses[x] == 1 for x in op.args):
                    _merge(op, block, aliases)
    remove_dead_code(function, Aliases(function))
    return function


def _vectors(matrix: Operand) -> list[Operand]:
    """The two of which a derivative made this outer product, or none."""
    op = producer(matrix)
    if not (isinstance(op, ops.Map) and op.derivative and op.function in (operator.mul, times)):
        return []
    for column, row in op.args, op.args[::-1]:
        vectors = [_viewed(column, _COLUMN), _viewed(row, _ROW) or row]
        kinds = [getattr(x, "type", None) for x in vectors]
        if all(isinstance(x, Array) and x.rank == 1 and has_kind(x, "fc") for x in kinds):
            if {dtype_of(x.type) for x in vectors if x} == {dtype_of(matrix.type)}:
                return [x for x in vectors if x]
    return []


def _viewed(view: Operand, key: ops.Key) -> Operand | None:
    op = producer(view)
    return op.args[0] if isinstance(op, ops.Index) and op.key == key else None


def _can_wait(op: Op, loop: ops.Loop, aliases: Aliases) -> bool:
    """Whether it adds an outer product to a matrix that the loop only adds to."""
    if not (isinstance(op, ops.Accumulate) and op.derivative and _vectors(op.value)):
        return False
    total = op.args[0]
    if op.key or op.subtract or not isinstance(total, Var):
        return False
    if not aliases.is_defined_before(total, loop):
        return False
    if any(isinstance(x, ops.Invoke) for x in loop.body.walk()):
        return False  # A function may use it as an outer variable.
    for inner in loop.body.walk():
        used = inner.args[isinstance(inner, ops.Accumulate) :]
        for x in variables([*used, *(y for arm in inner.blocks for y in arm.results)]):
            if isinstance(x.type, Array | List) and not aliases.are_disjoint(x, total):
                return False
    return producer(op.value) in loop.body.ops


def _defer(op: Op, loop: ops.Loop, block: Block, aliases: Aliases) -> None:
    total, product = op.args
    multiplication = producer(product)
    assert multiplication
    before, inside, after = (Builder(None, op.origin, derivative=True) for _ in range(3))
    kept = [
        inside.copy(x) if aliases.may_be_overwritten(x, multiplication) else x
        for x in _vectors(product)
    ]
    pairs = before.value(ops.NewList([]), List(tuple(x.type for x in kept)))
    pairs.name = Hint("outer_factors")
    inside.append(pairs, kept)
    with after.inside(Block()) as arm:
        terms = after.value(ops.Call([pairs], helpers.outer_sum, (HOLE,)), product.type)
        after.accumulate(total, (), terms)
    after.branch(after.map(bool, after.length(pairs)), arm, Block())
    place = loop.body.ops.index(multiplication)
    loop.body.ops[place:place] = inside.block.ops
    loop.body.ops.remove(op)
    place = block.ops.index(loop)
    block.ops[place : place + 1] = [*before.block.ops, loop, *after.block.ops]


def _merge(op: ops.Map, block: Block, aliases: Aliases) -> None:
    vectors = [x for product in op.args for x in _vectors(product)]
    if not any(map(aliases.is_written, vectors)):
        call = ops.Call(vectors, helpers.outer_sum, ([(HOLE, HOLE)] * 2,), origin=op.origin)
        call.results, call.derivative, op.result.op = op.results, True, call
        block.ops[block.ops.index(op)] = call
