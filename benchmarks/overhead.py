#!/usr/bin/env python3
"""Time what a warm call of a gradient costs beyond its arithmetic, for one small array.

    python overhead.py

The arithmetic is the generated function on "numpy", with its one ``np.errstate``, and the kernel on
"numba". Each figure is the least of many batches, in microseconds.
"""

import os
import timeit

import numpy as np

import adcompiler as ad

INNERMOST = {"numpy": "valley_grad", "numba": "valley_grad_kernel"}


def valley(x):
    return np.sum(100.0 * (x[1:] - x[:-1] ** 2) ** 2 + (1.0 - x[:-1]) ** 2)


def quickest(functions, x):
    """Batches take turns, so that a change in the machine's speed reaches each function alike."""
    timers = [timeit.Timer("f(x)", globals={"f": f, "x": x}) for f in functions]
    rounds = [[timer.timeit(100) for timer in timers] for _ in range(300)]
    return 1e6 * np.min(rounds, axis=0) / 100


def main():
    os.environ["ADCOMPILER_CACHE"] = "off"
    x = np.linspace(0.0, 1.0, 8)
    print(f"{'us':8}{'call':>12}{'arithmetic':>12}{'overhead':>12}")
    for target, name in INNERMOST.items():
        gradient, generated = ad.grad(valley, target=target), {}
        exec(gradient.source(x), generated)
        np.testing.assert_allclose(np.ravel(generated[name](x)), gradient(x))
        call, arithmetic = quickest([gradient, generated[name]], x)
        print(f"{target:8}{call:12.2f}{arithmetic:12.2f}{call - arithmetic:12.2f}")


if __name__ == "__main__":
    main()
