"""The state of one specialization: the block of IR being written, and the abstract heap.

The heap maps each slot, a record and a key, to an abstract value. Variables, attributes and the
items of a dict are all slots, so storing in one writes no IR. After ``p.x = a * b`` the block has a
multiplication, and the slot ``(p, "x")`` holds its result. Only a store into an object that came
from outside the call is also written as an operation.
"""

from __future__ import annotations

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, NoReturn, ParamSpec, TypeVar

from adcompiler.errors import Origin, UntypableError
from adcompiler.ir import ops
from adcompiler.ir.builder import Builder
from adcompiler.ir.nodes import Block, Const, Op, Operand, Var, producer
from adcompiler.ir.templates import HOLE
from adcompiler.ir.types import List, Opaque, has_kind
from adcompiler.specialize.core.budget import Budget
from adcompiler.specialize.core.guards import Source
from adcompiler.specialize.core.guessing import Guesses
from adcompiler.specialize.core.hints import (
    AS_PYTHON,
    COLD_ARMS,
    DEFERRED_STORES,
    FIXED_LENGTHS,
    Hints,
    Unions,
)
from adcompiler.specialize.core.inputs import Inputs
from adcompiler.specialize.core.list_types import common_list
from adcompiler.specialize.core.rows import Row
from adcompiler.specialize.core.values import (
    ITEMS,
    UNBOUND,
    Closure,
    Contents,
    Definition,
    DictView,
    Heap,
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
    is_operand,
    is_record,
    is_rows,
    is_scalar,
    opaque_class,
    storage_of,
)
from adcompiler_rules.polyfills import GuardError

ASSUMED = "compiled for calls in which "
MAX_UNROLLED = 64

P = ParamSpec("P")
T = TypeVar("T")


class PathEnds(BaseException):
    """The path being typed has raised, so nothing after this point runs."""


@dataclass(frozen=True, eq=False)
class Catcher:
    """An open ``try`` statement, which began in ``block``."""

    block: Block
    place_of: Callable[[type], int | None]  # That of the first handler for a class of exception.


class Context(ABC):
    def __init__(self, builder: Builder, hints: Hints) -> None:
        self.builder, self.hints = builder, hints
        self.inputs = Inputs(hints)
        self.heap: Heap = {}
        self.stored: dict[Slot, None] = {}  # Slots of outside records that may be written.
        self.deferred: dict[Slot, Origin | None] = {}  # Those written when the call ends.
        self.restructures = False  # Whether it stores more than numbers and arrays in objects.
        self.pools: dict[Hashable, Var] = {}  # See ``datamodel/pools.py``.
        self._list_sites: dict[Operand, Hashable] = {}
        # Each ``a += b`` typed as ``a + b``, with its site.
        self.rebindings: dict[Op, Hashable] = {}
        # Checks that run last, since they need all the inputs to be known.
        self.final_checks: list[Callable[[Context], None]] = []
        # False inside a library's rule, which heeds no custom rule or marker, and is trusted.
        self.follows_overrides = True
        self.budget = Budget(
            is_last_resort=COLD_ARMS not in hints.last_resorts
            and not hints.last_resorts.isdisjoint([FIXED_LENGTHS, AS_PYTHON])
        )
        # Whether a call was typed again in mid-attempt. What came before it had fewer hints.
        self.has_rewound = False
        self.loop_depth = 0
        self.loop_began = -1  # When the innermost loop did, as ``Record.born`` counts time.
        # Each loop, with the last resort of assuming that it runs.
        self.entered: dict[Op, Hashable] = {}
        self.counters: set[Value] = set()  # Indices of loops that are never negative.
        self.depth = 0  # Run-time branches and loops around the current point.
        self.site: Hashable = None  # The expression being typed, with its chain of calls.
        self.step: Origin | None = None  # That of the innermost unrolled loop.
        self.stack: tuple[tuple[Definition, int], ...] = ()  # Open calls, each with its depth.
        # Whether the dynamic route is at hand, which it is not for code compiled ahead of time.
        self.is_just_in_time = False
        self.is_native = True  # Whether it may become kernels, which can use no Python object.
        self.private: set[int] = set()  # The ids of outside objects whose stores can wait.
        self.is_whole_call = False  # Whether it is all of a differentiated call, and no region.
        self.pinned_extents: dict[tuple[Operand, int], int | None] = {}
        self.cached_arrays: list[Var] = []  # Each is a copy, standing for an array that is shared.
        self.handled: list[Origin | None] = []  # Statements whose exception handlers are left out.
        self.catchers: tuple[Catcher, ...] = ()  # Those that an exception from here could reach.
        self.guesses = Guesses(self)

    @property
    def leaves_python(self) -> bool:
        """Whether an operation with no typed form may be left as it is (``residual/``)."""
        return self.is_just_in_time and AS_PYTHON in self.hints.last_resorts

    @abstractmethod
    def call(self, callee: Value, args: Sequence[Value], kwargs: Mapping[str, Value]) -> Value: ...

    @abstractmethod
    def call_unmarked(self, function: Any, /, *args: Value, **kwargs: Value) -> Value:
        """Call a function as if it had no custom rule or marker."""

    @abstractmethod
    def store_outside(self, record: Record, key: Hashable, value: Value) -> None:
        """Write the operation that stores into an object from outside the call."""

    def spend(self, steps: int) -> None:
        self.budget.spend(steps, self.depth, self.loop_depth, len(self.builder.block.ops))

    def apply(self, function: Any, /, *args: Value, **kwargs: Value) -> Value:
        return self.call(Const(function), args, kwargs)

    def compute(self, function: Any, *args: Value) -> Operand:
        """``apply``, where the result is known to be an operand."""
        result = self.apply(function, *args)
        if not is_operand(result):
            raise UntypableError(f"{function.__name__} gives {describe(result)}, not a number")
        return result

    def here(self, function: Callable[P, T]) -> Callable[P, T]:
        """``function``, to be typed later as if it were called from this point."""
        point = self.stack, self.follows_overrides, self.site, self.builder.origin

        def resumed(*args: P.args, **kwargs: P.kwargs) -> T:
            before = self.stack, self.follows_overrides, self.site, self.builder.origin
            self.stack, self.follows_overrides, self.site, origin = point
            self.builder.origin = origin and self._in_step(origin)
            try:
                return function(*args, **kwargs)
            finally:
                self.stack, self.follows_overrides, self.site, self.builder.origin = before

        return resumed

    def _in_step(self, origin: Origin) -> Origin:
        return origin if origin.step is self.step else replace(origin, step=self.step)

    @contextmanager
    def new_step(self) -> Iterator[None]:
        """Around one step of an unrolled loop, so that like steps can be found again."""
        outer, origin = self.step, self.builder.origin
        if origin is not None:
            self.step = replace(origin, step=outer)
            self.builder.origin = self._in_step(origin)
        try:
            yield
        finally:
            self.step, self.builder.origin = outer, origin

    # The heap

    def peek(self, slot: Slot, heap: Heap | None = None) -> Value:
        heap, slot = self.heap if heap is None else heap, (storage_of(slot[0]), slot[1])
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
            if self.follows_overrides:  # A rule knows what it has assigned.
                self.check(bound, UnboundLocalError, message)
        if isinstance(value, Missing):
            self.hints.wished |= value.remedies
            raise UntypableError(f"{key}: {value.reason}" if isinstance(key, str) else value.reason)
        return value

    def read_global(self, namespace: dict[str, Any], name: str, by_user: bool) -> Value:
        """A module's variable, or ``UNBOUND``."""
        if (module := self.inputs.module(namespace), name) in self.heap:
            return self.read(module, name)
        return self.inputs.global_value(namespace, name, by_user)

    def write(self, record: Record, key: Hashable, value: Value) -> None:
        if (record := storage_of(record)).frozen:
            if record.may_be_outside and self.restructures:
                self.hints.wished.add(DEFERRED_STORES)
            if self.leaves_python:
                self.hints.wished.add(Unions(record.kind))
            raise UntypableError(f"a {record.kind.__name__} is changed after its identity is lost")
        if record.source is not None:
            self.store_outside(record, key, value)
            self.stored[record, key] = None
        self.heap[record, key] = value

    def keys(self, record: Record) -> list[Any]:
        """The keys of a dict, or the attributes of an instance."""
        known = list(self.static(self.read(record := storage_of(record), Contents)))
        if record.source is None and record.kind is not dict and tuple in map(type, known):
            raise UntypableError(f"a {describe(record)} that is kept in a pool is used as a whole")
        added = [key for owner, key in self.stored if owner is record and key not in known]
        return known + added

    def key_values(self, record: Record) -> tuple[Value, ...]:
        """The keys of a dict as values. Only these may be objects, each of which names its slot."""
        contents = self.read(record, Contents) if record.source is None else None
        if type(record) is Record and isinstance(contents, Tuple) and record.kind is dict:
            return contents.parts
        return tuple(map(constant, self.keys(record)))

    def entries(self, record: Record) -> dict[Any, Value]:
        """The items of a dict, or the attributes of an instance with their values."""
        if ITEMS in (keys := self.keys(record)) and record.kind is not dict:
            raise UntypableError(f"a {describe(record)} is used as a whole")
        return {key: self.read(record, key) for key in keys}

    def new_record(self, kind: type, contents: Mapping[Any, Value]) -> Record:
        record = Record(kind)
        self.heap[record, Contents] = constant(tuple(contents))
        self.heap.update({(record, key): value for key, value in contents.items()})
        return record

    def set_entry(self, record: Record, key: Hashable, value: Value) -> None:
        if (record := storage_of(record)).source is None or record.kind is dict:
            if key not in (keys := self.keys(record)):
                self._list_keys(record, (*keys, key))
        self.write(record, key, value)

    def _list_keys(self, record: Record, keys: tuple[Any, ...]) -> None:
        if record.source is not None and self.leaves_python:
            self.heap[record, Contents] = constant(keys)  # The store that follows adds the key.
        else:
            self.write(record, Contents, constant(keys))

    # Lists

    def flat_list(self, items: Iterable[Value]) -> Record:
        record = Record(list, sites=frozenset([self.site]))
        self.heap[record, Contents] = Tuple(tuple(items))
        return record

    def new_list(self, items: Iterable[Value]) -> Value:
        """A flattened list, or a run-time one if an earlier attempt found that it must be."""
        items = tuple(items)
        if (type_ := self.hints.lists.get(self.site)) is None:
            return self.flat_list(items)
        row = [part for item in items for part in self.row([self.site], type_, item)]
        rows = self.builder.value(ops.NewList(row), type_)
        self._list_sites[rows] = self.site
        return rows

    def sites_of(self, rows: Value) -> list[Hashable]:
        """Where a list may have been made. One that has been passed around is known by its type."""
        if isinstance(rows, Record):
            return [rows.source] if rows.source else list(rows.sites)
        assert is_operand(rows)
        if site := self._list_sites.get(rows) or self.inputs.source_of(rows):
            return [site]
        return [site for made, site in self._list_sites.items() if made.type == rows.type]

    def row(self, sites: Sequence[Hashable], type_: List, item: Value) -> list[Operand]:
        """``item`` as a row of the lists made at ``sites``, whose columns widen if they must."""
        row = Row(self, item)
        if common_list([type_, row.type]) != type_:
            if is_record(item, list) and isinstance(inner := type_.columns[0], List):
                if type_ == List((inner,)):  # It must exist at run time, as the others there do.
                    self.hints.hold_rows(item.sites, [inner])
            self.hints.hold_rows(sites, [type_, row.type])
            self.hints.wished.add(FIXED_LENGTHS)  # The list might then not exist at run time.
            raise UntypableError(f"a {type_} is given {describe(item)}")
        for record in row.records:
            record.frozen = True
        return row.operands

    def materialize(self, record: Record, *more: Value) -> None:
        """Restart with a flattened list kept at run time, if it can be."""
        if not (record.source and self.hints.is_pinned(record.source)):
            types = (Row(self, item).type for item in (*self.items(record), *more))
            self.hints.hold_rows(self.sites_of(record), types)

    # Values needed at compile time

    def items(self, value: Value) -> tuple[Value, ...]:
        """The items of a tuple, of a view of a dict, or of a list whose length is fixed."""
        if isinstance(value, DictView):
            (owner,) = value.parts
            assert isinstance(owner, Record)
            keys = self.key_values(owner)
            if value.tag == "keys":
                return keys
            items = [self.read(owner, x if isinstance(x, Record) else self.static(x)) for x in keys]
            return tuple(
                items if value.tag == "values" else map(Tuple, zip(keys, items, strict=True))
            )
        if is_record(value, list):
            value = self.read(value, Contents)
        if is_rows(value) and (source := self.inputs.source_of(value)) is not None:
            self.hints.pin([source])
        if self.leaves_python and issubclass(opaque_class(value) or object, (list, tuple)):
            if (count := self.static(self.apply(len, value))) <= MAX_UNROLLED:
                return tuple(self.apply(operator.getitem, value, Const(k)) for k in range(count))
        if not isinstance(value, Tuple):
            raise self.not_known(f"the length of {describe(value)}", is_count=is_rows(value))
        return value.parts

    def static(self, value: Value) -> Any:
        """The Python value, which must be known now. Integer inputs are pinned to make it so."""
        if isinstance(value, Const):
            return value.value
        if isinstance(value, (Range, SliceOf)):
            return (range if isinstance(value, Range) else slice)(*map(self.static, value.parts))
        if isinstance(value, Tuple):
            return tuple(map(self.static, value.parts))
        if self.leaves_python and opaque_class(value) is tuple:
            return tuple(map(self.static, self.items(value)))
        if is_record(value, list) or is_rows(value) or opaque_class(value) is list:
            return list(map(self.static, self.items(value)))
        if isinstance(value, Var) and (sources := self.integer_inputs(value)):
            self.hints.pin(sources)
        if (
            self.leaves_python
            and isinstance(value, Var)
            and (guess := self.guesses.value_of(value))
        ):
            return guess.value
        raise self.not_known(f"the value of {describe(value)}", is_count=is_scalar(value, "iu"))

    def function_of(self, value: Value) -> Any:
        """The library's function itself, to be called as it stands."""
        return value.tag.function if isinstance(value, Closure) else self.static(value)

    def not_known(self, what: str, is_count: bool = True) -> UntypableError:
        """A count may well be known, once the lengths of the inputs are."""
        if is_count:
            self.hints.wished.add(FIXED_LENGTHS)
        return UntypableError(f"{what} is not known when compiling")

    def integer_inputs(self, var: Var) -> set[Source]:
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

    def check(self, condition: Value, kind: type[Exception], message: str) -> None:
        """Raise at run time unless the boolean ``condition`` holds."""
        assert is_operand(condition)
        if isinstance(condition, Const):
            if not condition.value:
                raise UntypableError(message)
        elif not self.builder.derivative:
            fine, failure = Block(), Block()
            with self.builder.inside(failure):
                self.emit_raise(kind, message)
            self.builder.branch(self.compute(operator.not_, condition), failure, fine)

    @contextmanager
    def catching(self, *catchers: Catcher) -> Iterator[None]:
        before, self.catchers = self.catchers, catchers
        try:
            yield
        finally:
            self.catchers = before

    def emit_raise(self, kind: type[Exception], *args: str) -> None:
        self.builder.emit(ops.Raise([self.builder.value(ops.Call([], kind, args), Opaque(kind))]))

    def give_up(self, claim: str, *details: Operand) -> NoReturn:
        """End this path with a guard that fails, and so leaves the call to other code."""
        error = ops.Call([*details], GuardError, (ASSUMED + claim, *[HOLE] * len(details)))
        self.builder.emit(ops.Raise([self.builder.value(error, Opaque(GuardError))]))
        raise PathEnds from None


class Scope:
    """The kind of record that holds the variables of a call or a comprehension."""
