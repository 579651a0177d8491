"""The array and stepping workloads give the NumPy target's results, and never wait for the GPU."""

import time

import bench_gpu
import numpy as np
import peers
import pytest
import workloads
from moving import assert_same, to_device

import adcompiler as ad

PROGRAMS = [*workloads.GROUPS["array"], *workloads.GROUPS["stepping"]]
each_program = pytest.mark.parametrize("f", PROGRAMS, ids=lambda f: f.__name__)


def inputs(f, steps=6):
    """The loops take a few steps, and the two largest programs a part of their data."""
    args = workloads.inputs(f.__name__)
    if f is workloads.rosenbrock:
        return (args[0][:70001],)
    if f is workloads.volume_render:
        return *args[:2], args[2][:24], args[3][:24]
    if f not in workloads.GROUPS["stepping"]:
        return args
    place = 2 if f in (workloads.wave, workloads.runge_kutta) else 1
    return *args[:place], steps if f is workloads.wave else args[place][:steps], *args[place + 1 :]


def tangents(args):
    rng = np.random.default_rng(2)
    return peers.tree_map(lambda x: rng.standard_normal(x.shape), args[0]), *[None] * len(args[1:])


@each_program
def test_gradient(with_nvrtc, f):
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
def test_nothing_crosses_to_or_from_the_host(recording, f):
    args = to_device(inputs(f))
    with recording() as events:
        ad.value_and_grad(f)(*args)
    assert (events.waits, events.uploads) == (0, 0)


@pytest.mark.slow
@each_program
def test_host_constants_are_uploaded_once(recording, f):
    first, *constants = inputs(f)
    first, expected = to_device(first), ad.value_and_grad(f)(*inputs(f))
    with recording() as events:
        found = ad.value_and_grad(f)(first, *constants)
    assert events.waits == 0
    assert events.uploads <= sum(isinstance(x, np.ndarray) for x in constants)
    assert_same(found, expected)


@pytest.mark.parametrize("f", [workloads.logistic, workloads.runge_kutta, workloads.kalman])
def test_the_benchmark_checks_what_it_times(cp, f):
    name, args = f.__name__, inputs(f)
    value, gradient = bench_gpu.prepare("cupy", name, args)()
    bench_gpu.verify(name, args, value, gradient)
    with pytest.raises(AssertionError):
        bench_gpu.verify(name, args, value, peers.tree_map(lambda x: 1.01 * x, gradient))


def pretend(system, name, size, wait_for_turn):
    if system == "stuck":
        time.sleep(600)
    wait_for_turn()
    return {"ms": 1 / len(name)}


@pytest.mark.slow
def test_the_benchmark_outlives_cells_that_fail_or_hang():
    cells = [("stuck", "wave", "small"), ("quick", "", "small"), ("quick", "wave", "small")]
    assert list(bench_gpu.run_wave(cells, 15, pretend).values()) == ["late", "fails", {"ms": 0.25}]


@each_program
def test_source_is_printed_without_cupy(f):
    source = ad.value_and_grad(f, target="cupy").source(*inputs(f))
    assert "cp.ElementwiseKernel(" in source and compile(source, "derivative", "exec")
