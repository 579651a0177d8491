"""The array and stepping workloads give the NumPy target's results, and never wait for the GPU."""

import bench_gpu
import c_on_cpu
import numpy as np
import peers
import pytest
import workloads
from moving import ON_GPU, assert_same, to_device

import adcompiler as ad

PROGRAMS = [*workloads.GROUPS["array"], *workloads.GROUPS["stepping"]]
each_program = pytest.mark.parametrize("f", PROGRAMS, ids=lambda f: f.__name__)


def inputs(f):
    """On the stand-in, the loops take a few steps."""
    args = workloads.inputs(f.__name__)
    if ON_GPU or f not in workloads.GROUPS["stepping"]:
        return args
    place = 2 if f in (workloads.wave, workloads.runge_kutta) else 1
    return *args[:place], 4 if f is workloads.wave else args[place][:6], *args[place + 1 :]


def tangents(args):
    rng = np.random.default_rng(2)
    return peers.tree_map(lambda x: rng.standard_normal(x.shape), args[0]), *[None] * len(args[1:])


@each_program
def test_gradient(cp, f):
    derivative = ad.value_and_grad(f)
    assert_same(derivative(*to_device(inputs(f))), derivative(*inputs(f)))
    assert "Kernel(" in derivative.source(*to_device(inputs(f)))


@pytest.mark.slow
@each_program
def test_tangent_and_pullback(cp, f):
    args = inputs(f)
    assert_same(
        ad.jvp(f, to_device(inputs(f)), to_device(tangents(args))), ad.jvp(f, args, tangents(args))
    )
    pullbacks = [ad.vjp(f, *given, argnums=0)[1] for given in (to_device(inputs(f)), args)]
    assert_same(pullbacks[0](2.0), pullbacks[1](2.0))


@each_program
def test_nothing_crosses_to_or_from_the_host(counting, f):
    args = to_device(inputs(f))
    with counting() as counts:
        ad.value_and_grad(f)(*args)
    assert (counts["syncs"], counts["uploads"]) == (0, 0)


@pytest.mark.slow
@each_program
def test_host_constants_are_uploaded_once(counting, f):
    first, *constants = inputs(f)
    first, expected = to_device(first), ad.value_and_grad(f)(*inputs(f))
    with counting() as counts:
        found = ad.value_and_grad(f)(first, *constants)
    assert counts["syncs"] == 0
    assert counts["uploads"] <= sum(isinstance(x, np.ndarray) for x in constants)
    assert_same(found, expected)


@pytest.mark.slow
@pytest.mark.skipif(ON_GPU, reason="the kernels run on the GPU itself")
@each_program
def test_formulas_compiled_by_a_c_compiler(cp, monkeypatch, f):
    monkeypatch.setattr(c_on_cpu.settings, "always_compiles", True)
    derivative = ad.value_and_grad(f)
    assert_same(derivative(*to_device(inputs(f))), derivative(*inputs(f)))


@pytest.mark.parametrize("f", [workloads.logistic, workloads.runge_kutta, workloads.kalman])
def test_the_benchmark_checks_what_it_times(cp, f):
    name, args = f.__name__, inputs(f)
    value, gradient = bench_gpu.prepare("cupy", name, args)()
    bench_gpu.verify(name, args, value, gradient)
    with pytest.raises(AssertionError):
        bench_gpu.verify(name, args, value, peers.tree_map(lambda x: 1.01 * x, gradient))
