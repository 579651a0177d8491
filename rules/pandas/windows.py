"""Statistics of windows, which are runs of a vector. Columns, groups and bins are windows too.

Windows of one length are gathered into the rows of a matrix, and NumPy's own function is applied
along them, so its rules and its conventions at ties hold. For ``rolling(500)`` that matrix would be
500 times the data. So where windows overlap much, sums go by doubling, and order statistics look up
their places on constants.
"""

import operator
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from adcompiler_rules.containers import Keywords, Tracker
from adcompiler_rules.containers.storage import Array, joined
from adcompiler_rules.registry import linear

_OVERLAP = 4  # In how many windows a value may lie, on average, for them to be gathered.
_CHUNK = 2**18  # How many values are gathered at a time to be ranked.


class Windows(NamedTuple):
    """Window k is ``values[order[starts[k] : starts[k] + lengths[k]]]``."""

    order: Array
    starts: Array
    lengths: Array

    @classmethod
    def of_rows(cls, count: int, length: int) -> "Windows":
        """The rows of a raveled matrix."""
        return cls(np.arange(count * length), np.arange(count) * length, np.full(count, length))

    def at(self, places: Array) -> "Windows":
        return Windows(self.order, self.starts[places], self.lengths[places])

    def keeping(self, is_kept: Array) -> "Windows":
        if is_kept.all():
            return self
        is_kept = is_kept[self.order]
        before = np.append(0, np.cumsum(is_kept))
        starts = before[self.starts]
        return Windows(self.order[is_kept], starts, before[self.starts + self.lengths] - starts)

    def batches(self, size: float = np.inf) -> Iterator[tuple[Array, Array]]:
        """Sets of windows of one length, each with the matrix of their members."""
        by_length = np.argsort(self.lengths, kind="stable")
        for alike in np.split(by_length, np.flatnonzero(np.diff(self.lengths[by_length])) + 1):
            length = self.lengths[alike[0]]
            for chosen in np.array_split(alike, min(len(alike) * length // size + 1, len(alike))):
                yield chosen, self.order[self.starts[chosen, None] + np.arange(length)]


# Statistics of the rows of a matrix


def _moments(rows: Array, order: int) -> Any:
    centred = rows - np.mean(rows, axis=1, keepdims=True)
    spread = np.mean(centred * centred, axis=1)
    return np.mean(centred**order, axis=1) / np.where(spread == 0, 1, spread) ** (order / 2)


def _skew(rows: Array, ddof: int) -> Any:
    n = rows.shape[1]
    return _moments(rows, 3) * np.sqrt(n * (n - 1)) / (n - 2)


def _kurt(rows: Array, ddof: int) -> Any:
    n = rows.shape[1]
    return ((n + 1) * _moments(rows, 4) - 3 * (n - 1)) * (n - 1) / ((n - 2) * (n - 3))


_OF_ROWS = {
    "sum": lambda rows, ddof: np.sum(rows, axis=1),
    "mean": lambda rows, ddof: np.mean(rows, axis=1),
    "prod": lambda rows, ddof: np.prod(rows, axis=1),
    "min": lambda rows, ddof: np.min(rows, axis=1),
    "max": lambda rows, ddof: np.max(rows, axis=1),
    "var": lambda rows, ddof: np.var(rows, axis=1, ddof=ddof),
    "std": lambda rows, ddof: np.std(rows, axis=1, ddof=ddof),
    "sem": lambda rows, ddof: np.std(rows, axis=1, ddof=ddof),  # It is scaled afterwards.
    "skew": _skew,
    "kurt": _kurt,
}
_OF_ROWS |= {"product": _OF_ROWS["prod"], "kurtosis": _kurt}
_QUANTILES = {"min": 0.0, "median": 0.5, "max": 1.0}
STATISTICS = {*_OF_ROWS, *_QUANTILES, "quantile"}

SCANS = {
    "cumsum": lambda rows, _: np.cumsum(rows, axis=1),
    "cumprod": lambda rows, _: np.cumprod(rows, axis=1),
    "cummax": lambda rows, _: np.maximum.accumulate(rows, axis=1),
    "cummin": lambda rows, _: np.minimum.accumulate(rows, axis=1),
}


def _of_batch(function: Any, values: Array, members: Array, ddof: int) -> Array:
    return np.ravel(function(values[members], ddof))


def _placed(known: Array, places: Array, values: Array) -> Array:
    result = known.copy()
    result[places] = values
    return result


def statistic(
    tracker: Tracker, name: str, values: Array, windows: Windows, known: Array, options: Keywords
) -> Array:
    """The statistic of each window, which pandas has found to be ``known``, with derivatives.

    Missing values are left out. Where pandas does otherwise its result is NaN, and stays so.
    """
    windows = windows.keeping(~np.isnan(values))
    known = np.array(known, np.result_type(known, values))
    wanted = np.flatnonzero(~np.isnan(known) & (windows.lengths > 0))
    if not len(wanted):
        return known
    windows, ddof = windows.at(wanted), options.get("ddof", 1)
    is_overlapping = windows.lengths.sum() > _OVERLAP * len(windows.order)
    if name not in _OF_ROWS or (is_overlapping and name in _QUANTILES):
        level: Any = _QUANTILES.get(name, options.get("q", 0.5))
        levels = np.resize(level, len(known))[wanted]
        method = options.get("interpolation", "linear")
        found = _quantiles(tracker, values, windows, levels, method, known[wanted])
    elif is_overlapping and name in ("sum", "mean", "var", "std"):
        found = _from_sums(tracker, name, values, windows, known[wanted], ddof)
    else:
        chosen, members = zip(*windows.batches(), strict=True)
        parts = [tracker.follow(_of_batch, _OF_ROWS[name], values, x, ddof) for x in members]
        wanted, found = wanted[np.concatenate(chosen)], joined(tracker, parts)
    if name == "sem":  # pandas' releases and kinds of window divide by different counts.
        found = tracker.follow(operator.mul, found, known[wanted] / np.where(found == 0, 1, found))
    result: Array = tracker.follow(_placed, known, wanted, found)
    return result


def scan(tracker: Tracker, name: str, values: Array, windows: Windows) -> Array:
    """``cumsum`` or the like within windows that do not overlap. A missing value stays NaN."""
    windows = windows.keeping(~np.isnan(values))
    windows, missing = windows.at(windows.lengths > 0), np.full(len(values), np.nan, values.dtype)
    if not len(windows.starts):
        return missing
    members = [x for _, x in windows.batches()]
    parts = [tracker.follow(_of_batch, SCANS[name], values, x, 0) for x in members]
    places = np.concatenate([x.ravel() for x in members])
    result: Array = tracker.follow(_placed, missing, places, joined(tracker, parts))
    return result


# Order statistics


def between(values: Array, low: Array, high: Array, share: Array) -> Array:
    """With a share of 0, the higher value does not count even if it is infinite."""
    return np.where(share == 0, values[low], values[low] + share * (values[high] - values[low]))


def _quantiles(
    tracker: Tracker, values: Array, windows: Windows, levels: Array, method: str, known: Array
) -> Any:
    rank = levels * (windows.lengths - 1)
    ranks = np.stack([np.floor(rank), np.ceil(rank)], axis=1).astype(np.intp)
    places = np.empty_like(ranks)
    for chosen, members in windows.batches(_CHUNK):
        ranked = np.argpartition(values[members], np.unique(ranks[chosen]), axis=1)
        places[chosen] = np.take_along_axis(
            members, np.take_along_axis(ranked, ranks[chosen], 1), 1
        )
    low, high = places.T.copy()
    share = rank - ranks[:, 0]
    if method != "linear":
        share = (share > 0) * (0.5 if method == "midpoint" else 1.0 * (known != values[low]))
    return tracker.follow(between, values, low, high, share)


# Sums over windows that overlap


def window_sums(values: Array, starts: Array, lengths: Array) -> Array:
    """Each window is cut into runs of 1, 2, 4, ... values, by the bits of its length.

    Differences of a cumulative sum would lose the small terms that follow large ones.
    """
    sums, runs = np.zeros(len(starts), values.dtype), values
    for width in _widths(lengths):
        chosen, places = _runs(starts, lengths, width)
        sums[chosen] += runs[places]
        runs = runs[:-width] + runs[width:]
    return sums


def spread_sums(sums: Array, starts: Array, lengths: Array, size: int) -> Array:
    """The transpose of ``window_sums``: for each value, the sum over the windows that hold it."""
    runs = np.zeros(size, sums.dtype)
    for width in _widths(lengths)[::-1]:
        runs[width:] += runs[:-width].copy()
        chosen, places = _runs(starts, lengths, width)
        np.add.at(runs, places, sums[chosen])
    return runs


def _widths(lengths: Array) -> list[int]:
    return [2**k for k in range(int(lengths.max(initial=0)).bit_length())]


def _runs(starts: Array, lengths: Array, width: int) -> tuple[Array, Array]:
    chosen = np.flatnonzero(lengths & width)
    return chosen, starts[chosen] + (lengths[chosen] & (width - 1))


def _like_first(values: Array, *_: Any) -> Array:
    return values.copy()


@linear(window_sums, result=_like_first)
def window_sums_transpose(d: Any, values: Any, starts: Any, lengths: Any) -> Any:
    return spread_sums(d, starts, lengths, len(values))


@linear(spread_sums, result=_like_first)
def spread_sums_transpose(d: Any, sums: Any, starts: Any, lengths: Any, size: Any) -> Any:
    return window_sums(d, starts, lengths)


def _variance_change(values: Array, base: Array, starts: Array, lengths: Array, ddof: int) -> Any:
    """The variance of ``values`` less that of the equal constants ``base``, exactly.

    Its value is zero, so nothing cancels as it would in a difference of mean squares.
    """
    step = values - base
    moved, total = window_sums(step, starts, lengths), window_sums(base, starts, lengths)
    squares = window_sums(step * (2 * base + step), starts, lengths)
    return (squares - moved * (2 * total + moved) / lengths) / (lengths - ddof)


def _deviation(known: Array, change: Array) -> Array:
    """At zero it has a kink, where the derivative is zero."""
    return np.where(known == 0, 0, np.sqrt(known * known + change))


def _from_sums(
    tracker: Tracker, name: str, values: Array, windows: Windows, known: Array, ddof: int
) -> Any:
    follow, (order, starts, lengths) = tracker.follow, windows
    values = follow(operator.getitem, values, order)
    if name in ("sum", "mean"):
        sums = follow(window_sums, values, starts, lengths)
        return sums if name == "sum" else follow(operator.truediv, sums, lengths)
    change = follow(_variance_change, values, values.copy(), starts, lengths, ddof)
    return follow(operator.add if name == "var" else _deviation, known, change)
