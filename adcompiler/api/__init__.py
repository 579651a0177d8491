"""What users call."""

import sys

from adcompiler.api import nesting  # noqa: F401  (it registers intrinsics)
from adcompiler.api.checking import check_grads, debug_nans
from adcompiler.api.checkpoints import checkpoint, checkpointed
from adcompiler.api.flattening import flatten
from adcompiler.api.mapping import vmap
from adcompiler.api.markers import forward_mode, ignore, non_differentiable, stop_gradient
from adcompiler.api.matrices import hessian, hvp, jacobian
from adcompiler.api.operators import grad, jvp, source, value_and_grad, vjp
from adcompiler.api.rules import jvp_rule, vjp_rule

__all__ = [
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

# However this came to be imported, typed code must find these among the package's variables.
vars(sys.modules["adcompiler"]).update({name: globals()[name] for name in __all__})
