"""Write the forward sweep of reverse mode: the program, plus what the reverse sweep will need.

Each active operation gets a ``Record`` of its operands and results, with a copy in place of any
array that may be overwritten later. Storage whose identity is decided at run time, such as an array
in a list, gets its shadow here, so that the shadow follows the same path. Nothing is taped yet:
``saving.py`` does that once it is known what the reverse sweep reads.
"""

from __future__ import annotations

import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TypeGuard

from adcompiler.analysis.activity import Activity
from adcompiler.analysis.aliases import Aliases, is_exact_view, row_of
from adcompiler.analysis.shapes import is_natural
from adcompiler.ir import ops
from adcompiler.ir.builder import columns_of
from adcompiler.ir.nodes import Block, Const, Op, Operand, Undef, Var
from adcompiler.ir.types import Array, List, Type, is_reference
from adcompiler.specialize.numpy.library import refuse_call
from adcompiler.transform import calculus, foreign
from adcompiler.transform.mirroring import Mirror, same_view


@dataclass
class Record:
    """An active operation as the reverse sweep sees it: with arrays as they were at the time.

    ``position`` is the row that a list operation touched, counted from the start, or the number
    of rows that it copied.
    """

    args: list[Operand]
    results: list[Operand] = field(default_factory=list)
    position: Operand | None = None
    pullback: foreign.Pullback | None = None


class Recorder(Mirror):
    """Copies what may be overwritten; dead code removal then drops the copies that nobody reads.

    A shadow list never shrinks, so a row keeps its place and the reverse sweep can run again.
    """

    def __init__(self, aliases: Aliases, activity: Activity) -> None:
        super().__init__(aliases, activity)
        self.records: dict[Op, Record] = {}
        self.snapshots: dict[Operand, Operand] = {}

    def twin_types(self, var: Var) -> list[Type]:
        mirrored = isinstance(var.type, List) or self.aliases.is_joined(var)
        wanted = mirrored and var in self.activity and self.activity.is_storage(var)
        return calculus.shadow_types(var.type) if wanted else []

    def twins_of(self, operand: Operand, types: Sequence[Type]) -> list[Operand]:
        known = self.twins.get(operand) if isinstance(operand, Var) else None
        return known or [Undef(x) for x in types]

    def enter(self, variables: Iterable[Var]) -> None:
        # What only the caller can change needs one copy, however often it is read.
        for var in variables:
            if isinstance(var.type, Array) and var not in self.snapshots:
                if (
                    self.aliases.knows(var)
                    and self.aliases.is_volatile(var)
                    and not self.aliases.is_written(var)
                ):
                    self.snapshots[var] = self._copy(var)

    def _copy(self, array: Var) -> Var:
        copy = self.builder.copy(array)
        copy.name = array.name and f"saved_{array.name}"
        return copy

    def _kept(self, operand: Operand, op: Op) -> Operand:
        if operand in self.snapshots:
            return self.snapshots[operand]
        if isinstance(operand, Var) and isinstance(operand.type, Array):
            if self.aliases.may_be_overwritten(operand, op):
                return self._copy(operand)
        return operand

    def extend(self, op: Op) -> None:
        builder = self.builder
        if not any(x in self.activity for x in (*op.results, *op.args[: op.writes])):
            builder.block.ops.append(op)
            return
        if isinstance(op, (ops.Map, ops.Call)) and not isinstance(op, ops.Assemble):
            if isinstance(reason := calculus.rule_for(op, self.activity.__contains__), str):
                refuse_call(builder, op, reason)
        record = self.records[op] = Record([self._kept(arg, op) for arg in op.args])
        if isinstance(op, (ops.Append, ops.CopyList)):
            record.position = builder.length(op.args[0])
        builder.block.ops.append(op)
        self.enter(op.results)
        record.results = [self._kept(result, op) for result in op.results]
        if isinstance(op, ops.Foreign) and (places := foreign.active_places(op, self.activity)):
            record.pullback = foreign.with_pullback(op, places, record.args)
        if row_of(op) or isinstance(op, ops.CopyList):
            self._list(op, record)
            return
        for result in op.results:
            if self.twin_types(result):
                if is_exact_view(op):
                    twins = [same_view(builder, op, x) for x in self.twins_of(op.args[0], ())]
                else:
                    twins = [calculus.zero(builder, result)]
                self.name_twins(result, twins)

    # Lists

    def _list(self, op: Op, record: Record) -> None:
        builder = self.builder
        if isinstance(op, ops.CopyList):
            self.name_twins(op.result, [self._copied(x) for x in self.twins_of(op.args[0], ())])
            return
        rows, values = row_of(op) or (op.args[0], [])
        columns = columns_of(rows)
        if isinstance(op, ops.NewList):
            types = calculus.shadow_types(rows.type)
            self.name_twins(op.result, [builder.value(ops.NewList([]), x) for x in types])
        elif isinstance(op, ops.Pop):
            record.position = builder.length(rows)
        elif not isinstance(op, ops.Append):
            index = op.args[1]
            counters = [x.index for x in self.aliases.loops[op] if _counts_up(x)]
            is_absolute = is_natural(index) or index in counters
            record.position = (
                index if is_absolute else builder.map(operator.mod, index, builder.length(rows))
            )
        groups = calculus.by_column(columns, self.twins_of(rows, ()))
        for place, value in enumerate(values):
            if shadows := groups[place % len(columns)]:
                self._row(op, record.position, value, shadows)

    def _row(
        self, op: Op, position: Operand | None, value: Operand, shadows: list[Operand]
    ) -> None:
        builder, types = self.builder, [columns_of(shadow)[0] for shadow in shadows]
        if isinstance(op, (ops.GetRow, ops.Pop)):
            assert position is not None and isinstance(value, Var)
            if is_reference(value.type) and value in self.activity:
                self.name_twins(value, [builder.get_row(x, position)[0] for x in shadows])
            return
        twins = self.twins_of(value, types) if is_reference(value.type) else [Const(0.0)]
        shrinks = op.writes and any(isinstance(x, ops.Pop) for x in self.aliases.writes(op.args[0]))
        for shadow, twin in zip(shadows, twins, strict=True):
            if isinstance(op, ops.SetRow):
                if position is not None and is_reference(value.type):
                    builder.set_row(shadow, position, [twin])
            elif position is None or not shrinks:
                builder.append(shadow, [twin])
            else:
                grow, reuse = Block(), Block()
                with builder.inside(grow):
                    builder.append(shadow, [twin])
                if is_reference(value.type):
                    with builder.inside(reuse):
                        builder.set_row(shadow, position, [twin])
                builder.branch(
                    builder.map(operator.eq, position, builder.length(shadow)), grow, reuse
                )

    def _copied(self, shadow: Operand) -> Operand:
        builder = self.builder
        if is_reference(columns_of(shadow)[0]):
            return builder.value(ops.CopyList([shadow]), shadow.type)
        zeros = builder.value(ops.NewList([]), shadow.type)
        with builder.for_each(builder.length(shadow)):
            builder.append(zeros, [Const(0.0)])
        return zeros


def _counts_up(op: Op) -> TypeGuard[ops.Loop]:
    """Whether it is a loop whose index is never negative."""
    return isinstance(op, ops.Loop) and is_natural(op.bounds[0]) and is_natural(op.bounds[2])
