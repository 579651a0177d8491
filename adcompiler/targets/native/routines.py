"""Native functions that kernels call. Each is copied into the modules that need it."""

import math
import operator
import sys
from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from adcompiler.targets.native.bridge import intrinsic

Routine = Callable[..., Any]
Decorator = Callable[[Routine], Any]


def njit(signature: str | None = None, **options: Any) -> Decorator:
    """Numba's, unless whatever runs this text supplies one with a cache."""
    supplied: Callable[..., Decorator] = globals().get("__njit__", numba.njit)
    return supplied(signature, no_cfunc_wrapper=True, **options)


def __njit__(signature: str | None, **options: Any) -> Any:
    """The one for this module, whose import must not compile. Its copies do not get it."""
    return numba.njit(**options)


def native(function: Routine) -> Any:
    """Compile on the first call, with IEEE division. Other threads run while it does."""
    return njit(error_model="numpy", nogil=True)(function)


def subroutine(function: Routine) -> Any:
    """Compile for native callers only, which takes half the time."""
    if function.__module__ not in sys.modules:  # It is there that Numba would look for globals.
        function.__module__ = None  # type: ignore[assignment]
    return njit(error_model="numpy", no_cpython_wrapper=True)(function)


def inlined(*fastmath: str) -> Decorator:
    """Compile into each caller, so that its loop can still be vectorised."""
    options: dict[str, Any] = {"no_cpython_wrapper": True, "forceinline": True}
    return njit(error_model="numpy", fastmath=set(fastmath), **options)


# Arithmetic


@intrinsic(lambda total, term: total + term)
def plus(_: Any, total: Any, term: Any) -> Any:
    """An addition that may be reordered with others of its kind."""
    kind = numba.types.unliteral(total)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if isinstance(kind, numba.types.Float):
            return builder.fadd(*values, flags=["reassoc"])
        return context.get_function(operator.add, signature)(builder, values)

    return kind(kind, kind), generate


@intrinsic(lambda a, b: type(a)(0) if a == 0 or b == 0 else a * b)
def mul(typing: Any, a: Any, b: Any) -> Any:
    """a * b, where an exact zero wins over an infinity or a NaN."""
    kind = typing.unify_types(a, b)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        both = builder.and_(*(context.is_true(builder, kind, x) for x in values))
        product = context.get_function(operator.mul, signature)(builder, values)
        return builder.select(both, product, context.get_constant_null(kind))

    return kind(kind, kind), generate


@inlined()
def power(base: int, exponent: int) -> int:
    """Exact, where the ``**`` of older releases of Numba rounds to a float on the way."""
    result = 1
    for _ in range(exponent):
        result *= base
    return result


# Loops


@inlined()
def backwards(start: int, stop: int, step: int) -> range:
    return range(start + (len(range(start, stop, step)) - 1) * step, start - step, -step)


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
