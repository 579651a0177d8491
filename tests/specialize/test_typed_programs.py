"""Ordinary programs that must stay wholly on the typed route, and be right there."""

import enum
import functools
import logging
import math
import queue
import time
from collections import namedtuple
from dataclasses import dataclass

import numpy as np
import pytest
from typed_checks import check_typed

import adcompiler as ad

PROGRAMS = []


def typed(f):
    PROGRAMS.append(f)
    return f


@typed
def sum_that_starts_as_a_number(x):
    total = 0.0
    for k in range(100):
        total = total + np.sin(k * x)
    return np.sum(total * total)


@typed
def previous_starts_as_none(x):
    previous, total = None, 0.0
    for value in x:
        if previous is not None:
            total += (value - previous) ** 2
        previous = value
    return total


@typed
def history_of_states(x):
    states = [x]
    for _ in range(len(x)):
        states.append(np.tanh(states[-1]) + 0.1 * states[0])
    return np.sum(np.array(states) ** 2) + np.sum(np.stack(states)[::2])


@typed
def list_of_pairs(x):
    pairs = [(v, v * v) for v in x]
    return sum(a * b for a, b in pairs[1:]) + max(a for a, _ in pairs)


@dataclass
class State:
    position: np.ndarray
    time: float = 0.0


@typed
def record_rebuilt_in_a_loop(x):
    state = State(x)
    while state.time < 0.35:
        state = State(state.position * np.cos(state.position), state.time + 0.1)
    return np.sum(state.position) * state.time


Point = namedtuple("Point", "u v")


@typed
def named_tuple_carried(x):
    p = Point(x[0], x[1])
    for w in x[2:]:
        p = Point(p.u + w * p.v, p.v * math.cos(p.u))
    return p.u * p.v


@typed
def dict_of_parameters(x):
    p = {"rate": x[0], "scale": x[1:]}
    for _ in range(3):
        p["rate"] *= 1.0 + np.sum(p["scale"]) ** 2
    return sum(np.sum(value) for value in p.values())


@typed
def newton_until_converged(x):
    root = 1.0 + x[0] ** 2
    while True:
        step = (root * root - 2.0 - x[1]) / (2.0 * root)
        root -= step
        if abs(step) < 1e-13:
            return root * x[2]


@typed
def array_returned_from_inside_a_loop(x):
    def first_large(a):
        for k in range(1, 9):
            if np.sum(b := (k * a) ** 2) > 9.0:
                return b
        return a

    return np.sum(np.sin(first_large(x)))


@typed
def closure_with_state(x):
    total = 0.0

    def add(value):
        nonlocal total
        total = math.sin(total) + value * value

    for value in reversed(x):
        add(value)
    return total


@typed
def validation_and_messages(x):
    if x.ndim != 1 or len(x) < 2:
        raise ValueError(f"need a vector, not {x.shape}")
    assert np.all(np.isfinite(x)), "not finite"
    return np.sum(x[np.argsort(x)][1:] * np.arange(len(x) - 1))


@typed
def masks_and_repeated_indices(x):
    a = x * x
    a[a > 0.3] *= x[0]
    a[np.array([0, 0, 2])] = x[1:4]
    return np.sum(a[x < 1.0] ** 3)


@typed
def tridiagonal_solve(x):
    n = len(x)
    upper, u = np.empty(n), np.empty(n)
    upper[0], u[0] = 0.5, x[0]
    for i in range(1, n):
        pivot = 3.0 + x[i] - upper[i - 1]
        upper[i], u[i] = 1.0 / pivot, (x[i] - u[i - 1]) / pivot
    for i in range(n - 2, -1, -1):
        u[i] -= upper[i] * u[i + 1]
    return u @ u


@typed
def loop_over_axes(x):
    a = np.outer(x, x[:3])
    for axis in range(a.ndim):
        a = np.cumsum(np.sin(a), axis=axis)
    return np.sum(a)


@typed
def search_that_may_find_nothing(x):
    def first_above(floor):
        for place, value in enumerate(x):
            if value > floor:
                return place, value
        return None

    print(end="")  # With an effect, nothing may be assumed.
    total = 0.0
    for floor in x:
        if (found := first_above(floor + 0.1)) is None:
            continue
        place, value = found
        total += (place + 1) * value**2 * floor
    return total


class Phase(enum.Enum):
    RISING, FALLING = 1, 2


@typed
def state_machine(x):
    phase, mode, total = Phase.RISING, "idle", 0.0
    for value in x:
        if phase is Phase.RISING and mode != "done":
            total, phase = total + value**2, Phase.FALLING
        else:
            total, phase, mode = total * value, Phase.RISING, "busy" if value < 1 else "done"
    return total


class Positive:
    def __set_name__(self, owner, name):
        self.slot = "_" + name

    def __get__(self, instance, owner=None):
        return getattr(instance, self.slot)

    def __set__(self, instance, value):
        setattr(instance, self.slot, abs(value))


class Spring:
    stiffness = Positive()

    @functools.cached_property
    def period(self):
        return self.stiffness**-0.5


@typed
def descriptors(x):
    spring = Spring()
    spring.stiffness = x[1]
    before = spring.period
    spring.stiffness = x[0]
    return before * spring.period * spring.stiffness


@typed
def timed_and_logged(x):
    start, positive = time.perf_counter(), [k for k in range(len(x)) if x[k] > 0]
    total = math.fsum(x[k] ** 3 for k in range(len(x)) if k in positive)
    logging.getLogger("model").debug("took %s", time.perf_counter() - start)
    return total


@typed
def spectral_radius_and_abscissa(x):
    symmetric, turning = np.outer(x, x) + np.diag(x), np.array([[x[0], x[3]], [x[1], x[2]]])
    values, vectors = np.linalg.eig(turning)
    return (
        np.linalg.eigvals(symmetric).real.max()
        + max(abs(values))
        + np.abs(vectors)[0].sum() * np.sum(np.roots(x).imag ** 2)
    )


@typed
def pyramid(x, levels=2):
    return 0.0 if levels == 0 else np.sum(x**3) + 2 * pyramid(np.sin(x[1:]), levels - 1)


def difference(scale, first, second):
    return scale * np.sum(first * second**2)


@typed
def starred_rows(x):
    total = difference(x[0], *np.outer(x[:2], x)[:, x > 0])
    return total * int("12Y".rstrip("Y"))


@typed
def starred_into_a_log(x):
    parts = np.r_[x[0] * x[1], x.std()]
    logging.getLogger("model").debug("%f %f", *parts)
    return parts @ parts


@pytest.mark.parametrize("f", PROGRAMS)
def test_typed_and_right(f):
    check_typed(f)


class Angle:
    """``__new__`` does the work, and passes on what is an instance already."""

    def __new__(cls, value, turns=0):
        if isinstance(value, Angle):
            return value
        made = super().__new__(cls)
        made.radians = value + 2 * np.pi * turns
        return made


class Shape:
    def __new__(cls, *sides):
        return object.__new__(Square if len(sides) == 1 else cls) if sides else 0.5

    def __init__(self, *sides):
        self.area = sides[0] * sides[-1]


class Square(Shape):
    def __init__(self, side):
        self.area = side**3


def test_classes_with_their_own_new_are_typed():
    def f(x):
        angle = Angle(Angle(x[0] * x[1], turns=1))
        return np.sin(angle.radians) * Shape(x[2]).area * Shape(x[3], x[4]).area * Shape()

    check_typed(f)


def test_a_result_is_built_without_its_new():
    value, pullback = ad.vjp(lambda x: Angle(x * x), 3.0)
    assert type(value) is Angle and value.radians == 9.0
    assert pullback(Angle(1.0)) == (6.0,)


def test_a_singleton_keeps_its_state():
    class Total:
        only = None

        def __new__(cls):
            if cls.only is None:
                cls.only = super().__new__(cls)
                cls.only.sum = 0.0
            return cls.only

    def f(x):
        Total().sum = x * x
        return Total().sum * x

    assert [ad.grad(f)(x) for x in (2.0, 3.0)] == [12.0, 27.0]
    assert Total().sum == 9.0


class Slot(enum.IntEnum):
    PREY = 0
    HUNTERS = 1
    GRASS = 2


class Weighted(enum.IntEnum):
    TWO = 2

    def __rmul__(self, other):
        return other * other


def test_members_of_an_integer_enumeration_index_and_count():
    def f(x):
        state, history = x[: len(Slot)].copy(), [x[3] * 1.0 for _ in range(len(x))]
        for slot in Slot:
            state[slot] *= state[Slot.PREY] + slot
            history[slot] = history[Slot.GRASS] * state[slot]
        for k in range(Slot.GRASS):
            state[k] += float(Slot.HUNTERS) * (k == Slot.PREY) * x[4]
        return state[[Slot.GRASS, Slot.PREY]] @ state[Slot.HUNTERS :] * sum(history)

    check_typed(f)


def test_an_enumeration_keeps_its_own_arithmetic():
    assert ad.value_and_grad(lambda x: x * (3 * Weighted.TWO))(2.0) == (18.0, 9.0)


def test_dynamic_code_indexes_by_such_members():
    def f(x, mailbox):
        mailbox.put(x.copy())
        state = mailbox.get()
        state[Slot.PREY] = state[Slot.HUNTERS] * Slot.GRASS
        return state[Slot.PREY] ** Slot.GRASS

    assert ad.grad(f)(np.ones(2), queue.SimpleQueue()).tolist() == [0.0, 8.0]
