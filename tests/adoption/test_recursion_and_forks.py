"""Deep recursion, and a fork while another thread compiles."""

import math
import os
import sys

import pytest

import adcompiler as ad


@pytest.fixture(autouse=True)
def usual_limit():
    limit = sys.getrecursionlimit()
    yield limit
    sys.setrecursionlimit(limit)


def nested(x, k):
    return x if k == 0 else math.sin(nested(x, k - 1)) + 0.01 * x


class Link:
    def __init__(self, rest):
        self.rest = rest

    def total(self, x):
        return x if self.rest is None else x + self.rest.total(x)


def test_a_recursion_limit_that_the_user_has_raised():
    sys.setrecursionlimit(10_000)
    assert round(ad.grad(nested)(0.3, 2500), 4) == 0.2922
    assert sys.getrecursionlimit() == 10_000


def test_methods_recurse_nearly_to_the_limit():
    def f(x):
        chain = None
        for _ in range(1800):
            chain = Link(chain)
        return chain.total(x)

    sys.setrecursionlimit(2000)
    assert ad.jvp(f, (0.5,), (1.0,)) == (900.0, 1800.0)


@pytest.mark.parametrize("limit", [3000, 6000, 20_000])
def test_a_recursion_limit_that_the_function_sets(limit):
    def f(a):
        sys.setrecursionlimit(limit)
        return nested(a, 1000)

    assert round(ad.grad(f)(0.3), 4) == 0.2922
    assert sys.getrecursionlimit() == limit


def test_a_recursion_limit_that_the_function_puts_back(usual_limit):
    def f(a):
        before = sys.getrecursionlimit()
        sys.setrecursionlimit(20_000)
        value = nested(a, 200)
        sys.setrecursionlimit(before)
        return value

    ad.grad(f)(0.3)
    assert sys.getrecursionlimit() == usual_limit


def test_an_endless_recursion_ends(usual_limit):
    with pytest.raises(RecursionError):
        ad.grad(nested)(0.3, -1)
    assert sys.getrecursionlimit() == usual_limit


TOO_DEEP = """
    import sys
    import adcompiler as ad

    def f(x, k, step):
        return x if k == 0 else f(x, step(k), step) + x

    sys.setrecursionlimit(10**6)
    for step in lambda k: k - 1, lambda k, steps=iter(range(29_999, -1, -1)): next(steps):
        try:
            print(ad.grad(f)(0.3, 30_000, step))
        except ad.CompileError as error:
            print("script.py:6" in str(error))
"""


@pytest.mark.slow
def test_a_recursion_beyond_the_c_stack(python):
    typed, dynamic = python(script=TOO_DEEP).split()
    assert (typed, dynamic) == ("30001.0", "True" if sys.version_info < (3, 12) else "30001.0")


FORKS = """
    import os, signal, sys, threading, time, warnings
    import numpy as np
    import adcompiler as ad

    def first(x):
        for _ in range(3):
            x = x * x
        return x

    def second(x):
        for _ in range(2):
            x = x * x
        return x

    warnings.simplefilter("ignore", DeprecationWarning)
    target, limit, statuses = sys.argv[1], sys.getrecursionlimit(), set()
    steps, reached = iter(range(1, 10**9)), threading.Semaphore(0)

    def pause(frame, event, argument):
        # Ever further into the compilation, give the main thread its turn to fork.
        if next(steps) in (3_000, 500_000, 1_500_000):
            reached.release()
            time.sleep(0.05)

    def work():
        sys.settrace(pause)
        ad.grad(first, target=target)(1.0)

    ad.grad
    thread = threading.Thread(target=work)
    thread.start()
    while thread.is_alive():
        if not reached.acquire(timeout=0.1):
            continue
        if (child := os.fork()) == 0:
            signal.alarm(120)
            is_right = ad.grad(second, target=target)(1.0) == 4.0
            os._exit(not (is_right and sys.getrecursionlimit() == limit))
        statuses.add(os.waitpid(child, 0)[1])
    print(statuses)
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork")
@pytest.mark.parametrize("target", ["numpy", pytest.param("numba", marks=pytest.mark.slow)])
def test_a_fork_while_another_thread_compiles(python, target):
    assert python(target, script=FORKS) == "{0}\n"
