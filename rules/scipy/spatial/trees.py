"""Distances from k-d trees. A tree finds the neighbours, whose distances are computed again."""

from typing import Any

import numpy as np
from scipy import sparse, spatial

from adcompiler_rules.containers import PASS, Tracker, follows
from adcompiler_rules.containers.storage import Array, like
from adcompiler_rules.registry import compiled_through

TREE: Any = spatial.cKDTree


def _build(function: Any, place: int) -> None:
    """SciPy keeps the very array if it need not convert or copy it, and ``data`` is then active."""

    @follows(function)
    def rule(tracker: Tracker, *args: Any, **kwargs: Any) -> Any:
        names = "data", "leafsize", "compact_nodes", "copy_data", "balanced_tree", "boxsize"
        given = dict(zip(names, args[place:], strict=False)) | kwargs
        if tracker.varies(given.get("boxsize")):
            tracker.refuse("the box of a k-d tree is differentiated", "divide the points by it")
        if not tracker.varies(given.get("data")):
            return PASS
        copy = True if given.pop("copy_data", False) else None
        data = tracker.follow(np.array, given["data"], np.float64, order="C", copy=copy)
        if data is given["data"]:
            return PASS
        return tracker.follow(function, *args[:place], **given | {"data": data})


_build(TREE, 0)
_build(TREE.__init__, 1)
compiled_through(TREE, spatial.KDTree)


def _distances(a: Array, rows: Array, b: Array, columns: Array, box: Array, p: float) -> Any:
    """Between ``a[rows]`` and ``b[columns]``. A side of the periodic box is 0 if it is open."""
    gaps = a[rows] - b[columns]
    gaps = gaps - box * np.rint(gaps / np.where(box == 0, np.inf, box))
    return np.linalg.norm(gaps, p, axis=-1)


def _between(tracker: Tracker, tree: Any, a: Array, rows: Array, columns: Array, p: float) -> Any:
    box = np.zeros(tree.m) if tree.boxsize is None else np.asarray(tree.boxsize)
    return tracker.follow(_distances, a, rows, tree.data, columns, box, float(p))


@follows(TREE.query)
def query(
    tracker: Tracker,
    tree: Any,
    x: Any,
    k: Any = 1,
    eps: Any = 0,
    p: Any = 2,
    *args: Any,
    **kwargs: Any,
) -> Any:
    if not tracker.varies(tree.data, x, p):
        return PASS
    _require_constant(tracker, p)
    distances, neighbours = TREE.query(tree, x, k, eps, p, *args, **kwargs)
    points = tracker.follow(np.reshape, tracker.follow(np.asarray, x, np.float64), (-1, tree.m))
    columns = np.ravel(neighbours)
    rows = np.repeat(np.arange(len(points)), len(columns) // max(len(points), 1))
    is_found = columns < tree.n
    found = _between(tracker, tree, points, rows, np.where(is_found, columns, 0), p)
    with np.errstate(invalid="ignore"):
        return like(
            tracker, distances, tracker.follow(np.where, is_found, found, np.inf)
        ), neighbours


@follows(TREE.sparse_distance_matrix)
def sparse_distance_matrix(
    tracker: Tracker,
    tree: Any,
    other: Any,
    max_distance: Any,
    p: Any = 2,
    output_type: str = "dok_matrix",
) -> Any:
    if not tracker.varies(tree.data, other.data, p):
        return PASS
    _require_constant(tracker, p)
    pairs = TREE.sparse_distance_matrix(tree, other, max_distance, p, "ndarray")
    rows, columns = pairs["i"].copy(), pairs["j"].copy()
    found = _between(tracker, other, tree.data, rows, columns, p)
    if output_type == "dict":
        keys = zip(rows.tolist(), columns.tolist(), strict=True)
        return dict(zip(keys, tracker.follow(np.ndarray.tolist, found), strict=True))
    if not output_type.startswith(("coo_", "dok_")):
        cause = f"sparse_distance_matrix is asked for {output_type!r}"
        tracker.refuse(cause, 'pass output_type="coo_matrix"')
    kind = sparse.coo_array if output_type.endswith("array") else sparse.coo_matrix
    matrix = tracker.follow(kind, (found, (rows, columns)), shape=(tree.n, other.n))
    return matrix if output_type.startswith("coo") else tracker.follow(matrix.todok)


def _require_constant(tracker: Tracker, p: Any) -> None:
    if tracker.varies(p):
        tracker.refuse("the norm of a k-d tree's distances is differentiated", "use cdist")
