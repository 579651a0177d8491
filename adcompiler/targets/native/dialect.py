"""Print kernels in the part of Python that Numba compiles."""

from __future__ import annotations

import ast
import operator
import sys
from collections.abc import Hashable

import numba
import numpy as np

from adcompiler.ir import ops
from adcompiler.ir.nodes import NONE, ONE, Const, Op, Operand, Var
from adcompiler.ir.types import Array, List, Scalar, Type, dtype_of
from adcompiler.optimize.fusion.nodes import AxisLoop, Carve, Fill, Fold, Guard
from adcompiler.targets.native import arrays, memory, routines
from adcompiler.targets.python import syntax
from adcompiler.targets.python.expressions import Expressions
from adcompiler.targets.python.statements import Statements
from adcompiler.targets.python.writer import Style
from adcompiler_rules.primitives import select

_LIKE_PYTHON = np.float64, np.complex128, np.int64, np.bool_


def _holds_only_numbers(type_: Type) -> bool:
    if isinstance(type_, List):
        return all(map(_holds_only_numbers, type_.columns))
    return isinstance(type_, Scalar) and type_.dtype.type in _LIKE_PYTHON


def _hides_its_order(op: Op) -> bool:
    """Whether it is a view in C order that Numba may take for strided, and refuse to reshape."""
    if not isinstance(op, (ops.Index, ops.Transpose)):
        return False
    is_row = isinstance(op, ops.Index) and all(item == "index" for item in op.pattern)
    return not is_row and isinstance(op.result.type, Array) and op.result.type.contiguous


class KernelExpressions(Expressions):
    def of(self, operand: Operand) -> ast.expr:
        if isinstance(operand, Const) and type(operand.value) in _LIKE_PYTHON:
            return self.namespace.value(operand.value.item())
        return super().of(operand)

    def result_of(self, op: Op) -> ast.expr:
        if isinstance(op, Fill):
            return self.namespace.call(op.function, *self.all(op.args))
        if isinstance(op, Carve):
            dtype = self.namespace.value(dtype_of(op.result.type).type)
            return self.namespace.call(memory.carve, *self.all(op.args), dtype)
        if isinstance(op, ops.NewList) and not op.args and _holds_only_numbers(op.result.type):
            # Numba infers a list's type from appends, but not from those made through another list.
            empty = ast.Slice(None, ast.Constant(0))
            return syntax.subscript(self._sample(op.result.type), empty)
        if isinstance(op, ops.Transpose) and list(op.axes) != sorted(op.axes, reverse=True):
            self.folded.append(op)
            axes = map(self.namespace.value, op.axes)
            result = self.namespace.call(arrays.permuted, self.of(op.args[0]), *axes)
        else:
            result = super().result_of(op)
        return self.namespace.call(arrays.in_order, result) if _hides_its_order(op) else result

    def _sample(self, type_: Type) -> ast.expr:
        if not isinstance(type_, List):
            return self.of(Const(dtype_of(type_).type(0)))
        row = [self._sample(column) for column in type_.columns]
        return ast.List([syntax.tuple_of(row) if len(row) > 1 else row[0]], ast.Load())

    def map(self, op: ops.Map) -> ast.expr:
        if isinstance(op, Fold):
            return self.namespace.call(routines.plus, *self.all(op.args))
        args = self.all(op.args)
        return ast.IfExp(*args) if op.function is select else self.apply(op.function, args)

    def keyed(self, op: ops.Keyed) -> ast.Subscript:
        if op.pattern or isinstance(op, ops.Index):
            return super().keyed(op)
        return syntax.subscript(self.of(op.args[0]), syntax.tuple_of([]))

    def broadcast(self, op: ops.Broadcast) -> ast.expr:
        return self.namespace.call(np.broadcast_to, *self.all(op.args))


class KernelStatements(Statements):
    def statement(self, op: Op) -> list[ast.stmt]:
        if not isinstance(op, Guard):
            return super().statement(op)
        test = syntax.negated(self.expressions.of(op.args[0]))
        return [self.noted(ast.If(test, [ast.Return(ast.Constant(None))], []))]

    def place(self, op: ops.Write) -> ast.Subscript:
        return self.expressions.keyed(op)

    def _assigned(self, var: Var) -> ast.expr:
        """Even an unused result has a name of its own, since each name has one type."""
        return self.expressions.variable(var)

    def header(self, op: ops.Loop) -> ast.For | ast.While:
        # Numba 0.68 loses assignments that follow the only exit of a ``while True`` in its text.
        loop = super().header(op)
        if isinstance(loop, ast.For):
            return loop
        return ast.For(syntax.name("_"), self.indices(op, False), [], [])

    def indices(self, op: ops.Loop, backwards: bool) -> ast.expr:
        start, stop, step = self.expressions.all(op.bounds)
        if op.bounds[1] == NONE:
            return self.namespace.call(
                range, start, syntax.attribute(self.namespace.value(sys), "maxsize"), step
            )
        if isinstance(op, AxisLoop) and op.is_independent:
            prange = syntax.attribute(self.namespace.value(numba), "prange")
            return ast.Call(prange, [stop], [])
        if not backwards:
            return super().indices(op, backwards)
        if op.bounds[2] != ONE:
            return self.namespace.call(routines.backwards, start, stop, step)
        return self.namespace.call(range, self._before(stop), self._before(start), self._number(-1))

    def _number(self, value: int) -> ast.expr:
        return self.namespace.value(value)

    def _before(self, bound: ast.expr) -> ast.expr:
        if isinstance(bound, ast.Constant) and isinstance(bound.value, int):
            return self._number(bound.value - 1)
        return self.expressions.apply(operator.sub, [bound, self._number(1)])


def _family(var: Var) -> Hashable:
    """Numba gives each variable one type, in which flavour plays no part."""
    return var.type.dtype.name if isinstance(var.type, Scalar) else var.type


KERNEL_STYLE = Style(
    silenced=False,
    is_native=True,
    expressions=KernelExpressions,
    statements=KernelStatements,
    family=_family,
)
