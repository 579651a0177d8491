"""Local rewrites of shapes, views, writes and logic."""

from __future__ import annotations

import operator

import numpy as np

from adcompiler.analysis.aliases import Aliases
from adcompiler.analysis.shapes import UNIT, Shapes, size_of
from adcompiler.ir import ops
from adcompiler.ir.nodes import ZERO, Const, Op, Operand, Var, producer
from adcompiler.ir.types import BOOL, Array, Scalar, accepts, has_axes, has_kind, is_unranked
from adcompiler.optimize.algebra import Algebra
from adcompiler.optimize.identities import fold


class Rewriter:
    def __init__(self, algebra: Algebra, shapes: Shapes) -> None:
        self.builder, self.algebra, self.shapes = algebra.builder, algebra, shapes

    def rewrite(self, op: Op) -> Operand | None:
        """A value to stand for the result, or None. May also change the operands in place."""
        first = producer(op.args[0]) if op.args else None
        if isinstance(op, ops.ShapeOf):
            return self._shape_of(op)
        if isinstance(op, ops.Extent) and isinstance(first, ops.MakeShape):
            return first.args[op.axis]
        if isinstance(op, ops.Extent) and not is_unranked(op.args[0].type):
            size = size_of(self.shapes[op.args[0]][op.axis])
            return None if size is None else Const(size)
        if isinstance(op, ops.MakeShape):
            return self._whole_shape(op)
        if isinstance(op, ops.Write):
            self._write(op)
        if isinstance(op, ops.View):
            return self._view(op)
        if isinstance(op, ops.Map):
            simpler = self._logic(op) or fold(op, self.algebra) or _uncast(op)
            return simpler or (self._derivative(op) if op.derivative else None)
        if isinstance(op, ops.SumTo) and self.shapes.agree(*op.args):
            return op.args[0]
        if isinstance(op, ops.SumTo) and (x := self.algebra.negated(op.args[0])) is not None:
            if has_axes(op.result.type) and not is_unranked(op.result.type, x.type):
                return self.builder.map(operator.neg, self.builder.sum_to(x, op.args[1]))
        if op.derivative and isinstance(op, ops.Load) and isinstance(first, ops.Broadcast):
            return self.algebra.same(op.result, first.args[0])
        if op.derivative and isinstance(op, ops.Reduce) and op.function is np.sum:
            if (x := self.algebra.negated(op.args[0])) is not None:
                return self.builder.map(
                    operator.neg, self.builder.reduce(np.sum, x, op.axes, op.keepdims)
                )
        return None

    def _derivative(self, op: ops.Map) -> Operand | None:
        return self.algebra.rewrite(op) or self._one_sum_back(op)

    def _one_sum_back(self, op: ops.Map) -> Operand | None:
        """Add two terms before their broadcasts are undone, if there will seldom be any."""
        sums = [x for x in map(producer, op.args) if isinstance(x, ops.SumTo)]
        if op.function not in (operator.add, operator.sub) or len(sums) < 2:
            return None
        (a, shape), (b, other), shapes = sums[0].args, sums[1].args, self.shapes
        if is_unranked(a.type, b.type, shape.type) or not has_axes(op.result.type):
            return None
        is_alike = [x == UNIT for x in shapes[a]] == [x == UNIT for x in shapes[shape]]
        if not (is_alike and shapes.agree(a, b) and shapes.agree(shape, other)):
            return None
        if not all(self.algebra.is_spare(x.result, [*x.args, op.result]) for x in sums):
            return None
        terms = self.builder.map(op.function, a, b)
        if terms.type != op.result.type:
            return None
        return self.builder.value(ops.SumTo([terms, shape]), terms.type)

    def _shape_of(self, op: ops.ShapeOf) -> Operand | None:
        """Ask the earliest array that has this shape, so that later ones need not be kept."""
        while isinstance(array := op.args[0], Var):
            if isinstance(made := array.op, (ops.Allocate, ops.Broadcast, ops.SumTo)):
                model = made.args[not isinstance(made, ops.Allocate)]
                if not isinstance(model.type, Array):
                    return model
            if (earlier := self.shapes.models.get(array)) is None:
                break
            op.args = [earlier]
        return self._shape_from_sources(op)

    def _shape_from_sources(self, op: ops.ShapeOf) -> Operand | None:
        """The shape of ``x @ w`` from that of ``w``, which is the same in each step of a loop."""
        aliases, made = self.algebra.aliases, producer(op.args[0])
        loops = aliases.loops.get(made, ()) if made else ()
        if not op.derivative or is_unranked(op.result.type):
            return None
        extents: list[Operand] = []
        for extent in self.shapes[op.args[0]]:
            match size_of(extent), *extent:
                case int(size), *_:
                    extents.append(Const(size))
                case None, (Var(type=Array()) as array, int(axis)) if loops and _precedes(
                    array, loops[-1], aliases
                ):
                    extents.append(self.builder.extent(self.builder.shape_of(array), axis))
                case _:
                    return None
        return self.builder.make_shape(extents)

    def _whole_shape(self, op: ops.MakeShape) -> Operand | None:
        extents = [x for x in map(producer, op.args) if isinstance(x, ops.Extent)]
        if extents and [x.axis for x in extents] == list(range(len(op.args))):
            shape = extents[0].args[0]
            if shape.type == op.result.type and all(x.args[0] is shape for x in extents):
                return shape
        return None

    def _view(self, op: ops.View) -> Operand | None:
        base, inner = op.args[0], producer(op.args[0])
        if isinstance(op, ops.Transpose):
            if list(op.axes) == sorted(op.axes):
                return base
            if isinstance(inner, ops.Transpose):
                return self.builder.transpose(inner.args[0], [inner.axes[k] for k in op.axes])
        if isinstance(op, ops.Index) and isinstance(inner, ops.Reduce) and inner.derivative:
            if total := self._without_kept_axes(op, inner):
                return total
        if not accepts(op.result.type, base.type):
            return None
        if isinstance(op, ops.Index):
            return base if all(item == ops.Slice() for item in op.key) else None
        if type(op) is ops.Reshape:
            size = producer(op.args[1])
            flattens = isinstance(size, ops.MakeShape) and size.args == [Const(-1)]
            return base if flattens or self.shapes.agree(*op.args) else None
        is_idle = isinstance(op, ops.Broadcast) and op.derivative and self.shapes.agree(*op.args)
        return base if is_idle else None

    def _without_kept_axes(self, op: ops.Index, total: ops.Reduce) -> Operand | None:
        """``d.sum(axis=1)`` for ``d.sum(axis=1, keepdims=True)[:, 0]``."""
        dropped = tuple(ZERO if k in total.axes else ops.Slice() for k in range(len(op.key)))
        if not (total.keepdims and op.key == dropped and dropped.count(ZERO) == len(total.axes)):
            return None
        if not (has_axes(op.result.type) and self.algebra.is_spare(total.result, total.args)):
            return None
        return self.builder.reduce(total.function, total.args[0], total.axes)

    def _write(self, op: ops.Write) -> None:
        view, value = producer(op.args[0]), producer(op.value)
        if not op.pattern and isinstance(view, ops.Index) and has_axes(view.result.type):
            op.pattern, op.args = view.pattern, [*view.args, op.value]
        if not op.derivative:
            return
        if isinstance(value, ops.Broadcast):
            op.args = [*op.args[:-1], value.args[0]]
        elif isinstance(op, ops.Accumulate) and (x := self.algebra.negated(op.value)) is not None:
            op.args, op.subtract = [*op.args[:-1], x], not op.subtract

    def _logic(self, op: ops.Map) -> Operand | None:
        first = op.args[0]
        if op.function in (bool, operator.not_) and isinstance(first, Const):
            return Const(op.function(first.value))
        if op.function is operator.not_ and isinstance(inner := producer(first), ops.Map):
            truth = inner.args[0]
            if isinstance(truth.type, Scalar) and has_kind(truth.type, "b"):
                if inner.function is bool:
                    op.args = [truth]
                elif inner.function is operator.not_:
                    return truth if truth.type == BOOL else self.builder.map(bool, truth)
        return None


def _uncast(op: ops.Map) -> Operand | None:
    """The operand of a conversion to NumPy's type that it has.

    A ``float`` must stay, since ``ieee.py`` may yet compute its operand in NumPy's.
    """
    type_ = op.result.type
    is_numpy = isinstance(type_, Scalar) and type_.flavor == "numpy"
    is_cast = is_numpy and isinstance(op.function, type) and len(op.args) == 1
    return op.args[0] if is_cast and op.args[0].type == type_ else None


def _precedes(array: Var, loop: Op, aliases: Aliases) -> bool:
    return aliases.knows(array) and aliases.is_defined_before(array, loop)
