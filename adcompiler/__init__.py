"""Source-to-source automatic differentiation for plain Python and NumPy."""

from adcompiler.api import (
    check_grads,
    debug_nans,
    flatten,
    forward_mode,
    grad,
    ignore,
    jvp,
    jvp_rule,
    non_differentiable,
    source,
    stop_gradient,
    value_and_grad,
    vjp,
    vjp_rule,
)
from adcompiler.errors import CompileError

__all__ = [
    "CompileError",
    "check_grads",
    "debug_nans",
    "flatten",
    "forward_mode",
    "grad",
    "ignore",
    "jvp",
    "jvp_rule",
    "non_differentiable",
    "source",
    "stop_gradient",
    "value_and_grad",
    "vjp",
    "vjp_rule",
]
