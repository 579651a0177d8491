"""Source-to-source automatic differentiation for plain Python and NumPy."""

from adcompiler.api import grad, jvp, source, value_and_grad, vjp
from adcompiler.errors import CompileError

__all__ = ["CompileError", "grad", "jvp", "source", "value_and_grad", "vjp"]
