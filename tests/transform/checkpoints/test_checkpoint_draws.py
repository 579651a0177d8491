"""Random draws in checkpointed code."""

import numpy as np
import pytest

import adcompiler as ad


def drawing(x, rng):
    @ad.checkpoint
    def shake(x):
        return np.sin(x * rng.normal())

    return shake(shake(x)) * rng.random()


def drawing_in_a_loop(x, rng):
    for _ in ad.checkpointed(range(9)):
        x = np.sin(x * rng.normal()) + np.random.random()
    return x


@pytest.mark.parametrize("make", [np.random.default_rng, np.random.RandomState])
@pytest.mark.parametrize("f", [drawing, drawing_in_a_loop])
def test_draws_are_repeated_and_leave_the_generator_as_a_plain_call_does(f, make):
    def run(call):
        np.random.seed(1)
        rng = make(0)
        return *call(rng), rng.random(), np.random.random()

    def twice(rng):
        value, pullback = ad.vjp(f, 0.7, rng, argnums=0)
        pullback(1.0)
        return value, pullback(1.0)[0]

    expected = run(lambda rng: ad.jvp(f, (0.7, rng), (1.0, None)))
    assert run(lambda rng: ad.value_and_grad(f)(0.7, rng)) == pytest.approx(expected)
    assert run(twice) == pytest.approx(expected)
    assert not ad.grad(f).explain(0.7, make(0)).stored


def test_draws_from_a_generator_with_no_seed_are_stored():
    def f(x):
        for _ in ad.checkpointed(range(9)):
            x = x * np.random.default_rng().normal()
        return x

    value, slope = ad.value_and_grad(f)(2.0)
    assert slope == pytest.approx(value / 2)
    assert "no seed" in ad.grad(f).explain(2.0).stored[0].reason
