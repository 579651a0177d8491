"""Trees, hulls, scattered data and fitted rotations."""

import numpy as np
import pytest
from container_checks import check, compiled, split
from scipy import interpolate, ndimage, spatial
from scipy.spatial.transform import Rotation

import adcompiler as ad

_rng = np.random.default_rng(0)
X, Q, V = _rng.uniform(0, 1, (10, 3)), _rng.uniform(0.3, 0.7, (4, 3)), _rng.normal(size=10)
NAMES = (
    vars(interpolate) | vars(spatial) | dict(np=np, ndimage=ndimage, Rotation=Rotation, X=X, V=V)
)

# The first of each line is quick enough for every run.
EXPRESSIONS = """
KDTree(x[:, :2]).query(q[:, :2], 2)[0]; cKDTree(X).query(q[0])[0]; cKDTree(x).data
np.minimum(cKDTree(x, boxsize=1).query(q / 4, 3, distance_upper_bound=0.4)[0], 1)
ConvexHull(x).volume; ConvexHull(x[:, :2]).area; x[ConvexHull(x[:, :2]).vertices]
griddata(x[:, :2], v, q[:, :2]); griddata(x, v, q, "nearest")
RBFInterpolator(x, v)(q); RBFInterpolator(X, V, kernel="quintic")(q)
"""
MORE = """
KDTree(x).sparse_distance_matrix(KDTree(q), 0.5).toarray(); ConvexHull(x).equations.sum(0)
cKDTree(x, copy_data=True).sparse_distance_matrix(cKDTree(q), 0.7, 1, "coo_matrix").sum()
x[Delaunay(x[:, :2]).simplices].sum((0, 1)); KDTree([*x]).query(x, [2])[0]
griddata((x[:, 0], 9 * x[:, 1]), x * 1j, (q[:, :1], [4.0, 20.0]), fill_value=v[0], rescale=True)
LinearNDInterpolator(X, V, 0.0)(q); LinearNDInterpolator(Delaunay(x[:, :2]), v)(q[0, 0], q[0, 1])
griddata(x[:, 0], v, q[:, 0], "cubic")
NearestNDInterpolator(X, V)(q) * v[0]; RBFInterpolator(x, x**2, 6, v**2, "linear")(q)
RBFInterpolator(x, v, kernel="gaussian", epsilon=2 + q[0, 0], degree=-1)(q)
Rotation.from_rotvec(x).mean().as_quat(); Rotation.from_rotvec(x[:2]).mean(v[:2] ** 2).as_rotvec()
Rotation.align_vectors(x, X[::-1], v**2)[1]; Rotation.align_vectors(q[:3], np.eye(3))[0].as_quat()
Rotation.align_vectors(x, X[::-1], return_sensitivity=True)[2]
Rotation.align_vectors(q[0], x[0])[0].as_quat(); (Rotation.from_rotvec(4 * x) ** -1).as_quat()
Rotation.align_vectors(q, x[:4], [1, np.inf, 2, 3])[0].as_quat()
"""
QUICK = [line.split(";")[0] for line in EXPRESSIONS.strip().splitlines()]
CASES = [
    pytest.param(x, marks=[] if x in QUICK else pytest.mark.slow) for x in split(EXPRESSIONS + MORE)
]


@pytest.mark.parametrize("expression", CASES)
def test_expression(expression, tmp_path):
    if "Rotation" in expression:
        pytest.importorskip("scipy", "1.17")
    source = f"def f(x, q, v):\n    return weighted({expression})\n"
    check(compiled(source, NAMES, tmp_path), X, Q, V, step=1e-5)


@pytest.mark.slow
def test_a_hull_has_second_derivatives():
    check(lambda x: spatial.ConvexHull(x**2).volume * spatial.ConvexHull(x).area, X, order=2)


def test_the_volume_of_a_box_whose_faces_qhull_cuts_up():
    corners = np.indices((2, 2, 2)).reshape(3, -1).T
    gradient = ad.grad(lambda sides: spatial.ConvexHull(corners * sides).volume)
    np.testing.assert_allclose(gradient(np.array([1.0, 2.0, 3.0])), [6.0, 3.0, 2.0])


@pytest.mark.parametrize(
    ("expression", "reason"),
    [
        ("Delaunay(x).transform", "transform of Qhull's result"),
        ("griddata(x[:, :2], V, (0.5, 0.5), 'cubic')", "the method 'cubic'"),
        ("ndimage.median_filter(x * np.nan, 3)", "no order"),
    ],
)
def test_refusals(expression, reason, tmp_path):
    f = compiled(f"def f(x):\n    return weighted({expression})\n", NAMES, tmp_path)
    with pytest.raises(ad.CompileError, match=f"expression.py:2: .*{reason}"):
        ad.grad(f)(X)
