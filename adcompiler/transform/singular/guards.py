"""Drop the guards against zero times infinity from the products of a gradient that need none.

Every product with a slope starts as ``times``. It can be a plain ``*`` if both factors are finite
whenever the function's value is. For the forward sweep, ``finite.py`` knows that. The reverse sweep
is followed here, and each of its values is at worst one of these:

- *Finite.*
- *Hidden*: infinite or NaN only where the forward sweep was, and then hid it from the result. The
  cotangent is zero there, so a guarded product with it is finite again.
- *Steep*: it may be infinite although the forward sweep was not, like the slope of ``sqrt`` at 0.
  Every cotangent that follows from it is steep too.

So ``np.sum(x * y)`` keeps no guard, ``np.sum(np.where(c, x * y, 0))`` keeps those of ``x * y``, and
``np.sqrt(x * y)`` keeps all. So does a logarithm or a quotient that is multiplied by something: in
``w * np.log(p)`` a zero weight at the pole spoils the value, but should leave the gradient usable.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from enum import Flag, auto
from functools import reduce
from typing import Any

import numpy as np

from adcompiler.analysis.aliases import Aliases
from adcompiler.ir import ops
from adcompiler.ir.nodes import Block, Const, Function, Op, Operand, Var, producer, variables
from adcompiler.ir.types import has_axes, has_kind, is_differentiable, is_reference
from adcompiler.transform.singular.finite import (
    ARITHMETIC,
    BOUNDED,
    DIVISIONS,
    Finiteness,
    Known,
    has_exponent_from,
    name_of,
)
from adcompiler_rules.kinds import Linear
from adcompiler_rules.primitives import matmul_times, tanh_slope, times
from adcompiler_rules.registry import lookup

UNGUARDED: dict[object, Callable[..., Any]] = {times: operator.mul, matmul_times: np.matmul}
_STAY_FINITE = ARITHMETIC | BOUNDED | {"times", "where", "select", "sign", "real", "imag"}
_STAY_FINITE |= {"exp", "expm1", "sinh", "cosh", "hypot", "min", "max", "minimum", "maximum"}
_ONLY_MOVE_OR_ADD = (
    *(ops.Bind, ops.Copy, ops.View, ops.Keyed, ops.SumTo, ops.Contract, ops.Concatenate),
    *(ops.Assemble, ops.GetRow, ops.Pop, ops.Fetch, ops.If, ops.Loop),
)
_IGNORE_CONTENTS = ops.Allocate, ops.ShapeOf, ops.Length


class _Risk(Flag):
    NONE = 0
    COTANGENT = auto()  # No risk in itself: it tells the two factors of a product apart.
    HIDDEN = auto()
    STEEP = auto()


def drop_guards(
    function: Function, result: Operand, backward: Block, reversal: Mapping[Block, Block]
) -> None:
    """``function`` holds both sweeps, and ``reversal`` maps blocks of the first to the second's."""
    sweep = _Sweep(function, result, backward, reversal)
    sweep.spread(sweep.linearity)
    sweep.spread(sweep.risk_of)
    for op, scope in sweep.steps:
        if isinstance(op, (ops.Map, ops.Call)) and op.function in UNGUARDED:
            if all(sweep.risk(x, op, scope) in _Risk.COTANGENT for x in op.args):
                op.function = UNGUARDED[op.function]


class _Sweep:
    def __init__(
        self, function: Function, result: Operand, backward: Block, reversal: Mapping[Block, Block]
    ) -> None:
        self.aliases = Aliases(function)
        self.finiteness = Finiteness(function, result, self.aliases)
        self.steps = list(_scoped(backward, function.body, {v: k for k, v in reversal.items()}))
        self.own = {var for block in backward.all_blocks() for var in block.definitions()}
        # By variable, or by set of memory for arrays and lists.
        self.risks: dict[Hashable, _Risk] = {}
        for seed in backward.params:
            self._add(seed, _Risk.COTANGENT)
        forward = [op for op in function.body.walk() if self.own.isdisjoint(op.results)]
        self.poles = {x: op for op in forward for x in _divisors(op)}
        self.weighted = {x for op in forward if _is_product(op) for x in op.args}

    def spread(self, transfer: Callable[[Op, Block], _Risk]) -> None:
        """Add what ``transfer`` finds to each result and each array written, until none grows."""
        before = None
        while before != self.risks:
            before = dict(self.risks)
            for op, scope in self.steps:
                for source, destination in ops.flows(op):
                    move = ops.Bind([source], results=[destination])
                    self._add(destination, transfer(move, scope))
                if not (op.blocks or isinstance(op, _IGNORE_CONTENTS)):
                    found = transfer(op, scope)
                    for var in (*op.results, *variables(op.args[: op.writes])):
                        self._add(var, found)

    def _places(self, var: Var) -> list[Hashable]:
        if is_reference(var.type) and not has_kind(var.type, "biu"):
            return list(self.aliases.memory.reachable(var))
        return [var] if has_kind(var.type, "fc") else []

    def _add(self, var: Var, risk: _Risk) -> None:
        for place in self._places(var):
            self.risks[place] = risk | self.risks.get(place, _Risk.NONE)

    def _recorded(self, var: Var) -> _Risk:
        return _union(self.risks.get(place, _Risk.NONE) for place in self._places(var))

    def linearity(self, op: Op, scope: Block) -> _Risk:
        return _union(map(self._recorded, variables(op.args)))

    def risk(self, value: Operand, user: Op, scope: Block) -> _Risk:
        if isinstance(value, Const) and has_kind(value.type, "fc"):
            return _Risk.NONE if np.isfinite(value.value) else _Risk.HIDDEN
        if not (isinstance(value, Var) and self._places(value)):
            return _Risk.NONE
        recorded = self._recorded(value)
        if value in self.own or _Risk.COTANGENT in recorded:
            return recorded
        known = self.finiteness.known(value, scope)
        is_used = Known.FINITE_IF_USED in known and any(has_axes(x.type) for x in user.results)
        return _Risk.NONE if is_used or known == Known.FINITE else _Risk.HIDDEN

    def risk_of(self, op: Op, scope: Block) -> _Risk:
        risks, function = [self.risk(x, op, scope) for x in op.args], getattr(op, "function", None)
        if function in (times, matmul_times) and set(risks) == {_Risk.COTANGENT, _Risk.HIDDEN}:
            return _Risk.COTANGENT
        if function is tanh_slope:
            return risks[1]
        if name_of(op) in DIVISIONS:
            risks[1] = self._reciprocal(op.args[1], scope)
        elif not _stays_finite(op):
            risks.append(_Risk.STEEP)
        risk = _union(risks)
        return risk | _Risk.STEEP if _Risk.COTANGENT | _Risk.HIDDEN in risk else risk

    def _reciprocal(self, divisor: Operand, scope: Block) -> _Risk:
        if isinstance(divisor, Const):
            return _Risk.NONE if abs(divisor.value) > 0 else _Risk.STEEP
        if (pole := self.poles.get(divisor)) is None:
            return _Risk.STEEP
        if self.finiteness.known(pole.result, scope) == Known.FINITE:
            return _Risk.HIDDEN if pole.result in self.weighted else _Risk.NONE
        made = producer(divisor)  # The slope of a root, too, divides by a value: its own.
        return _Risk.HIDDEN if made is None or _stays_finite(made) else _Risk.STEEP


def _union(risks: Iterable[_Risk]) -> _Risk:
    return reduce(operator.or_, risks, _Risk.NONE)


def _scoped(
    block: Block, scope: Block, reversed_by: Mapping[Block, Block]
) -> Iterator[tuple[Op, Block]]:
    """Each operation of the reverse sweep, with the forward block that it reverses."""
    for op in block.ops:
        for nested in op.blocks:
            yield from _scoped(nested, reversed_by.get(nested, scope), reversed_by)
        yield op, scope


def _divisors(op: Op) -> list[Operand]:
    """The operands at whose zero both the operation and its slope are infinite."""
    name = name_of(op)
    return op.args[1:] if name in DIVISIONS else op.args[:1] if name == "log" else []


def _is_product(op: Op) -> bool:
    is_product = isinstance(op, ops.Contract) or name_of(op) in ("mul", "multiply")
    return is_product and not any(isinstance(x, Const) and x.value for x in op.args)


def _stays_finite(op: Op) -> bool:
    """Whether finite operands give finite results, short of overflow."""
    if isinstance(op, _ONLY_MOVE_OR_ADD) or not any(is_differentiable(x.type) for x in op.results):
        return not op.has_effect
    if isinstance(op, ops.Map):
        return name_of(op) in _STAY_FINITE or has_exponent_from(op, 0)
    return isinstance(op, ops.Call) and isinstance(lookup(op.function), Linear)
