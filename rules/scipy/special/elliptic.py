"""Elliptic integrals in the forms of Legendre and Carlson, and Jacobi's functions."""

import math
from typing import Any

import numpy as np
from scipy import special

from adcompiler_rules.helpers import where
from adcompiler_rules.kinds import Function
from adcompiler_rules.primitives import times
from adcompiler_rules.registry import elementwise, jvp_rule
from adcompiler_rules.scipy.special.quadrature import summed
from adcompiler_rules.scipy.support import double, power_series

# Complete integrals. The closed forms cancel near m = 0, where the series take over.

_K_SERIES = [math.pi / 2 * (math.comb(2 * k, k) / 4**k) ** 2 for k in range(11)]
K_SLOPE = tuple(k * _K_SERIES[k] for k in range(1, 11))
E_SLOPE = tuple(k * _K_SERIES[k] / (1 - 2 * k) for k in range(1, 11))
SMALL = 0.03


def ellipk_slope(m: Any, k: Any) -> Any:
    closed = (special.ellipe(m) - times(1 - m, k)) / (1 - m) / (2 * m)
    return where(np.abs(m) < SMALL, power_series(K_SLOPE, m), closed)


def ellipe_slope(m: Any, e: Any) -> Any:
    return where(np.abs(m) < SMALL, power_series(E_SLOPE, m), (e - special.ellipk(m)) / (2 * m))


elementwise(special.ellipk, ellipk_slope)
elementwise(special.ellipkm1, lambda p, y: -special.elliprd(0.0, 1.0, p) / 6)
elementwise(special.ellipe, ellipe_slope)

# Incomplete integrals


def reduced(phi: Any, m: Any) -> Any:
    """The number of whole quarter periods, and for the rest sin ** 3, cos ** 2 and the radicand."""
    turns = np.rint(phi / np.pi)
    sine, cosine = np.sin(phi - np.pi * turns), np.cos(phi)
    return 2 * turns, sine**3, cosine**2, radicand(phi, m)


def radicand(phi: Any, m: Any) -> Any:
    return np.cos(phi) ** 2 + (1 - m) * np.sin(phi) ** 2


def first_kind_slope(phi: Any, m: Any) -> Any:
    quarters, cube, square, last = reduced(phi, m)
    whole = times(quarters, ellipk_slope(m, special.ellipk(m)))
    return whole + cube * special.elliprd(square, 1.0, last) / 6


def second_kind_slope(phi: Any, m: Any) -> Any:
    quarters, cube, square, last = reduced(phi, m)
    whole = times(quarters, ellipe_slope(m, special.ellipe(m)))
    return whole - cube * special.elliprd(square, last, 1.0) / 6


elementwise(
    special.ellipkinc,
    lambda phi, m, y: 1 / np.sqrt(radicand(phi, m)),
    lambda phi, m, y: first_kind_slope(phi, m),
)
elementwise(
    special.ellipeinc,
    lambda phi, m, y: np.sqrt(radicand(phi, m)),
    lambda phi, m, y: second_kind_slope(phi, m),
)


@jvp_rule(special.ellipj)
def ellipj(u: Any, m: Any, /) -> Any:
    sn, cn, dn, phi = y = special.ellipj(u, m)

    def differential(d_u: Any, d_m: Any) -> Any:
        d_u, d_m = 0.0 if d_u is None else d_u, 0.0 if d_m is None else d_m
        advance = d_u - times(d_m, first_kind_slope(phi, m))
        d_phi = times(advance, dn)
        d_dn = times(advance, -m * sn * cn) - times(d_m, sn * sn / (2 * dn))
        return times(d_phi, cn), times(d_phi, -sn), d_dn, d_phi

    return y, differential


# Carlson's symmetric integrals

STEP = 0.6  # Of the trapezoidal rule in log(t), whose error is exp(-2 * pi**2 / STEP).


def third_kind_moment(x: Any, y: Any, z: Any, p: Any, again: Any) -> Any:
    """The integral that defines ``elliprj``, with one more factor of ``1 / (t + again)``."""
    x, y, z, p, again = [double(value) for value in (x, y, z, p, again)]
    least, most = p, p
    for value in x, y, z:
        least, most = where((value > 0) & (value < least), value, least), np.maximum(most, value)
    start = np.floor(np.log(least)) - 70
    span = np.log(most) + 15 - start
    count = int(np.max(np.append(where(span < 2e3, span, 0.0), 1.0)) / STEP) + 1

    def term(k: Any, x: Any, y: Any, z: Any, p: Any, again: Any, start: Any) -> Any:
        t = np.exp(start + STEP * k)
        return t / (t + p) / np.sqrt(t + x) / np.sqrt(t + y) / np.sqrt(t + z) / (t + again)

    return where(again == 0, np.inf, 1.5 * STEP * summed(term, count, x, y, z, p, again, start))


def rotations(slope: Function) -> tuple[Function, ...]:
    """The three partials of a symmetric function, from that in its last argument."""
    return (
        lambda x, y, z, _: slope(y, z, x),
        lambda x, y, z, _: slope(z, x, y),
        lambda x, y, z, _: slope(x, y, z),
    )


def agm_slope(a: Any, b: Any) -> Any:
    """For arguments that have been divided by their mean."""
    return 2 / (3 * np.pi) * a * special.elliprd(0.0, b * b, a * a)


def elliprg_slope(x: Any, y: Any, z: Any) -> Any:
    return special.elliprf(x, y, z) / 4 - times(z, special.elliprd(x, y, z)) / 12


def principal(pole: Any, across: Any, clear: Any) -> Any:
    """Where ``pole`` is negative, the path crosses it and the integral is a principal value."""
    return where((np.real(pole) < 0) & (np.imag(pole) == 0), across, clear)


def by_partial_fractions(x: Any, y: Any, z: Any, p: Any, j: Any) -> Any:
    """The slope in x of ``j = elliprj(x, y, z, p)``. It cancels if p is near x."""
    return (special.elliprd(y, z, x) - j) / (x - p) / 2


def elliprj_slope(x: Any, y: Any, z: Any, p: Any, j: Any) -> Any:
    return principal(p, by_partial_fractions(x, y, z, p, j), -third_kind_moment(x, y, z, p, x) / 2)


def elliprj_pole_slope(x: Any, y: Any, z: Any, p: Any, j: Any) -> Any:
    """The integral is homogeneous of degree -3/2."""
    turns = (x, y, z), (y, z, x), (z, x, y)
    others = sum([times(a, by_partial_fractions(a, b, c, p, j)) for a, b, c in turns])
    return principal(p, -(1.5 * j + others) / p, -third_kind_moment(x, y, z, p, p))


elementwise(special.elliprf, *rotations(lambda x, y, z: -special.elliprd(x, y, z) / 6))
elementwise(special.elliprg, *rotations(elliprg_slope))
elementwise(
    special.elliprc,
    lambda x, y, c: principal(y, (1 / np.sqrt(x) - c) / (x - y) / 2, -special.elliprd(y, y, x) / 6),
    lambda x, y, c: principal(y, (c - np.sqrt(x) / y) / (x - y) / 2, -special.elliprd(x, y, y) / 3),
)
elementwise(
    special.elliprd,
    lambda x, y, z, _: -0.5 * third_kind_moment(x, y, z, z, x),
    lambda x, y, z, _: -0.5 * third_kind_moment(x, y, z, z, y),
    lambda x, y, z, _: -1.5 * third_kind_moment(x, y, z, z, z),
    real_only=True,
)
elementwise(
    special.elliprj,
    elliprj_slope,
    lambda x, y, z, p, j: elliprj_slope(y, x, z, p, j),
    lambda x, y, z, p, j: elliprj_slope(z, x, y, p, j),
    elliprj_pole_slope,
    real_only=True,
)
elementwise(
    special.agm, lambda a, b, y: agm_slope(a / y, b / y), lambda a, b, y: agm_slope(b / y, a / y)
)
