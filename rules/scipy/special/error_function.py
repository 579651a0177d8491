"""The error function with its relatives, and the exponential and trigonometric integrals."""

import math
from typing import Any

import numpy as np
from scipy import special

from adcompiler_rules.helpers import where
from adcompiler_rules.partials import TWO_BY_ROOT_PI
from adcompiler_rules.primitives import times
from adcompiler_rules.registry import elementwise, jvp_rule
from adcompiler_rules.scipy.support import double, power_series, relative_where

ROOT_TWO, ROOT_TAU = math.sqrt(2), math.sqrt(math.tau)

# The differential equations of erfcx, dawsn and wofz cancel far from the origin, where these
# asymptotic series take over.
ODD_FACTORIALS = tuple(float(math.prod(range(1, 2 * k + 2, 2))) for k in range(10))
VOIGT_CURVATURE = tuple((2 * k + 2) * c for k, c in enumerate(ODD_FACTORIALS))
FAR = 50


def asymptotic_slope(x: Any, sign: int) -> Any:
    """Of Dawson's function, or with a negative sign of ``erfcx`` up to a factor, times x."""
    return -0.5 / x * power_series(ODD_FACTORIALS[:5], sign * 0.5 / x / x)


def erfcx_slope(x: Any, y: Any) -> Any:
    is_far = (np.abs(x) > FAR) & (np.real(x) >= 0) if np.iscomplexobj(x) else x > FAR
    far = TWO_BY_ROOT_PI * asymptotic_slope(x, -1)
    return relative_where(is_far, x, far, 2 * x * y - TWO_BY_ROOT_PI)


def dawsn_slope(x: Any, y: Any) -> Any:
    is_far = np.abs(np.real(x)) > FAR + np.abs(np.imag(x))
    return relative_where(is_far, x, asymptotic_slope(x, 1), 1 - 2 * x * y)


def normal_density(x: Any) -> Any:
    return np.exp(-0.5 * x * x) / ROOT_TAU


def mills_ratio(x: Any) -> Any:
    """``ndtr(x)`` over its density."""
    return ROOT_TAU / 2 * special.erfcx(-x / ROOT_TWO)


elementwise(special.erf, lambda x, y: TWO_BY_ROOT_PI * np.exp(-x * x))
elementwise(special.erfc, lambda x, y: -TWO_BY_ROOT_PI * np.exp(-x * x))
elementwise(special.erfi, lambda x, y: TWO_BY_ROOT_PI * np.exp(x * x))
elementwise(special.erfcx, erfcx_slope)
elementwise(special.erfinv, lambda x, y: np.exp(y * y) / TWO_BY_ROOT_PI)
elementwise(special.erfcinv, lambda x, y: -np.exp(y * y) / TWO_BY_ROOT_PI)
elementwise(special.dawsn, dawsn_slope)
elementwise(special.wofz, lambda z, y: (-1j, *erfcx_slope(-1j * z, y)))
elementwise(special.ndtr, lambda x, y: normal_density(x))
elementwise(special.log_ndtr, lambda x, y: 1 / mills_ratio(x))
elementwise(special.ndtri, lambda p, y: ROOT_TAU * np.exp(0.5 * y * y))
elementwise(special.ndtri_exp, lambda log_p, y: mills_ratio(y))
elementwise(
    special.owens_t,
    lambda h, a, y: -0.5 * normal_density(h) * special.erf(times(a, h) / ROOT_TWO),
    lambda h, a, y: normal_density(h) * normal_density(times(a, h)) / (1 + a * a),
)


def voigt_derivatives(x: Any, sigma: Any, gamma: Any) -> Any:
    """The profile is the real part of an analytic function of z. These are its first two slopes."""
    z, sigma = double(x) + 1j * gamma, double(sigma)
    profile = special.wofz(z / (ROOT_TWO * sigma)) / (ROOT_TAU * sigma)
    slope = (1j / np.pi - z * profile) / sigma**2
    curvature = -(profile + z * slope) / sigma**2
    is_far = (np.abs(z) > 15 * sigma) & (sigma >= 0)
    u, scale = (sigma / z) ** 2, 1j / np.pi / z / z
    return (
        where(is_far, -scale * power_series(ODD_FACTORIALS, u), slope),
        where(is_far, scale / z * power_series(VOIGT_CURVATURE, u), curvature),
    )


elementwise(
    special.voigt_profile,
    lambda x, sigma, gamma, y: np.real(voigt_derivatives(x, sigma, gamma)[0]),
    lambda x, sigma, gamma, y: sigma * np.real(voigt_derivatives(x, sigma, gamma)[1]),
    lambda x, sigma, gamma, y: -np.imag(voigt_derivatives(x, sigma, gamma)[0]),
)


@jvp_rule(special.fresnel)
def fresnel(z: Any, /) -> Any:
    phase = np.pi / 2 * z * z
    return special.fresnel(z), lambda d: (times(d, np.sin(phase)), times(d, np.cos(phase)))


# Exponential and trigonometric integrals


def expn_slope(n: Any, x: Any, y: Any) -> Any:
    return where(n < 1, 1 + 1 / x, 1.0), -where(n < 1, y, special.expn(np.maximum(n, 1) - 1, x))


elementwise(special.expi, lambda x, y: np.exp(x / 2) / x * np.exp(x / 2))
elementwise(special.exp1, lambda x, y: -np.exp(-x) / x)
elementwise(special.expn, None, expn_slope)  # SciPy truncates the order.


@jvp_rule(special.sici)
def sici(x: Any, /) -> Any:
    return special.sici(x), lambda d: (times(d, np.sinc(x / np.pi)), times(d, np.cos(x) / x))


@jvp_rule(special.shichi)
def shichi(x: Any, /) -> Any:
    near_zero = power_series((1.0, 1 / 6, 1 / 120, 1 / 5040), x * x)
    ratio = where(np.abs(x) < 0.03, near_zero, np.sinh(x) / x)
    return special.shichi(x), lambda d: (times(d, ratio), times(d, np.cosh(x) / x))
