"""Draws stay typed, happen once and in order, and carry derivatives by location and scale."""

import numpy as np
import pytest
from typed_checks import V, X, check_typed, slope_of

import adcompiler as ad


def seeded_paths(x):
    rng, total = np.random.default_rng(len(x)), 0
    for _ in range(len(x)):
        mask = rng.random(x.shape) < 0.8
        total += mask * np.sin(x * rng.standard_normal(len(x))) * rng.poisson(9 + x[0] ** 2)
    return total @ total + x[rng.integers(len(x))] * rng.normal(x[1], x[0])


def twin_generators(x):
    first, second = np.random.default_rng(3), np.random.default_rng(3)
    return np.sum(x**3) * first.uniform() * second.uniform(0, x[0])


def global_generator(x):
    np.random.seed(4)
    items = [v * v for v in x]
    np.random.shuffle(items)
    return np.random.normal(x, x[0]) @ np.random.rand(len(x)) * items[0] * np.random.randn()


@pytest.mark.parametrize("f", [seeded_paths, twin_generators, global_generator])
def test_typed_and_right(f):
    check_typed(f)


def noisy(x, rng):
    return np.sum(rng.choice(rng.gamma(2.0, x**2), 3) * rng.laplace(x[0])) + rng.random()


def noisy_on_the_ledger(x, rng):
    try:
        return noisy(x, rng) * rng.uniform(x[1], 2.0)
    finally:
        rng.random()


@pytest.mark.parametrize("f", [noisy, noisy_on_the_ledger])
@pytest.mark.parametrize("make", [np.random.default_rng, np.random.RandomState])
def test_the_generator_is_left_as_by_a_plain_call(f, make):
    ours, plain = make(7), make(7)
    value, gradient = ad.value_and_grad(f)(X, ours)
    assert value == pytest.approx(f(X, plain))
    assert ours.random() == plain.random()
    assert gradient @ V == pytest.approx(slope_of(lambda x: f(x, make(7))))


def test_a_differentiated_parameter_with_no_rule_is_refused():
    with pytest.raises(ad.CompileError, match="test_typed_draws.py"):
        ad.grad(lambda a, rng: rng.wald(a, 1))(1.5, np.random.default_rng(0))


def test_a_negative_scale_raises_as_in_numpy():
    with pytest.raises(ValueError, match="scale < 0"):
        ad.grad(lambda s, rng: rng.normal(0.0, s))(-1.0, np.random.default_rng(0))
