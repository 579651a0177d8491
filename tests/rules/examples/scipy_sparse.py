"""``scipy.sparse``. Its options and edges are checked in ``tests/rules/containers``."""

import numpy as np
from scipy import sparse
from scipy.sparse import linalg

MATRIX = np.array([[2.0, 0.0, 1.0], [0.0, 3.0, 0.0], [-1.0, 0.5, 4.0]])
NAMESPACE = {
    "sparse": sparse,
    "linalg": linalg,
    "SuperLU": linalg.SuperLU,
    "factors": linalg.splu(sparse.csc_array(MATRIX)),
    **{name: getattr(sparse, f"{name}_matrix")(MATRIX) for name in ("csr", "csc", "coo", "dia")},
}
EXAMPLES = """
csr.__matmul__(u); csc.__rmatmul__(B); coo.dot(A); dia.dot(u); csr.__mul__(u); dia.__rmul__(u)
csr.transpose() @ u; csc.transpose() @ A; SuperLU.solve(factors, u)
(csr.__init__, coo.__init__, dia.__init__) and sparse.csr_array(M) @ u
"""

for layout in "coo csr csc dia lil dok".split():
    EXAMPLES += f"sparse.{layout}_array(M) @ u; sparse.{layout}_matrix(M) @ u\n"
for name in "cg bicg bicgstab cgs gmres lgmres gcrotmk minres qmr tfqmr".split():
    EXAMPLES += f"linalg.{name}(sparse.csr_array(M + M.T), u, rtol=1e-13)[0]\n"
EXAMPLES += """
sparse.diags(u) @ y; sparse.diags_array(u) @ y; sparse.spdiags(u, 1, 3, 3) @ y; sparse.tril(M) @ y
sparse.kron(csr, z).toarray(); sparse.kronsum(csr, M).toarray(); sparse.triu(M) @ y
sparse.bmat([[csr, M]]).toarray(); sparse.block_array([[csr], [z]]) @ y; sparse.vstack([csr, z]) @ y
sparse.block_diag([csr, z]).toarray(); sparse.hstack([csr, M]).toarray()
linalg.spsolve(sparse.csc_array(M), u); linalg.splu(sparse.csc_array(M)).solve(u)
linalg.factorized(sparse.csc_array(M))(u); linalg.inv(sparse.csc_array(M)).toarray()
linalg.spsolve_triangular(sparse.tril(M, format="csr"), u)
linalg.eigsh(sparse.csr_array(M + M.T), 1)[0]; linalg.svds(sparse.csr_array(A), 2)[1]
linalg.eigs(sparse.csr_array(M), 1)[0]
"""
EXCEPTIONS = {
    "dynamic": "sparse",
    "repetitive": r"^(?!csr.__matmul__|coo.dot|dia.dot)",
}
