"""Batched forward mode along the columns of the identity, without computing their zeros.

An element of such a tangent is nonzero in only a few directions, until something mixes many
elements. For that long the tangent is held as a few *terms*, each a weight and a direction for
every element. So the tangent of ``x[1:] * x[:-1]`` has two terms, with the weights ``x[:-1]`` and
``x[1:]``, and costs O(n) instead of O(n²). The dense array is written out as well, and is dead code
wherever nothing needs it.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from adcompiler.ir import ops
from adcompiler.ir.nodes import ZERO, Const, Function, Op, Operand, Var
from adcompiler.ir.templates import HOLE
from adcompiler.ir.types import Array, Scalar, dtype_of, has_kind, rank_of
from adcompiler.transform.jacobians.batching import Batcher
from adcompiler.transform.mirroring import same_view
from adcompiler_rules.primitives import matmul_placed, select, times

MAX_TERMS = 4  # Lining up two tangents takes a comparison for each pair of terms.
BUDGET = 120  # Operations on terms in one function, each of which native code must compile.
_INDEX = np.dtype(np.intp)
_NOTHING = Const(0.0)


class Terms(NamedTuple):
    """``weights`` maps directions to weights, all of which broadcast to the shape of ``model``.

    Where two terms have the same direction, the first holds the whole weight. So what cancels in
    the whole array cancels here too, before any large slope can multiply it.
    """

    model: Operand
    weights: dict[Operand, Operand]
    is_broadcast: bool = True


def batch_basis(function: Function, tangents: int, outputs: int) -> Function:
    """As ``batch``, with a weight and then a direction for each tangent as further parameters."""
    return _BasisBatcher(function, tangents).run(outputs)


def _is_plain(operand: Operand) -> bool:
    is_shaped = isinstance(operand.type, Scalar) or rank_of(operand.type) > 0
    return is_shaped and has_kind(operand.type, "f")


class _BasisBatcher(Batcher):
    def __init__(self, function: Function, tangents: int) -> None:
        super().__init__(function, tangents)
        self.terms: dict[Operand, Terms] = {}
        self.budget = BUDGET
        weights = [Var(seed.type, f"{seed.name or 'd'}_weight") for seed in self.seeds]
        directions = [Var(seed.type, f"{seed.name or 'd'}_direction") for seed in self.seeds]
        for seed, weight, direction in zip(self.seeds, weights, directions, strict=True):
            if _is_plain(seed) and not self.linear.is_storage(seed):
                rank = rank_of(seed.type)
                direction.type = Array(_INDEX, rank, True) if rank else Scalar(_INDEX)
                self.terms[seed] = Terms(weight, {direction: weight}, False)
        self.added += [*weights, *directions]

    def visit(self, op: Op) -> None:
        if isinstance(op, ops.Write) and (terms := self.terms.get(op.value)):
            target = self.new[op.args[0]]
            if not ops.is_advanced(op.key):
                part = self.builder.view(target, op.key)
                if rank_of(part.type) > rank_of(terms.model.type):
                    if isinstance(op, ops.Store):
                        self.builder.store(part, (), _NOTHING)
                    self._add_into(part, terms, getattr(op, "subtract", False))
                    return
        super().visit(op)

    def compute(self, op: Op) -> Sequence[Operand]:
        given = [self.terms.get(arg) for arg in op.args if arg in self.linear]
        if self.budget <= 0 or not (given and all(given) and all(map(_is_plain, op.results))):
            return super().compute(op)
        if (summed := self._summed(op)) is not None:
            return [summed]
        if isinstance(op, ops.Map):
            terms = self._mapped(op.function, [self.terms.get(arg, arg) for arg in op.args])
        else:
            terms = self._moved(op)
        if terms is None:
            return super().compute(op)
        self.budget -= len(terms.weights)
        if not self.linear.is_storage(op.result):
            self.terms[op.result] = terms
        if isinstance(op, ops.Map):
            return [self._written_out(terms, self.builder.shape_of(terms.model), op.result)]
        return super().compute(op)

    # Operations that keep the terms

    def _moved(self, op: Op) -> Terms | None:
        builder, source = self.builder, self.terms.get(op.args[0])
        if source is None or dtype_of(op.args[0].type) != dtype_of(op.result.type):
            return None
        if isinstance(op, (ops.Bind, ops.Copy)):
            return source
        if isinstance(op, ops.Broadcast):
            return Terms(same_view(builder, op, source.model), source.weights)
        if isinstance(op, (ops.Load, ops.Gather)):
            return self._taken(source, partial(builder.index, key=op.key))
        if isinstance(op, ops.View):
            return self._taken(source, partial(same_view, builder, op))
        return None

    def _taken(self, source: Terms, take: Callable[[Operand], Operand]) -> Terms:
        weights = {
            take(self._whole(source, direction)): take(self._whole(source, weight))
            for direction, weight in source.weights.items()
        }
        return Terms(take(source.model), weights, False)

    def _whole(self, terms: Terms, part: Operand) -> Operand:
        if not (terms.is_broadcast and rank_of(terms.model.type)):
            return part
        return self.builder.broadcast(part, self.builder.shape_of(terms.model))

    def _mapped(self, function: Any, args: Sequence[Terms | Operand]) -> Terms | None:
        """The function of each direction's weights."""
        tangents = sorted((x for x in args if isinstance(x, Terms)), key=lambda x: -len(x.weights))
        directions = list(dict.fromkeys(key for x in tangents for key in x.weights))
        if len(directions) > MAX_TERMS or isinstance(function, type):
            return None
        rows = [
            self._lined_up(x, directions) if isinstance(x, Terms) else [x] * len(directions)
            for x in args
        ]
        model = self._apply(function, *(x.model if isinstance(x, Terms) else x for x in args))
        weights = map(partial(self._apply, function), *rows)
        return Terms(model, dict(zip(directions, weights, strict=True)))

    def _lined_up(self, terms: Terms, directions: list[Operand]) -> list[Operand]:
        """A weight for each of ``directions``, among which are its own."""
        own = list(terms.weights)
        shares: list[list[Operand]] = [[] for _ in directions]
        for direction, weight in terms.weights.items():
            place = directions.index(direction)
            for earlier in range(0 if own == directions[: len(own)] else place):
                is_same = self.builder.map(operator.eq, directions[earlier], direction)
                shares[earlier].append(self._apply(np.where, is_same, weight, _NOTHING))
                weight = self._apply(np.where, is_same, _NOTHING, weight)
                self.budget -= 2
            shares[place].append(weight)
        return [reduce(partial(self.builder.map, operator.add), x or [_NOTHING]) for x in shares]

    def _apply(self, function: Any, *args: Operand) -> Operand:
        if function in (select, np.where):
            function = select if all(isinstance(x.type, Scalar) for x in args) else np.where
        return self.builder.map(function, *args)

    # Operations that need the whole array

    def _summed(self, op: Op) -> Operand | None:
        source = self.terms.get(op.args[0])
        if isinstance(op, ops.Contract):
            return self._contracted(op)
        if source and isinstance(op, ops.SumTo):
            return self._written_out(source, op.args[1], op.result)
        if source and isinstance(op, ops.Reduce) and op.function is np.sum:
            return self._sum_over(source, op.axes, op.keepdims, op.result)
        return None

    def _contracted(self, op: ops.Contract) -> Operand | None:
        a, b = (self.terms.get(x, x) for x in op.args)
        ranks = [rank_of((x.model if isinstance(x, Terms) else x).type) for x in (a, b)]
        if min(ranks) > 1 or max(ranks) > 2:
            return None
        if ranks == [2, 1] and isinstance(b, Terms):
            return self._matrix_times(op.args[0], b)
        if ranks == [1, 2]:
            if isinstance(a, Terms):
                return self._matrix_times(self.builder.transpose(op.args[1], (1, 0)), a)
            a = self.builder.view(a, (ops.Slice(), None))
        products = self._mapped(times, [a, b])
        return products and self._sum_over(products, [ranks[0] - 1], False, op.result)

    def _matrix_times(self, matrix: Operand, vector: Terms) -> Operand | None:
        """With several terms, BLAS would be quicker on the whole array than they are to scatter."""
        (direction, weight), *others = vector.weights.items()
        if others or dtype_of(weight.type) != dtype_of(vector.model.type):
            return None
        args = [matrix, self._whole(vector, weight), self._whole(vector, direction), self.count]
        dtype = np.result_type(dtype_of(matrix.type), dtype_of(weight.type))
        return self.builder.value(ops.Call(args, matmul_placed, (HOLE,) * 4), Array(dtype, 2, True))

    def _sum_over(self, terms: Terms, axes: Sequence[int], keepdims: bool, like: Var) -> Operand:
        builder = self.builder
        extents = self.extents(builder.shape_of(terms.model))
        kept = [Const(1) if axis in axes else n for axis, n in enumerate(extents)]
        total = self._written_out(terms, builder.make_shape(kept), like)
        key = tuple(ZERO if axis in axes else ops.Slice() for axis in range(len(kept)))
        return total if keepdims else builder.view(total, key)

    def _written_out(self, terms: Terms, shape: Operand, like: Var) -> Operand:
        array = self.builder.allocate(self.with_count(shape), dtype_of(like.type))
        self._add_into(array, terms)
        return array

    def _add_into(self, array: Operand, terms: Terms, subtract: bool = False) -> None:
        """The terms are broadcast to the array, and summed along any axis that it lacks."""
        builder, key = self.builder, list[Operand]()
        extents = self.extents(builder.shape_of(array))[:-1]
        for axis, extent in enumerate(extents, 1):
            places = builder.value(ops.Call([extent], np.arange), Array(_INDEX, 1, True))
            new_axes = [None] * (len(extents) - axis)
            key.append(builder.view(places, (ops.Slice(), *new_axes)) if new_axes else places)
        for direction, weight in terms.weights.items():
            builder.accumulate(array, (*key, self._whole(terms, direction)), weight, subtract)
