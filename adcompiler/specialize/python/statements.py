"""Abstract interpretation of statements, which writes typed IR as it goes."""

from __future__ import annotations

import inspect
import operator
from collections.abc import Sequence
from functools import partial

from adcompiler.errors import UntypableError
from adcompiler.ir import ops
from adcompiler.ir import surface as s
from adcompiler.ir.nodes import FALSE, NONE, ONE, TRUE, ZERO, Const, Operand, Var
from adcompiler.ir.types import Opaque
from adcompiler.specialize import any_rank
from adcompiler.specialize.core import control, speculation
from adcompiler.specialize.core.context import Catcher, PathEnds
from adcompiler.specialize.core.values import UNBOUND, UNREACHED, Slot, Value, is_operand
from adcompiler.specialize.datamodel.iteration import (
    Consumer,
    Steered,
    for_each,
    has_stopped,
    resets_of,
)
from adcompiler.specialize.python import exceptions, managers
from adcompiler.specialize.python.expressions import ByNode, Evaluator

# Jumps become flags among the call's variables. Each is a constant where the path decides it.
SKIPPING = "skip_rest"
STOPPING = "stop"
BROKE = "broke"
RETURNED = "returned"
RESULT = "result"


class Interpreter(Evaluator):
    consumer: Consumer | None = None  # Where a generator's items go.
    finally_depth = 0  # The finally clauses that a return from here would run.

    def run_function(self, body: Sequence[s.Stmt]) -> Value:
        """Type the body, and give the value that it returns."""
        self._clear_jumps()
        self.run([*body, s.Return(s.Constant(None, position=self.start), position=self.start)])
        result = self.context.read(*self._flag(RESULT))
        for slot in (*self.private_slots, *self._no_jumps()):
            self.context.heap.pop(slot, None)
        return result

    def _flag(self, name: str) -> Slot:
        return self.scope, (name,)

    def _get(self, name: str) -> Operand:
        return self.context.compute(bool, self.context.read(*self._flag(name)))

    def _set(self, value: Value, *names: str) -> None:
        self.context.heap.update(dict.fromkeys(map(self._flag, names), value))

    def _no_jumps(self) -> dict[Slot, Value]:
        flags = dict.fromkeys(map(self._flag, (SKIPPING, STOPPING, BROKE, RETURNED)), FALSE)
        return {**flags, self._flag(RESULT): UNREACHED}

    def _resets(self) -> dict[Slot, Value]:
        """What is known whenever a step of a loop begins."""
        return {**resets_of(self.consumer), **self._no_jumps()}

    def _clear_jumps(self) -> None:
        self.context.heap.update(self._no_jumps())

    def _run_arm(self, statements: Sequence[s.Stmt]) -> None:
        if statements and isinstance(statements[-1], s.Raise):
            speculation.run_unless_untypable(self.context, partial(self.run, statements))
        else:
            self.run(statements)

    def run(self, statements: Sequence[s.Stmt]) -> None:
        for place, statement in enumerate(statements):
            if (skipping := self._get(SKIPPING)) == TRUE:
                return
            if skipping != FALSE:
                self._unless(skipping, statements[place:])
                return
            with self.at(statement):
                self.execute(statement)

    def _unless(self, jumped: Operand, statements: Sequence[s.Stmt]) -> None:
        def go_on() -> None:
            self._clear_jumps()
            self.run(statements)

        control.branch(self.context, jumped, partial(self._assume, jumped), go_on)

    def _assume(self, flag: Operand) -> None:
        """Inside the arm where ``flag`` holds, the flags that equal it are constants."""
        names = SKIPPING, STOPPING, BROKE, RETURNED
        self._set(TRUE, *(name for name in names if self._get(name) == flag))

    @ByNode
    def execute(self, statement: s.Stmt) -> None:
        raise UntypableError(f"a {type(statement).__name__.lower()} statement runs dynamically")

    @execute.register
    def _assign(self, statement: s.Assign) -> None:
        value = self.evaluate(statement.value)
        for target in statement.targets:
            self.assign(target, value)

    @execute.register
    def _update(self, statement: s.Update) -> None:
        context, target = self.context, statement.target
        if isinstance(target, s.Name):
            old = self.evaluate(target)
            self.assign(
                target, context.apply(statement.function, old, self.evaluate(statement.value))
            )
            return
        load, store, owner, key = self.place(target)
        old = self.operate(load, owner, key)
        function = any_rank.updating(statement.function, owner, old)
        new = context.apply(function, old, self.evaluate(statement.value))
        if isinstance(target, s.Attribute):
            self._name(new, target.name)
        view = new.op if new is old and isinstance(new, Var) else None
        if not (isinstance(view, ops.Index) and view.args[0] is owner):  # Else it is in place.
            context.apply(store, owner, key, new)

    @execute.register
    def _evaluate(self, statement: s.Evaluate) -> None:
        node, consumer = statement.value, self.consumer
        if not isinstance(node, s.Yield) or consumer is None:
            self.evaluate(node)
            return
        context, value = self.context, self.evaluate(node.value)
        context.heap.update(resets_of(consumer))
        if node.delegates:
            for_each(context, value, consumer, prefer_unrolled=self.in_library)
        else:
            consumer(value)
        control.branch(context, has_stopped(context, consumer), self._leave, lambda: None)

    @execute.register
    def _delete(self, statement: s.Delete) -> None:
        target = statement.target
        if isinstance(target, s.Item):
            self.context.apply(operator.delitem, *self.place(target)[2:])
        elif isinstance(target, s.Name):
            self.evaluate(target)
            self.assign(target, UNBOUND)
        else:
            raise UntypableError("deleting an attribute runs dynamically")

    @execute.register
    def _if(self, statement: s.If) -> None:
        then, otherwise = (partial(self._run_arm, x) for x in (statement.then, statement.otherwise))
        self.branch(statement, then, otherwise)

    @execute.register
    def _while(self, statement: s.While) -> None:
        context = self.context
        body, leave = partial(self.run, statement.body), partial(self._set, TRUE, STOPPING)

        def iteration(_: Var) -> Operand:
            control.branch(context, self.test(statement.test), body, leave)
            ends_only_by_returning.append(self._get(STOPPING) == self._get(RETURNED) != FALSE)
            return context.compute(operator.not_, self._get(STOPPING))

        def rolled() -> None:
            control.loop(context, [ZERO, NONE, ONE], iteration, self._resets())
            if ends_only_by_returning[-1:] == [True]:
                self._set(TRUE, RETURNED, BROKE)

        def peeled() -> None:
            body()
            control.branch(
                context, stop := self._get(STOPPING), partial(self._assume, stop), rolled
            )

        ends_only_by_returning: list[bool] = []
        control.repeat(context, rolled, partial(self.test, statement.test), peeled, leave)
        self._after_loop(statement.otherwise)

    @execute.register
    def _for(self, statement: s.For) -> None:
        def iteration(item: Value) -> None:
            self.assign(statement.target, item)
            self.run(statement.body)

        body = Steered(iteration, self._flag(STOPPING), self._resets())
        iterable = self.evaluate(statement.iterable)
        exceptions.throw_if_certain(self.context, iter, [iterable])
        with self.context.catching():
            for_each(self.context, iterable, body, prefer_unrolled=self.in_library)
        self._after_loop(statement.otherwise)

    def _after_loop(self, otherwise: Sequence[s.Stmt]) -> None:
        broke = self._get(BROKE)
        self._set(self._get(RETURNED), SKIPPING, STOPPING, BROKE)
        if otherwise:
            self._unless(broke, otherwise)

    @execute.register
    def _with(self, statement: s.With) -> None:
        def body(entered: Value) -> None:
            if statement.target is not None:
                self.assign(statement.target, entered)
            self.run(statement.body)

        self._require_no_yield(statement)
        manager = self.evaluate(statement.manager)
        with self.context.catching():
            managers.run_within(self.context, manager, body)

    @execute.register
    def _try(self, statement: s.Try) -> None:
        if not isinstance(self.consumer, managers.Managed):
            self._require_no_yield(statement)
        speculation.skip_handlers(self.context, "try")
        self.finally_depth += bool(statement.final)
        try:
            # Nothing may jump past a finally clause, from a handler either.
            with self.context.catching(*(() if statement.final else self.context.catchers)):
                self.run(self._attempt(statement))
        except PathEnds:
            raise UntypableError("an exception is raised and then handled") from None
        finally:
            self.finally_depth -= bool(statement.final)
        if statement.final:
            self._finally(statement.final)

    def _attempt(self, statement: s.Try) -> Sequence[s.Stmt]:
        """Type the body. Gives what comes next: a handler, or the ``else`` clause."""
        context = self.context

        def place_of(kind: type) -> int | None:
            for place, handler in enumerate(statement.handlers):
                if not handler.kind or issubclass(
                    kind, context.static(self.evaluate(handler.kind))
                ):
                    return place
            return None

        catcher = Catcher(context.builder.block, place_of)
        try:
            with context.catching(
                *(() if statement.splits_groups else (*context.catchers, catcher))
            ):
                self.run(statement.body)
        except exceptions.Caught as caught:
            if caught.catcher is not catcher:
                raise
            handler, at = statement.handlers[caught.place], statement.position
            if handler.name is None:
                return handler.body
            self.assign(name := s.Name(handler.name, position=at), caught.error)
            return [*handler.body, s.Delete(name, position=at)]
        return statement.otherwise

    def _finally(self, statements: Sequence[s.Stmt]) -> None:
        """They run whatever jump is under way, which then goes on."""
        jumps = s.Return, s.Break, s.Continue, s.Yield
        if any(isinstance(node, jumps) for node in s.walk(statements)):
            raise UntypableError("a finally clause jumps")
        pending = {slot: self.context.heap[slot] for slot in self._no_jumps()}
        self._clear_jumps()
        self.run(statements)
        self.context.heap.update(pending)

    def _require_no_yield(self, statement: s.Stmt) -> None:
        if any(isinstance(node, s.Yield) for node in s.walk(statement)):
            raise UntypableError("a generator that is left unfinished has something to clean up")

    @execute.register
    def _break(self, statement: s.Break) -> None:
        self._set(TRUE, SKIPPING, STOPPING, BROKE)

    @execute.register
    def _continue(self, statement: s.Continue) -> None:
        self._set(TRUE, SKIPPING)

    @execute.register
    def _return(self, statement: s.Return) -> None:
        self._leave(self.evaluate(statement.value))

    def _leave(self, result: Value = NONE) -> None:
        self._set(result, RESULT)
        self._set(TRUE, SKIPPING, STOPPING, BROKE, RETURNED)
        # The variables are dead, so their types need not agree with those on other paths.
        if not self.finally_depth:
            self.context.heap.update(dict.fromkeys(self.private_slots, UNREACHED))

    @execute.register
    def _raise(self, statement: s.Raise) -> None:
        if statement.exception is None or statement.cause is not None:
            raise UntypableError("a chained or repeated raise runs dynamically")
        error = self.evaluate(statement.exception)
        if not is_operand(error):
            raise UntypableError("the exception is built at run time")
        is_stop = error == Const(StopIteration) or error.type == Opaque(StopIteration)
        if is_stop and any(x.code.co_flags & inspect.CO_GENERATOR for x, _ in self.context.stack):
            raise UntypableError("StopIteration is raised inside an iterator")
        exceptions.throw(self.context, error)
        self.context.builder.emit(ops.Raise([error]))
        raise PathEnds
