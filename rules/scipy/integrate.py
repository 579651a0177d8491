"""The rules of ``scipy.integrate`` whose nodes are fixed."""

from typing import Any

import numpy as np
from scipy import integrate, special

from adcompiler_rules.helpers import as_array, as_inexact, as_result
from adcompiler_rules.primitives import times, unsupported
from adcompiler_rules.registry import composite
from adcompiler_rules.scipy.support import double

composite(integrate.trapezoid)(lambda y, x=None, dx=1.0, axis=-1: np.trapezoid(y, x, dx, axis))


def samples_and_steps(y: Any, x: Any, dx: Any, axis: int) -> tuple[Any, Any]:
    """Both along the last axis."""
    y = np.moveaxis(as_array(y), axis, -1)
    if x is None:
        dx = np.moveaxis(dx, axis, -1) if np.ndim(dx) == y.ndim else dx
        return y, dx * np.ones(max(y.shape[-1] - 1, 0), np.result_type(as_inexact(y), dx))
    x = as_array(x) if np.ndim(x) == 1 else np.moveaxis(as_array(x), axis, -1)
    if x.shape[-1] != y.shape[-1] or x.ndim not in (1, y.ndim):
        raise ValueError("x must be a vector or have the rank of y, and be as long along the axis")
    return y, np.diff(x)


def accumulated(areas: Any, initial: Any, axis: int) -> Any:
    sums = np.cumsum(areas, axis=-1)
    if initial is not None:
        sums = np.concatenate([np.zeros((*sums.shape[:-1], 1), sums.dtype), sums], axis=-1)
    return np.moveaxis(sums, -1, axis)


@composite(integrate.cumulative_trapezoid)
def cumulative_trapezoid(
    y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1, initial: Any = None
) -> Any:
    y, steps = samples_and_steps(y, x, dx, axis)
    if y.shape[-1] == 0 or (initial is not None and initial != 0):
        raise ValueError("At least one point is required, and `initial` must be `None` or `0`.")
    return accumulated(steps * (y[..., 1:] + y[..., :-1]) / 2.0, initial, axis)


def ratio(a: Any, b: Any) -> Any:
    """As SciPy takes it where a node repeats."""
    return times(b != 0, a / np.where(b == 0, 1, b))


def under_parabola(near: Any, middle: Any, far: Any, step: Any, other: Any) -> Any:
    """The area over one step of the parabola through three samples. The other step lies beyond."""
    share = ratio(step, step + other)
    skew = share * ratio(step, other)
    return step / 6 * ((3 - share) * near + (3 + skew + share) * middle - skew * far)


@composite(integrate.simpson)
def simpson(y: Any, x: Any = None, *, dx: Any = 1.0, axis: int = -1) -> Any:
    y, steps = samples_and_steps(as_inexact(as_array(y)), x, dx, axis)
    if x is not None and np.iscomplexobj(steps):
        unsupported("the nodes are complex")
    count, steps = y.shape[-1], steps if x is None else double(steps)
    if count == 0:
        raise IndexError("there are no samples")
    end = count - 1 - (count - 1) % 2
    first, second = steps[..., 0:end:2], steps[..., 1:end:2]
    width = first + second
    left = y[..., 0:end:2] * (2 - ratio(second, first))
    middle = y[..., 1:end:2] * (width * ratio(width, first * second))
    right = y[..., 2 : end + 1 : 2] * (2 - ratio(first, second))
    total = np.sum(width / 6 * (left + middle + right), axis=-1)
    if count == 2:
        total = total + steps[..., 0] * (y[..., 0] + y[..., 1]) / 2
    elif count % 2 == 0:
        last = under_parabola(
            y[..., -1:], y[..., -2:-1], y[..., -3:-2], steps[..., -1:], steps[..., -2:-1]
        )
        total = total + last[..., 0]
    return as_result(total)


@composite(integrate.cumulative_simpson)
def cumulative_simpson(
    y: Any, *, x: Any = None, dx: Any = 1.0, axis: int = -1, initial: Any = None
) -> Any:
    y, steps = samples_and_steps(as_inexact(as_array(y)), x, dx, axis)
    if y.shape[-1] == 0 or (x is not None and y.shape[-1] > 2 and np.any(steps <= 0)):
        raise ValueError("At least one point is required, and x must be strictly increasing.")
    areas = steps * (y[..., 1:] + y[..., :-1]) / 2.0
    if y.shape[-1] > 2:
        left, middle, right = y[..., :-2], y[..., 1:-1], y[..., 2:]
        areas[..., 1:] = under_parabola(right, middle, left, steps[..., 1:], steps[..., :-1])
        ahead = under_parabola(left, middle, right, steps[..., :-1], steps[..., 1:])
        areas[..., :-1:2] = ahead[..., ::2]
    sums = accumulated(areas, initial, axis)
    return sums if initial is None else sums + initial


@composite(integrate.romb)
def romb(y: Any, dx: Any = 1.0, axis: int = -1) -> Any:
    y = np.moveaxis(double(as_array(y)), axis, -1)
    intervals = y.shape[-1] - 1
    if intervals < 1 or intervals & (intervals - 1):
        raise ValueError("Number of samples must be one plus a non-negative power of 2.")
    levels = int(np.rint(np.log2(intervals))) + 1
    table = np.empty((*y.shape[:-1], levels), y.dtype)
    for level in range(levels):
        stride = intervals >> level
        table[..., level] = np.trapezoid(y[..., ::stride]) * stride
    for order in range(1, levels):
        table = table[..., 1:] + np.diff(table) / (4.0**order - 1)
    return as_result(table[..., 0] * dx)


@composite(integrate.fixed_quad)
def fixed_quad(func: Any, a: Any, b: Any, args: Any = (), n: int = 5) -> Any:
    if np.isinf(a) or np.isinf(b):
        raise ValueError("Gaussian quadrature is only available for finite limits.")
    nodes, weights = special.roots_legendre(n)
    heights = func((b - a) * (nodes + 1) / 2.0 + a, *args)
    return (b - a) / 2.0 * np.sum(weights * heights, axis=-1), None
