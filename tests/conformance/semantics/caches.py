"""Decorators that remember, dispatch or inspect, and properties that are filled on the side."""

# ruff: noqa: UP030

import dataclasses
import functools
import heapq
import inspect
import random

import numpy as np


def vector():
    return np.array([0.7, -1.3, 0.4, 1.9, -0.6])


def score(a):
    """Nonlinear, and different for every position."""
    return np.sum(np.sin(a) * np.arange(1.0, a.size + 1).reshape(a.shape))


def cache_on_local_recursion(x):
    @functools.cache
    def paths(n):
        return x[0] if n < 2 else x[2] * paths(n - 1) + x[4] * paths(n - 2)

    return paths(40)


def case_cache_on_local_recursion():
    return dict(f=cache_on_local_recursion, args=(vector(),))


def cached_function_runs_once(x):
    @functools.lru_cache(maxsize=None)
    def level(n):
        print("level", n)
        return x[0] * n

    return level(2) * level(2) + x[1]


def case_cached_function_runs_once():
    return dict(f=cached_function_runs_once, args=(vector(),))


def cached_array_is_shared(x):
    @functools.cache
    def workspace(n):
        return np.zeros(n) + x[0]

    workspace(5)[:] *= x
    return score(workspace(5))


def case_cached_array_is_shared():
    return dict(f=cached_array_is_shared, args=(vector(),))


@functools.cache
def scratch(n):
    return np.zeros(n)


def cached_workspace(x):
    scratch(5)[:] = x * x
    scratch(5)[1:] *= x[1:]
    return score(scratch(5))


def case_cached_workspace():
    return dict(f=cached_workspace, args=(vector(),))


def memo_by_id(x):
    cache = {}

    def norm(a):
        if id(a) not in cache:
            cache[id(a)] = np.linalg.norm(a)
        return cache[id(a)]

    y = x * x
    return norm(x) * norm(y) + norm(x)


def case_memo_by_id():
    return dict(f=memo_by_id, args=(vector(),))


def wraps_and_signature(x):
    def checked(function):
        @functools.wraps(function)
        def wrapper(*args, **kwargs):
            bound = inspect.signature(function).bind(*args, **kwargs)
            bound.apply_defaults()
            return function(*bound.args, **bound.kwargs)

        return wrapper

    @checked
    def area(a, b=x[2]):
        """Doc."""
        return a * b

    return area(x[0]) * len(area.__doc__) + len(area.__name__) * x[1]


def case_wraps_and_signature():
    return dict(f=wraps_and_signature, args=(vector(),))


def annotations_of_local_function(x):
    def area(a: float, b: int = 2) -> float:
        return a * b

    return area(x[0]) * len(area.__annotations__) + x[1]


def case_annotations_of_local_function():
    return dict(f=annotations_of_local_function, args=(vector(),))


def local_singledispatch(x):
    @functools.singledispatch
    def size(v):
        return v * x[0]

    @size.register
    def _(v: list):
        return len(v) * x[1]

    return size(2.0) * size([1, 2])


def case_local_singledispatch():
    return dict(f=local_singledispatch, args=(vector(),))


class Meter:
    def __init__(self, gain):
        self.gain = gain

    @functools.singledispatchmethod
    def read(self, signal):
        return self.gain * signal

    @read.register
    def _(self, signal: tuple):
        return self.gain * signal[0] * signal[1]

    def scaled(self, factor, signal):
        return self.gain * factor * signal

    doubled = functools.partialmethod(scaled, 2.0)


def singledispatchmethod(x):
    meter = Meter(x[0])
    return meter.read(x[1]) + meter.read((x[2], x[3]))


def case_singledispatchmethod():
    return dict(f=singledispatchmethod, args=(vector(),))


class Shape:
    def __init__(self, side):
        self.side = side

    @functools.cached_property
    def area(self):
        return self.side**2

    def __lt__(self, other):
        return self.area < other.area


def sorting_fills_cached_properties(x):
    return sorted(Shape(v) for v in x)[1].area + x[0]


def case_sorting_fills_cached_properties():
    return dict(f=sorting_fills_cached_properties, args=(vector(),))


def heap_fills_cached_properties(x):
    heap = []
    for v in x:
        heapq.heappush(heap, Shape(v))
    return heapq.heappop(heap).area * heapq.heappop(heap).area + max(heap).area


def case_heap_fills_cached_properties():
    return dict(f=heap_fills_cached_properties, args=(vector(),))


def format_reads_a_cached_property(x):
    s = Shape(x[0])
    print("{0.area:.2f}".format(s))
    return s.area * x[1]


def case_format_reads_a_cached_property():
    return dict(f=format_reads_a_cached_property, args=(vector(),))


class Model:
    def __init__(self):
        self.k, self.steps, self.rng = 0.7, 0, random.Random(1)

    @functools.cached_property
    def square(self):
        return self.k * self.k

    def __call__(self, x):
        self.steps += 1
        return self.square * x * self.rng.random()


def case_argument_fills_its_cached_property():
    return dict(f=lambda m, x: m(x) + m(x), args=(Model(), 1.3))


@dataclasses.dataclass(frozen=True)
class Key:
    v: float


def two_equal_keys(a, b):
    memo = {}
    for key in Key(a), Key(b):
        if key not in memo:
            memo[key] = key.v**2
    return memo[Key(a)] + 3 * memo[Key(b)]


def case_equal_frozen_dataclasses_as_keys():
    return dict(f=two_equal_keys, args=(1.5, 1.5), may_refuse=True)


STATE = {"k": 1.0}


@functools.cache
def table(n):
    return np.arange(n) * STATE["k"]


def cache_cleared_for_new_parameter(x):
    STATE["k"] = x[0]
    table.cache_clear()
    a = table(5)
    STATE["k"] = x[1]
    b = table(5)
    table.cache_clear()
    return score(a + b * table(5))


def case_cache_cleared_for_new_parameter():
    return dict(f=cache_cleared_for_new_parameter, args=(vector(),))


def memoize(f):
    cache = {}

    def g(*args):
        try:
            return cache[args]
        except KeyError:
            cache[args] = r = f(*args)
            return r
        except TypeError:
            return f(*args)

    return g


def memoizer_falls_back_for_arrays(x):
    return memoize(score)(x) * memoize(lambda k: x[k] ** 2)(1)


def case_memoizer_falls_back_for_arrays():
    return dict(f=memoizer_falls_back_for_arrays, args=(vector(),))
