"""``solve_bvp``, as the root of its own collocation equations on its final mesh."""

from __future__ import annotations

from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy import integrate

from adcompiler.dynamic.calls import call
from adcompiler.objects.memory import Array
from adcompiler.solvers.core.solving import NoDerivativeError, Solve, solver
from adcompiler.solvers.roots.implicit import NOT_CONVERGED, flat, implicit, trust

# The functions that the ledger follows. The unknowns are the states, by rows, and then ``p``.


def _parts(unknowns: Array, count: int, length: int) -> tuple[Array, Array]:
    return unknowns[: count * length].reshape(count, length).copy(), unknowns[
        count * length :
    ].copy()


def _given(function: Any, first: Array, second: Array, p: Array) -> Any:
    return np.asarray(function(first, second, p), float)


def _given_no_p(function: Any, first: Array, second: Array, p: Array) -> Any:
    return np.asarray(function(first, second), float)


def _defects(rate: Any, ends: Any, x: Array, count: int, unknowns: Array) -> Array:
    """Simpson's rule on each interval, with the midpoint of the cubic through its ends."""
    y, p = _parts(unknowns, count, len(x))
    steps, slopes = np.diff(x), rate(x, y, p)
    middles = (y[:, 1:] + y[:, :-1]) / 2 - steps / 8 * np.diff(slopes)
    sums = slopes[:, :-1] + 4 * rate(x[:-1] + steps / 2, middles, p) + slopes[:, 1:]
    return np.concatenate(((np.diff(y) - steps / 6 * sums).ravel(), ends(y[:, 0], y[:, -1], p)))


def _cubics(x: Array, y: Array, slopes: Array) -> Array:
    """In the layout of a ``PPoly``."""
    steps = np.diff(x)
    secants = np.diff(y) / steps
    bends = (slopes[:, :-1] + slopes[:, 1:] - 2 * secants) / steps
    powers = bends / steps, (secants - slopes[:, :-1]) / steps - bends, slopes[:, :-1], y[:, :-1]
    return np.stack(powers).transpose(0, 2, 1)


@solver(integrate.solve_bvp)
def _solve_bvp(solve: Solve, given: SimpleNamespace) -> Any:
    form = _given_no_p if given.p is None else _given
    rate, ends = partial(form, given.fun), partial(form, given.bc)
    result = solve.run(given.fun, lambda: rate(solve.result.x, solve.result.y, solve.result.p))
    if not result.success:
        raise NoDerivativeError(*NOT_CONVERGED)
    if given.S is not None:
        raise NoDerivativeError("it has a singular term", "start the mesh just past that point")
    x = np.array(result.x)
    if solve.varies(given.x):  # The solver's own nodes keep their places between the given ones.
        nodes = flat(given.x)
        x = solve.pinned(x, call(np.interp, x, nodes.copy(), nodes))
    found = np.append(result.y, [] if given.p is None else result.p)
    residual = partial(call, _defects, rate, ends, x, len(result.y))
    y, p = call(_parts, implicit(solve, residual, found, 0.0, trust(True)), *result.y.shape)
    slopes = solve.pinned_to(result.yp, lambda y: call(rate, x, y, p), y)
    result.sol.c, result.sol.x = solve.pinned(result.sol.c, call(_cubics, x, y, slopes)), x
    result.update(x=x, y=y, yp=slopes, p=None if given.p is None else p)
    solve.constant(x)
    return result
