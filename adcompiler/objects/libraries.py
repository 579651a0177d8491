"""Tell the user's code from that of the libraries, whose modules keep no differentiated values.

A *library* is the standard library, the compiler, or one of ``PACKAGES``. Any other package that an
installer has put in place is *installed*, and is differentiated like the user's own code.
"""

from __future__ import annotations

import functools
import itertools
import os
import sys
import sysconfig
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path, PurePath
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

import adcompiler_rules

_STANDARD_FOLDER = sysconfig.get_path("stdlib") + os.sep
_OWN = tuple(
    f"{PurePath(file).parents[depth]}{os.sep}"
    for file, depth in ((__file__, 1), (adcompiler_rules.__file__, 0))
)
_INSTALLED = {"site-packages", "dist-packages"}

STANDARD = sys.stdlib_module_names
# Those that have arrays or tables of their own.
ARRAY_PACKAGES = set("scipy pandas cupy cupyx torch jax jaxlib tensorflow".split())
PACKAGES = {"numpy", "numba", "llvmlite", "matplotlib", *ARRAY_PACKAGES}
# Two subsets: what generated code may import, and what has globals that need no guard.
IMPORTABLE = {"numpy", "scipy", "numba", *STANDARD}
CONSTANT = {"numpy", "scipy", "math", "cmath", "operator", "builtins", "adcompiler_rules"}

HEAP_TYPE = 1 << 9  # The flag of a class that was made at run time.
DISPATCHER: Any = type(np.sum)  # NumPy wraps in these the functions that it writes in Python.


def is_among(function: object, known: Iterable[object]) -> bool:
    """By identity, since a callable may have no hash, or one that runs the user's code."""
    return any(function is other for other in known)


def package_of(definition: Any) -> str:
    """The top-level package that a class or a function names as its own."""
    return str(definition.__module__).partition(".")[0]


def is_own_file(name: str) -> bool:
    """Whether it is one of the compiler's, or of its rules."""
    return name.startswith(_OWN)


@functools.lru_cache(maxsize=4096)
def is_library_file(name: str) -> bool:
    """Names would mislead: a user's module may be called ``signal`` or ``statistics``."""
    if (package := installed_package(name)) is not None:
        return package in PACKAGES or name.startswith(_OWN)
    return name.startswith((_STANDARD_FOLDER, "<frozen ", *_OWN))


@functools.lru_cache(maxsize=4096)
def installed_package(file: str) -> str | None:
    """The name of the package that a file belongs to, if an installer put it there."""
    path = PurePath(file)
    for folder, package in itertools.pairwise(path.parts):
        if folder in _INSTALLED:
            return package
    for entry in (path, *path.parents):  # `pip install --target` fills a folder of any name.
        if entry.name in _recorded_in(str(entry.parent)):
            return entry.name
    return None


@functools.lru_cache(maxsize=4096)
def _recorded_in(folder: str) -> set[str]:
    """The top-level names that installers have recorded there, if modules are imported from it."""
    names: set[str] = set()
    if folder in (os.path.abspath(x) for x in sys.path if isinstance(x, str)):
        with suppress(OSError):
            for record in Path(folder).glob("*.dist-info/RECORD"):
                lines = record.read_text("utf-8", "replace").splitlines()
                names.update(line.partition(",")[0].partition("/")[0] for line in lines)
    return names


def is_library_module(module: ModuleType) -> bool:
    namespace = vars(module)
    if isinstance(file := namespace.get("__file__"), str):
        return is_library_file(file)
    return namespace.get("__name__") in sys.builtin_module_names


def is_library_namespace(namespace: object) -> bool:
    """Whether it is a library's module or class."""
    if isinstance(namespace, ModuleType):
        return is_library_module(namespace)
    return isinstance(namespace, type) and is_library_class(namespace)


def is_installed_function(function: FunctionType) -> bool:
    """Whether it is a package's and no library's. One with no file goes by its module."""
    file = function.__code__.co_filename
    if file.startswith("<") and not is_library_file(file):
        file = str(function.__globals__.get("__file__"))
    return installed_package(file) is not None and not is_library_file(file)


def installed_package_of(value: Any) -> str | None:
    """The installed package that a function, a class or a module comes from."""
    kind = type(value)
    if kind is FunctionType:
        return installed_package(value.__code__.co_filename)
    if not issubclass(kind, (type, ModuleType)):
        return None
    module = sys.modules.get(str(value.__module__)) if issubclass(kind, type) else value
    return installed_package(str(getattr(module, "__dict__", {}).get("__file__")))


def is_library_class(kind: type) -> bool:
    if not kind.__flags__ & HEAP_TYPE:
        return True
    module = sys.modules.get(str(kind.__module__))
    # `types.new_class` and the like put their own module's name on the user's classes.
    return module is not None and is_library_module(module) and kind.__name__ in vars(module)
