"""Lists of objects and of lists, dicts, queues and copies stay on the typed route."""

import copy
from collections import deque, namedtuple
from dataclasses import dataclass

import numpy as np
import pytest
from typed_checks import V, X, check_typed, slope_of

import adcompiler as ad

PROGRAMS = []


def typed(f):
    PROGRAMS.append(f)
    return f


class Material:
    modulus = 2.5


STEEL = Material()
Point = namedtuple("Point", "x y")


@dataclass
class Bar:
    ends: tuple
    area: float
    material: Material

    def energy(self):
        return self.material.modulus * self.area * (self.ends[1].y - self.ends[0].x) ** 2


@typed
def list_of_objects(x):
    bars = [
        Bar((Point(x[k], 0.0), Point(1.0, x[k - 1])), np.exp(x[k]), STEEL) for k in range(len(x))
    ]
    return sum(bar.energy() for bar in bars[1:]) * bars[-1].area


@typed
def history_of_dicts(x):
    history = [{"t": 0, "u": x}]
    for _ in x:
        last = history[-1]
        history.append({"t": last["t"] + 0.5, "u": np.sin(last["u"]) + last["t"]})
    return sum(np.sum(entry["u"] ** 2) for entry in history)


@typed
def table_of_lists(x):
    n = len(x)
    table = [[0] * (n + 1) for _ in range(n + 1)]
    for i in range(n):
        for j in range(n):
            table[i + 1][j + 1] = np.tanh(table[i][j + 1] + table[i + 1][j]) + x[i] * x[j]
    return table[n][n] + np.sum(np.array(table) ** 2)


@typed
def rows_that_are_one_list(x):
    rows = [[0.0] * len(x)] * len(x)
    for k in range(len(x)):
        rows[k][k] += x[k] ** 2
    return sum(rows[0]) ** 2


@typed
def buckets(x):
    found = [[] for _ in range(len(x) // 2)]
    for k, value in enumerate(x):
        found[k % len(found)].append(value)
    return sum(sum(bucket) ** 2 for bucket in found)


@typed
def list_methods(x):
    items = [v * v for v in x]
    items.insert(1, items.pop(0) * x[1])
    del items[-2]
    items.reverse()
    items += items
    total = sum(k * v for k, v in enumerate(items[::3])) + items[::-1][0]
    items.clear()
    return total + len(items)


@typed
def list_plus_array_is_an_array(x):
    items = [1.0] * len(x)
    items += x
    return np.sum(items**3)


@typed
def concatenated_list(x):
    pieces = []
    for k in range(1, len(x)):
        pieces.append(np.outer(x[:2], np.sin(x[:k])))
    return np.sum(np.cumsum(np.concatenate(pieces, axis=-1)) ** 2)


@typed
def dict_methods(x):
    params = {"a": x[0], "b": x[1]} | {"c": x[2]}
    view = params.items()
    for key, value in view:
        params[key] = value * value
    params.setdefault("d", params.pop("a") * x[3])
    del params["b"]
    return sum(len(view) * v**2 for k, v in view if k in {"c", "d"})


@typed
def delay_line(x):
    pipe, window, total = deque([0.0] * (len(x) // 2)), deque(maxlen=3), 0.0
    for value in x:
        pipe.append(value**2)
        window.append(pipe.popleft() + value)
        total += np.array(window).mean() * window[0] + sum(window) * window[-1]
    window.appendleft(total)
    return window.pop() * total


@typed
def copies(x):
    state = {"u": np.sin(x), "bar": Bar((Point(x[0], 0.0), Point(0.0, x[1])), x[2], Material())}
    state["same"] = state["u"]
    deep, shallow = copy.deepcopy(state), copy.copy(state)
    deep["u"] *= x
    deep["bar"].area = x[3]
    shallow["u"] += x
    return deep["same"] @ state["u"] + deep["bar"].energy() * state["bar"].energy()


@pytest.mark.parametrize("f", PROGRAMS)
def test_typed_and_right(f):
    check_typed(f)


def written_after_it_is_listed(x):
    bars = []
    for value in x:
        bar = Bar((Point(value, 0.0), Point(0.0, 1.0)), 1.0, STEEL)
        bars.append(bar)
        bar.area = value**2
    return sum(bar.energy() for bar in bars)


def written_through_the_list(x):
    bars = [Bar((Point(value, 0.0), Point(0.0, 1.0)), 1.0, STEEL) for value in x]
    for k in range(len(bars)):
        bars[k].area *= x[k - 1]
    return sum(bar.energy() for bar in bars)


def asks_for_the_class(x):
    return np.sum(x**2) * isinstance(deque(x), deque) * hasattr(deque(x), "rotate")


@pytest.mark.parametrize(
    "f", [written_after_it_is_listed, written_through_the_list, asks_for_the_class]
)
def test_what_rows_and_polyfills_would_get_wrong(f):
    value, gradient = ad.value_and_grad(f)(X)
    assert value == pytest.approx(f(X))
    assert gradient @ V == pytest.approx(slope_of(f))


def test_objects_leave_as_themselves():
    def f(x):
        return x[0], ([Point(v, v) for v in x], deque(x))

    points, queue = ad.grad(f, has_aux=True)(X)[1]
    assert (points, queue) == f(X)[1]
    assert type(points[0]) is Point


CALLS = 0


def test_a_global_counter_is_typed():
    def f(x):
        global CALLS
        for _ in x:
            CALLS += 1
        return CALLS * x[0]

    derivative = ad.grad(f)
    assert derivative.explain(X).dynamic == []
    assert [derivative(X)[0], derivative(X)[0], CALLS] == [5, 10, 10]
