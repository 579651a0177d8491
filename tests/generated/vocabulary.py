"""What generated programs call and read, besides the helpers that they define."""

import math
from collections import namedtuple
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

WEIGHTS = np.array([0.3, -0.7, 1.1, 0.5])
MASK = np.array([True, False, True, True])
ORDER = np.array([2, 0, 2, 3])
COUNTS = np.array([1, 0, 2, -1])
SINGLES = np.float32([0.3, -0.6, 0.1, -0.2])
BYTES = np.uint8([200, 100, 250, 3])
POWERS = np.uint8([0, 2, 1, 3])
GRID = np.cos(np.arange(36.0))
SCRATCH = np.zeros(4)

Pair = namedtuple("Pair", "size data")


class ShortfallError(ValueError):
    pass


@dataclass
class Box:
    size: float
    data: np.ndarray

    @property
    def mirrored(self):
        return self.data[::-1]

    def grow(self, by):
        self.size = math.sin(self.size + by)
        self.data *= np.cos(by)
        return self.size


class Tagged(np.ndarray):
    pass


class Plant:
    """A simulation, whose state each call takes over from the one before."""

    def __init__(self):
        self.level, self.field = 0.0, np.array([0.2, -0.1, 0.4, 0.3])

    def advance(self, force):
        self.field += 0.1 * np.sin(force + self.field[::-1])
        self.level = math.sin(self.level + force)
        return self.level + self.field[0]


class Cache:
    """It keeps its results for the last point."""

    def __init__(self):
        self.vector = self.number = None

    def energy(self, vector):
        if self.vector is None or not np.array_equal(vector, self.vector):
            self.vector, self.last_energy = vector.copy(), np.sin(vector @ vector)
        return self.last_energy

    def response(self, number):
        if number != self.number:
            self.number, self.last_response = number, math.cos(number)
        return self.last_response


PLANT, CACHE = Plant(), Cache()


class Restoring:
    """Puts back the first half of a vector on the way out, and swallows an IndexError."""

    def __init__(self, vector):
        self.vector = vector

    def __enter__(self):
        self.kept = self.vector[:2].copy()
        return self.vector

    def __exit__(self, kind, error, traceback):
        self.vector[:2] = self.kept
        return kind is IndexError


@contextmanager
def shifted(vector, by):
    vector += by
    try:
        yield vector
    finally:
        vector -= 0.5 * by


def damp(target, source):
    target *= 0.5
    target += np.sin(source)
    return target[0]


def exchange(first, second, at=0):
    first[at], second[at] = second[at], first[at]


def halved(vector):
    vector /= 2.0
    return vector


def withdraw(vector, at):
    vector[0] -= 0.3 * vector[at]
    if at == 2:
        raise ShortfallError("nothing is left")
    return vector[1]


def filled(vector, value):
    vector[1] = 3.3 * value
    return vector


def root(number):
    return (number + 0.123) ** 0.5 if number >= -0.123 else -((-0.123 - number) ** 1.5)


def pick(first, second, flag):
    if flag:
        return first
    return second


def first_past(values, start):
    total = 0.0
    for k in range(4):
        total += values[k]
        if k >= start:
            return np.sin(total)
    return total


def by_halves(vector, start, stop):
    if stop - start == 1:
        return vector[start]
    middle = (start + stop) // 2
    return math.sin(by_halves(vector, start, middle) - 0.5 * by_halves(vector, middle, stop))


def up(number, steps):
    return number if steps <= 0 else down(np.sin(number + 0.5), steps - 1)


def down(number, steps):
    return 1 if steps <= 0 else number * up(np.cos(number), steps - 1)


def shrunk(number):
    """The depth depends on the value."""
    return number if abs(number) < 0.123 else math.sin(1.5 * shrunk(0.4 * number))


def smoothed(vector, passes):
    if passes > 0:
        vector[1:] += 0.3 * np.sin(vector[:-1])
        smoothed(vector[::-1], passes - 1)[0] *= 0.9
    return vector


@dataclass
class Reach:
    length: float
    children: list

    def route(self, rain):
        return np.sin(self.length * rain + sum(child.route(0.5 * rain) for child in self.children))


TREE = Reach(1.0, [Reach(0.5, [Reach(2.0, [])]), Reach(1.5, [])])


def score(vector):
    """A number that tells the elements of a vector apart."""
    return vector @ WEIGHTS
