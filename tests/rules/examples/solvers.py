"""The solve with a constant operator that implicit derivatives use. See also ``tests/solvers``."""

import numpy as np

from adcompiler_rules.solvers import Inverse, solved

MATRIX = np.array([[2.0, 0.0, 1.0], [0.5, 3.0, 0.0], [-1.0, 0.5, 4.0]])
NAMESPACE = {
    "solved": solved,
    "inverse": Inverse(lambda b, adjoint: (MATRIX.T if adjoint else MATRIX) @ b),
}
EXAMPLES = "solved(inverse, u, False); solved(inverse, u, True)"
