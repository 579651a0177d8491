"""Functions of a matrix."""

from typing import Any

import numpy as np
from scipy import linalg

from adcompiler_rules.helpers import adjoint, as_array, cast
from adcompiler_rules.primitives import unsupported, unsupported_if
from adcompiler_rules.registry import composite, constant, vjp_rule
from adcompiler_rules.scipy.linalg.operands import in_one_dtype, require_unbatched, square
from adcompiler_rules.scipy.support import double


def doubled(a: Any, corner: Any) -> Any:
    return np.block([[a, corner], [np.zeros_like(a), a]])


def frechet(function: Any, a: Any, d: Any) -> Any:
    """The derivative along d is a corner of the function of a block matrix.

    The function's cost and error grow with the size of the block, so d is scaled to near 1.
    """
    size = np.max(np.abs(d)) if d.size else np.sum(np.abs(d))
    scale = np.exp2(np.rint(np.log2(size))) if size > 0 else np.rint(size) + 1
    n = a.shape[-1]
    return function(doubled(a, d / scale))[..., :n, n:] * scale


# The exponential


@vjp_rule(linalg.expm)
def expm(A: Any) -> Any:
    if np.ndim(A) < 2:
        unsupported("the argument is not a matrix")
    return linalg.expm(A), lambda d: (expm_slope(adjoint(A), d),)


def expm_slope(a: Any, d: Any) -> Any:
    return frechet(linalg.expm, a, d)


@vjp_rule(expm_slope)
def expm_slope_rule(a: Any, d: Any) -> Any:
    """Without it, forward mode would double the block a second time."""

    def pullback(g: Any) -> Any:
        n, block = a.shape[-1], doubled(adjoint(a), adjoint(d))
        d_a = expm_slope(block, doubled(g, np.zeros_like(g)))[..., :n, n:]
        return d_a, expm_slope(adjoint(a), g)

    return expm_slope(a, d), pullback


@composite(linalg.expm_frechet, static=("compute_expm",))
def expm_frechet(A: Any, E: Any, *, compute_expm: bool = True, check_finite: bool = True) -> Any:
    a, e = in_one_dtype(double(square(A, check_finite)), square(E, check_finite))
    change = expm_slope(a, e)
    return (linalg.expm(a), change) if compute_expm else change


def cosine_and_sine(A: Any) -> Any:
    a = square(A)
    turned = linalg.expm(1j * a)
    if not np.iscomplexobj(a):
        return np.real(turned), np.imag(turned)
    back = linalg.expm(-1j * a)
    return 0.5 * (turned + back), -0.5j * (turned - back)


def hyperbolic_cosine_and_sine(A: Any) -> Any:
    grown, shrunk = linalg.expm(square(A)), linalg.expm(-square(A))
    return 0.5 * (grown + shrunk), 0.5 * (grown - shrunk)


composite(linalg.cosm)(lambda A: cosine_and_sine(A)[0])
composite(linalg.sinm)(lambda A: cosine_and_sine(A)[1])
composite(linalg.tanm)(lambda A: np.linalg.solve(*cosine_and_sine(A)))
composite(linalg.coshm)(lambda A: hyperbolic_cosine_and_sine(A)[0])
composite(linalg.sinhm)(lambda A: hyperbolic_cosine_and_sine(A)[1])
composite(linalg.tanhm)(lambda A: np.linalg.solve(*hyperbolic_cosine_and_sine(A)))

# Roots and logarithms. Those of a real matrix are complex if it has a negative eigenvalue, so each
# is computed as a constant, given its type, and then tied to the matrix.


def principal_value(a: Any, is_root: bool) -> Any:
    value = linalg.sqrtm(a) if is_root else linalg.logm(a)
    return value.astype(np.result_type(value, np.complex64)), np.iscomplexobj(value)


def tied(a: Any, value: Any, is_root: bool) -> Any:
    return value.copy()


constant(principal_value)


def logarithm_off_the_cut(a: Any) -> Any:
    value = principal_value(a, False)[0]
    return tied(a, value if np.iscomplexobj(a) else np.real(value), False)


@vjp_rule(tied, static=("is_root",))
def tied_rule(a: Any, value: Any, is_root: bool) -> Any:
    y = tied(a, value, is_root)

    def pullback(d: Any) -> Any:
        if is_root:
            return linalg.solve_sylvester(adjoint(y), adjoint(y), d), None, None
        is_on_cut = np.iscomplexobj(y) and not np.iscomplexobj(a)
        unsupported_if(is_on_cut, "the matrix has an eigenvalue on the cut of the logarithm")
        return frechet(logarithm_off_the_cut, adjoint(a), d), None, None

    return y, pullback


def root_or_logarithm(A: Any, is_root: bool) -> Any:
    a = square(A)
    require_unbatched(a)
    value, is_complex = principal_value(a, is_root)
    return tied(a, value if np.iscomplexobj(a) or is_complex else np.real(value), is_root)


composite(linalg.sqrtm, by_value=True)(lambda A: root_or_logarithm(A, True))
composite(linalg.logm, by_value=True)(lambda A: root_or_logarithm(A, False))


@composite(linalg.fractional_matrix_power, by_value=True)
def fractional_matrix_power(A: Any, t: Any) -> Any:
    if isinstance(t, (int, np.integer)):
        return np.linalg.matrix_power(as_array(A), t)
    return linalg.expm(t * root_or_logarithm(cast(square(A), np.result_type(A, np.float64)), False))
