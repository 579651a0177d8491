"""Merge axis loops of equal extent, where their dependences allow it and it is likely to pay.

Each loop moves up its block to an earlier one, taking along the operations that it depends on. Two
may merge if the second touches each shared element in the same iteration as the first, or a later
one. So a loop that reads ``t[i]`` or ``t[i - 1]`` can join one that writes ``t[i]``, but one that
reads ``t[i + 1]`` cannot. Loops stay apart where merging would stop one from vectorising.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from enum import IntEnum
from itertools import product

from adcompiler.ir import ops
from adcompiler.ir.nodes import Block, Op, Var, variables
from adcompiler.optimize.fusion.affine import Affine, affine_of, never_meet
from adcompiler.optimize.fusion.nodes import AxisLoop, DeferredGuard, Guard
from adcompiler.optimize.fusion.overlap import Access, Overlap, accesses

_HARMLESS = (ops.Map, ops.ShapeOf, ops.MakeShape, ops.Extent, Guard)


class Pace(IntEnum):
    """How much an operation gains from vectorising. A loop has the pace of its slowest."""

    CHEAP = 0
    COSTLY = 1  # It gains much from them.
    SCALAR = 2  # It keeps its whole loop from using them.


PaceOf = Callable[[ops.Map], Pace]


class _Needs:
    """The variables that some operations use, and their accesses, grouped by alias set."""

    def __init__(self) -> None:
        self.uses: set[Var] = set()
        self.filed: dict[Hashable, dict[Access, None]] = {}
        self.is_harmless = True

    def add(self, other: _Needs) -> None:
        self.uses |= other.uses
        self.is_harmless &= other.is_harmless
        for memory, found in other.filed.items():
            self.filed.setdefault(memory, {}).update(found)


class _Node(_Needs):
    """An operation, with what it depends on."""

    def __init__(self, op: Op, overlap: Overlap, pace_of: PaceOf) -> None:
        super().__init__()
        self.op, self.is_harmless = op, isinstance(op, _HARMLESS)
        self.uses = set(Block(ops=[op]).uses() if op.blocks else variables(op.args))
        for access in accesses(op):
            self.filed.setdefault(overlap.memory_of(access.array), {})[access] = None
        inside = [inner for block in op.blocks for inner in block.walk()]
        self.is_flat = not any(inner.blocks for inner in inside)
        self.pace = max((pace_of(x) for x in inside if isinstance(x, ops.Map)), default=Pace.CHEAP)
        guarded = any(isinstance(inner, Guard) for inner in inside)
        self.is_serial = isinstance(op, AxisLoop) and (op.serial or guarded)

    def absorb(self, other: _Node, overlap: Overlap) -> None:
        """Merge the later loop ``other`` into this one."""
        _merge(self.op, other.op)
        self.add(_Node(other.op, overlap, lambda _: other.pace))
        self.is_flat &= other.is_flat
        self.pace = max(self.pace, other.pace)
        self.is_serial |= other.is_serial


def merge_loops(block: Block, overlap: Overlap, pace_of: PaceOf, in_loop: bool = False) -> None:
    done: list[_Node] = []
    for op in block.ops:
        done.append(_Node(op, overlap, pace_of))
        place: int | None = len(done) - 1
        while isinstance(op, AxisLoop) and place is not None:
            place = _merge_upwards(done, place, overlap, in_loop)
    block.ops = [node.op for node in done]
    for op in block.ops:
        for nested in op.blocks:
            merge_loops(nested, overlap, pace_of, in_loop or isinstance(op, ops.Loop))


def _merge_upwards(nodes: list[_Node], place: int, overlap: Overlap, in_loop: bool) -> int | None:
    """Merge the loop at ``place`` into an earlier one, and give the place of the result."""
    loop, needed, needs = nodes[place], list[_Node](), _Needs()
    for earlier in reversed(range(place)):
        other = nodes[earlier]
        if other.op.blocks and not isinstance(other.op, AxisLoop):
            break
        blocked = _depends(needs, other, overlap)
        if not blocked and _may_merge(other, loop, overlap, in_loop):
            moved = set(needed)
            passed = [node for node in nodes[earlier + 1 : place] if node not in moved]
            other.absorb(loop, overlap)
            nodes[earlier : place + 1] = [*reversed(needed), other, *passed]
            return earlier + len(needed)
        if blocked or _depends(loop, other, overlap):
            needed.append(other)
            needs.add(other)
    return None


def _pairs(first: _Needs, second: _Needs) -> Iterator[tuple[Access, Access]]:
    for memory in first.filed.keys() & second.filed.keys():
        yield from product(first.filed[memory], second.filed[memory])


def _conflicts(first: _Needs, second: _Needs, overlap: Overlap) -> Iterator[tuple[Access, Access]]:
    for a, b in _pairs(first, second):
        if not a.kind == b.kind == "read" and overlap(a.array, b.array):
            known = a.array is b.array and a.index is not None and b.index is not None
            if not (known and never_meet(a.index or (), b.index or ())):
                yield a, b


def _depends(later: _Needs, earlier: _Node, overlap: Overlap) -> bool:
    if not later.uses.isdisjoint(earlier.op.results):
        return True
    if isinstance(earlier.op, Guard):
        return not (isinstance(earlier.op, DeferredGuard) or later.is_harmless)
    if not earlier.filed:
        return False
    return any(not a.kind == b.kind == "add" for a, b in _conflicts(earlier, later, overlap))


def _may_merge(first: _Node, second: _Node, overlap: Overlap, in_loop: bool) -> bool:
    one, two = first.op, second.op
    if not (isinstance(one, AxisLoop) and isinstance(two, AxisLoop)):
        return False
    if affine_of(one.args[1]) != affine_of(two.args[1]) or not second.uses.isdisjoint(one.results):
        return False
    # An innermost loop whose data is cached gains more from vector instructions than from merging.
    flat = [node for node in (first, second) if node.is_flat]
    if flat == [second] and all(x.kind == "write" for xs in second.filed.values() for x in xs):
        return False  # The zeros of a sum would tie the nest that adds to them behind this one.
    if len(flat) == 2 and first.is_serial != second.is_serial:
        return False
    paces = {node.pace for node in flat if not node.is_serial}
    if Pace.COSTLY in paces and (len(flat) == 1 or Pace.SCALAR in paces):
        return False
    must_vectorise = len(flat) == 2 and in_loop and not first.is_serial
    if must_vectorise and any(_splits_rows(a, b) for a, b in _pairs(first, second)):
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
    if first.index is None or second.index is None:
        return False
    pairs = list(zip(first.index, second.index, strict=True))
    while pairs and not any(number.terms for number in pairs[-1]):
        pairs.pop()  # The columns of an unrolled axis lie side by side.
    return any((a - b).value for a, b in pairs)


def _lag(first: Access, second: Access, index: Var, other_index: Var) -> int | None:
    """The dependence distance: how many iterations later ``second`` reaches the same element."""
    if first.array is second.array and first.index is not None and second.index is not None:
        for a, b in zip(first.index, second.index, strict=True):
            gap = (a - b.replace(other_index, Affine.atom(index))).value
            if gap is not None and (pace := a.terms.get(index)):
                return gap // pace if gap % pace == 0 else 0
    return None


def _merge(first: Op, second: Op) -> None:
    assert isinstance(first, AxisLoop) and isinstance(second, AxisLoop)
    second.body.substitute({second.index: first.index})
    first.args += second.initial
    first.body.params += second.carried
    first.body.ops += second.body.ops
    first.body.results += second.updated
    first.results += second.results
    first.serial |= second.serial
    for result in second.results:
        result.op = first
