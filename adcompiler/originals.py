"""NumPy, ``math`` and their kin as their authors wrote them.

A program may replace ``np.sin``. Its own calls follow that, but the rule for ``np.cos`` must not,
and nor must the compiler's own code. So each such module has a copy that nothing changes. Generated
code always runs on the copies, and the compiler does from the moment that it sees a replacement.
"""

import builtins
import cmath
import gc
import importlib.util
import math
import operator
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import BuiltinFunctionType, ModuleType
from typing import Any

import numpy as np

# Each with the names of the private modules from which it takes its functions.
_HOMES = {
    math: (),
    cmath: (),
    operator: ("_operator",),
    np: ("numpy._core", "numpy.lib._"),
    np.linalg: ("numpy.linalg._",),
    np.fft: ("numpy.fft._",),
}
_copies = {id(vars(module)): ModuleType(module.__name__) for module in _HOMES}


def original(value: Any) -> Any:
    """The copy of a library's module. Any other value is its own original."""
    return _copies.get(id(vars(value)), value) if type(value) is ModuleType else value


def original_namespace(namespace: dict[str, Any]) -> dict[str, Any]:
    return vars(_copies[id(namespace)]) if id(namespace) in _copies else namespace


def is_copy(namespace: dict[str, Any]) -> bool:
    return any(namespace is vars(module) for module in _copies.values())


def _replaced() -> list[tuple[dict[str, Any], str, Any]]:
    """Each function that a program has replaced, with its namespace and name."""
    return [
        (namespace, name, function)
        for namespace, functions in _functions
        if not functions.items() <= namespace.items()
        for name, function in functions.items()
        if namespace.get(name, function) is not function
    ]


def insulate() -> None:
    """If a function has been replaced, give this project's modules the copies."""
    if all(namespace is vars(builtins) for namespace, *_ in _replaced()):  # That has no copy.
        return
    for name, module in sys.modules.copy().items():
        if name.partition(".")[0] in ("adcompiler", "adcompiler_rules") and name != __name__:
            names = vars(module)
            names.update({k: original(x) for k, x in names.copy().items() if original(x) is not x})


@contextmanager
def reinstated() -> Iterator[None]:
    """Put back the functions that a program has replaced, while the compiler learns their names."""
    replacements = [(namespace, name, namespace[name], old) for namespace, name, old in _replaced()]
    try:
        for namespace, name, _, function in replacements:
            namespace[name] = function
        yield
    finally:
        for namespace, name, replacement, _ in replacements:
            namespace[name] = replacement
        insulate()


def _recovered(module: ModuleType) -> dict[str, Any]:
    """The functions that were replaced even before this was imported."""
    if not _HOMES[module]:
        return _recovered_built_ins(module)
    homes = [x for name, x in sorted(sys.modules.items()) if name.startswith(_HOMES[module])]
    found: dict[str, list[Any]] = {}
    for home in homes:
        exported = vars(home).get("__all__", vars(home) if module is operator else ())
        for name in _public_functions(module).keys() & exported & vars(home).keys():
            found.setdefault(name, []).append(vars(home)[name])
    return {
        name: candidates[0]
        for name, candidates in found.items()
        if not any(x is vars(module)[name] for x in candidates)
    }


def _recovered_built_ins(module: ModuleType) -> dict[str, Any]:
    """One that a wrapper calls is still alive. Any other comes from a fresh module."""

    def is_own(name: str, value: Any) -> bool:
        return type(value) is BuiltinFunctionType and (value.__self__, value.__name__) == (
            module,
            name,
        )

    strangers = [k for k, x in _public_functions(module).items() if not is_own(k, x)]
    if not strangers or module.__spec__ is None or module.__spec__.loader is None:
        return {}
    module.__spec__.loader.exec_module(fresh := importlib.util.module_from_spec(module.__spec__))
    alive = gc.get_referrers(module)
    return {
        name: next((x for x in alive if is_own(name, x)), vars(fresh)[name])
        for name in strangers
        if name in vars(fresh)
    }


def _public_functions(module: ModuleType) -> dict[str, Any]:
    return {name: x for name, x in vars(module).items() if callable(x) and name[0] != "_"}


for _module in _HOMES:
    vars(original(_module)).update({name: original(x) for name, x in vars(_module).items()})
    vars(original(_module)).update(_recovered(_module))
_functions = [(vars(module), _public_functions(original(module))) for module in (*_HOMES, builtins)]
