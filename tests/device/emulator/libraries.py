"""cuBLAS, cuSOLVER, cuFFT and Thrust, as LAPACK and NumPy on the same memory.

Their matrices are in Fortran order, and each is given as an address and a leading dimension.
"""

import math
import re
import sys
from functools import wraps
from types import ModuleType

import numpy as np
from scipy.linalg import blas, lapack

from emulator.building import NotEmulatedError, settings
from emulator.runtime import Event, memory_at, record, strided_at

_DTYPES = {0: "f", 1: "d", 2: "e", 4: "F", 5: "D"}  # By cudaDataType.
_CONSTANTS = {
    **{"OP_N": 0, "OP_T": 1, "OP_C": 2, "FILL_MODE_LOWER": 0, "FILL_MODE_UPPER": 1},
    **{"DIAG_NON_UNIT": 0, "DIAG_UNIT": 1, "SIDE_LEFT": 0, "SIDE_RIGHT": 1},
    **{"EIG_MODE_NOVECTOR": 0, "EIG_MODE_VECTOR": 1},
}


class Library(ModuleType):
    """It has any constant, and any function that only sets up."""

    def __getattr__(self, name):
        if name.startswith("__"):
            raise AttributeError(name)
        if name.isupper():
            return _CONSTANTS.get(name.partition("_")[2], 0)
        if re.search("_bufferSize$|^create|^destroy|^set|Mode$", name):
            return lambda *_: (1, 1) if name.startswith("x") else 1

        def missing(*args, **kwargs):
            raise NotEmulatedError(f"{self.__name__}.{name}")

        return missing


def _counted(name, function, has_result=False):
    @wraps(function)
    def call(*args, **kwargs):
        record(Event("library", name))
        if has_result or not settings.skips_kernels:
            with np.errstate(all="ignore"):
                return function(*args, **kwargs)

    return call


def _on_host(array):
    return strided_at(array.data.ptr, array.shape, array.strides, array.dtype)


def _on_device(value, order="C"):
    result = sys.modules["cupy"].empty(value.shape, value.dtype, order)
    _on_host(result)[...] = value
    return result


def _addresses(table, count):
    return memory_at(table, count, np.uintp).tolist()


def _set_status(address, status=0):
    memory_at(address, 1, np.int32)[0] = status


class Routines:
    """Those of one dtype, with the parameters that CuPy passes after the handle."""

    def __init__(self, dtype):
        self.dtype = np.dtype(dtype)

    def _matrix(self, address, rows, columns, lead):
        size = self.dtype.itemsize
        return strided_at(address, (rows, columns), (size, size * lead), self.dtype)

    def _operand(self, address, rows, columns, lead, operation):
        if not operation:
            return self._matrix(address, rows, columns, lead)
        transpose = self._matrix(address, columns, rows, lead).T
        return transpose.conj() if operation == 2 else transpose

    def _lapack(self, name, *args, **options):
        return lapack.get_lapack_funcs(name, dtype=self.dtype)(*args, **options)

    def gemm(self, op_a, op_b, m, n, k, _alpha, a, lda, b, ldb, _beta, c, ldc):
        product = self._operand(a, m, k, lda, op_a) @ self._operand(b, k, n, ldb, op_b)
        self._matrix(c, m, n, ldc)[...] = product

    def geam(self, op_a, _op_b, m, n, _alpha, a, lda, _beta, _b, _ldb, c, ldc):
        """CuPy uses it only to transpose."""
        self._matrix(c, m, n, ldc)[...] = self._operand(a, m, n, lda, op_a)

    def trsm(self, side, upper, operation, unit, m, n, _alpha, a, lda, b, ldb):
        size, right = n if side else m, self._matrix(b, m, n, ldb)
        solve = blas.get_blas_funcs("trsm", dtype=self.dtype)
        right[...] = solve(
            1, self._matrix(a, size, size, lda), right, side, not upper, operation, unit
        )

    def getrf(self, m, n, a, lda, _work, pivots, status):
        matrix = self._matrix(a, m, n, lda)
        matrix[...], rows, failure = self._lapack("getrf", matrix)
        memory_at(pivots, min(m, n), np.int32)[:] = rows + 1
        _set_status(status, failure)

    def getrs(self, operation, n, count, a, lda, pivots, b, ldb, status):
        right, rows = self._matrix(b, n, count, ldb), memory_at(pivots, n, np.int32) - 1
        right[...], _ = self._lapack("getrs", self._matrix(a, n, n, lda), rows, right, operation)
        _set_status(status)

    def potrf(self, upper, n, a, lda, _work, _size, status):
        matrix = self._matrix(a, n, n, lda)
        matrix[...], failure = self._lapack("potrf", matrix, lower=not upper, clean=False)
        _set_status(status, failure)

    def geqrf(self, m, n, a, lda, tau, _work, _size, status):
        matrix, scales = self._matrix(a, m, n, lda), memory_at(tau, min(m, n), self.dtype)
        matrix[...], scales[:], _, _ = self._lapack("geqrf", matrix)
        _set_status(status)

    def orgqr(self, m, n, k, a, lda, tau, _work, _size, status):
        matrix = self._matrix(a, m, n, lda)
        matrix[...], _, _ = self._lapack("orgqr", matrix, memory_at(tau, k, self.dtype))
        _set_status(status)

    ungqr = orgqr

    def gesvd(self, job_u, job_v, m, n, a, lda, s, u, ldu, vt, ldvt, _work, _size, _real, status):
        left, values, right = np.linalg.svd(self._matrix(a, m, n, lda), ord("A") in (job_u, job_v))
        memory_at(s, len(values), values.dtype)[:] = values
        for job, factor, address, lead in (job_u, left, u, ldu), (job_v, right, vt, ldvt):
            if chr(job) != "N":
                address, lead = (a, lda) if chr(job) == "O" else (address, lead)
                self._matrix(address, *factor.shape, lead)[...] = factor
        _set_status(status)

    def gemmBatched(self, op_a, op_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc, count):
        for x, y, z in zip(*(_addresses(table, count) for table in (a, b, c)), strict=True):
            self.gemm(op_a, op_b, m, n, k, alpha, x, lda, y, ldb, beta, z, ldc)

    def trsmBatched(self, side, upper, operation, unit, m, n, alpha, a, lda, b, ldb, count):
        for x, y in zip(_addresses(a, count), _addresses(b, count), strict=True):
            self.trsm(side, upper, operation, unit, m, n, alpha, x, lda, y, ldb)

    def getrfBatched(self, n, a, lda, pivots, status, count):
        for k, x in enumerate(_addresses(a, count)):
            self.getrf(n, n, x, lda, None, pivots + 4 * n * k, status + 4 * k)

    def getrsBatched(self, operation, n, width, a, lda, pivots, b, ldb, status, count):
        for k, (x, y) in enumerate(zip(_addresses(a, count), _addresses(b, count), strict=True)):
            self.getrs(operation, n, width, x, lda, pivots + 4 * n * k, y, ldb, status)

    def getriBatched(self, n, a, lda, pivots, c, ldc, status, count):
        for k, (x, y) in enumerate(zip(_addresses(a, count), _addresses(c, count), strict=True)):
            self._matrix(y, n, n, ldc)[...] = np.eye(n)
            self.getrs(0, n, n, x, lda, pivots + 4 * n * k, y, ldc, status + 4 * k)

    def potrfBatched(self, upper, n, a, lda, status, count):
        for k, x in enumerate(_addresses(a, count)):
            self.potrf(upper, n, x, lda, None, None, status + 4 * k)


# These are told their dtypes.


def gemmEx(_, op_a, op_b, m, n, k, alpha, a, kind, lda, b, _b, ldb, beta, c, _c, ldc, *_rest):
    Routines(_DTYPES[kind]).gemm(op_a, op_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc)


def gemmStridedBatchedEx(_, op_a, op_b, m, n, k, alpha, *rest):
    (a, kind, lda, a_step), (b, _, ldb, b_step) = rest[:4], rest[4:8]
    beta, c, _, ldc, c_step, count = rest[8:14]
    routines = Routines(_DTYPES[kind])
    for place in range(count):
        steps = zip((a, b, c), (a_step, b_step, c_step), strict=True)
        x, y, z = (start + place * step * routines.dtype.itemsize for start, step in steps)
        routines.gemm(op_a, op_b, m, n, k, alpha, x, lda, y, ldb, beta, z, ldc)


def xsyevd(_, _options, _job, upper, n, kind, a, lda, real_kind, w, *rest):
    matrix = Routines(_DTYPES[kind])._matrix(a, n, n, lda)
    memory_at(w, n, _DTYPES[real_kind])[:], matrix[...] = np.linalg.eigh(matrix, "LU"[upper])
    _set_status(rest[-1])


def xgeev(_, _options, _left, job, n, kind, a, lda, complex_kind, w, *rest):
    routines, (vectors, lead) = Routines(_DTYPES[kind]), rest[4:6]
    *parts, _, right, _ = routines._lapack("geev", routines._matrix(a, n, n, lda))
    memory_at(w, n, _DTYPES[complex_kind])[:] = parts[0] + 1j * sum(parts[1:])
    if job:
        routines._matrix(vectors, n, n, lead)[...] = right
    _set_status(rest[-1])


# CuPy's compiled wrappers of cuSOLVER for stacks, which take arrays.


def syevj(a, triangle="L", with_eigen_vector=True):
    values, vectors = np.linalg.eigh(_on_host(a), triangle)
    return (
        (_on_device(values), _on_device(vectors.mT).mT) if with_eigen_vector else _on_device(values)
    )


def _gesvdj_batched(a, full_matrices, compute_uv, _overwrite):
    u, s, vh = np.linalg.svd(_on_host(a), full_matrices)
    return (
        (_on_device(u.mT).mT, _on_device(s), _on_device(vh.conj()).mT)
        if compute_uv
        else _on_device(s)
    )


def _geqrf_orgqr_batched(a, mode):
    found = np.linalg.qr(_on_host(a), mode)
    return _on_device(found) if mode == "r" else (_on_device(found[0].mT).mT, _on_device(found[1]))


# Thrust


def sort(dtype, data, _keys, shape, *_):
    memory_at(data, math.prod(shape), dtype).reshape(shape).sort()


def argsort(dtype, indices, data, _keys, shape, *_):
    order = memory_at(data, math.prod(shape), dtype).reshape(shape).argsort(kind="stable")
    memory_at(indices, order.size, np.int64)[:] = order.ravel()


def lexsort(dtype, indices, keys, count, n, *_):
    memory_at(indices, n, np.int64)[:] = np.lexsort(
        memory_at(keys, count * n, dtype).reshape(count, n)
    )


# cuFFT


def _transform(a, direction, value_type, norm, axis, overwrite_x, out_size=None, *_, **__):
    """Along the last axis of a copy, as CuPy has cuFFT do it."""
    lines = _on_host(a).swapaxes(axis, -1)
    if value_type == "C2R":
        # cuFFT requires the ends of the spectrum to be real. Here an imaginary part spoils all.
        ends = [0, out_size // 2] if out_size % 2 == 0 else [0]
        result = np.fft.irfft(lines, out_size, norm=norm) + lines[..., ends].imag.sum(-1)[..., None]
    else:
        forward = np.fft.rfft if value_type == "R2C" else np.fft.fft
        result = (forward if direction < 0 else np.fft.ifft)(lines, out_size, norm=norm)
    return _on_device(result).swapaxes(axis, -1)


def _add_module(path, functions=(), has_results=False, **members):
    library = sys.modules[path] = Library(path)
    vars(library).update({f.__name__: _counted(f.__name__, f, has_results) for f in functions})
    vars(library).update(members)
    parent, _, name = path.rpartition(".")
    setattr(__import__(parent, fromlist=["_"]), name, library)


def _by_dtype():
    def with_handle(routine):
        return lambda _handle, *args: routine(*args)

    return {
        prefix + name: _counted(name, with_handle(getattr(Routines(dtype), name)))
        for prefix, dtype in zip("sdcz", "fdFD", strict=True)
        for name in vars(Routines)
        if not name.startswith("_")
    }


def install():
    home = "cupy_backends.cuda.libs"
    _add_module(
        f"{home}.cublas", [gemmEx, gemmStridedBatchedEx], getVersion=lambda _: 130000, **_by_dtype()
    )
    _add_module(f"{home}.cusolver", [xsyevd, xgeev], _getVersion=lambda: (12, 0, 0), **_by_dtype())
    _add_module(f"{home}.cusparse")
    _add_module(f"{home}.curand")
    stacks = [syevj, _gesvdj_batched, _geqrf_orgqr_batched]
    _add_module("cupyx.cusolver", stacks, has_results=True, check_availability=lambda name: True)
    plans = {name: type(name, (), {}) for name in ("Plan1d", "PlanNd")}
    directions = {"CUFFT_FORWARD": -1, "CUFFT_INVERSE": 1}
    _add_module("cupy.cuda.cufft", get_current_plan=lambda: None, **plans, **directions)

    import cupy
    from cupy.cuda import thrust

    vars(thrust).update({f.__name__: _counted(f.__name__, f) for f in (sort, argsort, lexsort)})
    cupy.fft._fft._exec_fft = _counted("cufft", _transform, has_result=True)
    cupy.fft.config._enable_nd_planning.set(False)
    # CUB's whole-array routines are built for a GPU. Its reductions within a block stay in use.
    cupy._core._accelerator.set_routine_accelerators([])
