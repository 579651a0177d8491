"""Which values some inputs have a bearing on: a forward taint analysis.

Activity follows only what can be differentiated. This also follows rounding, text and any other
computation, so ``str(int(x))`` is influenced by ``x``. Branching on a value is not followed. The
analysis is flow-insensitive for memory, and the variables of an inner derivative count as inputs.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import NamedTuple

from adcompiler.analysis.aliases import Aliases
from adcompiler.ir import ops
from adcompiler.ir.nodes import Function, Op, Operand, variables
from adcompiler.ir.types import List, Type, is_differentiable, is_reference


class _Label(NamedTuple):
    """A column of integers or objects, in all the lists of a type."""

    rows: List
    column: int


def _labels(rows: Type, is_deep: bool = False) -> Iterator[_Label]:
    for place, column in enumerate(rows.columns) if isinstance(rows, List) else ():
        assert isinstance(rows, List)
        if not (is_reference(column) or is_differentiable(column)):
            yield _Label(rows, place)
        elif is_deep:
            yield from _labels(column, is_deep)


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
                for cause, effect in () if stops(op) else self._edges(op):
                    onward[cause].append(effect)
        self._reached = set(pending)
        while pending:
            new = set(onward.pop(pending.pop(), ())) - self._reached
            self._reached |= new
            pending += new

    def _edges(self, op: Op) -> Iterator[tuple[Hashable, Hashable]]:
        """A column of labels has its own node, since the floats beside it say nothing of it."""
        rows, made = op.args[0].type if op.args else None, [*op.results, *op.args[: op.writes]]
        if isinstance(op, (ops.GetRow, ops.Pop)) and isinstance(rows, List):
            for label in _labels(rows):
                made.remove(result := op.results[label.column])
                yield from ((node, result) for node in (label, *self._nodes(op.args[1:])))
        if isinstance(op, (ops.Append, ops.SetRow, ops.NewList)):
            rows = op.result.type if isinstance(op, ops.NewList) else rows
            assert isinstance(rows, List)
            width, place = len(rows.columns), op.args[1 : 1 + isinstance(op, ops.SetRow)]
            cells = op.args if isinstance(op, ops.NewList) else op.args[-width:]
            for label in _labels(rows):
                yield from (
                    (x, label) for x in self._nodes([*place, *cells[label.column :: width]])
                )
        elif not isinstance(op, (ops.GetRow, ops.Pop, ops.CopyList, ops.Bind)):
            yield from ((op, label) for x in made for label in _labels(x.type, is_deep=True))
        yield from ((node, op) for node in self._nodes(op.args))
        yield from ((op, node) for node in self._nodes(made))

    def _nodes(self, operands: Iterable[Operand]) -> Iterator[Hashable]:
        for var in variables(operands):
            yield from self._memory.reachable(var) if is_reference(var.type) else [var]

    def __contains__(self, operand: Operand) -> bool:
        return not self._reached.isdisjoint(self._nodes([operand]))
