"""A helper that is called from many places is one function in the derivative."""

import math
import re
import traceback
from dataclasses import dataclass

import numpy as np
import pytest
from differences import slope_along, slopes

import adcompiler as ad
from adcompiler.transform import outlining

X = np.array([0.7, -0.4, 0.3, 1.1, -0.6])
V = np.array([0.3, 1.0, -0.5, 0.8, 0.2])


@pytest.fixture
def eagerly(monkeypatch):
    """Outline whatever has two calls, so that small programs will do."""
    for limit in "MIN_SAVING", "MIN_NATIVE_SAVING":
        monkeypatch.setattr(outlining, limit, 0)
        monkeypatch.setattr(outlining, f"{limit}_IN_LOOPS", 0)
    monkeypatch.setattr(outlining, "CALL_SIZE", 0)


def functions_in(derivative):
    return re.findall(r"^def (\w+)_reverse", derivative.source(X), re.MULTILINE)


def damped(x, a, b):
    s = math.sin(a * x) + b
    t = s * s / (1.0 + x * x)
    u = math.exp(-t) if t > 0.1 else 1 - t
    return 0.5 * x + u * a


def test_a_call_costs_a_few_lines():
    def f(x):
        y = x[0]
        for b in (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8) * 5:  # A tuple is unrolled.
            y = damped(y, x[3], b)
        return y

    derivative = ad.grad(f)
    assert functions_in(derivative) == ["damped"]
    (parameters,) = re.findall(r"^def damped_forward\((.*)\)", derivative.source(X), re.MULTILINE)
    assert {"x", "b"} <= set(parameters.split(", "))
    assert derivative.source(X).count("\n") < 80 + 5 * 40
    np.testing.assert_allclose(derivative(X), slopes(f, X), rtol=1e-6, atol=1e-9)


def numbers(x):
    y = damped(x[0], x[1], 0.5)
    for k in range(3):
        y = damped(y, x[k], 0.25) if y > 0 else damped(x[4], y, 0.75)
    return y * damped(0.3 * len(x), 0.2 * len(x), 0.5)


def test_few_calls_of_a_small_helper_are_inlined():
    assert functions_in(ad.grad(lambda x: numbers(x))) == []


@dataclass
class Body:
    place: np.ndarray
    energy: float


def pushed(body, force, times):
    start, stop = times
    body.place[1:] += (stop - start) * np.sin(force[:-1] * body.place[:-1])
    body.energy += force @ body.place
    return body.place[::2], stop * body.energy


def records_and_writes(x):
    first, second = Body(np.cos(x), x[0]), Body(x * x, x[1])
    evens, work = pushed(first, x, (x[2], x[3]))
    others, more = pushed(second, np.exp(x), (x[4], work))
    evens *= others
    _, last = pushed(first, np.tanh(x), (work, more))
    return last + first.energy * second.energy + np.sum(first.place * second.place)


def scaled(u, v):
    return np.sin(u) * v + u


def broadcasts(x):
    return np.sum(scaled(x * x, x[:1] + 1) * scaled(x[1:2] - 1, x + x) ** 2)


def twice(u, v):
    return np.cos(scaled(u + v, v * v)) - scaled(v + v, u * v)


def nested_helpers(x):
    return np.sum(twice(x + 1, x * x) * twice(x - 1, x + x) * scaled(x + 2, x + 3))


def logged(history, value):
    history.append(math.sin(value) * history[-1])


def appends(x):
    history = [x[0]]
    for value in x:
        logged(history, value)
        logged(history, value * history[0])
    return sum(history)


def beside_recursion(x):
    def halved(y):
        return y if y < 0.2 else damped(halved(y / 2), y, 0.5) * damped(y, y * y, 0.25)

    return damped(halved(x[3]), x[0], 0.1)


@pytest.mark.parametrize(
    ("f", "names"),
    [
        (numbers, {"damped"}),
        (records_and_writes, {"pushed"}),
        (broadcasts, {"scaled"}),
        (nested_helpers, {"twice", "scaled"}),
        (appends, {"logged"}),
        (beside_recursion, {"halved", "damped"}),
    ],
)
def test_right_to_second_order(f, names, eagerly):
    derivative, expected = ad.grad(f), slopes(f, X)
    assert set(functions_in(derivative)) == names
    found = [derivative(X), ad.vjp(f, X)[1](1.0)[0], ad.jacobian(f, mode="forward")(X)]
    np.testing.assert_allclose(found, [expected] * 3, rtol=1e-6, atol=1e-8)
    product = slope_along(derivative, X, V)
    np.testing.assert_allclose(ad.hvp(f)(X, V), product, rtol=1e-5, atol=1e-7)


def test_between_kernels(eagerly, interpreted):
    derivative = ad.grad(records_and_writes, target="numba")
    assert functions_in(derivative) == ["pushed"]
    np.testing.assert_allclose(derivative(X), slopes(records_and_writes, X), rtol=1e-6)


def test_a_call_that_needs_no_derivative_gets_none(eagerly):
    def spaced(value):
        return np.spacing(value * 2.0) * 2.0**52  # It has no rule.

    def f(x):
        return x[0] * spaced(np.float64(len(x))) if spaced(x[3]) > 0 else x[1]

    derivative = ad.grad(f)
    assert derivative.explain(X).dynamic == []
    assert list(derivative(X)) == [8, 0, 0, 0, 0]


def test_a_table_is_not_passed_in_a_loop(eagerly):
    def looked_up(table, k):
        return table[k] * table[k - 1]

    def f(x):
        sines, squares = np.sin(x), x * x
        return sum(looked_up(sines, k) * looked_up(squares, k) for k in range(len(x)))

    assert functions_in(ad.grad(f)) == []


def test_zero_wins_over_an_infinite_slope_in_a_function(eagerly):
    def root(u):
        return np.sqrt(u * u) * 2.0

    def f(x):
        return np.sum(np.where(x > 0, root(x - x[1]), 0.0) + np.where(x > 0, root(x - x[4]), 0.0))

    derivative = ad.grad(f)
    assert functions_in(derivative) == ["root"]
    np.testing.assert_allclose(derivative(X), [4, -6, 4, 4, -6])


def test_an_exception_is_blamed_on_the_call_that_raised(eagerly):
    def root(u):
        return math.sqrt(u) * u

    def f(x):
        first = root(x[0])
        return first + root(x[1])

    assert functions_in(ad.grad(f)) == ["root"]
    with pytest.raises(ValueError) as caught:
        ad.grad(f)(X)
    lines = [x.line for x in traceback.extract_tb(caught.tb) if x.filename == __file__]
    assert lines[1:] == ["return first + root(x[1])", "return math.sqrt(u) * u"]


def test_ties_are_still_followed_out_of_a_helper(eagerly):
    def exponential(matrix):
        values, vectors = np.linalg.eigh(matrix)
        return values, vectors * 1.0

    def f(x):
        total = 0.0
        for scale in 1.0, 2.0:
            values, vectors = exponential(scale * np.diag(x))
            total += np.trace((vectors * np.exp(values)) @ vectors.T)
        return total

    np.testing.assert_allclose(ad.grad(f)(np.ones(3)), math.e + 2 * math.e**2)


def test_the_steps_of_an_unrolled_loop_share_one_function():
    def f(x):
        states = {-1: x}
        for t, gain in enumerate((0.5, 0.7, 0.9) * 8):
            drive = np.tanh(gain * states[t - 1] + np.roll(states[t - 1], 1))
            states[t] = drive / (1.0 + np.sum(drive**2)) + np.sin(drive) * np.exp(-gain * x)
        return np.sum(states[23] * states[11])

    x = np.array([0.7, -0.4, 0.3])
    derivative = ad.grad(f)
    np.testing.assert_allclose(derivative(x), slopes(f, x), rtol=1e-6)
    assert derivative.source(x).count("np.tanh(") < 8


def test_steps_are_outlined_around_a_decomposition_whose_vectors_stay_inside():
    def f(x):
        total = 0.0
        for gain in (0.5, 0.7, 0.9) * 8:
            w, v = np.linalg.eigh(np.eye(3) * (1.0 + gain * x[0]) + np.outer(x, x) * x[1])
            total += x @ ((v * np.log(w)) @ v.T) @ x * np.cos(gain * x[2])
        return total

    x = np.array([0.7, 0.4, 0.3])
    derivative = ad.grad(f)
    np.testing.assert_allclose(derivative(x), slopes(f, x), rtol=1e-6)
    assert derivative.source(x).count("np.linalg.eigh(") < 8
