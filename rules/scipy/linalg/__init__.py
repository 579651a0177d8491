"""``scipy.linalg``."""

from adcompiler_rules.scipy.linalg import (  # noqa: F401
    eigenproblems,
    equations,
    factorizations,
    functions,
    matrices,
    solvers,
    structured,
)
