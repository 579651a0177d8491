"""Find the innermost loops in which no step touches an element that another step writes.

A compiler that is told so can vectorise the loop without testing at run time for overlaps.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable

from adcompiler.ir import ops
from adcompiler.ir.nodes import Block, Var
from adcompiler.optimize.fusion.nodes import AxisLoop, Guard
from adcompiler.optimize.fusion.overlap import Access, Overlap, accesses

_PLAIN = ops.Map, ops.Load, ops.Write, Guard


def mark_independent(block: Block, overlap: Overlap) -> None:
    for op in block.walk():
        if isinstance(op, AxisLoop) and all(isinstance(x, _PLAIN) for x in op.body.ops):
            op.is_independent = _is_independent(op, overlap)


def _is_independent(loop: AxisLoop, overlap: Overlap) -> bool:
    groups: dict[Hashable, list[Access]] = defaultdict(list)
    for access in dict.fromkeys(accesses(loop)):
        groups[overlap.memory_of(access.array)].append(access)
    varying = set(loop.body.definitions()) - {loop.index}
    return all(
        _stay_in_step(a, b, loop.index, varying)
        for group in groups.values()
        for a in group
        if a.kind != "read"
        for b in group
        if overlap(a.array, b.array)
    )


def _stay_in_step(first: Access, second: Access, index: Var, varying: set[Var]) -> bool:
    """Whether the two can reach one element only in one and the same step."""
    if first.array is not second.array or first.index is None or second.index is None:
        return False
    for a, b in zip(first.index, second.index, strict=True):
        if varying.isdisjoint(a.terms) and (gap := (a - b).value) is not None:
            pace = a.terms.get(index, 0)
            if (gap == 0 or gap % pace != 0) if pace else gap != 0:
                return True
    return False
