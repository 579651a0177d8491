"""Bessel functions of every kind, and the functions of Airy and Kelvin.

The recurrences that divide by x are avoided wherever the function is finite at 0.
"""

import math
from typing import Any

import numpy as np
from scipy import special

from adcompiler_rules.helpers import as_array, as_operand, where
from adcompiler_rules.kinds import Function
from adcompiler_rules.primitives import times, unsupported
from adcompiler_rules.registry import composite, elementwise, jvp_rule
from adcompiler_rules.scipy.special.orders import (
    hankel_order_slope,
    ive_order_slope,
    jv_order_slope,
    kve_order_slope,
    yv_order_slope,
)
from adcompiler_rules.scipy.support import power_series, relative_where

# Orders 0 and 1, which SciPy computes many times faster than the others

I1_BY_X = (1 / 2, 1 / 16, 1 / 384, 1 / 18432)


def by_x(y: Any, x: Any, near_zero: Any) -> Any:
    return where(np.abs(x) < 0.03, near_zero, y / x)


def scaled_slope(v: Any, x: Any, y: Any, rate: Any, unscaled: Any) -> Any:
    """Of a function of order v times ``exp(rate * x)``, from the part that the function adds.

    Far out the two parts cancel, and the asymptotic series of ``log(y)`` takes over.
    """
    c, u = (4.0 * v * v - 1) / 8, 1 / (rate * x)
    series = -0.5 - c * u * (1 - u * (1 - (c - 3) / 2 * u))
    reach = np.real(x) if np.iscomplexobj(y) else np.abs(x)
    return relative_where(reach > 1e3 * (1 + np.abs(v)), x, y * series, unscaled + rate * y)


def i1e_slope(x: Any, y: Any) -> Any:
    near_zero = power_series(I1_BY_X, x * x) * np.exp(-np.abs(x))
    return scaled_slope(1, x, y, -np.sign(x), special.i0e(x) - by_x(y, x, near_zero))


elementwise(special.j0, lambda x, y: -special.j1(x))
elementwise(special.j1, lambda x, y: special.j0(x) - by_x(y, x, power_series(I1_BY_X, -x * x)))
elementwise(special.y0, lambda x, y: -special.y1(x))
elementwise(special.y1, lambda x, y: (1 / x, times(x, special.y0(x)) - y))
elementwise(special.i0, lambda x, y: special.i1(x))
elementwise(special.i1, lambda x, y: special.i0(x) - by_x(y, x, power_series(I1_BY_X, x * x)))
elementwise(special.i0e, lambda x, y: scaled_slope(0, x, y, -np.sign(x), special.i1e(x)))
elementwise(special.i1e, i1e_slope)
elementwise(special.k0, lambda x, y: -special.k1(x))
elementwise(special.k1, lambda x, y: (1 / x, -times(x, special.k0(x)) - y))
elementwise(special.k0e, lambda x, y: scaled_slope(0, x, y, 1, -special.k1e(x)))
elementwise(special.k1e, lambda x, y: scaled_slope(1, x, y, 1, -special.k0e(x) - y / x))

# Any order


def neighbours(function: Any, below: float, above: float) -> Function:
    """The slope in x, from the two adjacent orders with these signs."""
    return lambda v, x, y: below / 2 * function(v - 1.0, x) + above / 2 * function(v + 1.0, x)


def scaled(function: Any, below: float, above: float, rate: complex) -> Function:
    """The same, for a function that has been multiplied by ``exp(rate * x)``."""
    unscaled = neighbours(function, below, above)
    return lambda v, x, y: scaled_slope(v, x, y, rate, unscaled(v, x, y))


def kv_slope(v: Any, x: Any, y: Any) -> Any:
    """From the lower order alone. The higher one can overflow where y does not."""
    order = where(v < 0, -v, v)
    slope = -special.kv(order - 1.0, x)
    return relative_where(order > 0, x, times(x, slope) - order * y, slope - times(order, y / x))


def ive_slope(v: Any, x: Any, y: Any) -> Any:
    return scaled_slope(v, x, y, -np.sign(x), neighbours(special.ive, 1, 1)(v, x, y))


elementwise(special.jv, jv_order_slope, neighbours(special.jv, 1, -1))
elementwise(special.jve, jv_order_slope, neighbours(special.jve, 1, -1), real_only=True)
elementwise(special.yv, yv_order_slope, neighbours(special.yv, 1, -1))
elementwise(special.yve, yv_order_slope, neighbours(special.yve, 1, -1), real_only=True)
elementwise(special.hankel1, hankel_order_slope(1j, 0), neighbours(special.hankel1, 1, -1))
elementwise(special.hankel2, hankel_order_slope(-1j, 0), neighbours(special.hankel2, 1, -1))
elementwise(special.hankel1e, hankel_order_slope(1j, -1j), scaled(special.hankel1e, 1, -1, -1j))
elementwise(special.hankel2e, hankel_order_slope(-1j, 1j), scaled(special.hankel2e, 1, -1, 1j))
elementwise(special.iv, lambda v, x, y: ive_order_slope(v, x, x), neighbours(special.iv, 1, 1))
elementwise(special.ive, lambda v, x, y: ive_order_slope(v, x), ive_slope, real_only=True)
elementwise(special.kv, lambda v, x, y: kve_order_slope(v, x, -x), kv_slope)
elementwise(special.kve, lambda v, x, y: kve_order_slope(v, x), scaled(special.kve, -1, -1, 1))


def yn_slope(n: Any, x: Any, y: Any) -> Any:
    order = np.asarray(n).astype(np.int64)
    return (special.yn(order - 1, x) - special.yn(order + 1, x)) / 2


# SciPy truncates these orders.
elementwise(special.yn, None, yn_slope)
elementwise(special.kn, None, lambda n, x, y: kv_slope(np.trunc(n), x, y))


def nth_derivative(function: Any, below: int, above: int) -> Function:
    def derivative(v: Any, z: Any, n: int = 1) -> Any:
        if n < 0:
            raise ValueError("n must be a non-negative integer")
        if n == 0:
            return function(v, z)
        v, z = as_array(v), as_operand(z)
        weights = [math.comb(n, k) * below ** (n - k) * above**k / 2**n for k in range(n + 1)]
        return sum([weight * function(v + (2 * k - n), z) for k, weight in enumerate(weights)])

    return derivative


composite(special.jvp, static=("n",))(nth_derivative(special.jv, 1, -1))
composite(special.yvp, static=("n",))(nth_derivative(special.yv, 1, -1))
composite(special.ivp, static=("n",))(nth_derivative(special.iv, 1, 1))
composite(special.kvp, static=("n",))(nth_derivative(special.kv, -1, -1))
composite(special.h1vp, static=("n",))(nth_derivative(special.hankel1, 1, -1))
composite(special.h2vp, static=("n",))(nth_derivative(special.hankel2, 1, -1))


def spherical(function: Any, below: float, above: float) -> None:
    @jvp_rule(function, static=("derivative",))
    def rule(n: Any, z: Any, derivative: bool = False) -> Any:
        def differential(d_n: Any, d: Any, _: Any) -> Any:
            order = np.asarray(n).astype(np.int64)
            lower = times(below * order, function(np.maximum(order - 1, 0), z, derivative))
            upper = above * (order + 1) * function(order + 1, z, derivative)
            return times(d, (lower + upper) / (2 * order + 1))

        return function(n, z, derivative), differential


spherical(special.spherical_jn, 1, -1)
spherical(special.spherical_yn, 1, -1)
spherical(special.spherical_in, 1, 1)
spherical(special.spherical_kn, -1, -1)

# Airy and Kelvin


@jvp_rule(special.airy)
def airy(z: Any, /) -> Any:
    ai, aip, bi, bip = y = special.airy(z)
    return y, lambda d: tuple([times(d, slope) for slope in (aip, z * ai, bip, z * bi)])


@jvp_rule(special.airye)
def airye(x: Any, /) -> Any:
    if np.iscomplexobj(x):
        unsupported("the argument is complex")
    ai, aip, bi, bip = y = special.airye(x)
    root = np.sqrt(np.maximum(x, 0))
    slopes = aip + root * ai, x * ai + root * aip, bip - root * bi, x * bi - root * bip
    return y, lambda d: tuple([times(d, slope) for slope in slopes])


elementwise(special.ber, lambda x, y: special.berp(x))
elementwise(special.bei, lambda x, y: special.beip(x))
elementwise(special.ker, lambda x, y: special.kerp(x))
elementwise(special.kei, lambda x, y: special.keip(x))
elementwise(special.berp, lambda x, y: -special.bei(x) - by_x(y, x, x**6 / 18432 - x * x / 16))
elementwise(special.beip, lambda x, y: special.ber(x) - by_x(y, x, 0.5 - x**4 / 384))
elementwise(special.kerp, lambda x, y: -special.kei(x) - y / x)
elementwise(special.keip, lambda x, y: special.ker(x) - y / x)
