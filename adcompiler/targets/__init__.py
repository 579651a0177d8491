"""Turn typed IR into Python source, for each array library.

A target is a module with ``writer`` and ``define``; ``numpy_target.py`` is the smallest. The
others, ``native`` for Numba and ``device`` for CuPy, first rewrite the IR to call kernels. All
print through ``python``, and give a ``Module``. Callers use ``build``.
"""

from __future__ import annotations

import importlib
import importlib.util
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from types import MappingProxyType, ModuleType
from typing import Any, NamedTuple

from adcompiler import originals
from adcompiler.compiling import compiler_lock
from adcompiler.ir.jitted import may_repay_a_kernel
from adcompiler.ir.nodes import Function, Var
from adcompiler.targets.module import Module
from adcompiler.targets.python.writer import Style, Writer
from adcompiler.transform.overlapping_stores import with_buffered_stores

__all__ = ["TARGETS", "Module", "build", "define", "require", "require_runnable", "writer"]


class Target(NamedTuple):
    module: str  # It has ``writer`` and ``define``, and is imported on first use.
    library: str
    extra: str | None = None


TARGETS = {
    "numpy": Target("adcompiler.targets.numpy_target", "numpy"),
    "numba": Target("adcompiler.targets.native", "numba", extra="native"),
    "cupy": Target("adcompiler.targets.device", "cupy"),  # Printing it needs no CuPy.
}
_JITTED = "jitted"  # What "numpy" becomes for code that the user compiled with Numba.
_MODULES = {name: x.module for name, x in TARGETS.items()} | {_JITTED: "adcompiler.targets.jitted"}


def require(target: str) -> None:
    """Raise unless ``target`` is known and its library is installed."""
    if not isinstance(target, str) or target not in TARGETS:
        raise ValueError(f"unknown target {target!r}: choose {' or '.join(map(repr, TARGETS))}")
    _, library, extra = TARGETS[target]
    if extra is not None and importlib.util.find_spec(library) is None:
        remedy = f"install it with: pip install 'adcompiler[{extra}]'"
        raise ImportError(f"target={target!r} needs {library}; {remedy}", name=library)


def require_runnable(target: str) -> None:
    """Raise unless code for ``target`` can run here. Printing it needs less."""
    if target != "cupy":
        return
    try:
        runtime = importlib.import_module("cupy.cuda.runtime")
    except ImportError as error:
        remedy = "pip install 'adcompiler[cuda13]', or 'adcompiler[cuda12]' for a driver of CUDA 12"
        raise ImportError(f"target='cupy' needs CuPy; {remedy}", name="cupy") from error
    try:
        reason = None if runtime.getDeviceCount() else "there is no device"
    except runtime.CUDARuntimeError as error:
        reason = str(error)
    if reason is not None:
        raise RuntimeError(
            f"target='cupy' needs an NVIDIA GPU and its CUDA driver, and CuPy finds none "
            f"({reason}); without them its source can still be printed, with adcompiler.source"
        )


@cache
def _printer(target: str) -> ModuleType:
    with compiler_lock, originals.reinstated():
        return importlib.import_module(_MODULES[target])


def writer(target: str, helper_modules: Iterable[ModuleType] = ()) -> Writer:
    """An empty module. It copies in the functions of ``helper_modules`` that its code calls."""
    require(target)
    empty: Writer = _printer(target).writer(helper_modules)
    return empty


def define(into: Writer, functions: Sequence[Function], target: str, style: Style) -> list[str]:
    """Add ``functions``, which may hand each other any of their results, and give their names."""
    safe, defaults = list(map(with_buffered_stores, functions)), dict(style.defaults)
    for old, new in zip(functions, safe, strict=True):
        pairs = zip(old.body.params, new.body.params, strict=True)
        defaults.update({twin: defaults[param] for param, twin in pairs if param in defaults})
    return list(_printer(target).define(into, safe, replace(style, defaults=defaults)))


def build(
    functions: Sequence[Function],
    target: str,
    *,
    docstring: str = "",
    unpack: bool = False,
    defaults: Mapping[Var, Any] = MappingProxyType({}),
    strict_errors: bool = False,
) -> Module:
    """One module for ``functions``.

    Each takes its parameters by position and returns a tuple, or with ``unpack`` its one result.
    ``defaults`` gives trailing parameters a default. With ``strict_errors``, the ``np.errstate``
    that silences derivative arithmetic never covers an operation of the user's.
    """
    module: Writer
    if target == "numpy" and any(map(may_repay_a_kernel, functions)):
        target, module = _JITTED, _printer(_JITTED).writer()
    else:
        module = writer(target)
    names = define(module, functions, target, Style(unpack, defaults, strict_errors))
    return module.finish(names, docstring)
