"""Every minimizer, with and without limits that bind, by its optimality conditions."""

import numpy as np
import pytest
from scipy import optimize, sparse, stats
from scipy.sparse import linalg
from solver_checks import Programs, check_first, check_second, close

import adcompiler as ad

pytestmark = pytest.mark.filterwarnings("ignore")
program = Programs()
START, BOX = np.array([0.5, 0.5]), [(-1, 2), (-1, 2)]
A = np.array([[0.5, -1.2, 0.8], [1.7, 0.3, -0.4], [-0.9, 1.1, 1.4], [1.0, 1.0, 1.0]])


def valley(x, a):
    return np.exp(x[0]) - a * x[0] + (x[1] - a * x[0]) ** 2


def slopes(x, a):
    return np.array([np.exp(x[0]) - a - 2 * a * (x[1] - a * x[0]), 2 * (x[1] - a * x[0])])


def along(x, a):
    return np.exp(x) - a * x


SEARCHES = {
    "fmin": lambda a: optimize.fmin(valley, START, (a,))[0],
    "fmin_powell": lambda a: optimize.fmin_powell(valley, START, (a,), full_output=True)[0][0],
    "fmin_bfgs": lambda a: optimize.fmin_bfgs(valley, START, args=(a,), retall=True)[0][0],
    "fmin_cg": lambda a: optimize.fmin_cg(valley, START, args=(a,))[0],
    "fmin_ncg": lambda a: optimize.fmin_ncg(valley, START, slopes, args=(a,))[0],
    "fmin_l_bfgs_b": lambda a: optimize.fmin_l_bfgs_b(valley, START, slopes, (a,))[0][0],
    "fmin_tnc": lambda a: optimize.fmin_tnc(lambda x: (valley(x, a), slopes(x, a)), START)[0][0],
    "fmin_slsqp": lambda a: optimize.fmin_slsqp(valley, START, args=(a,))[0],
    "fmin_cobyla": lambda a: optimize.fmin_cobyla(valley, START, lambda x, a: a + x[0], (a,))[0],
    "golden": lambda a: optimize.golden(along, (a,)),
    "brent": lambda a: optimize.brent(along, (a,), optimize.bracket(along, args=(a,))[:3]),
    "fminbound": lambda a: optimize.fminbound(along, -a, 3, (a,)),
    "brute": lambda a: optimize.brute(valley, BOX, (a,), Ns=4)[0],
    "evolution": lambda a: optimize.differential_evolution(valley, BOX, (a,), seed=0).x[0],
    "basinhopping": lambda a: optimize.basinhopping(lambda x: valley(x, a), START, 2, seed=0).x[0],
    "dual_annealing": lambda a: optimize.dual_annealing(valley, BOX, (a,), 3, seed=0).x[0],
    "shgo": lambda a: optimize.shgo(valley, BOX, (a,)).x[0],
    "direct": lambda a: optimize.direct(valley, BOX, args=(a,)).x[0],
    "broyden1": lambda a: optimize.broyden1(lambda x: slopes(x, a), [0.3, 0.3])[0],
    "newton_krylov": lambda a: optimize.newton_krylov(lambda x: slopes(x, a), [0.3, 0.3])[0],
    "broyden2": lambda a: optimize.broyden2(lambda x: np.exp(x) - a, [0.3])[0],
    "anderson": lambda a: optimize.anderson(lambda x: np.exp(x) - a, [0.3])[0],
    "diagbroyden": lambda a: optimize.diagbroyden(lambda x: a - np.exp(x), [0.3])[0],
    "linearmixing": lambda a: optimize.linearmixing(lambda x: a - np.exp(x), [0.3], alpha=0.7)[0],
    "excitingmixing": lambda a: optimize.excitingmixing(lambda x: a - np.exp(x), 0.3, alpha=0.7),
    "loose": lambda a: optimize.minimize(valley, START, (a,), "Nelder-Mead", tol=1e-2).x[0],
}


@pytest.mark.parametrize("search", SEARCHES.values(), ids=SEARCHES)
def test_a_search_has_the_derivative_of_what_it_looks_for(search):
    value, slope = ad.value_and_grad(search)(1.3)
    assert value == search(1.3)
    close(slope, 1 / 1.3, 1e-5)


@pytest.mark.parametrize("name", ["find_root", "find_minimum"])
def test_elementwise(name):
    find = getattr(pytest.importorskip("scipy.optimize.elementwise"), name)
    f, bracket = (along, (-3, 0, 3)) if "min" in name else (lambda x, a: np.exp(x) - a, (-3, 3))
    check_first(lambda p: np.sum(find(f, bracket, args=(p,)).x), lambda p: np.sum(np.log(p)))


def test_a_maximum_likelihood_fit():
    def shape(a):
        return stats.weibull_min.fit(np.array([a, 2, 3, 5, 2.5]), floc=0)[0]

    close(ad.grad(shape)(1.3), (shape(1.35) - shape(1.25)) / 0.1, 1e-2)


@program(lambda p: 1 + p[0], quick=True)
def concave_objective_on_a_bound(p):
    return optimize.minimize_scalar(lambda x: -((x - 0.1 * p[0]) ** 2), bounds=(0, 1)).x + p[0]


@program(lambda p: p[0])
def just_inside_a_bound(p):
    return optimize.minimize(lambda x: (x[0] - p[0]) ** 2, 2, bounds=[(0.69999, 5)]).x[0]


@program(lambda p: p[1] * p[0] + along(p[0], p[1]), quick=True)
def bound_that_moves(p):
    found = optimize.minimize(valley, START, (p[1],), bounds=[(p[0], None), (None, 9)], tol=1e-12)
    return found.x[1] + found.fun


def on_the_sphere(p):
    return np.sqrt(p[2]) * p[1] / np.hypot(p[0], p[1])


@program(on_the_sphere, quick=True)
def curved_constraint(p):
    ball = {"type": "ineq", "fun": lambda x, size: size - x @ x, "args": (p[2],)}
    slack = {"type": "ineq", "fun": lambda x: x}
    return optimize.minimize(lambda x: -x @ p[:2], START, constraints=[ball, slack]).x[1]


@program(on_the_sphere)
def interior_point_method(p):
    ball = optimize.NonlinearConstraint(lambda x: x @ x, -np.inf, p[2])
    options = {"method": "trust-constr", "constraints": ball, "bounds": optimize.Bounds(0, 9)}
    return optimize.minimize(lambda x: -x @ p[:2], START, **options).x[1]


@program(lambda p: (1 + p[0] - p[1]) / 2)
def projection_on_a_simplex(p):
    plane = optimize.LinearConstraint(sparse.csr_array(np.ones((1, 3))), 1, 1)
    options = {"constraints": plane, "bounds": [(0, 1)] * 3}
    return optimize.minimize(lambda x: np.sum((x - p) ** 2), np.full(3, 1 / 3), **options).x[0]


@program(lambda p: p[0], quick=True)
def linprog_with_an_open_bound(p):
    return optimize.linprog([1.0], bounds=[(p[0], None)]).fun


@program()
def production_plan(p):
    plan = optimize.linprog([-p[1], -2], [[1, 1], [1, 3 + p[2]], [p[0], 0]], [4, 6 * p[1], 9])
    return plan.fun + plan.x[0] + plan.slack[2]


@program()
def shadow_prices(p):
    plan = optimize.linprog(p, [[-1, 0, p[2]]], [-0.2], [[1, p[1], 1]], [2], bounds=(0, 1.2))
    prices = plan.eqlin.marginals[0], plan.ineqlin.marginals[0]
    return prices[0] + 2 * prices[1] + 3 * plan.lower.marginals.sum() + plan.upper.marginals.sum()


@program(lambda p: 0.3 * p[0] + 0.1 * p[1] + 0.6 * p[2])
def transport_with_a_redundant_equation(p):
    totals = [[1, 1, 0, 0], [0, 0, 1, 1], [1, 0, 1, 0], [0, 1, 0, 1]]
    return optimize.linprog([p[0], p[1], 2, p[2]], A_eq=totals, b_eq=[0.4, 0.6, 0.3, 0.7]).fun


@program(quick=True)
def non_negative_fit(p):
    x, distance = optimize.nnls(A * p[0], np.r_[2.0, p[1:], -1.0])
    return np.sum(x**2) + distance


@program()
def fit_in_a_box(p):
    fit = optimize.lsq_linear(A * p[1], np.r_[2.0, p[1:], -1.0], (0, p[0] / 2), "bvls")
    return fit.cost + np.sum(fit.x**2)


@program(lambda p: p[1] * (1 - p[2]) * 2 / 3)
def curve_fit_on_a_bound(p):
    t = np.array([0.0, 1.0, 2.0]) * p[1] * 2 / 3
    bounds = [-9, -9], [p[2], 9]
    return optimize.curve_fit(lambda t, a, b: a * t + b, t, t, [0, 0], bounds=bounds)[0][1]


@program(lambda p: p[0])
def partly_integer(p):
    def cost(x):
        return (x[0] - p[1]) ** 2 + (x[1] - p[0] * x[0]) ** 2

    return optimize.differential_evolution(cost, BOX, integrality=[True, False], seed=0).x[1]


@program(lambda p: (p[0] - 0.7) / p[1], quick=True)
def lsqr_that_ends_in_one_step(p):
    return linalg.lsqr(np.diag([1.0, p[1], 3.0]), np.array([1.0, p[0] - 0.7, 0.0]))[0][1]


@program(lambda p: (np.linalg.pinv(A.T + p[0]) @ p)[1])
def lsmr_with_many_solutions(p):
    return linalg.lsmr(sparse.csr_array(A.T + p[0]), p)[0][1]


@program.cases()
def test_first_order(f, exact, tolerance, p):
    check_first(f, exact, 10 * tolerance, p)


@pytest.mark.slow
@program.cases("bound_that_moves curved_constraint")
def test_second_order(f, exact, tolerance, p):
    check_second(f, exact, 100 * tolerance, p)
