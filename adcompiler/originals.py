"""Keep monkeypatches of NumPy, ``math``, ``cmath`` and ``operator`` out of the compiler.

After ``np.sin = my_sin``, the program's own calls must run ``my_sin``. The derivative rule of
``np.cos`` must still run the real sine, and so must the compiler. So at import each of these
modules gets a shallow copy, which nothing changes afterwards:

- Generated code always runs on the copies (``original``).
- The compiler's own modules import the real ones. Each specialization first calls ``insulate``,
  which rebinds their globals to the copies if it finds a patch.
- The compiler's tables are keyed by the real functions, so its modules are imported with the
  patches lifted (``reinstated``).

A call of compiled code runs nothing in this module.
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

# The modules that are copied, each with the prefixes of the private modules behind it.
_HOMES = {
    math: (),
    cmath: (),
    operator: ("_operator",),
    np: ("numpy._core", "numpy.lib._"),
    np.linalg: ("numpy.linalg._",),
    np.fft: ("numpy.fft._",),
}
# By the id of the real module's namespace. They are filled at the end of this file.
_copies = {id(vars(module)): ModuleType(module.__name__) for module in _HOMES}


def original(value: Any) -> Any:
    """The unpatched copy of ``value`` if it is one of the modules, and otherwise ``value``."""
    return _copies.get(id(vars(value)), value) if type(value) is ModuleType else value


def original_namespace(namespace: dict[str, Any]) -> dict[str, Any]:
    """The same for the ``vars`` of a module."""
    return vars(_copies[id(namespace)]) if id(namespace) in _copies else namespace


def is_copy(namespace: dict[str, Any]) -> bool:
    return any(namespace is vars(module) for module in _copies.values())


def _replaced() -> list[tuple[dict[str, Any], str, Any]]:
    """Each patch now in force, as a namespace, a name and the real function."""
    return [
        (namespace, name, function)
        for namespace, functions in _functions
        if not functions.items() <= namespace.items()  # One quick test when nothing is patched.
        for name, function in functions.items()
        if namespace.get(name, function) is not function
    ]


def insulate() -> None:
    """If anything is patched, make the globals of this project's modules name the copies."""
    if all(namespace is vars(builtins) for namespace, *_ in _replaced()):  # It has no copy.
        return
    for name, module in sys.modules.copy().items():
        if name.partition(".")[0] in ("adcompiler", "adcompiler_rules") and name != __name__:
            names = vars(module)
            names.update({k: original(x) for k, x in names.copy().items() if original(x) is not x})


@contextmanager
def reinstated() -> Iterator[None]:
    """Lift the patches while part of the compiler is imported, and then ``insulate`` it."""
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
    """The real functions for names that were patched even before this module was imported.

    A patch of ``np.sin`` leaves the real one in the private module that defines it.
    """
    if not (prefixes := _HOMES[module]):
        return _recovered_built_ins(module)
    public, found = _public_functions(module), dict[str, list[Any]]()
    for home_name in sorted(name for name in sys.modules.copy() if name.startswith(prefixes)):
        home = vars(sys.modules[home_name])
        for name in home.get("__all__", home if module is operator else ()):
            if name in public and name in home:
                found.setdefault(name, []).append(home[name])
    return {
        name: candidates[0]
        for name, candidates in found.items()
        if not any(x is public[name] for x in candidates)
    }


def _recovered_built_ins(module: ModuleType) -> dict[str, Any]:
    """The same for a module written in C, which has no private module behind it.

    A function that a wrapper calls is still alive, and must keep its identity, so it is found among
    the objects that refer to its module. Any other comes from a fresh instance of the module.
    """

    def is_own(name: str, value: Any) -> bool:
        return type(value) is BuiltinFunctionType and (value.__self__, value.__name__) == (
            module,
            name,
        )

    patched = [k for k, x in _public_functions(module).items() if not is_own(k, x)]
    if not patched or module.__spec__ is None or module.__spec__.loader is None:
        return {}
    module.__spec__.loader.exec_module(fresh := importlib.util.module_from_spec(module.__spec__))
    alive = gc.get_referrers(module)
    return {
        name: next((x for x in alive if is_own(name, x)), vars(fresh)[name])
        for name in patched
        if name in vars(fresh)
    }


def _public_functions(module: ModuleType) -> dict[str, Any]:
    return {name: x for name, x in vars(module).items() if callable(x) and name[0] != "_"}


for _module in _HOMES:
    vars(original(_module)).update({name: original(x) for name, x in vars(_module).items()})
    vars(original(_module)).update(_recovered(_module))
# For each watched namespace, the real functions by name.
_functions = [(vars(module), _public_functions(original(module))) for module in (*_HOMES, builtins)]
