"""``debug_nans``. In each faulty program, the line to blame says so."""

import inspect
import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose

import adcompiler as ad
from adcompiler.dynamic.jit import regions
from adcompiler.specialize.core.resolution import DECLINED

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
X = np.array([0.0, 1.0, 4.0])


def infinite_slope(x):
    y = x * 2.0
    z = np.sqrt(y)  # blamed
    return np.sum(z + y)


def zero_after_the_slope(x):
    y = np.sqrt(x)  # blamed
    return np.sum(np.cos(y))


def zero_before_the_slope(x):
    squares = x[:1] @ x[:1]
    return math.sqrt(squares)  # blamed


def zero_from_a_contraction(x):
    y = np.sqrt(x)  # blamed
    return y @ np.sin(y)


def literal_zero(x):
    y = np.sqrt(x)  # blamed
    return np.sum(0.0 * y)


def accumulated(x):
    u = x * 1.0
    u += np.sqrt(x)  # blamed
    return np.sum(u)


def through_storage(x):
    u, history = x.copy(), []
    for i in range(len(u)):
        u[i] = u[i] ** 0.5  # blamed
        history.append(u[i] * u[i])
    return sum(history)


def after_a_harmless_one(x):
    safe = np.where(x > 0, np.log(x), 0.0)
    unsafe = np.cbrt(x.astype(np.float32))  # blamed
    more = np.where(x > 0, 1.0 / x, 0.0)
    return np.sum(safe + unsafe + more)


def masked(x):
    unused = np.log(x)  # noqa: F841
    return np.sum(np.where(x > 0, np.sqrt(x), 0.0)) + np.sum(np.sqrt(x)[1:])


def with_zeros_but_finite(x):
    u = np.eye(3) @ (x * x)
    for i in range(1, 3):
        u[i] *= u[i - 1] + x[0]
    return np.sum(np.cos(u) * abs(x))


FAULTY = [infinite_slope, zero_after_the_slope, zero_before_the_slope, zero_from_a_contraction]
FAULTY += [literal_zero, accumulated, through_storage, after_a_harmless_one]


def blamed(function):
    lines, first = inspect.getsourcelines(function)
    (line,) = [k for k, text in enumerate(lines, first) if "# blamed" in text]
    return f"^{__file__}:{line}: "


def reverse(f, target=None):
    return ad.grad(f, target=target)(X)


def forward(f, target=None):
    return ad.jvp(f, (X,), (np.ones(3),), target=target)[1]


@pytest.fixture(params=["typed", "regions", "operations"])
def route(request, monkeypatch):
    """What to wrap a function in, to have it run that way."""
    if request.param == "operations":
        monkeypatch.setattr(regions, "try_function", lambda *_: DECLINED)
    return (lambda f: f) if request.param == "typed" else dynamically


def dynamically(f):
    def wrapper(x):
        try:
            return f(x)
        finally:
            id(None)  # This has no typed form.

    return wrapper


@pytest.mark.parametrize("mode", [forward, reverse])
@pytest.mark.parametrize("f", FAULTY)
def test_the_line_is_named(f, mode, route):
    with ad.debug_nans(), pytest.raises(FloatingPointError, match=blamed(f)):
        mode(route(f))


@pytest.mark.parametrize("mode", [forward, reverse])
@pytest.mark.parametrize("f", [masked, with_zeros_but_finite])
def test_a_sound_derivative_is_unchanged(f, mode, route):
    expected = mode(route(f))
    with ad.debug_nans():
        assert_allclose(mode(route(f)), expected, rtol=1e-14)


@pytest.mark.parametrize("mode", [forward, reverse])
def test_on_numba(mode):
    pytest.importorskip("numba")
    with ad.debug_nans(), pytest.raises(FloatingPointError, match=blamed(through_storage)):
        mode(through_storage, "numba")


def test_it_ends_with_the_block_and_leaves_the_source_alone():
    gradient = ad.grad(zero_after_the_slope)
    source = gradient.source(X)
    with pytest.raises(FloatingPointError), ad.debug_nans():
        gradient(x=X)
    assert gradient(X)[0] == 0.0 and gradient.source(X) == source


def test_other_threads_are_not_affected():
    with ad.debug_nans(), ThreadPoolExecutor(1) as pool:
        assert pool.submit(reverse, infinite_slope).result()[0] == np.inf


def test_a_pullback_is_checked_when_it_is_called():
    pullback = ad.vjp(infinite_slope, X)[1]
    with ad.debug_nans():
        assert not pullback(0.0)[0].any()
        with pytest.raises(FloatingPointError, match=blamed(infinite_slope)):
            pullback(1.0)


def test_second_derivatives(route):
    def power(x):
        return np.sum(x**1.5)  # blamed

    def slopes(x):
        return np.sum(ad.grad(power)(x))

    with ad.debug_nans():
        assert_allclose(reverse(route(power)), [0.0, 1.5, 3.0])
        with pytest.raises(FloatingPointError, match="test_debug_nans.py"):
            reverse(route(slopes))


def root(x):
    return np.sqrt(x)


ad.vjp_rule(root)(lambda x: (np.sqrt(x), lambda d: (0.5 * d / np.sqrt(x),)))
ad.jvp_rule(root)(lambda x: (np.sqrt(x), lambda d: 0.5 * d / np.sqrt(x)))


@pytest.mark.parametrize("mode", [forward, reverse])
def test_a_custom_rule_is_blamed_at_its_call(mode, route):
    def ruled(x):
        y = x * 3.0
        z = root(y)  # blamed
        return np.sum(np.exp(z))

    with ad.debug_nans(), pytest.raises(FloatingPointError, match=blamed(ruled)):
        mode(route(ruled))
