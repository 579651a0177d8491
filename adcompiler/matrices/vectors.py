"""The numbers of a structure, laid end to end as one axis of a matrix."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from adcompiler.errors import CompileError
from adcompiler.objects import structures
from adcompiler.objects.structures import Path
from adcompiler_rules.arrays import is_array, is_numpy, module_of


class TooLargeError(CompileError, MemoryError):
    """A matrix would not fit in memory."""


@cache
def memory_size() -> int:
    """In bytes."""
    try:
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    except (AttributeError, ValueError):
        return 2**40


def require_room(rows: int, columns: int, dtype: np.dtype[Any]) -> None:
    if (size := rows * columns * dtype.itemsize) > memory_size():
        raise TooLargeError(
            f"a dense matrix of {rows} by {columns} takes {size / 2**30:,.0f} GiB, which is more "
            "memory than there is",
            "pass sparse=True, or take products with the matrix by jvp, vjp or hvp",
        )


class Part(NamedTuple):
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    span: slice


class Vector:
    """Where each float leaf of a structure lies. It keeps none of the structure's numbers.

    If ``as_array``, a nest of lists and tuples that NumPy would take for an array has that
    ``shape``, and its integers have their places too.
    """

    def __init__(self, tree: Any, as_array: bool = False) -> None:
        self.shape = _shape_as_array(tree) if as_array else None
        self.parts: dict[Path, Part] = {}
        self.size, self.library = 0, np
        self._skeleton = structures.map_floats(tree, lambda *_: 0.0)
        for path, leaf in structures.walk(tree) if self.shape is None else _items(tree):
            is_float = structures.is_float_leaf(leaf)
            if not (is_float or self.shape is not None):
                continue
            shape, start = getattr(leaf, "shape", ()), self.size
            self.size += math.prod(shape)
            if is_float:
                self.parts[path] = Part(shape, np.result_type(leaf), slice(start, self.size))
                self.library = module_of(leaf) if is_numpy(self.library) else self.library
        self.dtype = np.result_type(*{part.dtype for part in self.parts.values()} or [float])

    def built(self, leaf: Callable[[Part], Any]) -> Any:
        """The structure, with something made for each part in place of its numbers."""
        return structures.map_floats(self._skeleton, lambda path, _: leaf(self.parts[path]))

    def unflattened(self, numbers: Any) -> Any:
        def leaf(part: Part) -> Any:
            values = numbers[part.span] if part.dtype.kind == "c" else numbers[part.span].real
            return values.reshape(part.shape).astype(part.dtype)

        return self.built(leaf)

    def found_in(self, twin: Any) -> Sequence[tuple[Part, Any]]:
        """Each part, with the leaf in its place in a structure like this one."""
        return [(part, structures.leaf_at(twin, path)) for path, part in self.parts.items()]


def _items(tree: Any, path: Path = ()) -> list[tuple[Path, Any]]:
    if not isinstance(tree, (list, tuple)):
        return [(path, tree)]
    return [item for place, part in enumerate(tree) for item in _items(part, (*path, place))]


def _shape_as_array(tree: Any) -> tuple[int, ...] | None:
    if is_array(tree) or isinstance(tree, (int, float, complex, np.number)):
        return tuple(getattr(tree, "shape", ()))
    if not isinstance(tree, (list, tuple)):
        return None
    first, *others = {*map(_shape_as_array, tree)} or [()]
    return None if others or first is None else (len(tree), *first)
