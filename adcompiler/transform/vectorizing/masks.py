"""Turn selection by a boolean mask into predication, which a native kernel can fuse and vectorise.

    a[m] = np.log(b[m])        a[...] = np.where(m, np.log(np.where(m, b, np.nan)), a)

The elements that the mask leaves out are NaN. Arithmetic on a NaN raises no floating-point flag, so
the new code warns only where the old would. A *group* is the operations that selected values join.
It is rewritten only if all of them are elementwise under one mask, or end in a store or a sum.
"""

from __future__ import annotations

import operator
from collections.abc import Hashable

import numpy as np

from adcompiler.analysis.aliases import Aliases, Partition
from adcompiler.ir import ops
from adcompiler.ir.builder import Builder, array_type, fresh_type
from adcompiler.ir.nodes import Block, Const, Function, Op, Operand, Var, variables
from adcompiler.ir.types import Array, Scalar, dtype_of, has_kind, rank_of
from adcompiler.transform import calculus
from adcompiler.transform.vectorizing.independence import unnamed
from adcompiler.transform.vectorizing.lanes import give_up_if
from adcompiler.transform.vectorizing.sizes import Sizes

_FEWEST_ELEMENTS = 100
# Each gives NaN for NaN, and costs less on every element than listing the chosen ones would.
_QUICK = {
    *(operator.add, operator.sub, operator.mul, operator.truediv, operator.neg, abs),
    *(np.add, np.subtract, np.multiply, np.divide, np.negative, np.absolute, np.square, np.sqrt),
    *(np.exp, np.expm1, np.log, np.log1p, np.tanh, np.sin, np.cos, np.maximum, np.minimum),
}
_QUICK_POWERS = {k / 2 for k in range(-8, 9) if k}


def has_masks(function: Function) -> bool:
    return any(_mask_of(op) for op in function.body.walk())


def predicate(function: Function, sizes: Sizes) -> bool:
    """Rewrite it in place, and tell whether anything changed. Unlike shapes make it give up."""
    masks = _Groups(function, sizes).masks()
    replaced: dict[Var, Operand] = {}
    for block in list(function.body.all_blocks()):
        pending, block.ops = block.ops, []
        for op in pending:
            if op not in masks:
                block.ops.append(op)
            elif value := _rewrite(Builder(block, op.origin, op.derivative), op, masks[op]):
                value.name, replaced[op.result] = op.result.name, value
    function.body.substitute(replaced)
    return bool(masks)


def _mask_of(op: Op) -> Operand | None:
    """That of ``a[m]`` or ``a[m] = v``, if it covers all the axes of an array of floats."""
    if not (isinstance(op, (ops.Gather, ops.Store)) and op.pattern == ("index",)):
        return None
    array, mask = op.args[:2]
    is_mask = has_kind(mask.type, "b") and rank_of(mask.type) == rank_of(array.type) > 0
    return unnamed(mask) if is_mask and has_kind(array.type, "f") else None


class _Groups:
    def __init__(self, function: Function, sizes: Sizes) -> None:
        self._selected: dict[Operand, Operand] = {}  # the mask of each selected value
        self._members: dict[Op, Operand] = {}
        self._groups, self._spoiled = Partition(), list[Hashable]()
        self._aliases, self._sizes = Aliases(function), sizes
        self._visit(function.body)

    def masks(self) -> dict[Op, Operand]:
        """The operations to rewrite, each with its mask."""
        spoiled = set(map(self._groups.find, self._spoiled))
        return {op: x for op, x in self._members.items() if self._groups.find(op) not in spoiled}

    def _visit(self, block: Block) -> None:
        for op in block.ops:
            for inner in op.blocks:
                self._visit(inner)
            used = [x for x in variables(op.args) if x in self._selected]
            if (mask := _mask_of(op) or (self._selected[used[0]] if used else None)) is None:
                continue
            if not self._fits(op, mask):
                self._spoiled += used
                continue
            made = [x for x in op.results if isinstance(x.type, Array)]
            self._members[op] = mask
            self._selected.update(dict.fromkeys(made, mask))
            for value in *used, *made:
                self._groups.unite(op, value)
        self._spoiled += variables(block.results)

    def _fits(self, op: Op, mask: Operand) -> bool:
        def is_elementwise(value: Operand) -> bool:
            is_number = isinstance(value.type, Scalar) and has_kind(value.type, "biuf")
            return is_number or self._selected.get(value) is mask

        if _mask_of(op):
            if op.args[0] in self._selected or self._aliases.is_written(mask):
                return False
            is_large = self._sizes.elements(mask) >= _FEWEST_ELEMENTS
            return is_large and all(map(is_elementwise, op.args[2:]))
        if not all(map(is_elementwise, op.args)):
            return False
        if isinstance(op, ops.Write):
            return not op.pattern and (isinstance(op, ops.Accumulate) or op.value in self._selected)
        if isinstance(op, ops.Map) and op.function in (operator.pow, np.power):
            return isinstance(op.args[1], Const) and op.args[1].value in _QUICK_POWERS
        if isinstance(op, ops.Reduce):
            return op.function is np.sum and op.axes == (0,) and not op.keepdims
        is_quick = isinstance(op, ops.Map) and op.function in _QUICK
        return is_quick or type(op) in (ops.Bind, ops.ShapeOf)


def _rewrite(builder: Builder, op: Op, mask: Operand) -> Var | None:
    """Gives what stands for the result, if the operation is not kept."""
    rank, first = rank_of(mask.type), op.args[0]
    if isinstance(op, ops.ShapeOf):
        count = calculus.apply(builder, int, builder.reduce(np.sum, mask, None))
        return builder.make_shape([count])
    if isinstance(op, ops.Reduce):
        zero = Const(dtype_of(first.type).type(0))
        return builder.reduce(np.sum, builder.map(np.where, mask, first, zero), None)
    for result in op.results:
        result.type = fresh_type(array_type(result).dtype, rank)
    if not (isinstance(op, ops.Keyed) and op.pattern):
        builder.block.ops.append(op)
        return None
    shapes = builder.shape_of(first), builder.shape_of(mask)
    for axis in range(rank):
        give_up_if(builder, builder.map(operator.ne, *(builder.extent(x, axis) for x in shapes)))
    if isinstance(op, ops.Gather):
        return builder.map(np.where, mask, first, Const(dtype_of(first.type).type(np.nan)))
    builder.store(first, (), builder.map(np.where, mask, op.args[2], first))
    return None
