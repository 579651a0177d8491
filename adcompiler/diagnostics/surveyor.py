"""The state of a survey: a specialization that goes on past code that has no type.

The specializer stops at the first such line, but ``explain`` must list them all. So the survey
notes the failure, and goes on with an ``Unknown`` that depends on the operands. If ``y = g(x)``
fails, ``y + 1`` is unknown too, and is not reported again. The dependences then tell whether a
call that would be refused is given a differentiated value.
"""

from __future__ import annotations

import inspect
import operator
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import takewhile
from typing import Any

from adcompiler.diagnostics import callees, hazards
from adcompiler.diagnostics.findings import Carrier, Dependences, Doubt, Dynamic, Refusal, Unknown
from adcompiler.diagnostics.wording import in_users_words
from adcompiler.errors import UntypableError
from adcompiler.ir import ops
from adcompiler.ir.builder import Builder
from adcompiler.ir.nodes import NONE, Block, Const, Var
from adcompiler.ir.types import BOOL, is_reference
from adcompiler.objects.libraries import is_library_file
from adcompiler.specialize.core import control
from adcompiler.specialize.core.context import Scope
from adcompiler.specialize.core.hints import Hints
from adcompiler.specialize.core.values import (
    Bound,
    Closure,
    Compound,
    Contents,
    Missing,
    Record,
    Value,
)
from adcompiler.specialize.specializer import Specializer

_UNTYPED = "its type is known only at run time"
_IN_PLACE = "add sub mul truediv floordiv mod pow matmul".split()
_STORES = {operator.setitem, setattr, *(getattr(operator, f"i{name}") for name in _IN_PLACE)}


class Surveyor(Specializer):
    """While ``tolerant``, its interpreters note each failure and go on with an ``Unknown``."""

    def __init__(self, hints: Hints, home: str) -> None:
        """``home`` is the file of the function that is differentiated."""
        super().__init__(Builder(), hints)
        self.home = home
        self.dependences = Dependences()
        self.tolerant = True
        self.operands: list[Value] = []  # The values that the current node has evaluated so far.
        self.classes: dict[Unknown, type] = {}  # Of the unknown values that a class was called for.
        self._is_taken = True

    # Findings

    def go_past(self, error: UntypableError, operands: Iterable[Value]) -> Unknown:
        """Note the failure, unless an earlier one explains it, and give the value to go on with."""
        carriers = self.carriers(operands)
        if not any(isinstance(carrier, Unknown) for carrier in carriers):
            self.note(error)
        return self.unknown(carriers)

    def note(self, error: UntypableError) -> None:
        if self._is_taken:
            self.builder.emit(finding := Dynamic([], in_users_words(error)))
            finding.origin = error.origin or finding.origin

    def refuse(
        self, reason: str, given: Iterable[Value] | None = None, kind: type[Refusal] = Refusal
    ) -> None:
        if self._is_replaced():
            return
        carriers = None if given is None else self.carriers(given)
        self.dependences.observed.update(carriers or ())
        self.builder.emit(kind([], reason, carriers))

    def doubt(self, reason: str, given: Iterable[Value]) -> None:
        self.refuse(reason, given, Doubt)

    def _is_replaced(self) -> bool:
        """Whether this is the inside of a library's function that dynamic code never enters."""
        definitions = (definition for definition, _ in reversed(self.stack))
        inside = takewhile(lambda x: is_library_file(x.code.co_filename), definitions)
        return any(x.function and callees.is_followed(x.function) for x in inside)

    def observe(self, values: Iterable[Value]) -> None:
        """Count these values as results, whose derivatives are needed."""
        self.dependences.observed.update(self.carriers(values))

    def constant(self) -> Unknown:
        """An unknown value that carries no derivative."""
        return Unknown(_UNTYPED, (self.site, "constant"))

    def unknown(self, sources: Iterable[Carrier]) -> Unknown:
        value = Unknown(_UNTYPED, self.site)
        self.dependences.add(value, sources)
        return value

    def undecided(self) -> Var:
        """A condition that may go either way."""
        return self.builder.value(ops.Call([], bool, ()), BOOL)

    def carriers(self, values: Iterable[Value]) -> frozenset[Carrier]:
        """Everything within reach of the values that may carry a derivative."""
        found: set[Carrier] = set()
        pending, seen = list(values), dict[int, Value]()
        while pending:
            if id(value := pending.pop()) in seen:
                continue
            seen[id(value)] = value
            if isinstance(value, (Var, Unknown)):
                found.add(value)
            if isinstance(value, Missing):
                pending += value.alternatives
            elif isinstance(value, Compound):
                pending += value.parts
            elif isinstance(value, Record):
                pending += [part for (owner, _), part in self.heap.items() if owner is value]
                found.update([value.source] if value.source else ())
            if isinstance(value, Closure):
                with suppress(UntypableError):  # A cell from outside may be empty.
                    pending += map(self.peek, value.tag.cells)
        return frozenset(found)

    # Ways to type a piece of code

    @contextmanager
    def strictly(self) -> Iterator[None]:
        """Type as the compiler does, fallbacks included. A failure is undone, and raised."""
        restore, block, count = self._snapshot(), self.builder.block, len(self.builder.block.ops)
        was_tolerant, self.tolerant = self.tolerant, False
        try:
            yield
        except UntypableError:
            restore()
            del block.ops[count:]
            raise
        finally:
            self.tolerant = was_tolerant

    def aside(self, arm: Callable[[], Value | None], is_taken: bool = True) -> None:
        """Look for findings in code whose effects are not to count."""
        restore, before = self._snapshot(), (self.tolerant, self._is_taken, self.operands)
        self.tolerant, self._is_taken, self.operands = True, self._is_taken and is_taken, []

        def body() -> None:
            with suppress(UntypableError):  # What was found up to that point stands.
                self.observe([arm() or NONE])

        _, heap = control.run_in(self, block := Block(), self.heap, body)
        outer, self.heap = self.heap, heap or {}
        self.observe(value for slot, value in self.heap.items() if outer.get(slot) is not value)
        self.builder.branch(self.undecided(), block, Block())
        self.tolerant, self._is_taken, self.operands = before
        restore()

    def _snapshot(self) -> Callable[[], None]:
        """A function that puts the heap back as it is now."""
        heap = dict(self.heap)
        frozen = {record for record in self._records() if record.frozen}

        def restore() -> None:
            self.heap = heap
            for record in self._records():
                record.frozen = record in frozen

        return restore

    def _records(self) -> list[Record]:
        return [*self.inputs.records, *(record for record, _ in self.heap)]

    # Where the specializer would stop

    def read(self, record: Record, key: Hashable) -> Value:
        value = self.peek((record, key))
        return value if isinstance(value, Unknown) else super().read(record, key)

    def call(self, callee: Value, args: Sequence[Value], kwargs: Mapping[str, Value]) -> Value:
        if callee == Const(operator.truth) and isinstance(args[0], Unknown):
            return self.undecided()
        try:
            return super().call(callee, args, kwargs)
        except UntypableError:
            if self.tolerant:
                self._after_failed_call(callee, args, kwargs)
            raise

    def _after_failed_call(
        self, callee: Value, args: Sequence[Value], kwargs: Mapping[str, Value]
    ) -> None:
        function, given = self.example_of(callee), [callee, *args, *kwargs.values()]
        for hazard in hazards.in_call(self, function, args):
            self.refuse(*hazard)
        has_callback = any(isinstance(x, (Closure, Bound)) for x in given[1:])
        if reason := callees.why_refused(function, has_callback):
            if (function is eval or function is exec) and len(args) == 1:
                given += [value for (owner, _), value in self.heap.items() if owner.kind is Scope]
            self.refuse(reason, given)
        elif isinstance(callee, Closure) and callee.tag.code.co_flags & inspect.CO_GENERATOR:
            if not self.is_inside(callee.tag.code):
                self.aside(lambda: self.interpret(callee, args, kwargs))
        elif args and _writes_its_receiver(function):
            self._absorb(args[0], self.unknown(self.carriers(given)))

    def _absorb(self, receiver: Value, contents: Unknown) -> None:
        """Account for a write that could not be typed."""
        if isinstance(receiver, Record):
            self.heap[receiver, Contents] = contents
        elif isinstance(receiver, Unknown):
            self.dependences.add(receiver, [contents])
        elif isinstance(receiver, Var) and is_reference(receiver.type):
            self.dependences.add(receiver, [contents])

    def example_of(self, value: Value) -> Any:
        """The object that the value stands for, if it comes from outside the call."""
        if isinstance(value, Var) and value in self.inputs.leaves:
            return self.inputs.leaves[value].example
        if isinstance(value, Closure):
            return value.tag.function
        return value.value if isinstance(value, Const) else None


def _writes_its_receiver(function: Any) -> bool:
    is_method = getattr(function, "__objclass__", None) in (list, dict)
    return is_method or any(function is store for store in _STORES)
