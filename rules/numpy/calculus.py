"""Interpolation, quadrature, difference quotients and convolution."""

import math
from typing import Any

import numpy as np

from adcompiler_rules.helpers import (
    along,
    as_array,
    as_inexact,
    as_operand,
    as_result,
    cast,
    conj,
    normalize_axes,
    normalize_axis,
    where,
)
from adcompiler_rules.primitives import convolve_times
from adcompiler_rules.registry import composite, vjp_rule


@composite(np.interp)
def interp(
    x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None, period: Any = None
) -> Any:
    """At a knot the slope is that of the piece to its right, or if that has none, to its left."""
    x, xp, fp = cast(as_operand(x), np.float64), cast(as_array(xp), np.float64), as_array(fp)
    fp = cast(fp, np.result_type(fp, np.float64))
    if xp.ndim != 1 or xp.shape != fp.shape or len(xp) == 0:
        raise ValueError("xp and fp must be vectors of one length, which is not zero")
    if period is not None:
        if period == 0:
            raise ValueError("period must be a non-zero value")
        period, order = abs(period), np.argsort(xp % abs(period))
        xp, fp = xp[order] % period, fp[order]
        xp = np.concatenate([xp[-1:] - period, xp, xp[:1] + period])
        return interp(x % period, xp, np.concatenate([fp[-1:], fp, fp[:1]]))
    if isinstance(x, float) and not np.iscomplexobj(fp):
        return as_result(_interp_number(x, xp, fp, left, right))
    after = np.searchsorted(xp, x, "right")
    i, j = np.maximum(after - 1, 0), np.minimum(after, len(xp) - 1)
    is_knot = x == xp[i]
    j = where(is_knot & ((i == j) | ~np.isfinite(fp[j])), np.maximum(i - 1, 0), j)
    i = where(~is_knot & np.isinf(xp[i]), j, i)
    start, stop, near, far = xp[i], xp[j], fp[i], fp[j]
    # Whatever is not a finite line is masked before any arithmetic, which would warn.
    is_line = (start != stop) & np.isfinite(start) & np.isfinite(near) & np.isfinite(far)
    origin = where(is_line, start, 0)
    rise = where(is_line, far, 0) - where(is_line, near, 0)
    line = rise / (where(is_line, stop, 1) - origin) * (where(is_line, x, 0) - origin)
    y = where(x == x, near + where(is_line | is_knot | (i == j), line, far), x)
    y = y if left is None else where(x < xp[0], left, y)
    return as_result(y if right is None else where(x > xp[-1], right, y))


def _interp_number(x: Any, xp: Any, fp: Any, left: Any, right: Any) -> Any:
    """The same with branches, which for one number cost a fraction of the masks."""
    after = int(np.searchsorted(xp, x, "right"))
    i, j = max(after - 1, 0), min(after, len(xp) - 1)
    is_knot = x == xp[i]
    if is_knot and (i == j or not math.isfinite(fp[j])):
        j = max(i - 1, 0)
    elif not is_knot and math.isinf(xp[i]):
        i = j
    start, stop, y, far = xp[i], xp[j], fp[i], fp[j]
    if x != x:
        y = x
    elif start != stop and math.isfinite(start) and math.isfinite(y) and math.isfinite(far):
        y = y + (far - y) / (stop - start) * (x - start)
    elif not (is_knot or i == j):
        y = y + far
    if left is not None and x < xp[0]:
        y = np.float64(left)
    if right is not None and x > xp[-1]:
        y = np.float64(right)
    return y


def spread_along(steps: Any, axis: int, ndim: int) -> Any:
    """A vector, so that it broadcasts along one axis."""
    return steps[(slice(None),) + (None,) * (ndim - axis - 1)]


@composite(np.trapezoid)
def trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Any:
    y = as_array(y)
    k = normalize_axis(axis, y.ndim)
    if x is not None:
        dx = spread_along(np.diff(x), k, y.ndim) if np.ndim(x) == 1 else np.diff(x, axis=axis)
    return np.sum(dx * (y[along(k, slice(1, None))] + y[along(k, slice(-1))]) / 2.0, axis=axis)


def slopes_along(f: Any, spacing: Any, axis: int, edge_order: int) -> Any:
    if f.shape[axis] <= edge_order:
        raise ValueError("a numerical gradient needs more elements than the order at its edges")
    before, after = along(axis, slice(-1)), along(axis, slice(1, None))
    head, tail = along(axis, slice(1)), along(axis, slice(-1, None))
    if np.ndim(spacing) == 0:
        chords = np.diff(f, axis=axis) / spacing
        inner = (chords[before] + chords[after]) / 2
    else:
        if np.shape(spacing) != (f.shape[axis],):
            raise ValueError("distances must match the length of the corresponding dimension")
        steps = np.diff(as_inexact(as_array(spacing)))
        chords = np.diff(f, axis=axis) / spread_along(steps, axis, f.ndim)
        weight = spread_along(steps[1:] / (steps[:-1] + steps[1:]), axis, f.ndim)
        inner = weight * chords[before] + (1 - weight) * chords[after]
    first, last = chords[head], chords[tail]
    if edge_order != 1:  # A chord of a parabola has the mean of the slopes at its ends.
        first, last = 2 * first - inner[head], 2 * last - inner[tail]
    return cast(np.concatenate([first, inner, last], axis=axis), f.dtype)


@composite(np.gradient, static=("axis", "edge_order"))
def gradient(f: Any, *spacings: Any, axis: Any = None, edge_order: int = 1) -> Any:
    f = as_inexact(as_array(f))
    axes = normalize_axes(axis, f.ndim)
    if edge_order > 2:
        raise ValueError("'edge_order' greater than 2 not supported")
    if len(spacings) == 0 or (len(spacings) == 1 and np.ndim(spacings[0]) == 0):
        spacings = (spacings or (1.0,)) * len(axes)
    if len(spacings) != len(axes):
        raise TypeError("invalid number of arguments")
    slopes = [slopes_along(f, spacings[k], axes[k], edge_order) for k in range(len(axes))]
    return slopes[0] if len(axes) == 1 else tuple(slopes)


@vjp_rule(np.convolve, convolve_times)
def convolve(a: Any, v: Any, mode: Any = "full") -> Any:
    def pullback(d: Any) -> Any:
        first, second = np.atleast_1d(a, v)
        # Every mode keeps the middle of the full convolution.
        dropped = len(first) + len(second) - 1 - len(d)
        full = d if mode == "full" else np.pad(d, (dropped // 2, dropped - dropped // 2))
        d_a = convolve_times(full, conj(second)[::-1], "valid")
        d_v = convolve_times(full, conj(first)[::-1], "valid")
        return d_a if np.ndim(a) else d_a[0], d_v if np.ndim(v) else d_v[0], None

    return np.convolve(a, v, mode), pullback


@composite(np.correlate)
def correlate(a: Any, v: Any, mode: Any = "valid") -> Any:
    a, v = as_array(a), conj(as_array(v))
    if len(a) >= len(v):
        return np.convolve(a, v[::-1], mode)
    return np.convolve(v, a[::-1], mode)[::-1].copy()  # This decides the middle of an even length.
