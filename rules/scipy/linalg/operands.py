"""How ``scipy.linalg`` takes its arguments, and what its rules share."""

from typing import Any

import numpy as np

from adcompiler_rules.helpers import adjoint, as_array, as_inexact, cast, transposed
from adcompiler_rules.kinds import Function
from adcompiler_rules.polyfills import Use, polyfill
from adcompiler_rules.primitives import unsupported
from adcompiler_rules.registry import constant
from adcompiler_rules.scipy.support import checked


def require_unbatched(*arrays: Any) -> None:
    if any([a.ndim > 2 for a in arrays]):
        unsupported("the arguments are stacks of matrices")


def require_square(a: Any) -> None:
    if a.ndim < 2:
        raise ValueError("expected a square matrix")
    if a.shape[-1] != a.shape[-2]:
        raise ValueError("expected a square matrix")


def square(a: Any, check_finite: bool = False) -> Any:
    a = as_inexact(checked(a, check_finite))
    require_square(a)
    return a


def in_one_dtype(*arrays: Any) -> list[Any]:
    floats = [as_inexact(as_array(a)) for a in arrays]
    return [cast(a, np.result_type(*floats)) for a in floats]


def from_triangle(a: Any, lower: bool, hermitian: bool = True) -> Any:
    """The matrix that one triangle of ``a`` stands for."""
    strict = np.tril(a, -1) if lower else np.triu(a, 1)
    diagonal = np.where(np.eye(a.shape[-1], dtype=bool), np.real(a) if hermitian else a, 0)
    return strict + (adjoint(strict) if hermitian else transposed(strict)) + diagonal


def is_in_fortran_order(a: Any) -> bool:
    return bool(a.flags.f_contiguous and getattr(a.flags, "writeable", True))  # CuPy has none.


constant(is_in_fortran_order)


def overwriting(*functions: Any, result_into: str = "") -> None:
    """Take the ``overwrite_*`` keywords, which the functions' own rules lack.

    The flag ``result_into`` puts the result in the last required argument, if LAPACK can work on
    that in place. Where SciPy would leave only scratch work, the argument stays intact.
    """

    def extended(function: Any) -> Function:
        def call(*args: Any, **given: Any) -> Any:
            options = {name: x for name, x in given.items() if not name.startswith("overwrite")}
            if len(options) == len(given):
                unsupported("it is given a keyword that its rule lacks")
            result, target = function(*args, **options), args[-1]
            if not (given.get(result_into) and isinstance(target, np.ndarray)):
                return result
            first = result[0] if isinstance(result, tuple) else result
            if first.dtype == target.dtype and first.ndim == target.ndim <= 2:
                if is_in_fortran_order(target):
                    target[...] = first
                    first = target
            return (first, *result[1:]) if isinstance(result, tuple) else first

        return call

    for function in functions:
        polyfill(function, use=Use.KEYWORDS)(extended(function))
