"""Integers as affine forms such as ``2 * n + i - 1``, so that indices can be compared."""

from __future__ import annotations

import operator
from collections.abc import Mapping

from adcompiler.ir import ops
from adcompiler.ir.nodes import Const, Operand, Undef, Var
from adcompiler.ir.types import INT

_MAX_DEPTH = 12  # Bounds the search. Anything deeper becomes an atom, which is safe.


class Affine:
    """``constant + sum(coefficient * atom)``, where an atom is any integer variable."""

    __slots__ = ("constant", "linear", "terms")

    def __init__(self, constant: int = 0, terms: Mapping[Var, int] | None = None) -> None:
        self.constant = constant
        self.terms = {atom: factor for atom, factor in (terms or {}).items() if factor}
        self.linear = frozenset(self.terms.items())

    @staticmethod
    def atom(var: Var) -> Affine:
        return Affine(0, {var: 1})

    @property
    def value(self) -> int | None:
        """The number, if it is a constant."""
        return None if self.terms else self.constant

    def replace(self, atom: Var, replacement: Affine) -> Affine:
        factor = self.terms.get(atom, 0)
        return self + (replacement - Affine.atom(atom)) * factor if factor else self

    def __add__(self, other: Affine | int) -> Affine:
        if isinstance(other, int):
            return Affine(self.constant + other, self.terms)
        sums = {atom: self.terms.get(atom, 0) + factor for atom, factor in other.terms.items()}
        return Affine(self.constant + other.constant, {**self.terms, **sums})

    def __sub__(self, other: Affine | int) -> Affine:
        return self + other * -1

    def __mul__(self, factor: int) -> Affine:
        return Affine(self.constant * factor, {a: k * factor for a, k in self.terms.items()})

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Affine)
            and self.constant == other.constant
            and self.linear == other.linear
        )

    def __hash__(self) -> int:
        return hash((self.constant, self.linear))


def affine_of(operand: Operand, depth: int = _MAX_DEPTH) -> Affine:
    """An integer in terms of atoms, found by looking through Python's exact arithmetic."""
    if isinstance(operand, Undef):
        return Affine()
    if isinstance(operand, Const):
        return Affine(int(operand.value))
    op = operand.op
    linear = (operator.add, operator.sub, operator.neg, operator.mul)
    if depth and isinstance(op, ops.Map) and op.function in linear and operand.type == INT:
        if all(arg.type == INT for arg in op.args):
            first, *rest = (affine_of(arg, depth - 1) for arg in op.args)
            if op.function is not operator.mul:
                found: Affine = op.function(first, *rest) if rest else first * -1
                return found
            for factor, other in (first, rest[0]), (rest[0], first):
                if factor.value is not None:
                    return other * factor.value
    return Affine.atom(operand)


def index_of(op: ops.Keyed) -> tuple[Affine, ...]:
    """The element that an operation of a kernel loads or writes."""
    return tuple(affine_of(item) for item in op.args[1 : 1 + len(op.pattern)])


def never_meet(first: tuple[Affine, ...], second: tuple[Affine, ...]) -> bool:
    """Whether two indices of one array are sure to differ."""
    return any((a - b).value for a, b in zip(first, second, strict=True))
