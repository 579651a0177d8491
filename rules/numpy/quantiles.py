"""Medians and quantiles, by every method."""

from typing import Any

import numpy as np

from adcompiler_rules.helpers import as_array, as_operand, as_result, cast, normalize_axes, where
from adcompiler_rules.numpy.indexing import positions_along
from adcompiler_rules.numpy.products import grouped
from adcompiler_rules.numpy.statistics import mean, summands
from adcompiler_rules.primitives import unsupported
from adcompiler_rules.registry import composite

# The methods that pick one sample, and the plotting positions of those that interpolate.
DISCRETE = ("lower", "higher", "nearest", "inverted_cdf", "closest_observation")
CONTINUOUS = ("interpolated_inverted_cdf", "hazen", "weibull", "median_unbiased", "normal_unbiased")
PLOTTING_POSITIONS = ((0, 1), (0.5, 0.5), (0, 0), (1 / 3, 1 / 3), (3 / 8, 3 / 8))


def lanes_of(a: Any, axis: Any, keepdims: bool) -> Any:
    """The array with the reduced axes as one first axis."""
    axes = normalize_axes(axis, a.ndim)
    lanes = grouped(a, axes, *[(k,) for k in range(a.ndim) if k not in axes])
    return np.expand_dims(lanes, tuple([k + 1 for k in axes])) if keepdims else lanes


def of_rank(lanes: Any, order: Any, ranks: Any) -> Any:
    """The samples of these ranks, which broadcast against one row of the lanes."""
    others = [positions_along(lanes, k) for k in range(1, lanes.ndim)]
    return lanes[(order[(as_result(ranks), *others)], *others)]


def unless_nan(y: Any, lanes: Any, order: Any) -> Any:
    """NaN sorts last, and one makes the result for its lane NaN."""
    last = of_rank(lanes, order, -1)
    return as_result(np.where(last == last, y, last))


def place_among(n: Any, q: Any, method: str) -> Any:
    """Where the quantile lies among n sorted samples, counted from zero."""
    if method in CONTINUOUS:
        alpha, beta = PLOTTING_POSITIONS[CONTINUOUS.index(method)]
        return n * q + (alpha + q * (1 - alpha - beta)) - 1
    if method == "inverted_cdf":
        return np.ceil(n * q - 1)
    if method == "averaged_inverted_cdf":
        return (np.ceil(n * q - 1) + np.floor(n * q - 1) + 1) / 2
    if method == "closest_observation":
        return np.rint(n * q) - 1
    place = (n - 1) * q
    if method == "midpoint":
        return (np.floor(place) + np.ceil(place)) / 2
    if method in DISCRETE:
        return (np.floor, np.ceil, np.rint)[DISCRETE.index(method)](place)
    if method != "linear":
        raise ValueError("the method of a quantile is not valid")
    return place


def quantiles(a: Any, q: Any, axis: Any, method: str, keepdims: bool, skips_nan: bool) -> Any:
    a, q = as_array(a), as_operand(q)
    if a.dtype.kind not in "iuf" or (a.dtype.kind != "f" and np.result_type(q).kind != "f"):
        unsupported("neither the samples nor the probabilities are real floats")
    if not np.all((q >= 0) & (q <= 1)):
        raise ValueError("Quantiles must be in the range [0, 1]")
    lanes = lanes_of(a, axis, keepdims)
    if len(lanes) == 0:
        if not skips_nan:
            raise IndexError("a quantile needs at least one sample")
        lanes = np.full((1, *lanes.shape[1:]), np.nan).astype(a.dtype)
    n = np.sum(lanes == lanes, axis=0) if skips_nan else len(lanes)
    place = place_among(n, as_array(q)[(..., *(None,) * (lanes.ndim - 1))], method)
    floor = np.floor(place)
    below = np.maximum(np.minimum(cast(floor, np.intp), n - 1), 0)
    # At the last sample, the line comes from the one before.
    step = where(place == n - 1, -1, 1)
    above = np.maximum(np.minimum(cast(floor, np.intp) + step, n - 1), 0)
    if skips_nan:
        order = np.argsort(lanes, axis=0, kind="stable")
    else:
        order = np.argpartition(lanes, np.concatenate([below, above, n - 1], None), axis=0)
    y = of_rank(lanes, order, below)
    if method not in DISCRETE:
        share = cast(step * (place - floor), np.result_type(a, q))
        y = y + (of_rank(lanes, order, above) - y) * share
    return as_result(y) if skips_nan or a.dtype.kind != "f" else unless_nan(y, lanes, order)


def quantile_function(whole: int, skips_nan: bool) -> Any:
    def quantile(
        a: Any, q: Any, axis: Any = None, *, method: str = "linear", keepdims: bool = False
    ) -> Any:
        q = q if whole == 1 else as_operand(q) / whole
        return quantiles(a, q, axis, method, keepdims, skips_nan)

    return quantile


composite(np.quantile)(quantile_function(1, skips_nan=False))
composite(np.percentile)(quantile_function(100, skips_nan=False))
composite(np.nanquantile)(quantile_function(1, skips_nan=True))
composite(np.nanpercentile)(quantile_function(100, skips_nan=True))


@composite(np.median)
def median(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    lanes = lanes_of(summands(a, None), axis, keepdims)
    n = len(lanes)
    if n == 0:
        return mean(lanes, 0)
    order = np.argpartition(lanes, ((n - 1) // 2, n // 2, n - 1), axis=0)
    middle = np.take_along_axis(lanes, order[(n - 1) // 2 : n // 2 + 1], 0)
    return unless_nan(mean(middle, 0), lanes, order)


@composite(np.nanmedian)
def nanmedian(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    lanes = lanes_of(summands(a, None), axis, keepdims)
    if len(lanes) == 0:
        return mean(lanes, 0)
    n, order = np.sum(lanes == lanes, axis=0), np.argsort(lanes, axis=0, kind="stable")
    return (of_rank(lanes, order, np.maximum(n - 1, 0) // 2) + of_rank(lanes, order, n // 2)) / 2
