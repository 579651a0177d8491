"""A sparse matrix as a list of entries, and the way back into any of SciPy's formats.

SciPy drops some entries whose value is zero, but such an entry still has a derivative. So a matrix
keeps SciPy's own storage, and the dropped entries travel with its ``data``. The LIL and DOK
formats, whose storage people edit directly, hold them as explicit zeros instead. Those are noted,
and left out of the copies from which SciPy makes results and counts entries.
"""

import bisect
import operator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from adcompiler_rules.containers import Tracker
from adcompiler_rules.containers.storage import Array, holds_floats, joined, like, restore

REMEDY = "convert the matrix with .toarray(), or build it from (values, (rows, columns))"
LISTED = "lil", "dok"  # These hold each float as an object.
_ADDED = "_added_zeros"  # The attribute with those that SciPy would not store, by position.


class Entries(NamedTuple):
    """Entries at one position add up. A vector is a matrix of one row."""

    rows: Array
    columns: Array
    values: Array

    def keys(self, width: int) -> Array:
        keys: Array = self.rows.astype(np.int64) * width + self.columns
        return keys

    def at(self, tracker: Tracker, places: Array) -> "Entries":
        values = tracker.follow(operator.getitem, self.values, places)
        return Entries(self.rows[places], self.columns[places], values)


class Incomplete(np.ndarray[Any, Any]):
    """The ``data`` of a matrix with dropped entries. A program may not compute on it."""

    dropped: Entries | None = None


def extents(matrix: Any) -> tuple[int, int]:
    height, width = (1, 1, *np.shape(matrix))[-2:]
    return height, width


def is_sparse(value: object) -> bool:
    return bool(sparse.issparse(value))


def sums(places: Array, values: Array, count: int) -> Array:
    totals = np.zeros(count, values.dtype)
    np.add.at(totals, places, values)
    return totals


def together(tracker: Tracker, *parts: Entries) -> Entries:
    rows, columns, values = zip(*parts, strict=True)
    return Entries(np.concatenate(rows), np.concatenate(columns), joined(tracker, list(values)))


def merged(tracker: Tracker, entries: Entries, width: int) -> Entries:
    """One entry for each position, row by row."""
    keys = entries.keys(width)
    if np.all(keys[1:] > keys[:-1]):
        return entries
    order = np.argsort(keys, kind="stable")
    is_first = np.diff(keys[order], prepend=-1) > 0
    places = np.empty_like(order)
    places[order] = np.cumsum(is_first) - 1
    first = order[is_first]
    values = tracker.follow(sums, places, entries.values, len(first))
    return Entries(entries.rows[first], entries.columns[first], values)


def find(keys: Array, wanted: Array) -> tuple[Array, Array]:
    """The place in ``keys`` of each wanted key, and whether it is there at all."""
    if len(keys) == 0:
        return np.zeros(len(wanted), np.intp), np.zeros(len(wanted), bool)
    order = None if np.all(keys[1:] > keys[:-1]) else np.argsort(keys, kind="stable")
    places = np.searchsorted(keys if order is None else keys[order], wanted)
    places = np.minimum(places, len(keys) - 1)
    places = places if order is None else order[places]
    return places, keys[places] == wanted


# Reading


def _slots(matrix: Any) -> tuple[Array, Array]:
    """The row and column of each number in the storage. A diagonal's padding lies outside."""
    if matrix.format == "coo":
        return matrix.row, matrix.col
    if matrix.format == "dia":
        columns = np.broadcast_to(np.arange(matrix.data.shape[1]), matrix.data.shape)
        return (columns - matrix.offsets[:, None]).ravel(), columns.ravel()
    major = np.repeat(np.arange(len(matrix.indptr) - 1), np.diff(matrix.indptr))
    minor = matrix.indices[: len(major)]
    if matrix.format == "bsr":
        down, across = np.indices(matrix.blocksize).reshape(2, -1)
        height, width = matrix.blocksize
        return (major[:, None] * height + down).ravel(), (minor[:, None] * width + across).ravel()
    return (minor, major) if matrix.format == "csc" else (major, minor)


def _is_inside(matrix: Any, rows: Array, columns: Array) -> Any:
    return (rows >= 0) & (rows < matrix.shape[0]) & (columns < matrix.shape[1])


def dropped_from(tracker: Tracker, data: Any) -> Entries | None:
    """A matrix can outlive the call in which its dropped entries were active."""
    dropped = data.dropped if isinstance(data, Incomplete) else None
    return dropped if dropped is not None and tracker.varies(dropped.values) else None


def entries_of(tracker: Tracker, matrix: Any) -> Entries:
    """The entries of a sparse matrix or of anything dense, but for zeros that are constant."""
    if not is_sparse(matrix):
        array = dense(tracker, matrix)
        rows, columns = np.indices(extents(array)).reshape(2, -1)
        entries = Entries(rows, columns, tracker.follow(np.ravel, array))
    elif len(matrix.shape) > 2:
        tracker.refuse("a sparse array has more than two axes", REMEDY)
    elif matrix.format in LISTED:
        entries = _listed_entries(tracker, matrix)
    else:
        rows, columns = _slots(matrix)
        values = tracker.follow(np.ravel, np.asarray(matrix.data))[: len(rows)]
        entries = Entries(rows, columns, values)
        if matrix.format == "dia":
            entries = entries.at(tracker, np.flatnonzero(_is_inside(matrix, rows, columns)))
        if (dropped := dropped_from(tracker, matrix.data)) is not None:
            entries = together(tracker, entries, dropped)
    if tracker.varies(entries.values) or entries.values.all():
        return entries
    return entries.at(tracker, np.flatnonzero(entries.values))


def dense(tracker: Tracker, value: Any) -> Array:
    """Anything dense as a plain array."""
    if isinstance(value, np.ndarray) and not isinstance(value, (Incomplete, np.ma.MaskedArray)):
        return np.asarray(value)
    array: Array = tracker.follow(np.asarray, value)
    return array


def densified(tracker: Tracker, entries: Entries, shape: tuple[int, int]) -> Array:
    flat: Array = tracker.follow(sums, entries.keys(shape[1]), entries.values, shape[0] * shape[1])
    return flat.reshape(shape)


def _listed_entries(tracker: Tracker, matrix: Any) -> Entries:
    if matrix.format == "dok":
        keys, values = list(matrix.keys()), list(matrix.values())
        positions = np.array(keys, np.intp).reshape(len(keys), len(matrix.shape)).T
        rows, columns = np.zeros_like(positions[0]), positions[-1]
        rows = positions[0] if len(positions) == 2 else rows
    else:
        rows = np.repeat(np.arange(matrix.shape[0]), [len(row) for row in matrix.rows])
        columns = np.array([j for row in matrix.rows for j in row], np.intp)
        values = [value for row in matrix.data for value in row]
    return Entries(rows, columns, tracker.follow(np.array, values, matrix.dtype))


def listed_item(matrix: Any, i: int, j: int) -> Any:
    """The very float that is stored there, or None."""
    if matrix.format == "dok":
        return matrix.get((i, j) if len(matrix.shape) == 2 else j, None)
    place = bisect.bisect_left(matrix.rows[i], j)
    return matrix.data[i][place] if matrix.rows[i][place : place + 1] == [j] else None


# Writing


def put(tracker: Tracker, matrix: Any, i: int, j: int, value: Any) -> None:
    """Store this very float in a LIL or DOK matrix, even if it is zero."""
    if value == 0 and listed_item(matrix, i, j) is None:
        vars(matrix).setdefault(_ADDED, {})[i, j] = value
    if matrix.format == "lil":
        place = bisect.bisect_left(matrix.rows[i], j)
        end = place + (matrix.rows[i][place : place + 1] == [j])
        matrix.rows[i][place:end], matrix.data[i][place:end] = [j], [value]
    elif isinstance(table := getattr(matrix, "_dict", None), dict):
        table[(i, j) if len(matrix.shape) == 2 else j] = value
    else:
        tracker.refuse("this release of SciPy stores a DOK matrix in an unknown way", REMEDY)


def as_items(tracker: Tracker, matrix: Any, values: Array) -> list[Any]:
    """The values as floats of the class that a LIL or DOK matrix stores."""
    values = tracker.follow(np.asarray, values, matrix.dtype)
    items: list[Any] = tracker.follow(np.ndarray.tolist if matrix.format == "lil" else list, values)
    return items


def filled(tracker: Tracker, result: Any, entries: Entries) -> Any:
    """What SciPy made from constants, sparse or not, with the derivatives of these entries."""
    if not is_sparse(result):
        return like(tracker, result, densified(tracker, entries, extents(result)), entries.values)
    if result.dtype.kind not in "fc" or not tracker.varies(entries.values):
        return result
    if len(result.shape) > 2:
        tracker.refuse("a sparse array has more than two axes", REMEDY)
    if result.format not in LISTED:
        _fill_data(tracker, result, entries)
        return result
    rows, columns, values = merged(tracker, entries, result.shape[-1])
    items = as_items(tracker, result, values)
    for i, j, item in zip(rows.tolist(), columns.tolist(), items, strict=True):
        put(tracker, result, i, j, item)
    return result


def _fill_data(tracker: Tracker, result: Any, entries: Entries) -> None:
    rows, columns = _slots(result)
    values, dropped = entries.values, None
    if not (np.array_equal(rows, entries.rows) and np.array_equal(columns, entries.columns)):
        if result.format in ("coo", "csr", "csc") and not result.has_canonical_format:
            if _has_duplicates(result, rows, columns):  # Which has which value would be unknown.
                _own_data(result).sum_duplicates()
                rows, columns = _slots(result)
        places, is_stored = _locate(result, rows, columns, entries)
        if not is_stored.all():
            dropped = entries.at(tracker, np.flatnonzero(~is_stored))
            dropped = merged(tracker, dropped, result.shape[-1])
        # The dropped entries add up in a spare place at the end.
        places = np.where(is_stored, places, len(rows))
        values = tracker.follow(sums, places, values, len(rows) + 1)[:-1]
    if not tracker.varies(result.data):  # Or else it is a view of the values.
        _store(tracker, result, rows, columns, values, entries.values)
    if dropped is not None:
        result.data = result.data.view(Incomplete)
        result.data.dropped = dropped


def _own_data(matrix: Any) -> Any:
    matrix.data = np.array(matrix.data)
    return matrix


def _has_duplicates(matrix: Any, rows: Array, columns: Array) -> bool:
    keys = np.sort(rows.astype(np.int64) * matrix.shape[-1] + columns)
    return bool(np.any(keys[1:] == keys[:-1]))


def _locate(matrix: Any, rows: Array, columns: Array, entries: Entries) -> tuple[Array, Array]:
    height, width = extents(matrix)
    if matrix.format == "csc":  # In the order of the storage, the keys need no sorting.
        wanted = entries.columns.astype(np.int64) * height + entries.rows
        return find(columns.astype(np.int64) * height + rows, wanted)
    keys = rows.astype(np.int64) * width + columns
    if matrix.format == "dia":
        keys = np.where(_is_inside(matrix, rows, columns), keys, -1)
    return find(keys, entries.keys(width))


def _store(
    tracker: Tracker, matrix: Any, rows: Array, columns: Array, values: Array, terms: Array
) -> None:
    matrix.data = np.array(matrix.data, order="C")
    if matrix.format == "dia":
        is_inside = _is_inside(matrix, rows, columns)
        values = tracker.follow(np.where, is_inside, values, matrix.data.ravel())
    if holds_floats(values):
        restore(tracker, matrix.data.reshape(-1)[: len(rows)], values, terms)


def has_added_zeros(value: Any) -> bool:
    return is_sparse(value) and _ADDED in vars(value)


def constant_copy(value: Any) -> Any:
    """SciPy sorts and sums the entries of its arguments in place, so it gets copies."""
    if type(value) in (list, tuple) and any(map(_holds_matrix, value)):
        return type(value)(map(constant_copy, value))
    if not is_sparse(value):
        return value
    copy = value.copy()
    for (i, j), zero in vars(value).get(_ADDED, {}).items():
        if listed_item(value, i, j) is zero:
            copy[(i, j)[-len(value.shape) :]] = 0
    if isinstance(getattr(copy, "data", None), Incomplete):
        copy.data = np.asarray(copy.data)
    return copy


def _holds_matrix(value: Any) -> bool:
    return any(map(is_sparse, value)) if type(value) in (list, tuple) else is_sparse(value)
