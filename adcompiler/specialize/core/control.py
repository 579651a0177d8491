"""Run-time branches and loops: type each path on a heap of its own, then join the heaps.

A slot that the arms of a branch leave different becomes a result of the ``If``. A loop is typed to
a fixed point: type the body, join the heap at its end with that at its start, and repeat until the
join changes nothing. In ``s = 0; for v in x: s += v``, the first pass finds that ``s`` changes, and
makes it a loop variable that is an int or a float. The second pass confirms that.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from adcompiler.errors import UntypableError
from adcompiler.ir import ops
from adcompiler.ir.builder import Builder
from adcompiler.ir.nodes import FALSE, NONE, TRUE, Block, Const, Operand, Var, producer
from adcompiler.ir.types import INT
from adcompiler.specialize.core import speculation
from adcompiler.specialize.core.context import Context, PathEnds
from adcompiler.specialize.core.merging import BranchMerger, LoopMerger
from adcompiler.specialize.core.values import (
    UNREACHED,
    Compound,
    Heap,
    MaybeNone,
    Missing,
    Slot,
    Value,
)

Arm = Callable[[], Value | None]
MAX_WIDENINGS = 12
_SLOTS_A_STEP = 50  # Copying and joining this many takes as long as typing an operation.


def run_in(context: Context, block: Block, heap: Heap, arm: Arm) -> tuple[Value, Heap | None]:
    """The value and heap that ``arm`` leaves, started on ``heap``; no heap if it always raises."""
    context.spend(len(heap) // _SLOTS_A_STEP)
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


def _given(heap: Heap, condition: Operand, truth: bool) -> Heap:
    """The heap in an arm, where a test has settled whether some values are None."""
    op = producer(condition)
    while isinstance(op, ops.Map) and op.function in (operator.not_, bool):
        condition, truth = op.args[0], truth == (op.function is bool)
        op = producer(condition)
    return heap | {
        slot: value.parts[0] if truth else NONE
        for slot, value in heap.items()
        if type(value) is MaybeNone and value.parts[1] is condition
    }


def branch(context: Context, condition: Operand, then: Arm, otherwise: Arm) -> Value:
    if isinstance(condition, Const):
        return (then if condition.value else otherwise)() or NONE
    entry, merger = context.heap, BranchMerger(context)
    blocks = Block(), Block()
    first, first_heap = run_in(context, blocks[0], _given(entry, condition, True), then)
    second, second_heap = run_in(context, blocks[1], _given(entry, condition, False), otherwise)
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
        context.hints.wished |= value.remedies
        raise UntypableError(value.reason)
    return value


def loop(
    context: Context,
    bounds: Sequence[Operand],
    iteration: Callable[[Var], Operand],
    resets: Mapping[Slot, Value],
) -> ops.Loop:
    """Emit a loop. ``iteration`` types the body for an index, and gives whether to proceed.

    ``resets`` are slots whose value at the start of every iteration is known.
    """
    merger, head = LoopMerger(context), dict(context.heap)
    for _ in range(MAX_WIDENINGS):
        body = Block([Var(INT)])
        context.loop_depth += 1
        outer, context.loop_began = context.loop_began, merger.began
        try:
            start = head | dict(resets)
            proceed, end = run_in(context, body, start, partial(iteration, *body.params))
        finally:
            context.loop_depth, context.loop_began = context.loop_depth - 1, outer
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
    results = context.builder.loop(bounds, initial, body)
    if bounds[1] == NONE and (end is None or proceed == TRUE):  # Only an exception ends it.
        raise PathEnds
    after = dict(zip(carried, results, strict=True))
    context.heap = {slot: renamed(value, after) for slot, value in head.items()}
    op = context.builder.block.ops[-1]
    assert isinstance(op, ops.Loop)
    return op


def repeat(
    context: Context, rolled: Arm, is_entered: Callable[[], Operand], peeled: Arm, skipped: Arm
) -> None:
    """Type a loop whole or, if one set of types does not fit every step, with its first apart.

    ``peeled`` types the first step and the rest, and ``skipped`` a loop that takes no step. Where
    those two leave unlike values, as in a sum of arrays that starts at 0, the last resort is to
    assume a first step.
    """
    resort, entry, start = (
        (repeat, context.site),
        dict(context.heap),
        len(context.builder.block.ops),
    )
    if resort in context.hints.last_resorts:
        speculation.require(context, is_entered(), "this loop runs at least once")
        peeled()
        return
    # An error kept in this frame would form a cycle with it, which holds the user's data.
    failure: Callable[[], UntypableError] | None = None
    for attempt in rolled, lambda: branch(context, is_entered(), peeled, skipped):
        try:
            attempt()
        except UntypableError as error:
            failure = failure or partial(type(error), error.reason, error.origin)
            context.heap = dict(entry)
            del context.builder.block.ops[start:]
            continue
        context.entered.update(dict.fromkeys(context.builder.block.ops[start:], resort))
        for slot, value in context.heap.items():
            if isinstance(value, Missing) and value.alternatives and value != entry.get(slot):
                context.heap[slot] = replace(value, remedies=value.remedies | {resort})
        return
    assert failure is not None
    raise failure()


def renamed(value: Value, mapping: Mapping[Var, Operand]) -> Value:
    if isinstance(value, Compound):
        return replace(value, parts=tuple(renamed(part, mapping) for part in value.parts))
    return mapping.get(value, value) if isinstance(value, Var) else value
