"""Lists inside kernels. Numba's own are slow, so a list goes in flat buffers of floats if it can.

Each row takes a fixed number of floats in one buffer. The elements of its arrays go in a second,
and the row holds their extents and their offset. So a row ``(x, v)`` of a float and a vector is
stored as ``x, len(v), offset``, and the length is left out if it is the same in every row. When a
buffer is full a guard fails, and ``launch`` enlarges it and runs the kernel again.
"""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import compress

import numpy as np

from adcompiler.analysis.aliases import Aliases
from adcompiler.ir import ops
from adcompiler.ir.builder import columns_of
from adcompiler.ir.nodes import ZERO, Const, Function, Op, Operand, Var, producer, variables
from adcompiler.ir.types import INT, Array, Scalar, Shape, Type, dtype_of, has_kind, rank_of
from adcompiler.optimize.fusion.affine import Affine
from adcompiler.optimize.fusion.expansion import Expansion, Meaning
from adcompiler.optimize.fusion.nodes import Carve, Fill, NoKernelError
from adcompiler.optimize.fusion.overlap import root_of
from adcompiler.optimize.fusion.views import Numbers, View
from adcompiler.targets.native import memory, routines

BUFFER = Array(np.dtype(np.float64), 1, True)
_FLOAT = Scalar(BUFFER.dtype)
COUNTS = Array(INT.dtype, 1, True)
LIST_OPS = (ops.NewList, ops.CopyList, ops.Length, ops.GetRow, ops.SetRow, ops.Append, ops.Pop)

Field = tuple[int, int]  # a column, and which of its extents or complex parts if it has any
Form = tuple[Type, Numbers]  # of an array
_PLACE = -1, 0  # where the row's arrays start


def _floats(type_: Type) -> int:
    """How many floats of a buffer one number takes."""
    return 2 if has_kind(type_, "c") else 1


def fits_buffer(array: Array) -> bool:
    return array.dtype in (np.float64, np.complex128) and array.rank > 0


@dataclass(frozen=True)
class Buffer:
    """Flat memory, of which ``counts[slot]`` floats are in use."""

    memory: Var
    counts: Var
    slot: int


@dataclass
class _Tape:
    """A list in flat form. Each row has the same number of floats in ``numbers``.

    For an array those are its extents, and its ``elements`` stay where they are even if it is
    popped. The columns that must keep their identity go in ``rest``, an ordinary list.
    """

    numbers: Buffer
    elements: Buffer | None
    flat: Sequence[bool]
    rest: Var | None = None
    is_finished_first: bool = False  # One place appends, and is done before anything reads.
    steady: dict[Field, Affine] = field(default_factory=dict)  # alike in every row

    def fields(self, columns: Sequence[Type]) -> list[Field]:
        """The numbers that are stored for each row, of which there is at least one."""
        kept = [(k, type_) for k, type_ in enumerate(columns) if self.flat[k]]
        found = [
            (k, part) for k, type_ in kept for part in range(getattr(type_, "rank", _floats(type_)))
        ]
        found = [field for field in found if field not in self.steady]
        has_arrays = any(isinstance(type_, Array) for _, type_ in kept)
        return [*found, _PLACE] if has_arrays or not found else found


class Usage:
    """How a function uses its lists."""

    def __init__(self, function: Function, aliases: Aliases) -> None:
        self.aliases = aliases
        self.users: dict[Var, list[Op | None]] = defaultdict(list)  # None where it is handed on
        self._updates: dict[Operand, Operand] = {}
        for block in function.body.all_blocks():
            for var in variables(block.results):
                self.users[var].append(None)
            for op in block.ops:
                for place, arg in enumerate(op.args):
                    if isinstance(arg, Var):
                        self.users[arg].append(op if place == 0 else None)
                if isinstance(op, ops.Loop):
                    self._updates.update(zip(op.carried, op.updated, strict=True))

    def is_value(self, push: Op, column: int) -> bool:
        """Whether a copy is as good as what is appended, and costs no more than computing it."""
        type_, value, aliases = (
            columns_of(push.args[0])[column],
            push.args[1 + column],
            self.aliases,
        )
        if not isinstance(type_, Array):
            return isinstance(type_, (Scalar, Shape))
        if not fits_buffer(type_) or aliases.may_be_overwritten(value, push):
            return False
        return self._is_new(self._updates.get(root_of(value), value), push)

    def _is_new(self, array: Operand, push: Op) -> bool:
        """Whether it is computed as often as ``push`` runs."""
        maker = producer(array := root_of(array))
        if isinstance(maker, ops.If):
            return all(self._is_new(old, push) for old, new in ops.flows(maker) if new is array)
        if maker is None or maker.blocks or isinstance(maker, LIST_OPS):
            return False
        return self.aliases.loops[maker] == self.aliases.loops[push]


class Lists:
    """``buffers`` are those that the kernel needs from its caller; the first is for scratch."""

    def __init__(self, kernel: Expansion) -> None:
        self.kernel, self.usage = kernel, Usage(kernel.source, kernel.aliases)
        self.counts = Var(COUNTS, "used")
        self.buffers: dict[object, Buffer] = {}
        self.tapes: dict[Operand, _Tape] = {}
        self.buffer(None, "scratch")

    def buffer(self, owner: object, name: str) -> Buffer:
        new = Buffer(Var(BUFFER, name), self.counts, len(self.buffers))
        return self.buffers.setdefault(owner, new)

    def share(self, rows: Var) -> list[Var]:
        """Take ``rows`` to be one of Python's ``Tape`` objects; gives the parameters for that."""
        counts = Var(COUNTS, f"{rows.name or 'tape'}_used")
        numbers, elements = Var(BUFFER, rows.name or "tape"), Var(BUFFER, "saved")
        buffers = Buffer(numbers, counts, 0), Buffer(elements, counts, 1)
        self.tapes[rows] = _Tape(*buffers, [True] * len(columns_of(rows)))
        return [counts, numbers, elements]

    def expand(self, op: Op) -> Meaning | None:
        kernel = self.kernel
        if isinstance(op, ops.NewList):
            self._create(op)
        elif (tape := self.tapes.get(op.args[0])) is None:
            self._on_list(op)
        elif isinstance(op, ops.Append):
            self._append(tape, columns_of(op.args[0]), op.args[1:])
        elif isinstance(op, ops.Length):
            return kernel.number(self._length(tape, op))
        elif isinstance(op, ops.Pop):
            width = len(tape.fields(columns_of(op.args[0])))
            start = self._move(memory.pop, tape.numbers, Affine(width))
            if op.can_raise:
                kernel.guard(kernel.compare(operator.ge, start))
            self._read(tape, op, start, kernel.pop(tape.rest) if tape.rest else [])
        else:
            row = kernel.integer(op.args[1])
            if op.can_raise or not kernel.proves(row):
                row = kernel.position(row, self._length(tape, op), op.can_raise)
            start = row * len(tape.fields(columns_of(op.args[0])))
            if isinstance(op, ops.SetRow):
                self._write(tape, columns_of(op.args[0]), op.args[2:], start)
            else:
                others = kernel.get_row(tape.rest, kernel.number(row)) if tape.rest else []
                self._read(tape, op, start, others)
        return None

    def _on_list(self, op: Op) -> None:
        kernel, columns = self.kernel, columns_of(op.args[0])
        args = [kernel.operand(op.args[0])]
        if isinstance(op, (ops.GetRow, ops.SetRow, ops.Pop)):
            index = Affine(-1) if isinstance(op, ops.Pop) else kernel.integer(op.args[1])
            length = kernel.natural(kernel.form(kernel.length(args[0])))
            position = kernel.position(index, length, op.can_raise)
            args += [] if isinstance(op, ops.Pop) else [kernel.number(position)]
        kernel.keep(op, [*args, *map(kernel.operand, op.args[len(args) :], columns)])

    def _create(self, op: ops.NewList) -> None:
        kernel, columns, users = self.kernel, columns_of(op.result), self.usage.users[op.result]
        aliases, pushes = kernel.aliases, [user for user in users if isinstance(user, ops.Append)]
        reads = [user for user in users if isinstance(user, (ops.Pop, ops.GetRow, ops.Length))]
        is_tape = op.derivative and not (op.args or aliases.loops[op])
        is_tape = is_tape and len(pushes) == 1 == len(users) - len(reads)
        if is_tape:
            filled = aliases.end[(*aliases.loops[pushes[0]], pushes[0])[0]]
            is_tape = bool(aliases.loops[pushes[0]]) and all(
                filled < aliases.start[x] for x in reads
            )
        flat = [
            self.usage.is_value(pushes[0], k) if is_tape else isinstance(type_, Scalar)
            for k, type_ in enumerate(columns)
        ]
        is_private = all(isinstance(user, LIST_OPS[2:]) for user in users)
        if not (is_private and (is_tape or all(flat))):
            if not (op.args or aliases.is_written(op.result)):
                raise NoKernelError("Numba cannot type a list that stays empty")
            has_arrays = any(isinstance(type_, Array) for type_ in columns)
            if has_arrays and not (op.args or pushes) and aliases.is_listed(op.result):
                raise NoKernelError(
                    "Numba cannot type a list of arrays filled through another list"
                )
            kernel.keep(op, list(map(kernel.operand, op.args, columns * len(op.args))))
            return
        others = [type_ for type_, is_flat in zip(columns, flat, strict=True) if not is_flat]
        tape = self.tapes[op.result] = _Tape(self.buffer(op, op.result.name or "tape"), None, flat)
        tape.rest, tape.is_finished_first = kernel.new_list(others) if others else None, is_tape
        if aliases.loops[op]:
            kernel.store(self.counts, (Const(tape.numbers.slot),), ZERO)
        for start in range(0, len(op.args), len(columns)):
            self._append(tape, columns, op.args[start : start + len(columns)])

    # Flat tapes

    def _length(self, tape: _Tape, op: Op) -> Affine:
        kernel, width = self.kernel, len(tape.fields(columns_of(op.args[0])))
        used = kernel.form(kernel.index(tape.numbers.counts, (Const(tape.numbers.slot),)))
        return kernel.natural(kernel.apply(operator.floordiv, used, Affine(width)))

    def _move(self, routine: routines.Routine, buffer: Buffer, size: Affine) -> Affine:
        kernel = self.kernel
        move = Fill([buffer.counts, Const(buffer.slot), kernel.number(size)], routine)
        return kernel.natural(kernel.form(kernel.value(move, INT)))

    def _claim(self, buffer: Buffer, size: Affine) -> Affine:
        kernel = self.kernel
        start = self._move(memory.push, buffer, size)
        capacity = kernel.early(lambda: kernel.length(buffer.memory), key=buffer)
        kernel.guard(kernel.compare(operator.le, start + size - Affine.atom(capacity)))
        return start

    def _elements(self, tape: _Tape) -> Buffer:
        return tape.elements or self.buffer("elements", "saved")

    def _carve(self, tape: _Tape, start: Affine, forms: Sequence[Form]) -> Iterator[View]:
        """Arrays that lie one after another."""
        kernel, offset = self.kernel, Affine()
        for type_, shape in forms:
            if len(offset.terms) > 1:  # A name keeps the sum short, and out of the loop.
                offset = kernel.form(
                    kernel.early(lambda x: kernel.bind(x, "offset"), offset, key=0)
                )
            args = [self._elements(tape).memory, kernel.number(start + offset), kernel.shape(shape)]
            carved = kernel.value(Carve(args), Array(dtype_of(type_), len(shape), True))
            yield kernel.whole(carved, shape)
            offset += kernel.product(shape) * _floats(type_)

    def _append(self, tape: _Tape, columns: Sequence[Type], row: Sequence[Operand]) -> None:
        kernel = self.kernel
        tape.steady.clear()
        for k, old in enumerate(row) if tape.is_finished_first else ():
            is_integer = columns[k] == INT
            for part, number in enumerate(
                [kernel.integer(old)] if is_integer else kernel.shape_from(old)
            ):
                if kernel.level(number) == 0:
                    tape.steady[k, part] = kernel.normal(number)
        self._write(
            tape, columns, row, self._claim(tape.numbers, Affine(len(tape.fields(columns))))
        )
        if tape.rest is not None:
            kept = [k for k in range(len(row)) if not tape.flat[k]]
            kernel.append(tape.rest, [kernel.operand(row[k], columns[k]) for k in kept])

    def _write(
        self, tape: _Tape, columns: Sequence[Type], row: Sequence[Operand], start: Affine
    ) -> None:
        kernel, place = self.kernel, Affine()
        if arrays := [kernel.view_of(x) for x in compress(row, tape.flat) if rank_of(x.type)]:
            forms = [(array.base.type, array.shape) for array in arrays]
            sizes = (kernel.product(shape) * _floats(type_) for type_, shape in forms)
            place = self._claim(self._elements(tape), sum(sizes, Affine()))
            for copy, array in zip(self._carve(tape, place, forms), arrays, strict=True):
                kernel.assign(copy, array)
        for offset, (k, part) in enumerate(tape.fields(columns)):
            if (k, part) == _PLACE:
                value = kernel.number(place)
            elif not isinstance(columns[k], Scalar):
                value = kernel.number(kernel.shape_from(row[k])[part])
            else:
                value = kernel.operand(row[k], columns[k])
                if has_kind(value.type, "c"):
                    value = kernel.exact((np.real, np.imag)[part], value, type_=_FLOAT)
                elif has_kind(value.type, "iu"):  # A float holds only smaller integers exactly.
                    magnitude = kernel.exact(abs, kernel.cast(value, INT.dtype))
                    kernel.guard(kernel.test(operator.lt, magnitude, Const(2**53)))
            kernel.write(View(tape.numbers.memory, ()), [start + offset], value)

    def _read(self, tape: _Tape, op: Op, start: Affine, others: Sequence[Var]) -> None:
        kernel, remaining = self.kernel, iter(others)
        fields = tape.fields(columns_of(op.args[0]))

        def number(field: Field, type_: Scalar = INT) -> Operand:
            if field in tape.steady:
                return kernel.number(tape.steady[field])
            value = kernel.read(View(tape.numbers.memory, ()), [start + fields.index(field)])
            if value.type == type_:
                return value
            return kernel.exact(type_.dtype.type, value, type_=type_)

        arrays: dict[Var, Numbers] = {}
        for k, old in enumerate(op.results):
            parts = [(k, part) for part in range(getattr(old.type, "rank", 0))]
            if not tape.flat[k]:
                is_known = all(part in tape.steady for part in parts)
                kernel.adopt(
                    old,
                    next(remaining),
                    [*map(tape.steady.__getitem__, parts)] if is_known else None,
                )
            elif isinstance(old.type, Scalar) and has_kind(old.type, "c"):
                real, imag = (number((k, part), _FLOAT) for part in (0, 1))
                kernel.define(old, kernel.exact(complex, real, imag, type_=old.type))
            elif isinstance(old.type, Scalar):
                kernel.define(old, number((k, 0), old.type))
            elif isinstance(old.type, Shape):
                kernel.define(old, tuple(kernel.form(number(part)) for part in parts))
            else:
                arrays[old] = [kernel.natural(kernel.form(number(part))) for part in parts]
        if arrays:
            forms = [(old.type, shape) for old, shape in arrays.items()]
            views = self._carve(tape, kernel.form(number(_PLACE)), forms)
            for old, view in zip(arrays, views, strict=True):
                kernel.define(old, view)
