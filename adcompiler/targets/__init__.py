"""Typed IR as Python source, for each array library."""

from __future__ import annotations

import importlib
import importlib.util
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

from adcompiler.ir.nodes import Function, Var
from adcompiler.targets.module import Module
from adcompiler.targets.python.writer import Style

__all__ = ["TARGETS", "Module", "build", "require"]


class Target(NamedTuple):
    module: str  # It has ``build(functions, docstring, style)``, and is imported on first use.
    library: str
    extra: str | None = None


TARGETS = {
    "numpy": Target("adcompiler.targets.numpy_target", "numpy"),
    "numba": Target("adcompiler.targets.native", "numba", extra="native"),
}


def require(target: str) -> None:
    """Raise unless ``target`` is known and its library is installed."""
    if not isinstance(target, str) or target not in TARGETS:
        raise ValueError(f"unknown target {target!r}: choose {' or '.join(map(repr, TARGETS))}")
    _, library, extra = TARGETS[target]
    if extra is not None and importlib.util.find_spec(library) is None:
        remedy = f"install it with: pip install 'adcompiler[{extra}]'"
        raise ImportError(f"target={target!r} needs {library}; {remedy}", name=library)


def build(
    functions: Sequence[Function],
    target: str,
    *,
    docstring: str = "",
    unpack: bool = False,
    defaults: Mapping[Var, Any] = MappingProxyType({}),
    strict_errors: bool = False,
) -> Module:
    """One module for ``functions``, which may hand each other any of their results.

    Each takes its parameters by position and returns a tuple, or with ``unpack`` its one result.
    ``defaults`` gives trailing parameters a default. With ``strict_errors``, the ``np.errstate``
    that silences derivative arithmetic never covers an operation of the user's.
    """
    require(target)
    style = Style(unpack, defaults, strict_errors)
    module: Module = importlib.import_module(TARGETS[target].module).build(
        functions, docstring, style
    )
    return module
