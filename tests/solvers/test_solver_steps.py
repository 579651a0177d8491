"""The times that ``solve_ivp`` finds itself: those of its steps, and those of events."""

import numpy as np
import pytest
from scipy import integrate, interpolate
from solver_checks import P, Programs, V, check_first, check_refused, check_second, close

import adcompiler as ad

program = Programs()
TIGHT = {"rtol": 1e-9, "atol": 1e-11}
PLACES = np.linspace(0.1, 4.9, 9)


def run(p, **options):
    return integrate.solve_ivp(lambda t, y: -p[1] * y, (0, 5), [p[0]], **options)  # refused


def swing(p, **options):
    return integrate.solve_ivp(lambda t, y: [y[1], -p[1] * y[0]], (0, 9), [p[0], 0], **options)


@pytest.mark.parametrize(
    "use",
    [
        lambda found: found.y[0].mean(),
        lambda found: np.mean(found.y[0] * found.t),
        lambda found: np.sum((found.y[0] - np.cos(found.t)) ** 2),
        lambda found: found.t[np.argmax(found.y[0] < 0.3)],
        lambda found: found.y[0, len(found.t) // 2],
    ],
    ids=["mean", "moment", "misfit", "first time below", "middle column"],
)
@pytest.mark.parametrize("options", [{}, pytest.param(TIGHT, marks=pytest.mark.slow)])
def test_a_value_that_depends_on_the_steps_is_refused(use, options):
    for derivative in ad.grad, lambda f: lambda p: ad.jvp(f, (p,), (V,)):
        with pytest.raises(ad.CompileError, match="steps that solve_ivp chose"):
            derivative(lambda p: use(run(p, **options)))(P)


def test_the_refusal_is_at_the_solver():
    def f(p):
        return integrate.solve_ivp(lambda t, y: -p[1] * y, (0, 5), [1.0]).y.mean()  # refused

    check_refused(f, "steps that solve_ivp chose")


def area(p):
    return p[0] / p[1] * (1 - np.exp(-5 * p[1]))


@program(area, 1e-3, quick=True)
def integral_over_the_steps(p):
    found = run(p, **TIGHT)
    return np.trapezoid(found.y[0], found.t)


@program(area, 0.1)
def integral_at_default_tolerances(p):
    found = run(p)
    return np.trapezoid(found.y[0], found.t)


@program(lambda p: np.sum(p[0] * np.exp(-p[1] * PLACES)), 1e-6)
def spline_through_the_steps(p):
    found = run(p, **TIGHT)
    return np.sum(interpolate.CubicSpline(found.t, found.y[0])(PLACES))


@program(lambda p: p[0] * np.exp(-5 * p[1]) / 2 * np.exp(-5 * p[1]), 1e-6)
def restarts_from_the_last_column(p):
    first = run(p, **TIGHT)
    return run([first.y[0, -1] / 2, p[1]], **TIGHT).y[0, -1] * first.t[-1] / 5


@program(tolerance=1e-6)
def mean_over_steps_of_a_set_length(p):
    return run(p, first_step=0.05, max_step=0.05).y.mean()


@pytest.mark.parametrize("mode", ["forward", "reverse"])
def test_an_interpolation_may_pass_through_a_turning_point(mode):
    def sampled(p):
        found = swing(p, **TIGHT)
        return np.interp(times, found.t, found.y[0])

    times = np.array([1.0, np.pi / np.sqrt(P[1]), 7.0])
    exact = ad.jacobian(lambda p: p[0] * np.cos(np.sqrt(p[1]) * times))(P)
    close(ad.jacobian(sampled, mode=mode)(P), exact, 1e-3)


# Events


def landing(t, y):
    return y[0]


landing.terminal = True


@program(lambda p: np.sqrt(2 * p[0] / p[1]) * (2 - p[1]), quick=True)
def terminal_event(p):
    options = {"events": [lambda t, y: 9 - y[0], landing], **TIGHT}
    found = integrate.solve_ivp(lambda t, y: [y[1], -p[1]], (0, 9), [p[0], 0], **options)
    return found.t_events[1][0] + found.t[-1] + found.y[1, -1]


@program(lambda p: 2 * np.pi / np.sqrt(p[1]) - np.sqrt(p[1] * (p[0] ** 2 - p[2] ** 2)))
def repeated_crossings(p):
    found = swing(p, events=lambda t, y: y[0] - p[2], t_eval=PLACES, **TIGHT)
    return found.t_events[0][2] - found.t_events[0][0] + found.y_events[0][0, 1]


@program(lambda p: np.log(p[0] / p[2]) / p[1] + p[0] * np.exp(-0.1 * p[1]), 1e-5)
def event_that_cuts_the_output_short(p):
    def below(t, y):
        return y[0] - p[2]

    below.terminal = True
    found = run(p, events=below, t_eval=PLACES, method="Radau", **TIGHT)
    return found.t_events[0][0] + found.y.sum()


@program.cases()
def test_first_order(f, exact, tolerance, p):
    check_first(f, exact, tolerance, p)


@pytest.mark.slow
@program.cases("integral_over_the_steps terminal_event")
def test_second_order(f, exact, tolerance, p):
    check_second(f, exact, 10 * tolerance, p)
