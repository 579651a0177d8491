"""Notice writes to objects, and run code on copies whose changes can be written back."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from operator import is_not
from typing import Any

import numpy as np

from adcompiler.objects import structures
from adcompiler.objects.copying import map_data, renewed, substitute
from adcompiler.objects.memory import Array
from adcompiler.objects.parts import is_mutable, parts_of
from adcompiler.objects.structures import Twins
from adcompiler_rules.arrays import have_same_bits, is_device, is_plain_array, module_of


class Watch:
    """Notices a write to one of some arrays or mutable objects. Their parts are not watched.

    Arrays are compared bit for bit, so a NaN equals itself. Parts are compared by identity.
    """

    def __init__(self, values: Iterable[Any] = ()) -> None:
        self.arrays: list[tuple[Array, Any]] = []  # Each with its bytes, or else a copy.
        self._containers: list[tuple[Any, list[Any]]] = []
        self.add(values)

    def add(self, values: Iterable[Any]) -> None:
        for x in values:
            if is_plain_array(x):
                needs_copy = is_device(x) or x.dtype.hasobject
                self.arrays.append((x, x.copy() if needs_copy else x.tobytes()))
            elif is_mutable(x):
                self._containers.append((x, parts_of(x)))

    def changed(self) -> list[Any]:
        found = [array for array, before in self.arrays if _differs(array, before)]
        return found + [x for x, before in self._containers if not holds(x, before)]

    def changed_arrays(self) -> Iterator[tuple[Array, Array]]:
        """Each with its earlier contents."""
        for array, before in self.arrays:
            if _differs(array, before):
                if type(before) is bytes:
                    before = np.frombuffer(before, array.dtype).reshape(array.shape)
                yield array, before


def _differs(array: Array, before: Any) -> bool:
    return array.tobytes() != before if type(before) is bytes else not have_same_bits(array, before)


def holds(container: object, parts: list[Any]) -> bool:
    now = parts_of(container)
    return len(now) == len(parts) and not any(map(is_not, now, parts))


class Snapshot:
    """``copies`` of some arguments, and what a call then changed in them.

    The objects that are ``shared`` are not copied.
    """

    def __init__(
        self, arguments: list[Any], copy: Callable[[Any], Any] = renewed, shared: Sequence[Any] = ()
    ) -> None:
        self._copy_of = copy
        self._leaves: list[tuple[Any, Any]] = []
        self._containers: list[tuple[Any, Any]] = []
        self.copies = []
        for argument in arguments:  # Each apart: an object passed twice has two cotangents.
            twins: Twins = {id(x): (x, x) for x in shared}
            self.copies.append(map_data(argument, self._copy, twins))
            self._containers += [(old, new) for old, new in twins.values() if old is not new]

    def _copy(self, leaf: Any) -> Any:
        copy = self._copy_of(leaf)
        self._leaves.append((leaf, copy))
        return copy

    def changes(self) -> list[tuple[Any, Callable[[], None]]]:
        """What each change overwrites, and a function that makes it in the original."""
        found: list[tuple[Any, Callable[[], None]]] = [
            (old, partial(module_of(old).copyto, old, new))
            for old, new in self._leaves
            if is_plain_array(old) and not have_same_bits(old, new)
        ]
        if self._containers:
            originals = {id(new): old for old, new in self._leaves + self._containers}
            restored = partial(substitute, replace=lambda part: originals.get(id(part), part))
            for old, new in self._containers:
                before = structures.children(old)
                after = {k: restored(x) for k, x in structures.children(new).items()}
                lost = [x for k, x in before.items() if k not in after or not _same(x, after[k])]
                if lost or len(after) != len(before):
                    found.append((lost, partial(structures.replace, old, after)))
        return found


def _same(old: Any, new: Any) -> bool:
    if isinstance(old, tuple) and isinstance(new, tuple):
        return len(old) == len(new) and all(map(_same, old, new))
    return old is new
