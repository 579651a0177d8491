"""Matrix, tensor and vector products, all in terms of ``matmul``."""

import functools
from typing import Any

import numpy as np

from adcompiler_rules.helpers import (
    adjoint,
    as_array,
    as_operand,
    as_result,
    as_tuple,
    cast,
    conj,
    flat,
    normalize_axes,
    size_of,
)
from adcompiler_rules.numpy.shapes import at_least
from adcompiler_rules.polyfills import Use, polyfill
from adcompiler_rules.primitives import (
    knows_rank,
    matmul_left,
    matmul_right,
    matmul_times,
    times,
    unbroadcast,
    unsupported_if,
)
from adcompiler_rules.registry import composite, vjp_rule


def as_rows(a: Any) -> Any:
    """One matrix that holds every row of a stack."""
    return a if a.ndim == 2 else np.reshape(a, (size_of(a.shape[:-1]), a.shape[-1]))


@vjp_rule(np.matmul, matmul_times)
def matmul(a: Any, b: Any, /) -> Any:
    def pullback(d: Any) -> Any:
        if not knows_rank(a, b):
            return matmul_left(d, a, b), matmul_right(d, a, b)
        if a.ndim == 1 and b.ndim == 1:
            return times(d, conj(b)), times(d, conj(a))
        if b.ndim == 1:
            return times(d[..., None], conj(b)), matmul_times(flat(d), conj(as_rows(a)))
        if a.ndim == 1 and b.ndim == 2:
            return matmul_times(conj(b), d), times(conj(a)[:, None], d)
        if a.ndim == 1:
            rows = d[..., None, :]
            return unbroadcast(matmul_times(rows, adjoint(b)), a.shape), times(
                conj(a)[:, None], rows
            )
        if b.ndim == 2:
            return matmul_times(d, adjoint(b)), matmul_times(adjoint(as_rows(a)), as_rows(d))
        d_a, d_b = matmul_times(d, adjoint(b)), matmul_times(adjoint(a), d)
        return unbroadcast(d_a, a.shape), unbroadcast(d_b, b.shape)

    return np.matmul(a, b), pullback


@polyfill(np.matmul, use=Use.KEYWORDS)
def matmul_over(a: Any, b: Any, /, *, axes: Any) -> Any:
    def last(group: Any) -> tuple[int, ...]:
        return tuple(range(-len(as_tuple(group)), 0))

    product = np.moveaxis(a, axes[0], last(axes[0])) @ np.moveaxis(b, axes[1], last(axes[1]))
    return as_result(np.moveaxis(product, last(axes[2]), axes[2]))


@vjp_rule(matmul_left)
def left_cotangent(d: Any, a: Any, b: Any) -> Any:
    return matmul_left(d, a, b), lambda c: (matmul_times(c, b), None, matmul_right(d, c, b))


@vjp_rule(matmul_right)
def right_cotangent(d: Any, a: Any, b: Any) -> Any:
    return matmul_right(d, a, b), lambda c: (matmul_times(a, c), matmul_left(d, a, c), None)


@composite(np.tensordot, np.linalg.tensordot)
def tensordot(a: Any, b: Any, axes: Any = 2) -> Any:
    a, b = as_array(a), as_array(b)
    if not isinstance(axes, (tuple, list)):
        axes = (range(-axes, 0), range(axes))
    summed_a, summed_b = normalize_axes(axes[0], a.ndim), normalize_axes(axes[1], b.ndim)
    if len(summed_a) != len(summed_b):
        raise ValueError("shape-mismatch for sum")
    for i, j in zip(summed_a, summed_b, strict=True):
        if a.shape[i] != b.shape[j]:
            raise ValueError("shape-mismatch for sum")
    free_a = [k for k in range(a.ndim) if k not in summed_a]
    free_b = [k for k in range(b.ndim) if k not in summed_b]
    product = grouped(a, free_a, summed_a) @ grouped(b, summed_b, free_b)
    return np.reshape(product, (*[a.shape[k] for k in free_a], *[b.shape[k] for k in free_b]))


def grouped(a: Any, *groups: Any) -> Any:
    """``a`` with each group of axes merged into one."""
    ordered = np.transpose(a, tuple([k for group in groups for k in group]))
    if all([len(group) == 1 for group in groups]):
        return ordered
    return np.reshape(ordered, tuple([size_of([a.shape[k] for k in group]) for group in groups]))


@composite(np.dot)
def dot(a: Any, b: Any) -> Any:
    if np.ndim(a) == 0 or np.ndim(b) == 0:
        return as_array(a) * as_array(b)
    a, b = as_operand(a), as_operand(b)
    return a @ b if b.ndim <= 2 or a.ndim == 1 else tensordot(a, b, (-1, -2))


@composite(np.inner)
def inner(a: Any, b: Any, /) -> Any:
    if np.ndim(a) == 0 or np.ndim(b) <= 1:
        return dot(a, b)
    return as_result(tensordot(a, b, (-1, -1)))


@composite(np.vdot)
def vdot(a: Any, b: Any, /) -> Any:
    return conj(flat(as_array(a))) @ flat(as_array(b))


@composite(np.outer)
def outer(a: Any, b: Any) -> Any:
    return flat(as_array(a))[:, None] * flat(as_array(b))


@composite(np.linalg.outer)
def vector_outer(x1: Any, x2: Any, /) -> Any:
    if np.ndim(x1) != 1 or np.ndim(x2) != 1:
        raise ValueError("Input arrays must be one-dimensional")
    return outer(x1, x2)


composite(np.linalg.matmul)(lambda x1, x2, /: np.matmul(x1, x2))


@composite(np.vecdot, np.linalg.vecdot)
def vecdot(x1: Any, x2: Any, /, *, axis: int = -1, keepdims: bool = False) -> Any:
    a, b = np.moveaxis(x1, axis, -1), np.moveaxis(x2, axis, -1)
    if a.shape[-1] != b.shape[-1]:
        raise ValueError("vecdot: the vectors differ in length")
    y = cast(np.sum(conj(a) * b, axis=-1), np.result_type(a, b))
    return np.expand_dims(y, axis) if keepdims else y


def matvec(x1: Any, x2: Any, /) -> Any:
    return (as_array(x1)[..., :, :] @ as_array(x2)[..., :, None])[..., 0]


def vecmat(x1: Any, x2: Any, /) -> Any:
    return (conj(as_array(x1))[..., None, :] @ as_array(x2)[..., :, :])[..., 0, :]


if hasattr(np, "matvec"):  # Since NumPy 2.2.
    composite(np.matvec)(matvec)
    composite(np.vecmat)(vecmat)


@composite(np.kron)
def kron(a: Any, b: Any) -> Any:
    ndim = max(np.ndim(a), np.ndim(b))
    a, b = at_least(ndim, a), at_least(ndim, b)
    product = a[(slice(None), None) * ndim] * b[(None, slice(None)) * ndim]
    return as_result(np.reshape(product, tuple([a.shape[k] * b.shape[k] for k in range(ndim)])))


@composite(np.cross, np.linalg.cross, static=("axisa", "axisb", "axisc", "axis"))
def cross(
    a: Any, b: Any, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: Any = None
) -> Any:
    axisa, axisb, axisc = (axisa, axisb, axisc) if axis is None else (axis, axis, axis)
    a, b = np.moveaxis(a, axisa, 0), np.moveaxis(b, axisb, 0)
    unsupported_if(len(a) == 2 or len(b) == 2, "a cross product has a vector of two elements")
    if len(a) != 3 or len(b) != 3:
        raise ValueError("incompatible dimensions for cross product")
    parts = [a[i] * b[j] - a[j] * b[i] for i, j in ((1, 2), (2, 0), (0, 1))]
    return np.moveaxis(np.stack(parts, axis=-1), -1, axisc)


@composite(np.linalg.multi_dot)
def multi_dot(arrays: Any) -> Any:
    """From the right if that end is a vector, which is the cheap order; else from the left."""
    if len(arrays) < 2:
        raise ValueError("Expecting at least two arrays.")
    if np.ndim(arrays[-1]) == 1:
        return functools.reduce(lambda right, left: dot(left, right), arrays[::-1])
    return functools.reduce(dot, arrays)


@composite(np.linalg.matrix_power, static=("n",))
def matrix_power(a: Any, n: int) -> Any:
    a = as_array(a)
    if a.ndim < 2 or a.shape[-1] != a.shape[-2]:
        raise np.linalg.LinAlgError("Last 2 dimensions of the array must be square")
    if n == 0:
        return np.broadcast_to(np.eye(a.shape[-1], dtype=a.dtype), a.shape).copy()
    return by_squaring(a, n) if n > 0 else by_squaring(np.linalg.inv(a), -n)


def by_squaring(a: Any, n: int) -> Any:
    if n == 1:
        return a
    return by_squaring(a @ a, n // 2) @ a if n % 2 else by_squaring(a @ a, n // 2)
