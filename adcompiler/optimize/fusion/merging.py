"""Merge sweeps of one extent wherever no element would be seen too early or too late."""

from __future__ import annotations

import operator
from collections.abc import Iterator

import numpy as np

from adcompiler.ir import ops
from adcompiler.ir.nodes import Block, Op, Var
from adcompiler.optimize.fusion.affine import Affine, affine_of, never_meet
from adcompiler.optimize.fusion.nodes import Audit, Guard, Sweep
from adcompiler.optimize.fusion.overlap import Access, Overlap, accesses

_HARMLESS = (ops.Map, ops.ShapeOf, ops.MakeShape, ops.Extent, Guard)
_COSTLY = {np.exp, np.log, np.tanh, np.log1p, np.logaddexp, np.sqrt, operator.pow}


class _Node:
    """An operation, with what it depends on."""

    def __init__(self, op: Op) -> None:
        self.op = op
        self.uses = set(Block(ops=[op]).uses())
        self.accesses = list(dict.fromkeys(accesses(op)))
        inside = [inner for block in op.blocks for inner in block.walk()]
        self.is_flat = not any(inner.blocks for inner in inside)
        self.is_costly = any(isinstance(x, ops.Map) and x.function in _COSTLY for x in inside)
        guarded = any(isinstance(inner, Guard) for inner in inside)
        self.is_serial = isinstance(op, Sweep) and (op.serial or guarded)


def merge_sweeps(block: Block, overlap: Overlap, in_loop: bool = False) -> None:
    done: list[_Node] = []
    for op in block.ops:
        done.append(_Node(op))
        place: int | None = len(done) - 1
        while isinstance(op, Sweep) and place is not None:
            place = _merge_upwards(done, place, overlap, in_loop)
    block.ops = [node.op for node in done]
    for op in block.ops:
        for nested in op.blocks:
            merge_sweeps(nested, overlap, in_loop or isinstance(op, ops.Loop))


def _merge_upwards(nodes: list[_Node], place: int, overlap: Overlap, in_loop: bool) -> int | None:
    """Merge the sweep at ``place`` into an earlier one, and give the place of the result."""
    sweep, needed = nodes[place], list[_Node]()
    for earlier in reversed(range(place)):
        other = nodes[earlier]
        if other.op.blocks and not isinstance(other.op, Sweep):
            break
        blocked = any(_depends(node, other, overlap) for node in needed)
        if not blocked and _may_merge(other, sweep, overlap, in_loop):
            passed = [node for node in nodes[earlier + 1 : place] if node not in needed]
            merged = _Node(_merged(other.op, sweep.op))
            nodes[earlier : place + 1] = [*reversed(needed), merged, *passed]
            return earlier + len(needed)
        if blocked or _depends(sweep, other, overlap):
            needed.append(other)
    return None


def _conflicts(first: _Node, second: _Node, overlap: Overlap) -> Iterator[tuple[Access, Access]]:
    for a in first.accesses:
        for b in second.accesses:
            if not a.kind == b.kind == "read" and overlap(a.array, b.array):
                known = a.array is b.array and a.index is not None and b.index is not None
                if not (known and never_meet(a.index or (), b.index or ())):
                    yield a, b


def _depends(later: _Node, earlier: _Node, overlap: Overlap) -> bool:
    if not later.uses.isdisjoint(earlier.op.results):
        return True
    if isinstance(earlier.op, Guard):
        return not (isinstance(earlier.op, Audit) or isinstance(later.op, _HARMLESS))
    return any(not a.kind == b.kind == "add" for a, b in _conflicts(earlier, later, overlap))


def _may_merge(first: _Node, second: _Node, overlap: Overlap, in_loop: bool) -> bool:
    one, two = first.op, second.op
    if not (isinstance(one, Sweep) and isinstance(two, Sweep)):
        return False
    if affine_of(one.args[1]) != affine_of(two.args[1]) or not second.uses.isdisjoint(one.results):
        return False
    # An innermost loop whose data is cached gains more from vector instructions than from merging.
    flat = [node for node in (first, second) if node.is_flat]
    if len(flat) == 2 and first.is_serial != second.is_serial:
        return False
    if len(flat) == 1 and flat[0].is_costly and not flat[0].is_serial:
        return False
    must_vectorise = len(flat) == 2 and in_loop and not first.is_serial
    if must_vectorise and any(_splits_rows(a, b) for a in first.accesses for b in second.accesses):
        return False
    for a, b in _conflicts(first, second, overlap):
        lag = _lag(a, b, one.index, two.index)
        if lag != 0 and (must_vectorise or not (a.kind == b.kind == "add" or (lag or 0) > 0)):
            return False
    return True


def _splits_rows(first: Access, second: Access) -> bool:
    """Whether they change one array in different rows, which a vectoriser takes for an overlap."""
    if first.array is not second.array or first.kind == second.kind == "read":
        return False
    return first.index is not None and never_meet(first.index, second.index or first.index)


def _lag(first: Access, second: Access, index: Var, other_index: Var) -> int | None:
    """How many iterations after ``first`` the other sweep reaches the same element."""
    if first.array is second.array and first.index is not None and second.index is not None:
        for a, b in zip(first.index, second.index, strict=True):
            gap = (a - b.replace(other_index, Affine.atom(index))).value
            if gap is not None and (pace := a.terms.get(index)):
                return gap // pace if gap % pace == 0 else 0
    return None


def _merged(first: Op, second: Op) -> Sweep:
    assert isinstance(first, Sweep) and isinstance(second, Sweep)
    second.body.substitute({second.index: first.index})
    first.args += second.initial
    first.body.params += second.carried
    first.body.ops += second.body.ops
    first.body.results += second.updated
    first.results += second.results
    first.serial |= second.serial
    for result in second.results:
        result.op = first
    return first
