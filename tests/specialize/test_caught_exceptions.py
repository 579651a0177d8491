"""An exception that is certain when compiling goes straight to its handler, and no other does."""

import contextlib

import numpy as np
import pytest
from typed_checks import X, check_right, check_typed

import adcompiler as ad

RATES = {"low": 0.5}


def count_of(value):
    try:
        return len(value)
    except TypeError:
        return 1


def length_of_a_number(x):
    return count_of(x[0]) * x[1] + count_of(x) * x[2] ** 2 + count_of((x, x)) * x[3]


def missing_axis(x):
    try:
        columns = x.shape[1]
    except (KeyError, IndexError):
        columns = 3
    else:
        columns += 100
    finally:
        x = x * 2.0
    return np.sum(x**columns)


def missing_key(x):
    totals = {}
    for name, value in zip("abab", (x[0], x[1], x[2], x[3]), strict=True):
        try:
            totals[name] *= value
        except KeyError:
            totals[name] = value
    try:
        rate = RATES["high"]
    except LookupError:
        rate = RATES["low"]
    return rate * totals["a"] * totals["b"]


class Lazy:
    __slots__ = ("_norm", "x")

    def __init__(self, x):
        self.x = x

    @property
    def norm(self):
        try:
            return self._norm
        except AttributeError:
            self._norm = np.sqrt(self.x @ self.x)
            return self._norm


def unset_attribute(x):
    held = Lazy(x)
    return held.norm * held.norm * x[0]


class Scalar:
    def __init__(self, value):
        if isinstance(value, tuple):
            raise ValueError("a number is needed")
        self.value = value


def raised_by_a_callee(x):
    steps = [x[0]]
    try:
        steps.append(x[1])
        try:
            steps.append(Scalar((x[2], x[3])).value)
        except TypeError:
            steps.append(1e3)
        steps.append(1e6)
    except ValueError as error:
        steps.append(x[4] if isinstance(error, ValueError) else 0.0)
    return np.prod(np.array(steps))


def array_or_number(x):
    def total(value):
        try:
            return float(value)
        except TypeError:
            return sum(v * v for v in value)

    def items(value):
        try:
            return [v for v in value]
        except TypeError:
            return [value]

    return total(x) * total(x[0]) + items(x[1])[0] ** 2


def arithmetic_on_none(x, shift=None):
    try:
        x = x * x[0]
        x = x + (1.0 + shift)
    except TypeError:
        x = np.sin(x)
    return x.sum()


@pytest.mark.parametrize(
    "f",
    [
        length_of_a_number,
        missing_axis,
        missing_key,
        unset_attribute,
        raised_by_a_callee,
        array_or_number,
        arithmetic_on_none,
    ],
)
def test_a_certain_exception_is_typed(f):
    check_typed(f)


class Forgiving:
    @property
    def gain(self):
        return self.absent

    def __getattr__(self, name):
        if name == "gain":
            return 2.0
        raise AttributeError(name)


class Broken:
    @property
    def gain(self):
        return self.absent


def caught_by_getattr(x):
    try:
        gain = Forgiving().gain + getattr(Broken(), "gain", 3.0) + hasattr(Broken(), "gain")
    except AttributeError:
        gain = 100.0
    return gain * (x @ x)


def caught_by_a_manager(x):
    try:
        with contextlib.suppress(TypeError):
            len(x[0])
        gain = 2.0
    except TypeError:
        gain = 100.0
    return gain * (x @ x)


def passes_a_finally_clause(x):
    gain = 1.0
    try:
        try:
            len(x[0])
        finally:
            gain *= x[1]
    except TypeError:
        gain *= x[2]
    return gain


def raised_in_one_arm(x):
    try:
        gain = len(x[0]) if x[1] < 0 else 100.0
    except TypeError:
        gain = x[2]
    return gain * x[3]


def raised_by_a_handler(x):
    try:
        try:
            len(x[0])
        except TypeError:
            RATES["high"]
        except KeyError:
            return 100.0 * x[0]
    except KeyError:
        return x[0] * x[1]


@pytest.mark.parametrize(
    "f",
    [
        caught_by_getattr,
        caught_by_a_manager,
        passes_a_finally_clause,
        raised_in_one_arm,
        raised_by_a_handler,
    ],
)
def test_the_handler_is_the_one_that_python_finds(f):
    check_right(f)


def test_a_key_that_appears_later_is_found():
    rates = {}

    def f(x):
        try:
            return rates["high"] * x
        except KeyError:
            return x * x

    derivative = ad.grad(f)
    assert derivative(3.0) == 6.0
    rates["high"] = 0.25
    assert derivative(3.0) == 0.25


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_an_array_of_one_number_converts_as_numpy_has_it():
    def f(x):
        try:
            return float(x) * 2.0
        except TypeError:
            return x.sum() * 3.0

    derivative = ad.value_and_grad(f)
    for x in X, X[:1]:
        value, gradient = derivative(x)
        assert value == f(x) == pytest.approx(gradient @ x)
