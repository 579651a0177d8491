"""Append typed operations to a block, working out their result types."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, Literal

import numpy as np

from adcompiler.errors import Origin, UntypableError
from adcompiler.ir import ops
from adcompiler.ir.inference import index_type, map_type
from adcompiler.ir.nodes import NONE, ONE, TRUE, ZERO, Block, Const, Op, Operand, Var, producer
from adcompiler.ir.templates import HOLE
from adcompiler.ir.types import (
    INT,
    AnyRank,
    AnyShape,
    Array,
    List,
    Scalar,
    Shape,
    Type,
    dtype_of,
    has_axes,
    is_unranked,
    rank_of,
)


def array_type(operand: Operand) -> Array:
    assert isinstance(operand.type, Array), f"{operand.type} is not an array"
    return operand.type


def columns_of(operand: Operand) -> tuple[Type, ...]:
    assert isinstance(operand.type, List), f"{operand.type} is not a list"
    return operand.type.columns


def shaped_like(model: Operand, dtype: np.dtype[Any], contiguous: bool = False) -> Array:
    """The type of an array that has the rank of ``model``, which is an array or a shape."""
    assert isinstance(model.type, (Array, Shape)), f"{model.type} has no rank"
    return AnyRank(dtype) if is_unranked(model.type) else Array(dtype, model.type.rank, contiguous)


def _is_in_order(array: Array) -> bool:
    """Whether new memory that copies its layout is sure to be in C order."""
    return not isinstance(array, AnyRank) and (array.contiguous or array.rank < 2)


def fresh_type(dtype: np.dtype[Any], rank: int, in_order: bool = False) -> Type:
    """The type of a computed result: NumPy gives a scalar where the rank would be 0."""
    return Array(dtype, rank, in_order or rank == 1) if rank else Scalar(dtype)


def _is_join(operand: Operand) -> bool:
    return isinstance(operand.type, Scalar) and operand.type.flavor == "either"


class Builder:
    """Stamps each operation with the current ``origin`` and ``derivative`` flag."""

    def __init__(
        self, block: Block | None = None, origin: Origin | None = None, derivative: bool = False
    ) -> None:
        self.block = Block() if block is None else block
        self.origin, self.derivative = origin, derivative

    @contextmanager
    def inside(self, block: Block) -> Iterator[Block]:
        outer, self.block = self.block, block
        try:
            yield block
        finally:
            self.block = outer

    def emit(self, op: Op, *types: Type) -> list[Var]:
        op.results = [Var(type_, None, op) for type_ in types]
        op.origin, op.derivative = self.origin, self.derivative
        self.block.ops.append(op)
        return list(op.results)

    def value(self, op: Op, type_: Type) -> Var:
        return self.emit(op, type_)[0]

    # Computation

    def map(self, function: Callable[..., Any], *args: Operand) -> Var:
        if self.derivative and any(map(_is_join, args)):
            # A derivative has one dtype, so an operand that would leave it open is converted.
            with suppress(UntypableError):
                type_ = map_type(function, args, rounds=True)
                if not (isinstance(type_, Scalar) and type_.mixed):
                    return self.value(ops.Map(list(args), function), type_)
            args = tuple(self._converted(x) if _is_join(x) else x for x in args)
        return self.value(ops.Map(list(args), function), map_type(function, args, self.derivative))

    def _converted(self, number: Operand) -> Var:
        dtype = dtype_of(number.type)
        return self.value(ops.Map([number], dtype.type), Scalar(dtype))

    def reduce(
        self, function: Any, array: Operand, axes: Sequence[int] | None, keepdims: bool = False
    ) -> Var:
        """``axes`` is None for all. Those of an ``AnyRank`` may count from the end."""
        source = array_type(array)
        dtype = function(np.ones(1, source.dtype)).dtype
        if isinstance(source, AnyRank):
            options = {"axis": axes and tuple(axes), "keepdims": keepdims}
            result = Scalar(dtype) if axes is None and not keepdims else AnyRank(dtype)
            return self.value(ops.Call([array], function, keywords=options), result)
        axes = range(source.rank) if axes is None else axes
        rank = source.rank if keepdims else source.rank - len(axes)
        keywords = {"axis": tuple(sorted(axes)), "keepdims": keepdims}
        op = ops.Reduce([array], function, keywords=keywords)
        return self.value(op, fresh_type(dtype, rank, source.contiguous))

    def contract(self, function: Any, a: Operand, b: Operand) -> Var:
        dtype = np.result_type(dtype_of(a.type), dtype_of(b.type))
        op = ops.Contract([a, b], function, (HOLE, HOLE))
        if is_unranked(a.type, b.type):
            return self.value(op, AnyRank(dtype))
        ranks = rank_of(a.type), rank_of(b.type)
        rank = max(*ranks, 2) - ranks.count(1)
        return self.value(op, fresh_type(dtype, rank, max(ranks) <= 2))

    def total(self, value: Operand) -> Operand:
        """The sum of all the elements."""
        return self.reduce(np.sum, value, None) if has_axes(value.type) else value

    def widen(self, value: Operand, type_: Type) -> Operand:
        """``value``, converted for a variable of ``type_``. Only an ``AnyRank`` needs that."""
        if not isinstance(type_, AnyRank) or is_unranked(value.type):
            return value
        if isinstance(value.type, Array):
            return self.view(value, (ops.ELLIPSIS,))
        return self.value(ops.Widen([value]), type_)

    def sum_to(self, array: Operand, shape: Operand) -> Var:
        return self.value(ops.SumTo([array, shape]), shaped_like(shape, dtype_of(array.type)))

    def copy(
        self, array: Operand, dtype: np.dtype[Any] | None = None, order: Literal["C", "K"] = "K"
    ) -> Var:
        source = array_type(array)
        contiguous = order == "C" or _is_in_order(source)
        result = shaped_like(array, source.dtype if dtype is None else dtype, contiguous)
        return self.value(ops.Copy([array], order), result)

    def allocate(self, model: Operand, dtype: np.dtype[Any], fill: Const = ZERO) -> Var:
        contiguous = not isinstance(model.type, Array) or _is_in_order(model.type)
        return self.value(ops.Allocate([model, fill]), shaped_like(model, dtype, contiguous))

    def bind(self, value: Operand, name: str) -> Var:
        result = self.value(ops.Bind([value]), value.type)
        result.name = name
        return result

    # Shapes

    def shape_of(self, array: Operand) -> Var:
        if not isinstance(array.type, Array):
            return self.make_shape([])
        type_ = AnyShape() if is_unranked(array.type) else Shape(array.type.rank)
        return self.value(ops.ShapeOf([array]), type_)

    def make_shape(self, extents: Sequence[Operand]) -> Var:
        return self.value(ops.MakeShape(list(extents)), Shape(len(extents)))

    def extent(self, shape: Operand, axis: int) -> Operand:
        if isinstance(op := producer(shape), ops.MakeShape):
            return op.args[axis]
        return self.value(ops.Extent([shape], axis), INT)

    # Views and indexing

    def index(self, array: Operand, key: ops.Key) -> Var:
        """``array[key]``, as a load, a view or a gather."""
        result = index_type(array_type(array), key)
        pattern, operands = ops.encode_key(key)
        if isinstance(result, Scalar):
            return self.value(ops.Load([array, *operands], pattern), result)
        kind = ops.Gather if ops.is_advanced(key) else ops.Index
        return self.value(kind([array, *operands], pattern), result)

    def view(self, array: Operand, key: ops.Key) -> Var:
        """``array[key]`` for a basic key, as a view even of a single element."""
        result = index_type(array_type(array), key)
        if isinstance(result, Scalar):
            result = Array(result.dtype, 0, True)
        pattern, operands = ops.encode_key(key)
        return self.value(ops.Index([array, *operands], pattern), result)

    def transpose(self, array: Operand, axes: Sequence[int]) -> Var:
        source = array_type(array)
        result = shaped_like(array, source.dtype, source.contiguous and list(axes) == sorted(axes))
        return self.value(ops.Transpose([array], tuple(axes)), result)

    def reshape(self, array: Operand, shape: Operand) -> Var:
        source = array_type(array)
        result = shaped_like(shape, source.dtype, source.contiguous)
        return self.value(ops.Reshape([array, shape]), result)

    def broadcast(self, value: Operand, shape: Operand) -> Var:
        result = shaped_like(shape, dtype_of(value.type))
        return self.value(ops.Broadcast([value, shape]), result)

    def store(self, array: Operand, key: ops.Key, value: Operand) -> None:
        pattern, operands = ops.encode_key(key)
        self.emit(ops.Store([array, *operands, value], pattern))

    def accumulate(
        self, array: Operand, key: ops.Key, value: Operand, subtract: bool = False
    ) -> None:
        pattern, operands = ops.encode_key(key)
        self.emit(ops.Accumulate([array, *operands, value], pattern, subtract))

    # Lists

    def new_list(self, columns: Sequence[Type], rows: Sequence[Operand] = ()) -> Var:
        return self.value(ops.NewList(list(rows)), List(tuple(columns)))

    def length(self, rows: Operand) -> Var:
        return self.value(ops.Length([rows]), INT)

    def get_row(self, rows: Operand, index: Operand) -> list[Var]:
        return self.emit(ops.GetRow([rows, index]), *columns_of(rows))

    def set_row(self, rows: Operand, index: Operand, row: Sequence[Operand]) -> None:
        self.emit(ops.SetRow([rows, index, *row]))

    def append(self, rows: Operand, row: Sequence[Operand]) -> None:
        self.emit(ops.Append([rows, *row]))

    def pop(self, rows: Operand) -> list[Var]:
        return self.emit(ops.Pop([rows]), *columns_of(rows))

    # Control

    def branch(
        self, condition: Operand, then: Block, otherwise: Block, types: Sequence[Type] = ()
    ) -> list[Var]:
        return self.emit(ops.If([condition], blocks=[then, otherwise]), *types)

    def loop(
        self,
        bounds: Sequence[Operand],
        initial: Sequence[Operand],
        body: Block,
        backwards: bool = False,
    ) -> list[Var]:
        op = ops.Loop([*bounds, *initial], backwards, blocks=[body])
        results = self.emit(op, *(param.type for param in op.carried))
        for result, param in zip(results, op.carried, strict=True):
            result.name = param.name
        return results

    @contextmanager
    def for_each(self, count: Operand) -> Iterator[Var]:
        """A loop over ``range(count)`` that carries nothing; gives the index."""
        assert count != NONE
        body = Block([Var(INT, "i")], results=[TRUE])
        with self.inside(body):
            yield body.params[0]
        self.loop([ZERO, count, ONE], [], body)
