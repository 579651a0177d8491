"""Where each number is: on the host, on the device, or on either, depending on the call."""

from __future__ import annotations

import enum
import operator
from typing import Any

from adcompiler.analysis.aliases import Aliases
from adcompiler.ir import ops
from adcompiler.ir.nodes import Function, Op, Operand, Var, variables
from adcompiler.ir.types import Array, List, Scalar, is_unranked
from adcompiler.targets.device import routines


class Place(enum.Flag):
    HOST = 1
    DEVICE = 2
    EITHER = 3


TRUTHS = bool, operator.truth, operator.not_


def is_from_math(function: Any) -> bool:
    return getattr(function, "__module__", None) in ("math", "cmath")


def computes_on_host(op: ops.Map) -> bool:
    """Whether it gives one of Python's numbers. Derivative code keeps its flags on the device."""
    if op.function in TRUTHS:
        return not op.derivative
    is_conversion = op.function in (float, int, complex, round, operator.index)
    return is_conversion or is_from_math(op.function)


def is_python_number(operand: Operand) -> bool:
    return isinstance(operand.type, Scalar) and operand.type.flavor == "python"


def holds_arrays(var: Var) -> bool:
    pending = [var.type]
    while pending:
        if isinstance(type_ := pending.pop(), Array):
            return True
        pending += type_.columns if isinstance(type_, List) else ()
    return False


class Placement:
    """``given`` holds the inputs that may be NumPy arrays, or lists of them, until uploaded.

    Between functions and in lists, a number whose type is Python's is on the host.
    """

    def __init__(self, function: Function, is_entry: bool) -> None:
        body, aliases = function.body, Aliases(function)
        inputs = [*body.params, *(op.result for op in body.ops if isinstance(op, ops.Fetch))]
        self.given = {
            var
            for var in inputs
            if is_entry and holds_arrays(var)
            if is_unranked(var.type) or not aliases.is_written(var)
        }
        self._places = {var: _unknown(var) for var in body.params}
        self.update(function)

    def __getitem__(self, operand: Operand) -> Place:
        if isinstance(operand.type, Array):
            return Place.DEVICE
        if isinstance(operand, Var) and isinstance(operand.type, Scalar):
            return self._places.get(operand, Place.HOST)
        return Place.HOST

    def __setitem__(self, var: Var, place: Place) -> None:
        self._places[var] = place

    def is_host(self, *operands: Operand) -> bool:
        return all(self[operand] is Place.HOST for operand in operands)

    def is_uniform(self, operand: Operand) -> bool:
        """Whether it is one of Python's numbers, which a kernel takes by value."""
        return is_python_number(operand) and self.is_host(operand)

    def update(self, function: Function) -> None:
        """Join along control flow, and go over the operations again until nothing changes."""
        joined: dict[Var, Place] = {}
        while True:
            before = dict(joined)
            self._visit(function.body.ops, joined)
            if joined == before:
                return

    def _visit(self, statements: list[Op], joined: dict[Var, Place]) -> None:
        for op in statements:
            if not op.blocks:
                self._places.update((var, self._of_result(op, var)) for var in op.results)
                continue
            if isinstance(op, ops.Loop):
                self._join(list(zip(op.initial, op.carried, strict=True)), joined)
            for block in op.blocks:
                self._visit(block.ops, joined)
            self._join(list(ops.flows(op)), joined)

    def _join(self, flows: list[tuple[Operand, Var]], joined: dict[Var, Place]) -> None:
        for source, var in flows:
            self._places[var] = joined[var] = joined.get(var, Place(0)) | self[source]

    def _of_result(self, op: Op, result: Var) -> Place:
        if isinstance(op, (ops.Map, ops.Bind)):
            if isinstance(op, ops.Map) and computes_on_host(op):
                return Place.HOST
            places = set(map(self.__getitem__, op.args))
            return next(x for x in (Place.DEVICE, Place.EITHER, Place.HOST) if x in places)
        if isinstance(op, ops.Load):
            return Place.EITHER if op.args[0] in self.given else Place.DEVICE
        if isinstance(op, (ops.Reduce, ops.Contract)):
            return Place.DEVICE
        if isinstance(op, ops.Draw) or getattr(op, "function", None) is routines.on_host:
            return Place.HOST
        if type(op) is ops.Call and not op.effect and self.is_host(*variables(op.args)):
            if all(isinstance(x.type, Scalar) for x in (*op.args, *op.results)):
                return Place.HOST
        return _unknown(result)


def _unknown(var: Var) -> Place:
    return Place.HOST if is_python_number(var) else Place.EITHER
