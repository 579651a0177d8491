"""Continuous distributions on a half line."""

import math
from typing import Any

import numpy as np
from scipy import special

from adcompiler_rules.scipy.stats.family import (
    Positive,
    Survival,
    describes,
    only,
    where,
)
from adcompiler_rules.scipy.stats.unbounded import LOG_ROOT_TAU


@describes("expon")
class Expon(Survival):
    def logpdf(self, x: Any) -> Any:
        return -x

    def logsf(self, x: Any) -> Any:
        return -x

    def from_logsf(self, y: Any) -> Any:
        return -y

    def mean(self) -> Any:
        return 1.0

    def var(self) -> Any:
        return 1.0

    def entropy(self) -> Any:
        return 1.0


@describes("weibull_min")
class WeibullMin(Survival):
    shapes = ("c",)

    def logpdf(self, x: Any, c: Any) -> Any:
        return np.log(c) + special.xlogy(c - 1, x) - x**c

    def logsf(self, x: Any, c: Any) -> Any:
        return -(x**c)

    def from_logsf(self, y: Any, c: Any) -> Any:
        return (-y) ** (1 / c)

    def mean(self, c: Any) -> Any:
        return special.gamma(1 + 1 / c)

    def var(self, c: Any) -> Any:
        return special.gamma(1 + 2 / c) - self.mean(c) ** 2

    def entropy(self, c: Any) -> Any:
        return np.euler_gamma * (1 - 1 / c) - np.log(c) + 1


@describes("rayleigh")
class Rayleigh(Survival):
    is_open = True

    def logpdf(self, x: Any) -> Any:
        return np.log(x) - 0.5 * x * x

    def logsf(self, x: Any) -> Any:
        return -0.5 * x * x

    def from_logsf(self, y: Any) -> Any:
        return np.sqrt(-2 * y)

    def mean(self) -> Any:
        return math.sqrt(math.pi / 2)

    def var(self) -> Any:
        return 2 - math.pi / 2

    def entropy(self) -> Any:
        return np.euler_gamma / 2 + 1 - math.log(2) / 2


@describes("pareto")
class Pareto(Survival):
    shapes = ("b",)

    def support(self, b: Any) -> Any:
        return 1.0, None

    def logpdf(self, x: Any, b: Any) -> Any:
        return np.log(b) - (b + 1) * np.log(x)

    def logsf(self, x: Any, b: Any) -> Any:
        return -b * np.log(x)

    def from_logsf(self, y: Any, b: Any) -> Any:
        return np.exp(-y / b)

    def mean(self, b: Any) -> Any:
        return where(b > 1, b / only(b > 1, b - 1), np.inf)

    def var(self, b: Any) -> Any:
        return where(b > 2, b / only(b > 2, (b - 2) * (b - 1) ** 2), np.inf)

    def entropy(self, b: Any) -> Any:
        return 1 + 1 / b - np.log(b)


@describes("lognorm")
class Lognorm(Positive):
    shapes = ("s",)
    is_open = True

    def logpdf(self, x: Any, s: Any) -> Any:
        y = np.log(x)
        return -0.5 * (y / s) ** 2 - y - (np.log(s) + LOG_ROOT_TAU)

    def cdf(self, x: Any, s: Any) -> Any:
        return special.ndtr(np.log(x) / s)

    def sf(self, x: Any, s: Any) -> Any:
        return special.ndtr(-np.log(x) / s)

    def logcdf(self, x: Any, s: Any) -> Any:
        return special.log_ndtr(np.log(x) / s)

    def logsf(self, x: Any, s: Any) -> Any:
        return special.log_ndtr(-np.log(x) / s)

    def ppf(self, q: Any, s: Any) -> Any:
        return np.exp(s * special.ndtri(q))

    def isf(self, q: Any, s: Any) -> Any:
        return np.exp(-s * special.ndtri(q))

    def mean(self, s: Any) -> Any:
        return np.exp(s * s / 2)

    def var(self, s: Any) -> Any:
        return np.exp(s * s) * np.expm1(s * s)

    def entropy(self, s: Any) -> Any:
        return 0.5 + LOG_ROOT_TAU + np.log(s)


@describes("halfnorm")
class Halfnorm(Positive):
    def logpdf(self, x: Any) -> Any:
        return -0.5 * x * x + (math.log(2) - LOG_ROOT_TAU)

    def cdf(self, x: Any) -> Any:
        return special.erf(x / math.sqrt(2))

    def sf(self, x: Any) -> Any:
        return 2 * special.ndtr(-x)

    def ppf(self, q: Any) -> Any:
        return math.sqrt(2) * special.erfinv(q)

    def isf(self, q: Any) -> Any:
        return -special.ndtri(q / 2)

    def mean(self) -> Any:
        return math.sqrt(2 / math.pi)

    def var(self) -> Any:
        return 1 - 2 / math.pi

    def entropy(self) -> Any:
        return 0.5 + LOG_ROOT_TAU - math.log(2)


@describes("halfcauchy")
class Halfcauchy(Positive):
    def logpdf(self, x: Any) -> Any:
        return math.log(2 / math.pi) - np.log1p(x * x)

    def cdf(self, x: Any) -> Any:
        return 2 / np.pi * np.arctan(x)

    def sf(self, x: Any) -> Any:
        return 2 / np.pi * np.arctan2(1.0, x)

    def ppf(self, q: Any) -> Any:
        return np.tan(np.pi / 2 * q)


@describes("gamma")
class Gamma(Positive):
    shapes = ("a",)

    def logpdf(self, x: Any, a: Any) -> Any:
        return special.xlogy(a - 1, x) - x - special.gammaln(a)

    def cdf(self, x: Any, a: Any) -> Any:
        return special.gammainc(a, x)

    def sf(self, x: Any, a: Any) -> Any:
        return special.gammaincc(a, x)

    def ppf(self, q: Any, a: Any) -> Any:
        return special.gammaincinv(a, q)

    def isf(self, q: Any, a: Any) -> Any:
        return special.gammainccinv(a, q)

    def mean(self, a: Any) -> Any:
        return a

    def var(self, a: Any) -> Any:
        return a

    def entropy(self, a: Any) -> Any:
        return special.psi(a) * (1 - a) + a + special.gammaln(a)


GAMMA = Gamma()


@describes("chi2")
class Chi2(Positive):
    shapes = ("df",)

    def logpdf(self, x: Any, df: Any) -> Any:
        return GAMMA.logpdf(x / 2, df / 2) - math.log(2)

    def cdf(self, x: Any, df: Any) -> Any:
        return GAMMA.cdf(x / 2, df / 2)

    def sf(self, x: Any, df: Any) -> Any:
        return GAMMA.sf(x / 2, df / 2)

    def ppf(self, q: Any, df: Any) -> Any:
        return 2 * GAMMA.ppf(q, df / 2)

    def isf(self, q: Any, df: Any) -> Any:
        return 2 * GAMMA.isf(q, df / 2)

    def mean(self, df: Any) -> Any:
        return df

    def var(self, df: Any) -> Any:
        return 2 * df

    def entropy(self, df: Any) -> Any:
        return GAMMA.entropy(df / 2) + math.log(2)


@describes("invgamma")
class Invgamma(Positive):
    shapes = ("a",)
    is_open = True

    def logpdf(self, x: Any, a: Any) -> Any:
        return -(a + 1) * np.log(x) - 1 / x - special.gammaln(a)

    def cdf(self, x: Any, a: Any) -> Any:
        return GAMMA.sf(1 / x, a)

    def sf(self, x: Any, a: Any) -> Any:
        return GAMMA.cdf(1 / x, a)

    def ppf(self, q: Any, a: Any) -> Any:
        return 1 / GAMMA.isf(q, a)

    def isf(self, q: Any, a: Any) -> Any:
        return 1 / GAMMA.ppf(q, a)

    def mean(self, a: Any) -> Any:
        return where(a > 1, 1 / only(a > 1, a - 1), np.inf)

    def var(self, a: Any) -> Any:
        return where(a > 2, 1 / only(a > 2, (a - 2) * (a - 1) ** 2), np.inf)

    def entropy(self, a: Any) -> Any:
        return a - (a + 1) * special.psi(a) + special.gammaln(a)


@describes("f")
class F(Positive):
    shapes = ("dfn", "dfd")

    def logpdf(self, x: Any, dfn: Any, dfd: Any) -> Any:
        a, b, ratio = dfn / 2, dfd / 2, dfn / dfd
        kernel = special.xlogy(a - 1, x) - (a + b) * np.log1p(ratio * x)
        return kernel + a * np.log(ratio) - special.betaln(a, b)

    def cdf(self, x: Any, dfn: Any, dfd: Any) -> Any:
        return special.betainc(dfn / 2, dfd / 2, dfn * x / (dfn * x + dfd))

    def sf(self, x: Any, dfn: Any, dfd: Any) -> Any:
        return special.betainc(dfd / 2, dfn / 2, dfd / (dfn * x + dfd))

    def ppf(self, q: Any, dfn: Any, dfd: Any) -> Any:
        share = special.betaincinv(dfn / 2, dfd / 2, q)
        return dfd * share / (dfn * (1 - share))


@describes("invgauss")
class Invgauss(Positive):
    shapes = ("mu",)
    is_open = True

    def logpdf(self, x: Any, mu: Any) -> Any:
        return -1.5 * np.log(x) - (x / mu - 1) ** 2 / (2 * x) - LOG_ROOT_TAU

    def cdf(self, x: Any, mu: Any) -> Any:
        root = np.sqrt(x)
        mirrored = np.exp(2 / mu + special.log_ndtr(-(x / mu + 1) / root))
        return special.ndtr((x / mu - 1) / root) + mirrored

    def sf(self, x: Any, mu: Any) -> Any:
        root = np.sqrt(x)
        mirrored = np.exp(2 / mu + special.log_ndtr(-(x / mu + 1) / root))
        return special.ndtr((1 - x / mu) / root) - mirrored

    def mean(self, mu: Any) -> Any:
        return mu

    def var(self, mu: Any) -> Any:
        return mu**3
