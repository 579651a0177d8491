"""A function with a rule that stores floats besides returning them."""

import types

import numpy as np
import pytest

import adcompiler as ad

X = np.array([0.5, 1.5])
LAST, BUFFER = 0.0, np.zeros(2)


def with_rule(function):
    """For a function whose value is the sum of the squares of its first argument."""

    @ad.vjp_rule(function)
    def _(x, *rest):
        return function(x, *rest), lambda d: (2 * d * x, *[None] * len(rest))

    return function


def untyped():
    try:
        return None
    finally:
        id(None)  # This has no typed form.


def into_out(x, box, step):
    step()
    box["out"][:] = 2 * x
    return np.sum(x * x)


def by_keyword(x, box, step):
    step()
    np.multiply(x, 2, out=box["out"])
    return np.sum(x * x)


def fill(target, values):
    rows = np.asarray(target).reshape(1, -1)
    for row in rows:
        row[:] = values


def by_helper(x, box, step):
    step()
    fill(box["out"], 2 * x)
    return np.sum(x * x)


def into_attribute(x, box, step):
    step()
    box["object"].last = 2 * x[0]
    return np.sum(x * x)


def new_array(x, box, step):
    step()
    box["object"].array = 2 * x
    return np.sum(x * x)


def into_list(x, box, step):
    step()
    box["list"].append(2 * x[0])
    return np.sum(x * x)


def into_global(x, box, step):
    global LAST
    step()
    LAST = 2 * x[0]
    return np.sum(x * x)


def into_global_array(x, box, step):
    step()
    BUFFER[0] = 2 * x[0]
    return np.sum(x * x)


class Shelf:
    last = 0.0


def into_class(x, box, step):
    step()
    Shelf.last = 2 * x[0]
    return np.sum(x * x)


def _closures():
    last = 0.0

    def into_cell(x, box, step):
        nonlocal last
        step()
        last = 2 * x[0]
        return np.sum(x * x)

    return into_cell, lambda box: last


STORES = [
    (into_out, lambda box: box["out"][0]),
    (by_keyword, lambda box: box["out"][0]),
    (by_helper, lambda box: box["out"][0]),
    (into_attribute, lambda box: box["object"].last),
    (new_array, lambda box: box["object"].array[0]),
    (into_list, lambda box: box["list"][-1]),
    (into_global, lambda box: LAST),
    (into_global_array, lambda box: BUFFER[0]),
    (into_class, lambda box: Shelf.last),
    _closures(),
]
for _function, _ in STORES:
    with_rule(_function)

each_store = pytest.mark.parametrize("store, read", STORES, ids=[x.__name__ for x, _ in STORES])
each_body = pytest.mark.parametrize("step", [lambda: None, untyped], ids=["typed", "untyped"])


def new_box():
    kept = types.SimpleNamespace(last=0.0, array=np.zeros(2))
    return {"out": np.zeros(2), "object": kept, "list": [0.0]}


@each_body
@each_store
def test_computing_with_what_was_stored_is_refused(store, read, step):
    def f(x, box):
        return store(x, box, step) + read(box)

    f(X, box := new_box())  # From now on each store leaves the bits as they were.
    for _ in range(2):
        with pytest.raises(ad.CompileError, match=r"test_rule_stores.py:\d+: .* also stores"):
            ad.grad(f)(X, box)
    with pytest.raises(ad.CompileError, match="also stores"):
        ad.jvp(f, (X, box), (X, None))


@each_body
@each_store
def test_a_store_that_is_only_compared_does_no_harm(store, read, step):
    def f(x, box):
        total = 0.0
        for scale in (1.0, 2.0, 3.0):
            total += store(scale * x, box, step)
        return total if read(box) > 0 else 0.0

    for _ in range(2):
        assert ad.grad(f)(X, box := new_box()) == pytest.approx(28 * X)
        assert read(box) == 3.0
    assert ad.jvp(f, (X, box), (X, None))[1] == pytest.approx(28 * X @ X)


def test_second_derivatives():
    def harmless(x):
        out = {"out": np.empty(2)}
        return into_out(x, out, untyped) * into_out(2 * x, out, untyped)

    def harmful(x):
        out = {"out": np.zeros(2)}
        return into_out(x, out, untyped) + out["out"][0] ** 2

    assert ad.hessian(harmless)(X) == pytest.approx(16 * (X @ X) * np.eye(2) + 32 * np.outer(X, X))
    with pytest.raises(ad.CompileError, match="also stores"):
        ad.hessian(harmful)(X)


def test_a_buffer_may_be_read_once_the_program_has_overwritten_it():
    def f(x):
        box = {"out": np.zeros(2)}
        total = into_out(x, box, untyped)
        box["out"][:] = x
        return total + np.sum(box["out"])

    assert ad.grad(f)(X) == pytest.approx(2 * X + 1)


def test_a_buffer_that_the_program_has_filled_is_a_differentiated_value_again():
    def f(x):
        total = into_global_array(x, {}, untyped)
        BUFFER[1] = x[1]
        return total + into_global_array(x, {}, untyped)

    with pytest.raises(ad.CompileError, match="through a closure, a global"):
        ad.grad(f)(X)


def test_state_that_the_next_call_computes_with_is_refused_and_a_cache_is_not():
    memory = types.SimpleNamespace(point=0.0, value=0.0)

    def smoothed(x):
        memory.value = 0.5 * memory.value + x * x
        return memory.value

    def cached(x):
        if x != memory.point:
            memory.point, memory.value = x, x * x
        return memory.value

    with_rule(smoothed), with_rule(cached)
    assert ad.grad(lambda x: cached(2 * x) + cached(2 * x) + cached(x))(1.5) == 27.0
    with pytest.raises(ad.CompileError, match="what an earlier call stored"):
        ad.grad(lambda x: smoothed(x) + smoothed(x))(1.5)


def test_a_constant_that_is_copied_before_it_is_written_stays_a_constant():
    @with_rule
    def careful(x, weights):
        untyped()
        weights = weights.copy()
        weights[0] = 0.0
        return np.sum(x * x)

    weights = np.array([3.0, 4.0])
    derivative = ad.grad(lambda x: careful(x, weights) + weights @ x)
    assert derivative(X) == pytest.approx(2 * X + weights)


def test_a_count_in_an_argument_is_kept_by_a_function_with_no_typed_form():
    @with_rule
    def counted(x, tally):
        untyped()
        tally["calls"] += 1
        return x * x

    derivative, tally = ad.grad(lambda x, tally: counted(x, tally)), {"calls": 0}
    assert [derivative(1.5, tally) for _ in range(3)] == [3.0] * 3 and tally["calls"] == 3
