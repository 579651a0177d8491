"""The calls on which the generic test checks each rule.

An example is an expression over the names of ``INPUTS``, and counts for every function it names.
An elementwise function that no example names is called on ``x, y, z``, or for scalars ``s, t, r``.
"""

import re

import numpy as np

_rng = np.random.default_rng(0)


def _between(low, high, *shape):
    return _rng.uniform(low, high, shape)


def _signed(*shape):
    return _between(0.3, 1.2, *shape) * _rng.choice([-1, 1], shape)


def _dominant(*stack):
    """Not symmetric, but positive definite whichever triangle is read."""
    return 0.4 * _signed(*stack, 3, 3) + np.diag([1.5, 2.5, 3.5])


INPUTS = {
    # In the domain of nearly every elementwise function. The arrays broadcast against each other.
    **{"s": 0.63, "t": 0.27, "r": 0.41},
    **{"x": _between(0.2, 0.8, 2, 1), "y": _between(0.2, 0.8, 3), "z": _between(0.2, 0.8, 2, 3)},
    # Of either sign.
    **{"u": _signed(3), "v": _signed(4), "w": _signed(4)},
    **{"A": _signed(3, 4), "B": _signed(4, 3), "T": _signed(2, 3, 4), "U": _signed(3, 1, 4, 3)},
    **{"M": _dominant(), "N": _dominant(), "Ms": _dominant(2)},
    "knots": np.array([-0.9, -0.2, 0.5, 0.7]),
    "i": np.array([2, 0, 2, 1]),
    "n": 2,
}

# One example a line, or several with semicolons between them.
ELEMENTWISE = """
np.arccosh(1 + x); math.acosh(1 + s); np.absolute(v); np.fabs(v); abs(-s); abs(v); np.arcsinh(v)
np.copysign(v, w); np.arctan2(v, w); np.remainder(v, 0.3 * w); np.fmod(v, 0.3 * w); np.cbrt(v)
np.power(x, y); np.power(v, 3); np.power(v, i); np.power(2, v); v ** 2; s ** n; 10 ** s; x ** -0.5
x + s; x - y; x * i[:3]; x / y; n / x; x % y; x // y; -v; +v; s * t; s / t; v * (w > 0)
np.ldexp(v, i); math.ldexp(s, n); np.heaviside(i, v); np.nextafter(v, w); np.sinc(v)
np.where(v > 0, A, s); np.where(i, v, w); select(s > t, s, t); select(s < t, s, t); times(x, y)
min(s, t); min(t, s); max(s, t); max(t, s); pow(s, t); divmod(s, t); np.divmod(x, y); round(s, 1)
complex(s); complex(s, t); math.log(s); math.log(s, t); cmath.log(s); cmath.log(s, t)
math.gamma(-3 * s); math.lgamma(s); math.lgamma(40 * s); cmath.acosh(1 + s); cmath.polar(s)
math.modf(3 * s); math.frexp(3 * s); np.modf(3 * v); np.frexp(3 * v); math.hypot(s, -t, r)
math.fsum(v); math.fsum([s, t, 1.0]); math.prod(v); math.prod((s, t), start=r); math.dist(v, w)
np.conjugate(v); np.real(v); np.imag(v); np.angle(v); np.angle(v + 1j * w, deg=True)
np.clip(v, -s, s); np.clip(A, v, None); np.clip(t, 0.0, s); np.clip(v, max=t); v.clip(min=0)
np.clip(v, -s, s, out=w * 1); np.dot(A, v, out=u * 1)
np.select([v > 0.8, v > 0], [w, A], s); np.nan_to_num(np.where(i, v, np.nan), nan=s)
np.unwrap(5 * A); np.unwrap(3 * A, axis=0, period=2 * s)
np.sinc(x / 40); np.longdouble(s); np.clongdouble(s)
v / (i + 1); v.real; v.imag; v.conj(); v.conjugate(); (s + 1j * t).conjugate()
"""

REDUCTIONS = """
np.sum(T); np.sum(T, axis=1); np.sum(T, axis=(0, -1), keepdims=True); np.sum(T, axis=0); T.sum(2)
np.prod(A); np.prod(T, axis=(0, 2)); np.prod(A * i, axis=1, keepdims=True); A.prod(0)
np.max(T); np.max(T, axis=1); np.min(T, axis=(0, 2), keepdims=True); A.max(1); A.min()
np.amax(A, 0); np.amin(A, 1); np.ptp(A, axis=1)
np.mean(T); np.mean(T, axis=(0, 2)); np.mean([s, t]); np.mean(i) * s; A.mean(1, keepdims=True)
np.var(T); np.var(T, axis=1, ddof=1); np.std(T, axis=(0, -1), keepdims=True); A.var(0); v.std()
np.mean(A, 1, where=i > 0); np.std(A, where=A > 0); np.add.reduce(A, 1, complex, where=i > 0)
np.average(A); np.average(A, 1, v * v); np.average(A, weights=B.T ** 2, axis=0, keepdims=True)
np.nansum(np.where(i, A, np.nan), 1); np.nanprod(np.where(i, A, np.nan), 1)
np.nancumsum(np.where(i, A, np.nan), 1); np.nancumprod(np.where(i, v, np.nan))
np.nanmax(np.where(i, A, np.nan), 1); np.nanmin(np.where(i, A, np.nan))
np.nanmean(np.where(i, A, np.nan), 1); np.nanvar(np.where(i, A, np.nan), 1, ddof=1)
np.nanstd(np.where(i, A, np.nan))
np.median(u); np.median(T, axis=(0, 2), keepdims=True); np.median(A, 1)
np.quantile(A, s); np.quantile(T, y, axis=1, keepdims=True); np.percentile(A, [10, 75], axis=1)
np.cov(A); np.cov(v); np.cov(v, w, bias=True); np.cov(B, rowvar=False, ddof=2)
np.corrcoef(A); np.corrcoef(v, w)
np.add.reduce(A); np.multiply.reduce(A, 1); np.maximum.reduce(A); np.minimum.reduce(A, axis=None)
np.logaddexp.reduce(A); np.logical_or.reduce(A > 0); np.logical_and.reduce(A > 0)
np.cumsum(T, axis=1); np.cumsum(A); A.cumsum(-1); np.cumprod(T, axis=1); A.cumprod()
np.cumprod(A * i, axis=1); np.cumprod(T.ravel()[:7] * np.array([1, 0, 1, 1, 0, 1, 1]))
np.add.accumulate(A); np.multiply.accumulate(A, 1); np.maximum.accumulate(A, 1)
np.minimum.accumulate(v); np.logaddexp.accumulate(A, axis=1)
np.diff(A); np.diff(T, 2, axis=1); np.diff(A, prepend=s, append=u[:, None]); np.ediff1d(A, s, u)
"""

SHAPES = """
np.ravel(T); A.T.ravel(); A.ravel("F"); A.flatten(); A.flatten("F"); A.reshape(2, -1)
A.reshape((6, 2)); T.transpose(); T.transpose(1, 2, 0); T.transpose((0, 2, 1)); T.mT
np.expand_dims(A, (0, -1)); np.squeeze(U, 1); x.squeeze(axis=-1); np.swapaxes(T, 0, -1)
T.swapaxes(1, 2); np.moveaxis(T, 0, -1); np.moveaxis(T, (0, 1), (2, 0)); np.matrix_transpose(T)
np.linalg.matrix_transpose(A); np.flip(T); np.flip(T, 1); np.flipud(A); np.fliplr(A)
np.rot90(A); np.rot90(A, 2); np.rot90(T, -1, (2, 0)); np.atleast_1d(s); np.atleast_2d(v, A)
np.atleast_3d(v, A); np.concatenate([A, B.T, A], axis=-1); np.concatenate([v, i, u])
np.stack([v, w]); np.stack([A, B.T], axis=-1); np.vstack([A, v]); np.hstack([s, v, u])
np.hstack([A, M]); np.dstack([v, w]); np.column_stack([v, B]); np.append(A, s); np.append(A, M, 1)
np.block([[M, A], [B, np.eye(4)]]); np.block([s, v]); np.meshgrid(u, v)
np.meshgrid(u, v, w, indexing="ij", sparse=True); np.split(A, 2, axis=1); np.split(v, [1, n])
np.array_split(v, 3); np.vsplit(B, 2); np.hsplit(A, [1]); np.dsplit(T, n)
np.roll(A, 5); np.roll(A, (1, -n), axis=(0, 1)); np.tile(v, n); np.tile(A, (2, 1, 2))
np.tile([s, 0.0], (n, 1)); np.repeat(A, n); np.repeat(A, i, axis=1); A.repeat(2, 0)
np.resize(u, (2, 4)); np.delete(A, 1, 0); np.delete(v, [0, 2]); np.delete(A, slice(1, 3), axis=1)
np.insert(v, 1, s); np.insert(A, -1, u, axis=1); np.pad(A, 1); np.pad(u, (n, 7), "reflect")
np.pad(A, ((1, 0), (n, 1)), constant_values=(s, t)); np.pad(A, n, mode="edge")
np.pad(u, 4, "wrap"); np.pad(u, (7, 1), "symmetric")
np.take(A, i); np.take(A, 1, axis=1); np.take(u, 2 * i, mode="wrap"); u.take(2 * i, mode="clip")
np.take_along_axis(A, np.argsort(B.T), 1); np.sort(T, axis=1); np.sort(A, axis=None)
np.unique(A); np.unique(v[i], return_index=True, return_inverse=True, return_counts=True)
np.compress(i > 0, A, axis=1); np.extract(A > 0, A); np.bincount(i, v, 5); np.bincount(i) * s
sliding_window_view(v, 4); sliding_window_view(T, (2, n), axis=(1, 2))
(np.put_along_axis(c := A.copy(), i[None], v, 0), c)[1]; (np.fill_diagonal(c := A.copy(), u), c)[1]
np.apply_along_axis(np.convolve, 0, A, v); np.apply_along_axis(lambda c: c @ c, 1, T)
np.choose(i, [v, w, s]); i.choose([v, s, t]); v.compress(i > 0); np.stack([v, w], dtype=complex)
np.linalg.trace(T, offset=1); np.linalg.diagonal(T); np.logspace(s, t, 3, base=r)
np.linspace(s, t, 5); np.linspace(u, s, n, endpoint=False, axis=-1); np.linspace(s, t, 1)
np.linspace(0, s, 4, retstep=True); np.diag(u); np.diag(u, -n); np.diag(u, 1); np.diag(A, 1)
np.diagflat(x); np.diagonal(T, -1, 2, 1); A.diagonal(); np.trace(T, 1, 1, 2); M.trace()
np.tril(T, -1); np.tril(u); np.triu(A, n); np.triu(u, 1)
"""

PRODUCTS = """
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
"""

LINEAR_ALGEBRA = """
np.linalg.inv(Ms); np.linalg.det(M); np.linalg.det(Ms); np.linalg.det(M * i[:3])
np.linalg.slogdet(Ms); np.linalg.solve(M, u); np.linalg.solve(M, T); np.linalg.solve(Ms, u)
np.linalg.solve(Ms, A); np.linalg.solve([[s, t], [0.0, r]], [1.0, s])
np.linalg.pinv(A); np.linalg.pinv(np.outer(v, u), 1e-6); np.linalg.lstsq(B, v)
np.linalg.lstsq(A, M, rcond=-1)
np.linalg.cholesky(Ms); np.linalg.cholesky(M, upper=True)
np.linalg.cholesky(np.kron(np.eye(23) + 0.1, M + M.T))[::9, ::7]
np.linalg.eigh(Ms); np.linalg.eigh(M, "U"); np.linalg.eigvalsh(Ms, "U"); np.linalg.svd(M)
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
"""

SCIPY = """
special.logsumexp(T); special.logsumexp(T, axis=1); special.logsumexp([s, t])
special.logsumexp(A, (0, 1), v * v, keepdims=True); special.softmax(A, 1); special.log_softmax(A)
special.polygamma(n, x); special.gammainc(1.5, x); special.gammaincc(n, x)
special.betainc(1.5, n, x); special.jv(1.5, x); special.yv(n, x); special.iv(0, x)
special.kv(0.5, x); special.eval_legendre(i, v); special.eval_gegenbauer(i, 0.7, v)
linalg.solve_triangular(M, u); linalg.solve_triangular(M, A, "T", True, True)
linalg.solve_triangular(M, u, 2, lower=True); linalg.cholesky(M); linalg.cholesky(M, lower=True)
linalg.cho_solve(linalg.cho_factor(M), u); linalg.cho_solve((M, True), A); linalg.solve(M, A)
linalg.solve(M + M.T.conj(), u, assume_a="pos"); linalg.solve(M, u, True, assume_a="sym")
linalg.solve(M + M.T.conj(), u, assume_a="her"); linalg.inv(M); linalg.det(M); linalg.norm(A, 1)
linalg.solve_banded((1, 1), A + [[0], [4], [0]], v); linalg.solve_banded((0, 2), A, B)
linalg.eigh(M)[1] ** 2; linalg.eigh(M, N, lower=False); linalg.eigh(M, N, eigvals_only=True)
linalg.expm(M - N); linalg.solve_discrete_lyapunov(M / 5, N); linalg.toeplitz(v)
linalg.svd(M); linalg.svd(A, compute_uv=False); linalg.pinv(A); linalg.eigvalsh(M, N)
special.ive(1.5, v * v); special.huber(s, v); special.i0e(v); special.i1e(v)
linalg.toeplitz(u, v); linalg.block_diag(s, A, u)
"""

MARKERS = """
np.gcd(i, n); np.lcm(i, n); np.left_shift(i, n); np.right_shift(i, n); np.invert(i)
np.bitwise_and(i, n); np.bitwise_or(i, n); np.bitwise_xor(i, n); np.bitwise_count(i)
operator.and_(n, 3); operator.or_(n, 1); operator.xor(n, 3); operator.lshift(n, 1)
operator.rshift(n, 1); operator.invert(n); math.comb(5, n); math.perm(5, n); math.factorial(n)
math.gcd(n, 6); math.lcm(n, 3); math.isqrt(n); math.isclose(s, t); cmath.isclose(s, t)
cmath.isfinite(s); cmath.isinf(s); cmath.isnan(s)
bisect.bisect_left(knots, s); bisect.bisect_right(knots, t); np.searchsorted(knots, A, side="right")
knots.searchsorted(s); np.digitize(v, knots); np.argsort(A, axis=0); v.argsort(); np.lexsort((v, w))
np.argpartition(v, 1); np.argmax(A); np.argmin(A, 1); A.argmax(0); A.argmin(); np.nanargmax(v)
np.nanargmin(v); np.count_nonzero(A, axis=1); np.nonzero(A); v.nonzero(); np.flatnonzero(A > 0)
np.argwhere(A > 0); np.linalg.matrix_rank(M); (A > 0).all(); (A > 0).any(1); np.allclose(v, w)
np.isclose(v, w); np.array_equal(v, w); np.array_equiv(A, v); np.isin(v, w); np.isposinf(v)
np.isneginf(v); np.isreal(s); np.iscomplex(s); np.round(v, 1); np.around(s); v.round(); np.fix(v)
np.indices((n, 3)); np.ix_(i, i); np.eye(n, 3); np.identity(n); np.tri(3, k=n); np.tril_indices(n)
np.triu_indices(3, n); np.tril_indices_from(M); np.triu_indices_from(M); np.diag_indices(n)
np.diag_indices_from(M); np.unravel_index(i, (n, 2)); np.ravel_multi_index((i, i), (3, 3))
np.arange(n); np.arange(0.0, 5, n); np.hanning(n); np.hamming(n); np.blackman(n); np.bartlett(n)
np.kaiser(n, 1.5); np.intersect1d(i, [1, 2]); np.union1d(i, i + 1); np.setdiff1d(i, n)
np.setxor1d(i, i + 1); np.fft.fftfreq(n); np.fft.rfftfreq(n, 0.1)
"""

# These round their result, so differences must take long steps.
NARROWING = ["np.float16(s)", "np.float32(s)", "np.complex64(s)"]

# These run on complex numbers, which their rules decline: the answer is right or refused.
REAL_ONLY = re.compile(
    r"clip\(|corrcoef|unique|imum\.(acc|outer)|np\.fm(ax|in)|np\.sign\(|math\.dist|eig(vals)?h\("
    r"|svd\((?!.*compute_uv)|logsumexp|softmax|special\.(psi|ive)"
)

# On empty arrays the library fails by accident here, or skips its check of the indices.
ODD_WHEN_EMPTY = re.compile(
    r"take\(A, 1|compress|gradient\(A, knots|(median|logsumexp)\(.*keep|logsumexp\(T\)"
)

WRITTEN = [
    example.strip()
    for group in (ELEMENTWISE, REDUCTIONS, SHAPES, PRODUCTS, LINEAR_ALGEBRA, SCIPY, MARKERS)
    for line in group.strip().splitlines()
    for example in line.split(";")
]
