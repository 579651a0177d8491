"""A float that passes through integers with no loss is refused. Ordinary rounding gives zero."""

import math

import numpy as np
import pytest

import adcompiler as ad

X = np.array([0.4, 0.7, 1.3])
BITS = 60


def mantissa(x):
    fraction, exponent = math.frexp(x[0])
    return math.ldexp(int(fraction * (1 << 53)), exponent - 53)


def stored(x):
    counts = np.zeros(3, int)
    counts[:] = x * 2**BITS
    return counts.sum() / 2**BITS


def in_a_loop(x):
    total = 0
    for item in x:
        total += math.floor(item * 1e20)
    return total / 1e20


LOSSLESS = [
    mantissa,
    stored,
    in_a_loop,
    lambda x: np.sum(np.ldexp(x, BITS).astype(np.int64) / 2**BITS),
    lambda x: np.sum(np.rint(x * 1e18)) / 1e18,
    lambda x: round(x[0] * 2**BITS) / 2**BITS,
    lambda x: (x[0] // 1e-20) * 1e-20,
    lambda x: round(x[0], 20),
    lambda x: np.round(x, decimals=16).sum(),
]


@pytest.mark.parametrize("f", LOSSLESS)
def test_lossless_rounding_is_refused(f):
    for differentiate in lambda: ad.grad(f)(X), lambda: ad.jvp(f, (X,), (X,)):
        with pytest.raises(ad.CompileError, match="no loss") as caught:
            differentiate()
        assert caught.value.origin.position.file == __file__


def test_mpmath_is_refused():
    mpmath = pytest.importorskip("mpmath")
    with pytest.raises(ad.CompileError, match="no loss"):
        ad.grad(lambda a: float(mpmath.gamma(a)))(0.7)


def test_other_rounding_is_constant_and_typed():
    def f(x, stamp):
        return x[int(x[0] / 0.25)] * round(x[2], 6) + int(stamp * 1e18) % 2

    assert not ad.grad(f).explain(X, 4.0).dynamic
    np.testing.assert_allclose(ad.grad(f)(X, 4.0), [0.0, 1.3, 0.0])


def test_a_seed_is_made_from_a_constant():
    def f(a):
        return a * (1 + int(ad.stop_gradient(a) * 2**BITS) % 2)

    assert ad.grad(f)(0.5) == 1.0
