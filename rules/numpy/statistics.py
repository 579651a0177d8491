"""Averages, spreads and covariances, and the reductions that skip NaN."""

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
    rounded_into,
    size_of,
    squared_magnitude,
    transposed,
)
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
    mean: Any = None,
    correction: Any = None,
) -> Any:
    if correction is not None and ddof != 0:
        raise ValueError("ddof and correction can't be provided simultaneously.")
    if dtype is not None and np.iscomplexobj(a) and np.dtype(dtype).kind != "c":
        unsupported("only the mean of complex samples is made real")
    a, ddof = summands(a, dtype), ddof if correction is None else correction
    centre = np.mean(a, axis, keepdims=axis is not None, where=where) if mean is None else mean
    squares = squared_magnitude(a - centre)
    freedom = count(a, axis, keepdims, where) - ddof
    freedom = max(freedom, 0) if where is True else np.maximum(freedom, 0)
    y = total(squares, axis, keepdims, where) / freedom
    return cast(y, np.result_type(squares) if dtype is None else dtype)


@composite(np.std)
def std(a: Any, axis: Any = None, dtype: Any = None, **options: Any) -> Any:
    return np.sqrt(var(a, axis, dtype, **options))


@composite(np.average, static=("axis", "returned"))
def average(
    a: Any, axis: Any = None, weights: Any = None, returned: bool = False, *, keepdims: bool = False
) -> Any:
    if weights is None:
        y = mean(a, axis, keepdims=keepdims)
        return (y, as_result(np.full_like(y, np.size(a) / y.size))) if returned else y
    a, weights = as_inexact(as_array(a)), as_array(weights)
    if weights.ndim != a.ndim:
        if weights.ndim != 1 or not isinstance(axis, int):
            unsupported("the weights have neither the array's shape nor that of one axis")
        if len(weights) != a.shape[axis]:
            raise ValueError("Shape of weights must be consistent with shape of a along the axis.")
        weights = np.moveaxis(at_least(a.ndim, weights), -1, axis)
    elif isinstance(axis, (tuple, list)):
        unsupported_if(weights.shape != a.shape, "the weights are in the order of the axes given")
    elif weights.shape != a.shape:
        raise TypeError("Axis must be specified when shapes of a and weights differ.")
    weights = cast(weights, np.result_type(a, weights))
    mass = np.sum(weights, axis=axis, keepdims=keepdims)
    if np.any(mass == 0):
        raise ZeroDivisionError("Weights sum to zero, can't be normalized")
    y = np.sum(a * weights, axis=axis, keepdims=keepdims) / mass
    return (y, as_result(np.full_like(y, mass))) if returned else y


# Functions that skip NaN


def nan_as(value: float, a: Any) -> Any:
    a = as_array(a)
    return np.where(np.isnan(a), value, a) if a.dtype.kind in "fc" else a


def neutral_at_nan(reduction: Any, neutral: int) -> Any:
    def reduce(a: Any, axis: Any = None, dtype: Any = None, **options: Any) -> Any:
        return reduction(nan_as(neutral, a), axis=axis, dtype=dtype, **options)

    return reduce


composite(np.nansum)(neutral_at_nan(np.sum, 0))
composite(np.nanprod)(neutral_at_nan(np.prod, 1))
composite(np.nancumsum)(neutral_at_nan(np.cumsum, 0))
composite(np.nancumprod)(neutral_at_nan(np.cumprod, 1))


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


def known(a: Any, where: Any) -> Any:
    return a == a if where is True else (a == a) & as_operand(where)


@composite(np.nanmean)
def nanmean(
    a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False, where: Any = True
) -> Any:
    return mean(a, axis, dtype, keepdims=keepdims, where=known(as_array(a), where))


@composite(np.nanvar)
def nanvar(
    a: Any, axis: Any = None, dtype: Any = None, *, where: Any = True, **options: Any
) -> Any:
    a = as_array(a)
    if a.dtype.kind not in "fc":
        return var(a, axis, dtype, where=where, **options)
    y = var(a, axis, dtype, where=known(a, where), **options)
    samples = count(a, axis, options.get("keepdims", False), known(a, where))
    ddof = options.get("correction", options.get("ddof", 0))
    return as_result(np.where(samples > ddof, y, np.nan))


@composite(np.nanstd)
def nanstd(a: Any, axis: Any = None, dtype: Any = None, **options: Any) -> Any:
    return np.sqrt(nanvar(a, axis, dtype, **options))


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
    return r[0, 0] if y is None and np.ndim(x) < 2 else rounded_into(r, -1, 1)
