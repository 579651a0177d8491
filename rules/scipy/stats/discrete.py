"""Distributions on the integers. ``logpdf`` is the logarithm of the mass."""

from typing import Any

import numpy as np
from scipy import special

from adcompiler_rules.scipy.stats.family import Positive, describes, where

# Keeps a coefficient finite where it multiplies zero. No probability comes near it.
LARGEST_LOG = 300.0


class Counts(Positive):
    """Each formula is given whole numbers."""


def is_probability(p: Any) -> Any:
    return (p >= 0) & (p <= 1)


def is_count(n: Any) -> Any:
    return (n >= 0) & (n == np.floor(n))


def log_choices(n: Any, k: Any) -> Any:
    return special.gammaln(n + 1) - (special.gammaln(k + 1) + special.gammaln(n - k + 1))


def with_powers(log_coefficient: Any, *powers: Any) -> Any:
    """A coefficient times powers, each given as its base, its exponent and its logarithm.

    A power of zero stays out of the logarithm, through which it would lose its slope.
    """
    factor, total = 1.0, log_coefficient
    for base, exponent, logarithm in powers:
        factor = factor * where(base == 0, base, 1.0) ** exponent
        total = total + where(base == 0, 0.0, logarithm)
    return factor * np.exp(where(total > LARGEST_LOG, LARGEST_LOG, total))


def successes(k: Any, p: Any) -> Any:
    return p, k, special.xlogy(k, p)


def failures(k: Any, p: Any) -> Any:
    return 1 - p, k, special.xlog1py(k, -p)


@describes("poisson")
class Poisson(Counts):
    shapes = ("mu",)

    def is_valid(self, mu: Any) -> Any:
        return mu >= 0

    def pdf(self, k: Any, mu: Any) -> Any:
        return with_powers(-special.gammaln(k + 1) - mu, successes(k, mu))

    def logpdf(self, k: Any, mu: Any) -> Any:
        return special.xlogy(k, mu) - special.gammaln(k + 1) - mu

    def cdf(self, k: Any, mu: Any) -> Any:
        return special.gammaincc(k + 1, mu)

    def sf(self, k: Any, mu: Any) -> Any:
        return special.gammainc(k + 1, mu)

    def mean(self, mu: Any) -> Any:
        return mu

    def var(self, mu: Any) -> Any:
        return mu


@describes("bernoulli")
class Bernoulli(Counts):
    shapes = ("p",)

    def support(self, p: Any) -> Any:
        return 0.0, 1.0

    def is_valid(self, p: Any) -> Any:
        return is_probability(p)

    def pdf(self, k: Any, p: Any) -> Any:
        return k * p + (1 - k) * (1 - p)

    def logpdf(self, k: Any, p: Any) -> Any:
        return special.xlogy(k, p) + special.xlog1py(1 - k, -p)

    def cdf(self, k: Any, p: Any) -> Any:
        return 1 - p + k

    def sf(self, k: Any, p: Any) -> Any:
        return p - k

    def mean(self, p: Any) -> Any:
        return p

    def var(self, p: Any) -> Any:
        return p * (1 - p)

    def entropy(self, p: Any) -> Any:
        return special.entr(p) + special.entr(1 - p)


@describes("binom")
class Binom(Counts):
    shapes = ("n", "p")

    def support(self, n: Any, p: Any) -> Any:
        return 0.0, n

    def is_valid(self, n: Any, p: Any) -> Any:
        return is_count(n) & is_probability(p)

    def pdf(self, k: Any, n: Any, p: Any) -> Any:
        return with_powers(log_choices(n, k), successes(k, p), failures(n - k, p))

    def logpdf(self, k: Any, n: Any, p: Any) -> Any:
        return log_choices(n, k) + special.xlogy(k, p) + special.xlog1py(n - k, -p)

    def cdf(self, k: Any, n: Any, p: Any) -> Any:
        return special.betaincc(k + 1, n - k, p)

    def sf(self, k: Any, n: Any, p: Any) -> Any:
        return special.betainc(k + 1, n - k, p)

    def mean(self, n: Any, p: Any) -> Any:
        return n * p

    def var(self, n: Any, p: Any) -> Any:
        return n * p * (1 - p)


@describes("betabinom")
class Betabinom(Counts):
    shapes = ("n", "a", "b")

    def support(self, n: Any, a: Any, b: Any) -> Any:
        return 0.0, n

    def is_valid(self, n: Any, a: Any, b: Any) -> Any:
        return is_count(n) & (a > 0) & (b > 0)

    def logpdf(self, k: Any, n: Any, a: Any, b: Any) -> Any:
        return log_choices(n, k) + special.betaln(k + a, n - k + b) - special.betaln(a, b)

    def mean(self, n: Any, a: Any, b: Any) -> Any:
        return n * a / (a + b)

    def var(self, n: Any, a: Any, b: Any) -> Any:
        return n * a * b * (a + b + n) / ((a + b) ** 2 * (a + b + 1))


@describes("nbinom")
class Nbinom(Counts):
    shapes = ("n", "p")

    def is_valid(self, n: Any, p: Any) -> Any:
        return (n > 0) & (p > 0) & (p <= 1)

    def pdf(self, k: Any, n: Any, p: Any) -> Any:
        return with_powers(log_choices(n + k - 1, k) + n * np.log(p), failures(k, p))

    def logpdf(self, k: Any, n: Any, p: Any) -> Any:
        return log_choices(n + k - 1, k) + n * np.log(p) + special.xlog1py(k, -p)

    def cdf(self, k: Any, n: Any, p: Any) -> Any:
        return special.betainc(n, k + 1, p)

    def sf(self, k: Any, n: Any, p: Any) -> Any:
        return special.betaincc(n, k + 1, p)

    def mean(self, n: Any, p: Any) -> Any:
        return n * (1 - p) / p

    def var(self, n: Any, p: Any) -> Any:
        return n * (1 - p) / p**2


@describes("geom")
class Geom(Counts):
    shapes = ("p",)

    def support(self, p: Any) -> Any:
        return 1.0, None

    def is_valid(self, p: Any) -> Any:
        return (p > 0) & (p <= 1)

    def pdf(self, k: Any, p: Any) -> Any:
        return p * self.sf(k - 1, p)

    def logpdf(self, k: Any, p: Any) -> Any:
        return special.xlog1py(k - 1, -p) + np.log(p)

    def logsf(self, k: Any, p: Any) -> Any:
        return special.xlog1py(k, -p)

    def cdf(self, k: Any, p: Any) -> Any:
        return where(p == 1, 1 - self.sf(k, p), -np.expm1(self.logsf(k, p)))

    def sf(self, k: Any, p: Any) -> Any:
        return with_powers(0.0, failures(k, p))

    def mean(self, p: Any) -> Any:
        return 1 / p

    def var(self, p: Any) -> Any:
        return (1 - p) / p**2

    def entropy(self, p: Any) -> Any:
        return (special.entr(p) + special.entr(1 - p)) / p
