"""``interp1d``. Its own code can be followed, but slowly. It still is, for the rarer kinds."""

from typing import Any

import numpy as np
from scipy import interpolate

from adcompiler_rules.containers import PASS, Tracker, follows
from adcompiler_rules.primitives import unsupported
from adcompiler_rules.registry import composite
from adcompiler_rules.scipy.interpolate.shared import as_points, column, placed, refill
from adcompiler_rules.scipy.support import arguments

_DEGREES = {"linear": None, "slinear": 1, "quadratic": 2, "cubic": 3}
_EXAMPLE = interpolate.interp1d([0.0, 1.0], [0.0, 1.0], "slinear")
_IS_KNOWN = {"_y", "_spline"} <= vars(_EXAMPLE).keys()  # Whether this release has these names.


@composite(interpolate.interp1d.__call__)
def call(self: Any, x: Any) -> Any:
    is_table = type(self) is interpolate.interp1d
    if not is_table or self._kind not in ("linear", "spline"):
        unsupported("this interpolant is followed at run time")
    if np.result_type(self.x, self.y, np.float16) != self.y.dtype or self.y.itemsize < 8:
        unsupported("the dtype of the result is found at run time")
    x, knots, rank = as_points(x), self.x, self.y.ndim - 1
    y = np.moveaxis(self.y, self.axis, 0) if rank else self.y
    if self._kind == "spline":
        values = self._call(self, np.reshape(x, (-1,)))
        values = np.reshape(values, np.shape(x) + y.shape[1:])
    elif rank == 0 and not self._extrapolate:  # SciPy too, which matters at a repeated knot.
        values = np.interp(x, knots, y)
    else:
        low = np.searchsorted(knots[1:-1], x)
        share = (x - knots[low]) / (knots[low + 1] - knots[low])
        values = y[low] + column(share, rank) * (y[low + 1] - y[low])
    if not self._extrapolate:
        is_below, is_above = column(x < knots[0], rank), column(x > knots[-1], rank)
        if self.bounds_error and np.any(is_below | is_above):
            raise ValueError("A value in x_new is outside the interpolation range.")
        below, above = fill(self._fill_value_below, y), fill(self._fill_value_above, y)
        values = np.where(is_below, below, np.where(is_above, above, values))
    return placed(values, np.ndim(x), self.axis)


def fill(value: Any, y: Any) -> Any:
    """SciPy keeps it as a number or as a flat vector, which may have one element."""
    if np.ndim(value) == 0:
        return value
    return np.reshape(np.broadcast_to(value, (y.size // len(y),)), y.shape[1:])


@follows(interpolate.interp1d.__init__)
def initialize(tracker: Tracker, self: Any, *args: Any, **kwargs: Any) -> Any:
    given = arguments(interpolate.interp1d.__init__, self, *args, **kwargs)
    degree = _DEGREES.get(given["kind"], -1)
    if degree == -1 or not _IS_KNOWN or tracker.varies(given["fill_value"]):
        return PASS
    interpolate.interp1d.__init__(self, *args, **kwargs)
    if not tracker.varies(given["y"], given["x"]):
        return None
    x, y = (tracker.follow(np.asarray, given[name]) for name in "xy")
    if not given["assume_sorted"] and not np.all(x[1:] >= x[:-1]):
        order = np.argsort(x, kind="stable")
        x, y = tracker.follow(np.take, x, order), tracker.follow(np.take, y, order, self.axis)
    refill(tracker, self.x, x)
    refill(tracker, self.y, y)
    # SciPy also keeps the values as a matrix, which need not be a view.
    self._y = tracker.follow(np.reshape, np.moveaxis(self.y, self.axis, 0), (len(x), -1))
    if degree is not None:
        make = interpolate.make_interp_spline
        self._spline = tracker.follow(make, self.x, self._y, degree, check_finite=False)
    return None
