"""The one operation that derivatives through solvers add: solving with a constant operator."""

from functools import partial
from typing import Any

import numpy as np

from adcompiler_rules.registry import vjp_rule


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
