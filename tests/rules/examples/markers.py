"""Functions whose results carry no derivative."""

import bisect

NAMESPACE = dict(bisect=bisect)

EXAMPLES = """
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
np.longlong(s); np.ulonglong(s)
"""
