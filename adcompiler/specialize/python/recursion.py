"""Type a recursive function once, as a function of the typed IR.

Like a loop, it is typed to a fixed point. Its *entry* is the join of the arguments and the heap at
all its calls, and its *exit* is the join of the result and the slots that it changes. In

    def power(x, n):
        return 1.0 if n == 0 else x * power(x, n - 1)

the first pass finds that ``n`` differs between calls, and makes it a parameter. ``x`` does not, and
stays a variable of the caller. No exit is known yet, so the recursive call ends its path, and the
exit is the constant 1.0. The second pass widens that to a float, and the third changes nothing.
A variable or attribute that the function assigns is likewise a parameter and a result.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from types import CodeType

from adcompiler.errors import UntypableError
from adcompiler.ir import ops
from adcompiler.ir.checkpoints import Mark
from adcompiler.ir.functions import reached_from
from adcompiler.ir.nodes import Block, Operand, Undef, Var, producer
from adcompiler.ir.types import Opaque
from adcompiler.specialize.core import control
from adcompiler.specialize.core.binding import bind, positional_names
from adcompiler.specialize.core.context import Context, PathEnds
from adcompiler.specialize.core.hints import Restart
from adcompiler.specialize.core.merging import LoopMerger
from adcompiler.specialize.core.values import (
    UNREACHED,
    Closure,
    Compound,
    Definition,
    Heap,
    Missing,
    Record,
    Value,
    now,
)

Interpret = Callable[[Closure, Sequence[Value], Mapping[str, Value]], Value]
MAX_UNFOLDED = 128  # Calls of itself that are inlined, where constants decide when it ends.


@dataclass(frozen=True)
class _Recursive:
    """The hint that this code is to be typed as a function."""

    code: CodeType


class Recursions:
    """The recursive functions that are being typed, outermost first."""

    def __init__(self) -> None:
        self._open: list[_Function] = []
        self._unfolded: dict[CodeType, int] = {}

    def call(
        self,
        context: Context,
        interpret: Interpret,
        closure: Closure,
        args: Sequence[Value],
        kwargs: Mapping[str, Value],
    ) -> Value | None:
        """The result of the call, or None if it is to be inlined."""
        code = closure.tag.code
        if _Recursive(code) not in context.hints.last_resorts or not _has_functions(context):
            return None
        for function in self._open:
            if _is_same(context, function.closure.tag, closure.tag):
                return function.call_again(closure, args, kwargs)
        if any(caller.code is code for caller, _ in context.stack):
            return None
        heap, block = dict(context.heap), context.builder.block
        start = len(block.ops)
        records = [*(record for record, _ in heap), *context.inputs.records]
        mutable = [record for record in records if not record.frozen]
        self._open.append(function := _Function(context, closure, args, kwargs))
        try:
            return function.define_and_call(interpret)
        except UntypableError:  # Constants may yet end the recursion, if it is unfolded.
            context.heap = heap
            del block.ops[start:]
            for record in mutable:
                record.frozen = False
            return None
        finally:
            self._open.pop()

    def notice(self, context: Context, code: CodeType, is_unbounded: bool) -> None:
        """``code`` calls itself. Restart with it as a function, unless unfolding it will do."""
        self._unfolded[code] = self._unfolded.get(code, 0) + 1
        if code.co_flags & inspect.CO_GENERATOR or not _has_functions(context):
            return
        is_due = is_unbounded or self._unfolded[code] > MAX_UNFOLDED
        if is_due and _Recursive(code) not in context.hints.last_resorts:
            if not context.inputs.twins.placement().uses_device:  # That target has no calls.
                context.hints.last_resorts.add(_Recursive(code))
                raise Restart


def _has_functions(context: Context) -> bool:
    """Not while a body is typed only to learn what it reads, nor for values of any rank."""
    is_aside = context.inputs.is_just_in_time and not context.is_just_in_time
    return not (is_aside or context.inputs.has_assumptions)


def _is_same(context: Context, first: Definition, second: Definition) -> bool:
    """A closure from outside finds itself in its own cell, which a later call's need not."""
    if first == second:
        return True
    if first.function is None or first.function is not second.function:
        return False
    context.inputs.guards.require("{} is {}", first.source, second.source)
    return True


class _Function:
    """One function while it is typed. Each pass over its body may widen its entry and its exit."""

    def __init__(
        self, context: Context, closure: Closure, args: Sequence[Value], kwargs: Mapping[str, Value]
    ) -> None:
        self.context, self.closure = context, closure
        self.definition = ops.Define([], closure.tag.code.co_name.strip("<>"), blocks=[Block()])
        self.definition.results = [Var(Opaque(), self.definition.name, self.definition)]
        # The exit comes first, so that it copies the records which the entry makes.
        self.exit, self.entry = (LoopMerger(context, makes_unions=False) for _ in range(2))
        self.count, self.arguments = self._bound(closure, args, kwargs)
        self.entry_heap: Heap = dict(context.heap)
        self.result: Value = UNREACHED
        self.exit_heap: Heap = {}
        self.is_settled, self.recurs = False, False

    def _bound(
        self, closure: Closure, args: Sequence[Value], kwargs: Mapping[str, Value]
    ) -> tuple[int, dict[int | str, Value]]:
        """The number of positional arguments, and all arguments by place or by keyword."""
        code, bound = closure.tag.code, bind(self.context, closure, args, kwargs)
        positional = [bound[name] for name in positional_names(code)]
        positional += args[code.co_argcount :]
        named = code.co_varnames[code.co_argcount :][: code.co_kwonlyargcount]
        keywords = {x: kwargs[x] for x in sorted(kwargs) if x not in bound}
        keywords |= {x: bound[x] for x in named}
        return len(positional), dict(enumerate(positional)) | keywords

    def define_and_call(self, interpret: Interpret) -> Value:
        context, name = self.context, self.definition.name

        def body() -> Value:
            values = list(self.arguments.items())
            keywords = {str(key): value for key, value in values[self.count :]}
            return interpret(self.closure, [value for _, value in values[: self.count]], keywords)

        for _ in range(control.MAX_WIDENINGS):
            block, start = Block(), self.entry_heap
            self.definition.blocks, self.is_settled, self.recurs = [block], True, False
            result, end = control.run_in(context, block, start, body)
            if not self.recurs:
                raise UntypableError(f"this call of {name} does not recur")
            if end is not None:
                self._join_exit(result, start, end)
            if self.is_settled:
                break
        else:
            raise UntypableError(f"the types in the recursion of {name} do not settle")
        if end is None:
            raise UntypableError(f"{name} never returns")
        block.params = list(self.entry.initial)
        block.results = [self.exit.updated.get(x, Undef(x.type)) for x in self.exit.initial]
        self.definition.origin = context.builder.origin
        context.builder.block.ops.append(self.definition)
        _require_transformable(context, self.definition)
        return self._invoke(list(self.entry.initial.values()))

    def call_again(
        self, closure: Closure, args: Sequence[Value], kwargs: Mapping[str, Value]
    ) -> Value:
        """A call from inside its body."""
        entry, (_, arguments) = self.entry, self._bound(closure, args, kwargs)
        if list(arguments) != list(self.arguments):
            raise UntypableError(f"the calls of {self.definition.name} pass different arguments")
        entry.updated, entry.merged, entry.heaps = {}, {}, (self.entry_heap, self.context.heap)
        joined = {key: self._join_argument(key, value) for key, value in arguments.items()}
        # The slots of a record that the entry made are joined above, with those of the argument.
        slots = [x for x in self.entry_heap | self.context.heap if not self.exit.is_lost(x[0])]
        heap = self.entry_heap | {slot: entry.slot(slot) for slot in slots} | entry.merged
        self.is_settled &= joined == self.arguments and heap == self.entry_heap
        self.arguments, self.entry_heap, self.recurs = joined, heap, True
        if self.result == UNREACHED:
            raise PathEnds
        return self._invoke([entry.updated.get(x, x) for x in entry.initial])

    def _join_argument(self, key: int | str, value: Value) -> Value:
        joined, code = self.entry.merge(self.arguments[key], value), self.closure.tag.code
        if isinstance(joined, Var) and joined in self.entry.initial:
            names = dict(enumerate(positional_names(code)))
            joined.name = key if isinstance(key, str) else names.get(key, joined.name)
        return joined

    def _join_exit(self, result: Value, start: Heap, end: Heap) -> None:
        merger, peek = self.exit, self.context.peek
        merger.updated, merger.merged, merger.heaps = {}, {}, (self.exit_heap, end)
        older = (slot for slot in self.exit_heap | end if slot[0].born < merger.began)
        changed = [x for x in older if x in self.exit_heap or end[x] != peek(x, start)]
        joined = merger.merge(self.result, result)
        if isinstance(joined, Missing):
            self.context.hints.wished |= joined.remedies
            raise UntypableError(f"the result of {self.definition.name}: {joined.reason}")
        heap = {x: merger.merge(self.exit_heap.get(x, UNREACHED), peek(x, end)) for x in changed}
        heap |= merger.merged
        self.is_settled &= joined == self.result and heap == self.exit_heap
        self.result, self.exit_heap = joined, heap

    def _invoke(self, operands: list[Operand]) -> Value:
        """Emit a call, and give the heap a copy of the exit with the call's results in it."""
        context, outputs = self.context, list(self.exit.initial)
        call = ops.Invoke([self.definition.result, *operands])
        context.builder.emit(call, *(x.type for x in outputs))
        results = dict(zip(outputs, call.results, strict=True))
        copies: dict[Record, Record] = {}

        def copied(value: Value) -> Value:
            if isinstance(value, Compound):
                return replace(value, parts=tuple(map(copied, value.parts)))
            if isinstance(value, Record) and value.born == self.exit.began:
                return copies.setdefault(value, replace(value, born=now()))
            return results.get(value, value) if isinstance(value, Var) else value

        for (record, key), value in self.exit_heap.items():
            owner = copied(record)
            assert isinstance(owner, Record)
            context.heap[owner, key] = copied(value)
        return copied(self.result)


def _require_transformable(context: Context, function: ops.Define) -> None:
    """Refuse what the passes treat as a stretch of one block, if a call would cut through it."""
    body, name = function.body, function.name
    own = {op.result for op in body.walk() if isinstance(op, ops.NewList)}
    resized = (op.args[0] for op in body.walk() if isinstance(op, (ops.Append, ops.Pop)))
    shared = {
        rows.type
        for rows in resized
        if rows not in own and not isinstance(producer(rows), ops.NewPool)
    }
    for op in body.walk():
        if isinstance(op, Mark):
            raise UntypableError(f"{name} is recursive, and holds a checkpoint", op.origin)
        if isinstance(op, ops.Foreign) and not context.is_just_in_time:  # Its body may call back.
            raise UntypableError(f"{name} is recursive, and uses a custom rule", op.origin)
        if not (op.blocks and function in reached_from(op)):
            continue
        if isinstance(op, ops.Differentiate):
            raise UntypableError(f"{name} takes its own derivative", op.origin)
        if isinstance(op, ops.Loop):
            if any(isinstance(x, ops.GetRow) and x.args[0].type in shared for x in op.body.walk()):
                raise UntypableError("a list may change size while it is iterated over", op.origin)
