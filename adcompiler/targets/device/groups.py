"""Gather the launches of a block into groups that can each run as one kernel.

A chain (``kernels.py``) holds only what is proved to fit in one loop, and ends at its first store.
Most derivative code is beyond that, since no analysis can prove that nothing was broadcast::

    t = unbroadcast(d * a, b.shape)
    d_b += t
    d_c[1:] -= t * c

These are one loop if all those shapes are equal and ``d_b`` is apart from ``d_c``, as they nearly
always are. So a group notes what it has to assume, and ``merging.py`` tests that at run time.

A group starts at a step, and scans on. Each later operation joins it, or moves ahead of it, or
stays behind it, in which case all that depends on that operation stays behind too.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from adcompiler.analysis.aliases import Aliases
from adcompiler.analysis.shapes import UNIT, Extents, Shapes
from adcompiler.ir import ops
from adcompiler.ir.nodes import Block, Const, Op, Operand, Var, producer, variables
from adcompiler.ir.types import Array, List, is_reference, rank_of
from adcompiler.targets.device.placement import Placement
from adcompiler.targets.device.steps import Region, Step, margins, region_of, step_of

MOST_OPERANDS = 48  # A launch takes at most 4 kB of arguments.
MOST_STEPS = 40
PATIENCE = 40  # How many operations in a row may fail to join before the scan ends.


@dataclass
class Group:
    """``originals`` gives, for the result of a sum back to a shape, the array that it then is."""

    steps: list[Step] = field(default_factory=list)
    must_be_apart: list[tuple[Var, Var]] = field(default_factory=list)
    originals: dict[Operand, Var] = field(default_factory=dict)

    @property
    def results(self) -> list[Var]:
        return [x for step in self.steps for x in step.op.results]

    def original(self, array: Var) -> Var:
        return self.originals.get(array, array)


class Footprint:
    """What some operations define, read and write."""

    def __init__(self, aliases: Aliases) -> None:
        self._aliases = aliases
        self.defined: set[Var] = set()
        self._read: list[Var] = []
        self._written: list[Var] = []
        self._raises = self._is_seen = False

    def add(self, op: Op) -> None:
        self.defined.update(op.results)
        self._read += _contents_used(op)
        self._written += variables(op.args[: op.writes])
        self._raises |= op.can_raise
        self._is_seen |= writes_for_caller(op, self._aliases)

    def precedes(self, op: Op) -> bool:
        """Whether ``op``, which comes later, has to."""
        return not self.defined.isdisjoint(op.args) or self.conflicts_with(op)

    def conflicts_with(self, op: Op) -> bool:
        """Whether memory, or an exception, could show the order of ``op`` and these."""
        if self._is_seen and op.can_raise:
            return True
        if self._raises and writes_for_caller(op, self._aliases):
            return True
        pairs = [(x, y) for x in _contents_used(op) for y in self._written]
        pairs += [(x, y) for x in variables(op.args[: op.writes]) for y in self._read]
        return not all(self._aliases.are_disjoint(*pair) for pair in pairs)


def _contents_used(op: Op) -> list[Var]:
    describes = isinstance(op, (ops.Index, ops.Transpose, ops.Broadcast, ops.ShapeOf, ops.Allocate))
    return [] if describes else [x for x in variables(op.args) if is_reference(x.type)]


def writes_for_caller(op: Op, aliases: Aliases) -> bool:
    """After an exception the caller could tell whether such a write was made."""
    return op.writes and not op.derivative and aliases.is_incoming(op.args[0])


def is_barrier(op: Op) -> bool:
    takes_list = isinstance(op, ops.Call) and any(isinstance(x.type, List) for x in op.args)
    return bool(op.blocks) or op.has_effect or takes_list


class Planner:
    def __init__(self, aliases: Aliases, shapes: Shapes, placement: Placement) -> None:
        self.aliases, self.shapes, self.placement = aliases, shapes, placement
        self._steps: dict[Op, Step | None] = {}

    def extents(self, operand: Operand) -> Extents:
        if isinstance(op := producer(operand), ops.Index):  # It may be newer than the analysis.
            return self.shapes.of_view(op.args[0], op.key)
        return self.shapes[operand]

    def form(self, operand: Operand) -> tuple[bool, ...]:
        """Arrays of one form are expected to have one shape, if they meet."""
        return tuple(extent == UNIT for extent in self.extents(operand))

    def _step(self, op: Op) -> Step | None:
        if op not in self._steps:
            step = None if writes_for_caller(op, self.aliases) else step_of(op, self.placement)
            self._steps[op] = step if step and self._has_own_shape(step) else None
        return self._steps[op]

    def _has_own_shape(self, step: Step) -> bool:
        """An outer product has not: no operand tells the shape of its result."""
        form = self.form(step.model)
        return not form or any(self.form(x) == form for x in step.arrays)

    def schedule(self, block: Block) -> Iterator[Op | Group]:
        pending = block.ops[::-1]
        while pending:
            step = self._step(pending[-1])
            plan = self._grown(pending) if step and step.launches else None
            if plan is None:
                yield pending.pop()
                continue
            ahead, group, behind = plan
            del pending[-(len(ahead) + len(group.steps) + len(behind)) :]
            pending += reversed(behind)
            yield from ahead
            yield group

    def _grown(self, pending: list[Op]) -> tuple[list[Op], Group, list[Op]] | None:
        ahead: list[Op] = []
        behind: list[Op] = []
        group, inside, later = Group(), Footprint(self.aliases), Footprint(self.aliases)
        idle = 0
        for op in reversed(pending):
            if is_barrier(op) or idle == PATIENCE or len(group.steps) == MOST_STEPS:
                break
            step, is_free, idle = self._step(op), not later.precedes(op), idle + 1
            if step and is_free and self._admit(step, group):
                inside.add(op)
                idle = 0
            elif is_free and not (step and step.launches) and not inside.precedes(op):
                ahead.append(op)
            else:  # A launch that is left out may start a group of its own.
                behind.append(op)
                later.add(op)
        if sum(step.launches for step in group.steps) < 2:
            return None
        for step in group.steps[::-1]:  # A sum that nothing here needs is one assumption less.
            needed = {x for other in group.steps for x in other.op.args}
            if not step.launches and step.op.result not in needed:
                group.steps.remove(step)
                del group.originals[step.op.result]
                behind.insert(0, step.op)
        return ahead, group, behind

    def _admit(self, step: Step, group: Group) -> bool:
        if group.steps and not self._is_likely_alike(step, group):
            return False
        results, arrays = set(group.results), [group.original(x) for x in step.arrays]
        operands = {x for other in (*group.steps, step) for x in (*other.operands, other.target)}
        if len(operands) + len(results) + len(step.op.results) > MOST_OPERANDS:
            return False
        if step.target in results or any(not results.isdisjoint(x.args) for x in step.views):
            return False  # What the kernel computes is in no memory yet.
        stored = [x for x in arrays if x not in results]
        earlier = [group.original(x) for other in group.steps for x in other.arrays]
        pairs = [(x.target, y) for x in group.steps if x.target for y in stored]
        pairs += [(step.target, y) for y in (*earlier, *stored) if step.target and y not in results]
        doubts = [pair for pair in pairs if not self._are_same_or_apart(*map(region_of, pair))]
        if any(map(_seem_to_overlap, doubts)):
            return False
        group.steps.append(step)
        group.must_be_apart += doubts
        if not step.launches:
            group.originals[step.op.result] = arrays[0]
        return True

    def _is_likely_alike(self, step: Step, group: Group) -> bool:
        """Whether it runs over the group's form, and has an array or a shape in common with it."""
        form = self.form(group.steps[0].model)

        def marks(step: Step) -> set[object]:
            full = [x for x in (*step.arrays, *step.op.results) if self.form(x) == form]
            return {*map(region_of, full), *map(self.extents, full)}

        if self.form(step.model) != form:
            return False
        return any(not marks(step).isdisjoint(marks(other)) for other in group.steps)

    def _are_same_or_apart(self, first: Region, second: Region) -> bool:
        if first.base is not second.base:
            # Arguments that are only read may overlap undeclared, and then so do their shadows.
            bases, aliases = (first.base, second.base), self.aliases
            may_be_shadows = all(aliases.is_incoming(x) and aliases.is_written(x) for x in bases)
            return not may_be_shadows and aliases.are_disjoint(*bases)
        for pair in zip(first.key, second.key, strict=False):
            if None in pair:
                break
            if pair[0] != pair[1] and all(isinstance(x, Const) and x.value >= 0 for x in pair):
                return True
        return first == second


def _seem_to_overlap(pair: tuple[Var, Var]) -> bool:
    """The test at run time compares bounds, so parts of one array must differ on its first axis."""
    first, second = map(region_of, pair)
    if first.base is not second.base or not (first.key and second.key):
        return first.base is second.base
    if not any(isinstance(x.type, Array) and rank_of(x.type) for x in pair):
        return False
    heads = first.key[0], second.key[0]
    return heads[0] == heads[1] or any(x is None or margins(x) for x in heads)
