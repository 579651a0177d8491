"""``scipy.sparse``. Products and solves are typed; all else is decided by ``routing``."""

from scipy import sparse
from scipy.sparse import linalg

from adcompiler_rules.registry import compiled_through
from adcompiler_rules.scipy.sparse import eigen, iterative, routing  # noqa: F401

CLASSES = [f"{x}_{kind}" for x in "coo csr csc dia lil dok".split() for kind in ("array", "matrix")]
BUILDERS = (
    "diags diags_array spdiags kron kronsum bmat block_array block_diag hstack vstack tril triu"
)
SOLVERS = ["spsolve", "splu", "factorized", "spsolve_triangular", "inv", *iterative.NAMES]
SOLVERS += ["eigsh", "eigs", "svds"]

compiled_through(*(getattr(sparse, name) for name in (*CLASSES, *BUILDERS.split())))
compiled_through(*(getattr(linalg, name) for name in SOLVERS))
