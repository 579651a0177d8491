"""Running sums and products, and differences."""

from typing import Any

import numpy as np

from adcompiler_rules.helpers import along, as_array, conj, flat, normalize_axis, with_extent
from adcompiler_rules.primitives import times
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


def discounted_sums(d: Any, a: Any, axis: int) -> Any:
    """Solve ``s[i] = d[i] + a[i + 1] * s[i + 1]``, doubling the reach of each element per pass."""
    sums, factors, reach = d.copy(), a[along(axis, slice(1, None))], 1
    while reach < a.shape[axis]:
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
            d_a = times(conj(products_before(a, axis)), discounted_sums(d, conj(a), axis))
        return d_a, None

    return y, pullback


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
