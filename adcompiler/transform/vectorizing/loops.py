"""Choose the loops that repay vectorizing, outermost first, and put the new code in their place."""

from __future__ import annotations

import contextlib
import math
import operator
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from adcompiler.analysis.aliases import Aliases
from adcompiler.compiling import logger
from adcompiler.errors import UntypableError
from adcompiler.ir import ops
from adcompiler.ir.builder import Builder, columns_of
from adcompiler.ir.checkpoints import has_marks
from adcompiler.ir.inference import sample_scalar
from adcompiler.ir.nodes import ZERO, Block, Const, Function, Op, Operand, Var, producer
from adcompiler.ir.types import (
    FLOAT,
    INT,
    Array,
    Scalar,
    accepts,
    dtype_of,
    has_kind,
    members_of,
    rank_of,
)
from adcompiler.ir.verify import verify
from adcompiler.optimize import optimize
from adcompiler.transform.foreign import inline_functions
from adcompiler.transform.sweeps import Setting, expand
from adcompiler.transform.vectorizing import control, elementwise, indexing, masks
from adcompiler.transform.vectorizing.independence import Independence, decline
from adcompiler.transform.vectorizing.lanes import (
    Lanes,
    Steps,
    added,
    as_number,
    element,
    give_up_if,
    raises,
)
from adcompiler.transform.vectorizing.preparing import prepare
from adcompiler.transform.vectorizing.sizes import Sizes

FEWEST_STEPS = 32  # An operation on a short array costs about as much as so many on floats.
_FEWEST_NATIVE_STEPS = 500
_COSTLY = {
    getattr(x, name) for x in (np, math) for name in "exp expm1 log log1p tanh sin cos".split()
}
MOST_IN_A_STEP = 2000  # Elementwise work on larger arrays gains nothing, and leaves the cache.
_SMALLEST_MATRIX = 1000  # One product with it is then far faster than many with vectors.
_MOST_SINGLE_CALLS = 0.2  # The share of the calls that may each get a loop of their own.
_LONGEST_STRIDE = 32  # The index then stays so small that its square cannot overflow.
_RAISING = dict.fromkeys(("divide", "over", "invalid"), "raise")


class Goal(NamedTuple):
    room: int  # The most elements that one array may have.
    native: bool  # There a loop gains only by becoming a product of matrices, or by its ``exp``.
    predicates: bool  # Whether masks may become ``np.where``.
    is_final: bool  # Whether no derivative will be taken of the result.


def vectorize(function: Function, leaves: Sequence[Any], goal: Goal) -> Function | None:
    """A copy with the same parameters, or None if nothing would gain for arguments like these."""
    sizes = Sizes(function, leaves)
    has_masks = goal.predicates and masks.has_masks(function)
    loops = (x for _, x in _long_loops(function.body, sizes))
    has_loops = any(not goal.native or _may_gain_natively(x, sizes) for x in loops)
    if not (has_masks or has_loops) or has_marks(function):
        return None
    work = optimize(function.clone())
    has_changed = has_loops and _vectorize_loops(work, leaves, goal)
    if goal.predicates and masks.predicate(work, Sizes(work, leaves)):
        has_changed = True
    if not has_changed:
        return None
    work.body.substitute(dict(zip(work.body.params, function.body.params, strict=True)))
    work.body.params = list(function.body.params)
    return verify(work)


def _may_gain_natively(loop: ops.Loop, sizes: Sizes) -> bool:
    held = list(loop.body.walk())
    has_product = any(isinstance(op, ops.Contract) for op in held)
    return has_product or _is_bound_by_functions(held, sizes.steps(loop))


def _is_bound_by_functions(held: Sequence[Op], steps: int) -> bool:
    """Whether a long loop calls ``exp`` or the like on numbers, which is far quicker on arrays."""
    calls = (op for op in held if isinstance(op, ops.Map) and not rank_of(op.result.type))
    return steps >= _FEWEST_NATIVE_STEPS and any(op.function in _COSTLY for op in calls)


def _vectorize_loops(work: Function, leaves: Sequence[Any], goal: Goal) -> bool:
    inside = (op for _, x in _long_loops(work.body, Sizes(work, leaves)) for op in x.body.walk())
    # Directions enlarge the arrays of the loops inside them, which shows only once written out.
    widens = any(
        isinstance(x, ops.Differentiate) and x.mode == "directions" for x in work.body.walk()
    )
    if widens or any(isinstance(op, (ops.Differentiate, ops.Foreign)) for op in inside):
        expand(work, Setting())
        optimize(inline_functions(work) if goal.is_final else work)
    declined: set[Op] = set()
    has_changed = False
    while _vectorize_one(work, Sizes(work, leaves), goal, declined):
        has_changed = True
    return has_changed


def _long_loops(body: Block, sizes: Sizes) -> Iterator[tuple[Block, ops.Loop]]:
    """Outermost first. Those of local functions are left, since positions say little there."""
    for op in body.ops:
        if isinstance(op, ops.Loop) and sizes.steps(op) >= FEWEST_STEPS:
            yield body, op
        for block in () if isinstance(op, ops.Define) else op.blocks:
            yield from _long_loops(block, sizes)


def _vectorize_one(function: Function, sizes: Sizes, goal: Goal, declined: set[Op]) -> bool:
    aliases = Aliases(function)
    for block, loop in _long_loops(function.body, sizes):
        if loop not in declined:
            try:
                _Vectorizer(function, aliases, block, loop).run(sizes, goal)
                return True
            except UntypableError as error:
                place = loop.origin.position if loop.origin else function.name
                logger.debug("the loop at %s is not vectorized: %s", place, error.reason)
                declined.add(loop)
    return False


class _Vectorizer:
    """It works on a copy of the loop's body, and changes the function only when all has worked."""

    def __init__(self, function: Function, aliases: Aliases, block: Block, loop: ops.Loop) -> None:
        self.function, self.aliases, self.block, self.loop = function, aliases, block, loop
        self.builder = Builder(origin=loop.origin)
        self.body = loop.body.clone({})

    def run(self, sizes: Sizes, goal: Goal) -> None:
        loop, body, builder = self.loop, self.body, self.builder
        start, stop, step = loop.bounds
        if loop.stops_early or raises(body):
            decline("it may stop early")
        if not isinstance(step, Const) or abs(step.value) > _LONGEST_STRIDE:
            decline("its index has no known bound")
        prepare(body, builder, loop, self.aliases)
        independence = Independence(body, self.aliases)
        readers = {x: self._readers(x) for x in independence.appends}
        # Each lane sums from zero, and the lanes are added up afterwards.
        zeros = [self._zero(x, y) for x, y in zip(loop.initial, loop.carried, strict=True)]
        body.substitute(dict(zip(body.params[1:], zeros, strict=True)))
        sizes.shapes.visit(Block(ops=builder.block.ops + body.ops))
        self._require_gain(independence, sizes, goal)

        start, stop = (x if x.type == INT else builder.map(int, x) for x in (start, stop))
        count = self._count(start, stop, stride := int(step.value))
        give_up_if(builder, builder.map(operator.gt, count, Const(goal.room)))
        steps = Steps(
            builder, independence, sizes.shapes, start, stride, count, zeros, goal.room, goal.native
        )
        lanes = Lanes(steps)
        for array, axis, offset in independence.own_rows:
            indexing.require_within(lanes, array, axis, offset)
        calls = sum(isinstance(op, (ops.Map, ops.Call)) for op in body.walk())
        with builder.inside(Block()) as lanewise:
            control.rewrite(lanes, body.ops)
            builder.origin = loop.origin
            rows = zip(loop.initial, body.results[1:], loop.results, strict=True)
            totals = [self._total(lanes, *row) for row in rows]
            arrays = {
                x: [self._column(lanes, x, k) for k in range(len(x.args) - 1)] for x in readers
            }
        if len(steps.single_calls) > calls * _MOST_SINGLE_CALLS:
            decline("too many of its calls have no form for many steps")
        if not goal.native:
            builder.emit(ops.Enter([], np.errstate, (), _RAISING))
        builder.block.ops += lanes.prologue.ops + lanewise.ops
        if not goal.native:
            builder.emit(ops.Exit([], contextlib.nullcontext, ()))

        place = self.block.ops.index(loop)
        self.block.ops[place : place + 1] = builder.block.ops
        replaced: dict[Var, Operand] = dict(zip(loop.results, totals, strict=True))
        for append, found in readers.items():
            for block, op in found:
                replaced |= _read_from(arrays[append], count, block, op)
        self.function.body.substitute(replaced)
        optimize(self.function)

    def _require_gain(self, independence: Independence, sizes: Sizes, goal: Goal) -> None:
        steps = [x for x in self.body.walk() if any(y in independence for y in x.results)]
        largest = max((sizes.elements(x) for op in steps for x in op.results), default=1)
        factors = (x for op in steps if isinstance(op, ops.Contract) for x in op.args)
        shared = [
            sizes.elements(x) for x in factors if x not in independence and rank_of(x.type) == 2
        ]
        becomes_product = max(shared, default=0) >= _SMALLEST_MATRIX
        if largest * sizes.steps(self.loop) > goal.room:
            decline("all its steps at once would take too much memory")
        is_slow = not goal.native or _is_bound_by_functions(steps, sizes.steps(self.loop))
        if not (becomes_product or (is_slow and largest <= MOST_IN_A_STEP)):
            decline("it is fast as it is")

    def _count(self, start: Operand, stop: Operand, step: int) -> Operand:
        builder = self.builder
        if (start, step) == (ZERO, 1) and isinstance(producer(stop), ops.Extent):
            return stop
        span = stop if start == ZERO else builder.map(operator.sub, stop, start)
        if step != 1:
            rounded = added(builder, span, Const(step - (1 if step > 0 else -1)))
            span = builder.map(operator.floordiv, rounded, Const(step))
        return builder.map(max, span, ZERO)

    def _zero(self, initial: Operand, total: Var) -> Operand:
        if isinstance(total.type, Array):
            return self.builder.allocate(initial, total.type.dtype)
        assert isinstance(total.type, Scalar)
        return Const(sample_scalar(total.type.members[-1], 0))

    def _total(self, lanes: Lanes, initial: Operand, term: Operand, result: Var) -> Operand:
        builder, type_ = self.builder, result.type
        if isinstance(type_, Array) and self.aliases.is_written(result):
            decline("a total is written")
        if has_kind(type_, "iu") and elementwise.may_be_pythons(result):
            elementwise.require_small(lanes, term)
        added_up: Operand = builder.reduce(np.sum, lanes.spread(term, dtype_of(type_)), [0])
        if isinstance(type_, Scalar):
            added_up = as_number(builder, added_up, type_)
        total = builder.map(operator.add, initial, added_up)
        total.name = result.name
        if isinstance(type_, Array):
            return builder.copy(total, type_.dtype, "C")
        if not accepts(type_, total.type):
            decline("a total changes its type")
        if FLOAT not in members_of(type_) or total.type == FLOAT:
            return total
        # If no step added one of NumPy's numbers it is still Python's, and 0.0 / 0 then raises.
        with builder.inside(Block()) as untouched:
            untouched.results = [builder.map(float, total)]
        is_zero = builder.map(operator.eq, added_up, ZERO)
        (total,) = builder.branch(is_zero, untouched, Block(results=[total]), [type_])
        total.name = result.name
        return total

    # A list that the loop fills

    def _readers(self, append: ops.Append) -> list[tuple[Block, Op]]:
        """An array can take the list's place if it starts empty, and is only read afterwards."""
        rows, aliases = append.args[0], self.aliases
        made = producer(rows)
        is_empty = isinstance(made, ops.NewList) and not made.args
        if self.loop.backwards or not (is_empty and made in self.block.ops):
            decline("it appends to a list that has other rows")
        later = [
            (block, op)
            for block in self.function.body.all_blocks()
            for op in block.ops
            if rows in op.args and aliases.start[op] > aliases.end[self.loop]
        ]
        uses = sum(x is rows for x in self.function.body.uses())
        only_read = all(isinstance(op, (ops.GetRow, ops.Length)) for _, op in later)
        if uses != len(later) + 1 or not only_read:
            decline("the list that it fills is needed as a list")
        assert isinstance(rows, Var)
        writes = (op for memory in aliases.memory.arrays_in(rows) for op in aliases.writes(memory))
        if any(aliases.start[op] > aliases.end[self.loop] for op in writes):
            decline("the arrays that it puts in a list are written afterwards")
        return later

    def _column(self, lanes: Lanes, append: ops.Append, place: int) -> Operand:
        column = columns_of(append.args[0])[place]
        value = control.fitted(lanes, append.args[1 + place], column, True)
        return self.builder.copy(value, order="C")


def _read_from(columns: list[Operand], count: Operand, block: Block, op: Op) -> dict[Var, Operand]:
    """Replace a reader of a list by one of its columns. Gives what stands for each result."""
    builder, values = Builder(origin=op.origin, derivative=op.derivative), [count]
    if isinstance(op, ops.GetRow):
        pairs = zip(columns, op.results, strict=True)
        values = [element(builder, column, op.args[1], result.type) for column, result in pairs]
    place = block.ops.index(op)
    block.ops[place : place + 1] = builder.block.ops
    return dict(zip(op.results, values, strict=True))
