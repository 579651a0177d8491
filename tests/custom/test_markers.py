"""Markers, in plain calls and on both routes."""

import math
import pickle
import queue

import numpy as np
import pytest
from scipy import special
from test_custom_rules import Span, dynamically, slopes

import adcompiler as ad


@ad.non_differentiable
def through_bytes(x):
    return pickle.loads(pickle.dumps(x))


def test_markers_are_harmless_in_a_plain_call():
    x = np.arange(3.0)
    assert ad.stop_gradient(x) is x
    assert through_bytes(2.5) == 2.5
    assert ad.forward_mode(math.hypot)(3.0, 4.0) == 5.0
    with ad.ignore():
        y = x + 1
    assert y[2] == 3.0


@pytest.mark.parametrize("target", ["numpy", "numba"])
def test_a_non_differentiable_result_is_constant_and_its_loop_typed(target):
    def f(x):
        total = 0.0
        for k in range(3):
            total += np.sum(x * through_bytes(k * x))
        return total

    x = np.array([1.0, 2.0])
    assert slopes(f, x, target) == pytest.approx([9.0] * 8)
    assert ad.grad(f).explain(x).dynamic == []


def test_a_library_function_can_be_marked():
    def f(x):
        return x * special.itstruve0(x)

    with pytest.raises(ad.CompileError, match="non_differentiable"):
        ad.grad(f)(1.0)
    assert ad.non_differentiable(special.itstruve0) is special.itstruve0
    assert slopes(f, 1.0) == pytest.approx([special.itstruve0(1.0)] * 8)


def test_a_marked_function_runs_once_and_may_return_its_argument():
    seen = []

    @ad.non_differentiable
    def note(x):
        seen.append(float(np.sum(x)))
        return x

    assert slopes(lambda x: np.sum(x * note(x)), np.array([1.0, 2.0])) == [3.0] * 8
    assert seen == [3.0] * 8


def test_typed_code_sees_what_a_marked_function_changes():
    state = {"gain": 0.0}

    @ad.non_differentiable
    def advance():
        state["gain"] += 1.0

    def f(x):
        advance()
        return x * state["gain"]

    assert [ad.grad(f)(1.0) for _ in range(4)] == [1.0, 2.0, 3.0, 4.0]


def test_a_marked_function_that_writes_an_active_array_is_refused():
    @ad.non_differentiable
    def clear(a):
        a[0] = 0.0

    def f(x):
        a = x * x
        clear(a)
        return np.sum(a)

    with pytest.raises(ad.CompileError, match="writes to a differentiated array"):
        ad.grad(f)(np.ones(2))


def test_a_result_of_a_new_type_is_refused_once_and_then_right():
    @ad.non_differentiable
    def weights(x):
        return 2.0 if x < 5 else np.ones(3)

    derivative = ad.grad(lambda x: np.sum(x * weights(x)))
    assert [derivative(1.0), derivative(1.0)] == [2.0, 2.0]
    with pytest.raises(ad.CompileError, match="new type"):
        derivative(7.0)
    assert [derivative(7.0), derivative(1.0)] == [3.0, 2.0]


@pytest.mark.parametrize("target", ["numpy", "numba"])
def test_stop_gradient_takes_any_structure(target):
    def f(x):
        total = 0.0
        for _ in range(2):
            held = ad.stop_gradient({"pair": (x, 3), "span": Span(x[0])})
            total += np.sum(x * held["pair"][0]) * held["pair"][1] + x[1] * held["span"].width
        return total

    x = np.array([1.0, 2.0])
    assert slopes(f, x, target) == pytest.approx([20.0] * 8)
    assert ad.grad(f).explain(x).dynamic == []


def test_stop_gradient_still_shares_memory():
    def f(x):
        a = x * x
        held = ad.stop_gradient(a)
        a[0] = 10.0 * x[1]
        return np.sum(held * x)

    assert slopes(f, np.array([1.0, 2.0])) == pytest.approx([24.0] * 8)


def ignoring(x):
    a, history = x * x, []
    with ad.ignore():
        scale = special.modstruve(0.0, x[0]) * 0.0 + x[1]
        same = x
        a[0] = a[0]
        history.append(x[1])
    return np.sum(a) + scale * x[0] + np.sum(same * x) + history[0] * x[1]


def updating(x):
    a, total = x * x, x[0]
    for _ in range(2):
        with ad.ignore():
            a += 1.0
            total += x[1]
    return np.sum(a * x) + total * x[0]


def ignoring_dynamically(x):
    a, history = x * x, []
    with ad.ignore():
        scale = float(repr(float(x[1])))
        same = x
        a[0] = a[0]
        history.append(x[1])
    return np.sum(a) + scale * x[0] + np.sum(same * x) + history[0] * x[1]


def updating_dynamically(x):
    a, total, mailbox = x * x, x[0], queue.SimpleQueue()
    for _ in range(2):
        mailbox.put(1.0)
        with ad.ignore():
            a += mailbox.get()
            total += x[1]
    return np.sum(a * x) + total * x[0]


@pytest.mark.parametrize(
    ("f", "expected"),
    [
        (ignoring, 11.0),
        (ignoring_dynamically, 11.0),
        (updating, 14.0),
        (updating_dynamically, 14.0),
    ],
)
def test_what_an_ignored_block_assigns_is_constant(f, expected):
    assert slopes(f, np.array([1.0, 2.0])) == pytest.approx([expected] * 8)


def test_an_ignored_block_stays_typed():
    assert ad.grad(updating).explain(np.ones(2)).dynamic == []
    assert slopes(updating, np.array([1.0, 2.0]), "numba") == pytest.approx([14.0] * 8)


def two_faced(x):
    return x


ad.vjp_rule(two_faced)(lambda x: (x, lambda d: (3 * d,)))
ad.jvp_rule(two_faced)(lambda x: (x, lambda d: 5 * d))


def test_forward_mode_uses_tangents_inside_a_reverse_pass():
    inner = ad.forward_mode(lambda x, w: two_faced(x) * w)

    def f(x):
        return np.sum(inner(x, np.array([1.0, 2.0])) * x)

    for function in f, dynamically(f):
        np.testing.assert_allclose(ad.grad(function)(np.array([1.0, 3.0])), [6.0, 36.0])
    assert slopes(lambda x: ad.forward_mode(two_faced)(x), 1.0) == [5.0] * 8


def test_forward_mode_never_repeats_an_effect_or_loses_a_closure(capsys):
    def f(x):
        def inner(y):
            print("ran")
            return y * y

        return np.sum(ad.forward_mode(inner)(x)) + ad.forward_mode(lambda t: t * x[0])(x[1])

    np.testing.assert_allclose(ad.grad(f)(np.array([1.0, 3.0])), [5.0, 7.0])
    assert capsys.readouterr().out == "ran\n"


def test_containers_built_in_an_ignored_block_hold_constants():
    def f(x):
        parameters = {"a": x}
        with ad.ignore():
            held, items = dict(parameters), [x, (x, {1})]
        return held["a"] * items[0] * items[1][0] * x

    assert slopes(f, 2.0) == [8.0] * 8


def test_items_taken_from_a_list_in_an_ignored_block_are_constants():
    def f(x):
        items = [x, 2 * x]
        with ad.ignore():
            same = items
            first, second = same
            for last in same:  # noqa: B007
                pass
        return x * first * second * last

    assert slopes(f, 2.0) == [32.0] * 8


def test_a_second_name_for_a_list_may_not_outlast_an_ignored_block():
    def f(x):
        items = [x, 2 * x]
        with ad.ignore():
            frozen = items
        return x * frozen[0]

    with pytest.raises(ad.CompileError, match=r"(?s)second name.*frozen = items"):
        ad.grad(f)(2.0)


def test_forward_mode_never_loses_what_the_function_stores():
    def push(a, into):
        into.append(a * a)
        return a

    def through(marked):
        def f(a):
            squares = []
            return marked(a, squares) + squares[0]

        return f

    assert ad.grad(through(ad.forward_mode(push)))(1.5) == 4.0
    with pytest.raises(ad.CompileError, match="stores a differentiated value"):
        ad.grad(through(ad.forward_mode(dynamically(push))))(1.5)


def test_forward_mode_runs_a_dynamic_function_of_one_number():
    assert ad.grad(ad.forward_mode(dynamically(two_faced)))(1.0) == 5.0


def test_floats_that_a_result_hides_are_refused():
    def scaler(a):
        b = 2 * a
        return lambda t: b * t

    def matrix(a):
        return np.array([[a]]).view(np.recarray)

    ad.vjp_rule(matrix)(lambda a: (matrix(a), lambda d: (d[0, 0],)))
    marked = ad.forward_mode(dynamically(scaler))
    for f in lambda a: marked(a)(3.0), lambda a: matrix(a)[0, 0]:
        with pytest.raises(ad.CompileError, match="can be given no derivative"):
            ad.grad(f)(1.5)


def stores_in_a_constant(x):
    y = x * x
    held = ad.stop_gradient(y)
    held[0] = 1.0
    return np.sum(held * x) + np.sum(y)


def sorts_a_constant(x):
    y = -x
    ad.stop_gradient(y).sort()
    return np.sum(y * x)


@pytest.mark.parametrize("f", [stores_in_a_constant, sorts_a_constant])
def test_a_write_through_a_constant_to_an_active_array_is_refused(f):
    with pytest.raises(ad.CompileError, match="shares its memory"):
        ad.grad(f)(np.array([1.0, 2.0, 3.0]))
