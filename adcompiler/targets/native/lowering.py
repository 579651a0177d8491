"""From a region of typed IR to a kernel that Numba can compile."""

from __future__ import annotations

import operator
from dataclasses import dataclass

import numpy as np

from adcompiler.analysis.aliases import Aliases
from adcompiler.ir import ops
from adcompiler.ir.builder import Builder, array_type
from adcompiler.ir.nodes import NONE, ONE, ZERO, Block, Const, Function, Op, Operand, Var, producer
from adcompiler.ir.templates import HOLE
from adcompiler.ir.types import INT, List, Scalar, Shape, rank_of
from adcompiler.optimize.fusion import fuse
from adcompiler.optimize.fusion.affine import affine_of
from adcompiler.optimize.fusion.expansion import Meaning, always_raises
from adcompiler.optimize.fusion.forwarding import remove_dead_code
from adcompiler.optimize.fusion.nodes import Carve, Guard, NoKernelError, Sweep
from adcompiler.optimize.fusion.operations import Expander
from adcompiler.optimize.fusion.views import View
from adcompiler.targets.native import library, routines
from adcompiler.targets.native.scalars import legalize
from adcompiler.targets.native.tapes import BUFFER, COUNTS, LIST_OPS, Lists


@dataclass(eq=False)
class Kernel:
    """``function`` takes the region's inputs, then the counts and buffers that ``launch`` keeps."""

    function: Function
    buffers: int
    rigid: list[tuple[int, int]]  # the inputs and axes that it takes not to be stretched from 1


class _Lowering(Expander):
    def __init__(self, source: Function, stretching: bool) -> None:
        super().__init__(source, stretching)
        self.lists = Lists(self)

    def compute(self, op: Op) -> Meaning | None:
        if isinstance(op, LIST_OPS):
            return self.lists.expand(op)
        if type(op) is ops.Call:
            return library.expand_call(self, op)
        return super().compute(op)

    def product_of(self, op: ops.Contract) -> View:
        if all(rank_of(arg.type) > 1 for arg in op.args):
            return library.matrix_product(self, op)
        return super().product_of(op)


def lower(region: Function, stretching: bool = False) -> Kernel:
    """Raises ``NoKernelError`` if the region has no native form after all.

    Its parameters that are lists must come last, and stand for ``Tape`` objects.
    """
    lowering = _Lowering(region, stretching)
    tapes = [param for param in region.body.params if isinstance(param.type, List)]
    inputs, params = (
        region.body.params[: len(region.body.params) - len(tapes)],
        lowering.kernel.body.params,
    )
    params[len(inputs) :] = [var for rows in tapes for var in lowering.lists.share(rows)]
    function, given = lowering.run(), len(params)
    counts, buffers = lowering.lists.counts, [x.memory for x in lowering.lists.buffers.values()]
    function.body.params += [counts, *buffers]
    fuse(function)
    legalize(function)
    remove_dead_code(function)
    aliases = Aliases(function)
    if any(isinstance(op, Carve) and aliases.is_outgoing(op.result) for op in function.body.walk()):
        raise NoKernelError("an array on a tape would outlive the tape")
    borrows = _borrow_scratch(function, counts, buffers[0])
    if not borrows and len(buffers) == 1:
        del params[given:]
    for block in function.body.all_blocks():
        _mark_unsigned(block)
        _join_guards(block)
    rigid = [
        (place, axis)
        for place, param in enumerate(inputs)
        for axis, extent in enumerate(lowering.shape_from(param))
        if extent in lowering.assumed
    ]
    return Kernel(function, max(len(params) - given - 1, 0), rigid)


def _borrow_scratch(function: Function, counts: Var, scratch: Var) -> bool:
    """Take from the scratch buffer the arrays that are made once and do not leave the kernel."""
    aliases, builder, borrows = Aliases(function), Builder(derivative=True), False
    for op in function.body.ops:
        shape = producer(op.args[0]) if isinstance(op, ops.Allocate) else None
        is_large = shape is not None and not all(isinstance(n, Const) for n in shape.args)
        if shape and is_large and array_type(op.result).dtype == BUFFER.dtype:
            if not aliases.is_outgoing(op.result) and isinstance(shape, ops.MakeShape):
                size, *rest = shape.args
                for extent in rest:
                    size = builder.value(ops.Map([size, extent], operator.mul), INT)
                call = ops.Call([scratch, counts, size], routines.borrow, (HOLE,) * 3, effect=True)
                flat = builder.value(call, BUFFER)
                new = builder.reshape(flat, op.args[0]).op if rest else call
                assert new is not None
                new.results, op.result.op, borrows = op.results, new, True
                continue
        builder.block.ops.append(op)
    function.body.ops = builder.block.ops
    return borrows


def _mark_unsigned(block: Block) -> None:
    """Numba's test for a negative index stops a sweep from vectorising, unless LLVM can drop it."""
    for sweep in block.ops:
        if not isinstance(sweep, Sweep):
            continue
        builder = Builder(derivative=True)
        for op in sweep.body.ops:
            for place in range(1, 1 + len(op.pattern)) if isinstance(op, ops.Keyed) else ():
                form = affine_of(op.args[place]) if not isinstance(op, ops.View) else None
                if form and sweep.index in form.terms:
                    if form.terms != {sweep.index: 1} or form.constant < 0:
                        unsigned = Scalar(np.dtype(np.uint64))
                        op.args[place] = builder.value(
                            ops.Map([op.args[place]], np.uint64), unsigned
                        )
            builder.block.ops.append(op)
        sweep.body.ops = builder.block.ops


def _join_guards(block: Block) -> None:
    """Numba copies its clean-up code into every exit, so have few of them."""
    builder, pending = Builder(derivative=True), list[Operand]()

    def flush() -> None:
        if pending:
            condition, *rest = pending
            for other in rest:
                condition = builder.value(ops.Map([condition, other], operator.and_), other.type)
            builder.emit(Guard([condition]))
            pending.clear()

    for op in block.ops:
        if isinstance(op, Guard):
            pending.append(op.args[0])
            continue
        if not isinstance(op, (ops.Map, ops.ShapeOf, ops.MakeShape, ops.Extent)):
            flush()
        builder.block.ops.append(op)
    flush()
    block.ops = builder.block.ops
