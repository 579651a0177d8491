"""Take derivatives on the dynamic route, whether or not typed code could, and check them."""

import numpy as np
import pytest
from differences import slopes

from adcompiler import dynamic

X = np.array([0.7, -1.3, 0.4, 1.9, -0.6])


def gradient(f, *args, target="numpy"):
    """With respect to the first argument."""
    _, pullback = dynamic.vjp(f, args, {}, (0,), target, False)
    return pullback(1.0)[0]


def slope(f, x, v, target="numpy"):
    return dynamic.jvp(f, (x,), {}, {0: v}, target, False)[1]


def check(f, x=X, target="numpy"):
    """The value, both modes and a second call of the pullback agree with plain calls."""
    expected, v = slopes(f, x), np.cos(np.arange(x.size)).reshape(x.shape)
    value, pullback = dynamic.vjp(f, (x.copy(),), {}, (0,), target, False)
    assert value == pytest.approx(f(x.copy()))
    assert np.any(expected)
    for seed in 1.0, -2.0:
        np.testing.assert_allclose(pullback(seed)[0], seed * expected, rtol=1e-5, atol=1e-7)
    assert slope(f, x.copy(), v, target) == pytest.approx(np.vdot(expected, v), 1e-5, 1e-7)


def untyped(value):
    """The identity, in a form that the specializer will never follow."""
    return next(dynamically([value]))


def dynamically(items):
    """An iterator that keeps the loop over it out of typed code."""
    return _Items(iter(items))


class _Items:
    def __init__(self, iterator):
        self._next = iterator.__next__

    def __iter__(self):
        return self

    def __next__(self):
        return self._next()
