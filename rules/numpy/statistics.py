"""Averages, spreads and order statistics."""

from typing import Any

import numpy as np

from adcompiler_rules.helpers import (
    adjoint,
    as_array,
    as_inexact,
    as_operand,
    as_result,
    as_tuple,
    cast,
    normalize_axes,
    size_of,
    squared_magnitude,
    transposed,
)
from adcompiler_rules.numpy.products import grouped
from adcompiler_rules.numpy.shapes import at_least
from adcompiler_rules.primitives import unsupported, unsupported_if
from adcompiler_rules.registry import composite


def summands(a: Any, dtype: Any) -> Any:
    """The array in the type in which NumPy averages it."""
    a = as_inexact(as_array(a)) if dtype is None else cast(as_array(a), dtype)
    if a.dtype.kind not in "fc" or a.dtype == np.float16:
        unsupported(f"an average in {a.dtype} rounds in a way of its own")
    return a


def total(a: Any, axis: Any, keepdims: bool, where: Any) -> Any:
    return np.sum(a if where is True else np.where(where, a, 0), axis=axis, keepdims=keepdims)


def count(a: Any, axis: Any, keepdims: bool, where: Any) -> Any:
    """How many elements each sum holds, in a type that does not widen ``a``."""
    if where is True:
        return a.size if axis is None else size_of([a.shape[k] for k in as_tuple(axis)])
    chosen = np.sum(np.broadcast_to(where, a.shape), axis=axis, keepdims=keepdims)
    return cast(chosen, np.finfo(a.dtype).dtype)


@composite(np.mean)
def mean(
    a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False, where: Any = True
) -> Any:
    a = summands(a, dtype)
    return total(a, axis, keepdims, where) / count(a, axis, keepdims, where)


@composite(np.var)
def var(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    *,
    ddof: Any = 0,
    keepdims: bool = False,
    where: Any = True,
) -> Any:
    a = summands(a, dtype)
    squares = squared_magnitude(a - mean(a, axis, keepdims=axis is not None, where=where))
    freedom = count(a, axis, keepdims, where) - ddof
    freedom = max(freedom, 0) if where is True else np.maximum(freedom, 0)
    return cast(total(squares, axis, keepdims, where) / freedom, np.result_type(squares))


@composite(np.std)
def std(a: Any, axis: Any = None, dtype: Any = None, **options: Any) -> Any:
    return np.sqrt(var(a, axis, dtype, **options))


@composite(np.average)
def average(a: Any, axis: Any = None, weights: Any = None, *, keepdims: bool = False) -> Any:
    if weights is None:
        return mean(a, axis, keepdims=keepdims)
    a, weights = as_inexact(as_array(a)), as_array(weights)
    if weights.ndim != a.ndim:
        if weights.ndim != 1 or not isinstance(axis, int):
            unsupported("the weights have neither the array's shape nor that of one axis")
        if len(weights) != a.shape[axis]:
            raise ValueError("Shape of weights must be consistent with shape of a along the axis.")
        weights = np.moveaxis(at_least(a.ndim, weights), -1, axis)
    elif weights.shape != a.shape:
        raise TypeError("Axis must be specified when shapes of a and weights differ.")
    weights = cast(weights, np.result_type(a, weights))
    mass = np.sum(weights, axis=axis, keepdims=keepdims)
    if np.any(mass == 0):
        raise ZeroDivisionError("Weights sum to zero, can't be normalized")
    return np.sum(a * weights, axis=axis, keepdims=keepdims) / mass


# Functions that skip NaN


def nan_as(value: float, a: Any) -> Any:
    a = as_array(a)
    return np.where(np.isnan(a), value, a) if a.dtype.kind in "fc" else a


@composite(np.nansum)
def nansum(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return np.sum(nan_as(0, a), axis=axis, keepdims=keepdims)


@composite(np.nanprod)
def nanprod(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return np.prod(nan_as(1, a), axis=axis, keepdims=keepdims)


composite(np.nancumsum)(lambda a, axis=None: np.cumsum(nan_as(0, a), axis))
composite(np.nancumprod)(lambda a, axis=None: np.cumprod(nan_as(1, a), axis))


def skipping_nan(extreme: Any, loser: float) -> Any:
    def reduction(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
        a = as_array(a)
        y = extreme(nan_as(loser, a), axis=axis, keepdims=keepdims)
        if a.dtype.kind not in "fc":
            return y
        return as_result(np.where(count(a, axis, keepdims, a == a) > 0, y, np.nan))

    return reduction


composite(np.nanmax)(skipping_nan(np.max, -np.inf))
composite(np.nanmin)(skipping_nan(np.min, np.inf))


@composite(np.nanmean)
def nanmean(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return mean(a, axis, keepdims=keepdims, where=~np.isnan(as_array(a)))


@composite(np.nanvar)
def nanvar(a: Any, axis: Any = None, *, ddof: Any = 0, keepdims: bool = False) -> Any:
    a = as_array(a)
    if a.dtype.kind not in "fc":
        return var(a, axis, ddof=ddof, keepdims=keepdims)
    y = var(a, axis, ddof=ddof, keepdims=keepdims, where=a == a)
    return as_result(np.where(count(a, axis, keepdims, a == a) > ddof, y, np.nan))


@composite(np.nanstd)
def nanstd(a: Any, axis: Any = None, **options: Any) -> Any:
    return np.sqrt(nanvar(a, axis, **options))


# Order statistics


def in_order(a: Any, axis: Any, keepdims: bool) -> Any:
    """The reduced axes as one sorted first axis. One NaN makes all of its lane NaN."""
    axes = normalize_axes(axis, a.ndim)
    lanes = grouped(a, axes, *[(k,) for k in range(a.ndim) if k not in axes])
    ordered = np.sort(lanes, axis=0)
    ordered = np.where(np.isnan(ordered[-1:]), ordered[-1:], ordered)
    return np.expand_dims(ordered, tuple([k + 1 for k in axes])) if keepdims else ordered


@composite(np.median)
def median(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    ordered = in_order(summands(a, None), axis, keepdims)
    n = len(ordered)
    return mean(ordered[(n - 1) // 2 : n // 2 + 1], 0)


@composite(np.quantile)
def quantile(
    a: Any, q: Any, axis: Any = None, *, method: str = "linear", keepdims: bool = False
) -> Any:
    a, q = as_array(a), as_operand(q)
    if a.dtype.kind != "f" or method != "linear":
        unsupported("only real floats and the method 'linear' are covered")
    if not np.all((q >= 0) & (q <= 1)):
        raise ValueError("Quantiles must be in the range [0, 1]")
    ordered = in_order(a, axis, keepdims)
    if len(ordered) == 0:
        raise IndexError("a quantile needs at least one sample")
    place = as_array(q * (len(ordered) - 1))
    below = cast(np.floor(place), np.intp)
    low, high = ordered[below], ordered[np.minimum(below + 1, len(ordered) - 1)]
    fraction = cast(place - below, np.result_type(a, q))
    return low + (high - low) * as_array(fraction)[(..., *(None,) * (ordered.ndim - 1))]


@composite(np.percentile)
def percentile(a: Any, q: Any, axis: Any = None, **options: Any) -> Any:
    return quantile(a, as_operand(q) / 100, axis, **options)


# Covariances. NumPy squeezes that of one variable, which the types show only for a vector.


def variables(m: Any, rowvar: bool) -> Any:
    m = as_array(m)
    if m.ndim > 2:
        raise ValueError("the samples have more than 2 dimensions")
    return transposed(m) if m.ndim == 2 and not rowvar else at_least(2, m)


def covariance(m: Any, y: Any, rowvar: bool, ddof: Any) -> Any:
    rows = variables(m, rowvar)
    rows = rows if y is None else np.concatenate([rows, variables(y, rowvar)])
    if y is None and np.ndim(m) == 2:
        unsupported_if(len(rows) == 1, "a matrix holds one variable; pass it as a vector")
    rows = cast(rows, np.result_type(rows, np.float64))
    centred = rows - mean(rows, 1, keepdims=True)
    return centred @ adjoint(centred) / max(rows.shape[1] - ddof, 0)


@composite(np.cov, static=("rowvar",))
def cov(m: Any, y: Any = None, rowvar: bool = True, bias: bool = False, ddof: Any = None) -> Any:
    c = covariance(m, y, rowvar, (0 if bias else 1) if ddof is None else ddof)
    return np.reshape(c, ()) if y is None and np.ndim(m) < 2 else c


@composite(np.corrcoef, static=("rowvar",))
def corrcoef(x: Any, y: Any = None, rowvar: bool = True) -> Any:
    c = covariance(x, y, rowvar, 1)
    if np.iscomplexobj(c):
        unsupported("the samples are complex")
    spread = np.sqrt(np.diagonal(c))
    r = c / spread[:, None] / spread
    return r[0, 0] if y is None and np.ndim(x) < 2 else np.clip(r, -1, 1)
