"""On the default target, the user's Numba functions get kernels, and other code does not."""

import collections
import sys

import numpy as np
import pytest
from differences import slopes
from numba import njit

import adcompiler as ad

P = np.array([0.1, 1.2])


@njit
def reservoir(p, rain):
    level, total = 1.0, 0.0
    for t in range(len(rain)):
        out = p[0] * level ** p[1]
        level += rain[t] - out
        total += out * out
    return total


def typed(p, rain):
    return reservoir(p, rain)


def dynamic(p, rain, mailbox=collections.deque()):  # noqa: B006
    mailbox.append(2.0 * p)
    return reservoir(mailbox.popleft() / 2.0, rain)


def lines_run(function, *args):
    count, before = 0, sys.gettrace()

    def trace(frame, event, _):
        nonlocal count
        count += 1
        return trace

    sys.settrace(trace)
    try:
        function(*args)
    finally:
        sys.settrace(before)
    return count


@pytest.mark.parametrize("f", [typed, pytest.param(dynamic, marks=pytest.mark.slow)])
def test_no_step_of_the_loop_runs_in_python(f):
    rain, gradient = np.linspace(0.0, 1.0, 20_000), ad.grad(f)
    np.testing.assert_allclose(gradient(P, rain), slopes(lambda p: f(p, rain), P), rtol=1e-5)
    gradient(P, rain)  # Compiling is over after the second call.
    assert lines_run(gradient, P, rain) < len(rain) / 2


@njit
def diffuse(u, steps):
    new = u.copy()
    for _ in range(steps):
        for i in range(1, len(u) - 1):
            new[i] = u[i] + 0.2 * u[i] * (u[i + 1] - 2.0 * u[i] + u[i - 1])
        u, new = new, u
    return u


@pytest.mark.slow
def test_swapped_buffers_stay_native_in_a_pullback():
    u, steps = np.linspace(0.2, 1.0, 6) ** 2, 5001

    def pulled_back(u):
        return ad.vjp(diffuse, u.copy(), steps)[1](np.ones(6))[0]

    expected = slopes(lambda u: diffuse(u.copy(), steps).sum(), u)
    np.testing.assert_allclose(pulled_back(u), expected, rtol=1e-5, atol=1e-6)
    assert lines_run(pulled_back, u) < steps


@njit
def squared(a):
    return a * a


def test_only_the_loops_that_hold_numbas_code_become_kernels():
    def two_loops(x):
        total = 0.0
        for value in x:
            total += np.sin(value)
        for value in x:
            total += squared(value)
        return total

    source = ad.grad(two_loops).source(P)
    kernels = [text for text in source.split("\n\n\n") if text.startswith("@native")]
    assert kernels and not any("np.sin(value)" in text for text in kernels)
    assert not ad.grad(two_loops).explain(P).interpreted
    with_no_loop = ad.grad(lambda x: squared(x[0]))
    assert "@native" not in with_no_loop.source(P)
