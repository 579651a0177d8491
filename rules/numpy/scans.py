"""Running sums and products, and differences."""

from typing import Any

import numpy as np

from adcompiler_rules.helpers import along, as_array, conj, flat, normalize_axis, with_extent
from adcompiler_rules.primitives import cumprod_cotangent, times
from adcompiler_rules.registry import composite, linear, vjp_rule

# Dividing a product by a factor smaller than this would spoil its second derivatives.
SMALL_FACTOR = 1e-3


@linear(np.cumsum)
def sums_from_the_end(d: Any, a: Any, axis: int) -> Any:
    backwards = along(axis, slice(None, None, -1))
    return np.cumsum(d[backwards], axis=axis)[backwards]


def products_before(a: Any, axis: int) -> Any:
    """For each element, the product of those before it."""
    before = np.ones(a.shape, a.dtype)
    before[along(axis, slice(1, None))] = np.cumprod(a[along(axis, slice(-1))], axis=axis)
    return before


def discounted_sums(d: Any, factors: Any, axis: int) -> Any:
    """Solve ``s[i] = d[i] + factors[i] * s[i + 1]``. Each pass doubles an element's reach."""
    sums, reach = d.copy(), 1
    while reach < d.shape[axis]:
        near, far = along(axis, slice(-reach)), along(axis, slice(reach, None))
        sums[near] += times(factors, sums[far])
        factors = times(factors[near], factors[far])
        reach *= 2
    return sums


@vjp_rule(np.cumprod)
def cumprod(a: Any, axis: int) -> Any:
    y = np.cumprod(a, axis=axis)

    def pullback(d: Any) -> Any:
        if np.all(np.abs(a) > SMALL_FACTOR):
            d_a = sums_from_the_end(times(d, conj(y)), a, axis) / conj(a)
        else:
            d_a = cumprod_cotangent(d, conj(a), axis)
        return d_a, None

    return y, pullback


@vjp_rule(cumprod_cotangent)
def cumprod_curvature(d: Any, a: Any, axis: int) -> Any:
    """With no division, so that derivatives of every order are exact at zeros."""

    def pullback(c: Any) -> Any:
        head, tail = along(axis, slice(-1)), along(axis, slice(1, None))
        backwards = along(axis, slice(None, None, -1))
        before, factors = products_before(conj(a), axis), conj(a)[tail]
        after = discounted_sums(conj(d), factors, axis)
        d_d = discounted_sums(times(before, c)[backwards], factors[backwards], axis)[backwards]
        d_a = np.zeros(a.shape, d_d.dtype)
        d_a[tail] = times(after[tail], d_d[head])
        later = discounted_sums(times(c, after)[tail], factors[head], axis)
        d_a[head] += times(before[head], later)
        return d_d, d_a, None

    return cumprod_cotangent(d, a, axis), pullback


def cumulative(scan: Any, neutral: int) -> Any:
    def scanned(
        x: Any, /, *, axis: Any = None, dtype: Any = None, include_initial: bool = False
    ) -> Any:
        x = np.atleast_1d(as_array(x))
        if axis is None and x.ndim > 1:
            raise ValueError("For arrays which have more than one dimension axis is required.")
        axis = normalize_axis(0 if axis is None else axis, x.ndim)
        y = scan(x, axis, dtype)
        if not include_initial:
            return y
        return np.concatenate([np.full(with_extent(y.shape, axis, 1), neutral, y.dtype), y], axis)

    return scanned


if hasattr(np, "cumulative_sum"):  # Since NumPy 2.1.
    composite(np.cumulative_sum)(cumulative(np.cumsum, 0))
    composite(np.cumulative_prod)(cumulative(np.cumprod, 1))


def as_slab(edge: Any, a: Any, axis: int) -> Any:
    edge = as_array(edge)
    return np.broadcast_to(edge, with_extent(a.shape, axis, 1)) if edge.ndim == 0 else edge


@composite(np.diff, static=("n", "axis"))
def diff(a: Any, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> Any:
    if n == 0:
        return a
    a = as_array(a)
    if n < 0 or a.ndim == 0:
        raise ValueError("diff needs a non-negative order and at least one dimension")
    axis = normalize_axis(axis, a.ndim)
    if prepend is not None:
        a = np.concatenate([as_slab(prepend, a, axis), a], axis=axis)
    if append is not None:
        a = np.concatenate([a, as_slab(append, a, axis)], axis=axis)
    for _ in (None,) * n:
        later, earlier = a[along(axis, slice(1, None))], a[along(axis, slice(-1))]
        a = later != earlier if a.dtype.kind == "b" else later - earlier
    return a


@composite(np.ediff1d)
def ediff1d(ary: Any, to_end: Any = None, to_begin: Any = None) -> Any:
    a = flat(as_array(ary))
    steps = a[1:] - a[:-1]
    if to_begin is not None:
        steps = np.concatenate([flat(np.asarray(to_begin, a.dtype)), steps])
    if to_end is not None:
        steps = np.concatenate([steps, flat(np.asarray(to_end, a.dtype))])
    return steps
