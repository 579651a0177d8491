"""Numbers whose class depends on the path taken."""

import cmath
import math

import numba
import numpy as np
import pytest
from typed_checks import X, check_right, check_typed

import adcompiler as ad

COUNTS = np.array([3, 2, 1, 0, -1])
SINGLES = np.float32([-1.0, 2.5, 0.3])
POINT = np.array([0.4, 0.7, 1.3])


@pytest.fixture(params=["numpy", "numba"])
def target(request, monkeypatch):
    """Kernels run uncompiled, with the conversions of native code."""
    monkeypatch.setattr(numba.config, "DISABLE_JIT", True)
    return request.param


ARRAYS = {
    "full": lambda k: np.full(5, k),
    "product": lambda k: COUNTS * k,
    "items": lambda k: np.array([k, 1, 2, k, 3]),
    "list": lambda k: np.array([k * count for count in COUNTS.tolist()]),
    "where": lambda k: np.where(COUNTS > 1, k, 0),
    "composite rule": lambda k: np.append(COUNTS[:4], k),
    "other rule": lambda k: np.arange(5 * k)[:5],
    "result_type": lambda k: np.zeros(5, np.result_type(k)),
    "like": lambda k: np.zeros_like(k) + COUNTS,
    "sum": lambda k: np.sum(k) * COUNTS,
}


@pytest.mark.parametrize("make", ARRAYS.values(), ids=ARRAYS)
def test_an_array_has_the_dtype_of_a_plain_call(make):
    def f(x, a):
        y = make(max(1, a))
        y[0] = 3.3 * x[0]
        return y @ x

    for a in 1.5, 0.5, 2.0:
        check_right(lambda x, a=a: f(x, a))


def everyday(x):
    total, worst = 0, 0
    for v in x:
        total += max(0, v) ** 2
        worst = max(worst, abs(v))
    payoffs = np.array([max(v - 0.1, 0) for v in x])
    total += np.clip(total, 0, 9)
    return total**0.5 * worst + np.sum(np.full(2, total)) + payoffs @ x + np.sum(max(1, x[0]) * x)


def time_that_starts_at_zero(x):
    t, total = 0, 0.0
    for v in x:
        y = COUNTS * t
        y[0] = 3.3 * v
        total, t = total + y @ x, t + 0.5
    return total


def flags_after_the_first_step(x):
    total, previous = 0.0, 0.5
    for v in x:
        total += v * v * ((previous > 0) + (previous > 0.2))
        previous = v
    return total


def singles_by_their_norm(x):
    total = 0.0
    for single in SINGLES:
        total += single * single
    return x @ x * np.sum(SINGLES / np.sqrt(total) + SINGLES / max(1e-8, total))


@pytest.mark.parametrize(
    "f", [everyday, time_that_starts_at_zero, flags_after_the_first_step, singles_by_their_norm]
)
def test_it_stays_typed(f):
    check_typed(f)


@pytest.mark.parametrize(
    "factor",
    [
        lambda x: np.reciprocal(max(2, x[0])) + 1.5,
        lambda x: 2 if isinstance(max(2, x[0]), int) else 3,
        lambda x: ~(max(1.0, x[0]) > 0),
        lambda x: np.log(max(1e-300, SINGLES[0])),
        lambda x: np.log(max(0.0, SINGLES[0]) + 1e-300),
        lambda x: np.exp(-max(200, SINGLES[0])),
        lambda x: max(float(x[0]), SINGLES[0]) ** 2,
        lambda x: cmath.sqrt(x[0]) if x[0] < 0 else math.sqrt(x[0]),
        lambda x: abs(max(-1, float(x[1])) ** 0.5),
    ],
)
def test_a_use_that_depends_on_the_class(factor, target):
    check_right(lambda x: factor(x) * (x @ x), target)


def test_an_earlier_call_does_not_change_the_dtype_of_a_list():
    def f(x, weights):
        a = np.array(weights)
        a[1] = 3.3 * x[0]
        return np.sum(a * x)

    both = ad.value_and_grad(f)
    for weights in [1, 2.5, 3], [1, 2, 3], [1.0, 2, 3]:
        assert both(POINT, weights)[0] == pytest.approx(f(POINT, weights))
        assert both.explain(POINT, weights).dynamic == []


@pytest.mark.slow
def test_an_integer_leaves_a_kernel_as_one(capsys):
    def f(x):
        total = 0
        for v in x:
            total += max(0, v - 1)
        print(total)
        return total, np.sum(np.sin(x))

    for x in X / 2, X:
        value = ad.vjp(f, x, target="numba")[0]
        assert [type(value[0]), capsys.readouterr().out] == [type(f(x)[0]), capsys.readouterr().out]
