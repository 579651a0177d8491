"""Bring forward values into the reverse sweep's scope: recompute the cheap ones, tape the rest.

A variable of a loop, a branch or a function is out of scope when that block is reversed. Each one
gets one *tape*, a list to which it appends a row of the values needed. The reverse block pops the
row, or in a plain outermost loop indexes it. Views, shapes, index arithmetic and loads from
unchanging arrays are recomputed instead. So a loop that reads ``x[i + 1]`` tapes nothing for it.

A ``while`` and the arm that holds its body may have one reverse block. They then share a tape,
which gains no row in the last step, where the test fails.
"""

from __future__ import annotations

import operator
from collections import Counter, defaultdict

import numpy as np

from adcompiler.analysis.aliases import Aliases
from adcompiler.analysis.shapes import Extents, Shapes
from adcompiler.ir import ops
from adcompiler.ir.builder import Builder
from adcompiler.ir.nodes import (
    ONE,
    ZERO,
    Block,
    Const,
    Function,
    Hint,
    Op,
    Operand,
    Var,
    clone_op,
    producer,
    variables,
)
from adcompiler.ir.types import Array, List, Scalar, has_kind, is_reference, is_unranked

_ARITHMETIC = {
    *(operator.add, operator.sub, operator.mul, operator.neg, operator.not_, min, max, bool),
    *(operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne),
}
_ON_ARRAYS = {*_ARITHMETIC, operator.invert, operator.and_, operator.or_, np.where}


class Saver:
    """``native`` says that arithmetic, even on arrays, costs less than a trip through memory."""

    def __init__(
        self, forward: Block, backward: Block, aliases: Aliases, native: bool, repeatable: bool
    ) -> None:
        self.forward, self.backward = forward, backward
        self.aliases, self.native, self.repeatable = aliases, native, repeatable
        self.shapes = Shapes(Function("forward", forward))
        self._asked: dict[Operand, list[Op]] = defaultdict(list)  # for each array, its ShapeOfs
        for op in backward.walk():
            if isinstance(op, ops.ShapeOf):
                self._asked[op.args[0]].append(op)

    def connect(self, reversal: dict[Block, Block]) -> None:
        """``reversal`` maps each forward block to the one that reverses it."""
        alive = set(self.backward.all_blocks())
        self._share_shapes(self.forward, {})
        parts: dict[Block, list[tuple[Op, Block]]] = defaultdict(list)
        for op in self.forward.walk():
            for block in op.blocks:
                if reversal.get(block) in alive:
                    parts[reversal[block]].append((op, block))
        # Inner blocks come first, since what they recompute from is needed by those around them.
        for reverse, held in reversed(parts.items()):
            self._connect(held[0][0], [block for _, block in held], reverse)
        self._measure_early(self.forward, self.backward)

    def _share_shapes(self, block: Block, outer: dict[Extents, Var]) -> None:
        """Where several arrays are sure to have one shape, measure only the outermost of them."""
        known = dict(outer)
        for var in block.definitions():
            if isinstance(var.type, Array) and not is_unranked(var.type):
                model = known.setdefault(self.shapes[var], var)
                for op in self._asked.get(var, ()) if block is not self.forward else ():
                    op.args = [model]
        for op in block.ops:
            for nested in op.blocks:
                self._share_shapes(nested, {} if isinstance(op, ops.Define) else known)

    def _measure_early(self, block: Block, reverse: Block) -> None:
        """Of an array that is asked only for its shape, keep the shape."""
        own, uses = set(block.definitions()), Counter(reverse.uses())
        asked = [op for op in reverse.walk() if isinstance(op, ops.ShapeOf) and op.args[0] in own]
        times_asked = Counter(op.args[0] for op in asked)
        early = [op for op in asked if times_asked[op.args[0]] == uses[op.args[0]]]  # type: ignore[index]
        first: dict[Operand, Var] = {}
        for op in early:
            if first.setdefault(op.args[0], op.result) is op.result:
                made = producer(op.args[0])
                block.ops.insert(block.ops.index(made) + 1 if made else 0, op)
                name = getattr(op.args[0], "name", None)
                op.result.name = op.result.name or (name and Hint(f"{name}_shape"))
        moved = set(early)
        for inner in reverse.all_blocks():
            inner.ops = [op for op in inner.ops if op not in moved]
        reverse.substitute({op.result: first[op.args[0]] for op in early})

    def _connect(self, holder: Op, blocks: list[Block], reverse: Block) -> None:
        """``reverse`` reverses ``blocks``, of which the first is ``holder``'s."""
        for part in blocks:
            self._measure_early(part, reverse)
        block = Block(blocks[0].params, [op for part in blocks for op in part.ops])
        own = set(block.definitions())
        self._reuse_results(block, reverse)
        restored: dict[Var, Operand] = {}
        if isinstance(holder, ops.Loop):
            restored[holder.index] = reverse.params[0]
        wanted = {var for var in reverse.uses() if var in own} - restored.keys()
        for op in reversed(block.ops):
            if isinstance(op, ops.View) and op.result in wanted and self._can_repeat(op):
                wanted.update(var for var in variables(op.args) if var in own)
        wanted -= restored.keys()

        # What is at hand without costing a column of the tape.
        known, recipes = set(restored) | wanted, {}
        for op in block.ops:
            if self._can_repeat(op) and all(x in known or x not in own for x in variables(op.args)):
                known.update(op.results)
                recipes.update(dict.fromkeys(op.results, op))
        for op in reversed(block.ops):
            if any(x in wanted and x in recipes for x in op.results):
                wanted.update(x for x in variables(op.args) if x in own and x not in restored)

        statements, reverse.ops = reverse.ops, []
        saved = [var for var in block.definitions() if var in wanted and var not in recipes]
        if saved:
            restored.update(zip(saved, self._tape(saved, holder, blocks[-1], reverse), strict=True))
        for op in block.ops:
            if any(x in wanted and x in recipes for x in op.results):
                reverse.ops.append(again := clone_op(op, restored))
                again.derivative, again.origin = True, None
        reverse.ops += statements
        reverse.substitute(restored)

    def _reuse_results(self, block: Block, reverse: Block) -> None:
        """The slope of ``sin(x)`` need not be computed if ``cos(x)`` is being saved anyway."""
        used = set(reverse.uses())
        saved = {
            (op.function, *op.args, op.result.type): op.result
            for op in block.ops
            if isinstance(op, ops.Map) and op.result in used and op.function not in _ARITHMETIC
            if all(map(self._is_steady, (op.result, *op.args)))
        }
        same: dict[Var, Operand] = {}
        for op in reverse.walk() if saved else ():
            if isinstance(op, ops.Map) and self._is_steady(op.result):
                is_kept = is_reference(op.result.type) and self.aliases.is_outgoing(op.result)
                if not is_kept and (value := saved.get((op.function, *op.args, op.result.type))):
                    same[op.result] = value
        for inner in reverse.all_blocks() if same else ():
            inner.ops = [op for op in inner.ops if same.keys().isdisjoint(op.results)]
        reverse.substitute(same)

    def _can_repeat(self, op: Op) -> bool:
        if isinstance(op, ops.View):
            return op.is_exact or self._is_steady(op.args[0])
        if isinstance(op, (ops.Load, ops.GetRow, ops.Length)):
            return self._is_steady(op.args[0])
        if isinstance(op, ops.Map) and all(isinstance(x.type, Scalar) for x in op.args):
            is_square = op.function is operator.pow and isinstance(op.args[1], Const)
            if self.native and (is_square or op.function is operator.truediv):
                return True
            return op.function in _ARITHMETIC and (self.native or has_kind(op.result.type, "iu"))
        if isinstance(op, ops.Map) and self.native and op.function in _ON_ARRAYS:
            return all(map(self._is_steady, (*op.args, op.result)))
        return isinstance(op, (ops.ShapeOf, ops.MakeShape, ops.Extent, ops.Bind))

    def _is_steady(self, operand: Operand) -> bool:
        changes = self.aliases.is_written(operand) or self.aliases.is_volatile(operand)
        return not (is_reference(operand.type) and changes)

    def _tape(self, saved: list[Var], holder: Op, block: Block, reverse: Block) -> list[Var]:
        start = Builder(derivative=True)
        tape = start.value(ops.NewTape([]), List(tuple(var.type for var in saved)))
        tape.name = "tape"
        self.forward.ops[:0] = start.block.ops
        Builder(block, derivative=True).append(tape, saved)
        reader = Builder(reverse, derivative=True)
        counts_up = isinstance(holder, ops.Loop) and not holder.backwards
        if counts_up and holder.args[0:3:2] == [ZERO, ONE] and holder in self.forward.ops:
            row = reader.get_row(tape, reverse.params[0])
        else:
            if self.repeatable:
                start = Builder(derivative=True)
                tape = start.value(ops.CopyList([tape]), tape.type)
                tape.name = "unread"
                self.backward.ops[:0] = start.block.ops
            row = reader.pop(tape)
        for var, again in zip(saved, row, strict=True):
            again.name = var.name
        return row
