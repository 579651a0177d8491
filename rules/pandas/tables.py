"""Read and write the numbers in a Series or a DataFrame, both called a table here."""

import inspect
import operator
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from adcompiler_rules.containers import Arguments, Keywords, Tracker
from adcompiler_rules.containers.storage import Array, holds_floats, like, restore

TABLES = pd.Series, pd.DataFrame
POSITION = "_position_"  # The label of a column that numbers the rows.
REMEDY = "convert the pandas object with .to_numpy(float), and do this step with NumPy arrays"


def refuse(tracker: Tracker, what: str) -> NoReturn:
    tracker.refuse(f"{what} is not followed for differentiated values in pandas", REMEDY)


def blocks(tracker: Tracker, table: Any) -> list[tuple[Any, Any]]:
    """The arrays that hold the values, each with the key of its place in ``table.to_numpy()``.

    No public method gives the storage of several columns at once.
    """
    try:
        found = [(block.mgr_locs.as_array, block.values) for block in table._mgr.blocks]
    except AttributeError:
        refuse(tracker, "the storage of this release")
    if table.ndim == 1:
        return [(..., values) for _, values in found]
    return [((slice(None), columns), x.T if type(x) is np.ndarray else x) for columns, x in found]


def is_numeric(values: Any) -> bool:
    return type(values) is np.ndarray and values.dtype.kind in "biufc"


def holds_objects(values: Any) -> bool:
    return type(values) is np.ndarray and values.dtype == object


def columns(tracker: Tracker, table: Any) -> list[Any]:
    """The array that holds each column."""
    if table.ndim == 1:
        return [blocks(tracker, table)[0][1]]
    found: dict[int, Any] = {}
    for (_, places), values in blocks(tracker, table):
        is_matrix = type(values) is np.ndarray
        found |= {j: values[:, k] if is_matrix else values for k, j in enumerate(places)}
    return [found[j] for j in range(table.shape[1])]


def separate(tracker: Tracker, frame: Any, is_varied: Array) -> None:
    """Move constant columns out of the blocks that are about to be active, so they can be keys."""
    for (_, places), values in blocks(tracker, frame):
        if holds_floats(values) and is_varied[places].any() and not tracker.varies(values):
            for k in np.flatnonzero(~is_varied[places]):
                frame.isetitem(int(places[k]), values[:, k].copy())


def numbered(table: Any) -> Any:
    """A Series of the numbers of the rows, or the frame with those as one more column."""
    rows = np.arange(float(len(table)))
    return pd.Series(rows, table.index) if table.ndim == 1 else table.assign(**{POSITION: rows})


def options_of(function: Any, args: Arguments, kwargs: Keywords) -> Keywords:
    """The arguments after the first, by name."""
    if len(args) == 1:
        return kwargs
    names = [*inspect.signature(function).parameters][1:]
    return dict(zip(names, args[1:], strict=False)) | kwargs


def holdings(tracker: Tracker, value: Any) -> Any:
    """All of a value that can be active, which is quicker to search than labels and text."""
    table = value.obj if isinstance(value, _WRAPPERS) else value
    if isinstance(table, TABLES):
        return [x for _, x in blocks(tracker, table) if holds_floats(x) or holds_objects(x)]
    return None if isinstance(value, pd.Index) else value


def is_indexer(value: Any) -> bool:
    """Whether it is what ``table.loc`` or the like gives."""
    return isinstance(value, _INDEXERS)


_INDEXERS = tuple(type(getattr(pd.Series([0.0]), x)) for x in ("loc", "iloc", "at", "iat"))
_GROUPED = "DataFrameGroupBy SeriesGroupBy Resampler Rolling Expanding".split()
GROUPED = tuple(getattr(pd.api.typing, name) for name in _GROUPED)
_WRAPPERS = *_INDEXERS, *GROUPED


def numbers(tracker: Tracker, value: Any) -> Any:
    """A table as an array, with NaN in columns that are not numeric. Anything else as it is."""
    if not isinstance(value, TABLES):
        return np.asarray(value) if isinstance(value, pd.Index) else value
    parts = [(key, values) for key, values in blocks(tracker, value) if is_numeric(values)]
    if value.ndim == 1 and parts:
        return parts[0][1]
    if len(parts) == 1 and np.array_equal(parts[0][0][1], np.arange(value.shape[1])):
        return parts[0][1]
    array = np.full(value.shape, np.nan, np.result_type(np.float32, *(x for _, x in parts)))
    for key, values in parts:
        tracker.follow(operator.setitem, array, key, values)
    return array


def require_numeric(tracker: Tracker, *values: Any) -> None:
    for table in values:
        if isinstance(table, TABLES):
            for _, stored in blocks(tracker, table):
                if not is_numeric(stored):
                    refuse(tracker, f"arithmetic with a column of dtype {stored.dtype}")


def with_derivatives(tracker: Tracker, result: Any, values: Any, terms: Any = 0.0) -> Any:
    """What pandas has just computed, with the derivatives of ``values``."""
    if not isinstance(result, TABLES):
        return like(tracker, result, values, terms)
    require_numeric(tracker, result)
    if np.shape(values) != result.shape:
        refuse(tracker, "this alignment")
    for key, stored in blocks(tracker, result):
        if tracker.varies(stored) and not stored.flags.writeable:
            continue
        restore(tracker, stored, tracker.follow(operator.getitem, values, key), terms)
    return result


def apart(value: Any) -> Any:
    """A table with the same memory. pandas may regroup its columns, which would copy them."""
    if is_indexer(value):
        return same_indexer(value, apart(value.obj))
    if type(value) in (list, tuple) and value and isinstance(value[0], TABLES):
        return type(value)(map(apart, value))
    return value.copy(deep=False) if isinstance(value, pd.DataFrame) else value


def same_indexer(indexer: Any, table: Any) -> Any:
    found = getattr(table, indexer.name)
    return found if getattr(indexer, "axis", None) is None else found(axis=indexer.axis)


def plain_numbers(tracker: Tracker, value: Any) -> Array:
    """The floats of a result as constants, with NaN for everything else."""
    if not isinstance(value, TABLES):
        return np.array(value)
    parts = [(key, values) for key, values in blocks(tracker, value) if holds_floats(values)]
    array = np.full(value.shape, np.nan, np.result_type(float, *(x for _, x in parts)))
    for key, values in parts:
        array[key] = values
    return array
