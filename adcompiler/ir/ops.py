"""The closed set of typed operations. Each docstring gives ``args -> results``.

An array result is new memory unless the operation is a ``View``, reads a list, or is a ``Call``
that may alias.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from adcompiler.ir.foreign import ForeignFunction
from adcompiler.ir.nodes import NONE, TRUE, Block, Const, Op, Operand, Var, producer
from adcompiler.ir.templates import HOLE, Template, fill
from adcompiler.ir.types import Array, Scalar, has_kind

# Computation


_TOTAL_ON_SCALARS = {
    *(operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne),
    *(operator.add, operator.sub, operator.mul, operator.neg, operator.not_, bool, min, max),
}


@dataclass(eq=False)
class Map(Op):
    """``operands... -> function(*operands)``, element by element, with NumPy's broadcasting.

    ``function`` is the very callable to use: a ufunc, an operator, a ``math`` function, a scalar
    type as a cast, ``np.where``, two-argument ``min`` or ``max``, or the primitive ``times`` or
    ``select``.
    """

    function: Callable[..., Any]

    @property
    def can_raise(self) -> bool:
        on_scalars = all(isinstance(arg.type, Scalar) for arg in self.args)
        return not (self.derivative or (on_scalars and self.function in _TOTAL_ON_SCALARS))


@dataclass(eq=False)
class Call(Op):
    """``operands... -> results...``: a library call, which writes none of its operands.

    The operands fill the holes of ``positional`` and then of ``keywords``; the results are the
    holes of ``returns``. With ``may_alias``, a result may be a view of the first operand.
    """

    function: Callable[..., Any]
    positional: tuple[Template, ...] = (HOLE,)
    keywords: dict[str, Template] = field(default_factory=dict)
    returns: Template = HOLE
    effect: bool = False
    may_alias: bool = False

    @property
    def has_effect(self) -> bool:
        return self.effect

    def arguments(self, values: Sequence[Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """The call's arguments, with ``values`` standing for the operands."""
        positional, keywords = fill((self.positional, self.keywords), values)
        return positional, keywords


class ConstantCall(Call):
    """A call whose results are constants, whatever it is given."""


class Residual(ConstantCall):
    """An operation that is left as Python. It changes nothing, and no active value reaches it.

    It may keep its operands, and a result may be memory from outside the call.
    """


class Private(Residual):
    """One that makes, reads or changes a Python object which only this call can reach.

    It has an effect, so that it keeps its place, but that effect ends with the call.
    """

    @property
    def has_effect(self) -> bool:
        return True


class Draw(Call):
    """A call that makes a random generator, or that advances the one that it is given first."""


@dataclass(eq=False)
class Foreign(Call):
    """A call of a function with a custom rule.

    Past the first ``visible`` operands come values that it reads through globals and closures.
    Once it has been differentiated it has no ``rule``. Unless it ``reads`` anything, its source is
    known to have no effects.
    """

    rule: ForeignFunction | None = None
    visible: int = 0
    reads: Literal["arguments", "outside data", "anything"] = "anything"


class ForeignPullback(Call):
    """A call of the pullback that a ``Foreign`` call saved."""


# These calls are in a normal form that every target knows. Their derivatives are rules, like those
# of any other call. Axes are constant and not negative.


class Reduce(Call):
    """``array -> function(array, axis=axes, keepdims=...)`` over a sorted tuple of axes.

    ``function`` is NumPy's ``sum``, ``prod``, ``max``, ``min``, ``any`` or ``all``.
    """

    @property
    def axes(self) -> tuple[int, ...]:
        return tuple(self.keywords["axis"])

    @property
    def keepdims(self) -> bool:
        return bool(self.keywords["keepdims"])


class Scan(Call):
    """``array -> function(array, axis=axis)``, for ``np.cumsum`` and ``np.cumprod``."""

    @property
    def axis(self) -> int:
        return int(self.keywords["axis"])


class Contract(Call):
    """``a, b -> a @ b`` for ranks of 1 or more: ``np.matmul`` or the primitive ``matmul_times``."""


class Concatenate(Call):
    """``arrays... -> np.concatenate(arrays, axis=axis)``."""

    @property
    def axis(self) -> int:
        return int(self.keywords["axis"])


class Assemble(Call):
    """``items... -> np.array(items, dtype=...)``, for scalars, or for arrays of one shape."""


class SumTo(Op):
    """``array, shape -> array`` summed over the axes that broadcasting from ``shape`` stretched.

    Where nothing is summed the result may be the operand itself; it is never written.
    """


@dataclass(eq=False)
class Copy(Op):
    """``array -> array`` in new memory, cast to the result's dtype."""

    order: Literal["C", "K"] = "K"
    total = True


class Widen(Op):
    """``scalar -> AnyRank``: the same number, as one of NumPy's."""

    total = True


@dataclass(eq=False)
class Allocate(Op):
    """``model, fill -> array``. ``model`` is a shape, or an array whose shape and layout to take.

    ``fill`` is a scalar constant, or ``NONE`` to leave the memory as it is.
    """


@dataclass(eq=False)
class Bind(Op):
    """``value -> value``. It computes nothing, and exists to show a name to the reader."""

    even_if_unused: bool = False
    total = True


class Detach(Bind):
    """``value -> value``, through which no derivative passes."""


# Shapes


class ShapeOf(Op):
    """``array -> shape``."""

    total = True


class MakeShape(Op):
    """``extents... -> shape``."""

    total = True


@dataclass(eq=False)
class Extent(Op):
    """``shape -> shape[axis]``."""

    axis: int
    total = True


# Indexing


class Slice(NamedTuple):
    """A slice whose missing bounds are ``NONE``."""

    start: Operand = NONE
    stop: Operand = NONE
    step: Operand = NONE


# An item is an integer, an integer or boolean array, a slice, or None for a new axis. Axes that
# the key does not reach are taken whole, so the empty key stands for the whole array.
Key = tuple[Operand | Slice | None, ...]
# It occurs only in a key whose result is an ``AnyRank``. Elsewhere it is expanded to whole slices.
ELLIPSIS = Const(...)
KeyPattern = tuple[Literal["index", "slice", "new"], ...]


def encode_key(key: Key) -> tuple[KeyPattern, list[Operand]]:
    operands: list[Operand] = []
    pattern: list[Literal["index", "slice", "new"]] = []
    for item in key:
        pattern.append("new" if item is None else "slice" if isinstance(item, Slice) else "index")
        if item is not None:
            operands += item if isinstance(item, Slice) else [item]
    return tuple(pattern), operands


def is_advanced(key: Key) -> bool:
    """Whether the key holds an array, so that NumPy copies rather than views."""
    return any(isinstance(item, Var) and isinstance(item.type, Array) for item in key)


def may_repeat(key: Key) -> bool:
    """Whether the key can select one element twice."""
    arrays = [x.type for x in key if isinstance(x, Var) and isinstance(x.type, Array)]
    return any(not has_kind(array, "b") for array in arrays)


@dataclass(eq=False)
class Keyed(Op):
    """An operation on ``args[0][key]``. The key's operands follow the array."""

    pattern: KeyPattern

    @property
    def key(self) -> Key:
        return self.key_from(self.args)

    def key_from(self, args: Sequence[Operand]) -> Key:
        """The key, with ``args`` standing for this operation's operands."""
        rest: Iterator[Operand] = iter(args[1:])
        return tuple(
            None
            if kind == "new"
            else Slice(next(rest), next(rest), next(rest))
            if kind == "slice"
            else next(rest)
            for kind in self.pattern
        )


class View(Op):
    """The result names memory of ``args[0]``."""

    @property
    def is_exact(self) -> bool:
        """Whether it is sure to be a view, and reaches no element twice."""
        return True


class Index(Keyed, View):
    """``array, key... -> view``, by integers, slices and new axes. The view may have rank 0."""

    @property
    def can_raise(self) -> bool:
        steps = [item.step for item in self.key if isinstance(item, Slice)]
        safe = "index" not in self.pattern and all(isinstance(step, Const) for step in steps)
        return not (self.derivative or safe)


@dataclass(eq=False)
class Transpose(View):
    """``array -> view``. An ``AnyRank`` can only have all its axes reversed, written ``(1, 0)``."""

    axes: tuple[int, ...]
    total = True


class Reshape(View):
    """``array, shape -> array``, in C order; one extent may be -1. NumPy copies if it must."""

    @property
    def is_exact(self) -> bool:
        base = self.args[0].type
        return isinstance(base, Array) and base.contiguous


class Ravel(Reshape):
    """A reshape to ``(-1,)`` that copies what is not contiguous, even where it could view it."""


class Broadcast(View):
    """``scalar or array, shape -> read-only view``."""

    @property
    def is_exact(self) -> bool:
        return False


class Load(Keyed):
    """``array, integers... -> scalar``."""


class Gather(Keyed):
    """``array, key... -> array``, for an advanced key."""


class Write(Keyed):
    """``array, key..., value ->``. The value is broadcast and cast, and may overlap the array."""

    writes = True

    @property
    def value(self) -> Operand:
        return self.args[-1]


@dataclass(eq=False)
class Store(Write):
    """``array[key] = value``. Where an index repeats, the last value stays.

    The user's own is NumPy's, which may overwrite what it has yet to read, unless ``buffered``.
    """

    buffered: bool = False


@dataclass(eq=False)
class Accumulate(Write):
    """``array[key] += value``, or ``-=``. Where an index repeats, every value counts."""

    subtract: bool = False


# Lists. A row is one operand or result for each column.


class NewList(Op):
    """``rows... -> list``."""

    total = True


class NewTape(NewList):
    """``-> list`` that only derivative code ever sees, so a target may hold it in any form."""


class NewPool(NewList):
    """``-> list`` that holds one attribute of many objects. The program has no name for it."""


class CopyList(Op):
    """``list -> list``, with the same rows."""

    total = True


class Length(Op):
    """``list -> int``."""

    total = True


class GetRow(Op):
    """``list, index -> row``."""


class SetRow(Op):
    """``list, index, row ->``."""

    writes = True


class Append(Op):
    """``list, row ->``."""

    writes = total = True


class Pop(Op):
    """``list -> row``, the last."""

    writes = True


# Control


@dataclass(eq=False)
class If(Op):
    """``condition -> results`` of the first block if the boolean is true, else of the second.

    If it is ``rare``, nothing should be kept alive for its sake.
    """

    rare: bool = False
    total = True


@dataclass(eq=False)
class Loop(Op):
    """``start, stop, step, initial... -> carried...``.

    The body takes ``index, carried...`` and gives ``proceed, carried...``. It runs for each index
    of the range (endless if ``stop`` is ``NONE``) until an iteration gives a false ``proceed``,
    whose carried values still count. A ``backwards`` loop takes the same indices in the opposite
    order, and never stops early.
    """

    backwards: bool = False

    @property
    def body(self) -> Block:
        return self.blocks[0]

    @property
    def bounds(self) -> list[Operand]:
        return self.args[:3]

    @property
    def initial(self) -> list[Operand]:
        return self.args[3:]

    @property
    def index(self) -> Var:
        return self.body.params[0]

    @property
    def carried(self) -> list[Var]:
        return self.body.params[1:]

    @property
    def proceed(self) -> Operand:
        return self.body.results[0]

    @property
    def updated(self) -> list[Operand]:
        return self.body.results[1:]

    @property
    def stops_early(self) -> bool:
        return self.proceed != TRUE

    @property
    def can_raise(self) -> bool:
        return not (self.derivative or isinstance(self.args[2], Const))


@dataclass(eq=False)
class Define(Op):
    """``-> function``: a local function, whose block runs at each ``Invoke`` of the result.

    The block may use outer variables, and the result too, which makes it recursive. Analyses treat
    it much as a loop: each parameter joins the arguments of all the calls.
    """

    name: str
    total = True

    @property
    def body(self) -> Block:
        return self.blocks[0]


class Invoke(Op):
    """``function, arguments... -> results`` of the function's block."""

    @property
    def callee(self) -> Define:
        callee = producer(self.args[0])
        assert isinstance(callee, Define)
        return callee

    @property
    def arguments(self) -> list[Operand]:
        return self.args[1:]


class Raise(Op):
    """``exception ->``. What follows it in the block is never reached."""

    @property
    def has_effect(self) -> bool:
        return True


class Scoping(Call):
    """One end of a stretch of a block that runs inside a context manager."""

    @property
    def has_effect(self) -> bool:
        return True


class Enter(Scoping):
    """``->``: ``with`` the result of the call, up to the matching ``Exit`` or the block's end."""


class Exit(Scoping):
    """``->``."""


@dataclass(eq=False)
class Differentiate(Op):
    """A derivative taken inside the program. Transforms expand it, so no target sees it.

    The block's parameters are the variables, and its first ``outputs`` results are differentiated.
    Forward: ``values..., tangents... -> block results..., tangents of the outputs...``.
    Reverse: ``values..., cotangents of the outputs... -> block results..., gradients...``.
    Directions: as forward, with a last axis on every tangent, whose extent is one more operand.
    """

    mode: Literal["forward", "reverse", "directions"]
    outputs: int


# The boundary with Python objects


@dataclass(eq=False)
class Fetch(Op):
    """``object -> object.step`` or ``object[step]``, whose type a guard has checked."""

    step: Any
    attribute: bool
    total = True


@dataclass(eq=False)
class Pack(Op):
    """``operands... -> object``: the template, filled."""

    template: Template
    total = True


MAKES_CONSTANTS = Allocate, Detach, ConstantCall


def flows(op: Op) -> Iterator[tuple[Operand, Var]]:
    """Each ``(source, destination)`` along which control flow hands a value on unchanged."""
    if isinstance(op, If):
        for block in op.blocks:
            yield from zip(block.results, op.results, strict=True)
    elif isinstance(op, Loop):
        for sources in op.initial, op.updated:
            yield from zip(sources, op.carried, strict=True)
            yield from zip(sources, op.results, strict=True)
    elif isinstance(op, Invoke):  # While a function is being typed, its block has neither end.
        yield from zip(op.arguments, op.callee.body.params, strict=False)
        yield from zip(op.callee.body.results, op.results, strict=False)


def is_control(op: Op) -> bool:
    """Whether its results come out of a block, and so may be old values under new names."""
    return bool(op.blocks) or isinstance(op, Invoke)
