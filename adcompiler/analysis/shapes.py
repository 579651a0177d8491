"""Symbolic shapes: enough to prove that two extents are equal, whatever their run-time value.

An unknown extent is an *atom*, such as "axis 0 of ``x``". Broadcasting takes the union of atoms. So
for vectors, ``x * y`` and ``y + x * x`` both have the extent ``{x0, y0}``, and are known to agree
although either of ``x0`` and ``y0`` may be 1. Reverse mode uses this to leave out the sums that
undo broadcasting.
"""

from __future__ import annotations

import operator
from collections.abc import Hashable, Iterable
from itertools import zip_longest

from adcompiler.ir import ops
from adcompiler.ir.nodes import (
    NONE,
    ONE,
    Block,
    Const,
    Function,
    Op,
    Operand,
    Var,
    producer,
    variables,
)
from adcompiler.ir.templates import HOLE
from adcompiler.ir.types import INT, Array, Shape, has_kind, is_unranked, rank_of
from adcompiler_rules.extents import KEEP_SHAPE, SOLVE, TAKE_EXTENT

# An extent is the broadcast of a set of atoms. An atom is an int, or stands for an unknown number.
Extent = frozenset[Hashable]
Extents = tuple[Extent, ...]
UNIT: Extent = frozenset()

_KEEP_SIGN = operator.add, operator.mul, operator.floordiv, int, min, max


def fixed(size: int) -> Extent:
    return UNIT if size == 1 else frozenset([size])


def size_of(extent: Extent) -> int | None:
    """The value of an extent, if it is a constant."""
    return next((atom for atom in extent if isinstance(atom, int)), None) if extent else 1


def broadcast(shapes: Iterable[Extents]) -> Extents:
    axes = zip_longest(*(reversed(shape) for shape in shapes), fillvalue=UNIT)
    merged = [UNIT.union(*axis) for axis in axes]
    # Anything that broadcasts with a constant other than 1 yields that constant.
    return tuple(x if (size := size_of(x)) is None else fixed(size) for x in reversed(merged))


def summed_axes(wide: Extents, narrow: Extents) -> list[int] | None:
    """The axes of one sum that undoes a broadcast, if they are certain.

    They are either all new in ``wide``, or all of extent 1 in ``narrow``.
    """
    added = len(wide) - len(narrow)
    stretched = [k for k, x in enumerate(narrow) if added >= 0 and x != wide[added + k]]
    if added:
        return None if stretched else list(range(added))
    return stretched if all(narrow[k] == UNIT for k in stretched) else None


class Shapes:
    """``shapes[x]`` describes the shape of an array, or the value of a shape; a scalar's is ().

    Where the rank is not known there is one "extent", whose atoms stand for whole shapes.
    """

    def __init__(self, function: Function) -> None:
        given = zip(function.body.params, function.extents, strict=False)
        self._known: dict[Var, Extents] = dict(given)
        # For some arrays, one that is defined before it and has the same shape.
        self.models: dict[Var, Var] = {}
        self._changing: set[Var] = set()
        self.visit(function.body)

    def __getitem__(self, operand: Operand) -> Extents:
        if isinstance(operand, Var) and operand in self._known:
            return self._known[operand]
        if is_unranked(operand.type):
            return (frozenset([operand]),)
        rank = operand.type.rank if isinstance(operand.type, (Array, Shape)) else 0
        return tuple(frozenset([(operand, axis)]) for axis in range(rank))

    def agree(self, first: Operand, second: Operand) -> bool:
        return self[first] == self[second]

    def visit(self, block: Block) -> None:
        """Take in more operations."""
        for op in block.ops:
            if isinstance(op, ops.Loop):
                self._visit_loop(op)
                continue
            for nested in op.blocks:
                self.visit(nested)
            if isinstance(op, ops.If):
                for result, *arms in zip(op.results, *(b.results for b in op.blocks), strict=True):
                    self._set(result, self[arms[0]] if self.agree(*arms) else None)
            elif isinstance(op, ops.Invoke):
                self._visit_call(op)
            elif len(op.results) == 1 and isinstance(op.result.type, (Array, Shape)):
                self._set(op.result, self._infer(op))
                self._find_model(op.result, op.args)

    def _find_model(self, var: Var, candidates: Iterable[Operand]) -> None:
        self.models.pop(var, None)
        for candidate in variables(candidates):
            if isinstance(candidate.type, Array) and self.agree(candidate, var):
                self.models[var] = candidate
                return

    def _set(self, var: Var, shape: Iterable[Extent | None] | None) -> None:
        self._known.pop(var, None)
        if shape is not None:
            pairs = zip(shape, self[var], strict=True)
            self._known[var] = tuple(own if extent is None else extent for extent, own in pairs)

    def _visit_call(self, call: ops.Invoke) -> None:
        """An extent of a result is known if it is a constant, or comes from the parameters."""
        given: dict[Hashable, Extent] = {
            (param, axis): extent
            for param, arg in zip(call.callee.body.params, call.arguments, strict=False)
            if not is_unranked(param.type, arg.type)
            for axis, extent in enumerate(self[arg])
        }

        def here(extent: Extent) -> Extent | None:
            if size_of(extent) is not None:
                return extent
            parts = [given.get(atom) for atom in extent]
            return None if None in parts else broadcast((x,) for x in parts if x is not None)[0]

        for result, value in zip(call.results, call.callee.body.results, strict=False):
            if not is_unranked(result.type) and len(self[value]) == len(self[result]):
                self._set(result, map(here, self[value]))

    def _visit_loop(self, loop: ops.Loop) -> None:
        """Suppose that carried arrays keep their shape, and retract that where the body differs."""
        while True:
            for param, result, first in zip(loop.carried, loop.results, loop.initial, strict=True):
                for var in param, result:
                    steady = param not in self._changing and len(self[first]) == len(self[var])
                    self._set(var, self[first] if steady else None)
                    self._find_model(var, [first])
            self.visit(loop.body)
            pairs = zip(loop.carried, loop.updated, strict=True)
            changing = {param for param, new in pairs if not self.agree(param, new)}
            if changing <= self._changing:
                return
            self._changing |= changing

    def _extent(self, number: Operand) -> Extent | None:
        if isinstance(number, Const):
            return fixed(int(number.value)) if number.value >= 0 else None
        op = producer(number)
        if isinstance(op, ops.Extent) and not is_unranked(op.args[0].type):
            return self[op.args[0]][op.axis]
        return frozenset([number])

    def _infer(self, op: Op) -> Iterable[Extent | None] | None:
        if isinstance(op, ops.Map) and is_unranked(op.result.type):
            return (UNIT.union(*map(self._whole, op.args)),)
        if isinstance(op, ops.Map):
            return broadcast(self[arg] for arg in op.args)
        if isinstance(op, (ops.Copy, ops.Bind, ops.Scan, ops.Allocate, ops.ShapeOf)):
            return self[op.args[0]]
        if isinstance(op, ops.Reshape) and isinstance(given := producer(op.args[1]), ops.MakeShape):
            return self._reshaped(op, given.args)
        if isinstance(op, (ops.Broadcast, ops.SumTo, ops.Reshape)):
            return self[op.args[1]]
        if is_unranked(op.result.type) and not isinstance(op, ops.Index):
            return None
        if isinstance(op, ops.MakeShape):
            return map(self._extent, op.args)
        if isinstance(op, ops.Transpose):
            return [self[op.args[0]][axis] for axis in op.axes]
        if isinstance(op, ops.Reduce):
            kept = [UNIT if axis in op.axes else x for axis, x in enumerate(self[op.args[0]])]
            return [x for axis, x in enumerate(kept) if op.keepdims or axis not in op.axes]
        if isinstance(op, ops.Contract):
            a, b = self[op.args[0]], self[op.args[1]]
            return (*broadcast([a[:-2], b[:-2]]), *a[-2:-1], *(b[-1:] if len(b) > 1 else ()))
        if isinstance(op, ops.Concatenate):
            total = _joined([self[arg][op.axis] for arg in op.args])
            return [total if axis == op.axis else x for axis, x in enumerate(self[op.args[0]])]
        if isinstance(op, ops.Assemble):
            return self._assembled(op)
        if isinstance(op, ops.Index):
            return self.of_view(op.args[0], op.key)
        if is_unranked(*(arg.type for arg in op.args)):
            return None
        if isinstance(op, ops.Gather):
            return self._gathered(op.args[0], op.key)
        return self._called(op) if type(op) in (ops.Call, ops.ConstantCall) else None

    def _gathered(self, array: Operand, key: ops.Key) -> Extents | None:
        """Indices that stand side by side are broadcast together, and their axes stay in place."""
        indices = {k: x for k, x in enumerate(key) if not (x is None or isinstance(x, ops.Slice))}
        start, stop = min(indices), max(indices) + 1
        if stop - start > len(indices) or any(has_kind(x.type, "b") for x in indices.values()):
            return None
        rest = self.of_view(array, key)
        return (*rest[:start], *broadcast(self[x] for x in indices.values()), *rest[start:])

    def _called(self, op: Op) -> Iterable[Extent | None] | None:
        assert isinstance(op, ops.Call)
        rank, given = rank_of(op.result.type), op.positional
        if op.function in TAKE_EXTENT and len(given) == 1 and set(op.keywords) <= {"dtype", "k"}:
            count = op.args[0] if given[0] is HOLE else Const(given[0])
            return [self._extent(count)] * rank if count.type == INT and is_natural(count) else None
        shape = None
        if op.function in KEEP_SHAPE and given and given[0] is HOLE:
            shape = self[op.args[0]]
        elif op.function in SOLVE and given == (HOLE, HOLE) and len(self[op.args[0]]) == 2:
            shape = self[op.args[1]]
        return shape if shape is not None and len(shape) == rank else None

    def _reshaped(self, op: ops.Reshape, numbers: list[Operand]) -> Extents:
        """An extent of -1 stands for what is left, and so depends on the array that is reshaped."""
        is_open = [isinstance(x, Const) and x.value < 0 for x in numbers]
        if not (any(is_open) or op.derivative):
            is_open = [not is_natural(x) for x in numbers]
        source, given = self[op.args[0]], tuple(map(self._extent, numbers))
        return tuple(
            frozenset([("reshaped", source, given, axis)]) if is_open[axis] else extent
            for axis, extent in enumerate(self[op.args[1]])
        )

    def _whole(self, operand: Operand) -> Extent:
        shape = self[operand]
        return shape[0] if is_unranked(operand.type) else frozenset([shape] if shape else [])

    def _assembled(self, op: ops.Assemble) -> Extents | None:
        nesting, items = [], op.positional[0]
        while isinstance(items, (list, tuple)) and items:
            nesting.append(fixed(len(items)))
            items = items[0]
        shape = (*nesting, *self[op.args[0]]) if op.args else None
        return shape if shape is not None and len(shape) == rank_of(op.result.type) else None

    def of_view(self, array: Operand, key: ops.Key) -> Extents:
        """The shape of ``array[key]`` for a basic key."""
        if is_unranked(array.type) or ops.ELLIPSIS in key:
            whole = self._whole(array)
            if len(key) == 1 and isinstance(key[0], ops.Slice):
                return (_sliced(whole, key[0]),)
            # Which element an integer picks has no bearing on the shape.
            form = tuple(
                x if x in (None, ops.ELLIPSIS) or isinstance(x, ops.Slice) else 0 for x in key
            )
            return (frozenset([("indexed", whole, form)]) if key else whole,)
        remaining, shape = list(self[array]), []
        for item in key:
            extent = UNIT if item is None else remaining.pop(0)
            if item is None or isinstance(item, ops.Slice):
                shape.append(_sliced(extent, item or ops.Slice()))
        return (*shape, *remaining)


def is_natural(number: Operand, depth: int = 6) -> bool:
    """Whether it is certainly not negative. ``depth`` bounds the search, which can branch."""
    if isinstance(number, Const):
        return bool(number.value >= 0)
    op = producer(number)
    if isinstance(op, ops.Bind) or (isinstance(op, ops.Map) and op.function in _KEEP_SIGN):
        return depth > 0 and all(is_natural(arg, depth - 1) for arg in op.args)
    return isinstance(op, (ops.Extent, ops.Length))


def _joined(parts: list[Extent]) -> Extent:
    """The sum of extents. ``a[k:]`` and ``a[:k]`` are together as long as ``a``."""
    sizes = [size for size in map(size_of, parts) if size is not None]
    if len(sizes) == len(parts):
        return fixed(sum(sizes))
    match [tuple(part) for part in parts]:
        case [(("sliced", frozenset() as whole, ops.Slice(start, stop, _)),), _]:
            cut = stop if start == NONE else start
            if set(parts) == {_sliced(whole, x) for x in (ops.Slice(cut), ops.Slice(NONE, cut))}:
                return whole
    return frozenset([("joined", tuple(parts))])


def _sliced(extent: Extent, item: ops.Slice) -> Extent:
    if all(isinstance(bound, Const) for bound in item):
        start, stop, step = (bound.value for bound in item if isinstance(bound, Const))
        if (size := size_of(extent)) is not None and step != 0:
            return fixed(len(range(size)[start:stop:step]))
        if (start, stop, step) == (None, None, -1):
            return extent
        if item.step in (NONE, ONE) and (start or 0) >= 0 and (stop is None or stop < 0):
            cut = int((start or 0) - (stop or 0))
            return frozenset([("shortened", extent, cut)]) if cut else extent
    return frozenset([("sliced", extent, item)])
