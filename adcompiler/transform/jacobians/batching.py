"""Vector forward mode: carry many tangents through one pass over the primal.

Each tangent gains a last axis, of directions, so ``d_x * np.cos(x)`` becomes
``d_x * np.cos(x)[:, None]``. With the axis last, every key and every axis number stays as it is. A
library call that has no batched form is run in a loop over the directions.
"""

from __future__ import annotations

import operator
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from adcompiler.analysis.aliases import row_of
from adcompiler.ir import ops
from adcompiler.ir.builder import Builder, array_type, columns_of
from adcompiler.ir.functions import calls_in
from adcompiler.ir.nodes import (
    NONE,
    ONE,
    TRUE,
    ZERO,
    Block,
    Const,
    Function,
    Op,
    Operand,
    Undef,
    Var,
    clone_op,
)
from adcompiler.ir.templates import HOLE
from adcompiler.ir.types import INT, Array, List, Type, dtype_of, is_differentiable, rank_of
from adcompiler.transform.jacobians.linear import LinearPart
from adcompiler_rules.primitives import select
from adcompiler_rules.registry import lookup


def batch(function: Function, tangents: int, outputs: int) -> Function:
    """Give the last ``tangents`` parameters and ``outputs`` results an axis of directions.

    The function is changed in place, and takes the number of directions as one more parameter.
    """
    return Batcher(function, tangents).run(outputs)


def _batched(type_: Type, keeps_layout: bool) -> Type:
    if isinstance(type_, List):
        return List(tuple(_batched(column, True) for column in type_.columns))
    if not is_differentiable(type_):
        return type_
    is_contiguous = keeps_layout and isinstance(type_, Array) and type_.contiguous
    return Array(dtype_of(type_), rank_of(type_) + 1, is_contiguous)


class Batcher:
    def __init__(self, function: Function, tangents: int) -> None:
        self.function, params = function, function.body.params
        self.seeds = params[len(params) - tangents :]
        self.linear, self.builder = LinearPart(function, self.seeds), Builder(derivative=True)
        self.count = Var(INT, "directions")
        self.added = [self.count]  # to the parameters
        self.new: dict[Operand, Operand] = {}
        self._calls = calls_in(function.body.walk())

    def run(self, outputs: int) -> Function:
        body = self.function.body
        for param in body.params:
            self.retype(param)
        first = len(body.results) - outputs
        self.rewrite(body, [None] * first + [_batched(x.type, False) for x in body.results[first:]])
        body.params += self.added
        return self.function

    def _type_for(self, var: Var) -> Type | None:
        return _batched(var.type, self.linear.is_storage(var)) if var in self.linear else None

    def retype(self, var: Var) -> None:
        if (type_ := self._type_for(var)) is not None:
            var.type, self.new[var] = type_, var

    def rewrite(self, block: Block, results: Sequence[Type | None]) -> None:
        """``results`` has a type for each result of the block that must hold directions."""
        statements, block.ops = block.ops, []
        with self.builder.inside(block):
            for op in statements:
                self.builder.origin = op.origin
                self.visit(op)
            block.results = list(map(self._fitted, block.results, results))

    def visit(self, op: Op) -> None:
        if isinstance(op, ops.Define):
            self._function(op)
        elif ops.is_control(op):
            self._control(op)
        elif not any(x in self.linear for x in (*op.args, *op.results)):
            self.builder.block.ops.append(op)
        elif row_of(op) or isinstance(op, (ops.CopyList, ops.Length)):
            self._list(op)
        elif isinstance(op, ops.Write):
            write = replace(op, args=[self.new[op.args[0]], *op.args[1:-1], self._lifted(op.value)])
            self.builder.block.ops.append(write)
        elif isinstance(op, ops.ShapeOf) or (
            isinstance(op, ops.Allocate) and op.result not in self.linear
        ):
            shape = self._shape_of(op.args[0])
            twin = (
                ops.Bind([shape])
                if isinstance(op, ops.ShapeOf)
                else replace(op, args=[shape, op.args[1]])
            )
            self.builder.emit(twin)
            twin.results, op.result.op = op.results, twin
        elif not isinstance(op, ops.Allocate) and not any(arg in self.linear for arg in op.args):
            # Memory that starts as constants, and is given tangents later.
            self.builder.block.ops.append(plain := clone_op(op, {}))
            for old, new in zip(op.results, plain.results, strict=True):
                self._define(old, self.builder.copy(self._spread(new), order="C"))
        else:
            for result, value in zip(op.results, self.compute(op), strict=True):
                self._define(result, value)

    def _define(self, var: Var, value: Operand) -> None:
        type_ = self._type_for(var)
        assert isinstance(type_, Array)
        is_misplaced = type_.contiguous and not array_type(value).contiguous
        if dtype_of(value.type) != type_.dtype or (
            is_misplaced and not isinstance(var.op, ops.View)
        ):
            value = self.builder.copy(value, type_.dtype, "C")
        if isinstance(value, Var):
            value.name = value.name or var.name
        self.new[var] = value

    # Operands

    def _shape_of(self, operand: Operand) -> Operand:
        """The shape that it had before it was batched."""
        builder = self.builder
        if operand not in self.linear:
            return builder.shape_of(operand)
        return builder.make_shape(self.extents(builder.shape_of(self.new[operand]))[:-1])

    def extents(self, shape: Operand) -> list[Operand]:
        return [self.builder.extent(shape, axis) for axis in range(shape.type.rank)]  # type: ignore[union-attr]

    def with_count(self, shape: Operand) -> Operand:
        return self.builder.make_shape([*self.extents(shape), self.count])

    def _lifted(self, operand: Operand) -> Operand:
        """An operand that broadcasts against batched ones."""
        if operand in self.linear or not isinstance(operand.type, Array):
            return self.new.get(operand, operand)
        return self.builder.view(operand, (*[ops.Slice()] * operand.type.rank, None))

    def _spread(self, operand: Operand) -> Operand:
        """An operand with the whole axis, even if it is the same in every direction."""
        if operand in self.linear:
            return self.new[operand]
        shape = self.with_count(self.builder.shape_of(operand))
        return self.builder.broadcast(self._lifted(operand), shape)

    def _fitted(self, operand: Operand, type_: Type | None) -> Operand:
        """An operand for a variable, a column or a result of a batched type."""
        if type_ is None or not is_differentiable(type_):
            return operand
        if isinstance(operand, Undef):
            return Undef(type_)
        if isinstance(type_, List):
            return self.new.get(operand) or self._constant_rows(operand, type_)
        if isinstance(operand, Const):
            return self.builder.allocate(
                self.builder.make_shape([self.count]), dtype_of(type_), operand
            )
        value = self._spread(operand)
        fits = operand in self.linear and dtype_of(value.type) == dtype_of(type_)
        return value if fits else self.builder.copy(value, dtype_of(type_), "C")

    def _constant_rows(self, rows: Operand, type_: List) -> Operand:
        builder = self.builder
        result = builder.value(ops.NewList([]), type_)
        with builder.for_each(builder.length(rows)) as index:
            builder.append(
                result, list(map(self._fitted, builder.get_row(rows, index), type_.columns))
            )
        return result

    # Operations

    def _function(self, op: ops.Define) -> None:
        for param in op.body.params:
            self.retype(param)
        self.rewrite(op.body, list(map(self._type_for, self._calls[op][0].results)))
        self.builder.block.ops.append(op)

    def _control(self, op: Op) -> None:
        types = list(map(self._type_for, op.results))
        if isinstance(op, ops.Invoke):
            wanted = [x.type if x in self.linear else None for x in op.callee.body.params]
            op.args[1:] = map(self._fitted, op.arguments, wanted)
        if isinstance(op, ops.Loop):
            types = [self._type_for(x) or type_ for x, type_ in zip(op.carried, types, strict=True)]
            op.args[3:] = map(self._fitted, op.initial, types)
            for param in op.carried:
                self.retype(param)
        for block in op.blocks:
            self.rewrite(block, [None] * isinstance(op, ops.Loop) + types)
        for result in op.results:
            self.retype(result)
        self.builder.block.ops.append(op)

    def _list(self, op: Op) -> None:
        builder = self.builder
        if isinstance(op, (ops.NewList, ops.CopyList)):
            self.retype(op.result)
        if not isinstance(op, ops.NewList):
            op.args[0] = self.new[op.args[0]]
        rows, values = row_of(op) or (op.args[0], [])
        if not isinstance(op, (ops.GetRow, ops.Pop)):
            columns = columns_of(rows) * len(values)
            op.args[len(op.args) - len(values) :] = map(self._fitted, values, columns)
            builder.block.ops.append(op)
            return
        results = op.results
        for old, new in zip(results, builder.emit(op, *columns_of(rows)), strict=True):
            if old in self.linear:
                self.new[old], new.name = new, old.name
                continue
            # A column of constants on the same tape.
            first: ops.Key = (*[ops.Slice()] * rank_of(old.type), ZERO)
            builder.emit(
                old_op := ops.Bind(
                    [builder.index(new, first) if is_differentiable(old.type) else new]
                )
            )
            old_op.results, old.op = [old], old_op

    def compute(self, op: Op) -> Sequence[Operand]:
        builder = self.builder
        if isinstance(op, ops.Map):
            return [self._map(op)]
        if isinstance(op, ops.Call):
            return self._call(op)
        if isinstance(op, ops.Allocate):
            is_shape = not isinstance(op.args[0].type, Array)
            shape = self.with_count(op.args[0] if is_shape else self._shape_of(op.args[0]))
            assert isinstance(fill := op.args[1], Const)
            return [builder.allocate(shape, dtype_of(op.result.type), fill)]
        source = self.new[op.args[0]]
        match op:
            case ops.Load():
                return [builder.copy(builder.view(source, op.key))]
            case ops.Keyed():
                return [builder.index(source, op.key)]
            case ops.Transpose():
                return [builder.transpose(source, (*op.axes, len(op.axes)))]
            case ops.Reshape():
                return [builder.reshape(source, self.with_count(op.args[1]))]
            case ops.Broadcast():
                return [builder.broadcast(source, self.with_count(op.args[1]))]
            case ops.SumTo():
                return [builder.sum_to(source, self.with_count(op.args[1]))]
            case ops.Copy():
                return [builder.copy(source, dtype_of(op.result.type), op.order)]
        assert isinstance(op, ops.Bind), op
        return [source]

    def _map(self, op: ops.Map) -> Operand:
        args = list(map(self._lifted, op.args))
        if op.function is complex and len(args) == 2:
            imaginary = self.builder.map(np.multiply, args[1], Const(1j))
            return self.builder.map(np.add, args[0], imaginary)
        if isinstance(op.function, type):
            return self.builder.copy(args[0], dtype_of(op.result.type))
        return self.builder.map(np.where if op.function is select else op.function, *args)

    def _call(self, op: ops.Call) -> Sequence[Operand]:
        builder, rule = self.builder, lookup(op.function)
        if isinstance(op, ops.Contract):
            return [self._product(op)]
        if isinstance(op, ops.Reduce):
            return [builder.reduce(op.function, self.new[op.args[0]], op.axes, op.keepdims)]
        if isinstance(op, (ops.Scan, ops.Concatenate, ops.Assemble)) or op.function in (
            np.real,
            np.imag,
        ):
            twin = replace(op, args=list(map(self._spread, op.args)))
            return builder.emit(twin, _batched(op.result.type, False))
        if rule is not None and rule.columns is not None and op.returns is HOLE:
            given = op.arguments(op.args)[0][rule.columns :][:1]
            if list(given) == [arg for arg in op.args if arg in self.linear]:
                ranks = [rank_of(x.type) for x in (*op.args, op.result)]
                if max(ranks) <= 2 and ranks[-1] == rank_of(self.new[given[0]].type) - 1:
                    return [self._on_columns(op, given[0])]
        return self._one_by_one(op)

    def _product(self, op: ops.Contract) -> Operand:
        builder, (a, b) = self.builder, op.args
        if b in self.linear:
            if rank_of(self.new[b].type) == 2:
                return builder.contract(op.function, a, self.new[b])
            flat, last = self._merged(self.new[b])
            return self._parted(builder.contract(op.function, a, flat), last)
        if (rank := rank_of(b.type)) > 1:
            b = builder.transpose(b, (*range(rank - 2), rank - 1, rank - 2))
            if rank > 2 and rank_of(self.new[a].type) > 2:
                b = builder.view(b, (*[ops.Slice()] * (rank - 2), None))
        return builder.contract(op.function, b, self.new[a])

    def _merged(self, array: Operand) -> tuple[Operand, Operand]:
        """The directions as further columns, and the number of columns before."""
        builder = self.builder
        *leading, columns, _ = self.extents(builder.shape_of(array))
        width = builder.map(operator.mul, columns, self.count)
        return builder.reshape(array, builder.make_shape([*leading, width])), columns

    def _parted(self, array: Operand, columns: Operand) -> Operand:
        builder = self.builder
        leading = self.extents(builder.shape_of(array))[:-1]
        return builder.reshape(array, builder.make_shape([*leading, columns, self.count]))

    def _on_columns(self, op: ops.Call, given: Operand) -> Operand:
        """One call, of a function that treats each column of a matrix alike."""
        matrix, columns = self.new[given], None
        if rank_of(matrix.type) > 2:
            matrix, columns = self._merged(matrix)
        twin = replace(op, args=[matrix if arg is given else arg for arg in op.args])
        result = self.builder.value(twin, Array(dtype_of(op.result.type), 2))
        return result if columns is None else self._parted(result, columns)

    def _one_by_one(self, op: ops.Call) -> Sequence[Operand]:
        builder = self.builder

        def at(array: Operand, direction: Operand) -> ops.Key:
            return (*[ops.Slice()] * (rank_of(array.type) - 1), direction)

        def call(direction: Operand) -> list[Var]:
            args = [
                builder.index(self.new[x], at(self.new[x], direction)) if x in self.linear else x
                for x in op.args
            ]
            return builder.emit(replace(op, args=args), *(x.type for x in op.results))

        firsts = call(ZERO)
        shapes = [self.with_count(builder.shape_of(first)) for first in firsts]
        results = [
            builder.allocate(x, dtype_of(y.type), NONE) for x, y in zip(shapes, firsts, strict=True)
        ]
        for result, first in zip(results, firsts, strict=True):
            builder.store(result, at(result, ZERO), first)
        with builder.inside(Block([Var(INT, "direction")], results=[TRUE])) as body:
            for result, value in zip(results, call(body.params[0]), strict=True):
                builder.store(result, at(result, body.params[0]), value)
        builder.loop([ONE, self.count, ONE], [], body)
        return results
