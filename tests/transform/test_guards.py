"""Zero times infinity is zero with one reverse sweep, and only doubtful products are guarded."""

import numpy as np
import pytest
from scipy import special

import adcompiler as ad

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

INF, NAN = np.inf, np.nan


def overwritten(x, data):
    y = x * data
    y[0] = 0.0
    return np.sum(y)


def last_step_unused(x, data):
    state, total = 1.0, 0.0
    for value in data[::-1]:
        total += state
        state = x[1] * value
    return total


def skipped_in_a_loop(x, data):
    total = 0.0
    for k in range(len(x)):
        term = x[k] * data[k]
        if k > 0:
            total += term
    return total


def empty_selection(x, data):
    scale = x[0] * data[0]
    return np.sum(x[x > 9] * scale) + x[1]


def root_beside_a_guarded_pole(x, data):
    r = np.sqrt(x * data)
    return np.sum(r + np.where(r > 0, 0 / r, 0.0))


# The function, its data, and its gradient at [1, 1].
HIDDEN = {
    "where": (lambda x, a: np.sum(np.where(np.isnan(a), 0, x * x * a)), [NAN, 3], [0, 6]),
    "index": (lambda x, a: (x * x * a)[1], [INF, 3], [0, 6]),
    "decay": (lambda x, a: np.sum(np.exp(-x * a)), [INF, 0], [0, 0]),
    "open bin": (lambda x, a: np.sum(special.ndtr(a / x)), [INF, 0], [0, 0]),
    "quotient": (lambda x, a: np.sum(1 / (x * a)), [INF, 2], [0, -0.5]),
    "minimum": (lambda x, a: np.sum(np.minimum(x * a, 5.0)), [INF, 2], [0, 2]),
    "root": (lambda x, a: np.sum(np.sqrt(x * x * a)), [0, 4], [0, 2]),
    "weightless logarithm": (lambda x, a: np.sum(a * np.log(x * a)), [0, 4], [0, 4]),
    "overwritten": (overwritten, [NAN, 3], [0, 3]),
    "last step": (last_step_unused, [INF, 3], [0, 3]),
    "branch": (skipped_in_a_loop, [NAN, 3], [0, 3]),
    "empty selection": (empty_selection, [NAN, 3], [0, 1]),
    "root beside a pole": (root_beside_a_guarded_pole, [0, 4], [0, 1]),
}


@pytest.mark.parametrize(("f", "data", "expected"), HIDDEN.values(), ids=HIDDEN)
def test_saved_source_makes_zero_times_infinity_zero(f, data, expected):
    args = np.ones(2), np.array(data, float)
    exec(ad.grad(f).source(*args), module := {})
    (gradient,) = (value for name, value in module.items() if name.endswith("_grad"))
    np.testing.assert_allclose(gradient(*args), expected, equal_nan=False)


def diffused(k, u):
    for _ in range(3):
        u[1:-1] += k * (u[2:] - u[:-2])
    return np.sum(u * np.sin(u) / (1 + u * u))


def test_products_that_a_finite_value_vouches_for_have_no_guard():
    assert "times" not in ad.grad(diffused, (0, 1)).source(0.1, np.ones(4))


def test_a_sweep_with_guards_in_a_loop_is_written_once():
    source = ad.grad(skipped_in_a_loop).source(np.ones(2), np.ones(2))
    assert source.count("reversed(range(") == 1 and "has_nan(d_x)" in source
