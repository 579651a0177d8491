"""Alias analysis: which references may name the same memory, and when that memory is written.

It is flow-insensitive and works by unification, in Steensgaard's manner. A view joins the set of
its base, the result of a branch or loop joins those of its sources, and an array in a list joins
that of the list's column. After ``b = a[1:]`` and ``c = b if p else d``, all four are in one set.

Operations are also numbered in program order (``start``, ``end``), so that a pass can ask whether a
set is written between two positions, or how long a variable is live. The results are valid only
until the function changes. The body of a local function counts as a loop, and each call of it as a
use of the outer variables that it uses, and as a write of the outer memory that it writes.
"""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from functools import cached_property

from adcompiler.ir import ops
from adcompiler.ir.functions import calls_in, captured_by, reached_from
from adcompiler.ir.nodes import Block, Function, Op, Operand, Var, variables
from adcompiler.ir.types import Array, List, is_reference

Repeated = ops.Loop | ops.Define


def is_loose(op: Op | None) -> bool:
    """Whether the result is a *loose* view: one that may be a copy, or may repeat elements.

    An example is a reshape of an array that is not known to be contiguous. The same operation on a
    shadow need not share memory in the same way.
    """
    if isinstance(op, ops.View):
        return not op.is_exact
    return isinstance(op, (ops.SumTo, ops.Detach)) or (isinstance(op, ops.Call) and op.may_alias)


def is_exact_view(op: Op | None) -> bool:
    return type(op) is ops.Bind or (isinstance(op, ops.View) and op.is_exact)


def row_of(op: Op) -> tuple[Operand, list[Operand]] | None:
    """The list that ``op`` reads or writes, and the values of the rows involved."""
    if isinstance(op, (ops.GetRow, ops.Pop)):
        return op.args[0], list(op.results)
    if isinstance(op, (ops.Append, ops.SetRow)):
        return op.args[0], op.args[1 + isinstance(op, ops.SetRow) :]
    return (op.result, op.args) if isinstance(op, ops.NewList) else None


def _bases(var: Var) -> list[Var]:
    """The variable, what it is a view of, and so on to the root."""
    found = [var]
    while (op := found[-1].op) and (is_exact_view(op) or is_loose(op)):
        if not isinstance(op.args[0], Var):
            break
        found.append(op.args[0])
    return found


class Partition:
    """Union-find over references. Uniting two lists unites their contents, column by column."""

    def __init__(self) -> None:
        self._parent: dict[Hashable, Hashable] = {}
        self._contents: dict[Hashable, list[Hashable]] = {}

    def find(self, item: Hashable) -> Hashable:
        if item not in self._parent:
            return item
        root = item
        while root in self._parent:
            root = self._parent[root]
        while item is not root:
            self._parent[item], item = root, self._parent[item]
        return root

    def contents(self, rows: Hashable, width: int) -> list[Hashable]:
        return self._contents.setdefault(self.find(rows), [object() for _ in range(width)])

    def unite(self, first: Hashable, second: Hashable) -> None:
        first, second = self.find(first), self.find(second)
        if first is not second:
            self._parent[second] = first
            if (moved := self._contents.pop(second, None)) is not None:
                for kept, column in zip(self.contents(first, len(moved)), moved, strict=True):
                    self.unite(kept, column)

    def arrays_in(self, var: Var) -> list[Hashable]:
        return list(self.reachable(var))[not isinstance(var.type, Array) :]

    def reachable(self, var: Var) -> Iterator[Hashable]:
        """The sets of ``var`` and of every reference that it holds."""
        return (found for found, _ in self._reachable_with_types(var))

    def unite_all(self, references: Iterable[Var]) -> None:
        """Put all arrays among them or in them in one set, and likewise the lists of each type."""
        first: dict[object, Hashable] = {}
        for var in references:
            for found, type_ in list(self._reachable_with_types(var)):
                self.unite(
                    first.setdefault(type_ if isinstance(type_, List) else Array, found), found
                )

    def _reachable_with_types(self, var: Var) -> Iterator[tuple[Hashable, object]]:
        pending: list[tuple[Hashable, object]] = [(var, var.type)]
        while pending:
            item, type_ = pending.pop()
            yield self.find(item), type_
            if isinstance(type_, List):
                columns = zip(self.contents(item, len(type_.columns)), type_.columns, strict=True)
                pending += [(node, column) for node, column in columns if is_reference(column)]


class Aliases:
    """The alias sets of one function.

    ``memory`` groups whatever may overlap. ``storage`` is finer: it follows only exact views, so
    the same views of a shadow overlap in the same way. With ``volatile``, the caller may write
    parameters and results before the reverse sweep runs, as it may between ``vjp`` and the
    pullback.
    """

    def __init__(self, function: Function, volatile: bool = False) -> None:
        self.memory, self.storage = Partition(), Partition()
        self.start: dict[Op, int] = {}
        self.end: dict[Op, int] = {}
        self.loops: dict[Op, tuple[Repeated, ...]] = {}
        self._volatile = volatile
        self._merged: list[Var] = []
        self._listed: list[Var] = []
        self._defined: dict[Var, int] = {}
        self._last_use: dict[Var, int] = {}
        self._clock = 0
        self._visit(function.body, ())
        self.calls = calls_in(self.start)

        params = [var for var in function.body.params if is_reference(var.type)]
        for group in function.overlaps:
            for sets in self.memory, self.storage:
                sets.unite_all(function.body.params[place] for place in group)
        arrays = [var for var in params if isinstance(var.type, Array)]
        self._separate_params = set() if function.overlaps else set(arrays)
        self._summarize(function, params)
        self._written_by_calls: dict[Hashable, list[int]] = defaultdict(list)
        for callee, sites in self.calls.items():
            self._summarize_calls(callee, [self.start[site] for site in sites])

    def _summarize(self, function: Function, params: list[Var]) -> None:
        entering, leaving = list(params), list(variables(function.body.results))
        self._writes: dict[Hashable, list[Op]] = defaultdict(list)
        self._stored: set[Hashable] = set()
        for op in self.start:
            if op.writes:
                self._writes[self.memory.find(op.args[0])].append(op)
                self._stored.add(self.storage.find(op.args[0]))
            elif isinstance(op, ops.Fetch):  # It is part of an argument.
                entering += op.results
            elif isinstance(op, ops.Residual):
                entering += op.results
                leaving += variables(op.args)
            elif op.has_effect or isinstance(op, ops.Pack):
                leaving += variables(op.args)
                leaving += variables(x for block in op.blocks for x in block.results)
        self._incoming = {found for var in entering for found in self.memory.reachable(var)}
        self._outgoing = {found for var in leaving for found in self.memory.reachable(var)}
        self._in_lists = {self.storage.find(var) for var in self._listed}
        self._joined = self._in_lists | {self.storage.find(var) for var in self._merged}

    def _summarize_calls(self, callee: ops.Define, positions: list[int]) -> None:
        captured = captured_by(callee)
        for var in captured:
            self._last_use[var] = max(self._last_use.get(var, 0), *positions)
        given = [var for var in (*callee.body.params, *captured) if is_reference(var.type)]
        bodies = [x.body for x in (callee, *reached_from(callee))] if given else []
        written = {
            self.memory.find(op.args[0]) for body in bodies for op in body.walk() if op.writes
        }
        for memory in written.intersection(x for var in given for x in self.memory.reachable(var)):
            self._written_by_calls[memory] += positions

    @cached_property
    def _spans(self) -> list[tuple[int, int]]:
        return [(at, self.end[op]) for op, at in self.start.items() if isinstance(op, Repeated)]

    @cached_property
    def _members(self) -> dict[Hashable, list[Var]]:
        """The variables of each set of memory, in the order of their definitions."""
        members = defaultdict(list)
        for var in self._defined:
            members[self.memory.find(var)].append(var)
        return members

    def _visit(self, block: Block, loops: tuple[Repeated, ...]) -> None:
        """Number the operations and unite their references. This is hot: most passes begin so."""
        defined, last_use = self._defined, self._last_use
        defined.update(dict.fromkeys(block.params, self._clock))
        for op in block.ops:
            self.start[op] = self._clock = self._clock + 1
            self.loops[op], has_references = loops, False
            for arg in op.args:
                if isinstance(arg, Var):
                    last_use[arg] = self._clock
            for nested in op.blocks:
                self._visit(nested, (*loops, op) if isinstance(op, Repeated) else loops)
            self.end[op] = self._clock
            for result in op.results:
                defined[result] = self._clock
                has_references |= is_reference(result.type)
            if has_references or op.blocks or isinstance(op, (ops.Append, ops.SetRow, ops.Invoke)):
                self._connect(op)
        self._clock += 1
        last_use.update(dict.fromkeys(variables(block.results), self._clock))

    def _connect(self, op: Op) -> None:
        def unite(first: Hashable, second: Hashable) -> None:
            self.memory.unite(first, second)
            self.storage.unite(first, second)

        flows = list(ops.flows(op)) if ops.is_control(op) else []
        if isinstance(op, ops.Differentiate):
            flows += zip(op.args, op.blocks[0].params, strict=False)
            flows += zip(op.blocks[0].results, op.results, strict=False)
        for source, destination in flows:
            if is_reference(destination.type):
                self._merged.append(destination)
                if isinstance(source, Var):
                    unite(source, destination)
        if op.args and isinstance(op.args[0], Var) and is_reference(op.args[0].type):
            for result in op.results:
                if is_exact_view(op):
                    unite(op.args[0], result)
                elif is_loose(op):
                    self.memory.unite(op.args[0], result)
        if isinstance(op, ops.CopyList) and isinstance(op.result.type, List):
            width = len(op.result.type.columns)
            for sets in self.memory, self.storage:
                pairs = sets.contents(op.args[0], width), sets.contents(op.result, width)
                for old, new in zip(*pairs, strict=True):
                    sets.unite(old, new)
        if (found := row_of(op)) and isinstance(found[0].type, List):
            width = len(found[0].type.columns)
            for place, value in enumerate(found[1]):
                if isinstance(value, Var) and is_reference(value.type):
                    self._listed.append(value)
                    for sets in self.memory, self.storage:
                        sets.unite(sets.contents(found[0], width)[place % width], value)

    # Questions about memory

    def knows(self, var: Var) -> bool:
        """Whether the variable existed when the analysis ran."""
        return var in self._defined

    def is_defined_before(self, var: Var, op: Op) -> bool:
        return self._defined[var] < self.start[op]

    def may_overlap(self, first: Operand, second: Operand) -> bool:
        return self.memory.find(first) is self.memory.find(second)

    def are_disjoint(self, first: Var, second: Var) -> bool:
        """A sharper ``not may_overlap``: views of two different allocations never meet."""
        roots = {_bases(first)[-1], _bases(second)[-1]}
        return not self.may_overlap(first, second) or (
            len(roots) == 2 and all(map(self._is_allocation, roots))
        )

    def _is_allocation(self, var: Var) -> bool:
        if var.op is None:
            return var in self._separate_params
        return isinstance(var.type, Array) and not (ops.is_control(var.op) or row_of(var.op))

    def writes(self, reference: Hashable) -> list[Op]:
        """The operations that may write this memory, in program order."""
        return self._writes.get(self.memory.find(reference), [])

    def is_written(self, reference: Operand) -> bool:
        return bool(self.writes(reference))

    def is_written_by_call(self, reference: Operand) -> bool:
        """Whether a local function may write this memory of its caller's."""
        return self.memory.find(reference) in self._written_by_calls

    def holds_written(self, reference: Var) -> bool:
        """Whether it, or any array in it if it is a list, may be written."""
        return any(found in self._writes for found in self.memory.reachable(reference))

    def is_incoming(self, reference: Hashable) -> bool:
        return self.memory.find(reference) in self._incoming

    def is_outgoing(self, reference: Hashable) -> bool:
        return self.memory.find(reference) in self._outgoing

    def is_volatile(self, reference: Hashable) -> bool:
        return self._volatile and (self.is_incoming(reference) or self.is_outgoing(reference))

    def is_written_between(self, reference: Hashable, first: int, last: int) -> bool:
        """Whether a write lies at a position from ``first`` to ``last`` inclusive."""
        by_calls = self._written_by_calls.get(self.memory.find(reference), ())
        if any(first <= position <= last for position in by_calls):
            return True
        writes = self.writes(reference)
        place = bisect_left(writes, first, key=self.start.__getitem__)
        return place < len(writes) and self.start[writes[place]] <= last

    def may_be_overwritten(self, reference: Operand, op: Op) -> bool:
        """Whether the contents seen by ``op`` may change, by its own write or a later one."""
        if not (isinstance(reference, Var) and is_reference(reference.type)):
            return False
        # Memory made inside an iteration and not carried is out of reach of the next one.
        sharers = self.sharers(reference)
        born = self._defined[sharers[0]]
        repeats = [self.start[loop] for loop in self.loops[op] if born <= self.start[loop]]
        functions = [self.start[x] for x in self.loops[op] if isinstance(x, ops.Define)]
        if functions and any(map(self.is_joined, sharers)):  # It may be returned to a caller.
            repeats += functions
        first = min(repeats, default=self.start[op])
        return self.is_volatile(reference) or self.is_written_between(reference, first, self._clock)

    def live_until(self, var: Var) -> int:
        """The position of the last use; a use in a loop that starts later lasts to its end."""
        last = self._last_use.get(var, self._defined[var])
        around = [end for start, end in self._spans if self._defined[var] < start < last <= end]
        return max(around, default=last)

    def is_safe_to_copy(self, view: Var) -> bool:
        """Whether a copy would do for a view: its memory is not written while it is live."""
        if not (is_reference(view.type) and self.is_written(view)):
            return True
        names = [var for var in self.sharers(view) if view in _bases(var)]
        if view.op is None or any(map(self.is_joined, names)):
            return False
        last = max(map(self.live_until, names))
        return not self.is_written_between(view, self.start[view.op], last)

    # Questions about storage

    def is_stored_into(self, reference: Operand) -> bool:
        """Whether a write goes through this reference or an exact view of the same storage."""
        return self.storage.find(reference) in self._stored

    def is_listed(self, reference: Operand) -> bool:
        return self.storage.find(reference) in self._in_lists

    def is_joined(self, reference: Operand) -> bool:
        """Whether which storage it names depends on the path taken or on the rows of a list."""
        return self.storage.find(reference) in self._joined

    def sharers(self, var: Hashable) -> list[Var]:
        """Every reference that may overlap ``var``, itself included."""
        return self._members[self.memory.find(var)]
