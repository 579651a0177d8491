"""Generated source reads as a person's would, and still means what the program does."""

import re
from dataclasses import dataclass

import numpy as np
import pytest
from differences import slopes

import adcompiler as ad

X = np.array([0.3, 0.8, 0.5])


def checked_source(f, x=X):
    gradient = ad.grad(f)
    np.testing.assert_allclose(gradient(x), slopes(f, x, 1e-5), atol=1e-7)
    return gradient.source(x)


def unpacks(state):
    x, y, theta = state
    return np.sum(np.array([x * np.cos(theta), y]) ** 2)


def test_unpacking_is_one_line_and_raises_as_python_does():
    source = checked_source(unpacks)
    assert "x, y, theta = state\n" in source and "dtype" not in source.partition("\n\n\ndef t")[0]
    assert "cos_theta = np.cos(theta)" in source
    with pytest.raises(ValueError, match=r"expected 3, got 2"):
        ad.grad(unpacks)(X[:2])


def stops_at_a_bound(x):
    level = 0.1
    for step in x:
        level = np.sin(level + step)
        if level > 0.9:
            break
    return level


def test_a_loop_over_an_array_and_its_tape_needs_no_index():
    source = checked_source(lambda k: stops_at_a_bound(X * X) * k[0] + stops_at_a_bound(k))
    assert "for step in " in source


def test_the_derivative_comes_before_its_support():
    source = checked_source(lambda x: np.sum(np.sqrt(x * x[::-1])))
    first, *support = re.findall(r"^def (\w+)", source, re.MULTILINE)
    assert first == "lambda_grad" and "times" in support


def fills_rows(x):
    rates = np.empty((2, 3))
    rates[0] = x * x
    rates[1] = np.sin(x)
    return np.sum(np.exp(rates))


def overwrites_a_row(x):
    rates = np.outer(x, x)
    first = rates[0]
    total = np.sum(first**2)
    for i in range(2):
        rates[i] = rates[i + 1] * x
    return total + np.sum(rates**2)


def test_rows_are_cleared_only_if_their_old_contents_were_used():
    assert "] = 0.0" not in checked_source(fills_rows)
    assert "] = 0.0" in checked_source(overwrites_a_row)


@pytest.mark.parametrize("short", ["a", "b", "c", "ab", "bc", ""])
def test_temporaries_need_no_shapes_and_any_operand_may_be_stretched(short):
    def f(a, b, c):
        out = np.zeros(3)
        out[:] = np.exp(a * b) * a + c
        return np.sum(out**2) + np.sum(a * c)

    args = [X[:1] + k if name in short else X + k for k, name in enumerate("abc")]
    gradient = ad.grad(f, (0, 1, 2))
    for k, d in enumerate(gradient(*args)):
        expected = slopes(lambda x, k=k: f(*args[:k], x, *args[k + 1 :]), args[k], 1e-4)
        np.testing.assert_allclose(d, expected, rtol=1e-7)
    assert set(re.findall(r"(\w+)\.shape", gradient.source(*args))) <= {"a", "b", "c", "d"}


def test_a_long_rule_is_one_named_function():
    def f(x):
        a = np.outer(x, x)
        first, second = np.linalg.cholesky(a + np.eye(3)), np.linalg.cholesky(a * a + np.eye(3))
        return np.sum(first * second)

    source = checked_source(f)
    assert source.count("def cholesky_derivative") == 1
    assert source.count("cholesky_derivative(") == 3


def test_a_quotient_of_python_floats_follows_ieee():
    def f(x, y):
        return np.sqrt(x / y) + (x / y if x else 0.0)

    assert ad.grad(f, (0, 1))(0.0, 2.0) == (np.inf, 0.0)
    assert ad.grad(f, (0, 1))(8.0, 2.0) == (0.625, -2.5)


def test_rules_leave_no_idle_arithmetic():
    source = checked_source(lambda x: np.trace(np.outer(x, x)) + np.clip(x[0], 0, 1) * x[1:].sum())
    assert not re.search(r"[-+] 0\b(?!\.)|\* 1\b(?!\.)|\| False|not not", source)


def updates_in_place(x):
    u = x * x
    for i in range(3):
        u[i] += x[2 - i]
        u[0] = u[0] * u[i]
        u *= x
    return np.sum(u**2)


def test_an_update_in_place_clears_no_cotangent():
    assert "d_u[i] = 0.0" not in checked_source(updates_in_place)


def test_a_shape_is_unpacked_as_it_was_written():
    def f(a):
        rows, columns = a.shape
        return np.sum(a * a) / rows + a[0, columns - 1]

    assert "rows, columns = a.shape\n" in checked_source(f, np.outer(X, X[:2]))


def climbs(x):
    height, speed = 0.0, 3 * x[0]
    while speed > 0.1:
        speed = speed - 0.2 - x[1] * np.sin(height) ** 2
        height = height + x[2] * speed
    return height


def settles(x):
    total, u = 0.0, x
    for k in range(3):
        while np.sum(u) > 0.9 - 0.4 * k:  # No step at all is taken for the second ``k``.
            u = np.sin(u * x) * (0.5 if k else 0.2)
        total += np.sum(u * u)
    return total


def test_a_while_loop_keeps_its_test_in_its_header_and_off_the_tape():
    source = checked_source(climbs)
    assert "while speed > 0.1:" in source and "tape_2" not in source
    assert not re.search(r"^ +if (?!not has_nan)", source.split("\n\n\n")[1], re.MULTILINE)
    checked_source(settles)


def uses_what_it_tests(x):
    level = x[0]
    while (excess := np.sin(level * x[1])) < 0.6:
        level = level + 0.5 * excess + x[2]
    return level * excess


def test_a_while_loop_whose_test_has_a_derivative():
    checked_source(uses_what_it_tests)


def test_the_gradient_of_an_unpacked_vector_is_built_in_one_call():
    assert "d_state = np.array([d_x, d_y, d_theta])" in checked_source(unpacks)


def unpacks_sometimes(x):
    if len(x) == 2:
        a, b = x
        return a * b
    return x[0] * x[1]


def test_a_length_that_is_checked_in_one_arm_says_nothing_of_the_other():
    checked_source(unpacks_sometimes)


def pairs_up(x):
    total = 1.0
    for a, b in zip(x, x[1:], strict=False):
        total = np.sin(total * a) + b
    return total


def test_zip_stays_zip():
    assert "for a, b in zip(x, " in checked_source(pairs_up)


def nests(x):
    total = 1.0
    for i in range(3):
        for j in range(i + 1):
            for k in range(j + 1):
                if x[k] > 0.4:
                    total = np.sin(total * x[j])
                total = np.cos(total) * x[i]
            total = np.tanh(total + x[j])
    return total


def test_nested_blocks_share_one_stack():
    assert set(re.findall(r"\btape\w*", checked_source(nests))) <= {"tape", "tape_2"}


@pytest.mark.parametrize("x", [X, -X])
def test_a_branch_that_runs_once_needs_no_tape(x):
    def f(x):
        return np.sum(np.exp(np.sin(x) * x)) if x[0] > 0 else np.exp(x[1]) * np.tanh(x[2])

    assert "tape" not in checked_source(f, x)


@dataclass
class Spring:
    rate: float
    rest: float


@dataclass
class CheckedSpring(Spring):
    def __post_init__(self):
        assert self.rate > 0


def test_a_gradient_is_made_by_its_class_only_if_that_runs_no_code():
    gradient = ad.grad(lambda spring: -spring.rate * spring.rest)
    assert "Spring(rate=" in gradient.source(Spring(2.0, 3.0))
    assert gradient(Spring(2.0, 3.0)) == Spring(-3.0, -2.0)
    assert vars(gradient(CheckedSpring(2.0, 3.0))) == {"rate": -3.0, "rest": -2.0}


def test_constants_and_methods_are_spelled_as_usual():
    def f(x):
        return np.sum(np.sin(2 * np.pi * x) * (1 / 3) * np.random.default_rng(0).normal(size=3))

    source = checked_source(f)
    assert "2 * np.pi * x" in source and "(1 / 3)" in source and "Generator" not in source
