"""The code of one checkpoint: snapshots in the forward sweep, and a second run in the reverse.

Only the inputs that the second run's reverse sweep needs get a snapshot, and written memory that
has two names is wound back in place. The cotangents of the outputs are moved out of the first run's
buffers and added to the second's. That is right whether an output is new memory or an input under
another name.
"""

from __future__ import annotations

import operator
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import compress

from adcompiler.analysis.activity import Activity
from adcompiler.ir import ops
from adcompiler.ir.builder import Builder, columns_of
from adcompiler.ir.checkpoints import Span
from adcompiler.ir.nodes import ZERO, Block, Const, Op, Operand, Var
from adcompiler.ir.templates import HOLE
from adcompiler.ir.types import Array, List, Opaque, is_differentiable, is_reference
from adcompiler.transform import calculus
from adcompiler.transform.cotangents import Cotangents
from adcompiler_rules.primitives import set_state, state_of

Place = tuple[Block, Op]  # Just before the operation, which is in the block.


@dataclass
class Input:
    """A variable that the span uses, and what the second run needs in its place."""

    var: Var
    has_derivative: bool = False  # The second run takes its shadow, or gives a scalar's cotangent.
    is_needed: bool = False
    contents_change: bool = False  # The elements of the array, or of the arrays in the list.
    rows_change: bool = False
    is_written: bool = False  # By the span itself.
    is_shared: bool = False  # It is written and has other names, which a copy would not have.
    saved_at: Place | None = None

    # What the forward sweep has saved.
    contents: Operand | None = None
    rows: Operand | None = None
    shadows: list[Operand] = field(default_factory=list)


@dataclass
class Output:
    """An active value that the span makes, or a list that it changes."""

    var: Var
    only_grows: bool = False  # The second run sees just the rows that the span appends.
    rows_change: bool = False  # Rows are replaced or removed somewhere.

    # For a list, the rows to pull back and the shadows that hold their cotangents.
    start: Operand = ZERO
    count: Operand = ZERO
    shadows: list[Operand] = field(default_factory=list)


@dataclass
class Replay:
    """``code`` takes the inputs, their shadows and the cotangents of the outputs.

    It runs the span, reverses it, and gives the cotangents of the scalars among the inputs.
    """

    span: Span
    inputs: list[Input]
    outputs: list[Output]
    code: Block
    is_in_loop: bool
    generators: list[Var]  # Those that it draws from. They are wound back, and on again afterwards.
    states: list[Var] = field(default_factory=list)  # Theirs, when the first run began.

    # The forward sweep

    def save(self, twins: Mapping[Var, list[Operand]], copies: Mapping[Operand, Operand]) -> None:
        """``copies`` are those that already exist of arrays that only the caller changes."""
        span = self.span
        for each in self.inputs:
            with _before(*each.saved_at or (span.block, span.begin)) as builder:
                _save(builder, each, twins.get(each.var, []), copies.get(each.var))
        with _before(span.block, span.begin) as builder:
            self.states = _states(builder, self.generators)
        for output in self.outputs:
            if isinstance(output.var.type, List):
                self._save_rows(output, twins[output.var])

    def _save_rows(self, output: Output, shadows: Sequence[Operand]) -> None:
        span = self.span
        if output.only_grows:
            with _before(span.block, span.begin) as builder:
                output.start = builder.length(output.var)
        with _before(span.block, span.end) as builder:
            output.count = builder.length(output.var)
            if output.only_grows:
                output.count = builder.map(operator.sub, output.count, output.start)
            output.shadows = [
                _rows(builder, x, output.start, output.count)
                if output.rows_change and _holds_arrays(x)
                else x
                for x in shadows
            ]

    # The reverse sweep

    def prepare(self, d: Cotangents) -> None:
        """The second run counts on each shadow to be laid out as the type of its array says."""
        for each in self.inputs:
            if isinstance(each.var.type, Array) and each.var.type.contiguous:
                d.keep_in_order(each.var)

    def reverse(self, d: Cotangents) -> None:
        builder = d.builder
        builder.origin = None
        seeds = [seed for output in self.outputs for seed in _take(d, output)]
        derived = [each for each in self.inputs if each.has_derivative]
        shadows = [x for each in derived if is_reference(each.var.type) for x in _shadows(d, each)]

        # Memory with several names is wound back where it lies, and put right afterwards.
        shared = [each for each in self.inputs if each.is_needed and each.is_shared]
        latest = [_copy(builder, each.rows or each.var) for each in shared]
        for each in shared:
            _overwrite(builder, each.rows or each.var, each.contents or each.var)
        later_states = _states(builder, self.generators)
        _set_states(builder, self.generators, self.states)

        code, values = self.code, [self._value(builder, each) for each in self.inputs]
        code.substitute(dict(zip(code.params, [*values, *shadows, *seeds], strict=True)))
        builder.block.ops += code.ops

        _set_states(builder, self.generators, later_states)
        for each, contents in zip(shared, latest, strict=True):
            _overwrite(builder, each.rows or each.var, contents)
        scalars = [each.var for each in derived if not is_reference(each.var.type)]
        for var, cotangent in zip(scalars, code.results, strict=True):
            d.add(var, cotangent)

    def _value(self, builder: Builder, each: Input) -> Operand:
        var = each.var
        if not each.is_needed or each.is_shared:
            return each.rows or var
        value = each.contents or each.rows or var
        if each.is_written:  # The snapshot must last for another sweep.
            value = builder.copy(value)
            value.name = var.name
        elif isinstance(var.type, Array) and not self.is_in_loop:
            # Under its own name, the optimizer would keep the first run's results for the second.
            value = builder.value(ops.Bind([value]), value.type)
        return value


@contextmanager
def _before(block: Block, op: Op) -> Iterator[Builder]:
    builder = Builder(derivative=True)
    yield builder
    place = block.ops.index(op)
    block.ops[place:place] = builder.block.ops


def _states(builder: Builder, generators: list[Var]) -> list[Var]:
    reads = (ops.Draw([rng], state_of, effect=True) for rng in generators)
    return [builder.value(op, Opaque(dict)) for op in reads]


def _set_states(builder: Builder, generators: list[Var], states: list[Var]) -> None:
    for pair in zip(generators, states, strict=True):
        builder.emit(ops.Draw([*pair], set_state, (HOLE, HOLE), returns=None, effect=True))


def _save(builder: Builder, each: Input, shadows: Sequence[Operand], copy: Operand | None) -> None:
    var = each.var
    if each.is_needed and each.contents_change:
        each.contents = copy or _copy(builder, var)
        if isinstance(each.contents, Var):
            each.contents.name = var.name and f"saved_{var.name}"
    each.shadows = list(shadows)
    if each.is_needed and each.rows_change:
        each.rows = builder.value(ops.CopyList([var]), var.type)
        each.shadows = [
            _rows(builder, x, ZERO, builder.length(var)) if _holds_arrays(x) else x for x in shadows
        ]


def _shadows(d: Cotangents, each: Input) -> list[Operand]:
    """What is inactive around the span may be active within it, and then gets zeros."""
    if not isinstance(each.var.type, List):
        is_active = each.var in d.activity
        return [d.buffer(each.var) if is_active else calculus.zero(d.builder, each.var)]
    active = _active_columns(d.activity, each.var)
    if all(active):
        return each.shadows
    zeros = calculus.zero_shadows(d.builder, each.contents or each.rows or each.var)
    return [each.shadows[k] if active[k] else zero for k, zero in enumerate(zeros)]


def _take(d: Cotangents, output: Output) -> list[Operand]:
    """Move out the cotangent of an output.

    The second run adds it to its own output. If that is memory of an input, it is back where it
    was, so it does not matter which outputs are new.
    """
    builder, var = d.builder, output.var
    if not isinstance(var.type, List):
        seed = d.take_or_zero(var)
        if var in d.shadows and not d.repeatable:
            builder.store(d.buffer(var), (), Const(0.0))
        return [seed]
    seeds: list[Operand] = []
    for shadow, is_active in zip(output.shadows, _active_columns(d.activity, var), strict=True):
        seeds.append(builder.new_list([calculus.derivative_type(columns_of(shadow)[0])]))
        if not is_active:
            continue
        is_whole = not (output.rows_change and _holds_arrays(shadow))
        with builder.for_each(output.count) as index:
            place = _offset(builder, output.start if is_whole else ZERO, index)
            (row,) = builder.get_row(shadow, place)
            if _holds_arrays(shadow):
                builder.append(seeds[-1], [builder.copy(row)])
                builder.store(row, (), Const(0.0))
            else:
                builder.append(seeds[-1], [row])
                builder.set_row(shadow, place, [Const(0.0)])
    return seeds


# Arrays, and lists of them


def _active_columns(activity: Activity, rows: Var) -> list[bool]:
    """One for each shadow of the list."""
    columns = columns_of(rows)
    active = [activity.has_column(rows, place) for place in range(len(columns))]
    return list(compress(active, map(is_differentiable, columns)))


def _holds_arrays(shadow: Operand) -> bool:
    return isinstance(shadow.type, List) and is_reference(shadow.type.columns[0])


def _offset(builder: Builder, start: Operand, index: Operand) -> Operand:
    return index if start == ZERO else builder.map(operator.add, start, index)


def _rows(builder: Builder, rows: Operand, start: Operand, count: Operand) -> Var:
    part = builder.value(ops.NewList([]), rows.type)
    with builder.for_each(count) as index:
        builder.append(part, builder.get_row(rows, _offset(builder, start, index)))
    return part


def _copy(builder: Builder, value: Operand) -> Var:
    if not isinstance(value.type, List):
        return builder.copy(value)
    copy = builder.value(ops.NewList([]), value.type)
    with builder.for_each(builder.length(value)) as index:
        row = builder.get_row(value, index)
        builder.append(copy, [builder.copy(x) if is_reference(x.type) else x for x in row])
    return copy


def _overwrite(builder: Builder, target: Operand, source: Operand) -> None:
    if isinstance(target.type, Array):
        builder.store(target, (), source)
    elif isinstance(target.type, List):
        with builder.for_each(builder.length(target)) as index:
            rows = builder.get_row(target, index), builder.get_row(source, index)
            for pair in zip(*rows, strict=True):
                _overwrite(builder, *pair)
