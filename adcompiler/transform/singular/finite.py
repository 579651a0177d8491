"""Which values are finite whenever the function's result is.

An infinity or a NaN spreads through ``+``, ``*`` and sums, so a finite result proves their operands
finite. Other operations can hide one: ``exp`` turns an infinity into 0, though it keeps a NaN, and
an index or ``np.where`` drops either. In

    z = x * w
    return np.sum(np.exp(z) * y)

``y`` and ``np.exp(z)`` are ``FINITE``, and ``z``, ``x`` and ``w`` are only ``NOT_NAN``. Facts flow
backwards from the result. Each holds within one block, and of every element of an array.
"""

from __future__ import annotations

import operator
from collections import ChainMap
from enum import IntFlag
from functools import reduce

import numpy as np

from adcompiler.analysis.aliases import Aliases
from adcompiler.analysis.shapes import UNIT, Shapes
from adcompiler.ir import ops
from adcompiler.ir.functions import captured_by
from adcompiler.ir.nodes import Block, Const, Function, Op, Operand, Var, variables
from adcompiler.ir.types import Array, Numeric, has_kind, is_unranked


class Known(IntFlag):
    """Each stronger fact has the bits of those that it implies."""

    NOTHING = 0
    NOT_NAN = 1
    FINITE_IF_USED = 2  # It is broadcast into a finite array, which may have no elements.
    FINITE = 7


# Elementwise functions by name, which NumPy, ``math``, SciPy and the operators mostly share.
ARITHMETIC = {"add", "sub", "subtract", "mul", "multiply", "neg", "negative", "pos", "square"}
ARITHMETIC |= {"abs", "absolute", "fabs", "conjugate", "float", "float64", "complex128"}
DIVISIONS = {"truediv", "divide"}
BOUNDED = {"tanh", "expit", "arctan", "atan", "erf", "erfc", "ndtr", "sin", "cos"}
_KEEP_INFINITY = ARITHMETIC | {"log", "log1p", "log10", "sqrt", "sin", "cos", "sinh", "cosh"}
_KEEP_NAN = BOUNDED | DIVISIONS | {"exp", "expm1", "exp2", "maximum", "minimum", "logaddexp"}
_MOVES = ops.Bind, ops.Copy, ops.Transpose, ops.Reshape, ops.Concatenate, ops.Assemble

Facts = ChainMap[Operand, Known]


def name_of(op: Op) -> str:
    """The name of an elementwise operation's function."""
    return getattr(op.function, "__name__", "") if isinstance(op, ops.Map) else ""


def has_exponent_from(op: Op, least: float) -> bool:
    """Whether it is a power whose exponent is a constant of at least ``least``."""
    if name_of(op) not in ("pow", "power") or not isinstance(exponent := op.args[1], Const):
        return False
    return has_kind(exponent.type, "iuf") and bool(least <= exponent.value < np.inf)


class Finiteness:
    """``facts[block][x]`` is what a finite ``result`` proves of ``x`` as ``block`` begins."""

    def __init__(self, function: Function, result: Operand, aliases: Aliases) -> None:
        self.aliases, self.shapes = aliases, Shapes(function)
        self.facts: dict[Block, Facts] = {}
        self._body = function.body
        self._final: dict[Var, Known] = {}  # for arrays that are written: after the last write
        self._visit(function.body, ChainMap({result: Known.FINITE}))

    def known(self, value: Var, block: Block) -> Known:
        """What holds of a value throughout ``block``."""
        if isinstance(value.type, Array) and self.aliases.is_written(value):
            return self._final.get(value, Known.NOTHING)
        known = self.facts.get(block, ChainMap()).get(value, Known.NOTHING)
        is_bounded = value.op and name_of(value.op) in BOUNDED and has_kind(value.type, "f")
        return Known.FINITE if Known.NOT_NAN in known and is_bounded else known

    def _visit(self, block: Block, facts: Facts) -> None:
        self.facts[block] = facts
        for op in reversed(block.ops):
            if isinstance(op, ops.If):
                self._branch(op, facts)
            elif isinstance(op, ops.Loop):
                self._loop(op, facts)
            elif isinstance(op, ops.Accumulate):  # It keeps every infinity and NaN in its array.
                self._pass(facts, op.args[0], op.value, facts.get(op.args[0], Known.NOTHING))
            else:
                self._forget_overwritten(op, facts)
                if isinstance(op, ops.Copy) and op.derivative:  # It is for the reverse sweep.
                    _learn(facts, op.result, facts.get(op.args[0], Known.NOTHING))
                if len(op.results) == 1 and (known := facts.get(op.result)):
                    self._operands(op, known, facts)
                for arg in variables(op.args) if block is self._body else ():
                    if not self.aliases.may_be_overwritten(arg, op):
                        self._final[arg] = facts.get(arg, Known.NOTHING)

    def _forget_overwritten(self, op: Op, facts: Facts) -> None:
        """A store can hide what its array held before."""
        start = self.aliases.start[op]
        for arg in *variables(op.args), *(captured_by(op) if isinstance(op, ops.Invoke) else ()):
            if self.aliases.is_written_between(arg, start, start):
                facts.update(dict.fromkeys(self.aliases.sharers(arg), Known.NOTHING))

    def _operands(self, op: Op, known: Known, facts: Facts) -> None:
        name, sums = name_of(op), isinstance(op, (ops.Reduce, ops.Scan))
        if Known.NOT_NAN not in known or not has_kind(op.result.type, "fc"):
            return
        if any(has_kind(arg.type, "c") for arg in op.args):
            # An infinite part can hide a NaN in the other, and a cast drops one part.
            if known != Known.FINITE or not (has_kind(op.result.type, "c") or "abs" in name):
                return
        for place, arg in enumerate(op.args):
            if isinstance(op, (*_MOVES, ops.Contract)) or (sums and _is_sum(op)):
                _learn(facts, arg, known)
            elif name in _KEEP_INFINITY or has_exponent_from(op, 0.5):
                self._pass(facts, op.result, arg, known)
            elif name in DIVISIONS and place == 0:
                self._pass(facts, op.result, arg, known)
            elif name in _KEEP_NAN and has_kind(op.result.type, "f"):
                self._pass(facts, op.result, arg, Known.NOT_NAN)

    def _pass(self, facts: Facts, whole: Operand, part: Operand, known: Known) -> None:
        """Hand a fact to an operand. One that is broadcast may meet no element at all."""
        if is_unranked(whole.type, part.type):
            return
        axes = [sum(extent != UNIT for extent in self.shapes[x]) for x in (whole, part)]
        if axes[0] == axes[1]:
            _learn(facts, part, known)
        elif known == Known.FINITE:
            _learn(facts, part, Known.FINITE_IF_USED)

    def _branch(self, op: ops.If, facts: Facts) -> None:
        arms = []
        for block in op.blocks:
            inner = facts.new_child()
            for source, result in zip(block.results, op.results, strict=True):
                _learn(inner, source, facts.get(result, Known.NOTHING))
            self._visit(block, inner)
            if not any(isinstance(x, ops.Raise) for x in block.ops):
                arms.append(inner)
        for value in {x for arm in arms for x in arm.maps[0]}:
            facts[value] = reduce(operator.and_, (x.get(value, Known.NOTHING) for x in arms))

    def _loop(self, loop: ops.Loop, facts: Facts) -> None:
        """Suppose that what holds after the loop holds after each step, until that is so."""
        carried = [facts.get(result, Known.NOTHING) for result in loop.results]
        while True:
            inner = facts.new_child()
            for updated, known in zip(loop.updated, carried, strict=True):
                _learn(inner, updated, known)
            self._visit(loop.body, inner)
            before = [inner.get(param, Known.NOTHING) for param in loop.carried]
            lost = {x: k & facts[x] for x, k in inner.maps[0].items() if facts.get(x, k) not in k}
            facts.update(lost)
            if not lost and all(x in y for x, y in zip(carried, before, strict=True)):
                break
            carried = list(map(operator.and_, before, carried))
        for first, known in zip(loop.initial, carried, strict=True):
            _learn(facts, first, known)


def _learn(facts: Facts, value: Operand, known: Known) -> None:
    if known and isinstance(value, Var) and isinstance(value.type, Numeric):
        facts[value] = known | facts.get(value, Known.NOTHING)


def _is_sum(op: Op) -> bool:
    return isinstance(op, ops.Call) and op.function in (np.sum, np.cumsum)
