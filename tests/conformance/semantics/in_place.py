"""Writes through ``out=``, ``ufunc.at`` and methods, and calls that return views."""

import numpy as np


def vector():
    return np.array([0.7, -1.3, 0.4, 1.9, -0.6])


def score(a):
    """Nonlinear, and different for every position."""
    return np.sum(np.sin(a) * np.arange(1.0, a.size + 1).reshape(a.shape))


def list_iadd_array(x):
    values = [x[0]]
    values += x[1:3]
    return np.sum(np.asarray(values) ** 2)


def case_list_iadd_array():
    return dict(f=list_iadd_array, args=(vector(),))


def ufunc_where_out(x):
    out = x * x
    np.divide(1.0, x, out=out, where=x > 0)
    np.multiply(out, x, out, where=[True, False, True, False, True])
    return score(out)


def case_ufunc_where_out():
    return dict(f=ufunc_where_out, args=(vector(),))


def ufunc_at_variants(x):
    a = x.copy()
    np.multiply.at(a, [0, 0, 2], x[2:])
    np.maximum.at(a, [1, 1], x[:2])
    np.subtract.at(a, np.array([4, 4]), x[0])
    np.negative.at(a, [3])
    return score(a)


def case_ufunc_at_variants():
    return dict(f=ufunc_at_variants, args=(vector(),))


def out_of_reductions(x):
    m, out = np.outer(x, x[:3]), np.zeros((3, 3))
    np.sum(m, axis=0, out=out[0])
    np.mean(m, 0, out=out[1])
    m.max(0, out=out[2])
    np.cumsum(out, axis=1, out=out)
    return score(out)


def case_out_of_reductions():
    return dict(f=out_of_reductions, args=(vector(),))


def matmul_in_place(x):
    m = np.outer(x[:2], x[2:4]) + np.eye(2)
    m @= m
    np.matmul(m, m.T, out=m)
    out = np.empty((2, 2))
    np.dot(m, m, out)
    return score(out * 0.01)


def case_matmul_in_place():
    return dict(f=matmul_in_place, args=(vector(),))


def put_place_copyto(x):
    a = x.copy()
    a.put([0, 7], x[2:4] ** 2, mode="wrap")
    np.place(a, x < 0, [x[0] * x[1]])
    np.copyto(a, a[::-1] * x, where=x > 0.5)
    np.put_along_axis(a, np.array([1]), x[3] ** 2, 0)
    return score(a)


def case_put_place_copyto():
    return dict(f=put_place_copyto, args=(vector(),))


def partition_in_place(x):
    a = x * x
    a.partition(2)
    return a[2] * x[0]


def case_partition_in_place():
    return dict(f=partition_in_place, args=(vector(),))


def clip_round_out(x):
    a = x * x
    a.clip(0.3, x[3], out=a)
    np.nan_to_num(a, copy=False)
    np.take(a, [4, 3, 2, 1, 0], out=a)
    np.concatenate([a[2:], a[:2] * x[0]], out=a)
    return score(a)


def case_clip_round_out():
    return dict(f=clip_round_out, args=(vector(),))


def two_outputs(x):
    f, i = np.empty(5), np.empty(5)
    np.modf(x * 3, f, i)
    q, r = np.divmod(x * x, 0.33)
    return score(f * i) + score(r)


def case_two_outputs():
    return dict(f=two_outputs, args=(vector(),))


def shuffle_active(x):
    a = x * x
    rng = np.random.default_rng(0)
    rng.shuffle(a)
    return score(a) + score(rng.permutation(x)) + score(rng.choice(x, 3))


def case_shuffle_active():
    return dict(f=shuffle_active, args=(vector(),))


def einsum_diagonal_is_writable(x):
    m = np.outer(x, x)
    np.einsum("ii->i", m)[:] *= x
    return score(m)


def case_einsum_diagonal_is_writable():
    return dict(f=einsum_diagonal_is_writable, args=(vector(),))


def functions_that_may_return_their_argument(x):
    a = x * x
    views = [
        np.squeeze(a),
        np.atleast_1d(a),
        np.diff(a, 0),
        np.real_if_close(a),
        np.require(a),
        np.broadcast_arrays(a, a)[0],
        np.roll(a, 0),
        np.tile(a, 1),
        np.asarray_chkfinite(a),
        np.trim_zeros(a),
        np.float64(a),
        np.pad(a, 0),
        np.meshgrid(a, copy=False)[0],
    ]
    a *= x
    return sum((k + 1) * score(v) for k, v in enumerate(views))


def case_functions_that_may_return_their_argument():
    return dict(f=functions_that_may_return_their_argument, args=(vector(),))


def flat_assignment(x):
    m = np.zeros((2, 3))
    m.flat = x[:2] * x[2]
    m.flat[::4] += x[3]
    return score(m)


def case_flat_assignment():
    return dict(f=flat_assignment, args=(vector(),))


def structured_array_copied(x):
    p = np.zeros(5, [("pos", float), ("vel", float)])
    p["pos"] = x
    return score(p.copy()["pos"] * x) + score(p[[1, 0]]["pos"])


def case_structured_array_copied():
    return dict(f=structured_array_copied, args=(vector(),), may_refuse=True)


def mask_from_itself(x):
    a = x.copy()
    a[a < 0] *= a[a < 0]
    a[a > 1] = a[a > 1][::-1] * x[0]
    return score(a)


def case_mask_from_itself():
    return dict(f=mask_from_itself, args=(vector(),))


def real_imag_views(x):
    z = np.zeros(5, complex)
    z.real = x
    z.imag[1:] = x[:4] ** 2
    z *= z.conj()[::-1]
    re = z.real
    re += z.imag
    return score(np.abs(z))


def case_real_imag_views():
    return dict(f=real_imag_views, args=(vector(),))


def split_views_written(x):
    a = x * x
    head, tail = np.split(a, [2])
    head *= tail[:2]
    for part in np.array_split(a, 3):
        part -= part.mean() * x[0]
    np.flip(a)[0] = a[0] * a[1]
    np.moveaxis(np.expand_dims(a, 0), 0, 1)[2] *= x[1]
    return score(a)


def case_split_views_written():
    return dict(f=split_views_written, args=(vector(),))


def setflags_and_base(x):
    a = x * x
    v = a[1:]
    v.flags.writeable = False
    try:
        v[0] = 0.0
    except ValueError:
        a[1] *= x[0]
    return score(v) + (v.base is a) * x[2]


def case_setflags_and_base():
    return dict(f=setflags_and_base, args=(vector(),))


def layout_decides(m):
    a = m * m
    a.reshape(-1)[1] = 0.0
    b = m.T * 2.0
    b.ravel()[2] = 0.0
    return score(a) + score(b)


def case_layout_of_a_result_decides_aliasing():
    return dict(f=layout_decides, args=(np.asfortranarray(np.cos(np.arange(6.0)).reshape(2, 3)),))
