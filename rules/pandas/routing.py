"""What each function and method of pandas does with active values, by its name."""

import inspect
import operator
import re
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from adcompiler_rules.containers import (
    KEEPERS,
    PASS,
    Arguments,
    CallRule,
    Keeper,
    Keywords,
    Tracker,
)
from adcompiler_rules.containers.storage import as_text
from adcompiler_rules.pandas import (
    arithmetic,
    callbacks,
    grouping,
    labels,
    moves,
    split,
    statistics,
    windows,
)
from adcompiler_rules.pandas.tables import (
    GROUPED,
    TABLES,
    apart,
    holdings,
    is_indexer,
    numbers,
    options_of,
    refuse,
)

# These give no float that depends on the values.
QUESTIONS = set(
    """shape ndim size dtype dtypes name axes empty keys __len__ __bool__ __contains__ isna isnull
    notna notnull count any all idxmax idxmin argmax argmin argsort lt le gt ge eq ne between
    __lt__ __le__ __gt__ __ge__ __eq__ __ne__ rank nunique duplicated isin searchsorted
    first_valid_index last_valid_index is_monotonic_increasing is_monotonic_decreasing is_unique
    hasnans attrs flags""".split()
)
_TYPE_TESTS = "pandas.api.types", "pandas.core.dtypes"  # Such as ``is_list_like``.
ITERATIONS = {"__iter__", "iterrows", "itertuples", "items"}
# These only call other functions of the library.
COMPILED = {"autocorr", "crosstab"}
INDEXERS = {"loc", "iloc", "at", "iat"}
MOVES = """Series DataFrame concat __getitem__ __getattr__ __array__ values to_numpy copy __copy__
    __deepcopy__ T transpose to_frame squeeze head tail dropna fillna drop rename reindex
    reset_index select_dtypes astype shift merge merge_asof merge_ordered join sort_index set_index
    take xs get stack unstack pivot melt where mask ffill bfill asfreq asof reindex_like align
    combine_first repeat explode swaplevel droplevel reorder_levels rename_axis set_axis add_prefix
    add_suffix filter truncate between_time at_time to_period to_timestamp tz_localize tz_convert
    drop_duplicates infer_objects to_dict from_dict from_records to_numeric unique
    case_when""".split()

CALLS: dict[str, CallRule] = dict.fromkeys(MOVES, moves.moved)
CALLS |= dict.fromkeys(["__setitem__", "__delitem__", "insert", "pop", "update"], moves.changed)
CALLS |= dict.fromkeys(["tolist", "to_list", "item", "__iter__"], moves.listed)
CALLS |= dict.fromkeys(["sort_values", "nlargest", "nsmallest"], moves.ordered)
CALLS |= dict.fromkeys(windows.STATISTICS, statistics.reduced)
CALLS |= dict.fromkeys(windows.SCANS, statistics.scanned)
CALLS |= dict.fromkeys(statistics.CHANGES, statistics.differenced)
CALLS |= dict.fromkeys(["cov", "corr"], statistics.covariance)
CALLS |= dict.fromkeys(grouping.SPLITTERS, grouping.split_table)
CALLS |= dict.fromkeys(["apply", "map", "applymap", *callbacks.AGGREGATORS], callbacks.applied)
CALLS |= {"pipe": callbacks.piped, "assign": callbacks.assigned, "clip": arithmetic.clipped}
CALLS |= dict.fromkeys(["round", "__round__"], arithmetic.rounded)
CALLS |= {"describe": statistics.described, "sample": moves.sampled, "replace": moves.replaced}
CALLS |= {"interpolate": statistics.interpolated, "pivot_table": grouping.pivot_table}

_BINARY = {x: getattr(operator, x) for x in "add sub mul truediv floordiv mod pow matmul".split()}
_IN_PLACE = {getattr(operator, f"i{name}") for name in _BINARY}
for _name, _operate in _BINARY.items():
    for _prefix in "", "r":
        _rule = partial(arithmetic.operation, _operate, _prefix == "r")
        CALLS[f"{_prefix}{_name}"] = CALLS[f"__{_prefix}{_name}__"] = _rule
    CALLS[f"__i{_name}__"] = partial(arithmetic.in_place, _operate)
_OPERATORS = {f"__{x}{name}__" for name in _BINARY.keys() - {"matmul"} for x in ("", "r")}
CALLS["dot"] = CALLS["matmul"]
for _name, _operate in ("__neg__", np.negative), ("__pos__", np.positive), ("__abs__", np.abs):
    CALLS[_name] = partial(arithmetic.operation, _operate, False)
CALLS["__repr__"] = as_text
CALLS["abs"] = CALLS["__abs__"]


_FUNCTIONS = (
    pd.concat,
    pd.merge,
    pd.to_numeric,
    pd.DataFrame.from_dict.__func__,
    pd.DataFrame.from_records.__func__,
)


def _varies(tracker: Tracker, args: Arguments, kwargs: Keywords) -> bool:
    return tracker.varies(*[holdings(tracker, x) for x in (*args[::-1], *kwargs.values())])


def own_call(tracker: Tracker, function: Any, args: Arguments, kwargs: Keywords) -> Any:
    name = function.__name__
    if name in ("__init__", "__new__") and not isinstance(function, type):  # In a subclass.
        if _varies(tracker, args[1:], kwargs):
            refuse(tracker, "building a subclass")
        return function(*args, **kwargs)
    if name in ("query", "eval") and not {"local_dict", "global_dict"} & kwargs.keys():
        kwargs = kwargs | {"local_dict": _named_variables(tracker, function, args, kwargs)}
    if name.startswith("is_") and function.__module__.startswith(_TYPE_TESTS):
        return function(*args, **kwargs)
    if name in INDEXERS or not _varies(tracker, args, kwargs):
        result = function(*args, **kwargs)
        if name in ITERATIONS:
            return tracker.trust(_from_constants(tracker, result, args))
        return result
    if name in COMPILED:
        return PASS
    if function in (pd.cut, pd.qcut):
        return _binned(tracker, function, args, kwargs)
    is_method = bool(args) and isinstance(args[0], TABLES)
    if args and isinstance(args[0], GROUPED) and name in grouping.TAKE_FUNCTIONS:
        return (callbacks.piped if name == "pipe" else callbacks.called)(
            tracker, function, args, kwargs
        )
    if is_method and name in ITERATIONS - {"__iter__"}:
        return tracker.trust(callbacks.pieces(tracker, function, args, kwargs))
    if is_method and name in ("query", "eval"):
        return _queried(tracker, function, args, kwargs)
    if name in QUESTIONS and (is_method or name in ("isna", "notna")):
        return function(*map(apart, args), **kwargs)
    if name == "__setattr__" and is_method:
        return _set_attribute(tracker, function, args)
    is_ours = is_method or (name in _OPERATORS and isinstance(args[0], pd.Index))
    is_ours = is_ours or isinstance(function, type) or function in _FUNCTIONS
    if name not in CALLS or not (is_ours or (args and is_indexer(args[0]))):
        refuse(tracker, function.__qualname__.replace("NDFrame.", ""))
    return CALLS[name](tracker, function, args, kwargs)


def _named_variables(tracker: Tracker, function: Any, args: Arguments, kwargs: Keywords) -> Any:
    """pandas would look for these in its caller's frame, which is not the user's here."""
    text = " ".join(x for x in (*args, *kwargs.values()) if isinstance(x, str))
    variables = tracker.variables()
    names = re.findall(r"(\w+)" if function is pd.eval else r"@(\w+)", text)
    return {name: variables[name] for name in names if name in variables}


def _binned(tracker: Tracker, function: Any, args: Arguments, kwargs: Keywords) -> Any:
    """The bins' own labels are constants too, since pandas rounds their edges to a few digits."""
    options = options_of(function, args, kwargs)
    if (
        options.get("retbins")
        or options.get("precision", 3) > 6
        or tracker.varies(options.get("labels"))
    ):
        refuse(tracker, f"{function.__name__} with these options")
    return function(*args, **kwargs)


def _queried(tracker: Tracker, function: Any, args: Arguments, kwargs: Keywords) -> Any:
    """pandas evaluates the text itself, so only a condition is followed."""
    found = None if kwargs.get("inplace") else apart(args[0]).eval(*args[1:], **kwargs)
    if not pd.api.types.is_bool_dtype(found):
        refuse(tracker, f"{function.__name__} of anything but a condition")
    return (
        found if function.__name__ == "eval" else tracker.follow(operator.getitem, args[0], found)
    )


def _from_constants(tracker: Tracker, items: Iterator[Any], args: Arguments) -> Iterator[Any]:
    """pandas takes its snapshot at the first step, so only then could it see an active value."""
    if _varies(tracker, args, {}):
        refuse(tracker, "iteration")
    yield from items


def _set_attribute(tracker: Tracker, function: Any, args: Arguments) -> Any:
    table, name, value = args
    if name in ("index", "columns", "name") and not _varies(tracker, (value,), {}):
        return function(*args)
    return moves.changed(tracker, function, args, {})


def other_call(tracker: Tracker, function: Any, args: Arguments, kwargs: Keywords) -> Any:
    """A table is just an array, except to a ufunc and to a function that calls its methods."""
    if not _varies(tracker, args, kwargs):
        return PASS
    owner = getattr(function, "__self__", None)
    namespace = getattr(inspect.unwrap(function), "__globals__", {})
    if namespace.get("__name__", "").startswith(_DELEGATING):
        return PASS
    if isinstance(owner, np.ufunc) or (
        isinstance(function, np.ufunc) and (kwargs or len(args) > function.nin)
    ):
        refuse(tracker, f"{function.__name__} with these arguments")
    if function in _IN_PLACE:
        tracker.follow(function, args[0], numbers(tracker, args[1]))
        array, table = args
        if not isinstance(table, TABLES):
            return array
        labelled = type(table)(array, *table.axes, copy=False)  # So the variable becomes a table.
        if table.ndim == 1:
            labelled.name = table.name  # Before pandas 3, rename would copy the values.
        return labelled
    if isinstance(function, np.ufunc) or function in _BINARY.values():
        result = function(*map(apart, args))
        if function in (np.matmul, operator.matmul):
            return arithmetic.product(tracker, result, *args)
        if isinstance(result, tuple):
            refuse(tracker, function.__name__)
        return arithmetic.elementwise(tracker, function, result, args)
    options = {name: _as_arrays(tracker, value) for name, value in kwargs.items()}
    return tracker.follow(function, *_as_arrays(tracker, args), **options)


_DELEGATING = "numpy._core.fromnumeric", "numpy.polynomial"


def _as_arrays(tracker: Tracker, value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(_as_arrays(tracker, item) for item in value)
    if isinstance(value, pd.Index):
        return np.asarray(value)
    return (
        moves.moved(tracker, type(value).__array__, (value,), {})
        if isinstance(value, TABLES)
        else value
    )


KEEPERS.append(Keeper((*TABLES, pd.Index), ("pandas.",), own_call, other_call))
KEEPERS.append(Keeper((), (f"{split.__name__}.",), grouping.own_call, other_call))
KEEPERS.append(Keeper((), (f"{labels.__name__}.",), labels.own_call, other_call))
