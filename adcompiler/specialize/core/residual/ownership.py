"""Whether a function changes only objects that it has made itself: an escape analysis by names.

Each variable gets a *depth*: how many levels of it are certain to be new. After ``rows = [[] for _
in names]`` that is at least 2, so ``rows[k].append(x)`` touches nothing of the caller's. After
``rows = list(given)`` it is 1, which allows ``rows.append(x)`` but not ``rows[k].append(x)``. A
parameter has depth 0. The analysis ignores the order of statements, so a variable has the least
depth that any assignment gives it, or that anything stored in it allows.
"""

from __future__ import annotations

import collections
import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from adcompiler.ir import surface as s
from adcompiler.objects.libraries import is_among

_WHOLLY = math.inf
_CONTAINERS = list, set, dict, sorted, collections.deque, collections.Counter
_NUMBERS = len, int, float, str, round, math.floor, math.ceil, math.sqrt
_ARRAYS = (
    *(np.zeros, np.ones, np.empty, np.full, np.eye, np.arange, np.linspace),
    *(np.zeros_like, np.ones_like, np.empty_like, np.full_like),
)


class Ownership:
    """``resolve`` gives the global object that an expression names, or None."""

    def __init__(self, resolve: Callable[[s.Expr], Any]) -> None:
        self._resolve = resolve
        self._depths: dict[str, float] = {}
        self._holds_objects: set[str] = set()  # An array holds copies of what is stored in it.
        self._changes: list[tuple[str | None, int, float]] = []

    def bind(self, target: s.Expr, value: s.Expr | None) -> None:
        """``value`` is None if it is unknown, as that of a loop's variable is."""
        if isinstance(target, s.Name):
            depth = 0 if value is None else self._depth(value)
            self._depths[target.name] = min(self._depths.get(target.name, _WHOLLY), depth)
            if not (isinstance(value, s.Call) and is_among(self._resolve(value.callee), _ARRAYS)):
                self._holds_objects.add(target.name)
        elif isinstance(target, s.Display):
            items = value.items if isinstance(value, s.Display) else []
            is_paired = len(items) == len(target.items) and not any(
                isinstance(x, s.Starred) for x in (*items, *target.items)
            )
            for place, item in enumerate(target.items):
                self.bind(item, items[place] if is_paired else None)
        elif isinstance(target, s.Starred):
            self.bind(target.value, None)
        else:
            assert isinstance(target, (s.Item, s.Attribute))
            self.change(target.owner, [value])

    def change(self, changed: s.Expr, stored: Iterable[s.Expr | None] = (None,)) -> None:
        """Note that an object is changed in place, and what may be put in it."""
        level = 0
        while (owner := _container_of(changed)) is not None:
            changed, level = owner, level + 1
        depth = min((0 if x is None else self._depth(x) for x in stored), default=_WHOLLY)
        self._changes.append((changed.name if isinstance(changed, s.Name) else None, level, depth))

    def holds(self) -> bool:
        """Whether every change is to something new."""
        depths: dict[str | None, float] = {**self._depths}  # type: ignore[dict-item]
        for name, level, stored in self._changes:
            if name in self._holds_objects:
                depths[name] = min(depths[name], level + 1 + stored)
        return all(level < depths.get(name, 0) for name, level, _ in self._changes)

    def _depth(self, value: s.Expr) -> float:
        match value:
            case s.Constant() | s.Text():
                return _WHOLLY
            case s.Display():
                return 1 + min(map(self._depth, value.items), default=_WHOLLY)
            case s.DictDisplay():
                depths = (0 if key is None else self._depth(item) for key, item in value.items)
                return 1 + min(depths, default=_WHOLLY)
            case s.Comprehension(kind="dict", element=s.Display(items=[_, item])):
                return 1 + self._depth(item)
            case s.Comprehension():
                return 1 + self._depth(value.element)
            case s.Operation():  # ``[0] * n`` is new throughout, and ``a + b`` at the top.
                lists = [x for x in value.operands if isinstance(x, s.Display)]
                is_repeated = lists and value.function.__name__ == "mul"
                return self._depth(lists[0]) if is_repeated else 1
            case s.Call():
                return self._depth_of_result(value)
        return 0

    def _depth_of_result(self, call: s.Call) -> float:
        callee = self._resolve(call.callee)
        if is_among(callee, (*_NUMBERS, *_ARRAYS)):
            return _WHOLLY
        if callee is collections.defaultdict and len(call.args) == 1 and not call.keywords:
            return _WHOLLY if is_among(self._resolve(call.args[0]), _CONTAINERS + _NUMBERS) else 1
        if is_among(callee, _CONTAINERS):
            return 1 if call.args or call.keywords else _WHOLLY
        is_copy = isinstance(call.callee, s.Attribute) and call.callee.name == "copy"
        return 1 if is_copy and not call.keywords else 0


def _container_of(part: s.Expr) -> s.Expr | None:
    match part:
        case s.Item():
            return part.owner
        case s.Call(callee=s.Attribute(name="setdefault" | "get") as method):
            is_literal = all(isinstance(x, (s.Constant, s.Display)) for x in part.args[1:])
            return method.owner if is_literal else None
    return None
