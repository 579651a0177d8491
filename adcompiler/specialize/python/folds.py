"""Sums and extremes of iterables."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from adcompiler.errors import UntypableError
from adcompiler.ir.nodes import ZERO, Const
from adcompiler.specialize.core.context import Context, Scope
from adcompiler.specialize.core.intrinsics import intrinsic
from adcompiler.specialize.core.values import (
    Lazy,
    Record,
    Tuple,
    Value,
    describe,
    is_array,
    is_record,
    is_rows,
    is_scalar,
)
from adcompiler.specialize.datamodel.iteration import for_each
from adcompiler.specialize.numpy.library import elementwise
from adcompiler_rules.stdlib.builtins import functions


def _fold(
    context: Context, items: Value, first: Value, step: Callable[[Value, Value], Value]
) -> Value:
    state = Record(Scope)
    context.heap[state, "total"] = first

    def accumulate(item: Value) -> None:
        context.write(state, "total", step(context.read(state, "total"), item))

    for_each(context, items, accumulate)
    return context.read(state, "total")


@intrinsic(sum)
def _sum(context: Context, items: Value, /, start: Value = ZERO) -> Value:
    return _fold(context, items, start, partial(context.apply, operator.add))


def _extreme(function: Any, context: Context, *items: Value, **options: Value) -> Value:
    if options or not items:
        return context.apply(functions.extreme, Const(function), *items, **options)

    def better(best: Value, item: Value) -> Value:
        if isinstance(best, Tuple | Record):
            return context.apply(functions.extreme, Const(function), best, item)
        if not (is_scalar(best, "biuf") and is_scalar(item, "biuf")):
            raise UntypableError(f"{function.__name__} of {describe(item)} runs dynamically")
        return elementwise(context, function, best, item)

    if len(items) > 1:
        return _fold(context, Tuple(items[1:]), items[0], better)
    values = items[0]
    if not (is_array(values) or is_rows(values)):
        values = context.apply(list, values)
    filled = context.apply(operator.gt, context.apply(len, values), ZERO)
    context.check(filled, ValueError, f"{function.__name__}() arg is an empty sequence")
    if is_record(values, list):
        first, *rest = context.items(values)
        return _fold(context, Tuple(tuple(rest)), first, better)
    return _fold(context, values, context.apply(operator.getitem, values, ZERO), better)


for _function in min, max:
    intrinsic(_function)(partial(_extreme, _function))


@intrinsic(math.fsum)
def _fsum(context: Context, items: Value, /) -> Any:
    """Its rule takes a sequence."""
    if not is_record(items, Lazy):
        return NotImplemented
    return context.apply(math.fsum, context.apply(list, items))
