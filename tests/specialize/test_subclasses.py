"""Subclasses of dict are typed from their own source, over a hidden plain dict."""

import copy
import operator
from collections import Counter, OrderedDict, defaultdict, deque

import numpy as np
import pytest
from typed_checks import check_right, check_typed

import adcompiler as ad


class Settings(dict):
    __getattr__ = dict.__getitem__
    __setattr__ = dict.__setitem__


class Composition(dict):
    def __missing__(self, key):
        return 0.0

    def __add__(self, other):
        return Composition({k: self[k] + other[k] for k in (*self, *other)})

    def total(self):
        return sum(self.values())


class Doubling(dict):
    def __init__(self, scale, **items):
        super().__init__(**items)
        self.scale = scale

    def __getitem__(self, key):
        return self.scale * super().__getitem__(key)

    def __setitem__(self, key, value):
        dict.__setitem__(self, key, value * value)


class Squaring(OrderedDict):
    def __setitem__(self, key, value):
        super().__setitem__(key, value * value)


def product(a, b):
    return a * np.sin(b)


def reads_items_as_attributes(x):
    settings = Settings(a=x[0])
    settings.b = x[1] * x[2]
    return product(**settings) * settings.a + settings["b"]


def adds_compositions(x):
    feed, held = Composition(water=x[0], salt=x[1]), Composition(water=1.0, salt=0.0, sand=0.0)
    for value in x:
        held = held + feed + Composition(sand=value * held["salt"])
    return held.total() * held["sand"] + held["oil"]


def overrides_only_what_python_would_call(x):
    table = Doubling(x[4], a=x[0])
    table["b"] = x[1]
    table.update(c=x[2])
    table.setdefault("d", x[3])
    plain = dict(table)
    return table["a"] * table["b"] + table.get("c") * plain["d"] + sum(table.values())


def adds_counters(x):
    first, second = Counter(a=x[0]), Counter()
    second["a"] += x[2]
    second["b"] += x[3]
    first.update(second)
    first.subtract({"b": x[4]})
    return first.total() * first["b"] + first["c"]


def reorders(x):
    recent = OrderedDict(a=x[0], b=x[1], c=x[2])
    recent.move_to_end("a")
    del recent["b"]
    total = 0.0
    for value in recent.values():
        total = total * value + value
    return total * isinstance(recent, OrderedDict)


def nests_defaults(x):
    sums = defaultdict(lambda: defaultdict(float))
    sums["a"]["b"] += x[0] * x[1]
    sums["a"]["b"] *= x[2]
    return sums["a"]["b"] + sums["c"]["d"] + len(sums) * x[3]


@pytest.mark.parametrize(
    "f",
    [
        reads_items_as_attributes,
        adds_compositions,
        overrides_only_what_python_would_call,
        adds_counters,
        reorders,
        nests_defaults,
    ],
)
def test_it_is_typed(f):
    check_typed(f)


def copies(x):
    first = Composition(a=x[0])
    second, third = copy.copy(first), first.copy()
    second["a"] *= x[1]
    third["a"] *= x[2]
    return first["a"] * second["a"] * third["a"]


def stores_through_an_ordered_override(x):
    table = Squaring(a=x[0])
    table.update(b=x[1])
    return table["a"] * table.setdefault("c", x[2]) * table["b"] * table["c"]


def drops_what_is_not_positive(x):
    return (Counter(a=x[0], b=x[1]) + Counter(a=x[2], c=x[3])).total() ** 2


def lists_its_attributes(x):
    return sum(vars(Doubling(x[0], a=x[1])).values()) ** 2


@pytest.mark.parametrize(
    "f",
    [copies, stores_through_an_ordered_override, drops_what_is_not_positive, lists_its_attributes],
)
def test_it_is_right(f):
    check_right(f)


@pytest.mark.parametrize("kind", [OrderedDict, Counter, Settings, Composition])
def test_an_argument_has_a_gradient_of_its_own_class(kind):
    def f(p):
        return p["a"] * np.sin(p["b"])

    gradient, point = ad.grad(f), kind(a=2.0, b=0.5)
    assert gradient.explain(point).dynamic == []
    found = gradient(point)
    assert type(found) is kind
    assert dict(found) == pytest.approx({"a": np.sin(0.5), "b": 2 * np.cos(0.5)})
    assert ad.jvp(f, (point,), (kind(a=1.0, b=0.0),))[1] == pytest.approx(np.sin(0.5))
    assert [*gradient(kind(b=0.5, c=1.0, a=2.0))] == ["b", "c", "a"]


def test_a_result_keeps_its_class():
    value, pullback = ad.vjp(lambda x: OrderedDict(a=x * x, b=3 * x), 2.0)
    assert type(value) is OrderedDict and value == {"a": 4.0, "b": 6.0}
    assert pullback(OrderedDict(a=1.0, b=1.0)) == (7.0,)


def test_a_store_into_an_argument_reaches_the_caller_once():
    def f(x, table):
        table["a"] = x
        table.scale = 3.0
        return table["a"]

    table = Doubling(2.0, a=1.0)
    assert ad.grad(f)(5.0, table) == 30.0
    assert (dict(table), table.scale) == ({"a": 25.0}, 3.0)


def test_a_default_is_added_to_the_callers_dict():
    table = defaultdict(lambda: 2.0, a=3.0)
    assert ad.grad(lambda x, table: x * table["a"] * table["b"])(1.0, table) == 6.0
    assert table == {"a": 3.0, "b": 2.0}


USES = {
    "setdefault": lambda d, x: d.setdefault("b", x) * d.setdefault("a", 1.0) * d["b"],
    "pop": lambda d, x: d.pop("a"),
    "popitem": lambda d, x: d.popitem()[1],
    "copy": lambda d, x: d.copy()["a"] * copy.copy(d)["a"],
    "or": lambda d, x: (d | {"b": x})["a"] * (d | {"b": x})["b"],
    "reflected or": lambda d, x: ({"b": x} | d)["a"] * ({"b": x} | d)["b"],
    "or in place": lambda d, x: operator.ior(d, {"b": x})["b"],
    "views": lambda d, x: sum(d.values()) + sum(v for _, v in d.items()) + d.get("a"),
    "conversion": lambda d, x: dict(d)["a"] * {**d}["a"] * OrderedDict(d)["a"],
    "source": lambda d, x: (OrderedDict(b=x) | d)["a"] * ({"b": x} | d)["a"],
}


@pytest.mark.parametrize("base", [dict, OrderedDict])
@pytest.mark.parametrize("use", USES.values(), ids=USES)
def test_an_override_is_followed_wherever_python_calls_it(base, use):
    class Warping(base):
        def __getitem__(self, key):
            return np.sin(super().__getitem__(key))

        def __setitem__(self, key, value):
            super().__setitem__(key, value * value)

    check_right(lambda x: use(Warping(a=x[0]), x[1]))


class SquaredDeque(deque):
    def __init__(self, items=(), maxlen=None):
        super().__init__([x * x for x in items], maxlen)


class SquaredDefaults(defaultdict):
    def __init__(self, factory=None, items=()):
        super().__init__(factory, {key: x * x for key, x in dict(items).items()})


class SquaredInOrder(OrderedDict):
    def __init__(self, items=()):
        super().__init__({key: x * x for key, x in dict(items).items()})


REBUILT = {
    "deque copy": lambda x: SquaredDeque([x]).copy()[0] * copy.copy(SquaredDeque([x], 3))[0],
    "deque sum": lambda x: sum(SquaredDeque([x]) + deque([x])),
    "deque product": lambda x: sum(SquaredDeque([x]) * 2) * sum(3 * SquaredDeque([x])),
    "default copy": lambda x: SquaredDefaults(None, {"a": x}).copy()["a"],
    "default union": lambda x: sum((SquaredDefaults(None, {"a": x}) | {"b": x}).values()),
    "default reflected": lambda x: sum(({"b": x} | SquaredDefaults(None, {"a": x})).values()),
    "ordered union": lambda x: sum((SquaredInOrder({"a": x}) | {"b": x}).values()),
    "ordered reflected": lambda x: sum(({"b": x} | SquaredInOrder({"a": x})).values()),
}


@pytest.mark.parametrize("use", REBUILT.values(), ids=REBUILT)
def test_a_constructor_is_followed_where_the_base_class_calls_it(use):
    check_right(lambda x: use(x[0]))


class Track(list):
    def length(self):
        return sum(abs(b - a) for a, b in zip(self, self[1:], strict=False))


class Amplifying(list):
    def __init__(self, items):
        super().__init__(items)
        self.gain = 2.0

    def append(self, item):
        super().append(self.gain * item)


class Pair(tuple):
    def __new__(cls, first, second):
        return super().__new__(cls, (first, second))

    def __add__(self, other):
        return Pair(self[0] + other[0], self[1] + other[1])


class Key(tuple):
    pass


def extends_list(x):
    track, amplifying = Track(), Amplifying([x[0]])
    for value in x:
        track.append(value * value)
        amplifying.append(value)
    amplifying.extend([x[1]])  # It does not call append.
    return track.length() * np.prod(amplifying) + len(track) * track[-1]


def extends_tuple(x):
    total = Pair(0.0, 1.0)
    for value in x:
        total = total + Pair(value, value * total[0])
    first, second = total
    return first * second + np.sum(np.array(total) ** 2)


@pytest.mark.parametrize("f", [extends_list, extends_tuple])
def test_a_subclass_of_a_sequence_is_typed(f):
    check_typed(f)


def test_a_subclass_of_tuple_is_a_key_with_several_indices():
    check_right(lambda x: np.sum(np.outer(x, x)[Key((1, 2))]))
