"""Integrals and initial value problems."""

import math

import numpy as np
import pytest
from scipy import integrate, optimize, special
from solver_checks import Programs, check_first, check_second

program = Programs()
TIGHT = {"rtol": 1e-9, "atol": 1e-11}
TIMES = np.linspace(0.0, 2.0, 6)
ZERO = np.array([0.0, 1.3, 0.4])


@program(lambda p: (np.cos(p[0] * p[2]) - np.cos(p[0] * p[1])) / p[0], quick=True)
def moving_limits(p):
    return integrate.quad(lambda x, k: math.sin(k * x), p[2], p[1], args=p[0])[0]


@program(lambda p: -p[0] * np.exp(-p[1] * p[2]) / p[1] + np.sqrt(np.pi / p[0]))
def infinite_limits(p):
    tail, error = integrate.quad(lambda x: p[0] * np.exp(-p[1] * x), np.inf, p[2])
    return (
        tail + error + integrate.quad(lambda x: np.exp(-p[0] * (x - p[1]) ** 2), -np.inf, np.inf)[0]
    )


@program(lambda p: special.gamma(p[0]) / p[1] ** p[0])
def singular_at_zero(p):
    return integrate.quad(lambda x: x ** (p[0] - 1) * math.exp(-p[1] * x), 0, np.inf)[0]


@program(lambda p: np.sqrt(2) * special.ellipk(np.sin(p[1] / 2) ** 2) * p[0], 1e-5)
def pendulum_period(p):
    top = math.cos(p[1])
    return integrate.quad(lambda a: p[0] / math.sqrt(math.cos(a) - top), 0, p[1])[0]


@program(lambda p: p[0] * (1 - np.cos(200 * p[1])) / (200 * p[1]), p=ZERO)
def integrand_that_is_zero(p):
    return integrate.quad(lambda x: p[0] * math.sin(200 * x), 0, p[1], limit=200)[0] / p[1]


@program(lambda p: p[0] * 0.3 + (p[1] - 0.3) * p[2])
def jump_that_stays(p):
    return integrate.quad(lambda x: p[0] if x < 0.3 else p[2], 0, p[1])[0]


@program(lambda p: p[0] * p[2] ** 2 / 2 + (1 - p[2]) * p[1])
def jump_at_a_given_point(p):
    return integrate.quad(lambda x: p[0] * x if x < p[2] else p[1], 0, 1, points=[p[2]])[0]


@program()
def weights(p):
    waves = integrate.quad(lambda x: np.exp(-p[0] * x), 0, p[1], weight="cos", wvar=20 * p[2])[0]
    return waves + integrate.quad(np.cos, 0, p[1], weight="alg", wvar=(-p[2], 1.0))[0]


@program(lambda p: np.sum((np.exp(p * p[1]) - 1) / p))
def vector_integrand(p):
    return np.sum(integrate.quad_vec(lambda x: np.exp(p * x), 0, p[1])[0])


@program(lambda p: p[0] * p[2] ** 2 * p[1] ** 4 / 8)
def double_integral(p):
    return integrate.dblquad(lambda y, x: p[0] * x * y, 0, p[1], 0, lambda x: p[2] * x)[0]


@program(lambda p: -np.log(1 - p[2] * p[0]) / p[0])
def quantile_of_an_integral(p):
    def excess(x):
        return integrate.quad(lambda t: math.exp(-p[0] * t), 0, x)[0] - p[2]

    return optimize.brentq(excess, 0.01, 5)


def arrays(name):
    if not hasattr(integrate, "cubature"):
        pytest.skip("needs SciPy 1.15")
    return getattr(integrate, name)


@program(lambda p: np.sum(np.exp(-p[:2] * p[2]) / p[:2]))
def tanhsinh_of_several(p):
    return arrays("tanhsinh")(
        lambda x, k: np.exp(-k * x), p[2], np.inf, args=(p[:2],)
    ).integral.sum()


@program(lambda p: p[0] * (1 - np.cos(60 * p[1])) / 60, p=ZERO)
def cubature_of_zero(p):
    return arrays("cubature")(lambda x: p[0] * np.sin(60 * x[:, 0]), [0], p[1:2]).estimate


@program(lambda p: np.sqrt(np.pi / p[0]) / 2 * (np.exp(-p[2]) - np.exp(-p[1])))
def cubature_over_a_strip(p):
    def density(x):
        return np.exp(-p[0] * x[:, 0] ** 2 - x[:, 1])

    return arrays("cubature")(density, [0, p[2]], [np.inf, p[1]]).estimate


# Boundary value problems


@program(lambda p: -p[0] * p[1] / 2 + p[0] * 0.3 * (0.3 - p[1]) / 2, quick=True, p=ZERO)
def beam_with_no_load(p):
    def rates(x, y):
        return np.vstack([y[1], p[0] + 0 * x])

    mesh = np.linspace(0, p[1], 5)
    beam = integrate.solve_bvp(rates, lambda a, b: np.array([a[0], b[0]]), mesh, np.zeros((2, 5)))
    return beam.y[1, 0] + beam.sol(0.3)[0]


@program(lambda p: np.pi**2 / p[1] ** 2 / p[0], 1e-5)
def unknown_eigenvalue(p):
    def rates(x, y, k):
        return np.vstack([y[1], -k[0] * p[0] * y[0]])

    def ends(a, b, k):
        return np.array([a[0], b[0], a[1] - p[2]])

    x = np.linspace(0, 1, 9)
    guess = np.array([np.sin(np.pi * x) / 6, 0.4 * np.cos(np.pi * x)])
    return integrate.solve_bvp(rates, ends, x * p[1], guess, [8.0], tol=1e-5).p[0]


# Initial value problems


def logistic(t, y, rate, capacity):
    return rate * y * (1 - y / capacity)


def grown(p, t=TIMES):
    return p[1] / (1 + (p[1] / p[2] - 1) * np.exp(-p[0] * t))


@pytest.mark.slow
@pytest.mark.parametrize("method", ["RK23", "RK45", "DOP853", "Radau", "BDF", "LSODA"])
def test_methods(method):
    def f(p):
        options = {"args": (p[0], p[1]), "rtol": 1e-7, "atol": 1e-9}
        return np.sum(integrate.solve_ivp(logistic, (0, 2), p[2:], method, TIMES, **options).y ** 2)

    check_first(f, lambda p: np.sum(grown(p) ** 2), 1e-5)


@program(lambda p: grown(p, 2.0), 1e-3, quick=True)
def default_tolerances(p):
    return integrate.solve_ivp(logistic, [0, 2], [p[2]], args=(p[0], p[1])).y[0, -1]


@program(lambda p: grown(p, p[1] + 1 - p[0]) * (p[1] + 1))
def moving_span(p):
    run = integrate.solve_ivp(logistic, (p[0], p[1] + 1), [p[2]], args=(p[0], p[1]), **TIGHT)
    return run.y[0, -1] * run.t[-1]


@program(lambda p: np.sum(grown(p, -TIMES * p[2])) + grown(p, -p[0]))
def backwards_with_dense_output(p):
    options = {"t_eval": -TIMES * p[2], "dense_output": True, "vectorized": True, **TIGHT}
    run = integrate.solve_ivp(lambda t, y: logistic(t, y, p[0], p[1]), (0, -1), [p[2]], **options)
    return np.sum(run.y) + run.sol(-p[0])[0]


@program(
    lambda p: (
        p[0] * (p[1] * np.sin(18) - 9 * np.cos(18) + 9 * np.exp(-2 * p[1])) / (p[1] ** 2 + 81)
    ),
    p=ZERO,
)
def starts_at_rest(p):
    return integrate.solve_ivp(
        lambda t, y: p[0] * np.sin(9 * t) - p[1] * y, (0, 2), [0.0], **TIGHT
    ).y[0, -1]


def epidemic(y, t, contact, recovery):
    s, i, _ = y
    return [-contact * s * i, contact * s * i - recovery * i, recovery * i]


@program(quick=True)
def fit_of_an_epidemic(p):
    path = integrate.odeint(
        epidemic, [0.9, 0.1 * p[0], 0], TIMES * 4, (p[1], p[2]), rtol=1e-11, atol=1e-12
    )
    return np.sum((path[:, 1] - 0.2) ** 2)


@program(lambda p: np.sum(grown(p, TIMES * p[1])))
def odeint_with_moving_times(p):
    def slope(t, y, rate, capacity):
        return [[rate * (1 - 2 * y[0] / capacity)]]

    times = TIMES * p[1] + p[0]
    return np.sum(integrate.odeint(logistic, p[2], times, (p[0], p[1]), slope, tfirst=True))


def robertson(t, y, k):
    slow, fast, back = 0.04 * k[0] * y[0], 3e7 * k[1] * y[1] ** 2, 1e4 * k[2] * y[1] * y[2]
    return np.array([back - slow, slow - fast - back, fast])


def settled_kinetics(p):
    path = integrate.odeint(
        robertson, [1, 0, 0], [0, 1, 40], (p,), tfirst=True, rtol=1e-12, atol=1e-16, mxstep=9999
    )
    return path[-1, 0] + 1e4 * path[-1, 1]


@program(settled_kinetics, 1e-5)
def stiff_kinetics(p):
    y = integrate.solve_ivp(
        robertson, (0, 40), [1, 0, 0], "BDF", args=(p,), rtol=1e-7, atol=1e-12
    ).y
    return y[0, -1] + 1e4 * y[1, -1]


@program(lambda p: grown(p, 2.0), quick=True)
def implicit_growth(p):
    return integrate.solve_ivp(logistic, (0, 2), p[2:], "Radau", args=(p[0], p[1]), **TIGHT).y[
        0, -1
    ]


def heat(t, u, p):
    return 900 * p[0] * (np.roll(u, 1) - 2 * u + np.roll(u, -1)) - p[1] * u


WAVE = np.cos(2 * np.pi * np.arange(40) / 40)


@program(lambda p: p[2] * np.exp(-0.1 * (1800 * p[0] * (1 - WAVE[1]) + p[1])), 1e-5)
def method_of_lines(p):
    return integrate.solve_ivp(
        heat, (0, 0.1), p[2] * WAVE, "Radau", args=(p,), rtol=1e-7, atol=1e-9
    ).y[0, -1]


@program(lambda p: p[2] * np.cos(p[0] * p[1]))
def complex_state(p):
    run = integrate.solve_ivp(lambda t, y: 1j * p[0] * y, (0, p[1]), [p[2] + 0j], **TIGHT)
    return run.y[0, -1].real


@program(lambda p: p[0] / p[1] * (1 - np.exp(-p[1] * (p[2] - 0.25))), 1e-5)
def dose_at_a_fixed_time(p):
    def rate(t, y):
        return (p[0] if t > 0.25 else 0.0) - p[1] * y

    return integrate.solve_ivp(rate, (0, p[2]), [0.0], **TIGHT).y[0, -1]


@program.cases()
def test_first_order(f, exact, tolerance, p):
    check_first(f, exact, tolerance, p)


@pytest.mark.slow
@program.cases("moving_limits moving_span implicit_growth")
def test_second_order(f, exact, tolerance, p):
    check_second(f, exact, 100 * tolerance, p)


@pytest.mark.slow
@pytest.mark.parametrize("f", [fit_of_an_epidemic])
def test_native(f):
    check_first(f, tolerance=1e-5, target="numba")
