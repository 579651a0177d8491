"""Products, polynomials, and calculus on samples."""

from adcompiler_rules.primitives import matmul_left, matmul_right, matmul_times

NAMESPACE = dict(matmul_left=matmul_left, matmul_right=matmul_right, matmul_times=matmul_times)

EXAMPLES = """
v @ w; A @ v; u @ A; A @ B; T @ v; u @ T; T @ B; M @ T; T @ U; np.matmul(A, i); matmul_times(A, B)
matmul_left((u @ T).real, u.real, T.real); matmul_right((T @ v).real, T.real, v.real)
np.linalg.matmul(A, B); np.dot(v, w); np.dot(s, A); np.dot(T, U); np.dot([s, t, r], A); A.dot(B)
np.vdot(A, B); np.inner(v, w); np.inner(T, A); np.outer(A, u); np.linalg.outer(u, v)
np.tensordot(T, A); np.tensordot(u, v, 0); np.tensordot(T, B, ((2, 1), (0, 1)))
np.linalg.tensordot(u, A, axes=1); np.vecdot(T, v); np.linalg.vecdot(A, u, axis=0)
np.matvec(T, v); np.vecmat(u, T); np.kron(A, u); np.cross(u, y); np.cross(A, u, axis=0)
np.linalg.cross(B, u); np.linalg.multi_dot([A, B, u]); np.linalg.multi_dot([u, A, B, M])
np.linalg.matrix_power(M, 5); np.linalg.matrix_power(Ms, -n); np.linalg.matrix_power(M, 0)
np.einsum("ij,jk", A, B); np.einsum("ii,ij->j", M, A); np.einsum("ii", M); np.einsum("ba", A)
np.einsum("ij,ij->i", A, u[:, None]); np.einsum("ij,k->j", A, v); np.einsum("i,j", u, v)
np.einsum("...ij,...jk->...ki", T, U); np.einsum("i,ij,j->j", u, A, v, optimize=True)
np.einsum("ij,jk->ik", x, A); np.einsum("bij,bik->kbj", T, Ms)
np.polyval(v, A); np.polyval([s, 2.0], t); np.vander(v); np.vander(v, n, increasing=True)
np.polyfit(knots, v, n); np.polyfit(knots, B, 1); np.polyder(v, 2); np.polyint(v)
np.polyadd(u, v); np.polysub(v, u)
np.interp(A, knots, v); np.interp(t, knots, v); np.interp(A, knots, v, s, t)
np.trapezoid(A); np.trapezoid(B, knots, axis=0); np.trapezoid(v, dx=s); np.gradient(A, s)
np.gradient(A, knots, axis=1); np.convolve(u, v); np.convolve(A.ravel(), v, "same")
np.convolve(u, v, "valid"); np.correlate(v, u, "full"); np.correlate(v, A.ravel(), "same")
np.interp(3 * A, knots, v, period=3 * s); np.gradient(A, s, edge_order=2); np.convolve(s, v)
np.gradient(v, knots, edge_order=2); np.polymul(u, v); np.polydiv(v, u); np.trim_zeros(np.pad(v, 1))
np.einsum("iji->ji", Ms.transpose(1, 0, 2)); np.einsum("ij,jk", A, B, order="C", out=M * 1)
"""

NEEDS = {"numpy>=2.2": "matvec|vecmat"}

EXCEPTIONS = {
    "double": r"polydiv",  # The length of the remainder depends on rounding.
    "dynamic": r"polymul|polydiv|trim_",
    "never_complex": r"polydiv",
    "odd_when_empty": r"gradient\(., knots|trim_zeros",
}
