"""Statistics of samples.

SciPy's own code for most can be followed, but slowly. It still is, for options that these lack.
"""

import math
from typing import Any

import numpy as np
from scipy import special, stats

from adcompiler_rules.containers import Tracker, container_composite, follows
from adcompiler_rules.containers.storage import like
from adcompiler_rules.helpers import as_array, as_inexact
from adcompiler_rules.primitives import unsupported
from adcompiler_rules.registry import composite
from adcompiler_rules.scipy.stats.multivariate import Ellipse


def sample(a: Any) -> Any:
    a = as_inexact(as_array(a))
    if np.iscomplexobj(a) or a.ndim == 0:
        unsupported("the sample is complex, or is one number")
    return a


def count(a: Any, axis: Any) -> Any:
    return a.size if axis is None else a.shape[axis]


@composite(stats.zscore)
def zscore(a: Any, axis: Any = 0, ddof: Any = 0) -> Any:
    a = sample(a)
    mean, spread = np.mean(a, axis, keepdims=True), np.std(a, axis, ddof=ddof, keepdims=True)
    is_flat = spread <= np.abs(mean) * np.finfo(a.dtype).eps
    return (a - mean) / np.where(is_flat, np.nan, spread)


@composite(stats.skew)
def skew(a: Any, axis: Any = 0, bias: Any = True) -> Any:
    scores = zscore(a, axis)
    n, value = count(scores, axis), np.mean(scores * scores * scores, axis)
    return value if bias or n < 3 else value * (math.sqrt(n * (n - 1)) / (n - 2))


@composite(stats.kurtosis)
def kurtosis(a: Any, axis: Any = 0, fisher: Any = True, bias: Any = True) -> Any:
    squares = zscore(a, axis) ** 2
    n, excess = count(squares, axis), np.mean(squares * squares, axis) - 3
    if not bias and n > 3:
        excess = ((n + 1) * excess + 6) * ((n - 1) / ((n - 2) * (n - 3)))
    return excess if fisher else excess + 3


@composite(stats.sem)
def sem(a: Any, axis: Any = 0, ddof: Any = 1) -> Any:
    a = sample(a)
    return np.std(a, axis, ddof=ddof) / math.sqrt(count(a, axis))


@composite(stats.variation)
def variation(a: Any, axis: Any = 0, *, ddof: Any = 0) -> Any:
    a = sample(a)
    return np.std(a, axis, ddof=ddof) / np.mean(a, axis)


@composite(stats.gmean)
def gmean(a: Any, axis: Any = 0) -> Any:
    a = sample(a)
    return np.exp(np.mean(special.xlogy(a.dtype.type(1), a), axis))  # It is silent at 0.


@composite(stats.entropy)
def entropy(pk: Any, qk: Any = None, base: Any = None, axis: Any = 0) -> Any:
    if base is not None and base <= 0:
        raise ValueError("`base` must be a positive number or `None`.")
    p = sample(pk)
    if qk is None:
        terms = special.entr(p / np.sum(p, axis, keepdims=True))
    else:
        p, q = np.broadcast_arrays(p, sample(qk))
        totals = np.sum(p, axis, keepdims=True), np.sum(q, axis, keepdims=True)
        terms = special.rel_entr(p / totals[0], q / totals[1])
    return np.sum(terms, axis) if base is None else np.sum(terms, axis) / math.log(base)


# Correlation. The results are tuples with further attributes.


def _correlation(x: Any, y: Any) -> Any:
    dx, dy = x - np.mean(x), y - np.mean(y)
    return (dx @ dy) / (np.linalg.norm(dx) * np.linalg.norm(dy))


def _significance(r: Any, n: int, alternative: str) -> Any:
    """Between -1 and 1, r has a symmetric beta distribution."""
    side = {"two-sided": -np.sign(r), "less": 1.0, "greater": -1.0}[alternative]
    tail = special.betainc(n / 2 - 1, n / 2 - 1, np.maximum(1 + side * r, 0.0) / 2)
    return 2 * tail if alternative == "two-sided" else tail


def _pearson(x: Any, y: Any, alternative: str) -> tuple[Any, ...]:
    r = _correlation(x, y)
    return r, _significance(r, len(x), alternative), r


def _regression(x: Any, y: Any, alternative: str) -> tuple[Any, ...]:
    r, ratio = _correlation(x, y), np.std(y) / np.std(x)
    slope = (x - np.mean(x)) @ y / (len(x) * np.var(x))
    error = ratio * np.sqrt(np.maximum(1 - r * r, 0.0) / (len(x) - 2))
    line = slope, np.mean(y) - slope * np.mean(x)
    return *line, r, _significance(r, len(x), alternative), error, error * np.sqrt(np.mean(x * x))


def _follow_test(function: Any, definition: Any, extra: str) -> None:
    """``definition`` gives the items of the result, and then the attribute ``extra``."""

    @follows(function)
    def rule(tracker: Tracker, *args: Any, **kwargs: Any) -> Any:
        result = function(*args, **kwargs)
        if not tracker.varies(*args, *kwargs.values()):
            return result
        given = dict(zip(("x", "y", "alternative"), args, strict=False)) | kwargs
        alternative = given.pop("alternative", "two-sided")
        if given.keys() != {"x", "y"} or np.ndim(result[0]) or len(given["x"]) < 3:
            cause = f"{function.__name__} has a rule only for two vectors of three or more numbers"
            tracker.refuse(cause, "use np.corrcoef or np.polyfit")
        x, y = (tracker.follow(np.asarray, given[name], np.float64) for name in "xy")
        with np.errstate(all="ignore"):
            values = tracker.follow(definition, x, y, alternative)
        pairs = zip((*result, getattr(result, extra)), values, strict=True)
        *items, last = (like(tracker, plain, value, 1.0) for plain, value in pairs)
        rebuilt: Any = tuple.__new__(type(result), items)
        vars(rebuilt).update(vars(result), **{extra: last})
        return rebuilt


_follow_test(stats.pearsonr, _pearson, "correlation")
_follow_test(stats.linregress, _regression, "intercept_stderr")


# Kernel density estimates


@container_composite(stats.gaussian_kde.logpdf)
def kde_logpdf(self: Any, x: Any) -> Any:
    points, data = np.atleast_2d(np.asarray(x, float)), np.asarray(self.dataset, float)
    if len(points) != len(data):
        if points.shape != (1, len(data)):
            raise ValueError("the points do not have the dimension of the dataset")
        points = points.T
    kernel = Ellipse(None, self.covariance, False)
    squares = kernel.squared_distances(points.T[:, None] - data.T)
    terms = special.xlogy(1.0, self.weights) - squares / 2
    constant = kernel.log_volume + len(data) * math.log(math.tau) / 2
    return special.logsumexp(terms, axis=1) - constant


@container_composite(stats.gaussian_kde.evaluate)
def kde_evaluate(self: Any, points: Any) -> Any:
    return np.exp(kde_logpdf(self, points))
