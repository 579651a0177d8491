"""The skeleton of typed IR: values, operations, blocks and functions.

The form is structured SSA. A variable is defined once, by an operation or as a parameter of a
block, and is visible from there to the end of that block, nested blocks included. There are no
jumps and no phi nodes: an ``If`` or a ``Loop`` holds blocks, and has their results as its own. So
``for i in range(n): s = s * x`` is, in short,

    s2 = Loop(0, n, 1, s0)    # start, stop, step, and the first value of each carried variable
      block(i, s1):
        t = Map<mul>(s1, x)
        give True, t          # whether to go on, and the next value of each

Arrays and lists are references: a variable always names the same memory, whose contents operations
may change.
"""

from __future__ import annotations

import copy
import itertools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar

from adcompiler.errors import Origin
from adcompiler.ir.templates import HOLE, Template, leaves, map_leaves
from adcompiler.ir.types import Type, type_of


class Hint(str):
    """A name for a temporary, which is shown only if it cannot be nested in an expression."""


@dataclass(eq=False, slots=True)
class Var:
    """A variable. ``name`` is the one a reader should see; a temporary has none, or a ``Hint``."""

    type: Type
    name: str | None = None
    op: Op | None = field(default=None, repr=False)  # None for the parameters of a block
    serial: int = field(default_factory=itertools.count().__next__, repr=False)  # The order made.

    @property
    def is_temporary(self) -> bool:
        return self.name is None or isinstance(self.name, Hint)


class Const:
    """An immutable Python value. Two are equal only if type and sign of zero agree too."""

    __slots__ = ("_key", "type", "value")

    def __init__(self, value: Any) -> None:
        self.value, self.type = value, type_of(value)
        literal = value is None or isinstance(value, (int, float, complex, str))
        literal = literal or (not isinstance(value, type) and hasattr(value, "dtype"))
        self._key = (type(value), repr(value) if literal else id(value))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Const) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    def __repr__(self) -> str:
        return f"Const({self.value!r})"


@dataclass(frozen=True, slots=True)
class Undef:
    """A value that the program never uses, such as the result of a function yet to return.

    Derivative code may still do arithmetic on it or ask for its shape, so targets give it a real
    value of its type: zero, an array with no elements, an empty list, or ``None``.
    """

    type: Type


Operand = Var | Const | Undef
NONE, TRUE, FALSE, ZERO, ONE = map(Const, (None, True, False, 0, 1))


@dataclass(eq=False)
class Op:
    """An operation. Every operand is in ``args``; other fields hold only static structure.

    ``derivative`` marks arithmetic that a transform added. It follows IEEE and must never raise or
    warn, so it may be dropped, moved and reassociated. The user's own operations keep Python's and
    NumPy's behaviour, exceptions included.
    """

    args: list[Operand]
    results: list[Var] = field(default_factory=list, kw_only=True)
    blocks: list[Block] = field(default_factory=list, kw_only=True)
    origin: Origin | None = field(default=None, kw_only=True, repr=False)
    derivative: bool = field(default=False, kw_only=True)

    writes: ClassVar[bool] = False  # changes the memory that args[0] names
    total: ClassVar[bool] = False  # cannot raise, whatever its operands hold

    @property
    def result(self) -> Var:
        (result,) = self.results
        return result

    @property
    def has_effect(self) -> bool:
        """Whether it acts on the world outside typed memory: output, a raise, an attribute."""
        return False

    @property
    def can_raise(self) -> bool:
        return not (self.derivative or self.total)


@dataclass(eq=False)
class Block:
    params: list[Var] = field(default_factory=list)
    ops: list[Op] = field(default_factory=list)
    results: list[Operand] = field(default_factory=list)

    def walk(self) -> Iterator[Op]:
        """Every operation, in program order, each before those nested in it."""
        for op in self.ops:
            yield op
            for block in op.blocks:
                yield from block.walk()

    def all_blocks(self) -> Iterator[Block]:
        yield self
        for op in self.walk():
            yield from op.blocks

    def definitions(self) -> Iterator[Var]:
        """The variables defined directly in this block."""
        yield from self.params
        for op in self.ops:
            yield from op.results

    def uses(self) -> Iterator[Var]:
        """Every use of a variable, nested blocks included."""
        for block in self.all_blocks():
            yield from [x for op in block.ops for x in op.args if isinstance(x, Var)]
            yield from variables(block.results)

    def free_variables(self) -> list[Var]:
        """The variables used here but defined elsewhere, each once."""
        inside = {var for block in self.all_blocks() for var in block.definitions()}
        return [var for var in dict.fromkeys(self.uses()) if var not in inside]

    def substitute(self, mapping: Mapping[Var, Operand]) -> None:
        """Replace uses of variables, nested blocks included."""
        for block in self.all_blocks():
            for op in block.ops:
                op.args = substituted(op.args, mapping)
            block.results = substituted(block.results, mapping)

    def clone(self, mapping: dict[Var, Operand]) -> Block:
        """A copy with new variables. ``mapping`` replaces free ones, and gains the new ones."""
        params = [Var(param.type, param.name) for param in self.params]
        mapping.update(zip(self.params, params, strict=True))
        ops = [clone_op(op, mapping) for op in self.ops]
        return Block(params, ops, substituted(self.results, mapping))


@dataclass(eq=False)
class Function:
    """A block with no free variables.

    The arrays in its parameters share no memory that is written, except within each group of
    positions in ``overlaps``. If it is part of another function, ``extents`` holds the symbolic
    shapes that its first parameters have there.
    """

    name: str
    body: Block
    overlaps: tuple[tuple[int, ...], ...] = ()
    extents: tuple[Any, ...] = ()

    def clone(self, name: str | None = None) -> Function:
        return Function(name or self.name, self.body.clone({}), self.overlaps, self.extents)


_static_names: dict[type, list[str]] = {}


def variables(operands: Iterable[Operand]) -> Iterator[Var]:
    return iter([operand for operand in operands if isinstance(operand, Var)])


def producer(operand: Operand) -> Op | None:
    return operand.op if isinstance(operand, Var) else None


def is_constant(operand: Operand, number: float) -> bool:
    """Whether it is a constant equal to ``number``, of any numeric type."""
    return isinstance(operand, Const) and bool(operand.value == number)


def static_fields(op: Op) -> list[Any]:
    """The values of the fields that its class adds to those of ``Op``."""
    if (kind := type(op)) not in _static_names:
        _static_names[kind] = [x.name for x in fields(op)[len(fields(Op)) :]]
    return [getattr(op, name) for name in _static_names[kind]]


def with_holes(parts: tuple[Any, ...]) -> tuple[list[Operand], tuple[Template, ...]]:
    """The operands among nested arguments, and the template that has a hole for each."""
    operands = [x for x in leaves(parts) if isinstance(x, Operand)]
    return operands, map_leaves(parts, lambda x: HOLE if isinstance(x, Operand) else x)


def substituted(operands: Iterable[Operand], mapping: Mapping[Var, Operand]) -> list[Operand]:
    return [mapping.get(x, x) if isinstance(x, Var) else x for x in operands]


def clone_op(op: Op, mapping: dict[Var, Operand], blocks: list[Block] | None = None) -> Op:
    """A copy with new results, which ``mapping`` gains. Its blocks are ``blocks``, or clones."""
    twin = copy.copy(op)
    twin.args = substituted(op.args, mapping)
    twin.results = [Var(result.type, result.name, twin) for result in op.results]
    mapping.update(zip(op.results, twin.results, strict=True))  # A function's block may use them.
    twin.blocks = blocks or [block.clone(mapping) for block in op.blocks]
    return twin
