"""Functions that move, select or repeat elements."""

from numpy.lib.stride_tricks import sliding_window_view

NAMESPACE = dict(sliding_window_view=sliding_window_view)

EXAMPLES = """
np.ravel(T); A.T.ravel(); A.ravel("F"); A.flatten(); A.flatten("F"); A.reshape(2, -1)
A.reshape((6, 2)); T.transpose(); T.transpose(1, 2, 0); T.transpose((0, 2, 1)); T.mT
np.expand_dims(A, (0, -1)); np.squeeze(U, 1); x.squeeze(axis=-1); np.swapaxes(T, 0, -1)
T.swapaxes(1, 2); np.moveaxis(T, 0, -1); np.moveaxis(T, (0, 1), (2, 0)); np.matrix_transpose(T)
np.linalg.matrix_transpose(A); np.flip(T); np.flip(T, 1); np.flipud(A); np.fliplr(A)
np.rot90(A); np.rot90(A, 2); np.rot90(T, -1, (2, 0)); np.atleast_1d(s); np.atleast_2d(v, A)
np.atleast_3d(v, A); np.concatenate([A, B.T, A], axis=-1); np.concatenate([v, i, u])
np.stack([v, w]); np.stack([A, B.T], axis=-1); np.vstack([A, v]); np.hstack([s, v, u])
np.hstack([A, M]); np.dstack([v, w]); np.column_stack([v, B]); np.append(A, s); np.append(A, M, 1)
np.block([[M, A], [B, np.eye(4)]]); np.block([s, v]); np.meshgrid(u, v); np.ix_(v, u)
np.meshgrid(u, v, w, indexing="ij", sparse=True); np.split(A, 2, axis=1); np.split(v, [1, n])
np.array_split(v, 3); np.vsplit(B, 2); np.hsplit(A, [1]); np.dsplit(T, n)
np.roll(A, i[:2], (0, 1)); np.roll(A, i[:1], (0, 1)); np.roll(A, i, 1)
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
np.concatenate(A); np.concatenate(T, -1); np.concatenate(T, None); np.vstack(A); np.vstack(T)
np.hstack(v); np.hstack(T); np.dstack(A); np.column_stack(A); np.vstack([v, w], dtype=complex)
np.rollaxis(T, 2); np.rollaxis(T, 0, -1); np.broadcast_arrays(x, y, s, n); np.broadcast_arrays(z, x)
np.broadcast_shapes(x.shape, 3, (n, 1, 1)); np.pad(A, (2, 7), "reflect", reflect_type="odd")
np.pad(u, (8, n), "symmetric", reflect_type="odd")
np.pad(A, n, "linear_ramp", end_values=(s, t)); np.pad(A, (1, n), "maximum")
np.pad(v, 1, "minimum"); np.pad(A, 1, "mean", stat_length=(n, 3)); np.pad(A, i[:2], "median")
np.pad(u, n, "empty")[n:-n]
np.partition(A, 1); np.partition(T, [1, n], None); after(np.ndarray.partition, A, 1, 0)
after(np.ndarray.sort, A, 0); np.sort_complex(v); after(np.put, A, 3 * i[1:], u); A.nbytes * s
after(np.ndarray.put, u, [7, 0], s, "clip"); after(np.putmask, A, A > 0, u)
after(np.place, A, A > 0, u); np.choose(i, A); np.choose(2 * i, [v, w], mode="wrap")
np.arange(t, 3, s); np.arange(4 * s) * s
np.geomspace(s, 3 * t, 4); np.geomspace(-y, -s, n, axis=1); np.logspace(y, s, 3, axis=-1)
np.trace(M, dtype=complex); A.itemsize * s; v.argpartition(1)
"""

EXCEPTIONS = {
    "double": r"nbytes|itemsize",
    "real": r"unique",
    "odd_when_empty": r"take\(A, 1|compress",
}
