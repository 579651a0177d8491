"""No method of the user's runs that a plain call would not run, and none runs twice."""

import operator

import numpy as np
import pytest
from ledger_checks import X, check
from numpy.testing import assert_allclose

import adcompiler as ad


def forbidden(*args):
    raise RuntimeError("a plain call never does this")


class Gain:
    __getattr__ = __hash__ = __len__ = __repr__ = forbidden

    def __init__(self, k):
        self.k = k

    def __call__(self, x):
        return self.k * x * x


GAIN = Gain(2.0)


@pytest.mark.parametrize(
    "f", [GAIN, lambda x: GAIN(x), lambda x: Gain(x)(1.0) * 2 * x], ids=["itself", "held", "made"]
)
def test_a_callable_is_only_called(f):
    assert ad.grad(f)(1.5) == 6.0
    assert ad.jvp(f, (1.5,), (1.0,)) == (4.5, 6.0)


class Frozen(dict):
    __setitem__ = clear = items = values = __iter__ = forbidden


class Guarded(list):
    __iter__ = extend = clear = forbidden


class Mirrored(dict):
    def __init__(self, **items):
        super().__init__(items)
        vars(self).update(items)


def test_subclasses_of_containers_are_read_as_their_bases_are():
    def f(table, row, both):
        return table["a"] * row[1] * both.k * both["k"]

    table, row, both = ad.grad(f, (0, 1, 2))(Frozen(a=2.0), Guarded([1.0, 3.0]), Mirrored(k=1.0))
    assert (table, row) == ({"a": 3.0}, [0.0, 2.0])
    assert both.k == both["k"] == 12.0


class Digest:
    def __init__(self, weight, digest):
        self.weight, self.digest = weight, digest

    def __hash__(self):
        return self.digest


@pytest.mark.parametrize("digest", [-1, 2**100 + 7])
def test_python_reduces_a_hash(digest):
    check(lambda x: x[0] * (1 + hash(Digest(x[1], digest)) % 10))


class Field(np.ndarray):
    base = tobytes = property(forbidden)


UPDATES = [
    operator.iadd,
    operator.ipow,
    lambda total, term: np.multiply(total, term, total),
    lambda total, term: np.add(total, term, out=(total,)),
    lambda total, term: np.cumsum(total * term, out=total),
    lambda total, term: np.copyto(total, total * term),
]


@pytest.mark.parametrize("update", UPDATES)
def test_a_plain_array_is_updated_once_with_a_subclass(update):
    def f(x):
        total = np.full(5, 1.5)
        result = update(total, x.view(Field))
        return np.sum(np.sin(total)) + (result is total)

    check(f)


def test_memory_that_belongs_to_cython():
    rotation = pytest.importorskip("scipy.spatial.transform").Rotation.from_euler("z", 0.3)

    def scaled_in_place(x):
        matrix = rotation.as_matrix()
        first = matrix[0]
        matrix *= x
        return np.sum(np.sin(first))

    check(lambda x: rotation.apply(x)[0], X[:3])
    check(scaled_in_place, X[:3])


class Node:
    def __init__(self, x):
        self.x, self.neighbours = x, []


def test_a_ring_of_300_objects_as_the_argument():
    nodes = [Node(0.01 * i) for i in range(300)]
    for i, node in enumerate(nodes):
        node.neighbours = [nodes[i - 1], nodes[(i + 1) % 300]]

    def energy(nodes):
        return sum((a.x - b.x) ** 2 for a in nodes for b in a.neighbours)

    gradient = ad.grad(energy)(nodes)
    assert gradient[0].x == pytest.approx(-12.0)
    assert gradient[0].neighbours[0] is gradient[-1]


def test_a_chain_of_objects_that_is_longer_than_the_recursion_limit():
    head = Node(1.0)
    for _ in range(1200):
        head, rest = Node(1.0), head
        head.neighbours = rest

    def total(node):
        found = 0.0
        while node:
            found, node = found + node.x**2, node.neighbours
        return found

    assert ad.grad(total)(head).neighbours.x == 2.0


def doubled(x, itself=None):
    return 2.0 * x


doubled.__defaults__ = (doubled,)


def test_an_argument_that_holds_a_function_among_its_own_defaults():
    node = Node(1.5)
    node.neighbours = doubled
    assert ad.grad(lambda node: node.neighbours(node.x) ** 2)(node).x == 12.0


def test_records_with_text_and_lists_with_none():
    def f(x):
        table = np.array([("a", x[0]), ("b", x[1])], dtype=[("name", "U3"), ("value", "f8")])
        return table["value"].prod() + np.nansum(np.array([x[2], None], dtype=float))

    assert_allclose(ad.grad(f)(X), [X[1], X[0], 1.0, 0.0, 0.0])
