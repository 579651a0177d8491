"""Dense Jacobians of many inputs, which skip the zeros of the identity."""

import numpy as np
import pytest
from differences import slopes
from matrix_programs import PROGRAMS, X
from numpy.testing import assert_allclose

import adcompiler as ad
from adcompiler.matrices import dense, directions

MANY = np.cos(np.arange(40.0))
DESIGN = np.sin(np.arange(2400.0)).reshape(60, 40)
TARGETS = ["numpy", pytest.param("numba", marks=pytest.mark.slow)]


@pytest.fixture
def any_size(monkeypatch):
    monkeypatch.setattr(dense, "_MANY_INPUTS", 1)


@pytest.mark.parametrize("f", PROGRAMS)
def test_every_linear_operation(f, any_size):
    jacobian = ad.jacobian(f, mode="forward")
    assert_allclose(jacobian(X), slopes(f, X), atol=1e-7)
    assert "columns of the Jacobian" in jacobian.source(X)


@pytest.mark.slow
@pytest.mark.parametrize("f", PROGRAMS)
def test_hessians(f, any_size):
    def loss(x):
        return np.sum(np.abs(np.asarray(f(x)) + 3) ** 2)

    assert_allclose(ad.hessian(loss)(X), slopes(ad.grad(loss), X), atol=1e-5)


def band(x):
    out = np.where(x > 0, x**2, np.sin(x[::-1]))
    out[1:-1] -= x[2:] * x[:-2]
    return out


def regression(x):
    return np.tanh(DESIGN[:, :30] @ x[5:35]) * x[0] + np.exp(x[::-1]) @ DESIGN.T


def weights(x):
    m = x.reshape(5, 8)
    return np.concatenate([np.sin(m) @ MANY[:8], MANY[:5] @ m**2, (m * m[:1]).sum(axis=0)])


def scalars(x):
    out = np.zeros(4)
    for k in range(len(x)):
        out[k % 4] += x[k] * x[k // 2]
    return out


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("f", [band, regression, weights, scalars])
def test_whole_and_in_batches(f, target, monkeypatch):
    jacobian, expected = ad.jacobian(f, mode="forward", target=target), slopes(f, MANY)
    for _ in range(2):  # The second call takes a short cut.
        assert_allclose(jacobian(MANY), expected, atol=1e-7)
    monkeypatch.setattr(directions, "_ELEMENTS_IN_A_PASS", 1)
    assert_allclose(jacobian(MANY), expected, atol=1e-7)


@pytest.mark.parametrize("target", TARGETS)
def test_what_cancels_does_so_before_a_large_slope(target):
    def field(x):
        return np.sum(1 / (x[:, None] - x + 1e-12 * np.eye(len(x))), axis=1)

    x = np.arange(40.0)
    slopes = 1 / (x[:, None] - x + np.diag(np.full(40, np.inf))) ** 2
    assert_allclose(ad.jacobian(field, target=target)(x), slopes - np.diag(slopes.sum(axis=1)))


def test_a_zero_wins_over_an_infinite_slope():
    assert_allclose(ad.jacobian(np.sqrt)(np.zeros(40)), np.diag(np.full(40, np.inf)))


def test_structures_and_single_precision():
    def f(p):
        return p["scale"] * np.sin(p["x"]) + p["rest"][1]

    x = MANY.astype("f")
    found = ad.jacobian(f)({"x": x, "scale": 2.0, "rest": [1.0, 3.0]})
    assert found["x"].dtype == np.float32
    assert_allclose(found["x"], np.diag(2 * np.cos(x)), rtol=1e-6)
    assert_allclose(found["scale"], np.sin(x), rtol=1e-6)
    assert_allclose(found["rest"], [np.zeros(40), np.ones(40)])


def test_a_first_product_is_a_scaling():
    source = ad.jacobian(lambda x: np.tanh(DESIGN @ np.sin(x))).source(MANY)
    assert "matmul_placed(DESIGN" in source and "matmul_times(DESIGN" not in source
