"""What a callback may write, as far as its code shows.

Comparing snapshots finds a change, but not the thread that made it. So while other threads run,
only the changes within this footprint are taken for the callback's, and undone. For

    def rate(self, t, y):
        self.calls += 1
        self.seen.append(t)
        return -self.options["k"] * y

those are to an attribute ``calls`` and to the list ``seen``. The dict ``options`` is only read, and
any other attribute of the instance is out of reach. The analysis goes by names, and errs towards
"may write".
"""

from __future__ import annotations

import dis
import gc
import logging
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from types import CodeType, FunctionType, ModuleType
from typing import Any

from adcompiler.dynamic.codegen.versions import original_of
from adcompiler.frontend.bytecode import nested_code
from adcompiler.frontend.functions import CodeTable
from adcompiler.objects import libraries, structures
from adcompiler.objects.parts import parts_of
from adcompiler.specialize.core.requests import Gradient
from adcompiler_rules.callbacks import WRAPPERS

_CONTAINERS = list, dict, set, deque
_ATOMS = {int, float, bool, str, bytes, type(None), CodeType}
_ASSIGNMENTS = {f"{x}_{y}" for x in ("STORE", "DELETE") for y in ("GLOBAL", "ATTR", "DEREF")}
_ITEM_STORES = {"STORE_SUBSCR", "DELETE_SUBSCR", "STORE_SLICE"}
_READS = {"BINARY_SUBSCR", "BINARY_SLICE", "BINARY_OP", "COMPARE_OP", "CONTAINS_OP"}
_REFLECTIVE = {"getattr", "setattr", "delattr", "vars", "globals", "__dict__", "__setattr__"}
_CONSTRUCTORS = {"__new__", "__init__", "__post_init__"}
_MUTATORS = set(
    """append appendleft extend extendleft insert pop popleft popitem remove discard clear add
    update setdefault sort reverse rotate move_to_end subtract difference_update intersection_update
    heappush heappop heapreplace heappushpop heapify insort shuffle setitem __setitem__""".split()
)


@dataclass
class _Uses:
    names: set[str] = field(default_factory=set)
    assigned: set[str] = field(default_factory=set)
    handled: set[str] = field(default_factory=set)  # Loaded for more than an index or an operator.
    mutates: bool = False  # Whether it can change any list, dict or set.

    def add(self, other: _Uses) -> None:
        self.names |= other.names
        self.assigned |= other.assigned
        self.handled |= other.handled
        self.mutates |= other.mutates


_uses: CodeTable[_Uses] = CodeTable()


class Footprint:
    def __init__(self, roots: Sequence[object]) -> None:
        self._uses, self._code, count = _Uses(), set[int](), -1
        while count != len(self._code):  # More code uses more names, which lead to more code.
            count = len(self._code)
            self._objects: dict[int, object] = {}
            self._has_containers = False
            self._walk(roots)

    @property
    def stores(self) -> bool:
        """Whether two threads that share the callback could write the same place."""
        return bool(self._uses.assigned) or self._has_containers

    def covers(self, value: object) -> bool:
        """Whether any part of it may change."""
        return id(value) in self._objects

    def assigns(self, name: object) -> bool:
        """Whether a global or an attribute of this name may."""
        return name in self._uses.assigned or self._is_reflective()

    def _is_reflective(self) -> bool:
        return not _REFLECTIVE.isdisjoint(self._uses.names)

    def _walk(self, roots: Sequence[object]) -> None:
        pending = [(root, True) for root in roots]
        seen: dict[tuple[int, bool], object] = {}
        while pending:
            value, is_handled = pending.pop()
            if type(value) not in _ATOMS and (id(value), is_handled) not in seen:
                seen[id(value), is_handled] = value
                pending += self._parts(value, is_handled)

    def _parts(self, value: Any, is_handled: bool) -> Iterator[tuple[object, bool]]:
        kind = type(value)
        if kind is FunctionType and not libraries.is_library_file(value.__code__.co_filename):
            yield from self._used_by(value)
        elif kind is FunctionType:
            yield from ((part, True) for part in parts_of(value))
        elif issubclass(kind, ModuleType):
            yield from self._named(vars(value))
        elif issubclass(kind, type):
            if not libraries.is_library_class(value):
                yield from self._of_class(value, is_handled)
        elif issubclass(kind, Gradient):
            yield getattr(value, "primal", None), True
        elif kind in WRAPPERS:
            yield WRAPPERS[kind].function_of(value), True
        elif structures.is_record(kind) and not issubclass(kind, (*_CONTAINERS, tuple)):
            yield from self._named(structures.attributes(value))
            yield kind, False
        elif kind in _CONTAINERS:
            if is_handled and self._uses.mutates:
                self._objects[id(value)], self._has_containers = value, True
            yield from ((x, True) for x in [*(value.values() if kind is dict else value)])
        elif not issubclass(kind, logging.Logger):
            yield from self._of_library_object(value, is_handled)

    def _used_by(self, function: Any) -> Iterator[tuple[object, bool]]:
        code = original_of(function.__code__)
        if id(code) not in self._code:
            self._code.add(id(code))
            self._uses.add(_uses_of(code))
        cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
        for name, cell in cells:
            if name in self._uses.assigned:
                self._objects[id(cell)] = cell
            yield from ((x, name in self._uses.handled) for x in parts_of(cell))
        yield from self._named(function.__globals__, _uses_of(code).names)
        yield from self._named(vars(function))
        yield from ((function.__defaults__, True), (function.__kwdefaults__, True))

    def _named(
        self, namespace: Mapping[str, Any], names: set[str] | None = None
    ) -> Iterator[tuple[object, bool]]:
        is_module = "__name__" in namespace  # All of one would lead to the whole process.
        everything = self._is_reflective() and not is_module
        for name in [*namespace] if everything else [*(names or self._uses.names)]:
            yield namespace.get(name), everything or name in self._uses.handled

    def _of_class(self, kind: type, may_be_called: bool) -> Iterator[tuple[object, bool]]:
        yield from self._named(vars(kind))
        for name, part in [*vars(kind).items()]:
            if issubclass(type(part), cached_property) and name in self._uses.names:
                self._uses.assigned.add(name)
            if name[:2] == "__" and (may_be_called or name not in _CONSTRUCTORS):
                yield part if type(part) is FunctionType else None, True
        yield from ((base, may_be_called) for base in kind.__bases__)

    def _of_library_object(self, value: Any, is_handled: bool) -> Iterator[tuple[object, bool]]:
        """Its methods are not analysed, so they may write whatever it holds."""
        kind = type(value)
        if is_handled or issubclass(kind, dict):  # Even reading a ``defaultdict`` writes it.
            self._objects[id(value)] = value
        if structures.shows_dict(kind):
            own = object.__getattribute__(value, "__dict__")
            held = [own, *[x for x in [*own.values()] if type(x) in _CONTAINERS]]
            self._objects.update({id(x): x for x in held})
        yield from ((part, part is not kind) for part in gc.get_referents(value))


def _uses_of(code: CodeType) -> _Uses:
    if (uses := _uses.get(code)) is not None:
        return uses
    uses = _Uses()
    for part in nested_code(code):
        steps = list(dis.get_instructions(part))
        texts = {x for x in part.co_consts if type(x) is str}
        uses.names |= {*part.co_names, *texts}
        uses.handled |= texts
        for place, step in enumerate(steps):
            uses.mutates |= step.opname in _ITEM_STORES or _is_in_place(step)
            if step.opname in _ASSIGNMENTS:
                if step.opname[-5:] != "DEREF" or step.argval in code.co_freevars:
                    uses.assigned.add(step.argval)
            elif step.opname[:5] == "LOAD_" and type(step.argval) is str:
                if step.opname != "LOAD_CLOSURE" and not _is_only_read(step, steps[place + 1 :]):
                    uses.handled.add(step.argval)
    uses.mutates |= not _MUTATORS.isdisjoint(uses.names)
    _uses[code] = uses
    return uses


def _is_in_place(step: dis.Instruction) -> bool:
    return step.opname == "BINARY_OP" and step.argrepr.endswith("=")


def _is_only_read(load: dis.Instruction, later: list[dis.Instruction]) -> bool:
    """A value is used by the first later instruction whose source text holds its own."""
    if (inner := _span(load)) is None:
        return False
    for step in later:
        if (outer := _span(step)) and outer[0] <= inner[0] and inner[1] <= outer[1]:
            return step.opname in _READS and not _is_in_place(step)
    return False


def _span(step: dis.Instruction) -> tuple[Any, Any] | None:
    at = step.positions
    if at is None or None in at:
        return None
    return (at.lineno, at.col_offset), (at.end_lineno, at.end_col_offset)
