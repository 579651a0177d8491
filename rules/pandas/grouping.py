"""The methods of groups, bins and rolling windows, on a ``Split``.

pandas computes each result. To learn which rows went into which of its numbers, the same split is
made of the numbers of the rows, and pandas applies a function that notes what it is given::

    frame.groupby("tag").std()                  the result
    rows.groupby(tags).agg(note)                calls note([0, 2]) and note([1, 3])

``windows.py`` then gives each column its derivatives. So keys, bins, closed ends, steps and the
order of the result all stay pandas' own business.
"""

import operator
from collections.abc import Hashable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from adcompiler_rules.containers import Arguments, Keywords, Tracker
from adcompiler_rules.containers.storage import Array, holds_floats, restore
from adcompiler_rules.pandas import callbacks, moves, smoothing, statistics, windows
from adcompiler_rules.pandas.split import Split, Step, attribute, invoke, replay
from adcompiler_rules.pandas.tables import (
    POSITION,
    apart,
    columns,
    holdings,
    numbered,
    numbers,
    options_of,
    refuse,
    separate,
)
from adcompiler_rules.pandas.windows import Windows

SPLITTERS = {"groupby", "resample", "rolling", "expanding", "ewm"}
TAKE_FUNCTIONS = {"apply", "filter", "pipe", *callbacks.AGGREGATORS}
_MOVES = set("first last head tail nth take shift ffill bfill asfreq nearest get_group".split())
_QUESTIONS = set("count size nunique ngroup cumcount idxmax idxmin any all rank".split())
_PROPERTIES = {"ngroups", "groups", "indices", "ndim"}


# Making a split


def split_table(tracker: Tracker, function: Any, args: Arguments, kwargs: Keywords) -> Split:
    return _extended(tracker, Split(args[0], (), {}), Step(function.__name__, args[1:], kwargs))


def _extended(tracker: Tracker, split: Split, step: Step) -> Split:
    table, steps, keys = split._table, (*split._steps, step), dict(split._keys)
    own = replay(steps, apart(table))  # pandas raises whatever errors it raises.
    if step.method == "__getitem__":
        return Split(table, steps, keys)
    given = [*step.args, *step.kwargs.values()]
    if step.method != "ewm" and tracker.varies(*(holdings(tracker, x) for x in given)):
        refuse(tracker, f"a key or an option of {step.method}")
    settings = vars(own)
    if settings.get("axis") or settings.get("method") == "table":
        refuse(tracker, f"{step.method} along the columns or of whole rows")
    named = [*step.args[:1], step.kwargs.get("by")] if step.method == "groupby" else []
    named = [x for key in named for x in (key if isinstance(key, list) else [key])]
    for key in (*named, step.kwargs.get("on")) if table.ndim == 2 else ():
        label = key.key if isinstance(key, pd.Grouper) else key
        if isinstance(label, Hashable) and label in table.columns:
            keys[label] = table[label].copy()
    extended = Split(table, steps, keys)
    _require_constant_keys(tracker, extended)
    return extended


def _require_constant_keys(tracker: Tracker, split: Split) -> None:
    for label, key in split._keys.items():
        if tracker.varies(holdings(tracker, split._table[label])):
            refuse(tracker, f"grouping by {label!r}, a column of floats that vary,")
        if not key.equals(split._table[label]):
            refuse(tracker, f"changing {label!r} after grouping by it")


# Calls of its methods


def own_call(tracker: Tracker, function: Any, args: Arguments, kwargs: Keywords) -> Any:
    if function is invoke:
        return _invoke(tracker, *args, **kwargs)
    if function is Split.__getattr__:
        return attribute(args[0], args[1], partial(_invoke, tracker))
    if function in (Split.__getitem__, Split.__iter__):
        return _invoke(tracker, args[0], function.__name__, *args[1:])
    return function(*args, **kwargs)


def _method(split: Split, name: str) -> Any:
    """The method of the split, as a function of the table."""

    def method(table: Any, /, *args: Any, **kwargs: Any) -> Any:
        return getattr(replay(split._steps, table), name)(*args, **kwargs)

    method.__name__ = name
    return method


def _invoke(tracker: Tracker, split: Split, name: str, /, *args: Any, **kwargs: Any) -> Any:
    if name in SPLITTERS or name == "__getitem__":
        return _extended(tracker, split, Step(name, args, kwargs))
    _require_constant_keys(tracker, split)
    method, table, kind = _method(split, name), split._table, _splitters(split)[-1].method
    if name in _QUESTIONS or (name == "__getattribute__" and args[0] in _PROPERTIES):
        return method(apart(table), *args, **kwargs)
    if name == "pipe":
        return callbacks.piped(tracker, method, (split, *args), kwargs)
    if name in TAKE_FUNCTIONS:
        return _applied(tracker, split, name, args, kwargs)
    if name == "__iter__":
        return tracker.trust(callbacks.pieces(tracker, method, (table,), {}))
    if name in _MOVES:
        return moves.moved(tracker, method, (table, *args), kwargs)
    if name in ("cov", "corr") and kind in ("rolling", "expanding", "ewm"):
        return _covariance(tracker, split, name, args, kwargs)
    own = replay(split._steps, apart(table))
    rules = _COMPUTED if kind in ("rolling", "expanding") else _OF_GROUPS
    if kind == "ewm":
        rules = dict.fromkeys(smoothing.STATISTICS, _smoothed)
    elif vars(own).get("win_type"):
        rules = dict.fromkeys(("sum", "mean"), _weighted)
    if name not in rules:
        refuse(tracker, f"{args[0] if name == '__getattribute__' else name} of {kind}")
    result = getattr(own, name)(*args, **kwargs)
    options = options_of(getattr(type(own), name), (own, *args), kwargs)
    if name not in ("cov", "corr"):
        statistics.require_constant(tracker, name, options)
    with np.errstate(all="ignore"):  # pandas has given whatever warnings it gives.
        return rules[name](tracker, split, name, result, options)


def _splitters(split: Split) -> tuple[Step, ...]:
    return tuple(step for step in split._steps if step.method != "__getitem__")


# Which rows go where


def _on_rows(split: Split, steps: tuple[Step, ...], name: str, *args: Any, **kwargs: Any) -> Array:
    """What a method gives for the numbers of the rows, with -1 for NaN."""
    own = replay(steps, numbered(split._table))
    found = getattr(own if split._table.ndim == 1 else own[POSITION], name)(*args, **kwargs)
    rows: Array = (found if found.ndim == 1 else found[POSITION]).fillna(-1).to_numpy(np.intp)
    return rows


def _groups(split: Split, steps: tuple[Step, ...], name: str = "agg") -> tuple[Windows, Array]:
    """The groups, and for each row of the result the number of its group. The last is empty."""
    members: list[Array] = []

    def note(rows: Any) -> float:
        members.append(np.array(rows, np.intp))
        return len(members) - 1.0

    slots = _on_rows(split, steps, name, note)
    members.append(np.zeros(0, np.intp))
    lengths = np.array([*map(len, members)])
    return Windows(np.concatenate(members), np.cumsum(lengths) - lengths, lengths), slots


def _sequences(split: Split) -> Windows:
    """What a window slides along: each group, or else the whole table."""
    if outer := _splitters(split)[:-1]:
        groups, slots = _groups(split, outer)
        return groups.at(slots)
    return Windows.of_rows(1, len(split._table))


def _sliding(split: Split) -> tuple[Windows, Array]:
    """The same for rolling windows, of which only the first row and the length are noted."""
    noted: list[tuple[float, int]] = []

    def note(rows: Array) -> int:
        noted.append((rows[0] if len(rows) else 0, len(rows)))
        return len(noted) - 1

    slots = _on_rows(split, _splitters(split), "apply", note, raw=True)
    order, places = _sequences(split).order, np.zeros(len(split._table) + 1, np.intp)
    places[order] = np.arange(len(order))
    firsts, lengths = np.array([*noted, (0, 0)], np.intp).T
    return Windows(order, places[firsts], lengths), slots


def _sources(tracker: Tracker, split: Split, result: Any) -> Iterator[tuple[Array, Array]]:
    """Pairs of a column of the table and the active column of the result that is made from it."""
    table = split._table
    inputs = columns(tracker, table)
    if table.ndim == 1:
        pairs = {len(columns(tracker, result)) - 1: 0}
    elif not table.columns.is_unique:
        refuse(tracker, "grouping a table with repeated column labels")
    elif result.ndim == 1:
        selected = [step.args[0] for step in split._steps if step.method == "__getitem__"]
        pairs = {0: table.columns.get_loc(selected[-1])}
    else:
        pairs = {j: k for j, k in enumerate(table.columns.get_indexer(result.columns)) if k >= 0}
    if not any(step.method == "ewm" and tracker.varies(step) for step in split._steps):
        pairs = {j: k for j, k in pairs.items() if tracker.varies(inputs[k])}
    if result.ndim == 2:
        separate(tracker, result, np.isin(np.arange(result.shape[1]), [*pairs]))
    outputs = columns(tracker, result)
    for j, k in pairs.items():
        if not holds_floats(outputs[j]) or np.asarray(inputs[k]).dtype == object:
            refuse(tracker, "a statistic of floats that are kept as objects")
        yield np.asarray(inputs[k]), outputs[j]


# Results that are computed


def _aggregated(
    tracker: Tracker, split: Split, name: str, result: Any, options: Keywords, how: str = "agg"
) -> Any:
    is_sliding = _splitters(split)[-1].method in ("rolling", "expanding")
    groups, slots = _sliding(split) if is_sliding else _groups(split, _splitters(split), how)
    if how == "agg":
        slots = np.repeat(slots, np.size(options.get("q", 0.5)))
        distinct = copies = np.arange(len(slots))
    else:
        _, distinct, copies = np.unique(slots, return_index=True, return_inverse=True)
    if len(slots) != len(result):
        refuse(tracker, "this grouping")
    for values, stored in _sources(tracker, split, result):
        along = groups.at(slots[distinct])
        along = along.keeping(~np.isinf(values)) if is_sliding else along  # As pandas does.
        found = windows.statistic(tracker, name, values, along, stored[distinct], options)
        restore(tracker, stored, tracker.follow(operator.getitem, found, copies), values)
    return result


def _at_rows(values: Array, rows: Array, known: Array) -> Array:
    return np.where(np.isnan(known), np.nan, values[rows])


def _scanned(tracker: Tracker, split: Split, name: str, result: Any, options: Keywords) -> Any:
    groups, slots = _groups(split, _splitters(split))
    rows = _on_rows(split, _splitters(split), "shift", 0)
    for values, stored in _sources(tracker, split, result):
        found = windows.scan(tracker, name, values, groups.at(slots))
        restore(tracker, stored, tracker.follow(_at_rows, found, rows, stored.copy()), values)
    return result


def _differenced(tracker: Tracker, split: Split, name: str, result: Any, options: Keywords) -> Any:
    if options.keys() - {"periods", "fill_method"}:
        refuse(tracker, f"{name} of groups with these options")
    now, before = (_invoke(tracker, split, "shift", k) for k in (0, options.get("periods", 1)))
    if np.any(result.notna() & (now.isna() | before.isna())):
        refuse(tracker, f"{name} of groups that fills gaps")
    return statistics.change(tracker, name, result, now, before)


def _smoothed(tracker: Tracker, split: Split, name: str, result: Any, options: Keywords) -> Any:
    _, args, kwargs = _splitters(split)[-1]
    settings = options_of(pd.Series.ewm, (None, *args), kwargs)
    if settings.get("times") is not None:
        refuse(tracker, "ewm with times")
    (decay,) = (x for x in smoothing.DECAYS if settings.get(x) is not None)
    alpha = tracker.follow(smoothing.DECAYS[decay], settings[decay])
    flags = settings.get("adjust", True), settings.get("ignore_na"), options.get("bias")
    order, starts, _ = _sequences(split)
    rows = np.arange(len(order))
    for values, stored in _sources(tracker, split, result):
        values = tracker.follow(_finite, values, order)
        both = tracker.follow(
            smoothing.smoothed, values, np.isin(rows, starts), alpha, *map(bool, flags)
        )
        found = tracker.follow(np.sqrt, both[1]) if name == "std" else both[name == "var"]
        restore(tracker, stored, tracker.follow(_at_rows, found, rows, stored.copy()))
    return result


def _filtered(values: Array, kernel: Array, is_mean: bool) -> Any:
    """The kernel has an odd length, and its middle weighs a row's own value."""
    is_known, own = np.isfinite(values), slice(len(kernel) // 2, len(kernel) // 2 + len(values))
    sums = np.convolve(np.where(is_known, values, 0.0), kernel)[own]
    return sums / np.convolve(1.0 * is_known, kernel)[own] if is_mean else sums


def _weighted(tracker: Tracker, split: Split, name: str, result: Any, options: Keywords) -> Any:
    """For a ``win_type``, whose weights are what pandas makes of an impulse."""
    own = replay(split._steps, apart(split._table))
    impulse = pd.Series(np.eye(1, 4 * own.window + 1, 2 * own.window)[0])
    response = impulse.rolling(own.window, center=own.center, win_type=own.win_type).sum(**options)
    kernel, rows = response.to_numpy()[own.window : -own.window], np.arange(len(split._table))
    for values, stored in _sources(tracker, split, result):
        found = tracker.follow(_filtered, values, kernel, name == "mean")
        found = tracker.follow(_at_rows, found, rows[:: own.step], stored.copy())
        restore(tracker, stored, found, values)
    return result


def _of_each(tracker: Tracker, split: Split, name: str, result: Any, options: Keywords) -> Any:
    """A method that is that of each group, with the results laid end to end."""
    if name == "ohlc":
        found = _applied(tracker, split, "agg", (["first", "max", "min", "last"],), {})
    else:
        found = _applied(tracker, split, "apply", (partial(_of_piece, name, options),), {})
    if found.size != result.size:
        refuse(tracker, f"{name} of these groups")
    values = tracker.follow(np.reshape, numbers(tracker, found), result.shape)
    return statistics.as_known(tracker, result.copy(), values)


def _of_piece(name: str, options: Keywords, piece: Any) -> Any:
    return getattr(piece, name)(**options)


def _interpolated(tracker: Tracker, split: Split, name: str, result: Any, options: Keywords) -> Any:
    """Along the table's own times and those of the bins together."""
    if split._steps[-1].method != "resample" or len(split._steps) > 1 or result.index.nlevels > 1:
        refuse(tracker, "interpolate of anything but a whole table that is resampled")
    finer = tracker.follow(split._table.reindex, split._table.index.union(result.index))
    found = tracker.follow(tracker.follow(finer.interpolate, **options).reindex, result.index)
    return statistics.as_known(tracker, result.copy(), numbers(tracker, found))


def _covariance(
    tracker: Tracker, split: Split, name: str, args: Arguments, kwargs: Keywords
) -> Any:
    """From the variances of a sum and a difference, of two Series brought to one scale."""
    follow, table, own = tracker.follow, split._table, replay(split._steps, apart(split._table))
    options = dict(options_of(getattr(type(own), name), (own, *args), kwargs))
    other = options.pop("other", None)
    if len(split._steps) > 1 or not all(isinstance(x, pd.Series) for x in (table, other)):
        refuse(tracker, f"{name} over windows of anything but two Series")
    result = getattr(own, name)(other, **options)
    scale = np.nan_to_num(table.std() / other.std(), nan=1.0, posinf=1.0) or 1.0
    other = follow(operator.mul, other, scale)

    def variance(a: float, b: float) -> Any:  # A value counts only where both Series have one.
        mixed = follow(operator.add, follow(operator.mul, table, a), follow(operator.mul, other, b))
        spread = {key: options[key] for key in options.keys() & {"ddof", "bias"}}
        return numbers(tracker, _invoke(tracker, Split(mixed, split._steps, {}), "var", **spread))

    with np.errstate(all="ignore"):
        gap = follow(operator.sub, variance(1.0, 1.0), variance(1.0, -1.0))
        if name == "corr":
            scale = follow(np.sqrt, follow(operator.mul, variance(1.0, 0.0), variance(0.0, 1.0)))
        values = follow(operator.truediv, gap, follow(operator.mul, scale, 4))
    return statistics.as_known(tracker, result, values)


def _finite(values: Array, order: Array) -> Array:
    return np.where(np.isinf(values), np.nan, np.asarray(values, float))[order]


_COMPUTED: dict[str, Any] = dict.fromkeys(windows.STATISTICS, _aggregated)
_COMPUTED |= dict.fromkeys(windows.SCANS, _scanned) | dict.fromkeys(
    statistics.CHANGES, _differenced
)
_OF_GROUPS = _COMPUTED | {"interpolate": _interpolated}
_OF_GROUPS |= dict.fromkeys("describe ohlc cov corr nlargest nsmallest".split(), _of_each)


# Methods that take functions, or their names


def _applied(tracker: Tracker, split: Split, name: str, args: Arguments, kwargs: Keywords) -> Any:
    spec, rest, options = callbacks.function_and_rest(args, kwargs)
    spec = callbacks.resolved(spec) if name in callbacks.AGGREGATORS else spec
    method, table = _method(split, name), split._table
    if callable(spec):
        return callbacks.called(tracker, method, (table, spec, *rest), options)
    if not isinstance(spec, str):
        return _several(tracker, split, name, spec, rest, options)
    if name != "transform" or spec in (*windows.SCANS, *statistics.CHANGES):
        return _invoke(tracker, split, spec, *rest, **options)
    if spec in _QUESTIONS:
        return method(apart(table), spec, *rest, **options)
    if spec in _MOVES:
        return moves.moved(tracker, method, (table, spec, *rest), options)
    if spec not in windows.STATISTICS:
        refuse(tracker, f"transform with {spec}")
    result = method(apart(table), spec, *rest, **options)
    options = options_of(getattr(pd.api.typing.SeriesGroupBy, spec), (None, *rest), options)
    statistics.require_constant(tracker, spec, options)
    with np.errstate(all="ignore"):
        return _aggregated(tracker, split, spec, result, options, "transform")


def _several(
    tracker: Tracker, split: Split, name: str, spec: Any, args: Arguments, kwargs: Keywords
) -> Any:
    """``agg`` with a list, a dict or keywords. pandas makes the labels, and then each column."""
    if name == "transform" or args or (kwargs and spec is not None):
        refuse(tracker, f"{name} with several functions and arguments")

    def stub(function: Any) -> Any:
        return callbacks.named_like(function, lambda _: 0.0) if callable(function) else function

    stubs = callbacks.map_functions(stub, kwargs if spec is None else spec)
    own = replay(split._steps, apart(split._table))
    result = own.agg(**stubs) if spec is None else own.agg(stubs)
    tasks = [*_tasks(split, result, kwargs if spec is None else spec, is_named=spec is None)]
    for j, (label, function) in enumerate(tasks, result.shape[1] - len(tasks)):
        part = split if label is None else _invoke(tracker, split, "__getitem__", label)
        found = _applied(tracker, part, "agg", (function,), {})
        values = columns(tracker, found)[-1]
        if len(values) != len(result) or (values.dtype == object and tracker.varies(values)):
            refuse(tracker, "this aggregation")
        result.isetitem(j, values.copy())
        restore(tracker, columns(tracker, result)[j], values)
    return result


def _tasks(split: Split, result: Any, spec: Any, is_named: bool) -> Iterator[tuple[Any, Any]]:
    """The column, or None for the only one, and the function of each of the last columns."""

    def functions(spec: Any) -> list[Any]:
        items = spec if isinstance(spec, (list, tuple)) else [spec]
        return [item[1] if isinstance(item, tuple) else item for item in items]

    selections = [step.args[0] for step in split._steps if step.method == "__getitem__"]
    if split._table.ndim == 1 or (selections and not isinstance(selections[-1], list)):
        yield from ((None, f) for f in functions([*spec.values()] if type(spec) is dict else spec))
    elif is_named:
        yield from callbacks.map_functions(lambda function: function, spec).values()
    elif isinstance(spec, dict):
        yield from ((label, f) for label, item in spec.items() for f in functions(item))
    else:
        labels = dict.fromkeys(x[0] for x in result.columns if x[-1] != "")  # "" marks a key.
        yield from ((label, f) for label in labels for f in functions(spec))


def pivot_table(tracker: Tracker, function: Any, args: Arguments, kwargs: Keywords) -> Any:
    """Once each cell is aggregated, the table only moves values."""
    table, options = args[0], options_of(function, args, kwargs)
    aggregate = options.get("aggfunc", "mean")
    keys = [options.get(name) for name in ("index", "columns")]
    keys = [x for key in keys if key is not None for x in (key if type(key) is list else [key])]
    is_simple = all(isinstance(key, str) and key in table.columns for key in keys)
    is_simple &= not options.get("margins") and options.get("dropna", True)
    if isinstance(aggregate, (list, dict)) or not is_simple:
        refuse(tracker, "pivot_table with these options")
    grouped = tracker.follow(table.groupby, keys, as_index=False, sort=False, observed=True)
    if (values := options.get("values")) is not None:
        grouped = tracker.follow(operator.getitem, grouped, values)
    cells = tracker.follow(invoke, grouped, "agg", aggregate)
    return moves.moved(tracker, function, (cells,), options | {"aggfunc": "first"})
