"""Gathering or negating constant factors must not move arithmetic into NumPy's integers."""

import numpy as np
import pytest

import adcompiler as ad

X = np.array([0.4, 0.7, 1.1])


@pytest.mark.parametrize(
    ("f", "expected"),
    [
        (lambda x: np.sum(x * np.int8(100) * np.int8(100)), 1e4),
        (lambda x: np.sum(x * np.uint8(200) * 3), 600.0),
        (lambda x: np.sum(x * np.int64(2**40) * np.int64(2**40)), 2.0**80),
        (lambda x: np.sum(np.cos(x) * np.uint8(200)), -200.0 * np.sin(X)),
        (lambda x: np.sum(np.cos(x) * np.int8(-128)), 128.0 * np.sin(X)),
    ],
)
def test_constant_factors_do_not_wrap_around(f, expected):
    np.testing.assert_allclose(ad.grad(f)(X), expected, rtol=1e-14)
    slopes = [ad.jvp(f, (X,), (direction,))[1] for direction in np.eye(3)]
    np.testing.assert_allclose(slopes, expected, rtol=1e-14)
