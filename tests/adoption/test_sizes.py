"""Large programs compile in linear time, and past the limits nothing hangs or crashes."""

import gc
import sys
import tracemalloc
import weakref

import machine_written as written
import numpy as np
import pytest
from differences import slopes
from machine_written import X, function_of, untypable

import adcompiler as ad
from adcompiler.dynamic.jit import regions
from adcompiler.runtime import dispatch
from adcompiler.specialize import cache
from adcompiler.specialize.core import budget


def route_of(f):
    """Check the gradient, and say how the first call takes it."""
    gradient = ad.grad(f)
    route = "dynamic" if "ledger" in gradient.source(X) else "typed"
    np.testing.assert_allclose(gradient(X), slopes(f, X), rtol=1e-5, atol=1e-7)
    return route


@pytest.mark.parametrize(
    ("program", "size", "route"),
    [
        (written.terms, 400, "typed"),
        (written.terms_in_a_generator, 70, "typed"),
        (written.brackets, 95, "typed"),
        (written.early_returns, 250, "dynamic"),
        (written.elifs, 200, "dynamic"),
        (written.conditionals, 200, "dynamic"),
        pytest.param(written.nested_loops, 19, "dynamic", marks=pytest.mark.slow),
        pytest.param(written.statements, 5000, "typed", marks=pytest.mark.slow),
    ],
)
def test_a_large_program(program, size, route):
    assert route_of(function_of(program(size))) == route


@pytest.mark.parametrize("program", [written.terms, written.terms_in_a_generator])
def test_a_long_sum_in_dynamic_code(program):
    assert route_of(function_of(untypable(program(400)))) == "dynamic"


def test_deep_brackets_in_dynamic_code():
    assert route_of(function_of(untypable(written.brackets(150)))) == "dynamic"


def test_what_python_could_not_parse_is_refused():
    lines = [f"return {'np.sin(x[0] * ' * 150}x[1]{')' * 150}"]
    with pytest.raises(ad.CompileError, match="(?s):1: generated is nested too deeply.*split it"):
        ad.grad(function_of(untypable(lines)))(X)


def python_calls_in(action):
    """A measure of work that no other load can disturb."""
    count = 0

    def profile(frame, event, argument):
        nonlocal count
        count += 1

    sys.setprofile(profile)
    try:
        action()
    finally:
        sys.setprofile(None)
    return count


@pytest.mark.slow
def test_ten_times_the_size_is_about_ten_times_the_work():
    route_of(function_of(written.statements(10)))
    small, large = (
        python_calls_in(lambda size=size: ad.grad(function_of(written.statements(size)))(X))
        for size in (60, 600)
    )
    assert 5 < large / small < 14


def test_too_many_operations_take_the_dynamic_route(monkeypatch):
    monkeypatch.setattr(budget, "MAX_OPERATIONS", 50)
    assert route_of(function_of(written.statements(41))) == "dynamic"


def test_the_budget_is_not_spent_again_at_each_level(monkeypatch):
    monkeypatch.setattr(budget, "MAX_STEPS", 1000)
    spent, spend = [], budget.Budget.spend
    monkeypatch.setattr(budget.Budget, "spend", lambda *x, **y: spent.append(1) or spend(*x, **y))
    assert route_of(function_of(written.doubling_calls(30))) == "dynamic"
    assert len(spent) < 5000


def test_a_text_that_never_repeats_stops_the_compiling(monkeypatch, caplog):
    for module in dispatch, cache:
        monkeypatch.setattr(module, "MAX_ENTRIES", 4)
    caplog.set_level("INFO", "adcompiler")
    gradient = ad.grad(lambda x, label: x * len(label))
    assert [gradient(1.0, "a" * k) for k in range(1, 60)] == list(range(1, 60))
    assert sum(line.startswith("compiling") for line in caplog.messages) < 9
    assert any("too many versions" in line for line in caplog.messages)


def typed(x, g):
    return np.sum(g(x))


def dynamic(x, g):
    try:
        return np.sum(g(x)) * float(x[0])
    finally:
        id(None)  # This has no typed form.


@pytest.mark.parametrize(
    ("f", "calls"),
    [(typed, 2000), (dynamic, 500), pytest.param(typed, 100_000, marks=pytest.mark.slow)],
)
def test_changing_shapes_values_and_lambdas_leave_memory_flat(f, calls):
    def run(count):
        for k in range(count):
            x, scale = np.full(k % 50 + 1, 1.0 + k), float(k)
            ad.grad(lambda x: f(x, lambda y: y * scale))(x)  # noqa: B023
        gc.collect()

    run(100)
    before = sys.getallocatedblocks()
    run(calls)
    assert sys.getallocatedblocks() - before < 250
    tracemalloc.start()  # Only this sees the data of arrays.
    try:
        run(100)
        assert tracemalloc.get_traced_memory()[0] < 20_000
    finally:
        tracemalloc.stop()


def test_old_programs_are_forgotten(monkeypatch):
    monkeypatch.setattr(dispatch, "_versions", type(dispatch._versions)())
    monkeypatch.setattr(dispatch, "MAX_FUNCTIONS", 3)
    monkeypatch.setattr(regions, "_functions", type(regions._functions)(most=3))
    codes = []
    for size in range(2, 12):
        f = function_of(written.terms(size))
        ad.grad(f)(X), ad.grad(f).call_dynamically(X)
        codes.append(weakref.ref(f.__code__))
    for _ in range(2):
        gc.collect()
    assert [code() is None for code in codes] == [True] * 7 + [False] * 3
