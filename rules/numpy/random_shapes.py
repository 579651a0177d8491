"""Draws whose shape is differentiated. NumPy makes them by rejection, which has no derivative.

So each draw keeps its quantile as the shape moves, which gives unbiased derivatives of expected
values. A draw x has those of ``ppf(cdf(x, constant shape), shape)``, by SciPy's rules.
"""

import importlib
from typing import Any

import numpy as np

from adcompiler_rules.containers import PASS, Tracker, follows
from adcompiler_rules.numpy.random import GENERATORS, gamma
from adcompiler_rules.primitives import frozen

# NumPy's name, its parameters, and the distribution of ``scipy.stats`` that has those as shapes.
_FAMILIES = [
    ("standard_gamma", ("shape",), "gamma"),
    ("beta", ("a", "b"), "beta"),
    ("chisquare", ("df",), "chi2"),
    ("standard_t", ("df",), "t"),
    ("f", ("dfnum", "dfden"), "f"),
    ("power", ("a",), "powerlaw"),
    ("weibull", ("a",), "weibull_min"),
]


def _moved_like(draws: Any, quantiles: Any) -> Any:
    """The draws to the last digit, with the derivatives of the quantiles."""
    return draws + (quantiles - frozen(np.asarray(quantiles)))


def at_their_quantiles(tracker: Tracker, family: Any, draws: Any, shapes: Any) -> Any:
    quantiles = tracker.follow(family.ppf, family.cdf(draws, *shapes), *shapes)
    moved = tracker.follow(_moved_like, draws, quantiles)
    return tracker.follow(float, moved) if type(draws) is float else moved


def _follow(method: Any, parameters: tuple[str, ...], family: str) -> None:
    @follows(method)
    def rule(tracker: Tracker, rng: Any, *args: Any, **kwargs: Any) -> Any:
        given = dict(zip((*parameters, "size", "dtype", "out"), args, strict=False)) | kwargs
        shapes = [given.get(name) for name in parameters]
        if not tracker.varies(*shapes) or given.keys() & {"dtype", "out"}:
            return PASS
        try:
            stats = importlib.import_module("scipy.stats")
        except ImportError:
            tracker.refuse("the shape of a draw is differentiated by SciPy", "install SciPy")
        draws = method(rng, *args, **kwargs)
        return at_their_quantiles(tracker, getattr(stats, family), draws, shapes)


def _gamma(tracker: Tracker, rng: Any, shape: Any, *args: Any, **kwargs: Any) -> Any:
    return tracker.follow(gamma, rng, shape, *args, **kwargs) if tracker.varies(shape) else PASS


def _shares(draws: Any) -> Any:
    return draws * (1 / np.sum(draws, axis=-1, keepdims=True))


def _dirichlet(tracker: Tracker, rng: Any, alpha: Any, size: Any = None) -> Any:
    """NumPy divides gamma draws by their sum, unless those would be too small."""
    if not tracker.varies(alpha):
        return PASS
    alpha = tracker.follow(np.asarray, alpha, float)
    if alpha.ndim != 1 or np.min(alpha) <= 0 or np.max(alpha) < 0.1:
        cause = "dirichlet has a parameter that is not positive, or only ones below 0.1"
        tracker.refuse(cause, "draw from beta, and break a stick")
    count = () if size is None else np.atleast_1d(size).tolist()
    return tracker.follow(_shares, tracker.follow(rng.standard_gamma, alpha, (*count, len(alpha))))


for _kind in GENERATORS:
    follows(_kind.gamma)(_gamma)
    follows(_kind.dirichlet)(_dirichlet)
    for _name, _parameters, _family in _FAMILIES:
        _follow(getattr(_kind, _name), _parameters, _family)
