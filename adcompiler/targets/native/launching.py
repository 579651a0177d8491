"""The Python side of a kernel. Each definition is copied into the modules that need it."""

from __future__ import annotations

import math
import threading
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from adcompiler_rules.floating_errors import floating_errors

workspace = threading.local()


def launch(
    kernel: Any,
    args: tuple[Any, ...],
    written: tuple[int, ...] = (),
    fragile: tuple[int, ...] = (),
    tapes: tuple[Any, ...] = (),
    edited: tuple[int, ...] = (),
    buffers: int = 0,
) -> Any:
    """The results of a kernel, or None, with the arguments as they were, if NumPy must take over.

    The kernel writes the arguments at the positions ``written``, and may give up after writing the
    ``fragile`` ones. After the arguments it takes the memory of each tape, and then its own: the
    counts for its ``buffers``, one buffer for scratch, and the rest for its own tapes. It may
    replace rows of the ``edited`` tapes.
    """
    # Whatever runs this text may supply variants, such as one that gives up where NumPy warns.
    variants = globals().get("__variants__", {}).get(kernel.__name__)
    if (errors := floating_errors()) == "handled" or (errors == "heard" and variants is None):
        return None
    if variants is not None and (variant := variants(args, errors == "heard")) is not None:
        kernel, written, fragile, buffers = variant
    if hasattr(kernel, "is_rejected") or not can_take(args, written):
        return None
    saved = [(args[k], args[k].copy()) for k in fragile] if fragile else []
    memories = []
    for tape in tapes:
        if not tape.pack():
            return None
        saved.append((tape.memory[0], tape.memory[0].copy()))
        memories.append(tape.memory)
    if tapes:
        rows = [(memories[k], memories[k][1][: memories[k][0][0]].copy()) for k in edited]
        last_counts = vars(workspace).setdefault(f"{kernel.__name__} counts", [])
        for memory, counts in zip(memories, last_counts, strict=False):
            reserve(memory, counts)
    own: Any = []
    if buffers:
        # Page faults cost more than arithmetic, so each thread keeps its memory for the next call.
        own = vars(workspace).pop(kernel.__name__, None)
        own = own or [np.zeros(buffers, np.int64), *[np.empty(0)] * buffers]
    while True:
        if buffers:
            own[0].fill(0)
        given = *args, *sum(memories, []), *own
        try:
            is_compiled = hasattr(kernel, "py_func")
            results = kernel(*given) if is_compiled else interpret(kernel, given, written)
        except Exception as error:
            if has_run(kernel, given):
                raise first_cause(error) from None
            reject(kernel, error)
            return None
        if buffers and own[0][0] > len(own[1]):
            own[1] = extended(own[1][:0], own[0][0])
        if results is not None:
            break
        del given
        has_grown = [enlarge(memory, memory is own) for memory in (*memories, own)]
        for array, contents in saved:
            array[...] = contents
        for memory, contents in rows if tapes else ():
            memory[1][: len(contents)] = contents
        if not any(has_grown):
            break
    if tapes:
        last_counts[:] = [memory[0].tolist() for memory in memories]
    # A thread keeps at most 1 GiB for a kernel between calls.
    if buffers and sum(map(len, own)) <= 2**27:
        vars(workspace)[kernel.__name__] = own
    return results


def has_run(kernel: Any, args: tuple[Any, ...]) -> bool:
    """Whether a call that raised got as far as the kernel's code, as an interrupt does."""
    if not hasattr(kernel, "py_func"):
        return True
    return tuple(map(kernel.typeof_pyval, args)) in kernel.overloads


def first_cause(error: BaseException) -> BaseException:
    """An interrupt that arrives as Numba hands over the results comes wrapped in SystemErrors."""
    while type(error) is SystemError and (cause := error.__cause__):
        error.__cause__ = None  # or the chain would become a circle
        error = cause
    return error


def reject(kernel: Any, error: Exception) -> None:
    """Numba and LLVM raise all kinds of errors, and would take as long to fail on each call."""
    kernel.is_rejected = True
    warnings.warn(f"Numba rejected a kernel, so it runs on NumPy: {error}", stacklevel=3)


def interpret(kernel: Callable[..., Any], args: tuple[Any, ...], written: tuple[int, ...]) -> Any:
    """Run a kernel with the JIT off. Python raises where native code goes on to the next guard."""
    saved = [(args[k], args[k].copy()) for k in written]
    try:
        with np.errstate(all="ignore"):
            return kernel(*args)
    except (ArithmeticError, ValueError):
        for array, contents in saved:
            array[...] = contents
        return None


def can_take(args: tuple[Any, ...], written: tuple[int, ...]) -> bool:
    """Whether the integers fit a machine word, and what is to be written can be."""
    for arg in args:
        if type(arg) is int and arg.bit_length() > 62:
            return False
    return not written or all(args[k].flags.writeable for k in written)


def enlarge(memory: list[Any], is_own: bool) -> bool:
    """Make room in each buffer whose count has outrun it, and tell whether there was one."""
    full = [k for k in range(1, len(memory)) if memory[0][k - 1] > len(memory[k])]
    for k in full:
        if is_own:  # It starts empty, and the new buffer can take over the pages of the old.
            memory[k] = np.empty(0)
        # A large one only doubles, lest it leap past the size that is kept between calls.
        count = memory[0][k - 1]
        memory[k] = extended(memory[k], max(count * (4 if count < 2**23 else 2), 2**16))
    return bool(full)


def reserve(memory: list[Any], counts: list[int]) -> None:
    """Make the room that the last call needed, so that the kernel seldom has to start again."""
    for k, count in enumerate(counts, 1):
        if count > len(memory[k]):
            memory[k] = extended(memory[k], count + count // 4)


def extended(buffer: Any, size: int) -> Any:
    """It starts on a cache line, so that no vector of its arrays straddles two."""
    spare = np.empty(size + 7)
    larger = spare[-spare.ctypes.data % 64 // 8 :][:size]
    larger[: len(buffer)] = buffer
    return larger


class Tape:
    """A list that kernels can use too, for which it is packed into arrays of floats.

    A column is a scalar type, ``(tuple, rank)`` for shapes or ``(scalar type, rank)`` for arrays.
    Once Python has needed the rows back they stay unpacked, so that converting has a bounded cost.
    """

    def __init__(self, columns: tuple[Any, ...], rows: list[Any]) -> None:
        self.columns, self.unpacked, self.may_pack = columns, rows, True
        self.memory: list[Any] = []
        self.width = sum(x[1] if type(x) is tuple else 1 + issubclass(x, complex) for x in columns)
        self.has_arrays = any(type(kind) is tuple and kind[0] is not tuple for kind in columns)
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
            for kind, value in zip(self.columns, row if self.columns[1:] else [row], strict=True):
                if isinstance(value, np.ndarray):
                    parts.append(value.ravel().view(float))
                    value, count = value.shape, count + parts[-1].size
                elif kind in (complex, np.complex128):
                    value = value.real, value.imag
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
                real = next(numbers)
                row.append(
                    kind(complex(real, next(numbers)) if issubclass(kind, complex) else real)
                )
                continue
            value = tuple(int(next(numbers)) for _ in range(kind[1]))
            if kind[0] is not tuple:
                start, place = place, place + math.prod(value) * (1 + issubclass(kind[0], complex))
                value = elements[start:place].view(kind[0]).reshape(value)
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

    def __setitem__(self, index: int, row: Any) -> None:
        self.rows()[index] = row

    def __len__(self) -> int:
        return int(self.memory[0][0]) // self.width if self.memory else len(self.unpacked)


def as_tape(columns: tuple[Any, ...], rows: Any) -> Any:
    return rows if isinstance(rows, Tape) else Tape(columns, rows)


def rows_of(tape: Any) -> Any:
    return tape.rows()
