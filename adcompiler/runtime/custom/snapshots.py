"""Private copies of arguments, so that a rule's linear function outlives later writes."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from adcompiler.runtime import structures
from adcompiler.runtime.dynamic.reach import reachable
from adcompiler.runtime.structures import Path
from adcompiler_rules.cupy.arrays import have_same_bits, is_plain_array, module_of, new_number

_ATOMS = {int, bool, str, type(None)}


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


def map_data(
    value: Any, function: Callable[[Any], Any], twins: dict[int, tuple[Any, Any]] | None = None
) -> Any:
    """A copy with ``function`` of each float and array. Parts that hold neither are shared.

    ``twins`` gains each list, dict and instance that was copied, with its copy.
    """
    if is_data(value):
        return function(value)
    if type(value) in _ATOMS or not any(is_data(part) for _, part in structures.walk(value)):
        return value
    twins = {} if twins is None else twins
    if isinstance(value, tuple):
        return tuple.__new__(type(value), [map_data(x, function, twins) for x in value])
    if id(value) not in twins:
        twins[id(value)] = value, (twin := structures.empty_like(value))
        parts = structures.children(value).items()
        structures.fill(twin, {key: map_data(part, function, twins) for key, part in parts})
    return twins[id(value)][1]


def renewed(value: Any) -> Any:
    """An equal number or array that is a new object."""
    return value.copy("K") if is_plain_array(value) else new_number(value)


class Snapshot:
    """``copies`` of some arguments, and what a call then changed in them."""

    def __init__(self, arguments: list[Any], copy: Callable[[Any], Any] = renewed) -> None:
        self._copy_of = copy
        self._leaves: list[tuple[Any, Any]] = []
        self._containers: list[tuple[Any, Any]] = []
        self.copies = []
        for argument in arguments:  # Each apart: an object passed twice has two cotangents.
            twins: dict[int, tuple[Any, Any]] = {}
            self.copies.append(map_data(argument, self._copy, twins))
            self._containers += twins.values()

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
