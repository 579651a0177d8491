"""Rules for NumPy. Importing a module registers its rules."""

from adcompiler_rules.numpy import (  # noqa: F401
    creation,
    factorizations,
    fft,
    indexing,
    linalg,
    markers,
    methods,
    polynomials,
    products,
    reductions,
    scans,
    shapes,
    ufuncs,
)
