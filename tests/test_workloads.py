"""The benchmark programs: right in both modes, wholly typed, and differentiable twice."""

import bench
import numpy as np
import peers
import pytest
import workloads
from differences import slope_along

import adcompiler as ad

TARGETS = ["numpy", pytest.param("numba", marks=pytest.mark.slow)]


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", bench.HEADLINE)
def test_gradient_and_tangent(name, target):
    f, args = bench.PROGRAMS[name], workloads.inputs(name)
    derivative = ad.value_and_grad(f, target=target)
    report = derivative.explain(*args)
    assert report.dynamic == [] and report.refused == []
    value, gradient = derivative(*args)
    bench.verify(name, value, gradient)

    rng = np.random.default_rng(2)
    direction = peers.tree_map(lambda x: rng.standard_normal(x.shape), args[0])
    again, slope = ad.jvp(f, args, (direction, *[None] * len(args[1:])), target=target)
    pairs = zip(peers.flatten(gradient), peers.flatten(direction), strict=True)
    np.testing.assert_allclose(slope, sum(np.sum(g * v) for g, v in pairs), rtol=1e-8)
    np.testing.assert_allclose(again, value, rtol=1e-10)


@pytest.mark.parametrize("f", bench.GROUPS["fields"])
def test_gradient_in_other_fields(f):
    bench.verify(f.__name__, *ad.value_and_grad(f)(*bench.inputs(f.__name__)))


def small(name):
    rng = np.random.default_rng(3)
    if name == "wave":
        return rng.uniform(0.1, 0.3, (6, 6)), np.pad(rng.standard_normal((6, 6)), 1), 9
    return np.array([0.1, 0.05, 0.8, 0.1]), rng.standard_normal(300)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", ["wave", "garch"])
def test_second_derivatives_are_typed_and_right(name, target):
    x, *rest = small(name)
    v = np.random.default_rng(4).standard_normal(x.shape)
    gradient = ad.grad(bench.PROGRAMS[name])
    expected = slope_along(lambda x: gradient(x, *rest), x, v)

    reverse_over_reverse = ad.grad(lambda x, *rest: np.sum(gradient(x, *rest) * v), target=target)
    assert reverse_over_reverse.explain(x, *rest).dynamic == []
    _, forward_over_reverse = ad.jvp(gradient, (x, *rest), (v, *[None] * len(rest)), target=target)
    for product in reverse_over_reverse(x, *rest), forward_over_reverse:
        np.testing.assert_allclose(product, expected, rtol=1e-5, atol=1e-6)
