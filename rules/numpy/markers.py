"""NumPy functions with no derivative to compute."""

import numpy as np

from adcompiler_rules.primitives import frozen
from adcompiler_rules.registry import constant, pure

# Positions and counts
constant(np.searchsorted, np.digitize, np.argsort, np.lexsort, np.argpartition)
constant(np.argmax, np.argmin, np.nanargmax, np.nanargmin, np.count_nonzero)
constant(np.nonzero, np.flatnonzero, np.argwhere, np.linalg.matrix_rank)

# Tests
constant(np.allclose, np.isclose, np.array_equal, np.array_equiv, np.isin)
constant(np.isposinf, np.isneginf, np.isreal, np.iscomplex)

# Rounding
constant(np.round, np.around, np.fix)

# Index arrays and masks
constant(np.indices, np.eye, np.identity, np.tri)
constant(np.tril_indices, np.triu_indices, np.tril_indices_from, np.triu_indices_from)
constant(np.diag_indices, static=("ndim",))
constant(np.diag_indices_from)
constant(
    np.unravel_index, result=lambda indices, shape: np.unravel_index(indices * 0, [1] * len(shape))
)
constant(np.ravel_multi_index, result=lambda multi_index, dims: np.intp(0) * sum(multi_index))


constant(frozen)

# Typed code may call these on constants. With an active argument, their own Python is followed.
pure(np.hanning, np.hamming, np.blackman, np.bartlett, np.kaiser)
pure(np.intersect1d, np.union1d, np.setdiff1d, np.setxor1d)
