"""Reductions, statistics and scans."""

EXAMPLES = """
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
np.nanstd(np.where(i, A, np.nan)); np.median(u); np.median(T, axis=(0, 2), keepdims=True)
np.median(A, 1)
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
np.cumulative_sum(A, axis=1, include_initial=True); np.cumulative_prod(v)
np.cumprod(v * [1, 1e-4, 1, 1]); np.nanmedian(np.where(i, A, np.nan), 1); np.nanmedian(v)
np.nanpercentile(np.where(i, v, np.nan), 30)
np.nanquantile(np.where(A > 1, np.nan, A), y, axis=1, keepdims=True); np.quantile(i, s)
np.quantile(A, [0.2, 0.5], method="lower"); np.quantile(A, s, 0, method="higher")
np.quantile(v, s, method="nearest"); np.quantile(A, [0.25, 0.3], method="inverted_cdf")
np.quantile(A, [0.25, 0.3, 1], method="averaged_inverted_cdf"); np.quantile(v, s, method="midpoint")
np.quantile(v, [0, 0.375, 0.625, 0.7], method="closest_observation")
np.quantile(A, y, method="hazen"); np.quantile(v, [0.01, s, 1], method="weibull")
np.quantile(v, s, method="interpolated_inverted_cdf"); np.quantile(v, s, method="median_unbiased")
np.nanquantile(A, s, 0, method="normal_unbiased")
np.histogram(A, 3); np.histogram(v, knots, weights=w); np.histogram(A, n, (-s, s), True, B.T ** 2)
np.histogram(A, knots, density=True); np.histogram(i, 3, weights=v)
np.histogram_bin_edges(A, "sqrt"); np.subtract.reduce(A, 1, initial=s)
np.fmax.reduce(T, (0, 2), keepdims=True); np.hypot.reduce(v)
np.logaddexp.reduce(A, 1, initial=s, where=i > 0); np.fmin.accumulate(np.where(i, v, np.nan))
np.divide.accumulate(A, 1); np.add.reduceat(A, i, 1); np.maximum.reduceat(v, [0, 3])
np.add.reduce(s); after(np.maximum.at, u, i, v); after(np.multiply.at, A, (i, i), s)
after(np.sin.at, v, i)
after(np.add.at, u, i, v); after(np.subtract.at, A, i, s); np.multiply.outer(u, v, dtype=complex)
"""

NEEDS = {"numpy>=2.1": "cumulative_"}

EXCEPTIONS = {
    "never_complex": r"histogram(_bin_edges)?\([Av]",
    "odd_when_empty": r"(median|nanquantile)\(.*(keep|unbiased)|histogram\(., knots",
    "real": r"corrcoef|(imum|fmax|fmin)\.(a|reduceat)|fmax",
}
