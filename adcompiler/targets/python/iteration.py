"""Unpack arrays and loop over them, as the user did, where typed IR counts and indexes.

if len(y) < 2: raise ...                          a, b = y
if len(y) > 2: raise ...
a = y[0]; b = y[1]

for i in range(len(xs)):                          for x in xs:
    x = xs[i]
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby, takewhile

from adcompiler.analysis.shapes import Shapes, size_of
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
    producer,
)
from adcompiler.ir.types import (
    INT,
    Array,
    List,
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


@dataclass(eq=False)
class ForEach(ops.Loop):
    """A loop over the array or list that stands in place of its ``stop``."""


def recover_iteration(function: Function, shapes: Shapes) -> None:
    loops = _Loops(function)
    for block in list(function.body.all_blocks()):
        _unpack(block, shapes)
        _unpack_shapes(block)
        _record_early(block)
        block.ops = [loops.for_each(op) if type(op) is ops.Loop else op for op in block.ops]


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


class _Loops:
    def __init__(self, function: Function) -> None:
        self.uses = Counter(function.body.uses())
        self.constant = _constant_lists(function)
        # For each tape that gains one row in each step of a loop, what may count those steps.
        self.counts = {
            op.args[0]: [loop.bounds[1], *loop.results]
            for loop in function.body.walk()
            if isinstance(loop, ops.Loop)
            for op in loop.body.ops
            if isinstance(op, ops.Append) and isinstance(producer(op.args[0]), ops.NewTape)
        }

    def for_each(self, loop: ops.Loop) -> ops.Loop:
        """The loop as a ``ForEach``, if it begins by reading the row at its index."""
        start, _, step = loop.bounds
        acting = (x for x in loop.body.ops if loop.index in x.args or x.writes or x.has_effect)
        first = next(acting, None)
        if first is None or (start, step) != (ZERO, ONE) or first.args[1:] != [loop.index]:
            return loop
        before = loop.body.ops[: loop.body.ops.index(first)]
        if any(op.blocks for op in before) or not self._reads_every_row(loop, first):
            return loop
        item = Item([], results=first.results)
        loop.body.ops = [item, *(op for op in loop.body.ops if op is not first)]
        each = ForEach([start, first.args[0], step, *loop.initial], loop.backwards)
        each.blocks, each.results = loop.blocks, loop.results
        each.origin, each.derivative = loop.origin, loop.derivative
        for op in item, each:
            for result in op.results:
                result.op = op
        return each

    def _reads_every_row(self, loop: ops.Loop, read: Op) -> bool:
        rows, stop = read.args[0], loop.bounds[1]
        if not isinstance(read, ops.GetRow):
            is_whole = _item_of(read) and _measured(stop) is rows and not loop.backwards
            return bool(is_whole) and same_line(read.origin, loop.origin)
        if loop.backwards:
            is_brief = self.uses[loop.index] == 1 and len(read.results) <= _MOST_TARGETS
            return is_brief and stop in self.counts.get(rows, ())
        length = producer(stop)
        if not (isinstance(length, ops.Length) and length.args == [rows]):
            return False
        return rows in self.constant


def _record_early(block: Block) -> None:
    """Append to a tape as soon as the row is known, so that its variables may be assigned again."""
    trailing = takewhile(lambda op: op.derivative and not op.blocks, reversed(block.ops))
    for op in list(trailing)[::-1] if block.params else ():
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
