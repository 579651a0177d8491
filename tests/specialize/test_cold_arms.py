"""A call that has no type is typed again after a run, without the arms that it did not take."""

import logging
import queue

import numpy as np
import pytest

import adcompiler as ad
from adcompiler import dynamic
from adcompiler.specialize.core import budget


@pytest.fixture
def dynamic_calls(monkeypatch):
    calls, vjp = [], dynamic.vjp
    monkeypatch.setattr(dynamic, "vjp", lambda *args: calls.append(None) or vjp(*args))
    return calls


def test_the_second_call_is_typed(dynamic_calls, monkeypatch):
    def f(pressure, heat):
        if pressure > 10.0:
            for power in (1, 2, 3) * 40:
                heat += 0.25 * pressure**power / pressure**power
        return pressure**2 * heat

    monkeypatch.setattr(budget, "MAX_STEPS", 300)
    derivative = ad.grad(f)
    assert derivative.explain(2.0, 4.0).dynamic
    assert [derivative(x, 4.0) for x in (2.0, 4.0, 6.0)] == [16.0, 32.0, 48.0]
    assert len(dynamic_calls) == 1
    assert derivative.explain(2.0, 4.0).dynamic == []
    assert [derivative(x, 4.0) for x in (16.0, 2.0)] == [1088.0, 16.0]


def test_an_arm_that_was_left_out_repeats_no_effect(capsys):
    steps = np.zeros(1)

    def f(pressure):
        steps[0] += 1
        if pressure > 10.0:
            found = [pressure]
        else:
            found = [pressure, "drops", pressure**2]
        print("done")
        return found[0] * found[-1]

    derivative = ad.grad(f)
    assert [derivative(x) for x in (2.0, 3.0, 20.0, 30.0, 2.0)] == [12.0, 27.0, 40.0, 60.0, 12.0]
    assert (steps[0], capsys.readouterr().out) == (5, "done\n" * 5)


def test_a_branch_that_goes_both_ways_is_decided_by_the_inputs(dynamic_calls):
    def parts(pressure):
        if pressure > 10.0:
            found = [pressure]
        else:
            found = [pressure, "drops", pressure**2]
        return found

    def f(low, high):
        return parts(low)[-1] * parts(high)[-1]

    derivative = ad.grad(f)
    assert [derivative(x, 20.0) for x in (1.0, 2.0, 3.0)] == [40.0, 80.0, 120.0]
    assert dynamic_calls == []
    assert derivative(30.0, 2.0) == 4.0


def test_an_arm_is_guessed_where_two_have_no_join(dynamic_calls):
    def soft(values):
        result = np.cumsum(np.atleast_1d(values)) ** 2
        return result.item() if result.size == 1 else result

    derivative = ad.grad(lambda x: soft(x[0]) + soft(x).sum())
    assert derivative(np.array([1.0, 2.0])).tolist() == [10.0, 6.0]
    assert dynamic_calls == []
    with pytest.raises(AttributeError, match="sum"):
        derivative(np.ones(1))


def test_typing_is_tried_again_only_once(caplog):
    def f(x, gains):
        gains.put(2.0)
        return gains.get() * x

    derivative = ad.grad(f)
    with caplog.at_level(logging.INFO, "adcompiler"):
        assert [derivative(1.0, queue.SimpleQueue()) for _ in range(5)] == [2.0] * 5
    assert sum("compiling" in x.message for x in caplog.records) == 2
