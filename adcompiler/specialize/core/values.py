"""What the specializer knows about a Python value.

Numbers, arrays and lists of like rows are IR operands, and a ``Const`` is anything known outright.
The rest exists only at compile time: a ``Compound`` is immutable, and a ``Record`` has an identity
and keeps its contents in the slots of the abstract heap.
"""

from __future__ import annotations

import inspect
import itertools
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from enum import Enum, Flag
from types import CodeType, GeneratorType
from typing import Any, TypeGuard

import numpy as np

from adcompiler.errors import UntypableError
from adcompiler.ir.inference import sample_scalar
from adcompiler.ir.nodes import Const, Operand, Undef, Var
from adcompiler.ir.types import Array, List, Numeric, Opaque, Scalar, Type, has_kind
from adcompiler.specialize.core.guards import Source


@dataclass(frozen=True)
class Compound:
    """Two compounds have a join if class, ``tag`` and length agree."""

    parts: tuple[Value, ...]
    tag: Any = None


@dataclass(frozen=True)
class Tuple(Compound):
    """``tag`` is ``tuple`` or a named tuple's class."""

    tag: type = tuple


class Range(Compound):
    """Start, stop and step."""


class SliceOf(Compound):
    """Start, stop and step."""


class Bound(Compound):
    """A callable and its receiver."""


class Super(Compound):
    """The receiver; ``tag`` is the class after which the search starts."""


class DictView(Compound):
    """A dict; ``tag`` is the name of the method that made the view."""


class MaybeNone(Compound):
    """A value, and a run-time flag that is false where there is None in its place."""


class OneOf(Compound):
    """Values that have no join, each paired with a run-time flag. Exactly one flag is set."""

    @property
    def cases(self) -> list[tuple[Operand, Value]]:
        return list(zip(self.parts[::2], self.parts[1::2], strict=True))  # type: ignore[arg-type]


class MaybeBound(Compound):
    """A variable's value, and a run-time flag that says whether it has one."""


@dataclass(frozen=True)
class Definition:
    """The static part of a Python function."""

    code: CodeType
    cells: tuple[Slot, ...]
    keyword_defaults: tuple[str, ...]
    namespace: dict[str, Any] = field(compare=False)
    function: Any = None  # The function itself, if it was made outside the call.
    source: Source | None = field(default=None, compare=False)
    attributes: Record | None = None  # A dict, if it is made in the call and given any.


@dataclass(frozen=True)
class Closure(Compound):
    """The parts are the defaults: positional, then keyword."""

    tag: Definition


_serials = itertools.count()


def now() -> int:
    """A time that separates the records made so far from later ones."""
    return next(_serials)


@dataclass(eq=False)
class Record:
    """A list, dict, instance, cell, iterator or scope.

    One from outside the call has a ``source`` and loads its slots on demand. A ``frozen`` one has
    been joined with another, so that a write could not be seen under all its names.
    """

    kind: type
    source: Source | None = None
    frozen: bool = False
    may_be_outside: bool = False
    sites: frozenset[Hashable] = frozenset()
    born: int = field(default_factory=now)


class Attributes(Record):
    """An instance's ``__dict__``. It has no slots of its own, only those of the ``owner``."""

    def __init__(self, owner: Record) -> None:
        self.owner = owner
        super().__init__(dict, frozen=owner.frozen, may_be_outside=True, born=owner.born)

    @property
    def frozen(self) -> bool:
        return self.owner.frozen

    @frozen.setter
    def frozen(self, is_frozen: bool) -> None:
        self.owner.frozen = is_frozen


def storage_of(record: Record) -> Record:
    return record.owner if isinstance(record, Attributes) else record


@dataclass(frozen=True)
class Missing:
    """No value. Reading it ends typing with ``reason``."""

    reason: str
    # The values that could not be joined, if that is why.
    alternatives: tuple[Value, ...] = field(default=(), compare=False, repr=False, kw_only=True)
    # The last resorts that might give it a value, as ``Hints`` knows them.
    remedies: frozenset[Hashable] = field(
        default=frozenset(), compare=False, repr=False, kw_only=True
    )


UNBOUND = Missing("a variable is read before it is assigned")
UNREACHED = Missing("a value is read on a path that has ended")


class Lazy:
    """The kind of record for an iterator, which typed code may consume once."""

    # It is none of the plain classes, whose attributes typed code looks up.
    __getattr__ = object.__getattribute__


class Contents:
    """The key of the slot with a list's items, a dict's or instance's keys, or an iterator."""


ITEMS = (
    "<items>"  # The hidden attribute in which an instance of a subclass of a container has them.
)

Value = Operand | Compound | Record | Missing
Slot = tuple[Record, Hashable]
Heap = dict[Slot, Value]


def constant(value: Any) -> Value:
    if isinstance(value, tuple):
        return Tuple(tuple(map(constant, value)), type(value))
    if isinstance(value, (slice, range)):
        kind = SliceOf if isinstance(value, slice) else Range
        return kind((Const(value.start), Const(value.stop), Const(value.step)))
    if isinstance(value, np.ndarray):
        raise UntypableError("an array that a library keeps is read at run time")
    return Const(value)


def as_integer(value: Value) -> Value:
    """A member of an ``IntEnum`` as an integer, for an index, a bound or arithmetic."""
    if (
        isinstance(value, Const)
        and isinstance(member := value.value, int)
        and isinstance(member, Enum)
    ):
        own = [x for x in type(member).__mro__ if x.__module__ not in ("builtins", "enum")]
        hooks = (x for base in own for name, x in vars(base).items() if name.startswith("__"))
        if not (isinstance(member, Flag) or any(map(_is_users_function, hooks))):
            return Const(int(member))
    return value


def _is_users_function(member: object) -> bool:
    return inspect.isfunction(member) and member.__module__ != "enum"


def operands_in(value: Value) -> Iterator[Var]:
    """The variables that the value holds directly, not through a record."""
    if isinstance(value, Compound):
        for part in value.parts:
            yield from operands_in(part)
    elif isinstance(value, Var):
        yield value


def outside_source(value: Value) -> Source | None:
    """Where a function or a record comes from, if it was made outside the call."""
    if isinstance(value, Closure):
        return value.tag.source
    return value.source if isinstance(value, Record) else None


def is_operand(value: Value | None) -> TypeGuard[Operand]:
    return isinstance(value, (Var, Const, Undef))


def type_if_operand(value: Value | None) -> Type | None:
    return value.type if is_operand(value) else None


def is_numeric(value: Value | None) -> TypeGuard[Operand]:
    return isinstance(type_if_operand(value), Numeric)


def is_scalar(value: Value | None, kinds: str = "biufc") -> TypeGuard[Operand]:
    return is_operand(value) and isinstance(value.type, Scalar) and has_kind(value.type, kinds)


def is_array(value: Value | None) -> TypeGuard[Operand]:
    return isinstance(type_if_operand(value), Array)


def is_rows(value: Value | None) -> TypeGuard[Operand]:
    return isinstance(type_if_operand(value), List)


def is_record(value: Value | None, kind: type) -> TypeGuard[Record]:
    return isinstance(value, Record) and value.kind is kind


def opaque_class(value: Value | None) -> type | None:
    """The class of an object that exists only at run time, other than a text."""
    is_opaque = isinstance(value, Var) and isinstance(value.type, Opaque)
    return value.type.kind if is_opaque and value.type.kind is not str else None  # type: ignore[union-attr]


def is_outside_set(value: Value | None) -> TypeGuard[Record]:
    """Its members are its keys, in its own order. Typed code cannot change it."""
    return is_record(value, set) or is_record(value, frozenset)


def is_none(value: Value | None) -> bool:
    """Whether an argument is ``None`` or was left out."""
    return value is None or (isinstance(value, Const) and value.value is None)


def classes_of(value: Value) -> tuple[type, ...]:
    """Every class that the value may have at run time."""
    if isinstance(value, Const):
        return (type(value.value),)
    if isinstance(value, Record):
        return (GeneratorType, zip, map, enumerate) if value.kind is Lazy else (value.kind,)
    if isinstance(value, Tuple):
        return (value.tag,)
    if isinstance(value, (Range, SliceOf, Closure)):
        return ({Range: range, SliceOf: slice}.get(type(value), type(classes_of)),)
    type_ = type_if_operand(value)
    if isinstance(type_, Scalar):
        return tuple(type(sample_scalar(member, 0)) for member in type_.members)
    if isinstance(type_, (Array, List)):
        return (np.ndarray if isinstance(type_, Array) else list,)
    if isinstance(type_, Opaque) and type_.kind is not object:
        return (type_.kind,)
    raise UntypableError("the class of a value is not known")


_NOUNS: dict[type, str] = {Lazy: "iterator", Closure: "function", Bound: "method", SliceOf: "slice"}
_NOUNS |= {DictView: "view of a dict", MaybeNone: "value that may be None"}
_NOUNS |= {OneOf: "value that depends on the path taken"}


def describe(value: Value) -> str:
    """The value, for a message."""
    if isinstance(value, Const) and hasattr(value.value, "__name__"):
        return str(value.value.__name__)
    if is_operand(value):
        return str(value.type)
    kind = value.kind if isinstance(value, Record) else type(value)
    return _NOUNS.get(kind, kind.__name__ if isinstance(value, Record) else kind.__name__.lower())
