"""Many threads share one derivative, and a call that is cut short harms no later one."""

import inspect
import itertools
import sys
import threading
import types
import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pytest
from differences import slope_at_zero

import adcompiler as ad
from adcompiler import dynamic as dynamic_route

THREADS = 6
SEEN = {}


@dataclass
class Model:
    k: float
    u: np.ndarray


def typed(model, steps):
    u = model.u.copy()
    for _ in range(steps):
        u[1:] += model.k * np.sin(u[:-1])
    return np.sum(u * u)


def dynamic(model, steps):
    try:
        SEEN[len(SEEN)] = None  # Other threads write to what this one can reach.
        return typed(model, steps) + sum([0.0 * float(v) for v in model.u])
    finally:
        id(None)  # This has no typed form.


def cold(function):
    """The same function with code that nothing has been compiled for."""
    return types.FunctionType(function.__code__.replace(), function.__globals__)


def slope(model, steps):
    found = slope_at_zero(lambda h: typed(Model(model.k + h, model.u.astype(float)), steps))
    return pytest.approx(found, rel=1e-4)


@pytest.fixture
def eager_switching():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(interval)


def in_k(derivative):
    return lambda *args: derivative(*args).k


OPERATORS = {
    "grad": lambda f, target: in_k(ad.grad(f, target=target)),
    "jacobian": lambda f, target: in_k(ad.jacobian(f)),
    "vjp": lambda f, target: lambda *args: ad.vjp(f, *args)[1](1.0)[0].k,
    "jvp": lambda f, target: lambda *args: ad.jvp(f, args, (Model(1.0, None), None))[1],
}


@pytest.mark.parametrize(
    ("name", "f", "target"),
    [
        *((name, f, "numpy") for name in OPERATORS for f in (typed, dynamic)),
        pytest.param("grad", typed, "numba", marks=pytest.mark.slow),
    ],
)
def test_threads_share_a_derivative_and_its_arguments(eager_switching, name, f, target):
    derivative = OPERATORS[name](cold(f), target)
    u = np.linspace(0.1, 1.0, 4)
    calls = [(Model(0.3, u), 3), (Model(0.2, np.tile(u, 2)[::2]), 5), (Model(0.1, u), 1)]
    together, limit = threading.Barrier(THREADS), sys.getrecursionlimit()

    def work(first):
        together.wait()
        return [derivative(*calls[(first + k) % 3]) for k in range(9)]

    with ThreadPoolExecutor(THREADS) as pool:
        found = list(pool.map(work, range(THREADS)))
    expected = [slope(*call) for call in calls]
    assert found == [[expected[(first + k) % 3] for k in range(9)] for first in range(THREADS)]
    assert calls[0][0].u is u and calls[0][0].k == 0.3 and sys.getrecursionlimit() == limit
    with warnings.catch_warnings(record=True) as caught:
        warnings.warn(f"{name} {f} {target} left warnings on", stacklevel=1)
    assert caught


def test_threads_that_arrive_together_compile_once(caplog):
    caplog.set_level("INFO", "adcompiler")
    gradient, model = ad.grad(cold(typed)), Model(0.3, np.ones(3))
    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(gradient, [model] * THREADS, [2] * THREADS))
    assert caplog.messages == ["compiling typed for numpy"]


FIRST_USE = """
    import sys, threading
    from concurrent.futures import ThreadPoolExecutor
    from scipy import special
    import adcompiler as ad

    sys.setswitchinterval(1e-5)
    together, gradient = threading.Barrier(6), ad.grad(lambda x: special.expit(x))

    def work(_):
        together.wait()
        return float(gradient.call_dynamically(0.0))

    print(set(ThreadPoolExecutor(6).map(work, range(6))))
"""


@pytest.mark.slow
def test_threads_wait_for_the_rules_of_a_library(python):
    assert python(script=FIRST_USE) == "{0.25}\n"


def cut_short(action, error, after):
    """Raise ``error`` on entry to a function, where signals arrive. Gives whether it came to it."""
    countdown = itertools.count(after, -1)

    def trace(frame, event, argument):
        # Python itself cannot deliver one safely to a finalizer, or to the end of a with block.
        code = frame.f_code
        is_cleanup = code.co_name == "__exit__" or "weakref" in code.co_filename
        if not (is_cleanup or code.co_flags & inspect.CO_GENERATOR) and next(countdown) == 0:
            raise error

    sys.settrace(trace)
    try:
        action()
    except error:
        return True
    finally:
        sys.settrace(None)
    return next(countdown) < 0


@pytest.mark.parametrize(("f", "error"), [(typed, MemoryError), (dynamic, KeyboardInterrupt)])
def test_the_call_after_one_that_was_cut_short_is_right(f, error):
    model, limit = Model(0.3, np.linspace(0.1, 1.0, 4)), sys.getrecursionlimit()
    expected, u, modes = slope(model, 2), model.u, np.geterr()

    def check(gradient):
        assert not dynamic_route.is_running() and sys.getrecursionlimit() == limit
        assert model.u is u and np.geterr() == modes
        with ThreadPoolExecutor(1) as other:  # No lock is still held.
            assert other.submit(gradient, model, 2).result(600).k == expected
        assert gradient(model, 2).k == expected

    for after in (round(3.3**power) for power in itertools.count(2)):  # While it compiles.
        gradient = ad.grad(cold(f))
        if not cut_short(lambda: gradient(model, 2), error, after):  # noqa: B023
            break
        check(gradient)
    assert after > 1000
    for after in itertools.count(0, 1 if f is typed else 7):  # While it runs.
        if not cut_short(lambda: gradient(model, 2), error, after):
            break
        check(gradient)
    assert after > 2
