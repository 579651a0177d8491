"""What the kinds of interpolant have in common."""

from typing import Any

import numpy as np

from adcompiler_rules.containers import Tracker
from adcompiler_rules.containers.storage import restore
from adcompiler_rules.primitives import unsupported


def stored(interpolant: Any, name: str) -> Any:
    """Recent releases keep an array in a delegate, or behind a property that converts it."""
    interpolant, private = getattr(interpolant, "_delegate_to", interpolant), "_" + name
    return getattr(interpolant, private if hasattr(interpolant, private) else name)


def refill(tracker: Tracker, storage: Any, values: Any) -> None:
    """The start of an array that SciPy has made, unless it kept the active array it was given."""
    if tracker.varies(values) and not tracker.varies(storage):
        restore(tracker, storage[: len(values)], values)


def as_points(x: Any) -> Any:
    """A number stays one, which is quicker in a loop than an array of rank 0."""
    if np.iscomplexobj(x):
        unsupported("the points are complex")
    if isinstance(x, (int, float, np.generic)):
        return np.float64(x)
    points = np.asarray(x, np.float64)
    return points[()] if points.ndim == 0 else points


def column(vector: Any, rank: int) -> Any:
    """With ``rank`` more axes at the end, to broadcast against values that are arrays."""
    return vector if rank == 0 or np.ndim(vector) == 0 else vector[(..., *[None] * rank)]


def is_periodic(extrapolate: Any) -> bool:
    return isinstance(extrapolate, str) and extrapolate == "periodic"


def wrapped(x: Any, start: Any, stop: Any) -> Any:
    return start + (x - start) % (stop - start)


def within(values: Any, x: Any, start: Any, stop: Any, elsewhere: Any) -> Any:
    is_outside = column((x < start) | (x > stop), np.ndim(values) - np.ndim(x))
    return np.where(is_outside, elsewhere, values)


def placed(values: Any, rank: int, axis: Any) -> Any:
    """Move the ``rank`` leading axes, which are those of the points, to ``axis``."""
    values = np.asarray(values)
    if rank in (0, values.ndim):
        return values
    return np.moveaxis(values, tuple(range(rank)), tuple(range(axis, axis + rank)))


def integral(primitive: Any, a: Any, b: Any, start: Any, stop: Any, repeats: bool) -> Any:
    """From a to b, given an antiderivative that holds between ``start`` and ``stop``."""
    a, b = as_points(a), as_points(b)
    if not repeats:
        return np.asarray(primitive(b) - primitive(a))
    periods = (b - start) // (stop - start) - (a - start) // (stop - start)
    rest = primitive(wrapped(b, start, stop)) - primitive(wrapped(a, start, stop))
    return np.asarray(periods * (primitive(stop) - primitive(start)) + rest)
