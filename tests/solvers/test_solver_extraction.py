"""Callbacks that use the caller's state as scratch space."""

import datetime

import numpy as np
import pytest
from scipy import optimize
from solver_checks import P, check_first, check_refused

from adcompiler.solvers.core.solving import Solve


class Model:
    def __init__(self, scale):
        self.scale, self.x, self.calls = scale, 0.0, 0

    def excess(self):
        return self.scale * self.x**3 - 1


def in_an_attribute(p):
    def error(x):
        model.x = x
        return model.excess()

    model = Model(p[0])
    model.x = optimize.brentq(error, 0, 9, xtol=1e-14)
    return model.x * p[1]


def in_a_growing_list(p):
    def error(x):
        nodes[-1] = x
        return sum(nodes) * nodes[-1] - quote

    nodes = [1.0]
    for quote in p:  # noqa: B007
        nodes.append(0.0)
        nodes[-1] = optimize.brentq(error, 0, 9, xtol=1e-14)
    return sum(nodes)


def in_an_array(p):
    def error(x):
        nodes[k] = x
        return nodes.sum() * x - p[k]

    nodes = np.ones(len(p))
    for k in range(len(p)):
        nodes[k] = optimize.brentq(error, 0, 9, xtol=1e-14)
    return nodes.prod()


DAYS = [datetime.date(2025, month, 1) for month in (1, 4, 9)]


def beside_lines_of_python(p):
    def error(x):
        return sum(p[0] * np.exp(-x * (day - DAYS[0]).days / 365) for day in DAYS) - p[1]

    return optimize.brentq(error, 0, 9, xtol=1e-14)


@pytest.mark.parametrize(
    "f",
    [
        in_an_attribute,
        in_a_growing_list,
        pytest.param(in_an_array, marks=pytest.mark.slow),
        pytest.param(beside_lines_of_python, marks=pytest.mark.slow),
    ],
)
def test_scratch_space_stays_typed(f):
    before = Solve.count
    check_first(f)
    assert Solve.count == before


def reads_the_attribute(p):
    def error(x):
        model.x = x
        return model.excess()

    model = Model(p[0])
    optimize.brentq(error, 0, 9)  # refused
    return model.x


def overwrites_another_place(p):
    def error(x):
        nodes[0] = x
        return x**3 - p[0]

    nodes = np.zeros(2)
    nodes[1] = optimize.brentq(error, 0, 9)  # refused
    return nodes.sum()


@pytest.mark.parametrize("f", [reads_the_attribute, overwrites_another_place])
def test_what_the_last_evaluation_stored_is_refused(f):
    check_refused(f, "stored during the solve")


def test_a_count_of_the_evaluations_is_kept():
    def f(p):
        def error(x):
            model.calls += 1
            return x**3 - p[0]

        model = Model(1.0)
        return optimize.brentq(error, 0, 9) * model.calls

    calls = f(P) / P[0] ** (1 / 3)
    check_first(f, lambda p: p[0] ** (1 / 3) * calls)
