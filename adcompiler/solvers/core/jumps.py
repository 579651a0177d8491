"""Refuse a jump that moves with the active values, under an integral or in a right-hand side.

It adds a term to the derivative that no evaluation on either side of it can show. A kink does the
same to the second derivative.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import numpy as np

from adcompiler.objects.memory import Array
from adcompiler.solvers.core.solving import NoDerivativeError, Solve

# Gives a row of values for each point. Its second argument moves the callback, if it is nudged.
Sampler = Callable[[Array, Any], Array]

_ROUNDS = 10
# The least and the most that passes for noise, as shares of a column's size.
_ROUNDING, _NOISE = 1e-9, 1e-5
_EIGHTHS = np.linspace(0, 1, 9)
_CELLS, _DIFFERENCES = 24, 5


class Jumps(NamedTuple):
    """Tight brackets."""

    left: Array
    right: Array


def moving_jumps(
    nudged: Callable[[], AbstractContextManager[Any]],
    sample: Sampler,
    left: Array,
    right: Array,
    tolerance: float,
) -> Jumps | None:
    """Search these intervals, and see which of their jumps are gone after a nudge."""
    left, right, heights = find_jumps(sample, left, right, tolerance)
    if not len(left):
        return None
    with nudged() as move:
        after = sample(right, move) - sample(left, move)
    is_gone = (np.abs(after) < 0.5 * np.abs(heights)).any(axis=1)
    return Jumps(left[is_gone], right[is_gone]) if is_gone.any() else None


def refusal_of(place: float, order: int) -> NoDerivativeError:
    kind = "jump" if order == 1 else "jump or kink"
    return NoDerivativeError(
        f"its callback has a {kind} at {place:.6g}, which moves with a differentiated value",
        "make one call for each side of it, with that place as the limit of both, or smooth it",
    )


def rough_cells(sample: Sampler, edges: Array, tolerance: float) -> tuple[Array, Array]:
    """The parts of these intervals that may hold a jump, even one that curvature would hide.

    A high difference over a fine grid leaves little of what is smooth.
    """
    points = edges[:-1, None] + np.diff(edges)[:, None] * np.linspace(0, 1, _CELLS + 1)
    points[:, -1] = edges[1:]
    values = sample(points.ravel(), None).reshape(*points.shape, -1)
    sizes = np.abs(np.diff(values, _DIFFERENCES, axis=1)) / _scale_of(values)
    in_window = (sizes > _noise_at(tolerance)).any(axis=2)
    is_rough = np.zeros((len(points), _CELLS), bool)
    for offset in range(_DIFFERENCES):
        is_rough[:, offset : offset + in_window.shape[1]] |= in_window
    return points[:, :-1][is_rough], points[:, 1:][is_rough]


def _noise_at(tolerance: float) -> float:
    return min(max(10 * tolerance, _ROUNDING), _NOISE)


def _scale_of(values: Array) -> Any:
    scale = np.abs(np.nan_to_num(values)).max(axis=(0, 1))
    return np.maximum(scale, 1e-4 * scale.max()) + np.finfo(float).tiny


def find_jumps(
    sample: Sampler, left: Array, right: Array, tolerance: float
) -> tuple[Array, Array, Array]:
    """Tight brackets, and the heights between their ends. A column that is smooth has zero.

    Each round keeps the eighth whose rise is least like the others'. That excess shrinks 64 times
    for a smooth function and 8 times at a kink, but not at a jump. It may halve once, where two
    jumps part.
    """
    excess = heights = scale = None
    noise, solves = _noise_at(tolerance), Solve.count
    for _ in range(_ROUNDS):
        if not len(left):
            break
        points = left[:, None] + (right - left)[:, None] * _EIGHTHS
        points[:, -1] = right
        values = sample(points.ravel(), None).reshape(*points.shape, -1)
        if scale is None:
            noise = noise if Solve.count == solves else _NOISE  # Inner solvers make small jumps.
            scale = _scale_of(values)
        rises = np.diff(values, axis=1)
        odd = np.abs(rises - np.sort(rises.real, axis=1)[:, 3:4]) / scale
        rows, best = np.arange(len(left)), odd.max(axis=2).argmax(axis=1)
        now = odd[rows, best]
        lasts = now > (noise if excess is None else np.maximum(0.2 * excess, noise))
        kept = lasts.any(axis=1)
        left, right = points[rows, best][kept], points[rows, best + 1][kept]
        excess, heights = now[kept], np.where(lasts, rises[rows, best], 0)[kept]
    return left, right, np.zeros((0, 0)) if heights is None else heights
