"""The operations that derivatives through solvers add. Each applies a constant linear operator."""

from functools import partial
from typing import Any

import numpy as np

from adcompiler_rules.registry import pure, vjp_rule


class Inverse(partial[Any]):
    """A function of a plain vector and of whether to take the adjoint. Typed code passes it on."""


def solved(inverse: Inverse, b: Any, adjoint: bool) -> Any:
    return np.array(inverse(b, adjoint), b.dtype) if b.any() else np.zeros(b.shape, b.dtype)


def solved_result(inverse: Inverse, b: Any, adjoint: bool) -> Any:
    return np.zeros(b.shape, b.dtype)


@vjp_rule(solved, result=solved_result, static=("adjoint",), handles=(Inverse,))
def solved_rule(inverse: Inverse, b: Any, adjoint: bool) -> Any:
    def pullback(d: Any) -> Any:
        return None, solved(inverse, d, not adjoint), None

    return solved(inverse, b, adjoint), pullback


def pushed(linear: Any, token: float, tangents: Any) -> Any:
    """The tangent of a solution, as a vector. A solve that failed has no ``linear`` map."""
    columns = tangents.reshape(len(tangents), -1)
    found = np.zeros((1, columns.shape[1])) if linear is None else linear.push(columns)
    return found if tangents.ndim > 1 else found[:, 0]


pure(pushed, columns=2)


def pulled(linear: Any, token: float, cotangent: Any) -> tuple[Any, ...]:
    return tuple(linear.pull(cotangent))
