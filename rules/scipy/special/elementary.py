"""Logistic functions, entropies, and what else is made of powers and logarithms."""

import math
from typing import Any

import numpy as np
from scipy import special

from adcompiler_rules.helpers import as_array, as_inexact, as_operand, as_result, where
from adcompiler_rules.numpy.reductions import logsumexp as positive_logsumexp
from adcompiler_rules.numpy.reductions import safe_shift
from adcompiler_rules.partials import DEGREE, LN2, LN10
from adcompiler_rules.primitives import times, unsupported
from adcompiler_rules.registry import composite, elementwise, jvp_rule, stepwise
from adcompiler_rules.scipy.support import available, power_series, relative_where

# Logistic functions

elementwise(special.expit, lambda x, y: y * special.expit(-x))
elementwise(special.log_expit, lambda x, y: special.expit(-x))
elementwise(special.logit, lambda p, y: 1 / (p * (1 - p)))
for _softplus in available(special, "softplus"):
    elementwise(_softplus, lambda x, y: special.expit(x))


@composite(special.logsumexp)
def logsumexp(
    a: Any, axis: Any = None, b: Any = None, keepdims: bool = False, return_sign: bool = False
) -> Any:
    if not return_sign:
        return positive_logsumexp(a, axis, b, keepdims)
    a, b = np.atleast_1d(as_inexact(as_array(a))), 1.0 if b is None else as_operand(b)
    shift = safe_shift(np.where(b != 0, a, -np.inf), axis)
    total = np.sum(times(b, np.exp(a - shift)), axis=axis, keepdims=keepdims)
    size = np.log(np.abs(total)) + np.reshape(shift, np.shape(total))
    return as_result(size), np.sign(total)


def below_peak(x: Any, axis: Any) -> Any:
    """The peak is differentiated too, or the slope ``1 - p`` of a likely class would cancel."""
    x = as_inexact(as_array(x))
    if np.iscomplexobj(x):
        unsupported("the argument is complex")
    peak = np.max(x, axis=axis, keepdims=True)
    return x - np.where(np.isfinite(peak), peak, 0)


@composite(special.softmax)
def softmax(x: Any, axis: Any = None) -> Any:
    terms = np.exp(below_peak(x, axis))
    return terms / np.sum(terms, axis=axis, keepdims=True)


@composite(special.log_softmax)
def log_softmax(x: Any, axis: Any = None) -> Any:
    shifted = below_peak(x, axis)
    return shifted - np.log(np.sum(np.exp(shifted), axis=axis, keepdims=True))


# Entropies and losses


def log_ratio(p: Any, q: Any) -> Any:
    """The quotient is more accurate, unless it leaves the range of floats."""
    direct = np.log(p / q)
    return where(np.isinf(direct), np.log(p) - np.log(q), direct)


def pseudo_huber_width_slope(delta: Any, r: Any, y: Any) -> Any:
    radius = np.hypot(delta, r)
    return radius * (r / radius * (r / (radius + delta))) ** 2


elementwise(special.xlogy, lambda a, x, y: np.log(x), lambda a, x, y: times(a, 1 / x))
elementwise(special.xlog1py, lambda a, x, y: np.log1p(x), lambda a, x, y: times(a, 1 / (1 + x)))
elementwise(special.entr, lambda x, y: -1 - np.log(x))
elementwise(special.rel_entr, lambda p, q, y: log_ratio(p, q) + 1, lambda p, q, y: times(p, -1 / q))
elementwise(special.kl_div, lambda p, q, y: log_ratio(p, q), lambda p, q, y: 1 - times(p, 1 / q))
elementwise(
    special.huber,
    lambda delta, r, y: np.maximum(np.abs(r) - delta, 0),
    lambda delta, r, y: np.clip(r, -delta, delta),
)
elementwise(
    special.pseudo_huber,
    pseudo_huber_width_slope,
    lambda delta, r, y: times(delta, r / np.hypot(delta, r)),
)

# Powers and logarithms

EXPREL_SLOPE = tuple((k + 1) / math.factorial(k + 2) for k in range(9))


def exprel_slope(x: Any, y: Any) -> Any:
    return where(np.abs(x) < 0.1, power_series(EXPREL_SLOPE, x), (np.exp(x) - y) / x)


def boxcox_power_slope(log_x: Any, power: Any) -> Any:
    """Of ``log_x * exprel(power * log_x)``, which holds at a power of zero too."""
    slope = log_x * log_x * exprel_slope(power * log_x, special.exprel(power * log_x))
    return where(power * log_x == -np.inf, 1 / (power * power), slope)


def inverse_boxcox_power_slope(log_x: Any, power: Any) -> Any:
    return -times(np.exp((1 - power) * log_x), boxcox_power_slope(log_x, power))


elementwise(special.expm1, lambda x, y: np.exp(x))
elementwise(special.log1p, lambda x, y: 1 / (1 + x))
elementwise(special.exp2, lambda x, y: LN2 * y)
elementwise(special.exp10, lambda x, y: LN10 * y)
elementwise(special.cbrt, lambda x, y: 1 / (3 * y * y))
elementwise(
    special.exprel, lambda x, y: relative_where(x < -1, x, np.exp(x) - y, exprel_slope(x, y))
)
elementwise(
    special.powm1,
    lambda x, n, y: times(n, np.power(x, n - 1.0)),
    lambda x, n, y: special.xlogy(np.power(x, n * 1.0), x),
)
elementwise(
    special.boxcox,
    lambda x, power, y: (1 / where(power < 0, x, 1), np.power(x, power - 1.0 + (power < 0))),
    lambda x, power, y: boxcox_power_slope(np.log(x), power),
)
elementwise(
    special.boxcox1p,
    lambda x, power, y: np.exp(special.xlog1py(power - 1, x)),
    lambda x, power, y: boxcox_power_slope(np.log1p(x), power),
)
elementwise(
    special.inv_boxcox,
    lambda x, power, y: np.power(y, 1.0 - power),
    lambda x, power, y: inverse_boxcox_power_slope(np.log(y), power),
)
elementwise(
    special.inv_boxcox1p,
    lambda x, power, y: np.exp(special.xlog1py(1 - power, y)),
    lambda x, power, y: inverse_boxcox_power_slope(np.log1p(y), power),
)
elementwise(special.wrightomega, lambda x, y: y / (1 + y))
stepwise(special.round)


@jvp_rule(special.lambertw)
def lambertw(z: Any, k: Any = 0, tol: Any = 1e-8) -> Any:
    w = special.lambertw(z, k, tol)
    return w, lambda d, d_k, d_tol: times(d, np.exp(-w) / (1 + w))


def spence_slope(z: Any, y: Any) -> Any:
    near_one = -power_series((1.0, 1 / 2, 1 / 3, 1 / 4, 1 / 5, 1 / 6), 1 - z)
    return where(np.abs(1 - z) < 1e-3, near_one, np.log(z) / (1 - z))


elementwise(special.spence, spence_slope)

# Trigonometry

elementwise(special.cosm1, lambda x, y: -np.sin(x))
elementwise(special.sindg, lambda x, y: DEGREE * special.cosdg(x))
elementwise(special.cosdg, lambda x, y: -DEGREE * special.sindg(x))
elementwise(special.tandg, lambda x, y: DEGREE * (1 + y * y))
elementwise(special.cotdg, lambda x, y: -DEGREE * (1 + y * y))
elementwise(special.radian, lambda *_: DEGREE, lambda *_: DEGREE / 60, lambda *_: DEGREE / 3600)
