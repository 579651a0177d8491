"""``ConvexHull`` and ``Delaunay``. Qhull finds the facets, whose measures are computed again."""

import math
from typing import Any

import numpy as np
from scipy import spatial

from adcompiler_rules.containers import PASS, Tracker, follows
from adcompiler_rules.containers.storage import Array, like
from adcompiler_rules.primitives import frozen, unsupported
from adcompiler_rules.registry import compiled_through

_COMBINATORIAL = """simplices vertices neighbors coplanar good nsimplex ndim npoints convex_hull
    vertex_to_simplex vertex_neighbor_vertices furthest_site""".split()


def _facets(points: Array, simplices: Array, planes: Array) -> tuple[Array, Any, Any]:
    """The planes, the area and the volume, from Qhull's ``planes`` for the same points.

    A facet's edges and Qhull's normal make a matrix, whose cofactors in that last row are a normal
    of the moving facet with the length of its area. They depend on nothing else in that row.
    """
    corners, size = points[simplices], points.shape[1]
    frames = np.concatenate([corners[:, 1:] - corners[:, :1], planes[:, None, :-1]], axis=1)
    volumes = np.linalg.det(frames)
    is_flat = np.abs(volumes) <= 1e-13 * np.max(np.abs(volumes))  # Qhull leaves such slivers.
    frames = np.where(is_flat[:, None, None], np.eye(size), frames)
    normals = np.where(is_flat[:, None], planes[:, :-1], np.linalg.inv(frames)[:, :, -1])
    lengths = np.linalg.norm(normals, axis=1)
    areas = np.where(is_flat, 0.0, np.abs(volumes) * lengths) / math.factorial(size - 1)
    normals = normals / lengths[:, None]
    offsets = np.sum(normals * corners[:, 0], axis=1)
    heights = offsets - normals @ frozen(np.mean(points, axis=0))
    equations = np.concatenate([normals, -offsets[:, None]], axis=1)
    return equations, np.sum(areas), areas @ heights / size


def _points(tracker: Tracker, name: str, points: Any, *options: Any) -> Array:
    if any(options):
        tracker.refuse(f"{name} is incremental or has options", "call it with the points alone")
    converted: Array = tracker.follow(np.array, points, np.float64, order="C")
    return converted


@follows(spatial.ConvexHull)
def convex_hull(
    tracker: Tracker, points: Any, incremental: Any = False, qhull_options: Any = None
) -> Any:
    if not tracker.varies(points):
        return PASS
    points = _points(tracker, "ConvexHull", points, incremental, qhull_options)
    hull = spatial.ConvexHull(points.copy())
    found = tracker.follow(_facets, points, hull.simplices, hull.equations.copy())
    measures = dict(zip(("equations", "area", "volume"), found, strict=True))
    measures |= {"min_bound": tracker.follow(np.min, points, 0)}
    measures |= {"max_bound": tracker.follow(np.max, points, 0)}
    measures = {name: like(tracker, getattr(hull, name), x) for name, x in measures.items()}
    return Facets(hull, points=points, **measures)


@follows(spatial.Delaunay)
def delaunay(tracker: Tracker, points: Any, *args: Any, **kwargs: Any) -> Any:
    if not tracker.varies(points):
        return PASS
    points = _points(tracker, "Delaunay", points, *args, *kwargs.values())
    return Facets(spatial.Delaunay(points.copy()), points=points)


class Facets:
    """Stands for Qhull's result for active points. It has the integers of that, and measures."""

    def __init__(self, own: Any, **measures: Any) -> None:
        vars(self).update(measures, _own=own)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name not in _COMBINATORIAL:
            unsupported(f"{name} of Qhull's result has no derivative rule")
        return getattr(self._own, name)

    def find_simplex(self, xi: Any, *args: Any, **kwargs: Any) -> Any:
        return self._own.find_simplex(frozen(np.asarray(xi)), *args, **kwargs)


compiled_through(spatial.ConvexHull)
