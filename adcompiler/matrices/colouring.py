"""Group the columns of a sparse matrix so that no two in a group have an entry in one row."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

_LONGEST_BAND = 64


def colours_of(pattern: Any) -> NDArray[np.intp]:
    """A colour for each column of a CSR pattern with sorted indices, numbered from 0."""
    period = _period(pattern)
    return _greedy(pattern) if period is None else np.arange(pattern.shape[1]) % period


def _period(pattern: Any) -> int | None:
    """Bands and stencils can be coloured in rotation, which needs no loop over the columns."""
    lengths = np.diff(pattern.indptr)
    if (longest := int(lengths.max(initial=1))) > _LONGEST_BAND:
        return None
    rows, columns = np.repeat(np.arange(len(lengths)), lengths), pattern.indices
    is_gap = np.zeros(pattern.shape[1], bool)
    for shift in range(1, longest):
        is_gap[(columns[shift:] - columns[:-shift])[rows[shift:] == rows[:-shift]]] = True
    periods = range(longest, longest * 3 // 2 + 2)
    return next((period for period in periods if not is_gap[::period].any()), None)


def _greedy(pattern: Any) -> NDArray[np.intp]:
    """Each column, the fullest first, takes the lowest colour that none of its rows has yet."""
    by_column = pattern.tocsc()
    starts, rows = by_column.indptr.tolist(), by_column.indices.tolist()
    taken = [0] * pattern.shape[0]  # The colours in each row, as bits.
    colours = np.zeros(pattern.shape[1], np.intp)
    for column in np.argsort(-np.diff(by_column.indptr), kind="stable").tolist():
        own, used = rows[starts[column] : starts[column + 1]], 0
        for row in own:
            used |= taken[row]
        free = ~used & (used + 1)
        for row in own:
            taken[row] |= free
        colours[column] = free.bit_length() - 1
    return colours
