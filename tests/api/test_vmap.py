"""``vmap`` gives what a loop gives, typed or not, and inside other derivatives."""

import math
import pickle
from dataclasses import dataclass

import numpy as np
import pytest

import adcompiler as ad

RNG = np.random.default_rng(0)
W, X, Y = RNG.normal(size=3), RNG.normal(size=(4, 3)), RNG.normal(size=4)


def untyped(f):
    def wrapper(*args, **kwargs):
        try:
            return f(*args, **kwargs)
        finally:
            id(None)  # This has no typed form.

    return wrapper


either_route = pytest.mark.parametrize("route", [lambda f: f, untyped], ids=["typed", "dynamic"])


def loss(w, x, y):
    return math.log1p((w @ x - y) ** 2)


@dataclass
class Line:
    slope: np.ndarray
    count: int = 2


@either_route
def test_a_plain_function_over_any_axes(route):
    expected = [loss(W, x, y) for x, y in zip(X, Y, strict=True)]
    np.testing.assert_allclose(ad.vmap(route(loss), (None, 0, 0))(W, X, Y), expected)
    np.testing.assert_allclose(ad.vmap(route(loss), (None, -1, 0))(W, X.T, Y), expected)
    np.testing.assert_allclose(ad.vmap(route(loss), (None, 0))(W, X, y=Y), expected)
    np.testing.assert_allclose(ad.vmap(route(np.cumsum), 1)(X), np.cumsum(X, 0).T)


@either_route
def test_gradients_for_each_sample(route):
    mapped = ad.vmap(ad.value_and_grad(route(loss), (0, 2)), (None, 0, 0))
    values, (d_w, d_y) = mapped(W, X, Y)
    slopes = 2 * (X @ W - Y) / (1 + (X @ W - Y) ** 2)
    np.testing.assert_allclose(values, np.log1p((X @ W - Y) ** 2))
    np.testing.assert_allclose(d_w, slopes[:, None] * X)
    np.testing.assert_allclose(d_y, -slopes)


def test_the_loop_is_compiled(interpreted):
    mapped = ad.vmap(ad.grad(loss, target="numba"), (None, 0, 0))
    assert "njit" in mapped.source(W, X, Y) and mapped.explain(W, X, Y).dynamic == []
    np.testing.assert_allclose(mapped(W, X, Y), ad.vmap(ad.grad(loss), (None, 0, 0))(W, X, Y))
    assert ad.vmap(untyped(loss), (None, 0, 0)).explain(W, X, Y).dynamic
    assert mapped.profile(W, X, Y).lines


@either_route
def test_structures(route):
    def f(line, more):
        return {"sum": line.count * np.sum(line.slope) + more["y"], "pair": (None, 3)}

    found = ad.vmap(route(f))(Line(X), {"y": Y})
    np.testing.assert_allclose(found["sum"], 2 * X.sum(1) + Y)
    assert found["pair"][0] is None and found["pair"][1].tolist() == [3] * 4
    gradient = ad.vmap(ad.grad(route(lambda line: line.slope @ line.slope)))(Line(X))
    assert type(gradient) is Line and gradient.count is None
    np.testing.assert_allclose(gradient.slope, 2 * X)


@either_route
def test_it_nests(route):
    def total(w):
        return np.sum(ad.vmap(route(lambda x, y: loss(w, x, y)))(X, Y) ** 2)

    def plain(w):
        return np.sum(np.log1p((X @ w - Y) ** 2) ** 2)

    np.testing.assert_allclose(ad.grad(total)(W), ad.grad(plain)(W))
    np.testing.assert_allclose(ad.hessian(total)(W), ad.hessian(plain)(W))
    np.testing.assert_allclose(ad.vmap(ad.vmap(ad.grad(route(math.sin))))(X), np.cos(X))
    np.testing.assert_allclose(ad.jacobian(ad.vmap(route(math.sin)))(Y), np.diag(np.cos(Y)))
    assert bool(ad.grad(total).explain(W).dynamic) == (route is untyped)


def test_effects_and_exceptions_are_the_loops(capsys):
    def f(row):
        print("step")
        row[0] = 0.0
        return math.sqrt(row[1])

    rows = np.array([[1.0, 4.0], [1.0, -1.0], [1.0, 9.0]])
    with pytest.raises(ValueError, match="math domain|nonnegative"):
        ad.vmap(f)(rows)
    assert rows[:, 0].tolist() == [0.0, 0.0, 1.0] and capsys.readouterr().out == "step\n" * 2


@either_route
@pytest.mark.parametrize(
    ("in_axes", "args", "message"),
    [
        (0, (X, W), "differ in length"),
        (0, (X, 1.0), "argument 1 has no axis 0"),
        (1, (X, Y), "argument 1 has no axis 1"),
        ((0,), (X, Y), "1 entries"),
        ((None, None), (X, Y), "no argument"),
        (0, (X[:0], Y[:0]), "length 0"),
    ],
)
def test_a_wrong_call(route, in_axes, args, message):
    with pytest.raises(ValueError, match=message):
        ad.vmap(route(lambda a, b: np.sum(a) * np.sum(b)), in_axes)(*args)


def test_results_that_cannot_be_stacked():
    with pytest.raises(ValueError):
        ad.vmap(lambda k: np.ones(k))(np.arange(1, 4))
    with pytest.raises(ValueError, match="differ in structure"):
        ad.vmap(lambda k: k if k else None)(np.arange(3))
    with pytest.raises(TypeError, match="in_axes"):
        ad.vmap(loss, None)


def test_it_can_be_pickled():
    mapped = ad.vmap(ad.grad(loss), (None, 0, 0))
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(mapped))(W, X, Y), mapped(W, X, Y))
