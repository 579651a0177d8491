#!/usr/bin/env python3
"""Time value-and-gradient of each workload in adcompiler and its peers, side by side.

    python bench.py [NAME|GROUP ...] [--systems plain,autograd,torch,jax,numpy,numba] [--json FILE]

``plain`` is the undifferentiated program; ``numpy`` and ``numba`` are adcompiler's targets. Each
cell is the median milliseconds of warm calls, in a process of its own. A result counts only if its
value and its slope along a random direction match the plain program's.

With no name it runs the fourteen of workloads.py. The groups ``fields``, ``harder`` and ``untuned``
are those of the files so named. ``inductor`` is ``torch.compile``, which runs only if it is named:
it unrolls each loop, and so takes minutes to compile a long one.

First calls start from an empty cache of native code, which the other scripts here then reuse.
"""

import argparse
import json
import multiprocessing
import os
import shutil
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import fields
import fields_peers
import harder
import numpy as np
import peers
import untuned
import workloads

SUITES = {
    workloads: peers,
    fields: fields_peers,
    harder: harder,
    untuned: untuned,
}  # with their ports
GROUPS = {name: group for suite in SUITES for name, group in suite.GROUPS.items()}
PROGRAMS = {f.__name__: f for group in GROUPS.values() for f in group}
GROUP_OF = {f.__name__: name for name, group in GROUPS.items() for f in group}
HEADLINE = [name for name in PROGRAMS if GROUP_OF[name] in workloads.GROUPS]
CACHES = Path(__file__).resolve().parents[1] / "build" / "bench" / "caches"
TARGETS = ("numpy", "numba")
COMPARISONS = [
    ("numpy", ["autograd", "torch"]),
    ("numba", ["torch"]),
    ("numba", ["autograd", "torch", "inductor", "jax"]),
]


def suite_of(name):
    return next(suite for suite in SUITES if GROUP_OF[name] in suite.GROUPS)


def inputs(name, scale=1):
    return suite_of(name).inputs(name, *[scale] * (scale != 1))


def chosen(description):
    """The workloads that the command line of one of the other scripts asks for."""
    parser = argparse.ArgumentParser(description=description.splitlines()[0])
    parser.add_argument(
        "-k", action="append", metavar="WORD", help="only those with WORD in their name or group"
    )
    words = parser.parse_args().k or [""]
    scalable = [name for name in PROGRAMS if suite_of(name) in (workloads, fields)]
    names = [name for name in scalable if any(x in f"{name} {GROUP_OF[name]}" for x in words)]
    return names or parser.error("no workload matches")


def in_new_process(cache, function, *args):
    """It keeps its native code in the folder of CACHES named ``cache``, not in the user's."""
    os.environ["ADCOMPILER_CACHE"] = os.environ["NUMBA_CACHE_DIR"] = str(CACHES / cache)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *args).result()


def prepare(system, name, scale=1):
    args = inputs(name, scale)
    if system == "plain":
        return partial(PROGRAMS[name], *args)
    if system in peers.SYSTEMS:
        ports = SUITES[suite_of(name)]
        port = getattr(ports, f"{name}_peer", None) or getattr(ports, name)
        return peers.SYSTEMS[system](port, args)
    import adcompiler

    return partial(adcompiler.value_and_grad(PROGRAMS[name], target=system), *args)


def verify(name, value, gradient):
    first, *rest = inputs(name)

    def direction():
        rng = np.random.default_rng(1)
        return lambda x: rng.standard_normal(x.shape)

    def at(h):
        along = direction()
        return PROGRAMS[name](peers.tree_map(lambda x: x + h * along(x), first), *rest)

    along = direction()
    slope = sum(np.sum(np.asarray(g) * along(g)) for g in peers.flatten(gradient))
    np.testing.assert_allclose(float(value), at(0.0), rtol=1e-9)
    np.testing.assert_allclose(slope, (at(1e-7) - at(-1e-7)) / 2e-7, rtol=1e-4)


def measure(system, name):
    call = prepare(system, name)
    start = time.perf_counter()
    call()
    first, times = time.perf_counter() - start, []
    while len(times) < 3 or sum(times) < 0.5:
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    if system != "plain":
        verify(name, *result)
    return {"ms": 1e3 * statistics.median(times), "first_s": first}


def ratios(table, ours, theirs):
    """Per workload, how many times faster ``ours`` is than the fastest of ``theirs``."""
    found = {}
    for name, row in table.items():
        rivals = [row[system]["ms"] for system in theirs if row.get(system)]
        if rivals and ours in row:
            found[name] = min(rivals) / row[ours]["ms"] if row[ours] else 1e-3
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", default=HEADLINE)
    parser.add_argument("--systems", default="plain,autograd,torch,jax,numpy,numba")
    parser.add_argument("--json", help="write every figure, first calls included, to this file")
    options = parser.parse_args()
    if unknown := set(options.names) - {*PROGRAMS, *GROUPS}:
        parser.error(f"no such workload or group: {', '.join(sorted(unknown))}")
    systems, table = options.systems.split(","), {}
    print(f"{'ms':18}" + "".join(f"{system:>11}" for system in systems))
    names = [name for name in PROGRAMS if {name, GROUP_OF[name]} & set(options.names)]
    for name in names:
        row = table[name] = {}
        for system in systems:
            if system == "numba":
                shutil.rmtree(CACHES / name, ignore_errors=True)
            try:
                row[system] = in_new_process(name, measure, system, name)
            except Exception as error:
                row[system] = None
                print(f"  {name} in {system}: {error!r:.150}", file=sys.stderr)
        cells = [f"{cell['ms']:.4g}" if cell else "fails" for cell in row.values()]
        print(f"{name:18}" + "".join(f"{cell:>11}" for cell in cells), flush=True)
    if speeds := ratios(table, "numpy", ["plain"]).values():
        mean, worst = 1 / statistics.geometric_mean(speeds), 1 / min(speeds)
        print(f"numpy costs {mean:.2f}x the plain call, worst {worst:.2f}x")
    for ours, theirs in COMPARISONS:
        if found := ratios(table, ours, theirs):
            means = {"all": statistics.geometric_mean(found.values())}
            for group in GROUPS:
                if inside := [r for name, r in found.items() if GROUP_OF[name] == group]:
                    means[group] = statistics.geometric_mean(inside)
            means["median"] = statistics.median(found.values())
            means["worst"] = min(found.values())
            summary = ", ".join(f"{key} {ratio:.2f}x" for key, ratio in means.items())
            timed = [system for system in theirs if system in systems]
            rival = timed[0] if len(timed) == 1 else f"the fastest of {'/'.join(timed)}"
            print(f"{ours} against {rival}: {summary}")
    for target in TARGETS:
        if firsts := [row[target]["first_s"] for row in table.values() if row.get(target)]:
            median = statistics.median(firsts)
            print(f"first call on {target}: median {median:.2f} s, worst {max(firsts):.2f} s")
    both = [row for row in table.values() if row.get("numba") and row.get("jax")]
    if slower := [row["numba"]["first_s"] / row["jax"]["first_s"] for row in both]:
        print(f"first call on numba: {statistics.geometric_mean(slower):.2f}x that on jax")
    if options.json:
        with open(options.json, "w") as file:
            json.dump(table, file, indent=1)
    return 0 if all(row.get(ours, True) for row in table.values() for ours in TARGETS) else 1


if __name__ == "__main__":
    sys.exit(main())
