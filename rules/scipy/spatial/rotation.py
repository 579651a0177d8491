"""``Rotation``, which from SciPy 1.17 on is Python around compiled functions of quaternions.

These define those functions. A quaternion is a last axis of x, y, z and w.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.spatial import transform

from adcompiler_rules.helpers import as_array
from adcompiler_rules.primitives import unsupported, unsupported_if
from adcompiler_rules.registry import F, composite
from adcompiler_rules.scipy.linalg.factorizations import polar_factor
from adcompiler_rules.scipy.support import power_series

_BACKEND = getattr(transform, "_rotation_cy", None)
SMALL = 1e-4  # Of a squared angle. Below it a series avoids the kink of the square root.


def in_backend(name: str) -> Callable[[F], F]:
    return composite(*[getattr(_BACKEND, name)] if hasattr(_BACKEND, name) else [])


def joined(vector: Any, scalar: Any) -> Any:
    return np.concatenate([vector, scalar], axis=-1)


def squared(x: Any) -> Any:
    return np.sum(x * x, axis=-1, keepdims=True)


def with_width(x: Any, width: int) -> Any:
    if x.shape[-1] != width:
        raise ValueError(f"Expected a last axis of {width}")
    return x


@in_backend("from_quat")
def from_quat(
    quat: Any, normalize: bool = True, copy: bool = True, scalar_first: bool = False
) -> Any:
    quat = np.roll(quat, -1, axis=-1) if scalar_first else quat
    if not normalize:
        return quat.copy()
    if not np.all(squared(quat) > 0):
        raise ValueError("Found zero norm quaternions in `quat`.")
    return quat / np.sqrt(squared(quat))


def canonical_sign(quat: Any) -> Any:
    """That of w, or else of the first component that is not zero."""
    sign = np.sign(quat[..., 3:])
    for k in range(3):
        sign = np.where(sign == 0, np.sign(quat[..., k : k + 1]), sign)
    return sign


@in_backend("as_quat")
def as_quat(quat: Any, canonical: bool = False, *, scalar_first: bool = False) -> Any:
    quat = quat * canonical_sign(quat) if canonical else quat.copy()
    return np.roll(quat, 1, axis=-1) if scalar_first else quat


@in_backend("compose_quat")
def compose_quat(p: Any, q: Any) -> Any:
    u, v, a, b = p[..., :3], q[..., :3], p[..., 3:], q[..., 3:]
    return joined(a * v + b * u + np.cross(u, v), a * b - np.sum(u * v, axis=-1, keepdims=True))


@in_backend("inv")
def inv(quat: Any) -> Any:
    return joined(-quat[..., :3], quat[..., 3:])


# Rotation vectors and Rodrigues parameters


@in_backend("from_rotvec")
def from_rotvec(rotvec: Any, degrees: bool = False) -> Any:
    half = with_width(np.deg2rad(rotvec) if degrees else rotvec, 3) / 2
    square = squared(half)
    is_small = square < SMALL
    angle = np.sqrt(np.where(is_small, 1, square))
    ratio = np.where(
        is_small, power_series((1, -1 / 6, 1 / 120, -1 / 5040), square), np.sin(angle) / angle
    )
    cosine = np.where(is_small, power_series((1, -1 / 2, 1 / 24, -1 / 720), square), np.cos(angle))
    return joined(half * ratio, cosine)


@in_backend("as_rotvec")
def as_rotvec(quat: Any, degrees: bool = False) -> Any:
    quat = quat * canonical_sign(quat)
    vector, w = quat[..., :3], quat[..., 3:]
    is_small = squared(vector) < SMALL
    sine, cosine = np.sqrt(np.where(is_small, 1, squared(vector))), np.where(is_small, w, 1)
    series = power_series((1, -1 / 3, 1 / 5, -1 / 7), squared(vector / cosine)) / cosine
    rotvec = 2 * vector * np.where(is_small, series, np.arctan2(sine, w) / sine)
    return np.rad2deg(rotvec) if degrees else rotvec


@in_backend("magnitude")
def magnitude(quat: Any) -> Any:
    return 2 * np.arctan2(np.linalg.norm(quat[..., :3], axis=-1), np.abs(quat[..., 3]))


@in_backend("from_mrp")
def from_mrp(mrp: Any) -> Any:
    return joined(2 * with_width(mrp, 3), 1 - squared(mrp)) / (1 + squared(mrp))


@in_backend("as_mrp")
def as_mrp(quat: Any) -> Any:
    return np.where(quat[..., 3:] < 0, -1, 1) * quat[..., :3] / (1 + np.abs(quat[..., 3:]))


# Matrices


@in_backend("as_matrix")
def as_matrix(quat: Any) -> Any:
    vector, w = quat[..., None, :3], quat[..., None, 3:]
    turned = np.cross(np.eye(3), vector)
    return (w * w - squared(vector)) * np.eye(3) + 2 * (vector.mT * vector + w * turned)


@in_backend("apply")
def apply(quat: Any, vectors: Any, inverse: bool = False) -> Any:
    matrix = as_matrix(quat)
    return ((matrix.mT if inverse else matrix) @ vectors[..., None])[..., 0]


@in_backend("from_matrix")
def from_matrix(matrix: Any, assume_valid: bool = False) -> Any:
    """By Shepperd's method, from the nearest rotation."""
    if matrix.shape[-2:] != (3, 3):
        raise ValueError("Expected `matrix` to have shape (..., 3, 3)")
    stack = np.reshape(matrix, (-1, 3, 3)).copy()
    if not assume_valid:
        if np.any(np.linalg.det(stack) <= 0):
            raise ValueError("Non-positive determinant in a rotation matrix")
        for k in range(len(stack)):
            stack[k] = polar_factor(stack[k].copy())
    diagonal = np.diagonal(stack, 0, 1, 2)
    trace = np.sum(diagonal, axis=1, keepdims=True)
    skew = (stack.mT - stack)[:, [1, 2, 0], [2, 0, 1]]
    block = stack + stack.mT + (1 - trace[..., None]) * np.eye(3)
    rows = np.concatenate(
        [joined(block, skew[..., None]), joined(skew, 1 + trace)[:, None]], axis=1
    )
    quat = rows[np.arange(len(stack)), np.argmax(joined(diagonal, trace), axis=1)]
    return np.reshape(from_quat(quat), (*matrix.shape[:-2], 4))


# Euler angles


def axes_of(seq: str) -> list[int]:
    axes = ["xyz".find(letter) for letter in seq.lower()]
    repeats = any([axes[k] == axes[k - 1] for k in range(1, len(axes))])
    if not 1 <= len(axes) <= 3 or -1 in axes or repeats or seq not in (seq.lower(), seq.upper()):
        unsupported("the sequence of axes is not valid")
    return axes


@in_backend("from_euler")
def from_euler(seq: str, angles: Any, degrees: bool = False) -> Any:
    angles = with_width(np.atleast_1d(as_array(angles)), len(seq))
    half = (np.deg2rad(angles) if degrees else angles) / 2
    quat, *others = [
        joined(np.sin(half[..., k, None]) * np.eye(3)[axis], np.cos(half[..., k, None]))
        for k, axis in enumerate(axes_of(seq))
    ]
    for turn in others:
        quat = compose_quat(quat, turn) if seq.isupper() else compose_quat(turn, quat)
    return quat


@in_backend("as_euler")
def as_euler(quat: Any, seq: str, degrees: bool = False, *, suppress_warnings: bool = False) -> Any:
    """By the half sum and half difference of the outer angles, which gimbal lock leaves open."""
    i, j, k = axes_of(seq) if seq.islower() else axes_of(seq)[::-1]
    is_proper, k = i == k, 3 - i - j
    sign = (i - j) * (j - k) * (k - i) // 2
    a, b, c, d = quat[..., 3], quat[..., i], quat[..., j], sign * quat[..., k]
    a, b, c, d = (a, b, c, d) if is_proper else (a - c, b + d, c + a, d - b)
    middle = 2 * np.arctan2(np.hypot(c, d), np.hypot(a, b))
    unsupported_if(
        np.any((middle <= 1e-7) | (middle >= np.pi - 1e-7)), "the rotation is in gimbal lock"
    )
    total, difference = np.arctan2(b, a), np.arctan2(d, c)
    first, last = total - difference, (total + difference) * (1 if is_proper else sign)
    ordered = [first, middle if is_proper else middle - np.pi / 2, last]
    angles = np.stack(ordered if seq.islower() else ordered[::-1], axis=-1)
    angles = angles - 2 * np.pi * np.sign(angles) * (np.abs(angles) > np.pi)
    return np.rad2deg(angles) if degrees else angles


# Rotations that fit others


@in_backend("pow")
def power(quat: Any, n: Any) -> Any:
    """SciPy keeps the sign of a quaternion where the power is 1 or -1."""
    result = from_rotvec(n * as_rotvec(quat))
    return result * canonical_sign(quat) if n == 1 or n == -1 else result


def require_weights(weights: Any, count: int) -> Any:
    weights = np.ones(count) if weights is None else np.asarray(weights, float)
    if weights.ndim != 1 or len(weights) != count or np.any(weights < 0):
        raise ValueError("Expected `weights` to have a non-negative number for each of the inputs.")
    return weights


def leading_vector(matrix: Any) -> Any:
    values, vectors = np.linalg.eigh(matrix)
    unsupported_if(values[3] - values[2] <= 1e-12 * values[3], "the best rotation is not unique")
    return vectors[:, 3]


@in_backend("mean")
def mean(quat: Any, weights: Any = None, axis: Any = None) -> Any:
    if quat.ndim != 2 or axis not in (None, 0, -1, (0,), (-1,)):
        unsupported("the mean is not that of a sequence of rotations")
    if len(quat) == 0:
        raise ValueError("Mean of an empty rotation set is undefined.")
    return leading_vector((require_weights(weights, len(quat)) * quat.T) @ quat)


def best_fit(a: Any, b: Any, weights: Any) -> Any:
    """By Davenport's method. The singular values of SciPy's are equal for symmetric points."""
    products = (weights * a.T) @ b
    trace, skew = np.trace(products), (products.T - products)[[1, 2, 0], [2, 0, 1]]
    block = joined(products + products.T - trace * np.eye(3), skew[:, None])
    quat = leading_vector(np.concatenate([block, np.append(skew, trace)[None]]))
    return from_matrix(as_matrix(quat), True)  # For the sign.


def exact_fit(a: Any, b: Any, weights: Any, place: Any) -> Any:
    """The shortest turn that aligns one pair, and then the best about that axis for the others."""
    axis, start = from_quat(a[place]), from_quat(b[place])
    unsupported_if(
        axis @ start < -1 + 1e-12, "the vectors are opposite, so no turn is the shortest"
    )
    quat = from_quat(np.append(np.cross(start, axis), 1 + axis @ start))
    if len(a) == 1:
        return quat
    turned = apply(quat, b)
    sine = weights @ (np.cross(turned, a) @ axis)
    cosine = weights @ (np.sum(turned * a, axis=1) - (turned @ axis) * (a @ axis))
    return compose_quat(from_rotvec(np.arctan2(sine, cosine) * axis), quat)


@in_backend("align_vectors")
def align_vectors(a: Any, b: Any, weights: Any = None, return_sensitivity: bool = False) -> Any:
    a, b = [with_width(np.atleast_2d(np.asarray(x, float)), 3) for x in (a, b)]
    if a.ndim != 2 or a.shape != b.shape:
        raise ValueError("Expected inputs `a` and `b` to have the same shape, (3,) or (N, 3).")
    weights = require_weights(weights, len(a))
    is_exact = np.isinf(weights)
    if np.sum(is_exact) > 1 or (return_sensitivity and (len(a) == 1 or np.any(is_exact))):
        raise ValueError(
            "Only one infinite weight is allowed, and it leaves no sensitivity matrix."
        )
    finite = np.where(is_exact, 0.0, weights)
    if len(a) == 1 or np.any(is_exact):
        quat = exact_fit(a, b, finite, np.argmax(weights))
    else:
        quat = best_fit(a, b, weights)
    turned = apply(quat, b)
    distance = np.sqrt(finite @ np.sum((a - turned) ** 2, axis=1))
    if not return_sensitivity:
        return quat, distance, None
    products = (weights * a.T) @ turned
    return (
        quat,
        distance,
        np.mean(weights) * np.linalg.inv(np.trace(products) * np.eye(3) - products),
    )
