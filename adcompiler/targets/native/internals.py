"""What the compiler does to Numba beyond its public interface, to compile less and faster.

It is imported only for the releases that it is known to fit. On others, kernels are compiled by a
plain ``numba.njit``, as those of a saved module are.

The pipeline leaves out the passes that find nothing to do in a kernel, which has no closures,
``with`` blocks, ``raise`` statements or array expressions, and whose variables each have one type.
Those take a fifth of the time, and more for a long kernel. ``codegen.py`` has its last steps.

Code that is copied into generated modules cannot import this. So the intrinsics use
``numba.core.cgutils`` and ``sigutils`` directly, and ``aot/kernel_cache.py`` has its own remedy for
the counter that ``_compiling`` describes.
"""

import itertools
import pickle
import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import FunctionType
from typing import Any

import llvmlite
import numba
import numpy as np
import numpy.ma  # Else Numba imports it at the first call, when a fork would not wait for that.
from numba.core import ir, serialize, sigutils
from numba.core.bytecode import FunctionIdentity
from numba.core.compiler import CompilerBase, CompileResult, DefaultPassBuilder
from numba.core.compiler_lock import global_compiler_lock
from numba.core.compiler_machinery import AnalysisPass, FunctionPass, register_pass
from numba.core.extending import _Intrinsic
from numba.core.runtime import rtsys
from numba.core.typed_passes import IRLegalization, NativeLowering
from numba.core.untyped_passes import FixupArgs

from adcompiler.compiling import compiling, fork_safe, with_large_stack
from adcompiler.targets.native import cache_folder
from adcompiler.targets.native.codegen import KernelLibrary, KernelLowering

_FORMAT = 3  # of what _DiskCache stores

fork_safe(global_compiler_lock)  # The user's own functions compile under it too.


def cached_dispatcher(function: FunctionType, options: dict[str, Any]) -> Any:
    """``numba.njit``, with its code kept on disk under the name of the function's module."""
    is_kernel = options.get("nogil", False)  # The routines are written by hand.
    passes = {"pipeline_class": KernelCompiler} if is_kernel else {}
    dispatcher = numba.njit(**options, **passes)(function)
    dispatcher._cache = _DiskCache(function.__module__)
    dispatcher.compile = _compiling()(with_large_stack(dispatcher.compile))
    return dispatcher


def is_cached(value: Any) -> bool:
    return numba.extending.is_jitted(value) and isinstance(value._cache, _DiskCache)


def parts_of_intrinsic(value: Any) -> tuple[FunctionType, bool] | None:
    """Its definition, and its ``prefer_literal``."""
    return (value._defn, value._prefer_literal) if isinstance(value, _Intrinsic) else None


@contextmanager
def _compiling() -> Iterator[None]:
    """Numba tells its own helpers apart by a counter, which begins at 1 in every process.

    Two different helpers could so come out of the cache under one name, and the linker would keep
    only one. So they are numbered from a random start, and Numba's counter is left where it was.
    """
    with compiling("native code"), global_compiler_lock:
        usual = FunctionIdentity._unique_ids
        try:
            FunctionIdentity._unique_ids = itertools.count(secrets.randbits(62))
            yield
        finally:
            FunctionIdentity._unique_ids = usual


# The cache


class _DiskCache:
    """Replaces a dispatcher's cache. Numba calls it before and after compiling, under its lock.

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
        return cache_folder.digest(
            _FORMAT, self.home, types, _toolchain(), context.codegen().magic_tuple()
        )


def _toolchain() -> Any:
    """What else machine code depends on. Each of Numba's settings counts, unless known not to."""
    settings = {
        name: value
        for name, value in sorted(vars(numba.config).items())
        if name.isupper() and not ("THREAD" in name or "CACHE" in name)
    }
    return sys.version, np.__version__, numba.__version__, llvmlite.__version__, settings


# The pipeline

# By name, so that a pass which another release of Numba adds or renames is run.
_IDLE = {
    *("WithLifting", "InlineClosureLikes", "MakeFunctionToJitFunction", "RewriteDynamicRaises"),
    *("RewriteSemanticConstants", "DeadBranchPrune", "GenericRewrites", "NopythonRewrites"),
    *("FindLiterallyCalls", "LiteralUnroll", "LiteralPropagationSubPipelinePass"),
    *("InlineInlinables", "InlineOverloads", "IRProcessing", "ReconstructSSA", "PreLowerStripPhis"),
}


def _gives_up(block: Any) -> bool:
    """Whether it is just ``return None``."""
    if len(block.body) != 3 or not isinstance(block.terminator, ir.Return):
        return False
    first = getattr(block.body[0], "value", None)
    return isinstance(first, ir.Const) and first.value is None


@register_pass(mutates_CFG=True, analysis_only=False)
class ShareExits(FunctionPass):  # type: ignore[misc]
    """Numba releases every live variable at each exit, which with many guards is most code."""

    _name = "adcompiler_share_exits"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        blocks = state.func_ir.blocks
        exits = {label for label, block in blocks.items() if label and _gives_up(block)}
        kept = max(exits, default=None)
        for last in (block.terminator for block in blocks.values()):
            for field in "truebr", "falsebr", "target":
                if getattr(last, field, None) in exits:
                    setattr(last, field, kept)
        for label in exits - {kept}:
            del blocks[label]
        return len(exits) > 1


@register_pass(mutates_CFG=False, analysis_only=False)
class KeepNumbers(AnalysisPass):  # type: ignore[misc]
    """Deleting a number frees nothing, and is one more store for LLVM to reason about.

    Like the pass that places the deletions, it poses as an analysis, after which they may stay.
    """

    _name = "adcompiler_keep_numbers"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        models = state.targetctx.data_model_manager

        def is_needed(step: Any) -> bool:
            if not isinstance(step, ir.Del):
                return True
            return bool(models[state.typemap[step.value]].contains_nrt_meminfo())

        for block in state.func_ir.blocks.values():
            block.body = list(filter(is_needed, block.body))
        return False


@register_pass(mutates_CFG=True, analysis_only=False)
class LowerKernel(NativeLowering):  # type: ignore[misc]
    _name = "adcompiler_lower_kernel"
    lowering_class = KernelLowering

    def run_pass(self, state: Any) -> Any:
        state.library = KernelLibrary(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        return super().run_pass(state)


# Earlier releases drive LLVM through another interface.
_REPLACED = {NativeLowering: LowerKernel} if numba.version_info.short >= (0, 68) else {}


class KernelCompiler(CompilerBase):  # type: ignore[misc]
    def define_pipelines(self) -> list[Any]:
        manager = DefaultPassBuilder.define_nopython_pipeline(self.state)
        manager.passes = [
            (_REPLACED.get(step, step), description)
            for step, description in manager.passes
            if step.__name__ not in _IDLE
        ]
        manager.add_pass_after(ShareExits, FixupArgs)
        manager.add_pass_after(KeepNumbers, IRLegalization)
        manager.finalize()
        return [manager]
