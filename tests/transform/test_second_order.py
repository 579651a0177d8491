"""Second derivatives of determinants at low rank, and of squared lengths at zero."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial import distance
from spectral_checks import go_dynamic

import adcompiler as ad

TARGETS = ["numpy", pytest.param("numba", marks=pytest.mark.slow)]


def determinant_hessian(a):
    """Exact for three rows, where the determinant is a triple product."""
    signs = np.cross(np.eye(3)[:, None], np.eye(3))
    return np.einsum("ikm,jln,mn->ijkl", signs, signs, a)


@pytest.mark.parametrize("target", TARGETS)
def test_hessian_of_a_determinant_that_is_zero(target):
    hessian = ad.hessian(np.linalg.det, target=target)
    for a in np.arange(1.0, 10.0).reshape(3, 3) / 10, np.ones((3, 3)), np.zeros((3, 3)):
        assert_allclose(hessian(a), determinant_hessian(a), atol=1e-9)


@pytest.mark.parametrize("target", TARGETS)
def test_hessian_of_a_squared_norm_where_the_residual_vanishes(target):
    a = np.array([[1.0, 2.0], [0.5, -1.0], [3.0, 1.0]])
    b = a @ np.ones(2)

    def misfit(x):
        return 0.5 * np.linalg.norm(a @ x - b) ** 2

    assert_allclose(ad.hessian(misfit, target=target)(np.ones(2)), a.T @ a)


def spring(x):
    r = np.linalg.norm(x)
    return 0.5 * r * r * 2


def spring_in_dynamic_code(x):
    go_dynamic()
    r = np.linalg.norm(x)
    return 0.5 * r * r * 2


def elements_in_dynamic_code(x):
    go_dynamic()
    sizes = np.abs(x)
    return sizes[0] * sizes[0] + np.sum((2 * sizes[1:]) ** 2) / 4


def overwritten_in_dynamic_code(x):
    go_dynamic()
    sizes = np.abs(2 * x)
    sizes[:] = x
    return np.sum(sizes**2)


POWER = 2

# Each is x @ x to second order, for two elements.
SQUARES = {
    "root of a sum": lambda x: np.sqrt(np.sum(x**2)) ** 2,
    "product": spring,
    "complex": lambda x: np.square(np.abs(x[0] + 1j * x[1])),
    "hypot": lambda x: (np.hypot(x[0], x[1]) ** 2 + math.hypot(x[0], x[1]) ** 2) / 2,
    "along an axis": lambda x: np.sum(np.linalg.norm(x[:, None], axis=1) ** 2),
    "Frobenius": lambda x: np.linalg.norm(np.diag(x), "fro") ** 2,
    "deviation": lambda x: 2 * np.std(np.concatenate([x, -x])) ** 2,
    "kernel": lambda x: -9 * np.exp(-((distance.cdist(x[None], np.zeros((1, 2))) / 3) ** 2))[0, 0],
    "pairs": lambda x: np.sum(distance.pdist(np.stack([x, 0 * x])) ** 2),
    "exponent from outside": lambda x: np.sum(np.abs(x) ** POWER),
    "dynamic product": spring_in_dynamic_code,
    "dynamic elements": elements_in_dynamic_code,
    "dynamic write": overwritten_in_dynamic_code,
}


@pytest.mark.parametrize("f", SQUARES.values(), ids=SQUARES)
def test_hessian_of_a_squared_length_at_zero(f):
    assert_allclose(ad.hessian(f)(np.zeros(2)), 2 * np.eye(2), atol=1e-14)


def test_the_square_of_a_constant_root_keeps_its_rounding():
    def f(x, n):
        return x**2 if math.sqrt(n) ** 2 == n else x**3

    assert ad.hessian(f)(1.0, 2) == 6


def test_the_square_of_the_root_of_a_negative_number_stays_nan():
    with np.errstate(invalid="ignore"):
        assert np.isnan(ad.hessian(lambda x: x * np.sqrt(x) ** 2)(np.float64(-1.0)))
