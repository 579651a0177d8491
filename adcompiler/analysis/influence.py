"""Which values some inputs have a bearing on: a forward taint analysis.

Activity follows only what can be differentiated. This also follows rounding, text and any other
computation, so ``str(int(x))`` is influenced by ``x``. Branching on a value is not followed. The
analysis is flow-insensitive for memory, and the variables of an inner derivative count as inputs.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator

from adcompiler.analysis.aliases import Aliases
from adcompiler.ir import ops
from adcompiler.ir.nodes import Function, Op, Operand, variables
from adcompiler.ir.types import is_reference


class Influence:
    """``operand in influence``. Nothing passes through an operation for which ``stops`` holds."""

    def __init__(
        self,
        function: Function,
        aliases: Aliases,
        inputs: Iterable[Operand],
        stops: Callable[[Op], bool] = lambda op: False,
    ) -> None:
        self._memory = aliases.memory
        pending = list(self._nodes(inputs))
        onward: dict[Hashable, list[Hashable]] = defaultdict(list)
        for op in function.body.walk():
            for source, target in ops.flows(op):
                for node in self._nodes([source]):
                    onward[node] += self._nodes([target])
            if isinstance(op, ops.Differentiate):
                pending += self._nodes([*op.blocks[0].params, *op.results])
            elif not (op.blocks or isinstance(op, (ops.ShapeOf, ops.Length, ops.Allocate))):
                for node in () if stops(op) else self._nodes(op.args):
                    onward[node].append(op)
                onward[op] += self._nodes([*op.results, *op.args[: op.writes]])
        self._reached = set(pending)
        while pending:
            new = set(onward.pop(pending.pop(), ())) - self._reached
            self._reached |= new
            pending += new

    def _nodes(self, operands: Iterable[Operand]) -> Iterator[Hashable]:
        for var in variables(operands):
            yield from self._memory.reachable(var) if is_reference(var.type) else [var]

    def __contains__(self, operand: Operand) -> bool:
        return not self._reached.isdisjoint(self._nodes([operand]))
