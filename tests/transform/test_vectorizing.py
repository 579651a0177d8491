"""A loop whose steps are independent becomes whole-array operations, and nothing else changes."""

import math
import warnings

import loop_programs
import numpy as np
import pytest

import adcompiler as ad
from adcompiler.runtime.derivative import Derivative

_LONG = [pytest.mark.slow, pytest.mark.exhaustive]
_LARGE = "neighbours shapes gathers pairs singles library_calls inner_gradients".split()


def inputs(count):
    rng = np.random.default_rng(count)
    return rng.normal(size=count), rng.normal(size=(count, 3))


def untyped(f):
    def wrapper(*args):
        try:
            return f(*args)
        finally:
            id(None)  # This has no typed form.

    return wrapper


def is_vectorized(derivative, *args):
    return "It has no exception handlers" in derivative.source(*args)


def assert_as_a_plain_loop(derivative, args):
    """The dynamic route never vectorizes."""
    expected = Derivative.call_dynamically(derivative, *args)
    value, gradients = derivative(*args)
    assert value == pytest.approx(expected[0], rel=1e-6)
    for found, other in zip(gradients, expected[1], strict=True):
        np.testing.assert_allclose(found, other, rtol=1e-6, atol=1e-9)
    return expected


@pytest.mark.parametrize(
    "f", [pytest.param(f, marks=_LONG * (f.__name__ in _LARGE)) for f in loop_programs.INDEPENDENT]
)
def test_independent_steps(f, monkeypatch):
    derivative = ad.value_and_grad(f, (0, 1))
    assert is_vectorized(derivative, *inputs(40))
    monkeypatch.setattr(derivative, "call_dynamically", None)  # No call may need the plain loop.
    for args in inputs(40), inputs(9):
        assert_as_a_plain_loop(derivative, args)


@pytest.mark.slow
@pytest.mark.exhaustive
@pytest.mark.parametrize("f", loop_programs.INDEPENDENT)
def test_other_modes(f):
    (x, a), v = inputs(40), np.cos(np.arange(40.0))
    _, (expected, _) = assert_as_a_plain_loop(ad.value_and_grad(f, (0, 1)), (x, a))
    assert ad.jvp(f, (x, a), (v, None))[1] == pytest.approx(expected @ v, rel=1e-5)
    np.testing.assert_allclose(ad.vjp(f, x, a)[1](1.0)[0], expected, rtol=1e-6, atol=1e-9)
    np.testing.assert_allclose(ad.jacobian(f, mode="forward")(x, a), expected, rtol=1e-4, atol=1e-6)
    _, product = ad.jvp(untyped(ad.grad(f)), (x, a), (v, None))
    for found in ad.hvp(f)(x, v, a), ad.hessian(f)(x, a) @ v:
        np.testing.assert_allclose(found, product, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("f", loop_programs.NOT_VECTORIZED)
def test_loops_that_must_stay(f):
    derivative = ad.value_and_grad(f)
    assert not is_vectorized(derivative, *inputs(40))
    assert derivative(*inputs(40))[0] == pytest.approx(f(*inputs(40)))


def test_a_loop_of_products_is_one_product():
    source = ad.grad(loop_programs.columns).source(*inputs(40))
    assert "for " not in source.split("\ndef columns_grad")[1].split("\ndef ")[0]


def test_native_code_keeps_its_loops_unless_they_become_products(interpreted):
    def f(x, matrix):
        return sum(np.sum(np.tanh(row @ matrix)) * x for row in matrix)

    derivative, args = ad.value_and_grad(f, (0, 1), target="numba"), (0.5, np.eye(40) + 0.01)
    assert is_vectorized(derivative, *args)
    assert_as_a_plain_loop(derivative, args)
    assert not is_vectorized(ad.grad(loop_programs.products, target="numba"), *inputs(40))


def masked(x, a):
    positive, out = a > 0, np.ones(a.shape)
    out[positive] += x[0] * np.log(a[positive])
    out[~positive] *= x[1] / a[~positive] ** 2
    out[a > 1] = x[2]
    return np.sum(out * a) + np.mean(np.sqrt(a[positive]) * x[3])


def partly_masked(x, a):
    kept, other = a[a > 0], a[a < 0]
    return np.sum(np.cumsum(kept)) + np.sum(other * x[0]) * other[1] + np.sum(x[x > 0] ** 0)


@pytest.mark.parametrize("f", [masked, partly_masked])
def test_masks_become_predicates_and_warn_of_nothing_new(f, interpreted):
    derivative = ad.value_and_grad(f, (0, 1), target="numba")
    assert ("np.nan)" in derivative.source(*inputs(100))) == (f is masked)
    assert_as_a_plain_loop(derivative, inputs(100))
    with np.errstate(all="raise"):
        assert_as_a_plain_loop(derivative, inputs(100))


def test_a_mask_of_another_shape_is_still_an_error(interpreted):
    derivative = ad.grad(lambda x, chosen: np.sum(x[chosen] ** 2), target="numba")
    x = np.linspace(-1.0, 1.0, 100)
    np.testing.assert_allclose(derivative(x, x > 0), 2 * x * (x > 0))
    with pytest.raises(IndexError, match="boolean index did not match"):
        derivative(x, np.array([True]))


def test_a_jacobian_of_residuals():
    def residuals(p, times):
        return np.array([p[0] * math.exp(-p[1] * t) if t > 0.2 else p[2] for t in times])

    p, t = np.array([2.0, 0.5, 1.0]), np.linspace(0.0, 1.0, 50)
    decay = np.exp(-0.5 * t) * (t > 0.2)
    expected = np.transpose([decay, -2 * t * decay, t <= 0.2])
    assert is_vectorized(ad.jacobian(residuals), p, t)
    np.testing.assert_allclose(ad.jacobian(residuals)(p, t), expected)
    sparse = ad.jacobian(residuals, sparse=True)(p, t)
    np.testing.assert_allclose(sparse.toarray(), expected)
    assert sparse.nnz == np.count_nonzero(expected)


def test_a_short_loop_and_one_of_large_arrays_stay_as_written():
    def f(a):
        return sum(np.sum(row**2) for row in a)

    assert not is_vectorized(ad.grad(lambda a: f(a)), np.ones((8, 3)))
    assert not is_vectorized(ad.grad(lambda a: f(a)), np.ones((40, 5000)))
    assert is_vectorized(ad.grad(lambda a: f(a)), np.ones((40, 3)))


def test_a_call_that_would_take_too_much_memory_has_the_plain_loop():
    def f(x, grid):
        total = 0.0
        for v in x:
            total += v * np.sum(grid > v)
        return total

    derivative, calls = ad.grad(f), []
    assert is_vectorized(derivative, np.ones(40), np.ones(3))
    derivative.call_dynamically = lambda *args: calls.append(None)
    derivative(np.ones(5000), np.ones(5000))
    assert calls


def outcome(f, *args):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            value = f(*args)
        except (ArithmeticError, LookupError, ValueError) as error:
            return type(error), str(error)
    return repr(float(np.float32(value))), {x.category for x in caught}


def summed(term):
    def f(x, k):
        total = 0.0
        for i in range(len(x)):
            total += term(x, i, k)
        return total

    return f


def checked(x, i, k):
    if x[i] > k:
        raise ValueError(f"{x[i]} at {i}")
    return x[i]


def mean_of_large(x, k):
    total, count = 0.0, 0
    for v in x:
        if v > k:
            total, count = total + v, count + 1
    return total / count


@pytest.mark.parametrize(
    ("f", "usual", "odd"),
    [
        (summed(lambda x, i, k: math.log(x[i] + k)), 1, -2),
        (summed(lambda x, i, k: np.log(x[i] + k)), 1, -2),
        (summed(lambda x, i, k: math.exp(x[i] * k)), 1, 1000),
        (summed(lambda x, i, k: float(x[i]) / (i - k)), -1, 7),
        (summed(lambda x, i, k: x[i] + 1 / (math.inf / (i - k))), -1, 7),
        (summed(lambda x, i, k: x[i + k]), 0, 1),
        (summed(lambda x, i, k: x[k:][i]), 0, 1),
        (summed(lambda x, i, k: x[i] * (i * k * k * k % 7)), 2, 2**30),
        (summed(lambda x, i, k: (x[i] * x[:k]) @ x[:3]), 3, 1),
        (summed(lambda x, i, k: (x[i] * x[:k]) @ (x[i] * x[:3])), 3, 1),
        (summed(lambda x, i, k: np.sum(x[i + k : i + k + 1])), 0, -1),
        (summed(lambda x, i, k: np.sum(x[i : i + k])), 1, 3),
        (summed(lambda x, i, k: np.sum(x[i : i + k])), 1, -3),
        (summed(checked), 5, 1),
        (mean_of_large, 1, 5),
    ],
)
def test_exceptions_warnings_and_large_integers_are_the_plain_loops(f, usual, odd):
    x, derivative = np.linspace(0.5, 2.0, 40), ad.value_and_grad(f)
    assert is_vectorized(derivative, x, usual)
    for k in usual, odd:
        assert outcome(lambda *args: derivative(*args)[0], x, k) == outcome(f, x, k)


def test_a_branch_that_is_not_taken_gives_no_nan():
    f = summed(lambda x, i, k: np.sqrt(x[i]) / x[i] if x[i] > k else 0.0)
    x = np.arange(-20.0, 20.0)
    np.testing.assert_allclose(ad.grad(f)(x, 0.0), [-0.5 * v**-1.5 if v > 0 else 0 for v in x])
    assert not ad.grad(f)(x, 50.0).any()


def test_kinks_keep_their_conventions():
    f = summed(lambda x, i, k: max(x[i], k) + 2 * min(k, x[i]) + abs(x[i]) + math.fabs(x[i]))
    assert is_vectorized(ad.grad(f), np.zeros(40), 0.0)
    assert ad.grad(f)(np.zeros(40), 0.0).tolist() == [1.0] * 40

    def squares(a):
        return sum(np.linalg.norm(row) ** 2 for row in a)

    np.testing.assert_allclose(ad.hvp(squares)(np.zeros((40, 2)), np.ones((40, 2))), 2.0)


def test_a_call_with_an_effect_keeps_its_loop():
    def f(x, out):
        out[0] += 1.0
        return summed(lambda x, i, k: math.log(x[i]))(x, 0)

    with pytest.raises(ValueError):
        ad.grad(f)(-np.ones(40), out := np.zeros(1))
    assert out[0] == 1.0
