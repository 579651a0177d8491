"""The derivatives of hypergeometric functions and orthogonal polynomials in their parameters.

Each slope is taken in a direction, given by the rates at which the parameters change. A series is
differentiated term by term, after a transformation that makes its terms positive where one can. If
it still cancels, or converges too slowly, the derivative is refused.
"""

from typing import Any

import numpy as np
from scipy import special

from adcompiler_rules.helpers import where
from adcompiler_rules.primitives import unsupported, unsupported_if
from adcompiler_rules.scipy.special.orders import jv_order_slope
from adcompiler_rules.scipy.special.quadrature import largest, panelled, rounded_up, summed
from adcompiler_rules.scipy.support import double

MOST_TERMS = 200_000
CANCELLATION = 1e8  # How much larger than their sum the terms may be.


def real(*values: Any) -> list[Any]:
    if any([np.iscomplexobj(x) for x in values]):
        unsupported("a parameter is differentiated, and the argument is complex")
    return [double(x) for x in values]


def series(upper: Any, lower: Any, x: Any, log_scale: Any = 0.0) -> tuple[Any, Any]:
    """The sum of a hypergeometric series, and its slope, each times ``exp(log_scale)``.

    ``upper`` and ``lower`` hold the parameters, each with its rate.
    """
    sizes = sum([np.abs(value) for value, _ in (*upper, *lower)])
    zeros = np.zeros(np.shape(sizes + x))[()]
    term, d_term, total, d_total, spread = zeros + 1, zeros, zeros + 1, zeros, zeros
    shift, last_turn, is_done = zeros + log_scale, largest(sizes), False
    for k in range(MOST_TERMS):
        ratio, d_ratio = x / (k + 1), 0.0
        for value, rate in upper:
            ratio, d_ratio = ratio * (value + k), d_ratio * (value + k) + ratio * rate
        for value, rate in lower:
            ratio = ratio / (value + k)
            d_ratio = (d_ratio - ratio * rate) / (value + k)
        term, d_term = term * ratio, d_term * ratio + term * d_ratio
        total, d_total, spread = total + term, d_total + d_term, spread + np.abs(d_term)
        if k % 8 == 7:
            size = np.abs(total) + spread
            is_small = (np.abs(term) + np.abs(d_term) <= 1e-19 * size) & (np.abs(ratio) < 1)
            is_done = k > last_turn and bool(np.all(is_small | ~np.isfinite(size)))
            if is_done:
                break
            scale = where(size > 1e100, 1e-100, 1.0)  # The scale may bring it back into range.
            term, d_term, total, d_total = (
                term * scale,
                d_term * scale,
                total * scale,
                d_total * scale,
            )
            spread, shift = spread * scale, shift - np.log(scale)
    unsupported_if(not is_done, "the series for a parameter's derivative converges too slowly")
    is_lost = np.any(spread > CANCELLATION * (np.abs(total) + np.abs(d_total)))
    unsupported_if(is_lost, "the series for a parameter's derivative cancels")
    half = np.exp(shift / 2)
    return total * half * half, d_total * half * half


def hyp0f1_slope(b: Any, x: Any) -> Any:
    """Where the series would cancel, the function is a multiple of ``jv``."""
    b, x = real(b, x)
    is_far = x < -4 * (4 + np.abs(b))
    slope = series((), ((b, 1.0),), where(is_far, 0.0, x))[1]
    if np.any(is_far):
        root = np.sqrt(where(is_far, -x, 1.0))
        scale = special.gammasgn(b) * np.exp(special.gammaln(b) + (1 - b) * np.log(root))
        value = special.jv(b - 1, 2 * root)
        far = value * (special.psi(b) - np.log(root)) + jv_order_slope(b - 1, 2 * root, value)
        slope = where(is_far, scale * far, slope)
    return slope


def hyp1f1_slope(a: Any, b: Any, x: Any, d_a: float, d_b: float) -> Any:
    """For a negative x, by Kummer's transformation."""
    a, b, x = real(a, b, x)
    upper = where(x < 0, b - a, a), where(x < 0, d_b - d_a, d_a)
    return series((upper,), ((b, d_b),), where(x < 0, -x, x), where(x < 0, x, 0.0))[1]


def hyp2f1_slope(a: Any, b: Any, c: Any, x: Any, d_a: float, d_c: float) -> Any:
    """For a negative x, by Pfaff's transformation. At 1 it is a ratio of gamma functions."""
    a, b, c, x = real(a, b, c, x)
    unsupported_if(np.any(x > 1), "a parameter is differentiated, and the argument is above 1")
    upper = where(x < 0, c - a, a), where(x < 0, d_c - d_a, d_a)
    inside = where(x < 0, x / (x - 1), where(x == 1, 0.0, x))
    log_scale = -b * np.log1p(-where(x < 0, x, 0.0))
    slope = series((upper, (b, 0.0)), ((c, d_c),), inside, log_scale)[1]
    if np.any(x == 1):
        rate = (d_c - d_a) * (special.psi(c - a - b) - special.psi(c - a))
        rate = rate + d_c * (special.psi(c) - special.psi(c - b))
        slope = where(x == 1, special.hyp2f1(a, b, c, 1.0) * rate, slope)
    return slope


def laplace_integral(a: Any, b: Any, x: Any, d_a: float, d_b: float) -> tuple[Any, Any]:
    """``hyperu`` and its slope for a >= 2, by an integral in the logarithm of its variable."""
    size = a + np.abs(b - a - 1)
    start = np.floor(np.log(a / (x + size)) - 2 - 44 / a)
    length = rounded_up(np.log((3 * size + 60) / x) - start)

    def integrand(s: Any, start: Any, a: Any, b: Any, x: Any, scale: Any, score: Any) -> Any:
        """The real part is that of the function, and the imaginary part that of its slope."""
        log_t = start + s
        log_next = np.logaddexp(0.0, log_t)
        density = np.exp(a * log_t + (b - a - 1) * log_next - x * np.exp(log_t) - scale)
        return density * (1 + 1j * (d_a * (log_t - score) + (d_b - d_a) * log_next))

    count = 1 + int(largest(length * np.sqrt(size)) / 3)
    both = panelled(integrand, length, count, start, a, b, x, special.gammaln(a), special.psi(a))
    return np.real(both), np.imag(both)


def hyperu_slope(a: Any, b: Any, x: Any, d_a: float, d_b: float) -> Any:
    """The recurrence in a leads down from where the integral converges quickly."""
    a, b, x = real(a, b, x)
    unsupported_if(np.any(x == 0), "a parameter is differentiated, and the argument is 0")
    steps = np.maximum(np.ceil(2 - a), 0)
    value, slope = laplace_integral(a + steps, b, x, d_a, d_b)
    above, d_above = laplace_integral(a + steps + 1, b, x, d_a, d_b)
    spread = np.abs(slope)
    for k in range(int(largest(steps))):
        top, is_on = a + steps - k, k < steps
        first, second = 2 * top - b + x, top * (top - b + 1)
        d_second = d_a * (top - b + 1) + top * (d_a - d_b)
        d_below = first * slope + (2 * d_a - d_b) * value - second * d_above - d_second * above
        below = first * value - second * above
        spread = where(is_on, np.maximum(spread, np.abs(first * slope)), spread)
        above, d_above = where(is_on, value, above), where(is_on, slope, d_above)
        value, slope = where(is_on, below, value), where(is_on, d_below, slope)
    is_lost = np.any(spread > CANCELLATION / 100 * (np.abs(value) + np.abs(slope)))
    unsupported_if(is_lost, "the recurrence for a parameter's derivative cancels")
    return slope


# The slope of an orthogonal polynomial is a sum over those of lower degree.


def over_lower_degrees(term: Any, n: Any, *args: Any) -> Any:
    """The sum of ``term(k, n, *args)`` over k < n."""
    unsupported_if(
        np.any((n % 1 != 0) | (n < 0)), "a parameter varies, and the degree is not whole"
    )

    def masked(k: Any, n: Any, *args: Any) -> Any:
        return np.where(k < n, term(k, np.maximum(n, k + 1), *args), 0.0)

    return summed(masked, int(largest(n)), np.asarray(n).astype(np.int64), *real(*args))


def laguerre_slope(n: Any, alpha: Any, x: Any) -> Any:
    def term(k: Any, n: Any, alpha: Any, x: Any) -> Any:
        return special.eval_genlaguerre(k, alpha, x) / (n - k)

    return over_lower_degrees(term, n, alpha, x)


def gegenbauer_slope(n: Any, alpha: Any, x: Any) -> Any:
    def term(k: Any, n: Any, alpha: Any, x: Any) -> Any:
        lower = np.where(k == 0, 1.0, special.eval_gegenbauer(k, alpha, x))
        return 2 * special.eval_chebyt(n - k, x) * lower / (n - k)

    return over_lower_degrees(term, n, alpha, x)


def jacobi_slope(n: Any, alpha: Any, beta: Any, x: Any) -> Any:
    def term(k: Any, n: Any, alpha: Any, beta: Any, x: Any) -> Any:
        base = alpha + beta + k + 1
        weight = special.poch(beta + k + 1, n - k) / special.poch(base + 1, n - k - 1) / (n - k)
        weight = weight * (1 + k / np.where(k == 0, 1.0, base))
        own, lower = [special.eval_jacobi(degree, alpha, beta, x) for degree in (n, k)]
        return (own + weight * lower) / (base + n)

    return over_lower_degrees(term, n, alpha, beta, x)


def jacobi_beta_slope(n: Any, alpha: Any, beta: Any, x: Any) -> Any:
    return (1 - 2 * (n % 2)) * jacobi_slope(n, beta, alpha, -x)
