"""Random draws. One with a location or a scale is that of a standard variate, moved and stretched.

NumPy computes it in just that way, so the numbers and the generator's state are a plain call's.
"""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator, RandomState

from adcompiler_rules.primitives import unsupported
from adcompiler_rules.registry import composite

GENERATORS = Generator, RandomState

# These have no location or scale. A float result of a differentiated parameter is refused.
_PLAIN = """
beta binomial chisquare dirichlet f geometric hypergeometric integers logseries multinomial
negative_binomial noncentral_chisquare noncentral_f poisson power rand randint randn random
random_sample seed standard_cauchy standard_exponential standard_gamma standard_normal standard_t
triangular vonmises wald zipf
""".split()
PLAIN_DRAWS = [getattr(kind, name) for kind in GENERATORS for name in _PLAIN if hasattr(kind, name)]


def draw(method: Any, rng: Any, /, *args: Any, **kwargs: Any) -> Any:
    """The library's own draw, with no rule in between. The compiler knows this by identity."""
    return method(rng, *args, **kwargs)


def _both(name: str) -> Callable[[Any], Any]:
    return composite(*(getattr(kind, name) for kind in GENERATORS))


def _parameters(size: Any, *given: Any) -> tuple[Any, ...]:
    """The size of the draw, and then each parameter in double precision."""
    values = [np.asarray(x, dtype=float) if np.ndim(x) else float(x) for x in given]
    arrays = [x for x in values if np.ndim(x)]
    if size is None and arrays:
        size = np.broadcast_shapes(*[np.shape(x) for x in arrays])
    elif arrays:
        values = [np.broadcast_to(x, size) if np.ndim(x) else x for x in values]
    return size, *values


def _require_no_negative(value: Any, message: str) -> None:
    if np.any(value < 0) if np.ndim(value) else value < 0:
        raise ValueError(message)


def _as_drawn(value: Any, size: Any) -> Any:
    return float(value) if size is None else value


@_both("normal")
def normal(rng: Any, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
    size, loc, scale = _parameters(size, loc, scale)
    _require_no_negative(scale, "scale < 0")
    return loc + scale * rng.standard_normal(size)


@_both("lognormal")
def lognormal(rng: Any, mean: Any = 0.0, sigma: Any = 1.0, size: Any = None) -> Any:
    size, mean, sigma = _parameters(size, mean, sigma)
    _require_no_negative(sigma, "sigma < 0")
    return _as_drawn(np.exp(mean + sigma * rng.standard_normal(size)), size)


@_both("uniform")
def uniform(rng: Any, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
    size, low, high = _parameters(size, low, high)
    width = high - low
    if not np.all(np.isfinite(width)):
        raise OverflowError("high - low range exceeds valid bounds")
    if isinstance(rng, Generator):
        _require_no_negative(width, "high - low < 0")
    return low + width * rng.random(size)


@_both("exponential")
def exponential(rng: Any, scale: Any = 1.0, size: Any = None) -> Any:
    size, scale = _parameters(size, scale)
    _require_no_negative(scale, "scale < 0")
    return scale * rng.standard_exponential(size)


@_both("gamma")
def gamma(rng: Any, shape: Any, scale: Any = 1.0, size: Any = None) -> Any:
    size, shape, scale = _parameters(size, shape, scale)
    _require_no_negative(scale, "scale < 0")
    return scale * rng.standard_gamma(shape, size)


@_both("rayleigh")
def rayleigh(rng: Any, scale: Any = 1.0, size: Any = None) -> Any:
    size, scale = _parameters(size, scale)
    _require_no_negative(scale, "scale < 0")
    return scale * draw(type(rng).rayleigh, rng, 1.0, size)


def _located(name: str) -> None:
    @_both(name)
    def located(rng: Any, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        size, loc, scale = _parameters(size, loc, scale)
        _require_no_negative(scale, "scale < 0")
        return loc + scale * draw(getattr(type(rng), name), rng, 0.0, 1.0, size)


for _name in "gumbel", "laplace", "logistic":
    _located(_name)


@_both("pareto")
def pareto(rng: Any, a: Any, size: Any = None) -> Any:
    size, a = _parameters(size, a)
    if np.any(a <= 0):
        raise ValueError("a <= 0")
    return _as_drawn(np.expm1(rng.standard_exponential(size) / a), size)


@_both("multivariate_normal")
def multivariate_normal(
    rng: Any,
    mean: Any,
    cov: Any,
    size: Any = None,
    check_valid: str = "warn",
    tol: float = 1e-8,
    *,
    method: str = "svd",
) -> Any:
    mean, cov = np.asarray(mean, dtype=float), np.asarray(cov, dtype=float)
    if mean.ndim != 1 or cov.ndim != 2 or method not in ("svd", "cholesky"):
        unsupported("multivariate_normal is followed with the methods svd and cholesky")
    if cov.shape != (len(mean), len(mean)):
        raise ValueError("mean and cov must have same length")
    count = () if size is None else tuple(size) if np.ndim(size) else (size,)
    z = rng.standard_normal((*count, len(mean)))
    if method == "cholesky":
        return mean + z @ np.linalg.cholesky(cov).T
    u, s, vh = np.linalg.svd(cov)
    if check_valid != "ignore" and not np.allclose((vh.T * s) @ vh, cov, rtol=tol, atol=tol):
        message = "covariance is not symmetric positive-semidefinite."
        if check_valid == "raise":
            raise ValueError(message)
        warnings.warn(message, RuntimeWarning, stacklevel=1)
    return mean + (z * np.sqrt(s)) @ (u.T if isinstance(rng, Generator) else vh)


# Draws that only pick among the values given


@_both("choice")
def choice(rng: Any, a: Any, size: Any = None, replace: Any = True, p: Any = None) -> Any:
    if np.ndim(a) == 0:
        return draw(type(rng).choice, rng, a, size, replace, p)
    if np.ndim(a) > 1 and (size is None or not isinstance(rng, Generator)):
        unsupported("the choice is a view of a row")
    return np.asarray(a)[draw(type(rng).choice, rng, len(a), size, replace, p)]


@_both("permutation")
def permutation(rng: Any, x: Any) -> Any:
    if np.ndim(x) == 0:
        return draw(type(rng).permutation, rng, x)
    return np.asarray(x)[draw(type(rng).permutation, rng, len(x))]


@_both("shuffle")
def shuffle(rng: Any, x: Any) -> None:
    order = draw(type(rng).permutation, rng, len(x))
    if isinstance(x, np.ndarray):
        x[...] = x[order]
    else:
        for place, item in enumerate([x[k] for k in order]):
            x[place] = item
