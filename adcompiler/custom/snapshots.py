"""Private copies of arguments, which outlive later writes, and watches that notice a write."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Sequence
from functools import partial
from operator import is_not
from typing import Any

import numpy as np

from adcompiler.dynamic.core.reach import reachable
from adcompiler.objects import structures
from adcompiler.objects.structures import Path
from adcompiler_rules.arrays import have_same_bits, is_plain_array, module_of, new_number

_ATOMS = {int, bool, str, type(None)}

Twins = dict[int, tuple[Any, Any]]


def is_data(value: object) -> bool:
    return is_plain_array(value) or structures.is_float_leaf(value)


def float_leaves(value: object) -> list[tuple[Path, Any]]:
    """``structures.float_leaves``, quickly for the bare numbers that hot loops pass."""
    if structures.is_float_leaf(value):
        return [((), value)]
    return [] if type(value) in _ATOMS else structures.float_leaves(value)


def hidden_floats(value: object) -> list[tuple[Any, Any]]:
    """The floats that ``float_leaves`` does not find, each after the opaque part that holds it."""
    parts = (part for _, part in structures.walk(value) if type(part) not in _ATOMS)
    return [
        (part, x)
        for part in parts
        if not (structures.is_float_leaf(part) or structures.children(part))
        for x in reachable([part], through_globals=False)
        if structures.is_float_leaf(np.asarray(x) if issubclass(type(x), np.ndarray) else x)
    ]


def parts_in(roots: Iterable[Any], is_end: Callable[[Any], bool] | None = None) -> list[Any]:
    """The roots and each object in their structure, once. An end is left out, with its parts."""
    found: dict[int, Any] = {}
    pending = list(roots)
    while pending:
        part = pending.pop()
        if not (type(part) in _ATOMS or id(part) in found or (is_end and is_end(part))):
            found[id(part)] = part
            pending += () if is_data(part) else structures.children(part).values()
    return list(found.values())


def _holders(value: Any) -> set[int]:
    """The ids of the parts from which a float or an array can be reached."""
    parents: dict[int, list[int]] = defaultdict(list)
    parts = parts_in([value])
    for part in parts:
        for child in structures.children(part).values():
            parents[id(child)].append(id(part))
    found: set[int] = set()
    pending = [id(part) for part in parts if is_data(part)]
    while pending:
        if (key := pending.pop()) not in found:
            found.add(key)
            pending += parents[key]
    return found


def map_data(value: Any, function: Callable[[Any], Any], twins: Twins | None = None) -> Any:
    """A copy with ``function`` of each float and array. Parts that hold neither are shared.

    ``twins`` has, and gains, each list, dict and instance with what stands for it in the copy.
    """
    if is_data(value):
        return function(value)
    if type(value) in _ATOMS:
        return value
    holders, known = _holders(value), {} if twins is None else twins

    def copy(part: Any) -> Generator[Any, Any, Any]:
        """Yields each child and is sent its copy, so that a long chain needs no recursion."""
        if is_data(part):
            return function(part)
        if id(part) in known:
            return known[id(part)][1]
        if id(part) not in holders:
            return part
        if not isinstance(part, tuple):
            known[id(part)] = part, structures.empty_like(part)
        copies = {}
        for key, child in structures.children(part).items():
            copies[key] = yield child
        if isinstance(part, tuple):
            return tuple.__new__(type(part), copies.values())
        structures.fill(twin := known[id(part)][1], copies)
        return twin

    stack, result = [copy(value)], None
    while stack:
        try:
            stack.append(copy(stack[-1].send(result)))
            result = None
        except StopIteration as stop:
            stack.pop()
            result = stop.value
    return result


def renewed(value: Any) -> Any:
    """An equal number or array that is a new object."""
    return value.copy("K") if is_plain_array(value) else new_number(value)


class Watch:
    """Notices a write to one of some arrays, or a change in the children of other objects."""

    def __init__(self, parts: Iterable[Any]) -> None:
        self._arrays: list[tuple[Any, Any]] = []
        self._containers: list[tuple[Any, dict[Any, Any]]] = []
        for part in parts:
            if is_plain_array(part):
                self._arrays.append((part, part.copy()))
            elif not (is_data(part) or isinstance(part, tuple)):
                self._containers.append((part, structures.children(part)))

    def changed(self) -> list[Any]:
        found = [array for array, before in self._arrays if not have_same_bits(array, before)]
        for part, before in self._containers:
            after = structures.children(part)
            if len(after) != len(before) or any(map(is_not, before.values(), after.values())):
                found.append(part)
        return found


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
            for old, new in self._containers:
                before = structures.children(old)
                after = {k: _restored(x, originals) for k, x in structures.children(new).items()}
                lost = [x for k, x in before.items() if not _same(x, after.get(k, _restored))]
                if lost or len(after) != len(before):
                    found.append((lost, partial(structures.replace, old, after)))
        return found


def _restored(part: Any, originals: dict[int, Any]) -> Any:
    if isinstance(part, tuple):
        return tuple.__new__(type(part), [_restored(x, originals) for x in part])
    return originals.get(id(part), part)


def _same(old: Any, new: Any) -> bool:
    if isinstance(old, tuple) and isinstance(new, tuple):
        return len(old) == len(new) and all(map(_same, old, new))
    return old is new
