"""``np.linalg`` and ``np.fft``."""

import numpy as np

INPUTS = {"twist": np.array([[0, 1.0, 0], [-1, 0, 0], [0, 0, 0]])}  # It makes eigenvalues complex.

EXAMPLES = """
np.linalg.inv(Ms); np.linalg.det(M); np.linalg.det(Ms); np.linalg.det(M * i[:3])
np.linalg.slogdet(Ms); np.linalg.solve(M, u); np.linalg.solve(M, T); np.linalg.solve(Ms, u)
np.linalg.solve(Ms, A); np.linalg.solve([[s, t], [0.0, r]], [1.0, s])
np.linalg.pinv(A); np.linalg.pinv(np.outer(v, u), 1e-6); np.linalg.lstsq(B, v)
np.linalg.lstsq(A, M, rcond=-1); np.linalg.cholesky(Ms); np.linalg.cholesky(M, upper=True)
np.linalg.cholesky(np.kron(np.eye(23) + 0.1, M + M.T))[::9, ::7]; np.linalg.eigh(Ms)
np.linalg.eigh(M, "U"); np.linalg.eigvalsh(Ms, "U"); np.linalg.svd(M)
np.linalg.svd(A, full_matrices=False); np.linalg.svd(U, False); np.linalg.svd(A, compute_uv=False)
np.linalg.svdvals(T); np.linalg.qr(B); np.linalg.qr(T)
np.linalg.norm(v); np.linalg.norm(T); np.linalg.norm(A, axis=1, keepdims=True); np.linalg.norm(v, 1)
np.linalg.norm(v, np.inf); np.linalg.norm(A, 3, 0); np.linalg.norm(v, 0); np.linalg.norm(A, "nuc")
np.linalg.norm(A, 2); np.linalg.norm(T, -1, (2, 0), True); np.linalg.norm(A, np.inf)
np.linalg.vector_norm(T, axis=(0, 1), ord=1); np.linalg.matrix_norm(T)
np.fft.fft(A); np.fft.fft(A, 5, 0, "ortho"); np.fft.ifft(A, 3, norm="forward"); np.fft.ifft(v)
np.fft.rfft(A); np.fft.rfft(A, 5); np.fft.rfft(A, n, 0); np.fft.irfft(A); np.fft.irfft(A, 5)
np.fft.irfft(A, 8, 0, "ortho"); np.fft.hfft(v); np.fft.ihfft(v); np.fft.fft2(T); np.fft.ifft2(A)
np.fft.fftn(T, (3, 3), (2, 0)); np.fft.ifftn(T); np.fft.rfft2(A); np.fft.rfftn(T)
np.fft.irfft2(A); np.fft.irfftn(T, norm="ortho"); np.fft.fftshift(A); np.fft.ifftshift(A, 0)
np.linalg.eigvals(M); np.linalg.eigvals(Ms + 2 * twist); np.linalg.eig(M)
np.linalg.eig(Ms + 2 * twist); np.roots(v); np.roots([s, t, -r]); np.roots(np.append(u, 0.0))
np.linalg.pinv(M, 0.5)
np.linalg.pinv(T, rtol=0.5); np.linalg.pinv(M, hermitian=True); np.linalg.lstsq(B, v, 0.6)
np.linalg.qr(B, "complete")[1]; np.linalg.qr(A, "complete"); np.linalg.qr(T, mode="r")
np.linalg.cond(Ms); np.linalg.cond(M, "fro"); np.linalg.cond(Ms, 1); np.linalg.cond(A, -2)
np.linalg.tensorinv(np.kron(M, N).reshape(9, 3, 3), 1); np.linalg.svd(B, False)
np.linalg.tensorsolve(np.kron(M, N).reshape(3, 3, 9), N, axes=(2,)); np.linalg.svd(A)
np.linalg.svd(B)[0]; np.linalg.qr(B, "complete")[0]; np.linalg.svd(M, hermitian=True)
"""

EXCEPTIONS = {
    "dynamic": r"eig\(|eigvals\(|roots|svd.*hermitian",
    # Complex columns that fill out a basis have arbitrary phases.
    "never_complex": r"svd\(A\)|\(B.*\)\[0\]",
}
