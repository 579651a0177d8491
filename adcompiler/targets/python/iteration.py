"""Unpack arrays and loop over them, as the user did, where typed IR counts and indexes.

if len(y) < 2: raise ...                          a, b = y
if len(y) > 2: raise ...
a = y[0]; b = y[1]

for i in range(len(xs)):                          for x in xs:
    x = xs[i]
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import groupby, takewhile

from adcompiler.analysis.loops import while_branch
from adcompiler.analysis.shapes import Shapes, fixed, size_of
from adcompiler.errors import Origin
from adcompiler.ir import ops
from adcompiler.ir.nodes import (
    ONE,
    ZERO,
    Block,
    Const,
    Function,
    Op,
    Operand,
    Var,
    producer,
)
from adcompiler.ir.types import (
    INT,
    Array,
    List,
    Opaque,
    Shape,
    has_axes,
    is_unranked,
)

_MOST_TARGETS = 6  # in the header of a loop


class Unpack(Op):
    """``array or shape -> items...``, all of them, or else Python's ``ValueError``."""


class Item(Op):
    """``-> row``: the first operation in the body of a ``ForEach``."""

    total = True


class Zip(Op):
    """``arrays or lists... -> iterator``, for the header of a ``ForEach``."""

    total = True


@dataclass(eq=False)
class ForEach(ops.Loop):
    """A loop over the array, list or ``Zip`` that stands in place of its ``stop``."""


def recover_iteration(function: Function, shapes: Shapes) -> None:
    loops = _Loops(function, shapes)
    for block in list(function.body.all_blocks()):
        _unpack(block, shapes)
        _unpack_shapes(block)
        _record_early(block)
        block.ops = [
            new
            for op in block.ops
            for new in (loops.for_each(op) if type(op) is ops.Loop else [op])
        ]


def same_line(first: Origin | None, second: Origin | None) -> bool:
    lines = [[(at.file, at.line) for at in origin or ()] for origin in (first, second)]
    return lines[0] == lines[1]


def is_check(op: Op) -> bool:
    """Whether it is ``if condition: raise``."""
    if not isinstance(op, ops.If) or op.results or op.blocks[1].ops:
        return False
    return any(isinstance(inner, ops.Raise) for inner in op.blocks[0].ops)


# Unpacking


def _measured(length: Operand) -> Operand | None:
    """The ``x`` of ``len(x)``, for an array."""
    extent = producer(length)
    shape = producer(extent.args[0]) if isinstance(extent, ops.Extent) and not extent.axis else None
    return shape.args[0] if isinstance(shape, ops.ShapeOf) else None


def _unpacking_check(op: Op, complaint: str) -> tuple[Operand, Operand] | None:
    """The length and the count that ``op`` compares, if it raises this error of unpacking."""
    error, test = (op.blocks[0].ops[0], producer(op.args[0])) if is_check(op) else (None, None)
    if isinstance(error, ops.Call) and isinstance(test, ops.Map) and len(test.args) == 2:
        if str(error.positional[:1]).startswith(f"('{complaint} values to unpack (expected"):
            return test.args[0], test.args[1]
    return None


def _item_of(op: Op) -> tuple[Operand, Operand] | None:
    """The array and the index of ``array[index]``."""
    if type(op) in (ops.Load, ops.Index) and op.pattern == ("index",):  # type: ignore[attr-defined]
        is_element_view = isinstance(op.result.type, Array) and not has_axes(op.result.type)
        return None if is_element_view or is_unranked(op.args[0].type) else (op.args[0], op.args[1])
    return None


def _unpack(block: Block, shapes: Shapes) -> None:
    """Join the reads of all an array's items, if its length is known or has just been checked."""
    checks: dict[tuple[str, tuple[Operand, Operand] | None], Op] = {}
    for first in [op for op in block.ops if is_check(op) or _item_of(op)]:
        for complaint in "not enough", "too many":
            checks[complaint, _unpacking_check(first, complaint)] = first
        if (item := _item_of(first)) is None or item[1] != ZERO or first not in block.ops:
            continue
        array, place = item[0], block.ops.index(first)
        reads = _reads_from(array, block.ops[place:])
        count, length = Const(len(reads)), shapes[array][0]
        own = [
            op
            for (_, compared), op in checks.items()
            if compared and compared[1] == count and same_line(op.origin, first.origin)
            if (measured := _measured(compared[0])) and shapes[measured][0] == length
        ]
        is_known = size_of(length) == len(reads) and not any(x.result.is_temporary for x in reads)
        if len(reads) > 1 and (is_known or len(own) == 2):
            block.ops[place] = _unpacking(array, reads)
            block.ops = [op for op in block.ops if op not in reads and op not in own]


def _unpack_shapes(block: Block) -> None:
    """``rows, columns = a.shape``, where the user has named every extent."""
    for _, group in groupby(block.ops.copy(), lambda op: isinstance(op, ops.Extent) and op.args[0]):
        reads = [op for op in group if isinstance(op, ops.Extent) and not op.result.is_temporary]
        if len(reads) > 1 and reads[0].args[0].type == Shape(len(reads)):
            if [op.axis for op in reads] == list(range(len(reads))):
                block.ops[block.ops.index(reads[0])] = _unpacking(reads[0].args[0], reads)
                block.ops = [op for op in block.ops if op not in reads]


def _unpacking(whole: Operand, reads: Sequence[Op]) -> Unpack:
    unpack = Unpack([whole], results=[op.result for op in reads], origin=reads[0].origin)
    for result in unpack.results:
        result.op = unpack
    return unpack


def _reads_from(array: Operand, following: list[Op]) -> list[Op]:
    """``array[0]``, ``array[1]`` and so on, with only a derivative's values between them."""
    reads: list[Op] = []
    for op in following:
        if _item_of(op) == (array, Const(len(reads))) and not op.derivative:
            reads.append(op)
        elif op.writes or op.blocks or op.has_effect or not op.derivative:
            break
    return reads


# Loops


def _constant_lists(function: Function) -> set[Operand]:
    """The lists among the parameters that keep their length, which Python's loop relies on."""
    body = function.body
    lists: set[Operand] = {x for x in body.params if isinstance(x.type, List)}
    for block in body.all_blocks():
        lists.difference_update(block.results)
        for op in block.ops:
            lists.difference_update(() if isinstance(op, (ops.GetRow, ops.Length)) else op.args)
    others = {x.type for x in body.params if x not in lists}  # It may be passed a second time.
    return {x for x in lists if x.type not in others}


def step_of(loop: ops.Loop) -> Block:
    branch = while_branch(loop)
    return branch.blocks[0] if branch else loop.body


def _least_of(number: Operand) -> list[Operand]:
    made = producer(number)
    is_least = isinstance(made, ops.Map) and made.function is min
    return [x for arg in made.args for x in _least_of(arg)] if made and is_least else [number]


class _Loops:
    def __init__(self, function: Function, shapes: Shapes) -> None:
        self.uses, self.shapes = Counter(function.body.uses()), shapes
        self.constant = _constant_lists(function)
        # For each tape that gains one row in each step of a loop, what may count those steps.
        self.counts = {
            op.args[0]: [loop.bounds[1], *loop.results]
            for loop in function.body.walk()
            if isinstance(loop, ops.Loop)
            for op in step_of(loop).ops
            if isinstance(op, ops.Append) and isinstance(producer(op.args[0]), ops.NewTape)
        }

    def for_each(self, loop: ops.Loop) -> list[Op]:
        """The loop as a ``ForEach``, if it begins by reading the rows at its index."""
        start, _, step = loop.bounds
        opening = takewhile(lambda x: not (x.writes or x.has_effect or x.blocks), loop.body.ops)
        reads = [op for op in opening if op.args[1:] == [loop.index]]
        reads = self._of_tape(loop, reads) if loop.backwards else self._of_whole(loop, reads)
        if not reads or (start, step) != (ZERO, ONE):
            return [loop]
        rows, header = reads[0].args[0], list[Op]()
        if len(reads) > 1:
            header.append(Zip([op.args[0] for op in reads], results=[rows := Var(Opaque())]))
        item = Item([], results=[x for op in reads for x in op.results])
        loop.body.ops = [item, *(op for op in loop.body.ops if op not in reads)]
        each = ForEach([start, rows, step, *loop.initial], loop.backwards)
        each.blocks, each.results = loop.blocks, loop.results
        each.origin, each.derivative = loop.origin, loop.derivative
        for op in *header, item, each:
            for result in op.results:
                result.op = op
        return [*header, each]

    def _of_tape(self, loop: ops.Loop, reads: list[Op]) -> list[Op]:
        """The read of a short row, if the loop needs its index for nothing else."""
        match reads:
            case [ops.GetRow(args=[tape, _], results=row)] if len(row) <= _MOST_TARGETS:
                is_whole = loop.bounds[1] in self.counts.get(tape, ())
                return reads if is_whole and self.uses[loop.index] == 1 else []
        return []

    def _of_whole(self, loop: ops.Loop, reads: list[Op]) -> list[Op]:
        """The reads from those arrays and lists, the shortest of which ends the loop."""
        lengths = {self._counted_by(x) for x in _least_of(loop.bounds[1])}
        reads = [op for op in reads if self._length_for(op, loop) in lengths - {None}]
        if {self._length_for(op, loop) for op in reads} != lengths:
            return []
        return reads if len(reads) == 1 or all(len(op.results) == 1 for op in reads) else []

    def _counted_by(self, length: Operand) -> Hashable:
        if isinstance(length, Const) and length.type == INT:
            return fixed(length.value)
        made = producer(length)
        if isinstance(made, ops.Extent) and not is_unranked(made.args[0].type):
            return self.shapes[made.args[0]][made.axis]
        return made.args[0] if isinstance(made, ops.Length) else None

    def _length_for(self, read: Op, loop: ops.Loop) -> Hashable:
        rows = read.args[0]
        if isinstance(read, ops.GetRow):
            return rows if rows in self.constant else None
        is_outer = isinstance(rows, Var) and rows not in set(loop.body.definitions())
        is_item = _item_of(read) and is_outer and same_line(read.origin, loop.origin)
        return self.shapes[rows][0] if is_item else None


def _record_early(block: Block) -> None:
    """Append to a tape as soon as the row is known, so that its variables may be assigned again."""
    trailing = takewhile(lambda op: op.derivative and not op.blocks, reversed(block.ops))
    for op in list(trailing)[::-1]:
        is_count = isinstance(op, ops.Map) and op.result.type == INT
        is_taping = isinstance(op, ops.Append) and isinstance(producer(op.args[0]), ops.NewTape)
        if is_count or is_taping or isinstance(op, ops.ShapeOf):
            place = block.ops.index(op)
            del block.ops[place]
            while place and _is_independent(op, block.ops[place - 1]):
                place -= 1
            block.ops.insert(place, op)


def _is_independent(op: Op, earlier: Op) -> bool:
    if isinstance(earlier, (ops.Scoping, Item)) or not set(op.args).isdisjoint(earlier.results):
        return False
    return not (op.writes and op.args[0] in set(Block(ops=[earlier]).uses()))
