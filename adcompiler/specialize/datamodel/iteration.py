"""Iteration: over ranges, arrays and lists as run-time loops, over fixed items by unrolling.

No iterator exists at run time. Most iterables become a ``Walk``, which is a length and a way to get
the item at a position: ``zip(a, range(n))`` has the shorter length, and the item ``a[i], i``. A
generator cannot be indexed, so control is inverted: its body is inlined, and at each ``yield`` the
body of the consuming loop is inlined in turn.
"""

from __future__ import annotations

import enum
import math
import operator
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import partial, reduce

from adcompiler.errors import UntypableError
from adcompiler.ir import ops
from adcompiler.ir.checkpoints import InSegments, mark, recomputed_if
from adcompiler.ir.nodes import FALSE, ONE, TRUE, ZERO, Block, Const, Operand, Var, producer
from adcompiler.ir.types import AnyShape, Opaque, has_axes
from adcompiler.specialize.core import control, lengths, narrowing, residual, speculation
from adcompiler.specialize.core.context import MAX_UNROLLED, Context
from adcompiler.specialize.core.guards import class_attribute
from adcompiler.specialize.core.hints import FIXED_LENGTHS
from adcompiler.specialize.core.intrinsics import intrinsic
from adcompiler.specialize.core.values import (
    Compound,
    Contents,
    DictView,
    Lazy,
    Missing,
    OneOf,
    Range,
    Record,
    Slot,
    Tuple,
    Value,
    as_integer,
    constant,
    describe,
    is_array,
    is_operand,
    is_outside_set,
    is_record,
    is_rows,
    is_scalar,
)
from adcompiler.specialize.datamodel.attributes import special

SHORT = 8  # Up to this many steps, a comprehension over a fixed range is unrolled by choice.

_FEW = 4  # The same for a for statement, once lengths are fixed as a last resort.


class Whole(Compound):
    """An iterable as ``iter`` gives it, and how many items ``next`` has taken."""


class Enumerated(Compound):
    """An iterable and the first number."""


class Zipped(Compound):
    """Iterables; ``tag`` is ``strict``."""


class Reversed(Compound):
    """A sequence, and the length that it had when the iterator was made."""


class Segmented(Compound):
    """An iterable whose loop is checkpointed."""


class Generated(Compound):
    """``tag`` runs a generator: it takes the parts, and a function to call with each item."""


@dataclass
class Walk:
    """Access by position. If ``limit`` is set, positions must be constants below it."""

    length: Operand
    at: Callable[[Operand], Value]
    limit: int | None = None
    lists: list[Operand] = field(default_factory=list)
    in_segments: bool = False


Consumer = Callable[[Value], object]


@dataclass(frozen=True)
class Steered:
    """A consumer that can end the iteration, as the body of a ``for`` statement does.

    It then sets the slot ``stopped``. ``resets`` are the values of slots while it has not.
    """

    step: Consumer
    stopped: Slot
    resets: Mapping[Slot, Value]

    def __call__(self, item: Value) -> object:
        return self.step(item)


def in_place_of(consumer: Consumer, step: Consumer) -> Consumer:
    """``step``, which calls ``consumer``, and so ends the iteration when that does."""
    return replace(consumer, step=step) if isinstance(consumer, Steered) else step


def has_stopped(context: Context, consumer: Consumer) -> Operand:
    if not isinstance(consumer, Steered):
        return FALSE
    return context.compute(bool, context.read(*consumer.stopped))


def resets_of(consumer: Consumer | None) -> Mapping[Slot, Value]:
    return consumer.resets if isinstance(consumer, Steered) else {}


def lazy(context: Context, description: Compound) -> Record:
    record = Record(Lazy)
    context.heap[record, Contents] = description
    return record


def opened(context: Context, value: Value) -> Value:
    """The iterator of an instance; any other iterable as it is."""
    method = special(context, value := speculation.present(context, value), "__iter__")
    return value if method is None else context.call(method, [], {})


def is_generated(context: Context, value: Value) -> bool:
    return is_record(value, Lazy) and isinstance(context.read(value, Contents), Generated)


def _consume(context: Context, value: Value) -> Value:
    if not is_record(value := opened(context, value), Lazy):
        return value
    description = context.read(value, Contents)
    context.write(value, Contents, Missing("an iterator is used more than once"))
    is_untouched = isinstance(description, Whole) and description.parts[1] == ZERO
    return description.parts[0] if is_untouched else description  # type: ignore[union-attr]


def _fixed(items: Callable[[], tuple[Value, ...]]) -> Walk:
    count = len(items())

    def at(position: Operand) -> Value:
        assert isinstance(position, Const)
        if len(current := items()) != count:
            raise UntypableError("a container changes size while it is iterated over")
        return current[int(position.value)]

    return Walk(Const(count), at, count)


def range_length(context: Context, bounds: Range) -> Operand:
    start, stop, step = bounds.parts
    span = context.compute(operator.sub, stop, start) if start != ZERO else stop
    if step != ONE:
        negated = context.compute(operator.floordiv, context.apply(operator.neg, span), step)
        span = context.compute(operator.neg, negated)
    if is_operand(span) and isinstance(producer(span), (ops.Extent, ops.Length)):
        return span
    return context.compute(max, span, ZERO)


def walk(context: Context, value: Value) -> Walk:
    value, compute = _consume(context, value), context.compute
    if isinstance(value, Range):
        start, _, step = value.parts

        def number(position: Operand) -> Value:
            offset = position if step == ONE else compute(operator.mul, position, step)
            return offset if start == ZERO else compute(operator.add, start, offset)

        return Walk(range_length(context, value), number)
    if is_rows(value) or (is_array(value) and has_axes(value.type)):
        at = partial(context.apply, operator.getitem, value)
        return Walk(compute(len, value), at, lists=[value] if is_rows(value) else [])
    if isinstance(value, (Tuple, DictView)) or is_record(value, list):
        return _fixed(partial(context.items, value))
    if is_record(value, dict) or is_outside_set(value):
        return _fixed(partial(context.key_values, value))
    if isinstance(value, Const) and isinstance(value.value, (str, enum.EnumMeta)):
        members = tuple(map(Const, value.value))
        return _fixed(lambda: members)
    if isinstance(value, Const) and isinstance(value.value, frozenset):
        if context.is_just_in_time:  # Its order holds only in this process.
            return walk(context, constant(tuple(value.value)))
        if not context.follows_overrides:  # It is being copied into a set.
            return walk(context, constant(tuple(sorted(value.value, key=repr))))
    if isinstance(value, Segmented):
        return replace(walk(context, value.parts[0]), in_segments=True)
    if isinstance(value, (Enumerated, Reversed, Whole, Zipped)):
        return _adapted(context, value)
    if context.leaves_python and isinstance(value, Var) and isinstance(value.type, Opaque):
        return _of_opaque(context, value, value.type.kind)
    raise UntypableError(f"iteration over {describe(value)} is resolved at run time")


def _of_opaque(context: Context, iterable: Var, kind: type) -> Walk:
    items: Value = iterable
    if class_attribute(kind, "__iter__") is tuple.__iter__:  # A named tuple too.
        items = residual.as_tuple(context, iterable)
    elif kind is not list and kind is not str:
        items = residual.leave(context, list, [iterable], {})
    return Walk(context.compute(len, items), partial(context.apply, operator.getitem, items))


def _adapted(context: Context, adapter: Compound) -> Walk:
    compute = context.compute
    if isinstance(adapter, Zipped):
        walks = [walk(context, part) for part in adapter.parts]
        lengths = [each.length for each in walks]
        for other in lengths[1:] if adapter.tag else ():
            same = compute(operator.eq, lengths[0], other)
            context.check(same, ValueError, "zip() arguments have different lengths")
        return Walk(
            reduce(partial(compute, min), lengths) if lengths else ZERO,
            lambda position: Tuple(tuple(each.at(position) for each in walks)),
            min((each.limit for each in walks if each.limit is not None), default=None),
            [rows for each in walks for rows in each.lists],
            any(each.in_segments for each in walks),
        )
    inner = walk(context, adapter.parts[0])

    start = compute(int, adapter.parts[1])
    if isinstance(adapter, Whole):
        limit = None if inner.limit is None else max(inner.limit - context.static(start), 0)
        left = compute(max, compute(operator.sub, inner.length, start), ZERO)
        if limit == 0:  # Nothing is left to be asked for.
            return _fixed(tuple)
        return replace(
            inner, length=left, at=lambda k: inner.at(compute(operator.add, start, k)), limit=limit
        )
    if isinstance(adapter, Reversed):
        if inner.limit is not None and start != inner.length:
            raise UntypableError("a container changes size while it is iterated over")
        last = compute(operator.sub, start, ONE)
        return replace(inner, length=start, at=lambda k: inner.at(compute(operator.sub, last, k)))

    def at(position: Operand) -> Value:
        number = position if start == ZERO else compute(operator.add, start, position)
        return Tuple((number, inner.at(position)))

    return replace(inner, at=at)


def for_each(
    context: Context, iterable: Value, body: Consumer, prefer_unrolled: bool = True
) -> None:
    """Type ``body`` for the items, as a run-time loop where their number or the caller says so."""
    iterable = _consume(context, iterable)
    if isinstance(iterable, OneOf):
        each = partial(for_each, context, body=body, prefer_unrolled=prefer_unrolled)
        residual.by_case(context, iterable.cases, each)
        return
    if isinstance(iterable, Generated):
        iterable.tag(iterable.parts, in_place_of(body, context.here(body)))
        return
    items = walk(context, iterable)
    if context.leaves_python and not isinstance(body, Steered):
        items = (
            _at_limit(context, items) if context.guesses.samples.is_exact(items.length) else items
        )
    if isinstance(iterable, Segmented) and isinstance(iterable.parts[0], Range):
        iterable = iterable.parts[0]
    count = int(items.length.value) if isinstance(items.length, Const) else items.limit
    most = SHORT if prefer_unrolled else _FEW if FIXED_LENGTHS in context.hints.last_resorts else -1
    if items.limit is None and not (count is not None and count <= most):
        rolled = partial(_roll, context, iterable, items, body)
        is_entered = partial(context.compute, operator.gt, items.length, ZERO)
        try:
            control.repeat(
                context, rolled, is_entered, partial(_peel, context, items, body), lambda: None
            )
            return
        except UntypableError:
            if count is None and context.leaves_python and isinstance(items.length, Var):
                if guess := context.guesses.value_of(items.length):
                    count, items = int(guess.value), replace(items, length=guess)
            if count is None or count > MAX_UNROLLED:
                raise
    assert count is not None
    _unroll(context, items, count, body)


def _roll(context: Context, iterable: Value, items: Walk, body: Consumer) -> None:
    direct = isinstance(iterable, Range)
    bounds = [x for x in iterable.parts if is_operand(x)] if isinstance(iterable, Range) else []

    def iteration(index: Var) -> Operand:
        if all(isinstance(x, Const) and x.value >= 0 for x in bounds[::2]):  # Start and step.
            context.counters.add(index)
        if items.in_segments:
            mark(context.builder, InSegments)
        body(index if direct else items.at(index))
        return context.compute(operator.not_, has_stopped(context, body))

    op = control.loop(context, bounds or [ZERO, items.length, ONE], iteration, resets_of(body))
    require_same_length(context, items, op.body)


def _peel(context: Context, items: Walk, body: Consumer) -> None:
    def step(position: Value) -> None:
        body(items.at(context.compute(int, position)))

    block = context.builder.block
    start = len(block.ops)
    context.heap.update(resets_of(body))
    body(items.at(ZERO))
    require_same_length(context, items, Block(ops=block.ops[start:]))
    rest = partial(_roll, context, Range((ONE, items.length, ONE)), items, in_place_of(body, step))
    control.branch(context, has_stopped(context, body), lambda: None, rest)


def require_same_length(context: Context, items: Walk, body: Block) -> None:
    for op in body.walk() if items.lists else ():
        if isinstance(op, (ops.Append, ops.Pop)):
            if any(_may_be_one_list(context, op.args[0], rows) for rows in items.lists):
                raise UntypableError("a list changes size while it is iterated over")


def _may_be_one_list(context: Context, first: Operand, second: Operand) -> bool:
    """A new list is none of those that were at hand when it was made.

    One from outside that is changed is guarded against having a second name there.
    """
    if not (isinstance(first, Var) and isinstance(second, Var) and first.type == second.type):
        return False
    inside = [x for x in (first, second) if not context.inputs.source_of(x)]
    if first is second or not inside:
        return first is second
    newer = max(inside, key=lambda rows: rows.serial)
    if isinstance(op := newer.op, ops.If):
        arms = (arm.results[op.results.index(newer)] for arm in op.blocks)
        return any(_may_be_one_list(context, x, second if newer is first else first) for x in arms)
    return not isinstance(op, ops.NewList)


def _unroll(context: Context, items: Walk, count: int, body: Consumer) -> None:
    def step(position: Const) -> None:
        context.heap.update(resets_of(body))
        with context.new_step() if count > SHORT else nullcontext():
            body(items.at(position))

    size = math.isqrt(count) + 1
    for first in range(0, count, size):
        with recomputed_if(context.builder, items.in_segments):
            for position in map(Const, range(first, min(first + size, count))):
                if (stopped := has_stopped(context, body)) == TRUE:
                    return
                past = context.compute(operator.ge, position, items.length)
                over = stopped if past == FALSE else context.compute(operator.or_, stopped, past)
                control.branch(context, over, lambda: None, partial(step, position))
    if count and items.limit is not None and isinstance(items.length, Const):
        items.at(ZERO)  # Fails if the last step changed the container's size.


def _at_limit(context: Context, items: Walk) -> Walk:
    """As in ``dict(zip(names, theta))``, where the names say how many numbers there should be."""
    samples, length = context.guesses.samples, items.length
    if items.limit is None or isinstance(length, Const) or not context.is_just_in_time:
        return items
    if context.hints.allows(FIXED_LENGTHS) or (
        samples.is_exact(length) and samples.of(length) != [items.limit]
    ):
        return items
    is_full = context.compute(operator.eq, length, Const(items.limit))
    speculation.require(context, is_full, "no sequence is shorter than those it is zipped with")
    return replace(items, length=Const(items.limit))


def unpack(context: Context, iterable: Value, count: int | None = None) -> list[Value]:
    """All the items, whose number is ``count`` or must be known when compiling."""
    if is_operand(iterable) and isinstance(iterable.type, AnyShape):
        narrowing.require_extents(context, iterable, count)
    iterable = _consume(context, iterable)
    found: list[Value] = []
    if isinstance(iterable, Generated) and count is not None:
        items = walk(context, context.apply(list, lazy(context, iterable)))
    elif isinstance(iterable, Generated):
        depth = context.depth

        def collect(item: Value) -> None:
            if context.depth != depth:
                raise context.not_known("the length of a generator")
            found.append(item)

        for_each(context, iterable, collect)
        items = _fixed(lambda: tuple(found))
    elif count is None and is_rows(iterable):
        return list(context.items(iterable))
    else:
        items = walk(context, iterable)
    if count is None and is_array(iterable) and FIXED_LENGTHS in context.hints.last_resorts:
        count = lengths.pinned(context, iterable)
    if count is None:
        items = _at_limit(context, items)
        count = int(context.static(items.length))
        if count > MAX_UNROLLED and items.limit is None:
            raise UntypableError("too many items are unpacked")
    enough = context.compute(operator.ge, items.length, Const(count))
    context.check(enough, ValueError, f"not enough values to unpack (expected {count})")
    exact = context.compute(operator.le, items.length, Const(count))
    context.check(exact, ValueError, f"too many values to unpack (expected {count})")
    return [items.at(Const(position)) for position in range(count)]


@intrinsic(range)
def _range(context: Context, *bounds: Value) -> Value:
    bounds = tuple(map(as_integer, bounds))
    if not (1 <= len(bounds) <= 3 and all(is_scalar(bound, "iu") for bound in bounds)):
        raise UntypableError("range needs one to three integers")
    full = (ZERO, bounds[0], ONE) if len(bounds) == 1 else (*bounds, ONE)[:3]
    lengths.fix_count(context, full[1])
    moves = context.compute(operator.ne, full[2], ZERO)
    context.check(moves, ValueError, "range() arg 3 must not be zero")
    return Range(tuple(context.compute(int, bound) for bound in full))


def spread(context: Context, iterable: Value, wanted: int | None = None) -> list[Value]:
    """The items of ``*iterable``. The length of a short array from outside is compiled in.

    Any other array is assumed to have the ``wanted`` length, without which the call would fail.
    """
    if is_array(iterable) and has_axes(iterable.type):
        count = lengths.pinned(context, iterable)
        if count is None and wanted is not None and context.is_just_in_time:
            fits = context.compute(
                operator.eq, context.apply(len, iterable), Const(count := wanted)
            )
            speculation.require(context, fits, "the arguments fit the parameters")
        if count is not None:
            return [context.apply(operator.getitem, iterable, Const(k)) for k in range(count)]
    return unpack(context, iterable)
