"""Python's own semantics and its standard library, with every region one operation."""

import bisect
import collections
import contextlib
import copy
import dataclasses
import enum
import functools
import heapq
import itertools
import math
import operator
import statistics
import typing

import numpy as np
import pytest
from ledger_checks import check

pytestmark = pytest.mark.usefixtures("ledger_alone")
PROGRAMS = []


def program(function):
    PROGRAMS.append(function)
    return function


@program
def unpacking(x):
    (a, b), *middle, [(c, *_)] = x[:2], x[2], x[3], [x[::-1]]
    first, second = both = a * b, c
    for k, (u, v) in enumerate(x[:4].reshape(2, 2)):
        first += k * u * v
    return first * second * middle[1] + both[0]


@program
def targets_of_every_kind(x):
    box, table = collections.UserDict(), {}
    for box["k"], table[0] in zip(x, x[1:], strict=False):
        table[0] *= box["k"]
    box.extra = table["t"] = table[0] * x[0]
    del table[0]
    return box.extra * sum(table.values())


@dataclasses.dataclass(frozen=True, slots=True, order=True)
class Point:
    u: float
    scale: dataclasses.InitVar[float]
    v: float = dataclasses.field(default=2.0, kw_only=True)
    seen: list = dataclasses.field(default_factory=list, compare=False)
    count: int = dataclasses.field(default=3, init=False)

    def __post_init__(self, scale):
        self.seen.append(self.u * scale)


class Pair(typing.NamedTuple):
    left: float
    right: float = 1.5


@program
def generated_constructors(x):
    low, high = sorted([Point(x[0], x[1], v=x[2]), Point(x[3], x[4])], reverse=True)
    assert low != high and repr(Point(1.0, 2.0)).startswith("Point")
    return low.seen[0] * high.v * low.count + Pair(high.seen[0]).left * Pair(0, right=x[1])[1]


@program
def patterns(x):
    total = 0.0
    for item in Pair(x[0], x[1]), {"k": x[2], "j": x[3]}, float(x[4]), "text", None:
        match item:
            case Pair(left, right=right) if left < 0:
                total += 100 * left
            case Pair(left, right) | [left, right, _]:
                total += left * right
            case {"k": value, **rest}:
                total += value * rest["j"]
            case float(value) as again:
                total *= value * again
            case "text" | None:
                total *= 2
    return total


class Lazy:
    def __init__(self, x):
        self.__x = x

    @functools.cached_property
    def norm(self):
        return math.sqrt(self.__x @ self.__x)

    def __bool__(self):
        return bool(self.norm > 0)

    def __getattr__(self, name):
        return self.norm ** len(name)

    def __len__(self):
        return 2

    def __getitem__(self, k):
        if k > 1:
            raise IndexError(k)
        return self.__x[k] ** 2

    def __float__(self):
        return float(self.__x[4] * 3)


@program
def special_methods(x):
    lazy = Lazy(x)
    a, b = lazy if lazy else (0, 0)
    return lazy.norm + lazy.abc * a + b * next(reversed(lazy)) + float(lazy)


class Countdown:
    def __init__(self, value):
        self.value, self.left = value, 3

    def __iter__(self):
        return self

    def __next__(self):
        self.value = self.value * 1.5
        self.left -= 1
        if self.left < 0:
            raise StopIteration
        return self.value


@program
def an_iterator_class(x):
    steps = Countdown(x[0])
    return next(steps) * max(steps) * steps.value


@program
def coroutines_and_managers(x):
    def running_product():
        product = x[0]
        while True:
            product *= yield product

    @contextlib.contextmanager
    def doubled(a):
        a *= 2
        try:
            yield a[0] * a[1]
        finally:
            a *= x

    products, a = running_product(), x.copy()
    next(products)
    with doubled(a) as first, contextlib.suppress(ZeroDivisionError):
        a[2] = products.send(first)
        a[3] = 1 / 0
    return np.sum(a) * products.send(x[3])


@program
def a_class_made_inside(x):
    class Scaled:
        def apply(self, v):
            return v * x[0]

    return Scaled().apply(x[1])


@program
def iteration_tools(x):
    chained = itertools.chain.from_iterable([x[:2], itertools.accumulate(x, operator.mul)])
    products = itertools.starmap(operator.mul, itertools.pairwise(chained))
    groups = [math.prod(group) for _, group in itertools.groupby(x, key=lambda v: v > 0)]
    ramp = itertools.islice(itertools.count(x[0], x[1]), 3)
    return math.fsum(products) + groups[2] + sum(v * v for v in ramp)


@program
def containers(x):
    sums = collections.defaultdict(lambda: x[0] * x[1])
    sums["a"] += x[2]
    ordered = collections.OrderedDict(zip("abcde", x, strict=True))
    ordered.move_to_end("a")
    values = sorted(x[:3])
    bisect.insort(values, x[3] * x[4])
    largest = heapq.nlargest(2, ordered.items(), key=operator.itemgetter(1))
    return sums["a"] * ordered.popitem()[1] + values[1] * largest[0][1] + statistics.median(x)


@program
def copies(x):
    first = Countdown(x * x)
    second, third = copy.copy(first), copy.deepcopy([first, x[0], Pair(x[1])])
    second.value[1] *= x[2]
    return first.value[1] * third[0].value[1] * third[1] * third[2].left


@program
def arrays_as_python_numbers(x):
    rows = (x[:4].reshape(2, 2) ** 2).tolist()
    boxes = np.empty(2, object)
    boxes[0], boxes[1] = rows[0][1], Pair(rows[1][0])
    return boxes[0] * boxes[1].left * ([x[0]] * 2 + [x[1]])[2]


@program
def flat_iterators(x):
    grid = np.zeros((3, 3))
    grid.T.flat[1::2] = x[:3] ** 2
    grid.sort(axis=0)
    return sum(k * v for k, v in enumerate(grid.flat)) * np.fromiter(grid.flat[6:], float)[1]


SCALE = [1.0]


@program
def a_generator_whose_lambda_reads_a_global(x):
    SCALE[0] = x[0]
    return sum((lambda k: k * SCALE[0])(k) for k in range(3)) * x[1]


@program
def duck_typing(x):
    def first(value):
        try:
            return value[0]
        except (TypeError, IndexError):
            return value

    return first(x) * first(x[1]) * first(float(x[2])) * enum.IntEnum("Order", "ONE TWO").TWO


class Doubling(list):
    def __getitem__(self, k):
        return 2 * super().__getitem__(k)


class Settings(dict):
    __getattr__, __setattr__ = dict.__getitem__, dict.__setitem__


class StepError(Exception):
    pass


@program
def subclasses_of_built_in_classes(x):
    settings = Settings(a=Doubling(x)[1])
    settings.b = settings.a * x[0]
    try:
        raise StepError(settings.b)
    except StepError as error:
        return error.args[0] * dict(**settings)["a"]


@program
def summary_statistics(x):
    values = x.tolist()
    spreads = statistics.stdev(values) * statistics.pvariance(values)
    return statistics.mean(values) * spreads


@program
def callable_objects(x):
    order = sorted(x, key=functools.cmp_to_key(lambda a, b: b - a))
    merged = list(heapq.merge(sorted(x[:2]), np.sort(x[2:])))
    drained = iter(lambda: order.pop() * x[0] if order else None, None)
    return operator.methodcaller("sum", axis=0)(x * x) * merged[1] + sum(drained)


@program
def fields_and_masks(x):
    records = np.zeros(5, [("weight", float), ("count", int)])
    records["weight"][:] = x
    np.putmask(records["weight"], x > 0, x[:2] ** 2)
    return np.sum(np.sin(records["weight"]))


class Doubled:
    def __init__(self, values):
        self.values = values

    def __array__(self, dtype=None, copy=None):
        return 2 * self.values


@program
def arrays_from_data_with_no_static_type(x):
    table = np.array([[x[k % 5] * k, k] for k in range(70)], ndmin=3)
    recent = np.mean(collections.deque([x, np.asarray(Doubled(x * x))]), axis=0)
    joined = np.concatenate([x[:1] if k % 2 else [x[1], 1] for k in range(70)])
    return np.sum(np.sin(table)) + recent @ x + np.sum(joined**2)


@program
def deep_recursion(x):
    def descend(v, depth):
        return v if depth == 0 else descend(v * 0.999, depth - 1) + 0.001 * x[1]

    return descend(x[0], 700)


@program
def local_imports_and_text(x):
    import os.path
    from cmath import exp

    label = f"{x[0]:.2f}" + os.path.sep
    return exp(1j * x[0]).real * len(label) * int("3")


@pytest.mark.parametrize("f", PROGRAMS)
def test_program(f):
    check(f)


def test_a_library_class_that_is_a_dict_holds_active_values():
    result = pytest.importorskip("scipy.optimize").OptimizeResult
    check(lambda x: np.sum(result(x=x * x, fun=x[0]).x) * result({"fun": x[1]})["fun"])
