"""Whether the steps of a loop are independent, and which of its values differ from step to step.

Steps may share three things, none of which lets one step see what another did:

- a carried variable that is only added to;
- an outer array that is only added to, or of which each step touches its own row, ``a[i + k]``;
- an outer list that each step appends one row to.

Anything else raises UntypableError.
"""

from __future__ import annotations

import operator
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from typing import NoReturn

import numpy as np

from adcompiler.analysis.aliases import Aliases, row_of
from adcompiler.errors import UntypableError
from adcompiler.ir import ops
from adcompiler.ir.nodes import Block, Const, Function, Op, Operand, Var, producer, variables
from adcompiler.ir.types import INT, Array, List, Numeric, dtype_of, is_reference

ADDING, SUBTRACTING = (operator.add, np.add), (operator.sub, np.subtract)
_SEES_NO_NUMBERS = ops.ShapeOf, ops.Allocate, ops.Length


def decline(reason: str) -> NoReturn:
    raise UntypableError(reason)


def unnamed(operand: Operand) -> Operand:
    """The value under whatever names it has been given."""
    while type(op := producer(operand)) is ops.Bind:
        operand = op.args[0]
    return operand


def offset_from(index: Var, operand: object) -> int | None:
    """``k``, if the operand is ``index + k`` for a constant ``k``."""
    if not isinstance(operand, Var):
        return None
    if (plain := unnamed(operand)) is index:
        return 0
    op = producer(plain)
    if isinstance(op, ops.Map) and op.function in (operator.add, operator.sub):
        first, k = op.args
        if (
            isinstance(k, Const)
            and k.type == INT
            and (base := offset_from(index, first)) is not None
        ):
            return int(op.function(base, k.value))
    return None


class Independence:
    """Of ``body``, a copy of a loop's. ``value in independence`` if it differs.

    ``own_rows`` are the accesses that are right only if no two steps reach the same row.
    """

    def __init__(self, body: Block, whole: Aliases) -> None:
        self.body, self.index, self._whole = body, body.params[0], whole
        self.outer = set(body.free_variables())
        self._uses = Counter(body.uses())
        self._require_plain()
        self._require_sums()
        closed = Block([*self.outer, *body.params], body.ops)
        self._aliases = Aliases(Function("step", closed))
        self.appends: list[ops.Append] = []
        self.own_rows: list[tuple[Operand, int, int]] = []  # An array, an axis and an offset.
        for shared in self.outer:
            if is_reference(shared.type):
                self._require_unseen(shared)
        self._differing: set[Hashable] = {self.index}
        self._spread()

    def __contains__(self, operand: object) -> bool:
        return isinstance(operand, Var) and self._node(operand) in self._differing

    def has_column(self, rows: Operand, column: int) -> bool:
        return (self._aliases.memory.find(rows), column) in self._differing

    def is_scratch(self, operand: Operand) -> bool:
        """Whether it is memory that a step makes and then writes, so that each needs its own."""
        memory = self._aliases.memory
        is_outer = any(memory.find(x) is memory.find(operand) for x in self.outer)
        return is_reference(operand.type) and self._aliases.is_written(operand) and not is_outer

    def sharers(self, array: Operand) -> list[Var]:
        return self._aliases.sharers(array)

    def may_change(self, array: Operand) -> bool:
        """Whether anything, in the loop or not, writes it."""
        sharers = self._aliases.sharers(array)
        return self._aliases.is_written(array) or any(map(self._whole.is_written, sharers))

    # What the steps share

    def _require_plain(self) -> None:
        for op in self.body.walk():
            has_effect = op.has_effect and not isinstance(op, ops.Raise)
            if has_effect or isinstance(op, (ops.Draw, ops.Invoke, ops.Define)):
                decline("a step has an effect, or calls a local function")

    def _require_sums(self) -> None:
        for total, updated in zip(self.body.params[1:], self.body.results[1:], strict=True):
            if not isinstance(total.type, Numeric) or dtype_of(total.type).kind == "b":
                decline("it carries something that is no sum")
            partial_sums: set[Operand] = {total}
            self._follow_sum(self.body, partial_sums)
            if updated not in partial_sums or any(
                x in partial_sums for x in self.body.results[1:] if x is not updated
            ):
                decline("it carries something that is no sum")
        if len(set(self.body.results[1:])) < len(self.body.results[1:]):
            decline("it carries something that is no sum")

    def _follow_sum(self, block: Block, sums: set[Operand]) -> None:
        """Add each value that is the total plus something. Nothing else may read one."""
        for op in block.ops:
            places = [k for k, arg in enumerate(op.args) if arg in sums]
            if isinstance(op, ops.Loop):
                sums.update(op.carried[k - 3] for k in places if k >= 3)
            for inner in op.blocks:
                self._follow_sum(inner, sums)
            if op.blocks:
                reached = {new for old, new in ops.flows(op) if old in sums}
                is_whole = all(old in sums for old, new in ops.flows(op) if new in reached)
                is_sum = is_whole and all(k >= 3 for k in places)
                sums.update(reached)
            elif not places:
                continue
            elif isinstance(op, ops.Map):
                is_first = op.function in SUBTRACTING and places == [0]
                is_sum = is_first or (op.function in ADDING and len(places) == 1)
                sums.add(op.result)
            else:
                is_sum = type(op) is ops.Bind
                sums.update(op.results)
            if not is_sum:
                decline("a step reads a total")

    def _require_unseen(self, shared: Var) -> None:
        """No step may see what another has written to this outer array or list."""
        if not self._aliases.holds_written(shared):
            return
        memory, others = self._whole.memory, self.outer - {shared}
        if any(memory.find(shared) in memory.reachable(x) for x in others):
            decline("it writes memory that has two names")
        users = [op for op in self.body.walk() if shared in op.args]
        if len(users) != self._uses[shared]:
            decline("it hands on memory that it writes")
        if isinstance(shared.type, List):
            if not (
                len(users) == 1 and isinstance(users[0], ops.Append) and users[0] in self.body.ops
            ):
                decline("it does more with a list than to append one row")
            self.appends.append(users[0])
            return
        users = [op for op in users if not isinstance(op, _SEES_NO_NUMBERS)]
        if any(
            op.args[0] is not shared or not isinstance(op, (ops.Load, ops.Write)) for op in users
        ):
            decline("it reads an array that it writes")
        if not all(isinstance(op, ops.Accumulate) for op in users):
            own = set.intersection(*(set(self._own_rows(op)) for op in users))
            if not own:
                decline("two steps may reach one element")
            self.own_rows.append((shared, *min(own)))

    def _own_rows(self, op: Op) -> Iterator[tuple[int, int]]:
        assert isinstance(op, ops.Keyed)
        if not ops.is_advanced(op.key):
            for axis, item in enumerate(x for x in op.key if x is not None):
                if (offset := offset_from(self.index, item)) is not None:
                    yield axis, offset

    # What differs

    def _node(self, var: Var) -> Hashable:
        return self._aliases.memory.find(var) if var in self._scratch else var

    def _spread(self) -> None:
        """All that is computed from the index differs, and so does all scratch memory."""
        made = [var for block in self.body.all_blocks() for var in block.definitions()]
        self._scratch = {x for x in made if isinstance(x.type, Array) and self.is_scratch(x)}
        self._differing.update(map(self._node, self._scratch))
        onward: dict[Hashable, list[Hashable]] = defaultdict(list)
        for op in self.body.walk():
            for source, destination in self._dependences(op):
                onward[source].append(destination)
        pending = list(self._differing)
        while pending:
            new = set(onward.pop(pending.pop(), ())) - self._differing
            self._differing |= new
            pending += new

    def _dependences(self, op: Op) -> Iterator[tuple[Hashable, Hashable]]:
        node, results = self._node, list(map(self._node, op.results))
        if found := row_of(op):
            rows, values = found
            assert isinstance(rows.type, List)
            if any(isinstance(column, List) for column in rows.type.columns):
                decline("it has a list of lists")
            for place, value in enumerate(values):
                column = self._aliases.memory.find(rows), place % len(rows.type.columns)
                if isinstance(value, Var) and rows not in self.outer:
                    yield (column, node(value)) if value.op is op else (node(value), column)
        elif op.blocks:
            yield from ((node(x), node(y)) for x, y in ops.flows(op) if isinstance(x, Var))
            for condition in variables(op.args[:1]) if isinstance(op, ops.If) else ():
                yield from ((node(condition), result) for result in results)
        elif not isinstance(op, (ops.ShapeOf, ops.Length)):
            args = op.args[1:] if isinstance(op, ops.Allocate) else op.args
            yield from ((node(x), result) for x in variables(args) for result in results)
