"""Functions of a matrix at equal values, on the device."""

import numpy as np
import pytest

import adcompiler as ad


def test_a_function_of_the_matrix_is_exact_and_a_single_vector_is_refused(cp):
    def root(a):
        w, v = cp.linalg.eigh(a)
        return ((v * cp.sqrt(w)) @ v.T)[1, 0]

    def rotation(a):
        u, _, vh = cp.linalg.svd(a)
        return (u @ vh)[1, 0]

    np.testing.assert_allclose(ad.grad(root)(cp.eye(2)).get(), [[0, 0], [0.5, 0]], atol=1e-14)
    turned = ad.grad(rotation)(cp.eye(2)).get()
    np.testing.assert_allclose(turned, [[0, -0.5], [0.5, 0]], atol=1e-14)
    with pytest.raises(ad.CompileError, match="not determined"):
        ad.grad(lambda a: cp.linalg.eigh(a)[1][0, 1])(cp.eye(2))
