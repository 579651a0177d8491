"""What users call."""

from adcompiler.api import nesting  # noqa: F401  (it registers intrinsics)
from adcompiler.api.checking import check_grads, debug_nans
from adcompiler.api.flattening import flatten
from adcompiler.api.markers import forward_mode, ignore, non_differentiable, stop_gradient
from adcompiler.api.operators import grad, jvp, source, value_and_grad, vjp
from adcompiler.api.rules import jvp_rule, vjp_rule

__all__ = [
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
