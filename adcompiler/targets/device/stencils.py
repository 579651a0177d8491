"""Run the adjoint of a stencil as one gather, in place of one loop for each of its points.

    d_u[2:] += a
    d_u[:-2] += b * c

becomes a kernel over all of ``d_u``, whose element ``p`` adds ``a[p - 2]`` and ``b[p] * c[p]``
where those exist. No two threads write one element, so it needs no atomics.
"""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

from adcompiler.analysis.aliases import Aliases
from adcompiler.ir.builder import array_type
from adcompiler.ir.nodes import Function, Op, Var, variables
from adcompiler.ir.templates import HOLE
from adcompiler.ir.types import dtype_of, has_axes
from adcompiler.targets.device import formulas, routines
from adcompiler.targets.device.groups import MOST_OPERANDS, PATIENCE, Footprint, is_barrier
from adcompiler.targets.device.kernels import InPlace
from adcompiler.targets.device.placement import Placement
from adcompiler.targets.device.steps import Step, margins, region_of, step_of


class Point(NamedTuple):
    """A sum into a window of ``array``, which on each axis leaves out so much before and after."""

    step: Step
    array: Var
    window: tuple[tuple[int, int], ...]

    @property
    def cuts(self) -> tuple[int, ...]:
        return tuple(map(sum, self.window))


def _point(op: Op, aliases: Aliases, placement: Placement) -> Point | None:
    step = step_of(op, placement) if op.writes and op.derivative else None
    if not (step and step.target and step.sign and has_axes(step.target.type)):
        return None
    (array, key), operands = region_of(step.target), list(variables(step.operands))
    found = [x for x in map(margins, key) if x is not None]
    if len(found) < len(key) or len(operands) < len(step.operands):
        return None
    if not all(aliases.are_disjoint(array, x) for x in step.arrays if x is not step.target):
        return None
    if step.element is None and dtype_of(operands[0].type) != dtype_of(array.type):
        return None
    return Point(step, array, (*found, *[(0, 0)] * (array_type(array).rank - len(found))))


def gather_stencils(function: Function, placement: Placement) -> None:
    aliases, uses = Aliases(function), Counter(function.body.uses())
    for block in function.body.all_blocks():
        found = {op: _point(op, aliases, placement) for op in block.ops}
        pending, block.ops = block.ops, []
        while pending:  # From the end, so that each sum moves down to the last of its kind.
            last = pending.pop()
            points = _neighbours([last, *pending[: -PATIENCE - 1 : -1]], found, aliases)
            if len({x.window for x in points}) > 1:
                views = {x.step.model.op for x in points if uses[x.step.model] == 1}
                gone = {x.step.op for x in points} | views - {points[0].array.op}
                pending, last = [op for op in pending if op not in gone], _gathering(points)
            block.ops.append(last)
        block.ops.reverse()


def _neighbours(
    backwards: list[Op], found: dict[Op, Point | None], aliases: Aliases
) -> list[Point]:
    """The first operation and those that can be put off until it, in the order of the program."""
    points, crossed, room = list[Point](), Footprint(aliases), MOST_OPERANDS
    for op in backwards:
        point = found[op]
        if point and (not points or point.array is points[0].array):
            if len(point.step.operands) < room and not crossed.conflicts_with(op):
                points.append(point)
                room -= len(point.step.operands)
                continue
        if not points or is_barrier(op):
            break
        crossed.add(op)
    return points[::-1]


def _gathering(points: list[Point]) -> Op:
    array, axes = points[0].array, range(len(points[0].window))
    # An array is stretched to its window and read by position. A number is passed as it is.
    names: dict[tuple[Var, tuple[int, ...] | None], str] = {}
    lines = []
    for k in axes:
        place = " / ".join(["i", *(f"n{j}" for j in axes[:k:-1])])
        lines.append(f"const ptrdiff_t p{k} = {place}{f' % n{k}' * (k > 0)};")
    for point in points:
        tests, at = _position(point)
        body = []
        for k, x in enumerate(variables(point.step.operands)):
            cuts = point.cuts if has_axes(x.type) else None
            value = names.setdefault((x, cuts), f"v{len(names)}") + f"[{at}]" * bool(cuts)
            body.append(f"const {formulas.C_TYPES[dtype_of(x.type)]} x{k} = {value};")
        printer = point.step.element and formulas.Printer(point.step.element())
        body += printer.lines if printer else []
        body.append(f"y0 {point.step.sign}= {printer.results[0] if printer else 'x0'};")
        lines += [f"if ({tests}) {{" if tests else "{", *("    " + x for x in body), "}"]
    given = [f"{'raw ' * bool(cuts)}{dtype_of(x.type)} {name}" for (x, cuts), name in names.items()]
    given += [f"int64 n{k}" for k in axes]
    texts = ", ".join(given), f"{dtype_of(array.type)} y0", "\n".join(lines)
    kernel = routines.Kernel("ElementwiseKernel", "stencil", texts)
    template = kernel, HOLE, *((HOLE, cuts) for _, cuts in names)
    launch = InPlace([array, *(x for x, _ in names)], routines.add_windows, template, returns=None)
    launch.origin, launch.derivative = points[0].step.op.origin, True
    return launch


def _position(point: Point) -> tuple[str, str]:
    """In C: whether the element is in the window, and its place there."""
    tests, at = [], ""
    for k, (before, after) in enumerate(point.window):
        tests += [f"p{k} >= {before}"] * (before > 0) + [f"p{k} < n{k} - {after}"] * (after > 0)
        here = f"p{k} - {before}" if before else f"p{k}"
        at = f"({at}) * (n{k} - {before + after}) + {here}" if at else here
    return " && ".join(tests), at
