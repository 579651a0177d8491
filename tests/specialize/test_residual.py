"""Lines with no typed form, which typed code leaves as Python."""

import collections
import contextlib
import csv
import datetime
import decimal
import functools
import io
import itertools
import logging
import os
import re
import sys
import types
import warnings
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import tqdm
from scipy.sparse.linalg import LinearOperator
from typed_checks import V, X, check_typed, slope_of

import adcompiler as ad

SETTINGS = types.MappingProxyType({"gain": "0.75", "order": "bca"})
TABLE = pd.DataFrame({"a": [0.5, 0.7, 0.9], "b": [1, 2, 3], "c": [2.0, 1.0, 4.0]}, index=[*"lmh"])
START = datetime.date(2024, 1, 1)
LONG = {f"k{k}": 1.0 + k for k in range(100)}
Quote = collections.namedtuple("Quote", "day price")
QUOTES = [Quote(START + datetime.timedelta(k), 1.0 + k) for k in range(70)]


@dataclass
class Loan:
    days: list
    rate: float = 0.1

    def value(self, x):
        return sum(self.rate * np.exp(-x[0] * (day - START).days / 365) for day in self.days)


class Share:
    __slots__ = ("count",)

    def __init__(self, count):
        self.count = count

    @property
    def weight(self):
        return self.count / 10

    def value(self, x):
        return self.weight * x[1] ** 2


BOOK = [Share(k) if k % 3 else Loan([q.day for q in QUOTES[: k + 1]]) for k in range(9)]


def version(x):
    return np.sum(x**2) if sys.version_info >= (3, 8) else "old"


def environment(x):
    return np.sum(x**2) * (0.5 if os.environ.get("NO_SUCH_SWITCH") else float(SETTINGS["gain"]))


def exact_numbers(x):
    return x[0] * x[1] * float(Fraction(3, 4) + 1) * float(decimal.Decimal("0.25") * 3)


def pattern(x):
    return sum(len(word) * x[0] ** 2 for word in re.findall(r"\w+", "one or more"))


def matches(x):
    return sum(found.start() * x[0] ** 2 for found in re.finditer("o", "one or more"))


def calendar(x):
    total = 0.0
    for t in range(30):
        if (START + datetime.timedelta(t)).weekday() < 5:
            total += np.sin(t * x[0])
    return total


def day_by_day(x):
    day, total = START, 0.0
    while day.month == 1:
        day += datetime.timedelta(3)
        total += np.sin(day.day * x[0])
    return total


def itertuples(x):
    return sum(row.a * x[0] ** row.b for row in TABLE.itertuples())


class Settings(dict):
    __getattr__ = dict.__getitem__


class Delegating:
    def __init__(self, inner):
        self.inner = inner

    def __getattr__(self, name):
        return getattr(self.inner, name)


OPTIONS = Settings(steps=3, gain=0.5)


def attribute_hooks(x):
    loan = Delegating(Loan([], x[0]))
    return sum(loan.rate**k * OPTIONS["gain"] for k in range(OPTIONS.steps))


def ignored_warnings(x):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return np.sum(np.exp(x)) * len(np.log(x))


def cell(x):
    return x[0] * x[1] * TABLE.at["m", "a"]


def columns(x):
    return np.sum((x[0] * TABLE["a"].to_numpy() + x[1] * TABLE.b.values - np.asarray(TABLE.c)) ** 2)


def grouped(x):
    return np.sum(x[0] ** 2 * TABLE.groupby("b").sum().sort_values("c")["a"].to_numpy())


def rows_of_a_table(x):
    return sum(row["a"] * x[0] ** row["c"] for _, row in TABLE.iterrows())


def named_by_columns(x):
    named = dict(zip(TABLE.columns, x[:3], strict=True))
    return named["a"] * named["c"] ** 2


def long_dict(x):
    return sum(len(key) * value * x[0] ** 2 for key, value in LONG.items()) + LONG["k7"] * x[1]


def named_tuples(x):
    return sum((price - x[0] * day.month) ** 2 for day, price in QUOTES) + QUOTES[3].price * x[1]


def several_classes(x):
    return sum(trade.value(x) for trade in BOOK)


def class_asked_for(x):
    return sum(trade.rate * x[0] ** 2 for trade in BOOK if isinstance(trade, Loan))


def uninitialized(x):
    total = 0.0
    for k in range(3):
        y = np.ndarray(2)
        y[0], y[1] = x[k], x[k] ** 2
        total += y[0] * y[1]
    return total


def arm_with_no_type(x):
    if x[0] > 100:
        warnings.warn("large", stacklevel=1)
        return {"left": object()}
    return x[0] * x[1]


def pairs_of_days(x):
    days = [quote.day for quote in QUOTES if quote.price < 9]
    return sum((b - a).days * np.sin(b.day * x[0]) for a, b in list(itertools.pairwise(days)))


def import_of_a_new_module(x):
    import colorsys

    return colorsys.ONE_THIRD * x[0] ** 2


def silent_log(x):
    total = 0.0
    for t in range(9):
        logging.getLogger("quiet").debug("at %d: %f", t, total)
        total += (START + datetime.timedelta(t)).day * x[0] ** 2
    return total


def series(x):
    residuals = TABLE["c"] - x[0] * np.exp(x[1] * TABLE.a) - (TABLE.b > 1) * x[2] / TABLE["b"]
    return np.sum(residuals**2) + abs(residuals).mean() + np.dot(TABLE.a, x[:3])


def texts_as_keys(x):
    names = sorted({quote.day.strftime("%a") for quote in QUOTES[:5]})
    by_name = dict(zip(names, x, strict=True))
    return sum(by_name.get(quote.day.strftime("%a"), x[0]) ** 2 * quote.price for quote in QUOTES)


def neighbours(text):
    found = collections.defaultdict(list)
    for line in text.split(","):
        a, b = map(int, re.findall(r"\d", line))
        found[a].append(b)
    return sorted((a, b) for a in found for b in set(found[a]))


def pure_helper(x):
    return sum((x[a] - x[b]) ** 4 for a, b in neighbours("0-1, 0-3, 2-4, 0-1"))


@functools.lru_cache
def schedule(count):
    return [START + datetime.timedelta(30 * k) for k in range(count)]


def cached_helper(x):
    return sum(np.sin(day.day * x[0]) for count in range(3) for day in schedule(count))


def parsed_table(x):
    rows = csv.DictReader(io.StringIO("t,y\n1,0.5\n2,0.25"))
    return sum((np.exp(-x[0] * int(row["t"])) - float(row["y"])) ** 2 for row in rows)


def progress_bar(x):
    total = 0.0
    for k in (bar := tqdm.trange(5, disable=True)):
        total += x[k] ** 2
        bar.set_postfix(total=total)
    return total


def new_shape(x):
    y = other = np.concatenate([x, x[:1]])
    y.shape = 2, 3
    return np.sum(other[1] ** 2)


@contextlib.contextmanager
def doubled(box):
    box.scale *= 2
    try:
        yield box.scale
    finally:
        box.scale *= 3


def generator_as_manager(x):
    box = types.SimpleNamespace(scale=x[0])
    with doubled(box) as scale:
        inside = scale * x[1]
    return inside * box.scale


@pytest.mark.parametrize(
    "f",
    [
        *(series, texts_as_keys, pure_helper, cached_helper, parsed_table, progress_bar),
        *(new_shape, generator_as_manager, day_by_day, itertuples, attribute_hooks),
        ignored_warnings,
        *(version, environment, exact_numbers, pattern, matches, calendar, cell, columns, grouped),
        *(rows_of_a_table, named_by_columns, long_dict, named_tuples, several_classes),
        *(class_asked_for, uninitialized, arm_with_no_type, pairs_of_days, import_of_a_new_module),
        silent_log,
    ],
)
def test_typed_and_right(f):
    check_typed(f)


def test_a_fixed_line_runs_once_and_is_never_stale():
    table = TABLE.copy()

    def f(x):
        return sum(table.at["m", "a"] * x[k] for k in range(len(x)))

    gradient = ad.grad(f)
    source = gradient.source(X)
    assert source.index(".at", source.index("def f_grad")) < source.index("    for ")
    assert gradient(X)[0] == 0.7
    table.loc["m", "a"] = 2.0
    assert gradient(X)[0] == 2.0


def test_a_guess_that_fails_late_is_corrected(caplog):
    amounts = dict.fromkeys(range(200), 1.5)

    def f(x):
        return sum(x * amounts[k] for k in range(200))

    gradient = ad.grad(f)
    assert gradient(2.0) == 300.0
    amounts[150] = 3
    with caplog.at_level(logging.INFO, "adcompiler"):
        assert [gradient(2.0), gradient(2.0)] == [301.5, 301.5]
    assert len(caplog.messages) == 1
    assert gradient.explain(2.0).dynamic == []


def test_an_arm_that_was_left_out_has_its_effect_once(capsys):
    def f(x):
        if x > 1:
            print("large")
        return x * x * (START + datetime.timedelta(int(len(str(START))))).day

    gradient = ad.grad(f)
    assert [gradient(0.5), gradient(2.0), gradient(2.0)] == [11.0, 44.0, 44.0]
    assert capsys.readouterr().out == "large\n" * 2


def test_an_effect_is_not_repeated_for_a_guess(capsys):
    amounts = dict.fromkeys(range(100), 1.0)

    def f(x):
        total = 0.0
        for k in range(100):
            print(k)
            total += x * amounts[k]
        return total

    gradient = ad.grad(f)
    gradient(1.0)
    amounts[90] = np.float32(2)
    capsys.readouterr()
    assert gradient(1.0) == 101.0
    assert capsys.readouterr().out.split() == [str(k) for k in range(100)]


@pytest.mark.parametrize("prints", [False, True])
def test_reading_ahead_raises_nothing_new(prints, capsys):
    limits = {**LONG, "cap": 2.0}

    def f(x):
        if prints:
            print("once")
        return x * limits["cap"] if x > 1 else x * x

    gradient = ad.grad(f)
    assert gradient(3.0) == 2.0
    del limits["cap"]
    assert gradient(0.5) == 1.0
    with pytest.raises(KeyError):
        gradient(3.0)
    assert capsys.readouterr().out == "once\n" * 3 * prints


def through_an_operand(x):
    return pd.Series(x).to_numpy() @ x


def through_a_later_write(x):
    y = np.zeros(3)
    held = pd.Series(y, copy=False)
    y[0] = x[0] ** 2
    return held.to_numpy()[0] + x[1]


def through_a_written_column(x):
    holder = types.MappingProxyType({"y": SHARED})
    holder["y"][0] = x[0] ** 2
    return SHARED[0] * x[1]


def through_an_array_from_outside(x):
    SHARED[0] = x[0] ** 2
    return VIEWS["y"][0] * x[1]


def through_an_attribute(x):
    LOANS[5].rate = x[0] ** 2
    return sum(loan.rate for loan in LOANS) * x[1]


def through_another_name(x):
    FIFTH.rate = x[0] ** 2
    return sum(loan.rate for loan in LOANS) * x[1]


def through_a_callback(x):
    SHARED[0] = x[0] ** 2
    return OPERATORS["scale"].dot(np.ones(1))[0] * x[1]


def through_a_bound_method(x):
    SHARED[0] = x[0] ** 2
    return read_shared(0) * x[1] * START.day


SHARED = np.zeros(2)
read_shared = SHARED.__getitem__
OPERATORS = types.MappingProxyType({"scale": LinearOperator((1, 1), lambda v: SHARED[0] * v)})
VIEWS = types.MappingProxyType({"y": SHARED[:1]})
LOANS = [Loan([]) for _ in range(70)]
FIFTH = LOANS[5]


@pytest.mark.parametrize(
    "f",
    [
        *(through_an_operand, through_a_later_write, through_a_written_column),
        *(through_an_array_from_outside, through_an_attribute, through_another_name),
        *(through_a_callback, through_a_bound_method),
    ],
)
def test_no_derivative_is_lost(f):
    assert ad.grad(f)(X) @ V == pytest.approx(slope_of(f), rel=1e-6)


@pytest.mark.parametrize(
    "f",
    [
        lambda x: float(Fraction(x)) * x,
        lambda x: float(decimal.Decimal(str(x))) * x,
        lambda x: float(re.sub(" ", "", f" {x}")) * x,
        lambda x: float(Fraction(int(x * 2**52), 2**52)) * x,
    ],
)
def test_a_passage_through_objects_is_refused(f):
    with pytest.raises(ad.CompileError):
        ad.grad(f)(1.5)


def test_an_inner_derivative_is_not_lost():
    def f(x):
        return x * ad.grad(lambda y: pd.Series([y * y]).to_numpy()[0])(2.0)

    assert ad.grad(f)(1.0) == 4.0


def test_a_pullback_keeps_what_it_read():
    data = np.array([1.0, 2.0, 3.0])
    holder = types.MappingProxyType({"data": data})
    _, pullback = ad.vjp(lambda x: x * holder["data"], np.ones(3))
    data[:] = 0
    np.testing.assert_array_equal(pullback(np.ones(3))[0], [1.0, 2.0, 3.0])


def test_an_object_that_changes_is_advanced_once():
    queue, numbers = collections.deque(range(100)), iter(range(100))
    gradient = ad.grad(lambda x: x * (queue.popleft() + next(numbers) + START.day))
    assert [gradient(1.0) for _ in range(3)] == [1.0, 3.0, 5.0]


def test_changes_to_memory_are_undone_when_a_guess_fails():
    amounts = dict.fromkeys(range(100), 1.0)

    def f(x, state, counts, seen, rng):
        state.calls += 1
        counts += 1
        seen.append(1)
        return rng.random() + sum(x * amounts[k] for k in range(100))

    given = types.SimpleNamespace(calls=0), np.zeros(2), [0], np.random.default_rng(0)
    derivative, draws = ad.value_and_grad(f), np.random.default_rng(0).random(2)
    assert derivative(1.0, *given) == (100 + draws[0], 100)
    assert derivative.explain(1.0, *given).dynamic == []
    amounts[90] = Fraction(2)
    assert derivative(1.0, *given) == (101 + draws[1], 101)
    assert (given[0].calls, [*given[1]], given[2]) == (2, [2, 2], [0, 1, 1])


def test_a_series_keeps_its_labels_and_skips_what_is_missing():
    gradient = ad.grad(lambda x, a, b: np.sum(x * a * b))
    a = pd.Series([1.0, 2.0])
    assert gradient(1.0, a, pd.Series([3.0, 4.0])) == 11
    assert gradient(1.0, a, pd.Series([3.0, 4.0], index=[1, 0])) == 10
    assert gradient(1.0, a, pd.Series([3.0, np.nan])) == 3


def test_missing_numbers_of_a_series_are_skipped_in_typed_code():
    load = pd.Series([1.0, np.nan, 2.0, 4.0])
    check_typed(lambda x: ((x[:4] - load) ** 2).mean() + np.sum(np.exp(x[0] * load)))


def test_a_progress_bar_is_drawn_once(capsys):
    def f(x):
        return sum(x * k for k in tqdm.tqdm([1.0, 2.0], bar_format="[{n}]", mininterval=0))

    f(1.0)
    plain = capsys.readouterr().err
    assert ad.grad(f)(1.0) == 3
    assert capsys.readouterr().err == plain != ""


NOTES = {"calls": [], "gain": np.ones(1)}


def appends(text):
    NOTES["calls"].append(text)
    return len(set(text))


def appends_by_another_name(text):
    calls = list(NOTES.values())
    calls[0].append(text)
    return len(set(text))


def appends_through_its_own(text):
    own = []
    own.append(NOTES["calls"])
    own[0] += [text]
    return len(set(text))


def hands_over(text):
    return sum(map(appends, [text]))


@pytest.mark.parametrize(
    "helper", [appends, appends_by_another_name, appends_through_its_own, hands_over]
)
def test_a_helper_with_an_effect_runs_as_often_as_it_is_called(helper):
    NOTES["calls"].clear()
    assert ad.grad(lambda x: START.day * sum(x * helper("ab") for _ in range(20)))(1.0) == 40
    assert NOTES["calls"] == ["ab"] * 20


def test_a_pure_helper_does_not_hide_a_stored_value():
    def gain():
        return NOTES["gain"][0] * len({START})

    def f(x):
        NOTES["gain"][0] = x * x
        return gain()

    assert ad.grad(f)(3.0) == 6


def test_a_cached_property_is_filled_as_by_a_plain_call():
    class Swap:
        def __init__(self, count):
            self.count = count

        @functools.cached_property
        def days(self):
            return schedule(self.count)

    gradient = ad.grad(lambda x, book: sum(x * len(swap.days) for swap in book))
    book = [Swap(count) for count in range(9)]
    assert [gradient(1.0, book), gradient(1.0, book)] == [36, 36]
    assert gradient.explain(1.0, book).dynamic == []
    assert vars(book[3])["days"] is schedule(3)
