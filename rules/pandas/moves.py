"""Operations that only move values. Each runs twice: as it is, and on the twins of ``codes.py``."""

from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from adcompiler_rules.containers import Arguments, Keywords, Tracker
from adcompiler_rules.containers.storage import Array, holds_floats, restore
from adcompiler_rules.pandas.codes import Codes
from adcompiler_rules.pandas.tables import (
    POSITION,
    TABLES,
    apart,
    blocks,
    columns,
    is_indexer,
    is_numeric,
    numbered,
    options_of,
    refuse,
    separate,
)

_SELECTIONS = {"__getitem__", "__getattr__", "__array__", "to_numpy", "values"}
_CALL_ARGUMENTS = {"__getitem__", "__setitem__", "where", "mask"}  # With the table, if callable.


def _table_of(args: Arguments) -> Any:
    return args and (args[0].obj if is_indexer(args[0]) else args[0])


def _evaluated(tracker: Tracker, function: Any, args: Arguments, kwargs: Keywords) -> Any:
    """The arguments, with the result in the place of ``f`` in ``table.loc[f]`` and the like."""

    def evaluate(value: Any) -> Any:
        if type(value) is tuple:
            return tuple(map(evaluate, value))
        return tracker.follow(value, _table_of(args)) if callable(value) else value

    if function.__name__ not in _CALL_ARGUMENTS:
        return args, kwargs
    return (args[0], *evaluate(args[1:])), {name: evaluate(x) for name, x in kwargs.items()}


def _twins(codes: Codes, args: Arguments, kwargs: Keywords) -> tuple[list[Any], Keywords]:
    return [*map(codes.encode, args)], {name: codes.encode(x) for name, x in kwargs.items()}


def _on_twins(tracker: Tracker, function: Any, args: list[Any], kwargs: Keywords) -> Any:
    try:
        return function(*args, **kwargs)
    except (LookupError, ValueError):  # The call itself has succeeded.
        refuse(tracker, "a float as a label")


def _is_view(tracker: Tracker, result: Any, table: Any) -> bool:
    """Whether every number of the result is in the table's own memory, and so needs no record."""
    if not isinstance(table, TABLES) or not isinstance(result, (*TABLES, np.ndarray)):
        return False
    stored = [x for _, x in blocks(tracker, result)] if isinstance(result, TABLES) else [result]
    own = [x for _, x in blocks(tracker, table) if type(x) is np.ndarray]
    return all(
        type(x) is np.ndarray and any(np.may_share_memory(x, y) for y in own) for x in stored
    )


def moved(tracker: Tracker, function: Any, args: Arguments, kwargs: Keywords) -> Any:
    if kwargs.get("inplace"):
        return changed(tracker, function, args, kwargs)
    args, kwargs = _evaluated(tracker, function, args, kwargs)
    result = function(*map(apart, args), **{name: apart(x) for name, x in kwargs.items()})
    if function.__name__ in _SELECTIONS and _is_view(tracker, result, _table_of(args)):
        return result
    codes = Codes(tracker)
    return codes.transfer(result, _on_twins(tracker, function, *_twins(codes, args, kwargs)))


def changed(tracker: Tracker, function: Any, args: Arguments, kwargs: Keywords) -> Any:
    """A method that moves values into a table."""
    args, kwargs = _evaluated(tracker, function, args, kwargs)
    codes = Codes(tracker)
    coded, options = _twins(codes, args, kwargs)
    # pandas takes a table with few references for a temporary, and warns that the change is lost.
    references = [_table_of(args), _table_of(tuple(coded))] * 4
    result = function(args[0], *map(apart, args[1:]), **kwargs)
    twin = _on_twins(tracker, function, coded, options)
    codes.fill(references[0], references[1], is_written=True)
    return result if result is references[0] else codes.transfer(result, twin)


def ordered(tracker: Tracker, function: Any, args: Arguments, kwargs: Keywords) -> Any:
    """``sort_values`` and the like, which choose rows by the very values that codes would hide."""
    table, options = args[0], options_of(function, args, kwargs)
    if options.get("axis") in (1, "columns"):
        refuse(tracker, f"{function.__name__} along the columns")
    plainly = {name: x for name, x in options.items() if name not in ("inplace", "ignore_index")}
    if table.ndim == 1:
        rows = function(table.reset_index(drop=True), **plainly).index
    else:
        rows = function(numbered(table), **plainly)[POSITION].astype(np.intp)
    codes = Codes(tracker)
    twin = codes.encode(table).take(rows)
    is_in_place = bool(options.get("inplace"))
    result = function(table if is_in_place else apart(table), **options)
    target = table if is_in_place else result
    codes.fill(target, twin.set_axis(target.index), is_written=is_in_place)
    return result


def sampled(tracker: Tracker, function: Any, args: Arguments, kwargs: Keywords) -> Any:
    """The draw is made only once, on the numbers of the rows."""
    table, options = args[0], dict(options_of(function, args, kwargs))
    if options.get("axis") in (1, "columns"):
        refuse(tracker, "sample of columns")
    is_renumbered, rows = options.pop("ignore_index", False), function(numbered(table), **options)
    taken = tracker.follow(
        table.take, np.array(rows if rows.ndim == 1 else rows[POSITION], np.intp)
    )
    return tracker.follow(taken.reset_index, drop=True) if is_renumbered else taken


def _where_kept(old: Array, new: Array) -> Array:
    return np.where(old == new, old, new)


def replaced(tracker: Tracker, function: Any, args: Arguments, kwargs: Keywords) -> Any:
    """A number that stays as it was keeps its derivative."""
    table, options = args[0], dict(options_of(function, args, kwargs))
    if options.pop("inplace", False) or tracker.varies(*options.values()):
        refuse(tracker, "replace in place, or with numbers that vary,")
    result = function(apart(table), **options).copy()
    is_varied = np.array([tracker.varies(x) for x in columns(tracker, table)])
    if result.ndim == 2:
        separate(tracker, result, is_varied)
    pairs = zip(columns(tracker, table), columns(tracker, result), strict=True)
    for old, new in compress(pairs, is_varied):
        if not (holds_floats(old) and holds_floats(new)):
            refuse(tracker, "replace in a column of objects")
        restore(tracker, new, tracker.follow(_where_kept, old, new.copy()))
    return result


def listed(tracker: Tracker, function: Any, args: Arguments, kwargs: Keywords) -> Any:
    """``tolist``, ``item`` and iteration, which give Python's floats."""
    result = function(*args, **kwargs)
    if isinstance(args[0], pd.DataFrame) or not is_numeric(
        values := blocks(tracker, args[0])[0][1]
    ):
        return result  # It gives labels, or the very objects that it holds.
    items = tracker.follow(np.ndarray.tolist, values)
    return items if type(result) is list else items[0] if holds_floats(result) else iter(items)
