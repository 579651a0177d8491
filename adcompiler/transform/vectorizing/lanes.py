"""The values of all the steps at once. One that differs by step has a first axis of lanes."""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial, reduce
from typing import Any

import numpy as np

from adcompiler.analysis.shapes import Extents, Shapes
from adcompiler.ir import ops
from adcompiler.ir.builder import Builder
from adcompiler.ir.nodes import NONE, ONE, ZERO, Block, Const, Op, Operand, Undef, Var
from adcompiler.ir.types import (
    Array,
    Numeric,
    Opaque,
    Scalar,
    Shape,
    Type,
    accepts,
    dtype_of,
    rank_of,
)
from adcompiler.transform import calculus
from adcompiler.transform.vectorizing.independence import Independence, decline
from adcompiler.transform.vectorizing.sizes import Bound, bounds_of
from adcompiler_rules.polyfills import GuardError

WHOLE = ops.Slice()


def with_lanes(type_: Type) -> Array:
    if not isinstance(type_, Numeric):
        decline(f"a {type_} differs by step")
    return Array(type_.dtype, rank_of(type_) + 1)


def raises(block: Block) -> bool:
    return any(isinstance(op, ops.Raise) for op in block.ops)


def give_up(builder: Builder) -> None:
    error = ops.Call([], GuardError, ("this call needs the loop as it was written",))
    builder.emit(ops.Raise([builder.value(error, Opaque(GuardError))]))


def give_up_if(builder: Builder, condition: Operand, raising: Sequence[Op] = ()) -> None:
    """If any element of it is true. ``raising`` is code of the program's own that does so."""
    if isinstance(condition.type, Array):
        condition = builder.reduce(np.any, condition, None)
    with builder.inside(Block(ops=list(raising))) as failure:
        if not raising:
            give_up(builder)
    builder.branch(condition, failure, Block())


@dataclass
class Steps:
    """The loop that is being vectorized. It has ``count`` steps, whose sums start at ``zeros``."""

    builder: Builder
    independence: Independence
    shapes: Shapes
    start: Operand
    step: int
    count: Operand
    zeros: list[Operand]
    room: int  # The most elements that one array may have.
    native: bool  # Kernels have no floating-point flags, so the results themselves are checked.
    lists: dict[Operand, Hashable] = field(default_factory=dict)  # The path of each one's users.
    single_calls: list[Op] = field(default_factory=list)  # Those that are still made step by step.


class Lanes:
    """All the steps or, in an arm of a branch, those of the ``parent`` that a mask selects.

    What is made only when needed goes in the ``prologue``, which is in scope for all of them.
    """

    def __init__(
        self,
        steps: Steps,
        parent: Lanes | None = None,
        mask: Operand | None = None,
        arm: Hashable = None,
    ) -> None:
        self.steps, self.builder, self.differs = steps, steps.builder, steps.independence
        self.parent, self._mask = parent, mask
        # Equal paths of arms select the same steps.
        self.path: tuple[Hashable, ...] = (*parent.path, arm) if parent else ()
        self.prologue = Block()
        self.values: dict[Operand, Operand] = {}
        self._made: dict[Operand, Callable[[], Operand]] = {}
        self.bounded: set[Extents] = set()
        if parent is None:
            self.defer(self.differs.index, partial(self.indices, 0))

    @contextmanager
    def _early(self) -> Iterator[None]:
        derivative, self.builder.derivative = self.builder.derivative, False
        with self.builder.inside(self.prologue):
            yield
        self.builder.derivative = derivative

    def defer(self, var: Var, make: Callable[[], Operand]) -> None:
        """For a value that ``make`` can compute before the first operation, should it be read."""
        self._made[var] = make

    @cached_property
    def count(self) -> Operand:
        if self._mask is None:
            return self.steps.count
        with self._early():
            return calculus.apply(self.builder, int, self.builder.reduce(np.sum, self._mask, None))

    @cached_property
    def numbers(self) -> Operand:
        """``0, 1, 2, ...``, one for each lane."""
        count = self.count
        with self._early():
            return calculus.apply(self.builder, np.arange, count)

    def span(self, offset: int) -> ops.Slice:
        """The values that the loop's index takes, plus ``offset``."""
        steps, builder = self.steps, self.builder
        first = added(builder, steps.start, Const(offset))
        length = (
            steps.count
            if steps.step == 1
            else builder.map(operator.mul, steps.count, Const(steps.step))
        )
        return ops.Slice(
            first, added(builder, first, length), NONE if steps.step == 1 else Const(steps.step)
        )

    def indices(self, offset: int) -> Operand:
        first, stop, _ = self.span(offset)
        return calculus.apply(self.builder, np.arange, first, stop, Const(self.steps.step))

    # Operands

    def __getitem__(self, operand: Operand) -> Operand:
        """With its axis of lanes if it differs by step, and otherwise as it is."""
        if operand in self.differs and operand not in self.values:
            if operand in self._made:
                with self._early():
                    self.values[operand] = self._made[operand]()
            else:
                assert self.parent is not None and self._mask is not None
                everywhere = self.parent[operand]
                with self._early():
                    self.values[operand] = self.builder.index(everywhere, (self._mask,))
        return self.values.get(operand, operand)

    def extents(self, operand: Operand) -> list[Operand]:
        """Those of an array or a shape in one step."""
        builder, value = self.builder, self[operand]
        shape = value if isinstance(value.type, Shape) else builder.shape_of(value)
        assert isinstance(shape.type, Shape)
        return [builder.extent(shape, k) for k in range(operand in self.differs, shape.type.rank)]

    def shape(self, extents: Sequence[Operand]) -> Operand:
        return self.builder.make_shape([self.count, *extents])

    def aligned(self, operand: Operand, rank: int) -> Operand:
        """So that it broadcasts with operands that have this rank in one step."""
        missing = rank - rank_of(operand.type)
        if operand not in self.differs or not missing:
            return self[operand]
        return self.builder.view(self[operand], (WHOLE, *[None] * missing))

    def spread(self, operand: Operand, dtype: np.dtype[Any] | None = None) -> Operand:
        """With an axis of lanes, even if it is the same in all of them."""
        dtype = dtype_of(operand.type) if dtype is None else dtype
        if isinstance(operand, Undef):
            return Undef(Array(dtype, rank_of(operand.type) + 1))
        value = cast(self.builder, self[operand], dtype)
        if operand in self.differs:
            return value
        return self.builder.broadcast(value, self.shape(self.extents(operand)))

    def require_room(self, array: Var) -> None:
        """Give up, before it is computed, if it would be too large with all its lanes."""
        builder, shape = self.builder, self.steps.shapes[array]
        axes = [[x for x in bounds_of(extent) if _source(x) is not array] for extent in shape]
        if shape not in self.bounded and any(
            not isinstance(x, int) or x > 16 for y in axes for x in y
        ):
            self.bounded.add(shape)
            known = (list(map(self._number, sorted(x, key=_order))) for x in axes if x)
            longest = (reduce(partial(builder.map, max), x) for x in known)
            size = reduce(partial(builder.map, operator.mul), longest, self.count)
            give_up_if(builder, builder.map(operator.gt, size, Const(self.steps.room)))

    def _number(self, bound: Bound) -> Operand:
        if isinstance(bound, tuple):
            return self.extents(bound[0])[bound[1]]
        return Const(bound) if isinstance(bound, int) else ONE if bound in self.differs else bound


def _source(bound: Bound) -> object:
    return bound[0] if isinstance(bound, tuple) else bound


def _order(bound: Bound) -> tuple[int, int]:
    """A set of bounds has no order of its own, and the same input must give the same text."""
    return getattr(_source(bound), "serial", -1), bound[1] if isinstance(bound, tuple) else 0


def added(builder: Builder, first: Operand, second: Operand) -> Operand:
    if isinstance(first, Const) and isinstance(second, Const):
        return Const(first.value + second.value)
    return (
        first
        if second == ZERO
        else second
        if first == ZERO
        else builder.map(operator.add, first, second)
    )


def cast(builder: Builder, value: Operand, dtype: np.dtype[Any]) -> Operand:
    if isinstance(value.type, Array):
        return value if value.type.dtype == dtype else builder.copy(value, dtype)
    if isinstance(value, Const):
        return Const(dtype.type(value.value))
    return builder.map(dtype.type, value)


def as_number(builder: Builder, value: Operand, type_: Scalar) -> Operand:
    """One of NumPy's numbers, made Python's if the type has no room for it."""
    python_class = type(type_.dtype.type(0).item())
    return value if accepts(type_, value.type) else builder.map(python_class, value)


def element(builder: Builder, array: Operand, lane: Operand, type_: Type) -> Operand:
    """What one step has, in the type that it has there."""
    value = builder.index(array, (lane,))
    if isinstance(type_, Scalar):
        return as_number(builder, value, type_)
    return value if accepts(type_, value.type) else builder.copy(value, order="C")
