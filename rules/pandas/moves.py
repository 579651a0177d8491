"""Operations that only move values.

Each runs twice: as it is, and with a position code in place of every active float. Wherever the
two results differ, the code says which float went there.
"""

import operator
from typing import Any

import numpy as np
import pandas as pd

from adcompiler_rules.containers import Arguments, Keywords, Tracker
from adcompiler_rules.containers.storage import Array, holds_floats, joined, like
from adcompiler_rules.pandas.tables import (
    TABLES,
    apart,
    blocks,
    holdings,
    is_indexer,
    is_numeric,
    numbers,
    plain_numbers,
    refuse,
    same_indexer,
)

_EXACT_IN_FLOAT32 = 2**24
_SELECTIONS = {"__getitem__", "__getattr__", "__array__", "to_numpy", "values"}


class Codes:
    """The float at position k has the code k + 1, or its negative if that is the float itself."""

    def __init__(self, tracker: Tracker) -> None:
        self._tracker, self._parts, self._count = tracker, list[Array](), 0

    def _new(self, values: Any) -> Array:
        vector = self._tracker.follow(np.ndarray.flatten, self._tracker.follow(np.asarray, values))
        self._parts.append(vector)
        codes = np.arange(self._count + 1.0, self._count + 1 + len(vector))
        self._count += len(vector)
        codes = np.where(np.isnan(vector), np.nan, np.where(abs(vector - codes) < 1, -codes, codes))
        return codes.astype(vector.dtype).reshape(np.shape(values))

    def encode(self, value: Any) -> Any:
        tracker = self._tracker
        if is_indexer(value):
            return same_indexer(value, self.encode(value.obj))
        if isinstance(value, TABLES):
            return self._encode_table(value)
        if not tracker.varies(holdings(tracker, value)):
            return value
        if type(value) is dict:
            return {key: self.encode(item) for key, item in value.items()}
        if holds_floats(value) or (type(value) is list and all(map(np.isscalar, value))):
            if all(
                np.issubdtype(type(x), np.number) for x in (value if type(value) is list else ())
            ):
                codes = self._new(value)
                return codes.tolist() if type(value) is list else codes[()]
        if type(value) not in (list, tuple):
            refuse(tracker, f"passing a {type(value).__name__}")
        return type(value)(map(self.encode, value))

    def _encode_table(self, table: Any) -> Any:
        copy, codes = table.copy(), plain_numbers(self._tracker, table)
        for key, values in blocks(self._tracker, table):
            if holds_floats(values) and self._tracker.varies(values):
                codes[key] = self._new(values)
        for key, values in blocks(self._tracker, copy):
            if holds_floats(values):
                values[...] = codes[key] if values.dtype.kind == "c" else codes[key].real
        return copy

    def decode(self, values: Array, codes: Array) -> Any:
        """``values`` with the derivatives that the codes name, or None if they name none."""
        is_coded = (values != codes) & ~np.isnan(codes)
        if not is_coded.any():
            return None
        if self._count > _EXACT_IN_FLOAT32:
            refuse(self._tracker, "moving so many values")
        places = np.where(is_coded, np.abs(codes) - 1, 0).astype(np.intp)
        pool = joined(self._tracker, self._parts)
        return self._tracker.follow(_gathered, pool, places.ravel(), is_coded, np.array(values))


def _gathered(pool: Array, places: Array, is_coded: Array, constants: Array) -> Array:
    return np.where(is_coded, np.reshape(pool[places], is_coded.shape), constants)


def _encoded(tracker: Tracker, function: Any, args: Arguments, kwargs: Keywords) -> Any:
    if any(
        callable(x) and not (is_indexer(x) or isinstance(x, type))
        for x in (*args, *kwargs.values())
    ):
        refuse(tracker, f"{function.__name__} with a function as its argument")
    codes = Codes(tracker)
    coded = [codes.encode(arg) for arg in args]
    return codes, coded, {name: codes.encode(value) for name, value in kwargs.items()}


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
        refuse(tracker, f"{function.__name__} with inplace=True")
    result = function(*map(apart, args), **kwargs)
    table = args and (args[0].obj if is_indexer(args[0]) else args[0])
    if function.__name__ in _SELECTIONS and _is_view(tracker, result, table):
        return result
    codes, coded, options = _encoded(tracker, function, args, kwargs)
    try:
        twin = function(*coded, **options)
    except LookupError:
        refuse(tracker, "a float as a label")
    if isinstance(result, TABLES):
        _store(tracker, codes, result, twin)
        return result
    if not holds_floats(result):
        _require_same(tracker, result, twin)
        return result
    values = codes.decode(np.asarray(result), np.asarray(twin))
    if values is None or tracker.varies(result):
        return result
    if isinstance(result, np.ndarray):
        copy = like(tracker, result.copy(order="K"), values)
        copy.flags.writeable = result.flags.writeable
        return copy
    return like(tracker, result, values)


def changed(tracker: Tracker, function: Any, args: Arguments, kwargs: Keywords) -> Any:
    """A method that moves values into a table."""
    codes, coded, options = _encoded(tracker, function, args, kwargs)
    # pandas takes a table with few references for a temporary, and warns that the change is lost.
    references = [x.obj if is_indexer(x) else x for x in (args[0], coded[0])] * 4
    result = function(*args, **kwargs)
    try:
        function(*coded, **options)
    except LookupError:
        refuse(tracker, "a float as a label")
    _store(tracker, codes, references[0], references[1], was_written=True)
    return result


def _store(
    tracker: Tracker, codes: Codes, table: Any, twin: Any, was_written: bool = False
) -> None:
    if not all(map(pd.Index.equals, table.axes, twin.axes)):
        refuse(tracker, "a float as a label")
    coded = plain_numbers(tracker, twin)
    for key, stored in blocks(tracker, table):
        if not is_numeric(stored):
            _require_same(tracker, *(x if key is ... else x.iloc[key] for x in (table, twin)))
        elif holds_floats(stored):
            is_active = tracker.varies(stored)
            if is_active and not (was_written and stored.flags.writeable):
                continue
            values = codes.decode(
                stored, coded[key] if stored.dtype.kind == "c" else coded[key].real
            )
            if values is not None or is_active:
                values = np.array(stored) if values is None else values
                tracker.follow(operator.setitem, stored, ..., values)


def _require_same(tracker: Tracker, result: Any, twin: Any) -> None:
    """Whatever is neither a float nor an integer must not depend on the active values."""
    if isinstance(result, (*TABLES, pd.Index)):
        is_same = result.equals(twin)
    else:
        first, second = (pd.Series(np.ravel(np.asarray(x, object))) for x in (result, twin))
        is_same = is_numeric(np.asarray(result)) or first.equals(second)
    if not is_same:
        refuse(tracker, "keeping floats as objects, as text or in an extension array")


def listed(tracker: Tracker, function: Any, args: Arguments, kwargs: Keywords) -> Any:
    """``tolist``, ``item`` and iteration, which give Python's floats."""
    result = function(*args, **kwargs)
    if isinstance(args[0], pd.DataFrame):  # It is iterated for its labels.
        return result
    items = tracker.follow(np.ndarray.tolist, numbers(tracker, args[0]))
    return items if type(result) is list else items[0] if holds_floats(result) else iter(items)
