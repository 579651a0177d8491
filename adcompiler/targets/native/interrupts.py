"""Let Ctrl-C, or any other signal, end a kernel's loops.

Python runs a signal's handler only when it is asked to. So a kernel counts the operations that it
has done, and asks every few hundredths of a second. A test would stop a loop from vectorising, so a
loop that the size of an array bounds has none, and the loop around it counts its work:

    for t in range(steps):
        heed_signals(2 + 5 * n)
        for i in range(n):
            u[i] += dt * v[i]
"""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial, reduce
from typing import Any

import numpy as np

from adcompiler.ir import ops
from adcompiler.ir.builder import Builder
from adcompiler.ir.nodes import NONE, ONE, ZERO, Block, Const, Op, Operand, Var, producer
from adcompiler.ir.templates import HOLE
from adcompiler.ir.types import INT, Shape, rank_of
from adcompiler.optimize.fusion.nodes import AxisLoop, Fill
from adcompiler.targets.native import memory
from adcompiler.targets.native.bridge import heed_signals

_FEW_STEPS = 16  # A loop of at most this many constant steps needs no test of its own.
_CALL = 16  # Operations counted for a function such as sin, or an element that a routine fills.
_GUESS = 64  # Assumed for an extent that is not yet known where the work is counted.
_OPERATORS = {x for x in vars(operator).values() if callable(x)}
_LINEAR = operator.add, operator.sub, operator.mul, np.uint64

Factor = Operand | tuple[Operand, ...]  # a shape, for its size, or the bounds of a loop
Work = Counter[tuple[Factor, ...]]  # a polynomial: the coefficient of each product


def make_interruptible(body: Block) -> None:
    for loop in [op for op in body.walk() if isinstance(op, ops.Loop) and not _is_bounded(op)]:
        steps = loop.body.ops
        nested = (block for op in steps for arm in op.blocks for block in arm.all_blocks())
        hidden = {var for block in nested for var in block.definitions()}
        work, builder = _work(loop.body, hidden), Builder(derivative=True)
        terms = [
            _combined(builder, operator.mul, [Const(count), *_numbers(builder, factors)])
            for factors, count in work.items()
        ]
        total = _combined(builder, operator.add, terms)
        builder.emit(ops.Call([total], heed_signals, (HOLE,), returns=None, effect=True))
        needed = set(builder.block.uses())
        place = max((k + 1 for k, op in enumerate(steps) if needed & {*op.results}), default=0)
        steps[place:place] = builder.block.ops


def _steps(loop: ops.Loop) -> int | None:
    """Their number, if it is a small constant."""
    bounds = [x.value for x in loop.bounds if isinstance(x, Const) and x != NONE]
    if len(bounds) < 3 or not bounds[2]:
        return None
    return steps if (steps := len(range(*bounds)[: _FEW_STEPS + 1])) <= _FEW_STEPS else None


def _is_bounded(loop: ops.Loop) -> bool:
    """Whether it takes about as long as an operation on an array, which NumPy too would finish."""
    if isinstance(loop, AxisLoop):
        return True
    inner = [op for op in loop.body.walk() if isinstance(op, ops.Loop)]
    if _steps(loop) is not None:
        return None not in map(_steps, inner)
    if loop.stops_early or not isinstance(loop.bounds[2], Const) or loop.bounds[1] == NONE:
        return False
    has_routine = any(map(_is_routine, loop.body.walk()))
    return not has_routine and None not in map(_steps, inner) and _walks_an_array(loop)


def _walks_an_array(loop: ops.Loop) -> bool:
    moving: set[Operand] = {loop.index}
    for op in loop.body.walk():
        if isinstance(op, ops.Map) and op.function in _LINEAR and moving.intersection(op.args):
            moving.add(op.result)
        elif isinstance(op, (ops.Load, ops.Write)) and moving.intersection(op.key):
            return True
    return False


def _is_routine(op: Op) -> bool:
    return isinstance(op, Fill) and op.function not in (memory.push, memory.pop)


def _work(block: Block, hidden: set[Var]) -> Work:
    """About how many operations one pass takes, in terms of anything but the ``hidden`` values."""
    work: Work = Counter({(): 1})
    for op in block.ops:
        if _is_routine(op):
            shape = _shape_of(op.args[0])
            work += Counter({(): _CALL * _GUESS} if shape in hidden else {(shape,): _CALL})
        elif not isinstance(op, ops.Loop):
            is_call = isinstance(op, ops.Map) and op.function not in _OPERATORS
            work[()] += _CALL if is_call else 1
            work = sum((_work(arm, hidden) for arm in op.blocks), work)
        elif _is_bounded(op):  # Any other counts its own.
            steps = _steps(op) if hidden.isdisjoint(op.bounds) else _GUESS
            for factors, count in _work(op.body, hidden).items():
                if steps is None:
                    work[tuple(op.bounds), *factors] += count
                else:
                    work[factors] += steps * count
    return work


def _shape_of(array: Operand) -> Operand:
    """The shape that it was made with, which others may share, or else the array itself."""
    given = getattr(producer(array), "args", ())
    return next((x for x in given if isinstance(x.type, Shape)), array)


def _numbers(builder: Builder, factors: tuple[Factor, ...]) -> Iterator[Operand]:
    for factor in factors:
        if isinstance(factor, tuple):
            start, stop, step = factor
            span = stop if start == ZERO else _apply(builder, operator.sub, stop, start)
            yield span if step == ONE else _apply(builder, operator.floordiv, span, step)
        else:
            shape = factor if isinstance(factor.type, Shape) else _measured(builder, factor)
            assert isinstance(shape.type, Shape)
            yield from (builder.value(ops.Extent([shape], k), INT) for k in range(shape.type.rank))


def _measured(builder: Builder, array: Operand) -> Operand:
    """Not ``Builder.shape_of``, which may reach for a value that the kernel no longer has."""
    return builder.value(ops.ShapeOf([array]), Shape(rank_of(array.type)))


def _apply(builder: Builder, function: Callable[..., Any], *args: Operand) -> Operand:
    return builder.value(ops.Map(list(args), function), INT)


def _combined(builder: Builder, function: Callable[..., Any], numbers: list[Operand]) -> Operand:
    return reduce(partial(_apply, builder, function), numbers)
