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
    tapes: tuple[Any, ...] = (),
    buffers: int = 0,
) -> Any:
    """The results of a kernel, or None, with the arguments as they were, if NumPy must take over.

    The kernel writes the arguments at the positions ``written``. After them it takes the memory of
    each tape, and then its own: a count for each of its ``buffers``, one for scratch, and the rest.
    """
    if not {"raise", "call"}.isdisjoint(np.geterr().values()) or not can_take(args, written):
        return None
    saved = [(args[k], args[k].copy()) for k in written]
    memories = []
    for tape in tapes:
        if not tape.pack():
            return None
        saved.append((tape.memory[0], tape.memory[0].copy()))
        memories.append(tape.memory)
    own = vars(workspace).get(kernel) or [np.zeros(buffers, np.int64), *[np.empty(0)] * buffers]
    while True:
        own[0].fill(0)
        try:
            results = kernel(*args, *sum(memories, []), *(own if buffers else ()))  # noqa: RUF017
        except (ValueError, MemoryError):
            results = None
        except numba.core.errors.NumbaError as error:
            warnings.warn(f"Numba rejected a kernel, so it runs on NumPy: {error}", stacklevel=2)
            results = None
        # Page faults cost more than arithmetic, so the next call in this thread reuses the memory.
        if buffers and own[0][0] > len(own[1]):
            own[1] = np.empty(own[0][0])
            vars(workspace)[kernel] = own if sum(map(len, own)) <= 2**27 else None
        if results is not None:
            return results
        has_grown = [enlarge(memory) for memory in (own, *memories)]
        vars(workspace)[kernel] = own if sum(map(len, own)) <= 2**27 else None
        for array, contents in saved:
            array[...] = contents
        if not any(has_grown):
            return None


def can_take(args: tuple[Any, ...], written: tuple[int, ...]) -> bool:
    """Whether integers fit a machine word, and what is written is writable and stands alone."""
    for arg in args:
        if type(arg) is int and arg.bit_length() > 62:
            return False
    for k in written:
        others = [x for x in args[:k] + args[k + 1 :] if isinstance(x, np.ndarray)]
        if not args[k].flags.writeable or any(np.may_share_memory(args[k], x) for x in others):
            return False
    return True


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
        self.width = (
            sum(x[1] + (x[0] is np.ndarray) if type(x) is tuple else 1 for x in columns) or 1
        )

    def pack(self) -> bool:
        """Fill ``memory`` with two counts, the numbers of each row, and the arrays' elements."""
        if self.memory or not self.may_pack:
            return bool(self.memory)
        self.may_pack = False
        rows = self.unpacked if len(self.columns) > 1 else [(x,) for x in self.unpacked]
        fields, parts, count = [], [np.empty(0)], 0
        for kind, values in zip(self.columns, zip(*rows, strict=True), strict=False):
            if type(kind) is not tuple:
                if issubclass(kind, (int, np.integer)) and max(max(values), -min(values)) >= 2**53:
                    return False
                fields.append(values)
                continue
            if kind[0] is np.ndarray:
                starts = np.cumsum([count, *(array.size for array in values)])
                fields.append(starts[:-1])
                parts += [array.ravel() for array in values]
                values, count = tuple(array.shape for array in values), starts[-1]
            fields += zip(*values, strict=True)
        numbers = np.array(fields or [[0] * len(rows)], float).T.ravel()
        self.memory = [np.array([len(numbers), count], np.int64), numbers, np.concatenate(parts)]
        return True

    def rows(self) -> list[Any]:
        if self.memory:
            (used, numbers, elements), self.memory = self.memory, []
            fields, columns = iter(numbers[: used[0]].reshape(-1, self.width).T), []
            for kind in self.columns:
                if type(kind) is not tuple:
                    values = next(fields).astype(kind)
                    columns.append(
                        list(values) if issubclass(kind, np.generic) else values.tolist()
                    )
                    continue
                starts = next(fields).astype(int).tolist() if kind[0] is np.ndarray else None
                extents = [next(fields).astype(int).tolist() for _ in range(kind[1])]
                shapes = list(zip(*extents, strict=True)) or [()] * int(used[0] // self.width)
                if starts is not None:
                    pairs = zip(starts, shapes, strict=True)
                    shapes = [elements[at : at + math.prod(x)].reshape(x) for at, x in pairs]
                columns.append(shapes)
            self.unpacked = columns[0] if len(columns) == 1 else list(zip(*columns, strict=True))
        return self.unpacked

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
