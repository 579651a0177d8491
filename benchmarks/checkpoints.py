"""What ``checkpointed`` saves and costs, for the value and gradient of 10,000 steps.

Memory is the peak of a compiled derivative's first call in a new thread, since each thread keeps
its native tapes for the next call. Time is the least CPU time of three calls.
"""

import argparse
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import adcompiler as ad

STEPS = 10_000
SIZE = 1000


def diffusion(k, u, steps, loop):
    """Writes its state in place, and records a trace."""
    trace = np.zeros(steps)
    for t in loop(range(steps)):
        u[1:-1] += k * (1.0 + u[1:-1] ** 2) * (u[2:] - 2.0 * u[1:-1] + u[:-2])
        trace[t] = u[10]
    return np.sum(trace**2)


def wave(k, u, steps, loop):
    """Swaps three buffers, and accumulates a loss."""
    old, new, loss = u.copy(), np.zeros_like(u), 0.0
    for _ in loop(range(steps)):
        curvature = u[2:] - 2.0 * u[1:-1] + u[:-2]
        new[1:-1] = 2.0 * u[1:-1] - old[1:-1] + k * (curvature - 0.01 * u[1:-1] ** 3)
        old, u, new = u, new, old
        loss += u[10] ** 2
    return loss


def pendulums(k, u, steps, loop):
    """Makes new arrays at each step."""
    v = np.zeros_like(u)
    for _ in loop(range(steps)):
        v = v - 0.01 * k * np.sin(u)
        u = u + 0.01 * v
    return np.sum(u * u)


def unmarked(steps):
    return steps


def call(derivative, steps, loop):
    return derivative(0.1, np.sin(np.linspace(0.0, np.pi, SIZE)), steps, loop)


def peak(derivative, loop):
    """In megabytes. It covers NumPy's allocations and Numba's."""
    tracemalloc.start()
    call(derivative, STEPS, loop)
    try:
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


def duration(derivative, loop):
    start = time.process_time()
    call(derivative, STEPS, loop)
    return (time.process_time() - start) * 1e3


def compare(function, target):
    """The peaks and the times, unmarked and checkpointed."""
    derivative, loops = (
        ad.value_and_grad(function, (0, 1), target=target),
        [unmarked, ad.checkpointed],
    )
    (_, wanted), (_, found) = (call(derivative, 50, loop) for loop in loops)
    np.testing.assert_allclose(np.hstack(found), np.hstack(wanted), rtol=1e-8, atol=1e-12)
    peaks = []
    for loop in loops:
        with ThreadPoolExecutor(1) as thread:
            peaks.append(thread.submit(peak, derivative, loop).result())
    rounds = [[duration(derivative, loop) for loop in loops] for _ in range(3)]
    return peaks, np.min(rounds, axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", choices=["numpy", "numba"], action="append")
    targets = parser.parse_args().target or ["numpy", "numba"]
    print("| Loop | Target | Stored, MB | Checkpointed, MB | Memory | Stored, ms | Time |")
    print("| --- | --- | ---: | ---: | ---: | ---: | ---: |")
    for target in targets:
        for function in diffusion, wave, pendulums:
            (stored, kept), (before, after) = compare(function, target)
            print(
                f"| `{function.__name__}` | {target} | {stored:.0f} | {kept:.1f} | "
                f"1/{stored / kept:.0f} | {before:.0f} | {after / before:.2f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
