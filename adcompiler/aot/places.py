"""Where another process can find an object of the user's, by importing a module."""

from __future__ import annotations

import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from types import FunctionType, ModuleType
from typing import Any

from adcompiler.aot.spelling import Speller
from adcompiler.objects.libraries import installed_package, is_library_module
from adcompiler.runtime.derivative import Derivative
from adcompiler.specialize.core.guards import Source


@dataclass(frozen=True)
class Place:
    """A variable of a module, as in ``.GRID``, and the steps that are then taken from it.

    A step is a part of a path, or a function to call, with the name of a member or with none.
    """

    module: str
    variable: str
    steps: tuple[Source | tuple[Callable[..., Any], tuple[str, ...]], ...] = ()

    def then(self, step: Source) -> Place:
        return replace(self, steps=(*self.steps, step))

    def inside(self, function: Callable[..., Any], *more: str) -> Place:
        return replace(self, steps=(*self.steps, (function, more)))

    def __str__(self) -> str:
        """As a user would know it."""
        words = [self.module, self.variable]
        for step in self.steps:
            if not isinstance(step, Source):
                words.append(f".{step[1][0]}" if step[1] else ".__class__")
            else:
                words.append(f"[{step.step!r}]" if step.access == "item" else f".{step.step}")
        return "".join(words)

    def spelled(self, module: str, spell: Speller) -> str:
        """``module`` is the variable that holds the module."""
        text = module + self.variable
        for step in self.steps:
            if isinstance(step, Source):
                text = spell.step(text, step)
            else:
                text = spell.call(step[0], text, *map(repr, step[1]))
        return text


class Places:
    """``origin`` names the user's module, which is theirs even if it is installed."""

    def __init__(self, origin: str | None = None) -> None:
        self.origin = origin
        self._known: dict[int, tuple[Any, Place]] = {}

    def note(self, value: Any, place: Place) -> None:
        self._known.setdefault(id(value), (value, place))
        if _by_name(kind := type(value)) is None:
            self._known.setdefault(id(kind), (kind, place.inside(type)))

    def find(self, value: Any) -> Place | None:
        return _by_name(value) or self._known.get(id(value), (None, None))[1]

    def is_users_module(self, name: str) -> bool:
        if (module := sys.modules.get(name)) is None:
            return False
        if name.partition(".")[0] == str(self.origin).partition(".")[0]:
            return True
        is_installed = installed_package(str(vars(module).get("__file__"))) is not None
        return not (is_installed or is_library_module(module))

    def is_users(self, value: Any) -> bool:
        """For a module's variables, a function, a class, several classes or an instance."""
        if type(value) is tuple:
            return any(map(self.is_users, value))
        if type(value) in (dict, FunctionType):
            return self.is_users_module(module_name(getattr(value, "__globals__", value)))
        return self.is_users_module((value if isinstance(value, type) else type(value)).__module__)


def module_name(value: Any) -> str:
    """The name of the module whose variables ``value`` holds, if any."""
    name = value.get("__name__") if type(value) is dict else None
    module = sys.modules.get(name) if isinstance(name, str) else None
    return str(name) if module is not None and vars(module) is value else ""


def _by_name(value: Any) -> Place | None:
    """In the module that it says it is from."""
    owner = value if callable(value) else type(value)
    module = sys.modules.get(str(getattr(owner, "__module__", None)))
    if not isinstance(module, ModuleType):
        return None
    label = getattr(owner, "__qualname__", None) or getattr(owner, "__name__", None)
    found: Any = module
    for step in str(label).split("."):
        found = getattr(found, step, None)
    if found is value:
        return Place(module.__name__, f".{label}")
    if isinstance(found, Derivative) and found.primal is value:
        return Place(module.__name__, f".{label}.primal")
    names = (name for name, held in vars(module).items() if held is value)
    return next((Place(module.__name__, f".{name}") for name in names), None)
