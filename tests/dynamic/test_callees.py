"""Later calls of a function go straight to its dynamic version, and are never stale."""

import gc
import weakref

import numpy as np
import pytest
from ledger_checks import gradient

import adcompiler as ad
from adcompiler.dynamic import calls

pytestmark = pytest.mark.usefixtures("ledger_alone")


class Spring:
    def energy(self, x):
        return x * x


def test_few_of_many_calls_are_resolved(monkeypatch):
    def f(x):
        return sum(Spring.energy(None, x) + spring.energy(x) for spring in [Spring()] * 500)

    resolved, resolve = [], calls._resolve
    monkeypatch.setattr(calls, "_resolve", lambda *call: resolved.append(call[1]) or resolve(*call))
    assert gradient(f, 1.5) == 3000.0
    assert 0 < resolved.count(Spring.energy) <= 12


@pytest.mark.parametrize(
    ("change", "slope"),
    [
        (lambda g: setattr(g, "__code__", (lambda x, k=0, *, j=0: 7 * x).__code__), 7),
        (lambda g: setattr(g, "__defaults__", (5,)), 6),
        (lambda g: setattr(g, "__kwdefaults__", {"j": 9}), 11),
        (lambda g: ad.vjp_rule(g)(lambda x, k=2, *, j=1: (3 * x, lambda d: (d, None, None))), 1),
    ],
)
def test_a_function_that_changes_in_mid_call_takes_effect(change, slope):
    def scaled(x, k=2, *, j=1):
        return (k + j) * x

    def f(x):
        before = sum(scaled(x) for _ in range(20))
        with ad.ignore():
            change(scaled)
        return before + 100 * scaled(x)

    assert gradient(f, 1.5) == 60 + 100 * slope


def test_a_ledger_does_not_keep_what_a_closure_held():
    def scaled(x):
        weights = np.ones(3)
        alive.append(weakref.ref(weights))
        return (lambda v: v * len(weights))(x)

    def f(x):
        total = sum(scaled(x) for _ in range(5))
        with ad.ignore():
            gc.collect(0)
            counts.append(sum(reference() is not None for reference in alive))
        return total

    alive, counts = [], []
    gradient(f, 1.5)
    gc.collect()
    alive.clear()
    assert gradient(f, 1.5) == 15.0
    assert counts[-1] == 0
