"""Arithmetic, ufuncs and products. pandas settles the labels and raises the errors."""

import operator
from typing import Any

import numpy as np
import pandas as pd

from adcompiler_rules.containers import Arguments, Keywords, Tracker
from adcompiler_rules.containers.storage import Array
from adcompiler_rules.pandas import labels
from adcompiler_rules.pandas.tables import (
    TABLES,
    apart,
    numbers,
    options_of,
    refuse,
    require_numeric,
    with_derivatives,
)


def _taken(values: Array, places: Array, axis: int) -> Array:
    """With NaN where a label is missing."""
    is_found = np.reshape(places >= 0, (-1,) + (1,) * (values.ndim - 1 - axis))
    return np.where(is_found, np.take(values, places, axis=axis), np.nan)


def aligned(tracker: Tracker, value: Any, axes: list[Any]) -> Any:
    """The numbers of a table in the order of these labels. None leaves an axis as it is."""
    values = numbers(tracker, value)
    if not isinstance(value, TABLES):
        return values if np.isscalar(values) else tracker.follow(np.asarray, values)
    for axis, (own, wanted) in enumerate(zip(value.axes, axes, strict=False)):
        if wanted is not None and not own.equals(wanted):
            if not own.is_unique or own.nlevels != wanted.nlevels or own.empty:
                refuse(tracker, "aligning on repeated labels, on none, or on one level")
            values = tracker.follow(_taken, values, own.get_indexer(wanted), axis)
    return values


def _operand(tracker: Tracker, value: Any, result: Any, is_by_row: bool) -> Any:
    axes = result.axes if isinstance(result, TABLES) else []
    if len(axes) == 2 and np.ndim(value) == 1:
        values = aligned(tracker, value, axes[:1] if is_by_row else axes[1:])
        return values[:, None] if is_by_row else values
    return aligned(tracker, value, axes)


def elementwise(
    tracker: Tracker,
    function: Any,
    result: Any,
    operands: Arguments,
    axis: Any = None,
    fill_value: Any = None,
) -> Any:
    """Give ``result``, which is ``function`` of the aligned operands, its derivatives."""
    if isinstance(result, pd.Index):
        return labels.computed(tracker, function, result, operands)
    require_numeric(tracker, *operands)
    arrays = [_operand(tracker, x, result, axis in (0, "index", "rows")) for x in operands]
    with np.errstate(all="ignore"):  # pandas has given whatever warnings it gives.
        if fill_value is not None:
            arrays = tracker.follow(_filled, *arrays, fill_value)
        return with_derivatives(tracker, result, tracker.follow(function, *arrays))


def _filled(left: Any, right: Any, value: Any) -> tuple[Array, Array]:
    is_lone = np.isnan(left) != np.isnan(right)
    return np.where(is_lone & np.isnan(left), value, left), np.where(
        is_lone & np.isnan(right), value, right
    )


def _joined(tracker: Tracker, table: Any, other: Any, options: Keywords) -> Any:
    """Where labels repeat or only some levels are shared, pandas aligns the operands itself."""
    if not (isinstance(table, TABLES) and isinstance(other, TABLES)):
        return table, other
    is_alike = table.ndim == other.ndim and all(map(pd.Index.equals, table.axes, other.axes))
    if is_alike or all(x.is_unique and x.nlevels == 1 for x in (*table.axes, *other.axes)):
        return table, other
    if table.ndim < other.ndim:
        return _joined(tracker, other, table, options)[::-1]
    axis = options.get("axis", "columns") if table.ndim > other.ndim else None
    return tracker.follow(table.align, other, axis=axis, level=options.get("level"))


def operation(
    operate: Any,
    is_reflected: bool,
    tracker: Tracker,
    function: Any,
    args: Arguments,
    kwargs: Keywords,
) -> Any:
    """An operator, or the method of that name."""
    result = function(*map(apart, args), **kwargs)
    if result is NotImplemented:
        return result
    options = options_of(function, args, kwargs) if kwargs or len(args) > 2 else {}
    operands = (args[0], options["other"]) if options else args
    if operate is not operator.matmul and len(operands) == 2:
        operands = _joined(tracker, *operands, options)
    operands = operands[::-1] if is_reflected else operands
    if operate is operator.matmul:
        return product(tracker, result, *operands)
    return elementwise(
        tracker, operate, result, operands, options.get("axis"), options.get("fill_value")
    )


def in_place(
    operate: Any, tracker: Tracker, function: Any, args: Arguments, kwargs: Keywords
) -> Any:
    table, other = args
    values = aligned(tracker, tracker.follow(operate, table, other), table.axes)
    return with_derivatives(tracker, function(table, other), values)


def product(tracker: Tracker, result: Any, left: Any, right: Any) -> Any:
    require_numeric(tracker, left, right)
    inner = left.axes[-1] if isinstance(left, TABLES) else None
    operands = aligned(tracker, left, []), aligned(tracker, right, [inner])
    return with_derivatives(tracker, result, tracker.follow(np.matmul, *operands), np.inf)


def _clip(values: Any, lower: Any, upper: Any) -> Any:
    """A missing bound is none, and the bounds of a number may come in either order."""
    lower, upper = (
        np.where(np.isnan(lower), -np.inf, lower),
        np.where(np.isnan(upper), np.inf, upper),
    )
    is_swapped = lower > upper
    return np.clip(values, np.where(is_swapped, upper, lower), np.where(is_swapped, lower, upper))


def clipped(tracker: Tracker, function: Any, args: Arguments, kwargs: Keywords) -> Any:
    options = options_of(function, args, kwargs)
    if options.get("inplace"):
        refuse(tracker, "clip with inplace=True")
    result = function(apart(args[0]), **options)
    bounds = [np.nan if options.get(x) is None else options[x] for x in ("lower", "upper")]
    # If nothing is out of bounds, the result may share the table's memory.
    return elementwise(tracker, _clip, result.copy(), (args[0], *bounds), options.get("axis"))


def rounded(tracker: Tracker, function: Any, args: Arguments, kwargs: Keywords) -> Any:
    """The result is a constant. The ledger only has to see that the rounding loses something."""
    result = function(*map(apart, args), **kwargs)
    decimals = next(iter(options_of(function, args, kwargs).values()), 0)
    if not isinstance(decimals, int):
        refuse(tracker, "round with digits for each column")
    tracker.follow(np.round, numbers(tracker, args[0]), decimals)
    return result.copy()
