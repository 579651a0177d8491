"""Statistics, scans and differences along an axis of a whole table."""

import operator
from typing import Any

import numpy as np
import pandas as pd

from adcompiler_rules.containers import Arguments, Keywords, Tracker
from adcompiler_rules.containers.storage import Array, joined
from adcompiler_rules.pandas import windows
from adcompiler_rules.pandas.tables import (
    apart,
    numbers,
    options_of,
    refuse,
    require_numeric,
    with_derivatives,
)
from adcompiler_rules.pandas.windows import Windows

CHANGES = "diff", "pct_change"


def require_constant(tracker: Tracker, name: str, options: Keywords) -> None:
    if tracker.varies(*options.values()):
        refuse(tracker, f"an option of {name}")


def _operands(tracker: Tracker, function: Any, args: Arguments, kwargs: Keywords) -> Any:
    """pandas' result, the options, and the table of the columns that count."""
    table, options = args[0], options_of(function, args, kwargs)
    result = function(*map(apart, args), **kwargs)
    if options.get("numeric_only") and isinstance(table, pd.DataFrame):
        table = tracker.follow(table.select_dtypes, ["number", "bool"], "timedelta")
    require_numeric(tracker, table)
    return result, options, table


def _is_by_row(options: Keywords) -> bool:
    return options.get("axis") in (1, "columns")


def _lines(tracker: Tracker, table: Any, is_by_row: bool) -> Array:
    """The numbers as a matrix, with one row for each line along the axis."""
    values = numbers(tracker, table)
    lines: Array = values[None] if table.ndim == 1 else values if is_by_row else values.T
    return lines


def _shaped(tracker: Tracker, vector: Array, table: Any, is_by_row: bool) -> Any:
    """The inverse of raveling ``_lines``."""
    shape = table.shape if is_by_row else table.shape[::-1]
    values = tracker.follow(np.reshape, vector, shape)
    return values if is_by_row else values.T


def _where_known(result: Array, values: Array) -> Array:
    return np.where(np.isnan(result), np.nan, values)


def as_known(tracker: Tracker, result: Any, values: Any) -> Any:
    """``result`` with the derivatives of ``values``, except where pandas gives NaN."""
    require_numeric(tracker, result)
    return with_derivatives(tracker, result, tracker.follow(_where_known, np.array(result), values))


def reduced(tracker: Tracker, function: Any, args: Arguments, kwargs: Keywords) -> Any:
    result, options, table = _operands(tracker, function, args, kwargs)
    require_constant(tracker, function.__name__, options)
    if options.get("method") == "table":
        refuse(tracker, "a quantile of whole rows")
    require_numeric(tracker, result)
    lines, known = _lines(tracker, table, _is_by_row(options)), np.array(result).T
    each = np.size(options.get("q", 0.5))  # A quantile may be asked for at several levels.
    count = known.size // max(each, 1)
    along = Windows.of_rows(count, lines.size // max(count, 1)).at(
        np.repeat(np.arange(count), each)
    )
    values = tracker.follow(np.ravel, lines)
    with np.errstate(all="ignore"):  # pandas has given whatever warnings it gives.
        found = windows.statistic(tracker, function.__name__, values, along, known.ravel(), options)
    return with_derivatives(
        tracker, result, tracker.follow(np.reshape, found, known.shape).T, lines
    )


def described(tracker: Tracker, function: Any, args: Arguments, kwargs: Keywords) -> Any:
    table, result = args[0], function(*map(apart, args), **kwargs)
    table = table if table.ndim == 1 else tracker.follow(operator.getitem, table, result.columns)
    require_numeric(tracker, table, result)
    levels = options_of(function, args, kwargs).get("percentiles")
    levels = {0.25, 0.5, 0.75} if levels is None else {*levels}
    levels |= {0.5} if "50%" in result.index else set()
    rows = [tracker.follow(getattr(table, name)) for name in ("count", "mean", "std", "min")]
    rows += [tracker.follow(table.quantile, q) for q in (*sorted(levels), 1.0)]
    values = joined(tracker, [tracker.follow(np.ravel, numbers(tracker, row)) for row in rows])
    return with_derivatives(tracker, result, tracker.follow(np.reshape, values, result.shape))


def scanned(tracker: Tracker, function: Any, args: Arguments, kwargs: Keywords) -> Any:
    result, options, table = _operands(tracker, function, args, kwargs)
    lines = _lines(tracker, table, _is_by_row(options))
    values = tracker.follow(np.ravel, lines)
    with np.errstate(all="ignore"):
        found = windows.scan(tracker, function.__name__, values, Windows.of_rows(*lines.shape))
    return as_known(tracker, result, _shaped(tracker, found, table, _is_by_row(options)))


def _relative_change(now: Array, before: Array) -> Array:
    return now / before - 1


def change(tracker: Tracker, name: str, result: Any, now: Any, before: Any) -> Any:
    """``diff`` or ``pct_change``, from two tables that are laid out like pandas' result."""
    require_numeric(tracker, now, before)
    operate = operator.sub if name == "diff" else _relative_change
    with np.errstate(all="ignore"):
        values = tracker.follow(operate, numbers(tracker, now), numbers(tracker, before))
    return as_known(tracker, result, values)


def differenced(tracker: Tracker, function: Any, args: Arguments, kwargs: Keywords) -> Any:
    result, options, table = _operands(tracker, function, args, kwargs)
    if options.get("freq") is not None or options.get("fill_method") in ("bfill", "backfill"):
        refuse(tracker, "pct_change with freq or a backward fill")
    axis = int(_is_by_row(options))
    if function.__name__ == "pct_change":  # pandas 2 fills gaps. Where 3 does not, it gives NaN.
        table = tracker.follow(table.ffill, axis=axis)
    before = tracker.follow(table.shift, options.get("periods", 1), axis=axis)
    return change(tracker, function.__name__, result, table, before)


def interpolated(tracker: Tracker, function: Any, args: Arguments, kwargs: Keywords) -> Any:
    """Interpolating the numbers of the rows shows between which two each gap lies, and where."""
    table, options = args[0], options_of(function, args, kwargs)
    if options.get("method", "linear") not in ("linear", "time", "index", "values"):
        refuse(tracker, "interpolation that is not linear")
    if options.get("inplace") or _is_by_row(options):
        refuse(tracker, "interpolate in place or along the columns")
    if options.get("method", "linear") != "linear" and not table.index.is_monotonic_increasing:
        refuse(tracker, "interpolation by labels that are not sorted")
    result, _, table = _operands(tracker, function, args, kwargs)
    lines = _lines(tracker, table, False)
    own = np.where(np.isnan(lines), np.nan, np.arange(lines.size).reshape(lines.shape))
    places = pd.DataFrame(own.T, table.index)
    low, high = places.ffill().bfill(), places.bfill().ffill()
    share = ((places.interpolate(**options) - low) / (high - low)).fillna(0.0)
    low, high, share = (np.ravel(x.fillna(0.0).T) for x in (low, high, share))
    values = tracker.follow(np.ravel, lines)
    found = tracker.follow(windows.between, values, low.astype(int), high.astype(int), share)
    return as_known(tracker, result.copy(), _shaped(tracker, found, table, False))


def _pairwise(values: Array, is_correlation: bool, ddof: int) -> Any:
    """The covariances of the columns. Each pair counts the rows in which both have values."""
    is_present = ~np.isnan(values)
    present = 1.0 * is_present
    filled = np.where(is_present, values, 0.0)
    centred = np.where(is_present, filled - filled.sum(0) / np.maximum(present.sum(0), 1), 0.0)
    counts, sums = np.maximum(present.T @ present, 1), centred.T @ present
    products = centred.T @ centred - sums * sums.T / counts
    if not is_correlation:
        return products / (counts - ddof)
    squares = (centred * centred).T @ present - sums * sums / counts
    return products / np.sqrt(squares * squares.T)


def covariance(tracker: Tracker, function: Any, args: Arguments, kwargs: Keywords) -> Any:
    result, options, table = _operands(tracker, function, args, kwargs)
    if options.get("method", "pearson") in ("spearman", "kendall"):  # They depend only on ranks.
        return result
    if callable(options.get("method")):
        refuse(tracker, "corr with a function")
    ddof = options.get("ddof", 1)
    if table.ndim == 1:
        pair = tracker.follow(table.align, options["other"], join="inner")
        require_numeric(tracker, *pair)
        values = tracker.follow(np.stack, [numbers(tracker, x) for x in pair], 1)
    else:
        values = numbers(tracker, table)
        ddof = 1 if np.isnan(values).any() else ddof  # As pandas does.
    with np.errstate(all="ignore"):
        matrix = tracker.follow(_pairwise, values, function.__name__ == "corr", ddof)
    return as_known(tracker, result, matrix[0, 1:].reshape(()) if table.ndim == 1 else matrix)
