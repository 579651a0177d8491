"""The derivatives of the regularized incomplete gamma and beta functions.

That in a shape parameter is the integral, over the smaller tail, of the density times the
derivative of its logarithm. A lower tail is first raised to the shape a + 1 by its recurrence, so
that it falls off at least as fast as exp(-s) in the variable s = log(x / t).
"""

from typing import Any

import numpy as np
from scipy import special

from adcompiler_rules.helpers import where
from adcompiler_rules.primitives import times
from adcompiler_rules.scipy.special.gamma import psi_rise
from adcompiler_rules.scipy.special.quadrature import tail_integral
from adcompiler_rules.scipy.support import double

HUGE = 1e300  # Stands for infinity, where two infinite terms would meet.


def capped(x: Any) -> Any:
    return where(x > HUGE, HUGE, double(x))


def simple_zero(a: Any, x: Any) -> tuple[Any, Any]:
    """``x ** (a - 1)`` as a factor and an exponent of x. A logarithm would hide its slope at 0."""
    is_simple = (x == 0) & (a == 2)
    return where(is_simple, x, 1.0), where(is_simple, a - 2, a - 1)


def gamma_density(a: Any, x: Any) -> Any:
    a, x = double(a), capped(x)
    factor, power = simple_zero(a, x)
    return factor * np.exp(special.xlogy(power, x) - x - special.gammaln(a))


def gamma_shape_slope(a: Any, x: Any) -> Any:
    """Of ``gammainc(a, x)`` in a."""
    a, x = double(a), capped(x)
    is_lower = x < a + 1
    shape, side = where(is_lower, a + 1, a), where(is_lower, -1.0, 1.0)
    score = np.log(x) - special.psi(shape)

    def integrand(s: Any, shape: Any, x: Any, score: Any, side: Any) -> Any:
        return score + side * s, x * np.expm1(side * s) - shape * side * s

    tail = tail_integral(integrand, np.abs(x - shape) + np.sqrt(x), shape, x, score, side)
    return times(gamma_density(a + 1, x), where(is_lower, score + x * tail, -a * tail))


def beta_density(a: Any, b: Any, x: Any) -> Any:
    a, b = double(a), double(b)
    (left, p), (right, q) = simple_zero(a, x), simple_zero(b, 1 - x)
    return (
        left * right * np.exp(special.xlogy(p, x) + special.xlog1py(q, -x) - special.betaln(a, b))
    )


def log_of_share(x: Any, rest: Any) -> Any:
    """``log(x)``, where ``x + rest`` is 1."""
    return where(x < 0.5, np.log(x), np.log1p(-rest))


def beta_shape_slope(a: Any, b: Any, x: Any, rest: Any) -> Any:
    """Of ``betainc(a, b, x)`` in a. ``rest`` is 1 - x, which the caller may know more exactly."""
    # SciPy takes the limit at a shape of zero.
    a, b = [double(shape) + 1e-100 * (shape == 0) for shape in (a, b)]
    x, rest = double(x), double(rest)
    # The upper tail is the lower tail of the mirror image, in which a is the second shape.
    is_lower = where(x < 0.5, x * (a + b + 2) < a + 1, rest * (a + b + 2) > b + 1)
    log_x, log_rest = log_of_share(x, rest), log_of_share(rest, x)
    near, far = where(is_lower, a, b), where(is_lower, b, a)
    odds = where(is_lower, x / rest, rest / x)
    step = np.exp(a * log_x + b * log_rest - special.betaln(a, b)) / near
    score = log_x + psi_rise(where(is_lower, a + 1, a), where(is_lower, b, b + 1))

    def integrand(s: Any, near: Any, far: Any, odds: Any, score: Any, is_lower: Any) -> Any:
        growth = np.log1p(-odds * np.expm1(-s))
        return score + where(is_lower, -s, growth), (near + 1) * s - (far - 1) * growth

    rate = near + 1 - (far - 1) * odds + np.sqrt(far * odds * (1 + odds))
    tail = tail_integral(integrand, rate, near, far, odds, score, is_lower)
    return times(step, where(is_lower, 1.0, -1.0) * (score - 1 / (a + b) + (a + b) * odds * tail))
