"""Tell the user's code from that of the libraries, whose modules keep no differentiated values."""

from __future__ import annotations

import functools
import os
import sys
import sysconfig
from pathlib import PurePath
from types import ModuleType

import adcompiler_rules

_STANDARD = sysconfig.get_path("stdlib") + os.sep
_OWN = tuple(
    f"{PurePath(file).parents[depth]}{os.sep}"
    for file, depth in ((__file__, 2), (adcompiler_rules.__file__, 0))
)
_INSTALLED = {"site-packages", "dist-packages"}
_PACKAGES = {"numpy", "scipy", "numba", "llvmlite", "pandas", "matplotlib", "torch", "jax", "cupy"}
_HEAP_TYPE = 1 << 9


@functools.lru_cache(maxsize=4096)
def is_library_file(name: str) -> bool:
    """Names would mislead: a user's module may be called ``signal`` or ``statistics``."""
    parts = PurePath(name).parts
    for folder, package in zip(parts, parts[1:], strict=False):
        if folder in _INSTALLED:
            return package in _PACKAGES or name.startswith(_OWN)
    return name.startswith((_STANDARD, "<frozen ", *_OWN))


def is_library_module(module: ModuleType) -> bool:
    namespace = vars(module)
    if isinstance(file := namespace.get("__file__"), str):
        return is_library_file(file)
    return namespace.get("__name__") in sys.builtin_module_names


def is_library_class(kind: type) -> bool:
    if not kind.__flags__ & _HEAP_TYPE:
        return True
    module = sys.modules.get(str(kind.__module__))
    # `types.new_class` and the like put their own module's name on the user's classes.
    return module is not None and is_library_module(module) and kind.__name__ in vars(module)
