"""Faults that the Hessian-vector products of whole programs found."""

import numpy as np
import pytest
from differences import slopes

import adcompiler as ad

X = np.array([0.9, -0.4, 0.6, 1.3])


def table_of_rows(x):
    rows = [[np.sin(v * k) for k in (1.0, 2.0)] for v in x]
    return np.mean(np.mean(rows, axis=1) ** 2)


def complex_vectors(x):
    z = x * np.exp(1j * x * X)
    vectors = np.linalg.eigh(np.outer(z, z.conj()) + np.diag(x))[1]
    return np.sum(np.abs(X @ vectors) ** 3 * X) + np.sum(vectors[1].imag ** 2)


def leading_vector(x):
    """The other three eigenvalues are equal."""
    return np.sum(np.linalg.eigh(np.outer(x, x) + np.eye(4))[1][:, -1] ** 4 * X)


@pytest.mark.parametrize("f", [table_of_rows, complex_vectors, leading_vector])
def test_the_hessian_is_the_slope_of_the_gradient(f):
    expected = slopes(ad.grad(f), X)
    np.testing.assert_allclose(ad.hessian(f)(X), expected, rtol=1e-5, atol=1e-8)
    np.testing.assert_allclose(ad.hvp(f)(X, X[::-1]), expected @ X[::-1], rtol=1e-5, atol=1e-8)


def test_a_simple_eigenvector_has_third_derivatives_among_repeated_ones():
    def curvature(x):
        return ad.hvp(leading_vector)(x, X[::-1])

    _, found = ad.jvp(curvature, (X,), (np.cos(X),))
    assert found == pytest.approx(slopes(curvature, X) @ np.cos(X), rel=1e-5, abs=1e-8)
