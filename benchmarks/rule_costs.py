"""What each library rule costs beside its function, on a small and on a large input.

    python benchmarks/rule_costs.py [-k PATTERN] [--all] [--target numba]

The calls are the examples of the rules' own test. For the large input their arrays grow until a
plain call takes a millisecond. A cost is the processor time of value and gradient in plain calls.
Memory is their peak over that of the plain call with its inputs. Rules over the limit are listed.
"""

import argparse
import re
import sys
import tempfile
import time
import tracemalloc
import warnings
from pathlib import Path

import numpy as np

import adcompiler as ad

sys.path[:0] = [str(Path(__file__).parents[1] / folder) for folder in ("tests/rules", "tests")]
from rule_checks import load  # noqa: E402
from rule_examples import EXAMPLES, STANDARD_INPUTS, is_float  # noqa: E402

LIMIT = 6  # In plain calls, and in their memory.
LONG_ENOUGH = 1e-3  # Seconds.
MOST_ELEMENTS = 300_000


def seconds(function, args):
    """The least of a few timings, each of enough calls for the clock to resolve."""
    count, timings = 1, []
    while len(timings) < 3 and sum(timings) * count < 0.3:
        began = time.process_time()
        for _ in range(count):
            function(*args)
        if (spent := time.process_time() - began) < LONG_ENOUGH:
            count *= 4
        else:
            timings.append(spent / count)
    return min(timings)


def peak_bytes(function, args):
    tracemalloc.start()
    function(*args)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def grown(name, value, factor):
    """A standard input with its axes of 3 and 4 stretched, and with values of the same kind."""
    if value is not STANDARD_INPUTS.get(name) or np.ndim(value) == 0:
        return value
    shape = [extent * factor if extent > 2 else extent for extent in value.shape]
    if np.prod(shape) > MOST_ELEMENTS:
        raise MemoryError
    rng = np.random.default_rng([*name.encode()])
    if not is_float(value):
        return rng.choice(value, shape)
    if name in ("M", "N", "Ms"):
        return rng.uniform(-0.4, 0.4, shape) / factor + np.diag(np.linspace(1.5, 3.5, shape[-1]))
    values = rng.uniform(np.abs(value).min(), np.abs(value).max(), shape)
    values *= rng.choice(np.sign(value).ravel(), shape)
    return np.sort(values) if name == "knots" else values


def large_arguments(example, f):
    """None if the example works only at its own size."""
    found = None
    for factor in 4 ** np.arange(1, 9):
        try:
            args = [grown(name, example.inputs[name], factor) for name in example.names]
            began = time.process_time()
            if not np.isfinite(f(*args)) or sum(map(np.size, args)) == sum(
                map(np.size, example.args)
            ):
                break
        except Exception:  # The call has sizes of its own, which no longer fit.
            break
        found = args
        if time.process_time() - began > LONG_ENOUGH:
            break
    return found


def total_of(f):
    def total(*args):
        result = f(*args)
        parts = list(result) if isinstance(result, (tuple, list)) else [result]
        return 1.0 * sum([np.sum(np.real(part)) for part in parts])

    return total


def measure(example, folder, target):
    """The cost on the small input, and the cost and the memory on the large one."""
    f = total_of(load(example, folder).f)
    varied = tuple(place for place, arg in enumerate(example.args) if is_float(arg))
    gradient = ad.value_and_grad(f, varied, target=target)
    gradient(*example.args)
    small = seconds(gradient, example.args) / seconds(f, example.args)
    if (args := large_arguments(example, f)) is None:
        return small, np.nan, np.nan
    gradient(*args)
    needed = peak_bytes(f, args) + sum(np.asarray(arg).nbytes for arg in args)
    return small, seconds(gradient, args) / seconds(f, args), peak_bytes(gradient, args) / needed


def one_for_each_rule(pattern):
    seen = set()
    for example in EXAMPLES:
        functions = set(filter(callable, example.functions))
        if re.search(pattern, f"{example.file}:{example}") and not functions <= seen:
            if example.maps_floats_to_floats:
                seen |= functions
                yield example


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("-k", default="", help="only the examples in which this pattern is found")
    parser.add_argument("--all", action="store_true", help="list those within the limit too")
    parser.add_argument("--target", default="numpy")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    rows = []
    print(f"{'small':>7} {'large':>7} {'memory':>7}")
    with tempfile.TemporaryDirectory() as folder:
        for example in one_for_each_rule(options.k):
            try:
                rows.append(figures := measure(example, Path(folder), options.target))
            except ad.CompileError as error:
                print(f"refused: {example}: {error.cause}")
                continue
            if options.all or np.nanmax(figures) > LIMIT:
                print(*(f"{x:7.1f}" for x in figures), example, flush=True)
    for name, column in zip(("small", "large", "memory"), np.transpose(rows), strict=True):
        known = column[~np.isnan(column)]
        over = np.sum(known > LIMIT)
        print(f"{name}: median {np.median(known):.1f}; {over} of {len(known)} are over {LIMIT}")


if __name__ == "__main__":
    main()
