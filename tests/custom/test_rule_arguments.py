"""What a call with a rule or a marker does with its arguments: no hook, no hang, no long pass."""

import gc
import tracemalloc
import types

import numpy as np
import pytest

import adcompiler as ad
from adcompiler.objects import structures


def doubled(x, other):
    return 2 * x


ad.vjp_rule(doubled)(lambda x, other: (2 * x, lambda d: (3 * d, None)))


@ad.non_differentiable
def one(x, other):
    return 1.0


def assert_passes(other):
    def f(x, other):
        return doubled(x, other) + x * one(x, [other])

    assert [ad.grad(f)(1.0, other) for _ in range(3)] == [4.0] * 3
    assert ad.jvp(f, (1.0, other), (1.0, None))[1] == 4.0


class Node:
    def __init__(self, following=None):
        self.weight, self.following = 1.0, following


def test_a_long_chain():
    chain = None
    for _ in range(1500):
        chain = Node(chain)
    assert_passes(chain)


def test_objects_that_all_refer_to_each_other():
    nodes = [Node() for _ in range(40)]
    for node in nodes:
        node.following = list(nodes)
    assert_passes(nodes[0])


def never(*args):
    raise AssertionError("a plain call does not run this")


def hooked(base):
    names = "__getattr__ __eq__ __ne__ __bool__ __copy__ __deepcopy__ __reduce_ex__ tobytes copy"
    return type("Hooked", (base,), dict.fromkeys(names.split(), never))


def test_no_hook_of_an_argument_runs():
    instance = hooked(object)()
    instance.weight = np.ones(2)
    for other in instance, np.ones(2).view(hooked(np.ndarray)), hooked(dict)(a=1.0):
        assert_passes(other)


def test_an_array_that_an_extension_owns():
    from scipy import spatial

    assert_passes(spatial.cKDTree(np.eye(2)).indices)
    assert_passes(spatial.Delaunay(np.array([[0.0, 0], [1, 0], [0, 1], [1, 1]])).points)
    assert_passes(spatial.transform.Rotation.from_rotvec([0.1, 0.2, 0.3]).apply(np.ones(3)))


def test_an_object_that_frees_something_is_not_copied():
    freed = []

    class Handle:
        def __init__(self):
            self.scale = 1.0

        def __del__(self):
            freed.append(self.scale)

    assert_passes(handle := Handle())
    gc.collect()
    assert handle.scale == 1.0 and 1.0 not in freed  # Its tangent holds a zero.


@ad.non_differentiable
def look_up(table, i):
    return table[i]


@ad.non_differentiable
def look_inside(holder, i):
    return holder.table[i]


def typed_loop(a, table):
    total = 0.0
    for i in range(200):
        total += a * look_up(table, i)
    return total


def dynamic_loop(a, table):
    total = 0.0
    for i in range(200):
        try:
            total += a * look_up(table, i)
        finally:
            id(None)  # This has no typed form.
    return total


def through_an_object(a, table):
    holder = types.SimpleNamespace(table=table)
    return sum(a * look_inside(holder, i) for i in range(200))


@pytest.mark.parametrize("f", [typed_loop, dynamic_loop, through_an_object])
def test_a_marked_function_copies_no_table(f):
    gradient, table = ad.grad(f), np.ones(200_000)
    assert [gradient(1.0, np.ones(500)) for _ in range(2)] == [200.0] * 2
    tracemalloc.start()
    try:
        assert gradient(1.0, table) == 200.0
        assert tracemalloc.get_traced_memory()[1] < table.nbytes
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("f", [typed_loop, dynamic_loop])
@pytest.mark.parametrize("make", [list, tuple, lambda x: dict(enumerate(x))])
def test_a_marked_function_goes_through_no_table(f, make, monkeypatch):
    gradient, table, opened = ad.grad(f), make([1.0] * 5000), []
    children = structures.children
    gradient(1.0, table)
    monkeypatch.setattr(structures, "children", lambda x: opened.append(x is table) or children(x))
    assert gradient(1.0, table) == 200.0
    assert sum(opened) <= 2


@pytest.mark.parametrize("is_shared", [False, True])
def test_a_write_to_a_table_is_seen_if_typed_code_could_tell(is_shared):
    @ad.non_differentiable
    def bump(table, amount):
        table[0] += amount
        return 1.0

    def f(a, table, other, amount):
        return a * other[0] * bump(table, amount) + a * other[0]

    gradient, table = ad.grad(f), np.ones(5000)
    other = table[:] if is_shared else table.copy()
    assert [gradient(1.0, table, other, 0.0) for _ in range(2)] == [2.0, 2.0]
    if is_shared:
        with pytest.raises(ad.CompileError, match="wrote to an argument"):
            gradient(1.0, table, other, 1.0)
    else:
        assert gradient(1.0, table, other, 1.0) == 2.0 and table[0] == 2.0
