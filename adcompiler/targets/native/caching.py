"""A ``numba.njit`` that compiles each definition once, for all derivatives and all processes.

A definition moves to a module of its own, which holds just the globals that it reads, and is named
by a hash of its code and of those. So equal names mean equal code: in ``sys.modules``, on disk, and
among the symbols of the linker, which resolves them by name alone.
"""

from __future__ import annotations

import builtins
import dis
import marshal
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numba

from adcompiler.compiling import compiler_lock
from adcompiler.originals import original
from adcompiler.targets.native import internals
from adcompiler.targets.native.cache_folder import digest

_PREFIX = "adcompiler_native_"
_VERSIONED = {"numpy", "numba", "llvmlite", *sys.stdlib_module_names}


class _UnkeyableError(Exception):
    """A function reads a value that Numba would freeze into its code, and that no key covers."""


def njit(signature: str | None = None, **options: Any) -> Callable[[FunctionType], Any]:
    def decorate(function: FunctionType) -> Any:
        if not numba.config.DISABLE_JIT:
            with suppress(_UnkeyableError), compiler_lock:
                return _dispatcher(function, signature, options)
        return numba.njit(signature, **options)(function)

    return decorate


def _dispatcher(function: FunctionType, signature: str | None, options: dict[str, Any]) -> Any:
    ordered = {key: sorted(x) if type(x) is set else x for key, x in options.items()}

    def wrap(moved: FunctionType) -> Any:
        dispatcher = internals.cached_dispatcher(moved, options)
        if signature is not None:
            dispatcher.compile(signature)
            dispatcher.disable_compile()
        return dispatcher

    return _shared(function, (signature, ordered), wrap)


def _shared(
    function: FunctionType,
    settings: Any,
    wrap: Callable[[FunctionType], Any],
    writes_ir: bool = False,
) -> Any:
    """``wrap`` of the first function that had this code, these globals and these settings.

    One that ``writes_ir`` is an intrinsic or its helper. It runs as Python, and may call others.
    """
    if function.__closure__ or function.__defaults__ or function.__kwdefaults__:
        raise _UnkeyableError
    code, scope = function.__code__, function.__globals__
    names = sorted(
        {name for name in _globals_in(code) if name in scope or name not in vars(builtins)}
    )
    values = {name: _keyable(scope.get(name), writes_ir) for name in names}
    homes = [x.__name__ if isinstance(x, ModuleType) else x.__module__ for x in values.values()]
    # Later versions of marshal write equal objects in ways that depend on their reference counts.
    home = _PREFIX + digest(marshal.dumps(_unplaced(code), 2), names, homes, settings)[:32]
    module = vars(sys.modules.setdefault(home, ModuleType(home)))
    if code.co_name not in module:
        module.update(values)
        module[code.co_name] = wrap(FunctionType(code, module))
    return module[code.co_name]


def _keyable(value: Any, writes_ir: bool) -> Any:
    if writes_ir and type(value) is FunctionType:
        return _shared(value, None, lambda helper: helper, writes_ir)
    if isinstance(value, ModuleType) and value.__name__.partition(".")[0] in _VERSIONED:
        return original(value)
    if parts := internals.parts_of_intrinsic(value):
        definition, literal = parts
        return _shared(definition, literal, numba.extending.intrinsic(prefer_literal=literal), True)
    if internals.is_cached(value):
        return value
    raise _UnkeyableError


def _globals_in(code: CodeType) -> Iterator[str]:
    for instruction in dis.get_instructions(code):
        if instruction.opname == "LOAD_GLOBAL":
            yield instruction.argval
        elif isinstance(instruction.argval, CodeType):
            yield from _globals_in(instruction.argval)


def _unplaced(code: CodeType) -> CodeType:
    """Without its file and lines, which change with the comments that cite the user's code."""
    constants = tuple(_unplaced(x) if isinstance(x, CodeType) else x for x in code.co_consts)
    return code.replace(co_filename="", co_firstlineno=1, co_linetable=b"", co_consts=constants)
