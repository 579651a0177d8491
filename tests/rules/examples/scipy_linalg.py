"""``scipy.linalg``."""

import numpy as np
from scipy import linalg


def hermitian(a):
    return a + a.T.conj()


NAMESPACE = dict(linalg=linalg, hermitian=hermitian)
NAMESPACE |= dict(SPIN=np.array([[0, -3, 0], [3, 0, 1], [0, 0, 0]]))
INPUTS = {
    "band": np.array([[4.0, 5, 4.5, 6, 5], [0.3, -1, 0.7, 0.4, -0.6], [1, 0.2, -0.5, 0.8, 0.3]])
}

EXAMPLES = """
linalg.solve_triangular(M, u); linalg.solve_triangular(M, A, "T", True, True)
linalg.solve_triangular(M, u, 2, lower=True); linalg.cho_solve(linalg.cho_factor(M), u)
linalg.cho_solve((M, True), A); linalg.lu_solve(linalg.lu_factor(M[::-1]), u)
linalg.lu_solve(linalg.lu_factor(A[:, 1:]), M, 1); linalg.lu_solve((M, i[:3] | 2), u, trans=2)
linalg.solve(M, A); linalg.solve(Ms, u); linalg.solve(hermitian(M), u, assume_a="pos")
linalg.solve(M, u, True, assume_a="sym", overwrite_a=True); linalg.solve(M, u, assume_a="her")
linalg.solve(M, u, assume_a="tridiagonal"); linalg.solve(M, u, assume_a="diagonal")
linalg.solve(M, A, assume_a="lower triangular", transposed=True); linalg.solve(s, [t])
linalg.inv(M); linalg.det(M)
linalg.cho_solve(linalg.cho_factor(M.T * 1, overwrite_a=True), u * 1, True); linalg.lstsq(B, v)
linalg.lstsq(B, A.T); linalg.pinv(A); linalg.lstsq(A, u)
linalg.pinv(A, atol=1e-9, return_rank=True); linalg.pinvh(M)

linalg.solve_banded((1, 1), A + [[0], [4], [0]], v); linalg.solve_banded((0, 2), A, B)
linalg.solve_banded((n, 0), band, band[0], overwrite_ab=True)
linalg.solveh_banded(band, band.T, lower=True); linalg.solveh_banded(band[::-1, :4], v)
linalg.cholesky_banded(band, lower=True); linalg.cholesky_banded(band[::-1])
linalg.cho_solve_banded((band, True), band.T); linalg.cho_solve_banded((band[::-1, :4], False), v)
linalg.solve_toeplitz(band[:, 0], u); linalg.solve_toeplitz((M[0], u), A)
linalg.matmul_toeplitz((u, v), B); linalg.matmul_toeplitz(v, w); linalg.solve_circulant(M[0], A)

linalg.cholesky(M); linalg.cholesky(M, lower=True); linalg.lu(A); linalg.lu(B, True)
linalg.lu_factor(B); linalg.qr(M); linalg.qr(B)[1]; linalg.qr(B, mode="economic", pivoting=True)
linalg.qr(B, mode="r"); linalg.svd(M); linalg.svd(A, compute_uv=False); linalg.svdvals(B)
linalg.null_space(B.T)
linalg.orth(B); linalg.norm(A, 1); linalg.polar(A); linalg.polar(np.eye(3) + (M - M[:]) * s, "left")
linalg.polar(M - N); linalg.orthogonal_procrustes(B, A.T)

linalg.eigh(M)[1] ** 2; linalg.eigh(M, N, lower=False); linalg.eigh(M, N, eigvals_only=True)
linalg.eigh(M, N, subset_by_index=[1, 2])[1] ** 2; linalg.eigvalsh(M, subset_by_index=(0, 1))
linalg.eigh_tridiagonal(v, u)[1] ** 2
linalg.eigh_tridiagonal(v, u, select="i", select_range=(0, 1))
linalg.eigvalsh_tridiagonal(v, u, "v", (-9.0, 0.1)); linalg.eigvals(M + SPIN)
linalg.eigvals(M, N + SPIN); linalg.eig(M + SPIN); linalg.eig(np.triu(M) + N / 9)

linalg.solve_sylvester(M, B @ A + 4 * np.eye(4), A); linalg.solve_continuous_lyapunov(M + SPIN, N)
linalg.solve_discrete_lyapunov(M / 5, N); linalg.solve_discrete_lyapunov(M / 5, N, "bilinear")
linalg.solve_continuous_are(M - N, A[:, :2], hermitian(M), hermitian(N)[1:, 1:])
linalg.solve_discrete_are(M - N, u[:, None], hermitian(M), abs(s))
linalg.solve_continuous_are(M - N, B[1:], hermitian(M), hermitian(M), N, A[:, 1:] / 3)
linalg.solve_discrete_are(M - N, B[1:], hermitian(M), hermitian(M), e=N, s=A[:, 1:] / 3)

linalg.expm(M - N); linalg.expm(Ms / 3); linalg.expm_frechet(M - N, N); linalg.cosm(M)
linalg.sinm(M); linalg.tanm(M / 5); linalg.coshm(M); linalg.sinhm(M); linalg.tanhm(M)
linalg.sqrtm(M + SPIN); linalg.sqrtm(hermitian(M) - 4 * np.eye(3)); linalg.logm(M + SPIN)
linalg.fractional_matrix_power(hermitian(M), s.real); linalg.fractional_matrix_power(M, -2)

linalg.toeplitz(v); linalg.toeplitz(u, v); linalg.hankel(v); linalg.hankel(u, v)
linalg.circulant(v); linalg.convolution_matrix(v, 5, "same"); linalg.convolution_matrix(u, n)
linalg.companion(v); linalg.convolution_matrix(v, n, "valid"); linalg.leslie(v, u)
linalg.khatri_rao(M, B); linalg.diagsvd(u, 3, 4); linalg.block_diag(s, A, u); linalg.issymmetric(M)
linalg.ishermitian(M); linalg.bandwidth(M); linalg.hilbert(n); linalg.dft(n); linalg.helmert(n)
linalg.hadamard(n)
"""

NEEDS = {"scipy>=1.15": r'assume_a="[a-z ]*(diagonal|triangular)', "scipy>=1.16": r"solve\(Ms"}

# These get every check, and stand for the others.
SAMPLE = (
    r"triangular\(M, u\)|solve\(M, A\)|pos|lu_solve\(.*-1|banded\(\(1|toeplitz\(\(M|\.lu\(A"
    r"|eigh\(M, N, lower|eigvals\(M \+|sylvester|discrete_are\(.*abs|expm\(M -|cholesky\(M\)"
    r"|polar\(A"
)

EXCEPTIONS = {
    "real": r"eigh\(|svd\((?!.*compute_uv)|orth\(|null_space|cholesky_banded",
    "dynamic": r"lstsq\(., [uv]|eig\(|sqrtm|logm|power\(herm",
    "never_complex": r"transposed|sqrtm\(herm",
    "odd_when_empty": r"toeplitz|_are\(",
    "odd_on_integers": r"_are\(",
    "repetitive": f"^(?!.*({SAMPLE}))",
}
