"""Subclasses of arrays, arrays of objects and NumPy's iterators, as published code uses them."""

import weakref

import numpy as np
import pytest
from ledger_checks import X, check, gradient

import adcompiler as ad

pytestmark = pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")


class Weighted(np.ndarray):
    def __new__(cls, values, weight):
        array = np.asarray(values).view(cls)
        array.weight = weight
        return array

    def __array_finalize__(self, source):
        self.weight = 0.5 * getattr(source, "weight", 1.0)

    def __mul__(self, other):
        return super().__mul__(other) + self.weight


class Unit(np.ndarray):
    def __new__(cls, values):
        values = values / np.linalg.norm(values)
        return super().__new__(cls, values.shape, float, values)


class Logged(np.ndarray):
    def __array_ufunc__(self, ufunc, method, *inputs, **kwargs):
        inputs = [x.view(np.ndarray) if isinstance(x, Logged) else x for x in inputs]
        return np.asarray(2 * super().__array_ufunc__(ufunc, method, *inputs, **kwargs)).view(
            Logged
        )


class Squaring(Logged):
    def __pow__(self, exponent):
        return super().__pow__(2 * exponent)


def weighted(x):
    a = Weighted(x * x, x[0])
    b = np.sin(a[1:]) * x[:-1]
    b += a[:-1]
    b[0] = 2.0 - a[2]
    return float(b.sum() + np.dot(a, x)) * b.weight + np.concatenate([a, b])[6]


def unit(x):
    u = Unit(x)
    first, *_ = u
    return first * float(np.mean(u.copy() ** 3)) + np.linalg.norm(u - x) + float(x @ u.T)


def matrix(x):
    m = np.matrix(np.outer(x[:2], x[2:4])) + np.eye(2)
    column = np.asmatrix(x[3:]).T
    return (column.T * m.I * m**2 * column)[0, 0] + np.sum(m.A * m[0].A1) + m.sum(axis=0)[0, 1]


def logged(x):
    return np.asarray((-np.sin(x.view(Squaring) ** 1) * x).sum())[()]


@pytest.mark.parametrize("f", [weighted, unit, matrix, logged])
def test_subclasses(f):
    check(f)


def test_a_subclass_that_changes_a_result_unseen_is_refused():
    class Doubling(np.ndarray):
        def __array_wrap__(self, array, context=None, return_scalar=False):
            return 2 * np.asarray(array)

    with pytest.raises(ad.CompileError, match=r"Doubling changes what (numpy\.)?sin computes"):
        gradient(lambda x: np.sin(x.view(Doubling)).sum(), X)


class Measured:
    def __init__(self, value):
        self.value = value

    def __add__(self, other):
        return Measured(self.value + other.value)

    def __mul__(self, factor):
        return Measured(self.value * factor)

    def sin(self):
        return Measured(np.sin(self.value))


def ragged(x):
    table = np.empty((2, 2), object)
    table[0, 0], table[0, 1], table[1][0], table[1, 1] = x[:2], x * x, x[4:], x[1:]
    rows = np.array([x[:2] ** 3, x], dtype=object)
    cells = [*table.T.copy().flat, *table[::-1].tolist()[0], *rows]
    cells += [cell.item() for cell in np.nditer(table, flags=["refs_ok"])]
    return sum(k * np.sum(np.sin(cell)) for k, cell in enumerate(cells))


def instances(x):
    items = np.array([Measured(v) for v in x])
    return np.sum(np.sin(items * x)).value + np.dot(items[:2], np.outer(x[:2], x))[3].value


def numbers(x):
    held = x.astype(object)
    held[1:3] = x[3:] ** 2
    held *= np.array([x[0], 2, 3.5, x[1], 1], dtype=object)
    out = np.zeros(10)
    out[:] = np.concatenate([held / 2, x])
    return held.mean() + np.sin(out).sum() + np.array(held.reshape(5, 1).sum(axis=1), float) @ x


@pytest.mark.parametrize("f", [ragged, instances, numbers])
def test_arrays_of_objects(f):
    check(f)


def with_cursor(x):
    out = np.zeros((5, 2))
    with np.nditer([x[:, None], x[:2], out], [], [["readonly"], ["readonly"], ["writeonly"]]) as it:
        for a, b, c in it:
            c[...] = a * np.sin(b)
    return np.sum(out**2)


def filling_constants(x):
    out = np.zeros((2, 2))
    it = np.nditer(out, flags=["multi_index"], op_flags=["readwrite"])
    while not it.finished:
        it[0] = x[sum(it.multi_index)] ** 2
        it.iternext()
    return out.sum()


def broadcasting(x):
    pairs = np.broadcast(x[:, None], [x[0], 2.0])
    return sum(a * b for a, b in pairs) / pairs.size + sum(v * k for (k,), v in np.ndenumerate(x))


@pytest.mark.parametrize("f", [with_cursor, filling_constants, broadcasting])
def test_iterators(f):
    check(f)


def test_a_buffered_iterator_is_refused():
    with pytest.raises(ad.CompileError, match="neither buffers nor copies"):
        gradient(lambda x: sum(v * 2 for v in np.nditer(x, ["buffered"])), X)


def test_a_dead_proxy_within_reach_is_harmless():
    def f(x):
        return np.sum(x * x)

    f.observer = weakref.proxy(Measured(1.0))
    check(f)
