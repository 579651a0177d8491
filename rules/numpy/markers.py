"""NumPy functions with no derivative to compute."""

from typing import Any

import numpy as np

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


def arange_result(*bounds: Any, dtype: Any = None, **named: Any) -> Any:
    """The trial's bounds could be an empty range, or a step of zero."""
    return np.zeros(1, dtype or np.result_type(np.intp, *bounds[:3], *named.values()))


# These would depend on a float argument, so an active one is refused.
pure(np.arange, result=arange_result)
pure(np.ix_, may_alias=True)
pure(np.hanning, np.hamming, np.blackman, np.bartlett, np.kaiser)
pure(np.intersect1d, np.union1d, np.setdiff1d, np.setxor1d)
