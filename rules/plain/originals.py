"""The libraries as they were when the rules were written down.

A program may replace ``np.sin``. Its own calls follow that, but the rule for ``np.cos`` must not.
"""

import builtins
import cmath
import math
import operator
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

import numpy as np

_MODULES = math, cmath, operator, np, np.linalg, np.fft
_copies = {id(vars(module)): ModuleType(module.__name__) for module in _MODULES}


def original(value: Any) -> Any:
    """The copy of a library's module. Any other value is its own original."""
    return _copies.get(id(vars(value)), value) if type(value) is ModuleType else value


def original_namespace(namespace: dict[str, Any]) -> dict[str, Any]:
    return vars(_copies[id(namespace)]) if id(namespace) in _copies else namespace


@contextmanager
def reinstated() -> Iterator[None]:
    """Put back the functions that a program has replaced, while the compiler learns their names."""
    known = [(vars(module), vars(original(module))) for module in _MODULES]
    replaced = [
        (namespace, name, namespace[name], function)
        for namespace, functions in [*known, (vars(builtins), _builtins)]
        for name, function in functions.items()
        if callable(function) and name[0] != "_" and namespace.get(name, function) is not function
    ]
    try:
        for namespace, name, _, function in replaced:
            namespace[name] = function
        yield
    finally:
        for namespace, name, replacement, _ in replaced:
            namespace[name] = replacement


_builtins = dict(vars(builtins))
for _module in _MODULES:
    vars(original(_module)).update(vars(_module))
