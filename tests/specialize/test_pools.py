"""Objects that change in lists, or that refer to one another, are typed as rows of a pool."""

import copy
import math
from dataclasses import dataclass

import numpy as np
import pytest
from typed_checks import X, check_right, check_typed

import adcompiler as ad


class Reach:
    def __init__(self, length):
        self.length, self.children, self.storage = length, [], 0.0

    def route(self, rain, k):
        self.storage += rain + sum(child.route(rain, k) for child in self.children)
        out = self.storage * (1 - math.exp(-k / self.length))
        self.storage -= out
        return out


def river(x):
    reaches = [Reach(1.0)]
    for i in range(1, len(x)):
        reaches.append(Reach(2.0 + x[i]))
        reaches[(i - 1) // 2].children.append(reaches[-1])
    return sum(reaches[0].route(1.0 + t, x[0]) ** 2 for t in range(3))


class Search:
    __slots__ = ("key", "left", "right")

    def __init__(self, key):
        self.key, self.left, self.right = key, None, None

    def insert(self, key):
        if key < self.key:
            if self.left is None:
                self.left = Search(key)
            else:
                self.left.insert(key)
        elif self.right is None:
            self.right = Search(key)
        else:
            self.right.insert(key)


def weight(node, depth):
    if node is None:
        return 0.0
    return math.sin(node.key * depth) + weight(node.left, depth + 1) / 2 + weight(node.right, depth)


def search_tree(x):
    root = Search(x[0])
    for key in x[1:]:
        root.insert(key)
    return weight(root, 1)


@dataclass(frozen=True)
class Link:
    value: float
    rest: object = None


def linked_list(x):
    head, total = None, 0.0
    for value in x:
        head = Link(value * value, head)
    while head is not None:
        total, head = math.sin(total) + head.value, head.rest
    return total


@dataclass
class Agent:
    name: str
    place: np.ndarray
    wealth: float = 1.0


def crowd(x):
    return [Agent(f"agent {i}", np.sin(x[i : i + 2])) for i in range(len(x) - 1)]


def trade(x):
    agents = crowd(x)
    for one in agents:
        for other in agents:
            if one is not other:
                apart = other.place - one.place
                one.wealth += 0.1 * other.wealth * np.exp(-apart @ apart)
                one.place += 0.1 * apart
    return sum(agent.wealth for agent in agents)


class Joint:
    def __init__(self, angle, parent=None):
        self.angle, self.parent, self.children = angle, parent, []
        if parent is not None:
            parent.children.append(self)

    def heading(self):
        return self.angle + (0.0 if self.parent is None else math.sin(self.parent.heading()))


def skeleton(x):
    joints = [Joint(x[0])]
    for i in range(1, len(x)):
        joints.append(Joint(x[i], joints[(i - 1) // 2]))
    return sum(joint.heading() * (1 + len(joint.children)) for joint in joints)


class Cell:
    def __init__(self, mass, parts):
        self.mass, self.parts = mass, parts


def divided(x):
    if len(x) == 1:
        return Cell(x[0], [])
    parts = [divided(x[: len(x) // 2]), divided(x[len(x) // 2 :])]
    return Cell(parts[0].mass * parts[1].mass, parts)


def potential(cell):
    return math.cos(cell.mass + sum(map(potential, cell.parts)))


def built_by_recursion(x):
    return potential(divided(x))


def shared_list(x):
    parts = []
    cells = [Cell(value, parts) for value in x]
    for cell in cells[:2]:
        cell.mass *= cell.mass
    parts.append(cells[0])
    cells[1].parts.append(cells[1])
    return potential(Cell(x[0], [Cell(part.mass, []) for part in cells[3].parts]))


class Tank:
    def __init__(self, rate):
        self.rate, self.level, self.below = rate, 0.0, None

    def pour(self, amount):
        out = self.rate * (self.level + amount)
        self.level += amount - out
        return self.below.pour(out) if self.below else out


def linked_afterwards(x):
    tanks = [Tank(math.cos(rate)) for rate in x]
    for upper, lower in zip(tanks, tanks[1:], strict=False):
        upper.below = lower
    return sum(tanks[0].pour(1.0) for _ in range(2))


COSTLY = [pytest.mark.slow, pytest.mark.exhaustive]


@pytest.mark.parametrize(
    "f",
    [
        *(river, linked_list, skeleton, linked_afterwards, shared_list),
        *(pytest.param(f, marks=COSTLY) for f in (search_tree, trade, built_by_recursion)),
    ],
)
def test_typed_and_right_for_any_number_of_objects(f):
    check_typed(f)
    derivative = ad.value_and_grad(f)
    longer = np.sin(np.arange(1.0, 20.0))
    assert derivative.explain(longer).dynamic == []
    assert derivative(longer)[0] == pytest.approx(f(longer))


@pytest.mark.slow
@pytest.mark.exhaustive
def test_between_kernels(interpreted):
    check_right(river, "numba")


def changed(x):
    agents = crowd(x)
    for agent in agents:
        agent.wealth *= agent.place[0]
    return agents


def copies_one(x):
    agents = changed(x)
    twin = copy.copy(agents[1])
    twin.wealth *= 3.0
    return twin.wealth * agents[1].wealth


def lists_its_attributes(x):
    return len(vars(changed(x)[0])) * x[0]


def gains_an_attribute(x):
    agents = changed(x)
    agents[1].debt = x[0]
    return sum(getattr(agent, "debt", 1.0) * agent.wealth for agent in agents)


OUTSIDER = Agent("outsider", np.ones(2), 7.0)


def meets_one_from_outside(x):
    agents = changed(x)
    return (OUTSIDER if x[0] > 0 else agents[0]).wealth * agents[2].wealth


@pytest.mark.parametrize(
    "f", [copies_one, lists_its_attributes, gains_an_attribute, meets_one_from_outside]
)
def test_what_a_pool_cannot_do_is_still_right(f):
    check_right(f)


def test_one_that_is_returned_is_an_object():
    _, agent = ad.grad(lambda x: (x[0], changed(x)[1]), has_aux=True)(X)
    assert (agent.name, agent.wealth) == ("agent 1", math.sin(X[1]))


def test_the_last_link_of_a_chain_is_not_taken_for_the_one_before():
    def f(x):
        head = None
        for value in x:
            head = {"value": value * value, "rest": head}
        return head["rest"]["value"]

    check_right(f)


class Tuned:
    gain = 1.0


def test_joined_instances_with_unlike_attributes_do_not_fall_back_on_their_class():
    def f(x):
        first, second = Tuned(), Tuned()
        first.gain = x[1]
        return (first if x[0] > 0 else second).gain * x[2]

    check_right(f)


def test_the_end_of_a_list_is_read_before_the_loop_has_filled_it():
    class Wagon:
        def __init__(self, load, ahead):
            self.load, self.ahead = load, ahead

    def f(x):
        train = []
        for value in x:
            train.append(Wagon(value, train[-1] if train else None))
            if train[0].load > 0 and train[-1].ahead is not None:
                train[-1].ahead.load *= value
        return sum(wagon.load**2 for wagon in train)

    check_typed(f)
