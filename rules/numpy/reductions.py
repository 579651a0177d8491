"""Sums, products, extremes and the statistics built on them."""

from typing import Any

import numpy as np

from adcompiler_rules.helpers import (
    along,
    as_array,
    as_inexact,
    cast,
    conj,
    normalize_axes,
    restore_axes,
    size_of,
    squared_magnitude,
)
from adcompiler_rules.numpy.scans import products_before
from adcompiler_rules.primitives import times, unsupported
from adcompiler_rules.registry import composite, linear, vjp_rule

# The compiler brings these four to a normal form, in which ``axis`` is a sorted tuple.


@linear(np.sum)
def sum_transpose(d: Any, a: Any, axis: tuple[int, ...], keepdims: bool) -> Any:
    return np.broadcast_to(restore_axes(d, axis, keepdims), np.shape(a))


@vjp_rule(np.prod)
def prod(a: Any, axis: tuple[int, ...], keepdims: bool) -> Any:
    def pullback(d: Any) -> Any:
        # The product of all the other elements, one axis at a time and with no division.
        d_a, rest = restore_axes(d, axis, keepdims), a
        for k in axis:
            backwards = along(k, slice(None, None, -1))
            others = times(products_before(rest, k), products_before(rest[backwards], k)[backwards])
            d_a = times(d_a, conj(others))
            rest = np.prod(rest, axis=k, keepdims=True)
        return d_a, None, None

    return np.prod(a, axis=axis, keepdims=keepdims), pullback


def shared_among_ties(a: Any, extreme: Any, axis: tuple[int, ...], keepdims: bool) -> Any:
    def pullback(d: Any) -> Any:
        tied = a == restore_axes(extreme, axis, keepdims)
        each = d / cast(np.sum(tied, axis=axis, keepdims=keepdims), np.result_type(d))
        return np.where(tied, restore_axes(each, axis, keepdims), 0), None, None

    return extreme, pullback


@vjp_rule(np.max)
def greatest(a: Any, axis: tuple[int, ...], keepdims: bool) -> Any:
    return shared_among_ties(a, np.max(a, axis=axis, keepdims=keepdims), axis, keepdims)


@vjp_rule(np.min)
def least(a: Any, axis: tuple[int, ...], keepdims: bool) -> Any:
    return shared_among_ties(a, np.min(a, axis=axis, keepdims=keepdims), axis, keepdims)


composite(np.amax)(np.max)
composite(np.amin)(np.min)


@composite(np.ptp)
def ptp(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    a = as_array(a)
    return np.max(a, axis=axis, keepdims=keepdims) - np.min(a, axis=axis, keepdims=keepdims)


# Statistics


def summands(a: Any, dtype: Any) -> Any:
    """The array in the type in which NumPy averages it."""
    a = as_inexact(as_array(a)) if dtype is None else cast(as_array(a), dtype)
    if a.dtype.kind not in "fc" or a.dtype == np.float16:
        unsupported(f"an average in {a.dtype} rounds in a way of its own")
    return a


def count(a: Any, axis: Any) -> Any:
    return size_of([a.shape[k] for k in normalize_axes(axis, a.ndim)])


@composite(np.mean)
def mean(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Any:
    a = summands(a, dtype)
    return np.sum(a, axis=axis, keepdims=keepdims) / count(a, axis)


@composite(np.var)
def var(
    a: Any, axis: Any = None, dtype: Any = None, *, ddof: Any = 0, keepdims: bool = False
) -> Any:
    a = summands(a, dtype)
    squares = squared_magnitude(a - mean(a, axis, keepdims=axis is not None))
    freedom = max(count(a, axis) - ddof, 0)
    return cast(np.sum(squares, axis=axis, keepdims=keepdims) / freedom, np.result_type(squares))


@composite(np.std)
def std(
    a: Any, axis: Any = None, dtype: Any = None, *, ddof: Any = 0, keepdims: bool = False
) -> Any:
    return np.sqrt(var(a, axis, dtype, ddof=ddof, keepdims=keepdims))
