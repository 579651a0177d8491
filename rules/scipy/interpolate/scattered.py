"""``griddata`` and its interpolants. SciPy finds the simplex or the point that each query uses."""

import inspect
from typing import Any

import numpy as np
from scipy import interpolate, spatial

from adcompiler_rules.containers import PASS, Tracker, follows
from adcompiler_rules.containers.storage import Array, like
from adcompiler_rules.scipy.interpolate.shared import column
from adcompiler_rules.scipy.spatial.hulls import Facets

LINEAR: Any = interpolate.LinearNDInterpolator
NEAREST: Any = interpolate.NearestNDInterpolator


class Interpolant:
    """Stands for one of SciPy's that is built on active data, and has only its call."""

    def __init__(self, own: Any, points: Any, values: Array, fill: Any) -> None:
        self._own, self._points, self.values, self.fill_value = own, points, values, fill

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._own(*args, **kwargs)


def coordinates(points: Any, size: int | None = None) -> Array:
    """Points with a last axis of coordinates, from an array or from a tuple of coordinates."""
    if isinstance(points, tuple) and len(points) == 1:
        points = points[0]
    if isinstance(points, tuple):
        return np.stack(np.broadcast_arrays(*[np.asarray(x, float) for x in points]), axis=-1)
    array = np.asarray(points, float)
    return np.reshape(array, (-1, size or 1)) if array.ndim == 1 else array


def _barycentric(corners: Array, points: Array, values: Array, x: Array) -> Any:
    origin = points[corners[:, 0]]
    edges = points[corners[:, 1:]] - origin[:, None]
    shares = np.linalg.solve(edges.mT, (x - origin)[..., None])[..., 0]
    rises = values[corners[:, 1:]] - values[corners[:, :1]]
    return values[corners[:, 0]] + np.sum(column(shares, values.ndim - 1) * rises, axis=1)


def _filled(inside: Array, found: Array, count: int, fill: Any) -> Any:
    result = np.zeros((count, *found.shape[1:]), np.result_type(found, fill)) + fill
    result[inside] = found
    return result


def _linear(tracker: Tracker, own: Any, points: Any, values: Any, fill: Any, args: Any) -> Any:
    follow, size = tracker.follow, own.points.shape[1]
    result, x = own(*args), follow(np.reshape, follow(coordinates, args, size), (-1, size))
    simplices = own.tri.find_simplex(x if own.scale is None else (x - own.offset) / own.scale)
    inside = np.flatnonzero(simplices >= 0)
    x = follow(np.take, x, inside, 0)
    found = follow(_barycentric, own.tri.simplices[simplices[inside]], points, values, x)
    return like(tracker, result, follow(_filled, inside, found, len(simplices), fill), values)


def _nearest(tracker: Tracker, own: Any, values: Any, args: Any, kwargs: Any) -> Any:
    """``own`` interpolates the numbers of the points."""
    places = own(*args, **kwargs)
    found = tracker.follow(np.take, values, np.nan_to_num(places).astype(np.intp), 0)
    return tracker.follow(np.where, column(np.isnan(places), values.ndim - 1), np.nan, found)


def _as_values(tracker: Tracker, values: Any) -> Array:
    values = tracker.follow(np.asarray, values)
    converted: Array = tracker.follow(np.array, values, np.result_type(values, float))
    return converted


@follows(LINEAR)
def build_linear(
    tracker: Tracker, points: Any, values: Any, fill_value: Any = np.nan, rescale: Any = False
) -> Any:
    if not tracker.varies(points, values, fill_value):
        return PASS
    is_triangulated = isinstance(points, (Facets, spatial.Delaunay))
    places = points.points if is_triangulated else tracker.follow(coordinates, points)
    places, values = tracker.follow(np.array, places), _as_values(tracker, values)
    constant = getattr(points, "_own", points) if is_triangulated else places.copy()
    own = LINEAR(constant, values.copy(), np.array(fill_value)[()], rescale)
    return Interpolant(own, places, values, fill_value)


@follows(NEAREST)
def build_nearest(tracker: Tracker, x: Any, y: Any, *args: Any, **kwargs: Any) -> Any:
    if not tracker.varies(x, y):
        return PASS
    values = _as_values(tracker, y)
    own = NEAREST(tracker.follow(coordinates, x).copy(), np.arange(len(values)), *args, **kwargs)
    return Interpolant(own, None, values, np.nan)


@follows(Interpolant.__call__)
def call(tracker: Tracker, self: Interpolant, *args: Any, **kwargs: Any) -> Any:
    if isinstance(self._own, NEAREST):
        return _nearest(tracker, self._own, self.values, args, kwargs)
    return _linear(tracker, self._own, self._points, self.values, self.fill_value, args)


@follows(inspect.getattr_static(LINEAR, "__call__"))
def call_constant(tracker: Tracker, self: Any, *args: Any) -> Any:
    if type(self) is not LINEAR or not tracker.varies(*args):
        return PASS
    points = self.points if self.scale is None else self.points * self.scale + self.offset
    values = self.values.reshape(len(points), *self.values_shape)
    return _linear(tracker, self, points, values, self.fill_value, args)


@follows(NEAREST.__call__)
def call_nearest(tracker: Tracker, self: Any, *args: Any, **kwargs: Any) -> Any:
    """It is constant between its jumps."""
    return PASS if tracker.varies(self) else self(*args, **kwargs)


@follows(interpolate.griddata)
def griddata(
    tracker: Tracker,
    points: Any,
    values: Any,
    xi: Any,
    method: str = "linear",
    fill_value: Any = np.nan,
    rescale: Any = False,
) -> Any:
    if not tracker.varies(points, values, xi, fill_value):
        return PASS
    follow = tracker.follow
    points = follow(coordinates, points)
    if points.shape[-1] == 1:
        fill = "extrapolate" if method == "nearest" else fill_value
        line = follow(interpolate.interp1d, points[:, 0], values, method, 0, True, False, fill)
        return follow(line, *xi if isinstance(xi, tuple) else (xi,))
    if method == "nearest":
        return follow(follow(NEAREST, points, values, rescale), xi)
    if method != "linear":
        cause = f"griddata has no derivative rule for the method {method!r}"
        tracker.refuse(cause, 'use method="linear", or RBFInterpolator')
    return follow(follow(LINEAR, points, values, fill_value, rescale), xi)
