"""Evaluate a function at many points in one call.

Some parameters gain a last axis of *lanes*, one for each point, and so does every value that varies
with them. ``vectorized`` turns the arithmetic on those values into whole-array operations, so

    if t < stop:                    rate = np.where(t < stop, -k * y[0], 0.0)
        rate = -k * y[0]
    else:
        rate = 0.0

A branch on a varying value runs both arms, and keeps for each lane what its own arm gave. That
drops the function's checks and exceptions, so it is only for points where it is known to work.
``looped`` takes the points in turn, and can do so for any function.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from adcompiler.analysis.aliases import Aliases, row_of
from adcompiler.errors import CompileError, UntypableError
from adcompiler.ir import ops
from adcompiler.ir.builder import Builder
from adcompiler.ir.nodes import NONE, ZERO, Block, Function, Op, Operand, Var
from adcompiler.ir.types import (
    INT,
    Array,
    List,
    Numeric,
    Scalar,
    Type,
    dtype_of,
    has_kind,
    is_differentiable,
    rank_of,
)
from adcompiler.ir.verify import verify
from adcompiler.optimize import optimize
from adcompiler.transform.jacobians.batching import Batcher
from adcompiler_rules.kinds import Explicit, Linear
from adcompiler_rules.polyfills import GuardError
from adcompiler_rules.primitives import select, times
from adcompiler_rules.registry import lookup

_SAME_NAME = "acos acosh asin asinh atan atan2 atanh ceil copysign cos cosh exp expm1 fabs floor"
_SAME_NAME += " hypot isfinite isinf isnan log log10 log1p log2 pow sin sinh sqrt tan tanh"
_ON_ARRAYS: dict[Any, Any] = {getattr(math, x): getattr(np, x) for x in _SAME_NAME.split()}
_ON_ARRAYS |= {operator.not_: np.logical_not, abs: np.abs, select: np.where}
_ON_ARRAYS |= {np.where: np.where, times: times}
_NORMAL_FORMS = ops.Reduce, ops.Scan, ops.Contract, ops.Concatenate, ops.Assemble
_READS_NO_ELEMENTS = ops.ShapeOf, ops.Length, ops.Allocate


def vectorized(function: Function, points: int) -> Function:
    """The first ``points`` parameters and the one result get lanes. It may raise UntypableError."""
    function = function.clone()
    _drop_checks(function)
    while _remove_a_branch(function, _Varying(function, points)):
        pass
    return verify(optimize(_Lanes(function, points).run(1)))


def looped(function: Function, points: int) -> Function:
    """As ``vectorized``, for a function whose result is shaped like the last of the points."""
    single = function.body.clone({})
    lanes = [Var(_with_lanes(x.type), x.name) for x in single.params[:points]]
    builder = Builder(Block([*lanes, *single.params[points:]]))
    shape = builder.shape_of(lanes[-1])
    result = builder.allocate(shape, dtype_of(single.results[0].type), NONE)
    with builder.for_each(builder.extent(shape, rank_of(result.type) - 1)) as lane:
        for param, given in zip(single.params, lanes, strict=False):
            part = builder.index(given, _at(given, lane))
            is_array = isinstance(param.type, Array)
            single.substitute(
                {param: builder.copy(part, order="C") if is_array else builder.map(float, part)}
            )
        builder.block.ops += single.ops
        builder.store(result, _at(result, lane), single.results[0])
    builder.block.results = [result]
    return verify(Function(function.name, builder.block))


def _at(array: Operand, lane: Operand) -> ops.Key:
    return (*[ops.Slice()] * (rank_of(array.type) - 1), lane)


def _with_lanes(type_: Type, is_storage: bool = False) -> Type:
    if isinstance(type_, List) and all(map(is_differentiable, type_.columns)):
        return List(tuple(_with_lanes(column, True) for column in type_.columns))
    if not isinstance(type_, Numeric):
        raise UntypableError(f"a {type_} differs between lanes")
    is_contiguous = is_storage and isinstance(type_, Array) and type_.contiguous
    return Array(type_.dtype, rank_of(type_) + 1, is_contiguous)


class _Varying:
    """``operand in varying`` says whether it may differ between lanes."""

    def __init__(self, function: Function, points: int) -> None:
        self._aliases = Aliases(function)
        self._nodes = set(map(self._node, function.body.params[:points]))
        edges, count = [*self._edges(function.body, [])], 0
        while count != len(self._nodes):
            count = len(self._nodes)
            for sources, targets in edges:
                if any(x in self for x in sources):
                    self._nodes.update(map(self._node, targets))

    def __contains__(self, operand: Operand) -> bool:
        return isinstance(operand, Var) and self._node(operand) in self._nodes

    def is_storage(self, operand: Operand) -> bool:
        if not (isinstance(operand, Var) and self._aliases.knows(operand)):
            return False
        aliases, is_list = self._aliases, isinstance(operand.type, List)
        return is_list or aliases.is_stored_into(operand) or aliases.is_listed(operand)

    def _node(self, operand: Operand) -> Hashable:
        return self._aliases.storage.find(operand) if self.is_storage(operand) else operand

    def _edges(
        self, block: Block, conditions: list[Operand]
    ) -> Iterator[tuple[Sequence[Operand], Sequence[Operand]]]:
        for op in block.ops:
            yield from (([source], [target]) for source, target in ops.flows(op))
            if isinstance(op, ops.If):
                yield op.args, op.results
            elif not (op.blocks or isinstance(op, _READS_NO_ELEMENTS)):
                yield op.args, [*op.results, *op.args[: op.writes]]
                yield conditions, op.args[: op.writes]
            if found := row_of(op):  # A list and the arrays in it are the same memory.
                held = [found[0], *(x for x in found[1] if not isinstance(x.type, Scalar))]
                yield held, held
            for inner in op.blocks:
                yield from self._edges(inner, conditions + op.args * isinstance(op, ops.If))


def is_refusal(op: Op) -> bool:
    """Whether it is raised by the compiler, where the code that follows would be wrong."""
    kind = getattr(op.args[0].type, "kind", object) if isinstance(op, ops.Raise) else object
    return issubclass(kind, (GuardError, CompileError))


def _drop_checks(function: Function) -> None:
    """Replace each branch that has an arm in which the program raises by its other arm."""
    for block in reversed(list(function.body.all_blocks())):
        for op in [op for op in block.ops if isinstance(op, ops.If)]:
            arms = [x for x in op.blocks if not any(isinstance(y, ops.Raise) for y in x.ops)]
            if len(arms) == 1 and not any(map(is_refusal, Block(ops=[op]).walk())):
                _replace(function, block, op, arms[0])


def _replace(function: Function, block: Block, op: Op, code: Block) -> None:
    place = block.ops.index(op)
    block.ops[place : place + 1] = code.ops
    function.body.substitute(dict(zip(op.results, code.results, strict=True)))


def _remove_a_branch(function: Function, varying: _Varying) -> bool:
    """If-conversion, of an innermost branch on a varying value. Gives whether there was one."""
    for block in reversed(list(function.body.all_blocks())):
        for op in block.ops:
            if isinstance(op, ops.If) and op.args[0] in varying:
                if any(map(varying.is_storage, op.results)):
                    raise UntypableError("which array is written differs between lanes")
                _replace(function, block, op, _both_arms(op))
                return True
    return False


def _both_arms(op: ops.If) -> Block:
    builder, (condition,) = Builder(origin=op.origin, derivative=True), op.args
    for arm, mask in zip(
        op.blocks, (condition, builder.map(np.logical_not, condition)), strict=True
    ):
        for block in list(arm.all_blocks()):
            statements, block.ops = block.ops, []
            with builder.inside(block):
                for statement in statements:
                    block.ops.append(_masked(builder, statement, mask))
        builder.block.ops += arm.ops
    for result, *values in zip(op.results, *(x.results for x in op.blocks), strict=True):
        builder.block.results.append(_chosen(builder, condition, values, result.type))
    return builder.block


def _chosen(builder: Builder, mask: Operand, values: Sequence[Operand], type_: Type) -> Operand:
    if not isinstance(type_, Numeric):
        raise UntypableError(f"a {type_} differs between lanes")
    function = select if isinstance(type_, Scalar) else np.where
    return builder.value(ops.Map([mask, *values], function), type_)


def _masked(builder: Builder, op: Op, mask: Operand) -> Op:
    """The operation, such that it changes nothing in the lanes that ``mask`` leaves out."""
    if not (op.writes or op.has_effect):
        return op
    if not isinstance(op, ops.Write) or ops.is_advanced(op.key):
        raise UntypableError("only some lanes would do this", op.origin)
    idle = builder.index(op.args[0], op.key) if isinstance(op, ops.Store) else ZERO
    type_ = (idle if isinstance(op, ops.Store) else op.value).type
    return replace(op, args=[*op.args[:-1], _chosen(builder, mask, [op.value, idle], type_)])


class _Lanes(Batcher):
    """Lanes are laid out as directions are, but they may meet in any operation."""

    def __init__(self, function: Function, points: int) -> None:
        super().__init__(function, 0)
        self.linear: Any = _Varying(function, points)
        self.added = []
        start = Builder(derivative=True)
        first = function.body.params[0]
        self.retype(first)
        self.count = start.value(ops.Extent([start.shape_of(first)], rank_of(first.type) - 1), INT)
        self._start = start.block.ops

    def run(self, outputs: int) -> Function:
        function = super().run(outputs)
        function.body.ops[:0] = self._start
        return function

    def _type_for(self, var: Var) -> Type | None:
        if var in self.new:
            return var.type
        return _with_lanes(var.type, self.linear.is_storage(var)) if var in self.linear else None

    def _fitted(self, operand: Operand, type_: Type | None) -> Operand:
        if isinstance(type_, Array) and not is_differentiable(type_):
            return self.builder.copy(self._spread(operand), type_.dtype, "C")
        return super()._fitted(operand, type_)

    def visit(self, op: Op) -> None:
        if op.blocks and not isinstance(op, (ops.If, ops.Loop)):
            raise UntypableError("this has no form for many points", op.origin)
        deciding: Sequence[Operand] = ()
        if isinstance(op, ops.Loop):
            deciding = [*op.bounds, op.proceed]
        elif isinstance(op, (ops.GetRow, ops.SetRow)):
            deciding = op.args[1:2]
        elif isinstance(op, ops.Keyed) and not self._is_lookup(op):
            deciding = op.args[1 : len(op.args) - op.writes]
        if any(x in self.linear for x in deciding):
            raise UntypableError("an index or a count differs between lanes", op.origin)
        super().visit(op)

    def _is_lookup(self, op: Op) -> bool:
        """Whether it reads a table that all lanes share, by integers or arrays of them."""
        if not isinstance(op, (ops.Load, ops.Gather)) or op.args[0] in self.linear:
            return False
        return all(not isinstance(x, ops.Slice | None) and has_kind(x.type, "iu") for x in op.key)

    def compute(self, op: Op) -> Sequence[Operand]:
        if isinstance(op, ops.Keyed) and self._is_lookup(op):
            found = self.builder.index(op.args[0], op.key_from([*map(self._lifted, op.args)]))
            axes = [*range(rank_of(found.type))]  # The lanes are the last axis of the indices.
            axes.append(axes.pop(max(rank_of(x.type) for x in op.args[1:])))
            return [found if axes == sorted(axes) else self.builder.transpose(found, tuple(axes))]
        if isinstance(op, (ops.MakeShape, ops.Extent)):
            raise UntypableError("a shape differs between lanes", op.origin)
        return super().compute(op)

    def _map(self, op: ops.Map) -> Operand:
        builder, function, dtype = self.builder, op.function, dtype_of(op.result.type)
        args = [*map(self._lifted, op.args)]
        if dtype.kind != "b" and all(isinstance(x.type, Scalar) for x in op.args):
            # Python counts with booleans and divides integers where NumPy's arrays would not.
            first = function in (select, np.where)
            args[first:] = [self._as_number(x, dtype) for x in args[first:]]
        if function in (min, max):
            wins = builder.map(operator.lt if function is min else operator.gt, *args[::-1])
            return builder.map(np.where, wins, *args[::-1])
        if isinstance(function, type) and len(args) == 1:
            return builder.copy(args[0], dtype)
        if (on_arrays := _on_arrays(function, len(args))) is None:
            return self._one_by_one(op)[0]  # type: ignore[arg-type]
        return builder.map(on_arrays, *args)

    def _as_number(self, operand: Operand, dtype: np.dtype[Any]) -> Operand:
        is_whole = isinstance(operand.type, Array) and has_kind(operand.type, "biu")
        return self.builder.copy(operand, dtype) if is_whole else operand

    def _product(self, op: ops.Contract) -> Operand:
        if not all(x in self.linear for x in op.args):
            return super()._product(op)
        builder, (a, b) = self.builder, (self.new[x] for x in op.args)
        ranks = rank_of(a.type) - 1, rank_of(b.type) - 1
        if max(ranks) > 2:
            return self._one_by_one(op)[0]
        if ranks[1] == 2:
            a = builder.view(a, (*[ops.Slice()] * ranks[0], None))
        return builder.reduce(np.sum, builder.map(np.multiply, a, b), [ranks[0] - 1])

    def _call(self, op: ops.Call) -> Sequence[Operand]:
        varies = [x in self.linear for x in op.args]
        if op.function is np.searchsorted and varies == [False, True]:
            twin = replace(op, args=[op.args[0], self.new[op.args[1]]])
            return self.builder.emit(twin, _with_lanes(op.result.type))
        has_fixed_shape = isinstance(op, _NORMAL_FORMS) or isinstance(
            lookup(op.function), (Linear, Explicit)
        )
        if not (has_fixed_shape or all(isinstance(x.type, Scalar) for x in op.results)):
            raise UntypableError("the shape of this result may differ between lanes", op.origin)
        if isinstance(op, (ops.Concatenate, ops.Assemble, ops.Scan)):
            twin = replace(op, args=[*map(self._spread, op.args)])
            return self.builder.emit(twin, _with_lanes(op.result.type))
        return super()._call(op)


def _on_arrays(function: Any, arity: int) -> Callable[..., Any] | None:
    if isinstance(function, np.ufunc) or getattr(function, "__module__", "") == "_operator":
        function = _ON_ARRAYS.get(function, function)
    else:
        function = _ON_ARRAYS.get(function)
    return function if getattr(function, "nin", arity) == arity else None
