"""Arrays built from a few numbers, and the diagonals and triangles of matrices."""

from typing import Any

import numpy as np

from adcompiler_rules.helpers import as_array, as_inexact, as_operand, cast, flat
from adcompiler_rules.primitives import unbroadcast, unsupported
from adcompiler_rules.registry import composite, linear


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


@composite(np.logspace)
def logspace(start: Any, stop: Any, num: int = 50, endpoint: bool = True, base: Any = 10.0) -> Any:
    if np.ndim(base) > 0:
        unsupported("the base is an array")
    return np.power(base, linspace(start, stop, num, endpoint))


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


@linear(np.diagonal, may_alias=True, static=("axis1", "axis2"))
def diagonal_transpose(d: Any, a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Any:
    d_a = np.zeros(a.shape, d.dtype)
    k = np.arange(d.shape[-1])
    np.moveaxis(d_a, (axis1, axis2), (-2, -1))[..., k + max(-offset, 0), k + max(offset, 0)] = d
    return d_a


@composite(np.trace, static=("axis1", "axis2"))
def trace(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Any:
    return np.sum(np.diagonal(as_array(a), offset, axis1, axis2), axis=-1)


composite(np.linalg.trace)(lambda x, /, *, offset=0: trace(x, offset, -2, -1))
composite(np.linalg.diagonal)(lambda x, /, *, offset=0: np.diagonal(x, offset, -2, -1))


# A vector stands for the square matrix with that vector in every row.


@linear(np.tril)
def tril_transpose(d: Any, m: Any, k: int = 0) -> Any:
    return np.tril(d, k) if m.ndim > 1 else unbroadcast(np.tril(d, k), m.shape)


@linear(np.triu)
def triu_transpose(d: Any, m: Any, k: int = 0) -> Any:
    return np.triu(d, k) if m.ndim > 1 else unbroadcast(np.triu(d, k), m.shape)
