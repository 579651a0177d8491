"""Abstract interpretation from argument types: surface IR in, one flat typed function out."""

from adcompiler.specialize.python import (  # noqa: F401  (they register intrinsics)
    clocks,
    containers,
    copying,
    dicts,
    folds,
    iterators,
    operators,
)
from adcompiler.specialize.specialization import Specialization, specialize

__all__ = ["Specialization", "specialize"]
