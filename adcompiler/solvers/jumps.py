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
from adcompiler.solvers.solving import NoDerivativeError, Solve

# Gives a row of values for each point. Its second argument moves the callback, if it is nudged.
Sampler = Callable[[Array, Any], Array]

_ROUNDS = 15
# The least and the most that passes for noise, as shares of a column's size.
_ROUNDING, _NOISE = 1e-9, 1e-5
_QUARTERS = np.linspace(0, 1, 5)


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


def refusal_of(jumps: Jumps, order: int) -> NoDerivativeError:
    kind, place = "jump" if order == 1 else "jump or kink", jumps.left[0]
    return NoDerivativeError(
        f"its callback has a {kind} at {place:.6g}, which moves with a differentiated value",
        "make one call for each side of it, with that place as the limit of both, or smooth it",
    )


def find_jumps(
    sample: Sampler, left: Array, right: Array, tolerance: float
) -> tuple[Array, Array, Array]:
    """Tight brackets, and the heights between their ends. A column that is smooth has zero.

    Each round keeps the quarter whose rise is least like the others'. That excess shrinks sixteen
    times for a smooth function and four times at a kink, but not at a jump.
    """
    excess = heights = scale = None
    noise, solves = float(np.clip(10 * tolerance, _ROUNDING, _NOISE)), Solve.count
    for _ in range(_ROUNDS):
        if not len(left):
            break
        points = left[:, None] + (right - left)[:, None] * _QUARTERS
        points[:, -1] = right
        values = sample(points.ravel(), None).reshape(*points.shape, -1)
        if scale is None:
            noise = noise if Solve.count == solves else _NOISE  # Inner solvers make small jumps.
            scale = np.abs(np.nan_to_num(values)).max(axis=(0, 1))
            scale = np.maximum(scale, 1e-4 * scale.max()) + np.finfo(float).tiny
        rises = np.diff(values, axis=1)
        odd = np.abs(rises - np.median(rises.real, axis=1, keepdims=True)) / scale
        rows, best = np.arange(len(left)), odd.max(axis=2).argmax(axis=1)
        now = odd[rows, best]
        lasts = now > (noise if excess is None else np.maximum(0.5 * excess, noise))
        kept = lasts.any(axis=1)
        left, right = points[rows, best][kept], points[rows, best + 1][kept]
        excess, heights = now[kept], np.where(lasts, rises[rows, best], 0)[kept]
    return left, right, np.zeros((0, 0)) if heights is None else heights
