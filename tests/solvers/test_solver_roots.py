"""Roots, fixed points, minima and linear systems, by the implicit function theorem."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
import pytest
from scipy import optimize, sparse, special
from scipy.sparse import linalg
from solver_checks import P, Programs, check_first, check_second, close

import adcompiler as ad

program = Programs()
SETTINGS = {"load": 0.0}
T = np.linspace(0.0, 3.0, 12)
Y = 2.0 * np.exp(-0.8 * T) + 0.05 * np.cos(5 * T)
TIGHT = {"xtol": 1e-15, "ftol": 1e-15, "gtol": 1e-15}


def cubic(x, a, b):
    return a * x**3 - b


def cube_root(p):
    return (p[1] / p[0]) ** (1 / 3) * p[2]


@program(cube_root, quick=True)
def brentq_with_args(p):
    return optimize.brentq(cubic, 0.0, 5.0 + p[2], args=(p[0], p[1])) * p[2]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["brenth", "bisect", "ridder", "toms748"])
def test_other_brackets(name):
    def f(p):
        root, report = getattr(optimize, name)(
            partial(cubic, a=p[0], b=p[1]), 0, 5, full_output=True
        )
        return (root + report.root) / 2 * p[2]

    check_first(f, cube_root)


def call_price(volatility, spot, strike, rate):
    d1 = (math.log(spot / strike) + rate + volatility**2 / 2) / volatility
    return spot * special.ndtr(d1) - strike * math.exp(-rate) * special.ndtr(d1 - volatility)


@program()
def implied_volatility(p):
    return optimize.brentq(lambda s: call_price(s, 1.0, p[1], 0.1 * p[0]) - 0.3 * p[2], 0.01, 3.0)


def sag(x):
    return math.sinh(x) - SETTINGS["load"]


@program(lambda p: np.arcsinh(p[0] * p[1]))
def secant_reads_a_global(p):
    SETTINGS["load"] = p[0] * p[1]
    return optimize.newton(sag, p[2])


@program(lambda p: np.sum(np.log(p * p[0]) ** 2))
def vectorized_newton(p):
    found = optimize.newton(
        lambda x, y: np.exp(x) - y, np.ones(3), lambda x, y: np.exp(x), (p * p[0],)
    )
    return np.sum(found**2)


@program(cube_root)
def root_scalar_with_slope(p):
    def both(x):
        return cubic(x, p[0], p[1]), 3 * p[0] * x**2

    return optimize.root_scalar(both, x0=1.0, fprime=True).root * p[2]


@dataclass
class Reactor:
    feed: float
    rates: np.ndarray

    def balance(self, c):
        a, b = c
        return [
            self.feed - a - self.rates[0] * a * a,
            self.rates[0] * a * a - b - self.rates[1] * b * a,
        ]


@program(quick=True)
def steady_state(p):
    a, b = optimize.fsolve(Reactor(p[0], p[1:]).balance, [0.5, 0.5], xtol=1e-13)
    return a * b


@program(steady_state)
def root_with_residual(p):
    found = optimize.root(Reactor(p[0], p[1:]).balance, [0.5, 0.5], method="lm")
    return found.x[0] * found["x"][1] + np.sum(found.fun)


def bratu(u, p):
    padded = np.concatenate((p[1:2], u, p[2:]))
    return np.diff(padded, 2) + p[0] * np.exp(u) / 121**2


@program(tolerance=1e-5)
def large_root_without_a_matrix(p):
    start = np.linspace(1.3, 0.4, 120)
    return np.mean(optimize.root(bratu, start, (p,), "krylov", options={"fatol": 1e-14}).x ** 2)


@program()
def fixed_point_of_a_matrix(p):
    def update(x):
        return p[0] * np.cos(x.T) * 0.5 + p[1:] * p[2]

    return np.sum(
        optimize.fixed_point(update, np.zeros((2, 2)), xtol=1e-14, method="iteration") ** 2
    )


@program(lambda p: np.sqrt(p[0] * p[1]))
def fixed_point_of_a_number(p):
    return optimize.fixed_point(lambda x, a: (x + a / x) / 2, 1.0, (p[0] * p[1],))


# Minima

X = np.random.default_rng(0).normal(size=(20, 3))
TARGET = X @ [1.0, -2.0, 0.5] + np.sin(np.arange(20))


def ridge(w, penalties):
    return np.mean((X[:12] @ w - TARGET[:12]) ** 2) + np.sum(penalties * w**2)


def validation_error(w):
    return np.mean((X[12:] @ w - TARGET[12:]) ** 2)


def exact_bilevel(p):
    w = np.linalg.solve(X[:12].T @ X[:12] / 12 + np.diag(p), X[:12].T @ TARGET[:12] / 12)
    return validation_error(w) + ridge(w, p)


@program(exact_bilevel, 1e-4, quick=True)
def bilevel(p):
    inner = optimize.minimize(ridge, np.zeros(3), args=p)
    return validation_error(inner.x) + inner.fun


@program(exact_bilevel)
def bilevel_with_our_gradient(p):
    options = {"jac": True, "method": "L-BFGS-B", "bounds": [(-9, None)] * 3, "tol": 1e-15}
    inner = optimize.minimize(ad.value_and_grad(ridge), np.zeros(3), (p,), **options)
    return validation_error(inner.x) + inner.fun


@program(lambda p: np.log(p[1] / p[0]) + p[1] - p[1] * np.log(p[1] / p[0]))
def scalar_minimum(p):
    found = optimize.minimize_scalar(lambda x: p[0] * np.exp(x) - p[1] * x)
    return found.x + found.fun


def decay_errors(x, data, power=1.0):
    return x[0] * np.exp(-x[1] * T**power) - data


def least(cost):
    """A root of the gradient, since a fit that stops on its cost has only half the digits."""

    def slopes(x):
        return [cost(x + 1e-30j * v).imag * 1e30 for v in np.eye(2)]

    return optimize.fsolve(slopes, optimize.minimize(cost, [1.0, 1.0]).x, xtol=1e-10)


def exact_robust_fit(p):
    def cost(x):
        errors = decay_errors(x, Y * p[0], p[1])
        return p[2] ** 2 * np.sum(np.sqrt(1 + (errors / p[2]) ** 2) - 1)

    x = least(cost)
    return x[1] + cost(x) + decay_errors(x, Y * p[0], p[1])[2]


@program(exact_robust_fit)
def robust_fit(p):
    options = {"kwargs": {"power": p[1]}, "loss": "soft_l1", "f_scale": p[2], "jac": "3-point"}
    fit = optimize.least_squares(decay_errors, [1.0, 1.0], args=(Y * p[0],), **options, **TIGHT)
    return fit.x[1] + fit.cost + fit.fun[2]


def exact_minpack_fit(p):
    return least(lambda x: np.sum(decay_errors(x, Y * p[0] + p[2], p[1]) ** 2)).prod()


@program(exact_minpack_fit)
def minpack_fit(p):
    x, _ = optimize.leastsq(decay_errors, [1.0, 1.0], (Y * p[0] + p[2], p[1]), **TIGHT)
    return x[0] * x[1]


def exact_curve_fit(p):
    def cost(x):
        return np.sum((decay_errors([x[0], x[1] * p[1]], Y + 0.1 * p[0]) / (1 + p[2] * T)) ** 2)

    return least(cost).prod()


@program(exact_curve_fit)
def weighted_curve_fit(p):
    def model(t, a, k):
        return a * np.exp(-k * t)

    x, _ = optimize.curve_fit(model, T * p[1], Y + 0.1 * p[0], sigma=1 + p[2] * T, **TIGHT)
    return x[0] * x[1]


# Linear systems

N = 30
B = np.cos(np.arange(N))


def band(p, skew):
    sides = np.ones(N - 1) * p[2]
    return sparse.diags_array([-sides, 1 + p[0] + B * B, -sides - skew], offsets=[-1, 0, 1]).tocsr()


def direct(p, skew=0.0):
    return np.sum(np.linalg.solve(band(p, skew).toarray(), B * p[1]) ** 3)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", "cg minres gmres bicg bicgstab cgs qmr tfqmr lgmres gcrotmk".split()
)
def test_iterative_solvers(name):
    skew = 0.0 if name in ("cg", "minres") else 0.3

    def f(p):
        return np.sum(getattr(linalg, name)(band(p, skew), B * p[1], rtol=1e-10)[0] ** 3)

    check_first(f, partial(direct, skew=skew))


@program(direct, quick=True)
def dense_cg_with_a_preconditioner(p):
    matrix = band(p, 0.0).toarray()
    x, _ = linalg.cg(matrix, B * p[1], p[0] * B, M=np.diag(1 / np.diag(matrix)), rtol=1e-10)
    return np.sum(x**3)


@program(partial(direct, skew=0.3))
def operator_without_an_adjoint(p):
    def product(x):
        y = (1 + p[0] + B * B) * x
        y[1:] -= p[2] * x[:-1]
        y[:-1] -= (p[2] + 0.3) * x[1:]
        return y

    jacobi = linalg.LinearOperator((N, N), lambda x: x / (1 + p[0] + B * B))
    x, _ = linalg.gmres(linalg.LinearOperator((N, N), product), B * p[1], M=jacobi, rtol=1e-10)
    return np.sum(x**3)


@program()
def complex_system(p):
    matrix = band(p, 0.3).toarray() + 1j * p[0] * np.eye(N)
    x, _ = linalg.gmres(matrix, B * (p[1] + 0.5j), rtol=1e-13)
    return np.sum(x.real * x.imag + np.abs(x) ** 2)


@program.cases()
def test_first_order(f, exact, tolerance, p):
    check_first(f, exact, tolerance, p)


@pytest.mark.slow
@program.cases("steady_state vectorized_newton bilevel dense_cg_with_a_preconditioner")
def test_second_order(f, exact, tolerance, p):
    check_second(f, exact, 10 * tolerance, p)


def test_third_order():
    def root(b):
        return optimize.brentq(cubic, 0.0, 5.0, args=(1.0, b))

    close(ad.grad(ad.grad(ad.grad(root)))(2.0), 10 / 27 * 2 ** (-8 / 3), 1e-9)


def test_a_pullback_outlives_changes_to_the_matrix():
    matrix = band(P, 0.0)
    _, pullback = ad.vjp(lambda b: linalg.cg(matrix, b, rtol=1e-10)[0], B)
    expected = np.linalg.solve(matrix.toarray(), B)
    matrix.data[:] = 1.0
    close(pullback(B)[0], expected, 1e-8)


@pytest.mark.slow
@pytest.mark.parametrize("f", [steady_state])
def test_native(f):
    check_first(f, target="numba")
