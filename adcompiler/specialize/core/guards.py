"""Guards: what a specialization assumed about the call, as a generated function that checks it.

Each value from outside has a ``Source``, the path by which it was reached. A guard is a test of
such a path, as in ``type(args[0].scale) is float``. All of them are compiled into one function,
which gives the typed function's arguments for a call that passes, and None for one that does not.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, Literal

import numpy as np

from adcompiler.ir.nodes import Const
from adcompiler.ir.types import (
    PYTHON_SCALARS,
    Array,
    List,
    Type,
    accepts,
    dtype_of,
    members_of,
    type_of,
)
from adcompiler.specialize.core.misses import Check, Claim, Misses, described
from adcompiler_rules.arrays import is_device, placement_of

ABSENT = object()
HEAP_TYPE = 1 << 9  # The flag of a class that was made at run time.

Access = Literal["call", "object", "attribute", "item", "class attribute"]
Match = Callable[[Any, tuple[Any, ...], dict[str, Any]], tuple[Any, ...] | None]


@dataclass(frozen=True)
class Source:
    """The path to a value: from ``callee``, ``args`` or ``kwargs``, or from a known object."""

    access: Access
    step: Any
    parent: Source | None = None
    example: Any = field(default=None, compare=False, repr=False)

    @staticmethod
    def of(known: object) -> Source:
        return Source("object", Const(known), None, known)

    def attribute(self, name: str) -> Source:
        return Source("attribute", name, self, getattr(self.example, name))

    def item(self, key: Any) -> Source:
        return Source("item", key, self, self.example[key])

    def ancestry(self) -> Iterator[Source]:
        """This source, and those on the way to it."""
        source: Source | None = self
        while source is not None:
            yield source
            source = source.parent

    def spelled(self) -> str:
        """The path as a user would know it."""
        if self.parent is None:
            calls = {"callee": "the function", "args": "the number of arguments"}
            if self.access == "call":
                return calls.get(self.step, "the set of keywords")
            return str(getattr(self.example, "__name__", "a namespace"))
        if self.parent.parent is None and self.access == "item":
            return f"argument {self.step!r}" if self.parent.access == "call" else str(self.step)
        if self.parent.step == "__closure__" and self.parent.parent is not None:
            return str(self.parent.parent.example.__code__.co_freevars[self.step])
        if self.step == "cell_contents":
            return self.parent.spelled()
        step = f"[{self.step!r}]" if self.access == "item" else f".{self.step}"
        return self.parent.spelled() + step

    def without_examples(self) -> Source:
        """The same path, holding none of the user's data except a plain number at its end."""
        parent = self.parent and self.parent.without_examples()
        example = self.example if type(self.example) in PYTHON_SCALARS else None
        return Source(self.access, self.step, parent, example)

    def class_attribute(self, name: str) -> Source:
        return Source("class attribute", name, self, class_attribute(self.example, name))


def class_attribute(classes: type | Sequence[type], name: str) -> Any:
    """What the first of the classes that has ``name`` holds there, with no descriptor applied."""
    for kind in classes.__mro__ if isinstance(classes, type) else classes:
        if name in kind.__dict__:
            return kind.__dict__[name]
    return ABSENT


def rows_fit(rows: object, columns: tuple[Type, ...], exactly: bool = False) -> bool:
    """Whether a list has these columns; if ``exactly``, with no number of a narrower dtype."""
    if type(rows) is not list:
        return False
    if len(columns) > 1:
        if not all(type(row) is tuple and len(row) == len(columns) for row in rows):
            return False
        parts = (([row[k] for row in rows], (column,)) for k, column in enumerate(columns))
        return all(rows_fit(*part, exactly) for part in parts)
    if isinstance(column := columns[0], Array):
        return all(accepts(column, type_of(array)) for array in rows)
    members = [x for x in members_of(column) if not exactly or dtype_of(x) == dtype_of(column)]
    return all(type_ in members for type_ in _types_in(rows))


def _types_in(numbers: Iterable[Any]) -> Iterator[Type]:
    """One number of each class says all that there is to know about the rest."""
    return map(type_of, {type(x): x for x in numbers}.values())


def rows_dtype(rows: list[Any]) -> np.dtype[Any]:
    """That of the array that NumPy makes from numbers, or from tuples of them."""
    numbers = chain.from_iterable(rows) if rows and type(rows[0]) is tuple else rows
    return np.result_type(*map(dtype_of, _types_in(numbers))) if rows else np.dtype(float)


class Guards:
    """Collects checks, in an order in which each may rely on those before it."""

    def __init__(self) -> None:
        self._lines: dict[str, Check] = {}
        self._names: dict[Source, str] = {}
        self._members: dict[type, Any] = {}
        self._objects: dict[str, Any] = {"class_attribute": class_attribute, "rows_fit": rows_fit}

    def require(
        self, condition: str, *subjects: object, about: str = "a class or a global"
    ) -> None:
        """Add a condition; each ``{}`` in it is a source's value, or else an object itself.

        A miss is put down to the first source, or else to what it is ``about``.
        """
        texts = list(map(self._text, subjects))
        if condition == "{} is {}" and type(subjects[1]) in (int, str):
            texts[1] = self._name(subjects[1])  # A literal would be another object.
        if (line := f"if not ({condition.format(*texts)}): return None") in self._lines:
            return
        if (source := next((x for x in subjects if isinstance(x, Source)), None)) is None:
            self._lines[line] = Check(line, about)
        else:
            was = "" if source.parent is None else described(source.example)
            paths = (x.without_examples() if isinstance(x, Source) else x for x in subjects)
            claim = Claim(condition, tuple(paths))
            self._lines[line] = Check(line, source.spelled(), self._load(source), was, claim)

    def require_type(self, source: Source, type_: Type) -> None:
        if isinstance(type_, List):
            self.require("rows_fit({}, {})", source, type_.columns)
            if any(isinstance(column, Array) for column in type_.columns):
                self.require("{}({}) == {}", placement_of, source, placement_of(source.example))
        elif is_device(source.example):
            condition = "type({0}) is {1} and {2}({0}) == {3}"
            self.require(condition, source, type(source.example), type_of, type_)
        elif isinstance(type_, Array):
            layout = "" if type_.contiguous else "not "
            condition = "type({0}) is {1} and {0}.ndim == {2} and {0}.dtype == {3}"
            condition += f" and {layout}{{0}}.flags.c_contiguous"
            self.require(condition, source, np.ndarray, type_.rank, type_.dtype)
        else:
            self.require("type({}) is {}", source, type(source.example))
            if type(source.example) is np.ndarray:  # Its dtype is what makes it opaque.
                self.require("{}({}) == {}", type_of, source, type_)

    def require_class(self, kind: type) -> None:
        """Its bases stay, and gain and lose no member. Each member that is used has a guard too."""
        if mutable := [base for base in kind.__mro__ if base.__flags__ & HEAP_TYPE]:
            self.require("{}.__mro__ is {}", kind, kind.__mro__)
        for base in mutable:
            members = self._members.setdefault(base, vars(base))
            # One that takes the place of another comes last.
            condition = "len({0}) == {1} and next(reversed({0})) == {2}"
            self.require(condition, members, len(members), next(reversed(members)))

    def _text(self, subject: object) -> str:
        if isinstance(subject, Source):
            return self._load(subject)
        if type(subject) in (int, str, bool) or subject is None:
            return repr(subject)
        return self._name(subject)

    def _name(self, subject: object) -> str:
        self._objects[name := f"known_{id(subject):x}"] = subject
        return name

    def _load(self, source: Source) -> str:
        if source.parent is None:
            return str(source.step) if source.access == "call" else self._name(source.example)
        if source not in self._names:
            parent, step = self._load(source.parent), self._text(source.step)
            load = {
                "item": f"{parent}[{step}]",
                "class attribute": f"class_attribute({parent}, {step})",
                "attribute": f"getattr({parent}, {step})",
            }[source.access]
            self._names[source] = f"value_{len(self._names)}"
            line = f"{self._names[source]} = {load}"
            self._lines[line] = Check(line, source.spelled())
        return self._names[source]

    def misses(self) -> Misses:
        return Misses(list(self._lines.values()), self._objects)

    def compile(self, leaves: Sequence[Source]) -> Match:
        """A function of the call that gives the values of ``leaves``, or None if a check fails."""
        found = "".join(f"{self._load(leaf)}, " for leaf in leaves)
        lines = [
            "def match(callee, args, kwargs):",
            "    try:",
            *(f"        {line}" for line in self._lines),
            f"        return ({found})",
            "    except (LookupError, AttributeError, ValueError):",
            "        return None",
        ]
        namespace = dict(self._objects)
        exec(compile("\n".join(lines), "<adcompiler guards>", "exec"), namespace)
        match: Match = namespace.pop("match")
        return match
