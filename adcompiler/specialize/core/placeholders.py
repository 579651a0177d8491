"""Placeholders: arguments of which only the type is known, for compiling ahead of time.

Guards cannot check a placeholder, so whoever specializes on one checks the real argument.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from inspect import Parameter
from typing import Any

from adcompiler.errors import UntypableError
from adcompiler.ir.types import Opaque, Type, is_differentiable


@dataclass(eq=False)
class Placeholder:
    """A value of ``type``.

    If the type is ``assumed`` and not declared, typing narrows it in place to what the code
    requires. If typing needs the value itself, the placeholder is ``fixed`` at its default.
    """

    type: Type
    assumed: bool = False
    default: Any = Parameter.empty
    fixed: bool = False

    def fix(self, name: str) -> Any:
        if self.default is Parameter.empty:
            raise UntypableError(f"the code depends on the value of {name}, not only its type")
        self.fixed = True
        return self.default


class OpenDict(dict[Any, Any]):
    """A dict whose keys are not declared. It gains each key that the code reads.

    Code that goes through all the keys has no typed form. Once it is known that the code does not,
    the dict is ``closed``, and stands for the entries that matter.
    """

    def __init__(self, make_value: Callable[[], Any]) -> None:
        self.make_value, self.closed = make_value, False

    def __missing__(self, key: Any) -> Any:
        return self.setdefault(key, self.make_value())


def stands_for_floats(example: object) -> bool:
    """Whether it is a placeholder for something that holds floats, or may."""
    if isinstance(example, Placeholder):
        return is_differentiable(example.type) or example.type in (Opaque(list), Opaque(tuple))
    return isinstance(example, OpenDict)
