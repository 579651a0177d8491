"""Native functions that kernels call. Each is copied into the modules that need it."""

import math
from collections.abc import Callable
from typing import Any

import numba
import numpy as np

Routine = Callable[..., Any]
Decorator = Callable[[Routine], Any]


def native(function: Routine) -> Any:
    """Compile on the first call, with IEEE division."""
    return numba.njit(function, error_model="numpy", no_cfunc_wrapper=True)


def subroutine(function: Routine) -> Any:
    """Compile for native callers only, which takes half the time."""
    return numba.njit(function, error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True)


def native_for(signature: str) -> Decorator:
    decorator: Decorator = numba.njit(signature, no_cpython_wrapper=True, no_cfunc_wrapper=True)
    return decorator


def inlined(*fastmath: str) -> Decorator:
    """Compile into each caller, so that its loop can still be vectorised."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": True}
    decorator: Decorator = numba.njit(error_model="numpy", fastmath=set(fastmath), **options)
    return decorator


# Arithmetic


@inlined("reassoc")
def plus(total: float, term: float) -> float:
    """An addition that may be reordered with others of its kind."""
    return total + term


@inlined()
def mul(a: float, b: float) -> float:
    """a * b, where an exact zero wins over an infinity or a NaN."""
    return type(a)(0) if (a == 0) | (b == 0) else a * b


@inlined("contract")
def exp_parts(x: float) -> tuple[Any, float]:
    """k and e, such that exp(x) = 2 ** k * (1 + e). Here and in log, log(2) is split in two."""
    shifted = x * 1.4426950408889634 + 6755399441055744.0  # Its low bits are round(x / log(2)).
    k = shifted - 6755399441055744.0
    r = x - k * 0.6931471803691238 - k * 1.9082149292705877e-10
    s = r * r
    low = 1 / 2 + r * (1 / 6) + s * (1 / 24 + r * (1 / 120) + s * (1 / 720 + r * (1 / 5040)))
    high = 1 / 479001600 + r * (1 / 6227020800)
    high = 1 / 40320 + r * (1 / 362880) + s * (1 / 3628800 + r * (1 / 39916800) + s * high)
    exponent = np.float64(shifted).view(np.int64) - 0x4338000000000000
    return exponent, r + s * (low + s * s * s * high)


@inlined()
def two_to(k: int) -> Any:
    return np.int64((k + 1023) << 52).view(np.float64)


@inlined("contract")
def exp(x: float) -> float:
    """np.exp to within one unit in the last place, in a form that vectorises."""
    k, e = exp_parts(min(x, 710.0) if x > -746.0 else -746.0)
    return (1 + e) * two_to(k >> 1) * two_to(k - (k >> 1)) if x == x else x


@inlined("contract")
def tanh(x: float) -> float:
    """np.tanh to within three units in the last place, in a form that vectorises."""
    k, e = exp_parts(2 * abs(x) if abs(x) < 20.0 else 40.0)
    grown = two_to(k) * e + (two_to(k) - 1)
    return math.copysign(grown / (grown + 2), x) if x == x else x


@inlined("contract")
def log(x: float) -> float:
    """np.log to within two units in the last place, in a form that vectorises."""
    tiny = x < 2.2250738585072014e-308
    # Split x as 2 ** k * (1 + f) with 1 + f near 1. The constant holds the bits of sqrt(1 / 2).
    bits = np.float64(abs(x) * (2.0**54 if tiny else 1.0)).view(np.int64) - 0x3FE6A09E667F3BCD
    k = (bits >> 52) - (54 if tiny else 0)
    f = np.int64((bits & 0xFFFFFFFFFFFFF) + 0x3FE6A09E667F3BCD).view(np.float64) - 1
    r = f / (f + 2)
    s = r * r
    high = 2 / 13 + s * (2 / 15 + s * (2 / 17 + s * (2 / 19 + s * (2 / 21))))
    series = s * (2 / 3 + s * (2 / 5 + s * (2 / 7 + s * (2 / 9 + s * (2 / 11 + s * high)))))
    result = k * 0.6931471803691238 + (f - (r * (f - series) - k * 1.9082149292705877e-10))
    special = -np.inf if x == 0 else x if x > 0 else np.nan
    return result if (x > 0) & (x < np.inf) else special


@inlined()
def logaddexp(a: float, b: float) -> float:
    small = exp(-abs(a - b)) if a != b else 1.0
    rounded = 1 + small
    correction: float = log(rounded) + (small - (rounded - 1)) / rounded
    return max(a, b) + correction


@inlined()
def expit(x: float) -> float:
    decayed: float = exp(-x)
    return 1 / (1 + decayed)


# Loops and memory


@inlined()
def backwards(start: int, stop: int, step: int) -> range:
    return range(start + (len(range(start, stop, step)) - 1) * step, start - step, -step)


@inlined()
def push(used: Any, tape: int, size: int) -> Any:
    """Claim room on a tape, and give its start."""
    used[tape] += size
    return used[tape] - size


@inlined()
def pop(used: Any, tape: int, size: int) -> Any:
    """Release the end of a tape, and give its start."""
    used[tape] -= size
    return used[tape]


@subroutine
def carve(buffer: Any, start: int, shape: tuple[int, ...]) -> Any:
    size = 1
    for extent in shape:
        size *= extent
    return buffer[start : start + size].reshape(shape)


@subroutine
def borrow(scratch: Any, used: Any, shape: tuple[int, ...]) -> Any:
    """Memory that earlier calls have already paged in, or new memory if that has run out."""
    start, size = used[0], 1
    for extent in shape:
        size *= extent
    used[0] += size + -size % 8
    return carve(scratch, start, shape) if used[0] <= len(scratch) else np.empty(shape)


@subroutine
def as_integers(memory: Any) -> Any:
    return memory.view(np.int64)


# Searching and dense linear algebra


@subroutine
def search(counts: Any, ordered: Any, values: Any, inclusive: bool) -> None:
    """np.searchsorted, into zeros. Many searches take each step together, and so need no branch."""
    for start in range(0, len(values), 512):
        found, wanted, size = counts[start : start + 512], values[start : start + 512], len(ordered)
        while size:
            half = size >> 1
            for k in range(len(wanted)):
                item, value = ordered[np.uint64(found[k] + half)], wanted[k]
                is_before = (item <= value) | (value != value)  # NaN sorts last.
                is_tied = (item == value) | (item != item)
                found[k] += (size - half) * (is_before & (inclusive | (not is_tied)))
            size = half


def blas_product(out: Any, a: Any, b: Any) -> None:
    with np.errstate(all="ignore"):
        np.matmul(a, b, out)


@subroutine
def product(out: Any, a: Any, b: Any) -> Any:
    """out = a @ b, and whether that is free of NaN.

    A large product goes back to NumPy, since a second BLAS would fight its threads for the cores.
    """
    rows, columns = out.shape
    is_large, is_clean = rows * columns * len(b) > 4096, True
    if is_large:
        with numba.objmode():
            blas_product(out, a, b)
    for i in range(rows):
        for j in range(columns):
            total = out[i, j] if is_large else 0.0
            for k in range(0 if is_large else len(b)):
                total += a[i, k] * b[k, j]
            out[i, j] = total
            is_clean &= total == total
    return is_clean


@native_for("boolean(float64[:, ::1], Array(float64, 2, 'A', True), Array(float64, 2, 'A', True))")
def matrix_product(out: Any, a: Any, b: Any) -> Any:
    """One version for every layout, which spares compiling one for each."""
    return product(out, a, b)


@subroutine
def eliminate(system: Any) -> float:
    """Turn the b of [a, b] into solve(a, b), with partial pivoting, and give det(a)."""
    n, width = system.shape
    determinant = 1.0
    for k in range(n):
        pivot = k
        for i in range(k + 1, n):
            if abs(system[i, k]) > abs(system[pivot, k]):
                pivot = i
        if pivot != k:
            determinant = -determinant
            for j in range(k, width):
                system[k, j], system[pivot, j] = system[pivot, j], system[k, j]
        if system[k, k] == 0:
            return 0.0
        determinant *= system[k, k]
        for i in range(k + 1, n):
            factor = system[i, k] / system[k, k]
            for j in range(k + 1, width):
                system[i, j] -= factor * system[k, j]
    for k in range(n - 1, -1, -1):
        for j in range(n, width):
            for i in range(k + 1, n):
                system[k, j] -= system[k, i] * system[i, j]
            system[k, j] /= system[k, k]
    return determinant


@subroutine
def factorize(a: Any) -> bool:
    """Replace a with its lower Cholesky factor, and tell whether it has one."""
    for i in range(len(a)):
        for j in range(i + 1):
            rest = a[i, j]
            for k in range(j):
                rest -= a[i, k] * a[j, k]
            if i == j and not rest > 0:
                return False
            a[j, i] = 0
            a[i, j] = math.sqrt(rest) if i == j else rest / a[j, j]
    return True
