"""The ledger: which floats and arrays are active, and where their derivatives are kept.

Values stay plain floats and arrays, so containers and C code move them with no help. Invariants:

- A float is active if this very object has a slot. Each active result is a new object.
- An array is active if the owner of its memory has a shadow.
- Active values are computed on only by ``run``, which takes any typed function.
- Each level of nested differentiation has a ledger, and does all its work through the outer one.
"""

from __future__ import annotations

import weakref
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from adcompiler.errors import CompileError, UntypableError
from adcompiler.ir import types
from adcompiler.runtime.dynamic.memory import Array, Shadow, owner_of
from adcompiler.runtime.dynamic.programs import Derivative, Program

_current: ContextVar[Ledger | None] = ContextVar("ledger", default=None)
current = _current.get


@contextmanager
def running(ledger: Ledger | None) -> Iterator[None]:
    token = _current.set(ledger)
    try:
        yield
    finally:
        _current.reset(token)


@dataclass
class Run:
    """What all the levels of one outermost call share."""

    refusal: CompileError | None = None  # Raised again on the way out, in case it was swallowed.
    unrecorded: CompileError | None = None  # The same, if the exception that caused it was.
    handlers: int = 0  # How many enclosing blocks could catch an exception.
    made_text: bool = False  # Whether an active number has become a string that the program has.
    followed: dict[int, object] = field(default_factory=dict)  # Iterators whose sources are routed.
    originals: dict[int, object] = field(default_factory=dict)  # By the id of an argument's copy.
    kept: list[object] = field(default_factory=list)  # Those copies.
    replaced: set[int] = field(default_factory=set)  # The ids of the containers that were copied.
    shares_instances: bool = False  # Whether the program can see an instance and its copy.


class Slot:
    """The derivative of one float, or None for zero. Holding the float keeps its id unique."""

    __slots__ = ("derivative", "value")

    def __init__(self, value: Any, derivative: Any = None) -> None:
        self.value, self.derivative = value, derivative


class Ledger(ABC):
    reverse: bool

    def __init__(self, target: str) -> None:
        self.target, self.outer = target, current()
        self.run_state: Run = self.outer.run_state if self.outer else Run()
        self.level = object()
        self.levels: tuple[object, ...] = (*(self.outer.levels if self.outer else ()), self.level)
        self.slots: dict[int, Slot] = {}
        self.shadows: dict[int, Shadow] = {}
        self._kept: list[object] = []

    def is_active(self, value: object) -> bool:
        """Whether this very value carries a derivative, at this level or an outer one."""
        if id(value) in self.slots:
            return True
        if isinstance(value, np.ndarray) and id(self.owner(value)) in self.shadows:
            return True
        return self.outer is not None and self.outer.is_active(value)

    def owner(self, array: object) -> object:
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
        twin = -(-number)  # noqa: B002
        return twin if self.outer is None else self.outer.stand_in(number, twin)

    def new_slot(self, number: Any, derivative: Any = None) -> Slot:
        slot = Slot(self.renewed(number), derivative)
        self.slots[id(slot.value)] = slot
        return slot

    def shadow_of(self, array: Array) -> Array:
        """The shadow's view that matches ``array``, whose memory is active from now on."""
        owner = self.owner(array)
        key, shadows = id(owner), self.shadows
        if key not in shadows:
            shadows[key] = self._new_shadow(owner, array)
            try:
                self._kept.append(weakref.ref(owner, lambda _: shadows.pop(key, None)))
            except TypeError:
                self._kept.append(owner)
        return shadows[key].view(array)

    def _new_shadow(self, owner: object, array: Array) -> Shadow:
        return Shadow(owner, array)

    def run(self, program: Program, leaves: Sequence[Any]) -> Sequence[Any]:
        """The results of ``program``. Nothing has happened if this raises UntypableError."""
        active = tuple(map(self._holds, leaves, program.parameter_types))
        if not any(active):
            return run_under(self.outer, program, leaves)
        overlap = not program.is_scalar and any(program.written) and self._overlap(program, leaves)
        return self._record(program, program.derivative(self.reverse, active, overlap), leaves)

    @abstractmethod
    def _record(
        self, program: Program, derivative: Derivative, leaves: Sequence[Any]
    ) -> Sequence[Any]: ...

    def _holds(self, value: Any, type_: types.Type) -> bool:
        if isinstance(type_, types.Scalar):
            return id(value) in self.slots
        if isinstance(type_, types.Array):
            active = id(self.owner(value)) in self.shadows
            if active and not types.is_differentiable(type_):
                raise UntypableError("it reads the bits of differentiated floats as integers")
            return active
        if isinstance(type_, types.List):
            return any(self._holds(item, column) for column, item in cells(value, type_))
        return False

    def _overlap(self, program: Program, leaves: Sequence[Any]) -> bool:
        """Whether an array that may be written has the same owner as another one."""
        written_by_owner: dict[int, bool] = {}
        for leaf, type_, writes in zip(
            leaves, program.parameter_types, program.written, strict=True
        ):
            for array in references(leaf, type_):
                key = id(self.owner(array))
                if key in written_by_owner and (writes or written_by_owner[key]):
                    return True
                written_by_owner[key] = writes
        return False


def run_under(ledger: Ledger | None, program: Program, leaves: Sequence[Any]) -> Sequence[Any]:
    return program.run(*leaves) if ledger is None else ledger.run(program, leaves)


def column_of(rows: list[Any], type_: types.List, place: int) -> list[Any]:
    return rows if len(type_.columns) == 1 else [row[place] for row in rows]


def cells(rows: list[Any], type_: types.List) -> Iterator[tuple[types.Type, Any]]:
    for place, column in enumerate(type_.columns):
        for item in column_of(rows, type_, place):
            yield column, item


def references(value: Any, type_: types.Type) -> Iterator[Any]:
    """The arrays and lists in a typed value, itself included."""
    if types.is_reference(type_):
        yield value
    if isinstance(type_, types.List) and any(map(types.is_reference, type_.columns)):
        for column, item in cells(value, type_):
            yield from references(item, column)


class Catching:
    """Marks code whose exceptions may be caught, where no region may stop half way."""

    def __enter__(self) -> None:
        self._state = ledger.run_state if (ledger := current()) else Run()
        self._state.handlers += 1

    def __exit__(self, *exception: object) -> None:
        self._state.handlers -= 1
