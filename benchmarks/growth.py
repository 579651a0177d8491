#!/usr/bin/env python3
"""Measure peak memory beside PyTorch's, and how time and memory grow at ten times the work.

    python growth.py [-k WORD]...

Memory is how far two calls raise the process's resident peak, in MiB, with the inputs built and the
code compiled. It includes the gradient, and whatever is kept for the next call. In comparisons,
less than 2 MiB counts as 2, since Python's allocator has about that much in hand. This needs Linux
and glibc.
"""

import ctypes
import gc
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import bench

SCALE = 10
RESOLUTION = 2.0  # MiB


def resident():
    """The present and the peak use in MiB, less the pages of libraries."""
    fields = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    now, peak, files = (int(fields[key].split()[0]) / 1024 for key in ("VmRSS", "VmHWM", "RssFile"))
    return now - files, peak - files


def timed(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def measure(system, name, scales):
    """For each scale, which must ascend, the growth in MiB and the seconds of a warm call."""
    calls = [bench.prepare(system, name, scale) for scale in scales]
    with ThreadPoolExecutor(1) as pool:  # What a thread keeps for its next call ends with it.
        bench.verify(name, *pool.submit(calls[0]).result())
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # This resets the peak.
    before, found = resident()[0], []
    for call in calls:
        times = [timed(call), timed(call)]
        growth = max(resident()[1] - before, 0.0)
        while system != "torch" and sum(times[2:]) < 0.1:  # The first two page memory in.
            times.append(timed(call))
        found.append((growth, min(times)))
    return found


def main():
    names, larger, steeper = bench.chosen(__doc__), [], []
    print(f"{'':18}{'MiB':>24}{f'time at {SCALE}x':>16}{f'memory at {SCALE}x':>16}")
    print(f"{'':18}" + "".join(f"{system:>8}" for system in ("torch", *bench.TARGETS * 3)))
    for name in names:
        [(allowed, _)] = bench.in_new_process(name, measure, "torch", name, [1])
        memory, slower, fatter = [], [], []
        for target in bench.TARGETS:
            small, large = bench.in_new_process(name, measure, target, name, [1, SCALE])
            memory.append(small[0])
            slower.append(large[1] / small[1])
            fatter.append(max(large[0], RESOLUTION) / max(small[0], RESOLUTION))
            larger += [f"{name} on {target}"] * (small[0] > max(allowed, RESOLUTION))
            steeper += [f"{name} on {target}"] * (max(slower[-1], fatter[-1]) > 2 * SCALE)
        cells = "".join(f"{x:8.1f}" for x in (allowed, *memory, *slower, *fatter))
        print(f"{name:18}{cells}", flush=True)
    print("more memory than PyTorch:", ", ".join(larger) or "none")
    print(f"more than {2 * SCALE} times the time or memory:", ", ".join(steeper) or "none")


if __name__ == "__main__":
    main()
