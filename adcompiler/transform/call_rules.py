"""Tangents and cotangents of a library call, from its linear or explicit rule.

An explicit rule gives only one mode, as a linear function of the tangents or of the cotangents. The
other mode is the transpose of that function. It is found by taking the function's reverse
derivative, at zero, since a linear map has the same derivative everywhere.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from adcompiler.errors import UntypableError
from adcompiler.ir import ops
from adcompiler.ir.builder import Builder
from adcompiler.ir.nodes import NONE, Const, Operand, substituted
from adcompiler.ir.templates import fill, leaves, map_leaves
from adcompiler.ir.types import dtype_of, has_axes, is_differentiable
from adcompiler.specialize.core.context import Context
from adcompiler.specialize.core.values import Tuple, Value
from adcompiler.specialize.datamodel.iteration import unpack
from adcompiler.specialize.derivatives import nested
from adcompiler.specialize.numpy.library import name_of, value_of
from adcompiler.transform import calculus
from adcompiler_rules.kinds import Explicit, Linear

Derivatives = Sequence[Operand | None]
LinearMap = Callable[[Context, Derivatives], list[Operand | None]]


@dataclass
class Site:
    """A call, with the operands and results that its rule is to see."""

    builder: Builder
    op: ops.Map | ops.Call
    rule: Linear | Explicit
    args: Sequence[Operand]
    results: Sequence[Operand]

    def tangents(self, d_args: Derivatives) -> list[Operand | None]:
        assert isinstance(self.rule, Explicit)
        if self.rule.mode == "jvp":
            return self._inlined(self._differential, d_args)
        return self._inlined(self._transposed(self._pullback, self.results), d_args)

    def cotangents(self, d_results: Derivatives) -> list[Operand | None]:
        if isinstance(self.rule, Explicit) and self.rule.mode == "jvp":
            return self._inlined(self._transposed(self._differential, self.args), d_results)
        return self._inlined(self._pullback, d_results)

    def _inlined(self, linear: LinearMap, inputs: Derivatives) -> list[Operand | None]:
        block, start = self.builder.block, len(self.builder.block.ops)
        found = calculus.inline(self.builder, lambda context: linear(context, inputs))
        reused = calculus.reuse_value(block, start, self.op, self.rule, self.args, self.results)
        return [x and substituted([x], reused)[0] for x in found]

    def _call_rule(self, context: Context, function: Any, *first: Value) -> Value:
        args, kwargs = calculus.call_arguments(self.op, self.args)
        keywords = {name: value_of(context, arg) for name, arg in kwargs.items()}
        return context.apply(function, *first, *(value_of(context, x) for x in args), **keywords)

    def _linear_function(self, context: Context) -> Value:
        assert isinstance(self.rule, Explicit)
        return context.items(self._call_rule(context, self.rule.definition))[1]

    def _or_zero(self, d: Operand | None, value: Operand) -> Operand:
        if d is not None or not is_differentiable(value.type):
            return d or NONE
        return calculus.zero(self.builder, value) if has_axes(value.type) else Const(0.0)

    def _pullback(self, context: Context, d_results: Derivatives) -> list[Operand | None]:
        given = map(self._or_zero, d_results, self.results)
        d = value_of(context, fill(calculus.returned(self.op), given))
        places = calculus.declared_arguments(self.op, self.rule, places_for(self.args))
        if isinstance(self.rule, Linear):
            cotangents: Sequence[Value] = [self._call_rule(context, self.rule.transpose, d)]
        else:
            cotangents = context.items(context.call(self._linear_function(context), [d], {}))
            if len(cotangents) != len(places):
                name = name_of(self.op.function)
                raise UntypableError(f"the rule for {name} gives the wrong number of cotangents")
        pairs = zip(places.values(), cotangents, strict=False)
        found = dict(x for pair in pairs for x in _distribute(context, *pair))
        return [found.get(place) for place in range(len(self.args))]

    def _differential(self, context: Context, d_args: Derivatives) -> list[Operand | None]:
        def tangent(leaf: Any) -> Any:
            if isinstance(leaf, Place):
                return self._or_zero(d_args[leaf.index], self.args[leaf.index])
            return 0.0 if isinstance(leaf, (float, complex)) else None

        places = calculus.declared_arguments(self.op, self.rule, places_for(self.args))
        given = [value_of(context, map_leaves(x, tangent)) for x in places.values()]
        d = context.call(self._linear_function(context), given, {})
        layout = fill(calculus.returned(self.op), places_for(self.results))
        found = dict(_distribute(context, layout, d))
        return [found.get(place) for place in range(len(self.results))]

    def _transposed(self, linear: LinearMap, domain: Sequence[Operand]) -> LinearMap:
        """The transpose of a map whose inputs are shaped like the values in ``domain``."""
        floats = [k for k, value in enumerate(domain) if is_differentiable(value.type)]

        def transpose(context: Context, seeds: Derivatives) -> list[Operand | None]:
            used: list[Operand] = []

            def function(inputs: Value) -> tuple[Value, Value]:
                given = dict(zip(floats, map(calculus.number, context.items(inputs)), strict=True))
                outputs = linear(context, [given.get(k) for k in range(len(domain))])
                pairs = [(x, seed) for x, seed in zip(outputs, seeds, strict=True) if x and seed]
                pairs = [pair for pair in pairs if is_differentiable(pair[0].type)]
                used.extend(seed for _, seed in pairs)
                return Tuple(tuple(x for x, _ in pairs)), NONE

            origin = Tuple(tuple(_origin(self.builder, domain[k]) for k in floats))
            *_, found = nested.differentiate(context, "reverse", origin, function, lambda _: used)
            results = dict(zip(floats, map(calculus.number, context.items(found)), strict=True))
            return [results.get(k) for k in range(len(domain))]

        return transpose


def _origin(builder: Builder, model: Operand) -> Operand:
    if has_axes(model.type):
        return calculus.zero(builder, model)
    return Const(dtype_of(model.type).type(0))


@dataclass(frozen=True)
class Place:
    """Stands for an operand or a result in a template."""

    index: int


def places_for(values: Sequence[Operand]) -> list[Place]:
    return list(map(Place, range(len(values))))


def _distribute(context: Context, layout: Any, value: Value) -> Iterator[tuple[int, Operand]]:
    """The part of ``value`` at each place in ``layout``."""
    if value == NONE or not any(isinstance(leaf, Place) for leaf in leaves(layout)):
        return
    if isinstance(layout, Place):
        yield layout.index, calculus.number(value)
        return
    for part, item in zip(layout, unpack(context, value, len(layout)), strict=True):
        yield from _distribute(context, part, item)
