"""From a region of typed IR to a kernel that Numba can compile."""

from __future__ import annotations

import operator
from dataclasses import dataclass, replace

import numpy as np

from adcompiler.analysis.aliases import Aliases
from adcompiler.ir import ops
from adcompiler.ir.builder import Builder, array_type
from adcompiler.ir.nodes import Block, Const, Function, Op, Operand, Var, producer
from adcompiler.ir.templates import HOLE
from adcompiler.ir.types import List, Scalar, rank_of
from adcompiler.optimize.fusion import fuse
from adcompiler.optimize.fusion.expansion import Meaning
from adcompiler.optimize.fusion.forwarding import remove_dead_code
from adcompiler.optimize.fusion.nodes import Audit, Carve, Guard, NoKernelError, Sweep
from adcompiler.optimize.fusion.operations import Expander
from adcompiler.optimize.fusion.overlap import Overlap
from adcompiler.optimize.fusion.views import View
from adcompiler.targets.native import library, routines
from adcompiler.targets.native.scalars import legalize
from adcompiler.targets.native.tapes import BUFFER, LIST_OPS, Lists

_ARITHMETIC = (ops.Map, ops.ShapeOf, ops.MakeShape, ops.Extent)


@dataclass(eq=False)
class Kernel:
    """``function`` takes the region's inputs, then the counts and buffers that ``launch`` keeps."""

    function: Function
    buffers: int
    written: tuple[int, ...]
    fragile: tuple[int, ...]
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
    inputs = [param for param in region.body.params if not isinstance(param.type, List)]
    params, lists = lowering.kernel.body.params, lowering.lists
    params[len(inputs) :] = [
        x for rows in region.body.params[len(inputs) :] for x in lists.share(rows)
    ]
    function, given = lowering.run(), len(params)
    buffers = [buffer.memory for buffer in lists.buffers.values()]
    params += [lists.counts, *buffers]
    fuse(function)
    legalize(function)
    remove_dead_code(function)
    aliases = Aliases(function)
    if any(isinstance(op, Carve) and aliases.is_outgoing(op.result) for op in function.body.walk()):
        raise NoKernelError("an array on a tape would outlive the tape")
    _borrow_scratch(function.body, aliases, buffers[0], lists.counts)
    if lists.counts not in set(function.body.uses()):
        del params[given:]
    for op in function.body.walk():
        if isinstance(op, Sweep) and not any(inner.blocks for inner in op.body.ops):
            _mark_unsigned(op)
    for block in function.body.all_blocks():
        _join_guards(block)
    rigid = [
        (place, axis)
        for place, param in enumerate(inputs)
        for axis, extent in enumerate(lowering.shape_from(param))
        if extent in lowering.assumed
    ]
    written, fragile = _written(function, len(inputs))
    return Kernel(function, len(buffers) * (len(params) > given), written, fragile, rigid)


def _written(function: Function, inputs: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The inputs that may be written, and those of them that a guard may then find half done."""
    aliases, overlap = Aliases(function), Overlap(function)
    guards = [op for op in function.body.walk() if isinstance(op, Guard)]
    last = max((aliases.end[(*aliases.loops[op], op)[0]] for op in guards), default=0)
    writes = {
        place: [aliases.start[op] for op in aliases.writes(param) if overlap(param, op.args[0])]
        for place, param in enumerate(function.body.params[:inputs])
    }
    written = tuple(place for place in writes if writes[place])
    return written, tuple(place for place in written if writes[place][0] <= last)


def _borrow_scratch(block: Block, aliases: Aliases, scratch: Var, counts: Var) -> None:
    """Take from the scratch buffer the arrays that are made once and do not leave the kernel."""
    builder = Builder(derivative=True)
    for op in block.ops:
        for arm in op.blocks if isinstance(op, ops.If) else ():
            _borrow_scratch(arm, aliases, scratch, counts)
        if isinstance(op, ops.Allocate) and not aliases.is_outgoing(op.result):
            array, shape = array_type(op.result), op.args[0]
            is_fixed = all(isinstance(n, Const) for n in getattr(producer(shape), "args", ()))
            if array.dtype.itemsize == BUFFER.dtype.itemsize and not is_fixed:
                call = ops.Call([scratch, counts, shape], routines.borrow, (HOLE,) * 3, effect=True)
                memory = builder.value(call, replace(array, dtype=BUFFER.dtype))
                if array.dtype != BUFFER.dtype:
                    call = ops.Call([memory], routines.as_integers)
                    builder.value(call, array)
                call.results, op.result.op = op.results, call
                continue
        builder.block.ops.append(op)
    block.ops = builder.block.ops


def _mark_unsigned(sweep: Sweep) -> None:
    """Numba's test for a negative index would stop an innermost loop from vectorising."""
    builder, unsigned = Builder(derivative=True), Scalar(np.dtype(np.uint64))
    varying = {sweep.index}
    for op in sweep.body.ops:
        if isinstance(op, (ops.Load, ops.Write)):
            for place, index in enumerate(op.args[1 : 1 + len(op.pattern)], 1):
                if index in varying and index is not sweep.index:
                    op.args[place] = builder.value(ops.Map([index], np.uint64), unsigned)
        if not varying.isdisjoint(op.args):
            varying.update(op.results)
        builder.block.ops.append(op)
    sweep.body.ops = builder.block.ops


def _join_guards(block: Block) -> None:
    """Numba copies its clean-up code into every exit, so have few of them."""
    builder = Builder(derivative=True)
    urgent: list[Operand] = []
    waiting: list[Operand] = []

    def flush() -> None:
        condition, *rest = *waiting, *urgent
        for other in rest:
            condition = builder.value(ops.Map([condition, other], operator.and_), other.type)
        builder.emit(Guard([condition]))
        urgent.clear()
        waiting.clear()

    for op in block.ops:
        if isinstance(op, Guard):
            (waiting if isinstance(op, Audit) else urgent).append(op.args[0])
            continue
        # A loop of the program's own could run forever on a value that should have been an error.
        is_risky = bool(waiting) and bool(op.blocks) and not isinstance(op, Sweep)
        if is_risky or (urgent and not isinstance(op, _ARITHMETIC)):
            flush()
        builder.block.ops.append(op)
    if urgent or waiting:
        flush()
    block.ops = builder.block.ops
