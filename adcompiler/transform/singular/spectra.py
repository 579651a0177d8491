"""Emit the run-time tests for one call of a decomposition, such as ``eigh`` or ``svd``.

The *order* of an eigenvalue or vector is how many derivatives of it are determined at this point:
any number if the value is simple, and fewer at a tie. A use of it is refused if more are taken. An
inner derivative cannot know how many will follow, so it leaves a ``differentiable_to`` call in its
code, which each outer derivative counts against.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import cached_property, reduce
from typing import Any

import numpy as np

from adcompiler.ir import ops
from adcompiler.ir.builder import Builder
from adcompiler.ir.nodes import Block, Const, Operand, Var
from adcompiler.ir.templates import HOLE
from adcompiler.ir.types import BOOL, Array, rank_of
from adcompiler.specialize.core.values import Tuple
from adcompiler.specialize.numpy.library import emit_refusal
from adcompiler.transform import calculus
from adcompiler.transform.singular.editing import only_if
from adcompiler.transform.singular.spectral_axes import SPECTRAL, Item, Track, Tracker
from adcompiler_rules.decompositions import ANY_ORDER, Decomposition
from adcompiler_rules.helpers import adjoint
from adcompiler_rules.numpy import ties

REMEDY = (
    "leave out the parts that are not determined; or, for eigh and svd, write a function of the "
    "matrix in whole arrays, such as (V * f(w)) @ V.T or np.sum(f(w)), in the function that "
    "calls them; or move away from this point"
)


def explanation(trouble: str, order: int) -> str:
    which = {1: "derivative", 2: "second derivative"}.get(order, f"derivative of order {order}")
    return f"{trouble}, so the {which} of this use of them is not determined"


def refuse_beyond(builder: Builder, order: Operand, taken: int, trouble: str) -> None:
    with only_if(builder, builder.map(operator.lt, order, Const(taken))):
        emit_refusal(builder, explanation(trouble, taken), REMEDY)


def require_order(builder: Builder, source: Operand, order: Operand, trouble: str) -> None:
    """Tell outer derivatives that at most ``order`` derivatives of ``source`` are determined."""
    with only_if(builder, builder.map(operator.lt, order, Const(ANY_ORDER))):
        mark = ops.Call([source, order], ties.differentiable_to, (HOLE, HOLE, 1, trouble))
        mark.returns, mark.effect = None, True
        builder.emit(mark)


class Spectrum:
    """What all the uses of the call share is written to ``prologue``, which is to follow it.

    The derivative is taken ``twice`` if another may be taken of it.
    """

    def __init__(self, op: ops.Call, kind: Decomposition, tracker: Tracker, twice: bool) -> None:
        self.op, self.kind, self.tracker, self.twice = op, kind, tracker, twice
        self.prologue = Builder(Block(), op.origin, derivative=True)
        self.roles = kind.roles if len(op.results) > 1 else (kind.alone,)
        self.values = op.results[self.roles.index("values") if "values" in self.roles else 0]
        self.factors = [x for x in op.results if x is not self.values]
        # A second derivative divides by each gap twice, so wider gaps must count as ties.
        self.reach = 0.25 if twice else 0.45

    @cached_property
    def _operands(self) -> list[Operand]:
        """The arguments, and the results as constants, as they are at the time of the call."""
        builder, is_written = self.prologue, self.tracker.aliases.is_written
        given = [*self.op.args, *self.op.results]
        kept = [
            builder.copy(x) if isinstance(x.type, Array) and is_written(x) else x for x in given
        ]
        count = len(self.op.args)
        return [*kept[:count], *(builder.value(ops.Detach([x]), x.type) for x in kept[count:])]

    def _apply(self, builder: Builder, function: Any, *first: Operand) -> list[Operand]:
        count = len(self.op.args)
        operands, results = self._operands[:count], Tuple(tuple(self._operands[count:]))
        return calculus.apply_like(builder, function, self.op, operands, results, *first)

    # Orders

    @cached_property
    def _orders(self) -> dict[Var, Operand]:
        return dict(zip(self.op.results, self._apply(self.prologue, self.kind.orders), strict=True))

    def orders_of(self, builder: Builder, var: Var, item: Item | None = None) -> Operand:
        """The order of each position of a tracked array, or of those that ``item`` picks."""

        def meet(track: Track, parts: list[Operand]) -> Operand:
            orders = reduce(lambda a, b: builder.map(np.minimum, a, b), parts)
            if track.diagonal:  # If it is not diagonal after all, each column mixes them all.
                matrix, axis = track.diagonal.var, Const(track.diagonal.axes.index(SPECTRAL))
                call = ops.Call([orders, matrix, axis], ties.least_in_product, (HOLE,) * 3)
                return builder.value(call, orders.type)
            return orders

        history = [*self.tracker.history(self.tracker.tracks[var]), var]
        found = self._along(builder, history, self._orders.__getitem__, meet)[var]
        return found if item is None else self._picked(builder, var, found, item)

    def order_of(self, builder: Builder, parts: Sequence[Var], item: Item | None = None) -> Operand:
        orders = [self.orders_of(builder, var, item) for var in parts]
        return reduce(lambda a, b: builder.map(min, a, b), (least(builder, x) for x in orders))

    def require(self, builder: Builder, order: Operand) -> None:
        """Refuse this derivative if ``order`` is too low, and pass it on to outer ones."""
        refuse_beyond(builder, order, 1, self.kind.trouble)
        if self.twice:
            require_order(builder, self.values, order, self.kind.trouble)

    def _along(
        self,
        builder: Builder,
        history: Sequence[Var],
        source: Callable[[Var], Operand],
        meet: Callable[[Track, list[Operand]], Operand],
    ) -> dict[Var, Operand]:
        """Take a vector for each result through the choices made along the spectral axis."""
        found: dict[Var, Operand] = {}
        for var in history:
            track = self.tracker.tracks[var]
            parts = list(dict.fromkeys(found[parent] for parent in track.parents))
            found[var] = meet(track, parts) if parts else source(var)
            if track.item is not None:
                found[var] = self._picked(builder, track.parents[0], found[var], track.item)
        return found

    def _extent(self, builder: Builder, var: Var) -> Operand:
        return builder.extent(builder.shape_of(var), self.tracker.tracks[var].axes.index(SPECTRAL))

    def _picked(self, builder: Builder, var: Var, vector: Operand, item: Item) -> Operand:
        if self.tracker.tracks[var].parents:  # A single position may have been broadcast.
            vector = builder.broadcast(vector, builder.make_shape([self._extent(builder, var)]))
        return builder.index(vector, (item,))

    # For functions of the matrix

    @cached_property
    def _spectrum(self) -> list[Operand]:
        return self._apply(self.prologue, self.kind.spectrum)

    @property
    def all_values(self) -> Operand:
        return self._spectrum[0]

    @property
    def matrix(self) -> list[Operand]:
        return self._spectrum[2:]

    @cached_property
    def is_close(self) -> Operand:
        """Whether a sum needs a closer look. The columns that fill out a basis are all tied."""
        builder, positional = self.prologue, (HOLE, self.reach, bool(self.matrix))
        test = builder.value(ops.Call([self.all_values], ties.are_close, positional), BOOL)
        for factor in self.factors if self.matrix else ():
            if factor in self.tracker.tracks:
                count = builder.extent(builder.shape_of(self.values), rank_of(self.values.type) - 1)
                is_filled = builder.map(operator.gt, self._extent(builder, factor), count)
                test = builder.map(operator.or_, test, is_filled)
        return test

    def positions(self, builder: Builder, history: Sequence[Var]) -> dict[Var, Operand]:
        """Which of all the values each position of these tracked arrays stands for."""

        def source(var: Var) -> Operand:
            return calculus.apply(builder, np.arange, *self._span(builder, var))

        return self._along(builder, history, source, lambda _, parts: parts[0])

    def _span(self, builder: Builder, result: Var) -> tuple[Operand, Operand]:
        axis = rank_of(result.type) - 1 - (self._role(result) == "rows")
        first, count = self._spectrum[1], builder.extent(builder.shape_of(result), axis)
        return first, builder.map(operator.add, first, count)

    def _role(self, result: Var) -> str:
        return self.roles[self.op.results.index(result)]

    def expansion(self, builder: Builder, joined: Operand) -> list[Operand]:
        return self._apply(builder, self.kind.expansion, joined, Const(self.twice))

    def own_part(self, builder: Builder, result: Var, whole: Operand) -> Operand:
        """From all the values, or all the vectors as columns, what stands for one result."""
        if (
            self.all_values
            is not self._operands[len(self.op.args) + self.op.results.index(self.values)]
        ):
            leading = [ops.Slice()] * (rank_of(whole.type) - 1)
            whole = builder.index(whole, (*leading, ops.Slice(*self._span(builder, result))))
        return calculus.apply(builder, adjoint, whole) if self._role(result) == "rows" else whole


def least(builder: Builder, orders: Operand) -> Operand:
    is_vector = isinstance(orders.type, Array)
    return calculus.apply(builder, ties.least, orders) if is_vector else orders
