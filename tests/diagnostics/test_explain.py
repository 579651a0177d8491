"""``explain``. A comment on a line of a program names the lists that the line must be in."""

import collections
import ctypes
import ctypes.util
import functools
import heapq
import inspect
import re
import threading
import zlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pytest

import adcompiler as ad

libm = ctypes.CDLL(ctypes.util.find_library("m"))
libm.cbrt.restype, libm.cbrt.argtypes = ctypes.c_double, [ctypes.c_double]
foreign = libm.cbrt
X = np.array([0.5, 1.5, 2.5])
PROGRAMS = []


def program(*args, helpers=()):
    def register(function):
        PROGRAMS.append(pytest.param(function, args or (X,), helpers, id=function.__name__))
        return function

    return register


def marked(status, *functions):
    lines = []
    for text, first in map(inspect.getsourcelines, functions):
        lines += [k for k, line in enumerate(text, first) if re.search(f"# .*{status}", line)]
    return sorted(lines)


@program()
def clean(x):
    total = 0.0
    for i in range(len(x)):
        total += np.sin(x[i])
    return total


@program()
def untaken_at_run_time(x):
    if x[0] > 100.0:
        return foreign(x[0])  # refused
    return np.sum(x)


@program(X, True)
def untaken_when_compiling(x, exact):
    y = foreign(x[1]) if not exact else x[1]  # refused
    if exact:
        return np.sum(x) * y
    try:
        return foreign(x[0])  # refused
    finally:
        id(None)  # This has no typed form.


def rooted(v):
    w = v * 2.0
    return foreign(w)  # refused


@program(helpers=[rooted])
def in_a_helper(x):
    y = rooted(x[0])
    z = np.cos(x[1])
    return libm.cbrt(y) + z  # refused


@program(X, 2.0)
def constants_are_not_refused(x, scale):
    a = foreign(scale)  # dynamic
    b = np.sum(x)
    c = foreign(float(len(x)))  # dynamic
    return a * b * c


@program()
def several_dynamic_lines(x):
    y = np.sin(x)
    with np.errstate(all="raise"):  # dynamic
        y = y / x
    z = y * 2.0
    try:  # dynamic
        z = z + 1.0
    except ValueError:
        z = z + foreign(z[0])  # refused
    finally:
        id(None)  # dynamic
    sizes = {len(x), 2}  # dynamic
    return np.sum(z) * len(sizes)


@program()
def through_untyped_values(x):
    ordered = heapq.nsmallest(2, x)  # dynamic
    count = len(ordered)
    foreign(count)
    total = 0.0
    for value in ordered:
        total += value
    squares = [foreign(v) for v in ordered]  # refused
    return foreign(total) + sum(squares)  # refused


@program()
def through_untyped_stores(x):
    table, out = {}, np.zeros(2)
    table[int(x[0])] = x[1]  # dynamic
    out[0] = table[0]
    return foreign(out[0])  # refused


@program()
def through_a_join(x):
    last = None
    for value in x:
        last = value * 2.0
    return foreign(last)  # refused


def halves(v):
    for item in v:
        yield foreign(item)  # refused


@program(helpers=[halves])
def generators_and_callbacks(x):
    first = sum(halves(x))

    def combine(a, b):
        return a + foreign(b)  # refused

    return first + functools.reduce(combine, x)


@program()
def loops_that_need_unrolling_are_fine(x):
    steps = (np.sin, np.cos)
    for k in range(2):
        x = steps[k](x)
    return np.sum(x) * zlib.crc32(b"salt")  # dynamic


@program()
def text_as_code(x):
    return eval("x.sum()")  # refused


@program()
def pure_functions_without_a_rule(x):
    if x[0] < 0.0:
        return np.sum(np.kaiser(3, x[0]))  # refused
    return np.sum(x) * (np.kaiser(3, x[0])[0] > 0.0) + np.kaiser(3, 1.0 * len(x))[0]


@ad.non_differentiable
def measured(v):
    return foreign(float(v))


def ruled(v):
    return np.cbrt(v)


ad.vjp_rule(ruled)(lambda v: (ruled(v), lambda d: (d * ruled(v) / (3.0 * v),)))


@program()
def rules_and_markers_are_not_refused(x):
    lowest = heapq.nsmallest(2, x)[0]  # dynamic
    with ad.ignore():
        scale = foreign(lowest)
    total = foreign(scale) + foreign(ad.stop_gradient(lowest)) + foreign(measured(lowest))
    total += ruled(x[0])
    return total * foreign(ruled(lowest))  # refused


@dataclass
class Model:
    weights: np.ndarray
    size: int

    def loss(self, data):
        first = foreign(data[0])  # dynamic
        return first * foreign(self.weights[0])  # refused


program(Model(X, 3), X)(Model.loss)


def depth(x, n):
    return x[0] if n <= 0 else depth(x * 2.0, n - 1)


program(X, 30)(depth)


@pytest.mark.parametrize(("function", "args", "helpers"), PROGRAMS)
def test_exactly_the_marked_lines_are_listed(function, args, helpers):
    report = ad.grad(function).explain(*args)
    for status in "refused", "dynamic":
        lines = [entry.line for entry in getattr(report, status)]
        assert lines == marked(status, function, *helpers), report
    assert report.interpreted == []
    assert {entry.file for _, entry in report.rows()} <= {__file__}


def test_what_is_listed_as_refused_is_refused():
    for function in in_a_helper, through_untyped_values, through_untyped_stores, text_as_code:
        lines = [entry.line for entry in ad.grad(function).explain(X).refused]
        with pytest.raises(ad.CompileError) as caught:
            ad.grad(function)(X)
        assert caught.value.origin.position.line in lines


def test_only_the_chosen_arguments_count():
    report = ad.grad(Model.loss, argnames="data").explain(Model(X, 3), data=X)
    assert [entry.line for entry in report.refused] == marked("dynamic", Model.loss)


def test_the_function_is_not_run(capsys):
    calls, x = [], X.copy()

    def noisy(x):
        print("running")
        calls.append("called")
        x[0] = 7.0
        return np.sum(x)

    assert ad.grad(noisy).explain(x).refused == []
    assert (calls, x[0], capsys.readouterr().out) == ([], X[0], "")


def test_the_report_is_a_table_with_whole_locations():
    report = ad.grad(several_dynamic_lines).explain(X)
    summary, _, header, _, *rows = str(report).splitlines()
    assert summary == "several_dynamic_lines on numpy: 1 refused, 4 dynamic"
    for row, (status, entry) in zip(rows, report.rows(), strict=True):
        assert row.startswith(status) and row[header.index("Reason") :] == entry.reason
        assert f"{__file__}:{entry.line}" in row and str(entry).startswith(entry.location)
    assert "cbrt" in report.refused[0].reason


def test_what_belongs_to_the_whole_call_is_put_at_the_definition():
    def shift(x, y):
        x[0] = y[1]
        return np.sum(x * y)

    (entry,) = ad.grad(shift).explain(X, X[::-1]).dynamic
    assert entry.line == shift.__code__.co_firstlineno and "two names" in entry.reason


def logged(x):
    total = 0.0
    for i in range(len(x)):  # interpreted
        total += x[i] * x[i]
        print(total)  # interpreted
    for i in range(len(x)):
        total += np.sin(x[i])
    return total * np.random.rand()  # interpreted


def test_lines_that_stay_in_python_on_numba():
    pytest.importorskip("numba")
    assert ad.grad(clean, target="numba").explain(X).interpreted == []
    report = ad.grad(logged, target="numba").explain(X)
    assert [entry.line for entry in report.interpreted] == marked("interpreted", logged), report
    assert "print" in report.interpreted[1].reason
    report = ad.grad(several_dynamic_lines, target="numba").explain(X)
    assert report.interpreted == report.dynamic != []


@functools.cache
def cached_square(v):
    return v * v


def hazards(x):
    table, seen = collections.defaultdict(float), set()
    table[x[0]] += 1.0
    table[int(x[0])] += x[1]
    seen.add((1, x[1]))  # refused
    seen.add(2.5)
    with ThreadPoolExecutor() as pool:
        pool.submit(np.sin, 1.0)
        pool.submit(np.sin, x)  # refused
    threading.Thread(target=lambda: x * x)  # refused
    threading.Thread(target=print)

    class Local:
        def scaled(self, v):
            return v * x[0]

    return cached_square(x[0]) * Local().scaled(2.0)


def test_keys_and_threads_are_foreseen():
    lines, first = inspect.getsourcelines(hazards)
    expected = [first + k for k, text in enumerate(lines) if text.endswith("# refused\n")]
    assert [entry.line for entry in ad.grad(hazards).explain(np.ones(2)).refused] == expected
