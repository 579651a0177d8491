"""The keywords that many functions share, and the rarer ones of the core functions."""

import numpy as np


def copied_to(dst, src, **options):
    np.copyto(dst, src, **options)
    return dst


NAMESPACE = dict(copied_to=copied_to)

EXAMPLES = """
np.divide(v, i, out=w * 1, where=i > 0); np.log(v, where=i > 5, out=w * 1)
np.multiply(A, s, A * 2, where=i > 0); np.arccosh(1 + y * y, out=y * 1, where=[True, False, True])
np.add(v, w, dtype=complex); np.ldexp(v, i, dtype=float); np.exp(A, order="F"); np.sin(s, out=...)
np.multiply(v, 3, out=i * 1, casting="unsafe") * w; np.add(v, w, subok=False, casting="same_kind")
np.modf(3 * v, w * 1, w * 2); np.divmod(z, y, out=(z * 1, None)); np.matmul(A, B, out=M * 1)
np.vecdot(A, v, out=u * 1); np.round(v, 1, w * 1) + v; np.conjugate(v, out=w * 1, where=i > 0)
np.sum(A, 1, None, u * 1); np.sum(A, initial=s); np.sum(a=A, axis=0, where=i > 0, initial=s)
A.sum(0, complex, None, True); np.prod(A, 1, initial=s, where=i > 0); np.add.reduce(A, out=v * 1)
np.max(A, 1, initial=s); np.min(A, where=i > 0, initial=-s, axis=0); np.max(A[:0], 0, initial=s)
np.any(A > 0, 1, where=i > 0); np.all(A > 0, where=i > 0); np.cumsum(v, dtype=complex)
np.cumprod(A, 1, None, A * 1); np.mean(A, 1, None, u * 1, False); np.take(v, i, None, w * 1, "clip")
np.concatenate([u, v], dtype=complex); np.concatenate([u, y], out=z.ravel() * 1)
np.asarray(A, order="F"); np.asarray(v, copy=True); A.astype(complex, order="F", casting="safe")
np.copy(A, subok=True); np.broadcast_to(v, (2, 4), subok=True); np.reshape(A, (2, 6), copy=True)
A.item(5); A.item(1, n); A.item((2, 0)); np.zeros((n, 3), order="F") + s
np.full((n, 3), u, order="F"); np.ones_like(A, order="F") * s; np.full_like(A, s, shape=(n, 2))
np.zeros_like(A, subok=False) + s
copied_to(A * 1, v, where=i > 0); copied_to(v * 1, s, casting="unsafe"); np.array(v, like=None)
np.fft.fft(v, out=w * 1j); np.linalg.pinv(A, hermitian=False); np.sort(v, order=None)
np.asanyarray(v); np.ascontiguousarray(A); np.astype(v, complex); np.transpose(T, (1, 0, 2))
after(np.copyto, A, v); np.matmul(A, B, axes=[(0, 1), (0, 1), (1, 0)])
np.vecdot(A, v, keepdims=True); np.linalg.solve(np.eye(3, dtype=int), u); np.sign(v + 1j * w)
np.piecewise(v, [v < 0], [np.cos, lambda c: s * c]); np.piecewise(v, [v < 0, v > 1], [s, np.exp])
np.unique(A[i], axis=0, return_inverse=True); np.unique(v, equal_nan=False)
np.fromiter((s * k for k in range(3)), float); np.average(A, 1, v * v, True)
np.var(A, 1, mean=A.mean(1, keepdims=True)); np.std(A, correction=1); np.nanvar(A, dtype=complex)
np.nansum(A, 1, initial=s, where=i > 0); np.nanmean(A, 0, where=A > -1); np.nancumsum(A, 1, complex)
np.linspace(s, [t, r], 3, dtype=complex); np.logspace(s, t, 3, base=y); np.geomspace(s * 1j, t, 3)
np.cross(A[:, :3], M, axisa=0, axisc=0); np.einsum(A, [0, 1], B, [1, 2], [2, 0])
np.einsum("ij,j", A, v, dtype=complex); np.einsum(T, [..., 0]); np.fft.fftn(A, None, (0,))
np.average(i, weights=v * v); np.clip(v, -s, s, casting="same_kind"); np.kron(s, t)
np.ediff1d([s, t, r]); np.delete(A, i > 0, 1); np.sort(v + 1j * w)
"""

NEEDS = {"numpy>=2.1": r"reshape\(.*copy=", "numpy>=2.3": r"out=\.\.\."}

EXCEPTIONS = {
    "dynamic": r"asarray\(A, order",
    "never_complex": r"unsafe",
    "odd_when_empty": r"out=|\* 1",
    "real": r"np.(max|min|unique|clip)\(",
}
