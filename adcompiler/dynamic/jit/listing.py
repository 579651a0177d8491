"""The source that the dynamic route has generated for a function."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from types import FunctionType, MethodType
from typing import Any

from adcompiler.dynamic.codegen.versions import version_of
from adcompiler.dynamic.jit.regions import regions_of
from adcompiler.errors import CompileError
from adcompiler.specialize.core.requests import Gradient

_HEADER = '''"""Dynamic code. The ledger runs loops, expressions and operations as typed regions.

A formula's arguments are its variables in order, each `_` being one more. On numbers it runs as one
row of the tape. The regions and rows compiled so far follow, except those of a single call.
"""
'''


def source(
    f: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any], mode: str, target: str
) -> str:
    """The dynamic version of ``f`` and its regions. It is the same for all arguments."""
    function: Any = f
    while not isinstance(function, FunctionType):
        if isinstance(function, (partial, MethodType)):
            function = function.func if isinstance(function, partial) else function.__func__
        elif isinstance(function, Gradient):
            function = function.primal
        elif isinstance(type(function).__call__, FunctionType):
            function = type(function).__call__
        else:
            raise CompileError(f"{f!r} has no source code", "wrap the call in a Python function")
    version = version_of(function)
    if isinstance(version, CompileError):
        raise CompileError(version.cause, version.remedy, version.origin)
    programs = [region.program for code in version.outlined for region in regions_of(code, target)]
    compiled = [text for program in programs for text in program.sources(reverse=mode != "jvp")]
    for text, site in version.formulas.items():
        compiled += [f"# formulas[{text!r}]\n{code}" for code in site.sources(mode != "jvp")]
    return "\n\n".join([_HEADER, version.source, *compiled])
