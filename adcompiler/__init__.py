"""Source-to-source automatic differentiation for plain Python and NumPy."""

import importlib
from typing import TYPE_CHECKING

from adcompiler import originals
from adcompiler.compiling import compiler_lock
from adcompiler.errors import CompileError

if TYPE_CHECKING:
    from adcompiler.api import (
        check_grads,
        checkpoint,
        checkpointed,
        debug_nans,
        flatten,
        forward_mode,
        grad,
        hessian,
        hvp,
        ignore,
        jacobian,
        jvp,
        jvp_rule,
        non_differentiable,
        source,
        stop_gradient,
        value_and_grad,
        vjp,
        vjp_rule,
        vmap,
    )

__all__ = [
    "CompileError",
    "check_grads",
    "checkpoint",
    "checkpointed",
    "debug_nans",
    "flatten",
    "forward_mode",
    "grad",
    "hessian",
    "hvp",
    "ignore",
    "jacobian",
    "jvp",
    "jvp_rule",
    "non_differentiable",
    "source",
    "stop_gradient",
    "value_and_grad",
    "vjp",
    "vjp_rule",
    "vmap",
]

with originals.reinstated():
    importlib.import_module("adcompiler_rules")

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """The compiler takes longer to import than NumPy does, so it is loaded on first use."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        with compiler_lock, originals.reinstated():
            return getattr(importlib.import_module("adcompiler.api"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
