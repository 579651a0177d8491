"""The Python side of a kernel. Each definition is copied into the modules that need it."""

from __future__ import annotations

import math
import threading
import warnings
from collections.abc import Callable
from typing import Any

import numba
import numpy as np

workspace = threading.local()


def launch(
    kernel: Callable[..., Any],
    args: tuple[Any, ...],
    written: tuple[int, ...] = (),
    fragile: tuple[int, ...] = (),
    tapes: tuple[Any, ...] = (),
    buffers: int = 0,
) -> Any:
    """The results of a kernel, or None, with the arguments as they were, if NumPy must take over.

    The kernel writes the arguments at the positions ``written``, and may give up after writing the
    ``fragile`` ones. After the arguments it takes the memory of each tape, and then its own: the
    counts for its ``buffers``, one buffer for scratch, and the rest for its own tapes.
    """
    if not {"raise", "call"}.isdisjoint(np.geterr().values()):
        return None
    if not can_take(args, written):
        return None
    saved = [(args[k], args[k].copy()) for k in fragile]
    memories = []
    for tape in tapes:
        if not tape.pack():
            return None
        saved.append((tape.memory[0], tape.memory[0].copy()))
        memories.append(tape.memory)
    if buffers:
        # Page faults cost more than arithmetic, so each thread keeps its memory for the next call.
        own = vars(workspace).pop(kernel.__name__, None)
        own = own or [np.zeros(buffers, np.int64), *[np.empty(0)] * buffers]
        memories.append(own)
    while True:
        if buffers:
            own[0].fill(0)
        try:
            results = kernel(*args, *sum(memories, []))
        except numba.core.errors.NumbaError as error:
            warnings.warn(f"Numba rejected a kernel, so it runs on NumPy: {error}", stacklevel=2)
            return None
        if buffers and own[0][0] > len(own[1]):
            own[1] = np.empty(own[0][0])
        if results is not None:
            break
        has_grown = [enlarge(memory) for memory in memories]
        for array, contents in saved:
            array[...] = contents
        if not any(has_grown):
            break
    if buffers and sum(map(len, own)) <= 2**27:
        vars(workspace)[kernel.__name__] = own
    return results


def can_take(args: tuple[Any, ...], written: tuple[int, ...]) -> bool:
    """Whether the integers fit a machine word, and what is to be written can be."""
    for arg in args:
        if type(arg) is int and arg.bit_length() > 62:
            return False
    return not written or all(args[k].flags.writeable for k in written)


def enlarge(memory: list[Any]) -> bool:
    """Make room in each buffer whose count has outrun it, and tell whether there was one."""
    full = [k for k in range(1, len(memory)) if memory[0][k - 1] > len(memory[k])]
    for k in full:
        old, memory[k] = memory[k], np.empty(max(4 * memory[0][k - 1], 2**16))
        memory[k][: len(old)] = old
    return bool(full)


class Tape:
    """A list that kernels can use too, for which it is packed into arrays of floats.

    A column is a scalar type, ``(tuple, rank)`` for shapes or ``(np.ndarray, rank)`` for arrays.
    Once Python has needed the rows back they stay unpacked, so that converting has a bounded cost.
    """

    def __init__(self, columns: tuple[Any, ...], rows: list[Any]) -> None:
        self.columns, self.unpacked, self.may_pack = columns, rows, True
        self.memory: list[Any] = []
        self.width = sum(kind[1] if type(kind) is tuple else 1 for kind in columns)
        self.has_arrays = any(type(kind) is tuple and kind[0] is np.ndarray for kind in columns)
        self.width += self.has_arrays or not self.width

    def pack(self) -> bool:
        """Fill ``memory`` with two counts, the numbers of each row, and the arrays' elements."""
        if self.memory or not self.may_pack:
            return bool(self.memory)
        self.may_pack = False
        numbers, parts, count = [], [np.empty(0)], 0
        for row in self.unpacked:
            stored: list[Any] = []
            place = count
            for value in row if len(self.columns) > 1 else [row]:
                if isinstance(value, np.ndarray):
                    parts.append(value.ravel())
                    value, count = value.shape, count + value.size
                elif isinstance(value, (int, np.integer)) and not -(2**53) < value < 2**53:
                    return False
                stored += value if type(value) is tuple else [value]
            numbers += [*stored, place][: self.width]
        used = np.array([len(numbers), count], np.int64)
        self.memory = [used, np.array(numbers, float), np.concatenate(parts)]
        return True

    def rows(self) -> list[Any]:
        if self.memory:
            (used, numbers, elements), self.memory = self.memory, []
            table = numbers[: used[0]].reshape(-1, self.width).tolist()
            self.unpacked = [self.row_from(stored, elements) for stored in table]
        return self.unpacked

    def row_from(self, stored: list[float], elements: Any) -> Any:
        row, numbers, place = [], iter(stored), int(stored[-1]) if self.has_arrays else 0
        for kind in self.columns:
            if type(kind) is not tuple:
                row.append(kind(next(numbers)))
                continue
            value = tuple(int(next(numbers)) for _ in range(kind[1]))
            if kind[0] is np.ndarray:
                start, place = place, place + math.prod(value)
                value = elements[start:place].reshape(value)
            row.append(value)
        return tuple(row) if len(row) > 1 else row[0]

    def copy(self) -> Tape:
        twin = type(self)(self.columns, [] if self.memory else self.unpacked.copy())
        if self.memory:
            used, numbers, elements = self.memory
            twin.memory = [used.copy(), numbers[: used[0]].copy(), elements[: used[1]]]
            twin.may_pack = False
        return twin

    def append(self, row: Any) -> None:
        self.rows().append(row)

    def pop(self) -> Any:
        return self.rows().pop()

    def __getitem__(self, index: int) -> Any:
        return self.rows()[index]

    def __len__(self) -> int:
        return int(self.memory[0][0]) // self.width if self.memory else len(self.unpacked)


def as_tape(columns: tuple[Any, ...], rows: Any) -> Any:
    return rows if isinstance(rows, Tape) else Tape(columns, rows)


def rows_of(tape: Any) -> Any:
    return tape.rows()
