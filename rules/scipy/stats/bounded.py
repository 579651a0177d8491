"""Continuous distributions on an interval, or with ends that depend on their shapes."""

from typing import Any

import numpy as np
from scipy import special

from adcompiler_rules.scipy.stats.family import (
    Family,
    Survival,
    describes,
    only,
    quiet_log,
    where,
)
from adcompiler_rules.scipy.stats.unbounded import LOG_ROOT_TAU


def log1p_ratio(u: Any) -> Any:
    """``log1p(u) / u``, with the slopes that it has at 0, where a fit of a shape often starts."""
    is_small = np.abs(u) < 0.01
    small, large = where(is_small, u, 0.0), where(is_small, 1.0, u)
    series = 0.0
    for n in 9, 8, 7, 6, 5, 4, 3, 2, 1:
        series = 1 / n - small * series
    return where(is_small, series, np.log1p(large) / large)


def log_normal_mass(a: Any, b: Any) -> Any:
    """The logarithm of the normal probability between a and b, taken in the lower tail."""
    low, high = where(a > 0, -b, a), where(a > 0, -a, b)
    top = special.log_ndtr(high)
    return top + quiet_log(-np.expm1(special.log_ndtr(low) - top))


@describes("uniform")
class Uniform(Family):
    def support(self) -> Any:
        return 0.0, 1.0

    def logpdf(self, x: Any) -> Any:
        return 0.0 * x

    def cdf(self, x: Any) -> Any:
        return x

    def ppf(self, q: Any) -> Any:
        return q

    def mean(self) -> Any:
        return 0.5

    def var(self) -> Any:
        return 1 / 12

    def entropy(self) -> Any:
        return 0.0


@describes("beta")
class Beta(Family):
    shapes = ("a", "b")

    def support(self, a: Any, b: Any) -> Any:
        return 0.0, 1.0

    def logpdf(self, x: Any, a: Any, b: Any) -> Any:
        return special.xlogy(a - 1, x) + special.xlog1py(b - 1, -x) - special.betaln(a, b)

    def cdf(self, x: Any, a: Any, b: Any) -> Any:
        return special.betainc(a, b, x)

    def sf(self, x: Any, a: Any, b: Any) -> Any:
        return special.betaincc(a, b, x)

    def ppf(self, q: Any, a: Any, b: Any) -> Any:
        return special.betaincinv(a, b, q)

    def isf(self, q: Any, a: Any, b: Any) -> Any:
        return special.betainccinv(a, b, q)

    def mean(self, a: Any, b: Any) -> Any:
        return a / (a + b)

    def var(self, a: Any, b: Any) -> Any:
        return a * b / ((a + b) ** 2 * (a + b + 1))

    def entropy(self, a: Any, b: Any) -> Any:
        own = (a - 1) * special.psi(a) + (b - 1) * special.psi(b)
        return special.betaln(a, b) - own + (a + b - 2) * special.psi(a + b)


@describes("truncnorm")
class Truncnorm(Family):
    shapes = ("a", "b")

    def support(self, a: Any, b: Any) -> Any:
        return a, b

    def is_valid(self, a: Any, b: Any) -> Any:
        return a < b

    def logpdf(self, x: Any, a: Any, b: Any) -> Any:
        return -0.5 * x * x - (LOG_ROOT_TAU + log_normal_mass(a, b))

    def logcdf(self, x: Any, a: Any, b: Any) -> Any:
        return log_normal_mass(a, x) - log_normal_mass(a, b)

    def logsf(self, x: Any, a: Any, b: Any) -> Any:
        return self.logcdf(-x, -b, -a)

    def cdf(self, x: Any, a: Any, b: Any) -> Any:
        return np.exp(self.logcdf(x, a, b))

    def sf(self, x: Any, a: Any, b: Any) -> Any:
        return self.cdf(-x, -b, -a)

    def ppf(self, q: Any, a: Any, b: Any) -> Any:
        sign, end, share = where(a < 0, 1.0, -1.0), where(a < 0, a, -b), where(a < 0, q, 1 - q)
        level = np.log(share) + log_normal_mass(a, b)
        return sign * special.ndtri_exp(level + np.log1p(np.exp(special.log_ndtr(end) - level)))

    def mean(self, a: Any, b: Any) -> Any:
        return self.pdf(a, a, b) - self.pdf(b, a, b)

    def var(self, a: Any, b: Any) -> Any:
        low, high = where(np.isinf(a), 0.0, a), where(np.isinf(b), 0.0, b)
        ends = low * self.pdf(a, a, b) - high * self.pdf(b, a, b)
        return 1 + ends - self.mean(a, b) ** 2


@describes("genextreme")
class Genextreme(Family):
    shapes = ("c",)
    is_open = True

    def is_valid(self, c: Any) -> Any:
        return np.isfinite(c)

    def support(self, c: Any) -> Any:
        end = 1 / only(c != 0, c)
        return where(c < 0, end, -np.inf), where(c > 0, end, np.inf)

    def logpdf(self, x: Any, c: Any) -> Any:
        level = -x * log1p_ratio(-c * x)
        return (1 - c) * level - np.exp(level)

    def logcdf(self, x: Any, c: Any) -> Any:
        return -np.exp(-x * log1p_ratio(-c * x))

    def cdf(self, x: Any, c: Any) -> Any:
        return np.exp(self.logcdf(x, c))

    def sf(self, x: Any, c: Any) -> Any:
        return -np.expm1(self.logcdf(x, c))

    def ppf(self, q: Any, c: Any) -> Any:
        level = np.log(-np.log(q))
        return -level * special.exprel(c * level)

    def isf(self, q: Any, c: Any) -> Any:
        level = np.log(-np.log1p(-q))
        return -level * special.exprel(c * level)

    def entropy(self, c: Any) -> Any:
        return np.euler_gamma * (1 - c) + 1


@describes("genpareto")
class Genpareto(Survival):
    shapes = ("c",)

    def is_valid(self, c: Any) -> Any:
        return np.isfinite(c)

    def support(self, c: Any) -> Any:
        return 0.0, where(c < 0, -1 / only(c != 0, c), np.inf)

    def logpdf(self, x: Any, c: Any) -> Any:
        at_end = c * x == -1
        inside = (1 + c) * self.logsf(where(at_end, np.nan, x), c)
        return where(at_end, special.xlogy(1 + c, 0.0), inside)

    def logsf(self, x: Any, c: Any) -> Any:
        return -x * log1p_ratio(c * x)

    def from_logsf(self, y: Any, c: Any) -> Any:
        return -y * special.exprel(-c * y)

    def mean(self, c: Any) -> Any:
        return where(c < 1, 1 / only(c < 1, 1 - c), np.inf)

    def entropy(self, c: Any) -> Any:
        return 1 + c
