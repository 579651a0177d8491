"""Launches that are merged give the host's answers, whether or not what they assume is true."""

import numpy as np
import pytest
from moving import assert_same, to_device

import adcompiler as ad
from adcompiler.dynamic.jit import regions
from adcompiler.specialize.core.resolution import DECLINED

RNG = np.random.default_rng(0)


def agrees(f, *args):
    variables = tuple(k for k, x in enumerate(args) if isinstance(x, np.ndarray))
    derivative = ad.value_and_grad(f, variables)
    assert "cp.empty" in derivative.source(*to_device(args))
    assert_same(derivative(*to_device(args)), derivative(*args))


def gated(a, b, c):
    for _ in range(3):
        t = np.tanh(a * b)
        a = t * c + a * np.sin(t + b)
    return np.sum(a * a)


@pytest.mark.parametrize(
    "shapes", [[(2, 3)] * 3, [(2, 3), (1, 3), (2, 1)], [(1, 1), (2, 3), (1, 3)]]
)
def test_shapes_that_are_equal_or_broadcast(cp, shapes):
    agrees(gated, *map(RNG.random, shapes))


def slides(x, first, second):
    y = x * x
    for _ in range(2):
        t = np.sin(y[first : first + 3])
        y[second : second + 3] += t
        y[first : first + 3] = t * y[second : second + 3]
        y[first], y[second] = y[second] * y[0], y[first]
    return np.sum(np.cos(y) * np.arange(len(y)))


@pytest.mark.parametrize("second", [0, 1, 3, -6])
def test_windows_that_are_the_same_overlap_or_are_apart(cp, second):
    agrees(slides, RNG.random(7), 0, second)


def rotates(x, same):
    old = x.copy()
    new = old if same else np.zeros_like(x)
    for _ in range(3):
        t = old[:-1] * x[1:]
        new[1:] = np.sin(t)
        old[:-1] -= t * new[1:]
        old, new = new, old
    return np.sum(old * new)


@pytest.mark.parametrize("same", [False, True])
def test_buffers_that_may_be_one(cp, same):
    agrees(rotates, RNG.random(5), same)


def test_shadows_of_arguments_that_overlap(cp, monkeypatch):
    monkeypatch.setattr(regions, "try_function", lambda *_: DECLINED)

    def f(x):
        return np.sum(x * x) + np.sum(x[1:] * x[:-1])

    derivative, x = ad.value_and_grad(f), RNG.random(5)
    assert_same(derivative.call_dynamically(to_device(x)), derivative(x))


def diffuses(u, rate):
    u = u.copy()
    for _ in range(2):
        u[1:-1, 2:, :-1] += rate * (u[2:, 2:, 1:] - u[:-2, 1:-1, 1:] * u[1:-1, :-2, :-1])
    return np.sum(np.sin(u))


@pytest.mark.parametrize("shape", [(4, 5, 3), (3, 3, 2), (2, 1, 3)])
def test_the_adjoint_of_a_stencil_is_one_gather(with_nvrtc, shape):
    derivative, args = ad.grad(diffuses, (0, 1)), (RNG.random(shape), 0.3)
    assert derivative.source(*to_device(args)).count("add_windows(stencil") == 1
    assert_same(derivative(*to_device(args)), derivative(*args))


def test_an_error_leaves_the_writes_before_it_and_no_others(cp):
    def f(x, log):
        log[0] = x[0] * x[1]
        log[1] = x[5] * x[1]
        log[2] = x[0]
        return np.sum(log)

    log = cp.zeros(3)
    with pytest.raises(IndexError):
        ad.grad(f)(cp.full(2, 3.0), log)
    assert log.tolist() == [9.0, 0.0, 0.0]


@pytest.mark.parametrize("size", [1, 2, 8, 9])
def test_determinants_on_both_sides_of_the_size_that_one_thread_takes(with_nvrtc, size):
    stack = RNG.normal(size=(3, size, size)) + 1j * RNG.normal(size=(3, size, size))
    stack[1, 0, 0] = stack[2, -1] = 0.0
    derivative = ad.value_and_grad(lambda a: np.sum(np.linalg.det(a).real * [1.0, 2.0, 3.0]))
    assert_same(derivative(to_device(stack)), derivative(stack))


@pytest.mark.parametrize("depth", [256, 257])
def test_a_zero_wins_over_an_infinity_in_small_and_large_products(cp, depth):
    x = np.ones((depth, 2))
    x[0] = np.inf
    gradient = ad.grad(lambda w, x: np.sum((x @ w)[1:]))(cp.ones(2), cp.asarray(x))
    assert gradient.tolist() == [depth - 1] * 2
