"""Cancel a square against the root under it, as in ``np.linalg.norm(x) ** 2``.

Where the root is zero it has a kink, whose slope counts as zero. The chain rule then gets the
second derivative of the square wrong, although the square is smooth. So the square is computed from
the *radicand* instead: ``sqrt(s) ** 2`` becomes ``s``, and ``(abs(x) / c) ** 2`` becomes ``x * x /
(c * c)``.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from functools import cached_property, reduce
from itertools import compress
from typing import Any

import numpy as np

from adcompiler.analysis.activity import Activity
from adcompiler.analysis.aliases import Aliases
from adcompiler.ir import ops
from adcompiler.ir.builder import Builder
from adcompiler.ir.nodes import Const, Function, Op, Operand, Var, clone_op, is_constant, producer
from adcompiler.ir.types import Array, Type, dtype_of, has_axes, has_kind, rank_of
from adcompiler.specialize.derivatives.nested import derivative_type
from adcompiler.transform import calculus
from adcompiler.transform.singular.editing import Insertions
from adcompiler_rules.kinds import Rule
from adcompiler_rules.primitives import select
from adcompiler_rules.registry import lookup

_LENGTHS = abs, operator.abs, np.absolute, np.fabs, math.fabs, np.hypot, math.hypot
_POWERS = operator.pow, np.power, np.float_power, math.pow
_PRODUCTS = operator.mul, np.multiply
_QUOTIENTS = operator.truediv, np.divide
_SIGNS_AND_CASTS = operator.neg, np.negative, float, np.float64, np.float32
_SQUARING = np.square, np.matmul, *_POWERS, *_PRODUCTS
_MOVES = ops.Load, ops.Gather, ops.View, ops.Copy
_DEEPEST = 12  # How many operations back a root is looked for. The search can branch.


def cancel_squares(function: Function, active: Sequence[bool]) -> bool:
    """Change the function in place. False if there was nothing to do.

    Constants stay as they are, since ``math.sqrt(n) ** 2 == n`` relies on its rounding.
    """
    roots, replaced, body = Roots(function), dict[Var, Operand](), function.body
    candidates = [op for op in body.walk() if not op.derivative and roots.may_square(op)]
    if not candidates:
        return False
    inputs, outputs = compress(body.params, active), [op.result for op in candidates]
    varied = Activity(function, roots.aliases, inputs, outputs, checked=False)
    for op in candidates:
        if op.result in varied and (square := roots.cancelled(op)):
            replaced[op.result] = square
    function.body.substitute(replaced)  # New operations may still read the old squares.
    return roots.new.apply(function)


def squared(function: Function) -> Function | None:
    """The function, changed to give the square of its result, if that is a root."""
    roots, body = Roots(function), function.body
    if any(op.has_effect and not isinstance(op, ops.Raise) for op in body.walk()):
        return None
    if (square := roots.radicand(body.results[0])) is None:
        return None
    roots.new.apply(function)
    body.results = [conformed(Builder(body, derivative=True), square, body.results[0].type)]
    return function


def conformed(builder: Builder, value: Operand, type_: Type) -> Operand:
    """``value`` with this very type, and in new memory."""
    value = calculus.with_dtype(builder, value, type_)
    if not isinstance(type_, Array):
        return calculus.like_value(builder, value, type_)
    if not isinstance(value.type, Array):
        value = builder.broadcast(value, builder.make_shape([]))
    return builder.copy(value, order="C" if type_.contiguous else "K")


class Roots:
    """Each radicand is written just after its root, and so reads what the root read."""

    def __init__(self, function: Function) -> None:
        self.function, self.new = function, Insertions()
        self._radicands: dict[Operand, Operand | None] = {}

    @cached_property
    def aliases(self) -> Aliases:
        return Aliases(self.function)

    def may_square(self, op: Op) -> bool:
        if not (isinstance(op, (ops.Map, ops.Contract)) and has_kind(op.result.type, "fc")):
            return False
        return op.function in _SQUARING and any(map(self._is_root, op.args))

    def cancelled(self, op: Op) -> Operand | None:
        """What ``op`` gives, if it squares a root."""
        function, builder = getattr(op, "function", None), self.new.after(op)
        first, last, found = op.args[0], op.args[-1], None
        if function is np.square or (function in _POWERS and is_constant(last, 2)):
            found = self.radicand(first)
        elif function in _POWERS and isinstance(last, Var) and (base := self.radicand(first)):
            is_flat = builder.map(operator.eq, first, Const(0))
            is_flat = builder.map(operator.and_, is_flat, builder.map(operator.eq, last, Const(2)))
            found = _choice(builder, is_flat, base, op.result)
        elif isinstance(op, ops.Contract) and first is last and rank_of(first.type) == 1:
            found = (terms := self.radicand(first)) and builder.total(terms)
        elif function in _PRODUCTS:
            found = self._product(builder, first, last) or self._product(builder, last, first)
        return found and conformed(builder, found, op.result.type)

    def _product(self, builder: Builder, root: Operand, other: Operand) -> Operand | None:
        """``root * other``, where ``other`` is the root or a multiple, as in ``k * r * r``."""
        if root is other:
            return self.radicand(root)
        op = producer(other)
        if not (isinstance(op, ops.Map) and self._is_root(root)):
            return None
        if any(self.aliases.is_written(x) for x in (other, *op.args)):
            return None
        if op.function in (operator.neg, np.negative, *_PRODUCTS, *_QUOTIENTS):
            for place in range(1 + (op.function in _PRODUCTS)):
                if found := self._product(builder, root, op.args[place]):
                    return builder.map(op.function, *op.args[:place], found, *op.args[place + 1 :])
        return None

    def _is_root(self, x: Operand, depth: int = _DEEPEST) -> bool:
        op = producer(x)
        if op is None or depth == 0 or not has_kind(x.type, "f"):
            return False
        is_found = _takes_root(op) or any(self._is_root(y, depth - 1) for y in _carried(op))
        return is_found and not self.aliases.is_written(x)

    def radicand(self, x: Operand) -> Operand | None:
        """The square of ``x``, if it is a root, a multiple of one, or elements of one."""
        if x not in self._radicands:
            op = producer(x)
            self._radicands[x] = self._square(op) if op and self._is_root(x) else None
        return self._radicands[x]

    def _square(self, op: Any) -> Operand:
        builder = self.new.after(op)

        def square(x: Operand) -> Operand:
            if has_kind(x.type, "c"):
                product = builder.map(operator.mul, x, builder.map(np.conjugate, x))
                return calculus.apply(builder, np.real, product)
            if not has_kind(x.type, "f"):
                x = builder.map(operator.mul, x, Const(1.0))
            return self.radicand(x) or builder.map(operator.mul, x, x)

        if (rule := _rule_of(op)) and rule.square:
            return calculus.apply_like(builder, rule.square, op, op.args)[0]
        if not isinstance(op, ops.Map):
            twin = clone_op(op, {op.args[0]: square(op.args[0])})
            type_ = derivative_type(op.result.type)
            return builder.value(twin, type_ if isinstance(type_, Array) else op.result.type)
        if op.function in _LENGTHS:
            return reduce(lambda a, b: builder.map(operator.add, a, b), map(square, op.args))
        if op.function in _SIGNS_AND_CASTS:
            return square(op.args[0])
        if op.function in (*_PRODUCTS, *_QUOTIENTS):
            return builder.map(op.function, *map(square, op.args))
        radicand = op.args[0]
        if _is_sum_of_squares(radicand):
            return builder.copy(radicand) if isinstance(radicand.type, Array) else radicand
        is_negative = builder.map(operator.lt, radicand, Const(0))
        one, nan = (Const(dtype_of(op.result.type).type(x)) for x in (1, np.nan))
        return builder.map(operator.mul, radicand, _choice(builder, is_negative, nan, one))


def _rule_of(op: Op) -> Rule | None:
    return lookup(op.function) if type(op) is ops.Call else None


def _takes_root(op: Op) -> bool:
    if not isinstance(op, ops.Map):
        return bool((rule := _rule_of(op)) and rule.square)
    is_power = op.function in _POWERS and is_constant(op.args[1], 0.5)
    return is_power or op.function in (np.sqrt, math.sqrt, *_LENGTHS)


def _carried(op: Op) -> list[Operand]:
    """The operands of which the result is a multiple, or from which it picks elements."""
    if isinstance(op, ops.Map):
        if op.function in _PRODUCTS:
            return op.args
        return op.args[: op.function in (*_SIGNS_AND_CASTS, *_QUOTIENTS)]
    rule = _rule_of(op) if len(op.args) == 1 else None
    moves = isinstance(op, _MOVES) or type(op) is ops.Bind
    return op.args[: moves or bool(rule and rule.moves)]


def _is_sum_of_squares(x: Operand) -> bool:
    op = producer(x)
    if isinstance(op, ops.Reduce) and op.function is np.sum:
        return _is_sum_of_squares(op.args[0])
    if isinstance(op, ops.Map) and op.function in _POWERS:
        return is_constant(op.args[1], 2)
    return isinstance(op, ops.Contract) and op.args[0] is op.args[1] and not has_axes(x.type)


def _choice(builder: Builder, condition: Operand, a: Operand, b: Operand) -> Operand:
    on_arrays = any(isinstance(x.type, Array) for x in (condition, a, b))
    return builder.map(np.where if on_arrays else select, condition, a, b)
