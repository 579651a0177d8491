"""A marked program has the derivatives and the effects of the unmarked one."""

import numpy as np
import pytest
from marked_programs import PROGRAMS, arguments, marked, unmarked

import adcompiler as ad

QUICK = ["swaps_buffers", "has_views_of_its_state"]
MOSTLY_SLOW = [x if x in QUICK else pytest.param(x, marks=pytest.mark.slow) for x in PROGRAMS]


def dynamically(f):
    """The same function, called from code that has no typed form."""

    def wrapper(k, u, n):
        try:
            return f(k, u, n)
        finally:
            id(None)  # This has no typed form.

    return wrapper


def outcome(derivative, steps=11):
    """The value, both gradients, and what is left in the state."""
    k, u, n = arguments(steps)
    value, gradients = derivative(k, u, n)
    return np.hstack([value, *gradients, u])


def expected(name, steps=11):
    return outcome(ad.value_and_grad(unmarked(name), (0, 1)), steps)


def assert_close(found, wanted):
    np.testing.assert_allclose(found, wanted, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("name", PROGRAMS)
def test_the_gradient_is_that_of_the_unmarked_program(name):
    derivative = ad.value_and_grad(marked(name), (0, 1))
    for steps in 4, 9, 11, 16:
        assert_close(outcome(derivative, steps), expected(name, steps))
    assert marked(name)(*arguments()) == unmarked(name)(*arguments())
    report = derivative.explain(*arguments())
    assert report.dynamic == report.refused == []
    assert bool(report.stored) == (name == "keeps_every_state")


@pytest.mark.parametrize("steps", [0, 1, 2, -1])
def test_a_loop_may_be_short(steps):
    derivative = ad.value_and_grad(marked("swaps_buffers"), (0, 1))
    assert_close(outcome(derivative, steps), expected("swaps_buffers", steps))


@pytest.mark.parametrize("name", MOSTLY_SLOW)
@pytest.mark.parametrize("route", [lambda f: f, dynamically], ids=["typed", "dynamic"])
def test_a_pullback_outlives_the_callers_writes_and_can_be_repeated(name, route):
    k, u, n = arguments()
    value, pullback = ad.vjp(route(marked(name)), k, u, n)
    left = u.copy()
    for _ in range(2):
        u[:] = 7.0
        assert_close(np.hstack([value, *pullback(1.0)[:2], left]), expected(name))
        assert np.all(u == 7.0)


@pytest.mark.parametrize("name", MOSTLY_SLOW)
def test_kernels_agree(name, interpreted):
    assert_close(outcome(ad.value_and_grad(marked(name), (0, 1), target="numba")), expected(name))


@pytest.mark.slow
def test_a_checkpointed_loop_stays_native():
    pytest.importorskip("numba")
    name = "records_a_trace"
    derivative = ad.value_and_grad(marked(name), (0, 1), target="numba")
    assert derivative.explain(*arguments()).interpreted == []
    assert_close(outcome(derivative, 50), expected(name, 50))


def of_state(f):
    def function(u):
        return f(0.3, u.copy(), 7)

    return function


@pytest.mark.parametrize("name", ["swaps_buffers", "nests", "appends"])
def test_forward_mode_is_unchanged(name):
    def code(f):
        lines = ad.source(f, *arguments(), mode="jvp").splitlines()
        return [line for line in lines if not line.lstrip().startswith("#")]

    tangents = 1.0, np.ones(6), None
    found, wanted = (ad.jvp(build(name), arguments(), tangents) for build in (marked, unmarked))
    assert found == wanted
    assert len(code(marked(name))) == len(code(unmarked(name)))


@pytest.mark.parametrize(
    "name", ["records_a_trace", pytest.param("has_views_of_its_state", marks=pytest.mark.slow)]
)
def test_second_derivatives(name):
    f, (_, u, _) = of_state(marked(name)), arguments()
    hessian, v = ad.hessian(of_state(unmarked(name)))(u), np.cos(u)
    assert_close(ad.hessian(f)(u), hessian)
    assert_close(ad.hvp(f)(u, v), hessian @ v)
    assert_close(ad.grad(lambda u: ad.grad(f)(u) @ v)(u), hessian @ v)
    assert_close(ad.grad(lambda u: ad.jvp(f, (u,), (v,))[1])(u), hessian @ v)


def test_a_jacobian_in_reverse_mode():
    def trajectory(u, loop):
        u, ends = u.copy(), np.zeros(5)
        for t in loop(range(5)):
            u[1:] += np.sin(u[:-1])
            ends[t] = u[-1]
        return ends

    u = arguments()[1]
    found = ad.jacobian(trajectory, mode="reverse")(u, ad.checkpointed)
    assert_close(found, ad.jacobian(trajectory, mode="forward")(u, iter))


def test_zero_times_infinity_is_zero_in_recomputed_code():
    def f(x):
        for _ in ad.checkpointed(range(5)):
            x = np.where(x > 0, np.sqrt(x), 0.0)
        return np.sum(x)

    assert_close(ad.grad(f)(np.array([0.0, 1.0])), [0.0, 1 / 32])
