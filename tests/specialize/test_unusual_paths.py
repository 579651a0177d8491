"""Code that a call does not reach, loops that do not end, and the order of a set."""

import itertools
import math

import numpy as np
import pytest
from typed_checks import X, check_right, check_typed

import adcompiler as ad


def after_a_return(x, h):
    if h <= 0:
        return x @ x
    return max(h**0.5, 1.0) * x[0]


@pytest.mark.parametrize(
    "f",
    [
        after_a_return,
        lambda x, h: (h > 0 and h**1.5 > 1) * x[0] + x[1],
        lambda x, h: sum(h**0.5 * v for v in x if h > 0) + x[0],
        lambda x, h: x[0] * (2 ** int(h) if h >= 0 else x[1]),
        lambda x, h: (x[0] / (h + 2) if h != -2 else x[1]) + (x[7] + 1 // 0 if h > 9 else 0),
    ],
)
def test_a_branch_that_is_not_taken_stays_typed(f):
    for h in -2.0, 2.5:
        check_typed(lambda x, h=h: f(x, h))


def test_an_error_comes_before_a_power_that_would_be_complex():
    def asserting(h):
        assert h > 0
        return h**0.5

    for f, error in (asserting, AssertionError), (lambda h: math.log(h) * h**0.5, ValueError):
        with pytest.raises(error):
            ad.grad(f)(-2.0)


def endless_generator(x):
    def items():
        for k in itertools.count():
            yield x[k]

    total = 0.0
    try:
        for v in items():
            total += v * v
    except IndexError:
        return total


def endless_helper_in_a_branch(x):
    def diverge(y):
        while True:
            y = 2 * y
            assert abs(y[0]) < 9

    return diverge(x) if x[0] < 0 else x @ x


@pytest.mark.parametrize("f", [endless_generator, endless_helper_in_a_branch])
def test_a_loop_that_only_an_exception_ends(f):
    check_right(f)


def test_such_a_loop_raises_the_users_error():
    with pytest.raises(AssertionError):
        ad.grad(endless_helper_in_a_branch)(-X)


def over_a_set(x):
    total = 0
    for k in {0.5, 1, 17, 8, 9, 64, 16, 24, 32}:
        total = total * x[0] + k
    return total


def over_a_copy_of_a_set(x):
    members = {30, 1, 17, 8, 9, 64}
    return sum(place * k * x[0] for place, k in enumerate(members))


@pytest.mark.parametrize("f", [over_a_set, over_a_copy_of_a_set])
def test_a_set_of_constants_has_the_order_of_a_plain_call(f):
    check_right(f)


def test_an_arm_that_reports_and_then_raises_is_left_out_until_it_is_taken(capsys):
    def f(x):
        total = 0.0
        for value in x:
            if value > 2:
                print("too large")
                raise ValueError("too large")
            try:
                total += np.sin(value * total + 1)
            except OverflowError:
                total = 0.0
        return total

    gradient = ad.grad(f)
    assert gradient.explain(np.ones(3)).dynamic == []
    assert gradient(np.ones(2)) == pytest.approx([0, np.cos(np.sin(1) + 1) * np.sin(1)])
    with pytest.raises(ValueError, match="too large"):
        gradient(np.array([1.0, 3.0]))
    assert capsys.readouterr().out == "too large\n"


def test_emath_is_typed_while_its_results_stay_real():
    def f(x):
        return np.sum(abs(np.emath.sqrt(x + 1.0) + np.emath.arcsin(x * 1j) + np.emath.log(x * x)))

    check_typed(f)
    check_right(lambda x: f(2.0 * x))
