"""The structure that gradients share with their arguments."""

from collections import OrderedDict, deque, namedtuple

import numpy as np
import pytest
from scipy import sparse

from adcompiler.objects import structures


class Node:
    __slots__ = ("__weight", "next", "unset")

    def __init__(self, weight):
        self.__weight, self.next = weight, self


def test_classes_sharing_and_cycles_are_kept():
    pair, node = namedtuple("Pair", "a b"), Node(2.0)
    tree = OrderedDict(p=pair(1.0, "s"), q=deque([node, node], 5), n=np.arange(3))
    twin = structures.map_floats(tree, lambda path, leaf: path)
    assert type(twin) is OrderedDict and twin["n"] is None
    assert type(twin["p"]) is pair and twin["p"] == (("p", 0), None)
    first, second = twin["q"]
    assert first is second is first.next and first is not node and twin["q"].maxlen == 5
    paths = [path for path, _ in structures.float_leaves(tree)]
    assert paths == [("p", 0), ("q", 0, "_Node__weight")]
    assert [structures.leaf_at(twin, path) for path in paths] == paths


@pytest.mark.parametrize("argument", [3, np.arange(3), {"a": "text"}])
def test_an_argument_with_no_float_is_a_type_error(argument):
    with pytest.raises(TypeError, match="x, which holds no float.*pass a float"):
        structures.require_differentiable(argument, "x")


@pytest.mark.parametrize(
    "foreign", [np.ma.ones(2), sparse.eye_array(2), np.zeros(2, [("a", float)]), {1.5}]
)
def test_floats_in_another_form_are_a_type_error_with_their_path(foreign):
    with pytest.raises(TypeError, match=r"model\['parts'\]\[1\] holds floats in a"):
        structures.require_differentiable({"parts": [1.0, foreign]}, "model")
