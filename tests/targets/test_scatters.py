"""Whichever form a target gives ``ufunc.at``, it computes what NumPy's does."""

import numpy as np
import pytest

import adcompiler as ad

INDEX = np.random.default_rng(0).integers(-5, 5, (30, 10))


def removed(x, index, values):
    y = x * x
    np.subtract.at(y, index, values)
    return np.sum(y * x)


@pytest.mark.parametrize("dtype", [float, np.uint8, bool])
@pytest.mark.parametrize("shape", [(5,), (5, 3)])
def test_what_is_subtracted_may_have_no_negative(shape, dtype):
    x, values = np.linspace(1, 2, np.prod(shape)).reshape(shape), np.ones(shape[1:], dtype)
    value, gradient = ad.value_and_grad(removed)(x, INDEX, values)
    counts = np.bincount(INDEX.ravel() % 5).reshape(-1, *[1] * (len(shape) - 1))
    assert value == pytest.approx(removed(x, INDEX, values))
    np.testing.assert_allclose(gradient, 3 * x * x - counts)


@pytest.mark.parametrize("width", [0, 1, 3, 40])
@pytest.mark.parametrize("index", [INDEX, INDEX[0], INDEX.ravel()])
def test_the_slope_of_gathered_rows(index, width):
    weights = np.random.default_rng(1).random((*index.shape, width))
    expected = np.zeros((5, width))
    np.add.at(expected, index, weights)
    found = ad.grad(lambda x, i, w: np.sum(x[i] * w))(np.ones((5, width)), index, weights)
    np.testing.assert_allclose(found, expected)


def test_rows_that_are_added_to_their_own_matrix():
    def f(x, index):
        y = x * x
        np.add.at(y, index, y[0, ::-1])
        return np.sum(y * x)

    x = np.linspace(1, 2, 15).reshape(5, 3)
    assert ad.value_and_grad(f)(x, INDEX)[0] == pytest.approx(f(x, INDEX))
