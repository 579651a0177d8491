"""Rebuild a function's control flow and views as a kernel. Subclasses expand the arithmetic.

This is an abstract interpreter that emits code. Each variable of the source gets a *meaning*: an
array is a symbolic ``View``, a shape is a tuple of affine extents, and a scalar is an operand of
the kernel. So ``b = a[1:]`` emits no array, and a later ``b[i]`` loads ``a[i + 1]``. A view is
*realized* as an array object only where something needs one, such as a result.
"""

from __future__ import annotations

import copy
import operator
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from adcompiler.analysis.aliases import Aliases
from adcompiler.ir import ops
from adcompiler.ir.builder import array_type
from adcompiler.ir.nodes import (
    FALSE,
    NONE,
    Block,
    Const,
    Function,
    Op,
    Operand,
    Undef,
    Var,
    producer,
)
from adcompiler.ir.types import INT, Array, Scalar, Shape, Type, dtype_of, has_kind, rank_of
from adcompiler.optimize.fusion.affine import Affine
from adcompiler.optimize.fusion.integers import Scope, Span
from adcompiler.optimize.fusion.nodes import NoKernelError
from adcompiler.optimize.fusion.overlap import Overlap, is_passed_by_value
from adcompiler.optimize.fusion.views import KeyItem, Numbers, View, Views

# An array is a view, a shape is its extents, and anything else is an operand of the new function.
Meaning = View | tuple[Affine, ...] | Operand


class _Slot(NamedTuple):
    """A value that a branch or a loop hands on. A tiny array goes as one scalar for each cell."""

    model: Var
    shape: Numbers | None
    cells: list[Numbers]


def _variables_for(slots: Sequence[_Slot]) -> list[Var]:
    return [
        Var(Scalar(dtype_of(model.type)) if cells else model.type, model.name)
        for model, _, cells in slots
        for _ in range(len(cells) or 1)
    ]


def always_raises(block: Block) -> bool:
    return any(isinstance(op, ops.Raise) for op in block.ops)


class Expansion(Views):
    """Builds ``kernel`` from ``source``, giving each old variable a meaning in the new function."""

    def __init__(self, source: Function, stretching: bool = False) -> None:
        params = [Var(param.type, param.name) for param in source.body.params]
        self.kernel = Function(source.name, Block(params), source.overlaps)
        super().__init__(self.kernel.body, stretching)
        self.source, self.aliases, self.overlap = source, Aliases(source), Overlap(source)
        self.meanings: dict[Var, Meaning] = {}
        for old, new in zip(source.body.params, params, strict=True):
            self.adopt(old, new)
            if len(self.shape_from(old)) > 1:
                self.elastic.update(self.shape_from(old))

    def run(self) -> Function:
        self.expand_block(self.source.body)
        self.kernel.body.results = [self.operand(result) for result in self.source.body.results]
        return self.kernel

    def compute(self, op: Op) -> Meaning | None:
        """Expand an operation that reads or writes memory; ``None`` if it has set its results."""
        raise NotImplementedError

    def abandons(self, branch: ops.If, arm: Block) -> bool:
        """Whether the kernel gives up rather than run this arm."""
        return always_raises(arm)

    # Meanings

    def adopt(self, old: Var, new: Var, shape: Numbers | None = None) -> None:
        """Let ``new``, whose shape is found at run time unless it is given, stand for ``old``."""
        new.name = new.name or old.name
        if isinstance(old.type, Array):
            self.meanings[old] = self.whole(new, shape)
        elif isinstance(old.type, Shape):
            self.meanings[old] = self.extents(new) if shape is None else tuple(shape)
        else:
            self.meanings[old] = new

    def define(self, old: Var, meaning: Meaning) -> None:
        self.meanings[old] = meaning
        named = meaning.base if isinstance(meaning, View) else meaning
        if isinstance(named, Var) and not isinstance(old.op, ops.View):
            named.name = named.name or old.name

    def meaning(self, old: Operand) -> Meaning:
        if isinstance(old, Var):
            return self.meanings[old]
        if isinstance(old.type, Array):
            if isinstance(old, Const):
                raise NoKernelError("an array is a constant")
            return self.empty([Affine()] * old.type.rank, old.type.dtype)
        return (Affine(),) * old.type.rank if isinstance(old.type, Shape) else old

    def view_of(self, old: Operand) -> View:
        """An array, or a scalar as one of rank 0."""
        meaning = self.meaning(old)
        assert not isinstance(meaning, tuple)
        return meaning if isinstance(meaning, View) else View(meaning, ())

    def shape_from(self, old: Operand) -> tuple[Affine, ...]:
        meaning = self.meaning(old)
        return meaning if isinstance(meaning, tuple) else getattr(meaning, "shape", ())

    def integer(self, old: Operand) -> Affine:
        return self.form(self.cast(self.operand(old), INT.dtype))

    def operand(self, old: Operand, slot: Type | None = None) -> Operand:
        """The run-time value of ``old``, converted if it is a scalar bound for a wider ``slot``."""
        meaning = self.meaning(old)
        if isinstance(meaning, View):
            return meaning.realize()
        if isinstance(meaning, tuple):
            return self.shape(meaning)
        return self.cast(meaning, slot.dtype) if isinstance(slot, Scalar) else meaning

    def repeat(self, op: Op, args: Sequence[Operand] | None = None) -> list[Var]:
        """Emit ``op`` as it stands, on the run-time values of its operands."""
        twin = copy.copy(op)
        twin.args = [self.operand(arg) for arg in op.args] if args is None else list(args)
        results = self.emit(twin, *(result.type for result in op.results))
        twin.derivative = op.derivative
        return results

    def keep(self, op: Op, args: Sequence[Operand] | None = None) -> None:
        for old, new in zip(op.results, self.repeat(op, args), strict=True):
            self.adopt(old, new)

    # Operations

    def expand_block(self, block: Block) -> None:
        for op in block.ops:
            self.origin = op.origin
            meaning = self._expand(op)
            if meaning is None:
                continue
            if isinstance(meaning, View) and isinstance(op.result.type, Scalar):
                meaning = self.read(meaning, ())
            self.define(op.result, meaning)

    def _expand(self, op: Op) -> Meaning | None:
        match op:
            case ops.If():
                self._branch(op)
            case ops.Loop():
                self._loop(op)
            case ops.Raise():
                self.guard(FALSE)
            case ops.Bind():
                return self.meaning(op.args[0])
            case ops.ShapeOf():
                return self.shape_from(op.args[0])
            case ops.MakeShape():
                return tuple(map(self.integer, op.args))
            case ops.Extent():
                return self.number(self.shape_from(op.args[0])[op.axis])
            case ops.Reshape():
                return self._reshape(op)
            case ops.View():
                return replace(self._view(op), realize=lambda: self._realize(op))
            case _:
                return self.compute(op)
        return None

    def _realize(self, op: Op) -> Operand:
        if rank_of(op.result.type) == 0:
            raise NoKernelError("a view of rank 0 is needed as an object")
        return self.repeat(op)[0]

    def _view(self, op: ops.View) -> View:
        if isinstance(op, ops.Index):
            return self.selection(op)
        if isinstance(op, ops.Transpose):
            return self.view_of(op.args[0]).transposed(op.axes)
        return self.stretched(self.view_of(op.args[0]), self.checked_shape(op.args[1]))

    def checked_shape(self, old: Operand) -> tuple[Affine, ...]:
        shape = self.shape_from(old)
        for extent in shape:
            self.require(extent)
        return shape

    def selection(self, op: ops.Keyed) -> View:
        view, key = self.view_of(op.args[0]), list[KeyItem]()
        for item in op.key:
            if item is None:
                key.append(None)
            elif isinstance(item, ops.Slice):
                key.append([None if bound == NONE else self.integer(bound) for bound in item])
            elif has_kind(item.type, "b"):
                axis = sum(earlier is not None for earlier in key)
                key += self.nonzero(self.view_of(item), view.shape[axis:])
            elif isinstance(item.type, Array):
                key.append(self.apart(item, op.args[0]) if op.writes else self.view_of(item))
            else:
                key.append(self.integer(item))
        return self.select(view, key, checked=not op.derivative)

    def apart(self, old: Operand, written: Operand) -> View:
        """A view of ``old`` that writes to another array cannot change."""
        view = self.view_of(old)
        return self.copied(view) if view.shape and self.overlap(old, written) else view

    def _reshape(self, op: ops.Reshape) -> View:
        view, shape = self.view_of(op.args[0]), list(self.shape_from(op.args[1]))
        may_copy = self.aliases.is_safe_to_copy(op.result)
        if isinstance(op, ops.Ravel) and not may_copy:
            raise NoKernelError("ravel may or may not copy")
        size = self.product(view.shape)
        if Affine(-1) in shape:
            rest = self.product(extent for extent in shape if extent != Affine(-1))
            self.require(rest - 1)
            whole = size if self.same(rest, 1) else self.apply(operator.floordiv, size, rest)
            shape[shape.index(Affine(-1))] = self.natural(whole)
        for extent in shape:
            self.require(extent)

        def realize() -> Var:
            if not (view.shape and shape and (may_copy or op.is_exact)):
                raise NoKernelError("a reshape may or may not copy")
            array = view.realize() if op.is_exact else self.copied(view).base
            return self.value(ops.Reshape([array, self.shape(shape)]), _in_order(op.result))

        if (simple := self.reshaped(view, shape)) is not None:
            return replace(simple, realize=realize)
        self.equate(self.product(shape), size)
        return self.whole(realize(), shape)

    # Control

    def _branch(self, op: ops.If) -> None:
        condition = self.operand(op.args[0])
        for taken, other in op.blocks, op.blocks[::-1]:
            if self.abandons(op, other):
                holds = condition if taken is op.blocks[0] else self.test(operator.not_, condition)
                self.guard(FALSE if self.abandons(op, taken) else holds)
                if self.abandons(op, taken):
                    taken = Block(results=[Undef(result.type) for result in op.results])
                self.expand_block(taken)
                for result, old in zip(op.results, taken.results, strict=True):
                    scalar = isinstance(result.type, Scalar)
                    self.meanings[result] = (
                        self.operand(old, result.type) if scalar else self.meaning(old)
                    )
                return
        scopes = [Scope(Block(), conditional=True) for _ in op.blocks]
        for scope, arm in zip(scopes, op.blocks, strict=True):
            with self.within(scope):
                self.expand_block(arm)
        shapes = {
            result: shape
            for result, *olds in zip(op.results, *(arm.results for arm in op.blocks), strict=True)
            if (shape := self._common_shape(scopes, list(map(self.shape_from, olds)))) is not None
        }
        slots = self._slots(op, op.results, shapes)
        for scope, arm in zip(scopes, op.blocks, strict=True):
            with self.within(scope) as block:
                block.results = self._send(arm.results, slots)
        self.origin = op.origin
        types = [var.type for var in _variables_for(slots)]
        results = self.branch(condition, scopes[0].block, scopes[1].block, types)
        self._receive(op.results, results, slots)

    def _common_shape(self, scopes: Sequence[Scope], shapes: Sequence[Numbers]) -> Numbers | None:
        """A shape that both arms give, in terms known outside them."""

        def normal(scope: Scope, shape: Numbers) -> Numbers:
            with self.within(scope):
                return [self.normal(extent) for extent in shape]

        pairs = list(zip(scopes, shapes, strict=True))
        for shape in [*shapes, *(normal(*pair) for pair in pairs)]:
            visible = all(self.levels[a] < len(self.scopes) for n in shape for a in n.terms)
            if visible and all(normal(scope, shape) == normal(scope, own) for scope, own in pairs):
                return shape
        return None

    def _loop(self, op: ops.Loop) -> None:
        """Suppose that carried arrays keep their shapes, and start again if one does not."""
        bounds = [NONE if x == NONE else self.number(self.integer(x)) for x in op.bounds]
        if not isinstance(bounds[2], Const) or bounds[2].value == 0:
            self.guard(self.compare(operator.ne, self.form(bounds[2])))
        steady: dict[Var, Numbers] = {
            param: self.shape_from(first)
            for param, first in zip(op.carried, op.initial, strict=True)
            if not isinstance(first, Undef)
        }
        while True:
            slots = self._slots(op, op.carried, steady)
            index, carried = Var(op.index.type, op.index.name), _variables_for(slots)
            with self.within(Scope(Block([index, *carried]), span=self._span(op, index))) as body:
                self.adopt(op.index, index)
                self._receive(op.carried, carried, slots)
                self.expand_block(op.body)
                changing = [
                    param
                    for param, last in zip(op.carried, op.updated, strict=True)
                    if not all(map(self.same, steady.get(param, ()), self.shape_from(last)))
                ]
                if not changing:
                    body.results = [self.operand(op.proceed), *self._send(op.updated, slots)]
                    break
            steady = {param: shape for param, shape in steady.items() if param not in changing}
        self.origin = op.origin
        results = self.loop(bounds, self._send(op.initial, slots), body, op.backwards)
        self._receive(op.results, results, slots)

    def _slots(self, op: Op, olds: Sequence[Var], shapes: Mapping[Var, Numbers]) -> list[_Slot]:
        slots = [_Slot(old, shapes.get(old), []) for old in olds]
        for old, shape, cells in slots:
            if shape and isinstance(old.type, Array) and has_kind(old.type, "fc"):
                if (found := self.cells(shape)) and is_passed_by_value(
                    self.source, self.aliases, op, old
                ):
                    cells += found
        return slots

    def _send(self, olds: Sequence[Operand], slots: Sequence[_Slot]) -> list[Operand]:
        sent: list[Operand] = []
        for old, (model, _, cells) in zip(olds, slots, strict=True):
            if cells:
                sent += [self.read(self.view_of(old), cell) for cell in cells]
            elif isinstance(producer(old), ops.Broadcast) and self._may_fill(old):
                sent.append(self.copied(self.view_of(old)).base)
            else:
                sent.append(self.operand(old, model.type))
        return sent

    def _may_fill(self, broadcast: Operand) -> bool:
        """One strided value would keep every array that joins it from being read as vectors."""
        return not (self.aliases.is_written(broadcast) or self.aliases.is_outgoing(broadcast))

    def _receive(self, olds: Sequence[Var], news: Sequence[Var], slots: Sequence[_Slot]) -> None:
        """Elements go into a new array, which is dead code once its loads have been forwarded."""
        remaining = iter(news)
        for old, (_, shape, cells) in zip(olds, slots, strict=True):
            if shape is None or not cells:
                self.adopt(old, next(remaining), shape)
                continue
            self.meanings[old] = array = self.empty(shape, dtype_of(old.type))
            for cell in cells:
                self.write(array, cell, next(remaining))

    def _span(self, op: ops.Loop, index: Var) -> Span:
        start, stop, step = (None if x == NONE else self.integer(x) for x in op.bounds)
        assert step is not None
        exact = step.value in (1, -1) and not op.stops_early
        if self.proves(step):
            return Span(index, start, None if stop is None else stop - 1, exact)
        if self.proves(step * -1):
            return Span(index, None if stop is None else stop + 1, start, exact)
        return Span(index, None, None, False)


def _in_order(array: Var) -> Array:
    return replace(array_type(array), contiguous=True)
