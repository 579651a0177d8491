"""``check_grads`` passes what is right, and names the argument that is wrong."""

import math
import threading
from dataclasses import dataclass

import numpy as np
import pytest

import adcompiler as ad

X = np.array([0.3, -1.2, 2.0])


@dataclass
class Layer:
    weights: np.ndarray
    bias: float
    steps: int = 2


def structured(layer, x, name):
    return {"out": np.tanh(layer.weights @ x + layer.bias) * layer.steps, name: (x[0] * x[1], 3)}


def overwriting(u, k):
    for _ in range(2):
        u[1:] += k * np.sin(u[:-1])
    return np.sum(u * u)


def noisy(x, random, lock):
    return x * x * random.normal()


RIGHT = {
    "structures": (structured, Layer(np.outer(X, X) / 4, 0.1), X, "rest"),
    "single precision": (lambda x: np.sum(np.exp(x) * x), X.astype(np.float32)),
    "single precision inside": (lambda x: float(np.sum(np.sin(x.astype(np.float32)))), X),
    "complex": (lambda z, s: np.exp(z * s) * np.conj(z), X + 0.5j, 0.7),
    "state in arguments": (noisy, 1.5, np.random.default_rng(1), threading.Lock()),
    "near the edge of the domain": (lambda x: math.log(x[0]) + x[1], np.array([1e-4, 3.0])),
    "large and small": (lambda a, b: np.sin(a) + np.log(b), 1e4, 1e-9),
    "zero slope": (lambda x, unused: x**3, 0.0, 2.0),
    "masked outputs": (lambda x: np.where(x > 0, x * x, -np.inf), X),
    "a ufunc": (np.sin, X),
}


@pytest.mark.parametrize("case", RIGHT.values(), ids=RIGHT)
def test_right_derivatives_pass(case):
    assert ad.check_grads(case[0], case[1:]) is None


def test_arguments_are_left_as_they_were_at_second_order():
    u = X.copy()
    ad.check_grads(overwriting, (u, 0.4), order=2)
    assert np.array_equal(u, X)


def leaky(gain, layer):
    """A thousandth of the derivative in the bias is lost."""
    bias = 0.999 * layer.bias + 0.001 * ad.stop_gradient(layer.bias)
    return gain * (np.sum(layer.weights**2) + np.sin(bias))


def test_the_message_names_the_argument_and_the_part():
    with pytest.raises(AssertionError, match=r"argument 1 \(layer.bias\).*forward.*reverse"):
        ad.check_grads(leaky, (2.0, Layer(1000.0 * X, 0.5)))


@pytest.mark.parametrize("x", [X, X.astype(np.float32), X + 1j], ids=lambda x: x.dtype.name)
def test_a_small_error_is_found_in_every_dtype(x):
    with pytest.raises(AssertionError, match=r"argument 0 \(x\)"):
        ad.check_grads(lambda x: x * x + 0.1 * ad.stop_gradient(x), (x,))


@pytest.mark.parametrize("wrong", ["forward", "reverse"])
def test_each_mode_is_checked(wrong):
    def square(x):
        return x * x

    slopes = {"forward": 2.0, "reverse": 2.0, wrong: 2.1}
    ad.jvp_rule(square)(lambda x: (x * x, lambda d: slopes["forward"] * x * d))
    ad.vjp_rule(square)(lambda x: (x * x, lambda d: (slopes["reverse"] * x * d,)))
    with pytest.raises(AssertionError, match=f"direction: {wrong} mode gives [^;]*$"):
        ad.check_grads(square, (1.5,))


def test_second_order_finds_what_first_order_cannot():
    def half_frozen(x):
        frozen = ad.stop_gradient(x)
        return 2.0 * x * frozen - frozen * frozen

    ad.check_grads(half_frozen, (1.5,))
    with pytest.raises(AssertionError, match="derivative of the forward derivative"):
        ad.check_grads(half_frozen, (1.5,), order=2)


def test_a_derivative_that_is_nan_fails():
    with pytest.raises(AssertionError, match="argument 0"):
        ad.check_grads(lambda x: np.cbrt(x) ** 3, (0.0,))


def test_bad_input():
    with pytest.raises(TypeError, match="must be a tuple"):
        ad.check_grads(np.sin, X)
    with pytest.raises(TypeError, match="no argument holds a float"):
        ad.check_grads(np.sin, (3,))
    with pytest.raises(ValueError, match="order"):
        ad.check_grads(np.sin, (3.0,), order=0)
