"""Derivatives of dynamic derivatives."""

import numpy as np
import pytest
from differences import slopes
from ledger_checks import X, gradient, untyped
from numpy.lib.stride_tricks import sliding_window_view
from test_regions import Filter, extend, roll_back

import adcompiler as ad

V = np.cos(np.arange(5.0))


def scalars(x):
    return sum(untyped(v) ** 3 * x[k - 1] for k, v in enumerate(x))


def views_and_stores(x):
    a = untyped(x * x)
    a[1:] *= untyped(np.sin(a[:-1]))
    return np.sum(np.cos(sliding_window_view(a, 2) * x[:4, None]))


def written_object(x):
    section = untyped(Filter(x[0]))
    return sum(section.step(sample) for sample in x) * section.state


def written_lists(x):
    values, states = untyped([*x]), untyped([x.copy(), np.ones(5)])
    roll_back(values, x[1])
    extend(states, 2)
    return values[2] * values[0] + np.sum(states[-1] * states[0])


def compiled_loop(x):
    level = untyped(x[0])
    for i in range(7):
        level = np.sin(level * x[i % 5]) + level
    return untyped(level) ** 2


@pytest.mark.parametrize(
    "f", [scalars, views_and_stores, written_object, written_lists, compiled_loop]
)
def test_second_derivatives_in_every_mix(f):
    expected = slopes(lambda x: gradient(f, x) @ V, X)
    reverse_over_reverse = ad.grad(lambda x: ad.grad(f)(x) @ V)(X.copy())
    forward_over_reverse = ad.jvp(ad.grad(f), (X.copy(),), (V,))[1]
    reverse_over_forward = ad.grad(lambda x: ad.jvp(f, (x,), (V,))[1])(X.copy())
    for found in reverse_over_reverse, forward_over_reverse, reverse_over_forward:
        np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-7)
    twice_forward = ad.jvp(lambda x: ad.jvp(f, (x,), (V,))[1], (X.copy(),), (V,))[1]
    assert twice_forward == pytest.approx(expected @ V, rel=1e-5)


def test_a_third_derivative():
    assert ad.grad(ad.grad(ad.grad(lambda x: untyped(x) ** 4)))(1.5) == pytest.approx(36.0)


def test_levels_are_not_confused():
    def f(x):
        return x * ad.grad(lambda y: untyped(x + y) * y)(x)

    assert ad.grad(f)(2.0) == pytest.approx(12.0)


def test_an_array_is_the_variable_of_one_level_and_a_capture_of_another():
    def f(x):
        return np.sum(ad.grad(lambda y: np.sum(untyped(y * y * x)))(x) * V)

    np.testing.assert_allclose(ad.grad(f)(X), 4 * X * V)


def test_a_pullback_is_called_twice_inside_a_derivative():
    def f(x):
        _, pullback = ad.vjp(lambda y: untyped(np.sin(y)), x)
        return np.sum(pullback(x)[0] * pullback(V)[0])

    expected = slopes(lambda x: np.sum(x * V * np.cos(x) ** 2), X)
    np.testing.assert_allclose(ad.grad(f)(X), expected, rtol=1e-6)


@pytest.mark.parametrize("inner", [np.sin, lambda y: untyped(np.sin(y))])
def test_a_pullback_made_earlier_is_differentiated_in_its_cotangent(inner):
    _, pullback = ad.vjp(inner, X)
    found = ad.grad(lambda d: np.sum(pullback(d)[0] ** 2))(V)
    np.testing.assert_allclose(found, 2 * V * np.cos(X) ** 2)


def test_an_array_of_rank_zero_between_regions():
    def f(x):
        return np.sum(untyped(np.asarray(x * x)) ** 3)

    assert ad.grad(ad.grad(f))(1.0) == pytest.approx(30.0)
