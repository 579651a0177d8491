"""Compile in the functions that are marked ``non_differentiable`` or ``forward_mode``."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from adcompiler.custom import inlining
from adcompiler.custom.linear import FlatRule
from adcompiler.custom.opaque import Call, operands_at
from adcompiler.ir import ops
from adcompiler.ir.builder import Builder
from adcompiler.ir.nodes import NONE, ONE, Block, Const, Operand, Var
from adcompiler.ir.types import (
    Array,
    Type,
    dtype_of,
    has_axes,
    has_kind,
    is_differentiable,
)
from adcompiler.runtime.boundary import leaves_of, map_layout
from adcompiler.specialize.core.context import Context
from adcompiler.specialize.core.values import Value
from adcompiler.specialize.datamodel.layouts import value_of_layout
from adcompiler.specialize.python.constants import detached
from adcompiler.transform import calculus
from adcompiler_rules.primitives import times


def constant_call(context: Context, function: Any, call: Call) -> Value | None:
    """The function inlined, with its results cut off from differentiation, if it only computes."""
    run = partial(call.apply, partial(context.call_unmarked, function))
    if (found := inlining.typed_alone(context, function, run)) is None:
        return None
    layout, body = found
    builder = context.builder
    builder.block.ops += body.ops

    def constant(value: Operand | None) -> Operand | None:
        if value is None:
            return None
        cut_off = detached(builder, value)
        return builder.copy(cut_off) if isinstance(value.type, Array) else cut_off

    return value_of_layout(context, map_layout(operands_at(layout, body.results), constant))


def compile_forward_mode(context: Context, call: Call, op: ops.Foreign, function: Any) -> None:
    """Give ``op`` a typed rule that takes only tangents of ``function``, if that only computes."""
    run = partial(call.apply, partial(context.apply, function))
    if (found := inlining.typed_alone(context, function, run)) is None:
        return
    layout, body = found
    body.results = [x for _, x in leaves_of(operands_at(layout, body.results)) if x is not None]
    types = [x.type for x in (*op.args, *body.results)]
    if any(has_kind(x, "c") or inlining.has_no_axes(x) for x in types):
        return
    inlining.pass_free_variables(op, [body])
    assert isinstance(op.rule, FlatRule)
    op.rule.typed = _ForwardMode(inlining.closed(body, op.args))


class _ForwardMode:
    """Its pullback saves only the arguments, and takes a tangent for each of their numbers."""

    def __init__(self, body: Block) -> None:
        self.body, self._types = body, [x.type for x in body.results]

    def value(self) -> Block:
        block = inlining.expanded(self.body.clone({}))
        inlining.as_results(block, self._types)
        return block

    def with_tangents(self, active: Sequence[int]) -> Block:
        operands = [Var(x.type, x.name) for x in self.body.params]
        tangents = {k: Var(calculus.derivative_type(operands[k].type)) for k in active}
        builder = Builder(Block([*operands, *tangents.values()]), derivative=True)
        builder.block.results += self._pushed(builder, operands, dict(tangents))
        inlining.as_results(builder.block, self._types)
        return builder.block

    def with_pullback(self, active: Sequence[int]) -> tuple[Block, Block]:
        first = self.body.clone({})
        inlining.as_results(first, self._types)
        first.results += first.params
        operands = [Var(x.type, x.name) for x in first.params]
        seeds = [Var(calculus.derivative_type(x)) for x in self._types if is_differentiable(x)]
        builder = Builder(Block([*operands, *seeds]), derivative=True)

        def slope(place: int, unit: Operand) -> Operand:
            columns = self._pushed(builder, operands, {place: unit})[len(self._types) :]
            terms = map(builder.total, map(partial(builder.map, times), seeds, columns))
            return reduce(partial(builder.map, operator.add), terms)

        for place in active:
            if not has_axes((model := operands[place]).type):
                builder.block.results.append(slope(place, Const(1.0)))
                continue
            size, shape = calculus.apply(builder, np.size, model), builder.shape_of(model)
            flat = builder.make_shape([size])
            gradient = builder.allocate(flat, dtype_of(model.type), NONE)
            with builder.for_each(size) as index:
                builder.store(unit := builder.allocate(flat, dtype_of(model.type)), (index,), ONE)
                builder.store(gradient, (index,), slope(place, builder.reshape(unit, shape)))
            builder.block.results.append(builder.reshape(gradient, shape))
        return first, builder.block

    def _pushed(
        self, builder: Builder, operands: Sequence[Var], tangents: dict[int, Operand]
    ) -> list[Var]:
        """The function's results, and then the tangents of the floats among them."""
        block = self.body.clone({})
        constants = {x: operands[k] for k, x in enumerate(block.params) if k not in tangents}
        block.substitute(constants)
        block.params = [block.params[k] for k in tangents]
        floats = [x for x in block.results if is_differentiable(x.type)]
        block.results[:0] = floats
        args = [*(operands[k] for k in tangents), *tangents.values()]
        types: list[Type] = [x.type for x in block.results]
        types += [calculus.derivative_type(x.type) for x in floats]
        op = ops.Differentiate(args, "forward", len(floats), blocks=[block])
        return builder.emit(op, *types)[len(floats) :]
