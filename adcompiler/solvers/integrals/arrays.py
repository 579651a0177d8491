"""``tanhsinh`` and ``cubature``, whose integrands take arrays of points.

Their nodes suit the integrand, which may be zero where its derivative is not. So like ``quad``,
they are summed again on nodes that suit both.
"""

from __future__ import annotations

from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.polynomial import legendre
from scipy import integrate

from adcompiler.dynamic.calls import call
from adcompiler.objects.memory import Array
from adcompiler.solvers.core.probes import Probe, finite
from adcompiler.solvers.core.solving import NoDerivativeError, Solve, as_tuple, solver
from adcompiler.solvers.integrals.leibniz import SPLIT_IT, integral
from adcompiler.solvers.roots.implicit import flat

_MOST_POINTS = 2_000_000
_LOOSEST = 1e-6

# The functions that the ledger follows


def _at_all(function: Any, args: Any, is_log: bool, origin: Array, rate: Array, u: float) -> Any:
    values = function((origin + rate * u)[..., None], *[np.asarray(x)[..., None] for x in args])
    return (np.exp(values) if is_log else values)[..., 0] * rate


def _at_one(function: Any, args: Any, x: float) -> Any:
    return function(np.full((1, 1), x), *args)[0]


def _summed(function: Any, args: Any, origin: Array, spans: Array, u: Array, weights: Array) -> Any:
    values = function(origin + spans * u, *args)
    return np.prod(spans) * (weights @ values.reshape(len(weights), -1))


def _on_one_range(given: SimpleNamespace, shape: Any) -> tuple[Any, tuple[Any, Any]]:
    """All the integrands as one, with its limits."""
    lower, upper = (call(np.asarray, x, np.float64) for x in (given.a, given.b))
    origin, rate = np.zeros(shape), np.ones(shape)
    if lower.size == upper.size == 1:
        ends = call(np.ndarray.item, lower), call(np.ndarray.item, upper)
    elif np.isfinite(lower).all() and np.isfinite(upper).all():
        origin, rate = (
            call(np.add, origin, lower),
            call(np.add, origin, call(np.subtract, upper, lower)),
        )
        ends = 0.0, 1.0
    elif np.isfinite(lower).all() and (upper == np.inf).all():
        origin, ends = call(np.add, origin, lower), (0.0, np.inf)
    elif np.isfinite(upper).all() and (lower == -np.inf).all():
        origin, ends = call(np.add, origin, upper), (-np.inf, 0.0)
    elif (lower == -np.inf).all() and (upper == np.inf).all():
        ends = -np.inf, np.inf
    else:
        raise NoDerivativeError("only some of its limits are infinite", "make a call for each kind")
    args = tuple(call(np.broadcast_to, x, shape) for x in given.args)
    origin, rate = call(np.asarray, origin), call(np.asarray, rate)
    return partial(_at_all, given.f, args, given.log, origin, rate), ends


@solver(integrate.tanhsinh, spreads_args=True)
def _tanhsinh(solve: Solve, given: SimpleNamespace) -> Any:
    given.args = as_tuple(given.args)
    result = solve.run(
        given.f, lambda: _on_one_range(given, np.shape(solve.result.integral))[0](0.4)
    )
    if not np.all(result.success):
        raise NoDerivativeError("it did not converge", SPLIT_IT)
    value, error = (np.exp(x) if given.log else x for x in (result.integral, result.error))
    integrand, ends = _on_one_range(given, np.shape(value))
    total = integral(solve, integrand, ends, value, np.max(np.abs(error)), given.rtol or 1e-10)
    result.integral = solve.pinned(result.integral, call(np.log, total) if given.log else total)
    solve.constant(result.error)
    return result


@solver(integrate.cubature)
def _cubature(solve: Solve, given: SimpleNamespace) -> Any:
    lower, upper, args = flat(given.a), flat(given.b), as_tuple(given.args)
    result = solve.run(
        given.f, lambda: given.f(np.clip([[0.4]], *np.sort([lower, upper], 0)), *args)
    )
    if result.status != "converged":
        raise NoDerivativeError("it did not converge", SPLIT_IT)
    if len(lower) == 1:
        ends = call(np.ndarray.item, lower), call(np.ndarray.item, upper)
        integrand, error = partial(_at_one, given.f, args), np.max(result.error)
        points = call(np.ravel, given.points) if given.points is not None else None
        total = integral(solve, integrand, ends, result.estimate, error, given.rtol, points=points)
    else:
        total = _over_a_box(solve, partial(_summed, given.f, args), lower, upper, given.rtol)
        allowed = 10 * np.max(result.error) + 1e-3 * np.abs(total).max() + given.atol + 1e-12
        if not np.abs(total - np.ravel(result.estimate)).max() <= allowed:
            raise NoDerivativeError("it did not converge, or it missed a narrow peak", SPLIT_IT)
    result.estimate = solve.pinned(result.estimate, total)
    solve.constant(result.error)
    return result


def _over_a_box(solve: Solve, summed: Any, lower: Array, upper: Array, tolerance: float) -> Any:
    """Products of Gauss rules grow until two agree, also in a derivative."""
    is_open = np.isinf(lower) | np.isinf(upper)
    origin = call(np.where, np.isinf(lower), call(np.where, np.isinf(upper), 0.0, upper), lower)
    spans = call(np.where, is_open, np.sign(upper - lower), call(np.subtract, upper, lower))
    earlier, count = None, 6
    probe = Probe(solve, solve.order)
    while count ** len(lower) <= _MOST_POINTS and count < 1000:
        axes = [_axis(count, *ends) for ends in zip(np.isinf(lower), np.isinf(upper), strict=True)]
        nodes, weights = (np.meshgrid(*parts, indexing="ij") for parts in zip(*axes, strict=True))
        rule = np.reshape(nodes, (len(lower), -1)).T.copy(), np.prod(weights, axis=0).ravel()
        with solve.rehearsal():
            jet = finite(probe(summed, origin, spans, *rule))
            change = np.inf if earlier is None else np.abs(jet - earlier).max()
            if change <= np.clip(tolerance, 1e-8, _LOOSEST) * np.abs(jet).max() + 1e-14:
                return solve.follow(summed, origin, spans, *rule)
        earlier, count = jet, count * 3 // 2 + 1
    raise NoDerivativeError("the integral of its derivative does not converge", SPLIT_IT)


def _axis(count: int, is_open_below: bool, is_open_above: bool) -> tuple[Array, Array]:
    """Nodes and weights for the unit interval, a half line or the whole line."""
    nodes, weights = legendre.leggauss(count)
    if is_open_below and is_open_above:
        return nodes / (1 - nodes**2), weights * (1 + nodes**2) / (1 - nodes**2) ** 2
    nodes, weights = (nodes + 1) / 2, weights / 2
    if is_open_below or is_open_above:
        return nodes / (1 - nodes) * (-1 if is_open_below else 1), weights / (1 - nodes) ** 2
    return nodes, weights
