"""Whether an array that a call writes may have a second name among its other arrays."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from itertools import combinations

from numpy.lib.array_utils import byte_bounds

from adcompiler.objects.memory import Array, may_overlap, overlaps_itself
from adcompiler_rules.arrays import is_device, module_of

_FEW = 12  # Addresses are slow to get, so this many arrays are quicker to compare in pairs.


def is_written_under_two_names(arrays: Sequence[tuple[Array, bool]]) -> bool:
    """Each array comes with whether it may be written."""
    if all(array.base is None and not is_device(array) for array, _ in arrays):
        owners = Counter(id(array) for array, _ in arrays)
        return any(written and owners[id(array)] > 1 for array, written in arrays)
    if any(written and overlaps_itself(array) for array, written in arrays):
        return True
    if len(arrays) <= _FEW:
        pairs = combinations(arrays, 2)
        return any((a[1] or b[1]) and may_overlap(a[0], b[0]) for a, b in pairs)
    on_host = [(*byte_bounds(x), written) for x, written in arrays if x.size and not is_device(x)]
    on_device = [
        (*module_of(x).byte_bounds(x), written) for x, written in arrays if x.size and is_device(x)
    ]
    return _spans_meet(on_host) or _spans_meet(on_device)


def _spans_meet(spans: Sequence[tuple[int, ...]]) -> bool:
    """Whether two of them meet, of which one is written. They are swept in order of address."""
    end = written_end = 0
    for start, stop, written in sorted(spans):
        if start < (end if written else written_end):
            return True
        end, written_end = max(end, stop), max(written_end, stop * written)
    return False
