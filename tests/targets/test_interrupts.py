"""A signal ends a kernel's loops."""

import math
import signal

import numpy as np
import pytest

import adcompiler as ad

numba = pytest.importorskip("numba")


def searching(a, n):
    k = 0.0
    while abs(math.sin(k)) + 0.1 > 1 / n:
        k += 1.0
    return a * k


def counting(a, n):
    total = 0.0
    for i in range(n):
        total += math.sin(0.1 * i)
    return a * total


def relaxing(a, n):
    u = np.linspace(0.0, 1.0, 100_000)
    for _ in range(n):
        u[1:-1] = 0.5 * (u[2:] + u[:-2])
    return a * u.sum()


def solving(a, n):
    m, v = np.eye(60) + 0.001, np.ones(60)
    for _ in range(n):
        v = np.linalg.solve(m, v) + 1.0
    return a * v.sum()


def sorting(a, n):
    v = np.linspace(0.0, 1.0, 5000)
    for _ in range(n):
        v = np.sort(np.cos(v))
    return a * v.sum()


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="there is no timer")
@pytest.mark.parametrize("error", [KeyboardInterrupt, TimeoutError])
@pytest.mark.parametrize(
    "f",
    [
        searching,
        counting,
        *(pytest.param(f, marks=pytest.mark.slow) for f in (relaxing, solving, sorting)),
    ],
)
def test_a_signal_ends_a_loop(f, error, launches):
    def handler(*_):
        raise error

    gradient = ad.grad(f, target="numba")
    expected = gradient(1.0, 2)
    usual = signal.signal(signal.SIGVTALRM, handler)
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.05)
        with pytest.raises(error):
            gradient(1.0, 10**15)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, usual)
    assert gradient(1.0, 2) == expected and all(launches)


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="there is no timer")
def test_an_interrupt_that_waits_for_the_end_of_a_kernel_keeps_its_type():
    gradient, x = ad.grad(lambda x: np.sum(np.sin(x) * x), target="numba"), np.ones(10**6)
    gradient(x)
    usual = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        for _ in range(5):
            with pytest.raises(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_VIRTUAL, 0.01)
                while True:
                    gradient(x)
    finally:
        signal.signal(signal.SIGVTALRM, usual)


def test_a_loop_over_an_array_has_no_test_for_signals():
    def smoothed(x):
        total = 0.0
        for i in range(1, len(x)):
            total += x[i] * x[i - 1]
        return total

    source = ad.grad(smoothed, target="numba").source(np.ones(3))
    assert "@native" in source and "heed_signals" not in source
