"""Typed code that stores structures outside the call leaves them as a plain call would."""

import copy
import types
from dataclasses import dataclass

import numpy as np
import pytest
from typed_checks import V, X, slope_of

import adcompiler as ad

LAST = None


@dataclass
class Entry:
    step: int
    state: np.ndarray


def logs_dicts(x, log):
    total = 0.0
    for k in range(3):
        total += np.sin(x[k] * total + 1)
        log.history.append({"step": k, "loss": total, "tag": "run"})
    return total


def logs_instances(x, log):
    state = x * 1.0
    for k in range(3):
        state = np.sin(state) * x
        log.history.append(Entry(k, state))
    return state @ x


def logs_an_array_that_is_written_later(x, log):
    state = x * 2.0
    log.history.append(("state", state))
    for k in range(3):
        state[k] *= state[k + 1]
    return state @ state


def stores_a_dict(x, log):
    log.parts = {"squares": x @ x, "sines": np.sin(x)}
    return log.parts["squares"] * log.parts["sines"].sum()


def fills_a_stored_list(x, log):
    log.trace = []
    level = 1.0
    for value in x:
        level = level * value + 1
        log.trace.append(level)
    return sum(log.trace)


def stores_a_global(x, log):
    global LAST
    LAST = np.cos(x) * x
    log.parts = LAST
    return LAST @ x


def updates_attributes(x, log):
    log.__dict__.update(gain=x[0] * x[1], parts=x[2])
    return log.gain * vars(log)["parts"]


def new_log():
    return types.SimpleNamespace(history=["start"], parts=None, trace=None, gain=0.0)


def contents(value):
    if isinstance(value, (Entry, types.SimpleNamespace)):
        return contents(vars(value))
    if isinstance(value, dict):
        return {key: contents(item) for key, item in value.items()}
    return [*map(contents, value)] if isinstance(value, (list, tuple)) else value


@pytest.mark.parametrize(
    "f",
    [
        logs_dicts,
        logs_instances,
        logs_an_array_that_is_written_later,
        stores_a_dict,
        fills_a_stored_list,
        stores_a_global,
        updates_attributes,
    ],
)
def test_what_is_stored_is_what_a_plain_call_stores(f):
    derivative, expected = ad.grad(f), new_log()
    f(X, expected)
    assert derivative.explain(X, new_log()).dynamic == []
    slope = pytest.approx(slope_of(lambda x: f(x, new_log())), rel=1e-6)
    forward, reverse = new_log(), new_log()
    assert derivative(X, reverse) @ V == slope
    assert ad.jvp(lambda x: f(x, forward), (X,), (V,))[1] == slope
    np.testing.assert_equal(contents(forward), contents(expected))
    np.testing.assert_equal(contents(reverse), contents(expected))


def test_a_log_that_is_read_back_passes_derivatives():
    def f(x, log):
        log.history.append({"loss": x @ x})
        return log.history[-1]["loss"] * x[0]

    expected = slope_of(lambda x: f(x, new_log()))
    assert ad.grad(f)(X, new_log()) @ V == pytest.approx(expected, rel=1e-6)


def test_a_log_with_a_second_name_passes_derivatives():
    def f(x, log, other):
        log.append({"loss": x @ x})
        return other[-1]["loss"] * x[0]

    derivative, entries = ad.grad(f), [{"loss": 1.0}]
    np.testing.assert_allclose(derivative(X, ["start"], copy.deepcopy(entries)), np.eye(5)[0])
    np.testing.assert_allclose(
        derivative(X, entries, entries), 2 * X * X[0] + np.eye(5)[0] * (X @ X)
    )


def test_an_exception_leaves_the_stores_made_before_it():
    def f(x, log):
        log.trace = []
        for value in x:
            log.trace.append(value * 2)
            if value < 0:
                raise ValueError("negative")
        return sum(log.trace)

    log = new_log()
    with pytest.raises(ValueError, match="negative"):
        ad.grad(f)(X, log)
    assert log.trace == [2 * X[0], 2 * X[1]]
