"""Local rewrites. Algebra applies only to derivative arithmetic; the user's own stays as written."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from adcompiler_rules.primitives import select, times

from adcompiler.analysis.aliases import Aliases
from adcompiler.analysis.shapes import Shapes
from adcompiler.ir import ops
from adcompiler.ir.builder import Builder
from adcompiler.ir.nodes import Const, Op, Operand, Var, producer
from adcompiler.ir.types import BOOL, Array, Scalar, accepts, dtype_of, has_kind, rank_of


def _number(operand: Operand) -> Any:
    """The value of a real constant, else None."""
    is_real = isinstance(operand, Const) and has_kind(operand.type, "iuf")
    return operand.value if isinstance(operand, Const) and is_real else None


def _is_scalar(operand: Operand) -> bool:
    return isinstance(operand.type, Scalar)


class Rewriter:
    def __init__(self, builder: Builder, aliases: Aliases, shapes: Shapes) -> None:
        self.builder, self.aliases, self.shapes = builder, aliases, shapes

    def rewrite(self, op: Op) -> Operand | None:
        """A value to stand for the result, or None. May also change the operands in place."""
        if isinstance(op, ops.ShapeOf):
            return self._shape_of(op)
        if isinstance(op, ops.Extent) and isinstance(made := producer(op.args[0]), ops.MakeShape):
            return made.args[op.axis]
        if isinstance(op, ops.MakeShape):
            return self._whole_shape(op)
        if isinstance(op, ops.Write):
            self._write(op)
        elif isinstance(op, ops.View):
            return self._view(op)
        elif isinstance(op, ops.SumTo) and self.shapes.agree(*op.args):
            return op.args[0]
        elif isinstance(op, ops.Load) and op.derivative:
            spread = producer(op.args[0])
            if isinstance(spread, ops.Broadcast) and _is_scalar(spread.args[0]):
                return self._as(op.result, spread.args[0])
        elif isinstance(op, ops.Map):
            return self._logic(op) or (self._algebra(op) if op.derivative else None)
        return None

    def _is_steady(self, operand: Operand) -> bool:
        """Whether reading it later than the program does gives the same contents."""
        if not (isinstance(operand, Var) and isinstance(operand.type, Array)):
            return True
        aliases = self.aliases
        changes = aliases.is_written(operand) or aliases.is_volatile(operand)
        return aliases.knows(operand) and not changes

    # Shapes and views

    def _shape_of(self, op: ops.ShapeOf) -> Operand | None:
        """Ask the earliest array that has this shape, so that later ones need not be kept."""
        while isinstance(array := op.args[0], Var):
            made = array.op
            if isinstance(made, (ops.Allocate, ops.Broadcast, ops.SumTo)):
                model = made.args[not isinstance(made, ops.Allocate)]
                if not isinstance(model.type, Array):
                    return model
            earlier = self.shapes.models.get(array)
            if earlier is None:
                break
            op.args = [earlier]
        return None

    def _whole_shape(self, op: ops.MakeShape) -> Operand | None:
        extents = [x for x in map(producer, op.args) if isinstance(x, ops.Extent)]
        if extents and [x.axis for x in extents] == list(range(len(op.args))):
            shape = extents[0].args[0]
            if shape.type == op.result.type and all(x.args[0] is shape for x in extents):
                return shape
        return None

    def _view(self, op: ops.View) -> Operand | None:
        base, inner = op.args[0], producer(op.args[0])
        if not accepts(op.result.type, base.type) and not isinstance(op, ops.Transpose):
            return None
        if isinstance(op, ops.Index) and all(item == ops.Slice() for item in op.key):
            return base
        if isinstance(op, ops.Transpose):
            if list(op.axes) == sorted(op.axes):
                return base
            if isinstance(inner, ops.Transpose):
                return self.builder.transpose(inner.args[0], [inner.axes[k] for k in op.axes])
        if isinstance(op, ops.Reshape) and rank_of(base.type) == 1:
            size = producer(op.args[1])
            if isinstance(size, ops.MakeShape) and size.args == [Const(-1)]:
                return base
        if isinstance(op, (ops.Reshape, ops.Broadcast)) and self.shapes.agree(*op.args):
            return base if op.derivative or isinstance(op, ops.Reshape) else None
        return None

    def _write(self, op: ops.Write) -> None:
        view, value = producer(op.args[0]), producer(op.value)
        if not op.pattern and isinstance(view, ops.Index) and rank_of(view.result.type):
            op.pattern, op.args = view.pattern, [*view.args, op.value]
        if op.derivative and isinstance(value, ops.Broadcast):
            op.args = [*op.args[:-1], value.args[0]]
        elif op.derivative and isinstance(op, ops.Accumulate) and (x := self._negated(op.value)):
            op.args, op.subtract = [*op.args[:-1], x], not op.subtract

    # Arithmetic

    def _logic(self, op: ops.Map) -> Operand | None:
        first = op.args[0]
        if op.function in (bool, operator.not_) and isinstance(first, Const):
            return Const(op.function(first.value))
        if op.function is operator.not_ and isinstance(inner := producer(first), ops.Map):
            if inner.function is bool and _is_scalar(inner.args[0]) and has_kind(inner.args[0].type, "b"):
                op.args = list(inner.args)
            elif inner.function is operator.not_:
                truth = inner.args[0]
                return truth if truth.type == BOOL else self.builder.map(bool, truth)
        return None

    def _as(self, result: Var, value: Operand) -> Operand | None:
        """``value`` in place of ``result``, if their types allow it."""
        if rank_of(value.type) != rank_of(result.type) or _is_scalar(value) != _is_scalar(result):
            return None
        if dtype_of(value.type) != dtype_of(result.type):
            return None
        if isinstance(result.type, Array):
            in_order = result.type.contiguous and not accepts(result.type, value.type)
            return self.builder.copy(value, order="C" if in_order else "K")
        return value if accepts(result.type, value.type) else None

    def _factors(self, operand: Operand) -> tuple[Operand, Operand] | None:
        """``(scalar, rest)`` if the operand is their product, and ``rest`` can be read again."""
        op = producer(operand)
        if not (isinstance(op, ops.Map) and op.derivative and self._is_steady(operand)):
            return None
        if op.function is operator.neg:
            pairs = [(Const(-1), op.args[0])]
        else:
            pairs = [tuple(op.args), tuple(op.args[::-1])] if op.function is operator.mul else []  # type: ignore[list-item]
        for factor, rest in pairs:
            movable = _number(factor) is not None or (_is_scalar(factor) and not _is_scalar(rest))
            if movable and self._is_steady(rest) and dtype_of(rest.type) == dtype_of(operand.type):
                return factor, rest
        return None

    def _negated(self, operand: Operand) -> Operand | None:
        factors = self._factors(operand)
        return factors[1] if factors and _number(factors[0]) == -1 else None

    def _compute(self, result: Var, function: Callable[..., Any], *args: Operand) -> Operand | None:
        """``function(*args)`` in place of ``result``, if it has the same dtype and layout."""
        value = self._map(function, *args)
        if isinstance(value, Var) and _is_scalar(value) and value.type != result.type:
            if dtype_of(value.type) == dtype_of(result.type):
                value.type = result.type  # The flavours agree in derivative arithmetic.
        return value if accepts(result.type, value.type) else None

    def _map(self, function: Callable[..., Any], *args: Operand) -> Operand:
        if all(_number(arg) is not None for arg in args) and function is operator.mul:
            return Const(function(*map(_number, args)))
        return self.builder.map(function, *args)

    def _algebra(self, op: ops.Map) -> Operand | None:
        function, result = op.function, op.result
        if function in (select, np.where) and isinstance(op.args[0], Const):
            return self._as(result, op.args[1 if op.args[0].value else 2]) if _is_scalar(result) else None
        if function is operator.neg and (factors := self._factors(op.args[0])):
            return self._compute(result, operator.mul, self._map(operator.mul, Const(-1), factors[0]), factors[1])
        if len(op.args) != 2:
            return None
        a, b = op.args
        if function in (times, operator.mul):
            return self._product(op, a, b) or self._product(op, b, a)
        if function in (operator.pow, operator.truediv, np.power, math.pow) and _number(b) == 1:
            return self._as(result, a)
        if function in (operator.add, operator.sub):
            if _number(b) == 0 or (_number(a) == 0 and function is operator.add):
                return self._as(result, a if _number(b) == 0 else b)
            if (x := self._negated(b)) is not None:
                opposite = operator.sub if function is operator.add else operator.add
                return self._compute(result, opposite, a, x)
            if function is operator.add and (x := self._negated(a)) is not None:
                return self._compute(result, operator.sub, b, x)
            if function is operator.add and a is b:
                return self._compute(result, operator.mul, Const(2), a)
        return None

    def _product(self, op: ops.Map, a: Operand, b: Operand) -> Operand | None:
        result, number = op.result, _number(a)
        if number == 1:
            return self._as(result, b)
        if number is not None and number != 0 and math.isfinite(number):
            if op.function is times or isinstance(b, Const):
                return self._compute(result, operator.mul, a, b)
        if (factors := self._factors(b)) and (number is not None or (_is_scalar(a) and not _is_scalar(b))):
            if op.function is operator.mul or _number(factors[0]) not in (None, 0):
                return self._compute(result, op.function, self._map(operator.mul, a, factors[0]), factors[1])
        if number == -1:
            return self._compute(result, operator.neg, b)
        inverse = producer(b)
        if op.function is operator.mul and isinstance(inverse, ops.Map) and inverse.derivative:
            if inverse.function is operator.truediv and _number(inverse.args[0]) == 1:
                if self._is_steady(inverse.args[1]) and self._is_steady(b) and _is_scalar(a) >= _is_scalar(b):
                    return self._compute(result, operator.truediv, a, inverse.args[1])
        return None
