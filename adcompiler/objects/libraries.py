"""Tell the user's code from that of the libraries, whose modules keep no differentiated values."""

from __future__ import annotations

import functools
import itertools
import os
import sys
import sysconfig
from collections.abc import Iterable
from pathlib import PurePath
from types import ModuleType
from typing import Any

import numpy as np

import adcompiler_rules

_STANDARD = sysconfig.get_path("stdlib") + os.sep
_OWN = tuple(
    f"{PurePath(file).parents[depth]}{os.sep}"
    for file, depth in ((__file__, 1), (adcompiler_rules.__file__, 0))
)
_INSTALLED = {"site-packages", "dist-packages"}
_PACKAGES = set("numpy scipy numba llvmlite pandas matplotlib torch jax cupy cupyx".split())

HEAP_TYPE = 1 << 9  # The flag of a class that was made at run time.
DISPATCHER: Any = type(np.sum)  # NumPy wraps in these the functions that it writes in Python.


def is_among(function: object, known: Iterable[object]) -> bool:
    """By identity, since a callable may have no hash, or one that runs the user's code."""
    return any(function is other for other in known)


def is_own_file(name: str) -> bool:
    """Whether it is one of the compiler's, or of its rules."""
    return name.startswith(_OWN)


@functools.lru_cache(maxsize=4096)
def is_library_file(name: str) -> bool:
    """Names would mislead: a user's module may be called ``signal`` or ``statistics``."""
    if (package := installed_package(name)) is not None:
        return package in _PACKAGES or name.startswith(_OWN)
    return name.startswith((_STANDARD, "<frozen ", *_OWN))


@functools.lru_cache(maxsize=4096)
def installed_package(file: str) -> str | None:
    """The name of the package that a file belongs to, if an installer put it there."""
    pairs = itertools.pairwise(PurePath(file).parts)
    return next((package for folder, package in pairs if folder in _INSTALLED), None)


def is_library_module(module: ModuleType) -> bool:
    namespace = vars(module)
    if isinstance(file := namespace.get("__file__"), str):
        return is_library_file(file)
    return namespace.get("__name__") in sys.builtin_module_names


def is_library_class(kind: type) -> bool:
    if not kind.__flags__ & HEAP_TYPE:
        return True
    module = sys.modules.get(str(kind.__module__))
    # `types.new_class` and the like put their own module's name on the user's classes.
    return module is not None and is_library_module(module) and kind.__name__ in vars(module)
