"""Differentiate a function of a matrix by divided differences, where eigenvalues are close.

Let ``y(V, w)`` be a sum over the spectrum, such as ``(V * f(w)) @ V.T``. If the vectors of close
values are held still, ``V.T @ a @ V`` gains a coupling ``E`` off its diagonal, and the true result
is

    V @ (diag(f(w)) + f[w_i, w_j] E_ij + f[w_i, w_k, w_j] E_ik E_kj + ...) @ V.T

Between close values those divided differences are means of f' and f''. Nothing need be known of
``f``, or of how the sum is written: ``y'``, its derivative as all the values rise together, is the
same sum with f' for f. And as it is quadratic in ``V``,

    (y'(V + V @ Z) - y'(V - V @ Z)) / 2  =  V @ (Z @ diag(f') + diag(f') @ Z.T) @ V.T

which is the second term for ``Z = E / 2``. The third comes from ``y''`` in the same way. So the
operations of the sum are repeated a few times, in a branch that only close values take.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from adcompiler.ir import ops
from adcompiler.ir.builder import Builder, array_type
from adcompiler.ir.nodes import ONE, Block, Const, Operand, Var, clone_op, with_holes
from adcompiler.ir.templates import HOLE
from adcompiler.ir.types import BOOL, INT, Array, Type, rank_of
from adcompiler.specialize.derivatives.nested import derivative_type
from adcompiler.transform import calculus
from adcompiler.transform.singular.editing import differentiate_as
from adcompiler.transform.singular.spectra import Spectrum
from adcompiler.transform.singular.spectral_axes import SPECTRAL, Sum, Track, Weight
from adcompiler_rules.numpy import perturbation, ties

Sources = Mapping[Var, Operand]
_ADDING = operator.add, operator.sub, np.add, np.subtract, np.where


class MatrixFunction:
    """Writes, for one sum, the test for close values and the branch that they take."""

    def __init__(self, builder: Builder, spectrum: Spectrum, found: Sum) -> None:
        self.builder, self.spectrum, self.op, self.terms = builder, spectrum, found.op, found.terms
        self.tracks = spectrum.tracker.tracks
        self.history = spectrum.tracker.history(found.terms)
        self.steps = [found.terms, *(self.tracks[x] for x in self.history)]
        self.factors = [x for x in spectrum.factors if x in self.history]
        self.is_product = isinstance(self.op, ops.Reduce) and self.op.function is np.prod

    def emit(self) -> None:
        """Follow the sum's operation, and take over its result."""

        def examine() -> tuple[Operand, Callable[[], Operand]]:
            joined, expands, order = self._clusters()
            self.spectrum.require(self.builder, order)
            return expands, lambda: self._expanded(joined)

        differentiate_as(self.builder, self.op, self.spectrum.is_close, examine)

    # Which pairs to join

    def _clusters(self) -> list[Var]:
        builder, spectrum = self.builder, self.spectrum
        places = spectrum.positions(builder, self.history)
        meetings = [
            (places[step.parents[0]], places[other])
            for step in self.steps
            for other in step.parents[1:]
            if places[other] is not places[step.parents[0]]
        ]
        weights = [
            (places[step.parents[0]], *self._jets(weight, step))
            for step in self.steps
            for weight in dict.fromkeys(step.weights)
        ]
        adds = any(
            self.tracks[x].degree and isinstance(x.op, ops.Map) and x.op.function in _ADDING
            for x in self.history
        )
        diagonals = tuple(step.diagonal.var for step in self.steps if step.diagonal)
        terms = places[self.terms.parents[0]], tuple(meetings), diagonals, tuple(weights), not adds
        if self.is_product:
            terms = (*terms[:-1], False)
        factors = tuple(map(spectrum.factors.index, self.factors))
        otherwise = spectrum.order_of(builder, self.terms.parents)
        given = spectrum.all_values, spectrum.reach, terms, factors, otherwise, *spectrum.matrix
        joined = Array(np.dtype(bool), rank_of(spectrum.values.type) + 1)
        return _constant_call(builder, ties.clusters, given, joined, BOOL, INT)

    def _jets(self, weight: Weight, step: Track) -> tuple[Any, ...]:
        """Its axes, its value and, unless it is a label, its first two derivatives."""
        builder, values = self.builder, self.spectrum.values

        def repeated(w: Operand) -> list[Operand]:
            return [self._summand(self._repeat({values: w}, weight.var), step)]

        jets: list[Operand] = [weight.var]
        if weight.var in self.history:
            jets = self._rise(lambda w: self._rise(repeated, w), values)
            del jets[1]
        axes = weight.axes
        if axes.count(SPECTRAL) > 1:
            jets = [calculus.apply(builder, np.diagonal, x, *map(Const, (0, -2, -1))) for x in jets]
            axes = axes[:-1]
        return axes, *jets

    def _summand(self, x: Operand, step: Track) -> Operand:
        """A product is expanded as the sum of its logarithms."""
        if not (self.is_product and step is self.terms):
            return x
        return self.builder.map(np.log, self.builder.map(np.absolute, x))

    # The expansion

    def _expanded(self, joined: Operand) -> Operand:
        builder, spectrum = self.builder, self.spectrum
        values, coupling, *bases = spectrum.expansion(builder, joined)
        basis_of = dict(zip(spectrum.factors, bases, strict=False))
        start = spectrum.own_part(builder, spectrum.values, values)

        def total(w: Operand, mixing: Operand | None = None, by: Any = None) -> list[Operand]:
            sources = {spectrum.values: w}
            for factor in self.factors:
                basis = basis_of[factor]
                if mixing is not None:
                    moved = calculus.apply(builder, perturbation.mixed, basis, mixing)
                    basis = builder.map(by, basis, moved) if by else moved
                sources[factor] = spectrum.own_part(builder, factor, basis)
            return [self._repeat(sources, None)]

        def slope(mixing: Operand, by: Any) -> Operand:
            return self._rise(lambda w: total(w, mixing, by), start)[-1]

        def bend(mixing: Operand, by: Any = None) -> Operand:
            return self._rise(lambda x: self._rise(lambda w: total(w, mixing, by), x), start)[-1]

        (result,) = total(start)
        if not self.factors:
            return builder.map(operator.add, result, self._spread(result, start, coupling))
        if spectrum.values not in self.history:
            return result
        terms = [(0.25, slope(coupling, operator.add)), (-0.25, slope(coupling, operator.sub))]
        if spectrum.twice:
            second = calculus.apply(builder, perturbation.second_mixing, values, coupling)
            terms += [(0.5, bend(second, operator.add)), (-0.5, bend(second, operator.sub))]
            terms.append((1 / 6, bend(coupling)))
        for share, term in terms:
            result = builder.map(
                operator.add, result, builder.map(operator.mul, Const(share), term)
            )
        return result

    def _spread(self, result: Operand, start: Operand, coupling: Operand) -> Operand:
        """What the coupling adds to a sum over values: f''(w_i) |E_ij|^2 / 2 for each i and j."""
        builder, spectrum, op = self.builder, self.spectrum, self.op
        squares = calculus.apply(builder, perturbation.squared_couplings, coupling)
        squares = spectrum.own_part(builder, spectrum.values, squares)

        def total(w: Operand) -> list[Operand]:
            if not (self.is_product and isinstance(op, ops.Reduce)):
                return [self._repeat({spectrum.values: w}, None)]
            factors = self._repeat({spectrum.values: w}, self.terms.parents[0])
            logarithms = self._summand(factors, self.terms)
            return [builder.reduce(np.sum, logarithms, op.axes, op.keepdims)]

        found = _differentiate(builder, lambda w: self._rise(total, w), start, squares)[-1]
        half = builder.map(operator.mul, Const(0.5), found)
        return builder.map(operator.mul, half, result) if self.is_product else half

    def _repeat(self, sources: Sources, last: Var | None) -> Operand:
        """The operations that lead to ``last``, or to the sum, on other values and vectors."""
        tracker, mapping = self.spectrum.tracker, dict(sources)
        wanted = self.history if last is None else [*tracker.history(self.tracks[last]), last]
        made = [x.op for x in wanted if x.op and x not in sources]
        for op in (*made, self.op) if last is None else made:
            twin = clone_op(op, mapping)
            twin.derivative, twin.result.name = True, None
            twin.result.type = derivative_type(twin.result.type)
            self.builder.block.ops.append(twin)
        return mapping[last or self.op.result]

    def _rise(self, body: Callable[[Operand], list[Operand]], w: Operand) -> list[Operand]:
        """What ``body`` gives, and then its derivatives as all the values rise together."""
        builder = self.builder
        ones = builder.allocate(builder.shape_of(w), array_type(w).dtype, ONE)
        return _differentiate(builder, body, w, ones)


def _differentiate(
    builder: Builder, body: Callable[[Operand], list[Operand]], x: Operand, direction: Operand
) -> list[Operand]:
    with builder.inside(Block([Var(derivative_type(x.type))])) as block:
        block.results = body(block.params[0])
    types = [derivative_type(y.type) for y in block.results]
    op = ops.Differentiate([x, direction], "forward", len(types), blocks=[block])
    return list(builder.emit(op, *types, *types))


def _constant_call(builder: Builder, function: Any, args: Sequence[Any], *types: Type) -> list[Var]:
    operands, positional = with_holes(tuple(args))
    call = ops.ConstantCall(operands, function, positional, returns=(HOLE,) * len(types))
    return builder.emit(call, *types)
