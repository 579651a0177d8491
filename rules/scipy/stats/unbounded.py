"""Continuous distributions on the whole line."""

import math
from typing import Any

import numpy as np
from scipy import special

from adcompiler_rules.primitives import unsupported_if
from adcompiler_rules.scipy.special.gamma import psi_rise
from adcompiler_rules.scipy.stats.family import (
    Family,
    Survival,
    Symmetric,
    describes,
    only,
    quiet_log,
    where,
)

LOG_ROOT_TAU = math.log(math.tau) / 2
NORMAL_DF = 1e100  # Stands for infinite degrees of freedom, which give the normal distribution.


@describes("norm")
class Norm(Symmetric):
    def logpdf(self, x: Any) -> Any:
        return -0.5 * x * x - LOG_ROOT_TAU

    def cdf(self, x: Any) -> Any:
        return special.ndtr(x)

    def logcdf(self, x: Any) -> Any:
        return special.log_ndtr(x)

    def ppf(self, q: Any) -> Any:
        return special.ndtri(q)

    def var(self) -> Any:
        return 1.0

    def entropy(self) -> Any:
        return LOG_ROOT_TAU + 0.5


@describes("t")
class T(Symmetric):
    shapes = ("df",)

    def logpdf(self, x: Any, df: Any) -> Any:
        df = np.minimum(df, NORMAL_DF)
        constant = special.betaln(df / 2, 0.5) + np.log(df) / 2
        return -(df + 1) / 2 * np.log1p(x * x / df) - constant

    def cdf(self, x: Any, df: Any) -> Any:
        return special.stdtr(df, x)

    def ppf(self, q: Any, df: Any) -> Any:
        return special.stdtrit(df, q)

    def mean(self, df: Any) -> Any:
        return where(df > 1, 0.0, np.inf)

    def var(self, df: Any) -> Any:
        return where((df > 1) & (df <= 2), np.inf, 1 + 2 / only(df > 2, df - 2))

    def entropy(self, df: Any) -> Any:
        df = np.minimum(df, NORMAL_DF)
        return (df + 1) / 2 * psi_rise(df / 2, 0.5) + special.betaln(df / 2, 0.5) + np.log(df) / 2


@describes("cauchy")
class Cauchy(Symmetric):
    def logpdf(self, x: Any) -> Any:
        return -2 * np.log(np.hypot(1.0, x)) - math.log(math.pi)

    def cdf(self, x: Any) -> Any:
        return np.arctan2(1.0, -x) / np.pi

    def ppf(self, q: Any) -> Any:
        return np.sin(np.pi * (q - 0.5)) / np.sin(np.pi * q)

    def mean(self) -> Any:
        return np.nan

    def var(self) -> Any:
        return np.nan

    def entropy(self) -> Any:
        return math.log(4 * math.pi)


@describes("laplace")
class Laplace(Symmetric):
    def logpdf(self, x: Any) -> Any:
        return -np.abs(x) - math.log(2)

    def cdf(self, x: Any) -> Any:
        tail = np.exp(where(x > 0, -x, x)) / 2  # The slope of abs at 0 would be 0.
        return where(x > 0, 1 - tail, tail)

    def ppf(self, q: Any) -> Any:
        return where(q > 0.5, -np.log(2 * (1 - q)), np.log(2 * q))

    def var(self) -> Any:
        return 2.0

    def entropy(self) -> Any:
        return math.log(2) + 1


@describes("logistic")
class Logistic(Symmetric):
    def logpdf(self, x: Any) -> Any:
        return special.log_expit(x) + special.log_expit(-x)

    def cdf(self, x: Any) -> Any:
        return special.expit(x)

    def logcdf(self, x: Any) -> Any:
        return special.log_expit(x)

    def ppf(self, q: Any) -> Any:
        return special.logit(q)

    def var(self) -> Any:
        return math.pi**2 / 3

    def entropy(self) -> Any:
        return 2.0


@describes("gumbel_r")
class GumbelR(Family):
    def logpdf(self, x: Any) -> Any:
        return -x - np.exp(-x)

    def cdf(self, x: Any) -> Any:
        return np.exp(-np.exp(-x))

    def logcdf(self, x: Any) -> Any:
        return -np.exp(-x)

    def sf(self, x: Any) -> Any:
        return -np.expm1(-np.exp(-x))

    def ppf(self, q: Any) -> Any:
        return -np.log(-np.log(q))

    def isf(self, q: Any) -> Any:
        return -np.log(-np.log1p(-q))

    def mean(self) -> Any:
        return np.euler_gamma

    def var(self) -> Any:
        return math.pi**2 / 6

    def entropy(self) -> Any:
        return np.euler_gamma + 1


@describes("gumbel_l")
class GumbelL(Survival):
    def support(self) -> Any:
        return None, None

    def logpdf(self, x: Any) -> Any:
        return x - np.exp(x)

    def logsf(self, x: Any) -> Any:
        return -np.exp(x)

    def from_logsf(self, y: Any) -> Any:
        return np.log(-y)

    def mean(self) -> Any:
        return -np.euler_gamma

    def var(self) -> Any:
        return math.pi**2 / 6

    def entropy(self) -> Any:
        return np.euler_gamma + 1


@describes("skewnorm")
class Skewnorm(Family):
    shapes = ("a",)

    def is_valid(self, a: Any) -> Any:
        return np.isfinite(a)

    def logpdf(self, x: Any, a: Any) -> Any:
        return math.log(2) - 0.5 * x * x - LOG_ROOT_TAU + special.log_ndtr(a * x)

    def cdf(self, x: Any, a: Any) -> Any:
        return np.maximum(special.ndtr(x) - 2 * special.owens_t(x, a), 0.0)

    def logcdf(self, x: Any, a: Any) -> Any:
        p = self.cdf(x, a)
        unsupported_if(np.any((p < 1e-7) & (a > 0)), "the thin tail of skewnorm is a quadrature")
        return quiet_log(p)

    def logsf(self, x: Any, a: Any) -> Any:
        return self.logcdf(-x, -a)

    def sf(self, x: Any, a: Any) -> Any:
        return self.cdf(-x, -a)

    def mean(self, a: Any) -> Any:
        return math.sqrt(2 / math.pi) * a / np.sqrt(1 + a * a)

    def var(self, a: Any) -> Any:
        return 1 - self.mean(a) ** 2


@describes("vonmises")
class Vonmises(Family):
    shapes = ("kappa",)

    def is_valid(self, kappa: Any) -> Any:
        return kappa >= 0

    def logpdf(self, x: Any, kappa: Any) -> Any:
        return -2 * kappa * np.sin(x / 2) ** 2 - np.log(math.tau * special.i0e(kappa))
