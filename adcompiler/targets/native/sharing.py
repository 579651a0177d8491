"""Lists that both kernels and Python use, such as a tape that one kernel fills and another reads.

Python holds each as a ``launching.Tape``, which packs its rows into flat buffers for a kernel and
unpacks them on demand. Packing copies arrays, so ``Sharing`` allows it only if all who can reach
them are known only to read.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import Any

from adcompiler.analysis.aliases import Aliases
from adcompiler.ir import ops
from adcompiler.ir.builder import Builder, columns_of
from adcompiler.ir.nodes import Block, Function, Op, Operand, Var, producer, substituted, variables
from adcompiler.ir.templates import HOLE
from adcompiler.ir.types import PYTHON_SCALARS, Array, List, Scalar, Shape, Type, is_differentiable
from adcompiler.targets.native import launching
from adcompiler.targets.native.tapes import LIST_OPS, Usage, fits_buffer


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


def copy_joined_lists(function: Function) -> None:
    """A kernel cannot choose among lists that it shares, so it gets its own of those only read."""
    aliases, body = Aliases(function), function.body
    joined = {x for op in body.walk() for pair in ops.flows(op) for x in pair}
    fetched = [x for op in body.ops if isinstance(op, ops.Fetch) for x in op.results]
    if any(isinstance(op, (ops.Foreign, ops.ForeignPullback)) for op in body.walk()):
        return
    for rows in (*body.params, *fetched):
        if not (rows in joined and isinstance(rows.type, List)):
            continue
        is_flat = all(isinstance(column, Scalar) for column in rows.type.columns)
        # A list of floats alone may hold cotangents, which are written under other names.
        if not is_flat or all(map(is_differentiable, rows.type.columns)):
            continue
        if aliases.holds_written(rows) or aliases.is_outgoing(rows):
            continue
        first = next(k for k, op in enumerate(body.ops) if rows in Block(ops=[op]).uses())
        builder = Builder(derivative=True)
        own = builder.value(ops.NewList([]), rows.type)
        with builder.for_each(builder.length(rows)) as index:
            builder.append(own, builder.get_row(rows, index))
        for op in body.walk():
            op.args = substituted(op.args, {rows: own})
            for block in op.blocks:
                block.results = substituted(block.results, {rows: own})
        body.ops[first:first] = builder.block.ops


def origin_of(rows: Operand) -> Operand:
    while isinstance(op := producer(rows), ops.CopyList):
        rows = op.args[0]
    return rows


class Sharing:
    """``taker`` is the next function of the module, which may be handed this one's tapes.

    ``received`` holds the types of the tapes that this one is handed.
    """

    def __init__(
        self, function: Function, taker: Function | None, received: Collection[Type]
    ) -> None:
        self.function, self.aliases, self.received = function, Aliases(function), received
        self.usage = Usage(function, self.aliases)
        self._joined = {x for op in function.body.walk() for pair in ops.flows(op) for x in pair}
        foreign = ops.Foreign, ops.ForeignPullback  # These may write what they can reach.
        self._calls_rules = any(isinstance(op, foreign) for op in function.body.walk())
        self._handed = _handed_tapes(function, taker) if taker else set()

    def is_shareable(self, rows: Var) -> bool:
        origin = origin_of(rows)
        if not isinstance(origin, Var) or not all(map(_is_flat, columns_of(rows))):
            return False
        is_given = origin in self.function.body.params
        is_outside = is_given or isinstance(origin.op, ops.Fetch)
        if not (is_outside or isinstance(origin.op, ops.NewList)):
            return False
        if is_outside and any(op and op.writes for op in self.usage.users[origin]):
            return False
        # Packing copies arrays, which is sound only if all who can reach them are known to read.
        is_known = isinstance(origin.op, ops.NewTape) and not self.aliases.is_outgoing(origin)
        is_known = is_known or origin in self._handed or (is_given and rows.type in self.received)
        is_known = is_known or (is_outside and self._is_only_read(origin))
        if not is_known and any(isinstance(column, Array) for column in columns_of(rows)):
            return False
        family = self._family(origin)
        if any(var in self._joined or self.aliases.is_listed(var) for var in family):
            return False
        return all(self._allows(op) for var in family for op in self.usage.users[var] if op)

    def _is_only_read(self, rows: Var) -> bool:
        aliases = self.aliases
        leaves = any(map(aliases.is_outgoing, aliases.memory.reachable(rows)))
        return not (leaves or aliases.holds_written(rows) or self._calls_rules)

    def _family(self, rows: Var) -> list[Var]:
        copies = [op.result for op in self.usage.users[rows] if isinstance(op, ops.CopyList)]
        return [rows, *(var for copy in copies for var in self._family(copy))]

    def _allows(self, op: Op) -> bool:
        if isinstance(op, ops.Append):
            return all(self.usage.is_value(op, k) for k in range(len(op.args) - 1))
        if isinstance(op, (ops.Pop, ops.GetRow)):
            return not any(map(self.aliases.is_written, op.results))
        if isinstance(op, ops.SetRow):
            return all(isinstance(column, Scalar) for column in columns_of(op.args[0]))
        return True

    def convert(self, shared: Iterable[Var]) -> set[Type]:
        """Make tapes of the lists, and give the types of those that are handed on as they are."""
        origins = dict.fromkeys(variables(map(origin_of, shared)))
        families = [self._family(origin) for origin in origins]
        for origin, family in zip(origins, families, strict=True):
            self._wrap(origin)
            for block in self.function.body.all_blocks():
                self._unwrap_foreign_uses(block, family, origin in self._handed)
        return {origin.type for origin in origins if origin in self._handed}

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


def _handed_tapes(giver: Function, taker: Function) -> set[Var]:
    """The tapes among the last results of one function that are the first parameters of the next.

    One whose arrays the taker may write, under any name, is left out: those are shadows.
    """
    results, params = giver.body.results, taker.body.params
    tails = (results[start:] for start in range(len(results)))
    fitting = (x for x in tails if [y.type for y in x] == [y.type for y in params[: len(x)]])
    aliases = Aliases(taker)
    return {
        tape
        for tape, param in zip(next(fitting, []), params, strict=False)
        if isinstance(tape, Var) and isinstance(tape.op, ops.NewTape) and results.count(tape) == 1
        if not any(map(aliases.writes, aliases.memory.arrays_in(param)))
    }


def _is_flat(column: Type) -> bool:
    if isinstance(column, Array):
        return fits_buffer(column)
    return isinstance(column, (Scalar, Shape))


def _kind(column: Type) -> Any:
    """How ``Tape`` describes a column."""
    if isinstance(column, Scalar):
        return next((k for k, x in PYTHON_SCALARS.items() if x == column), column.dtype.type)
    assert isinstance(column, (Array, Shape))
    return column.dtype.type if isinstance(column, Array) else tuple, column.rank
