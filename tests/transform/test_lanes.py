"""A function of one point, evaluated at many."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

from adcompiler import targets
from adcompiler.errors import UntypableError
from adcompiler.ir import ops
from adcompiler.specialize import specialize
from adcompiler.transform import lanes

GRID = np.linspace(0, 1, 5)
WEIGHTS = np.array([0.3, 0.4, 0.6])


def numbers(t, y, p):
    a, b, _ = y
    steps = (t > 0.3) + (t > 0.5) + (1.0 if t < p[2] and a > 0.2 else 0)
    return np.array([math.exp(-t) * max(a, 0.5), steps, np.interp(t, GRID, GRID**2) + b**2])


def arrays(t, y, p):
    products = np.outer(y, p) @ y + y @ np.outer(y, y) + np.dot(y, y)
    return products + np.roll(y, 1) + np.clip(y, 0.2, t) + y[[0, 0, 1]]


def rows_of_a_table(t, y, p):
    place = np.searchsorted(GRID[1:-1], t)
    return np.outer(GRID, p)[place + np.arange(2)].sum(axis=0) * y


def stores_in_branches(t, y, p):
    rates = np.ones(len(y))
    for i in range(len(y)):
        if y[i] > 0.5:
            rates[i] += p[i] * math.log(y[i] - 0.5)
        elif t > 0.5:
            rates[i] = y[i - 1]
    return rates


def own_number_of_steps(t, y, p):
    while y[0] > t:
        y = y * p
    return y + 0


def own_index(t, y, p):
    return y * y[int(3 * t)]


def typed(f):
    args = 0.5, np.ones(3), WEIGHTS
    found = specialize(f, args, {})
    return found.function, found.match(f, args, {})[2:]


def check(f, transformed, leaves):
    times, *states = np.random.default_rng(0).random((4, 9))
    expected = [f(float(t), y, WEIGHTS) for t, y in zip(times, np.transpose(states), strict=True)]
    (found,) = targets.build([transformed], "numpy").functions[0](times, np.array(states), *leaves)
    assert_allclose(found.T, expected, rtol=1e-14)


@pytest.mark.parametrize(
    ("f", "loops"), [(numbers, 0), (arrays, 0), (rows_of_a_table, 0), (stores_in_branches, 1)]
)
def test_lanes_need_no_loop_of_their_own(f, loops):
    function, leaves = typed(f)
    check(f, vectorized := lanes.vectorized(function, 2), leaves)
    assert sum(isinstance(op, ops.Loop) for op in vectorized.body.walk()) == loops


@pytest.mark.parametrize("f", [own_number_of_steps, own_index])
def test_lanes_that_go_their_own_ways_are_taken_in_turn(f):
    function, leaves = typed(f)
    with pytest.raises(UntypableError, match="differs between lanes"):
        lanes.vectorized(function, 2)
    check(f, lanes.looped(function, 2), leaves)
