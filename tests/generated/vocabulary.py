"""What generated programs call and read, besides the helpers that they define."""

import math
from collections import namedtuple
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

WEIGHTS = np.array([0.3, -0.7, 1.1, 0.5])
MASK = np.array([True, False, True, True])
ORDER = np.array([2, 0, 2, 3])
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


def score(vector):
    """A number that tells the elements of a vector apart."""
    return vector @ WEIGHTS
