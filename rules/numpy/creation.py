"""Arrays built from a few numbers, and the diagonals and triangles of matrices."""

from typing import Any

import numpy as np

from adcompiler_rules.helpers import as_array, as_inexact, as_operand, cast, flat
from adcompiler_rules.numpy.shapes import at_least
from adcompiler_rules.primitives import times, unbroadcast, unsupported
from adcompiler_rules.registry import composite, linear, vjp_rule


def arange_result(*bounds: Any, dtype: Any = None, **named: Any) -> Any:
    """The trial's bounds could be an empty range, or a step of zero."""
    given = [bound for bound in (*bounds[:3], *named.values()) if bound is not None]
    return np.zeros(1, (bounds[3:] or [dtype])[0] or np.result_type(np.intp, *given))


@vjp_rule(np.arange, result=arange_result)
def arange(start: Any, stop: Any = None, step: Any = None, dtype: Any = None) -> Any:
    """The bound that is never reached decides only the length."""
    y = np.arange(start, stop, step, dtype=dtype)

    def pullback(d: Any) -> Any:
        d_step = np.sum(times(d, np.arange(len(d))))
        return None if stop is None else np.sum(d), None, d_step, None

    return y, pullback


@composite(np.linspace, static=("retstep", "axis"))
def linspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Any = None,
    axis: int = 0,
) -> Any:
    if np.result_type(num).kind not in "iu":
        raise TypeError("the number of samples must be an integer")
    if dtype is not None and np.dtype(dtype).kind not in "fc":
        unsupported("the samples are rounded to integers")
    if num < 0:
        raise ValueError("the number of samples must be non-negative")
    start, stop = as_operand(start), as_operand(stop)
    span = as_inexact(np.subtract(stop, start))
    intervals = int(num) - 1 if endpoint else int(num)
    step = span / max(intervals, 1)
    counts = np.arange(num).astype(span.dtype)
    samples = counts[(slice(None),) + (None,) * span.ndim] * step + start
    if endpoint and num > 1:
        samples[-1] = stop
    samples = cast(samples if axis == 0 else np.moveaxis(samples, 0, axis), dtype)
    return (samples, step if intervals > 0 else step * np.nan) if retstep else samples


@composite(np.logspace, static=("axis",))
def logspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    base: Any = 10.0,
    dtype: Any = None,
    axis: int = 0,
) -> Any:
    if np.ndim(base) > 0:
        ndim = max(np.ndim(start), np.ndim(stop), np.ndim(base))
        start, stop = at_least(ndim, start), at_least(ndim, stop)
        base = np.expand_dims(at_least(ndim, base), axis)
    return cast(np.power(base, linspace(start, stop, num, endpoint, axis=axis)), dtype)


@composite(np.geomspace, static=("axis",))
def geomspace(start: Any, stop: Any, num: int = 50, endpoint: bool = True, *, axis: int = 0) -> Any:
    start, stop = as_array(start), as_array(stop)
    if np.any(start == 0) or np.any(stop == 0):
        raise ValueError("Geometric sequence cannot include zero")
    wide = np.result_type(start, stop, np.float64)
    start, stop = cast(start, wide), cast(stop, wide)
    sign = start / np.abs(start) if np.iscomplexobj(start) else np.sign(start)
    samples = sign * logspace(np.log10(start / sign), np.log10(stop / sign), num, endpoint)
    if num > 0:
        samples[0] = start
    if num > 1 and endpoint:
        samples[-1] = stop
    return samples if axis == 0 else np.moveaxis(samples, 0, axis)


@composite(np.diag)
def diag(v: Any, k: int = 0) -> Any:
    v = as_array(v)
    if v.ndim == 2:
        return np.diagonal(v, k)
    if v.ndim != 1:
        raise ValueError("Input must be 1- or 2-d.")
    if k != 0:
        v = np.pad(v, (max(k, 0), max(-k, 0)))
    return np.where(np.eye(len(v), k=k, dtype=bool), v, v.dtype.type(0))


composite(np.diagflat)(lambda v, k=0: diag(flat(as_array(v)), k))


@linear(np.diagonal, moves=True, may_alias=True, static=("axis1", "axis2"))
def diagonal_transpose(d: Any, a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Any:
    d_a = np.zeros(a.shape, d.dtype)
    k = np.arange(d.shape[-1])
    np.moveaxis(d_a, (axis1, axis2), (-2, -1))[..., k + max(-offset, 0), k + max(offset, 0)] = d
    return d_a


@composite(np.trace, static=("axis1", "axis2"))
def trace(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None) -> Any:
    return np.sum(np.diagonal(as_array(a), offset, axis1, axis2), axis=-1, dtype=dtype)


composite(np.linalg.trace)(lambda x, /, *, offset=0, dtype=None: trace(x, offset, -2, -1, dtype))
composite(np.linalg.diagonal)(lambda x, /, *, offset=0: np.diagonal(x, offset, -2, -1))


# A vector stands for the square matrix with that vector in every row.


@linear(np.tril, moves=True)
def tril_transpose(d: Any, m: Any, k: int = 0) -> Any:
    return np.tril(d, k) if m.ndim > 1 else unbroadcast(np.tril(d, k), m.shape)


@linear(np.triu, moves=True)
def triu_transpose(d: Any, m: Any, k: int = 0) -> Any:
    return np.triu(d, k) if m.ndim > 1 else unbroadcast(np.triu(d, k), m.shape)
