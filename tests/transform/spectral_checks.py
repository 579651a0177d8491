"""Matrices with chosen spectra, and derivatives to sixty digits to compare with."""

import queue

import mpmath
import numpy as np
from numpy.testing import assert_allclose

import adcompiler as ad

WEIGHTS = np.array([[0.5, -1.2, 0.8], [1.7, 0.3, -0.4], [-0.9, 1.1, 1.4]])
TURN = np.array([[2.0, -1.0, 2.0], [2.0, 2.0, -1.0], [-1.0, 2.0, 2.0]]) / 3
IDENTITY = np.eye(3)


def symmetric(*values):
    return TURN @ np.diag(values) @ TURN.T


def general(*values):
    return TURN @ np.diag(values) @ TURN


def go_dynamic():
    """A function that calls this has no static types."""
    queue.SimpleQueue().put(1)


def exact_function(f, a):
    """``f`` of the Hermitian part of an mpmath matrix."""
    values, vectors = mpmath.eigh((a + a.H) / 2)
    return vectors * mpmath.diag([f(w) for w in values]) * vectors.H


def exact_singular_function(f, a):
    """``U f(s) V^H``."""
    return a * exact_function(lambda w: f(mpmath.sqrt(w)) / mpmath.sqrt(w), a.H * a)


def exact_trace(a):
    return sum(a[k, k] for k in range(a.rows))


def exact_weighted(a):
    return sum(WEIGHTS[i, j] * a[i, j] for i in range(3) for j in range(3))


def check(f, exact, points, order=1, target=None):
    """Compare ``f`` in both modes with ``exact``, the same function of an mpmath matrix."""
    rng = np.random.default_rng(0)
    for a in points:
        u, v = rng.normal(size=(2, *a.shape)) * (rng.normal(size=a.shape) * 1j + 1)
        u, v = (x if np.iscomplexobj(a) else x.real.copy() for x in (u, v))
        with mpmath.workdps(60):
            h, at, along_u, along_v = mpmath.mpf("1e-15"), *map(mpmath.matrix, (a, u, v))

            def slope(x, h=h, along_v=along_v):
                return mpmath.re(exact(x + h * along_v) - exact(x - h * along_v)) / (2 * h)

            first = float(slope(at))
            second = order > 1 and float(
                (slope(at + h * along_u) - slope(at - h * along_u)) / h / 2
            )
        if order == 1:
            value, gradient = ad.value_and_grad(f, target=target)(a)
            assert_allclose(value, f(a), rtol=1e-13, atol=1e-14)
            assert_allclose(np.vdot(gradient, v).real, first, rtol=1e-7, atol=1e-8)
            assert_allclose(ad.jvp(f, (a,), (v,), target=target)[1], first, rtol=1e-7, atol=1e-8)
        else:
            found = np.vdot(ad.hvp(f, target=target)(a, u), v).real
            assert_allclose(found, second, rtol=1e-6, atol=1e-7)
