"""The sizes in a loop, estimated from the arguments of one call without running it."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterator, Sequence
from typing import Any

from adcompiler.analysis.shapes import Extent, Shapes
from adcompiler.ir import ops
from adcompiler.ir.nodes import Const, Function, Operand, Var
from adcompiler.ir.types import Scalar, has_kind

# A number, or an axis of an array or a shape.
Bound = int | Var | tuple[Var, int]

_ARITHMETIC = operator.add, operator.sub, operator.mul, operator.neg, min, max, int


def bounds_of(extent: Extent) -> Iterator[Bound]:
    """Numbers of which the largest is no less than the extent, as far as that is known."""
    for atom in extent:
        if not isinstance(atom, tuple) or isinstance(atom[0], Var):
            yield atom  # type: ignore[misc]
        elif atom[0] in ("shortened", "sliced"):
            yield from bounds_of(atom[1])


class Sizes:
    def __init__(self, function: Function, leaves: Sequence[Any]) -> None:
        self.shapes = Shapes(function)
        self._leaves = dict(zip(function.body.params, leaves, strict=True))
        self._loops = {op.index: op for op in function.body.walk() if isinstance(op, ops.Loop)}

    def steps(self, loop: ops.Loop) -> int:
        """How many it takes, or 0 if that is not known."""
        start, stop, step = map(self._number, loop.bounds)
        return 0 if start is None or stop is None or not step else len(range(start, stop, step))

    def elements(self, array: Operand) -> int:
        return math.prod(self._extent(x) or 1 for x in self.shapes[array])

    def _extent(self, extent: Extent) -> int | None:
        found = (self._bound(x) for x in bounds_of(extent))
        return max((x for x in found if x is not None), default=None if extent else 1)

    def _bound(self, bound: Bound) -> int | None:
        if not isinstance(bound, tuple):
            return bound if isinstance(bound, int) else self._number(bound)
        array, axis = bound
        leaf = self._leaves.get(array)
        return None if leaf is None else int(getattr(leaf, "shape", leaf)[axis])

    def _length(self, rows: Operand) -> int | None:
        return len(self._leaves[rows]) if isinstance(rows, Var) and rows in self._leaves else None

    def _number(self, operand: Operand) -> int | None:
        if not (isinstance(operand.type, Scalar) and has_kind(operand.type, "iu")):
            return None
        if not isinstance(operand, Var):
            return int(operand.value) if isinstance(operand, Const) else None
        if operand in self._leaves:
            return int(self._leaves[operand])
        if operand in self._loops:  # An outer loop's index is taken halfway.
            start, stop = map(self._number, self._loops[operand].bounds[:2])
            return None if start is None or stop is None else (start + stop) // 2
        op = operand.op
        if isinstance(op, ops.Extent):
            return self._extent(self.shapes[op.args[0]][op.axis])
        if isinstance(op, ops.Length):
            return self._length(op.args[0])
        if isinstance(op, ops.Bind):
            return self._number(op.args[0])
        if not isinstance(op, ops.Map):
            return None
        numbers = [x for x in map(self._number, op.args) if x is not None]
        divides = op.function is operator.floordiv and all(numbers[1:])
        is_known = len(numbers) == len(op.args) and (divides or op.function in _ARITHMETIC)
        return int(op.function(*numbers)) if is_known else None
