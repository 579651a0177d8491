"""Code that has a type only for arrays of known lengths."""

import logging
from types import SimpleNamespace

import numpy as np
import pytest
from typed_checks import V, X, check_typed, slope_of

import adcompiler as ad
from adcompiler.specialize import specialization


def by_name(x):
    named = dict(zip("abcde", x, strict=False))
    return named["a"] * named["c"] ** 2 + len(named) * x[-1]


def rank_from_a_length(x):
    state = np.ones([2] * (len(x) - 2))
    for axis in range(state.ndim):
        gate = np.array([[np.cos(x[axis]), x[-1]], [1.0, np.sin(x[axis])]])
        state = np.moveaxis(np.tensordot(gate, state, (1, axis)), 0, axis)
    return np.sum(state**2)


def bezier(points, t):
    if len(points) == 1:
        return points[0]
    return bezier([a + t * (b - a) for a, b in zip(points, points[1:], strict=False)], t)


def recursion_on_a_list(x):
    return bezier(list(x), x[0])


def halved(x):
    return x[0] if x.size == 1 else np.sum(x * x) * halved(np.sin(x[::2]) + np.ones(len(x[::2])))


def objects_that_change(x, count=12):
    crowd = [SimpleNamespace(place=np.sin(k * x[0])) for k in range(count)]
    for value in x:
        middle = sum(one.place for one in crowd) / len(crowd)
        for one in crowd:
            one.place += value * np.sin(middle - one.place)
    return crowd[0].place * crowd[-1].place


def squeezed(x):
    column = np.outer(np.sin(x), x) @ x[:, None]
    return column.squeeze() @ x + np.squeeze(column.sum(0, keepdims=True)) * x[x < 2].squeeze()[1]


def sums_that_start_at_zero(x):
    moments = [0, 0, 0]
    for value in x:
        for order in range(3):
            moments[order] += value**order * x
    return moments[0] @ moments[2] + moments[1][0]


def rows_as_tuples(x):
    points = sorted(map(tuple, np.sin(np.arange(40)[:, None] * x[:2])))
    return points[3][0] * points[-1][1]


PROGRAMS = squeezed, by_name, rank_from_a_length
FOR_ANY_LENGTH = recursion_on_a_list, halved


@pytest.mark.parametrize(
    "f", [*PROGRAMS, *FOR_ANY_LENGTH, objects_that_change, sums_that_start_at_zero, rows_as_tuples]
)
def test_typed_and_right(f):
    check_typed(f)


def test_an_axis_that_turns_out_to_have_one_element_is_squeezed_too():
    derivative = ad.grad(lambda x: np.sum(x) * x[x > 1].squeeze().ndim)
    assert [derivative(x)[0] for x in (2 * X, X, 2 * X)] == [1, 0, 1]


@pytest.mark.parametrize("f", PROGRAMS)
def test_other_lengths_are_right_and_soon_compile_no_further_version(f, caplog):
    derivative = ad.value_and_grad(f)
    for x in X, X[:4], X[:3]:
        derivative(x)
    with caplog.at_level(logging.INFO, "adcompiler"):
        for x in X[:4], X[:3], np.append(X, 0.2), np.append(X, [0.2, 0.9]), X:
            value, gradient = derivative(x)
            assert value == pytest.approx(f(x))
            assert gradient @ np.cos(x) == pytest.approx(slope_of(f, x, np.cos(x)), rel=1e-6)
    assert not any(f"compiling {f.__name__}" in line for line in caplog.messages)
    assert derivative.explain(X).dynamic == []


def test_many_axes_in_a_list_do_not_each_cost_an_attempt(monkeypatch):
    moves = [(k % 3, (k + 1) % 3, "swap") for k in range(40)]

    def f(x):
        block = x[:2, None, None] * x[1:3, None] * x[3:]
        for first, second, _ in moves:
            block = np.sin(np.swapaxes(block, first, second))
        return block[0, 1, 1]

    attempts, attempt = [], specialization._attempt
    monkeypatch.setattr(
        specialization, "_attempt", lambda *a, **k: attempts.append(1) or attempt(*a, **k)
    )
    gradient = ad.grad(f)
    assert gradient(X) @ V == pytest.approx(slope_of(f), rel=1e-6)
    assert len(attempts) < 12
    assert gradient.explain(X).dynamic == []
