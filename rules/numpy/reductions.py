"""Sums, products, extremes and sums of exponentials."""

from typing import Any

import numpy as np

from adcompiler_rules.helpers import (
    along,
    as_array,
    as_inexact,
    as_operand,
    as_result,
    cast,
    conj,
    normalize_axes,
    restore_axes,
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


def max_or_zero(a: Any, axis: Any, keepdims: bool) -> Any:
    """The maximum, which over no elements is zero."""
    if a.size == 0:
        return np.sum(a, axis=axis, keepdims=keepdims)
    return np.max(a, axis=axis, keepdims=keepdims)


def safe_shift(a: Any, axis: Any) -> Any:
    """What to subtract from ``a`` so that ``exp`` cannot overflow.

    Any number near the maximum would do. A rounded one has no derivative to compute.
    """
    if np.iscomplexobj(a):
        unsupported("the argument is complex")
    peak = np.rint(max_or_zero(a, axis, keepdims=True))
    return np.where(np.isfinite(peak), peak, 0)


def logsumexp(a: Any, axis: Any = None, b: Any = None, keepdims: bool = False) -> Any:
    a = np.atleast_1d(as_inexact(as_array(a)))
    if b is None:
        shift = safe_shift(a, axis)
        terms = np.exp(a - shift)
    else:
        b = as_operand(b)
        shift = safe_shift(np.where(b != 0, a, -np.inf), axis)
        terms = times(b, np.exp(a - shift))
    if not keepdims:
        axes = normalize_axes(axis, shift.ndim)
        shift = shift[tuple([0 if k in axes else slice(None) for k in range(shift.ndim)])]
    return as_result(np.log(np.sum(terms, axis=axis, keepdims=keepdims)) + shift)
