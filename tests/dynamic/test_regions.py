"""Dynamic code hands whole calls and loops to typed code, and the two share what they write."""

import contextlib
import math

import numpy as np
import pytest
from ledger_checks import X, check, dynamically, gradient, untyped
from numpy.lib.stride_tricks import sliding_window_view

from adcompiler import CompileError, dynamic
from adcompiler.dynamic.jit import regions

on_both_targets = pytest.mark.parametrize("target", ["numpy", "numba"])


class Filter:
    def __init__(self, gain):
        self.gain, self.state, self.history = gain, 0.5 * gain, np.zeros(3)

    def step(self, sample):
        self.state = math.tanh(self.gain * self.state + sample)
        self.history[1:] = 0.9 * self.history[:-1]
        self.history[0] = self.state * sample
        return self.history[2]


@on_both_targets
def test_an_object_is_written_by_typed_and_dynamic_code_in_turn(regions_run, target):
    def f(x):
        section, total = untyped(Filter(x[0])), 0.0
        for sample in untyped(iter(x)):
            total += section.step(sample)
            section.state = untyped(section.state * section.history[0] + 0.1)
        return total * section.state

    check(f, target=target)
    assert regions_run.count("step") == 2 * len(X)


def roll_back(values, rate):
    while len(values) > 2:
        for j in range(len(values) - 1):
            values[j] = rate * values[j] * np.sin(values[j + 1])
        values.pop()
    values.append(values[0] * values[1])


@on_both_targets
def test_a_list_is_written_by_typed_and_dynamic_code_in_turn(regions_run, target):
    def f(x):
        values = untyped([*x])
        first = values[0]
        roll_back(values, x[1])
        values.insert(0, untyped(values[-1] * first))
        roll_back(values, x[3])
        return values[0] + 2 * values[1] + 3 * values[2] + first

    check(f, target=target)
    assert regions_run.count("roll_back") == 4


def extend(states, count):
    for _ in range(count):
        states[0] *= np.cos(states[-1])
        states.append(states[-1] * states[0])


@on_both_targets
def test_a_list_of_arrays_grows_in_typed_code(regions_run, target):
    def f(x):
        states = untyped([x.copy(), np.ones(5)])
        extend(states, 2)
        states[2][1:] *= untyped(x[:-1])
        extend(states, 1)
        return sum(np.sum(np.sin(k * state)) for k, state in enumerate(states, 1))

    check(f, target=target)
    assert regions_run.count("extend") == 4


@on_both_targets
def test_a_hot_loop_in_an_untypable_function_is_one_region(regions_run, target):
    def f(x):
        level, buffer = untyped(x[0]), np.zeros(5)
        for i in range(500):
            change = math.sin(level + x[i % 5])
            level += 0.01 * change
            buffer[i % 5] += 0.01 * level
        return untyped(level * buffer[2])

    check(f, target=target)
    assert len(regions_run) < 20
    assert "_line_" in dynamic.source(f, (X,), {}, "vjp", target).partition("return f_dynamic")[2]


def test_a_loop_is_compiled_once_its_types_have_settled(regions_run):
    def f(x):
        total = untyped(None)
        for i in range(300):
            last = np.sin(x * (i / 300))
            total = last if total is None else 0.9 * total + last
        count, rest = 0, untyped(0)
        while count < 300:
            rest = 0.5 * rest + total * last
            count += 1
        return np.sum(rest)

    check(f)
    assert len(regions_run) < 60


def test_the_body_of_a_hot_loop_over_a_generator_is_one_region(regions_run):
    def f(x):
        total = x[0]
        for k in (k % 5 for k in range(400)):
            total = math.sin(total) * x[k] + math.cos(total * x[k - 1]) / 2
        return total

    gradient(f, X)
    assert len(regions_run) < 1000
    check(f)


def decaying(x):
    level = x[0]
    for k in range(300):
        level = math.sin(level) * x[k % 5] + 0.1
        yield level


@pytest.mark.parametrize("target", ["numpy", "numba"])
def test_a_comprehension_or_a_generator_that_is_used_up_is_one_region(regions_run, target):
    def f(x):
        x = untyped(x)
        terms = [math.sin(k * x[k % 5]) for k in range(300)]
        history = np.fromiter(decaying(x), float)
        return sum(term * level for term, level in zip(terms, history, strict=True))

    gradient(f, X, target=target)
    assert len(regions_run) == 3
    check(f, target=target)


def test_a_hot_expression_beside_an_untypable_one_is_one_region(regions_run):
    def f(x):
        u = x
        for _ in range(300):
            u = untyped(u)
            u = u + 0.01 * (np.sin(u) * x - u * u * u + np.cos(x * u))
        return np.sum(u)

    gradient(f, X)
    assert len(regions_run) < 700
    check(f)


def test_an_expression_that_reads_a_few_items_does_not_take_the_whole_list(regions_run):
    def f(x):
        values, total = [untyped(v) for v in np.tile(x, 20)], 0.0
        for j in range(98):
            total = untyped(total)
            total += sum(values[j + k] * values[j] for k in range(3))
        return total

    check(f)
    assert not any(name.endswith("_value") for name in regions_run)


def test_a_helper_that_reads_one_item_does_not_take_the_whole_list(regions_run):
    def pair(values, j):
        return values[j] * values[j + 1]

    def f(x):
        values = [untyped(v) for v in np.tile(x, 8)]
        return sum(untyped(pair(values, j)) for j in range(39))

    check(f)
    assert "pair" not in regions_run


def scale_then_fail(a, factor):
    a *= factor
    return math.log(a[1])


def test_work_done_before_a_caught_exception_is_recorded():
    def f(x):
        a = x.copy()
        try:
            scale_then_fail(a, x[0])
        except ValueError:
            a[0] += 1.0
        return np.sum(np.sin(a))

    check(f)


def test_numbers_in_a_caught_exception_keep_their_derivatives():
    def fail(x):
        if x[0] > 0:
            raise ValueError(x[0] * x[1])
        return x[2]

    def f(x):
        try:
            return fail(x)
        except ValueError as error:
            return error.args[0] ** 2

    check(f)


def test_views_that_overlap_themselves_enter_and_leave_regions():
    def spread(v):
        return np.broadcast_to(v * v, (3, 5))

    def f(x):
        windows = sliding_window_view(untyped(x * x)[::-1], 3)
        return np.sum(np.sin(untyped(spread(x))[:, 1:4] * windows))

    check(f)


def test_a_region_is_given_two_views_of_one_array():
    def shift(target, source):
        for i in range(len(source)):
            target[i] = source[i] * target[i]

    def f(x):
        a = untyped(x.copy())
        shift(a[1:], a[:-1])
        return np.sum(np.sin(a))

    check(f)


def test_the_pullback_survives_later_writes():
    x, weights = X.copy(), np.arange(5.0)
    value, pullback = dynamic.vjp(
        lambda x: np.exp(untyped(x * x * weights)), (x,), {}, (0,), "numpy", False
    )
    expected = 2 * X * weights * value
    x[:] = weights[:] = value[:] = 0
    np.testing.assert_allclose(pullback(np.ones(5))[0], expected)


def test_a_changed_helper_takes_effect():
    helpers = {"bend": lambda v: v * v}

    def f(x):
        total = untyped(0.0)
        for v in x:
            total += helpers["bend"](v)
        return total

    check(f)
    helpers["bend"] = lambda v: v * v * v
    check(f)


def test_source_does_not_run_the_function():
    calls = []

    def f(x):
        calls.append(x)
        return untyped(x) * 2.0

    text = dynamic.source(f, (1.0,), {}, "grad", "numpy")
    assert "formulas['_ * 2.0'](ledger.call(untyped, x))" in text
    assert "return untyped(x) * 2.0" in text and calls == []
    compile(text, "<source>", "exec")


def smooth(history):
    total = 0.0
    for j in range(max(len(history) - 3, 0), len(history)):
        total += history[j]
    history.append(0.3 * total)


def test_a_helper_that_appends_is_not_given_the_list_each_time(regions_run):
    def f(x):
        history = [x[0], x[1]]
        for _ in dynamically(range(400)):
            smooth(history)
        return sum(history)

    gradient(f, X)
    assert 0 < sum(name.startswith("smooth") for name in regions_run) < 100
    check(f)


def test_a_helper_that_walks_a_long_list_stays_a_region(regions_run):
    def weighted(values, count):
        total = 0.0
        for j in range(count):
            total += math.sin(j * values[j])
        return total

    def f(x):
        values, total = list(np.tile(x, 20)), 0.0
        for k in dynamically(range(10)):
            total += weighted(values, 90 + k)
        return total

    gradient(f, X)
    assert regions_run.count("weighted") == 10


def test_a_small_function_runs_as_rows(regions_run):
    def bend(v):
        return v * math.sin(v) + 1.0

    def f(x):
        total = 0.0
        for k in dynamically(range(5)):
            total += bend(x[k])
        return total

    check(f)
    assert "bend" not in regions_run


def first_passage(x, limit):
    (level,) = dynamically([x[0]])
    for i in range(400):
        for j in range(2):
            level += 0.01 * math.sin(level + x[j]) ** 2
            if level > limit:
                return {"level": level * (i + j), "step": str(i)}
        if i > 300:
            return {"level": level * level}
    return None


@pytest.mark.parametrize("limit", [1.2, 99.0])
def test_a_loop_that_returns_is_a_region_with_side_exits(regions_run, limit):
    def f(x):
        return first_passage(x, limit)["level"]

    check(f)
    assert 0 < sum(name.startswith("first_passage_line") for name in regions_run) < 10


@pytest.mark.parametrize("shift", [5.0, 0.5])
def test_a_loop_with_a_handler_is_a_region_until_that_is_needed(regions_run, shift):
    def f(x):
        (total,) = dynamically([x[0]])
        for i in range(20):
            try:
                total += math.log(x[i % 5] + shift)
            except ValueError:
                total *= x[1]
        return total

    check(f)
    assert any("_line_" in name for name in regions_run) == (shift == 5.0)


def test_the_second_call_compiles_the_last_region(monkeypatch):
    def f(x):
        u = x
        for k in dynamically(range(12)):
            u = np.sin(u) * x + u * u * 0.1
            if k % 4 == 0:
                u = np.cos(u) * x - u * u * 0.1
        return np.sum(u)

    gradient(f, X), gradient(f, X)
    monkeypatch.setattr(regions._Candidates, "compile", lambda *_: pytest.fail("it compiles"))
    for _ in range(15):
        gradient(f, X)


@pytest.mark.parametrize("limit", [9.0, 0.75])
def test_a_loop_whose_exception_may_be_caught_is_a_region_until_it_raises(regions_run, limit):
    def f(x):
        (total,), count = dynamically([x[0]]), 0
        try:
            for count in range(20):
                total += 0.01 * math.sin(total * x[count % 5]) ** 2
                if total > limit:
                    raise OverflowError(total)
        except OverflowError as error:
            return error.args[0] * total * count
        finally:
            untyped(total)
        return total * count

    check(f)
    assert any("_line_" in name for name in regions_run) == (limit == 9.0)


@pytest.mark.parametrize("is_varied", [False, True])
def test_text_from_a_region_counts_only_if_it_is_made_of_a_variable(regions_run, is_varied):
    notes = {"label": ""}

    def f(x):
        level, shown = dynamically([x[0], x[1] if is_varied else X[1]])
        for k in range(50):
            level = level * 1.01
            notes["label"] = str(shown * k)
        return level * float(notes["label"])

    if is_varied:
        with pytest.raises(CompileError, match="a float is read from text"):
            gradient(f, X)
    else:
        check(f)
    assert any("_line_" in name for name in regions_run)


def test_a_loop_over_a_range_too_long_for_len():
    def f(x):
        total = x[0]
        for k in range(10**20):
            total = untyped(total * x[k])
            if k == 4:
                break
        return total

    check(f)


def until_caught(x):
    total, k = untyped(0.0), 0
    try:
        while True:
            total, k = total + x[k] * x[k], k + 1
    except IndexError:
        return total * k


def until_suppressed(x):
    total, k, squares = untyped(0.0), 0, np.zeros(5)
    with contextlib.suppress(IndexError):
        while True:
            squares[k] = x[k] * total
            total, k = total + x[k], k + 1
    return total * np.sum(squares)


def until_cleaned_up(x):
    def add_up(totals):
        total, k = untyped(0.0), 0
        try:
            while True:
                total, k = total + x[k] * x[k], k + 1
        finally:
            totals.append(total)

    with contextlib.suppress(IndexError):
        add_up(totals := [])
    return totals[0]


def until_read_by_a_closure(x):
    def add_up(readers):
        total, k = untyped(0.0), 0
        readers.append(lambda: total)
        while True:
            total, k = total + x[k] * x[k], k + 1

    with contextlib.suppress(IndexError):
        add_up(readers := [])
    return readers[0]()


@pytest.mark.parametrize(
    "f", [until_caught, until_suppressed, until_cleaned_up, until_read_by_a_closure]
)
def test_a_loop_that_always_raises_leaves_its_variables_as_python_does(f):
    check(f)
