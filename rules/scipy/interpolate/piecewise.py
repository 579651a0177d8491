"""``PPoly``, and the cubics that are built as one from values and slopes."""

from typing import Any

import numpy as np
from scipy import interpolate, linalg

from adcompiler_rules.containers import Tracker, container_composite, follows
from adcompiler_rules.primitives import unsupported
from adcompiler_rules.scipy.interpolate.shared import (
    as_points,
    column,
    integral,
    is_periodic,
    placed,
    refill,
    stored,
    within,
    wrapped,
)

PPoly = interpolate.PPoly

# Coefficients run from the highest power down, on the first axis. The pieces are on the second.


def differentiated(c: Any, order: Any) -> Any:
    for _ in range(order):
        powers = column(np.arange(len(c) - 1, 0, -1), c.ndim - 1)
        c = c[:-1] * powers if len(c) > 1 else np.zeros_like(c)
    return c


def integrated(c: Any, breaks: Any, order: Any) -> Any:
    for _ in range(order):
        raised = np.zeros((len(c) + 1, *c.shape[1:]), c.dtype)
        raised[:-1] = c / column(np.arange(len(c), 0, -1), c.ndim - 1)
        rises = horner(raised, slice(None), column(np.diff(breaks), c.ndim - 2))
        raised[-1, 1:] = np.cumsum(rises[:-1], axis=0)
        c = raised
    return c


def horner(c: Any, pieces: Any, offsets: Any) -> Any:
    total = c[0][pieces]
    for k in range(1, len(c)):
        total = total * offsets + c[k][pieces]
    return total


def evaluated(c: Any, breaks: Any, x: Any, extrapolates: Any) -> Any:
    if breaks[-1] >= breaks[0]:
        pieces = np.searchsorted(breaks[1:-1], x, side="right")
    else:
        pieces = np.searchsorted(-breaks[1:-1], -x, side="right")
    values = horner(c, pieces, column(x - breaks[pieces], c.ndim - 2))
    if len(c) == 1:
        values = values + column(0.0 * np.sign(x), c.ndim - 2)  # NaN gives NaN.
    if extrapolates:
        return values
    return within(values, x, min(breaks[0], breaks[-1]), max(breaks[0], breaks[-1]), np.nan)[()]


def parts(polynomial: Any) -> tuple[Any, Any]:
    if not isinstance(polynomial, PPoly):
        unsupported("Bernstein polynomials have no rule; convert them with from_bernstein_basis")
    return stored(polynomial, "c"), stored(polynomial, "x")


@container_composite(PPoly.__call__, static=("nu",))
def call(self: Any, x: Any, nu: int = 0, extrapolate: Any = None) -> Any:
    (c, breaks), x = parts(self), as_points(x)
    extrapolate = self.extrapolate if extrapolate is None else extrapolate
    if nu < 0:
        raise ValueError("Order of derivative cannot be negative")
    if is_periodic(extrapolate):
        x, extrapolate = wrapped(x, breaks[0], breaks[-1]), True
    values = evaluated(differentiated(c, nu) if nu else c, breaks, x, extrapolate)
    return placed(values, np.ndim(x), self.axis)


@container_composite(PPoly.integrate)
def integrate(self: Any, a: Any, b: Any, extrapolate: Any = None) -> Any:
    c, breaks = parts(self)
    extrapolate = self.extrapolate if extrapolate is None else extrapolate
    raised, repeats = integrated(c, breaks, 1), is_periodic(extrapolate)

    def primitive(x: Any) -> Any:
        return evaluated(raised, breaks, x, repeats or extrapolate)

    return integral(primitive, a, b, breaks[0], breaks[-1], repeats)


def _derived(tracker: Tracker, self: Any, result: Any, order: int) -> Any:
    c, breaks = parts(self)
    if order >= 0:
        return _refilled(tracker, result, tracker.follow(differentiated, c, order), breaks)
    return _refilled(tracker, result, tracker.follow(integrated, c, breaks, -order), breaks)


def _refilled(tracker: Tracker, polynomial: Any, c: Any, breaks: Any) -> Any:
    refill(tracker, stored(polynomial, "c"), c)
    refill(tracker, stored(polynomial, "x"), breaks)
    return polynomial


@follows(PPoly.derivative)
def derivative(tracker: Tracker, self: Any, nu: int = 1) -> Any:
    return _derived(tracker, self, PPoly.derivative(self, nu), nu)


@follows(PPoly.antiderivative)
def antiderivative(tracker: Tracker, self: Any, nu: int = 1) -> Any:
    return _derived(tracker, self, PPoly.antiderivative(self, nu), -nu)


@follows(PPoly.__init__)
def initialize(
    tracker: Tracker, self: Any, c: Any, x: Any, extrapolate: Any = None, axis: int = 0
) -> None:
    c, x = tracker.follow(np.asarray, c), tracker.follow(np.asarray, x)
    PPoly.__init__(self, c, x, extrapolate, axis)
    _refilled(tracker, self, np.moveaxis(c, (axis, axis + 1), (0, 1)), x)


# Cubics. Here h are the widths of the pieces and m their mean slopes, on the first axis.


def secants(x: Any, y: Any) -> tuple[Any, Any]:
    h = column(np.diff(x), y.ndim - 1)
    return h, np.diff(y, axis=0) / h


def hermite(x: Any, y: Any, slopes: Any) -> Any:
    h, m = secants(x, y)
    left, right = slopes[:-1] - m, slopes[1:] - m
    return np.stack([(left + right) / (h * h), -(2 * left + right) / h, slopes[:-1], y[:-1]])


def _samples(tracker: Tracker, self: Any, x: Any, *values: Any) -> list[Any]:
    """In the dtypes that SciPy chose, with the axis of x first."""
    dtype = stored(self, "c").dtype
    arrays = [np.moveaxis(tracker.follow(np.asarray, y, dtype), self.axis, 0) for y in values]
    return [tracker.follow(np.asarray, x, np.float64), *arrays]


def _made_cubic(tracker: Tracker, self: Any, x: Any, y: Any, slopes: Any) -> None:
    _refilled(tracker, self, tracker.follow(hermite, x, y, slopes), x)


@follows(interpolate.CubicHermiteSpline.__init__)
def initialize_hermite(
    tracker: Tracker, self: Any, x: Any, y: Any, dydx: Any, *args: Any, **kwargs: Any
) -> None:
    interpolate.CubicHermiteSpline.__init__(self, x, y, dydx, *args, **kwargs)
    _made_cubic(tracker, self, *_samples(tracker, self, x, y, dydx))


def end_equation(order: int, value: Any, h: Any, m: Any, sign: float) -> tuple[Any, Any, Any]:
    """The factors of the outermost slope and of its neighbour, and the right side.

    h and m run inwards. ``order`` is that of the derivative which has this value. It is 3 if the
    first two pieces are one cubic, and 0 if the first is a parabola.
    """
    if order == 1:
        return 1.0, 0.0, value
    if order == 2:
        return 2.0, 1.0, 3 * m[0] - sign * h[0] * value / 2
    if order == 0:
        return 1.0, 1.0, 2 * m[0]
    span = h[0] + h[1]
    return h[1], span, ((h[0] + 2 * span) * h[1] * m[0] + h[0] ** 2 * m[1]) / span


def smooth_slopes(x: Any, m: Any, first: tuple[int, Any], last: tuple[int, Any]) -> Any:
    """The slopes that make the second derivative continuous."""
    h, rank = np.diff(x), m.ndim - 1
    bands, right = np.zeros((3, len(x))), np.zeros((len(x), *m.shape[1:]), m.dtype)
    bands[0, 2:], bands[1, 1:-1], bands[2, :-2] = h[:-1], 2 * (h[:-1] + h[1:]), h[1:]
    right[1:-1] = 3 * (column(h[1:], rank) * m[:-1] + column(h[:-1], rank) * m[1:])
    bands[1, 0], bands[0, 1], right[0] = end_equation(first[0], first[1], h, m, 1.0)
    bands[1, -1], bands[2, -2], right[-1] = end_equation(last[0], last[1], h[::-1], m[::-1], -1.0)
    sides = right if rank < 2 else np.reshape(right, (len(x), -1))
    return np.reshape(linalg.solve_banded((1, 1), bands, sides, check_finite=False), right.shape)


def spline_slopes(x: Any, y: Any, first: tuple[int, Any], last: tuple[int, Any]) -> Any:
    return smooth_slopes(x, secants(x, y)[1], first, last)


def periodic_slopes(x: Any, y: Any) -> Any:
    """Both ends have the one slope that also makes the second derivative continuous across them."""
    h, m = secants(x, y)
    level = smooth_slopes(x, m, (1, 0.0), (1, 0.0))
    unit = column(smooth_slopes(x, np.zeros(len(m)), (1, 1.0), (1, 1.0)), y.ndim - 1)
    excess = h[0] * (3 * m[-1] - level[-2]) + h[-1] * (3 * m[0] - level[1])
    return level + unit * (excess / (h[0] * (2 + unit[-2]) + h[-1] * (2 + unit[1])))


def _end_condition(tracker: Tracker, end: Any, other: Any, x: Any, y: Any) -> tuple[int, Any]:
    if not isinstance(end, str):
        return int(end[0]), tracker.follow(np.asarray, end[1], y.dtype)
    if end != "not-a-knot":
        return 1 if end == "clamped" else 2, 0.0
    if len(x) == 2:
        return 1, tracker.follow(lambda: secants(x, y)[1][0])
    return 0 if len(x) == 3 and isinstance(other, str) and other == end else 3, 0.0


@follows(interpolate.CubicSpline.__init__)
def initialize_spline(
    tracker: Tracker,
    self: Any,
    x: Any,
    y: Any,
    axis: int = 0,
    bc_type: Any = "not-a-knot",
    extrapolate: Any = None,
) -> Any:
    interpolate.CubicSpline.__init__(self, x, y, axis, bc_type, extrapolate)
    if not tracker.varies(y, x, bc_type):
        return
    x, y = _samples(tracker, self, x, y)
    if is_periodic(bc_type):
        slopes = tracker.follow(periodic_slopes, x, y)
    else:
        ends = (bc_type, bc_type) if isinstance(bc_type, str) else tuple(bc_type)
        first, last = (_end_condition(tracker, a, b, x, y) for a, b in (ends, ends[::-1]))
        slopes = tracker.follow(spline_slopes, x, y, first, last)
    _made_cubic(tracker, self, x, y, slopes)


def monotone_end(h: Any, m: Any) -> Any:
    slope = m[0] + h[0] * (m[0] - m[1]) / (h[0] + h[1])
    overshoots = (np.sign(m[0]) != np.sign(m[1])) & (np.abs(slope) > 3 * np.abs(m[0]))
    return np.where(np.sign(slope) != np.sign(m[0]), 0.0, np.where(overshoots, 3 * m[0], slope))


def monotone_slopes(x: Any, y: Any) -> Any:
    """Weighted harmonic means of neighbouring secants, and 0 at a turning point."""
    h, m = secants(x, y)
    slopes = np.zeros_like(y)
    if len(x) == 2:
        slopes[...] = m
        return slopes
    is_monotone = np.sign(m[:-1]) * np.sign(m[1:]) > 0
    before, after = np.where(is_monotone, m[:-1], 1.0), np.where(is_monotone, m[1:], 1.0)
    share = (2 * h[1:] + h[:-1]) / (3 * (h[1:] + h[:-1]))
    slopes[1:-1] = np.where(is_monotone, 1 / (share / before + (1 - share) / after), 0.0)
    slopes[0], slopes[-1] = monotone_end(h, m), monotone_end(h[::-1], m[::-1])
    return slopes


@follows(interpolate.PchipInterpolator.__init__)
def initialize_monotone(
    tracker: Tracker, self: Any, x: Any, y: Any, *args: Any, **kwargs: Any
) -> None:
    interpolate.PchipInterpolator.__init__(self, x, y, *args, **kwargs)
    x, y = _samples(tracker, self, x, y)
    _made_cubic(tracker, self, x, y, tracker.follow(monotone_slopes, x, y))


def akima_slopes(x: Any, y: Any, is_modified: bool) -> Any:
    m = np.zeros((len(x) + 3, *y.shape[1:]))
    m[2:-2] = secants(x, y)[1]
    if len(x) == 2:
        return m[2:3] + np.zeros_like(y)
    for outer, inner in (1, 1), (0, 1), (-2, -1), (-1, -1):  # The secants go on linearly.
        m[outer] = 2 * m[outer + inner] - m[outer + 2 * inner]
    bends = np.abs(m[1:] - m[:-1]) + (np.abs(m[1:] + m[:-1]) / 2 if is_modified else 0.0)
    total = bends[:-2] + bends[2:]
    is_bent = total > 1e-9 * np.max(total)
    weighted = m[1:-2] + bends[:-2] / np.where(is_bent, total, 1.0) * (m[2:-1] - m[1:-2])
    return np.where(is_bent, weighted, (m[3:] + m[:-3]) / 2)


@follows(interpolate.Akima1DInterpolator.__init__)
def initialize_akima(
    tracker: Tracker, self: Any, x: Any, y: Any, *args: Any, **kwargs: Any
) -> None:
    interpolate.Akima1DInterpolator.__init__(self, x, y, *args, **kwargs)
    x, y = _samples(tracker, self, x, y)
    slopes = tracker.follow(akima_slopes, x, y, kwargs.get("method") == "makima")
    _made_cubic(tracker, self, x, y, slopes)
