"""A right-hand side that jumps at a time that moves."""

import numpy as np
import pytest
from scipy import integrate
from solver_checks import P, Programs, check_first, check_refused

import adcompiler as ad

program = Programs()
TIGHT = {"rtol": 1e-9, "atol": 1e-11}


def final(rate, start, end=2.0, **options):
    return integrate.solve_ivp(rate, (0, end), [start], **options).y[0, -1]


def infused(p):
    return p[0] / p[2] * (np.exp(-p[2] * (2 - p[1])) - np.exp(-2 * p[2]))


@program(infused, quick=True)
def infusion_that_stops(p):
    return final(lambda t, y: (p[0] if t < p[1] else 0.0) - p[2] * y, 0.0, **TIGHT)


@program(infused)
def one_switch_written_twice(p):
    def rate(y, t):
        return p[0] * (1 - (t > p[1]) / 2 - (t >= p[1]) / 2) - p[2] * y

    return integrate.odeint(rate, 0.0, [0, 2], **TIGHT)[-1, 0]


@program(lambda p: p[1] + 3 * (2 - (p[1] - p[2]) / p[0]), quick=True)
def switch_on_the_state(p):
    return final(lambda t, y: [p[0] if y[0] < p[1] else 3.0], p[2], method="Radau", **TIGHT)


@program(lambda p: 3 * p[2] * p[1] + 3 * p[0])
def pulses_with_a_period(p):
    options = {"max_step": 0.1, **TIGHT}
    return final(lambda t, y: p[1] * (t % p[0] < p[2]) - np.floor(t / p[0]), 4.0, **options)


def test_a_jump_that_shortens_no_step_has_its_derivative():
    def f(stop):
        return final(lambda t, y: (1.001 if t < stop else 1.0) - y, 0.0)

    assert ad.grad(f)(1.3) == pytest.approx(0.001 * np.exp(-0.7), rel=1e-3)


def sliding(p):
    def rate(t, y):
        return -p[0] * np.sign(y - 1)

    return integrate.solve_ivp(rate, (0, 1.5), [2.0]).y[0, -1]  # refused


def two_switches_at_once(p):
    def rate(t, y):
        return 1.0 * (t < p[1]) + (t < p[0] + 0.6) - y

    return integrate.solve_ivp(rate, (0, 2), [1.0], "LSODA", **TIGHT).y[0, -1]  # refused


def jump_in_a_table(p):
    def rate(t, y):
        return np.searchsorted(p[:2], t) - y

    return integrate.solve_ivp(rate, (0, 2), [1.0]).y[0, -1]  # refused


@program.cases()
def test_first_order(f, exact, tolerance, p):
    check_first(f, exact, tolerance, p)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("f", "words"),
    [(sliding, "slides"), (two_switches_at_once, "jump at 1.3,"), (jump_in_a_table, "jump at")],
)
def test_refused(f, words):
    check_refused(f, words)


@pytest.mark.slow
def test_a_switch_has_no_second_derivative():
    with pytest.raises(ad.CompileError, match="jump or kink"):
        ad.hessian(infusion_that_stops)(P)
