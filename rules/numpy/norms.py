"""Norms of vectors and matrices. At zero an infinite slope meets a zero, which gives zero."""

from typing import Any

import numpy as np

from adcompiler_rules.helpers import (
    as_array,
    as_inexact,
    cast,
    flat,
    normalize_axes,
    squared_magnitude,
)
from adcompiler_rules.numpy.reductions import max_or_zero
from adcompiler_rules.registry import composite


def euclidean(x: Any, axes: Any, keepdims: bool) -> Any:
    if len(axes) == x.ndim == 1 and not keepdims and not np.iscomplexobj(x):
        return np.sqrt(x @ x)
    return np.sqrt(np.sum(squared_magnitude(x), axis=axes, keepdims=keepdims))


@composite(np.linalg.vector_norm, static=("axis", "ord"))
def vector_norm(x: Any, /, *, axis: Any = None, keepdims: bool = False, ord: Any = 2) -> Any:
    x = as_inexact(as_array(x))
    axes = normalize_axes(axis, x.ndim)
    if isinstance(ord, str):
        raise ValueError(f"Invalid norm order '{ord}' for vectors")
    if ord is None or ord == 2:
        return euclidean(x, axes, keepdims)
    if abs(ord) == np.inf:
        return (max_or_zero if ord > 0 else np.min)(np.abs(x), axis=axes, keepdims=keepdims)
    if ord == 0:
        return cast(np.sum(x != 0, axis=axes, keepdims=keepdims), np.result_type(np.abs(x)))
    return np.sum(np.abs(x) ** ord, axis=axes, keepdims=keepdims) ** (1 / ord)


@composite(np.linalg.matrix_norm, static=("ord",))
def matrix_norm(x: Any, /, *, keepdims: bool = False, ord: Any = "fro") -> Any:
    return norm(x, ord, (-2, -1), keepdims)


def induced_or_nuclear(x: Any, ord: Any) -> Any:
    """A norm over the last two axes."""
    if ord == "nuc":
        return np.sum(np.linalg.svdvals(x), axis=-1)
    if ord not in (1, -1, 2, -2, np.inf, -np.inf):
        raise ValueError("Invalid norm order for matrices.")
    sizes = (
        np.linalg.svdvals(x) if abs(ord) == 2 else np.sum(np.abs(x), -2 if abs(ord) == 1 else -1)
    )
    return (max_or_zero if ord > 0 else np.min)(sizes, axis=-1, keepdims=False)


@composite(np.linalg.norm, static=("ord", "axis"))
def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    x = as_inexact(as_array(x))
    axes = normalize_axes(axis, x.ndim)
    if ord is None and axis is None:
        return euclidean(x, axes, keepdims) if x.ndim else euclidean(flat(x), (0,), False)
    if len(axes) == 1:
        return vector_norm(x, axis=axes, keepdims=keepdims, ord=ord)
    if len(axes) != 2:
        raise ValueError("Improper number of dimensions to norm.")
    if ord in (None, "fro", "f"):
        return euclidean(x, axes, keepdims)
    result = induced_or_nuclear(np.moveaxis(x, axes, (-2, -1)), ord)
    return np.expand_dims(result, axes) if keepdims else result
