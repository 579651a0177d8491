"""Calls that no rule covers, for which the dynamic route follows NumPy's own Python."""

from numpy import emath
from numpy.lib.stride_tricks import as_strided
from scipy import fft, stats


def through_view(view, a, factor):
    a = a.copy()
    view(a)[...] *= factor
    return a


NAMESPACE = dict(
    fft=fft, stats=stats, emath=emath, as_strided=as_strided, through_view=through_view
)

EXAMPLES = """
emath.sqrt(v); emath.sqrt(s); emath.log(v); emath.log2(v); emath.log10(y); emath.logn(s, v)
emath.power(v, s); emath.arccos(v / 2); emath.arcsin(y); emath.arctanh(v / 2)
np.kaiser(4, s); np.apply_over_axes(np.sum, T, (0, 2)); np.asarray_chkfinite(v)
np.real_if_close(v + 0j); np.asfortranarray(A); np.require(A, float, "F")
np.fromfunction(lambda j, k: s * j + k, (2, 3)); np.unstack(A); np.unique_values(v)
np.unique_all(v[i]); np.unique_counts(v); np.unique_inverse(A); np.union1d(v, u)
np.intersect1d(v, v[:2]); np.setdiff1d(v, v[:2]); np.setxor1d(v, u)
np.histogram2d(v, w, 2, weights=w); np.histogramdd(B, 2, density=True, weights=v * v)[0]
np.vectorize(math.hypot)(v, s); A.flat[1:5]; as_strided(v * 1, (3, 2), (v.itemsize,) * 2)
A.tolist()[1]; A.view(); A.to_device("cpu"); np.average(T, (1, 2), A * A); np.nanmax(A, initial=s)
np.cov(A, fweights=i + 1, aweights=w * w); np.corrcoef(A, dtype=float)
np.median(v * 1, overwrite_input=True)
np.quantile(v, [0.3, 0.8], method="inverted_cdf", weights=i + 1); np.squeeze(x); x.squeeze()
np.insert(v, [1, 3], [s, t]); np.insert(A, slice(1, 3), s, 1)
np.tile(v, i[2:]); np.meshgrid(u, v, copy=False); np.nan_to_num(v * 1, False); np.nan_to_num(v + 1j)
np.ravel(A.T, "K"); np.pad(A, {1: (1, 2)})
np.pad(v, 1, lambda lane, width, axis, options: lane.fill(lane[1] * s)); np.cross(u[:2], y[:2])
np.cov(v[None]); np.corrcoef(v[None]); through_view(lambda a: np.einsum("ii->i", a), M, u)
through_view(lambda a: np.einsum("ij->ji", a), M, u); after(np.fill_diagonal, B, s, True)
after(np.fill_diagonal, T[:, :2, :2], s); np.array_split(v, i[1:3]); np.stack([v, w], casting="no")
np.fft.fftfreq(4, s); np.lib.stride_tricks.sliding_window_view(v, 2, writeable=True)
np.row_stack([v, w]); np.fft.rfftfreq(4, s); np.asarray(np.asmatrix(A) * np.matrix(B))
np.asarray(np.bmat([[M, A]])); np.r_[s, v, 1:3, t:2:3j]; np.c_[u, A, y]; v[np.s_[1:]]
[a * b for a, b in np.broadcast(y, s)]; [a * k[0] for k, a in np.ndenumerate(v)]
[a * b for a, b in np.nditer([u, y])]; np.frompyfunc(math.sin, 1, 1)(v).astype(float)
np.mgrid[s:t:3j]; np.mgrid[s : s + 2.5, -t:r:3j] * r; np.ogrid[:3, t : t + 1 : 0.3, s:r:1j]
fft.fftfreq(4, s); fft.rfftfreq(4, s); stats.vonmises_line.logpdf(v, s)
"""

NEEDS = {"numpy>=2.1": "unstack", "numpy>=2.4": r"pad\(A, \{"}

EXCEPTIONS = {
    "dynamic": "",
    "odd_when_empty": "",
    "repetitive": r"^(?!emath.(sqrt|log)\(v|through_view|np.(cov\(v|squeeze|r_|unstack|require))",
}
