"""Library functions as plain loops, which native code compiles in place of the call.

They give values only, and come after differentiation. A definition is not checked as it runs, so it
must test shapes itself. If it raises, the kernel gives up and the library makes the call. If it is
``unsupported`` for some types, or calls its own function, the library is called back.
"""

import importlib
import sys
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from adcompiler_rules.kinds import Function
from adcompiler_rules.registry import key_of

F = TypeVar("F", bound=Function)

_definitions: dict[Hashable, tuple[Function, bool]] = {}
_MODULES = {
    "bisect": "searches",
    "math": "numbers",
    "numpy": "arrays",
    "scipy.linalg": "linalg",
    "scipy.signal": "signal",
    "scipy.special": "special",
}


def defines(*functions: Any, only_in_loops: bool = False) -> Callable[[F], F]:
    """``only_in_loops`` is for a definition that saves no more than the overhead of a call."""

    def decorate(definition: F) -> F:
        _definitions.update(dict.fromkeys(map(key_of, functions), (definition, only_in_loops)))
        return definition

    return decorate


def definition_of(function: Any, in_loop: bool) -> Function | None:
    for library, module in _MODULES.items():
        if library in sys.modules and f"{__name__}.{module}" not in sys.modules:
            importlib.import_module(f"{__name__}.{module}")
    definition, only_in_loops = _definitions.get(key_of(function), (None, False))
    return definition if in_loop or not only_in_loops else None
