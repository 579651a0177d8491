"""Activity analysis: which values need a derivative.

A value is *active* if it both depends on an active input and reaches a wanted output, along
differentiable operations. That is two searches of the dependence graph, forwards and backwards. In
``y = np.floor(x) * x``, ``x`` and ``y`` are active, but the floor is not.

The analysis is flow-insensitive for memory. An array that is written or kept in a list is
*storage*: it is one node together with its exact views, and is active for the whole call or not at
all. Its derivative lives in a *shadow*, a second array that is viewed and written in step.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import product

from adcompiler.analysis.aliases import Aliases, is_loose, row_of
from adcompiler.errors import UntypableError
from adcompiler.ir import ops
from adcompiler.ir.builder import columns_of
from adcompiler.ir.nodes import Function, Op, Operand, Var
from adcompiler.ir.types import List, has_kind, is_differentiable, is_reference
from adcompiler_rules.kinds import Elementwise, Marker
from adcompiler_rules.registry import lookup


def _smooth_operands(op: Op) -> Sequence[Operand]:
    rule = lookup(op.function) if isinstance(op, (ops.Map, ops.Call)) else None
    if isinstance(rule, Marker) and rule.constant:
        return ()
    if isinstance(rule, Elementwise) and len(rule.partials) == len(op.args):
        if rule.real_only and any(has_kind(arg.type, "c") for arg in op.args):
            return op.args  # The partials say nothing here, and the transform refuses.
        return [arg for arg, partial in zip(op.args, rule.partials, strict=True) if partial]
    return op.args


class Activity:
    """``operand in activity`` says whether it is active.

    If ``checked``, raises UntypableError where a write could be seen through a loose view
    (``aliases.is_loose``), since the shadows would not repeat that.
    """

    def __init__(
        self,
        function: Function,
        aliases: Aliases,
        inputs: Iterable[Var],
        outputs: Iterable[Operand],
        checked: bool = True,
    ) -> None:
        self._aliases = aliases
        onward: dict[Hashable, list[Hashable]] = defaultdict(list)
        backward: dict[Hashable, list[Hashable]] = defaultdict(list)
        for op in function.body.walk():
            for source, destination in self._dependences(op):
                onward[source].append(destination)
                backward[destination].append(source)
        varied = _reach(onward, (node for var in inputs for node in self._nodes(var)))
        useful = _reach(backward, (node for var in outputs for node in self._nodes(var)))
        self._varied, self._useful, self._active = varied, useful, varied & useful
        if checked:
            self._check_loose_views(function, varied)

    def is_storage(self, operand: Operand) -> bool:
        """Whether its derivative needs a shadow, because it is a list, is written or is in one."""
        if not (isinstance(operand, Var) and is_reference(operand.type)):
            return False
        mutable = isinstance(operand.type, List) or self._aliases.is_stored_into(operand)
        return mutable or self._aliases.is_listed(operand)

    def __contains__(self, operand: Operand) -> bool:
        return not self._active.isdisjoint(self._nodes(operand))

    def is_varied(self, operand: Operand) -> bool:
        """Whether it depends on an active input."""
        return not self._varied.isdisjoint(self._nodes(operand))

    def is_useful(self, operand: Operand) -> bool:
        """Whether it reaches a wanted output."""
        return not self._useful.isdisjoint(self._nodes(operand))

    def has_column(self, rows: Operand, column: int) -> bool:
        return not self._active.isdisjoint(self._nodes(rows, column))

    def _nodes(self, operand: Operand, column: int | None = None) -> list[Hashable]:
        """What is active or not as a whole: a value, an array's storage, or a list's column."""
        if not (isinstance(operand, Var) and is_differentiable(operand.type)):
            return []
        aliases = self._aliases
        node = aliases.storage.find(operand) if self.is_storage(operand) else operand
        if not isinstance(operand.type, List):
            return [node]
        if aliases.is_incoming(operand) or aliases.is_outgoing(operand):
            return [node]  # The caller gives or expects a derivative for every column.
        return [(node, k) for k in range(len(operand.type.columns)) if column in (None, k)]

    def _dependences(self, op: Op) -> Iterator[tuple[Hashable, Hashable]]:
        """Each ``(source, destination)`` along which a derivative can pass through ``op``."""
        nodes = self._nodes
        if found := row_of(op):
            rows, values = found
            is_read = isinstance(op, (ops.GetRow, ops.Pop))
            for place, value in enumerate(values):
                column = nodes(rows, place % len(columns_of(rows)))
                if is_read or is_reference(value.type):
                    yield from product(column, nodes(value))
                if not is_read or is_reference(value.type):
                    yield from product(nodes(value), column)
        elif isinstance(op, ops.CopyList):
            for place, type_ in enumerate(columns_of(op.result)):
                old, new = nodes(op.args[0], place), nodes(op.result, place)
                yield from product(old, new)
                if is_reference(type_):  # Both lists hold the same storage.
                    yield from product(new, old)
        elif ops.is_control(op):
            pairs = [pair for pair in ops.flows(op) if not self.is_storage(pair[1])]
            for source, destination in pairs:
                yield from product(nodes(source), nodes(destination))
        elif isinstance(op, ops.Write):
            yield from product(nodes(op.value), nodes(op.args[0]))
        elif not isinstance(op, ops.MAKES_CONSTANTS):
            sources = [node for arg in _smooth_operands(op) for node in nodes(arg)]
            yield from product(sources, [node for x in op.results for node in nodes(x)])

    def _check_loose_views(self, function: Function, varied: set[Hashable]) -> None:
        """A loose view is differentiated as a copy, which is right unless a write shows through."""
        aliases = self._aliases
        for op in function.body.walk():
            # Shapes decide whether a SumTo copies, so the sweep that holds it is right either way.
            if isinstance(op, ops.SumTo):
                continue
            if not (is_loose(op) and any(map(aliases.is_written, op.results))):
                continue
            group = aliases.sharers(op.results[0])
            if varied.isdisjoint(node for var in group for node in self._nodes(var)):
                continue
            for write in aliases.writes(op.results[0]):
                if any(self._can_tell(op, write, var) for var in group):
                    raise UntypableError("an array is written while it may have a view", op.origin)

    def _can_tell(self, view: Op, write: Op, witness: Var) -> bool:
        """Whether ``witness`` may see ``write`` across ``view``, though their storage differs."""
        aliases = self._aliases
        if aliases.storage.find(witness) is aliases.storage.find(write.args[0]):
            return False
        if aliases.is_written_by_call(witness):  # The position of the write is not when it runs.
            return True
        if aliases.is_joined(witness) and set(aliases.loops[view]) & set(aliases.loops[write]):
            return True
        outside = aliases.is_incoming(witness) and witness.op is None
        lasts = outside or aliases.is_listed(witness)
        at = aliases.start[write]
        if at < aliases.start[view]:
            return False
        is_older = witness.op is None or aliases.start[witness.op] < at or not is_loose(witness.op)
        return is_older and (lasts or aliases.live_until(witness) > at)


def _reach(edges: dict[Hashable, list[Hashable]], sources: Iterable[Hashable]) -> set[Hashable]:
    reached = set(sources)
    pending = list(reached)
    while pending:
        for node in edges.get(pending.pop(), ()):
            if node not in reached:
                reached.add(node)
                pending.append(node)
    return reached
