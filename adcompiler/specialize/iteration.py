"""Iteration: over ranges, arrays and lists as run-time loops, over fixed items by unrolling."""

from __future__ import annotations

import enum
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial, reduce

from adcompiler.errors import UntypableError
from adcompiler.ir import ops
from adcompiler.ir.nodes import FALSE, ONE, TRUE, ZERO, Const, Operand, Var, producer
from adcompiler.ir.types import AnyShape, has_axes
from adcompiler.specialize import control, narrowing
from adcompiler.specialize.context import Context
from adcompiler.specialize.intrinsics import intrinsic
from adcompiler.specialize.values import (
    Compound,
    Contents,
    Missing,
    Range,
    Record,
    Slot,
    Tuple,
    Value,
    constant,
    describe,
    is_array,
    is_operand,
    is_record,
    is_rows,
    is_scalar,
)

MAX_UNROLLED = 64
SHORT = 8  # Up to this many steps, a comprehension over a fixed range is unrolled by choice.


class Lazy:
    """The kind of record for an iterator, which typed code may consume once."""


class Enumerated(Compound):
    """An iterable and the first number."""


class Zipped(Compound):
    """Iterables; ``tag`` is ``strict``."""


class Reversed(Compound):
    """A sequence."""


class Generated(Compound):
    """``tag`` runs a generator: it takes the parts, and a function to call with each item."""


@dataclass
class Walk:
    """Access by position. If ``limit`` is set, positions must be constants below it."""

    length: Operand
    at: Callable[[Operand], Value]
    limit: int | None = None
    lists: list[Operand] = field(default_factory=list)


@dataclass
class Steering:
    """How the body of a ``for`` statement ends the loop."""

    stopped: Slot
    resets: Mapping[Slot, Value]


def lazy(context: Context, description: Compound) -> Record:
    record = Record(Lazy)
    context.heap[record, Contents] = description
    return record


def _consume(context: Context, value: Value) -> Value:
    if not is_record(value, Lazy):
        return value
    description = context.read(value, Contents)
    context.write(value, Contents, Missing("an iterator is used more than once"))
    return description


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
    if isinstance(value, Tuple) or is_record(value, list):
        return _fixed(partial(context.items, value))
    if is_record(value, dict):
        return _fixed(lambda: tuple(map(constant, context.keys(value))))
    if isinstance(value, Const) and isinstance(value.value, (str, enum.EnumMeta)):
        members = tuple(map(Const, value.value))
        return _fixed(lambda: members)
    if isinstance(value, (Enumerated, Reversed, Zipped)):
        return _adapted(context, value)
    raise UntypableError(f"iteration over {describe(value)} is resolved at run time")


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
        )
    inner = walk(context, adapter.parts[0])

    def at(position: Operand) -> Value:
        if isinstance(adapter, Reversed):
            return inner.at(
                compute(operator.sub, compute(operator.sub, inner.length, ONE), position)
            )
        first = adapter.parts[1]
        number = position if first == ZERO else compute(operator.add, first, position)
        return Tuple((number, inner.at(position)))

    return Walk(inner.length, at, inner.limit, inner.lists)


def for_each(
    context: Context,
    iterable: Value,
    body: Callable[[Value], object],
    steering: Steering | None = None,
    prefer_unrolled: bool = True,
) -> None:
    """Type ``body`` for the items, as a run-time loop where their number or the caller says so."""
    iterable = _consume(context, iterable)
    if isinstance(iterable, Generated) and steering is None:
        iterable.tag(iterable.parts, body)
        return
    items = walk(context, iterable)
    count = int(items.length.value) if isinstance(items.length, Const) else items.limit
    if items.limit is None and not (prefer_unrolled and count is not None and count <= SHORT):
        entry, start = dict(context.heap), len(context.builder.block.ops)
        # An error kept in this frame would form a cycle with it, which holds the user's data.
        failure: Callable[[], UntypableError] | None = None
        # Where one set of types does not fit every step, the first or each may have its own.
        for attempt in _roll, _peel:
            try:
                return attempt(context, iterable, items, body, steering)
            except UntypableError as error:
                failure = failure or partial(type(error), error.reason, error.origin)
                context.heap = dict(entry)
                del context.builder.block.ops[start:]
        if failure is not None and (count is None or count > MAX_UNROLLED):
            raise failure()
    assert count is not None
    _unroll(context, items, count, body, steering)


def _stopped(context: Context, steering: Steering | None) -> Operand:
    return FALSE if steering is None else context.compute(bool, context.read(*steering.stopped))


def _roll(
    context: Context,
    iterable: Value,
    items: Walk,
    body: Callable[[Value], object],
    steering: Steering | None,
) -> None:
    direct = isinstance(iterable, Range)
    bounds = [x for x in iterable.parts if is_operand(x)] if isinstance(iterable, Range) else []

    def iteration(index: Var) -> Operand:
        body(index if direct else items.at(index))
        return context.compute(operator.not_, _stopped(context, steering))

    resets = steering.resets if steering else {}
    op = control.loop(context, bounds or [ZERO, items.length, ONE], iteration, resets)
    for inner in op.body.walk():
        if isinstance(inner, (ops.Append, ops.Pop)):
            if any(_may_be_one_list(inner.args[0], rows) for rows in items.lists):
                raise UntypableError("a list changes size while it is iterated over")


def _peel(
    context: Context,
    iterable: Value,
    items: Walk,
    body: Callable[[Value], object],
    steering: Steering | None,
) -> None:
    def first() -> None:
        context.heap.update(steering.resets if steering else {})
        body(items.at(ZERO))
        control.branch(context, _stopped(context, steering), lambda: None, rest)

    def rest() -> None:
        def step(position: Value) -> None:
            body(items.at(context.compute(int, position)))

        _roll(context, Range((ONE, items.length, ONE)), items, step, steering)

    if items.lists:
        raise UntypableError("a list may change size in the first step")
    control.branch(context, context.compute(operator.gt, items.length, ZERO), first, lambda: None)


def _may_be_one_list(first: Operand, second: Operand) -> bool:
    fresh = [isinstance(producer(rows), ops.NewList) for rows in (first, second)]
    return first is second or (first.type == second.type and not all(fresh))


def _unroll(
    context: Context,
    items: Walk,
    count: int,
    body: Callable[[Value], object],
    steering: Steering | None,
) -> None:
    def step(position: Const) -> None:
        context.heap.update(steering.resets if steering else {})
        body(items.at(position))

    for position in map(Const, range(count)):
        if (stopped := _stopped(context, steering)) == TRUE:
            return
        past = context.compute(operator.ge, position, items.length)
        over = stopped if past == FALSE else context.compute(operator.or_, stopped, past)
        control.branch(context, over, lambda: None, partial(step, position))
    if count and items.limit is not None and isinstance(items.length, Const):
        items.at(ZERO)  # Fails if the last step changed the container's size.


def unpack(context: Context, iterable: Value, count: int | None = None) -> list[Value]:
    """All the items, whose number is ``count`` or must be known when compiling."""
    if is_operand(iterable) and isinstance(iterable.type, AnyShape):
        narrowing.require_extents(context, iterable, count)
    iterable = _consume(context, iterable)
    found: list[Value] = []
    if isinstance(iterable, Generated):
        depth = context.depth

        def collect(item: Value) -> None:
            if context.depth != depth:
                raise UntypableError("the length of a generator is not known when compiling")
            found.append(item)

        for_each(context, iterable, collect)
        items = _fixed(lambda: tuple(found))
    elif count is None and is_rows(iterable):
        return list(context.items(iterable))
    else:
        items = walk(context, iterable)
    if count is None:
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
    if not (1 <= len(bounds) <= 3 and all(is_scalar(bound, "iu") for bound in bounds)):
        raise UntypableError("range needs one to three integers")
    full = (ZERO, bounds[0], ONE) if len(bounds) == 1 else (*bounds, ONE)[:3]
    if full[2] == ZERO:
        raise UntypableError("the step of a range is zero")
    return Range(tuple(context.compute(int, bound) for bound in full))


@intrinsic(enumerate)
def _enumerate(context: Context, iterable: Value, start: Value = ZERO) -> Value:
    return lazy(context, Enumerated((iterable, start)))


@intrinsic(zip)
def _zip(context: Context, *iterables: Value, strict: Value = FALSE) -> Value:
    return lazy(context, Zipped(iterables, bool(context.static(strict))))


@intrinsic(reversed)
def _reversed(context: Context, sequence: Value) -> Value:
    if is_record(sequence, Lazy):
        raise UntypableError("an iterator is not reversible")
    return lazy(context, Reversed((sequence,)))


@intrinsic(map)
def _map(context: Context, function: Value, *iterables: Value) -> Value:
    def run(parts: tuple[Value, ...], consumer: Callable[[Value], object]) -> None:
        def step(args: Value) -> None:
            consumer(context.call(parts[0], context.items(args), {}))

        for_each(context, Zipped(parts[1:], False), step)

    return lazy(context, Generated((function, *iterables), run))
