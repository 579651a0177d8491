"""Operations that only move entries. Run on position codes, each shows where every entry goes."""

import operator
from typing import Any

import numpy as np
from scipy import sparse

from adcompiler_rules.containers import Arguments, Keywords, Tracker
from adcompiler_rules.containers.storage import Array, holds_floats, joined, like
from adcompiler_rules.scipy.sparse.entries import (
    LISTED,
    REMEDY,
    Entries,
    as_items,
    constant_copy,
    dense,
    entries_of,
    extents,
    filled,
    is_sparse,
    listed_item,
    merged,
    put,
)

_SMALL_BLOCK = 1024


class Codes:
    """The float at position k has the code k + 1/2, so no integer is taken for one."""

    def __init__(self, tracker: Tracker) -> None:
        self._tracker, self._parts, self._count = tracker, list[Array](), 0

    def _new(self, values: Array) -> Array:
        self._parts.append(values)
        self._count += len(values)
        return np.arange(self._count - len(values), self._count) + 0.5

    def encode(self, value: Any) -> Any:
        tracker = self._tracker
        if is_sparse(value) and value.dtype == bool:  # It may be a mask.
            return value.copy()
        if is_sparse(value):
            rows, columns, values = merged(tracker, entries_of(tracker, value), value.shape[-1])
            kind = sparse.csr_array if isinstance(value, sparse.sparray) else sparse.csr_matrix
            starts = np.searchsorted(rows, np.arange(extents(value)[0] + 1))
            return kind((self._new(values), columns.copy(), starts), shape=value.shape)
        if type(value) in (list, tuple) and not (value and all(map(np.isscalar, value))):
            return type(value)(map(self.encode, value))
        if isinstance(value, np.ndarray) and value.dtype.hasobject:
            return self.encode(value.tolist())
        if not (tracker.varies(value) or holds_floats(np.asarray(value))):
            return value
        array = dense(tracker, value)
        codes = self._new(tracker.follow(np.ravel, array)).reshape(array.shape)
        return (codes if tracker.varies(array) else np.where(array == 0, 0.0, codes))[()]

    def decode(self, codes: Any) -> Array:
        codes = np.ravel(np.asarray(codes, float))
        places = codes.astype(np.intp)
        is_own = places == codes
        places[is_own] = self._count + np.arange(np.count_nonzero(is_own))
        pool = joined(self._tracker, self._parts + [codes[is_own]] * bool(is_own.any()))
        values: Array = self._tracker.follow(operator.getitem, pool, places)
        return values

    def entries(self, coded: Any) -> Entries:
        rows, columns, codes = entries_of(self._tracker, coded)
        return Entries(rows, columns, self.decode(codes))


def run_coded(tracker: Tracker, function: Any, args: Arguments, kwargs: Keywords) -> Any:
    """The codes, the coded arguments and the coded result. A method is that of the CSR format."""
    codes = Codes(tracker)
    coded = [codes.encode(arg) for arg in args]
    options = {
        name: codes.encode(x) for name, x in kwargs.items() if name not in ("dtype", "format")
    }
    if "." in function.__qualname__:
        function = getattr(type(coded[0]), function.__name__, function)
    result = function(*coded, **options)
    if getattr(result, "dtype", float) not in (float, int):
        tracker.refuse(f"{function.__name__} changes the dtype", "pass dtype as a keyword")
    return codes, coded, result


def moved(tracker: Tracker, function: Any, args: Arguments, kwargs: Keywords) -> Any:
    result = function(*constant_copy(args), **kwargs)
    codes, _, coded = run_coded(tracker, function, args, kwargs)
    if is_sparse(result):
        return filled(tracker, result, codes.entries(coded))
    return like(tracker, result, codes.decode(coded))


def changed(tracker: Tracker, function: Any, args: Arguments, kwargs: Keywords) -> None:
    """A method that moves numbers into the matrix."""
    codes, coded, _ = run_coded(tracker, function, args, kwargs)
    change_to(tracker, codes.entries(coded[0]), function, args, kwargs)


def change_to(
    tracker: Tracker, entries: Entries, function: Any, args: Arguments, kwargs: Keywords
) -> None:
    """Call a method that changes the matrix in place, into one with these entries."""
    matrix, (copy, *rest) = args[0], constant_copy(args)
    function(copy, *rest, **kwargs)
    filled(tracker, copy, entries)
    is_plain = matrix.format not in LISTED and type(matrix.data) is type(copy.data) is np.ndarray
    if is_plain and has_same_slots(matrix, copy):  # Other objects may be views of its data.
        tracker.follow(operator.setitem, matrix.data, ..., copy.data)
        copy.data = matrix.data
    matrix.__dict__ = vars(copy)


def has_same_slots(matrix: Any, other: Any) -> bool:
    names = [x for x in ("indices", "indptr", "offsets", "row", "col") if hasattr(matrix, x)]
    same = all(np.array_equal(getattr(matrix, x), getattr(other, x)) for x in names)
    return same and matrix.data.shape == other.data.shape


# Indexing. Assembly reads and writes a few entries at a time, which must not cost a pass over all.


def _position(matrix: Any, key: Any) -> tuple[int, int] | None:
    if type(key) is tuple and len(key) == len(matrix.shape) == 2:
        if all(isinstance(k, (int, np.integer)) for k in key):
            return range(matrix.shape[0])[key[0]], range(matrix.shape[1])[key[1]]
    return None


def _block(matrix: Any, key: Any) -> tuple[Array, Array]:
    """The row and the column of each element that the key selects."""
    height, width = matrix.shape
    rows = np.broadcast_to(np.arange(height)[:, None], matrix.shape)[key]
    return rows, np.broadcast_to(np.arange(width), matrix.shape)[key]


def _slot(matrix: Any, key: Any) -> int | None:
    """Where a compressed matrix stores one element, if it does so exactly once."""
    if matrix.format not in ("csr", "csc") or type(matrix.data) is not np.ndarray:
        return None
    if (position := _position(matrix, key)) is None:
        return None
    major, minor = position if matrix.format == "csr" else position[::-1]
    start, stop = matrix.indptr[major : major + 2]
    (found,) = np.nonzero(matrix.indices[start:stop] == minor)
    return int(start + found[0]) if len(found) == 1 else None


def _is_listed(matrix: Any, key: Any) -> bool:
    is_plain_key = not any(map(is_sparse, key if type(key) is tuple else (key,)))
    return matrix.format in LISTED and len(matrix.shape) == 2 and is_plain_key


def get_items(tracker: Tracker, function: Any, args: Arguments, kwargs: Keywords) -> Any:
    matrix, key = args
    if (slot := _slot(matrix, key)) is not None:
        return tracker.follow(operator.getitem, matrix.data, slot)
    if _is_listed(matrix, key):
        result = function(matrix, key)
        if (position := _position(matrix, key)) is not None:
            item = listed_item(matrix, *position)
            return result if item is None else tracker.follow(matrix.dtype.type, item)
        if getattr(result, "format", None) == matrix.format:
            if np.prod(result.shape) <= _SMALL_BLOCK:
                rows, columns = (x.ravel().tolist() for x in _block(matrix, key))
                for k, position in enumerate(zip(rows, columns, strict=True)):
                    if tracker.varies(item := listed_item(matrix, *position)):
                        i, j = divmod(k, result.shape[-1])
                        put(tracker, result, i, j, item)
                return result
    return moved(tracker, function, args, kwargs) if tracker.varies(matrix) else function(*args)


def set_items(tracker: Tracker, function: Any, args: Arguments, kwargs: Keywords) -> None:
    matrix, key, value = args
    if np.isscalar(value) and (slot := _slot(matrix, key)) is not None:
        tracker.follow(operator.setitem, matrix.data, slot, value)
    elif not _is_listed(matrix, key):
        if tracker.varies(value, matrix):
            changed(tracker, function, args, kwargs)
        else:
            function(*args)
    else:
        function(matrix, key, constant_copy(value))  # The other floats stay the objects they are.
        if matrix.dtype.kind in "fc" and tracker.varies(value):
            _put_items(tracker, matrix, key, value)


def _put_items(tracker: Tracker, matrix: Any, key: Any, value: Any) -> None:
    if np.isscalar(value) and (position := _position(matrix, key)) is not None:
        item = tracker.follow(_as_item, value, matrix.dtype.type, matrix.format == "lil")
        put(tracker, matrix, *position, item)
        return
    codes, (rows, columns) = Codes(tracker), _block(matrix, key)
    coded = codes.encode(value)
    coded = coded.toarray() if is_sparse(coded) else np.asarray(coded)
    if coded.size != rows.size:
        coded = np.broadcast_to(coded, rows.shape)
    elif coded.squeeze().shape != rows.squeeze().shape:
        tracker.refuse("the value has another shape than the entries it is assigned to", REMEDY)
    positions = zip(rows.ravel().tolist(), columns.ravel().tolist(), strict=True)
    last = dict(zip(positions, coded.ravel().tolist(), strict=True))
    last = {position: code for position, code in last.items() if code % 1}
    items = as_items(tracker, matrix, codes.decode(list(last.values())))
    for position, item in zip(last, items, strict=True):
        put(tracker, matrix, *position, item)


def _as_item(value: Any, kind: Any, as_python: bool) -> Any:
    return kind(value).item() if as_python else kind(value)
