"""The data outside its arguments that a typed function reads, and the check that it is all new.

Helpers and module-level numbers, strings and tuples are written into the output. Anything else is
read from the user's module on each call. A function that does both could mix old and new::

    N = 3
    GRID = np.linspace(0, 1, N)
    def mean(a): return np.sum(a * GRID) / N

So such a function first checks all that was written in, and all that its code assumes about the
rest, such as the keys of a dict. The checks are the specialization's guards, respelled.
"""

from __future__ import annotations

import enum
import inspect
from collections.abc import Callable
from functools import partial
from types import CellType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from adcompiler.aot import freshness, support
from adcompiler.aot.checks import argument_path
from adcompiler.aot.derivatives import Derivatives
from adcompiler.aot.places import Place, module_name
from adcompiler.aot.snapshot import Snapshot
from adcompiler.aot.spelling import Speller
from adcompiler.aot.subjects import Call
from adcompiler.ir.types import Opaque, Scalar, type_of
from adcompiler.objects.structures import is_record, walk
from adcompiler.specialize.core.guards import ABSENT, Source, class_attribute
from adcompiler.specialize.core.misses import Claim
from adcompiler.specialize.core.requests import Gradient
from adcompiler.targets.python import syntax
from adcompiler.targets.python.namespace import home_of

# What one of these holds is written in, as a module's variables are.
_STEADY = tuple, type, FunctionType, MethodType, CellType, partial, Gradient, enum.Enum
_OF_FUNCTIONS = "keywords", "__kwdefaults__"


class Data:
    """``constants`` are numbers to write in. ``read`` spells the leaves that are read instead."""

    def __init__(self, snapshot: Snapshot, call: Call, found: Derivatives) -> None:
        self._snapshot, self._places, self._call = snapshot, snapshot.places, call
        self._spell = Speller(snapshot.namespace)
        typed = [compiled.specialization for compiled in found]
        self._types = {
            source: var.type
            for x in typed
            for source, var in zip(x.sources, x.function.body.params, strict=False)
        }
        claims = (claim for x in typed for claim in x.misses.claims)
        self._claims = [x for x in claims if self._is_due(x)]
        for claim in self._claims:  # An object may have no name but the path that leads to it.
            if self._is_outside(source := _sources(claim)[0]):
                self._note_place(source)
        assigned = {key for x in typed for key in x.stores}
        self.constants: dict[Source, Any] = {}
        self.read: dict[Source, str] = {}
        for source in filter(self._is_outside, self._types):
            is_number = isinstance(type_of(value := self._value(source)), Scalar)
            if is_number and self._is_steady(source) and source.step not in assigned:
                self.constants[source] = value
            else:
                self.read[source] = self._text(source) or self._from_copy(source)

    def module_checks(self) -> list[str]:
        """Statements that raise unless the user's module is as the compiled code needs it."""
        claims = [x for x in self._claims if all(map(self._is_outside, _sources(x)))]
        if not self.read and all(self._is_steady(_sources(x)[0]) for x in claims):
            return []
        return self._checks(claims, freshness.require_unchanged)

    def argument_checks(self) -> list[str]:
        """The same for the arguments: that none is the module's own, and is as the example was."""
        claims = [x for x in self._claims if not all(map(self._is_outside, _sources(x)))]
        return self._checks(claims, support.require_as_example)

    # What is where

    def _is_outside(self, source: Source) -> bool:
        root = _path(source)[0]
        return root.access != "call" or root.step == "callee"

    def _is_due(self, claim: Claim) -> bool:
        """Whether it is about the user's data, and not the workings of a module or a class."""
        source = (sources := _sources(claim))[0]
        if not all(map(self._is_outside, sources)):
            argument = self._call.argument_of(source)
            if argument is not None and argument.is_constant:  # The default may hold data.
                return any(_is_mutable(part) for _, part in walk(argument.example))
            # A signature has checks of its own for whatever concerns only the arguments.
            return bool(argument and argument.is_real) or any(map(self._is_outside, sources))
        root, value = self._values(source)[0], self._value(source)
        if source.access == "class attribute":
            is_special = source.step.startswith("__") and type(value) is not FunctionType
            if is_special or claim.subjects[1:] == (type(value),):  # More follows if it is read.
                return False
        is_frame = type(value) is CellType or (len(sources) == 1 and module_name(value))
        is_library = isinstance(value, ModuleType) and home_of(value) is not None
        return not (is_frame or is_library) and (
            _path(source)[0].access == "call" or self._places.is_users(root)
        )

    def _values(self, source: Source) -> list[Any]:
        """The object at each step of the path."""
        root, *steps = _path(source)
        is_call = root.access == "call"
        values: list[Any] = [getattr(self._call, root.step) if is_call else root.step.value]
        for step in steps:
            if step.access == "class attribute":
                values.append(class_attribute(values[-1], step.step))
            else:
                is_item = step.access == "item"
                values.append(values[-1][step.step] if is_item else getattr(values[-1], step.step))
        return values

    def _value(self, source: Source) -> Any:
        return self._values(source)[-1]

    def _is_steady(self, source: Source) -> bool:
        """Whether nothing on the path is data that a program changes in place."""
        values = self._values(source)
        for step, owner, value in zip(_path(source), [None, *values], values, strict=False):
            if _is_mutable(value) and not (step.step in _OF_FUNCTIONS or module_name(value)):
                return False
            if step.access == "class attribute" and self._places.is_users(owner):
                is_code = value is ABSENT or callable(value) or hasattr(type(value), "__get__")
                if not (is_code or isinstance(value, enum.Enum)):
                    return False
        return True

    def _place(self, source: Source) -> Place | None:
        path, values = _path(source), self._values(source)
        modules = [k for k, value in enumerate(values) if module_name(value)]
        # An inner derivative has no place, but the function in it does.
        start = modules[-1] if modules else int(isinstance(values[0], Gradient) and len(path) > 1)
        if not modules:
            place = self._places.find(_owner(values[start], path[start + 1 : start + 2]))
        elif start + 1 < len(path) and syntax.is_identifier(path[start + 1].step):
            start += 1
            place = Place(module_name(values[start - 1]), f".{path[start].step}")
        else:
            place = Place(module_name(values[start]), ".__dict__")
        for step, value in zip(path[start + 1 :], values[start + 1 :], strict=True):
            if place is None:
                break
            is_raw = value is ABSENT or hasattr(type(value), "__get__")
            if step.access == "class attribute" and is_raw:
                place = place.inside(freshness.member, step.step)
            else:
                place = place.then(step)
        return place

    def _note_place(self, source: Source) -> None:
        if (place := self._place(source)) is not None:
            self._places.note(self._value(source), place)

    def _text(self, source: Source) -> str | None:
        if not self._is_outside(source):
            return argument_path(self._call, self._spell, source)
        place = self._place(source)
        return None if place is None else self._snapshot.spelled(place)

    def _from_copy(self, source: Source) -> str:
        """For a function that cannot be imported: from the first object that is no constant."""
        path = _path(source)
        start = next((k for k, x in enumerate(path) if not self._is_steady(x)), len(path) - 1)
        text = self._spell.value(self._value(path[start]))
        for step in path[start + 1 :]:
            text = self._spell.step(text, step)
        return text

    # Checks

    def _checks(self, claims: list[Claim], require: Callable[[bool, str], None]) -> list[str]:
        lines = []
        for claim in claims:
            if (condition := self._condition(claim)) is not None:
                source = _sources(claim)[0]
                name = self._place(source) if self._is_outside(source) else self._text(source)
                lines.append(self._spell.call(require, condition, repr(str(name))))
        return list(dict.fromkeys(lines))

    def _condition(self, claim: Claim) -> str | None:
        """The claim's own if it can be spelled, or else that the value has the same label."""
        source, spell = _sources(claim)[0], self._spell
        subjects = [x for x in claim.subjects if not isinstance(x, Source)]
        is_leaf = source in self._types and source not in self.constants
        is_typed = is_leaf and not isinstance(self._types[source], Opaque)
        if is_typed and not all(type(x) in (int, bool) for x in subjects):
            return None  # It is of the leaf's type, which is checked as a signature's is.
        texts = {x: self._text(x) for x in _sources(claim)}
        if (text := texts[source]) is None:
            return None  # Nobody else can get at it either.
        value = self._value(source)
        is_literal = isinstance(type_of(value), Scalar) or type(value) is str
        is_exact = all(map(_is_spelled, subjects)) and None not in texts.values()
        if is_exact and (is_typed or not is_literal):
            words = (texts[x] if isinstance(x, Source) else spell.value(x) for x in claim.subjects)
            return claim.condition.format(*words)
        if type(value) is FunctionType and self._places.is_users(value):
            digest = freshness.digest_of(value.__code__)
            return spell.call(freshness.is_function, text, repr(value.__qualname__), repr(digest))
        label = freshness.label_of(NotImplemented if value is ABSENT else value)
        return f"{spell.call(freshness.label_of, text)} == {label!r}"


def _is_mutable(value: Any) -> bool:
    is_container = isinstance(value, (list, dict, set)) or is_record(type(value))
    return is_container and not isinstance(value, _STEADY)


def _sources(claim: Claim) -> list[Source]:
    return [x for x in claim.subjects if isinstance(x, Source)]


def _path(source: Source) -> list[Source]:
    return list(source.ancestry())[::-1]


def _owner(root: Any, first_step: list[Source]) -> Any:
    """``super()`` looks through several classes. One of them stands for all."""
    if type(root) is tuple and first_step and first_step[0].access == "class attribute":
        return next((x for x in root if first_step[0].step in vars(x)), root[0])
    return root


def _is_spelled(value: Any) -> bool:
    """Whether its text means the same in any process, with no help from the user's module."""
    if type(value) is tuple:
        return all(map(_is_spelled, value))
    is_literal = value is None or type(value) in (bool, int, str, bytes)
    return (
        is_literal
        or (isinstance(value, np.dtype) and value.kind in "biufc")
        or (not inspect.ismethod(value) and home_of(value) is not None)
    )
