"""A program that hears NumPy's floating-point errors takes the path of a plain call."""

import warnings

import numpy as np
import pytest

import adcompiler as ad

pytest.importorskip("numba")

X = np.array([0.4, 0.7, 1.3])
TARGETS = pytest.mark.parametrize("target", ["numpy", "numba"])


def likelihood(x):
    return np.sum(np.log(x) * np.exp(x) + np.sin(x) * np.tanh(x))


def masked(x):
    """No NaN is left in the result."""
    return np.sum(np.where(x > 0, np.log(x) * np.exp(x), np.sin(x)))


def saturating(x):
    total = 0.0
    for i in range(len(x)):
        total += 1 / (1 + np.exp(-2000 * x[i]))
    return total


def guarded(f):
    def catching(x):
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            try:
                return f(x)
            except RuntimeWarning:
                return np.sum(x**2)

    return catching


def recording(f):
    def recorded(x):
        with warnings.catch_warnings(record=True) as caught:
            value = f(x)
        return np.sum(x**2) if caught else value

    return recorded


@TARGETS
@pytest.mark.parametrize("f", [likelihood, masked, saturating])
def test_a_warning_that_is_caught_as_an_error(f, target, interpreted):
    value, gradient = ad.value_and_grad(guarded(f), target=target)(-X)
    np.testing.assert_allclose([value, *gradient], [np.sum(X**2), *(-2 * X)])
    np.testing.assert_allclose(ad.jvp(guarded(f), (-X,), (X,), target=target)[1], -2 * X @ X)


@TARGETS
def test_a_warning_that_is_recorded(target, interpreted):
    np.testing.assert_allclose(ad.grad(recording(masked), target=target)(-X), -2 * X)


OPERATORS = {
    "grad": lambda f, target: ad.grad(f, target=target),
    "vjp": lambda f, target: lambda x: ad.vjp(f, x, target=target),
    "jvp": lambda f, target: lambda x: ad.jvp(f, (x,), (x,), target=target),
    "jacobian": lambda f, target: ad.jacobian(f, target=target),
    "sparse": lambda f, target: ad.jacobian(f, sparse=True, target=target),
    "hessian": lambda f, target: ad.hessian(f, target=target),
    "hvp": lambda f, target: lambda x: ad.hvp(f, target=target)(x, x),
    "nested": lambda f, target: ad.grad(lambda x: ad.jvp(f, (x,), (x,))[1], target=target),
}


@TARGETS
@pytest.mark.parametrize("name", OPERATORS)
def test_errors_reach_the_caller(name, target, interpreted):
    derivative, calls = OPERATORS[name](masked, target), []
    derivative(X)
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "invalid value encountered in log")
        with pytest.raises(RuntimeWarning):
            derivative(-X)
    with np.errstate(invalid="raise"), pytest.raises(FloatingPointError):
        derivative(-X)
    with np.errstate(invalid="call", call=lambda kind, _: calls.append(kind)):
        derivative(-X)
    assert calls == ["invalid value"]


@pytest.mark.filterwarnings("error")
def test_a_clean_run_stays_native(launches):
    gradient = ad.grad(lambda x: masked(x), target="numba")
    np.testing.assert_allclose(gradient(X), ad.grad(masked)(X))
    with pytest.raises(RuntimeWarning, match="invalid value encountered in log"):
        gradient(-X)
    assert launches == [True, False]


@pytest.mark.filterwarnings("error")
def test_arguments_are_restored_before_numpy_warns(interpreted):
    def doubling(x):
        for i in range(len(x)):
            x[i] *= 1e300
        return x[0]

    x = np.array([1.0, 1e10, 1.0])
    with pytest.raises(RuntimeWarning, match="overflow"):
        ad.grad(doubling, target="numba")(x)
    assert x.tolist() == [1e300, 1e10, 1.0]
