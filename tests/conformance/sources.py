#!/usr/bin/env python3
"""Measure the generated source of conformance cases, after three calls of each gradient.

    python sources.py PATH ... [--target numpy|numba] [-k WORD] [--keep FOLDER]

A case is *typed* if ``explain`` lists no dynamic line and its source does not import adcompiler.
For those, the figures are:

    growth     lines of generated source over lines of the user's code that a plain call runs
    unnamed    the share of assignments to names such as ``t7`` or ``shape_3``
    long       lines of over 100 characters
    litter     operations that do nothing, such as ``x + 0`` or ``y | False``

They point at what to read, and do not replace reading it. ``--keep`` saves each source for that.
"""

from __future__ import annotations

import argparse
import ast
import os
import re
import statistics
import sys
from functools import partial
from pathlib import Path
from types import FrameType
from typing import Any, NamedTuple

import run

UNNAMED = re.compile(r"(d_)?(t\d+|[a-z]\d+_\d+|(shape|value|tmp|temp|var)_?\d+)")
NEUTRAL = {ast.Add: 0, ast.Sub: 0, ast.Mult: 1, ast.BitOr: False, ast.BitAnd: True}
LIBRARY = re.compile(
    r"-packages/(numpy|scipy|pandas|numba)/|/lib/python[\d.]+/(?!site-packages)|^<"
)


class Figures(NamedTuple):
    growth: float
    unnamed: float
    long: int
    litter: int

    def __str__(self) -> str:
        return "growth {:5.1f}  unnamed {:4.0%}  long {:3}  litter {:3}".format(*self)


def lines_run(build: run.Case) -> int:
    first, case = build(), build()
    first["f"](*first["args"])  # Imports and compilation are not part of the count.
    seen = set()

    def trace(frame: FrameType, event: str, argument: Any) -> Any:
        if LIBRARY.search(frame.f_code.co_filename):
            return None
        seen.add((frame.f_code.co_filename, frame.f_lineno))
        return trace

    sys.settrace(trace)
    try:
        case["f"](*case["args"])
    finally:
        sys.settrace(None)
    return max(len(seen), 1)


def is_litter(node: ast.AST) -> bool:
    match node:
        case ast.UnaryOp(op=ast.Not() | ast.USub(), operand=ast.UnaryOp(op=inner)):
            return type(inner) is type(node.op)
        case ast.BinOp(right=ast.Constant(value=value)):
            neutral = NEUTRAL.get(type(node.op))
            return type(value) is type(neutral) and value == neutral
    return False


def figures_of(source: str, user_lines: int) -> Figures:
    nodes = list(ast.walk(ast.parse(source)))
    stores = [n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)]
    code = [line for line in source.splitlines() if line.strip() and line.strip()[0] != "#"]
    return Figures(
        growth=len(code) / user_lines,
        unnamed=sum(bool(UNNAMED.fullmatch(name)) for name in stores) / max(len(stores), 1),
        long=sum(len(line) > 100 for line in code),
        litter=sum(map(is_litter, nodes)),
    )


def measure(build: run.Case, target: str) -> tuple[str, Figures | None]:
    """The source of the case's gradient, with its figures if it is typed."""
    import adcompiler

    case = build()
    derivative = adcompiler.value_and_grad(case["f"], argnums=run.active(case), target=target)
    for _ in range(3):
        derivative(*build()["args"])
    source = derivative.source(*build()["args"])
    imports_compiler = re.search(r"^\s*(import|from) adcompiler", source, re.M)
    if imports_compiler or derivative.explain(*build()["args"]).dynamic:
        return source, None
    return source, figures_of(source, lines_run(build))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("paths", nargs="+", type=run.locate)
    parser.add_argument("--target", default="numpy")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="save each source here")
    parser.add_argument("-k", default="", metavar="WORD", help="only cases with WORD in the name")
    options = parser.parse_args()
    sys.dont_write_bytecode = True
    os.environ["ADCOMPILER_STRICT"] = "1"  # A failure of the compiler is a crash, not dynamic code.
    import adcompiler.api  # noqa: F401  (once here, not again in every child)

    rows, count = [], 0
    for label, build in run.collect(options.paths, options.k):
        job = partial(run.verdict, build, partial(measure, target=options.target))
        outcome, detail = run.isolated(job, 120)
        count += 1
        if outcome != "pass":
            print(f"{outcome:48} {label}\n{detail}", flush=True)
            continue
        source, figures = detail
        if options.keep:
            options.keep.mkdir(parents=True, exist_ok=True)
            (options.keep / f"{label.partition('::')[2]}.py").write_text(source, encoding="utf-8")
        if figures:
            rows.append(figures)
        print(f"{figures or 'dynamic'!s:48}", label, flush=True)
    if rows:
        growth, unnamed, long, litter = zip(*rows, strict=True)
        medians = statistics.median(growth), statistics.median(unnamed)
        print(Figures(*medians, sum(long), sum(litter)), f" {len(rows)} of {count} typed")
    return 0 if rows else 1


if __name__ == "__main__":
    sys.exit(main())
