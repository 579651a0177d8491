"""Python functions are followed through whatever wraps them, on both routes."""

import functools
import math

import numba
import numpy as np
import pytest
from differences import slopes
from ledger_checks import X, check

import adcompiler as ad


def check_both_routes(f, typed=True, target="numpy"):
    check(f)
    derivative = ad.value_and_grad(f, target=target)
    value, gradient = derivative(X.copy())
    assert value == pytest.approx(f(X.copy()))
    np.testing.assert_allclose(gradient, slopes(f, X), rtol=1e-5, atol=1e-7)
    if typed:
        assert "ledger" not in derivative.source(X)


@numba.njit
def spring(gap, stiffness=2.0):
    return stiffness * math.sin(gap) ** 2


@numba.njit
def chain(x):
    total = 0.0
    for i in numba.prange(1, len(x)):
        total += spring(x[i] - x[i - 1], stiffness=x[0])
    return total


@pytest.mark.parametrize("target", ["numpy", pytest.param("numba", marks=pytest.mark.slow)])
def test_jitted_functions_call_each_other(target):
    check_both_routes(lambda x: chain(x * x), target=target)


def test_a_jitted_function_is_differentiated_directly():
    assert ad.grad(spring)(0.3) == pytest.approx(2 * math.sin(0.6))


def test_a_declared_signature_converts_numbers():
    @numba.njit("f8(f8, i8)")
    def power(base, exponent):
        return base**exponent

    @numba.njit("i8(f8)")
    def whole(x):
        return 3 * x

    check_both_routes(lambda x: power(x[0], 2 * x[3]) + whole(x[3]) * x[1])


def soft(x, width):
    return x * x / (2 * width) if abs(x) < width else abs(x) - width / 2


def test_numba_vectorize_of_numbers_needs_no_loop():
    inner = numba.vectorize(soft)
    outer = numba.vectorize(lambda x, k: inner(x, 1.0) * k)
    gradient = ad.grad(lambda x: outer(x, 3))
    assert gradient(0.5) == 1.5 and "range(" not in gradient.source(0.5)


@pytest.mark.parametrize("signatures", [(), (["f4(f4, f4)", "f8(f8, f8)"],)])
def test_numba_vectorize_broadcasts(signatures):
    ufunc = numba.vectorize(*signatures)(soft)
    check_both_routes(lambda x: np.sum(ufunc(x[:, None], 0.5 + x[2:4])) + ufunc(x[0], 1.0))


def test_a_jitted_function_that_draws_is_refused():
    @numba.njit
    def noisy(x):
        return x * np.random.rand()

    with pytest.raises(ad.CompileError, match=r"test_wrappers\.py:\d+.*noisy"):
        ad.grad(lambda x: 2 * noisy(x))(1.0)


def test_numpy_vectorize_is_typed():
    vectorized = np.vectorize(lambda a, b: math.sin(a) * b)
    check_both_routes(lambda x: np.sum(vectorized(x[:, None], x[1:3]) ** 2))


def test_numpy_vectorize_takes_its_dtype_from_the_first_result():
    ramp = np.vectorize(lambda a: 3 * a if a > 0 else 0)
    check_both_routes(lambda x: np.sum(ramp(x[1:]) * x[1:]), typed=False)


@pytest.mark.parametrize(
    "use",
    [
        lambda x: np.vectorize(np.polyval, excluded=[0])(x, x[:2]),
        lambda x: np.vectorize(soft, otypes=[float])(x, width=x[3]),
        lambda x: np.multiply(*np.vectorize(lambda a: (a * x[0], a * a), cache=True)(x)),
        lambda x: np.vectorize(np.convolve, signature="(n),(m)->(k)")([x, x * x], x[:2]),
        lambda x: np.frompyfunc(soft, 2, 1)(x, x[3]).astype(float),
        lambda x: np.frompyfunc(lambda k: (k, x[k] ** 2), 1, 2)(np.arange(3))[1].astype(float),
        lambda x: np.apply_along_axis(lambda r: next(v * v for v in r), 0, np.outer(x, x)),
    ],
)
def test_callbacks(use):
    check_both_routes(lambda x: np.sum(np.sin(use(x))), typed=False)


def test_a_ufunc_from_a_python_function_sees_what_the_call_stores():
    state = {}
    scaled = np.frompyfunc(lambda k: k * state["scale"], 1, 1)

    def f(x):
        state["scale"] = x[0] * x[1]
        return scaled(2.0) + x[2]

    check_both_routes(f, typed=False)


def test_a_marker_on_a_callback_holds():
    constant = np.vectorize(ad.non_differentiable(lambda a: a * a))
    np.testing.assert_allclose(ad.grad(lambda x: np.sum(constant(x) * x))(X), X * X)


def test_a_chain_of_decorators_is_followed_and_not_unwrapped():
    def doubled(function):
        @functools.wraps(function)
        def wrapper(*args, **kwargs):
            return 2 * function(*args, **kwargs) + args[0]

        return wrapper

    wrapped = doubled(doubled(np.vectorize(doubled(math.sin))))
    check_both_routes(lambda x: np.sum(wrapped(x) * doubled(np.tanh)(x)), typed=False)
