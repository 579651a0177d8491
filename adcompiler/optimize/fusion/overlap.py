"""Whether two arrays can share memory at one moment, and what each operation touches."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Literal

from adcompiler.analysis.aliases import Aliases, is_exact_view, is_loose, row_of
from adcompiler.ir import ops
from adcompiler.ir.nodes import Function, Op, Operand, Var, producer, variables
from adcompiler.ir.types import List, is_reference
from adcompiler.optimize.fusion.affine import Affine, index_of
from adcompiler.optimize.fusion.nodes import Carve


@dataclass(frozen=True, slots=True)
class Access:
    array: Var
    kind: Literal["read", "write", "add"]
    index: tuple[Affine, ...] | None  # None stands for any element


def accesses(op: Op) -> Iterator[Access]:
    """What an operation of a kernel, with those nested in it, reads and writes."""
    for block in op.blocks:
        for inner in block.ops:
            yield from accesses(inner)
    if isinstance(op, (ops.Load, ops.Write)) and isinstance(op.args[0], Var):
        if isinstance(op, ops.Accumulate):
            yield Access(op.args[0], "add", index_of(op))
        else:
            yield Access(op.args[0], "write" if op.writes else "read", index_of(op))
    elif not (op.blocks or isinstance(op, (ops.ShapeOf, ops.Index, ops.Transpose, Carve))):
        for var in variables(op.args):
            if is_reference(var.type):
                yield Access(var, "read", None)
                if op.writes and var is op.args[0]:
                    yield Access(var, "write", None)


def root_of(reference: Operand) -> Operand:
    while isinstance(reference, Var) and reference.op is not None:
        if not (is_exact_view(reference.op) or is_loose(reference.op)):
            break
        reference = reference.op.args[0]
    return reference


def is_passed_by_value(function: Function, aliases: Aliases, control: Op, array: Var) -> bool:
    """Whether nothing could tell if this branch or loop handed on a copy of ``array`` instead."""
    if aliases.is_outgoing(array):  # The caller may write it, and look under another name.
        results = variables(function.body.results)
        names = [x for x in results if aliases.memory.find(array) in aliases.memory.reachable(x)]
        if aliases.is_incoming(array) or len(names) != 1 or isinstance(names[0].type, List):
            return False
    start = aliases.start[control]
    for write in aliases.writes(array):  # Each must fill a new array that is yet to be handed on.
        maker = producer(root_of(write.args[0]))
        if maker is None or ops.is_control(maker) or row_of(maker):
            return False
        repeats = set(aliases.loops[write]) & set(aliases.loops[control]) - {*aliases.loops[maker]}
        if aliases.start[maker] < start and (aliases.start[write] > start or repeats):
            return False
    return True


class Overlap:
    """``overlap(a, b)``: whether two references in scope together may share memory.

    It is sharper than ``Aliases``. With ``old, new = new, old`` in a loop, both are in one alias
    set, yet they are never the same array. That is proved by induction: suppose that the pair is
    distinct, and check each pair of values that can flow into it.
    """

    def __init__(self, function: Function) -> None:
        self._aliases = Aliases(function)
        self._entangled = {function.body.params[k] for group in function.overlaps for k in group}
        self._order = dict.fromkeys(function.body.params, 0)
        # For each variable that control flow defines: the operation, and what it can be given.
        self._merges: dict[Var, tuple[Op, list[Operand]]] = {}
        self._known: dict[tuple[Operand, Operand], bool] = {}
        for op in function.body.walk():
            self._order.update(dict.fromkeys(op.results, 2 * self._aliases.end[op] + 1))
            for block in op.blocks:
                self._order.update(dict.fromkeys(block.params, 2 * self._aliases.start[op]))
            for source, destination in ops.flows(op):
                self._merges.setdefault(destination, (op, []))[1].append(source)

    def memory_of(self, reference: Operand) -> Hashable:
        """Two references for which this differs never overlap."""
        return self._aliases.memory.find(root_of(reference))

    def __call__(self, first: Operand, second: Operand) -> bool:
        if (first, second) not in self._known:
            self._known[first, second] = self._may_meet(first, second, set())
        return self._known[first, second]

    def _may_meet(self, first: Operand, second: Operand, supposed: set[tuple[Var, Var]]) -> bool:
        first, second = root_of(first), root_of(second)
        if not (isinstance(first, Var) and isinstance(second, Var)):
            return False
        if first is second or not self._aliases.may_overlap(first, second):
            return first is second
        early, late = sorted([first, second], key=self._order.__getitem__)
        if (early, late) in supposed:
            return False
        supposed.add((early, late))
        if isinstance(late.op, (ops.Pop, ops.GetRow)):
            return early.op is not late.op or self._meet_in_a_row(late.op, early, late, supposed)
        if late not in self._merges:
            return early in self._entangled and late in self._entangled
        op, sources = self._merges[late]
        if isinstance(op, ops.Invoke):  # Its sources belong to another call.
            return True
        others: list[Operand] = [early] * len(sources)
        if early in self._merges and self._merges[early][0] is op:
            others = self._merges[early][1]
        return any(self._may_meet(*pair, supposed) for pair in zip(others, sources, strict=True))

    def _meet_in_a_row(self, read: Op, a: Var, b: Var, supposed: set[tuple[Var, Var]]) -> bool:
        """Two columns of one row overlap only if they did when it was appended."""
        maker, writes = producer(read.args[0]), self._aliases.writes(read.args[0])
        if not isinstance(maker, ops.NewList) or maker.args:
            return True
        i, j = (read.results.index(var) + 1 for var in (a, b))
        return any(
            isinstance(op, ops.SetRow) or self._may_meet(op.args[i], op.args[j], supposed)
            for op in writes
            if not isinstance(op, ops.Pop)
        )
