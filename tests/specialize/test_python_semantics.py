"""Corners of Python and NumPy in which the obvious typing would give another value."""

import numpy as np
import pytest
from typed_checks import V, X, check_typed, slope_of

import adcompiler as ad

MINUS_ONE = -1


def check_on_any_route(f):
    value, gradient = ad.value_and_grad(f)(X)
    assert value == pytest.approx(f(X))
    assert gradient @ V == pytest.approx(slope_of(f), rel=1e-6)
    assert ad.jvp(f, (X,), (V,))[1] == pytest.approx(slope_of(f), rel=1e-6)


def halving_weights(x):
    return np.array([2**-k for k in range(len(x))]) @ x**2


def negative_input_as_exponent(x):
    return np.sum(np.full(len(x), 10**MINUS_ONE) * x**2)


def powers_as_strides(x):
    total = 0.0
    for k in range(1, len(x) - 1):
        total += (-1) ** (k - 2) * np.sum(x[:: 2 ** (k - 1)] ** 2)
    return total


@pytest.mark.parametrize("f", [halving_weights, negative_input_as_exponent, powers_as_strides])
def test_a_power_of_integers_has_the_type_that_its_exponent_gives(f):
    check_typed(f)


def test_the_sign_of_an_exponent_is_guarded():
    derivative = ad.grad(lambda x, n: np.array([2**n])[0] * x)
    assert [derivative(1.0, n) for n in (2, -2, 3)] == [4.0, 0.25, 8.0]


def test_an_exponent_that_turns_out_negative_takes_the_dynamic_route():
    def in_a_loop(x):
        total = 0.0
        for k in range(len(x)):
            total += 2 ** (k - 1) * x[k] ** 2
        return total

    check_on_any_route(in_a_loop)
    check_on_any_route(lambda x: np.array([10 ** (k - 2) for k in range(len(x))]) @ x)


def test_an_exponent_that_turns_out_negative_after_a_write_does_not_repeat_it():
    def f(x, out, n):
        out[0] += 1.0
        return np.array([2 ** (n - 1)])[0] * x

    assert ad.grad(f)(1.0, out := np.zeros(1), 0) == 0.5
    assert out[0] == 1.0


def reshaped_alike(x):
    total = np.outer(x[:1], x[:1]).reshape(-1) + np.outer(x, x).reshape(-1)
    return np.sum(np.sin(total)) / len(total)


def reshaped_by_a_variable(x):
    total = np.outer(x[:1], x[:1]).reshape(MINUS_ONE) + np.outer(x, x).reshape(MINUS_ONE)
    return np.sum(np.sin(total)) / len(total)


@pytest.mark.parametrize("f", [reshaped_alike, reshaped_by_a_variable])
def test_an_extent_of_minus_one_depends_on_the_array(f):
    check_typed(f)


class Mode:
    def __init__(self, name):
        self.name = name

    def __eq__(self, other):
        return self.name == other

    @property
    def fitted(self):
        raise AttributeError("not fitted yet")


def test_inequality_inverts_a_custom_equality():
    mode = Mode("fast")
    check_typed(lambda x: x[0] ** 2 if mode != "fast" else x[1] ** 3)
    check_typed(lambda x: x[0] ** 2 if "slow" != mode else x[1] ** 3)


def test_a_property_may_say_that_it_is_absent():
    mode = Mode("fast")
    check_on_any_route(lambda x: x[0] if hasattr(mode, "fitted") else 2 * x[1])
    check_on_any_route(lambda x: x[0] * getattr(mode, "fitted", 3.0))


def test_the_attributes_of_a_number_follow_the_path_taken():
    check_on_any_route(lambda x: x[0] if hasattr(max(0.0, x[1]), "shape") else 2 * x[1])


def test_classes_of_one_name_are_told_apart():
    def layer(k):
        class Layer:
            dtype, scale = float, k

        return Layer

    first, second = layer(2.0), layer(3.0)
    check_typed(lambda x: first.scale * x[0] ** 2 + second.scale * x[1] ** 2)


def test_explain_names_the_line_of_a_context_manager_that_has_no_type():
    def f(x):
        with np.printoptions(precision=2):
            return 2 * x

    assert ["np.printoptions" in x.reason for x in ad.grad(f).explain(1.0).dynamic] == [True]
