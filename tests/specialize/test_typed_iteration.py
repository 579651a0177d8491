"""Generators, iterators and the functions that consume them stay on the typed route."""

import functools
import itertools
import math
import operator
import statistics

import numpy as np
import pytest
from typed_checks import X, check_right, check_typed

import adcompiler as ad

PROGRAMS = []


def typed(f):
    PROGRAMS.append(f)
    return f


def running(values):
    total = 0.0
    for value in values:
        total += np.sin(value)
        yield total


def orbit(z):
    while True:
        yield z
        z = np.cos(z) * 0.9


@typed
def generator_function(x):
    return sum(v * v for v in running(x))


@typed
def generator_runs_between_writes(x):
    a, total = x * 1.0, 0.0
    for k, value in enumerate(running(a)):
        a[(k + 1) % len(a)] *= value
        total += value
    return total


@typed
def endless_generator_left_by_break(x):
    total = 0.0
    for k, z in enumerate(orbit(x)):
        if k == 1:
            continue
        total += np.sum(z * z)
        if k > len(x):
            break
    else:
        total = 0.0
    return total


@typed
def return_from_inside_a_generator(x):
    for value in running(x):
        if value > 1.0:
            return value**2
    return 0.0


@typed
def delegation(x):
    def both():
        yield x[0]
        yield from running(x)
        yield from (v * v for v in x if v > 0)

    return sum(math.sin(v) for v in itertools.islice(both(), 1, 8))


@typed
def zip_does_not_advance_a_generator_too_far(x):
    steps = np.zeros(1)

    def counted():
        for z in orbit(x[0]):
            steps[0] += z
            yield z

    first = sum(a * z for a, z in zip(x, counted(), strict=False))
    return first * sum(a * z for z, a in zip(counted(), x[:3], strict=False)) + steps[0]


@typed
def any_all_and_next(x):
    if any(v > 5 for v in x) or not all(any(v < w for w in x) or v > 1 for v in x):
        raise ValueError
    return next(v * v for v in x if v < 0) * next((v for v in x if v > 9), x[0])


@typed
def extremes_by_key(x):
    place, value = max(enumerate(x), key=lambda pair: -pair[1])
    return place * value * min(x, key=abs) ** 2 + max((v for v in x if v > 9), default=x[1]) ** 2


@typed
def reduce_changes_type(x):
    turns = [np.array([[np.cos(v), -v], [v, 1.0]]) for v in x]
    nested = functools.reduce(lambda a, v: a + functools.reduce(operator.mul, x, v), x)
    return np.sum(functools.reduce(np.matmul, turns)) + nested


@typed
def from_itertools(x):
    total = sum(a * b for a, b in itertools.combinations(x, 2))
    total += sum((b - a) ** 2 for a, b in itertools.pairwise(x))
    total += sum(x[i] * np.sin(v) for i, v in itertools.product(range(len(x)), x[:2]))
    total += sum(itertools.accumulate(itertools.chain(x, [x[0]]), operator.mul))
    total += sum(map(operator.mul, filter(lambda v: v > 0, x), x))
    return total + sum(itertools.takewhile(lambda v: v < 1, x)) ** 2 + math.prod(v for v in x)


@typed
def over_indices(x):
    a, total = np.outer(x, x[:2]), 0.0
    for i, j in np.ndindex(a.shape):
        total += a[i, j] ** 2 * j
    return total


class Path:
    def __init__(self, points):
        self.points = points

    def __iter__(self):
        for k in range(1, len(self.points)):
            yield self.points[k] - self.points[k - 1]


@typed
def iterable_object(x):
    return sum(k * step**2 for k, step in enumerate(Path(x))) + max(Path(x)) ** 2


@typed
def stars(x):
    first, *middle, last = x
    head, *tail = running(x)
    a, b, c, *_ = [*tail, first]
    return (lambda p, q, r: p * q**2 * r)(*np.exp(x[1:4])) * middle[1] + last * head * a * b * c


@typed
def sorted_by_values(x):
    ranked = sorted(x, key=abs, reverse=True)
    ranked.sort()
    return sum(k * v**2 for k, v in enumerate(ranked)) + sorted(x, key=abs, reverse=True)[1] ** 2


@typed
def reversed_keeps_its_length(x):
    values = [v for v in x]
    backwards = reversed(values)
    values.append(x[0] * 9)
    return sum(k * v**2 for k, v in enumerate(backwards))


@pytest.mark.parametrize("f", PROGRAMS)
def test_typed_and_right(f):
    check_typed(f)


def test_a_callback_keeps_its_marker():
    @ad.non_differentiable
    def product(a, b):
        return a * b

    gradient = ad.grad(lambda x: functools.reduce(product, x) + x[0])(X)
    np.testing.assert_array_equal(gradient, [1, 0, 0, 0, 0])


def test_a_starred_array_of_a_new_length_is_seen():
    derivative = ad.grad(lambda x: (lambda *parts: len(parts) * parts[-1])(*x))
    np.testing.assert_array_equal(derivative(np.ones(2)), [0, 2])
    np.testing.assert_array_equal(derivative(np.ones(3)), [0, 0, 3])


RECORDS = [{"site": site, "weight": 0.5 + k} for k, site in enumerate("aaabbcaa" * 10)]


def groups_records(x):
    total = 0.0
    for site, rows in itertools.groupby(RECORDS, key=lambda row: row["site"]):
        level = x[0] if site == "a" else x[1]
        for row in rows:
            level = np.sin(level * row["weight"] * 0.1 + x[2])
        total += level
    return total


def leaves_groups_unfinished(x):
    total = 0.0
    for is_positive, run in itertools.groupby(x, key=lambda value: value > 0):
        for value in run:
            total = total * value + (2.0 if is_positive else value)
            break
    return total


@pytest.mark.parametrize("f", [groups_records, leaves_groups_unfinished])
def test_groupby_is_typed(f):
    check_typed(f)


def test_a_group_is_empty_once_the_next_has_begun():
    def f(x):
        groups = list(itertools.groupby(x, key=lambda value: value > 0))
        return x[0] + sum(sum(run) for _, run in groups)

    check_right(f)


def test_the_mean_of_an_iterator_is_typed():
    check_typed(lambda x: statistics.fmean(map(math.sin, x)) * statistics.fmean(x, x * x))


def test_flat_is_typed():
    def f(x):
        block = np.outer(x[:2], x[2:]).T
        block.flat[::3] += x[0]
        a, b, c, d, e, _ = block.flat
        for value in block.flat:
            block[2, 1] *= 1 + value
        return a * b + c * d * e + block.flat[5] * block.flat[-2] + block.flat[1:3].prod()

    check_typed(f)


def test_a_flat_iterator_runs_out():
    def f(x):
        elements = (x * x).flat
        return sum(elements) + x[0] * sum(elements)

    check_right(f)
