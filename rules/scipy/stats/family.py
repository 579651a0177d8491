"""What is written down for one family of distributions, at location 0 and scale 1."""

from typing import Any, TypeVar

import numpy as np
from scipy import special, stats

from adcompiler_rules.primitives import knows_rank, select, unsupported

K = TypeVar("K", bound=type)

FAMILIES: dict[type, Any] = {}


def describes(name: str) -> Any:
    def decorate(family: K) -> K:
        FAMILIES[type(getattr(stats, name))] = family()
        return family

    return decorate


def where(condition: Any, a: Any, b: Any) -> Any:
    """``np.where`` that keeps numbers numbers."""
    if not knows_rank(condition, a, b):
        return np.where(condition, a, b)[()]
    if np.ndim(condition) + np.ndim(a) + np.ndim(b) == 0:
        return select(condition, np.float64(a), np.float64(b))
    return np.where(condition, a, b)


def only(condition: Any, value: Any) -> Any:
    """NaN where the condition fails. Arithmetic on a NaN is silent, so no warning follows."""
    return where(condition, value, np.nan)


def quiet_log(p: Any) -> Any:
    return special.xlogy(1.0, p)


class Family:
    """Each formula takes the point and then the shapes, and must give NaN if any of them is NaN.

    It is evaluated only inside the support and for valid shapes.
    """

    shapes: tuple[str, ...] = ()
    is_open = False  # Whether the density counts as 0 at the ends of the support.

    def support(self, *shapes: Any) -> tuple[Any, Any]:
        """The ends, with None for one that is always infinite."""
        return None, None

    def is_valid(self, *shapes: Any) -> Any:
        valid = True
        for shape in shapes:
            valid = valid & (shape > 0)
        return valid

    def logpdf(self, *args: Any) -> Any:
        unsupported("the density of this distribution has no rule")

    def pdf(self, *args: Any) -> Any:
        return np.exp(self.logpdf(*args))

    def cdf(self, *args: Any) -> Any:
        unsupported("the distribution function of this distribution has no rule")

    def sf(self, *args: Any) -> Any:
        return 1 - self.cdf(*args)

    def logcdf(self, *args: Any) -> Any:
        return quiet_log(self.cdf(*args))

    def logsf(self, *args: Any) -> Any:
        return quiet_log(self.sf(*args))

    def ppf(self, *args: Any) -> Any:
        unsupported("the quantiles of this distribution have no rule")

    def isf(self, q: Any, *shapes: Any) -> Any:
        return self.ppf(1 - q, *shapes)

    def mean(self, *shapes: Any) -> Any:
        unsupported("the mean of this distribution has no rule")

    def var(self, *shapes: Any) -> Any:
        unsupported("the variance of this distribution has no rule")

    def entropy(self, *shapes: Any) -> Any:
        unsupported("the entropy of this distribution has no rule")


class Symmetric(Family):
    def sf(self, x: Any, *shapes: Any) -> Any:
        return self.cdf(-x, *shapes)

    def logsf(self, x: Any, *shapes: Any) -> Any:
        return self.logcdf(-x, *shapes)

    def isf(self, q: Any, *shapes: Any) -> Any:
        return -self.ppf(q, *shapes)

    def mean(self, *shapes: Any) -> Any:
        return 0.0


class Positive(Family):
    def support(self, *shapes: Any) -> tuple[Any, Any]:
        return 0.0, None


class Survival(Positive):
    """Given by ``logsf``, and by ``from_logsf``, which is its inverse."""

    def from_logsf(self, *args: Any) -> Any:
        raise NotImplementedError

    def sf(self, *args: Any) -> Any:
        return np.exp(self.logsf(*args))

    def cdf(self, *args: Any) -> Any:
        return -np.expm1(self.logsf(*args))

    def ppf(self, q: Any, *shapes: Any) -> Any:
        return self.from_logsf(np.log1p(-q), *shapes)

    def isf(self, q: Any, *shapes: Any) -> Any:
        return self.from_logsf(np.log(q), *shapes)


class Subclassed(Family):
    """Any other distribution, through the methods that SciPy asks a subclass to define."""

    def __init__(self, distribution: Any) -> None:
        self.shapes = tuple((distribution.shapes or "").replace(",", " ").split())
        self.is_open = distribution._support_mask == distribution._open_support_mask
        self.distribution = distribution
        mass = "pmf" if isinstance(distribution, stats.rv_discrete) else "pdf"
        for name in "pdf", "logpdf", "cdf", "logcdf", "sf", "logsf", "ppf", "isf":
            formula = getattr(distribution, "_" + name.replace("pdf", mass))
            setattr(self, name, _on_good_points(formula))

    def support(self, *shapes: Any) -> tuple[Any, Any]:
        low, high = self.distribution._get_support(*shapes)
        return low, high

    def is_valid(self, *shapes: Any) -> Any:
        return self.distribution._argcheck(*[np.asarray(shape) for shape in shapes])


def _on_good_points(formula: Any) -> Any:
    """SciPy gives such a method vectors that hold no NaN."""

    def evaluate(*args: Any) -> Any:
        total = sum(args)
        good, result = ~np.isnan(np.ravel(total)), np.full(np.size(total), np.nan)
        if good.any():
            columns = [np.ravel(arg + np.zeros(np.shape(total)))[good] for arg in args]
            result[good] = formula(*columns)
        return result.reshape(np.shape(total))[()]

    return evaluate
