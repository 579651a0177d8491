"""Functions that are copied into the generated modules that call them.

Each may refer only to ``np``, the built-ins, the primitives and the others here.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from adcompiler_rules.primitives import matmul_times, times, unbroadcast


def divide(a: Any, b: Any) -> Any:
    """a / b, which is infinite or NaN where Python would raise."""
    return a / b if b else np.divide(a, b).item()


def over(a: Any, b: Any) -> Any:
    """a / b, where an exact zero wins over an infinity or a NaN."""
    return times(a, np.divide(1, b))


def quotient(a: Any, b: Any) -> Any:
    """a / b for numbers, which never raises, and where a zero wins over an infinity or a NaN."""
    ratio = a / b if b else np.nan
    return ratio if ratio == ratio else times(a, np.divide(1, b))


def power(a: Any, b: Any) -> Any:
    """a ** b, which is infinite or NaN where Python would raise or leave the reals."""
    try:
        result = a**b
    except ArithmeticError:
        return np.power(a * 1.0, b).item()
    return np.nan if type(result) is complex and type(a + b) is not complex else result


def or_nan(function: Callable[..., Any], *args: Any) -> Any:
    """function(*args), or NaN outside its domain."""
    try:
        return function(*args)
    except (ArithmeticError, ValueError):
        return np.nan


def spread(value: Any, shape: tuple[int, ...]) -> Any:
    """A quick np.broadcast_to for a NumPy scalar."""
    return np.ndarray(shape, value.dtype, value, 0, (0,) * len(shape))


def stretched(array: Any, shape: tuple[int, ...]) -> Any:
    """A quick np.broadcast_to for an array that often has the shape already."""
    return array if array.shape == shape else np.broadcast_to(array, shape)


def fitted(d: Any, shape: tuple[int, ...]) -> Any:
    """d in this shape: summed along axes where that is 1, and repeated where its own is."""
    if d.shape == shape:
        return d
    return unbroadcast(np.broadcast_to(d, np.broadcast_shapes(d.shape, shape)), shape)


def add_at(vector: Any, index: Any, values: Any) -> None:
    """np.add.at, with the flat operands that let it take its fast path."""
    if np.shape(values) != index.shape:
        values = np.broadcast_to(values, index.shape)
    np.add.at(vector, index.ravel(), np.ravel(values))


def add_points_at(array: Any, key: tuple[Any, ...], values: Any) -> None:
    """np.add.at for a valid index of every axis, as the one index that its fast path takes."""
    # For few points, flattening the key costs more than it saves.
    if max(map(np.size, key)) < 200 or not array.flags.c_contiguous:
        np.add.at(array, key, values)
        return
    flat: Any = 0
    for index, extent in zip(key, array.shape, strict=True):
        flat = flat * extent + (index + extent * (index < 0) if np.any(index < 0) else index)
    add_at(array.reshape(-1), flat, values)


def add_rows_at(matrix: Any, index: Any, rows: Any) -> None:
    """np.add.at, which is many times as quick on the columns of a narrow matrix as on its rows."""
    # A call for each column repays itself only on many short rows.
    if index.size < 200 or not 0 < matrix.shape[1] <= 32 or np.may_share_memory(matrix, rows):
        np.add.at(matrix, index, rows)
        return
    rows = np.broadcast_to(rows, (*index.shape, matrix.shape[1])).reshape(index.size, -1)
    for column in range(matrix.shape[1]):
        np.add.at(matrix[:, column], index.ravel(), rows[:, column])


def outer_sum(pairs: Any) -> Any:
    """The sum of the outer products of pairs of vectors."""
    columns, rows = map(np.array, zip(*pairs, strict=True))
    return matmul_times(columns.T, rows)
