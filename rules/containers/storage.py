"""Give an object that a library has just made the derivatives of the numbers in it."""

import operator
from typing import Any

import numpy as np

from adcompiler_rules.containers import Arguments, Keywords, Tracker

Array = np.ndarray[Any, Any]

_AGREEMENT = 1e-3  # Far above rounding, even in single precision.


def holds_floats(value: Any) -> bool:
    if isinstance(value, (np.ndarray, np.generic)):
        return bool(value.dtype.kind in "fc")
    return isinstance(value, (float, complex))


def restore(tracker: Tracker, storage: Array, values: Any, terms: Any = 0.0) -> None:
    """Write active ``values`` over the library's own, which they equal.

    If they do not, as with an option or a release that the rule does not know, that is refused.
    ``terms`` are the numbers that were added up, whose size bounds the rounding errors.
    """
    if storage.size == 0 or not holds_floats(storage) or not tracker.varies(values):
        return
    with np.errstate(all="ignore"):
        error = np.abs(storage - values).max()
        if error > 0 and error > _AGREEMENT * max(
            np.abs(storage).max(), np.abs(terms).max(initial=0)
        ):
            cause = "the library's result is not the one that its derivative rule expects"
            tracker.refuse(cause, "do this step with NumPy arrays")
    tracker.follow(operator.setitem, storage, ..., values)


def like(tracker: Tracker, result: Any, values: Any, terms: Any = 0.0) -> Any:
    """The library's number or array, with the derivatives of ``values``, which have its size."""
    if not holds_floats(result):
        return result
    storage = np.asarray(result)
    restore(tracker, storage, tracker.follow(np.reshape, values, storage.shape), terms)
    if isinstance(result, np.ndarray):
        return result
    return tracker.follow(type(result), tracker.follow(operator.getitem, storage, ()))


def as_text(tracker: Tracker, function: Any, args: Arguments, kwargs: Keywords) -> Any:
    """``__repr__`` or ``__str__``. The ledger must know that active numbers have become text."""
    return tracker.follow(str.format, "{!r}" if function.__name__ == "__repr__" else "{!s}", *args)


def joined(tracker: Tracker, vectors: list[Any]) -> Any:
    """Joined in pairs, so that the number of vectors never causes another compilation."""
    if len(vectors) < 2:
        return vectors[0] if vectors else np.zeros(0)
    half = len(vectors) // 2
    return tracker.follow(_join, joined(tracker, vectors[:half]), joined(tracker, vectors[half:]))


def _join(first: Array, second: Array) -> Array:
    return np.concatenate((first, second))
