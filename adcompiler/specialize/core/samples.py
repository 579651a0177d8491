"""Sample values for the variables of typed code, from which the results of Python are guessed.

A parameter's sample is its value in the call being compiled. An operation that is left as Python is
tried on the samples of its operands, which gives those of its result. Any other number gets a
made-up value. An array does not, since compiled code may not survive one of the wrong shape. A
sample can mislead, but only into a guess that a guard will reject.
"""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from adcompiler.errors import UntypableError
from adcompiler.ir import ops
from adcompiler.ir.inference import sample_scalar
from adcompiler.ir.nodes import Const, Op, Operand, Var
from adcompiler.ir.types import List, Opaque, Scalar, Type, has_kind
from adcompiler.specialize.core.inputs import Inputs

MAX_SAMPLES = 12
_EVALUATED = ops.Map, ops.Copy, ops.ShapeOf, ops.Extent, ops.Length


def varied(values: Sequence[Any]) -> list[Any]:
    """A few of many values: one of each class, and others from all over."""
    kinds = {type(value): value for value in reversed(values)}
    return [*reversed(kinds.values()), *values[1 :: len(values) // MAX_SAMPLES + 1]]


class Samples:
    def __init__(self, inputs: Inputs) -> None:
        self._inputs = inputs
        self._known: dict[Var, list[Any]] = {}
        self._exact: set[Var] = set()
        self._inexact: set[Var] = set()  # Those that could not be computed.
        self._by_class: dict[type, list[Any]] = {}

    def note(self, var: Var, values: list[Any], is_exact: bool) -> None:
        self._known[var] = values
        self._by_class.update({type(value): [value] for value in values})
        if is_exact:
            self._exact.add(var)

    def is_exact(self, operand: Operand) -> bool:
        """Whether it has one value in the whole call, and that is its sample."""
        return isinstance(operand, Const) or bool(self.of(operand) and operand in self._exact)

    def of(self, operand: Operand) -> list[Any]:
        if isinstance(operand, Const):
            return [operand.value]
        if not isinstance(operand, Var):
            return []
        if operand in self._inexact:
            return self._known.get(operand) or self._made_up(operand.type)
        if operand not in self._known:
            if (source := self._inputs.source_of(operand)) is not None:
                self.note(operand, [source.example], is_exact=True)
            elif (value := self._computed(operand)) is not None:
                self.note(operand, [value], is_exact=True)
            else:
                self._inexact.add(operand)
                return self._made_up(operand.type)
        return self._known[operand]

    def _computed(self, var: Var) -> Any:
        if isinstance(op := var.op, ops.If) and self.is_exact(op.args[0]):
            chosen = op.blocks[0 if self.of(op.args[0])[0] else 1].results[op.results.index(var)]
            return self.of(chosen)[0] if self.is_exact(chosen) else None
        if op and type(op) in _EVALUATED:
            if all(map(self.is_exact, op.args)):
                with suppress(Exception), np.errstate(all="ignore"):
                    return _evaluated(op, [self.of(arg)[0] for arg in op.args])
        return None

    def _made_up(self, type_: Type) -> list[Any]:
        if isinstance(type_, Scalar):
            numbers = (0.5,) if has_kind(type_, "fc") else (1, 0)
            return [sample_scalar(member, x) for x in numbers for member in type_.members]
        if isinstance(type_, List):
            columns = [self._made_up(column)[:1] for column in type_.columns]
            rows = list(zip(*columns, strict=False))
            return [rows if len(columns) > 1 else [row[0] for row in rows]] if rows else []
        return self._by_class.get(type_.kind, []) if isinstance(type_, Opaque) else []

    def results(self, op: ops.Call) -> list[Any]:
        """What a call gives for the samples of its operands, other than exceptions."""
        columns = [self.of(arg) for arg in op.args]
        found = []
        for place in range(max(map(len, columns), default=1) if all(columns) else 0):
            found += self._trial(op, [column[place % len(column)] for column in columns])
        return found

    def _trial(self, op: ops.Call, values: list[Any]) -> list[Any]:
        trials = self._inputs.hints.trials
        key = Const(op.function), repr((op.positional, op.keywords)), *map(_identity, values)
        if key not in trials:
            given = [x.copy("K") if type(x) is np.ndarray else x for x in values]
            found = []
            with warnings.catch_warnings(record=True) as issued, suppress(Exception):
                warnings.simplefilter("always")
                args, kwargs = op.arguments(given)
                found.append(op.function(*args, **kwargs))
            pairs = (pair for pair in zip(values, given, strict=True) if pair[0] is not pair[1])
            if any(before.tobytes() != after.tobytes() for before, after in pairs):
                raise UntypableError("it writes into its argument")
            if issued and all(map(self.is_exact, op.args)):
                raise UntypableError("it issues a warning")
            if any(isinstance(x, Iterator) for x in found):  # It can be used only once.
                return found
            trials[key] = values, found
        return trials[key][1]


def _evaluated(op: Op, args: list[Any]) -> Any:
    match op:
        case ops.Map():
            return op.function(*args)
        case ops.ShapeOf():
            return args[0].shape
        case ops.Extent():
            return args[0][op.axis]
        case ops.Length():
            return len(args[0])
    return args[0]


def _identity(value: Any) -> object:
    return (type(value), value) if type(value) in (int, str) else id(value)
