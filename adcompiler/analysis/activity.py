"""Which values need a derivative: those that vary with an active input and reach an output."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence

from adcompiler_rules.kinds import Elementwise, Marker
from adcompiler_rules.registry import lookup

from adcompiler.analysis.aliases import Aliases, is_loose, row_of
from adcompiler.errors import UntypableError
from adcompiler.ir import ops
from adcompiler.ir.nodes import Function, Op, Operand, Var, variables
from adcompiler.ir.types import List, has_kind, is_differentiable, is_reference


def dependences(op: Op) -> Iterator[tuple[Operand, Operand]]:
    """Each ``(source, destination)`` along which a derivative can pass through ``op``."""
    if op.blocks:
        yield from ops.flows(op)
    elif isinstance(op, ops.Write):
        yield op.value, op.args[0]
    elif found := row_of(op):
        rows, values = found
        for value in values:
            if isinstance(op, (ops.GetRow, ops.Pop)) or is_reference(value.type):
                yield rows, value
            if not isinstance(op, (ops.GetRow, ops.Pop)) or is_reference(value.type):
                yield value, rows
    elif not isinstance(op, ops.Allocate):
        yield from ((arg, result) for arg in _smooth_operands(op) for result in op.results)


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

    Storage that is written or kept in a list is active as a whole, for the whole call: it gets a
    shadow, and so does every view of it.
    """

    def __init__(
        self,
        function: Function,
        aliases: Aliases,
        inputs: Iterable[Var],
        outputs: Iterable[Operand],
    ) -> None:
        self._aliases = aliases
        onward: dict[Hashable, list[Hashable]] = defaultdict(list)
        backward: dict[Hashable, list[Hashable]] = defaultdict(list)
        for op in function.body.walk():
            for pair in dependences(op):
                if all(isinstance(x, Var) and is_differentiable(x.type) for x in pair):
                    source, destination = map(self._node, pair)
                    onward[source].append(destination)
                    backward[destination].append(source)
        varied = _reach(onward, (self._node(x) for x in inputs if is_differentiable(x.type)))
        self._active = varied & _reach(backward, map(self._node, variables(outputs)))
        self._check_loose_views(function, varied)

    def is_storage(self, operand: Operand) -> bool:
        """Whether its derivative must live in memory that mirrors its own."""
        if not (isinstance(operand, Var) and is_reference(operand.type)):
            return False
        mutable = isinstance(operand.type, List) or self._aliases.is_stored_into(operand)
        return mutable or self._aliases.is_listed(operand)

    def _node(self, operand: Operand) -> Hashable:
        return self._aliases.storage.find(operand) if self.is_storage(operand) else operand

    def __contains__(self, operand: Operand) -> bool:
        return isinstance(operand, Var) and self._node(operand) in self._active

    def _check_loose_views(self, function: Function, varied: set[Hashable]) -> None:
        """A loose view is differentiated as a copy, which is right unless a write can tell."""
        aliases = self._aliases
        for op in function.body.walk():
            if not (is_loose(op) and any(map(aliases.is_written, op.results))):
                continue
            group = aliases.sharers(op.results[0])
            if not any(self._node(var) in varied for var in group):
                continue
            for write in aliases.writes(op.results[0]):
                if any(self._can_tell(op, write, var) for var in group):
                    raise UntypableError("an array is written while it may have a view", op.origin)

    def _can_tell(self, view: Op, write: Op, witness: Var) -> bool:
        """Whether ``witness`` may see ``write`` across ``view``, though their storage differs."""
        aliases = self._aliases
        if aliases.storage.find(witness) is aliases.storage.find(write.args[0]):
            return False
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
