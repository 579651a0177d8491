"""Forward mode: each active operation is followed by the one that computes its tangent.

    y = np.sin(x)
    d_y = d_x * np.cos(x)
    a[i] = y
    d_a[i] = d_y

Branches and loops keep their form, and carry the tangents too (``mirroring.py``).
"""

from __future__ import annotations

import operator
from collections.abc import Sequence
from functools import partial, reduce

from adcompiler.analysis.activity import Activity
from adcompiler.analysis.aliases import Aliases, is_exact_view, row_of
from adcompiler.analysis.shapes import Shapes
from adcompiler.ir import ops
from adcompiler.ir.builder import columns_of
from adcompiler.ir.nodes import Const, Function, Op, Operand, Undef, Var, clone_op
from adcompiler.ir.templates import leaves
from adcompiler.ir.types import Array, Scalar, Type, has_axes, is_reference, is_unranked, rank_of
from adcompiler.specialize.numpy.library import refuse_call
from adcompiler.transform import calculus, foreign
from adcompiler.transform.call_rules import Site, places_for
from adcompiler.transform.mirroring import Mirror, same_view
from adcompiler_rules.kinds import Elementwise, Explicit, Linear


class Tangents(Mirror):
    """The tangent of storage is storage too, and is written wherever the value is."""

    suffix = "_jvp"

    def __init__(self, function: Function, aliases: Aliases, activity: Activity) -> None:
        super().__init__(aliases, activity)
        self.shapes = Shapes(function)

    def twin_types(self, var: Var) -> list[Type]:
        if var not in self.activity:
            return []
        if self.activity.is_storage(var):
            return calculus.shadow_types(var.type)
        return [calculus.derivative_type(var.type)]

    def twins_of(self, operand: Operand, types: Sequence[Type]) -> list[Operand]:
        if isinstance(operand, Var) and operand in self.twins:
            return self.twins[operand]
        if isinstance(operand, Undef):
            return [Undef(type_) for type_ in types]
        return [calculus.zero(self.builder, operand)] if types else []

    def _tangent(self, operand: Operand) -> Operand | None:
        return (
            self.twins[operand][0] if isinstance(operand, Var) and operand in self.twins else None
        )

    def _read(self, operand: Operand) -> Operand | None:
        """The tangent as a value, which later writes do not change."""
        d = self._tangent(operand)
        is_array = d is not None and isinstance(d.type, Array)
        return self.builder.copy(d) if d and is_array and self.activity.is_storage(operand) else d

    def _define(self, var: Var, d: Operand | None) -> None:
        """Record the tangent of a new value; None stands for zero."""
        if var not in self.activity:
            return
        builder = self.builder
        if d is not None:
            d = calculus.with_dtype(builder, d, var.type)
            if is_unranked(d.type, var.type):
                d = calculus.with_rank(builder, d, var)
            elif isinstance(var.type, Array) and rank_of(d.type) <= var.type.rank:
                if isinstance(d.type, Scalar) or rank_of(d.type) < var.type.rank:
                    d = builder.broadcast(d, builder.shape_of(var))
            elif isinstance(d.type, Array) and isinstance(var.type, Scalar):
                d = builder.index(d, ())
        if self.activity.is_storage(var):
            d = calculus.zero(builder, var) if d is None else builder.copy(d, order="C")
        if d is not None:
            self.name_twins(var, [d])

    def extend(self, op: Op) -> None:
        builder, active = self.builder, self.activity
        is_active = any(x in active for x in (*op.results, *op.args[: op.writes]))
        if (
            is_active
            and isinstance(op, ops.Foreign)
            and (places := foreign.active_places(op, active))
        ):
            given = [self._read(op.args[k]) or calculus.zero(builder, op.args[k]) for k in places]
            for result, d in foreign.with_tangents(builder, op, places, given):
                self._define(result, d)
            return
        if is_active and isinstance(op, (ops.Map, ops.Call)) and not isinstance(op, ops.Assemble):
            self._call(op)
            return
        builder.block.ops.append(op)
        if not is_active:
            return
        if isinstance(op, ops.Write):
            self._write(op)
        elif row_of(op) or isinstance(op, ops.CopyList):
            self._list(op)
        elif isinstance(op, ops.MAKES_CONSTANTS):
            self._define(op.result, None)
        elif is_exact_view(op) and active.is_storage(op.result):
            self.name_twins(
                op.result, [same_view(builder, op, x) for x in self.twins_of(op.args[0], ())]
            )
        elif isinstance(op, ops.Assemble):
            self._define(op.result, self._repeat(op, range(len(op.args)))[0])
        else:
            self._define(op.result, self._moved(op))

    def _moved(self, op: Op) -> Operand | None:
        """The tangent of an operation that only moves or sums elements of its first operand."""
        builder = self.builder
        copies = isinstance(op, (ops.Load, ops.Gather))
        if (d := self._tangent(op.args[0]) if copies else self._read(op.args[0])) is None:
            return None
        if isinstance(op, (ops.Load, ops.Gather)):
            return builder.index(d, op.key)
        return (
            builder.sum_to(d, op.args[1])
            if isinstance(op, ops.SumTo)
            else same_view(builder, op, d)
        )

    def _write(self, op: ops.Write) -> None:
        target, d = self._tangent(op.args[0]), self._tangent(op.value)
        assert target is not None
        d = d and calculus.with_dtype(self.builder, d, target.type)
        if not isinstance(op, ops.Accumulate):
            self.builder.store(target, op.key, d or Const(0.0))
        elif d is not None:
            self.builder.accumulate(target, op.key, d, op.subtract)

    def _list(self, op: Op) -> None:
        builder = self.builder
        if isinstance(op, ops.CopyList):
            shadows = self.twins_of(op.args[0], ())
            self.name_twins(op.result, [builder.value(ops.CopyList([x]), x.type) for x in shadows])
            return
        rows, values = row_of(op) or (op.args[0], [])
        columns = columns_of(rows)
        if isinstance(op, ops.NewList):
            types = calculus.shadow_types(rows.type)
            self.name_twins(op.result, [builder.value(ops.NewList([]), type_) for type_ in types])
        groups = calculus.by_column(columns, self.twins_of(rows, ()))
        for place, value in enumerate(values):
            shadows = groups[place % len(columns)]
            if isinstance(op, (ops.GetRow, ops.Pop)):
                found = [
                    builder.pop(x) if isinstance(op, ops.Pop) else builder.get_row(x, op.args[1])
                    for x in shadows
                ]
                if isinstance(value, Var) and value in self.activity:
                    self.name_twins(value, [row[0] for row in found])
                continue
            types = [columns_of(shadow)[0] for shadow in shadows]
            is_idle = is_reference(value.type) and value not in self.activity
            twins = (
                [Undef(x) for x in types] if is_idle or not types else self.twins_of(value, types)
            )
            for shadow, twin in zip(shadows, twins, strict=True):
                if isinstance(op, ops.SetRow):
                    builder.set_row(shadow, op.args[1], [twin])
                else:
                    builder.append(shadow, [twin])

    def _call(self, op: ops.Map | ops.Call) -> None:
        rule = calculus.rule_for(op, self.activity.__contains__)
        if isinstance(rule, str):
            refuse_call(self.builder, op, rule)
        self.builder.block.ops.append(op)
        found: Sequence[Operand | None] = [None] * len(op.results)
        if not any(map(self._tangent, op.args)):
            pass
        elif isinstance(rule, Elementwise):
            found = [self._elementwise(op, rule)]
        elif isinstance(rule, Linear):
            first, *_ = calculus.declared_arguments(op, rule, places_for(op.args)).values()
            found = self._repeat(op, [x.index for x in leaves(first)])
        elif isinstance(rule, Explicit):
            site = Site(self.builder, op, rule, op.args, op.results)
            found = site.tangents([self._read(arg) for arg in op.args])
        for result, d in zip(op.results, found, strict=True):
            self._define(result, d)

    def _repeat(self, op: Op, places: Sequence[int]) -> list[Var]:
        """A linear operation, on the tangents of the operands at ``places``."""
        twin = clone_op(op, {})
        for place in places:
            twin.args[place] = self._read(op.args[place]) or calculus.zero(
                self.builder, op.args[place]
            )
        types = [
            calculus.derivative_type(x.type) if has_axes(x.type) else x.type for x in op.results
        ]
        return self.builder.emit(twin, *types)

    def _elementwise(self, op: Op, rule: Elementwise) -> Operand | None:
        builder, terms, is_whole = self.builder, [], False
        for arg, slope in calculus.slopes(op, rule):
            if (d := self._read(arg)) is not None:
                factors = calculus.factors_of(builder, slope, *op.args, op.result)
                if (term := calculus.scaled(builder, d, factors)) is not None:
                    terms.append(term)
                    is_whole |= self.shapes.agree(arg, op.result)
        if not terms:
            return None
        total = reduce(partial(builder.map, operator.add), terms)
        return total if is_whole else builder.broadcast(total, builder.shape_of(op.result))
