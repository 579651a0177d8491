"""Write the reverse sweep: the adjoint of each operation, last first.

The adjoint of ``y = f(x)`` takes the finished cotangent of ``y``, and adds its product with the
slope to that of ``x``. The adjoint of ``a[k] = v`` moves ``d_a[k]`` to ``d_v`` and leaves zero in
its place. A branch becomes a branch on the same condition, and a loop runs backwards, carrying the
cotangents of its carried variables and of the outer scalars that it reads. A function gets one
reverse function, from the cotangents of its results to those of its parameters and outer scalars.

The code refers to forward variables as if they were in scope. ``saving.py`` then makes that true.
"""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from adcompiler.analysis.aliases import row_of
from adcompiler.analysis.loops import while_branch
from adcompiler.analysis.shapes import UNIT, Extents, Shapes, summed_axes
from adcompiler.ir import ops
from adcompiler.ir.builder import Builder, columns_of
from adcompiler.ir.functions import captured_by, reached_from
from adcompiler.ir.nodes import NONE, ONE, TRUE, ZERO, Block, Const, Op, Operand, Var, substituted
from adcompiler.ir.templates import HOLE
from adcompiler.ir.types import (
    INT,
    Array,
    Opaque,
    Scalar,
    Type,
    has_axes,
    has_kind,
    is_reference,
    is_unranked,
    rank_of,
)
from adcompiler.transform import calculus
from adcompiler.transform.call_rules import Site
from adcompiler.transform.checkpoints import Replay
from adcompiler.transform.cotangents import Cotangents
from adcompiler.transform.recording import Record
from adcompiler_rules.kinds import Elementwise, Explicit, Linear


def cotangent_type(var: Operand) -> Type:
    type_ = calculus.derivative_type(var.type)
    return (
        Scalar(type_.dtype, "either") if isinstance(type_, Array) and not has_axes(type_) else type_
    )


class _Reversed(NamedTuple):
    """A reverse function, with the results and parameters that it has cotangents for."""

    function: Var
    outputs: list[bool]
    inputs: list[bool]
    outer: list[Var]


class Adjoints:
    def __init__(
        self,
        cotangents: Cotangents,
        records: dict[Op, Record],
        shapes: Shapes,
        replays: Sequence[Replay],
    ) -> None:
        self.d, self.records, self.shapes = cotangents, records, shapes
        self.builder, self.activity = cotangents.builder, cotangents.activity
        self.replays: dict[Op, Replay] = {replay.span.end: replay for replay in replays}
        self._reversed: dict[ops.Define, _Reversed | None] = {}
        self._uses = Counter(cotangents.function.body.uses())
        # For a value whose cotangent is not yet summed to its shape, the wider shape.
        self._unsummed: dict[Operand, Extents] = {}
        for replay in replays:
            replay.prepare(cotangents)

    def reverse(self, block: Block) -> None:
        remaining = block.ops.copy()
        while remaining:
            op = remaining.pop()
            self.builder.origin = op.origin
            if op in self.replays:
                self.replays[op].reverse(self.d)
                del remaining[remaining.index(self.replays[op].span.begin) :]
            elif isinstance(op, ops.If):
                self._branch(op)
            elif isinstance(op, ops.Loop):
                self._loop(op)
            elif isinstance(op, ops.Invoke):
                self._invoke(op)
            elif op in self.records:
                self._operation(op, self.records[op])

    # Control flow

    def _by_value(self, var: Var) -> bool:
        return var in self.activity and not self.activity.is_storage(var)

    def _outer_scalars(self, op: Op) -> list[Var]:
        return [x for x in captured_by(op) if isinstance(x.type, Scalar) and x in self.activity]

    def _is_involved(self, op: Op) -> bool:
        """Every call of a function is reversed or none is, since each adds a row to its tapes."""
        callees = reached_from(op) if self.d.aliases.calls else []
        sites = [site for callee in callees for site in self.d.aliases.calls[callee]]
        if any(self._by_value(result) for x in (op, *sites) for result in x.results):
            return True
        return any(x in self.records for x in Block(ops=[op, *callees]).walk())

    def _branch(self, op: ops.If) -> None:
        if not self._is_involved(op):
            return
        builder, pending = self.builder, self.d.pending
        seeds = [self.d.take(x) if self._by_value(x) else None for x in op.results]
        outer = self._outer_scalars(op)
        before = {var: pending.pop(var, None) for var in outer}
        arms = []
        for block in op.blocks:
            pending.update({var: d for var, d in before.items() if d is not None})
            with builder.inside(self.d.reversal.setdefault(block, Block())) as arm:
                builder.origin = op.origin
                # No reverse sweep follows an arm that raises.
                if not any(isinstance(inner, ops.Raise) for inner in block.ops):
                    for value, seed in zip(block.results, seeds, strict=True):
                        self.d.add(value, seed)
                    self.reverse(block)
            arm.results = [pending.pop(var, Const(0.0)) for var in outer]
            arms.append(arm)
        builder.origin = op.origin
        results = builder.emit(
            ops.If(op.args[:1], op.rare, blocks=arms), *map(cotangent_type, outer)
        )
        for var, result in zip(outer, results, strict=True):
            pending[var], result.name = result, calculus.derivative_name(var)

    def _loop(self, op: ops.Loop) -> None:
        if not self._is_involved(op):
            return
        builder, d = self.builder, self.d
        rows = zip(op.carried, op.results, op.initial, op.updated, strict=True)
        carried = [row for row in rows if self._by_value(row[0]) or self._by_value(row[1])]
        outer = self._outer_scalars(op)
        builder.origin = None
        initial = [d.take_or_zero(result) for _, result, _, _ in carried]
        initial += [d.pending.pop(var, Const(0.0)) for var in outer]

        variables = [*(param for param, *_ in carried), *outer]
        params = [Var(cotangent_type(var), calculus.derivative_name(var)) for var in variables]
        body = d.reversal[op.body] = Block(
            [Var(INT, "i" if op.index.name == "_" else op.index.name), *params]
        )
        d.pending.update(zip(outer, params[len(carried) :], strict=True))
        step, updated = op.body, [row[-1] for row in carried]
        if branch := self._plain_while(op, variables[: len(carried)], updated):
            step = branch.blocks[0]
            updated = substituted(updated, dict(zip(branch.results, step.results, strict=True)))
            d.reversal[step] = body
        with builder.inside(body):
            for value, param in zip(updated, params, strict=False):
                d.add(value, param)
            self.reverse(step)
            builder.origin = op.origin
            body.results = [TRUE, *(d.take_or_zero(param) for param, *_ in carried)]
            body.results += [d.pending.pop(var) for var in outer]

        bounds = _bounds_taken(op, branch) if branch else self._bounds_run(op)
        results = builder.loop(bounds, initial, body, not op.backwards)
        d.pending.update(zip(outer, results[len(carried) :], strict=True))
        for (_, _, first, _), result in zip(carried, results, strict=False):
            d.add(first, result)

    def _plain_while(
        self, loop: ops.Loop, carried: Sequence[Var], updated: Sequence[Operand]
    ) -> ops.If | None:
        """The branch of a ``while`` whose test has no adjoint, so that only its body needs one."""
        if (branch := while_branch(loop)) is None:
            return None
        header = (op for op in loop.body.ops if op is not branch)
        if any(op in self.replays or self._is_involved(op) for op in header):
            return None
        skipped = dict(zip(branch.results, branch.blocks[1].results, strict=True))
        return branch if substituted(updated, skipped) == list(carried) else None

    def _invoke(self, op: ops.Invoke) -> None:
        if op.callee not in self._reversed:
            self._reversed[op.callee] = None
            if self._is_involved(op):
                self._function(op.callee)
        if (reverse := self._reversed[op.callee]) is None:
            return
        self.builder.origin = op.origin
        seeds = [self.d.take_or_zero(x) for x in compress(op.results, reverse.outputs)]
        params = [*compress(op.callee.body.params, reverse.inputs), *reverse.outer]
        found = self.builder.emit(
            ops.Invoke([reverse.function, *seeds]), *map(cotangent_type, params)
        )
        for arg, d in zip(
            [*compress(op.arguments, reverse.inputs), *reverse.outer], found, strict=True
        ):
            self.d.add(arg, d)

    def _function(self, op: ops.Define) -> None:
        """Write the reverse function. It is known by name first, since it may call itself."""
        builder, d, sites = self.builder, self.d, self.d.aliases.calls[op]
        body = d.reversal[op.body] = Block()
        twin = ops.Define([], op.name.removesuffix("_forward") + "_reverse", blocks=[body])
        twin.results, twin.origin, twin.derivative = [Var(Opaque(), None, twin)], op.origin, True
        columns = zip(*(site.results for site in sites), strict=True)
        outputs = [any(map(self._by_value, column)) for column in columns]
        inputs, outer = list(map(self._by_value, op.body.params)), self._outer_scalars(op)
        self._reversed[op] = _Reversed(twin.result, outputs, inputs, outer)

        before = {var: d.pending.pop(var) for var in outer if var in d.pending}
        with builder.inside(body):
            for value, model in compress(
                zip(op.body.results, sites[0].results, strict=True), outputs
            ):
                body.params.append(
                    Var(cotangent_type(model), calculus.derivative_name(value) or "d_result")
                )
                d.add(value, body.params[-1])
            self.reverse(op.body)
            builder.origin = None
            body.results = [d.take_or_zero(param) for param in compress(op.body.params, inputs)]
            body.results += [d.pending.pop(var, Const(0.0)) for var in outer]
        d.pending.update(before)
        next(reverse for home, reverse in d.reversal.items() if op in home.ops).ops.append(twin)

    def _bounds_run(self, op: ops.Loop) -> list[Operand]:
        """The range that the loop covered. One that stops early is made to report its end."""
        start, _, step = op.bounds
        if not op.stops_early:
            return op.bounds
        op.body.results.append(Builder(op.body, derivative=True).map(operator.add, op.index, step))
        op.args.append(start)
        op.body.params.append(Var(INT, "reached"))
        op.results.append(end := Var(INT, "reached", op))
        return [start, end, step]

    # Operations

    def _operation(self, op: Op, record: Record) -> None:
        if isinstance(op, ops.Write):
            self._write(op, op.key_from(record.args))
        elif row_of(op) or isinstance(op, ops.CopyList):
            self._list(op, record)
        elif isinstance(op, (ops.Map, ops.Call)) and not isinstance(op, ops.Assemble):
            self._call(op, record)
        elif (d := self.d.take(op.result)) is not None:
            self._movement(op, record, d)

    def _summed_to(self, d: Operand, shape: Extents | None, value: Operand) -> Operand:
        """Undo the broadcasting of ``value`` to ``d``, whose shape may be known."""
        builder = self.builder
        if not has_axes(value.type):
            return builder.total(d)
        if shape == self.shapes[value]:
            return d
        if shape and not is_unranked(d.type, value.type) and len(shape) == rank_of(d.type):
            if axes := summed_axes(shape, self.shapes[value]):
                return builder.reduce(np.sum, d, axes, len(shape) == rank_of(value.type))
        array = d if isinstance(d.type, Array) else builder.broadcast(d, builder.make_shape([]))
        return builder.sum_to(array, builder.shape_of(value))

    def _movement(self, op: Op, record: Record, d: Operand) -> None:
        """The adjoint of an operation that only moves or sums elements."""
        builder, add = self.builder, self.d.add
        if isinstance(op, ops.Assemble):
            for item, path in zip(op.args, _paths(op.positional[0]), strict=True):
                if item in self.activity:
                    add(item, self.d.read(d, path) if path else d)
        elif isinstance(op, ops.MAKES_CONSTANTS) or (source := op.args[0]) not in self.activity:
            return
        elif isinstance(op, ops.Index) and _only_adds_axes(op):
            add(source, builder.index(d, tuple(ZERO if item is None else item for item in op.key)))
        elif isinstance(op, ops.Keyed):
            builder.accumulate(self.d.buffer(source), op.key_from(record.args), d)
        elif isinstance(op, ops.Transpose) and op.axes:
            add(source, builder.transpose(d, np.argsort(op.axes).tolist()))
        elif isinstance(op, ops.Reshape):
            array = d if has_axes(d.type) else builder.broadcast(d, builder.make_shape([]))
            add(source, builder.reshape(array, builder.shape_of(source)))
        elif isinstance(op, ops.Broadcast):
            add(source, self._summed_to(d, self.shapes[op.result], source))
        elif isinstance(op, ops.SumTo):
            is_ranked = not is_unranked(d.type, source.type)
            extra = rank_of(d.type) - rank_of(source.type) if is_ranked else 0
            d = builder.index(d, (Const(0),) * extra) if extra > 0 else d
            add(source, builder.broadcast(d, builder.shape_of(source)))
        else:
            add(source, d)

    def _write(self, op: ops.Write, key: ops.Key) -> None:
        builder, buffer = self.builder, self.d.buffer(op.args[0])
        is_store = isinstance(op, ops.Store)
        d: Operand | None = self.d.read(buffer, key) if op.value in self.activity else None
        if is_store:
            builder.store(buffer, key, Const(0.0))
        if d is None:
            return
        if is_store and ops.may_repeat(key):
            d = builder.map(np.where, self._last_stores(buffer, key, d), d, Const(0.0))
        shape = None if ops.is_advanced(key) else self.shapes.of_view(op.args[0], op.key)
        d = self._summed_when_needed(d, shape, op.value)
        is_negated = isinstance(op, ops.Accumulate) and op.subtract
        self.d.add(op.value, builder.map(operator.neg, d) if is_negated else d)

    def _last_stores(self, array: Operand, key: ops.Key, region: Operand) -> Operand:
        """A mask of the stores that survive where an index repeats.

        It is found by storing ``0, 1, 2, ...`` with the same key, and seeing which numbers remain.
        """
        builder, shape = self.builder, self.builder.shape_of(region)
        size = calculus.apply(builder, np.size, region)
        numbers = builder.reshape(calculus.apply(builder, np.arange, size), shape)
        winners = builder.allocate(builder.shape_of(array), np.dtype(np.int64), NONE)
        builder.store(winners, key, numbers)
        return builder.map(operator.eq, builder.index(winners, key), numbers)

    def _call(self, op: ops.Map | ops.Call, record: Record) -> None:
        seeds = [self.d.take(x) if x in self.activity else None for x in op.results]
        if not any(seeds):
            return
        if record.pullback is not None:
            for pair in record.pullback.apply(self.builder, seeds):
                self.d.add(*pair)
            return
        rule = calculus.rule_for(op, self.activity.__contains__)
        if isinstance(rule, Elementwise) and seeds[0] is not None:
            self._elementwise(op, rule, record, seeds[0])
        elif isinstance(rule, (Linear, Explicit)):
            site = Site(self.builder, op, rule, record.args, record.results)
            for arg, d in zip(op.args, site.cotangents(seeds), strict=True):
                if d is not None and arg in self.activity and _differ_in_rank(d, arg):
                    d = self._summed_to(d, None, arg)
                self.d.add(arg, d)

    def _elementwise(self, op: Op, rule: Elementwise, record: Record, d: Operand) -> None:
        builder, shape = self.builder, self._unsummed.get(op.result, self.shapes[op.result])
        narrow = calculus.unspread(d)
        for arg, slope in calculus.slopes(op, rule):
            if arg not in self.activity:
                continue
            start = len(builder.block.ops)
            factors = [
                calculus.apply(builder, np.conjugate, x) if has_kind(x.type, "c") else x
                for x in calculus.factors_of(builder, slope, *record.args, *record.results)[::-1]
            ]
            self.shapes.visit(Block(ops=builder.block.ops[start:]))
            if (term := calculus.scaled(builder, narrow, factors)) is None:
                continue
            if narrow is not d and all(self.shapes[x] != shape for x in factors):
                term = d if term is narrow else builder.broadcast(term, builder.shape_of(d))
            self.d.add(arg, self._summed_when_needed(term, shape, arg))

    def _summed_when_needed(self, d: Operand, shape: Extents | None, value: Operand) -> Operand:
        if shape is None or not self._can_wait(value, shape):
            return self._summed_to(d, shape, value)
        self._unsummed[value] = shape
        return d

    def _can_wait(self, value: Operand, shape: Extents) -> bool:
        """Whether the sum that undoes a broadcast of ``value`` can be left to its own operands.

        In ``a * b + c`` only ``a``, ``b`` and ``c`` then need their shapes, and not the product.
        Where the broadcast is certain, summing at once is less work.
        """
        if not (isinstance(value, Var) and isinstance(value.op, ops.Map)) or self.replays:
            return False
        if self._uses[value] > 1 or is_unranked(value.type) or not has_axes(value.type):
            return False
        rule = calculus.rule_for(value.op, self.activity.__contains__)
        is_alike = [x == UNIT for x in self.shapes[value]] == [x == UNIT for x in shape]
        return is_alike and isinstance(rule, Elementwise) and self.d.stays_pending(value)

    # Lists

    def _list(self, op: Op, record: Record) -> None:
        builder = self.builder
        if isinstance(op, ops.CopyList):
            assert record.position is not None
            pairs = zip(self.shadows_of(op.args[0]), self.shadows_of(op.result), strict=True)
            for source, copy in pairs:
                if not is_reference(columns_of(copy)[0]):
                    with builder.for_each(record.position) as index:
                        self.add_to_row(source, index, self.take_row(copy, index))
            return
        rows, values = row_of(op) or (op.args[0], [])
        columns = columns_of(rows)
        groups = calculus.by_column(columns, self.shadows_of(rows))
        for place, value in enumerate(values):
            position = record.position or Const(place // len(columns))
            if is_reference(value.type) or not (shadows := groups[place % len(columns)]):
                continue
            if not isinstance(op, (ops.GetRow, ops.Pop)):
                self.d.add(value, self.take_row(shadows[0], position))
            elif isinstance(value, Var) and (d := self.d.take(value)) is not None:
                self.add_to_row(shadows[0], position, d)

    def shadows_of(self, rows: Operand) -> list[Operand]:
        assert isinstance(rows, Var)
        return self.d.shadows[rows]

    def take_row(self, shadow: Operand, index: Operand) -> Operand:
        """Move a cotangent out of a shadow list."""
        (d,) = self.builder.get_row(shadow, index)
        if not isinstance(d.type, Array):
            self.builder.set_row(shadow, index, [Const(0.0)])
            return d
        value = self.builder.copy(d)
        if self.d.repeatable:
            self.builder.store(d, (), Const(0.0))
        return value

    def add_to_row(self, shadow: Operand, index: Operand, d: Operand) -> None:
        (old,) = self.builder.get_row(shadow, index)
        if isinstance(old.type, Array):
            self.builder.accumulate(old, (), d)
        else:
            self.builder.set_row(shadow, index, [self.builder.map(operator.add, old, d)])


def _bounds_taken(loop: ops.Loop, branch: ops.If) -> list[Operand]:
    """The range of the steps in which the body of a ``while`` ran. It is made to count them."""
    before, after, total = (Var(INT, "steps", op) for op in (None, branch, loop))
    taken, skipped = branch.blocks
    taken.results.append(Builder(taken, derivative=True).map(operator.add, before, ONE))
    skipped.results.append(before)
    branch.results.append(after)
    loop.args.append(ZERO)
    loop.body.params.append(before)
    loop.body.results.append(after)
    loop.results.append(total)
    return [ZERO, total, ONE]


def _only_adds_axes(op: ops.Index) -> bool:
    is_ranked = not is_unranked(op.result.type) and has_axes(op.result.type)
    return is_ranked and all(item in (None, ops.Slice()) for item in op.key)


def _differ_in_rank(d: Operand, value: Operand) -> bool:
    return not is_unranked(d.type, value.type) and rank_of(d.type) != rank_of(value.type)


def _paths(template: Any, path: tuple[Const, ...] = ()) -> Iterator[tuple[Const, ...]]:
    if template is HOLE:
        yield path
    else:
        for place, item in enumerate(template):
            yield from _paths(item, (*path, Const(place)))
