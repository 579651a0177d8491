"""Solves that stay inside typed code."""

import math

import numpy as np
import pytest
from differences import slopes
from scipy import integrate, interpolate, linalg, optimize, special
from solver_checks import P, Programs, check_first, close

import adcompiler as ad
from adcompiler.solvers.core.solving import Solve
from adcompiler.solvers.odes.steps import meshes, stage_systems

program = Programs()
TIGHT = {"rtol": 1e-9, "atol": 1e-11}
TIMES = np.linspace(0.0, 2.0, 5)
SPLINE = interpolate.make_interp_spline(TIMES, TIMES**2)


@pytest.fixture
def stays_typed():
    before = Solve.count
    yield
    assert Solve.count == before


@program(quick=True)
def roots_in_a_loop(p):
    total = 0.0
    for mean in TIMES:
        total += optimize.brentq(lambda x, m: x - p[2] * math.sin(x) - m - p[0], 0, 9 * p[1], mean)
    return total


@program(lambda p: (p[0] * p[1]) ** (1 / 3))
def newton_with_its_slope(p):
    return optimize.newton(lambda x, a: x**3 - a, 1.0, lambda x, a: 3 * x * x, (p[0] * p[1],))


@program(lambda p: np.sqrt(p[0] / p[1]) + np.sqrt(p[0] * p[1]))
def system_of_equations(p):
    return optimize.fsolve(lambda x: [x[0] * x[1] - p[0], x[0] - p[1] * x[1]], [1, 1]).sum()


@program(lambda p: np.sum(np.exp(-p[0] * (TIMES + p[2])) - np.exp(-p[0] * p[1])) / p[0], quick=True)
def integrals_in_a_loop(p):
    return sum(integrate.quad(lambda x: math.exp(-p[0] * x), t + p[2], p[1])[0] for t in TIMES)


@program(lambda p: np.sqrt(np.pi / p[0]) - np.exp(p[1] * p[2]) / p[1])
def infinite_ranges(p):
    bell = integrate.quad(lambda x: math.exp(-p[0] * (x - p[1]) ** 2), -np.inf, np.inf)[0]
    return bell + integrate.quad(lambda x: math.exp(p[1] * x), p[2], -np.inf)[0]


@program(lambda p: p[0] * (1 - np.cos(90)) / 90, p=np.array([0.0, 1.3, 0.4]))
def integrand_that_quad_does_not_resolve(p):
    return integrate.quad(lambda x: p[0] * math.sin(90 * x), 0, 1)[0]


@program(lambda p: p[0] * np.exp(-2 * p[1]), quick=True)
def last_column_inside_try(p):
    try:
        run = integrate.solve_ivp(lambda t, y: -p[1] * y, (0, 2), [p[0]], "LSODA", **TIGHT)
        if not run.success:
            raise RuntimeError(run.message)
    except RuntimeError:
        return 1e10
    return run.y[0][-1] * run.t[-1] / 2


@program(lambda p: np.sum(p[2] + (p[0] - p[2]) * np.exp(-20 * TIMES / 9)), p=np.full(3, 0.7))
def starts_in_equilibrium(p):
    def rate(t, y):
        return 20 * (p[2] - y)

    options = {"jac": lambda t, y: [[-20.0]], **TIGHT}
    return integrate.solve_ivp(rate, (0, 9), [p[0]], "BDF", TIMES / 9, **options).y.sum()


@program(lambda p: np.sum(p[0] * np.exp(-p[1] * TIMES)))
def right_hand_side_with_a_loop_of_its_own(p):
    def rate(y, t):
        for _ in range(int(t)):
            y = y + 0.0
        return -p[1] * y

    return integrate.odeint(rate, p[0], TIMES, **TIGHT).sum()


@program(lambda p: np.sqrt(2 * p[0] / p[1]) * (1 - p[1]) + p[0] - p[2], quick=True)
def events_that_fire_or_not(p):
    def ground(t, y):
        return y[0]

    ground.terminal = True
    events = ground, lambda t, y: y[1] + np.sqrt(2 * p[1] * p[2]), lambda t, y: y[1] - 1.0
    run = integrate.solve_ivp(lambda t, y: [y[1], -p[1]], (0, 9), [p[0], 0], events=events, **TIGHT)
    return run.t[-1] + run.y[1, -1] + run.y_events[1][0, 0] + len(run.t_events[2])


@program(lambda p: np.sum(np.exp(-p[0] * (p[1] * TIMES + 1 - p[2]))) + np.exp(-p[0] * p[1] * 2))
def times_that_move(p):
    def rate(t, y):
        return -p[0] * y

    run = integrate.solve_ivp(rate, (p[2], 9), [1.0], t_eval=p[1] * TIMES + 1, **TIGHT)
    y, report = integrate.odeint(rate, 1.0, p[1] * TIMES, tfirst=True, full_output=True, **TIGHT)
    return run.y.sum() + y[-1, 0] * (report["message"] == "Integration successful.")


@program(lambda p: p[2] * (np.sum(np.exp(-p[0] * TIMES)) + np.exp(-p[0] * p[1])), quick=True)
def dense_output(p):
    options = {"dense_output": True, "vectorized": True, **TIGHT}
    run = integrate.solve_ivp(lambda t, y: -p[0] * y, (0, 2), [p[2]], **options)
    return run.sol(TIMES[::-1]).sum() + run.sol(p[1])[0]


@program(lambda p: p[0] * np.sin(p[1] * np.pi), p=np.array([0.7, 1.0, 0.4]))
def solution_that_ends_at_zero(p):
    def rate(t, y):
        return [p[1] * y[1], -p[1] * y[0]]

    return integrate.solve_ivp(rate, (0, np.pi), [0, p[0]], t_eval=[np.pi], **TIGHT).y[0, 0]


@program(lambda p: p[2] * (p[0] * TIMES**3 / 3 + 1).sum())
def forcing_from_a_spline(p):
    return integrate.odeint(lambda y, t: p[2] * p[0] * SPLINE(t), p[2], TIMES, **TIGHT).sum()


@program(lambda p: special.gamma(p[0]) / p[1] ** p[0] + special.beta(p[0], p[1] + 1))
def singular_ends(p):
    tail = integrate.quad(lambda x: x ** (p[0] - 1) * np.exp(-p[1] * x), 0, np.inf)[0]
    return tail + integrate.quad(lambda x: x ** (p[0] - 1) * (1 - x) ** p[1], 0, 1)[0]


@program(lambda p: p[0] * p[2] ** 2 * p[1] ** 4 / 8)
def double_integral(p):
    return integrate.dblquad(lambda y, x, a: a * x * y, 0, p[1], 0, lambda x: p[2] * x, (p[0],))[0]


@program(lambda p: np.sqrt(p[0]) + np.sqrt(p[1]) + np.sqrt(p[2]))
def roots_with_reports(p):
    bracketed = optimize.root_scalar(lambda x: x * x - p[0], bracket=[0, 2])
    by_secants = optimize.root_scalar(lambda x: x * x - p[1], x0=1.0, x1=2.0)
    system = optimize.root(lambda x: x * x - p[2], [1.0])
    return bracketed.root + by_secants.root + system.x[0] * (system.success and bracketed.converged)


@program.cases()
def test_first_order(f, exact, tolerance, p, stays_typed):
    check_first(f, exact, tolerance, p)


def coupling(kind, size):
    """Each state decays into its neighbours."""
    if kind == "dense":
        return np.cos(np.add.outer(np.arange(size) ** 2, np.arange(size))) / size - np.eye(size)
    matrix = np.roll(np.eye(size), 1, axis=0) - 1.5 * np.eye(size)
    if kind == "wide":
        matrix[0] += 0.01
    return matrix


@pytest.mark.parametrize(
    ("kind", "size", "method", "route"),
    [
        ("dense", 3, "RK45", "_as_one_band"),
        ("dense", 30, "RK45", "stepped"),
        ("band", 30, "Radau", "_banded"),
        pytest.param("dense", 8, "LSODA", "_dense", marks=pytest.mark.slow),
        pytest.param("wide", 60, "BDF", "_sparse", marks=pytest.mark.slow),
    ],
)
def test_jacobians_of_each_size(kind, size, method, route, monkeypatch, stays_typed):
    def states(p):
        options = {"args": (p[:2],), "rtol": 1e-7, "atol": 1e-9}
        return integrate.solve_ivp(rate, (0, 2), p[2] * start, method, TIMES, **options).y

    def rate(t, y, k):
        return k[0] * (matrix @ y) - k[1] * y

    matrix, start, calls = coupling(kind, size), np.cos(np.arange(size)), []
    module = meshes if route == "stepped" else stage_systems
    original = getattr(module, route)
    monkeypatch.setattr(module, route, lambda *args: calls.append(1) or original(*args))
    y = np.transpose([np.exp(-P[1] * t) * linalg.expm(P[0] * t * matrix) @ start for t in TIMES])
    expected = np.stack([P[2] * TIMES * (matrix @ y), -P[2] * TIMES * y, y], axis=-1)
    close(ad.jacobian(states, mode="forward")(P), expected, 1e-5)
    close(ad.grad(lambda p: np.sum(states(p) * y))(P), np.tensordot(y, expected), 1e-5)
    assert calls


def test_scipy_solves_once_and_its_value_is_kept(monkeypatch, stays_typed):
    def swing(p):
        return integrate.odeint(lambda y, t: [y[1], -p[0] * np.sin(y[0])], p[1:], 3 * TIMES)

    expected, rounds, original = swing(P), [], stage_systems.factorized
    monkeypatch.setattr(stage_systems, "factorized", lambda *x: rounds.append(1) or original(*x))
    monkeypatch.setattr(meshes, "stepped", None)
    monkeypatch.setattr(meshes, "integrate", None)
    np.testing.assert_array_equal(ad.vjp(swing, P)[0], expected)
    assert 0 < len(rounds) <= 3


def test_a_pullback_keeps_the_values_that_the_callback_read(stays_typed):
    def f(p):
        rates = p.copy()
        y = integrate.odeint(lambda y, t: -rates * y, np.ones(3), [0, 1], **TIGHT)[-1]
        rates[:] = 0.0
        return y.sum()

    close(ad.grad(f)(P), -np.exp(-P), 1e-7)


@pytest.mark.slow
def test_a_rough_relaxation_oscillation_is_followed():
    def f(p, rtol):
        def rate(t, y):
            return [y[1], 300 * p[0] * (1 - y[0] ** 2) * y[1] - p[1] * y[0]]

        return integrate.solve_ivp(rate, (0, 200), [2, 0], "LSODA", rtol=rtol, atol=1e-9).y[0, -1]

    close(ad.grad(f)(P, 1e-3), slopes(lambda p: f(p, 1e-10), P, 1e-4), 1e-3)


@pytest.mark.slow
def test_explicit_steps_are_native(stays_typed):
    def f(p):
        return integrate.odeint(lambda y, t: -p[0] * y * y, np.full(30, p[1]), [0, 2]).sum()

    check_first(f, lambda p: 30 * (p[1] + 1 / (1 / p[1] + 2 * p[0])), target="numba")
