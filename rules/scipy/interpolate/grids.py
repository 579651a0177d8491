"""Interpolation on rectangular grids, as products of splines in each coordinate."""

from typing import Any

import numpy as np
from scipy import interpolate

from adcompiler_rules.containers import Tracker, container_composite, follows
from adcompiler_rules.primitives import unsupported
from adcompiler_rules.scipy.interpolate.bsplines import basis
from adcompiler_rules.scipy.interpolate.fitting import (
    coefficients,
    default_knots,
    require_interpolation,
)
from adcompiler_rules.scipy.interpolate.shared import column, refill, stored
from adcompiler_rules.scipy.support import arguments

Grid, Rectangle = interpolate.RegularGridInterpolator, interpolate.RectBivariateSpline


def contracted(c: Any, factors: list[tuple[Any, Any]]) -> Any:
    """Each factor has the indices and the weights for one axis of c, one point a column."""
    count = len(factors)
    indices = [factors[j][0][(slice(None), *[None] * (count - 1 - j))] for j in range(count)]
    terms = c[tuple(indices)]
    for j in range(count):
        weights = factors[j][1][(slice(None), *[None] * (count - 1 - j))]
        terms = np.sum(terms * column(weights, c.ndim - count), axis=0)
    return terms


# RegularGridInterpolator


def linear_factor(grid: Any, x: Any) -> tuple[Any, Any]:
    low = np.searchsorted(grid[1:-1], x, side="right")
    high = np.minimum(low + 1, len(grid) - 1)
    share = (x - grid[low]) / (grid[high] - grid[low]) if len(grid) > 1 else np.zeros(len(x))
    return np.stack([low, high]), np.stack([1 - share, share])


def nearest_factor(grid: Any, x: Any) -> tuple[Any, Any]:
    indices, weights = linear_factor(grid, x)
    nearest = np.where(weights[1] <= 0.5, indices[0], indices[1])
    return nearest[None], np.ones((1, len(x))) + 0.0 * np.sign(x)


def coordinates(xi: Any, count: int) -> Any:
    """The points, with their coordinates on the last axis."""
    xi = xi[0] if isinstance(xi, tuple) and len(xi) == 1 else xi
    if isinstance(xi, tuple):
        return np.stack(np.broadcast_arrays(*[np.asarray(x, np.float64) for x in xi]), axis=-1)
    points = np.asarray(xi, np.float64)
    return np.reshape(points, (-1, count)) if points.ndim == 1 else points


@container_composite(Grid.__call__)
def call(self: Any, xi: Any, method: Any = None, *, nu: Any = None) -> Any:
    grid, values = stored(self, "grid"), stored(self, "values")
    count, method = len(grid), self.method if method is None else method
    points = coordinates(xi, count)
    if points.shape[-1] != count:
        raise ValueError("The sample points xi do not have the dimension of the grid")
    columns = np.reshape(points, (-1, count)).T
    is_outside = np.zeros(columns.shape[1], bool)
    for j in range(count):
        is_outside |= (columns[j] < grid[j][0]) | (columns[j] > grid[j][-1])
    if self.bounds_error and (np.any(is_outside) or np.any(np.isnan(columns))):
        raise ValueError("One of the requested xi is out of bounds")
    if method in ("linear", "nearest") and nu is None:
        factor = linear_factor if method == "linear" else nearest_factor
        factors = [factor(np.asarray(grid[j], np.float64), columns[j]) for j in range(count)]
        result = contracted(values, factors)
        result = result.astype(values.dtype) if method == "nearest" else result
    elif method == self.method and getattr(self, "_spline", None) is not None:
        result = call_product(self._spline, columns.T, nu=nu)
    else:
        unsupported("this method of RegularGridInterpolator has no rule")
    if not self.bounds_error and self.fill_value is not None:
        result = np.where(column(is_outside, result.ndim - 1), self.fill_value, result)
    return np.reshape(result, points.shape[:-1] + values.shape[count:])


@follows(Grid.__init__)
def initialize(
    tracker: Tracker, self: Any, points: Any, values: Any, *args: Any, **kwargs: Any
) -> None:
    if not tracker.varies(values, points):
        return Grid.__init__(self, points, values, *args, **kwargs)
    points = [tracker.follow(np.asarray, axis) for axis in points]
    values = tracker.follow(np.asarray, values)
    Grid.__init__(self, points, values, *args, **kwargs)
    if getattr(self, "_spline", None) is not None:
        cause = "RegularGridInterpolator finds the coefficients of this method by iteration"
        tracker.refuse(cause, 'use method="linear", or RectBivariateSpline')
    for axis, (given, kept) in enumerate(zip(points, stored(self, "grid"), strict=True)):
        is_descending = given[0] > given[-1]
        refill(tracker, kept, given[::-1] if is_descending else given)
        values = np.flip(values, axis) if is_descending else values
    refill(tracker, stored(self, "values"), values)


@container_composite(interpolate.NdBSpline.__call__)
def call_product(self: Any, xi: Any, *, nu: Any = None, extrapolate: Any = None) -> Any:
    if not (self.extrapolate if extrapolate is None else extrapolate):
        unsupported("NdBSpline is supported only with extrapolate=True")
    knots, degrees, c, points = self.t, self.k, stored(self, "c"), np.asarray(xi, np.float64)
    count = len(knots)
    columns = np.reshape(points, (-1, points.shape[-1])).T
    if len(columns) != count:
        raise ValueError("The sample points xi do not have the dimension of the spline")
    factors = [
        basis(knots[j], degrees[j], columns[j], 0 if nu is None else nu[j]) for j in range(count)
    ]
    return np.reshape(contracted(c, factors), points.shape[:-1] + c.shape[count:])


# Splines of two variables


@follows(Rectangle.__init__)
def initialize_rectangle(tracker: Tracker, self: Any, *args: Any, **kwargs: Any) -> None:
    Rectangle.__init__(self, *args, **kwargs)
    if not tracker.varies(*args, *kwargs.values()):
        return
    given = arguments(Rectangle.__init__, self, *args, **kwargs)
    require_interpolation(tracker, given["s"], *given["bbox"])
    x, y, c = (tracker.follow(np.asarray, given[name], np.float64) for name in "xyz")
    for axis, k, kept in zip((x, y), self.degrees, self.tck, strict=False):
        points = tracker.follow(np.ravel, axis)
        t = tracker.follow(default_knots, points, k)
        refill(tracker, kept, t)
        c = coefficients(tracker, t, k, points, c).T
    refill(tracker, self.tck[2], tracker.follow(np.ravel, c))


def _clamped_basis(t: Any, k: Any, x: Any, order: Any) -> tuple[Any, Any]:
    if order and not 0 < order < k:
        raise ValueError("the order of the derivative must be below the degree")
    return basis(t, k, np.clip(np.reshape(x, (-1,)), t[k], t[-k - 1]), order)


@container_composite(Rectangle.__call__)
def call_surface(self: Any, x: Any, y: Any, dx: int = 0, dy: int = 0, grid: bool = True) -> Any:
    (tx, ty, c), (kx, ky) = self.tck[:3], self.degrees
    c = np.reshape(c, (len(tx) - kx - 1, len(ty) - ky - 1))
    x, y = np.asarray(x, np.float64), np.asarray(y, np.float64)
    if not grid:
        x, y = np.broadcast_arrays(x, y)
    factors = [_clamped_basis(tx, kx, x, dx), _clamped_basis(ty, ky, y, dy)]
    if not grid:
        return np.reshape(contracted(c, factors), x.shape)
    if np.any(np.diff(np.ravel(x)) < 0) or np.any(np.diff(np.ravel(y)) < 0):
        raise ValueError("x and y must be increasing when `grid` is True")
    return contracted(contracted(c.T, factors[1:]).T, factors[:1])


@follows(interpolate.interpn)
def interpn(tracker: Tracker, *args: Any, **kwargs: Any) -> Any:
    if not tracker.varies(*args, *kwargs.values()):
        return interpolate.interpn(*args, **kwargs)
    given = arguments(interpolate.interpn, *args, **kwargs)
    if given["method"] == "splinef2d":
        tracker.refuse("this method of interpn has no rule", "use RectBivariateSpline")
    xi = given.pop("xi")
    return tracker.follow(tracker.follow(Grid, **given), xi)
