"""The markers as values, and what they refuse or leave stored."""

import inspect
import io
import math
import pickle
import random

import numpy as np
import pytest

import adcompiler as ad


@ad.checkpoint
def cube(x, *, scale=1.0):
    """The third power."""
    return scale * x**3


def line_of(function, text):
    lines, first = inspect.getsourcelines(function)
    return first + next(place for place, line in enumerate(lines) if text in line)


def test_the_markers_are_harmless_in_a_plain_call():
    steps = ad.checkpointed(range(1, 4))
    assert (list(steps), list(reversed(steps)), len(steps)) == ([1, 2, 3], [3, 2, 1], 3)
    assert cube(2.0, scale=0.5) == 4.0
    assert (cube.__name__, cube.__doc__) == ("cube", "The third power.")
    assert list(inspect.signature(cube).parameters) == ["x", "scale"]
    assert pickle.loads(pickle.dumps(cube)) is cube
    assert ad.checkpoint(math.hypot)(3.0, 4.0) == 5.0


def test_the_markers_check_what_they_are_given():
    with pytest.raises(TypeError, match="expected a function, not 3"):
        ad.checkpoint(3)
    with pytest.raises(TypeError, match=r"such as range\(n\), not 3"):
        ad.checkpointed(3)
    with pytest.raises(TypeError, match=r"such as range\(n\), not 3"):
        ad.grad(lambda x, n: sum(x for _ in ad.checkpointed(n)))(1.0, 3)


def test_a_checkpointed_function_can_be_differentiated_directly():
    assert ad.grad(cube)(2.0) == 12.0
    assert ad.grad(cube, argnames="scale")(2.0, scale=1.0) == 8.0
    assert ad.grad(ad.grad(cube))(2.0) == 12.0


def test_checkpointed_steps_can_be_an_argument():
    def power(x, steps):
        y = 1.0
        for _ in steps:
            y *= x
        return y / len(steps)

    for n in 3, 10:
        assert ad.grad(power)(2.0, ad.checkpointed(range(n))) == 2.0 ** (n - 1)
    assert "segment" in ad.grad(power).source(2.0, ad.checkpointed(range(3)))


def test_an_outside_object_is_changed_once():
    class Tank:
        def __init__(self):
            self.level, self.steps, self.log = np.ones(3), 0, [0.0]

    def drain(rate, tank):
        for _ in ad.checkpointed(range(10)):
            tank.level = tank.level - rate * np.sqrt(tank.level)
            tank.steps += 1
            tank.log.append(tank.level[0])
        return np.sum(tank.level)

    tank, plain = Tank(), Tank()
    slope = ad.grad(drain)(0.01, tank)
    drain(0.01, plain)
    assert (tank.steps, tank.log, list(tank.level)) == (10, plain.log, list(plain.level))
    assert slope == pytest.approx(ad.jvp(drain, (0.01, Tank()), (1.0, None))[1])
    assert ad.grad(drain).explain(0.01, Tank()).stored == []


def printing(x, _):
    for t in ad.checkpointed(range(9)):
        x = math.sin(x)
        print(t)
    return x


def test_effects_are_refused_in_reverse_mode_only(capsys):
    f, text = printing, "print(t)"

    def dynamic(x, rng):
        try:
            return f(x, rng)
        finally:
            id(None)  # This has no typed form.

    rng, line = np.random.default_rng(0), line_of(f, text)
    for function in f, dynamic:
        with pytest.raises(ad.CompileError, match=rf"markers\.py:{line}: .* checkpointed code"):
            ad.grad(function)(1.0, rng)
    assert capsys.readouterr().out == ""
    assert [entry.line for entry in ad.grad(f).explain(1.0, rng).refused] == [line]
    assert ad.jvp(f, (1.0, rng), (1.0, None))[1] != 0.0


def test_effects_are_refused_in_dynamic_code_too():
    effect, args = io.StringIO().write, ("text",)

    def looping(x):
        for _ in ad.checkpointed([0, 1]):
            x = x * x
            effect(*args)
        return x

    @ad.checkpoint
    def calling(x):
        effect(*args)
        return x * x

    for f in looping, calling:
        with pytest.raises(ad.CompileError, match=rf"markers\.py:{line_of(f, 'effect(')}: "):
            ad.grad(f)(1.0)


def test_dynamic_code_may_seed_a_generator_and_have_effects_after_the_loop(capsys):
    def f(x):
        for t in ad.checkpointed(range(5)):
            x = x * random.Random(t).random()
            if t == 2:
                break
        print("done")
        return x

    assert ad.grad(f)(1.0) == pytest.approx(f(1.0))
    assert capsys.readouterr().out == "done\n" * 2


def test_an_effect_that_is_not_reached_or_not_recomputed_is_no_error(capsys):
    def f(x, limit):
        for t in ad.checkpointed(range(2)):
            print(t)
        for _ in ad.checkpointed(range(9)):
            x = 2.0 * x
            if x > limit:
                print("large")
        return x

    assert ad.grad(f)(1.0, 1e9) == 512.0
    assert capsys.readouterr().out == "0\n1\n"


def test_an_exception_leaves_the_state_of_a_plain_call():
    def f(u):
        for t in ad.checkpointed(range(20)):
            u[t] *= 2.0
        return np.sum(u)

    u = np.ones(7)
    with pytest.raises(IndexError):
        ad.grad(f)(u)
    assert list(u) == [2.0] * 7


def test_the_first_run_warns_as_a_plain_call_does():
    def f(u):
        for _ in ad.checkpointed(range(1)):
            u = u + 1.0 / np.floor(u)
        return u[1]

    with pytest.warns(RuntimeWarning, match="divide") as caught:
        ad.grad(f)(np.array([0.0, 1.0]))
    assert len(caught) == 1


def test_a_function_that_is_not_followed_runs_once_and_its_loop_is_stored():
    calls = []

    @ad.non_differentiable
    def ticket() -> float:
        calls.append(None)
        return float(len(calls))

    def f(x):
        for _ in ad.checkpointed(range(4)):
            x = x * ticket()
        return x

    assert (ad.grad(f)(1.0), len(calls)) == (24.0, 4)
    (entry,) = ad.grad(f).explain(1.0).stored
    assert entry.line == line_of(f, "checkpointed")


@pytest.mark.parametrize("draws", [False, True])
def test_a_rule_is_not_run_again_if_its_function_could_give_another_result(draws):
    gain, rng = np.ones(1), np.random.default_rng(0)

    def scale(x):
        return x * (rng.uniform(1.0, 2.0) if draws else gain[0])

    @ad.vjp_rule(scale)
    def _(x):
        value = scale(x)
        return value, lambda d: (d * value / x,)

    def f(x):
        for _ in ad.checkpointed(range(5)):
            x = scale(x)
            gain[0] += 1.0
        return x

    value, slope = ad.value_and_grad(f)(1.0)
    assert slope == pytest.approx(value)


def test_a_handled_warning_is_no_error_in_the_second_run():
    def f(x):
        with np.errstate(divide="ignore"):
            for _ in ad.checkpointed(range(3)):
                x = x + np.sin(x) * np.exp(-1.0 / np.floor(x) ** 2)
        return np.sum(x)

    x = np.array([0.5, 2.0])
    with np.errstate(divide="raise"):
        assert ad.grad(f)(x) == pytest.approx([ad.jvp(f, (x,), (d,))[1] for d in np.eye(2)])


def test_dynamic_code_is_stored():
    def f(x):
        for _ in ad.checkpointed(range(3)):
            try:
                x = x * x
            finally:
                id(None)  # This has no typed form.
        return x

    assert ad.grad(f)(1.0) == 8.0
    report = ad.grad(f).explain(1.0)
    assert [entry.line for entry in report.stored] == [line_of(f, "checkpointed")]
    assert "1 stored" in str(report)
