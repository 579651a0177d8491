"""``RBFInterpolator``, in its points, values, smoothing and ``epsilon``, and in the queries."""

from typing import Any

import numpy as np
from scipy import interpolate, spatial
from scipy.spatial import distance

from adcompiler_rules.containers import PASS, Tracker, follows
from adcompiler_rules.containers.storage import Array, like
from adcompiler_rules.primitives import frozen
from adcompiler_rules.scipy.support import arguments

RBF: Any = interpolate.RBFInterpolator


def _off_centre(kernel: Any) -> Any:
    """For a kernel that is 0 at its centre, where its formula has no slope."""
    return lambda s: np.where(s == 0, 0.0, kernel(np.where(s == 0, 1.0, s)))


# Each is a function of the squared distance.
KERNELS = {
    "linear": _off_centre(lambda s: -np.sqrt(s)),
    "thin_plate_spline": _off_centre(lambda s: s * np.log(s) / 2),
    "cubic": _off_centre(lambda s: s * np.sqrt(s)),
    "quintic": _off_centre(lambda s: -s * s * np.sqrt(s)),
    "multiquadric": lambda s: -np.sqrt(s + 1),
    "inverse_multiquadric": lambda s: 1 / np.sqrt(s + 1),
    "inverse_quadratic": lambda s: 1 / (s + 1),
    "gaussian": lambda s: np.exp(-s),
}


def _basis(kernel: Any, epsilon: Any, powers: Array, y: Array, x: Array) -> Array:
    """At the points x, the kernels about the points y and then the monomials.

    The monomials span the same polynomials for any shift and scale, so those are constants.
    """
    low, high = frozen(np.min(y, axis=0)), frozen(np.max(y, axis=0))
    unit = (2 * x - low - high) / np.where(high > low, high - low, 2.0)
    monomials = np.ones((len(x), len(powers)))
    for axis in range(x.shape[1]):
        monomials = monomials * np.vander(unit[:, axis], powers.size + 1, True)[:, powers[:, axis]]
    kernels = kernel(epsilon * epsilon * distance.cdist(x, y, "sqeuclidean"))
    return np.concatenate([kernels, monomials], axis=1)


def _weights(kernel: Any, epsilon: Any, powers: Array, y: Array, d: Array, smoothing: Array) -> Any:
    top, count = _basis(kernel, epsilon, powers, y, y), len(y)
    size = top.shape[1]
    matrix, right = np.zeros((size, size)), np.zeros((size, d.shape[1]), d.dtype)
    matrix[:count], matrix[count:, :count], right[:count] = top, top[:, count:].T, d
    matrix[:count, :count] += np.diag(smoothing)
    return np.linalg.solve(matrix, right)


def _evaluated(kernel: Any, epsilon: Any, powers: Array, y: Array, weights: Array, x: Array) -> Any:
    return _basis(kernel, epsilon, powers, y, x) @ weights


def _locally(kernel: Any, epsilon: Any, powers: Array, data: Any, near: Array, x: Array) -> Array:
    """With an interpolant for each point, through its row of neighbours."""
    y, d, smoothing = data
    values = np.zeros((len(x), d.shape[1]), d.dtype)
    for k in range(len(x)):
        rows = near[k]
        weights = _weights(kernel, epsilon, powers, y[rows], d[rows], smoothing[rows])
        values[k : k + 1] = _evaluated(kernel, epsilon, powers, y[rows], weights, x[k : k + 1])
    return values


class Interpolant:
    """Stands for one of SciPy's that is built on active data, and has only its call."""

    def __init__(self, tracker: Tracker, own: Any, epsilon: Any, data: tuple[Any, ...]) -> None:
        self._own, self._data = own, data
        self._form = KERNELS[own.kernel], epsilon, np.asarray(own.powers)
        if own.neighbors is None:
            self._weights = tracker.follow(_weights, *self._form, *data)

    def __call__(self, x: Any) -> Any:
        return self._own(x)


@follows(RBF)
def build(tracker: Tracker, *args: Any, **kwargs: Any) -> Any:
    if not tracker.varies(*args, *kwargs.values()):
        return PASS
    follow, given = tracker.follow, arguments(RBF, *args, **kwargs)
    own = RBF(**given | {name: np.array(given[name]) for name in ("y", "d")})
    y, d = follow(np.array, given["y"], float), follow(np.array, given["d"], own.d_dtype)
    smoothing = follow(np.multiply, given["smoothing"], np.ones(len(y)))
    epsilon = own.epsilon if given["epsilon"] is None else follow(float, given["epsilon"])
    return Interpolant(tracker, own, epsilon, (y, follow(np.reshape, d, (len(y), -1)), smoothing))


@follows(Interpolant.__call__)
def call(tracker: Tracker, self: Interpolant, x: Any) -> Any:
    own, (y, d, _) = self._own, self._data
    result, x = own(x), tracker.follow(np.asarray, x, float)
    if own.neighbors is None:
        found = tracker.follow(_evaluated, *self._form, y, self._weights, x)
    else:
        near = spatial.KDTree(own.y).query(x, [*range(1, own.neighbors + 1)])[1]
        found = tracker.follow(_locally, *self._form, self._data, near, x)
    return like(tracker, result, found, d)


@follows(RBF.__call__)
def call_constant(tracker: Tracker, self: Any, x: Any) -> Any:
    if not tracker.varies(x):
        return PASS
    data = self.y, self.d.view(self.d_dtype), self.smoothing
    return call(tracker, Interpolant(tracker, self, self.epsilon, data), x)
