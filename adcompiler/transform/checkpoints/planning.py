"""Decide what each marked span needs in order to be replayed, or why it is taped after all.

The inputs of a span are its free variables. Its outputs are the active values that later code uses,
and the lists that it changes. The span is outlined, differentiated and pruned, which shows the
inputs that the replay really reads. Those that may change before then get a snapshot.

A span that cannot be planned is taped as usual, with a ``Note``. One with an effect that a replay
would repeat, such as printing, is refused.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple, Protocol

from adcompiler.analysis.activity import Activity
from adcompiler.analysis.aliases import Aliases, is_exact_view, is_loose
from adcompiler.analysis.shapes import Shapes
from adcompiler.errors import Origin, UntypableError
from adcompiler.ir import ops
from adcompiler.ir.builder import Builder, columns_of
from adcompiler.ir.checkpoints import BeginSegment, InSegments, Span, outermost_spans
from adcompiler.ir.nodes import Block, Function, Op, Operand, Var, producer
from adcompiler.ir.types import Array, List, has_axes, is_reference, is_unranked
from adcompiler.optimize.fusion.overlap import Overlap
from adcompiler.specialize.numpy.library import emit_refusal
from adcompiler.transform.checkpoints import effects, histories
from adcompiler.transform.checkpoints.pruning import prune
from adcompiler.transform.checkpoints.replays import Input, Output, Place, Replay


class Note(NamedTuple):
    """Why checkpointed code is refused, or else is stored like any other."""

    origin: Origin | None
    reason: str
    is_refusal: bool = False


class Derived(Protocol):
    forward: Block
    backward: Block
    inputs: tuple[bool, ...]


class Planner:
    """``differentiate`` is reverse mode on a function, given the active parameters and results."""

    def __init__(
        self,
        function: Function,
        aliases: Aliases,
        activity: Activity,
        volatile: bool,
        differentiate: Callable[[Function, Sequence[bool], Sequence[bool]], Derived],
    ) -> None:
        self.function, self.aliases, self.activity = function, aliases, activity
        self.volatile, self.differentiate = volatile, differentiate
        self.overlap, self.shapes = Overlap(function), Shapes(function)
        self.notes: list[Note] = []
        self._homes = {op: block for block in function.body.all_blocks() for op in block.ops}
        self._refused: dict[Op, str] = {}

    def replays(self) -> list[Replay]:
        """One for each outermost span that can be recomputed. It deals with those inside it."""
        body = self.function.body
        found = list(self._plan_all(outermost_spans(body, body.ops)))
        for op in body.walk():
            if isinstance(op, InSegments):
                self.notes.append(Note(op.origin, "the number of steps is not known beforehand"))
        for op, deed in self._refused.items():
            cause, remedy = effects.refusal(deed)
            self.notes.append(Note(op.origin, cause, is_refusal=True))
            builder, statements = Builder(origin=op.origin), self._homes[op].ops
            emit_refusal(builder, cause, remedy)
            statements[statements.index(op) : statements.index(op)] = builder.block.ops
        return found

    def _plan_all(self, spans: Iterable[Span]) -> Iterator[Replay]:
        for span in spans:
            inside = span.inside
            changed = (x for op in inside.walk() for x in (*op.results, *op.args[: op.writes]))
            if not any(x in self.activity for x in changed):
                continue
            self._refused.update(effects.unrepeatable(inside))
            try:
                yield self._plan(span, inside)
            except UntypableError as error:
                self.notes.append(Note(span.begin.origin, error.reason))
                yield from self._plan_all(outermost_spans(span.block, inside.ops))

    def _plan(self, span: Span, inside: Block) -> Replay:
        for call in effects.doubtful_calls(inside, self.aliases, self.volatile):
            name = call.function.__name__
            raise UntypableError(f"it calls {name}, which is not known to be repeatable")
        generators = effects.outside_generators(inside)
        inputs = [Input(var) for var in inside.free_variables()]
        outputs = [Output(var) for var in self._escaping(span, inside)]
        for var in *(each.var for each in inputs), *(each.var for each in outputs):
            if isinstance(var.type, List) and any(isinstance(x, List) for x in var.type.columns):
                raise UntypableError("it takes or gives a list of lists")
        edited = self._edited_lists(inside, [each.var for each in inputs])
        outputs += [each for each in edited if each.var in self.activity]
        for output in outputs:
            writes = self.aliases.writes(output.var)
            output.rows_change = any(isinstance(op, (ops.SetRow, ops.Pop)) for op in writes)
        appended_to = {each.var for each in edited if each.only_grows}
        self._find_writes(inside, [each for each in inputs if each.var not in appended_to])

        function = self._lifted(inside, inputs, outputs, edited)
        active = [each.var in self.activity for each in inputs]
        sweeps = self.differentiate(function, active, [True] * len(outputs))
        forward, backward = sweeps.forward, sweeps.backward
        both = Block([*forward.params, *backward.params], [*forward.ops, *backward.ops])
        both.results = backward.results
        pruned, needed = prune(replace(function, body=both), len(inputs))
        for each, has_derivative, is_needed in zip(inputs, sweeps.inputs, needed, strict=True):
            each.has_derivative = has_derivative
            each.is_needed = is_needed or (has_derivative and isinstance(each.var.type, List))
            if each.is_needed and is_reference(each.var.type):
                self._plan_snapshot(span, each)
        is_in_loop = bool(self.aliases.loops[span.begin])
        return Replay(span, inputs, outputs, pruned.body, is_in_loop, generators)

    # What crosses the boundary

    def _escaping(self, span: Span, inside: Block) -> list[Var]:
        """The variables of the span in which later code may leave a cotangent."""
        reached = set(span.rest.uses())
        for op in reversed(inside.ops):
            if is_exact_view(op) and op.result in reached:
                reached.update(x for x in op.args[:1] if isinstance(x, Var))
                if self.activity.is_storage(op.result):
                    reached.remove(op.result)  # All of its cotangent is in its base's.
        return [var for var in inside.definitions() if var in reached and var in self.activity]

    def _edited_lists(self, inside: Block, free: Sequence[Var]) -> list[Output]:
        aliases, found = self.aliases, []
        lists = [var for var in free if isinstance(var.type, List)]
        for rows in lists:
            if not any(op.writes and aliases.may_overlap(rows, op.args[0]) for op in inside.walk()):
                continue
            if sum(aliases.may_overlap(rows, other) for other in lists) > 1:
                raise UntypableError("it changes a list that may have two names")
            appends = sum(isinstance(op, ops.Append) and op.args[0] is rows for op in inside.walk())
            found.append(Output(rows, only_grows=appends == sum(x is rows for x in inside.uses())))
        return found

    def _find_writes(self, inside: Block, inputs: Sequence[Input]) -> None:
        targets = {op.args[0] for op in inside.walk() if isinstance(op, ops.Write)}
        written = [each for each in inputs if any(self._meet(each.var, x) for x in targets)]
        for each in written:
            others = (other.var for other in written if other is not each)
            each.is_written = True
            each.is_shared = isinstance(each.var.type, List) or any(
                self._meet(each.var, other) for other in others
            )

    def _meet(self, first: Var, second: Operand) -> bool:
        """Whether they may hold an element in common."""
        if not isinstance(second, Var):
            return False
        if isinstance(first.type, Array) and isinstance(second.type, Array):
            return self.overlap(first, second)
        return not set(self._arrays_in(first)).isdisjoint(self._arrays_in(second))

    def _arrays_in(self, var: Var) -> list[Hashable]:
        return self.aliases.memory.arrays_in(var)

    def _lifted(
        self, inside: Block, inputs: list[Input], outputs: list[Output], edited: list[Output]
    ) -> Function:
        """Outline the span. It changes lists of its own in place of those that it is given."""
        mapping: dict[Var, Operand] = {}
        free = [each.var for each in inputs]
        body = Block(free, inside.ops, [each.var for each in outputs]).clone(mapping)
        for block in body.all_blocks():
            block.ops = [op for op in block.ops if not effects.is_first_run_only(op)]
        prologue = Builder(derivative=True)
        for each in edited:
            param = mapping[each.var]
            assert isinstance(param, Var)
            op = ops.NewList([]) if each.only_grows else ops.CopyList([param])
            body.substitute({param: prologue.value(op, param.type)})
            op.result.name = param.name
        body.ops[:0] = prologue.block.ops
        shared = tuple(place for place, each in enumerate(inputs) if each.is_shared)
        extents = tuple(self.shapes[var] for var in free)
        return Function(self.function.name, body, (shared,) if shared else (), extents)

    # Snapshots

    def _plan_snapshot(self, span: Span, each: Input) -> None:
        aliases, var = self.aliases, each.var
        repeated, loops = aliases.loops[span.begin], list[ops.Loop]()
        for op in repeated:  # A snapshot cannot leave a local function, whose calls come later.
            loops = [*loops, op] if isinstance(op, ops.Loop) else []

        def changes(memory: Hashable) -> bool:
            first = aliases.start[(*repeated, span.begin)[0]]
            is_written = aliases.is_written_between(memory, first, sys.maxsize)
            return is_written or aliases.is_volatile(memory)

        if isinstance(var.type, List):
            each.rows_change = changes(var)
            each.contents_change = any(map(changes, self._arrays_in(var)))
        else:
            each.contents_change = aliases.may_be_overwritten(var, span.begin)
        if each.is_shared and _is_loose_view(var):
            raise UntypableError("it writes an array that it also reads through a reshaped view")
        each.saved_at = self._earliest_place(var, loops)
        if loops and each.saved_at is None and self._is_history(var, loops[-1]):
            if not _is_minor(var, span):
                raise UntypableError(
                    f"it reads back {var.name or 'a container'}, which holds every step, so "
                    "snapshots would be larger than the tape"
                )

    def _earliest_place(self, var: Var, loops: Sequence[ops.Loop]) -> Place | None:
        """Before the outermost loop that leaves ``var`` as it is, so that one snapshot serves."""
        aliases = self.aliases
        for loop in loops:
            extent = aliases.start[loop], aliases.end[loop]
            if var in loop.body.free_variables() and not any(
                aliases.is_written_between(x, *extent) for x in aliases.memory.reachable(var)
            ):
                return self._homes[loop], loop
        return None

    def _is_history(self, var: Var, loop: ops.Loop) -> bool:
        writes = [op for op in self.aliases.writes(var) if loop in self.aliases.loops[op]]
        return var in loop.body.free_variables() and histories.fill_step_by_step(writes, loop)


def _is_loose_view(array: Operand) -> bool:
    while (op := producer(array)) and is_exact_view(op):
        array = op.args[0]
    return is_loose(op)


def _is_minor(history: Var, span: Span) -> bool:
    """Whether it holds a few numbers for each step of a loop that works on whole arrays."""
    if isinstance(history.type, Array):
        holds_numbers = not is_unranked(history.type) and history.type.rank == 1
    else:
        holds_numbers = not any(map(is_reference, columns_of(history)))
    on_arrays = any(
        isinstance(op, ops.Map) and has_axes(op.result.type) for op in span.inside.walk()
    )
    return holds_numbers and on_arrays and isinstance(span.begin, BeginSegment)
