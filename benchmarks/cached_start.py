#!/usr/bin/env python3
"""Time the first call on "numba" in a new process, when its native code is on disk.

    python cached_start.py [-k WORD]...

The yardstick is the first call of a trivial function under Numba's own ``cache=True``. Both include
the import of Numba. Each figure is the least of three processes that compiled nothing.
"""

import statistics
import time

import bench
import numpy as np


def first_element(x):
    return x[0]


def trivial():
    import numba

    numba.njit(first_element, cache=True)(np.ones(3))


def first_call(name):
    call = trivial if name == "trivial" else bench.prepare("numba", name)
    start = time.perf_counter()
    result = call()
    seconds = time.perf_counter() - start
    if name != "trivial":
        bench.verify(name, *result)
    return seconds


def cached_first_call(name):
    times = []
    for _ in range(4):  # One may have to fill the cache.
        before = set((bench.CACHES / name).rglob("*"))
        seconds = bench.in_new_process(name, first_call, name)
        if before and before == set((bench.CACHES / name).rglob("*")):
            times.append(seconds)
        if len(times) == 3:
            return min(times)
    raise RuntimeError(f"{name} is compiled again in each process")


def main():
    names, yardstick, extras = bench.chosen(__doc__), cached_first_call("trivial"), []
    print(f"{'s':18}{'first call':>12}{'more':>8}\n{'trivial':18}{yardstick:12.2f}")
    for name in names:
        seconds = cached_first_call(name)
        extras.append(seconds - yardstick)
        print(f"{name:18}{seconds:12.2f}{extras[-1]:8.2f}", flush=True)
    print(f"more than trivial: median {statistics.median(extras):.2f} s, worst {max(extras):.2f} s")


if __name__ == "__main__":
    main()
