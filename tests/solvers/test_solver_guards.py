"""What has no derivative is refused, and a callback's effects are those of one plain call."""

import io
import logging
import math
import random
import warnings

import numpy as np
import pytest
from differences import slope_at_zero
from scipy import integrate, optimize
from scipy.sparse import linalg
from solver_checks import P, V, check_first, check_refused, close

import adcompiler as ad

pytestmark = pytest.mark.filterwarnings("ignore")
REFUSED = []
T = np.linspace(0.0, 1.0, 6)
CALLS = 0


def refused(words, quick=False):
    def add(f):
        marks = () if quick else pytest.mark.slow
        REFUSED.append(pytest.param(f, words, id=f.__name__, marks=marks))
        return f

    return add


def cubic(x, a):
    return x**3 - a


def bowl(x, a):
    return np.sum((x - a) ** 2 + 0.1 * x**4)


def decay(t, y, k):
    return -k * y


@refused("did not converge", quick=True)
def too_few_iterations(p):
    return optimize.brentq(cubic, 0, 9, (p[0],), maxiter=4, disp=False)  # refused


@refused("did not converge")
def no_root(p):
    return optimize.fsolve(lambda x: np.exp(x) + x * x + p[0], 1.0)[0]  # refused


@refused("did not converge")
def minimizer_cut_short(p):
    return optimize.minimize(bowl, np.full(3, 9.0), (p,), options={"maxiter": 1}).fun  # refused


@refused("did not converge")
def krylov_cut_short(p):
    return linalg.cg(np.diag(p), np.ones(3), maxiter=1)[0][0]  # refused


@refused("did not converge")
def blows_up(p):
    return integrate.solve_ivp(lambda t, y: p[0] * y * y, (0, 9), [1.0]).y[0, -1]  # refused


@refused("did not converge")
def too_few_steps(p):
    return integrate.odeint(decay, 1.0, [0, 9], (p[0],), tfirst=True, mxstep=3)[0, 0]  # refused


@refused("not converge")
def divergent_integral(p):
    return integrate.quad(lambda x: p[0] / x, 0, 1)[0]  # refused


@refused("singular", quick=True)
def double_root(p):
    return optimize.newton(lambda x: (x - 1) ** 2 - (p[0] - 0.7), 2.0, maxiter=99)  # refused


@refused("singular")
def redundant_equations(p):
    return optimize.fsolve(lambda x: (x[0] + x[1] - p[0]) * p[1:], np.zeros(2))[0]  # refused


@refused("singular")
def redundant_parameters(p):
    return optimize.least_squares(lambda x: x[0] * x[1] * T - p[0] * T**2, [1, 2]).x[0]  # refused


@refused("jump or a kink")
def sign_change_at_a_jump(p):
    return optimize.brentq(lambda x: x - 1 + (2 if x > p[0] else 0), 0, 3)  # refused


@refused("degenerate", quick=True)
def touches_a_bound(p):
    return optimize.minimize(lambda x: (x[0] - p[0]) ** 2, 2, bounds=[(0.7, 5)]).x[0]  # refused


@refused("degenerate")
def tie_between_vertices(p):
    return optimize.linprog([-0.7, -p[0]], [[1, 1]], [1]).x[0]  # refused


@refused("maximum or a saddle", quick=True)
def starts_on_a_saddle(p):
    def surface(x):
        return (x[0] - p[1]) ** 2 + np.cos(x[1] - p[0])

    return optimize.minimize(surface, [0.0, 0.7], method="CG", tol=1e-3).x[1]  # refused


@refused("maximum or a saddle")
def large_saddle_without_a_matrix(p):
    def surface(x):
        return np.sum(np.diff(x[1:]) ** 2) + np.sum(x[1:] ** 2) + np.cos(x[0] - p[0])

    return optimize.minimize(surface, np.r_[0.7, np.zeros(120)], method="CG").x[0]  # refused


@refused("jump or a kink", quick=True)
def stopped_by_a_penalty(p):
    return optimize.fmin(lambda x: (x[0] - 0.69) ** 2 + 9 * (x[0] < p[0]), 2)[0]  # refused


@refused("jump or a kink")
def small_jump_beside_a_root(p):
    return optimize.brentq(lambda x: x - 0.71 + 0.02 * (x > p[0]), 0, 3)  # refused


@refused("did not converge")
def too_flat_to_leave_the_start(p):
    return optimize.minimize(lambda x: 1e-9 * (x[0] - p[0]) ** 2, 3.0).x[0]  # refused


@refused("did not converge")
def box_narrower_than_the_tolerance(p):
    return optimize.minimize_scalar(lambda x: (1e7 * x - p[1]) ** 2, bounds=(0, 1e-6)).x  # refused


@refused("searches", quick=True)
def search_with_no_rule(p):
    return optimize.bracket(lambda x: (x - 9 * p[0]) ** 2)[1]  # refused


@refused("searches")
def integer_program(p):
    return optimize.milp([1.0], bounds=optimize.Bounds(p[0], 5)).fun  # refused


@refused("searches")
def eigenvector_that_starts_converged(p):
    matrix = np.diag(np.arange(1.0, 13)) + p[0] - 0.7
    return linalg.lobpcg(matrix, np.eye(12)[:, -1:])[1][0, 0]  # refused


@refused("jump at 0.7,")
def jump_on_a_large_level(p):
    return integrate.quad(lambda x: 1e6 + (x < p[0]), 0, 2)[0]  # refused


@refused("grid")
def best_of_a_grid(p):
    return optimize.brute(bowl, [(0, 2)], (p[0],), finish=None)  # refused


@refused("jumps across")
def event_that_jumps(p):
    options = {"events": lambda t, y, k: 1.0 if y[0] > 0.5 else -1.0, "args": (p[0],)}
    return integrate.solve_ivp(decay, (0, 9), [1.0], **options).t_events[0][0]  # refused


@refused("weight")
def principal_value(p):
    return integrate.quad(math.exp, 0, 1, weight="cauchy", wvar=p[0])[0]  # refused


@refused("jump at 0.7,")
def moving_jump(p):
    return integrate.quad(lambda x: p[1] if x < p[0] else x, 0, 1.4)[0]  # refused


@refused("besides the solution", quick=True)
def inverse_hessian(p):
    return optimize.minimize(bowl, np.zeros(3), (p,)).hess_inv[0, 0]  # refused


@refused("besides the solution")
def covariance(p):
    return optimize.curve_fit(lambda t, a: a * t, T, p[0] * T**2)[1][0, 0]  # refused


@refused("stored during the solve", quick=True)
def reads_the_history(p):
    seen = []
    optimize.brentq(lambda x: seen.append(x) or cubic(x, p[0]), 0, 2)  # refused
    return seen[-1]


BUFFER = np.zeros(1)


def keeps_its_point(x, a):
    BUFFER[0] = x
    return x - a


@refused("stored during the solve")
def reads_a_buffer_that_ends_as_it_began(p):
    BUFFER[0] = 0.7
    optimize.newton(keeps_its_point, 0.7, lambda x, a: 1.0, (p[0],))  # refused
    return BUFFER[0]


@refused("different values")
def noisy_callback(p):
    rng = np.random.default_rng(0)
    return optimize.brentq(lambda x: cubic(x, p[0]) + 1e-3 * rng.random(), 0, 2)  # refused


@refused("StringIO")
def writes_a_file(p):
    log = io.StringIO()
    return optimize.brentq(lambda x: log.write("step") * cubic(x, p[0]), 0, 2)  # refused


@refused("list_iterator", quick=True)
def draws_from_an_iterator(p):
    weights = iter([1.0] * 99)
    return optimize.brentq(lambda x: next(weights) * cubic(x, p[0]), 0, 2)  # refused


@refused("generator")
def draws_from_a_generator(p):
    ticks = (1.0 + 0 * k for k in range(999))
    return optimize.brentq(lambda x: next(ticks) * cubic(x, p[0]), 0, 2)  # refused


@pytest.mark.parametrize(("f", "words"), REFUSED)
def test_refused(f, words):
    check_refused(f, words)


@pytest.mark.slow
def test_a_moving_kink_has_only_a_first_derivative():
    def payoff(strike):
        return integrate.quad(lambda s: max(s - strike, 0.0), 0, 2)[0]

    close(ad.grad(payoff)(0.7), -1.3, 1e-7)
    with pytest.raises(ad.CompileError, match="kink"):
        ad.grad(ad.grad(payoff))(0.7)


def test_an_inner_forward_pass_refuses_too():
    with pytest.raises(ad.CompileError, match="did not converge"):
        ad.grad(lambda p: ad.jvp(too_few_iterations, (p,), (V,))[1])(P)


def test_a_failed_solve_that_is_not_used_is_no_error():
    def f(p):
        _, report = optimize.brentq(cubic, 0, 9, (p[0],), maxiter=4, full_output=True, disp=False)
        try:
            optimize.brentq(cubic, 5, 9, (p[0],))
        except ValueError:
            return report.root if report.converged else optimize.brentq(cubic, 0, 9, (p[0],))

    check_first(f, lambda p: p[0] ** (1 / 3))


class Model:
    instances = 0

    def __init__(self):
        self.calls, self.history, self.out, self.rng = 0, [], np.zeros(1), np.random.default_rng(1)

    def __call__(self, x, k):
        global CALLS
        CALLS += 1
        Model.instances += 1
        self.calls += 1
        self.history.append((np.array(x), self.rng.random(), random.random()))
        print("call", self.calls)
        logging.getLogger("model").warning("call %d", self.calls)
        warnings.warn("called", stacklevel=1)
        self.out[:] = k - x**3
        return self.out if np.ndim(x) else self.out[0]


SOLVES = [
    lambda f, k: optimize.brentq(f, 0, 2, (k,)),
    lambda f, k: optimize.fsolve(lambda x: f(x, k).copy(), 1.0)[0],
    lambda f, k: integrate.quad(f, 0, 1, (k,))[0],
    lambda f, k: integrate.odeint(lambda y, t: f(y, k), 0.0, T)[-1, 0],
]


@pytest.mark.parametrize(
    "run", [SOLVES[0], *[pytest.param(x, marks=pytest.mark.slow) for x in SOLVES[1:]]]
)
def test_effects_happen_once(run, capsys, caplog):
    def observed(f):
        global CALLS
        model, CALLS, Model.instances = Model(), 0, 0
        random.seed(0)
        caplog.clear()
        with warnings.catch_warnings(record=True, action="always") as caught:
            value = f(model, 0.7)
        state = CALLS, Model.instances, model.calls, model.history, model.out, model.rng.random()
        return value, (*state, random.random(), capsys.readouterr(), caplog.messages, len(caught))

    value, expected = observed(run)
    slope = slope_at_zero(lambda h: run(Model(), 0.7 + h), 1e-4)
    capsys.readouterr()
    for derivative in ad.value_and_grad(run, 1), lambda *args: ad.jvp(run, args, (None, 1.0)):
        found, effects = observed(derivative)
        np.testing.assert_equal(effects, expected)
        assert found == (value, pytest.approx(slope, rel=1e-3))


def test_a_callback_may_remember_its_last_answer():
    class Remembering:
        def __init__(self, a):
            self.a, self.x, self.value = a, None, None

        def excess(self, x):
            if x != self.x:
                self.x, self.value = x, cubic(x, self.a)
            return self.value

    def root(a):
        return optimize.brentq(Remembering(a).excess, 0, 2)

    close(ad.grad(ad.grad(root))(2.0), -2 / 9 * 2 ** (-5 / 3), 1e-9)


def test_a_callback_may_hold_active_values_that_it_ignores():
    check_first(lambda p: p[0] * integrate.quad(lambda x, _: x, 0, 1, (p,))[0], lambda p: p[0] / 2)


def test_an_error_in_the_callback_keeps_its_type():
    with pytest.raises(KeyError):
        ad.grad(lambda a: optimize.brentq(lambda x: {}["a"] * a, 0, 1))(1.0)


def test_bad_arguments_raise_the_error_of_a_plain_call():
    with pytest.raises(ValueError, match="Unknown constraint type"):
        ad.grad(lambda a: optimize.minimize(bowl, 0.0, (a,), constraints={"type": "x"}).fun)(1.0)


@pytest.mark.slow
def test_a_stiff_solution_has_no_third_derivative_in_time():
    def f(t):
        return integrate.solve_ivp(decay, (0, 2), [1.0], "Radau", [t], args=(1.0,)).y[0, 0]

    with pytest.raises(ad.CompileError, match="only 2 derivatives"):
        ad.grad(ad.grad(ad.grad(f)))(0.7)


def test_explain_calls_a_solver_dynamic_unless_it_is_typed():
    report = ad.grad(lambda a: optimize.toms748(cubic, 0, 2, (a,))).explain(0.7)
    assert not report.refused
    assert any("solver" in entry.reason for entry in report.dynamic)
    report = ad.grad(lambda a: optimize.brentq(cubic, 0, 2, (a,))).explain(0.7)
    assert not (report.refused or report.dynamic)


def line(x, a, b, c):
    return a * x - b * c


def relaxing(t, y, a, b, c):
    return -line(y, a, b, c)


@pytest.mark.parametrize(
    "f",
    [
        lambda p: optimize.newton(line, 1.0, args=p),
        lambda p: optimize.least_squares(line, [1.0], args=p).x[0],
        lambda p: optimize.fixed_point(lambda x, *q: x - line(x, *q), 1.0, args=p) * 1.0,
        lambda p: integrate.solve_ivp(relaxing, (0, 40), [1.0], args=p, rtol=1e-6).y[0, -1],
    ],
    ids=["newton", "least_squares", "fixed_point", "solve_ivp"],
)
def test_an_array_that_is_spread_as_args_keeps_its_derivative(f):
    check_first(f, lambda p: p[1] * p[2] / p[0], 1e-4)
