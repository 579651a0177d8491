"""Where a rule branches on data, run both arms and select, so that the host need not wait."""

from __future__ import annotations

from collections import Counter

import numpy as np

from adcompiler.analysis.aliases import Aliases
from adcompiler.ir import ops
from adcompiler.ir.nodes import Block, Function, Operand, Undef, Var, producer
from adcompiler.ir.types import Array, Numeric, has_kind, is_reference
from adcompiler.targets.device.placement import Placement
from adcompiler.targets.device.transfers import rebuilding
from adcompiler_rules.primitives import select


def _is_harmless(arm: Block, aliases: Aliases) -> bool:
    """Whether running it needlessly leaves no trace, and is sure to end."""
    outside = [var for var in arm.free_variables() if is_reference(var.type)]
    for op in arm.walk():
        if op.has_effect or op.can_raise or (isinstance(op, ops.Loop) and op.stops_early):
            return False
        if op.writes and any(aliases.may_overlap(op.args[0], var) for var in outside):
            return False
    leaving = [x for block in arm.all_blocks() for x in block.results]
    return not any(map(_may_be_undefined, [*outside, *leaving]))


def _may_be_undefined(value: Operand) -> bool:
    """What only one arm of a branch defines has no shape after the other."""
    if isinstance(op := producer(value), ops.If):
        return any(_may_be_undefined(x) for x, result in ops.flows(op) if result is value)
    return isinstance(value, Undef)


def _is_mergeable(op: ops.If, placement: Placement, aliases: Aliases) -> bool:
    def is_value(result: Var) -> bool:
        # An integer could steer what follows, and a write to storage must reach its other names.
        return isinstance(result.type, Numeric) and not (
            has_kind(result.type, "iu") or _is_shared(result, op, aliases)
        )

    if not op.derivative or placement.is_host(op.args[0]):
        return False
    return all(map(is_value, op.results)) and all(_is_harmless(x, aliases) for x in op.blocks)


def _is_shared(result: Var, op: ops.If, aliases: Aliases) -> bool:
    free = [x for arm in op.blocks for x in arm.free_variables() if is_reference(x.type)]
    return aliases.is_written(result) and any(aliases.may_overlap(result, x) for x in free)


def _is_computed(condition: Operand) -> bool:
    """As opposed to saved by an earlier branch."""
    return isinstance(producer(condition), (ops.Map, ops.Call))


def merge_branches(function: Function, placement: Placement) -> None:
    aliases = Aliases(function)
    branches = [op for op in function.body.walk() if isinstance(op, ops.If)]
    # Of two branches on one condition, an arm of the second may read what only one arm has defined.
    tests = Counter(op.args[0] for op in branches)
    alone = [op for op in branches if tests[op.args[0]] == 1 and _is_computed(op.args[0])]
    merged = {op for op in alone if _is_mergeable(op, placement, aliases)}
    while merged:  # An arm's own branches are found on the next round.
        for builder, op in rebuilding(function):
            if op not in merged:
                builder.block.ops.append(op)
                continue
            merged.remove(op)
            first, second = op.blocks
            builder.block.ops += [*first.ops, *second.ops]
            for result, *arms in zip(op.results, first.results, second.results, strict=True):
                choose = np.where if isinstance(result.type, Array) else select
                builder.emit(choice := ops.Map([op.args[0], *arms], choose))
                choice.results, result.op = [result], choice
        placement.update(function)
