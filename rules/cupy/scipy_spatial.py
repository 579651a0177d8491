"""Distances between all pairs. CuPy's own ``cdist`` needs a further package."""

from typing import Any

import numpy as np
from scipy.spatial import distance

from adcompiler_rules.polyfills import Use, polyfill
from adcompiler_rules.primitives import times, unsupported
from adcompiler_rules.registry import vjp_rule
from adcompiler_rules.scipy.spatial.distance import euclidean_pairs


@polyfill(euclidean_pairs, use=Use.DEVICE_RULE | Use.DEVICE)
def pair_distances(a: Any, b: Any, is_squared: bool) -> Any:
    squares = np.sum((a[:, None] - b) ** 2, axis=2)
    return squares if is_squared else np.sqrt(squares)


@vjp_rule(pair_distances, static=("is_squared",))
def pair_distances_rule(a: Any, b: Any, is_squared: bool) -> Any:
    """Sums of differences do not cancel for near pairs, so those need not be found."""
    y = pair_distances(a, b, is_squared)

    def pullback(d: Any) -> Any:
        pull = 2 * d if is_squared else times(d, 1 / np.where(y == 0, np.inf, y))
        # The two sums share no term, so each is one kernel that stores none.
        d_a = np.sum(times(pull[..., None], a[:, None] - b), axis=1)
        return d_a, np.sum(times(pull[..., None], b - a[:, None]), axis=0), None

    return y, pullback


@polyfill(distance.squareform, use=Use.DEVICE)
def squareform(X: Any, force: Any = "no", checks: Any = True) -> Any:
    """By arithmetic on positions, since CuPy finds a triangle's indices with a mask."""
    if force != "no":
        unsupported("the direction is forced")
    n = len(X) if X.ndim == 2 else int((2 * len(X)) ** 0.5) + 1
    rows, count = np.arange(n), n * (n - 1) // 2
    starts = rows * (2 * n - 1 - rows) // 2
    if X.ndim == 2:
        if X.shape[1] != n or (checks and (np.any(X != X.T) or np.any(np.diagonal(X) != 0))):
            raise ValueError("a distance matrix must be symmetric, with zeros on its diagonal")
        above = np.searchsorted(starts, np.arange(count), side="right") - 1
        return X[above, np.arange(count) - starts[above] + above + 1]
    if len(X) != count:
        raise ValueError("the length of the vector is not the number of pairs of any set")
    low, high = np.minimum(rows[:, None], rows), np.maximum(rows[:, None], rows)
    padded = np.concatenate([X, np.zeros(1, X.dtype)])
    return padded[np.where(low == high, count, starts[low] + high - low - 1)]
