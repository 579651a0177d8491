"""Follow explicit Runge-Kutta steps on a fixed mesh.

A trajectory is an array of *pieces*: for each step, the coefficients of a polynomial in the
fraction of that step.
"""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np
from numpy.polynomial import polynomial
from scipy import integrate

from adcompiler.objects.memory import Array


@cache
def tableau(method: str) -> tuple[Array, Array, Array, Array]:
    """SciPy's stages, nodes and weights, and what gives a piece from the slopes."""
    scheme: Any = getattr(integrate, method)
    count, extra = scheme.n_stages, getattr(scheme, "C_EXTRA", [])
    nodes = np.concatenate([scheme.C, [1.0], extra])
    stages, unit = np.zeros((len(nodes), len(nodes))), np.eye(len(nodes))
    stages[:count, : scheme.A.shape[1]], stages[count, :count] = scheme.A, scheme.B
    weights = stages[count].copy()
    if method != "DOP853":
        return stages, nodes, weights, np.ascontiguousarray(scheme.P.T)
    stages[count + 1 :] = scheme.A_EXTRA
    # Its interpolant is written in the basis x, x(1 - x), x²(1 - x), x²(1 - x)², and so on.
    terms = np.vstack([weights, unit[0] - weights, 2 * weights - unit[0] - unit[count], scheme.D])
    basis = np.zeros((len(terms), len(terms) + 1))
    factor: Array = np.ones(1)
    for k, row in enumerate(basis):
        factor = polynomial.polymul(factor, [1.0, -1.0] if k % 2 else [0.0, 1.0])
        row[: len(factor)] = factor
    return stages, nodes, weights, basis[:, 1:].T @ terms


def explicit_pieces(
    rate: Any, mesh: Array, y: Array, stages: Array, nodes: Array, weights: Array, dense: Array
) -> Array:
    pieces = np.zeros((len(mesh) - 1, 1 + len(dense), len(y)), y.dtype)
    for k in range(len(mesh) - 1):
        step = mesh[k + 1] - mesh[k]
        slopes = np.zeros((len(nodes), len(y)), y.dtype)
        scaled, times = step * stages, mesh[k] + step * nodes
        for s in range(len(nodes)):
            slopes[s] = rate(float(times[s]), y + scaled[s] @ slopes)
        pieces[k, 0] = y
        pieces[k, 1:] = (step * dense) @ slopes
        y = y + (step * weights) @ slopes
    return pieces


def rates_at(rate: Any, times: Array, states: Array) -> Array:
    rates = np.zeros(states.shape, states.dtype)
    for k in range(len(times)):
        rates[k] = rate(float(times[k]), states[k].copy())
    return rates


def advanced(rate: Any, t: Any, y: Array, step: Any) -> Any:
    """The classical step. For a length of zero, its first four derivatives are exact."""
    first = rate(t, y.copy())
    second = rate(t + step / 2, y + step / 2 * first)
    third = rate(t + step / 2, y + step / 2 * second)
    return y + step / 6 * (first + 2 * second + 2 * third + rate(t + step, y + step * third))


def places_in(mesh: Array, times: Array) -> Array:
    sign = np.sign(mesh[-1] - mesh[0])
    return np.asarray(np.clip(np.searchsorted(sign * mesh, sign * times) - 1, 0, len(mesh) - 2))


def interpolated(pieces: Array, mesh: Array, places: Array, times: Array) -> Any:
    """A row for each time."""
    fractions = ((times - mesh[places]) / (mesh[places + 1] - mesh[places]))[:, None]
    chosen = pieces[places]
    states = chosen[:, -1].copy()
    for power in range(pieces.shape[1] - 2, -1, -1):
        states = states * fractions + chosen[:, power]
    return states
