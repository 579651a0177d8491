"""Algebraic simplification of derivative arithmetic. The user's own stays as it was written.

The aim is fewer passes over arrays. Scalar factors are gathered, so ``c * (2.0 * x)`` becomes
``(c * 2.0) * x``. A negation moves outwards until an addition absorbs it, so ``a + b * -x`` becomes
``a - b * x``.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from adcompiler.analysis.aliases import Aliases
from adcompiler.ir import ops
from adcompiler.ir.builder import Builder
from adcompiler.ir.nodes import Const, Operand, Var, producer
from adcompiler.ir.types import (
    Array,
    Scalar,
    accepts,
    dtype_of,
    has_kind,
    is_unranked,
    members_of,
    rank_of,
)
from adcompiler_rules.primitives import select, times

_PRODUCTS = operator.mul, times
_RIGHT_IDENTITY_IS_ONE = operator.pow, operator.truediv, np.power, math.pow


def _number(operand: Operand) -> Any:
    """The value of a real constant, else None."""
    return operand.value if isinstance(operand, Const) and has_kind(operand.type, "iuf") else None


def _is_plain_factor(operand: Operand) -> bool:
    return bool(number := _number(operand)) and math.isfinite(number)


def _can_gather(a: Operand, b: Operand, result: Var) -> bool:
    """Whether ``a * b`` alone is as exact as it is within ``result``.

    Two integers may wrap around, and a ``float32`` times a Python float is a ``float32``.
    """
    factors = members_of(a.type), members_of(b.type)
    floats = (dtype_of(x) for members in factors for x in members if has_kind(x, "fc"))
    return any(all(has_kind(x, "fc") for x in members) for members in factors) and all(
        np.finfo(dtype).bits >= np.finfo(dtype_of(result.type)).bits for dtype in floats
    )


def _is_scalar(operand: Operand) -> bool:
    return isinstance(operand.type, Scalar)


class Algebra:
    def __init__(self, builder: Builder, aliases: Aliases, uses: Mapping[Var, int]) -> None:
        self.builder, self.aliases, self.uses = builder, aliases, uses

    def rewrite(self, op: ops.Map) -> Operand | None:
        function, result = op.function, op.result
        if function is select and isinstance(op.args[0], Const):
            return self.same(result, op.args[1 if op.args[0].value else 2])
        if not has_kind(result.type, "fc"):
            return None
        if function is operator.neg:
            return self._negation(result, op.args[0])
        if len(op.args) != 2:
            return None
        a, b = op.args
        if function in _RIGHT_IDENTITY_IS_ONE and _number(b) == 1:
            return self.same(result, a)
        if function in (operator.add, operator.sub):
            return self._sum(op, a, b)
        if function in _PRODUCTS:
            return self._product(op, a, b) or self._product(op, b, a)
        if function is operator.truediv and (x := self.negated(a)) is not None:
            return self._compute(result, operator.neg, self.builder.map(function, x, b))
        return None

    # Looking at operands

    def _is_steady(self, operand: Operand) -> bool:
        """Whether its contents never change, so that it may be read later than it is now."""
        if not (isinstance(operand, Var) and isinstance(operand.type, Array)):
            return True
        aliases = self.aliases
        changes = aliases.is_written(operand) or aliases.is_volatile(operand)
        return aliases.knows(operand) and not changes

    def is_spare(self, value: Var, sources: list[Operand]) -> bool:
        """Whether its one use may as well compute it from ``sources`` in another way."""
        return self.uses.get(value) == 1 and all(map(self._is_steady, [value, *sources]))

    def _made_by(self, operand: Operand, function: Any) -> list[Operand]:
        """The operands of the ``function`` that made a temporary, if they can be read again."""
        op = producer(operand)
        if not (isinstance(op, ops.Map) and op.function is function):
            return []
        if not (op.derivative or (function is operator.neg and has_kind(operand.type, "fc"))):
            return []
        return (
            op.args
            if op.result.is_temporary and all(map(self._is_steady, [operand, *op.args]))
            else []
        )

    def negated(self, operand: Operand) -> Operand | None:
        return next(iter(self._made_by(operand, operator.neg)), None)

    def _factors(self, operand: Operand) -> tuple[Operand, Operand] | None:
        """``(scalar, rest)``, if the operand is their product and has no other use."""
        args = self._made_by(operand, operator.mul)
        if args and isinstance(operand, Var) and self.uses.get(operand) == 1:
            for factor, rest in args, args[::-1]:
                gathers = _number(factor) is not None or _is_scalar(factor) > _is_scalar(rest)
                if gathers and dtype_of(rest.type) == dtype_of(operand.type):
                    return factor, rest
        return None

    # Making replacements

    def same(self, result: Var, value: Operand) -> Operand | None:
        """``value`` in place of ``result``, if their types allow it."""
        if is_unranked(value.type, result.type):
            # A copy is an array even where the user's arithmetic would give a number.
            is_derivative = result.op is not None and result.op.derivative
            return self.builder.copy(value) if is_derivative and value.type == result.type else None
        if rank_of(value.type) != rank_of(result.type) or _is_scalar(value) != _is_scalar(result):
            return None
        if dtype_of(value.type) != dtype_of(result.type):
            return None
        if isinstance(result.type, Array):
            return self.builder.copy(value, order="K" if accepts(result.type, value.type) else "C")
        return value if accepts(result.type, value.type) else None

    def _compute(self, result: Var, function: Callable[..., Any], *args: Operand) -> Operand | None:
        value = self._map(function, *args)
        return value if accepts(result.type, value.type) else None

    def _map(self, function: Callable[..., Any], *args: Operand) -> Operand:
        if function in (operator.mul, operator.neg) and None not in map(_number, args):
            return Const(function(*map(_number, args)))
        return self.builder.map(function, *args)

    # The rewrites

    def _negation(self, result: Var, a: Operand) -> Operand | None:
        if _number(a) is not None:
            return self._compute(result, operator.neg, a)
        if (x := self.negated(a)) is not None:
            return self.same(result, x)
        return None

    def _sum(self, op: ops.Map, a: Operand, b: Operand) -> Operand | None:
        result, is_addition = op.result, op.function is operator.add
        if _number(b) == 0 or (is_addition and _number(a) == 0):
            return self.same(result, a if _number(b) == 0 else b)
        if (x := self.negated(b)) is not None:
            return self._compute(result, operator.sub if is_addition else operator.add, a, x)
        if is_addition and (x := self.negated(a)) is not None:
            return self._compute(result, operator.sub, b, x)
        return None

    def _product(self, op: ops.Map, a: Operand, b: Operand) -> Operand | None:
        result, function = op.result, op.function
        if _number(a) == 1:
            return self.same(result, b)
        if _number(a) == -1 and has_kind(b.type, "fc"):
            return self._compute(result, operator.neg, b)
        if _is_plain_factor(a) and (function is times or isinstance(b, Const)):
            return self._compute(result, operator.mul, a, b)
        if (x := self.negated(b)) is not None:
            # Not one of NumPy's integers, whose negation may wrap around.
            if isinstance(_number(a), int | float | np.floating):
                return self._compute(result, function, self._map(operator.neg, a), x)
            return self._compute(result, operator.neg, self._map(function, a, x))
        if (_number(a) is not None or _is_scalar(a) > _is_scalar(b)) and (pair := self._factors(b)):
            is_exact = _can_gather(a, pair[0], result)
            if is_exact and (function is operator.mul or _is_plain_factor(pair[0])):
                return self._compute(result, function, self._map(operator.mul, a, pair[0]), pair[1])
        if (left := self._factors(a)) and (right := self._factors(b)):  # as in 0.5 * x**2
            if (_number(left[0]), _number(right[0])) == (0.5, 2):
                return self._compute(result, function, left[1], right[1])
        inverse = self._made_by(b, operator.truediv)
        if function is operator.mul and inverse and _number(inverse[0]) == 1:
            if _is_scalar(a) >= _is_scalar(b):
                return self._compute(result, operator.truediv, a, inverse[1])
        return None
