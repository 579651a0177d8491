"""The differentiation operators, as their callers see them."""

import dataclasses
import inspect
import math
from collections import namedtuple

import numpy as np
import pytest

import adcompiler as ad
from adcompiler.runtime import typed


def affine(a, x, b=2.0, *, power=2):
    """Not quite affine."""
    return np.sum(a * x**power) + b * b


X = np.array([1.0, 2.0, 3.0])


@pytest.fixture
def compilations(monkeypatch):
    """One entry for each whole call that is specialized."""
    calls, specialize = [], typed.specialize
    monkeypatch.setattr(typed, "specialize", lambda *a, **k: calls.append(1) or specialize(*a, **k))
    return calls


def test_grad_as_a_decorator_bare_and_with_options():
    @ad.grad
    def bare(x):
        return x**3

    @ad.value_and_grad(argnums=(1, 0))
    def both(x, y):
        return x * y**2

    assert bare(2.0) == 12.0 and type(bare(2.0)) is float
    assert both(2.0, 3.0) == (18.0, (12.0, 9.0))
    assert bare.primal(2.0) == 8.0


def test_a_derivative_looks_like_its_function():
    derivative = ad.grad(affine)
    assert (derivative.__name__, derivative.__doc__) == ("affine", "Not quite affine.")
    assert inspect.signature(derivative) == inspect.signature(affine)


def test_an_argument_is_found_however_it_is_passed():
    assert ad.grad(affine, argnames="b")(0.5, X, 3.0) == 6.0
    assert ad.grad(affine, 2)(0.5, X, b=3.0) == 6.0
    assert ad.grad(affine, 2)(0.5, X) == 4.0
    assert ad.grad(affine, -1)(0.5, X, 5.0) == 10.0
    assert ad.grad(affine, argnames=("b", "a"))(x=X, a=0.5, power=1) == (4.0, 6.0)
    assert ad.grad(affine, (0,))(0.5, X) == (14.0,)


def test_has_aux():
    def f(x):
        return x * x, {"double": 2 * x, "label": "kept"}

    aux = {"double": 6.0, "label": "kept"}
    assert ad.grad(f, has_aux=True)(3.0) == (6.0, aux)
    assert ad.value_and_grad(f, has_aux=True)(3.0) == ((9.0, aux), 6.0)
    assert ad.jvp(f, (3.0,), (1.0,), has_aux=True) == (9.0, 6.0, aux)
    value, pullback, found = ad.vjp(f, 3.0, has_aux=True)
    assert (value, pullback(1.0), found) == (9.0, (6.0,), aux)


Pair = namedtuple("Pair", "first second")


@dataclasses.dataclass(frozen=True)
class Model:
    gain: float
    layers: list
    name: str = "model"


def nested_loss(p):
    total = p["pair"].first * p["pair"].second[0]
    for weights, count in p["model"].layers:
        total += p["model"].gain * count * np.sum(weights**2)
    return total


def nested_argument():
    layers = [(np.array([1.0, 2.0]), 1), (np.array([3.0]), 2)]
    return {"pair": Pair(2.0, [5.0, "text"]), "model": Model(0.5, layers), "unused": np.ones(2)}


@pytest.mark.parametrize("target", ["numpy", "numba"])
def test_a_gradient_has_the_structure_of_its_argument(target):
    derivative = ad.grad(nested_loss, target=target)
    assert derivative.explain(nested_argument()).dynamic == []
    gradient = derivative(nested_argument())
    assert gradient["pair"] == Pair(5.0, [2.0, None]) and type(gradient["pair"]) is Pair
    model = gradient["model"]
    assert (type(model), model.gain, model.name) == (Model, 23.0, None)
    assert [(x.tolist(), n) for x, n in model.layers] == [([1.0, 2.0], None), ([6.0], None)]
    assert gradient["unused"].tolist() == [0.0, 0.0]
    _, slope = ad.jvp(nested_loss, (nested_argument(),), (gradient,), target=target)
    assert slope == 25.0 + 4.0 + 23.0**2 + 5.0 + 36.0


LAYOUTS = {
    "fortran": np.asfortranarray,
    "strided": lambda a: np.repeat(a, 2, axis=1)[:, ::2],
    "reversed": lambda a: a[::-1, ::-1].copy()[::-1, ::-1],
    "read-only": lambda a: np.broadcast_to(a, a.shape),
    "single": lambda a: a.astype(np.float32),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_and_precision(layout):
    a = LAYOUTS[layout](np.arange(6.0).reshape(2, 3))
    gradient = ad.grad(lambda a: np.sum(a.ravel()[1:] ** 2) + a[1, 0] * 0.5)(a)
    assert gradient.dtype == a.dtype and gradient.flags.writeable
    np.testing.assert_allclose(gradient, [[0.0, 2.0, 4.0], [6.5, 8.0, 10.0]])


def test_gradients_are_new_memory():
    first, second = ad.grad(lambda x, y: np.sum(x + y), (0, 1))(X, X)
    first += 1.0
    assert second.tolist() == [1.0, 1.0, 1.0]
    direction = np.ones(3)
    assert not np.shares_memory(ad.jvp(lambda x: x + 1.0, (X,), (direction,))[1], direction)
    assert not np.shares_memory(ad.vjp(lambda x: x + 1.0, X)[1](direction)[0], direction)


def test_a_pullback_survives_writes_and_repeats():
    x, weights = X.copy(), np.array([2.0, 3.0, 4.0])
    value, pullback = ad.vjp(lambda x, n, w: np.exp(x * w) * n, x, 2, weights, argnums=0)
    expected = value * weights
    x[:], weights[:], value[:] = 0.0, 0.0, 0.0
    for scale in 1.0, 3.0:
        d_x, d_n, d_w = pullback(np.full(3, scale))
        np.testing.assert_allclose(d_x, scale * expected)
        assert d_n is None and d_w is None


def test_structured_values():
    def f(x, y):
        return {"scaled": [x * k for k in range(y)], "count": y, "pair": (x * x, 1.0)}

    value, tangent = ad.jvp(f, (3.0, 3), (1.0, None))
    assert tangent == {"scaled": [0.0, 1.0, 2.0], "count": None, "pair": (6.0, 0.0)}
    assert ad.vjp(f, 3.0, 3)[1](value) == (15.0 + 54.0, None)


def test_any_callable():
    assert ad.grad(np.sin)(0.0) == 1.0
    assert ad.grad(math.atan2, 1)(1.0, 1.0) == pytest.approx(-0.5)
    assert ad.grad(np.array([1.0, 2.0]).dot)(np.ones(2)).tolist() == [1.0, 2.0]


def test_new_values_shapes_and_closures_do_not_recompile(compilations):
    def scaled(k):
        return lambda x, steps: sum(np.sum(k * x) for _ in range(steps))

    for size in range(1, 5):
        x, f = np.ones(size), scaled(float(size))
        assert ad.grad(f)(x, size)[0] == size * size
        assert ad.jvp(f, (x, size), (x, None))[1] == size**3
        assert ad.vjp(f, x, size)[1](1.0)[0][0] == size * size
    assert len(compilations) == 3


RATE = 2.0


def helper(x):
    return RATE * x


def test_a_changed_global_or_helper_takes_effect(monkeypatch):
    derivative = ad.grad(lambda x: helper(x) * x)
    assert derivative(1.0) == 4.0
    monkeypatch.setitem(globals(), "RATE", 5.0)
    assert derivative(1.0) == 10.0
    monkeypatch.setitem(globals(), "helper", lambda x: x * x)
    assert derivative(1.0) == 3.0


def test_an_axis_given_as_an_argument_may_change():
    derivative = ad.grad(lambda a, axis: np.sum(np.sum(a, axis) ** 2))
    a = np.array([[1.0, 2.0], [3.0, 4.0]])
    assert derivative(a, 0).tolist() == [[8.0, 12.0], [8.0, 12.0]]
    assert derivative(a, 1).tolist() == [[6.0, 6.0], [14.0, 14.0]]


def test_levels_of_nesting_are_not_confused():
    def outer(x):
        return x * ad.grad(lambda y: x + y)(1.0) + ad.jvp(lambda y: x * y * y, (x,), (1.0,))[1]

    assert ad.grad(outer)(3.0) == 1.0 + 12.0
    assert ad.grad(ad.grad(ad.grad(lambda x: x**5)))(2.0) == 240.0


def test_an_integer_among_floats_gets_none_and_its_tangent_is_ignored():
    derivative = ad.grad(lambda p: p[0] * p[1])
    assert derivative([3.0, 2.0]) == [2.0, 3.0]
    assert derivative([3, 2.0]) == [None, 3.0]
    assert type(derivative([np.float32(3.0), 2.0])[0]) is np.float32
    assert ad.jvp(lambda x, n: x**n, (2.0, 3), (1.0, 0)) == (8.0, 12.0)


def test_a_copy_of_a_part_of_an_argument_is_kept():
    def f(parts):
        scaled = parts[0].copy()
        scaled.T[...] *= parts[1]
        return np.sum(np.sin(scaled))

    parts = np.ones((2, 2)), np.array([2.0, 3.0])
    ad.jvp(ad.grad(f), (parts,), (parts,))
    ad.jvp(f, (parts,), (parts,))
    ad.grad(f)(parts)
    np.testing.assert_array_equal(parts[0], np.ones((2, 2)))
