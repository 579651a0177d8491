"""Arithmetic on numbers runs as rows, and gives what the operations give one at a time."""

import math
import warnings

import numpy as np
import pytest
from ledger_checks import X, check, gradient, slope

import adcompiler as ad
from adcompiler import dynamic

pytestmark = pytest.mark.usefixtures("ledger_alone")


def warm(derivative, *args):
    """The third result, which comes from rows. The first does not, and must agree with it."""
    first, _, third = (derivative(*args) for _ in range(3))
    np.testing.assert_allclose(third, first, rtol=1e-6)
    assert type(third) is type(first)
    return third


def both_modes(f, x):
    return warm(gradient, f, x), warm(slope, f, x, 1.0)


def oscillator(stiffness, steps=50):
    position, speed, energy = 1.0, 0, 0.0
    for _ in range(steps):
        speed -= 0.01 * (stiffness * math.sin(position) + 0.1 * speed)
        position += 0.01 * speed
        energy += speed**2 + stiffness * position * position
    return energy


def test_a_scalar_loop_runs_no_region(regions_run):
    expected = ad.grad(oscillator)(2.0)
    assert both_modes(oscillator, 2.0) == pytest.approx((expected, expected), 1e-12)
    regions_run.clear()
    gradient(oscillator, 2.0), slope(oscillator, 2.0, 1.0)
    assert regions_run == []


def test_the_source_shows_formulas_and_their_rows():
    warm(gradient, oscillator, 2.0)
    text = dynamic.source(oscillator, (2.0,), {}, "vjp", "numpy")
    assert "position = formulas['position += 0.01 * speed'](position, speed)" in text
    assert "def pull(row, outer):" in text.partition("# formulas['position += 0.01 * speed']")[2]
    compile(text, "<source>", "exec")


def test_one_formula_takes_many_classes_and_activities():
    def mix(a, b):
        return -a * b / (2 + a) + a**2 - (+b) % 3

    def f(x):
        numbers = 2, 0.5, x[0], float(x[3]), True, np.int64(3)
        return sum(mix(a, b) * (k + 1) for k, a in enumerate(numbers) for b in numbers)

    check(f)


def test_single_precision_and_complex_numbers():
    def f(x):
        z = complex(x, 0.5)
        return abs(z * z / (z + x) - 2j * z).real + float(np.float32(x) * x * 0.5)

    expected = ad.grad(f)(0.7)
    assert both_modes(f, 0.7) == pytest.approx((expected, expected), 1e-6)


def test_a_power_whose_class_depends_on_its_operands():
    def f(x):
        pairs = (x, 0.5, 2), (-x, 0.5, 2), (x, 0.5, -2), (-x, 2.0, 1)
        return sum(abs(base**power * 2**count + x) for base, power, count in pairs * 2)

    step = 1e-6
    expected = (f(0.7 + step) - f(0.7 - step)) / (2 * step)
    assert both_modes(f, 0.7) == pytest.approx((expected, expected), 1e-7)


@pytest.mark.parametrize("kind", [float, np.float64])
def test_a_zero_wins_over_an_infinite_slope(kind):
    def f(x):
        return (x * x) ** 0.5 * 0.0 + math.sqrt(x * x) * x + 3 * x

    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert both_modes(f, kind(0.0)) == (3.0, 3.0)


def test_a_result_that_is_an_operand_or_an_integer_is_kept_apart():
    def f(x):
        constant = ad.stop_gradient(x)
        return +x * abs(x) + max(0, -x) * x + float(constant) * 0 + min(constant, 9.0)

    assert both_modes(f, 0.7) == pytest.approx((1.4, 1.4))


def test_an_exception_is_the_plain_one():
    def f(x, y):
        return x * 2 / (y - 1.0)

    warm(gradient, f, 0.7, 3.0)
    with pytest.raises(ZeroDivisionError, match="division by zero"):
        gradient(f, 0.7, 1.0)


def test_operators_run_before_a_later_call_or_global_is_evaluated():
    scale = 1.0

    class Rescaling:
        def __rmul__(self, other):
            nonlocal scale
            scale += 1.0
            return other

    def doubled(a):
        a *= 2.0
        return a

    def f(x):
        nonlocal scale
        scale, a, rescaling = 1.0, x.copy(), Rescaling()
        return np.sum(a * a + doubled(a)) + x[0] * rescaling * scale

    check(f)


def test_a_rule_replaces_a_row():
    def f(x):
        return math.erfc(x) * 2.0

    assert warm(gradient, f, 0.0) == pytest.approx(-4 / math.sqrt(math.pi))
    erfc = math.erfc
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("adcompiler.specialize.core.overrides._by_identity", {})
        ad.vjp_rule(erfc)(lambda x: (erfc(x), lambda d: (5.0 * d,)))
        assert both_modes(f, 0.0) == (10.0, 10.0)


def test_rows_and_elements_are_pulled_back_under_another_ledger():
    def f(x):
        y = x * 1.0
        for k in range(1, 5):
            y[k] = y[k - 1] * math.sin(x[k]) + y[k] ** 2
        return y

    for _ in range(2):
        _, pullback = dynamic.vjp(f, (X,), {}, (0,), "numpy", False)
    jacobian, v = ad.jacobian(f)(X), np.cos(np.arange(5.0))
    np.testing.assert_allclose(slope(lambda d: pullback(d)[0], X, v), v @ jacobian)
    np.testing.assert_allclose(gradient(lambda d: pullback(d)[0] @ v, X), jacobian @ v)


def test_rows_leave_nesting_and_debugging_alone():
    def f(x):
        return oscillator(x, 3) + math.sqrt(x - 2.0)

    warm(gradient, f, 3.0)
    second = gradient(ad.grad(f), 3.0)
    assert second == pytest.approx(ad.grad(ad.grad(f))(3.0))
    with ad.debug_nans(), pytest.raises(FloatingPointError, match=r"math\.sqrt\(x - 2\.0\)"):
        gradient(f, 2.0)


def test_elements_move_with_no_region(regions_run):
    def f(x):
        grid = np.outer(x, x)
        view = grid[::-1, 1:]
        for k, value in enumerate(x[:4]):
            view[k, -k] += value * grid[k, np.int64(k)]
            grid[k, 0] = k
        return np.sum(np.sin(grid))

    check(f)
    assert not {"getitem", "setitem"} & set(regions_run)


def test_a_double_stored_in_single_precision_keeps_its_own():
    def f(x):
        single = np.ones(2, np.float32) * np.float32(x)
        single[0] = x
        return x * (1 / 3) + 0.0 * float(single[0])

    assert warm(gradient, f, 0.7) == 1 / 3


def test_an_array_whose_shape_changes_keeps_its_shadow():
    def f(x):
        a = x[:4] * x[1:]
        first = a[1]
        a.shape = 2, 2
        return first * a[1, 0]

    check(f)
