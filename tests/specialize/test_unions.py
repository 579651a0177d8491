"""Values that have no join stay typed as a union, which is taken apart where it is used."""

import heapq
import math
from dataclasses import dataclass, field

import numpy as np
import pytest
from typed_checks import check_right, check_typed


class Tank:
    def __init__(self, level):
        self.level = level

    def fill(self, amount):
        self.level += amount * self.level


class Leak:
    def __init__(self, rate):
        self.rate = rate

    def fill(self, amount):
        self.rate *= math.cos(amount)


@dataclass(order=True)
class Event:
    time: float
    size: float = field(compare=False)


def chooses_a_function(x):
    total = 0.0
    for value in x:
        act = np.sin if value > 0 else np.exp
        total += act(value * total + 0.3)
    return total


def carries_a_function(x):
    def rise(v):
        return v * x[0] + 1

    def fall(v):
        return v * v * x[1]

    step, level = rise, 0.5
    for value in x:
        level = step(level)
        step = rise if value > 0 else fall
    return level


def writes_the_chosen_object(x):
    first, second = Tank(x[0]), Tank(x[1])
    for value in x:
        chosen = first if value > 0 else second
        chosen.fill(value)
    return first.level * second.level


def writes_objects_of_two_classes(x):
    tank, leak = Tank(x[0]), Leak(x[1])
    for value in x:
        chosen = tank if value > 0 else leak
        chosen.fill(value)
    return tank.level * leak.rate


def writes_the_chosen_dict(x):
    gains, losses = {"sum": 1.0}, {"sum": 2.0}
    for value in x:
        book = gains if value > 0 else losses
        book["sum"] *= 1 + value
    return gains["sum"] * losses["sum"] ** 2


def iterates_over_either_tuple(x):
    total = 0.0
    for value in x:
        terms = (value, x[0], 2.0) if value > 0 else (x[1],)
        for term in terms:
            total += term * value
    return total


def is_a_pair_or_a_number(x):
    total = 0.0
    for value in x:
        bound = (value, x[0]) if value > 0 else value
        total += bound[0] * bound[1] if isinstance(bound, tuple) else bound**3
    return total


def adds_keys_on_some_paths(x):
    seen = {}
    for value in x:
        if value > 0.5:
            seen["high"] = value * seen.get("high", 1.0)
        elif value < 0:
            seen["low"] = value + seen.get("low", 0.0) ** 2
    return sum(value**2 for value in seen.values())


def orders_dataclasses(x):
    first, second = Event(x[0], x[2]), Event(x[1], x[3])
    return x[0] * x[4] if first < second or second >= Event(x[3], 0.0) else x[1] * x[2]


@pytest.mark.parametrize(
    "f",
    [
        chooses_a_function,
        carries_a_function,
        writes_the_chosen_object,
        writes_objects_of_two_classes,
        writes_the_chosen_dict,
        iterates_over_either_tuple,
        is_a_pair_or_a_number,
        adds_keys_on_some_paths,
        orders_dataclasses,
    ],
)
def test_a_value_that_depends_on_the_path_is_typed(f):
    check_typed(f)


def has_two_names_for_the_chosen_object(x):
    first, second = Tank(x[0]), Tank(x[1])
    total = 0.0
    for value in x:
        chosen = first if value > 0 else second
        other = first if value > 0.5 else second
        chosen.fill(value)
        total += other.level * (2.0 if chosen is other else 1.0)
    return total


def keeps_an_object_from_an_earlier_step(x):
    kept = fixed = Tank(x[0])
    for value in x:
        fresh = Tank(value)
        kept.fill(value)
        fresh.fill(kept.level)
        kept = fresh if value > 0.5 else kept if value > 0 else fixed
    return kept.level * fixed.level


def pops_a_heap_of_dataclasses(x):
    queue = []
    for k in range(4):
        heapq.heappush(queue, Event(x[k], x[k + 1]))
    total = 0.0
    while queue:
        event = heapq.heappop(queue)
        total = total * event.time + event.size
    return total


@pytest.mark.parametrize(
    "f",
    [
        has_two_names_for_the_chosen_object,
        keeps_an_object_from_an_earlier_step,
        pops_a_heap_of_dataclasses,
    ],
)
def test_objects_in_a_union_keep_their_identity(f):
    check_right(f)
