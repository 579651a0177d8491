"""Which eigenvalues or singular values are too close for a rule that divides by their gaps.

A quotient by a gap has a relative error of ``eps / gap``, and its derivative one of
``eps / gap**2``. The limits here are powers of ``eps`` that keep both below a millionth in double
precision. These functions run as they are, and their results are constants.
"""

from typing import Any

import numpy as np

from adcompiler_rules.decompositions import ANY_ORDER, FILLER
from adcompiler_rules.registry import constant


def precision(values: Any) -> float:
    return float(np.finfo(values.dtype).eps)


def largest(values: Any) -> Any:
    """Of sorted values."""
    return np.maximum(np.abs(values[..., :1]), np.abs(values[..., -1:]))


def is_null(values: Any) -> Any:
    return values <= precision(values) ** 0.7 * values[..., :1]


def gap_orders(first: Any, second: Any, scale: Any) -> Any:
    """How many derivatives may divide by the gap between two values."""
    eps, gaps = precision(first), np.abs(first - second)
    size = np.maximum(np.abs(first), np.abs(second))
    is_tied = gaps <= np.maximum(eps**0.6 * size, eps**0.7 * scale)
    return np.where(is_tied, 0, np.where(gaps <= eps**0.3 * size, 1, ANY_ORDER))


def lowest(orders: Any) -> Any:
    """The lowest order of each position, over a stack."""
    if orders.size == 0:
        return np.full(orders.shape[-1], ANY_ORDER)
    return np.min(orders.reshape(-1, orders.shape[-1]), axis=0)


def least(orders: Any) -> Any:
    return np.min(orders) if len(orders) else np.int64(ANY_ORDER)


def least_at_extremes(orders: Any, x: Any, extremes: Any, axis: int) -> int:
    """Of the positions along ``axis`` at which ``x`` reaches its maximum or minimum."""
    reached = np.moveaxis(x == extremes, axis, -1)
    return int(least(lowest(np.where(reached, orders, ANY_ORDER))))


def are_close(values: Any, power: float, is_singular: bool) -> bool:
    """A quick test for gaps below ``eps**power``. Below a singular value there is also zero.

    The scale is at least one, since it is the program's functions that set it and not the matrix.
    """
    if values.size == 0:
        return False
    if values.ndim == 1 and len(values) < 24:  # Python is quicker than NumPy for so few.
        numbers = values.tolist() + [0.0] * is_singular
        gap = min([abs(a - b) for a, b in zip(numbers, numbers[1:], strict=False)], default=np.inf)
        return bool(
            gap <= precision(values) ** power * max(-numbers[0], numbers[0], numbers[-1], 1)
        )
    limit = precision(values) ** power * np.maximum(np.abs(values).max(), 1)
    is_close = (np.abs(values[..., 1:] - values[..., :-1]) <= limit).any()
    return bool(is_close or (is_singular and values.min() <= limit))


def eigen_orders(values: Any) -> Any:
    """The orders of sorted eigenvalues and of their vectors."""
    orders = np.full(values.shape[-1], ANY_ORDER)
    if not are_close(values, 0.3, False):
        return orders, orders
    between = lowest(gap_orders(values[..., 1:], values[..., :-1], largest(values)))
    orders[1:] = between
    orders[:-1] = np.minimum(orders[:-1], between)
    return np.where(orders == 0, 1, ANY_ORDER), orders


def has_free_filler(count: int, like: Any) -> bool:
    """Whether columns that fill out a basis could turn. Only a single real one could not."""
    return count > 1 or np.iscomplexobj(like)


def least_in_product(orders: Any, matrix: Any, axis: int) -> Any:
    """The order, as a vector, of what a product with ``matrix`` along its ``axis`` mixes."""
    is_used = lowest(np.where(np.moveaxis(matrix, axis, -1) != 0, 0, 1)) == 0
    return np.full(1, least(np.where((orders == FILLER) & ~is_used, ANY_ORDER, orders)))


def singular_orders(a: Any, values: Any, is_full: bool) -> Any:
    """The orders of the columns of U, of the values and of the rows of V."""
    (m, n), k = a.shape[-2:], values.shape[-1]
    if not (are_close(values, 0.3, True) or (is_full and m != n)):
        return (np.full(k, ANY_ORDER),) * 3
    of_values, of_vectors = eigen_orders(values)
    null = lowest(np.where(is_null(values), 0, ANY_ORDER))
    if m != n or np.iscomplexobj(a):  # Otherwise a value passes smoothly through zero.
        of_values = np.minimum(of_values, np.where(null == 0, 1, ANY_ORDER))
    if k and (of_values.min() < ANY_ORDER or of_vectors.min() < ANY_ORDER):
        of_vectors = np.minimum(of_vectors, 1)  # The rule uses every vector for each.
    sides = []
    for length in m, n:
        orders = np.minimum(of_vectors, null) if length > k or np.iscomplexobj(a) else of_vectors
        if is_full and length > k:
            filler = int(least(orders))  # They follow the span of all the others.
            if has_free_filler(length - k, a) and least(null) > 0:
                filler = FILLER
            orders = np.concatenate([orders, np.full(length - k, filler)])
        sides.append(orders)
    return sides[0], of_values, sides[1]


constant(eigen_orders, singular_orders, is_null, are_close, least_at_extremes, least_in_product)


# Functions of a matrix


def by_position(x: Any, axes: Any, positions: Any, shape: Any) -> Any:
    """``x`` with the ``shape`` of the spectrum, and one last axis for all its others.

    ``axes`` has -1 for the spectral axis, a number for each of the stack's, and None for the rest.
    """
    x, wanted = np.asarray(x), [*range(len(shape) - 1), -1]
    for axis in wanted:
        if axis not in axes:
            x, axes = x[..., None], (*axes, axis)
    x = np.moveaxis(x, [axes.index(axis) for axis in wanted], list(range(len(shape))))
    x = x.reshape(*x.shape[: len(shape)], -1)
    placed = np.zeros((*shape, x.shape[-1]), np.result_type(x.dtype, np.float32))
    placed[..., positions, :] = x
    return placed


def is_smooth_between(jets: Any, first: Any, second: Any, values: Any) -> Any:
    """Whether the slopes at two values account for the change in a weight between them."""
    (f, slope, bend), at = jets, np.abs(values[first])[:, None]
    gaps, eps = (values[second] - values[first])[:, None], precision(values)
    error = np.abs(f[second] - f[first] - gaps * (slope[first] + slope[second]) / 2)
    sizes, slopes, bends = (np.abs(x[first]) + np.abs(x[second]) for x in (f, slope, bend))
    limit = 16 * eps * (sizes + at * (slopes + at * bends)) + eps**0.5 * np.abs(gaps) * slopes
    return np.all((error <= limit) & np.isfinite(limit), axis=-1)


def is_aligned(values: Any, used: Any, meetings: Any, diagonals: Any, weights: Any) -> bool:
    """Whether each term of a sum over the spectrum draws on a single position."""
    for first, second in meetings:
        if first.shape != second.shape or np.any(first != second):
            return False
    for matrix in diagonals:
        n = matrix.shape[-1]
        if matrix.shape[-2] != n or np.any((matrix != 0) & ~np.eye(n, dtype=bool)):
            return False
    for positions, axes, weight, *_ in weights:
        stack = [(n, axis) for n, axis in zip(weight.shape, axes, strict=True) if axis is not None]
        extents = (*values.shape[:-1], len(positions))
        if weight.size == 0 or any(n not in (1, extents[axis]) for n, axis in stack):
            return False
    return len(used) > 0 and len(np.unique(used)) == len(used)


def clusters(
    values: Any, power: float, terms: Any, factors: Any, otherwise: Any, a: Any = None
) -> Any:
    """For a sum over the spectrum: which pairs to join, whether to expand it, and its order then.

    ``terms`` has the positions summed; the pairs of positions that must agree; the matrices that
    must be diagonal; each weight, with its positions, axes and two derivatives; and whether the
    weights all multiply. ``factors`` says which of the factors it holds, and ``otherwise`` is its
    order by the rule. ``a`` is the matrix of an SVD.
    """
    (used, meetings, diagonals, weights, is_product), k = terms, values.shape[-1]
    joined = np.zeros((*values.shape, k), bool)
    if not is_aligned(values, used, meetings, diagonals, weights):
        return joined, False, int(otherwise)
    scale, size = largest(values), k
    if a is not None:  # What fills out a factor has the value zero, whether or not it is there.
        size = max([k, *(a.shape[-2:][factor] for factor in factors)])
        size = size if used.max() >= k else min(size, k + 1)
        values = np.concatenate(
            [values, np.zeros((*values.shape[:-1], size - k), values.dtype)], -1
        )
    is_used = np.zeros(values.shape, bool)
    is_used[..., used] = True
    reach = precision(values) ** power * np.maximum(scale, 1)[..., None]
    is_close = np.abs(values[..., None] - values[..., None, :]) <= reach
    *stack, i, j = np.nonzero(is_close & ~np.eye(size, dtype=bool))
    first, second = (*stack, i), (*stack, j)

    is_live, is_smooth = is_used.copy(), is_used[first] & is_used[second]
    for positions, axes, *given in weights:
        jets = [by_position(x, axes, positions, values.shape) for x in given]
        jets += [np.zeros_like(jets[0])] * (3 - len(jets))
        is_smooth &= is_smooth_between(jets, first, second, values)
        if is_product:
            is_live &= np.any((jets[0] != 0) | (jets[1] != 0) | (jets[2] != 0), axis=-1)
    joins = np.zeros(is_close.shape, bool)
    joins[(*first, j)] = is_smooth | ~(is_live[first] | is_live[second])
    joins &= np.swapaxes(joins, -1, -2).copy()

    least = 0 if factors else 1
    is_tied = gap_orders(values[first], values[second], scale[(*stack, 0 * i)]) == 0
    order = least if np.any(is_tied & ~joins[(*first, j)]) else ANY_ORDER
    joined, expands = joins[..., :k, :k], bool(joins.any())
    if a is not None:
        null = is_null(values[..., :k])
        if a.shape[-2] == a.shape[-1] and not np.iscomplexobj(a):
            null = null & (np.sum(null, axis=-1, keepdims=True) > 1)
        expands = expands or bool(null.any())
        if np.any(null & is_live[..., :k]):  # The values have a kink, and U and V are not paired.
            is_weighted = any(len(weight) > 3 for weight in weights)
            order = min(order, 0 if len(factors) > 1 else 1 if is_weighted else ANY_ORDER)
    return joined, expands, min(order, 2) if expands else order


def differentiable_to(values: Any, order: int, taken: int, trouble: str) -> None:
    """Does nothing, but tells an outer derivative how many are ``taken`` through ``values``."""
