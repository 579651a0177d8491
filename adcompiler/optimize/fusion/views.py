"""Arrays as functions from indices to elements, so that a view costs nothing at run time.

Slicing, transposing and broadcasting compose those functions: ``a[1:].T`` of a matrix is the
``View`` that maps ``(i, j)`` to ``a[j + 1, i]``. Bounds checks and shape checks become guards.
"""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from adcompiler.ir import ops
from adcompiler.ir.nodes import NONE, ONE, TRUE, ZERO, Block, Const, Operand, Var
from adcompiler.ir.types import INT, Array, Scalar, dtype_of
from adcompiler.optimize.fusion.affine import Affine
from adcompiler.optimize.fusion.integers import Integers, Scope
from adcompiler.optimize.fusion.nodes import AxisLoop, NoKernelError

Numbers = Sequence[Affine]
Step = Callable[[Numbers, list[Operand]], list[Operand]]

# Last axes of constant extent are unrolled within these limits. Their elements can then stay in
# registers, and the loop around them becomes the innermost, which is the one that vectorises.
SHORT = 6  # the longest such axis
TINY = 9  # the most elements in them together


def _unreal() -> Operand:
    raise NoKernelError("a view has no counterpart at run time")


@dataclass(frozen=True)
class View:
    """Element ``index`` is ``base[locate(index)]``, or ``base`` itself if that is a scalar."""

    base: Operand
    shape: tuple[Affine, ...]
    locate: Callable[[Numbers], Numbers] = tuple
    realize: Callable[[], Operand] = _unreal  # builds the array object, for whatever needs one
    formula: Callable[[Numbers], Operand] | None = None  # computes ``base[...]`` if none is stored

    @property
    def dtype(self) -> np.dtype[Any]:
        return dtype_of(self.base.type)

    def derive(self, shape: Numbers, source: Callable[[Numbers], Numbers]) -> View:
        """The view whose element ``index`` is this one's element ``source(index)``."""
        return View(
            self.base, tuple(shape), lambda index: self.locate(source(index)), formula=self.formula
        )

    def transposed(self, axes: Sequence[int]) -> View:
        inverse = sorted(range(len(axes)), key=axes.__getitem__)
        return self.derive([self.shape[k] for k in axes], lambda at: [at[k] for k in inverse])


# An integer, an array of them, the three bounds of a slice, or a new axis.
KeyItem = Affine | View | Sequence[Affine | None] | None


class Views(Integers):
    """Indexing, broadcasting and loops over views.

    Two extents that broadcast together are guarded to be equal, unless one is known to be 1. The
    extents of inputs with several axes are ``elastic``, since a caller may well pass a row or a
    column. With ``stretching`` those may also be 1 at run time, at some cost in speed.
    """

    def __init__(self, body: Block, stretching: bool = False) -> None:
        super().__init__(body)
        self.stretching = stretching
        self.elastic: set[Affine] = set()
        self.assumed: set[Affine] = set()  # the elastic extents that were assumed not to stretch
        self.inner: set[Affine] = set()  # the extents of the loops that run inside another

    def whole(self, array: Var, shape: Numbers | None = None) -> View:
        if shape is None:
            shape = self.extents(self.shape_of(array))
        return View(array, tuple(shape), realize=lambda: array)

    def extents(self, shape: Var) -> tuple[Affine, ...]:
        """Fresh atoms for a shape. They are natural only if it is that of an array."""
        found = [self.form(self.extent(shape, k)) for k in range(getattr(shape.type, "rank", 0))]
        return tuple(map(self.natural, found) if isinstance(shape.op, ops.ShapeOf) else found)

    def empty(self, shape: Numbers, dtype: np.dtype[Any]) -> View:
        return self.whole(self.allocate(self.shape(shape), dtype, NONE), shape)

    # Elements

    def cast(self, value: Operand, dtype: np.dtype[Any]) -> Operand:
        if dtype_of(value.type) == dtype:
            return value
        if isinstance(value, Const) and dtype.kind == "f" and abs(value.value) < 1e38:
            return Const(dtype.type(value.value))
        return self.value(ops.Map([value], dtype.type), Scalar(dtype))

    def _key(self, view: View, index: Numbers) -> ops.Key:
        return tuple(map(self.number, view.locate(index)))

    def read(self, view: View, index: Numbers) -> Operand:
        if view.formula is not None:
            return view.formula(view.locate(index))
        is_array = isinstance(view.base.type, Array)
        return self.index(view.base, self._key(view, index)) if is_array else view.base

    def write(self, view: View, index: Numbers, value: Operand) -> None:
        self.store(view.base, self._key(view, index), self.cast(value, view.dtype))

    def add(self, view: View, index: Numbers, value: Operand, subtract: bool = False) -> None:
        self.accumulate(view.base, self._key(view, index), self.cast(value, view.dtype), subtract)

    # Loops

    def cells(self, shape: Numbers) -> list[tuple[Affine, ...]]:
        """Every index of a shape that is small enough to unroll, and none of any other."""
        sizes = [self.normal(extent).value or SHORT + 1 for extent in shape]
        if max(sizes, default=1) > SHORT or math.prod(sizes) > TINY:
            return []
        return list(itertools.product(*(map(Affine, range(size)) for size in sizes)))

    def fold(
        self,
        shape: Numbers,
        initial: list[Operand],
        step: Step,
        serial: bool = False,
        rolled: bool = False,
    ) -> list[Operand]:
        """Run ``step(index, carried)`` for each index of ``shape``, and give what it carried.

        A step that has loops of its own asks for ``rolled``, so as not to be written out again.
        """
        if not (rolled and shape) and (cells := self.cells(shape)):
            for cell in cells:
                initial = step(cell, initial)
            return initial

        def rest(first: Affine, carried: list[Operand]) -> list[Operand]:
            return self.fold(
                shape[1:], carried, lambda at, x: step((first, *at), x), serial, rolled
            )

        if self.same(shape[0], 1):
            return rest(Affine(), initial)
        loops = [scope for scope in self.scopes[1:] if scope.block.params]
        if loops:
            self.inner.add(shape[0])
        depth = sum(scope.span is None for scope in loops)
        index, carried = (
            Var(INT, "ijk"[depth % 3]),
            [Var(Scalar(dtype_of(x.type))) for x in initial],
        )
        with self.within(Scope(Block([index, *carried]))) as body:
            self.learn(Affine.atom(index))
            body.results = [TRUE, *rest(Affine.atom(index), list(carried))]
        loop = AxisLoop([ZERO, self.number(shape[0]), ONE, *initial], serial=serial, blocks=[body])
        return list(self.emit(loop, *(var.type for var in carried)))

    def each(
        self,
        shape: Numbers,
        action: Callable[[Numbers], None],
        serial: bool = False,
        rolled: bool = False,
    ) -> None:
        def step(index: Numbers, carried: list[Operand]) -> list[Operand]:
            action(index)
            return carried

        self.fold(shape, [], step, serial, rolled)

    def tabulate(
        self, shape: Numbers, dtype: np.dtype[Any], element: Callable[[Numbers], Operand]
    ) -> View:
        result = self.empty(shape, dtype)
        self.each(shape, lambda index: self.write(result, index, element(index)))
        return result

    def copied(self, view: View, dtype: np.dtype[Any] | None = None) -> View:
        dtype = view.dtype if dtype is None else dtype
        return self.tabulate(view.shape, dtype, lambda index: self.read(view, index))

    def assign(self, target: View, source: View) -> None:
        self.each(target.shape, lambda index: self.write(target, index, self.read(source, index)))

    # Broadcasting

    def joint_shape(self, views: Sequence[View]) -> tuple[Affine, ...]:
        shape = []
        for axis in range(-max(len(view.shape) for view in views), 0):
            extents = [view.shape[axis] for view in views if len(view.shape) >= -axis]
            extents = [extent for extent in extents if not self.same(extent, 1)] or [Affine(1)]
            joint, *others = sorted(extents, key=self._may_stretch)
            for other in others if self._may_stretch(joint) else ():
                if not self.same(joint, other):
                    joint = self.choose(operator.eq, joint, Affine(1), other, joint)
                    self.elastic.add(self.natural(joint))
            shape.append(joint)
        return tuple(shape)

    def _may_stretch(self, extent: Affine) -> bool:
        return self.stretching and extent in self.elastic

    def stride(self, extent: Affine, joint: Affine) -> Affine:
        """How far an axis of ``extent`` moves for each step along ``joint``: 0 or 1."""
        if self.same(extent, joint) or self.same(extent, 1):
            return Affine(int(self.same(extent, joint)))
        if not self._may_stretch(extent):
            self.assumed |= self.elastic & {extent, joint}
            self.equate(extent, joint)
            return Affine(1)
        self.equate(self.choose(operator.eq, extent, Affine(1), joint, extent), joint)
        return self.natural(self.choose(operator.eq, extent, Affine(1), Affine(0), Affine(1)))

    def stretched(self, view: View, shape: Numbers) -> View:
        padding = [Affine(1)] * (len(view.shape) - len(shape))
        padded = [*padding, *shape][len(padding) + len(shape) - len(view.shape) :]
        strides = [self.stride(*pair) for pair in zip(view.shape, padded, strict=True)]

        def source(index: Numbers) -> Numbers:
            aligned = [*(Affine() for _ in padding), *index]
            pairs = zip(aligned[len(aligned) - len(strides) :], strides, strict=True)
            return [self.product(pair) for pair in pairs]

        return view.derive(shape, source)

    # Indexing

    def position(self, index: Affine, extent: Affine, checked: bool = True) -> Affine:
        """An index as a position from the start of the axis."""
        if self.proves(index * -1 - 1):
            index += extent
        elif not self.proves(index):
            if checked:
                self.require(index + extent)
                self.require(extent - index - 1)
            return self.natural(self.choose(operator.lt, index, Affine(), index + extent, index))
        if checked:
            self.require(index)
            self.require(extent - index - 1)
        return index

    def sliced(
        self, extent: Affine, item: Sequence[Affine | None]
    ) -> tuple[Affine, Affine, Affine]:
        """The start, step and extent of a slice, with Python's clamping."""
        first, last, step = item[0], item[1], Affine(1) if item[2] is None else item[2]
        if not self.proves(step * -1 - 1):
            self.require(step - 1)
        sign = 1 if self.proves(step - 1) else -1
        low, high = (Affine(), extent) if sign > 0 else (Affine(-1), extent - 1)
        # Clamping is rare where the bounds are literals, or pick one element, so guard against it.
        ends = (Affine() if x is None else x for x in (last, first))  # so that x[-1:] counts too
        single = sign > 0 and self.same(operator.sub(*ends), 1)
        literal = all(bound is None or bound.value is not None for bound in (first, last))
        assume = single or (literal and (self.level(extent) == 0 or extent in self.elastic))

        def bound(given: Affine | None, default: Affine) -> Affine:
            if given is None:
                return default
            if self.proves(given):
                return self._limited(min, given, high, assume)
            if self.proves(given * -1 - 1):
                return self._limited(max, given + extent, low, assume)
            clamped = self.apply(max, given + extent, low), self.apply(min, given, high)
            return self.choose(operator.lt, given, Affine(), *clamped)

        start, stop = bound(first, (low, high)[sign < 0]), bound(last, (high, low)[sign < 0])
        reach, pace = self._limited(max, (stop - start) * sign, Affine(), assume), step * sign
        if not self.same(pace, 1):
            reach = self.apply(operator.floordiv, reach + pace - 1, pace)
        return start, step, self.natural(reach)

    def _limited(self, limit: Any, number: Affine, bound: Affine, assume: bool) -> Affine:
        """``limit(number, bound)``, for ``min`` or ``max``."""
        room = bound - number if limit is min else number - bound
        if self.proves(room) or (assume and self.normal(room).value is None):
            self.require(room)
            return number
        return self.apply(limit, number, bound)

    def nonzero(self, mask: View, extents: Numbers) -> list[View]:
        """The positions at which a mask over the first of ``extents`` holds, one array an axis."""
        if not mask.shape:
            raise NoKernelError("an index is a single boolean")
        for pair in zip(mask.shape, extents, strict=False):
            self.equate(*pair)

        def counted(index: Numbers, carried: list[Operand]) -> list[Operand]:
            step = self.cast(self.read(mask, index), INT.dtype)
            return [self.exact(operator.add, carried[0], step)]

        def collected(index: Numbers, carried: list[Operand]) -> list[Operand]:
            for column, position in zip(columns, index, strict=True):
                self.write(column, [self.form(carried[0])], self.number(position))
            return counted(index, carried)

        count = self.natural(self.form(self.exact(int, *self.fold(mask.shape, [ZERO], counted))))
        # With room for one more, each position can be written before it is known to count.
        columns = [self.empty([count + 1], INT.dtype) for _ in mask.shape]
        self.fold(mask.shape, [ZERO], collected, serial=True)
        return [column.derive([count], tuple) for column in columns]

    def select(self, view: View, key: Sequence[KeyItem], checked: bool) -> View:
        arrays = [item for item in key if isinstance(item, View)]
        picked = self.joint_shape(arrays) if arrays else ()
        places = [k for k, item in enumerate(key) if isinstance(item, (Affine, View))]
        adjacent = bool(places) and places[-1] - places[0] < len(places)
        at = places[0] if adjacent else 0  # where NumPy puts the axes of the index arrays
        shape: list[Affine] = []
        steps: list[Callable[[Numbers, Numbers], Affine]] = []
        used = sum(item is not None for item in key)
        for item in [*key, *[(None, None, None)] * (len(view.shape) - used)]:
            if item is None:
                shape.append(Affine(1))
            else:
                steps.append(self._step(item, view.shape[len(steps)], shape, picked, checked))

        def source(index: Numbers) -> Numbers:
            rest = [*index[:at], *index[at + len(picked) :]]
            return [step(rest, index[at : at + len(picked)]) for step in steps]

        return view.derive([*shape[:at], *picked, *shape[at:]], source)

    def _step(
        self, item: Any, extent: Affine, shape: list[Affine], picked: Numbers, checked: bool
    ) -> Callable[[Numbers, Numbers], Affine]:
        """The position along one axis, from the sliced and the picked part of an index."""
        if isinstance(item, Affine):
            position = self.position(item, extent, checked)
            return lambda *_: position
        if isinstance(item, View):
            indices = self.stretched(item, picked)

            def pick(_: Numbers, index: Numbers) -> Affine:
                chosen = self.cast(self.read(indices, index), INT.dtype)
                return self.position(self.form(chosen), extent)

            return pick
        axis, (start, step, length) = len(shape), self.sliced(extent, item)
        shape.append(length)
        return lambda index, _: start + self.product([step, index[axis]])

    def reshaped(self, view: View, shape: Numbers) -> View | None:
        """The view, if ``shape`` only adds or drops axes of extent 1."""
        old, new = (
            [k for k, n in enumerate(x) if not self.same(n, 1)] for x in (view.shape, shape)
        )
        pairs = dict(zip(old, new, strict=False))
        if len(old) != len(new) or not all(self.same(view.shape[a], shape[pairs[a]]) for a in old):
            return None
        axes = range(len(view.shape))
        return view.derive(
            shape, lambda at: [at[pairs[k]] if k in pairs else Affine() for k in axes]
        )
