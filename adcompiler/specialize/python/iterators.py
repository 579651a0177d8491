"""The built-in functions that make iterators of other iterables."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial

from adcompiler.errors import UntypableError
from adcompiler.ir.nodes import FALSE, ONE, ZERO, Block, Const, Operand
from adcompiler.specialize.core import control
from adcompiler.specialize.core.context import Context, Scope
from adcompiler.specialize.core.intrinsics import intrinsic
from adcompiler.specialize.core.values import (
    Contents,
    Lazy,
    Record,
    Tuple,
    Value,
    is_array,
    is_record,
    is_rows,
)
from adcompiler.specialize.datamodel.attributes import special
from adcompiler.specialize.datamodel.iteration import (
    Consumer,
    Enumerated,
    Generated,
    Reversed,
    Steered,
    Walk,
    Whole,
    Zipped,
    for_each,
    has_stopped,
    is_generated,
    lazy,
    opened,
    require_same_length,
    resets_of,
    walk,
)
from adcompiler_rules.stdlib.builtins import functions


@intrinsic(iter)
def _iter(context: Context, iterable: Value) -> Value:
    if is_record(iterable := opened(context, iterable), Lazy):
        return iterable
    walk(context, iterable)  # Fails unless it is an iterable.
    return lazy(context, Whole((iterable, ZERO)))


@intrinsic(next)
def _next(context: Context, iterator: Value, *default: Value) -> Value:
    if not default and (method := special(context, iterator, "__next__")) is not None:
        return context.call(method, [], {})
    if not is_record(iterator, Lazy) or len(default) > 1:
        raise UntypableError("the iterator is advanced at run time")
    whole = context.read(iterator, Contents)
    if default or not (isinstance(whole, Whole) and _is_sequence(whole.parts[0])):
        return context.apply(functions.first, iterator, *default)
    items, taken = whole.parts
    item = context.apply(functions.item_at, items, taken)
    context.write(iterator, Contents, Whole((items, context.compute(operator.add, taken, ONE))))
    return item


def _is_sequence(value: Value) -> bool:
    is_tuple = isinstance(value, Tuple) and value.tag is tuple
    return is_tuple or is_array(value) or is_rows(value) or is_record(value, list)


@intrinsic(enumerate)
def _enumerate(context: Context, iterable: Value, start: Value = ZERO) -> Value:
    if is_generated(context, iterable := opened(context, iterable)):
        return context.apply(functions.numbered, iterable, start)
    return lazy(context, Enumerated((iterable, start)))


@intrinsic(reversed)
def _reversed(context: Context, sequence: Value) -> Value:
    if (method := special(context, sequence, "__reversed__")) is not None:
        return context.call(method, [], {})
    if is_record(sequence, Lazy) or special(context, sequence, "__iter__") is not None:
        raise UntypableError("an iterator is not reversible")
    return lazy(context, Reversed((sequence, context.apply(len, sequence))))


@intrinsic(zip)
def _zip(context: Context, *given: Value, strict: Value = FALSE) -> Value:
    parts = tuple(opened(context, part) for part in given)
    places = [place for place, part in enumerate(parts) if is_generated(context, part)]
    if not places:
        return lazy(context, Zipped(parts, bool(context.static(strict))))
    if len(parts) > 1 and (len(places) > 1 or context.static(strict)):
        raise UntypableError("generators advance in step")
    return lazy(context, Generated(parts, context.here(partial(_beside, context, places[0]))))


def _beside(context: Context, place: int, parts: tuple[Value, ...], consumer: Consumer) -> None:
    """Zip sequences with the generator at ``place``, which is advanced only as zip would."""
    compute, state = context.compute, Record(Scope)
    before, after = (
        [walk(context, x) for x in side] for side in (parts[:place], parts[place + 1 :])
    )
    context.heap.update({(state, "position"): ZERO, (state, "stop"): FALSE})

    def unless_ended(walks: list[Walk], go_on: Callable[[], None]) -> None:
        ended: Operand = FALSE
        for each in walks:
            past = compute(operator.ge, context.read(state, "position"), each.length)
            ended = past if ended == FALSE else compute(operator.or_, ended, past)
        control.branch(context, ended, partial(context.write, state, "stop", Const(True)), go_on)

    def deliver(item: Value) -> None:
        position = compute(int, context.read(state, "position"))
        if not isinstance(position, Const) and any(x.limit is not None for x in before + after):
            raise UntypableError("a generator is zipped with items of different types")
        row = [each.at(position) for each in before + after]
        context.write(state, "position", compute(operator.add, position, ONE))
        consumer(Tuple((*row[:place], item, *row[place:])))
        context.write(state, "stop", has_stopped(context, consumer))
        unless_ended(before, lambda: None)

    def step(item: Value) -> None:
        unless_ended(after, partial(deliver, item))

    def run() -> None:
        start = len(context.builder.block.ops)
        resets = {**resets_of(consumer), (state, "stop"): FALSE}
        for_each(context, parts[place], Steered(step, (state, "stop"), resets))
        for each in before + after:
            require_same_length(context, each, Block(ops=context.builder.block.ops[start:]))

    unless_ended(before, run)
