"""The functions of ``statistics`` that take floats apart into fractions, or are written in C."""

import math
import statistics
from collections.abc import Iterable
from typing import Any

from adcompiler_rules.polyfills import Use, assume, polyfill
from adcompiler_rules.stdlib.math import standard_quantile


@polyfill(statistics.mean)
def mean(data: Iterable[Any]) -> Any:
    values = list(data)
    return sum(values) / len(values) if values else statistics.mean(values)


@polyfill(statistics.fmean, use=Use.TYPED)
def fmean(data: Iterable[Any], weights: Iterable[Any] | None = None) -> Any:
    """Its own code counts an iterator's items in an exception handler."""
    values = list(data)
    if weights is None:
        assume(len(values) > 0, "there are data")
        return math.fsum(values) / len(values)
    shares = list(weights)
    assume(len(shares) == len(values) and math.fsum(shares) != 0, "the weights fit the data")
    return math.fsum([x * w for x, w in zip(values, shares, strict=False)]) / math.fsum(shares)


@polyfill(statistics.harmonic_mean)
def harmonic_mean(data: Iterable[Any], weights: Iterable[Any] | None = None) -> Any:
    values = list(data)
    shares = [1] * len(values) if weights is None else list(weights)
    if not values or len(shares) != len(values) or min(values + shares) < 0 or not any(shares):
        raise statistics.StatisticsError("the data and weights must match, and not be negative")
    pairs = [(share, value) for share, value in zip(shares, values, strict=True) if share]
    if any(value == 0 for _, value in pairs):
        return 0
    return sum(shares) / sum([share / value for share, value in pairs])


def spread(data: Iterable[Any], centre: Any, lost: int) -> Any:
    values = list(data)
    if len(values) <= lost:
        raise statistics.StatisticsError(f"at least {lost + 1} data points are required")
    centre = sum(values) / len(values) if centre is None else centre
    return sum([(value - centre) ** 2 for value in values]) / (len(values) - lost)


@polyfill(statistics.pvariance)
def pvariance(data: Iterable[Any], mu: Any = None) -> Any:
    return spread(data, mu, 0)


@polyfill(statistics.variance)
def variance(data: Iterable[Any], xbar: Any = None) -> Any:
    return spread(data, xbar, 1)


@polyfill(statistics.pstdev)
def pstdev(data: Iterable[Any], mu: Any = None) -> Any:
    return math.sqrt(spread(data, mu, 0))


@polyfill(statistics.stdev)
def stdev(data: Iterable[Any], xbar: Any = None) -> Any:
    return math.sqrt(spread(data, xbar, 1))


@polyfill(vars(statistics.NormalDist)["from_samples"].__func__)
def from_samples(cls: Any, data: Iterable[Any]) -> Any:
    values = list(data)
    return cls(mean(values), stdev(values))


@polyfill(statistics.NormalDist.inv_cdf)
def quantile(self: Any, p: Any) -> Any:
    if not 0 < p < 1:
        raise statistics.StatisticsError("p must be in the range 0.0 < p < 1.0")
    return self.mean + self.stdev * standard_quantile(float(p))
