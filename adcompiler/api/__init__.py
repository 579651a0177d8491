"""What users call."""

from adcompiler.api import nesting  # noqa: F401  (it registers intrinsics)
from adcompiler.api.operators import grad, jvp, source, value_and_grad, vjp

__all__ = ["grad", "jvp", "source", "value_and_grad", "vjp"]
