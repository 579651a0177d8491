"""Run-time branches and loops: type each path on a heap of its own, then join the heaps."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from adcompiler.errors import UntypableError
from adcompiler.ir import ops
from adcompiler.ir.builder import Builder
from adcompiler.ir.nodes import FALSE, NONE, Block, Const, Operand, Var
from adcompiler.ir.types import INT
from adcompiler.specialize.context import Context, Heap, PathEnds
from adcompiler.specialize.merging import BranchMerger, LoopMerger
from adcompiler.specialize.values import UNREACHED, Compound, Missing, Slot, Value

Arm = Callable[[], Value | None]
MAX_WIDENINGS = 12


def run_in(context: Context, block: Block, heap: Heap, arm: Arm) -> tuple[Value, Heap | None]:
    """The value and heap that ``arm`` leaves, started on ``heap``; no heap if it always raises."""
    outer, origin = context.heap, context.builder.origin
    context.heap = dict(heap)
    context.depth += 1
    try:
        with context.builder.inside(block):
            return arm() or NONE, context.heap
    except PathEnds:
        return UNREACHED, None
    finally:
        context.depth -= 1
        context.heap, context.builder.origin = outer, origin


def branch(context: Context, condition: Operand, then: Arm, otherwise: Arm) -> Value:
    if isinstance(condition, Const):
        return (then if condition.value else otherwise)() or NONE
    entry, merger = context.heap, BranchMerger(context)
    blocks = Block(), Block()
    first, first_heap = run_in(context, blocks[0], entry, then)
    second, second_heap = run_in(context, blocks[1], entry, otherwise)
    heaps = first_heap, second_heap
    merger.heaps = first_heap or {}, second_heap or {}

    joined: Heap = {}
    for slot in merger.heaps[0] | merger.heaps[1]:
        # An arm says nothing about a slot if it raised, or if the other arm made the record.
        new = slot[0].born > merger.began
        a, b = (
            UNREACHED if heap is None or (new and slot not in heap) else context.peek(slot, heap)
            for heap in heaps
        )
        if UNREACHED not in (a, b):
            joined[slot] = merger.slot(slot)
        elif slot in entry and entry[slot] in (a, b) and entry[slot] != UNREACHED:
            joined[slot] = entry[slot]
        else:
            joined[slot] = merger.merge(a, b)
    value = merger.merge(first, second)

    op = ops.If([condition], blocks=list(blocks))
    context.builder.emit(op)
    for arms, result in merger.results.items():
        result.op = op
        op.results.append(result)
        for block, arm in zip(blocks, arms, strict=True):
            block.results.append(Builder(block, op.origin).widen(arm, result.type))
    if first_heap is None and second_heap is None:
        raise PathEnds
    context.heap = joined | merger.merged
    if isinstance(value, Missing):
        raise UntypableError(value.reason)
    return value


def loop(
    context: Context,
    bounds: Sequence[Operand],
    iteration: Callable[[Var], Operand],
    resets: Mapping[Slot, Value],
    backwards: bool = False,
) -> ops.Loop:
    """Emit a loop. ``iteration`` types the body for an index, and gives whether to proceed.

    ``resets`` are slots whose value at the start of every iteration is known.
    """
    merger, head = LoopMerger(context), dict(context.heap)
    for _ in range(MAX_WIDENINGS):
        body = Block([Var(INT)])
        proceed, end = run_in(context, body, head | dict(resets), partial(iteration, *body.params))
        merger.updated, merger.merged = {}, {}
        merger.heaps = head, end or head
        surviving = [slot for slot in head | (end or {}) if not merger.is_lost(slot[0])]
        widened = {slot: merger.slot(slot) for slot in surviving} | merger.merged
        is_settled, head = widened == head, widened
        if is_settled:
            break
    else:
        raise UntypableError("the types in a loop do not settle")

    carried = list(merger.initial)
    body.params[0].name = body.params[0].name or "i"
    body.params += carried
    body.results = [proceed if isinstance(proceed, (Var, Const)) else FALSE]
    ending = Builder(body, context.builder.origin)
    body.results += [ending.widen(merger.updated.get(x, x), x.type) for x in carried]
    initial = [context.builder.widen(merger.initial[x], x.type) for x in carried]
    results = context.builder.loop(bounds, initial, body, backwards)
    after = dict(zip(carried, results, strict=True))
    context.heap = {slot: renamed(value, after) for slot, value in head.items()}
    op = context.builder.block.ops[-1]
    assert isinstance(op, ops.Loop)
    return op


def renamed(value: Value, mapping: Mapping[Var, Operand]) -> Value:
    if isinstance(value, Compound):
        return replace(value, parts=tuple(renamed(part, mapping) for part in value.parts))
    return mapping.get(value, value) if isinstance(value, Var) else value
