"""Faults known from other AD compilers: integer work, scans, unique, methods, specialization."""

import bisect
from dataclasses import dataclass

import numpy as np


def last_not_above(knots, value):
    low, high = 0, len(knots)
    while low < high:
        middle = (low + high) >> 1
        if knots[middle] <= value:
            low = middle + 1
        else:
            high = middle
    return low - 1


def lookup_by_hand(knots, x):
    total = 0.0
    for value in x:
        k = last_not_above(knots, value)
        total += (value - knots[k]) ** 2 * (k & 3 | 1)
    return total


def case_binary_search_with_shifts():
    return dict(f=lookup_by_hand, args=(np.linspace(0.0, 4.0, 9), np.array([0.3, 1.7, 3.2])))


def lookup_by_bisect(knots, x):
    return sum((v - knots[bisect.bisect_right(knots, v) - 1]) ** 2 for v in x)


def case_bisect():
    return dict(f=lookup_by_bisect, args=(np.linspace(0.0, 4.0, 9), np.array([0.3, 1.7, 3.2])))


def row_indices(s, x):
    buffer = np.empty(x.shape, dtype=int)
    for row in range(x.shape[0]):
        buffer[row, :] = np.searchsorted(s[:, row], x[row, :], side="right") - 1
    return buffer


def tables():
    s = np.arange(0.0, 10.0)[:, None] * np.array([1.0, 1.1, 0.9])
    return s, np.array([[1.5, 2.5, 8.4], [6.1, 7.2, 9.3], [0.1, 0.2, 4.0]])


def distance_to_bin(s, x):
    return np.sum((x - np.take_along_axis(s.T, row_indices(s, x), axis=1)) ** 2)


def case_searchsorted_into_buffer():
    return dict(f=distance_to_bin, args=tables())


def sum_of_indices(s, x):
    return 1.0 * np.sum(row_indices(s, x))


def case_indices_alone_give_zero():
    s, x = tables()
    return dict(f=sum_of_indices, args=(s, x), expect=(np.zeros_like(s), np.zeros_like(x)))


def scans(x):
    weights = np.arange(1.0, x.size + 1).reshape(x.shape)
    total = np.sum(np.cumsum(x) ** 2) + np.sum(weights.ravel() * np.cumprod(x))
    for axis in (0, 1, -1):
        total += np.sum(weights * x.cumsum(axis) ** 2) + np.sum(weights * np.cumprod(x, axis=axis))
    return total


def case_scans_along_every_axis():
    return dict(f=scans, args=(np.linspace(0.6, 1.4, 24).reshape(2, 3, 4),))


def case_scans_with_zeros():
    x = np.array([[1.5, 0.0, 2.0, 0.5], [0.0, 3.0, 0.0, 1.0], [2.0, 1.0, 0.5, 0.0]])
    return dict(f=scans, args=(x,))


def unique_on_the_side(a):
    labels = np.unique([3, 1, 3])
    print("labels:", labels)
    return a * a * len(labels)


def case_unique_of_constants():
    return dict(f=unique_on_the_side, args=(5.0,))


def unique_squares(x):
    return np.sum(np.unique(x) ** 2)


def case_unique_credits_first_occurrence():
    x = np.array([1.0, 1.0, 2.0, 3.0, 2.0])
    return dict(f=unique_squares, args=(x,), expect=(np.array([2.0, 0.0, 4.0, 6.0, 0.0]),))


@dataclass
class Box:
    x: float

    def multiplied(self, other):
        return Box(self.x * other.x)

    def __sub__(self, other):
        return Box(self.x - 2.0 * other.x)

    def __rtruediv__(self, other):
        return Box(other / self.x)


def product(a, b):
    return a.multiplied(b).x


def case_self_and_other_of_one_type():
    return dict(f=product, args=(Box(3.0), Box(10.0)), expect=(Box(10.0), Box(3.0)))


def every_way_to_call(a, b):
    bound = b.multiplied
    return (Box.multiplied(a, b - a) - bound(other=a.x / b)).x


def case_bound_unbound_and_reflected():
    return dict(f=every_way_to_call, args=(Box(3.0), Box(10.0)))


@dataclass
class Strip:
    values: np.ndarray

    def joined(self, other):
        return Strip(np.concatenate([self.values, other.values]))


def ramp_of_joined(a, b):
    return np.dot(a.joined(b).values, np.arange(4.0))


def case_concatenating_method():
    return dict(f=ramp_of_joined, args=(Strip(np.ones(2)), Strip(np.ones(2))))


def gap(a, b):
    return (a - b) * a


def one_helper_many_types(s, v, m):
    mixed = np.sum(gap(s, v)) + np.sum(gap(v, m)) + np.sum(gap(m, 2)) + np.sum(gap(3, v))
    return gap(s, 0.5) + gap(4, 1) * mixed


def case_one_helper_specialized_many_ways():
    args = (0.7, np.array([1.0, 2.0, 3.0]), np.array([[0.5], [1.5]]))
    return dict(f=one_helper_many_types, args=args)
