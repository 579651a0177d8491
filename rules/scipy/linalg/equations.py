"""The equations of Sylvester, Lyapunov and Riccati."""

from typing import Any

import numpy as np
from scipy import linalg

from adcompiler_rules.helpers import adjoint, as_array
from adcompiler_rules.kinds import Function
from adcompiler_rules.primitives import matmul_times
from adcompiler_rules.registry import composite, constant, vjp_rule
from adcompiler_rules.scipy.linalg.operands import in_one_dtype, require_square, require_unbatched
from adcompiler_rules.scipy.support import checked, double

# Sylvester's equation. The Schur forms are constants, which the adjoint equation reuses.


def schur_form(a: Any) -> Any:
    return linalg.schur(a) if a.size else (a.copy(), a.copy())


def sylvester_solution(
    a: Any, b: Any, q: Any, r: Any, u: Any, s: Any, v: Any, is_adjoint: bool
) -> Any:
    """Solve ``a @ x + x @ b.H = q`` or its adjoint, where ``a = u @ r @ u.H, b = v @ s @ v.H``."""
    known = u.conj().T @ q @ v
    if known.size == 0:
        return known
    trsyl: Any = linalg.get_lapack_funcs("trsyl", [r, s, known])
    y, scale, _ = trsyl(r, s, known, *("CN" if is_adjoint else "NC"))
    return u @ (y / scale) @ v.conj().T


constant(schur_form)


@vjp_rule(sylvester_solution, static=("is_adjoint",))
def sylvester_solution_rule(
    a: Any, b: Any, q: Any, r: Any, u: Any, s: Any, v: Any, is_adjoint: bool
) -> Any:
    x = sylvester_solution(a, b, q, r, u, s, v, is_adjoint)

    def pullback(d: Any) -> Any:
        d_q = sylvester_solution(a, b, d, r, u, s, v, not is_adjoint)
        left, right = (x, d_q) if is_adjoint else (d_q, x)
        d_a, d_b = -matmul_times(left, adjoint(right)), -matmul_times(adjoint(left), right)
        return (d_a, d_b, d_q) + (None,) * 5

    return x, pullback


@composite(linalg.solve_sylvester)
def solve_sylvester(a: Any, b: Any, q: Any) -> Any:
    a, b, q = in_one_dtype(a, b, q)
    require_unbatched(a, b, q)
    (r, u), (s, v) = schur_form(a), schur_form(adjoint(b))
    return sylvester_solution(a, adjoint(b), q, r, u, s, v, False)


def lyapunov_solution(a: Any, q: Any) -> Any:
    r, u = schur_form(a)
    return sylvester_solution(a, a, q, r, u, r, u, False)


@composite(linalg.solve_continuous_lyapunov)
def solve_continuous_lyapunov(a: Any, q: Any) -> Any:
    a, q = in_one_dtype(np.atleast_2d(a), np.atleast_2d(checked(q, True)))
    require_unbatched(a, q)
    require_square(q)
    return lyapunov_solution(a, q)


def lyapunov_result(a: Any, q: Any, method: Any = None) -> Any:
    require_unbatched(a, q)
    return np.zeros(a.shape, np.result_type(a, q, np.float64))


@vjp_rule(linalg.solve_discrete_lyapunov, result=lyapunov_result)
def solve_discrete_lyapunov(a: Any, q: Any, method: Any = None) -> Any:
    x = linalg.solve_discrete_lyapunov(a, q, method)

    def pullback(d: Any) -> Any:
        d_q = linalg.solve_discrete_lyapunov(adjoint(a), d, method)
        return matmul_times(d_q, a @ adjoint(x)) + matmul_times(adjoint(d_q), a @ x), d_q, None

    return x, pullback


# Riccati's equations. The gain is optimal, so a change obeys the closed loop's Lyapunov equation.


def riccati_solution(
    a: Any, b: Any, q: Any, r: Any, s: Any, balanced: bool, is_discrete: bool
) -> Any:
    solve = linalg.solve_discrete_are if is_discrete else linalg.solve_continuous_are
    return solve(a, b, q, r, None, s, balanced).astype(a.dtype, copy=False)


@vjp_rule(riccati_solution, static=("is_discrete",), result=lambda a, *_: np.zeros_like(a))
def riccati_solution_rule(
    a: Any, b: Any, q: Any, r: Any, s: Any, balanced: bool, is_discrete: bool
) -> Any:
    x = riccati_solution(a, b, q, r, s, balanced, is_discrete)

    def pullback(d: Any) -> Any:
        reach = adjoint(b) @ x
        cost, pull = (r + reach @ b, reach @ a) if is_discrete else (r, reach)
        gain = np.linalg.solve(cost, pull if s is None else pull + adjoint(s))
        closed, d = a - b @ gain, (d + adjoint(d)) / 2
        if is_discrete:
            d_q = linalg.solve_discrete_lyapunov(closed, d)
        else:
            d_q = lyapunov_solution(closed, -d)
        d_a = 2 * matmul_times(x @ closed if is_discrete else x, d_q)
        steered = matmul_times(d_q, adjoint(gain))
        d_b, d_r = -matmul_times(d_a, adjoint(gain)), matmul_times(gain, steered)
        return d_a, d_b, d_q, d_r, None if s is None else -2 * steered, None, None

    return x, pullback


def riccati(is_discrete: bool) -> Function:
    def solve(
        a: Any, b: Any, q: Any, r: Any, e: Any = None, s: Any = None, balanced: bool = True
    ) -> Any:
        given = [double(np.atleast_2d(as_array(m))) for m in (a, b, q, r, e, s) if m is not None]
        require_unbatched(*given)
        a, b, q, r, *rest = in_one_dtype(*given)
        s = None if s is None else rest[-1]
        if e is None:
            return riccati_solution(a, b, q, r, s, balanced, is_discrete)
        inverse = np.linalg.inv(rest[0])
        x = riccati_solution(inverse @ a, inverse @ b, q, r, s, balanced, is_discrete)
        return adjoint(inverse) @ x @ inverse

    return solve


composite(linalg.solve_continuous_are)(riccati(is_discrete=False))
composite(linalg.solve_discrete_are)(riccati(is_discrete=True))
