"""``quad`` and ``quad_vec``, by Leibniz's rule. ``dblquad`` and ``nquad`` are made of ``quad``."""

from __future__ import annotations

import operator
from functools import cache, partial, reduce
from itertools import pairwise
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.polynomial import legendre
from scipy import LowLevelCallable, integrate

from adcompiler.dynamic.calls import call
from adcompiler.objects.memory import Array
from adcompiler.solvers.core.jumps import find_jumps, moving_jumps, refusal_of
from adcompiler.solvers.core.probes import Probe, finite
from adcompiler.solvers.core.solving import STOP, NoDerivativeError, Solve, as_tuple, solver
from adcompiler.solvers.integrals import typed
from adcompiler.solvers.integrals.quadrature import LOOSEST, Path, Rule, adapted

_AT_AN_END = 1e-6  # What is this near to a limit belongs to a singularity there.
_gauss = cache(legendre.leggauss)
SPLIT_IT = f"split the range, pass points, or change the variable to remove a singularity, {STOP}"

# The functions that the ledger follows


def _plain(function: Any, args: Any, x: Any) -> Any:
    return function(x, *args)


def _oscillating(function: Any, args: Any, wave: Any, frequency: Any, x: Any) -> Any:
    return function(x, *args) * wave(frequency * x)


def _algebraic(function: Any, args: Any, ends: Any, powers: Any, logs: Any, x: Any) -> Any:
    left, right = x - ends[0], ends[1] - x
    value = function(x, *args) * left ** powers[0] * right ** powers[1]
    return value * (np.log(left) if logs[0] else 1.0) * (np.log(right) if logs[1] else 1.0)


def _numbers(integrand: Any, points: Array, like: Array) -> Array:
    values = np.zeros((len(points), 1), like.dtype)
    for k in range(len(points)):
        values[k, 0] = integrand(float(points[k]))
    return values


def _vectors(integrand: Any, points: Array, like: Array) -> Array:
    values = np.zeros((len(points), like.size), like.dtype)
    for k in range(len(points)):
        values[k] = np.ravel(integrand(float(points[k])))
    return values


def _stretched(anchor: Any, span: Any, offsets: Array, weights: Array) -> tuple[Array, Array]:
    return anchor + span * offsets, span * weights


class _Integral:
    def __init__(self, solve: Solve, integrand: Any, value: Any, tolerance: float) -> None:
        self._solve, self._integrand = solve, integrand
        self._like = np.zeros(np.size(value), np.result_type(value, float))
        self._loop = _vectors if np.ndim(value) else _numbers
        self._tolerance = min(max(tolerance, 1e-12), LOOSEST)
        self._probe = Probe(solve, solve.order if solve.varies(integrand) else 0)

    def over(self, lower: Any, upper: Any, points: Any) -> tuple[Any, Any]:
        """The integral as the ledger follows it, and that of the integrand's magnitude."""
        inner = sorted(x for x in points if min(lower, upper) < x < max(lower, upper))
        if not inner and np.isinf(lower) and np.isinf(upper):
            inner = [0.0]
        edges = [lower, *(inner if lower < upper else inner[::-1]), upper]
        with self._solve.rehearsal():
            rules = [rule for pair in pairwise(edges) for rule in self._rules(*pair)]
        terms, size = [], 0.0
        with self._solve.rehearsal():
            for nodes, weights in rules:
                values = self._solve.follow(self._loop, self._integrand, nodes, self._like)
                terms.append(call(np.matmul, weights, values))
                size += np.abs(weights) @ np.abs(values)
            self._solve.watch_buffers()
        return reduce(partial(call, operator.add), terms, self._like), size

    def _rules(self, lower: Any, upper: Any) -> list[tuple[Array, Array]]:
        """Nodes and weights. They are constant, except for one rule of no length at each limit."""
        sign = 1.0 if lower <= upper else -1.0
        limits = [(x, side) for x, side in ((lower, -1), (upper, 1)) if self._solve.varies(x)]
        slivers = [self._sliver(x, side, sign) for x, side in limits if np.isfinite(x)]
        if lower == upper:
            return slivers
        if np.isinf(lower) or np.isinf(upper):
            anchor, far = (upper, lower) if np.isinf(lower) else (lower, upper)
            path, ends = Path(-(-anchor), np.sign(far), True), (None, anchor)  # noqa: B002
        else:
            anchor, path, ends = lower, Path(-(-lower), upper - lower, False), (lower, upper)  # noqa: B002
        rule, moves = self._adapted(self._probe, path), False
        if any(rule.hard_ends):
            # At a singular limit that moves, Leibniz's two terms are infinite. The nodes move too.
            moves = self._solve.varies(*[x for x, y in zip(ends, rule.hard_ends, strict=True) if y])
            path = path._replace(is_graded=True)
            rule = self._adapted(Probe(self._solve, 0) if moves else self._probe, path)
        if not rule.errors.max() <= 10 * LOOSEST:
            raise NoDerivativeError("the integral of its derivative does not converge", SPLIT_IT)
        self._require_smooth(rule, path, moves)
        weights = rule.weights * (sign * path.span if path.is_infinite else 1.0)
        if not moves:
            return [_stretched(path.anchor, path.span, rule.offsets, weights), *slivers]
        span = path.span if path.is_infinite else call(operator.sub, upper, lower)
        return [call(_stretched, anchor, span, rule.offsets, weights)]

    def _adapted(self, probe: Probe, path: Path) -> Rule:
        def jets(points: Array) -> Array:
            return finite(probe(self._loop, self._integrand, points, self._like))

        return adapted(jets, path, self._tolerance)

    def _sliver(self, limit: Any, side: int, sign: float) -> tuple[Array, Array]:
        """The Gauss rule from where a limit is to where it moves. The integrand may jump there."""
        nodes, weights = _gauss((self._solve.order + 1) // 2)
        inside = np.nextafter(limit, -side * sign * np.inf)
        length = call(operator.sub, limit, -(-limit))  # noqa: B002
        points, weights = call(_stretched, inside, length, (nodes + 1) / 2, side * weights / 2)
        return points.copy() if self._solve.order == 1 else points, weights

    def _require_smooth(self, rule: Rule, path: Path, moves: bool) -> None:
        widths, probe = np.diff(rule.edges), self._probe
        is_narrow = widths[1:-1] < 4 * np.minimum(widths[:-2], widths[2:])
        places = np.flatnonzero(is_narrow) + 1
        places = places[(rule.edges[places] > _AT_AN_END) & (rule.edges[places] < 1 - _AT_AN_END)]

        def sample(points: Array, move: Any) -> Array:
            integrand = move(self._integrand) if move else self._integrand
            jets = finite(probe(self._loop, integrand, points, self._like))
            return np.hstack([*jets[: probe.order or 1]])

        left, right = path.points(rule.edges[places]), path.points(rule.edges[places + 1])
        if moves and len(find_jumps(sample, left, right, self._tolerance)[0]):
            raise NoDerivativeError("its callback has a jump, and a singular limit", SPLIT_IT)
        if probe.order and (
            jumps := moving_jumps(probe.nudged, sample, left, right, self._tolerance)
        ):
            raise refusal_of(jumps.left[0], probe.order)


def integral(
    solve: Solve,
    integrand: Any,
    ends: tuple[Any, Any],
    value: Any,
    error: Any,
    rtol: float,
    atol: float = 0.0,
    points: Any = None,
) -> Any:
    """The solver's ``value``, with the derivatives of the integral."""
    if not np.isfinite(value).all():
        raise NoDerivativeError("it did not converge", SPLIT_IT)
    if isinstance(points, np.ndarray):
        points = [call(operator.getitem, points, k) for k in range(len(points))]
    lower, upper = (call(float, end) for end in ends)
    total, size = _Integral(solve, integrand, value, rtol).over(lower, upper, points or [])
    if not np.abs(total - np.ravel(value)).max() <= 10 * abs(error) + 1e-3 * np.max(size) + atol:
        raise NoDerivativeError("it did not converge, or it missed a narrow peak", SPLIT_IT)
    solve.constant(error)
    return solve.pinned(value, total)


def _integral(solve: Solve, integrand: Any, given: Any, value: Any, error: Any) -> Any:
    options = given.epsrel, given.epsabs, given.points
    return integral(solve, integrand, (given.a, given.b), value, error, *options)


def _inside(lower: Any, upper: Any) -> float:
    if np.isfinite(lower) and np.isfinite(upper):
        return float(0.6 * lower + 0.4 * upper)
    return float(np.clip(0.0, min(lower, upper) + 1, max(lower, upper) - 1))


def _weighted(given: SimpleNamespace, args: tuple[Any, ...]) -> Any:
    weight, is_finite = given.weight, np.isfinite([given.a, given.b]).all()
    if weight is None:
        return partial(_plain, given.func, args)
    if weight in ("cos", "sin") and is_finite:
        return partial(_oscillating, given.func, args, getattr(np, weight), given.wvar)
    if weight.startswith("alg"):
        logs = weight in ("alg-log", "alg-loga"), weight in ("alg-log", "alg-logb")
        return partial(_algebraic, given.func, args, (given.a, given.b), given.wvar, logs)
    cause = f"the weight {weight!r} is not supported" + (
        "" if is_finite else " on an infinite range"
    )
    raise NoDerivativeError(cause, "put the weight in the integrand, over a finite range")


@solver(integrate.quad, typed=typed.quad)
def _quad(solve: Solve, given: SimpleNamespace) -> Any:
    args = as_tuple(given.args)
    result = solve.run(given.func, lambda: given.func(_inside(given.a, given.b), *args))
    if isinstance(given.func, LowLevelCallable):
        raise NoDerivativeError("its callback is compiled code", "pass a Python function")
    value, error, *rest = result
    # It also warns of rounding errors, at a tolerance that is only a little out of its reach.
    if abs(error) > max(given.epsabs, abs(value) * max(given.epsrel, LOOSEST)):
        raise NoDerivativeError("it did not converge", SPLIT_IT)
    return _integral(solve, _weighted(given, args), given, value, error), error, *rest


@solver(integrate.quad_vec)
def _quad_vec(solve: Solve, given: SimpleNamespace) -> Any:
    integrand = partial(_plain, given.f, as_tuple(given.args))
    value, error, *rest = solve.run(given.f, lambda: integrand(_inside(given.a, given.b)))
    if error > max(given.epsabs, np.linalg.norm(value) * max(given.epsrel, LOOSEST)):
        raise NoDerivativeError("it did not converge", SPLIT_IT)
    return _integral(solve, integrand, given, value, error), error, *rest
