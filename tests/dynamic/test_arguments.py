"""Each variable has an identity of its own, and the caller sees only its own objects."""

import functools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from ledger_checks import X, gradient, untyped

import adcompiler as ad
from adcompiler import dynamic
from adcompiler.errors import CompileError


class Box:
    def __init__(self, x):
        self.x, self.label = x, "box"


def test_one_object_as_two_arguments_gives_the_partial_derivative():
    box = Box(3.0)
    found = gradient(lambda a, b: a.x * a.x * b.x * (a is b), box, box)
    assert (type(found), found.x, found.label) == (Box, 18.0, None)


@pytest.mark.parametrize("make", [X.copy, lambda: [1.0, 2.0]])
@pytest.mark.parametrize("written", [0, 1])
def test_a_write_under_one_of_two_names_is_refused(make, written):
    def f(*names):
        names[written][0] *= 2
        return names[0][0] * names[1][0]

    shared = make()
    with pytest.raises(CompileError, match="another name"):
        gradient(f, shared, shared)


def test_separate_rows_of_one_array_may_be_written():
    def f(row, other):
        row *= other
        return untyped(row)[0]

    table = np.array([[2.0, 3.0], [4.0, 5.0]])
    assert gradient(f, *table).tolist() == [4.0, 0.0]
    assert table[0].tolist() == [8.0, 15.0]


def test_changes_reach_the_originals_even_after_an_exception():
    def f(box):
        box.x = box.x * 2
        box.child = Box(box)
        del box.label
        raise KeyError(box.x)

    box = Box(3.0)
    with pytest.raises(KeyError):
        gradient(f, box)
    assert box.x == 6.0 and box.child.x is box and not hasattr(box, "label")


def test_the_result_holds_the_originals():
    box = Box(X.copy())
    (_, aux), _ = dynamic.vjp(lambda b: (b.x[0], [b, b.x]), (box,), {}, (0,), "numpy", True)
    assert aux[0] is box and aux[1] is box.x


def test_callables_inside_an_argument_follow_its_copy():
    box = Box(3.0)
    box.square = lambda: box.x**2
    box.scaled = functools.partial(lambda owner, k: k * owner.x, box, 10.0)
    assert gradient(lambda b: b.square() + b.scaled(), box).x == 16.0


def test_an_opaque_reference_to_the_argument_is_refused():
    box = Box(3.0)
    box.scaled = np.vectorize(lambda k: k * box.x)
    with pytest.raises(CompileError, match="refers to its own parts"):
        gradient(lambda b: b.scaled(2.0), box)


def test_a_broadcast_argument_has_a_derivative_for_each_element():
    weights = np.arange(6.0).reshape(2, 3)
    found = gradient(lambda a: np.sum(a * weights), np.broadcast_to(1.0, (2, 3)))
    np.testing.assert_array_equal(found, weights)


def test_keywords_structured_values_and_dtypes():
    def f(*, p):
        return {"both": (p["s"] * p["a"], p["s"]), "n": 3}

    p = {"s": np.float32(2.0), "a": np.ones(2, np.float32), "n": 1}
    _, pullback = dynamic.vjp(f, (), {"p": p}, ("p",), "numpy", False)
    (found,) = pullback({"both": (np.array([1.0, 2.0]), 10.0), "n": None})
    assert (type(found["s"]), found["s"], found["n"]) == (np.float32, 13.0, None)
    assert found["a"].dtype == np.float32 and found["a"].tolist() == [2.0, 4.0]
    with pytest.raises(ValueError, match=r"cotangent at both\.0 has shape \(3,\)"):
        pullback({"both": (np.ones(3), 1.0)})


def test_threads_differentiate_one_object_at_once():
    box = Box(3.0)

    def work(k):
        return gradient(lambda b: sum(untyped(b.x * k) for _ in range(200)), box).x

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(work, range(6))) == [200.0 * k for k in range(6)]


class Counter:
    def __init__(self):
        self.tally, self.seen = 2.0, set()


tally = Counter()


def test_an_attribute_named_like_a_global_is_not_a_second_name():
    def f(counter):
        counter.seen.add(1)
        counter.tally *= counter.tally
        return counter.tally

    tally.tally = 3.0
    assert ad.grad(f)(tally).tally == 6.0
