"""The gamma, beta and zeta functions, and factorials."""

import math
from typing import Any

import numpy as np
from scipy import special

from adcompiler_rules.helpers import as_array, as_operand, as_result, cast, where
from adcompiler_rules.primitives import times, unsupported
from adcompiler_rules.registry import composite, elementwise, stepwise
from adcompiler_rules.scipy.special.quadrature import summed
from adcompiler_rules.scipy.support import double, relative_where, unknown


def psi_rise(x: Any, step: Any) -> Any:
    """``psi(x + step) - psi(x)``, which for a large x would cancel."""
    end = x + step
    gap, squares = step / x / end, 1 / x / x + 1 / end / end
    series = np.log1p(step / x) + gap * (0.5 + (1 / x + 1 / end) * (1 / 12 - squares / 120))
    return where((x > 100) & (end > 100), series, special.psi(end) - special.psi(x))


# Products and quotients of gamma functions are smooth at a pole of the denominator, and where two
# poles cancel. There reflection takes over: 1 / gamma(x) = gamma(1 - x) sin(pi x) / pi.

CLOSE = 0.01


def sin_pi(x: Any) -> Any:
    """Exactly zero at whole numbers."""
    whole = np.rint(np.real(x))
    return (1 - 2 * (whole % 2)) * np.sin(np.pi * (x - whole))


def off_pole(x: Any) -> Any:
    """About how far x is from a pole of the gamma function, up to 1."""
    return where(x < 0.5, np.abs(sin_pi(x)), 1.0)


def psi_gap(x: Any, step: Any) -> Any:
    """``psi_rise``, which for a whole step stays finite where both ends are at poles."""
    is_left = (x < CLOSE) & (x + step < CLOSE)
    rise = psi_rise(where(is_left, 1 - x - step, x), step)
    return where(is_left, times(sin_pi(step), np.pi / sin_pi(x) / sin_pi(x + step)) - rise, rise)


def reflected_slope(x: Any, rate: Any) -> Any:
    """Of ``f(x) / gamma(x)``, over ``f(x) * gamma(1 - x)``. ``rate`` is the slope of ``log(f)``."""
    return np.cos(np.pi * x) + sin_pi(x) / np.pi * (rate - special.psi(1 - x))


def quotient_slope(top: Any, bottom: Any, y: Any, rate: Any, reflected: Any) -> Any:
    """Of ``y = c * gamma(top) / gamma(bottom)``, as both arguments rise together.

    ``rate`` is the slope of ``log(y)``. ``reflected`` is ``c * gamma(top) * gamma(1 - bottom)``.
    """
    vanishes = off_pole(bottom) < CLOSE * off_pole(top)
    near_zero = reflected_slope(bottom, special.psi(top))
    return where(vanishes, near_zero, rate), where(vanishes, reflected, y)


def rgamma_slope(x: Any, y: Any) -> Any:
    reflected = special.gamma(1 - x) * reflected_slope(x, 0.0)
    return where((np.real(x) < 0.5) & (np.abs(np.imag(x)) < 1), reflected, -y * special.psi(x))


def beta_slope(a: Any, b: Any, y: Any) -> Any:
    reflected = special.beta(a, 1 - (a + b)) * np.pi / sin_pi(b)
    return quotient_slope(a, a + b, y, -psi_gap(a, b), reflected)


def poch_slope(x: Any, m: Any, y: Any) -> Any:
    reflected = special.beta(x + m, 1 - x) * special.gamma(m + 1.0)
    return quotient_slope(x + m, x, y, psi_gap(x, m), reflected)


def binom_top_slope(n: Any, k: Any, y: Any) -> Any:
    return quotient_slope(n + 1, n - k + 1, y, psi_gap(n - k + 1, k), special.beta(n + 1, k - n))


def binom_bottom_slope(n: Any, k: Any, y: Any) -> Any:
    """The two arguments in the denominator move apart. That nearer to a pole is reflected."""
    is_first = off_pole(k + 1) < off_pole(n - k + 1)
    near, far = where(is_first, k, n - k) + 1, where(is_first, n - k, k) + 1
    reflected = special.beta(n + 1, 1 - near) * reflected_slope(near, special.psi(far))
    near_zero = where(is_first, reflected, -reflected)
    return where(off_pole(near) < CLOSE, near_zero, y * psi_rise(k + 1, n - 2 * k))


elementwise(special.gamma, lambda x, y: (special.psi(x), y))
elementwise(special.rgamma, rgamma_slope)
elementwise(special.gammaln, lambda x, y: special.psi(x))
elementwise(special.loggamma, lambda x, y: special.psi(x))
elementwise(
    special.psi,
    lambda x, y: relative_where(np.abs(x) < 1e-9, x, 1 / x, special.polygamma(1, x)),
    real_only=True,
)
elementwise(special.polygamma, unknown, lambda n, x, y: special.polygamma(n + 1, x))
elementwise(special.betaln, lambda a, b, y: -psi_gap(a, b), lambda a, b, y: -psi_gap(b, a))
elementwise(special.beta, beta_slope, lambda a, b, y: beta_slope(b, a, y))
elementwise(special.binom, binom_top_slope, binom_bottom_slope)
elementwise(special.poch, poch_slope, lambda x, m, y: (special.psi(x + m), y))
stepwise(special.gammasgn)


@composite(special.multigammaln)
def multigammaln(a: Any, d: Any) -> Any:
    a = as_array(a)
    if np.floor(d) != d:
        raise ValueError("d should be a positive integer (dimension)")
    if np.any(a <= 0.5 * (d - 1)):
        raise ValueError("condition a > 0.5 * (d-1) not met")
    halves = cast(np.arange(d) / 2, np.result_type(a, 1.0))
    terms = special.gammaln(a[..., None] - halves)
    return d * (d - 1) / 4 * np.log(np.pi) + np.sum(terms, axis=-1)


# Factorials. The exact ones take integers only, and have no derivative.


def require_python_integers(*values: Any) -> None:
    if not all([isinstance(x, int) for x in values]):
        unsupported("the result is exact, and the arguments are not Python's integers")


@composite(special.factorial)
def factorial(n: Any, exact: bool = False) -> Any:
    if exact:
        require_python_integers(n)
        return math.factorial(n) if n >= 0 else 0
    n = as_operand(n)
    return as_result(np.where(n < 0, 0.0, special.gamma(double(n) + 1.0)))


@composite(special.comb)
def comb(N: Any, k: Any, *, exact: bool = False, repetition: bool = False) -> Any:
    N, k = as_operand(N), as_operand(k)
    top = N + k - 1 if repetition else N
    takes_nothing = (k == 0) & (N >= 0) & repetition
    if exact:
        require_python_integers(N, k)
        return math.comb(top, k) if 0 <= k <= top else int(takes_nothing)
    is_special = takes_nothing if repetition else (k < 0) | (k > N)
    return as_result(np.where(is_special, takes_nothing, special.binom(top, k)))


@composite(special.perm)
def perm(N: Any, k: Any, exact: bool = False) -> Any:
    N, k = as_operand(N), as_operand(k)
    if exact:
        require_python_integers(N, k)
        return math.perm(N, k) if 0 <= k <= N else 0
    return as_result(np.where((0 <= k) & (k <= N), special.poch(N - k + 1, k), 0))


# The zeta function

DIRECT_TERMS = 12
EULER_MACLAURIN = tuple(
    float(b) / math.factorial(2 * k + 2) for k, b in enumerate(special.bernoulli(14)[2::2])
)


def hurwitz_slope(s: Any, q: Any) -> Any:
    """In s: the first terms of the series one by one, and the rest by Euler and Maclaurin."""
    s, q = double(s), double(q)
    head = summed(lambda k, s, q: -np.log(q + k) * np.power(q + k, -s), DIRECT_TERMS, s, q)
    end = q + DIRECT_TERMS
    rest, d_rest = end / (s - 1) + 0.5, -end / (s - 1) ** 2
    rising, d_rising = s / end, 1 / end
    for k, coefficient in enumerate(EULER_MACLAURIN):
        rest, d_rest = rest + coefficient * rising, d_rest + coefficient * d_rising
        growth = (s + (2 * k + 1)) * (s + (2 * k + 2)) / end**2
        d_rising = d_rising * growth + rising * (2 * s + (4 * k + 3)) / end**2
        rising = rising * growth
    return head + times(np.power(end, -s), d_rest - np.log(end) * rest)


def riemann_slope(s: Any) -> Any:
    """On the left the series cancels, so it is reflected."""
    is_left = s < -1
    t = where(is_left, 1 - double(s), double(s))
    slope, angle = hurwitz_slope(t, 1.0), np.pi / 2 * t
    scale = 2 * np.exp(special.gammaln(t) - t * math.log(math.tau))
    turn = np.cos(angle) * (special.psi(t) - math.log(math.tau)) - np.pi / 2 * np.sin(angle)
    return where(is_left, -scale * (turn * special.zeta(t) + np.cos(angle) * slope), slope)


elementwise(special.zetac, lambda s, y: riemann_slope(s))
elementwise(
    special.zeta,
    lambda s, *rest: riemann_slope(s) if len(rest) == 1 else hurwitz_slope(s, rest[0]),
    lambda s, q, y: -s * special.zeta(s + 1, q),
    real_only=True,
)
