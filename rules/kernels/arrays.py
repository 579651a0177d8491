"""NumPy's searches, counts, tests, rounding, short convolutions and stacks of small matrices."""

from typing import Any

import numpy as np

from adcompiler_rules.polyfills import Use, polyfill
from adcompiler_rules.primitives import convolve_times, unsupported

SMALL = 8  # LAPACK overtakes plain loops at about this many rows.
MAX_PRODUCTS = 4000  # These take about as long as a call of NumPy does.


def require_doubles(*arrays: Any) -> None:
    for a in arrays:
        if a.dtype != np.float64:
            unsupported("only arrays of doubles have a definition")


def first_extreme(sign: int) -> Any:
    def search(a: Any, axis: Any = None) -> Any:
        require_doubles(a)
        if a.ndim != 1 or axis not in (None, 0, -1):
            unsupported("only a vector has a definition")
        if len(a) == 0:
            raise ValueError
        found, best = 0, sign * a[0]
        for k in range(1, len(a)):
            if best == best and not sign * a[k] <= best:  # The first NaN wins.
                found, best = k, sign * a[k]
        return np.int64(found)

    return search


polyfill(np.argmax, use=Use.KERNEL_IN_LOOP)(first_extreme(1))
polyfill(np.argmin, use=Use.KERNEL_IN_LOOP)(first_extreme(-1))


@polyfill(np.bincount, use=Use.KERNEL)
def bincount(x: Any, weights: Any = None, minlength: int = 0) -> Any:
    if weights is None or x.ndim != 1 or weights.ndim != 1 or x.dtype != np.int64:
        unsupported("only sums of weights have a definition")
    require_doubles(weights)
    if len(x) == 0 or len(x) != len(weights) or minlength < 0 or x.min() < 0:
        raise ValueError
    sums = np.zeros(max(int(x.max()) + 1, int(minlength)))
    for k in range(len(x)):
        sums[x[k]] += weights[k]
    return sums


@polyfill(np.flatnonzero, use=Use.KERNEL_IN_LOOP)
def flatnonzero(a: Any) -> Any:
    flags = np.ravel(a != 0)
    return np.arange(len(flags))[flags]


@polyfill(np.nonzero, use=Use.KERNEL_IN_LOOP)
def nonzero(a: Any) -> Any:
    if a.ndim != 1:
        unsupported("only a vector has a definition")
    return (flatnonzero(a),)


@polyfill(np.round, np.around, use=Use.KERNEL_IN_LOOP)
def rounded(a: Any, decimals: int = 0) -> Any:
    require_doubles(a)
    if decimals != 0:
        return np.round(a, decimals)
    return np.rint(a)


@polyfill(np.isclose, use=Use.KERNEL_IN_LOOP)
def isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8) -> Any:
    if np.result_type(a, b) != np.float64:
        unsupported("only doubles have a definition")
    return (np.abs(a - b) <= atol + rtol * np.abs(b)) & np.isfinite(b) | (a == b)


@polyfill(np.allclose, use=Use.KERNEL_IN_LOOP)
def allclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8) -> Any:
    return bool(np.all(isclose(a, b, rtol, atol)))


@polyfill(np.identity, use=Use.KERNEL_IN_LOOP)
def identity(n: int) -> Any:
    return np.eye(n)


def margin(taps: int, mode: str) -> tuple[int, int]:
    """Where the result starts in the full convolution, and how much longer than the input it is."""
    if mode == "full":
        return 0, taps - 1
    return ((taps - 1) // 2, 0) if mode == "same" else (taps - 1, 1 - taps)


def short_convolution(library: Any) -> Any:
    def convolve(a: Any, v: Any, mode: Any = "full") -> Any:
        require_doubles(a, v)
        if a.ndim != 1 or v.ndim != 1 or mode not in ("full", "same", "valid"):
            unsupported("only vectors have a definition")
        if not 0 < len(a) * len(v) <= MAX_PRODUCTS:
            return library(a, v, mode)
        start, longer = margin(min(len(a), len(v)), mode)
        out = np.empty(max(len(a), len(v)) + longer)
        for i in range(len(out)):
            total = 0.0
            for j in range(max(i + start - len(v) + 1, 0), min(i + start + 1, len(a))):
                total += a[j] * v[i + start - j]
            if total != total:
                raise ValueError
            out[i] = total
        return out

    return convolve


polyfill(np.convolve, use=Use.KERNEL_IN_LOOP)(short_convolution(np.convolve))
polyfill(convolve_times, use=Use.KERNEL_IN_LOOP)(short_convolution(convolve_times))


def require_stacks(*arrays: Any) -> None:
    require_doubles(*arrays)
    for a in arrays:
        if a.ndim != 3:
            unsupported("only stacks of matrices have a definition")


@polyfill(np.linalg.det, use=Use.KERNEL)
def det(a: Any) -> Any:
    require_stacks(a)
    if a.shape[1] != a.shape[2] or a.shape[1] > SMALL:
        return np.linalg.det(a)
    out = np.empty(len(a))
    for k in range(len(a)):
        out[k] = np.linalg.det(a[k])
    return out


@polyfill(np.linalg.inv, use=Use.KERNEL)
def inv(a: Any) -> Any:
    require_stacks(a)
    if a.shape[1] != a.shape[2] or a.shape[1] > SMALL:
        return np.linalg.inv(a)
    out = np.empty(a.shape)
    for k in range(len(a)):
        out[k] = np.linalg.inv(a[k])
    return out


@polyfill(np.linalg.solve, use=Use.KERNEL)
def solve(a: Any, b: Any) -> Any:
    require_stacks(a, b)
    if a.shape[1] != a.shape[2] or a.shape[1] > SMALL or len(a) != len(b) or len(a) == 0:
        return np.linalg.solve(a, b)
    out = np.empty(b.shape)
    for k in range(len(a)):
        out[k] = np.linalg.solve(a[k], b[k])
    return out


@polyfill(np.linalg.slogdet, use=Use.KERNEL_IN_LOOP)
def slogdet(a: Any) -> Any:
    require_doubles(a)
    if a.ndim != 2:
        unsupported("only one matrix has a definition")
    # With so few rows of moderate size, no partial product of the pivots can leave the range.
    if 0 < len(a) <= SMALL and np.max(np.abs(a)) < 1e15:
        determinant = np.linalg.det(a)
        if abs(determinant) > 1e-150:
            return np.sign(determinant), np.log(abs(determinant))
    sign, logarithm = np.linalg.slogdet(a)
    return sign, logarithm
