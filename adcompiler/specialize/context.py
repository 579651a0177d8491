"""The state of one specialization: the block being written and the abstract heap."""

from __future__ import annotations

import inspect
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any

from adcompiler.errors import UntypableError
from adcompiler.ir import ops
from adcompiler.ir.builder import Builder
from adcompiler.ir.nodes import Block, Const, Op, Operand, Var, producer
from adcompiler.ir.templates import HOLE
from adcompiler.ir.types import List, Opaque, has_kind
from adcompiler.specialize.guards import Source, class_attribute
from adcompiler.specialize.hints import Columns, Hints, common_columns
from adcompiler.specialize.inputs import Inputs
from adcompiler.specialize.values import (
    UNBOUND,
    Contents,
    MaybeBound,
    Missing,
    Range,
    Record,
    SliceOf,
    Slot,
    Tuple,
    Value,
    constant,
    describe,
    is_numeric,
    is_operand,
    is_record,
    is_rows,
)

Heap = dict[Slot, Value]


class PathEnds(BaseException):
    """The path being typed has raised, so nothing after this point runs."""


class Context(ABC):
    def __init__(self, builder: Builder, hints: Hints) -> None:
        self.builder, self.hints = builder, hints
        self.inputs = Inputs(hints)
        self.heap: Heap = {}
        self.stored: dict[Slot, None] = {}  # Slots of outside records that may be written.
        self.list_sites: dict[Operand, Hashable] = {}
        # Each ``a += b`` typed as ``a + b``, with its site.
        self.rebindings: dict[Op, Hashable] = {}
        # They need all the inputs to be known.
        self.final_checks: list[Callable[[Context], None]] = []
        self.follows_overrides = True  # The rules of libraries mean the functions as they come.
        self.depth = 0  # Run-time branches and loops around the current point.
        self.site: Hashable = None  # The expression being typed, with its chain of calls.

    @abstractmethod
    def call(self, callee: Value, args: Sequence[Value], kwargs: Mapping[str, Value]) -> Value: ...

    @abstractmethod
    def call_unmarked(self, function: Any, /, *args: Value, **kwargs: Value) -> Value:
        """Call a function as if it had no custom rule or marker."""

    def apply(self, function: Any, /, *args: Value, **kwargs: Value) -> Value:
        return self.call(Const(function), args, kwargs)

    def compute(self, function: Any, *args: Value) -> Operand:
        """``apply``, where the result is known to be an operand."""
        result = self.apply(function, *args)
        if not is_operand(result):
            raise UntypableError(f"{function.__name__} gives {describe(result)}, not a number")
        return result

    # The heap

    def peek(self, slot: Slot, heap: Heap | None = None) -> Value:
        heap = self.heap if heap is None else heap
        if slot in heap:
            return heap[slot]
        return UNBOUND if slot[0].source is None else self.inputs.load(*slot)

    def read(self, record: Record, key: Hashable) -> Value:
        value = self.peek((record, key))
        if isinstance(value, MaybeBound):
            value, bound = value.parts
            if record.kind is not Scope:
                raise UntypableError(f"{key} may or may not be set")
            message = (
                f"cannot access local variable '{key}' where it is not associated with a value"
            )
            self.check(bound, UnboundLocalError, message)
        if isinstance(value, Missing):
            raise UntypableError(f"{key}: {value.reason}" if isinstance(key, str) else value.reason)
        return value

    def write(self, record: Record, key: Hashable, value: Value) -> None:
        if record.frozen:
            raise UntypableError(f"a {record.kind.__name__} is changed after its identity is lost")
        if record.source is not None:
            self._write_outside(record.source, key, value)
            self.stored[record, key] = None
        self.heap[record, key] = value

    def _write_outside(self, source: Source, key: Hashable, value: Value) -> None:
        """Store at once, so that an exception leaves the object as a plain call would."""
        if key is Contents or not is_operand(value) or is_rows(value):
            raise UntypableError(f"an outside {type(source.example).__name__} is restructured")
        kind = type(source.example)
        plain = not inspect.isfunction(class_attribute(kind, "__setattr__"))
        function = operator.setitem if kind is dict else setattr if plain else object.__setattr__
        args = [self.inputs.handle(source), value]
        self.builder.emit(ops.Call(args, function, (HOLE, key, HOLE), returns=None, effect=True))

    def keys(self, record: Record) -> list[Any]:
        """The keys of a dict, or the attributes of an instance."""
        known = list(self.static(self.read(record, Contents)))
        added = [key for owner, key in self.stored if owner is record and key not in known]
        return known + added

    def new_record(self, kind: type, contents: Mapping[Any, Value]) -> Record:
        record = Record(kind)
        self.heap[record, Contents] = constant(tuple(contents))
        self.heap.update({(record, key): value for key, value in contents.items()})
        return record

    def set_entry(self, record: Record, key: Hashable, value: Value) -> None:
        if record.source is None or record.kind is dict:
            if key not in (keys := self.keys(record)):
                self.write(record, Contents, constant((*keys, key)))
        self.write(record, key, value)

    # Lists

    def flat_list(self, items: Iterable[Value]) -> Record:
        record = Record(list, sites=frozenset([self.site]))
        self.heap[record, Contents] = Tuple(tuple(items))
        return record

    def new_list(self, items: Iterable[Value]) -> Value:
        """A flattened list, or a run-time one if an earlier attempt found that it must be."""
        items = tuple(items)
        if (columns := self.hints.columns.get(self.site)) is None:
            return self.flat_list(items)
        row = [part for item in items for part in self.row(self.site, columns, item)]
        rows = self.builder.new_list(columns, row)
        self.list_sites[rows] = self.site
        return rows

    def row(self, site: Hashable, columns: Columns, item: Value) -> list[Operand]:
        """``item`` as a row of the list made at ``site``, whose columns widen if they must."""
        found = columns_of_item(item)
        if site is not None and found is not None:
            self.hints.hold_rows([site], [columns, found])
        if found is None or not _fits(columns, found):
            raise UntypableError(f"a list of {List(columns)} is given {describe(item)}")
        return [
            part for part in (item.parts if isinstance(item, Tuple) else [item]) if is_operand(part)
        ]

    def materialize(self, record: Record, *more: Value) -> None:
        """Restart with a flattened list kept at run time, if it can be."""
        sites = record.sites if record.source is None else [record.source]
        if record.source not in self.hints.pinned:
            self.hints.hold_rows(sites, map(columns_of_item, (*self.items(record), *more)))

    # Values needed at compile time

    def items(self, value: Value) -> tuple[Value, ...]:
        """The items of a tuple, or of a list whose length is fixed."""
        if is_record(value, list):
            value = self.read(value, Contents)
        if is_rows(value) and (source := self.inputs.source_of(value)) is not None:
            self.hints.pin([source])
        if not isinstance(value, Tuple):
            raise UntypableError(f"the length of {describe(value)} is not known when compiling")
        return value.parts

    def static(self, value: Value) -> Any:
        """The Python value, which must be known now. Integer inputs are pinned to make it so."""
        if isinstance(value, Const):
            return value.value
        if isinstance(value, (Range, SliceOf)):
            return (range if isinstance(value, Range) else slice)(*map(self.static, value.parts))
        if isinstance(value, Tuple):
            return tuple(map(self.static, value.parts))
        if is_record(value, list) or is_rows(value):
            return list(map(self.static, self.items(value)))
        if isinstance(value, Var) and (sources := self._integer_inputs(value)):
            self.hints.pin(sources)
        raise UntypableError(f"the value of {describe(value)} is not known when compiling")

    def _integer_inputs(self, var: Var) -> set[Source]:
        """The inputs that alone decide ``var``, if they are all integers."""
        found, pending = set(), [var]
        while pending:
            var = pending.pop()
            source = self.inputs.source_of(var)
            if source is not None and (has_kind(var.type, "iu") or isinstance(var.type, List)):
                found.add(source)
            elif isinstance(op := producer(var), (ops.Map, ops.GetRow)):
                pending += [arg for arg in op.args if isinstance(arg, Var)]
            else:
                return set()
        return found

    # Exceptions

    def check(self, condition: Value, kind: type[Exception], message: str, *more: str) -> None:
        """Raise at run time unless the boolean ``condition`` holds."""
        assert is_operand(condition)
        if isinstance(condition, Const):
            if not condition.value:
                raise UntypableError(message)
        elif not self.builder.derivative:
            fine, failure = Block(), Block()
            with self.builder.inside(failure):
                error = self.builder.value(ops.Call([], kind, (message, *more)), Opaque(kind))
                self.builder.emit(ops.Raise([error]))
            self.builder.branch(self.compute(operator.not_, condition), failure, fine)


class Scope:
    """The kind of record that holds the variables of a call or a comprehension."""


def columns_of_item(item: Value) -> Columns | None:
    """The column types of a list that holds just this item, if a run-time list can."""
    nested = isinstance(item, Tuple) and item.tag is tuple and len(item.parts) > 1
    parts = item.parts if isinstance(item, Tuple) and nested else (item,)
    numeric = tuple(part.type for part in parts if is_numeric(part))
    return numeric if len(numeric) == len(parts) else None


def _fits(columns: Columns, row: Columns) -> bool:
    return common_columns([columns, row]) == columns
