"""Abstract interpretation from argument types: surface IR in, one flat typed function out."""

from adcompiler.specialize import containers, operators  # noqa: F401  (they register intrinsics)
from adcompiler.specialize.specialization import Specialization, specialize

__all__ = ["Specialization", "specialize"]
