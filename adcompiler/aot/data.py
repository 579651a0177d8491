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
from collections.abc import Iterator
from functools import partial
from types import CellType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from adcompiler.aot import support
from adcompiler.aot.derivatives import Derivatives
from adcompiler.aot.places import Place, module_name
from adcompiler.aot.snapshot import Snapshot
from adcompiler.aot.spelling import Speller
from adcompiler.aot.subjects import Call
from adcompiler.ir.types import Opaque, Scalar, type_of
from adcompiler.runtime.derivative import Derivative
from adcompiler.runtime.structures import is_record
from adcompiler.specialize.guards import ABSENT, Source, class_attribute
from adcompiler.specialize.misses import Claim
from adcompiler.targets.python import syntax
from adcompiler.targets.python.namespace import home_of

# What one of these holds is written in, as a module's variables are.
_STEADY = tuple, type, FunctionType, MethodType, CellType, partial, Derivative, enum.Enum
_OF_FUNCTIONS = "keywords", "__kwdefaults__"


class Data:
    """``constants`` are numbers to write in. ``read`` spells the leaves that are read instead."""

    def __init__(self, snapshot: Snapshot, call: Call, found: Derivatives) -> None:
        self._snapshot, self._places, self._call = snapshot, snapshot.places, call
        self._spell = Speller(snapshot.namespace)
        typed = [compiled.specialization for compiled in found]
        self._leaves = {
            source: var.type
            for x in typed
            for source, var in zip(x.sources, x.function.body.params, strict=False)
            if self._is_outside(source)
        }
        claims = (claim for x in typed for claim in x.misses.claims)
        self._claims = [x for x in claims if self._concerns_user(x)]
        for claim in self._claims:  # An object may have no name but the path that leads to it.
            self._note_place(_sources(claim)[0])
        assigned = {key for x in typed for key in x.stores}
        self.constants: dict[Source, Any] = {}
        self.read: dict[Source, str] = {}
        for source in self._leaves:
            is_number = isinstance(type_of(value := self._value(source)), Scalar)
            if is_number and self._is_steady(source) and source.step not in assigned:
                self.constants[source] = value
            else:
                self.read[source] = self._text(source) or self._from_copy(source)

    def checks(self) -> list[str]:
        """Statements that raise unless the user's module is as the compiled code needs it."""
        if not self.read and all(self._is_steady(_sources(x)[0]) for x in self._claims):
            return []
        return list(dict.fromkeys(line for claim in self._claims for line in self._check(claim)))

    # What is where

    def _is_outside(self, source: Source) -> bool:
        root = _path(source)[0]
        return root.access != "call" or root.step == "callee"

    def _concerns_user(self, claim: Claim) -> bool:
        """Whether it is about the user's data, and not the workings of a module or a class."""
        source = (sources := _sources(claim))[0]
        if not all(map(self._is_outside, sources)):
            return False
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
        is_callee = root.access == "call"
        values: list[Any] = [self._call.subject.function if is_callee else root.step.value]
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
            is_container = isinstance(value, (list, dict, set)) or is_record(type(value))
            is_fixed = isinstance(value, _STEADY) or step.step in _OF_FUNCTIONS
            if is_container and not (is_fixed or module_name(value)):
                return False
            if step.access == "class attribute" and self._places.is_users(owner):
                is_code = value is ABSENT or callable(value) or hasattr(type(value), "__get__")
                if not (is_code or isinstance(value, enum.Enum)):
                    return False
        return True

    def _place(self, source: Source) -> Place | None:
        path, values = _path(source), self._values(source)
        modules = [k for k, value in enumerate(values) if module_name(value)]
        start = modules[-1] if modules else 0
        if not modules:
            place = self._places.find(_owner(values[0], path[1:2]))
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
                place = place.inside(support.member, step.step)
            else:
                place = place.then(step)
        return place

    def _note_place(self, source: Source) -> None:
        if (place := self._place(source)) is not None:
            self._places.note(self._value(source), place)

    def _text(self, source: Source) -> str | None:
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

    def _check(self, claim: Claim) -> Iterator[str]:
        source, *others = _sources(claim)
        if source in self.read and not (others or isinstance(self._leaves[source], Opaque)):
            return  # It is checked as an argument is.
        texts = {x: self._text(x) for x in (source, *others)}
        if (text := texts[source]) is None:
            return  # Nobody else can get at it either.
        value, name = self._value(source), repr(str(self._place(source)))
        if source in self.read and isinstance(type_of(value), Scalar):
            return
        subjects = [x for x in claim.subjects if not isinstance(x, Source)]
        is_exact = all(map(_is_spelled, subjects)) and None not in texts.values()
        if is_exact and not (isinstance(type_of(value), Scalar) or type(value) is str):
            words = (
                texts[x] if isinstance(x, Source) else self._spell.value(x) for x in claim.subjects
            )
            yield self._spell.call(support.require_unchanged, claim.condition.format(*words), name)
        elif type(value) is FunctionType and self._places.is_users(value):
            digest = support.digest_of(value.__code__)
            names = name, repr(value.__qualname__), repr(digest)
            yield self._spell.call(support.require_function, text, *names)
        else:
            label = support.label_of(NotImplemented if value is ABSENT else value)
            yield self._spell.call(support.require_same, text, name, repr(label))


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
