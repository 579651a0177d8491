"""Abstract interpretation from argument types: surface IR in, one flat typed function out."""

from adcompiler.specialize.datamodel import identity  # noqa: F401  (it registers intrinsics)
from adcompiler.specialize.numpy import allocation, reductions  # noqa: F401  (so do these)
from adcompiler.specialize.python import (  # noqa: F401  (they register intrinsics)
    clocks,
    containers,
    copying,
    dicts,
    folds,
    iterators,
    operators,
    subclasses,
    tables,
)
from adcompiler.specialize.specialization import Specialization, specialize

__all__ = ["Specialization", "specialize"]
