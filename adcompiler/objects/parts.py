"""Walk the graph of objects that some values lead to.

``traverse`` is a breadth-first search. How deep it sees is a parameter, the function that gives the
parts of one object. Each of these three finds all that the one before it does:

- ``in_structure``: items and attributes, which is where an argument holds its variables.
- ``parts_of``: also keys, the members of sets, closures and the instances of bound methods. These
  hold no variable, but must be redirected when the containers that they refer to are copied.
- ``dynamic/core/reach.py``: also what the objects of libraries hold, and the globals that code
  names, which is all that uncompiled code could read.

For ``{"scale": model.scale}``, where ``scale`` is a method, the first finds the method, the second
``model`` too, and the third the globals that ``scale`` reads. None runs a hook of the user's
classes, and none recurses, since a linked list can be thousands of objects long.
"""

from __future__ import annotations

import datetime
import types
import weakref
from collections import defaultdict, deque
from collections.abc import Callable, Container, Iterable, Iterator
from functools import partial
from types import BuiltinMethodType, CellType, FunctionType, MethodType
from typing import Any

import numpy as np

from adcompiler.objects import structures

Parts = Callable[[Any], Iterable[Any]]
Predicate = Callable[[Any], bool]

# The classes whose instances are no floats, and lead to none.
INERT = {int, bool, str, bytes, range, type(None), np.int64, np.bool_, type(np.sum)}
INERT |= {types.CodeType, types.FrameType, types.TracebackType}
INERT |= {types.MethodDescriptorType, types.WrapperDescriptorType}
INERT |= {type(np.dtype(code)) for code in "?ilfdFD"}
INERT |= {datetime.date, datetime.timedelta, np.int32, np.datetime64, np.timedelta64}
FLOATS = {float, complex, np.float64, np.float32, np.complex128}


def in_structure(value: Any) -> Iterable[Any]:
    return structures.children(value).values()


def traverse(
    roots: Iterable[Any],
    parts: Parts = in_structure,
    prune: Predicate | None = None,
    skipped: Container[type] = INERT,
) -> Iterator[Any]:
    """The roots and all that they lead to, nearest first. Only a float can come more than once.

    An object for which ``prune`` holds is left out, with what lies only behind it.
    """
    pending: deque[Iterable[Any]] = deque([roots])
    seen: dict[int, object] = {}
    while pending:
        for value in pending.popleft():
            if (kind := type(value)) in FLOATS:
                yield value
            elif not (kind in skipped or id(value) in seen or (prune and prune(value))):
                seen[id(value)] = value
                yield value
                pending.append(parts(value))


class Graph:
    """What ``traverse`` finds, with the edges reversed. ``sinks`` are the nodes with no parts."""

    def __init__(self, root: object, parts: Parts, prune: Predicate | None = None) -> None:
        self._parts, self._parents = parts, defaultdict[int, list[Any]](list)
        self.sinks: list[Any] = []
        self.nodes = list(traverse([root], self._link, prune))

    def _link(self, parent: object) -> list[Any]:
        if not (parts := list(self._parts(parent))):
            self.sinks.append(parent)
        for part in parts:
            self._parents[id(part)].append(parent)
        return parts

    def leading_to(self, targets: Iterable[Any]) -> dict[int, Any]:
        """The targets and every node from which one can be reached, by id."""
        parents = self._parents
        starts = [x for target in targets for x in (target, *parents[id(target)])]
        return {id(x): x for x in traverse(starts, lambda node: parents[id(node)])}


def parts_of(value: Any) -> list[Any]:
    """Every reference that a copy of ``value`` could redirect."""
    if structures.has_only_dict(kind := type(value)):
        return [*object.__getattribute__(value, "__dict__").values()]
    if kind is MethodType:
        return [value.__self__]
    if kind is BuiltinMethodType and type(value.__self__) in (list, deque, dict):
        return [value.__self__]
    if kind is weakref.ref and value.__callback__ is None:
        return [value()]
    if kind is partial:
        return [value.func, *value.args, *value.keywords.values()]
    if kind is FunctionType:
        return [*(value.__closure__ or ()), *(value.__defaults__ or ())]
    if kind is CellType:
        try:
            return [value.cell_contents]
        except ValueError:
            return []
    own = [*structures.attributes(value).values()] if structures.is_record(kind) else []
    if (storage := structures.storage_class(kind)) is None:
        return own
    items = [*storage.__iter__(value)]
    if issubclass(kind, dict):
        items += storage.values(value)
    return items if issubclass(kind, (tuple, frozenset)) else items + own


def is_mutable(value: object) -> bool:
    if isinstance(value, (list, deque, dict, set, CellType)):
        return True
    return structures.is_record(type(value)) and not isinstance(value, (tuple, frozenset))
