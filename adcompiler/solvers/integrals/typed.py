"""``quad`` and ``dblquad`` in typed code, by Leibniz's rule.

The derivative of the integrand is summed by the first of these that resolves it: a Gauss rule on
the intervals that ``quad`` itself chose; a double exponential rule, which copes with singular ends;
and a rule that is adapted to it, as on the dynamic route.
"""

from __future__ import annotations

import math
from contextlib import nullcontext
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import integrate

from adcompiler.errors import UntypableError
from adcompiler.ir.types import FLOAT
from adcompiler.objects.memory import Array
from adcompiler.solvers.core.jumps import moving_jumps, refusal_of
from adcompiler.solvers.core.probes import finite
from adcompiler.solvers.core.solving import NoDerivativeError
from adcompiler.solvers.directions import joined, parted
from adcompiler.solvers.integrals.quadrature import (
    HEAD_AND_TAIL,
    LOOSEST,
    Path,
    adapted,
    gauss_nodes,
)
from adcompiler.solvers.typed.bindings import Bound
from adcompiler.solvers.typed.calls import Gradient, Solver, doubles, emit, extra_arguments
from adcompiler.specialize.core.context import Context
from adcompiler.specialize.core.intrinsics import intrinsic
from adcompiler.specialize.core.values import Missing, Tuple, Value

_TOLERANCE = 1.49e-8  # The default of both.
_FEW_PARAMETERS = 16  # Up to this many, forward mode gives each slope along with its error.
_RESOLVED = 1e-7  # A Gauss rule's error is about the square of the last terms of the series.
_EXCESS = np.array([-_RESOLVED] * 3 + [1.0] * 2)
_UNIT_NODES = gauss_nodes(np.zeros(1), np.ones(1))[0]
# Takahasi and Mori's rules: the distances from an end of a half line, and from the nearer end of an
# interval. ``_STRETCHES`` are the spacings of the logarithms of the former.
_LEVELS = np.arange(-160, 161) / 32
_OFFSETS, _STRETCHES = np.exp(np.pi / 2 * np.sinh(_LEVELS)), np.pi / 64 * np.cosh(_LEVELS)
_GAPS = 1 / (1 + np.exp(np.pi * np.sinh(np.abs(_LEVELS))))
_FARTHEST = 1e12  # Beyond this, an integrand that has long been zero may overflow.


def _run_quad(bound: Bound, limits: Any, options: Any, varied: Any) -> Any:
    integrand, (lower, upper) = bound.plain, limits
    # If it would have warned, it gives a message too.
    value, error, report = integrate.quad(integrand, lower, upper, full_output=1, **options)
    if varied is None:
        return (value, error), None
    if "points" in options and bound.callback.may_jump(bound.places):
        bound.callback.is_given_up = True
        raise NoDerivativeError("a jump may move with one of its points")
    sources = bound.sources
    slopes = np.zeros(0)
    if sources:
        with np.errstate(all="ignore"):
            found = None
            if seeds := _basis(tuple([getattr(x, "shape", ()) for x in sources])):
                found = _on_its_intervals(bound, seeds, lower, upper, report)
                found = found or _towards_the_ends(bound, seeds, lower, upper)
            total, size, slopes = found or _on_adapted_intervals(bound, lower, upper, options)
        if not abs(total - value) <= 10 * error + 1e-3 * size + options.get("epsabs", _TOLERANCE):
            raise NoDerivativeError("it missed a narrow peak")
    for side in (1, 0) if any(varied) else ():
        if varied[side]:  # The integrand may jump at a limit.
            inside = math.nextafter(limits[side], limits[1 - side])
            slope = (2 * side - 1) * integrand(inside) if math.isfinite(limits[side]) else 0.0
            slopes, sources = np.array([slope, *slopes.tolist()]), [limits[side], *sources]
    return (value, error), Gradient(slopes, sources)


@lru_cache(maxsize=64)
def _basis(shapes: tuple[tuple[int, ...], ...]) -> list[Array] | None:
    """A direction for each element of the sources, if those are few."""
    if (count := sum(map(math.prod, shapes))) > _FEW_PARAMETERS:
        return None
    return parted(np.eye(count), [np.empty(shape) for shape in shapes])


def _on_its_intervals(bound: Bound, seeds: Any, lower: float, upper: float, report: Any) -> Any:
    """The integral, about that of its magnitude, and its slopes. None unless all are resolved."""
    count = seeds[0].shape[-1]
    intervals, span = report["last"], upper - lower
    weights: Any
    if intervals == 1 and math.isfinite(span):
        points, weights = lower + span * _UNIT_NODES, span
    elif intervals and not bound.callback.may_jump(bound.places):  # It may be between two.
        points, weights = _gauss_rule(lower, upper, *(report[x + "list"][:intervals] for x in "ab"))
    else:
        return None
    values, tangents = bound.pushed((points,), seeds, count)
    terms = np.concatenate((values[:, None], tangents), axis=1) * weights
    series = HEAD_AND_TAIL @ terms.reshape(-1, len(_UNIT_NODES), 1 + count)
    totals = series[0, 0] if len(series) == 1 else series[:, 0].sum(axis=0)
    sizes = abs(series[0]) if len(series) == 1 else abs(series).sum(axis=0)
    if not all([excess <= 0 for excess in (_EXCESS @ sizes).tolist()]):
        return None
    return totals[0], sizes[0, 0] + sizes[1, 0] + sizes[2, 0], totals[1:]


def _towards_the_ends(bound: Bound, seeds: Any, lower: float, upper: float) -> Any:
    """The same. Every second node must give the same sums, and the outermost add nothing."""
    if bound.callback.may_jump(bound.places) or (math.isinf(lower) and math.isinf(upper)):
        return None
    if math.isfinite(span := upper - lower):
        points = np.where(_LEVELS < 0, lower + span * _GAPS, upper - span * _GAPS)
        weights = span * 2 * _GAPS * (1 - _GAPS) * _STRETCHES
    else:
        anchor, far = (lower, upper) if math.isfinite(lower) else (upper, lower)
        points = anchor + math.copysign(1.0, far) * _OFFSETS * (_OFFSETS < _FARTHEST)
        weights = math.copysign(1.0, span) * _OFFSETS * _STRETCHES
    is_kept = (points != lower) & (points != upper)
    if is_kept.sum() < len(points) // 2:
        return None
    values, tangents = bound.pushed((points[is_kept],), seeds, seeds[0].shape[-1])
    terms = np.concatenate((values[:, None], tangents), axis=1) * weights[is_kept, None]
    totals, sizes = terms.sum(axis=0), abs(terms).sum(axis=0)
    errors = abs(totals - 2 * terms[::2].sum(axis=0)) + 32 * (abs(terms[0]) + abs(terms[-1]))
    is_resolved = (errors <= _RESOLVED * sizes).all() and sizes.max() < np.inf
    return (totals[0], sizes[0], totals[1:]) if is_resolved else None


def _gauss_rule(lower: float, upper: float, lefts: Array, rights: Array) -> tuple[Array, Array]:
    """The nodes, with the signed width of each one's interval as a column."""
    points = gauss_nodes(lefts, rights - lefts)
    widths = np.copysign(rights - lefts, upper - lower).repeat(len(_UNIT_NODES))
    if math.isfinite(upper - lower):
        return points.ravel(), widths[:, None]
    paths = _paths(lower, upper)  # Its intervals are then those of the paths.
    offsets, rates = paths[0].offsets(points.ravel())
    points = np.concatenate([path.anchor + path.span * offsets for path in paths])
    return points, np.concatenate([widths * rates] * len(paths))[:, None]


def _paths(lower: float, upper: float) -> list[Path]:
    if math.isfinite(upper - lower):
        return [Path(lower, upper - lower, False)]
    anchor = next((x for x in (lower, upper) if math.isfinite(x)), 0.0)
    return [Path(anchor, math.copysign(1.0, x), True) for x in (lower, upper) if math.isinf(x)]


def _on_adapted_intervals(bound: Bound, lower: float, upper: float, options: Any) -> Any:
    def jets(points: Array, move: Any = None) -> Array:
        return finite(np.array((move or bound).probed((points,))))[..., None]

    def sample(points: Array, move: Any) -> Any:
        return jets(points, move)[0]

    points, weights = [], []
    tolerance = min(max(options.get("epsrel", _TOLERANCE), 1e-12), LOOSEST)
    for path in _paths(lower, upper):
        rule = adapted(jets, path, tolerance)
        if any(rule.hard_ends) or not rule.errors.max() <= 10 * LOOSEST:
            raise NoDerivativeError("its integrand is singular")
        if bound.callback.may_jump(bound.places):
            edges, nudged = path.points(np.maximum(rule.edges, 1e-9)), nullcontext(bound.nudged())
            if jumps := moving_jumps(lambda: nudged, sample, edges[:-1], edges[1:], tolerance):  # noqa: B023
                raise refusal_of(jumps.left[0], 1)
        points.append(path.anchor + path.span * rule.offsets)
        weights.append(rule.weights * math.copysign(path.span, upper - lower))
    values, weighted = jets(np.concatenate(points))[0, :, 0], np.concatenate(weights)
    slopes = joined(bound.pulled((np.concatenate(points),), weighted))
    return weighted @ values, np.abs(weighted) @ np.abs(values), slopes


_QUAD = Solver("quad", _run_quad, (FLOAT,), (FLOAT, FLOAT))


def quad(context: Context, function: Any, given: dict[str, Any]) -> Value:
    callee, args = given.pop("func"), extra_arguments(context, given.pop("args", None))
    limits = [doubles(context, given.pop(name), 0) for name in "ab"]
    if given.keys() - {"epsabs", "epsrel", "limit", "points"}:
        raise UntypableError("these options of quad are differentiated at run time")

    def integrand(x: Value) -> Value:
        return doubles(context, context.call(callee, [x, *args], {}), 0)

    return Tuple(tuple(emit(context, _QUAD, [integrand], limits, given)))


def _iterated(
    func: Any, a: Any, b: Any, gfun: Any, hfun: Any, args: Any = (), **tolerances: Any
) -> Any:
    def inner(x: float) -> Any:
        lower, upper = (limit(x) if callable(limit) else limit for limit in (gfun, hfun))
        return integrate.quad(func, lower, upper, (x, *args), **tolerances)[0]

    return integrate.quad(inner, a, b, **tolerances)[0]


@intrinsic(integrate.dblquad)
def _dblquad(context: Context, /, *args: Value, **kwargs: Value) -> Value:
    error = Missing("the error estimate of dblquad is found at run time")
    return Tuple((context.apply(_iterated, *args, **kwargs), error))
