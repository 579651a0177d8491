"""Splines fitted to given points. Their coefficients solve a sparse linear system."""

import operator
from typing import Any

import numpy as np
from scipy import interpolate, sparse
from scipy.sparse import linalg

from adcompiler_rules.containers import Tracker, follows
from adcompiler_rules.containers.storage import joined
from adcompiler_rules.scipy.interpolate.bsplines import basis, parts, refilled
from adcompiler_rules.scipy.sparse.arithmetic import entry_product, mapped
from adcompiler_rules.scipy.sparse.entries import Entries, merged, together
from adcompiler_rules.scipy.sparse.products import product
from adcompiler_rules.scipy.sparse.solvers import Factorization
from adcompiler_rules.scipy.support import arguments

SMOOTHING_REMEDY = "pass s=0, or use make_lsq_spline or make_smoothing_spline"
_NAMED_ENDS = {"clamped": [(1, 0.0)], "natural": [(2, 0.0)], "not-a-knot": []}


def padded(inner: Any, start: Any, stop: Any, k: Any) -> Any:
    return np.concatenate([np.full(k + 1, start), inner, np.full(k + 1, stop)])


def default_knots(x: Any, k: Any) -> Any:
    """As many B-splines as points. Knots are at the points for an odd degree, else between."""
    if k == 0:
        return np.concatenate([x, x[-1:]])
    candidates, skipped = x if k % 2 else (x[1:] + x[:-1]) / 2, (k + 1) // 2
    return padded(candidates[skipped : len(candidates) - skipped], x[0], x[-1], k)


def periodic_knots(x: Any, k: Any) -> Any:
    cycle = x[:-1].copy()
    if k % 2 == 0:
        cycle[1:] = (x[1:-1] + x[:-2]) / 2
    places = np.arange(-k, len(x) + k)
    return cycle[places % len(cycle)] + (places // len(cycle)) * (x[-1] - x[0])


def _equations(tracker: Tracker, t: Any, k: int, x: Any, order: int, first_row: int) -> Entries:
    indices, values = tracker.follow(basis, t, k, x, order)
    rows = np.broadcast_to(first_row + np.arange(len(x)), indices.shape)
    return Entries(rows.ravel(), indices.ravel(), tracker.follow(np.ravel, values))


def _solved(tracker: Tracker, entries: Entries, right: Any) -> Any:
    """With the unknowns on the first axis of ``right``."""
    dtype = np.result_type(right, float)
    matrix = sparse.csc_array((entries.values, entries[:2]), (len(right),) * 2, dtype)
    solve = Factorization(tracker, linalg.splu(matrix, "NATURAL"), entries, dtype).solve
    if right.ndim < 3:
        return tracker.follow(solve, right)
    return tracker.follow(solve, tracker.follow(np.reshape, right, (len(right), -1))).reshape(
        right.shape
    )


def coefficients(tracker: Tracker, t: Any, k: int, x: Any, y: Any) -> Any:
    return _solved(tracker, _equations(tracker, t, k, x, 0, 0), y)


def _with_conditions(tracker: Tracker, t: Any, k: int, x: Any, y: Any, ends: Any) -> Any:
    equations, sides = [_equations(tracker, t, k, x, 0, 0)], [y]
    for point, conditions in zip((x[:1], x[-1:]), ends, strict=True):
        for order, value in conditions:
            equations.append(_equations(tracker, t, k, point, int(order), len(x) + len(sides) - 1))
            sides.append(np.zeros_like(y[:1]))
            tracker.follow(operator.setitem, sides[-1], 0, value)
    return _solved(tracker, together(tracker, *equations), joined(tracker, sides))


def _periodic(tracker: Tracker, t: Any, k: int, x: Any, y: Any) -> Any:
    equations = [_equations(tracker, t, k, x, 0, 0)]
    for order in range(1, k):
        first, last = (
            _equations(tracker, t, k, at, order, len(x) + order - 1) for at in (x[:1], x[-1:])
        )
        equations += [first, last._replace(values=tracker.follow(np.negative, last.values))]
    right = joined(tracker, [y, np.zeros((k - 1, *y.shape[1:]))])
    return _solved(tracker, together(tracker, *equations), right)


@follows(interpolate.make_interp_spline)
def make_interp_spline(tracker: Tracker, *args: Any, **kwargs: Any) -> Any:
    spline = interpolate.make_interp_spline(*args, **kwargs)
    if not tracker.varies(*args, *kwargs.values()):
        return spline
    given = arguments(interpolate.make_interp_spline, *args, **kwargs)
    (t, c, k), ends = parts(spline), given["bc_type"]
    x = tracker.follow(np.asarray, given["x"], np.float64)
    y = np.moveaxis(tracker.follow(np.asarray, given["y"], c.dtype), given["axis"], 0)
    if isinstance(ends, str) and ends == "periodic" and k > 1:
        t = tracker.follow(periodic_knots, x, k)
        return refilled(tracker, spline, t, _periodic(tracker, t, k, x, y))
    ends = [
        _conditions(end) for end in ((ends,) * 2 if isinstance(ends, str) else ends or ("",) * 2)
    ]
    if given["t"] is not None:
        t = tracker.follow(np.asarray, given["t"], np.float64)
    elif any(ends):
        t = tracker.follow(lambda: padded(x[1:-1], x[0], x[-1], k))
    else:
        t = tracker.follow(default_knots, x, k)
    c = y if k < 2 and given["t"] is None else _with_conditions(tracker, t, k, x, y, ends)
    return refilled(tracker, spline, t, c)


def _conditions(end: Any) -> list[Any]:
    return _NAMED_ENDS.get(end, []) if isinstance(end, str) else list(end or ())


@follows(interpolate.make_lsq_spline)
def make_lsq_spline(tracker: Tracker, *args: Any, **kwargs: Any) -> Any:
    """By the normal equations, which B-splines keep well conditioned."""
    spline = interpolate.make_lsq_spline(*args, **kwargs)
    if not tracker.varies(*args, *kwargs.values()):
        return spline
    given, (_, c, k) = arguments(interpolate.make_lsq_spline, *args, **kwargs), parts(spline)
    x, t = (tracker.follow(np.asarray, given[name], np.float64) for name in "xt")
    y = np.moveaxis(tracker.follow(np.asarray, given["y"], c.dtype), given["axis"], 0)
    design, size = _equations(tracker, t, k, x, 0, 0), len(c)
    weighted = Entries(design.columns, design.rows, design.values)
    if given["w"] is not None:
        w = tracker.follow(np.asarray, given["w"], np.float64)
        weighted = mapped(tracker, _weighted, weighted, w, design.rows)
    columns = tracker.follow(np.reshape, y, (len(x), -1))
    right = tracker.follow(product, "coo", *weighted, size, len(x), columns)
    normal = entry_product(tracker, weighted, design, (size, len(x), size))
    solution = _solved(tracker, merged(tracker, normal, size), right)
    return refilled(tracker, spline, t, solution.reshape(c.shape))


def _weighted(values: Any, w: Any, points: Any) -> Any:
    return values * w[points] ** 2


def require_interpolation(tracker: Tracker, smoothing: Any, *others: Any) -> None:
    """``others`` are the options that must be left unset."""
    if smoothing != 0:
        tracker.refuse("a smoothing spline chooses its knots by a search", SMOOTHING_REMEDY)
    if any(other is not None for other in others):
        cause = "a spline is fitted with an option that its derivative rule does not cover"
        tracker.refuse(cause, "use make_interp_spline")


def _interpolating(tracker: Tracker, spline: Any, x: Any, y: Any) -> Any:
    x, y = (tracker.follow(np.asarray, values, np.float64) for values in (x, y))
    k = int(parts(spline)[2])
    t = tracker.follow(default_knots, x, k)
    return refilled(tracker, spline, t, coefficients(tracker, t, k, x, y))


@follows(interpolate.splrep)
def splrep(tracker: Tracker, *args: Any, **kwargs: Any) -> Any:
    spline = interpolate.splrep(*args, **kwargs)
    if not tracker.varies(*args, *kwargs.values()):
        return spline
    given = arguments(interpolate.splrep, *args, **kwargs)
    smoothing = 0 if given["s"] is None and given["w"] is None else given["s"]
    switches = (given[name] or None for name in ("per", "task", "full_output"))
    require_interpolation(tracker, smoothing, given["t"], given["xb"], given["xe"], *switches)
    return _interpolating(tracker, spline, given["x"], given["y"])


def _follow_construction(initialize: Any) -> None:
    @follows(initialize)
    def rule(tracker: Tracker, self: Any, *args: Any, **kwargs: Any) -> None:
        initialize(self, *args, **kwargs)
        if tracker.varies(*args, *kwargs.values()):
            given = arguments(initialize, self, *args, **kwargs)
            require_interpolation(tracker, given.get("s", 0), *given["bbox"])
            _interpolating(tracker, self, given["x"], given["y"])


_follow_construction(interpolate.UnivariateSpline.__init__)
_follow_construction(interpolate.InterpolatedUnivariateSpline.__init__)
