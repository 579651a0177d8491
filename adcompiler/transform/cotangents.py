"""Where the reverse sweep accumulates the cotangent of each variable. There are three forms.

- A *pending* value, which is the usual one. Two contributions are added with ``+``.
- A *buffer*, which an array gets once it is indexed, written or used in a nested block. The buffer
  of a view is the same view of its base's, so the adjoint of reading ``a[i]`` is ``d_a[i] += d``
  and costs O(1).
- A *shadow*: a buffer that the forward sweep allocated, for storage whose identity is decided at
  run time.
"""

from __future__ import annotations

import operator

from adcompiler.analysis.activity import Activity
from adcompiler.analysis.aliases import Aliases, is_exact_view
from adcompiler.ir import ops
from adcompiler.ir.builder import Builder
from adcompiler.ir.names import DerivativeHint
from adcompiler.ir.nodes import Block, Const, Function, Operand, Var, producer
from adcompiler.ir.types import Array, dtype_of, has_axes
from adcompiler.transform import calculus
from adcompiler.transform.mirroring import same_view


class Cotangents:
    def __init__(
        self,
        function: Function,
        aliases: Aliases,
        activity: Activity,
        shadows: dict[Var, list[Operand]],
        repeatable: bool,
    ) -> None:
        self.aliases, self.activity, self.shadows = aliases, activity, shadows
        self.function, self.repeatable = function, repeatable
        self.builder = Builder(derivative=True)
        self.reversal: dict[Block, Block] = {}  # The block that reverses each forward block.
        self.pending: dict[Var, Operand] = {}
        self._buffers: dict[Var, Operand] = {}
        blocks = list(function.body.all_blocks())
        self._home = {var: block for block in blocks for var in block.definitions()}
        reshapes = (op for op in function.body.walk() if isinstance(op, ops.Reshape))
        self._in_order = {aliases.storage.find(op.args[0]) for op in reshapes}

    def keep_in_order(self, var: Var) -> None:
        """Give its buffer C order, if it is yet to get one."""
        self._in_order.add(self.aliases.storage.find(var))

    def _is_at_home(self, var: Var) -> bool:
        return self.reversal[self._home[var]] is self.builder.block

    def stays_pending(self, var: Var) -> bool:
        """Whether a contribution to a new array is, for now, kept as a value."""
        has_buffer = var in self.shadows or var in self._buffers or self.activity.is_storage(var)
        return not has_buffer and self._is_at_home(var)

    def buffer(self, var: Operand) -> Operand:
        assert isinstance(var, Var)
        if var in self.shadows:
            return self.shadows[var][0]
        if var not in self._buffers:
            base = self.buffer(var.op.args[0]) if var.op and is_exact_view(var.op) else None
            with self.builder.inside(self.reversal[self._home[var]]):
                made = (
                    self._new_buffer(var)
                    if base is None or var.op is None
                    else same_view(self.builder, var.op, base)
                )
            if isinstance(made, Var) and made.name is None:
                made.name = calculus.derivative_name(var)
            self._buffers[var] = made
        return self._buffers[var]

    def _new_buffer(self, var: Var) -> Operand:
        builder = self.builder
        if has_axes(var.type) and var in self.pending:
            in_order = self.aliases.storage.find(var) in self._in_order
            return builder.copy(self.pending.pop(var), order="C" if in_order else "K")
        made = builder.allocate(builder.shape_of(var), dtype_of(var.type))
        if var in self.pending:
            builder.store(made, (), self.pending.pop(var))
        return made

    def read(self, buffer: Operand, key: ops.Key = ()) -> Operand:
        """What part of a buffer holds now, as a value."""
        part = self.builder.index(buffer, key) if key or not has_axes(buffer.type) else buffer
        is_view = isinstance(part.type, Array) and not ops.is_advanced(key)
        return self.builder.copy(part) if is_view else part

    def add(self, var: Operand, d: Operand | None) -> None:
        """Add a contribution, which has the variable's shape."""
        if d is None or not isinstance(var, Var) or var not in self.activity:
            return
        builder = self.builder
        if isinstance(d.type, Array) and not has_axes(d.type):
            d = builder.index(d, ())
        d = calculus.with_rank(builder, calculus.with_dtype(builder, d, var.type), var)
        if isinstance(var.type, Array):
            is_window = is_exact_view(var.op) and self.activity.is_storage(var)
            if (
                is_window
                or var in self.shadows
                or var in self._buffers
                or not self._is_at_home(var)
            ):
                builder.accumulate(self.buffer(var), (), d)
                return
        total = self.pending[var] = self._sum(self.pending[var], d) if var in self.pending else d
        if isinstance(total, Var) and total.is_temporary and var.name:
            if total.op and total.op.derivative and not (total.name or "").startswith("d_"):
                total.name = DerivativeHint.of(var.name)

    def _sum(self, first: Operand, second: Operand) -> Operand:
        total = self.builder.map(operator.add, *map(calculus.unspread, (first, second)))
        spread = [op for op in map(producer, (first, second)) if isinstance(op, ops.Broadcast)]
        return self.builder.broadcast(total, spread[0].args[1]) if len(spread) == 2 else total

    def take(self, var: Var) -> Operand | None:
        """The whole cotangent of a new value, once all its uses are reversed. None is zero.

        Of a view it is only the part that has not yet reached the base's buffer.
        """
        if is_exact_view(var.op):
            return self._named(var, self.pending.pop(var, None))
        if var in self.shadows:
            d = self.read(shadow := self.buffer(var))
            if self.repeatable:
                self.builder.store(shadow, (), Const(0.0))
            return d
        if var in self._buffers:
            buffer = self._buffers[var]
            return buffer if has_axes(var.type) else self.read(buffer)
        return self._named(var, self.pending.pop(var, None))

    def take_or_zero(self, var: Var) -> Operand:
        d = self.take(var)
        return d or (calculus.zero(self.builder, var) if has_axes(var.type) else Const(0.0))

    def _named(self, var: Var, d: Operand | None) -> Operand | None:
        name = calculus.derivative_name(var)
        if d is None or name is None or var.is_temporary or calculus.unspread(d) is not d:
            return d
        if isinstance(d, Var) and (d.is_temporary or d.name == name):
            d.name = name
            return d
        return d if isinstance(d.type, Array) else self.builder.bind(d, name)
