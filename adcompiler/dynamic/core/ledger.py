"""The ledger: which floats and arrays are active, and where their derivatives are kept.

Values stay plain floats and arrays, so containers and C code move them with no help. Invariants:

- A float is active if this very object has a slot. Each active result is a new object.
- An array is active if the owner of its memory has a shadow.
- Active values are computed on only by ``run``, which takes any typed function, and by rows, which
  inline such functions.
- Each level of nested differentiation has a ledger, and does all its work through the outer one.
"""

from __future__ import annotations

import itertools
import weakref
from abc import abstractmethod
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from adcompiler.dynamic.core.callees import Callees
from adcompiler.dynamic.core.exposure import Exposure
from adcompiler.dynamic.core.programs import Derivative, Program
from adcompiler.dynamic.core.reached import Reached
from adcompiler.dynamic.core.shadows import shadow_for
from adcompiler.errors import CompileError, Position, UntypableError
from adcompiler.ir import types
from adcompiler.objects.memory import Array, Shadow, owner_of
from adcompiler_rules.arrays import is_array, is_device, new_number

_current: ContextVar[Ledger | None] = ContextVar("ledger", default=None)
current = _current.get


@contextmanager
def running(ledger: Ledger | None, may_store: bool = True) -> Iterator[None]:
    """The ledger that is set aside is not told what the block stores."""
    aside, token = current(), _current.set(ledger)
    try:
        yield
    finally:
        _current.reset(token)
        if may_store and aside is not None:
            aside.run_state.exposure.is_stale = True


@dataclass
class Run:
    """What all the levels of one outermost call share."""

    serial: int = field(default_factory=itertools.count().__next__)
    refusal: CompileError | None = None  # Raised again on the way out, in case it was swallowed.
    unrecorded: CompileError | None = None  # The same, if the exception that caused it was.
    unruled: CompileError | None = None  # For want of a rule, until it leaves library code.
    deferred: CompileError | None = None  # Raised if a NaN reaches a tangent or a gradient.
    # Each is given the value of an outermost call in forward mode, and may refuse it.
    audits: list[Callable[[Any], None]] = field(default_factory=list)
    definition: Position = Position("<built-in>", 0)  # Of the function that is differentiated.
    reached: Reached = field(default_factory=Reached)
    cache_hits: Any = None  # Its CacheHits.
    exposure: Exposure = field(default_factory=Exposure)
    handlers: int = 0  # How many enclosing blocks could catch an exception.
    depth: int = 0  # How many calls of dynamic code are under way.
    made_text: bool = False  # Whether an active number has become a string that the program has.
    shown_in: set[str] = field(default_factory=set)  # The files that one was printed or logged to.
    relayed: set[tuple[type, Hashable]] = field(default_factory=set)  # See ``implicit.py``.
    cleanups: ExitStack = field(default_factory=ExitStack)  # For the end of the call.
    followed: dict[int, object] = field(default_factory=dict)  # Iterators whose sources are routed.
    sealed: dict[int, object] = field(default_factory=dict)  # See ``sealed.py``.
    unheard: dict[tuple[int, int], object] = field(default_factory=dict)  # See ``threads.py``.
    originals: dict[int, object] = field(default_factory=dict)  # By the id of an argument's copy.
    kept: list[object] = field(default_factory=list)  # Those copies.
    replaced: set[int] = field(default_factory=set)  # The ids of the containers that were copied.
    shares_instances: bool = False  # Whether the program can see an instance and its copy.
    uploads: dict[Hashable, Any] = field(default_factory=dict)  # Host arrays' copies on the device.


class Slot:
    """The derivative of one float, or None for zero. Holding the float keeps its id unique."""

    __slots__ = ("derivative", "value")

    def __init__(self, value: Any, derivative: Any = None) -> None:
        self.value, self.derivative = value, derivative


class _Watch(weakref.ref[Any]):
    __slots__ = ("key",)
    key: int


def _forget(reference: weakref.ref[Ledger], watch: _Watch) -> None:
    if (ledger := reference()) is not None:
        ledger.shadows.pop(watch.key, None)
        ledger._views.pop(watch.key, None)
        ledger._watches.pop(watch.key, None)


class Ledger:
    reverse: bool

    def __init__(self, target: str) -> None:
        self.target, self.outer = target, current()
        self.run_state: Run = self.outer.run_state if self.outer else Run()
        self.level = object()
        self.levels: tuple[object, ...] = (*(self.outer.levels if self.outer else ()), self.level)
        self.slots: dict[int, Slot] = {}
        self.shadows: dict[int, Shadow] = {}
        self._views: dict[int, Array] = {}  # Of those shadows, by the id of the array they match.
        self._watches: dict[int, _Watch] = {}
        self._forget = partial(_forget, weakref.ref(self))
        self._kept: list[object] = []
        self.callees = Callees()
        self.is_followed = self.outer is not None  # Whether its own work will be differentiated.
        self.writes_rows = False  # Whether code from ``modes/rows.py`` may record work in it.

    def _allow_rows(self, kind: type) -> None:
        """Only for a ``kind`` itself: a subclass or an outer ledger must see each region."""
        self.writes_rows = type(self) is kind and self.outer is None and self.target != "cupy"

    def enclose_in(self, outer: Ledger) -> None:
        """From now on, let a new ledger follow this outermost one. It adds no level."""
        outer.run_state, outer.levels = self.run_state, self.levels
        self.outer, self.is_followed, self.writes_rows = outer, True, False

    def is_active(self, value: object) -> bool:
        """Whether this very value carries a derivative, at this level or an outer one."""
        if id(value) in self.slots or id(value) in self._views:
            return True
        has_memory = issubclass(type(value), np.ndarray) or is_device(value)
        if has_memory and id(self.owner(value)) in self.shadows:
            return True
        return self.outer is not None and self.outer.is_active(value)

    def is_active_here(self, leaf: object) -> bool:
        """The same for a float or an array, at this level."""
        return id(leaf) in self.slots or (is_array(leaf) and id(self.owner(leaf)) in self.shadows)

    def follow(self, linear: Callable[[Any], list[Any]], seeds: Sequence[Any]) -> list[Any]:
        """Apply a custom pullback, which does its work through the current ledger."""
        with running(self):
            return linear(seeds)

    def owner(self, array: object) -> object:
        if type(array) is list or (type(array) is np.ndarray and array.base is None):
            return array
        return owner_of(array, self.levels)

    def outwards(self) -> Iterator[Ledger]:
        ledger: Ledger | None = self
        while ledger is not None:
            yield ledger
            ledger = ledger.outer

    def stand_in(self, number: Any, twin: Any) -> Any:
        """Let the new object ``twin`` have the derivatives of ``number``, here and further out."""
        for ledger in self.outwards():
            if (slot := ledger.slots.get(id(number))) is not None:
                ledger.slots[id(twin)] = slot
                ledger._kept.append(twin)
        return twin

    def renewed(self, number: Any) -> Any:
        """An equal float that is a new object, and a constant at this level only."""
        twin = -(-number) if self.writes_rows else new_number(number)  # noqa: B002
        return twin if self.outer is None else self.outer.stand_in(number, twin)

    def new_slot(self, number: Any, derivative: Any = None) -> Slot:
        slot = Slot(self.renewed(number), derivative)
        self.slots[id(slot.value)] = slot
        return slot

    def shadow_of(self, array: Array) -> Array:
        """The shadow's view that matches ``array``, whose memory is active from now on."""
        if (view := self._views.get(id(array))) is not None and view.shape == array.shape:
            return view
        owner = self.owner(array)
        if (shadow := self.shadows.get(id(owner))) is None:
            shadow = self.shadows[id(owner)] = self._new_shadow(owner, array)
            self._watch(owner)
        view = shadow.view(array)
        if type(array) is np.ndarray:
            self._views[id(array)] = view
            if array is not owner:
                self._watch(array)
        return view  # type: ignore[no-any-return]

    def shadow_if_active(self, array: Array) -> Array | None:
        is_active = id(array) in self._views or id(self.owner(array)) in self.shadows
        return self.shadow_of(array) if is_active else None

    def _watch(self, holder: object) -> None:
        """Let the entries for the id of ``holder`` last just as long as that id is its own."""
        try:
            watch = self._watches[id(holder)] = _Watch(holder, self._forget)
            watch.key = id(holder)
        except TypeError:
            self._kept.append(holder)

    def _new_shadow(self, owner: object, array: Array) -> Shadow:
        return shadow_for(owner, array)

    def run(self, program: Program, leaves: Sequence[Any]) -> Sequence[Any]:
        """The results of ``program``. Nothing has happened if this raises UntypableError."""
        active = self.activity(program, leaves)
        if True not in active:
            return run_under(self.outer, program, leaves)
        if self.is_followed and program.calls_rules:
            raise UntypableError("a custom rule is differentiated at run time")
        may_overlap = program.writes and (len(program.references) > 1 or program.has_lists)
        overlap = self._overlap(program, leaves) if may_overlap else ()
        derivative = program.derivative(self.reverse, active, overlap)
        self.run_state.reached.derivatives[derivative.source] = None
        return self._record(program, derivative, leaves)

    @abstractmethod
    def _record(
        self, program: Program, derivative: Derivative, leaves: Sequence[Any]
    ) -> Sequence[Any]: ...

    def activity(self, program: Program, leaves: Sequence[Any]) -> tuple[bool, ...]:
        active, slots = [], self.slots
        for leaf in leaves:
            active.append(id(leaf) in slots)
        for place, type_ in program.references:
            active[place] = self._holds(leaves[place], type_)
        return (*active,)

    def _holds(self, value: Any, type_: types.Type) -> bool:
        if type(type_) is types.Array:
            active = id(value) in self._views or id(self.owner(value)) in self.shadows
            if active and type_.dtype.kind not in "fc":
                raise UntypableError("it reads the bits of differentiated floats as integers")
            return active
        if isinstance(type_, types.Scalar):
            return id(value) in self.slots
        if isinstance(type_, types.List):
            if is_of_numbers(type_):
                return not self.slots.keys().isdisjoint(map(id, value))
            return any(self._holds(item, column) for column, item in cells(value, type_))
        return False

    def _overlap(self, program: Program, leaves: Sequence[Any]) -> tuple[int, ...]:
        """The parameters that hold an owner twice or in common, where one of them may write it."""
        first_place: dict[int, int] = {}
        shared: dict[int, set[int]] = {}
        for place, type_ in program.references:
            for array in references(leaves[place], type_):
                if (key := id(self.owner(array))) in first_place:
                    shared.setdefault(key, {first_place[key]}).add(place)
                first_place.setdefault(key, place)
        if not shared:
            return ()
        groups = [x for x in shared.values() if any(program.written[place] for place in x)]
        return tuple(sorted(set[int]().union(*groups)))


def run_under(ledger: Ledger | None, program: Program, leaves: Sequence[Any]) -> Sequence[Any]:
    return program.run(*leaves) if ledger is None else ledger.run(program, leaves)


def is_of_numbers(type_: types.List) -> bool:
    """Whether it is a list of bare floats, as most are. Those have quicker paths."""
    column = type_.columns[0] if len(type_.columns) == 1 else None
    return type(column) is types.Scalar and column.dtype.kind in "fc"


def column_of(rows: list[Any], type_: types.List, place: int) -> list[Any]:
    return rows if len(type_.columns) == 1 else [row[place] for row in rows]


def cells(rows: list[Any], type_: types.List) -> Iterator[tuple[types.Type, Any]]:
    for place, column in enumerate(type_.columns):
        for item in column_of(rows, type_, place):
            yield column, item


def references(value: Any, type_: types.Type) -> list[Any]:
    """The arrays and lists in a typed value, itself included."""
    if not isinstance(type_, types.List):
        return [value] if types.is_reference(type_) else []
    found = [value]
    for place, column in () if is_of_numbers(type_) else enumerate(type_.columns):
        if types.is_reference(column):
            for item in column_of(value, type_, place):
                found += references(item, column)
    return found


class Catching:
    """Marks code whose exceptions may be caught, where no region may stop half way."""

    def __enter__(self) -> None:
        self._state = ledger.run_state if (ledger := current()) else Run()
        self._state.handlers += 1

    def __exit__(self, *exception: object) -> None:
        self._state.handlers -= 1
