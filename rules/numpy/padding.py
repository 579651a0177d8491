"""``np.pad``, which extends one axis after another."""

from typing import Any

import numpy as np

from adcompiler_rules.helpers import along, as_array, as_tuple, cast
from adcompiler_rules.numpy.calculus import spread_along
from adcompiler_rules.primitives import unsupported
from adcompiler_rules.registry import composite

COPYING = ("edge", "wrap", "reflect", "symmetric")
STATISTICS = ("maximum", "minimum", "mean", "median")


def pairs_by_axis(given: Any, ndim: int) -> list[Any]:
    """A ``(before, after)`` for each axis, from any of the short forms that ``pad`` takes."""
    if isinstance(given, dict):
        unsupported("the widths of the padding are a dict")
    if isinstance(given, np.ndarray):
        table = np.broadcast_to(given, (ndim, 2))
        return [(table[k, 0], table[k, 1]) for k in range(ndim)]
    rows = as_tuple(given)
    if any([isinstance(row, np.ndarray) for row in rows]):
        return pairs_by_axis(np.array(given), ndim)
    rows = rows if isinstance(rows[0], (tuple, list)) else (rows,)
    if len(rows) not in (1, ndim) or any([len(row) > 2 for row in rows]):
        raise ValueError("the padding does not fit the array's dimensions")
    return [(row[0], row[-1]) for row in (rows * ndim if len(rows) == 1 else rows)]


def framed(a: Any, widths: list[Any], values: Any) -> Any:
    inner = tuple([slice(widths[k][0], widths[k][0] + a.shape[k]) for k in range(a.ndim)])
    padded = np.empty(tuple([inner[k].stop + widths[k][1] for k in range(a.ndim)]), a.dtype)
    padded[inner] = a
    for axis, (before, after) in enumerate(pairs_by_axis(values, a.ndim)):
        padded[along(axis, slice(inner[axis].start))] = before
        padded[along(axis, slice(inner[axis].stop, None))] = after
    return padded


def with_copies(a: Any, axis: int, width: Any, mode: str, is_odd: bool) -> Any:
    n = a.shape[axis]
    positions = np.arange(-width[0], n + width[1])
    if mode == "edge":
        return a[along(axis, np.minimum(np.maximum(positions, 0), n - 1))]
    if mode == "wrap":
        return a[along(axis, positions % n)]
    period = 2 * n if mode == "symmetric" else max(2 * n - 2, 1)
    ahead = positions % period
    behind = (-1 - positions if mode == "symmetric" else -positions) % period
    mirrored = a[along(axis, np.minimum(ahead, behind))]
    if not is_odd:
        return mirrored
    # Two reflections about the two ends make a shift by twice their difference.
    first, last = a[along(axis, slice(1))], a[along(axis, slice(-1, None))]
    shifts = spread_along((positions // period).astype(a.dtype), axis, a.ndim)
    within = np.where(spread_along(behind < ahead, axis, a.ndim), 2 * last - mirrored, mirrored)
    return np.where(shifts == 0, within, within + 2 * shifts * (last - first))


def with_ramps(a: Any, axis: int, width: Any, ends: Any) -> Any:
    lanes = np.moveaxis(a, axis, 0)
    before = np.linspace(ends[0], lanes[0], width[0], endpoint=False, dtype=a.dtype)
    after = np.linspace(ends[1], lanes[-1], width[1], endpoint=False, dtype=a.dtype)
    sides = np.moveaxis(before, 0, axis), np.moveaxis(after[::-1], 0, axis)
    return np.concatenate([sides[0], a, sides[1]], axis=axis)


def with_statistics(a: Any, axis: int, width: Any, mode: str, lengths: Any) -> Any:
    statistic: Any = (np.max, np.min, np.mean, np.median)[STATISTICS.index(mode)]
    n = a.shape[axis]
    head = a[along(axis, slice(lengths[0]))]
    tail = a if lengths[1] is None else a[along(axis, slice(max(n - lengths[1], 0), None))]
    before = np.repeat(statistic(head, axis=axis, keepdims=True), width[0], axis)
    after = np.repeat(statistic(tail, axis=axis, keepdims=True), width[1], axis)
    return cast(np.concatenate([before, a, after], axis=axis), a.dtype)


def keyword_of(mode: Any) -> str:
    """The one keyword that a mode takes."""
    if mode in STATISTICS:
        return "stat_length"
    if mode in ("reflect", "symmetric"):
        return "reflect_type"
    return (
        "constant_values" if mode == "constant" else "end_values" if mode == "linear_ramp" else ""
    )


@composite(np.pad)
def pad(array: Any, pad_width: Any, mode: Any = "constant", **options: Any) -> Any:
    a = as_array(array)
    if mode not in ("constant", "empty", "linear_ramp", *COPYING, *STATISTICS):
        unsupported("the mode of padding is not one of NumPy's own")
    if a.dtype.kind not in "fc" and mode in ("linear_ramp", "mean", "median"):
        unsupported("the padding is rounded to integers")
    if any([name != keyword_of(mode) for name in options]):
        raise ValueError("unsupported keyword arguments for this mode of padding")
    setting = options.get(keyword_of(mode), None if mode in STATISTICS else 0)
    widths = pairs_by_axis(pad_width, a.ndim)
    for before, after in widths:
        if before < 0 or after < 0:
            raise ValueError("index can't contain negative values")
    if mode in ("constant", "empty"):
        return framed(a, widths, setting)
    for axis, width in enumerate(widths):
        if a.shape[axis] == 0 and width[0] + width[1] > 0:
            raise ValueError("only the mode 'constant' can extend an empty axis")
        if mode in COPYING:
            a = with_copies(a, axis, width, mode, setting == "odd")
        elif mode in STATISTICS:
            a = with_statistics(a, axis, width, mode, pairs_by_axis(setting, a.ndim)[axis])
        else:
            a = with_ramps(a, axis, width, pairs_by_axis(setting, a.ndim)[axis])
    return a
