"""From a region of typed IR to a kernel that Numba can compile.

``lower`` expands the region into scalar loops and fuses them (``optimize/fusion``), with lists in
flat buffers (``tapes.py``). It then makes the arithmetic mean what Python's does (``scalars.py``),
places temporaries in scratch memory, moves guards out of innermost loops so that they vectorise,
and adds tests for Ctrl-C (``interrupts.py``).
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeGuard

import numpy as np

from adcompiler.analysis.aliases import Aliases
from adcompiler.ir import ops
from adcompiler.ir.builder import Builder, array_type
from adcompiler.ir.nodes import TRUE, ZERO, Block, Const, Function, Op, Operand, Var, producer
from adcompiler.ir.templates import HOLE
from adcompiler.ir.types import BOOL, COMPLEX, FLOAT, List, Scalar, dtype_of, has_kind, rank_of
from adcompiler.optimize.fusion import fuse
from adcompiler.optimize.fusion.affine import Affine
from adcompiler.optimize.fusion.expansion import Meaning
from adcompiler.optimize.fusion.forwarding import remove_dead_code
from adcompiler.optimize.fusion.independence import mark_independent
from adcompiler.optimize.fusion.nodes import (
    AxisLoop,
    Carve,
    DeferredGuard,
    Fold,
    Guard,
    NoKernelError,
)
from adcompiler.optimize.fusion.overlap import Overlap
from adcompiler.optimize.fusion.strips import cut_into_strips
from adcompiler.optimize.fusion.views import Numbers, View
from adcompiler.targets.native import library, memory
from adcompiler.targets.native.arrays import prefer_huge_pages
from adcompiler.targets.native.callbacks import Callback, can_call_back
from adcompiler.targets.native.interrupts import make_interruptible
from adcompiler.targets.native.joins import separate_read_only
from adcompiler.targets.native.scalars import legalize, meaning_of, pace_of
from adcompiler.targets.native.tapes import LIST_OPS, Lists
from adcompiler_rules.numba_arithmetic import wrapped

_ARITHMETIC = (ops.Map, ops.ShapeOf, ops.MakeShape, ops.Extent)
_EXACT = {"select", "neg", "abs", "min", "max", "minimum", "maximum", "fmin", "fmax", "copysign"}


Axis = tuple[int, int]  # the place of an input, and one of its axes


class Options(NamedTuple):
    stretching: bool = False  # Axes of extent 1 may be broadcast.
    audited: bool = False  # It gives up wherever NumPy might warn.
    fixed: tuple[tuple[Axis, int], ...] = ()  # extents that are compiled in
    callees: tuple[Callback | Callable[..., Any], ...] = ()  # those whose addresses it is given


@dataclass(eq=False)
class Kernel:
    """``function`` takes the inputs, the address of each callee, and the memory of ``launch``."""

    function: Function
    callees: list[Callback | Callable[..., Any]]
    buffers: int
    written: tuple[int, ...]
    fragile: tuple[int, ...]
    rigid: list[Axis]  # those that it takes not to be stretched from 1
    inner: list[Axis]  # those over which it loops inside another loop
    region: Function
    options: Options


class _Lowering(library.CallingExpander):
    def __init__(self, source: Function, options: Options) -> None:
        super().__init__(source, options.stretching)
        self.lists, self.audited = Lists(self), options.audited
        for (place, axis), size in options.fixed:
            self.equate(self.shape_from(source.body.params[place])[axis], Affine(size))
        for callee in options.callees:
            self.callbacks.address(callee, "callee")

    def axes_among(self, extents: set[Affine]) -> list[Axis]:
        return [
            (place, axis)
            for place, param in enumerate(self.source.body.params)
            if param in self.meanings
            for axis, extent in enumerate(self.shape_from(param))
            if extent in extents or self.normal(extent) in extents
        ]

    def compute(self, op: Op) -> Meaning | None:
        meaning = self._compute(op)
        if self.audited and _may_warn(op):
            self._audit(self.meanings[op.result] if meaning is None else meaning)
        return meaning

    def expands(self, op: ops.Map) -> bool:
        return meaning_of(op) is not None

    def _audit(self, meaning: Meaning) -> None:
        """Whatever NumPy warns of leaves an infinity or a NaN, so give up on those."""
        assert not isinstance(meaning, tuple)
        view = meaning if isinstance(meaning, View) else View(meaning, ())

        def add_zero(index: Numbers, total: list[Operand]) -> list[Operand]:
            number = self.read(view, index)
            zero = self.element(operator.sub, view.dtype, number, number)  # or NaN
            return [self.value(Fold([*total, zero], operator.add), zero.type)]

        # As a sum, the test merges with the loop that computes the numbers.
        (total,) = self.fold(view.shape, [Const(view.dtype.type(0))], add_zero)
        self.emit(DeferredGuard([self.element(operator.eq, BOOL.dtype, total, ZERO)]))

    def _compute(self, op: Op) -> Meaning | None:
        if isinstance(op, LIST_OPS):
            return self.lists.expand(op)
        if isinstance(op, ops.Map) and op.function is wrapped:
            return self.meaning(op.args[0])  # A kernel gives up before an integer can overflow.
        if isinstance(op, ops.Contract) and all(rank_of(arg.type) > 1 for arg in op.args):
            return self.short_product(op) or self._matrix_product(op)
        if type(op) is ops.Call and library.has_form(op):
            if self.aliases.loops[op] or op.function not in library.ONLY_IN_LOOPS:
                with suppress(NoKernelError):  # A form checks its arguments before it builds.
                    return library.expand_call(self, op)
        elif not (type(op) is ops.Call or (isinstance(op, ops.Map) and meaning_of(op) is None)):
            return super().compute(op)
        assert isinstance(op, (ops.Map, ops.Call))
        if not can_call_back(op):
            raise NoKernelError("a call has no native form")
        views = [self.view_of(arg) for arg in op.args] if isinstance(op, ops.Map) else []
        arrays = [view.shape for view in views if view.shape]
        self.callbacks.expand(op, arrays[0] if len(arrays) == 1 else None)
        return None

    def _matrix_product(self, op: ops.Contract) -> Meaning | None:
        if self.aliases.loops[op] or rank_of(op.result.type) > 2:
            return library.matrix_product(self, op)
        self.callbacks.expand(op, [self.shape_from(op.args[0])[0], self.shape_from(op.args[1])[1]])
        return None


def _may_warn(op: Op) -> bool:
    """Whether it is arithmetic of the user's, on NumPy's floats."""
    if op.derivative or len(op.results) != 1 or not has_kind(op.result.type, "fc"):
        return False
    if isinstance(op, ops.Map):
        return meaning_of(op) not in _EXACT and op.result.type not in (FLOAT, COMPLEX)
    if isinstance(op, ops.Copy):
        return dtype_of(op.result.type) == np.float32 != dtype_of(op.args[0].type)
    is_sum = isinstance(op, (ops.Reduce, ops.Scan)) and op.function not in (np.max, np.min)
    return is_sum or isinstance(op, ops.Contract) or getattr(op, "function", None) is np.linalg.det


def lower(region: Function, options: Options) -> Kernel:
    """Raises ``NoKernelError`` if the region has no native form after all.

    Its parameters that are lists must come last, and stand for ``Tape`` objects.
    """
    lowering = _Lowering(region, options)
    inputs = [param for param in region.body.params if not isinstance(param.type, List)]
    params, lists = lowering.kernel.body.params, lowering.lists
    params[len(inputs) :] = [
        x for rows in region.body.params[len(inputs) :] for x in lists.share(rows)
    ]
    function, callees = lowering.run(), lowering.callbacks.addresses.values()
    params[len(inputs) : len(inputs)] = [address for _, address in callees]
    given = len(params)
    buffers = [buffer.memory for buffer in lists.buffers.values()]
    params += [lists.counts, *buffers]
    fuse(function, pace_of)
    cut_into_strips(function.body, Overlap(function))
    mark_independent(function.body, Overlap(function))
    legalize(function)
    remove_dead_code(function)
    aliases = Aliases(function)
    if any(isinstance(op, Carve) and aliases.is_outgoing(op.result) for op in function.body.walk()):
        raise NoKernelError("an array on a tape would outlive the tape")
    _find_memory(function.body, aliases, buffers[0], lists.counts)
    if lists.counts not in set(function.body.uses()):
        del params[given:]
    for op in function.body.walk():
        if _is_innermost(op):
            _mark_unsigned(op)
    for block in function.body.all_blocks():
        _defer_guards(block)
    for block in function.body.all_blocks():
        _join_guards(block)
    make_interruptible(function.body)
    rigid = [
        (place, axis)
        for place, param in enumerate(inputs)
        for axis, extent in enumerate(lowering.shape_from(param))
        if extent in lowering.assumed
    ]
    inner = lowering.axes_among({*lowering.inner, *map(lowering.normal, lowering.inner)})
    written, fragile = _written(function, len(inputs))
    unwritten = [param for k, param in enumerate(params[: len(inputs)]) if k not in written]
    separate_read_only(function.body, unwritten)
    kept = len(buffers) * (len(params) > given)
    called = [callee for callee, _ in callees]
    return Kernel(function, called, kept, written, fragile, rigid, inner, region, options)


def _written(function: Function, inputs: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The inputs that may be written, and the *fragile* ones, written before some guard."""
    aliases, overlap = Aliases(function), Overlap(function)
    guards = [op for op in function.body.walk() if isinstance(op, Guard)]
    last = max((aliases.end[(*aliases.loops[op], op)[0]] for op in guards), default=0)
    writes = {
        place: [aliases.start[op] for op in aliases.writes(param) if overlap(param, op.args[0])]
        for place, param in enumerate(function.body.params[:inputs])
    }
    written = tuple(place for place in writes if writes[place])
    return written, tuple(place for place in written if writes[place][0] <= last)


def _find_memory(block: Block, aliases: Aliases, scratch: Var, counts: Var) -> None:
    """An array that is made once comes from the scratch buffer, unless it leaves the kernel."""
    builder = Builder(derivative=True)
    for op in block.ops:
        for arm in op.blocks if isinstance(op, ops.If) else ():
            _find_memory(arm, aliases, scratch, counts)
        if not isinstance(op, ops.Allocate) or _is_fixed(op.args[0]):
            builder.block.ops.append(op)
            continue
        array, shape = array_type(op.result), op.args[0]
        if aliases.is_outgoing(op.result):
            builder.block.ops.append(op)
            builder.emit(ops.Call([op.result], prefer_huge_pages, returns=None, effect=True))
            continue
        positional = HOLE, HOLE, HOLE, array.dtype.type
        call = ops.Call([scratch, counts, shape], memory.borrow, positional, effect=True)
        builder.value(call, array)
        call.results, op.result.op = op.results, call
    block.ops = builder.block.ops


def _is_fixed(shape: Operand) -> bool:
    return all(isinstance(n, Const) for n in getattr(producer(shape), "args", ()))


def _is_innermost(op: Op) -> TypeGuard[AxisLoop]:
    return isinstance(op, AxisLoop) and not any(inner.blocks for inner in op.body.ops)


def _mark_unsigned(loop: AxisLoop) -> None:
    """Numba's test for a negative index would stop an innermost loop from vectorising."""
    builder, unsigned = Builder(derivative=True), Scalar(np.dtype(np.uint64))
    varying = {loop.index}
    for op in loop.body.ops:
        if isinstance(op, (ops.Load, ops.Write)):
            for place, index in enumerate(op.args[1 : 1 + len(op.pattern)], 1):
                if index in varying and index is not loop.index:
                    op.args[place] = builder.value(ops.Map([index], np.uint64), unsigned)
        if not varying.isdisjoint(op.args):
            varying.update(op.results)
        builder.block.ops.append(op)
    loop.body.ops = builder.block.ops


def _defer_guards(block: Block) -> None:
    """An exit would stop an innermost loop from vectorising, so deferred guards move past it."""
    for loop in [op for op in block.ops if _is_innermost(op)]:
        deferred = [op for op in loop.body.ops if isinstance(op, DeferredGuard)]
        if not deferred:
            continue
        builder, passed = Builder(derivative=True), Var(BOOL)
        loop.args.append(TRUE)
        loop.body.params.append(passed)
        for guard in deferred:
            passed = builder.value(ops.Map([passed, *guard.args], operator.and_), BOOL)
        loop.body.ops = [op for op in loop.body.ops if op not in deferred] + builder.block.ops
        loop.body.results.append(passed)
        loop.results.append(Var(BOOL, op=loop))
        block.ops.insert(block.ops.index(loop) + 1, DeferredGuard([loop.results[-1]]))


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
            (waiting if isinstance(op, DeferredGuard) else urgent).append(op.args[0])
            continue
        # A loop of the program's own could run forever on a value that should have been an error.
        is_risky = bool(waiting) and bool(op.blocks) and not isinstance(op, AxisLoop)
        if is_risky or (urgent and not isinstance(op, _ARITHMETIC)):
            flush()
        builder.block.ops.append(op)
    if urgent or waiting:
        flush()
    block.ops = builder.block.ops
