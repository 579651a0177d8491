"""Rules and markers that are compiled in. Most rules are not the true derivative, to show in it."""

import math

import numpy as np
import pytest
from test_custom_rules import Span, dynamically, slopes

import adcompiler as ad
from adcompiler.custom import linear

X = np.array([0.4, -0.7, 1.1])
GAIN = np.array([2.0])


@pytest.fixture
def never_called(monkeypatch):
    """Fails a test that calls a rule as Python."""
    monkeypatch.delattr(linear.Linearized, "_isolated")


def wave(x):
    return math.sin(x)


@ad.vjp_rule(wave)
def _(x):
    y = wave(x)
    return y, lambda d: (d * GAIN[0] * y,)


@ad.non_differentiable
def level(x):
    return math.cos(x)


@ad.forward_mode
def cube(x):
    return x * x * x


def oscillator(k, steps=20):
    position, energy = 1.0, 0.0
    for _ in range(steps):
        position -= 0.1 * k * wave(position) * level(position)
        energy += cube(position)
    return energy


def test_a_loop_with_a_rule_and_markers_is_native(interpreted, request):
    expected = ad.value_and_grad(dynamically(oscillator)).call_dynamically(0.7)
    request.getfixturevalue("never_called")
    derivative = ad.value_and_grad(oscillator, target="numba")
    assert derivative(0.7) == pytest.approx(expected)
    assert ad.jvp(oscillator, (0.7,), (1.0,)) == pytest.approx(expected)
    assert derivative.explain(0.7).interpreted == []


def test_what_a_rule_reads_is_never_stale(never_called, monkeypatch):
    derivative = ad.grad(lambda x: wave(x))
    assert derivative(0.5) == 2 * math.sin(0.5)
    monkeypatch.setitem(globals(), "GAIN", np.array([3.0]))
    assert derivative(0.5) == 3 * math.sin(0.5)


def test_a_rule_applies_again_inside_itself(never_called):
    def f(x):
        return wave(x)

    assert ad.grad(ad.grad(ad.grad(f)))(0.5) == pytest.approx(8 * math.sin(0.5))
    assert ad.hessian(f)(0.5) == pytest.approx(4 * math.sin(0.5))


def scaled(span, x):
    return Span(span.width * x[0]), x


@ad.jvp_rule(scaled)
def _(span, x):
    def differential(d_span, d_x):
        d_x *= x
        return Span(3 * d_span.width), d_x

    return scaled(span, x), differential


def test_a_rule_has_arguments_and_derivatives_of_its_own(never_called):
    def f(x):
        a, total = 1.0 * x, 0.0
        for _ in range(2):
            span, b = scaled(Span(x[1]), a)
            a += 1.0
            b *= 2.0
            total += span.width + np.sum(b)
        return total

    expected = 2 * X + 2 * (X + 1) + [0, 6, 0]
    np.testing.assert_allclose(ad.grad(f)(X), expected)
    np.testing.assert_allclose(ad.jacobian(f, mode="forward")(X), expected)
    _, pullback = ad.vjp(f, point := X.copy())
    point[:] = 0.0
    np.testing.assert_allclose([pullback(1.0)[0] for _ in range(2)], [expected] * 2)


def test_a_clip_is_compiled_in(never_called):
    def clipped(x):
        return x

    ad.vjp_rule(clipped)(lambda x: (x, lambda d: (np.clip(d, -0.5, 0.5),)))
    np.testing.assert_allclose(ad.grad(lambda x: clipped(x) @ X)(X), [0.4, -0.5, 0.5])
    np.testing.assert_allclose(ad.jvp(lambda x: clipped(x), (X,), (X,))[1], X)


@pytest.mark.parametrize(
    "pullback",
    [
        lambda d: (3 * d if d.any() else np.zeros(3),),
        lambda d: (np.where(d == 0, 0.0, 3 * d),),
        lambda d: (np.where(d > 1e-300, 3 * d, 0.0),),
        lambda d: (3 * np.sqrt(d @ d + 1e-300) * (d / np.sqrt(d @ d + 1e-300)),),
    ],
)
def test_a_pullback_that_looks_at_its_argument_is_not_transposed_at_zero(pullback):
    def g(x):
        return 1.0 * x

    ad.vjp_rule(g)(lambda x: (g(x), pullback))
    np.testing.assert_allclose(ad.jvp(lambda x: g(x), (X,), (X,))[1], 3 * X)


def test_a_cotangent_that_nobody_asks_for_may_have_any_shape(never_called):
    def g(x, w):
        return x * w

    ad.vjp_rule(g)(lambda x, w: (g(x, w), lambda d: (d * w, d * x)))
    np.testing.assert_allclose(ad.grad(lambda x, w: np.sum(g(x, w)))(X, GAIN), [2.0] * 3)
    with pytest.raises(ValueError, match="in the rule <lambda> .test_compiled_in.py"):
        ad.grad(lambda w, x: np.sum(g(x, w)))(GAIN, X)


def test_a_nan_from_a_rule_is_named():
    def g(x):
        return x

    ad.vjp_rule(g)(lambda x: (x, lambda d: (d * np.log(x),)))
    with ad.debug_nans(), np.errstate(all="ignore"):
        with pytest.raises(FloatingPointError, match="test_compiled_in.py"):
            ad.grad(lambda x: np.sum(g(x)))(X)
        with pytest.raises(FloatingPointError, match="test_compiled_in.py"):
            ad.jvp(lambda x: g(x), (X,), (X,))


def test_forward_mode_of_a_matrix_and_a_number(never_called):
    @ad.forward_mode
    def inner(a, s, n):
        return np.sin(a @ a) * s, n + 1, wave(s)

    def f(a, s):
        b, n, c = inner(a.T, s, 2)
        return n * np.sum(b * a) + c

    def plain(a, s):
        return 3 * np.sum(np.sin(a.T @ a.T) * s * a) + wave(s)

    args = np.outer(X, X + 1), 0.3
    for found, expected in zip(*(ad.grad(g, (0, 1))(*args) for g in (f, plain)), strict=True):
        np.testing.assert_allclose(found, expected)


def test_a_marked_result_is_constant_at_every_order():
    def f(x):
        return x * x * level(x)

    assert slopes(ad.grad(f), 0.3) == pytest.approx([2 * math.cos(0.3)] * 8)


def test_a_rule_may_give_the_keys_of_its_value_in_another_order(never_called):
    def g(x):
        return {"a": x, "b": 2 * x}

    ad.vjp_rule(g)(lambda x: ({"b": 2 * x, "a": x}, lambda d: (3 * d["a"] + 5 * d["b"],)))
    assert ad.value_and_grad(lambda x: g(x)["a"])(1.0) == (1.0, 3.0)
