"""What the compiler must know of a decomposition, beyond its rule, to be right where values tie.

The *order* of a value or a vector is that of the highest derivative which the rule gets right for
it, whatever the program does with it. ``transform/singular/ties.py`` refuses any higher one.
"""

from dataclasses import dataclass
from typing import Any, Literal

from adcompiler_rules.kinds import Function
from adcompiler_rules.registry import key_of

ANY_ORDER = 99
# For a vector that only fills out a basis. Its derivative is bounded but not known, and the rule
# gives NaN for it. So unlike a tied vector, it does no harm where it is multiplied by zero.
FILLER = -1

Role = Literal["values", "columns", "rows"]


@dataclass(frozen=True, kw_only=True)
class Decomposition:
    """Each of its functions takes the tuple of a call's results, and then its arguments."""

    # What each result holds. A call with one result gives the part that ``alone`` names.
    roles: tuple[Role, ...]
    alone: Role = "values"
    # For each result, a vector with the order of each of its values, columns or rows.
    orders: Function
    # What is the matter where an order is low.
    trouble: str
    # Whether the values always have a first derivative, if only by the convention for kinks.
    has_slopes: bool = True
    # The rest is for those of which functions of the matrix are made. All the values, with the
    # position of the first that the call gives and, for an SVD, the matrix.
    spectrum: Function | None = None
    # As ``numpy/perturbation.py`` describes. After the results it takes ``joined`` and ``twice``.
    expansion: Function | None = None


_decompositions: dict[Any, Decomposition] = {}


def decomposes(*functions: Any, **fields: Any) -> None:
    _decompositions.update(dict.fromkeys(map(key_of, functions), Decomposition(**fields)))


def decomposition_of(function: Any) -> Decomposition | None:
    return _decompositions.get(key_of(function))
