#!/usr/bin/env python3
"""Time value-and-gradient of the array and stepping workloads on a GPU, beside PyTorch and JAX.

    python bench_gpu.py [NAME ...] [--sizes small,large] [--systems plain,cupy,torch,compiled,jax]

``plain`` is the undifferentiated program on CuPy, ``cupy`` is adcompiler, and ``compiled`` is
``torch.compile``. ``small`` has the inputs of bench.py, and ``large`` inputs that fill a GPU. Each
cell is the median milliseconds of warm calls, to the end of the device's work, in a process of its
own. A result counts only if its value and its slope along a random direction match the plain
program's.

Cells compile side by side, one to a core, and are then timed one at a time. Each such wave gets
its share of ``--seconds``, and a cell that outlasts it is shown as ``late``.
"""

import argparse
import importlib.util
import json
import multiprocessing
import os
import statistics
import sys
import time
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


def with_compiled_torch(program, args):
    import torch

    return with_torch(torch.compile(program), args)


def with_jax(program, args):
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    import jax

    if jax.default_backend() != "gpu":
        raise RuntimeError("this JAX does not use the GPU")
    return peers.with_jax(program, args)


# The package that each needs, and what runs it.
PEERS = {
    "torch": ("torch", with_torch),
    "compiled": ("torch", with_compiled_torch),
    "jax": ("jax", with_jax),
}


def prepare(system, name, args):
    if system == "plain":
        return with_cupy(plain_program(name), args)
    if system == "cupy":
        import adcompiler

        return with_cupy(adcompiler.value_and_grad(PROGRAMS[name]), args)
    return PEERS[system][1](getattr(peers, name), args)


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


def measure(system, name, size, wait_for_turn):
    if (args := SIZES[size](name)) is None:
        return None
    call = prepare(system, name, args)
    start = time.perf_counter()
    result = call()
    first, times = time.perf_counter() - start, []
    if system != "plain":
        verify(name, args, *result)
    wait_for_turn()
    while len(times) < 3 or sum(times) < 0.25:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return {"ms": 1e3 * statistics.median(times), "first_s": first}


def serve(pipe, work, cell):
    try:
        pipe.send(work(*cell, lambda: (pipe.send("warm"), pipe.recv())))
    except Exception as error:
        print(f"  {' '.join(cell)}: {error!r:.300}", file=sys.stderr)
        pipe.send("fails")


def answer(pipe, deadline):
    try:
        return pipe.recv() if pipe.poll(max(deadline - time.monotonic(), 0)) else "late"
    except EOFError:
        return "fails"


def run_wave(cells, seconds, work=measure):
    """Two thirds of the time is for compiling. What is not warm by then ends before any timing."""
    context, start, running = multiprocessing.get_context("spawn"), time.monotonic(), {}
    for cell in cells:
        ours, theirs = context.Pipe()
        running[cell] = ours, context.Process(target=serve, args=(theirs, work, cell))
        running[cell][1].start()
        theirs.close()
    found = {cell: answer(pipe, start + 2 * seconds / 3) for cell, (pipe, _) in running.items()}
    for cell in sorted(cells, key=lambda cell: found[cell] == "warm"):
        pipe, process = running[cell]
        if found[cell] == "warm":
            pipe.send("go")
            found[cell] = answer(pipe, start + seconds)
        process.kill()
        process.join()
    return found


def waves(names, sizes, systems):
    """Large inputs take gigabytes of the device's memory, so fewer of them run together."""
    cores = len(os.sched_getaffinity(0))
    for size in sizes:
        rows = max(min(cores // len(systems), 2 if size == "large" else cores), 1)
        for start in range(0, len(names), rows):
            yield [(x, name, size) for name in names[start : start + rows] for x in systems]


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
    parser.add_argument("--systems", default="plain,cupy,torch,compiled,jax")
    parser.add_argument("--json", help="write every figure, first calls included, to this file")
    parser.add_argument("--seconds", type=float, default=560, help="for the whole run")
    options = parser.parse_args()
    deadline = time.monotonic() + options.seconds
    print(device_name())
    wanted = options.systems.split(",")
    systems = [x for x in wanted if x not in PEERS or importlib.util.find_spec(PEERS[x][0])]
    if missing := [x for x in wanted if x not in systems]:
        print(f"not installed: {', '.join(missing)}")
    table, pending = {}, list(waves(options.names, options.sizes.split(","), systems))
    ratios = [("cupy", "plain"), *((x, "cupy") for x in systems if x in PEERS)]
    print(f"{'ms':24}" + "".join(f"{x:>14}" for x in [*systems, *map("/".join, ratios)]))
    while pending:
        seconds = (deadline - time.monotonic()) / len(pending)
        found = run_wave(pending.pop(0), seconds)
        for name, size in dict.fromkeys(cell[1:] for cell in found):
            row = table[f"{name} {size}"] = {x: found[x, name, size] for x in systems}
            times = {x: cell["ms"] for x, cell in row.items() if isinstance(cell, dict)}
            cells = [f"{times[x]:.4g}" if x in times else row[x] or "-" for x in systems]
            for above, below in ratios:
                both = above in times and below in times
                cells.append(f"{times[above] / times[below]:.2f}" if both else "-")
            print(f"{name:18}{size:6}" + "".join(f"{cell:>14}" for cell in cells), flush=True)
    if options.json:
        with open(options.json, "w") as file:
            json.dump(table, file, indent=1)
    return int(any(row.get(x) == "fails" for row in table.values() for x in ("plain", "cupy")))


if __name__ == "__main__":
    sys.exit(main())
