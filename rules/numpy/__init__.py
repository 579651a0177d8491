"""Rules for NumPy. Importing a module registers its rules."""

from adcompiler_rules.numpy import (  # noqa: F401
    calculus,
    creation,
    einsum,
    factorizations,
    fft,
    indexing,
    linalg,
    markers,
    methods,
    norms,
    polynomials,
    products,
    rearranging,
    reductions,
    scans,
    shapes,
    statistics,
    ufunc_methods,
    ufuncs,
)
