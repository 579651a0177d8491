"""Matrix, tensor and vector products, all in terms of ``matmul``."""

from typing import Any

import numpy as np

from adcompiler_rules.helpers import (
    adjoint,
    as_array,
    as_operand,
    as_result,
    conj,
    flat,
    normalize_axes,
    size_of,
)
from adcompiler_rules.primitives import matmul_times, times, unbroadcast
from adcompiler_rules.registry import composite, vjp_rule


def as_rows(a: Any) -> Any:
    """One matrix that holds every row of a stack."""
    return a if a.ndim == 2 else np.reshape(a, (size_of(a.shape[:-1]), a.shape[-1]))


@vjp_rule(np.matmul, matmul_times)
def matmul(a: Any, b: Any, /) -> Any:
    def pullback(d: Any) -> Any:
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
