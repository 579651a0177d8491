"""Lists that both kernels and Python use. Python holds each as a ``launching.Tape``."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np

from adcompiler.analysis.aliases import Aliases
from adcompiler.ir import ops
from adcompiler.ir.builder import Builder, columns_of
from adcompiler.ir.nodes import Block, Function, Op, Operand, Var, producer, variables
from adcompiler.ir.templates import HOLE
from adcompiler.ir.types import PYTHON_SCALARS, Array, Scalar, Shape, Type
from adcompiler.targets.native import launching
from adcompiler.targets.native.tapes import LIST_OPS, Usage


def delay_lists(function: Function) -> None:
    """Create each list just before its first use, so that one kernel is likelier to hold it."""
    waiting: dict[Var, Op] = {}
    statements, function.body.ops = function.body.ops, []
    for op in statements:
        if isinstance(op, ops.NewList) and not op.args:
            waiting[op.result] = op
            continue
        used = Block(ops=[op]).uses() if waiting else ()
        function.body.ops += [*(waiting.pop(var) for var in used if var in waiting), op]
    function.body.ops += waiting.values()


def origin_of(rows: Operand) -> Operand:
    while isinstance(op := producer(rows), ops.CopyList):
        rows = op.args[0]
    return rows


class Sharing:
    """``received`` holds the types of the tapes that another function of the module packs."""

    def __init__(self, function: Function, aliases: Aliases, received: Collection[Type]) -> None:
        self.function, self.aliases, self.received = function, aliases, received
        self.usage = Usage(function, aliases)
        self._joined = {x for op in function.body.walk() for pair in ops.flows(op) for x in pair}

    def is_shareable(self, rows: Var) -> bool:
        origin = origin_of(rows)
        if not isinstance(origin, Var) or not all(map(_is_flat, columns_of(rows))):
            return False
        is_given = origin in self.function.body.params
        if not (is_given or isinstance(origin.op, ops.NewList)):
            return False
        holds_arrays = any(isinstance(column, Array) for column in columns_of(rows))
        is_tape = rows.type in self.received if is_given else isinstance(origin.op, ops.NewTape)
        if holds_arrays and not is_tape:
            return False
        if is_given and any(op and op.writes for op in self.usage.users[origin]):
            return False
        family = self._family(origin)
        if any(var in self._joined or self.aliases.is_listed(var) for var in family):
            return False
        return all(self._allows(op) for var in family for op in self.usage.users[var] if op)

    def _family(self, rows: Var) -> list[Var]:
        copies = [op.result for op in self.usage.users[rows] if isinstance(op, ops.CopyList)]
        return [rows, *(var for copy in copies for var in self._family(copy))]

    def _allows(self, op: Op) -> bool:
        if isinstance(op, ops.Append):
            # A new array may be a shadow, which only the function that takes the tape writes.
            is_new = any(isinstance(producer(value), ops.Allocate) for value in op.args[1:])
            return not is_new and all(self.usage.is_value(op, k) for k in range(len(op.args) - 1))
        if isinstance(op, (ops.Pop, ops.GetRow)):
            return not any(map(self.aliases.is_written, op.results))
        return not isinstance(op, ops.SetRow)

    def convert(self, shared: Iterable[Var], taker: Function | None) -> set[Type]:
        """Make tapes of the lists, and give the types of those handed to ``taker`` as they are."""
        body, handed = self.function.body, set[Type]()
        passed = _passed_on(body.results, taker.body.params) if taker else set()
        for origin in dict.fromkeys(variables(map(origin_of, shared))):
            family = self._family(origin)
            may_leave = origin in passed and isinstance(origin.op, ops.NewTape)
            handed.update([origin.type] if may_leave else [])
            self._wrap(origin)
            for block in body.all_blocks():
                self._unwrap_foreign_uses(block, family, may_leave)
        return handed

    def _wrap(self, rows: Var) -> None:
        """Let ``rows`` name a tape, made from the list that it named."""
        plain = Var(rows.type, rows.name, rows.op)
        wrap = ops.Call([plain], launching.as_tape, (tuple(map(_kind, columns_of(rows))), HOLE))
        wrap.results, wrap.derivative = [rows], True
        if rows.op is None:
            block, place = self.function.body, 0
            block.params[block.params.index(rows)] = plain
        else:
            block = next(x for x in self.function.body.all_blocks() if rows.op in x.ops)
            place, rows.op.results, plain.name = block.ops.index(rows.op) + 1, [plain], None
        block.ops.insert(place, wrap)
        rows.op = wrap

    def _unwrap_foreign_uses(self, block: Block, family: list[Var], may_leave: bool) -> None:
        builder = Builder(derivative=True)

        def unwrapped(operands: list[Operand]) -> list[Operand]:
            return [
                builder.value(ops.Call([x], launching.rows_of, effect=True), x.type)
                if x in family
                else x
                for x in operands
            ]

        for op in block.ops:
            is_launch = isinstance(op, ops.Call) and op.function is launching.launch
            if not (is_launch or isinstance(op, LIST_OPS)):
                op.args = unwrapped(op.args)
            builder.block.ops.append(op)
        block.results = block.results if may_leave else unwrapped(block.results)
        block.ops = builder.block.ops


def _passed_on(results: Sequence[Operand], params: Sequence[Var]) -> set[Operand]:
    """The last results, if they are the first parameters of the next function and nothing else."""
    for start in range(len(results)):
        if [x.type for x in results[start:]] == [x.type for x in params[: len(results) - start]]:
            return set(results[start:]) - set(results[:start])
    return set()


def _is_flat(column: Type) -> bool:
    if isinstance(column, Array):
        return column.dtype == np.float64 and column.rank > 0
    return isinstance(column, (Scalar, Shape))


def _kind(column: Type) -> Any:
    """How ``Tape`` describes a column."""
    if isinstance(column, Scalar):
        return next((k for k, x in PYTHON_SCALARS.items() if x == column), column.dtype.type)
    assert isinstance(column, (Array, Shape))
    return np.ndarray if isinstance(column, Array) else tuple, column.rank
