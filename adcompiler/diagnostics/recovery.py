"""An interpreter that goes on after a failure, and also visits the branches that are not taken."""

from __future__ import annotations

import builtins
import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from adcompiler.diagnostics import callees, hazards
from adcompiler.diagnostics.findings import Unknown
from adcompiler.diagnostics.surveyor import Surveyor
from adcompiler.diagnostics.wording import is_users_file
from adcompiler.dynamic.python.compiled import is_judged_by_result
from adcompiler.errors import UntypableError
from adcompiler.ir import surface as s
from adcompiler.ir.nodes import Const, Operand, Var
from adcompiler.objects.libraries import is_library_class
from adcompiler.specialize.core import control
from adcompiler.specialize.core.context import PathEnds
from adcompiler.specialize.core.guards import ABSENT, Source
from adcompiler.specialize.core.values import (
    Bound,
    Closure,
    Definition,
    Lazy,
    Tuple,
    Value,
    is_record,
)
from adcompiler.specialize.datamodel.iteration import Generated
from adcompiler.specialize.python.constants import Ignoring
from adcompiler.specialize.python.statements import Interpreter
from adcompiler_rules import movers
from adcompiler_rules.registry import lookup

T = TypeVar("T")
_JUMPS = s.Return, s.Raise, s.Break, s.Continue
_BECOMES_TEXT = "a number becomes text, so no float may be read from text later"


class Survey(Surveyor):
    def interpreter(self, definition: Definition, function: s.Function) -> Interpreter:
        """A failure inside a library or a package is a failure of the user's call."""
        kind = Recovering if is_users_file(definition.code.co_filename, self.home) else Interpreter
        return kind(self, definition, function)


class Recovering(Interpreter):
    context: Surveyor
    _keeps_value = True  # False in a statement that drops its value, such as a call of print.

    @contextmanager
    def _gathering(self) -> Iterator[list[Value]]:
        outer, self.context.operands = self.context.operands, []
        try:
            yield self.context.operands
        finally:
            self.context.operands = outer

    # Expressions

    def evaluate(self, node: s.Expr) -> Value:
        context = self.context
        if isinstance(node, s.Constant) and isinstance(node.value, Unknown):
            context.operands.append(node.value)
            return node.value
        with self._gathering() as operands:
            try:
                value = super().evaluate(node)
            except UntypableError as error:
                if not context.tolerant:
                    raise
                with self.at(node):
                    value = self._recover_expression(node, error, operands)
        if self._keeps_value and _makes_text(context, node, operands):
            with self.at(node):
                context.doubt(_BECOMES_TEXT, operands)
        # An iterator forgets what it was made of once it is consumed.
        context.operands.append(self._contents(value) if is_record(value, Lazy) else value)
        return value

    def _contents(self, value: Value) -> Tuple:
        carriers = self.context.carriers([value])
        outside = [x for x in carriers if isinstance(x, Source)]
        parts = [x for x in carriers if not isinstance(x, Source)]
        return Tuple((*parts, *map(self.context.inputs.admit, outside)))

    def _recover_expression(
        self, node: s.Expr, error: UntypableError, operands: list[Value]
    ) -> Value:
        context = self.context
        if isinstance(node, s.Unsupported):
            context.refuse(node.reason)
        elif isinstance(node, s.Name) and node.name in self.names:
            operands.append(context.peek(self.names[node.name]))
        elif isinstance(node, s.Yield):  # The line that calls the generator is the one noted.
            self.evaluate(node.value)
            return context.constant()
        elif isinstance(node, s.Display) and node.kind is set:
            self._visit_keys(node.items)
        elif isinstance(node, s.DictDisplay):
            self._visit_keys([key for key, _ in node.items if key])
        unknown = context.go_past(error, operands)
        if isinstance(node, s.Attribute):
            context.dependences.unseen.add(unknown)
            if found := self._stored(operands[0], node.name):
                return found
        if isinstance(node, s.Call):
            if reason := self._why_unseen(operands):
                context.doubt(reason, operands)
            if _function_of(context, operands[0]) is None:
                context.dependences.unseen.add(unknown)
            if isinstance(callee := context.example_of(operands[0]), type):
                context.classes[unknown] = callee
            if callee is not builtins.__build_class__:
                self._visit_callbacks(operands[1:], unknown)
        return context.constant() if self._is_constant(node, operands) else unknown

    def _why_unseen(self, operands: list[Value]) -> str | None:
        """Why it is not known what a call that has no type does with its arguments, if so."""
        context, (callee, *args) = self.context, operands
        function = _function_of(context, callee)
        if isinstance(callee, Closure) and context.is_inside(callee.tag.code):
            return None
        if function is None:
            return "what it calls is known only at run time"
        if callees.is_followed(function) or callees.why_refused(function):
            return None
        # Such a function fails merely for want of the types of its arguments.
        if lookup(function) and any(isinstance(x, Unknown) for x in context.carriers(args)):
            return None
        if is_judged_by_result(function):
            return "compiled code with no rule is refused, unless its result needs no derivative"
        return "the call is looked into only when it runs"

    def _visit_keys(self, nodes: list[s.Expr]) -> None:
        for node in nodes:
            for hazard in hazards.in_key(self.evaluate(node)):
                self.context.refuse(*hazard)

    def _is_constant(self, node: s.Expr, operands: list[Value]) -> bool:
        if isinstance(node, s.Call):
            return callees.gives_a_constant(_function_of(self.context, operands[0]))
        if isinstance(node, s.Attribute):
            return node.name in movers.HARMLESS_ATTRIBUTES
        return isinstance(node, (s.Compare, s.Text))

    def _stored(self, owner: Value, name: str) -> Value | None:
        """What an outside object of no known type has under ``name``, found by running no code."""
        inputs = self.context.inputs
        if isinstance(owner, Unknown) and (kind := self.context.classes.get(owner)):
            method = inspect.getattr_static(kind, name, None)
            is_library = inspect.isroutine(method) and is_library_class(kind)
            return Bound((Const(method), owner)) if is_library and callable(method) else None
        if not (isinstance(owner, Var) and (source := inputs.leaves.get(owner))):
            return None
        found = inspect.getattr_static(source.example, name, ABSENT)
        is_method = hasattr(type(found), "__get__") and hasattr(type(source.example), name)
        if found is ABSENT or (is_method and not callable(found)):
            return None
        value = inputs.admit(Source("attribute", name, source, found))
        return Bound((value, owner)) if is_method else value

    def _visit_callbacks(self, arguments: list[Value], given: Unknown) -> None:
        """A function handed to code that has no type may be called with any of its arguments."""
        context = self.context
        for value in arguments:
            if isinstance(value, Closure) and not context.is_inside(value.tag.code):
                count = max(value.tag.code.co_argcount - len(value.parts), 0)
                context.aside(partial(context.call, value, [given] * count, {}))

    def test(self, node: s.Expr) -> Operand:
        with self._gathering() as operands:
            try:
                return super().test(node)
            except UntypableError as error:
                if not self.context.tolerant:
                    raise
                self.context.go_past(error, operands)
                return self.context.undecided()

    def _evaluate_node(self, node: s.Expr) -> Value:
        if isinstance(node, s.Conditional):
            return self._choose(node.test, self.evaluate, node.then, node.otherwise)
        return super()._evaluate_node(node)

    def _choose(
        self, test: s.Expr, visit: Callable[[T], Value | None], then: T, otherwise: T
    ) -> Value:
        condition = self.test(test)
        if isinstance(condition, Const) and (untaken := otherwise if condition.value else then):
            self.context.aside(partial(visit, untaken), is_taken=False)
        arms = partial(visit, then), partial(visit, otherwise)
        return control.branch(self.context, condition, *arms)

    def _clauses(
        self,
        node: s.Comprehension,
        clauses: Sequence[s.Clause],
        iterable: Value,
        consumer: Callable[[Value], object],
    ) -> None:
        context, contents, visit = self.context, self._contents(iterable), super()._clauses
        try:
            visit(node, clauses, iterable, consumer)
        except UntypableError as error:
            if context.tolerant:
                item = context.go_past(error, [contents, *context.operands])
                context.operands.append(item)
                once = Generated((item,), lambda parts, step: step(*parts))
                visit(node, clauses, once, lambda _: None)
            raise

    # Statements

    def run(self, statements: Sequence[s.Stmt]) -> None:
        super().run(_with_explicit_arms(list(statements)))

    def execute(self, statement: s.Stmt) -> None:
        context = self.context
        self._keeps_value = not isinstance(statement, (s.Evaluate, s.Raise))
        if isinstance(statement, s.If):
            self._choose(statement.test, self.run, statement.then, statement.otherwise)
            return
        if isinstance(statement, s.With) and context.tolerant:
            self._enter(statement)
            return
        if not context.tolerant:
            with self._gathering():
                super().execute(statement)
            return
        # Typing has fallbacks of its own, such as unrolling, which only a failure sets off.
        with suppress(UntypableError), self._gathering(), context.strictly():
            super().execute(statement)
            return
        with self._gathering() as operands:
            try:
                super().execute(statement)
            except UntypableError as error:
                self._recover_statement(statement, context.go_past(error, operands))

    def _enter(self, statement: s.With) -> None:
        context = self.context
        try:
            with self._gathering(), context.strictly():
                super().execute(statement)
            return
        except UntypableError as error:
            failure = error
        manager = self.evaluate(statement.manager)
        is_ignored = isinstance(context.example_of(manager), Ignoring)
        names = [x.name for x in s.walk(statement) if isinstance(x, s.Name) and is_ignored]
        used = [context.peek(self.names[name]) for name in names if name in self.names]
        entered = context.go_past(failure, [manager, *used])
        if isinstance(manager, Unknown) and manager in context.classes:  # Most give themselves.
            context.classes[entered] = context.classes[manager]
        self._assign_unknown([statement.target] if statement.target else [], entered)
        if is_ignored:
            # The block just runs, so all that matters is which names it makes constant.
            self._assign_unknown(_targets(statement), context.constant())
        else:
            self.run(statement.body)

    def _recover_statement(self, statement: s.Stmt, unknown: Unknown) -> None:
        """Run simpler statements in its place, through which values flow in the same way."""
        at = statement.position
        anything = s.Constant(unknown, position=at)
        if isinstance(statement, s.Raise):
            raise PathEnds
        if isinstance(statement, s.For):
            body = [s.Assign([statement.target], anything, position=at), *statement.body]
            self.run([s.While(anything, body, statement.otherwise, position=at)])
        elif isinstance(statement, s.Try):
            arms = [*statement.body, *statement.otherwise]
            for handler in statement.handlers:
                names: list[s.Expr] = [s.Name(handler.name, position=at)] if handler.name else []
                caught = [s.Assign(names, anything, position=at), *handler.body]
                arms = [s.If(anything, caught, arms, position=at)]
            self.run([*arms, *statement.final])
        else:
            self._assign_unknown(_targets(statement), unknown)

    def _assign_unknown(self, targets: Sequence[s.Expr], unknown: Unknown) -> None:
        for target in targets:
            if isinstance(target, s.Name) and target.name in self.names:
                self.context.heap[self.names[target.name]] = unknown
            elif isinstance(target, s.Starred):
                self._assign_unknown([target.value], unknown)
            elif isinstance(target, s.Display):
                self._assign_unknown(target.items, unknown)


def _function_of(context: Surveyor, callee: Value) -> Any:
    return context.example_of(callee.parts[0] if isinstance(callee, Bound) else callee)


def _makes_text(context: Surveyor, node: s.Expr, operands: list[Value]) -> bool:
    if isinstance(node, s.Call) and operands:
        return callees.makes_text(_function_of(context, operands[0]))
    return isinstance(node, s.Text)


def _with_explicit_arms(statements: list[s.Stmt]) -> list[s.Stmt]:
    """What follows a branch that jumps is its other arm, which may be the one not taken."""
    for place, branch in enumerate(statements[:-1]):
        if isinstance(branch, s.If):
            before, rest = statements[:place], statements[place + 1 :]
            if branch.then and isinstance(branch.then[-1], _JUMPS):
                return [*before, replace(branch, otherwise=branch.otherwise + rest)]
            if branch.otherwise and isinstance(branch.otherwise[-1], _JUMPS):
                return [*before, replace(branch, then=branch.then + rest)]
    return statements


def _targets(statement: s.Stmt) -> list[s.Expr]:
    """What the statement and those inside it assign."""
    nodes = list(s.walk(statement))
    found = [target for node in nodes if isinstance(node, s.Assign) for target in node.targets]
    return found + [node.target for node in nodes if isinstance(node, (s.Update, s.For))]
