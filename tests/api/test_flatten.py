"""``flatten`` and the ``unflatten`` that it returns."""

from collections import OrderedDict, defaultdict, deque, namedtuple
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import adcompiler as ad

Point = namedtuple("Point", "x y")


@dataclass(frozen=True, slots=True)
class Soil:
    k: float
    depths: np.ndarray
    name: str = "loam"


def site():
    return {
        "soil": Soil(2.0, np.array([[1.0, 2.0], [3.0, 4.0]], np.float32)),
        "wells": [Point(5.0, np.float32(6.0)), SimpleNamespace(rate=7.0, count=3)],
        "cells": np.arange(3),
    }


def test_the_round_trip_keeps_classes_dtypes_and_other_leaves():
    tree = site()
    vector, unflatten = ad.flatten(tree)
    assert_array_equal(vector, [2, 1, 2, 3, 4, 5, 6, 7])
    vector *= 10.0
    new = unflatten(vector)
    assert type(new["soil"].k) is float and (new["soil"].k, new["soil"].name) == (20.0, "loam")
    assert_array_equal(new["soil"].depths, tree["soil"].depths * 10, strict=True)
    assert new["wells"] == [Point(50.0, 60.0), SimpleNamespace(rate=70.0, count=3)]
    assert type(new["wells"][0]) is Point and type(new["wells"][0].y) is np.float32
    assert new["cells"] is tree["cells"] and tree["soil"].k == 2.0


def test_results_share_no_memory_with_the_vector():
    x = np.ones(3)
    vector, unflatten = ad.flatten(x)
    assert not np.shares_memory(vector, x) and not np.shares_memory(unflatten(vector), vector)
    assert ad.flatten(np.ones(2, np.float32))[0].dtype == np.float32
    assert ad.flatten(3.0)[1]([4.0]) == 4.0


@pytest.mark.parametrize("well", ["wells.0.y", "wells[0].y", "wells.-2.1", ("wells", 0, "y")])
def test_only_takes_paths_in_the_order_given(well):
    tree = site()
    vector, unflatten = ad.flatten(tree, only=[well, "soil.k"])
    assert_array_equal(vector, [6.0, 2.0])
    new = unflatten(np.array([60.0, 20.0]))
    assert (new["wells"][0], new["soil"].k) == ((5.0, 60.0), 20.0)
    assert new["soil"].depths is tree["soil"].depths and new["wells"][1] is tree["wells"][1]


def test_keys_may_hold_dots_or_be_numbers():
    tree = {"a.b": 1.0, "a": {"c": 2.0}, 3: 4.0}
    assert_array_equal(ad.flatten(tree, ["3", "a.c", "a.b"])[0], [4.0, 2.0, 1.0])


def test_bad_input():
    with pytest.raises(ValueError, match=r"'soil.kk'.*only k, depths, name"):
        ad.flatten(site(), ["soil.kk"])
    with pytest.raises(ValueError, match=r"tree\['soil'\].k is taken twice"):
        ad.flatten(site(), ["soil", "soil.k"])
    with pytest.raises(TypeError, match="holds no float"):
        ad.flatten(site(), ["cells"])
    unflatten = ad.flatten([1.0, 2.0])[1]
    for call in unflatten, ad.grad(lambda v: unflatten(v)[0]):
        with pytest.raises(ValueError, match=r"length 2, not an array of shape \(3,\)"):
            call(np.ones(3))


def test_only_avoids_floats_that_are_not_differentiated():
    tree = {"data": np.ma.masked_array([1.0]), "w": 2.0}
    with pytest.raises(TypeError, match="MaskedArray"):
        ad.flatten(tree)
    assert ad.flatten(tree, "w")[1]([3.0])["data"] is tree["data"]


def cost(tree):
    well, pump = tree["wells"]
    return tree["soil"].k * np.sum(tree["soil"].depths ** 2) + well.x * well.y * pump.rate


def test_a_loss_on_unflatten_is_typed():
    vector, unflatten = ad.flatten(site())
    gradient = ad.grad(lambda v: cost(unflatten(v)))
    assert gradient.explain(vector).dynamic == []
    assert_allclose(gradient(vector), ad.flatten(ad.grad(cost)(site()))[0])
    ad.check_grads(lambda v: cost(unflatten(v)), (vector,))


def test_kept_leaves_are_never_stale():
    def slope(scale):
        vector, unflatten = ad.flatten({"w": 3.0, "scale": scale}, ["w"])
        return ad.grad(lambda v: unflatten(v)["w"] * unflatten(v)["scale"])(vector)[0]

    assert [slope(2.0), slope(5.0), slope(7)] == [2.0, 5.0, 7.0]


def test_long_lists_and_complex_numbers():
    tree = [[float(k) for k in range(500)], 1 + 2j]
    vector, unflatten = ad.flatten(tree)
    assert unflatten(vector) == tree and type(unflatten(vector)[0][0]) is float
    gradient = ad.grad(lambda v: sum(unflatten(v)[0]) + abs(unflatten(v)[1]) ** 2)
    assert gradient.explain(vector).dynamic == []
    assert_allclose(gradient(vector), [1.0] * 500 + [2 + 4j])


class Node:
    def __init__(self, weight):
        self.weight, self.itself, self.callback = weight, self, self.doubled

    def doubled(self):
        return 2.0 * self.weight


def test_sharing_cycles_and_stored_methods_follow_the_copy():
    node = Node(1.0)
    vector, unflatten = ad.flatten([node, node])
    first, second = unflatten(vector + 2.0)
    assert len(vector) == 1 and first is second is first.itself and first.callback() == 6.0
    assert ad.grad(lambda v: unflatten(v)[1].callback())(vector) == [2.0]


def test_other_containers():
    tree = OrderedDict(a=deque([1.0], maxlen=3), b=defaultdict(list, c=2.0))
    vector, unflatten = ad.flatten(tree)
    new = unflatten(vector)
    assert new == tree and (new["a"].maxlen, new["b"].default_factory) == (3, list)
    product = ad.grad(lambda v: unflatten(v)["a"][0] * unflatten(v)["b"]["c"])
    assert_array_equal(product(vector), [2.0, 1.0])
