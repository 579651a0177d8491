"""One walk that applies local rewrites and eliminates common subexpressions.

An operation is replaced by an equal one in scope, unless memory that it reads may have been written
in between, or its result is an array that needs memory of its own. The walk also folds constant
branches, and drops the results of branches and loops that do not vary.
"""

from __future__ import annotations

import operator
from collections import ChainMap, Counter
from collections.abc import Sequence
from itertools import compress

from adcompiler.analysis.aliases import Aliases
from adcompiler.analysis.shapes import Shapes
from adcompiler.ir import ops
from adcompiler.ir.builder import Builder
from adcompiler.ir.names import DerivativeName
from adcompiler.ir.nodes import (
    FALSE,
    TRUE,
    Block,
    Const,
    Function,
    Op,
    Operand,
    Undef,
    Var,
    producer,
    static_fields,
    substituted,
    variables,
)
from adcompiler.ir.types import BOOL, is_reference
from adcompiler.optimize.algebra import Algebra
from adcompiler.optimize.dead_code import keep_carried
from adcompiler.optimize.rewrites import Rewriter

_IGNORES_CONTENTS = ops.ShapeOf, ops.Index, ops.Transpose, ops.Broadcast
_NEVER_SHARED = ops.Allocate, ops.NewList, ops.CopyList, ops.Bind, ops.Pack, ops.Fetch, ops.Invoke


def simplify(function: Function, aliases: Aliases) -> bool:
    simplifier = _Simplifier(function, aliases)
    simplifier.visit(function.body, ChainMap())
    return simplifier.changed


class _Simplifier:
    def __init__(self, function: Function, aliases: Aliases) -> None:
        self.aliases, self.shapes = aliases, Shapes(function)
        self.uses = Counter(function.body.uses())
        self.replaced: dict[Var, Operand] = {}
        self.changed = False

    def visit(self, block: Block, available: ChainMap[object, Op]) -> None:
        pending, block.ops = block.ops[::-1], []
        while pending:
            op = pending.pop()
            op.args = substituted(op.args, self.replaced)
            if isinstance(op, ops.If) and isinstance(op.args[0], Const):
                taken = op.blocks[not op.args[0].value]
                self.visit(taken, available)
                block.ops += taken.ops
                self._replace(op.results, taken.results)
            elif op.blocks:
                self._visit_nested(op, block, available)
            elif not (self._rewritten(op, block) or self._shared(op, available)):
                block.ops.append(op)
        block.results = substituted(block.results, self.replaced)

    def _replace(self, old: Sequence[Var], new: Sequence[Operand]) -> None:
        self.changed = True
        for var, value in zip(old, new, strict=True):
            self.replaced[var] = value
            if isinstance(value, Var) and value.op is not None:
                if isinstance(var.name, DerivativeName) and not value.op.derivative:
                    continue  # A value of the forward sweep would pass for a derivative.
                if value.name is None or (value.is_temporary and not var.is_temporary):
                    value.name = var.name

    def _rewritten(self, op: Op, block: Block) -> bool:
        builder = Builder(block, op.origin, op.derivative)
        before = list(op.args)
        value = Rewriter(Algebra(builder, self.aliases, self.uses), self.shapes).rewrite(op)
        op.args = substituted(op.args, self.replaced)
        self.changed |= op.args != before
        if value is not None:
            self._replace(op.results, [value])
        return value is not None

    # Common subexpressions

    def _shared(self, op: Op, available: ChainMap[object, Op]) -> bool:
        if op.writes or op.has_effect or isinstance(op, _NEVER_SHARED):
            return False
        aliases = self.aliases
        if not isinstance(op, (*_IGNORES_CONTENTS, ops.GetRow)) and any(
            aliases.is_written(x) or aliases.is_outgoing(x)
            for x in op.results
            if is_reference(x.type)
        ):
            return False
        details = tuple(id(x) if callable(x) else repr(x) for x in static_fields(op))
        key = (type(op), details, tuple(op.args), tuple(x.type for x in op.results))
        earlier = available.get(key)
        if earlier is None or (op.can_raise and not earlier.can_raise) or self._stale(earlier, op):
            available[key] = op
            return False
        self._replace(op.results, earlier.results)
        return True

    def _stale(self, earlier: Op, op: Op) -> bool:
        if isinstance(op, _IGNORES_CONTENTS):
            return False
        aliases = self.aliases
        loops = [loop for loop in aliases.loops[op] if loop not in aliases.loops[earlier]]
        span = aliases.start[earlier], max(map(aliases.end.__getitem__, [op, *loops]))
        return any(
            not aliases.knows(x) or aliases.is_written_between(x, *span)
            for x in variables(op.args)
            if is_reference(x.type)
        )

    # Control flow

    def _visit_nested(self, op: Op, block: Block, available: ChainMap[object, Op]) -> None:
        if isinstance(op, ops.Loop):
            self._drop_invariants(op)
        for nested in op.blocks:
            is_apart = isinstance(op, ops.Define) or (isinstance(op, ops.If) and op.rare)
            self.visit(nested, ChainMap() if is_apart else available.new_child())
        if isinstance(op, ops.If):
            self._simplify_branch(op, Builder(block, op.origin, op.derivative))
        block.ops.append(op)

    def _drop_invariants(self, loop: ops.Loop) -> None:
        updated = substituted(loop.updated, self.replaced)
        rows = list(zip(loop.carried, loop.results, loop.initial, updated, strict=True))
        kept = [new not in (param, first) for param, _, first, new in rows]
        for (param, result, first, _), varies in zip(rows, kept, strict=True):
            if not varies:
                self._replace([param, result], [first, first])
        keep_carried(loop, kept)

    def _simplify_branch(self, op: ops.If, builder: Builder) -> None:
        negation = producer(op.args[0])
        if isinstance(negation, ops.Map) and negation.function is operator.not_:
            if op.blocks[1].ops or not op.blocks[0].ops:
                op.args, op.blocks = list(negation.args), op.blocks[::-1]
        inside = {var for block in op.blocks for var in block.definitions()}
        kept = []
        for result, *arms in zip(op.results, *(b.results for b in op.blocks), strict=True):
            defined = {arm for arm in arms if not isinstance(arm, Undef)} or {arms[0]}
            value: Operand | None = None
            if len(defined) == 1 and inside.isdisjoint(defined):
                (value,) = defined
            elif arms == [TRUE, FALSE]:
                value = op.args[0] if op.args[0].type == BOOL else builder.map(bool, op.args[0])
            elif op.args[0].type == BOOL and arms in ([TRUE, op.args[0]], [op.args[0], FALSE]):
                value = op.args[0]
            elif arms == [FALSE, TRUE]:
                value = builder.map(operator.not_, op.args[0])
            if value is not None:
                self._replace([result], [value])
            kept.append(value is None)
        op.results = list(compress(op.results, kept))
        for block in op.blocks:
            block.results = list(compress(block.results, kept))
