#!/usr/bin/env python3
"""Time value-and-gradient of the array and stepping workloads on a GPU, beside PyTorch and JAX.

    python bench_gpu.py [NAME ...] [--sizes small,large] [--systems plain,cupy,torch,jax]

``plain`` is the undifferentiated program on CuPy, and ``cupy`` is adcompiler. ``small`` has the
inputs of bench.py, and ``large`` inputs that fill a GPU. Each cell is the median milliseconds of
warm calls, to the end of the device's work, in a process of its own. A result counts only if its
value and its slope along a random direction match the plain program's.
"""

import argparse
import importlib.util
import json
import multiprocessing
import os
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from types import FunctionType, SimpleNamespace

import numpy as np
import peers
import workloads

GROUPS = {name: workloads.GROUPS[name] for name in ("array", "stepping")}
PROGRAMS = {f.__name__: f for group in GROUPS.values() for f in group}


def large_inputs(name):
    """A few gigabytes of work each. None for the one workload whose state has a fixed size."""
    rng = np.random.default_rng(0)

    def normal(*shape):
        return rng.standard_normal(shape)

    match name:
        case "logistic":
            return normal(128) / 8, normal(2**20, 128), rng.integers(0, 2, 2**20).astype(float)
        case "rosenbrock":
            return (normal(2**26),)
        case "mlp":
            sizes = [(784, 2048), (2048, 2048), (2048, 10)]
            layers = [(normal(m, n) / m**0.5, normal(n)) for m, n in sizes]
            return layers, normal(2**14, 784), rng.integers(0, 10, 2**14)
        case "mixture":
            shapes = (64,), (64, 32), (64, 32), (64, 32, 32)
            return tuple(normal(*shape) / 4 for shape in shapes), normal(2**15, 32)
        case "gaussian_process":
            points = normal(6000, 3)
            distances = np.sum((points[:, None] - points) ** 2, axis=2)
            return np.array([0.1, 0.2, -2.0]), distances, normal(6000)
        case "volume_render":
            depths = np.sort(rng.uniform(0.01, 0.99, (2**18, 128)))
            return rng.uniform(0.0, 0.1, 4096), np.linspace(0, 1, 4096), depths, normal(2**18, 1)
        case "lstm":
            return (normal(4096, 8192) / 64, normal(8192)), normal(100, 2048)
        case "kalman":
            transition = 0.8 * np.eye(1024) + normal(1024, 1024) / 320
            return (transition, normal(8, 1024) / 32, np.ones(1024), np.ones(8)), normal(50, 8)
        case "wave":
            return rng.uniform(0.1, 0.3, (2046, 2046)), np.pad(normal(2046, 2046), 1), 50
    return None


SIZES = {"small": workloads.inputs, "large": large_inputs}


def plain_program(name):
    """The workload, with CuPy's modules in place of NumPy's and SciPy's."""
    import cupy
    import cupyx.scipy.linalg
    import cupyx.scipy.special

    # cupy.array takes no list of device numbers.
    xp = SimpleNamespace(**vars(cupy) | {"array": cupy.stack})
    scope = vars(workloads) | dict(np=xp, linalg=cupyx.scipy.linalg, special=cupyx.scipy.special)
    functions = {key: f for key, f in scope.items() if isinstance(f, FunctionType)}
    scope.update({key: FunctionType(f.__code__, scope) for key, f in functions.items()})
    return scope[name]


def uploaded(args):
    import cupy

    return peers.tree_map(lambda x: cupy.asarray(x) if isinstance(x, np.ndarray) else x, args)


def with_cupy(f, args):
    import cupy

    args = uploaded(args)

    def call():
        result = f(*args)
        cupy.cuda.runtime.deviceSynchronize()
        return result

    return call


def with_torch(program, args):
    import torch

    torch.set_default_device("cuda")
    torch.from_numpy = partial(torch.as_tensor, device="cuda")  # It is how peers.py converts.
    derivative = peers.with_torch(program, args)

    def call():
        result = derivative()
        torch.cuda.synchronize()
        return result

    return call


def with_jax(program, args):
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    import jax

    if jax.default_backend() != "gpu":
        raise RuntimeError("this JAX does not use the GPU")
    return peers.with_jax(program, args)


def prepare(system, name, args):
    if system == "plain":
        return with_cupy(plain_program(name), args)
    if system == "cupy":
        import adcompiler

        return with_cupy(adcompiler.value_and_grad(PROGRAMS[name]), args)
    return {"torch": with_torch, "jax": with_jax}[system](getattr(peers, name), args)


def on_host(array):
    return (
        array.get() if hasattr(array, "get") else np.asarray(getattr(array, "cpu", lambda: array)())
    )


def verify(name, args, value, gradient):
    rng = np.random.default_rng(1)
    direction = peers.tree_map(lambda x: rng.standard_normal(x.shape), args[0])
    f, rest = plain_program(name), uploaded(args[1:])

    def at(h):
        along = iter(peers.flatten(direction))
        return float(f(uploaded(peers.tree_map(lambda x: x + h * next(along), args[0])), *rest))

    pairs = zip(peers.flatten(gradient), peers.flatten(direction), strict=True)
    slope = sum(np.sum(on_host(g) * v) for g, v in pairs)
    np.testing.assert_allclose(float(value), at(0.0), rtol=1e-8)
    noise = 1e-8 * abs(float(value))  # What rounding leaves in a difference over this step.
    np.testing.assert_allclose(slope, (at(1e-6) - at(-1e-6)) / 2e-6, rtol=1e-4, atol=noise)


def measure(system, name, size):
    if (args := SIZES[size](name)) is None:
        return None
    call = prepare(system, name, args)
    start = time.perf_counter()
    call()
    first, times = time.perf_counter() - start, []
    while len(times) < 3 or sum(times) < 0.5:
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    if system != "plain":
        verify(name, args, *result)
    return {"ms": 1e3 * statistics.median(times), "first_s": first}


def isolated(system, name, size):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        try:
            return pool.submit(measure, system, name, size).result()
        except Exception as error:
            print(f"  {name} in {system}: {error!r:.300}", file=sys.stderr)
            return "fails"


def device_name():
    from adcompiler import targets

    try:
        targets.require_runnable("cupy")
    except (ImportError, RuntimeError) as error:
        sys.exit(f"No GPU, so nothing was timed: {error}")
    import cupy

    return f"{cupy.cuda.runtime.getDeviceProperties(0)['name'].decode()}, CuPy {cupy.__version__}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", default=list(PROGRAMS))
    parser.add_argument("--sizes", default="small,large")
    parser.add_argument("--systems", default="plain,cupy,torch,jax")
    parser.add_argument("--json", help="write every figure, first calls included, to this file")
    options = parser.parse_args()
    print(device_name())
    wanted = options.systems.split(",")
    systems = [x for x in wanted if x in ("plain", "cupy") or importlib.util.find_spec(x)]
    if missing := [x for x in wanted if x not in systems]:
        print(f"not installed: {', '.join(missing)}")
    table = {}
    print(f"{'ms':24}" + "".join(f"{x:>11}" for x in [*systems, "cupy/plain", "torch/cupy"]))
    for size in options.sizes.split(","):
        for name in options.names:
            row = table[f"{name} {size}"] = {x: isolated(x, name, size) for x in systems}
            times = {x: cell["ms"] for x, cell in row.items() if isinstance(cell, dict)}
            cells = [f"{times[x]:.4g}" if x in times else row[x] or "-" for x in systems]
            for above, below in ("cupy", "plain"), ("torch", "cupy"):
                both = above in times and below in times
                cells.append(f"{times[above] / times[below]:.2f}" if both else "-")
            print(f"{name:18}{size:6}" + "".join(f"{cell:>11}" for cell in cells), flush=True)
    if options.json:
        with open(options.json, "w") as file:
            json.dump(table, file, indent=1)
    return int(any(row.get(x) == "fails" for row in table.values() for x in ("plain", "cupy")))


if __name__ == "__main__":
    sys.exit(main())
