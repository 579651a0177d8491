"""``scipy.spatial``."""

import numpy as np
from scipy import spatial
from scipy.spatial import distance
from scipy.spatial.transform import Rotation

NAMESPACE = dict(spatial=spatial, distance=distance, Rotation=Rotation)
INPUTS = {"cloud": np.random.default_rng(0).normal(size=(9, 3))}

EXAMPLES = """
distance.euclidean(v, w); distance.sqeuclidean(v, w, knots**2); distance.cityblock(v, w)
distance.chebyshev(v, w); distance.minkowski(v, w, 1 + s); distance.minkowski(u, y, np.inf, w=y)
distance.seuclidean(u, y, y); distance.mahalanobis(u, y, M); distance.correlation(v, w, w * w)
distance.cosine(v, w); distance.braycurtis(v, w); distance.canberra(v, w)
distance.jensenshannon(z, z**2, 2, axis=1)

distance.cdist(B, M); distance.cdist(B, B); distance.cdist(B, M, metric="sqeuclidean")
distance.cdist(B, B + 1e-4 * u); distance.cdist(B, M, "minkowski", p=3, w=y)
distance.cdist(B, M, "cosine"); distance.cdist(B, M, "mahalanobis"); distance.pdist(B)
distance.pdist(B, "correlation"); distance.cdist(B, M, "cosine", w=y)
distance.pdist(B, "seuclidean"); distance.pdist(B, "cityblock"); spatial.distance_matrix(B, M)
distance.squareform(u); distance.squareform(M, checks=False)
spatial.ConvexHull(cloud).volume; spatial.ConvexHull(cloud[:, :2]).area
spatial.cKDTree(cloud).query(B, 2)[0]; spatial.KDTree(cloud[:, :2]).query(u[:2], p=1)[0]

Rotation.from_rotvec(B).mean(v * v).as_matrix(); (Rotation.from_rotvec(u) ** s).as_quat()
Rotation.align_vectors(B, A.T, v * v)[0].as_quat()
Rotation.from_rotvec(u).apply(B); Rotation.from_euler("zyx", 50 * B, degrees=True).as_matrix()
(Rotation.from_euler("XY", u[:2]) * Rotation.from_quat(v).inv()).as_rotvec()
Rotation.from_matrix(M).as_euler("xyz"); Rotation.from_mrp(B).as_euler("ZXZ")
Rotation.from_quat(v, scalar_first=True).as_quat(canonical=True)
Rotation.from_quat(A).as_mrp(); Rotation.from_rotvec(u / 200).magnitude()
"""

NEEDS = {"scipy>=1.17": "Rotation"}

# These get every check, and stand for the others.
SAMPLE = r"cdist\(B, M\)|pdist\(B\)|squareform\(u|euclidean\(v|correlation"

EXCEPTIONS = {
    "real": r"distance(?!.squareform)",
    "double": r"1e-4",
    "dynamic": r"Rotation|cloud",
    "never_complex": r"Rotation|cloud",
    "repetitive": f"^(?!.*({SAMPLE}))",
}
