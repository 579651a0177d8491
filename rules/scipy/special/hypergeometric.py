"""Hypergeometric functions, orthogonal polynomials and spherical harmonics."""

from typing import Any

import numpy as np
from scipy import special

from adcompiler_rules.helpers import as_operand, where
from adcompiler_rules.kinds import Function
from adcompiler_rules.primitives import times
from adcompiler_rules.registry import composite, elementwise, jvp_rule, pure
from adcompiler_rules.scipy.special import parameters
from adcompiler_rules.scipy.support import available, unknown


def in_argument(function: Any, slope: Function, *others: Function) -> None:
    """The slopes in the last argument of a ufunc, and in the parameters just before it.

    Any earlier parameter is refused.
    """
    partials = [without_result(partial) for partial in (*others, slope)]
    elementwise(function, *[unknown] * (function.nin - len(partials)), *partials)


def without_result(slope: Function) -> Function:
    return lambda *values: slope(*values[:-1])


in_argument(special.hyp0f1, lambda b, x: special.hyp0f1(b + 1, x) / b, parameters.hyp0f1_slope)
in_argument(
    special.hyp1f1,
    lambda a, b, x: times(a / b, special.hyp1f1(a + 1, b + 1, x)),
    lambda a, b, x: parameters.hyp1f1_slope(a, b, x, 1.0, 0.0),
    lambda a, b, x: parameters.hyp1f1_slope(a, b, x, 0.0, 1.0),
)
in_argument(
    special.hyperu,
    lambda a, b, x: times(-a, special.hyperu(a + 1, b + 1, x)),
    lambda a, b, x: parameters.hyperu_slope(a, b, x, 1.0, 0.0),
    lambda a, b, x: parameters.hyperu_slope(a, b, x, 0.0, 1.0),
)
in_argument(
    special.hyp2f1,
    lambda a, b, c, x: times(a * b / c, special.hyp2f1(a + 1, b + 1, c + 1, x)),
    lambda a, b, c, x: parameters.hyp2f1_slope(a, b, c, x, 1.0, 0.0),
    lambda a, b, c, x: parameters.hyp2f1_slope(b, a, c, x, 1.0, 0.0),
    lambda a, b, c, x: parameters.hyp2f1_slope(a, b, c, x, 0.0, 1.0),
)
in_argument(special.wright_bessel, lambda a, b, x: special.wright_bessel(a, a + b, x))

# Orthogonal polynomials. The slope of each is one of a lower degree.


def lowered(function: Any, n: Any, *args: Any) -> Any:
    """The polynomial of degree n - 1, which for n = 0 is zero."""
    return times(n != 0, function(where(n == 0, n, n - 1), *args))


def gegenbauer_slope(n: Any, alpha: Any, x: Any) -> Any:
    return 2 * alpha * lowered(special.eval_gegenbauer, n, alpha + 1, x)


def legendre_slope(n: Any, x: Any) -> Any:
    return gegenbauer_slope(where(n < 0, -n - 1, n), 0.5, x)


def chebyt_slope(n: Any, x: Any) -> Any:
    return n * lowered(special.eval_chebyu, n, x)


def chebyu_slope(n: Any, x: Any) -> Any:
    return times(np.sign(n + 1), gegenbauer_slope(where(n < -1, -n - 2, n), 1.0, x))


def jacobi_slope(n: Any, alpha: Any, beta: Any, x: Any) -> Any:
    return (n + alpha + beta + 1) / 2 * lowered(special.eval_jacobi, n, alpha + 1, beta + 1, x)


def shifted_jacobi_slope(n: Any, p: Any, q: Any, x: Any) -> Any:
    return 2 * jacobi_slope(n, p - q, q - 1, 2 * x - 1) / special.binom(2 * n + p - 1, n)


def laguerre_slope(n: Any, alpha: Any, x: Any) -> Any:
    return -lowered(special.eval_genlaguerre, n, alpha + 1, x)


in_argument(special.eval_gegenbauer, gegenbauer_slope, parameters.gegenbauer_slope)
in_argument(special.eval_legendre, legendre_slope)
in_argument(special.eval_chebyt, chebyt_slope)
in_argument(special.eval_chebyu, chebyu_slope)
in_argument(special.eval_chebyc, lambda n, x: chebyt_slope(n, x / 2))
in_argument(special.eval_chebys, lambda n, x: chebyu_slope(n, x / 2) / 2)
in_argument(
    special.eval_jacobi, jacobi_slope, parameters.jacobi_slope, parameters.jacobi_beta_slope
)
in_argument(special.eval_sh_legendre, lambda n, x: 2 * legendre_slope(n, 2 * x - 1))
in_argument(special.eval_sh_chebyt, lambda n, x: 2 * chebyt_slope(n, 2 * x - 1))
in_argument(special.eval_sh_chebyu, lambda n, x: 2 * chebyu_slope(n, 2 * x - 1))
in_argument(special.eval_sh_jacobi, shifted_jacobi_slope)
in_argument(special.eval_genlaguerre, laguerre_slope, parameters.laguerre_slope)
in_argument(special.eval_laguerre, lambda n, x: laguerre_slope(n, 0.0, x))
in_argument(special.eval_hermite, lambda n, x: 2 * n * lowered(special.eval_hermite, n, x))
in_argument(special.eval_hermitenorm, lambda n, x: n * lowered(special.eval_hermitenorm, n, x))


@composite(special.assoc_laguerre)
def assoc_laguerre(x: Any, n: Any, k: Any = 0.0) -> Any:
    return special.eval_genlaguerre(n, k, x)


pure(*available(special, "roots_legendre roots_hermite roots_hermitenorm roots_laguerre"))

# Associated Legendre functions


def lpmv_end_slope(m: Any, v: Any, x: Any) -> Any:
    """Near x = 1, where the function is ``(1 - x * x) ** (|m| / 2)`` times a series in 1 - x."""
    k, s, z = np.abs(m) * 1.0, (1 - x) * (1 + x), (1 - x) / 2
    scale = where(m > 0, (-1.0) ** k * special.poch(v - k + 1, 2 * k), 1.0)
    a, b, c = k - v, k + v + 1, k + 1
    series, d_series = special.hyp2f1(a, b, c, z), special.hyp2f1(a + 1, b + 1, c + 1, z)
    slope = k * x * np.power(s, k / 2 - 1) * series + np.power(s, k / 2) * a * b / c / 2 * d_series
    return -times(scale * special.rgamma(c) / 2**k, slope)


def lpmv_slope(m: Any, v: Any, x: Any) -> Any:
    """The recurrence is 0 / 0 at the ends. For a whole degree, one end mirrors the other."""
    inside = (v + 1) * x * special.lpmv(m, v, x) - times(v - m + 1, special.lpmv(m, v + 1, x))
    is_mirrored = (x < 0) & (v % 1 == 0)
    t = where(is_mirrored, -x, x)
    is_end = (1 - t) * (1 + v * v) < 0.01
    end = lpmv_end_slope(m, v, where(is_end, t, 1.0))
    end = where(is_mirrored & ((v + m) % 2 == 0), -end, end)
    return where(m == 0, legendre_slope(v, x), where(is_end, end, inside / ((1 - x) * (1 + x))))


in_argument(special.lpmv, lpmv_slope)


@jvp_rule(*available(special, "sph_harm_y"))
def sph_harm_y(n: Any, m: Any, theta: Any, phi: Any, /) -> Any:
    y = special.sph_harm_y(n, m, theta, phi)

    def ladder(step: int) -> Any:
        degree, order = as_operand(n), step * as_operand(m)
        weight = np.sqrt(np.maximum((degree - order) * (degree + order + 1), 0))
        return weight * np.exp(-1j * step * phi) * special.sph_harm_y(n, m + step, theta, phi)

    def differential(d_n: Any, d_m: Any, d_theta: Any, d_phi: Any) -> Any:
        d_theta, d_phi = 0.0 if d_theta is None else d_theta, 0.0 if d_phi is None else d_phi
        side = np.copysign(0.5, np.sin(theta))  # SciPy takes the magnitude of the sine.
        return times(d_theta, side * (ladder(1) - ladder(-1))) + times(d_phi, 1j * m * y)

    return y, differential
