"""Check that a function of a vector is right, or wholly typed and right to second order."""

import numpy as np
import pytest
from differences import slope_along

import adcompiler as ad
from adcompiler import dynamic

X = np.array([0.7, -0.4, 0.3, 1.1, -0.6])
V = np.array([0.3, 1.0, -0.5, 0.8, 0.2])


def slope_of(f, x=X, v=V):
    return slope_along(f, x, v)


def check_right(f, target="numpy"):
    value, gradient = ad.value_and_grad(f, target=target)(X)
    pair = ad.jvp(f, (X,), (V,), target=target)
    assert gradient.dtype == float
    assert [value, pair[0]] == pytest.approx([f(X)] * 2, rel=1e-12, abs=0)
    assert [gradient @ V, pair[1]] == pytest.approx([slope_of(f)] * 2, rel=1e-6, abs=0)


def check_typed(f):
    derivative = ad.value_and_grad(f)
    assert derivative.explain(X).dynamic == []
    with pytest.MonkeyPatch.context() as patch:
        patch.delattr(dynamic, "vjp")  # A call that is given up would need these.
        patch.delattr(dynamic, "jvp")
        value, gradient = derivative(X)
        assert value == pytest.approx(f(X))
        assert gradient @ V == pytest.approx(slope_of(f), rel=1e-6)
        assert ad.jvp(f, (X,), (V,))[1] == pytest.approx(slope_of(f), rel=1e-6)
    product = ad.jvp(ad.grad(f), (X,), (V,))[1]
    np.testing.assert_allclose(product, slope_of(lambda x: derivative(x)[1]), rtol=1e-5, atol=1e-6)
