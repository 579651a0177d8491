#!/usr/bin/env python3
"""Draw the times that ``bench.py --json`` wrote, each over that of the "numba" target.

python chart.py RESULTS.json ... -o CHART.svg
"""

import argparse
import json
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

# The colours are Okabe and Ito's, which stay apart for colour-blind readers.
SYSTEMS = {
    "jax": ("JAX, jit", "o", "#0072B2"),
    "torch": ("PyTorch", "s", "#D55E00"),
    "autograd": ("autograd", "^", "#CC79A7"),
    "numpy": ('adcompiler, "numpy"', "D", "#009E73"),
}


def draw(tables):
    """One row for each workload, with a line between tables."""
    rows = {name: row for table in tables for name, row in table.items()}
    figure = Figure(figsize=(8, 1.3 + 0.26 * len(rows)), layout="constrained")
    axes = figure.subplots()
    for system, (label, marker, colour) in SYSTEMS.items():
        points = [
            (row[system]["ms"] / row["numba"]["ms"], place)
            for place, row in enumerate(rows.values())
            if row.get(system) and row.get("numba")
        ]
        if points:
            axes.plot(*zip(*points, strict=True), marker, color=colour, label=label, markersize=6)
    axes.axvline(1, color="black", linewidth=1.2, zorder=1, label='adcompiler, "numba"')
    for table in tables[1:]:
        axes.axhline(list(rows).index(next(iter(table))) - 0.5, color="0.5", linewidth=0.8)
    axes.set_xscale("log")
    axes.set_xlim(left=min(0.5, axes.get_xlim()[0]))
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.xaxis.set_minor_formatter("")
    axes.set_xlabel('Time of value and gradient over that of "numba". Left of the line it loses.')
    axes.set_yticks(range(len(rows)), list(rows))
    axes.set_ylim(len(rows) - 0.5, -0.5)
    axes.grid(color="0.9")
    axes.set_axisbelow(True)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=5, frameon=False, columnspacing=1.0)
    return figure


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("results", nargs="+", type=Path)
    parser.add_argument("-o", "--output", required=True, type=Path)
    options = parser.parse_args()
    figure = draw([json.loads(path.read_text()) for path in options.results])
    # With a fixed salt and no date, the same figures give the same bytes.
    with matplotlib.rc_context({"svg.hashsalt": "adcompiler", "svg.fonttype": "none"}):
        figure.savefig(options.output, metadata={"Date": None})


if __name__ == "__main__":
    main()
