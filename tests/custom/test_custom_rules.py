"""Rules given by users. Most are deliberately not the true derivative, to show that they apply."""

import ctypes
import ctypes.util
import functools
import math
from dataclasses import dataclass

import numpy as np
import pytest
from scipy import special

import adcompiler as ad


def dynamically(f):
    """The same function, called from code that has no typed form."""

    def wrapper(*args):
        try:
            return f(*args)
        finally:
            id(None)  # This has no typed form.

    return wrapper


def slopes(f, x, target=None):
    """The derivative along ones, in both modes and from both routes; then again, warm."""
    ones = np.ones_like(x) if isinstance(x, np.ndarray) else 1.0
    found = []
    for function in (f, dynamically(f)) * 2:
        found.append(np.sum(ad.grad(function, target=target)(x)))
        found.append(ad.jvp(function, (x,), (ones,), target=target)[1])
    return found


def by_vjp(x, scale=2.0):
    return scale * np.sin(x)


def by_jvp(x, scale=2.0):
    return scale * np.sin(x)


@ad.vjp_rule(by_vjp)
def _(x, scale=2.0):
    return by_vjp(x, scale), lambda d: (d * scale * x, np.sum(d))


@ad.jvp_rule(by_jvp)
def _(x, scale=2.0):
    return by_jvp(x, scale), lambda d_x, d_scale: d_x * scale * x + d_scale


@pytest.mark.parametrize("target", ["numpy", "numba"])
@pytest.mark.parametrize("ruled", [by_vjp, by_jvp])
def test_one_rule_gives_both_modes_in_a_loop(ruled, target):
    def f(x):
        total = 0.0
        for k in range(3):
            total += np.sum(ruled(k * x))
        return total

    x = np.array([0.5, 2.0])
    assert slopes(f, x, target) == pytest.approx([2.0 * 5 * 2.5] * 8)
    assert ad.grad(f).explain(x).dynamic == []


@pytest.mark.parametrize("ruled", [by_vjp, by_jvp])
def test_one_rule_serves_every_argument_type(ruled):
    def f(s, single, double):
        tripled = functools.partial(ruled, scale=3.0)
        return ruled(s) + np.sum(tripled(single)) + np.sum(ruled(double, scale=s))

    args = 0.5, np.float32([1.0, 2.0]), np.array([3.0, 4.0, 5.0])
    for function in f, dynamically(f):
        d_s, d_single, d_double = ad.grad(function, (0, 1, 2))(*args)
        assert d_s == pytest.approx(1.0 + 3)
        assert d_single.dtype == np.float32
        np.testing.assert_allclose(d_single, [3.0, 6.0])
        np.testing.assert_allclose(d_double, [1.5, 2.0, 2.5])


def test_each_mode_prefers_its_own_rule():
    def g(x):
        return x

    ad.vjp_rule(g)(lambda x: (x, lambda d: (3 * d,)))
    ad.jvp_rule(g)(lambda x: (x, lambda d: 5 * d))
    assert slopes(lambda x: g(x) + x, 1.0) == [4.0, 6.0] * 4


def test_a_later_rule_takes_effect_on_the_next_call():
    def g(x):
        return x * x

    derivatives = ad.grad(lambda x: g(x)), ad.grad(dynamically(g))
    assert [each(3.0) for each in derivatives] == [6.0, 6.0]
    for slope in 7.0, 8.0:
        ad.vjp_rule(g)(lambda x, k=slope: (g(x), lambda d: (k * d,)))
        assert [each(3.0) for each in derivatives] == [slope, slope]


def test_a_rule_belongs_to_one_closure_not_to_its_code():
    def make():
        return lambda x: x * x

    first, second, third = make(), make(), make()
    ad.vjp_rule(first)(lambda x: (x * x, lambda d: (d,)))
    derivative = ad.grad(lambda x, g: g(x))
    assert [derivative(3.0, g) for g in (first, second, third)] == [1.0, 6.0, 6.0]
    ad.vjp_rule(third)(lambda x: (x * x, lambda d: (2 * d,)))
    assert [derivative(3.0, g) for g in (first, second, third)] == [1.0, 6.0, 2.0]


LIBM = ctypes.CDLL(ctypes.util.find_library("m"))
LIBM.sinh.restype, LIBM.sinh.argtypes = ctypes.c_double, [ctypes.c_double]
LIBM.cosh.restype, LIBM.cosh.argtypes = ctypes.c_double, [ctypes.c_double]
ad.vjp_rule(LIBM.sinh)(lambda x: (LIBM.sinh(x), lambda d: (d * LIBM.cosh(x),)))


def test_a_ctypes_function_stays_in_typed_code():
    def f(x):
        for _ in range(2):
            x = LIBM.sinh(x)
        return x

    assert ad.grad(f).explain(0.3).dynamic == []
    assert slopes(f, 0.3) == pytest.approx([math.cosh(math.sinh(0.3)) * math.cosh(0.3)] * 8)


def test_a_ufunc():
    @ad.jvp_rule(special.it2struve0)
    def _(x):
        return special.it2struve0(x), lambda d: -d * special.struve(0, x) / x

    x = np.array([0.5, 1.5])
    expected = -np.sum(special.struve(0, x) / x)
    assert slopes(lambda x: np.sum(special.it2struve0(x)), x) == pytest.approx([expected] * 8)


def test_a_function_without_a_typed_form_joins_typed_code_once_its_result_is_known():
    def g(x):
        try:
            return np.array([1.0, 2.0]) * x
        finally:
            id(None)  # This has no typed form.

    ad.vjp_rule(g)(lambda x: (g(x), lambda d: (d[0] + 2 * d[1],)))

    def f(x):
        return np.sum(g(x) ** 2)

    assert ad.grad(f).explain(1.5).dynamic
    assert slopes(f, 1.5) == pytest.approx([15.0] * 8)
    assert ad.grad(f).explain(1.5).dynamic == []


@dataclass
class Span:
    width: float

    @property
    def area(self):
        return self.width**2

    def __matmul__(self, other):
        return Span(self.width * other.width)


class Narrow(Span):
    def __matmul__(self, other):
        return Span(self.width * other.width)


ad.vjp_rule(Span.area)(lambda self: (self.area, lambda d: (Span(10 * d),)))
ad.jvp_rule(Span.__matmul__)(lambda a, b: (a @ b, lambda d, e: Span(d.width + 100 * e.width)))


def test_a_property_and_an_operator_but_not_an_override():
    assert slopes(lambda x: Span(x).area, 3.0) == [10.0] * 8
    assert slopes(lambda x: (Span(2 * x) @ Span(3 * x)).width, 1.0) == [302.0] * 8
    assert slopes(lambda x: (Narrow(2 * x) @ Span(3 * x)).width, 1.0) == [12.0] * 8


def twice(g, x):
    return g(g(x))


@ad.vjp_rule(twice)
def _(g, x):
    middle, first = ad.vjp(g, x)
    value, second = ad.vjp(g, middle)
    return value, lambda d: (None, first(second(d)[0])[0])


def test_a_rule_differentiates_a_function_that_it_is_given():
    expected = math.cos(math.sin(0.4)) * math.cos(0.4)
    assert slopes(lambda x: twice(np.sin, x), 0.4) == pytest.approx([expected] * 8)
    assert slopes(lambda x: twice(lambda y: math.sin(y), x), 0.4) == pytest.approx([expected] * 8)


def test_later_writes_do_not_reach_what_a_rule_keeps():
    def f(x):
        a = 1.0 * x
        y = by_vjp(a)
        a[:] = 0.0
        total = np.sum(y)
        y[:] = 0.0
        return total

    assert slopes(f, np.array([0.5, 2.0])) == pytest.approx([5.0] * 8)


@pytest.mark.parametrize(
    "cotangents", [lambda d: d, lambda d: (d, d), lambda d: (d[:1],), lambda d: (Span(1.0),)]
)
def test_a_wrong_pullback_is_named(cotangents):
    def g(x):
        return 2 * x

    @ad.vjp_rule(g)
    def careless(x):
        return g(x), cotangents

    for f in g, dynamically(g):
        with pytest.raises((TypeError, ValueError), match="careless"):
            ad.vjp(f, np.ones(3))[1](np.ones(3))
        with pytest.raises((TypeError, ValueError), match="careless"):
            ad.jvp(f, (np.ones(3),), (np.ones(3),))


@pytest.mark.parametrize("result", [lambda x: x, lambda x: (x, lambda d: d[1:])])
def test_a_wrong_differential_is_named(result):
    def g(x):
        return 2 * x

    @ad.jvp_rule(g)
    def careless(x):
        return result(x)

    with pytest.raises((TypeError, ValueError), match="careless"):
        ad.jvp(g, (np.ones(3),), (np.ones(3),))
    with pytest.raises((TypeError, ValueError), match="careless"):
        ad.vjp(g, np.ones(3))


def test_writing_a_differentiated_argument_is_refused():
    def g(x):
        x *= 2
        return np.sum(x)

    ad.vjp_rule(g)(lambda x: (g(x), lambda d: (2 * d * np.ones(2),)))
    with pytest.raises(ad.CompileError, match="writes to a differentiated argument"):
        ad.grad(lambda x: g(x * x))(np.ones(2))


def test_writing_a_constant_argument_takes_effect():
    def g(x, calls):
        calls[0] += 1
        return 2 * x

    ad.vjp_rule(g)(lambda x, calls: (g(x, calls), lambda d: (3 * d, None)))
    calls = np.zeros(1)
    assert [ad.grad(lambda x: g(x, calls) * calls[0])(1.0) for _ in range(3)] == [3.0, 6.0, 9.0]


STATE = {"gain": 1.0}


def amplified(x):
    return STATE["gain"] * x


ad.vjp_rule(amplified)(lambda x: (amplified(x), lambda d: (STATE["gain"] * d,)))


def through_a_global(x):
    STATE["gain"] = x * x
    return amplified(x)


def through_a_global_and_an_argument(x):
    STATE["gain"] = x
    return amplified(x)


BUFFER = np.ones(1)


def weighted(a):
    return a @ BUFFER


ad.vjp_rule(weighted)(lambda a: (weighted(a), lambda d: (d * BUFFER,)))


def through_an_array_and_an_argument(x):
    BUFFER[0] = x
    return weighted(BUFFER)


def through_a_callback(x):
    return twice(lambda y: x * y, 2.0) + x


@pytest.mark.parametrize(
    "f",
    [
        through_a_global,
        through_a_global_and_an_argument,
        through_an_array_and_an_argument,
        through_a_callback,
    ],
)
def test_a_hidden_dependence_is_refused(f):
    with pytest.raises(ad.CompileError, match="closure, a global or a callback"):
        ad.grad(f)(3.0)
    with pytest.raises(ad.CompileError, match="closure, a global or a callback"):
        ad.jvp(f, (3.0,), (1.0,))


def test_eval_does_not_make_a_function_answer_for_the_rest_of_its_module():
    namespace = {}
    exec("def square(x): return eval('x * x')\ndef load(name): return __import__(name)", namespace)
    square = namespace["square"]
    ad.vjp_rule(square)(lambda x: (square(x), lambda d: (7 * d,)))
    assert ad.grad(dynamically(square))(1.5) == 7.0

    def through_a_global(x):
        namespace["scale"] = x
        return square(x)

    with pytest.raises(ad.CompileError, match="a closure, a global or a callback"):
        ad.grad(dynamically(through_a_global))(1.5)
