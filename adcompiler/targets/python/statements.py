"""Print blocks of IR as statements, still in SSA form.

The results of a branch and the carried variables of a loop become assignments, called *moves*, at
the end of each arm and of the body. ``naming.py`` makes most of them vanish.
"""

from __future__ import annotations

import ast
import itertools
import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from adcompiler.errors import Origin
from adcompiler.ir import ops
from adcompiler.ir.builder import array_type
from adcompiler.ir.inference import index_type
from adcompiler.ir.nodes import (
    FALSE,
    NONE,
    ONE,
    TRUE,
    ZERO,
    Block,
    Const,
    Op,
    Operand,
    Var,
    producer,
    substituted,
)
from adcompiler.ir.retry import Retry
from adcompiler.ir.templates import HOLE, Template
from adcompiler.ir.types import Array, Scalar, dtype_of, has_kind, is_unranked, rank_of
from adcompiler.targets.printing import Comment
from adcompiler.targets.python import helpers, syntax
from adcompiler.targets.python.expressions import BINARY, Expressions, operator_of
from adcompiler.targets.python.inlining import is_arithmetic, is_choice, is_to_blame
from adcompiler.targets.python.iteration import ForEach, Item
from adcompiler.targets.python.products import products_in

_BOOKKEEPING = (
    *(ops.NewList, ops.Append, ops.CopyList, ops.Length, ops.GetRow, ops.Pop, ops.Pack),
    *(ops.Allocate, ops.Copy, ops.Bind, ops.View, ops.ShapeOf, ops.MakeShape, ops.Extent),
)
Ending = Callable[[Sequence[Operand]], list[ast.stmt]]


@dataclass(frozen=True, slots=True)
class Note:
    """What the passes over syntax need to know about the operations in one statement."""

    origin: Origin | None
    derivative: bool
    cited: bool  # It deserves a comment that names the user's line.
    silenced: bool  # It holds derivative arithmetic, which must not warn.
    audible: bool  # It holds the user's arithmetic, which may.
    rebinds: bool  # It works on scalars, so that x = x + y may be written x += y.
    named: bool  # It assigns a variable of the user's, or the derivative of one.
    only_reads: bool  # It takes a part of something, or copies a list.


def _decides(branch: ops.If, proceed: Operand) -> bool:
    """Whether ``proceed`` is a result of the branch, its condition, or the negation of that."""
    made = producer(proceed)
    negates = isinstance(made, ops.Map) and made.function is operator.not_
    return branch.args[0] is (made.args[0] if made and negates else proceed) or made is branch


class Statements:
    # Whether an element of an array is an immutable number, however it is read.
    has_numpy_scalars = True

    def __init__(self, expressions: Expressions, used: set[Var]) -> None:
        self.expressions, self.namespace, self.used = expressions, expressions.namespace, used
        self.notes: dict[ast.stmt, Note] = {}

    def block(self, block: Block, ending: Ending, may_break: bool = False) -> list[ast.stmt]:
        """``ending`` prints what becomes of the results.

        With ``may_break``, a final branch that decides whether the loop proceeds takes the ending
        into each of its arms, where it becomes a plain ``break``.
        """
        printed = [op for op in block.ops if self.expressions.inlined.isdisjoint(op.results)]
        last = printed[-1] if printed else None
        if not (may_break and isinstance(last, ops.If) and _decides(last, block.results[0])):
            return self._sequence(iter(printed)) + ending(block.results)

        def arm(inner: Block) -> list[ast.stmt]:
            mapping = dict(zip(last.results, inner.results, strict=True))
            results = substituted(block.results, mapping)
            if block.results[0] not in mapping:
                results[0] = Const((inner is last.blocks[0]) == (block.results[0] is last.args[0]))
            return self.block(Block([], inner.ops, results), ending, may_break)

        return [*self._sequence(iter(printed[:-1])), self._branch(last, arm)]

    def _sequence(self, remaining: Iterator[Op]) -> list[ast.stmt]:
        """The statements up to the next ``Exit`` that has no ``Enter`` among them."""
        body: list[ast.stmt] = []
        for op in remaining:
            if isinstance(op, ops.Exit):
                break
            if isinstance(op, ops.Enter):
                scope = ast.With([ast.withitem(self.expressions.result_of(op), None)], [])
                body.append(self.noted(scope, op))
                scope.body = self._sequence(remaining)
            else:
                body += self.statement(op)
        return body

    def statement(self, op: Op) -> list[ast.stmt]:
        if isinstance(op, ops.Loop):
            return self._loop(op)
        if isinstance(op, Item):  # The loop's header has assigned it.
            return []
        if isinstance(op, ops.If) and not is_choice(op, self.expressions.inlined):
            return [self._branch(op, lambda b: self.block(b, lambda r: self._moves(op.results, r)))]
        if isinstance(op, ops.Call) and op.returns is not HOLE and op.results:
            whole = Var(op.results[0].type)
            value = self.expressions.result_of(op)
            if (target := self._target(op.returns, iter(op.results))) is not None:
                return [self.noted(syntax.assign(target, value), op)]
            first = self.noted(syntax.assign(self.expressions.variable(whole), value), op)
            return [first, *self._picks(op, whole)]
        return [self.noted(self._simple(op), op)]

    def noted(self, statement: ast.stmt, root: Op | None = None) -> ast.stmt:
        """Record the note of a statement whose expressions have just been printed."""
        folded = [*([root] if root else []), *self.expressions.folded]
        self.expressions.folded.clear()
        if folded:
            blamed = [op for op in folded if is_to_blame(op)]
            first = blamed[0] if blamed and isinstance(root, ops.Assemble) else folded[0]
            lead = next((op for op in blamed if op.can_raise), first)
            arithmetic = [op for op in folded if is_arithmetic(op)]
            silenced = any(op.derivative for op in arithmetic)
            works = not (lead.blocks or isinstance(lead, _BOOKKEEPING)) or silenced
            is_scalar = all(
                isinstance(x.type, Scalar) for x in (*folded[0].results, *folded[0].args)
            )
            self.notes[statement] = Note(
                lead.origin,
                lead.derivative,
                lead.derivative and works,
                silenced,
                any(not op.derivative for op in arithmetic),
                is_scalar,
                bool(root and root.results) and not any(x.is_temporary for x in folded[0].results),
                isinstance(root, (ops.Fetch, ops.Load, ops.Index, ops.Extent, ops.CopyList)),
            )
        return statement

    def _simple(self, op: Op) -> ast.stmt:
        expressions = self.expressions
        match op:
            case ops.Store():
                return self._store(op)
            case ops.Accumulate():
                return self._accumulate(op)
            case ops.Raise():
                return ast.Raise(expressions.of(op.args[0]), None)
            case ops.Append():
                rows, *row = expressions.all(op.args)
                return ast.Expr(syntax.method(rows, "append", syntax.row(row)))
            case ops.SetRow():
                return self._set_row(op)
        value = expressions.result_of(op)
        if any(result in self.used or not result.is_temporary for result in op.results):
            return syntax.assign(self._row(op.results), value)
        if isinstance(op, ops.Call) and isinstance(value, ast.Call) and len(value.args) == 3:
            owner, step, stored = value.args
            if op.function is operator.setitem:
                return syntax.assign(syntax.subscript(owner, step), stored)
            if op.function is setattr and isinstance(step, ast.Constant):
                if syntax.is_identifier(step.value):
                    return syntax.assign(syntax.attribute(owner, str(step.value)), stored)
        return ast.Expr(value)

    def _row(self, results: Sequence[Var]) -> ast.expr:
        return syntax.row([self._assigned(result) for result in results])

    def _assigned(self, var: Var) -> ast.expr:
        is_shown = var in self.used or not var.is_temporary
        return self.expressions.variable(var) if is_shown else syntax.name("_")

    def _target(self, template: Template, results: Iterator[Var]) -> ast.expr | None:
        """An assignment target that unpacks ``template``, if there is one."""
        if template is HOLE:
            return self._assigned(next(results))
        if not isinstance(template, (tuple, list)):
            return None if isinstance(template, (dict, slice)) else syntax.name("_")
        items = [self._target(item, results) for item in template]
        return None if None in items else syntax.tuple_of([x for x in items if x])

    def _picks(self, op: ops.Call, whole: Var) -> list[ast.stmt]:
        def paths(template: Template) -> Iterator[tuple[Any, ...]]:
            if template is HOLE:
                yield ()
            elif isinstance(template, (tuple, list, dict)):
                for step, item in (
                    template.items() if type(template) is dict else enumerate(template)
                ):
                    yield from ((step, *path) for path in paths(item))

        picks = []
        for result, path in zip(op.results, paths(op.returns), strict=True):
            value: ast.expr = self.expressions.variable(whole)
            for step in path:
                value = syntax.subscript(value, self.namespace.value(step))
            picks.append(syntax.assign(self.expressions.variable(result), value))
        return picks

    # Writes

    def place(self, op: ops.Write) -> ast.expr:
        """The target of an augmented assignment to ``array[key]``."""
        source = self.expressions.folded_op(op.args[0])
        if op.key or not (source is None or isinstance(source, ops.Index)):
            return self.expressions.keyed(op)
        array = self.expressions.of(op.args[0])
        return array if isinstance(op.args[0], Var) else syntax.subscript(array, ast.Constant(...))

    def _set_row(self, op: ops.SetRow) -> ast.stmt:
        rows, index, *row = self.expressions.all(op.args)
        target = syntax.subscript(rows, index)
        is_number = len(row) == 1 and op.derivative and isinstance(op.args[2].type, Scalar)
        if is_number and self.has_numpy_scalars and isinstance(total := row[0], ast.BinOp):
            if ast.dump(total.left) == ast.dump(target):
                return ast.AugAssign(target, total.op, total.right)
        return syntax.assign(target, syntax.row(row))

    def _store(self, op: ops.Store) -> ast.stmt:
        expressions, array = self.expressions, array_type(op.args[0])
        source, stored = expressions.folded_op(op.value), index_type(array, op.key)
        fits = is_unranked(op.value.type, stored) or rank_of(op.value.type) == rank_of(stored)
        fits = fits and dtype_of(op.value.type) == array.dtype
        if isinstance(source, ops.Map) and fits and self._names_stored(op, source.args[0]):
            function = operator_of(source)
            is_quiet = isinstance(stored, Array) or source.args[0].type == Scalar(array.dtype)
            if function in BINARY and is_quiet:
                expressions.folded += filter(None, [source, expressions.folded_op(source.args[0])])
                place = self.place(op)
                return ast.AugAssign(place, BINARY[function](), expressions.of(source.args[1]))  # type: ignore[arg-type]
        if isinstance(source, ops.Map) and fits and not op.key and op.args[0] in source.args:
            if isinstance(source.function, np.ufunc):
                expressions.folded.append(source)
                *args, out = expressions.all([*source.args, op.args[0]])
                return ast.Expr(self.namespace.call(source.function, *args, out=out))
        value = expressions.of(op.value)
        return syntax.assign(expressions.keyed(op), value)

    def _names_stored(self, op: ops.Store, operand: Operand) -> bool:
        """Whether ``operand`` is the very elements that ``op`` overwrites."""
        read = self.expressions.folded_op(operand)
        if isinstance(read, ops.Keyed):
            return read.args[0] is op.args[0] and read.key == op.key
        return operand is op.args[0] and not op.key

    def _accumulate(self, op: ops.Accumulate) -> ast.stmt:
        expressions = self.expressions
        if not ops.may_repeat(op.key):
            target, term = self.place(op), expressions.of(op.value)
            size = expressions.unsigned(op, term)
            sign = ast.Sub() if op.subtract != bool(size) else ast.Add()
            return ast.AugAssign(target, sign, size or term)  # type: ignore[arg-type]
        place, value = expressions.keyed(op), expressions.of(op.value)
        function: Callable[..., Any] = np.subtract.at if op.subtract else np.add.at
        ranks = [0 if is_unranked(arg.type) else rank_of(arg.type) for arg in op.args[:-1]]
        # Integers are left out, since their negation may wrap.
        are_floats = has_kind(op.args[0].type, "fc") and has_kind(op.value.type, "fc")
        indices = [x for x in op.key if isinstance(x, Operand) and dtype_of(x.type) == np.intp]
        quick: Callable[..., Any] | None = None
        if len(op.key) == 1 and ranks[0] in (1, 2) and ranks[1] > 2 - ranks[0]:
            quick = helpers.add_at if ranks[0] == 1 else helpers.add_rows_at
        elif op.derivative and len(indices) == len(op.key) == ranks[0] > 1:
            quick = helpers.add_points_at
        if quick is not None and are_floats:
            function, value = quick, ast.UnaryOp(ast.USub(), value) if op.subtract else value
        if any(isinstance(item, ops.Slice) for item in op.key):
            place.slice = syntax.subscript(syntax.attribute(syntax.name("np"), "s_"), place.slice)
        return ast.Expr(self.namespace.call(function, place.value, place.slice, value))

    # Control

    def _moves(self, targets: Sequence[Var], sources: Sequence[Operand]) -> list[ast.stmt]:
        """Assign all at once. Naming removes most of these, and orders the rest."""
        if not targets:
            return []
        names = [self.expressions.variable(var) for var in targets]
        move = syntax.assign(syntax.tuple_of(names), syntax.tuple_of(self.expressions.all(sources)))
        return [self.noted(move)]

    def _branch(self, op: ops.If, arm: Callable[[Block], list[ast.stmt]]) -> ast.stmt:
        branch = ast.If(self.expressions.of(op.args[0]), [], [])
        self.noted(branch, op)
        branch.body, branch.orelse = map(arm, op.blocks)
        return branch

    def _loop(self, op: ops.Loop) -> list[ast.stmt]:
        for result, param in zip(op.results, op.carried, strict=True):
            self.expressions.identify(result, param)

        def ending(results: Sequence[Operand]) -> list[ast.stmt]:
            proceed, *updated = results
            if isinstance(proceed, Const):
                return self._moves(op.carried, updated) + ([] if proceed.value else [ast.Break()])
            test = ast.If(syntax.negated(self.expressions.of(proceed)), [ast.Break()], [])
            self.noted(test)
            carried = {self.expressions.variable(param).id for param in op.carried}
            if not any(isinstance(x, ast.Name) and x.id in carried for x in ast.walk(test)):
                return [*ending([TRUE, *updated]), test]
            test.body = ending([FALSE, *updated])
            return [test, *ending([TRUE, *updated])]

        if isinstance(op, Retry):
            return self._retry(op, ending)
        entry, loop = self._moves(op.carried, op.initial), self.header(op)
        self.noted(loop, op)
        loop.body = self.block(op.body, ending, op.stops_early)
        return [*entry, loop]

    def _retry(self, op: Retry, ending: Ending) -> list[ast.stmt]:
        """A loop in which a variable stands for the plain product, and then for the guarded one."""
        products = products_in(op.body.walk())
        names = self.expressions.use_variables_for(products)
        body = self.block(op.body, ending)
        self.expressions.use_variables_for(())
        if not products:  # They were optimized away.
            return body[:-1]
        _, *steps = (
            syntax.row(list(map(self.namespace.value, x))) for x in zip(*products, strict=True)
        )
        loop = ast.For(syntax.row(list(map(syntax.name, names))), syntax.tuple_of(steps), body, [])
        return [Comment("After a NaN, go again with products in which zero beats infinity."), loop]

    def header(self, op: ops.Loop) -> ast.For | ast.While:
        if isinstance(op, ForEach):
            return self._for_each(op)
        if op.index in self.used:
            return ast.For(
                self.expressions.variable(op.index), self.indices(op, op.backwards), [], []
            )
        if op.bounds[1] == NONE:
            return ast.While(ast.Constant(True), [], [])
        return ast.For(syntax.name("_"), self.indices(op, False), [], [])

    def _for_each(self, op: ForEach) -> ast.For:
        target, rows = self._row(op.body.ops[0].results), self.expressions.of(op.bounds[1])
        if op.index in self.used:
            target = syntax.tuple_of([self.expressions.variable(op.index), target])
            rows = self.namespace.call(enumerate, rows)
        return ast.For(
            target, self.namespace.call(reversed, rows) if op.backwards else rows, [], []
        )

    def indices(self, op: ops.Loop, backwards: bool) -> ast.expr:
        start, stop, step = op.bounds
        if stop == NONE:
            bounds = [start, step] if step != ONE else [start] if start != ZERO else []
            return self.namespace.call(itertools.count, *self.expressions.all(bounds))
        bounds = op.bounds if step != ONE else [start, stop] if start != ZERO else [stop]
        indices = self.namespace.call(range, *self.expressions.all(bounds))
        return self.namespace.call(reversed, indices) if backwards else indices
