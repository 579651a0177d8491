"""Generated source reads as a person's would, and still means what the program does."""

import re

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
