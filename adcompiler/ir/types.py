"""The types of typed IR. Tuples, records and functions do not occur: specializing flattens them."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from adcompiler.errors import SignatureNeededError
from adcompiler_rules.arrays import is_device, is_device_number

Flavor = Literal["python", "numpy", "either"]


@dataclass(frozen=True, slots=True)
class Scalar:
    """A number.

    Python's numbers and NumPy's differ in promotion and in division by zero, hence ``flavor``.
    ``"either"`` comes from a join, whose ``members`` are the exact types that the number may have.
    It is ``mixed`` if they are not just Python's and NumPy's form of ``dtype``: a sum that starts
    at ``0`` is an ``int`` or a ``float64``. A target that needs one machine type computes in
    ``dtype``, and so keeps the value of such a number but not its class.
    """

    dtype: np.dtype[Any]
    flavor: Flavor = "numpy"
    mixed: tuple[Scalar, ...] = ()

    @property
    def members(self) -> tuple[Scalar, ...]:
        """In order of promotion."""
        if self.flavor != "either":
            return (self,)
        return self.mixed or (_PYTHON_BY_KIND[kind_order(self)], Scalar(self.dtype))

    def __str__(self) -> str:
        if self.mixed:
            return " or ".join(map(str, self.mixed))
        return self.dtype.name if self.flavor == "numpy" else self.dtype.name.rstrip("0123456789")


@dataclass(frozen=True, slots=True)
class Array:
    """A reference to array memory. ``contiguous`` promises C order; False promises nothing."""

    dtype: np.dtype[Any]
    rank: int
    contiguous: bool = False

    def __str__(self) -> str:
        return f"{self.rank}-d {self.dtype.name} array"


@dataclass(frozen=True, slots=True)
class Shape:
    """A tuple of ``rank`` extents."""

    rank: int

    def __str__(self) -> str:
        return f"tuple of length {self.rank}"


class _Unranked:
    """Reading ``rank`` raises, so a pass that does not expect these types cannot misread them."""

    __slots__ = ()

    def __getattr__(self, name: str) -> Any:
        if name == "rank":
            raise SignatureNeededError("the meaning of this depends on the rank of an array")
        raise AttributeError(name)


@dataclass(frozen=True, slots=True)
class AnyRank(Array, _Unranked):
    """A NumPy scalar or an array of any rank. Only code compiled with no signature has these."""

    rank: int = field(init=False, compare=False, repr=False)

    def __str__(self) -> str:
        return f"{self.dtype.name} array"


@dataclass(frozen=True, slots=True)
class AnyShape(Shape, _Unranked):
    """The shape of an ``AnyRank``."""

    rank: int = field(init=False, compare=False, repr=False)

    def __str__(self) -> str:
        return "shape"


@dataclass(frozen=True, slots=True)
class List:
    """A Python list of like rows: bare values if there is one column, else tuples. Also a tape.

    With a ``form``, each row stands for a structure, such as an object, that only the specializer
    knows how to put together.
    """

    columns: tuple[Type, ...]
    form: Hashable = None

    @property
    def is_plain(self) -> bool:
        """Whether it holds only numbers and arrays, and is the very list that the program means."""
        return self.form is None and not any(isinstance(x, List) for x in self.columns)

    def __str__(self) -> str:
        return f"list[{', '.join(map(str, self.columns))}]"


@dataclass(frozen=True, slots=True)
class Opaque:
    """Any other Python object. It carries no derivative."""

    kind: type = object

    def __str__(self) -> str:
        return self.kind.__name__


Type = Scalar | Array | Shape | List | Opaque
Numeric = Scalar | Array

BOOL = Scalar(np.dtype(bool), "python")
INT = Scalar(np.dtype(np.int64), "python")
FLOAT = Scalar(np.dtype(np.float64), "python")
COMPLEX = Scalar(np.dtype(np.complex128), "python")
PYTHON_SCALARS: dict[type, Scalar] = {bool: BOOL, int: INT, float: FLOAT, complex: COMPLEX}
_KIND_ORDER = {"b": 0, "u": 1, "i": 1, "f": 2, "c": 3}
_PYTHON_BY_KIND = BOOL, INT, FLOAT, COMPLEX


def type_of(value: Any) -> Type:
    """The type of a number or a plain numeric array; ``Opaque`` for all else, subclasses too."""
    if type(value) in PYTHON_SCALARS:
        return PYTHON_SCALARS[type(value)]
    if type(value) is np.ndarray and value.dtype.kind in _KIND_ORDER and value.dtype.isnative:
        return Array(value.dtype, value.ndim, value.flags.c_contiguous)
    if issubclass(type(value), np.generic) and value.dtype.kind in _KIND_ORDER:
        return Scalar(value.dtype) if type(value) is value.dtype.type else Opaque(type(value))
    if is_device(value):
        array: Any = value
        if is_device_number(array):
            return Scalar(array.dtype)
        if array.dtype.kind in _KIND_ORDER:
            return Array(array.dtype, array.ndim, array.flags.c_contiguous)
    return Opaque(type(value))


def rank_of(type_: Type) -> int:
    return type_.rank if isinstance(type_, Array) else 0


def has_axes(type_: Type) -> bool:
    """Whether values of this type may have one axis or more."""
    return isinstance(type_, AnyRank) or rank_of(type_) > 0


def is_unranked(*types: Type) -> bool:
    """Whether the rank of any of these is known only at run time."""
    return any(isinstance(type_, _Unranked) for type_ in types)


def dtype_of(type_: Type) -> np.dtype[Any]:
    assert isinstance(type_, Numeric), f"{type_} has no dtype"
    return type_.dtype


def has_kind(type_: Type, kinds: str) -> bool:
    """Whether this is a number or array whose dtype is of one of NumPy's ``kinds``."""
    return isinstance(type_, Numeric) and type_.dtype.kind in kinds


def is_differentiable(type_: Type) -> bool:
    if isinstance(type_, List):
        return any(map(is_differentiable, type_.columns))
    return has_kind(type_, "fc")


def is_reference(type_: Type) -> bool:
    """Whether values of this type name memory that can be written."""
    return isinstance(type_, (Array, List))


def kind_order(type_: Type) -> int:
    """Booleans come before integers, those before floats, and those before complex numbers."""
    return _KIND_ORDER[dtype_of(type_).kind]


def members_of(type_: Type) -> tuple[Type, ...]:
    return type_.members if isinstance(type_, Scalar) else (type_,)


def one_of(numbers: Iterable[Scalar], dtype: np.dtype[Any]) -> Scalar | None:
    """The type of a number that is any of these, and is computed in ``dtype``."""
    found = {member for number in numbers for member in number.members}
    members = sorted(found, key=lambda x: (kind_order(x), x.flavor == "numpy", x.dtype.num))
    if len(members) == 1:
        return members[0]
    # A boolean is not a number here: it indexes and inverts differently.
    if not kind_order(members[0]) and kind_order(members[-1]):
        return None
    plain = Scalar(dtype, "either")
    if kind_order(plain) != kind_order(members[-1]):  # No integer holds both int64 and uint64.
        return None
    return plain if tuple(members) == plain.members else replace(plain, mixed=tuple(members))


def join(first: Type, second: Type) -> Type | None:
    """The least type that holds both, if there is one."""
    if first == second:
        return first
    if isinstance(first, Scalar) and isinstance(second, Scalar):
        lower, upper = sorted((first, second), key=lambda x: (kind_order(x), x.flavor == "numpy"))
        # Two of NumPy's dtypes are kept apart, so that a loop that changes one is peeled.
        if lower.flavor == "numpy" and lower.dtype != upper.dtype and lower not in upper.members:
            return None
        return one_of((first, second), np.promote_types(first.dtype, second.dtype))
    if isinstance(first, Array) and first == _with_layout_of(second, first):
        return replace(first, contiguous=False)
    if isinstance(first, Opaque) and isinstance(second, Opaque):
        return Opaque()
    return None


def _with_layout_of(type_: Type, model: Array) -> Type:
    return replace(type_, contiguous=model.contiguous) if isinstance(type_, Array) else type_


def widened(first: Type, second: Type) -> AnyRank | None:
    """The ``AnyRank`` among the two, if ``Builder.widen`` can convert the other to it."""
    for wide, other in (first, second), (second, first):
        if isinstance(wide, AnyRank) and isinstance(other, Numeric):
            number = other if isinstance(other, Scalar) else Scalar(other.dtype)
            if all(accepts(Scalar(wide.dtype, "either"), x) for x in number.members):
                return wide
    return None


def accepts(slot: Type, value: Type) -> bool:
    """Whether a variable of type ``slot`` can hold ``value``. A complex one can hold 0.0."""
    if not (isinstance(slot, Scalar) and isinstance(value, Scalar)):
        return join(slot, value) == slot
    if (slot.flavor, value.flavor) == ("either", "python"):
        if 0 < kind_order(value) < kind_order(slot):
            return True
    return slot == value or set(value.members) <= set(slot.members)
