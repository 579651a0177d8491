"""A ``numba.njit`` that compiles each definition once, for all derivatives and all processes.

A definition moves to a module of its own, which holds just the globals that it reads, and is named
by a hash of its code and of those. So equal names mean equal code: in ``sys.modules``, on disk, and
among the symbols of the linker, which resolves them by name alone.
"""

from __future__ import annotations

import builtins
import dis
import hashlib
import itertools
import marshal
import pickle
import secrets
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from types import CodeType, FunctionType, ModuleType
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import serialize, sigutils
from numba.core.bytecode import FunctionIdentity
from numba.core.compiler import CompileResult
from numba.core.compiler_lock import global_compiler_lock
from numba.core.extending import _Intrinsic
from numba.core.runtime import rtsys

from adcompiler.compiling import compiler_lock, compiling, fork_safe, with_large_stack
from adcompiler.targets.native import cache_folder
from adcompiler.targets.native.passes import KernelCompiler
from adcompiler_rules.plain.originals import original

_PREFIX = "adcompiler_native_"
_FORMAT = 1  # of what _DiskCache stores
_VERSIONED = {"numpy", "numba", "llvmlite", *sys.stdlib_module_names}

fork_safe(global_compiler_lock)  # The user's own functions compile under it too.


class _UnkeyableError(Exception):
    """A function reads a value that Numba would freeze into its code, and that no key covers."""


def njit(signature: str | None = None, **options: Any) -> Callable[[FunctionType], Any]:
    def decorate(function: FunctionType) -> Any:
        if not numba.config.DISABLE_JIT:
            with suppress(_UnkeyableError), compiler_lock, global_compiler_lock:
                return _dispatcher(function, signature, options)
        return numba.njit(signature, **options)(function)

    return decorate


def _dispatcher(function: FunctionType, signature: str | None, options: dict[str, Any]) -> Any:
    ordered = {key: sorted(x) if type(x) is set else x for key, x in options.items()}

    def wrap(moved: FunctionType) -> Any:
        is_kernel = options.get("nogil", False)  # The routines are written by hand.
        passes = {"pipeline_class": KernelCompiler} if is_kernel else {}
        dispatcher = numba.njit(**options, **passes)(moved)
        dispatcher._cache = _DiskCache(moved.__module__)
        dispatcher.compile = compiling("native code")(with_large_stack(dispatcher.compile))
        if signature is not None:
            dispatcher.compile(signature)
            dispatcher.disable_compile()
        return dispatcher

    return _shared(function, (signature, ordered), wrap)


def _shared(function: FunctionType, settings: Any, wrap: Callable[[FunctionType], Any]) -> Any:
    """``wrap`` of the first function that had this code, these globals and these settings."""
    if function.__closure__ or function.__defaults__ or function.__kwdefaults__:
        raise _UnkeyableError
    code, scope = function.__code__, function.__globals__
    names = sorted(
        {name for name in _globals_in(code) if name in scope or name not in vars(builtins)}
    )
    values = {name: _keyable(scope.get(name)) for name in names}
    homes = [x.__name__ if isinstance(x, ModuleType) else x.__module__ for x in values.values()]
    # Later versions of marshal write equal objects in ways that depend on their reference counts.
    home = _PREFIX + _digest(marshal.dumps(_unplaced(code), 2), names, homes, settings)[:32]
    module = vars(sys.modules.setdefault(home, ModuleType(home)))
    if code.co_name not in module:
        module.update(values)
        module[code.co_name] = wrap(FunctionType(code, module))
    return module[code.co_name]


def _keyable(value: Any) -> Any:
    if isinstance(value, ModuleType) and value.__name__.partition(".")[0] in _VERSIONED:
        return original(value)
    if isinstance(value, _Intrinsic):
        literal = value._prefer_literal
        return _shared(value._defn, literal, numba.extending.intrinsic(prefer_literal=literal))
    if numba.extending.is_jitted(value) and isinstance(value._cache, _DiskCache):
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


def _digest(*parts: Any) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()


class _DiskCache:
    """What a dispatcher asks before it compiles, and tells afterwards, under Numba's lock.

    Numba's own cache needs a source file, has no checksums, and keeps an index that processes race
    to rewrite.
    """

    def __init__(self, home: str) -> None:
        self.home = home

    @property
    def cache_path(self) -> Any:
        return cache_folder.location()

    def load_overload(self, signature: Any, context: Any) -> Any:
        if (contents := cache_folder.read(self._key(signature, context))) is not None:
            with suppress(Exception):
                rtsys.initialize(context)  # The rest of Numba's start-up is only for compiling.
                return CompileResult._rebuild(context, *pickle.loads(contents))
        # Numba tells its own helpers apart by a counter. If every process began at 1, two different
        # helpers could come out of the cache under one name, and the linker would keep only one.
        FunctionIdentity._unique_ids = itertools.count(secrets.randbits(62))
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        # Dynamic globals are addresses in this process, and lifted code runs in object mode.
        if self.cache_path is None or result.library.has_dynamic_globals or result.lifted:
            return
        with suppress(Exception):
            contents = serialize.dumps(result._replace(type_annotation=None)._reduce())
            cache_folder.write(self._key(signature, result.target_context), contents)

    def flush(self) -> None:
        """No entry is ever stale."""

    def _key(self, signature: Any, context: Any) -> str:
        arguments, result = sigutils.normalize_signature(signature)
        types = [str(type_) for type_ in (*arguments, result)]
        return _digest(_FORMAT, self.home, types, _toolchain(), context.codegen().magic_tuple())


def _toolchain() -> Any:
    """Every setting of Numba's counts, so that a new one cannot be missed, unless known not to."""
    settings = {
        name: value
        for name, value in sorted(vars(numba.config).items())
        if name.isupper() and not ("THREAD" in name or "CACHE" in name)
    }
    return sys.version, np.__version__, numba.__version__, llvmlite.__version__, settings
