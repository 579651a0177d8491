"""Find where pandas puts active floats, by giving it a code in the place of each.

pandas moves values in compiled code, which the ledger cannot see. So it is run on a *twin* of its
arguments, in which each active float is replaced by a number that names it::

    series           0.7   1.9   0.2        its twin         c0    c1    c2
    series.shift()   NaN   0.7   1.9        twin.shift()     NaN   c0    c1

The codes in the twin's result say which floats to gather, and the ledger follows that gather.
A NaN stays a NaN, since pandas treats it as missing.
"""

import operator
from typing import Any

import numpy as np
import pandas as pd

from adcompiler_rules.containers import Tracker
from adcompiler_rules.containers.storage import Array, holds_floats, joined
from adcompiler_rules.pandas.tables import (
    TABLES,
    blocks,
    holdings,
    holds_objects,
    is_indexer,
    is_numeric,
    plain_numbers,
    refuse,
    same_indexer,
    separate,
)

# The float at place k has the code -(_FIRST + k). No integer is a code, so pandas never narrows
# one, and the first 2**22 codes are exact in single precision.
_FIRST = 2**22 + 0.5
_NOT_A_MOVE = "a step that depends on the values themselves, as when a float is a key,"


def _places(values: Any) -> Array:
    """The place that each code names, and -1 for any other number."""
    places = -np.real(np.asarray(values)).astype(float) - _FIRST
    is_code = (places >= 0) & (places < 2**40) & (places == np.floor(places))
    return np.where(is_code, places, -1).astype(np.intp)


def _gathered(pool: Array, places: Array, is_coded: Array, constants: Array) -> Array:
    return np.where(is_coded, np.reshape(pool[places], is_coded.shape), constants)


class Codes:
    def __init__(self, tracker: Tracker) -> None:
        self._tracker, self._count = tracker, 0
        self._pool: Array = np.zeros(0)  # The floats that have codes, but for those in ``_recent``.
        self._recent: list[Array] = []

    # From values to their twins

    def encode(self, value: Any) -> Any:
        if is_indexer(value):
            return same_indexer(value, self.encode(value.obj))
        if isinstance(value, TABLES):
            return self._encode_table(value)
        if holds_floats(value):
            if not self._needs_codes(value):
                return value
            codes = self._new(value)
            return codes if isinstance(value, np.ndarray) else type(value)(codes)
        if not self._tracker.varies(holdings(self._tracker, value)):
            return value
        if type(value) is dict:
            return {key: self.encode(item) for key, item in value.items()}
        if type(value) is list and all(isinstance(item, float) for item in value):
            return self._new(value).tolist()
        if holds_objects(value):
            return _map_cells(self.encode, value)
        if type(value) not in (list, tuple):
            refuse(self._tracker, f"passing a {type(value).__name__}")
        return type(value)(map(self.encode, value))

    def _needs_codes(self, values: Any) -> bool:
        """A constant that looks like a code gets one too, and so is never mistaken for one."""
        return self._tracker.varies(values) or bool(
            np.any(np.real(values) <= -_FIRST) and np.any(_places(values) >= 0)
        )

    def _new(self, values: Any) -> Array:
        follow = self._tracker.follow
        vector = follow(np.ndarray.flatten, follow(np.asarray, values))
        codes = -_FIRST - np.arange(self._count, self._count + len(vector))
        self._recent.append(vector)
        self._count += len(vector)
        self._require_exact(vector.dtype)
        twin = np.where(np.isnan(vector), np.nan, codes)
        return twin.astype(vector.dtype).reshape(np.shape(values))

    def _require_exact(self, dtype: Any) -> None:
        if self._count and _FIRST + self._count > 2.0 ** np.finfo(dtype).nmant:
            refuse(self._tracker, f"moving this many values of dtype {dtype}")

    def _encode_table(self, table: Any) -> Any:
        twin, codes = table.copy(), plain_numbers(self._tracker, table)
        for key, values in blocks(self._tracker, table):
            if holds_floats(values) and self._needs_codes(values):
                codes[key] = self._new(values)
        for key, values in blocks(self._tracker, twin):
            if holds_floats(values):
                values[...] = codes[key] if values.dtype.kind == "c" else codes[key].real
            elif holds_objects(values):
                values[...] = self.encode(values)
        return twin

    # From twins to values

    def decode(self, twin: Any) -> Any:
        """What a twin stands for."""
        return self.transfer(twin, twin)

    def transfer(self, result: Any, twin: Any) -> Any:
        """``result`` with the derivatives that its twin names. A table gets them in place."""
        if isinstance(twin, TABLES):
            is_decoded = result is twin
            result = twin.copy() if is_decoded else result
            self.fill(result, twin, is_checked=not is_decoded)
            return result
        if holds_floats(twin):
            return self._transfer_floats(result, twin)
        if isinstance(twin, (tuple, list, dict)) or holds_objects(twin):
            return self._transfer_items(result, twin)
        self._require_constant(result, twin)
        return result

    def _transfer_items(self, result: Any, twin: Any) -> Any:
        if len(result) != len(twin) or (isinstance(twin, dict) and [*result] != [*twin]):
            refuse(self._tracker, _NOT_A_MOVE)
        if isinstance(twin, np.ndarray):
            return _map_cells(self.transfer, result, twin)
        if isinstance(twin, dict):
            result = result.copy()
            result.update({key: self.transfer(result[key], item) for key, item in twin.items()})
            return result
        items = [*map(self.transfer, result, twin)]
        return items if isinstance(twin, list) else tuple.__new__(type(result), items)

    def _transfer_floats(self, result: Any, twin: Any) -> Any:
        follow = self._tracker.follow
        if self._tracker.varies(result):
            return result
        stored = np.array(result, order="K")
        if (values := self._values(stored, np.asarray(twin), result is not twin)) is None:
            return result
        follow(operator.setitem, stored, ..., values)
        if not isinstance(result, np.ndarray):
            return follow(type(result), follow(operator.getitem, stored, ()))
        stored.flags.writeable = result.flags.writeable
        return stored

    def fill(
        self, table: Any, twin: Any, is_checked: bool = True, is_written: bool = False
    ) -> None:
        """If pandas has ``written`` the table, even its active memory needs a record."""
        tracker = self._tracker
        if not all(map(pd.Index.equals, table.axes, twin.axes)):
            refuse(tracker, _NOT_A_MOVE)
        coded = plain_numbers(tracker, twin)
        if table.ndim == 2 and len(table):
            separate(tracker, table, np.any(_places(coded) >= 0, axis=0))
        for key, stored in blocks(tracker, table):
            if holds_floats(stored):
                is_active = tracker.varies(stored)
                if is_active and not (is_written and stored.flags.writeable):
                    continue
                values = self._values(stored, coded[key], is_checked)
                if values is not None or is_active:
                    values = np.array(stored) if values is None else values
                    tracker.follow(operator.setitem, stored, ..., values)
            elif not is_numeric(stored):
                part = twin if key is ... else twin.iloc[key]
                if holds_objects(stored) and _may_hold_floats(stored):
                    cells = part.to_numpy(object)
                    stored[...] = self.transfer(stored if is_checked else cells, cells)
                elif is_checked:
                    self._require_constant(table if key is ... else table.iloc[key], part)
                else:
                    self._require_constant(part, part)

    def _values(self, stored: Array, twin: Array, is_checked: bool) -> Any:
        """``stored`` with the derivatives that the codes name, or None if they name none."""
        self._require_exact(stored.dtype)
        if stored.shape != twin.shape:
            refuse(self._tracker, _NOT_A_MOVE)
        places, values = _places(twin), None
        is_coded = np.asarray((places >= 0) & (places < self._count))
        if is_coded.any():
            places = np.where(is_coded, places, 0).ravel()
            constants = np.array(stored if is_checked else twin)
            pool = self._pool_up_to(places.max())
            values = self._tracker.follow(_gathered, pool, places, is_coded, constants)
        if is_checked:
            found = twin if values is None else np.where(is_coded, values, twin)
            found = found if stored.dtype.kind == "c" else found.real
            if not np.array_equal(found.astype(stored.dtype), stored, equal_nan=True):
                refuse(self._tracker, _NOT_A_MOVE)
        return values

    def _pool_up_to(self, place: int) -> Array:
        """Joined only on demand, since a callback adds floats between one decoding and the next."""
        if place >= len(self._pool):
            parts = [self._pool, *self._recent] if len(self._pool) else self._recent
            self._pool, self._recent = joined(self._tracker, parts), []
        return self._pool

    def _require_constant(self, result: Any, twin: Any) -> None:
        """Whatever is neither a float nor an integer must not depend on the active values."""
        if not isinstance(twin, (*TABLES, pd.Index, pd.api.extensions.ExtensionArray)):
            pair = (pd.Series(np.ravel(np.asarray(x, object))) for x in (result, twin))
            is_same = result is twin or is_numeric(np.asarray(result)) or pd.Series.equals(*pair)
        elif result is twin:
            cells = np.ravel(np.asarray(twin, object))
            floats = [x for x in cells if isinstance(x, float)] if _may_hold_floats(cells) else []
            is_same = not np.any(_places(floats) >= 0)
        else:
            is_same = result.equals(twin)
        if not is_same:
            refuse(self._tracker, "keeping floats as labels, as text or in an extension array")


def _may_hold_floats(cells: Array) -> bool:
    return pd.api.types.infer_dtype(cells.ravel()) not in ("string", "empty")


def _map_cells(function: Any, *arrays: Array) -> Array:
    """``np.frompyfunc`` would do, but takes floating-point flags that it finds for its own."""
    result = np.empty(arrays[0].shape, object)
    for index in np.ndindex(result.shape):
        result[index] = function(*(array[index] for array in arrays))
    return result
