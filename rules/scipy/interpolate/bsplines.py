"""Splines with knots t, coefficients c and degree k: ``BSpline``, tuples and FITPACK's classes."""

from typing import Any

import numpy as np
from scipy import interpolate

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

BSpline, UnivariateSpline = interpolate.BSpline, interpolate.UnivariateSpline


def basis(t: Any, k: Any, x: Any, nu: Any) -> tuple[Any, Any]:
    """The k + 1 B-splines that do not vanish at each point of a vector, one point a column.

    Gives their indices and their derivatives of order ``nu``, by the recurrence of Cox and de Boor.
    """
    first = np.searchsorted(t[k + 1 : len(t) - k - 1], x, side="right")
    near = t[first + np.arange(1, 2 * k + 1)[:, None]]
    values = np.ones((1, len(x))) + 0.0 * np.sign(x) if nu <= k else np.zeros((1, len(x)))
    for j in range(1, k + 1):
        low, high = near[k - j : k], near[k : k + j]
        shares = values / (high - low)
        if j > k - nu:
            rising = j * shares
            values = -rising
        else:
            rising = shares * (x - low)
            values = values - rising
        values = np.concatenate([values[:1], values[1:] + rising[:-1], rising[-1:]])
    return first + np.arange(k + 1)[:, None], values


def evaluated(t: Any, c: Any, k: Any, x: Any, nu: Any) -> Any:
    indices, values = basis(t, k, np.reshape(x, (-1,)), nu)
    totals = np.sum(c[indices] * column(values, c.ndim - 1), axis=0)
    return np.reshape(totals, (*np.shape(x), *c.shape[1:]))


def derived(t: Any, c: Any, k: Any, order: Any) -> tuple[Any, Any, Any]:
    """The derivative, or for a negative order the antiderivative that starts at 0."""
    c = c[: len(t) - k - 1]
    for _ in range(order):
        c = np.diff(c, axis=0) * column(k / (t[k + 1 : -1] - t[1 : -k - 1]), c.ndim - 1)
        t, k = t[1:-1], k - 1
    for _ in range(-order):
        areas = c * column((t[k + 1 :] - t[: -k - 1]) / (k + 1), c.ndim - 1)
        c = np.concatenate([np.zeros_like(areas[:1]), np.cumsum(areas, axis=0)])
        t, k = np.concatenate([t[:1], t, t[-1:]]), k + 1
    return t, c, k


def parts(spline: Any) -> tuple[Any, Any, Any]:
    if isinstance(spline, BSpline):
        return stored(spline, "t"), stored(spline, "c"), spline.k
    if isinstance(spline, UnivariateSpline):
        if not hasattr(spline, "_eval_args"):
            unsupported("this release of SciPy stores a UnivariateSpline in an unknown way")
        spline = spline._eval_args
    t, c, k = spline
    if np.ndim(c) != 1:
        unsupported("a curve is given as a list of coefficient vectors; use make_interp_spline")
    return np.asarray(t, np.float64), np.asarray(c, np.float64), k


def refilled(tracker: Tracker, spline: Any, t: Any, c: Any) -> Any:
    knots, coefficients, _ = parts(spline)
    refill(tracker, knots, t)
    refill(tracker, coefficients, c)
    return spline


@follows(BSpline.__init__)
def initialize(
    tracker: Tracker, self: Any, t: Any, c: Any, k: int, extrapolate: Any = True, axis: int = 0
) -> None:
    t, c = tracker.follow(np.asarray, t), tracker.follow(np.asarray, c)
    BSpline.__init__(self, t, c, k, extrapolate, axis)
    refilled(tracker, self, t, np.moveaxis(c, axis, 0))


# Values


@container_composite(BSpline.__call__)
def call(self: Any, x: Any, nu: int = 0, extrapolate: Any = None) -> Any:
    (t, c, k), x = parts(self), as_points(x)
    extrapolate = self.extrapolate if extrapolate is None else extrapolate
    if nu < 0:
        raise NotImplementedError("Cannot do derivative of negative order.")
    if is_periodic(extrapolate):
        x, extrapolate = wrapped(x, t[k], t[-k - 1]), True
    values = evaluated(t, c, k, x, nu)
    values = values if extrapolate else within(values, x, t[k], t[-k - 1], np.nan)
    return placed(values, np.ndim(x), self.axis)


def extended(spline: Any, x: Any, order: Any, mode: Any) -> Any:
    """Outside the knots, FITPACK's four modes extrapolate, give 0, raise, or hold the end."""
    (t, c, k), x = parts(spline), as_points(x)
    if not (0 <= order <= k and 0 <= mode <= 3):
        raise ValueError("the order of the derivative or the mode of extrapolation is out of range")
    start, stop = t[k], t[-k - 1]
    if mode == 2 and np.any((x < start) | (x > stop)):
        raise ValueError("Found x value not in the domain")
    if mode == 3 and order == 0:
        x = np.clip(x, start, stop)
    values = evaluated(t, c, k, x, order)
    return within(values, x, start, stop, 0.0) if mode == 1 else values


@container_composite(interpolate.splev)
def splev(x: Any, tck: Any, der: int = 0, ext: int = 0) -> Any:
    return extended(tck, x, der, ext)


@container_composite(UnivariateSpline.__call__)
def call_univariate(self: Any, x: Any, nu: int = 0, ext: Any = None) -> Any:
    if isinstance(ext, str):
        ext = ("extrapolate", "zeros", "raise", "const").index(ext)
    return extended(self, x, nu, self.ext if ext is None else ext)


# Integrals


def integrated(spline: Any, a: Any, b: Any, extrapolate: Any) -> Any:
    t, c, k = parts(spline)
    start, stop = t[k], t[-k - 1]
    raised = derived(t, c, k, -1)

    def primitive(x: Any) -> Any:
        return evaluated(*raised, x if extrapolate else np.clip(x, start, stop), 0)

    return integral(primitive, a, b, start, stop, is_periodic(extrapolate))


@container_composite(BSpline.integrate)
def integrate(self: Any, a: Any, b: Any, extrapolate: Any = None) -> Any:
    return integrated(self, a, b, self.extrapolate if extrapolate is None else extrapolate)


@container_composite(UnivariateSpline.integral)
def integrate_univariate(self: Any, a: Any, b: Any) -> Any:
    return float(integrated(self, a, b, False))


@container_composite(interpolate.splint)
def splint(a: Any, b: Any, tck: Any, full_output: Any = False) -> Any:
    if full_output:
        unsupported("splint is not supported with full_output")
    result = integrated(tck, a, b, False)
    return result if isinstance(tck, BSpline) else float(result)


def _follow_derivative(function: Any, sign: int) -> None:
    @follows(function)
    def rule(tracker: Tracker, *args: Any, **kwargs: Any) -> Any:
        result = function(*args, **kwargs)
        spline = args[0] if args else kwargs.pop("tck")
        if not tracker.varies(spline):
            return result
        order = sign * (*args[1:], *kwargs.values(), 1)[0]
        t, c, _ = tracker.follow(derived, *tracker.follow(parts, spline), order)
        return refilled(tracker, result, t, c)


for _function in BSpline.derivative, UnivariateSpline.derivative, interpolate.splder:
    _follow_derivative(_function, 1)
for _function in BSpline.antiderivative, UnivariateSpline.antiderivative, interpolate.splantider:
    _follow_derivative(_function, -1)
