"""Small functions that rule bodies share. The compiler inlines them along with the rule."""

from collections import deque
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from adcompiler_rules.primitives import frozen, knows_rank, select, unsupported

T = TypeVar("T")

_PLAIN = (np.ndarray, np.generic, list, tuple, deque, range, int, float, complex)

# Conversions


def as_array(a: Any) -> Any:
    """``np.asarray``, for objects that do not give NumPy's functions a meaning of their own."""
    if not isinstance(a, _PLAIN):
        unsupported("the argument is not a number, an array or a sequence of them")
    return np.asanyarray(a)


def as_operand(a: Any) -> Any:
    """What a ufunc would see: like ``as_array``, but a number stays as it is."""
    return a if isinstance(a, (np.generic, int, float, complex)) else as_array(a)


def cast(x: Any, dtype: Any) -> Any:
    """A number or array in ``dtype``, which is x itself if it has that already or none is given."""
    if dtype is None or np.result_type(x) == dtype:
        return x
    return x.astype(dtype) if isinstance(x, np.ndarray) else np.dtype(dtype).type(x)


def as_inexact(x: Any) -> Any:
    return x if np.result_type(x).kind in "fc" else cast(x, np.float64)


def as_result(a: Any) -> Any:
    """An array of rank 0 as a scalar, which is how most of NumPy returns one."""
    return a[()] if isinstance(a, np.ndarray) and knows_rank(a) and a.ndim == 0 else a


def where(condition: Any, a: Any, b: Any) -> Any:
    """``np.where``, which for numbers gives a number."""
    parts = condition, a, b
    if knows_rank(*parts) and not any([isinstance(x, np.ndarray) for x in parts]):
        dtype = np.result_type(a, b)
        return select(condition, dtype.type(a), dtype.type(b))
    return np.where(condition, a, b)


def rounded_into(x: Any, low: float, high: float) -> Any:
    """``np.clip`` for what only rounding takes out of range, which keeps its derivatives."""
    x = np.asarray(x)
    return as_result(x + frozen(np.asarray(np.clip(x, low, high) - x)))


def is_constant(x: Any) -> bool:
    """Whether the compiler knows the value of a number, so that a branch on it vanishes."""
    return False


# Memory

CHUNK = 2**15  # How many terms to compute at a time, which keeps them in the cache.


def recomputed(function: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
    """A checkpoint: reverse mode stores nothing of this call, and makes it again instead."""
    return function(*args, **kwargs)


def in_chunks(function: Any, result: Any, terms: Any) -> Any:
    """Fill ``result[rows] = function(rows)``, where each row takes ``terms`` terms to compute.

    No more than a chunk of those terms is held at a time, in either sweep.
    """
    step = max(CHUNK // max(terms, 1), 1)
    for start in range(0, len(result), step):
        rows = slice(start, start + step)
        result[rows] = recomputed(function, rows)
    return result


# Axes


def normalize_axis(axis: int, ndim: int) -> int:
    if not -ndim <= axis < ndim:
        raise np.exceptions.AxisError(axis, ndim)
    return axis % ndim


def normalize_axes(axis: Any, ndim: int) -> tuple[int, ...]:
    """An axis, a sequence of them or ``None`` for all, as a tuple of non-negative axes."""
    if axis is None:
        return tuple(range(ndim))
    axes = tuple([normalize_axis(k, ndim) for k in as_tuple(axis)])
    if any([k in axes[:place] for place, k in enumerate(axes)]):
        raise ValueError("repeated axis")
    return axes


def as_tuple(items: Any) -> tuple[Any, ...]:
    return tuple(items) if isinstance(items, (tuple, list, range)) else (items,)


def array_and_axis(a: Any, axis: int | None) -> tuple[Any, int]:
    """The array and its non-negative axis, where an axis of ``None`` means the flattened array."""
    a = as_array(a)
    return (flat(a), 0) if axis is None else (a, normalize_axis(axis, a.ndim))


def along(axis: int, item: Any) -> tuple[Any, ...]:
    """The key that applies ``item`` to one non-negative axis."""
    return (slice(None),) * axis + (item,)


def with_extent(shape: tuple[int, ...], axis: int, *extents: int) -> tuple[int, ...]:
    """``shape`` with ``extents`` in place of one non-negative axis."""
    return shape[:axis] + extents + shape[axis + 1 :]


def restore_axes(reduced: Any, axes: tuple[int, ...] | None, keepdims: bool = False) -> Any:
    """The result of a reduction over ``axes``, so that it broadcasts against the operand.

    Where the rank is not known, ``axes`` may be None for all, or may all be negative.
    """
    if keepdims or axes is None or all([0 <= k < len(axes) for k in axes]):
        return reduced
    if axes[0] < 0:
        return reduced[(..., *[None if k in axes else slice(None) for k in range(min(axes), 0)])]
    return reduced[tuple([None if k in axes else slice(None) for k in range(max(axes) + 1)])]


def size_of(extents: Any) -> Any:
    size = extents[0] if len(extents) else 1
    for extent in extents[1:]:
        size = size * extent
    return size


def flat(a: Any) -> Any:
    return a if a.ndim == 1 else np.reshape(a, (a.size,))


# Adjoints


def conj(x: Any) -> Any:
    return np.conjugate(x) if np.iscomplexobj(x) else x


def transposed(a: Any) -> Any:
    """Each matrix of a stack, transposed."""
    return np.transpose(a, (*range(a.ndim - 2), a.ndim - 1, a.ndim - 2))


def adjoint(a: Any) -> Any:
    return conj(transposed(a))


def squared_magnitude(x: Any) -> Any:
    return np.real(x) ** 2 + np.imag(x) ** 2 if np.iscomplexobj(x) else x**2
