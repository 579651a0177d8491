"""A result that was kept from earlier gets its derivative, and the program is none the wiser."""

import copy
import functools
import queue

import numpy as np
import pytest
from cached_models import FACTORIES, LastPoint, exact
from numpy.testing import assert_allclose
from scipy import optimize

import adcompiler as ad

P = np.array([2.0, 0.7])
GRADIENT = ad.grad(exact)(P)


@pytest.mark.parametrize("make", FACTORIES, ids=lambda make: make.__name__)
def test_a_derivative_after_a_plain_call_at_the_same_point(make):
    f, p = make(), P.copy()
    f(p)
    for _ in range(2):
        value, gradient = ad.value_and_grad(f)(p)
        assert value == pytest.approx(exact(P))
        assert_allclose(gradient, GRADIENT)
    assert ad.jvp(f, (p,), (P,))[1] == pytest.approx(GRADIENT @ P)


def test_higher_derivatives_and_native_code():
    f = LastPoint().f
    f(P)
    assert_allclose(ad.hessian(f)(P), ad.hessian(exact)(P))
    assert_allclose(ad.hvp(f)(P, P), ad.hvp(exact)(P, P))
    assert_allclose(ad.jacobian(f, sparse=True)(P).toarray()[0], GRADIENT)
    assert_allclose(ad.grad(f, target="numba")(P), GRADIENT)


def test_the_state_and_the_output_are_those_of_one_plain_call(capsys):
    model = LastPoint()
    model.f(P)
    last, value = model.last, model.value
    ad.grad(model.f)(P)
    assert (model.calls, model.solves, len(model.history)) == (2, 1, 2)
    assert model.last is last and model.value is value
    assert capsys.readouterr().out == "solving\n"


def test_an_optimizer_finds_the_minimum():
    f = LastPoint().f
    assert_allclose(optimize.minimize(f, P, jac=ad.grad(f)).x, [1.0, 0.0], atol=1e-4)


def test_two_variables_that_are_equal_within_one_call():
    def f(p, q):
        model = LastPoint()
        return model.f(p) + 3 * model.f(q)

    assert_allclose(ad.grad(f, argnums=(0, 1))(P, P.copy()), [GRADIENT, 3 * GRADIENT])


class Rod:
    """It carries its temperature from call to call, and keeps a coefficient for its last step."""

    def __init__(self):
        self.u, self.dt, self.rng = np.array([1.0, 2.0]), None, np.random.default_rng(0)

    def step(self, dt):
        if dt != self.dt:
            self.dt, self.factor = dt, np.exp(-dt)
        self.u *= self.factor * self.rng.uniform(1, 2)
        return self.u.sum()


def test_a_simulation_that_also_has_a_cache():
    rod, twin = Rod(), Rod()
    for _ in range(3):
        value, slope = ad.value_and_grad(rod.step)(0.5)
        assert value == pytest.approx(twin.step(0.5))
        assert slope == pytest.approx(-value)


class Tank:
    def __init__(self):
        self.level, self.capacity, self.previous = 1.0, 3.0, 0.0

    def step(self, flow):
        if flow == 0.0 or self.level == self.capacity:
            return 5 * flow
        change, self.previous = flow - self.previous, flow
        self.level = min(self.level + flow + 0.1 * change, self.capacity)
        return self.level * flow

    def settle(self, flow):
        for _ in range(50):
            level = self._towards(flow)
            if abs(level - self.level) < 1e-12:
                break
            self.level = level
        return level

    def _towards(self, flow):
        return 0.5 * (self.level + flow)


def test_state_that_is_carried_is_no_cache_and_stays_typed():
    tank = Tank()
    step = ad.grad(tank.step)
    assert not step.explain(0.5).dynamic
    assert not ad.grad(tank.settle).explain(0.5).dynamic
    assert [step(flow) for flow in (0.0, 0.5, 0.5)] == pytest.approx([5.0, 2.1, 2.6])


class Valve:
    position = 0.0

    def wear(self, position):
        if position == self.position:
            return 0.0 * position
        self.position = position
        return 1.0 + position


def test_a_hit_that_changes_the_value_is_refused():
    valve = Valve()
    assert ad.grad(valve.wear)(0.5) == 1.0
    with pytest.raises(ad.CompileError, match="kept from earlier") as caught:
        ad.grad(valve.wear)(0.5)
    assert "position == self.position" in caught.value.origin.position.text


class Clock:
    start = 0.0

    def reset(self, time):
        self.start = time

    def mean_speed(self, time):
        return 1.0 + time if time == self.start else np.expm1(2 * time) / (2 * time)


def test_a_special_case_that_keeps_nothing_stands():
    assert ad.value_and_grad(Clock().mean_speed)(0.0) == (1.0, 1.0)


class Spring:
    def __init__(self, k):
        self.k, self._period = k, None

    @functools.cached_property
    def stiffness(self):
        return self.k**2

    @property
    def period(self):
        if self._period is None:
            self._period = 1 / self.k
        return self._period


def test_attributes_that_are_filled_on_first_use_are_no_variables():
    springs = [Spring(2.0)]
    gradient = ad.grad(lambda springs: 3 * springs[0].stiffness + springs[0].period)
    for _ in range(3):
        assert gradient(springs)[0].k == pytest.approx(11.75)
    assert vars(gradient(springs)[0])["stiffness"] == 0.0
    assert vars(springs[0]) == {"k": 2.0, "_period": 0.5, "stiffness": 4.0}


def test_a_cached_property_that_is_out_of_date_is_refused():
    spring = Spring(2.0)
    spring.k = spring.stiffness
    with pytest.raises(ad.CompileError, match="another value"):
        ad.grad(lambda spring: spring.stiffness)(spring)


class Curve:
    def __init__(self, k):
        self.k, self.x, self.y = k, np.zeros(2), 0.0

    def at(self, x):
        if not np.array_equal(x, self.x):
            self.x, self.y = x.copy(), self.k**2 * x.sum()
        return self.y


def test_a_differentiated_object_that_keeps_its_last_result():
    curve, gradient = Curve(2.0), ad.grad(Curve.at)
    assert [gradient(curve, P).k for _ in range(2)] == pytest.approx([10.8, 10.8])


def test_a_deep_copy_is_no_hit(monkeypatch):
    def f(x, mailbox):
        mailbox.put({"level": x * x})
        return copy.deepcopy(mailbox.get())["level"]

    monkeypatch.delattr("adcompiler.dynamic.escapes.cache_hits.snapshot")
    assert ad.grad(f)(3.0, queue.SimpleQueue()) == 6.0
