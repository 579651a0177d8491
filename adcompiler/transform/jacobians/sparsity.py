"""Find the sparsity pattern of a Jacobian, by running forward mode on sets of input positions.

Scaling a tangent keeps its set, and adding two takes their union. So element ``i`` of
``x[1:] * x[:-1]`` gets ``{i, i + 1}``. No number is ever compared with zero: a factor counts
whatever its value, and so do both sides of a mask. The pattern therefore depends only on shapes,
indices and the path taken.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from adcompiler.analysis.aliases import Aliases
from adcompiler.ir import ops
from adcompiler.ir.builder import Builder
from adcompiler.ir.nodes import Function, Op, Operand, Var, clone_op, with_holes
from adcompiler.ir.templates import HOLE, Template
from adcompiler.ir.types import (
    INT,
    Array,
    List,
    Opaque,
    Scalar,
    Type,
    dtype_of,
    is_differentiable,
    is_reference,
)
from adcompiler.transform.jacobians import index_sets
from adcompiler.transform.jacobians.linear import LinearPart
from adcompiler_rules.kinds import Linear
from adcompiler_rules.registry import lookup

_OWN_CALLS = ops.Reduce, ops.Scan, ops.Contract, ops.Concatenate, ops.Assemble


def trace(function: Function, tangents: int, in_double: bool) -> Function:
    """Make the last ``tangents`` parameters, and all that they reach, hold numbers of sets.

    The function is changed in place. Unless those are ``in_double``, they keep their dtypes.
    """
    body = function.body
    linear = LinearPart(function, body.params[len(body.params) - tangents :])
    for block in list(body.all_blocks()):
        for var in block.definitions() if in_double else ():
            var.type = _in_double(var.type) if var in linear else var.type
    for block in list(body.all_blocks()):
        statements, block.ops = block.ops, []
        for op in statements:
            if op.blocks or not any(arg in linear for arg in op.args):
                block.ops.append(op)
            else:
                _Tracer(Builder(block, op.origin, derivative=True), linear, op).emit()
    return function


def _in_double(type_: Type) -> Type:
    if isinstance(type_, List):
        return List(tuple(map(_in_double, type_.columns)))
    if isinstance(type_, (Scalar, Array)) and is_differentiable(type_):
        return replace(type_, dtype=np.dtype(float))
    return type_


class _Tracer:
    """Writes what stands for one linear operation. Its results keep their variables."""

    def __init__(self, builder: Builder, linear: LinearPart, op: Op) -> None:
        self.builder, self.linear, self.op = builder, linear, op
        self.tangents = [arg for arg in op.args if arg in linear]

    def emit(self) -> None:
        op, builder = self.op, self.builder
        if isinstance(op, ops.Accumulate):
            self._accumulate(op)
        elif isinstance(op, ops.Map):
            self._elementwise(op.result, op.args, self.tangents)
        elif isinstance(op, ops.Reduce):
            self._call(op.result, index_sets.of_sum, op.args[0], op.axes, op.keepdims)
        elif isinstance(op, ops.SumTo):
            self._call(op.result, index_sets.of_sum_to, *op.args)
        elif isinstance(op, ops.Scan):
            self._call(op.result, index_sets.of_running_sum, op.args[0], op.axis)
        elif isinstance(op, ops.Contract):
            self._call(op.result, index_sets.of_product, *op.args, op.args[0] in self.linear)
        elif isinstance(op, ops.Call) and not isinstance(op, _OWN_CALLS):
            self._library(op)
        else:
            if isinstance(op, ops.Assemble):
                op.keywords = {"dtype": dtype_of(op.result.type)}
            builder.block.ops.append(op)

    def _call(self, result: Var, function: Callable[..., Any], *args: Template) -> None:
        operands, positional = with_holes((dtype_of(result.type).type, *args))
        op = ops.Call(operands, function, positional)
        self.builder.emit(op)
        op.results, result.op = [result], op

    def _elementwise(self, result: Var, args: list[Operand], tangents: list[Operand]) -> None:
        if not any(isinstance(arg.type, Array) for arg in args):
            self._call(result, index_sets.of_numbers, *tangents)
            return
        others = [arg for arg in args if arg not in tangents and isinstance(arg.type, Array)]
        shapes = tuple(map(self.builder.shape_of, others))
        self._call(result, index_sets.of_elements, shapes, *tangents)

    def _accumulate(self, op: ops.Accumulate) -> None:
        builder, array = self.builder, op.args[0]
        if op.value not in self.linear:
            return
        if ops.may_repeat(op.key):
            key = [
                slice(*[HOLE] * 3) if x == "slice" else HOLE if x == "index" else None
                for x in op.pattern
            ]
            positional = HOLE, tuple(key), HOLE
            builder.emit(
                ops.Call(op.args, index_sets.scatter, positional, returns=None, effect=True)
            )
            return
        old = builder.index(array, op.key)
        self._elementwise(new := Var(old.type), [old, op.value], [old, op.value])
        builder.store(array, op.key, new)

    def _library(self, op: ops.Call) -> None:
        builder, rule = self.builder, lookup(op.function)
        args, _ = op.arguments(op.args)
        if op.function in (np.real, np.imag, np.conjugate):
            self._elementwise(op.result, op.args, self.tangents)
        elif isinstance(rule, Linear) and rule.moves:
            builder.block.ops.append(op)
        elif rule and rule.entries and self.tangents == [args[rule.columns or 0]]:
            places = replace(op, function=rule.entries, returns=(HOLE,) * 3)
            found = builder.emit(places, Opaque(), Opaque(), INT)
            self._call(op.result, index_sets.of_entries, *self.tangents, *found)
        else:
            builder.block.ops.append(models := clone_op(op, {}))
            for result, model in zip(op.results, models.results, strict=True):
                self._call(result, index_sets.of_anything, model, *self.tangents)


def deciding_parameters(function: Function) -> list[bool]:
    """For each parameter, whether its contents, and not just its shape, can change a trace."""
    aliases, sources = Aliases(function), dict[Var, list[Operand]]()
    # A tape mixes indices with floats, so each column of a list counts by itself. None is all.
    pending: list[tuple[Operand, int | None]] = []
    for op in function.body.walk():
        pending += [(x, None) for x in _decisions(op)]
        for source, destination in ops.flows(op):
            sources.setdefault(destination, []).append(source)
    needed: set[tuple[Operand, int | None]] = set()
    while pending:
        var, column = part = pending.pop()
        if not isinstance(var, Var) or part in needed:
            continue
        needed.add(part)
        alike = [*sources.get(var, ()), *(aliases.sharers(var) if is_reference(var.type) else ())]
        pending += [(x, column if x.type == var.type else None) for x in alike]
        if isinstance(var.op, (ops.GetRow, ops.Pop)) and not isinstance(var.type, List):
            rows, *index = var.op.args
            pending += [(rows, var.op.results.index(var)), *((x, None) for x in index)]
        elif var.op and not (var.op.blocks or isinstance(var.op, (ops.ShapeOf, ops.Length))):
            pending += [(x, column if x.type == var.type else None) for x in var.op.args]
        for write in aliases.writes(var) if is_reference(var.type) else ():
            appends = isinstance(write, ops.Append) and write.args[0].type == var.type
            if appends and column is not None:
                pending.append((write.args[1 + column], None))
            elif not isinstance(write, ops.Pop):
                pending += [(x, None) for x in write.args]
    deciding = {var for var, _ in needed}
    return [param in deciding for param in function.body.params]


def _decisions(op: Op) -> list[Operand]:
    """The operands that choose a path, a shape or a place."""
    if isinstance(op, ops.If):
        raises = any(isinstance(inner, ops.Raise) for arm in op.blocks for inner in arm.ops)
        return [] if raises else op.args
    if isinstance(op, ops.Loop):
        return [*op.bounds, op.proceed]
    if isinstance(op, ops.Call) and not isinstance(op, _OWN_CALLS):
        rule = lookup(op.function)
        if not (isinstance(rule, Linear) or (rule and rule.columns is not None)):
            return op.args if any(isinstance(x.type, Array) for x in op.results) else []
    elif isinstance(op, (ops.GetRow, ops.SetRow)):
        return op.args[1:2]
    elif not isinstance(op, (ops.Keyed, ops.MakeShape)):
        return []
    return [arg for arg in op.args if not is_differentiable(arg.type)]
