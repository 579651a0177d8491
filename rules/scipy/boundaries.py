"""How filters extend an array past its ends, and the transpose of that."""

from typing import Any

import numpy as np

from adcompiler_rules.helpers import along, conj, with_extent
from adcompiler_rules.primitives import times

CONSTANT = ("constant", "grid-constant")


def source_of(places: Any, n: int, mode: str) -> Any:
    """The element that stands at each place of an axis of n. The modes are those of ndimage."""
    if mode == "nearest":
        return np.clip(places, 0, n - 1)
    if mode in ("wrap", "grid-wrap"):
        return places % max(n, 1)
    if mode in ("reflect", "grid-mirror"):
        return np.minimum(places % max(2 * n, 1), (-1 - places) % max(2 * n, 1))
    if mode != "mirror":
        raise RuntimeError("boundary mode not supported")
    return np.minimum(places % max(2 * n - 2, 1), -places % max(2 * n - 2, 1))


def extended(x: Any, axis: int, before: int, after: int, mode: str, fill: Any = 0) -> Any:
    n = x.shape[axis]
    if mode not in CONSTANT and n > 0:
        return x[along(axis, source_of(np.arange(-before, n + after), n, mode))]
    padded = np.full(with_extent(x.shape, axis, before + n + after), fill, x.dtype)
    padded[along(axis, slice(before, before + n))] = x
    return padded


def folded(d: Any, axis: int, before: int, after: int, mode: str) -> tuple[Any, Any]:
    """The cotangents of the array and of the fill, from that of the extended array."""
    n = d.shape[axis] - before - after
    outside = np.concatenate([np.arange(-before, 0), np.arange(n, n + after)])
    inside, margin = d[along(axis, slice(before, before + n))], d[along(axis, outside + before)]
    if mode in CONSTANT:
        return inside, np.sum(margin)
    inside = inside.copy()
    if n > 0:
        np.add.at(inside, along(axis, source_of(outside, n, mode)), margin)
    return inside, 0.0


def extended_all(x: Any, margins: Any, mode: str, fill: Any = 0) -> Any:
    for axis, (before, after) in enumerate(margins):
        x = extended(x, axis, before, after, mode, fill)
    return x


def folded_all(d: Any, margins: Any, mode: str) -> tuple[Any, Any]:
    d_fill = 0.0
    for axis, (before, after) in enumerate(margins):
        d, part = folded(d, axis, before, after, mode)
        d_fill = d_fill + part
    return d, d_fill


def lagged_products(long: Any, short: Any, lags: tuple[int, ...]) -> Any:
    """For each offset below ``lags``, the sum of ``long`` from there on times ``conj(short)``."""
    sums, short = np.zeros(lags, np.result_type(long, short)), conj(short)
    for count in range(sums.size):
        offsets: list[int] = []
        rest = count
        for extent in lags[::-1]:
            offsets, rest = [rest % extent, *offsets], rest // extent
        window = tuple([slice(k, k + short.shape[axis]) for axis, k in enumerate(offsets)])
        sums[tuple(offsets)] = np.sum(times(long[window], short))
    return sums
