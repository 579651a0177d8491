"""Higher derivatives and matrices through users' rules."""

import ctypes
import ctypes.util
import itertools
import math
from dataclasses import dataclass

import numpy as np
import pytest
from scipy import optimize, special
from test_custom_rules import dynamically

import adcompiler as ad
from adcompiler.specialize.core import overrides

X, V = np.array([0.4, -0.7, 1.1]), np.array([0.3, 1.0, -0.6])


def reverse(f):
    return lambda x: np.sum(ad.grad(f)(x) * V)


def forward(f):
    return lambda x: ad.jvp(f, (x,), (V,))[1]


def hidden(function):
    """A function that only a rule can differentiate."""
    return ad.non_differentiable(lambda x: function(x))


def wave(kind):
    """A sine whose rule calls the sine itself, as a cosine."""
    compute = hidden(np.sin)

    def sine(x):
        return compute(x)

    if kind == "vjp":
        ad.vjp_rule(sine)(lambda x: (sine(x), lambda d: (d * sine(x + np.pi / 2),)))
    else:
        ad.jvp_rule(sine)(lambda x: (sine(x), lambda d: d * sine(x + np.pi / 2)))
    return sine


SINES = {kind: wave(kind) for kind in ("vjp", "jvp")}
either_rule = pytest.mark.parametrize("sine", SINES.values(), ids=SINES)


def program(sine):
    def f(x):
        y = x * x
        for k in range(2):
            y[k] += sine(y[k + 1] * x[k])
        return np.sum(sine(y) * x)

    return f


@either_rule
@pytest.mark.parametrize("order", [2, pytest.param(3, marks=pytest.mark.slow)])
def test_every_mix_of_modes(sine, order):
    expected = program(np.sin)
    for _ in range(order):
        expected = forward(expected)
    for modes in itertools.product((forward, reverse), repeat=order):
        f = program(sine)
        for mode in modes:
            f = mode(f)
        assert f(X) == pytest.approx(expected(X)), modes


@either_rule
@pytest.mark.parametrize("route", [lambda f: f, dynamically], ids=["typed", "dynamic"])
def test_hessians(sine, route):
    f, expected = route(program(sine)), ad.hessian(program(np.sin))(X)
    np.testing.assert_allclose(ad.hessian(f)(X), expected)
    np.testing.assert_allclose(ad.hessian(f, sparse=True)(X).toarray(), expected)
    np.testing.assert_allclose(ad.hvp(f)(X, V), expected @ V)
    np.testing.assert_allclose(ad.hvp(ad.forward_mode(f))(X, V), expected @ V)


@either_rule
@pytest.mark.parametrize("mode", ["forward", "reverse"])
def test_jacobians(sine, mode):
    def tall(x, sine):
        return sine(np.outer(x, np.arange(3.0)).ravel()) * x[0]

    expected = ad.jacobian(tall)(X, np.sin)
    np.testing.assert_allclose(ad.jacobian(tall, mode=mode)(X, sine), expected)
    found = ad.jacobian(tall, mode=mode, sparse=True)(X, sine)
    np.testing.assert_allclose(found.toarray(), expected)
    assert found.nnz == 15


def test_the_rule_is_what_is_differentiated():
    def g(x):
        return x

    ad.vjp_rule(g)(lambda x: (g(x), lambda d: (d * x**3,)))
    assert ad.grad(ad.grad(g))(2.0) == 12.0
    assert ad.grad(ad.grad(lambda x: g(x) ** 2))(2.0) == 2 * 8 * 8 + 2 * 2 * 12


LIBM = ctypes.CDLL(ctypes.util.find_library("m"))
for each in LIBM.exp, LIBM.sinh, LIBM.cosh:
    each.restype, each.argtypes = ctypes.c_double, [ctypes.c_double]
ad.jvp_rule(LIBM.exp)(lambda x: (y := LIBM.exp(x), lambda d: d * y))
ad.vjp_rule(LIBM.sinh)(lambda x: (LIBM.sinh(x), lambda d: (d * LIBM.cosh(x),)))


def test_a_c_function():
    third = ad.grad(ad.grad(ad.grad(lambda x: LIBM.exp(2 * x))))
    assert third(0.3) == pytest.approx(8 * math.exp(0.6))


def test_a_rule_that_cannot_be_followed_is_refused_not_zero():
    with pytest.raises(ad.CompileError, match="test_rules_nested.py"):
        ad.grad(ad.grad(lambda x: LIBM.sinh(x)))(0.3)
    with pytest.raises(ad.CompileError, match="test_rules_nested.py"):
        ad.jvp(ad.grad(lambda x: LIBM.sinh(x)), (0.3,), (1.0,))


def test_a_ufunc(monkeypatch):
    monkeypatch.setattr(overrides, "_by_identity", {})  # Later tests need the library's rule.

    @ad.vjp_rule(special.exprel)
    def _(x):
        y = special.exprel(x)
        return y, lambda d: (d * (y + (1 - y) / x),)

    ad.check_grads(lambda x: special.exprel(x * x), (X,), order=2)


@dataclass
class Box:
    x: float

    def multiplied(self, other):
        return Box(self.x * other.x)


@ad.vjp_rule(Box.multiplied)
def _(self, other):
    return self.multiplied(other), lambda d: (Box(d.x * other.x), Box(d.x * self.x))


def test_a_method():
    def f(a, b):
        return a.multiplied(b).multiplied(a).x

    aa, ab = ad.hessian(f, (0, 1))(Box(3.0), Box(10.0))[0].x
    assert (aa.x, ab.x) == (20.0, 6.0)
    ad.check_grads(f, (Box(3.0), Box(10.0)), order=2)


def settle(step, a):
    x = np.zeros_like(a)
    for _ in range(60):
        x = step(a, x)
    return x


@ad.vjp_rule(settle)
def _(step, a):
    x = settle(step, a)
    _, pull = ad.vjp(step, a, x)

    def pullback(d):
        w = d
        while np.abs(d + pull(w)[1] - w).max() > 1e-10:
            w = d + pull(w)[1]
        return None, pull(w)[0]

    return x, pullback


def contraction(a, x):
    return a + 0.2 * np.cos(x[::-1])


def unrolled(a):
    x = np.zeros_like(a)
    for _ in range(60):
        x = contraction(a, x)
    return x


def test_a_pullback_that_iterates_until_it_converges():
    def f(a):
        return settle(contraction, a)

    np.testing.assert_allclose(forward(f)(X), forward(unrolled)(X), rtol=1e-7)
    found = ad.jacobian(f, sparse=True)(X).toarray()
    np.testing.assert_allclose(found, ad.jacobian(unrolled)(X), rtol=1e-7)
    for target in f(X), 0.0:
        expected = ad.hvp(lambda a, y: np.sum((unrolled(a) - y) ** 2))(X, V, target)
        found = ad.hvp(lambda a, y: np.sum((f(a) - y) ** 2))(X, V, target)
        np.testing.assert_allclose(found, expected, rtol=1e-6)


def test_a_pullback_that_clips_is_transposed_at_zero():
    def clipped(x):
        return x

    ad.vjp_rule(clipped)(lambda x: (x, lambda d: (np.clip(d, -0.1, 0.1),)))
    np.testing.assert_allclose(forward(clipped)(X), V)


def test_levels_are_not_confused():
    sine = SINES["vjp"]

    def f(x):
        return x * ad.grad(lambda y: sine(x) * y + sine(x + y))(2 * x)

    expected = ad.grad(lambda x: x * (np.sin(x) + np.cos(3 * x)))(0.4)
    assert ad.grad(f)(0.4) == pytest.approx(expected)
    assert ad.jvp(f, (0.4,), (1.0,))[1] == pytest.approx(expected)


def test_the_function_runs_once():
    calls = []

    def cube(x):
        calls.append(None)
        return x**3

    ad.jvp_rule(cube)(lambda x: (cube(x), lambda d: 3 * x**2 * d))
    np.testing.assert_allclose(ad.hessian(lambda x: np.sum(cube(x)))(X), np.diag(6 * X))
    assert len(calls) == 1


def test_an_opaque_pullback_has_a_full_pattern():
    compute = hidden(np.cumsum)

    def running(x):
        return compute(x)

    ad.vjp_rule(running)(lambda x: (running(x), lambda d: (running(d[::-1])[::-1],)))
    found = ad.jacobian(lambda x: np.append(running(x[:2]), x[2] ** 2), sparse=True)(X)
    np.testing.assert_allclose(found.toarray(), [[1, 0, 0], [1, 1, 0], [0, 0, 2.2]])
    assert found.nnz == 5


def test_a_differential_that_needs_its_own_transpose_is_refused():
    def twice(x):
        return 2 * x

    ad.jvp_rule(twice)(lambda x: (twice(x), lambda d: twice(d)))
    assert ad.jvp(twice, (1.0,), (3.0,))[1] == 6.0
    with pytest.raises(ad.CompileError, match="vjp_rule"):
        ad.grad(twice)(1.0)


@either_rule
def test_a_pullback_made_earlier_is_differentiated_in_its_cotangent(sine):
    _, pullback = ad.vjp(lambda x: 2 * sine(x), X)
    found = ad.grad(lambda d: np.sum(pullback(d)[0] ** 2))(V)
    np.testing.assert_allclose(found, 8 * V * np.cos(X) ** 2)


@either_rule
def test_a_rule_inside_a_solver(sine):
    def root(a):
        return optimize.brentq(lambda x: sine(x) - a, 0.0, 1.5, xtol=1e-14)

    def lowest(a):
        return optimize.minimize_scalar(lambda x: a * x - sine(x), (0.0, 1.0, 2.0), tol=1e-12).x

    assert ad.grad(ad.grad(root))(0.6) == pytest.approx(0.6 / 0.8**3)
    assert ad.grad(lowest)(0.6) == pytest.approx(-1 / 0.8, rel=1e-5)
