"""The world outside a generated program: objects with no static type, and state that it changes.

``reset`` puts all of it back before each call, and ``state`` and ``events`` show what the call did.
"""

import heapq
import io
import itertools
import json
import operator
import os
import queue
import random
import re
import statistics
import sys
from collections import ChainMap, UserDict, deque
from datetime import date, timedelta
from decimal import Decimal
from fractions import Fraction
from types import MappingProxyType, SimpleNamespace

import numpy as np

# For the programs, which import everything here.
LIBRARIES = heapq, json, operator, os, re, statistics, sys, timedelta, Decimal, Fraction

START = date(2024, 1, 4)
WORDS = "stress", "shear", "0.25", "axis"
# What these hold has another class at each index, so a guess from one of them fails at the next.
TEXTS = "0.5", "1", "-2", "-0.75"
MIXED = MappingProxyType({0: 0.5, 1: 2, 2: np.float64(-0.25), 3: np.int64(1)})
SHAPES = MappingProxyType(
    {0: 0.5, 1: np.array([0.1, 0.4, -0.3, 0.2]), 2: np.array([1, 0, 2, 1]), 3: 1}
)
FUNCTIONS = MappingProxyType({0: np.sin, 1: np.tanh, 2: lambda v: 0.5 * v, 3: np.cos})

# Each of these is written under one name, and read under others.
OPTIONS = {}
SETTINGS = MappingProxyType(OPTIONS)
STORE = {}
VIEW, CHAIN, WRAPPED = MappingProxyType(STORE), ChainMap({}, STORE), UserDict()
WRAPPED.data = STORE
SPACE = SimpleNamespace()
LEVEL = 0.0
RECENT = deque(maxlen=2)

# A call that is made twice would show in these.
LOG, STREAM, RNG, DICE = [], io.StringIO(), np.random.default_rng(), random.Random()
OFFICE = SimpleNamespace()


class Gauge:
    level = 0.0

    def read(self):
        return self.level


def set_level(value):
    global LEVEL
    LEVEL = value


def get_level():
    return LEVEL


def relayed(value):
    """The value, by a way that has no types."""
    mailbox = queue.SimpleQueue()
    mailbox.put(value)
    return mailbox.get()


def imported_half():
    from fractions import Fraction

    return float(Fraction(1, 2))


def reset():
    set_level(0.2)
    Gauge.level, SPACE.size = -0.4, 0.6
    OPTIONS.update(gain="0.75")
    STORE.update(size=0.3, data=np.array([0.5, -0.1, 0.2, 0.7]))
    RECENT.extend([0.1, -0.2])
    OFFICE.calls, OFFICE.tickets = 0, itertools.count()
    LOG.clear()
    STREAM.truncate(STREAM.seek(0))
    RNG.bit_generator.state = np.random.PCG64(0).state
    DICE.seed(0)


def state():
    """The numbers that the call has left."""
    return [LEVEL, Gauge.level, SPACE.size, STORE, list(RECENT)]


def events():
    """Its effects that leave no float. This uses up a ticket and two draws."""
    counts = OFFICE.calls, next(OFFICE.tickets), RNG.integers(2**32), DICE.getrandbits(32)
    return f"{LOG} {STREAM.getvalue()} {OPTIONS} {counts}"
