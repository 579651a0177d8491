"""The kinds of rule. Their functions are plain Python, which the compiler inlines."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

Function = Callable[..., Any]


@dataclass(frozen=True, kw_only=True)
class Rule:
    """What is known of a library function, which neither writes its arguments nor calls them."""

    # Called on dummy arguments, in place of the function, to learn the result's dtype and rank.
    result: Function | None = None
    # Parameters whose values must be known when the call is compiled.
    static: tuple[str, ...] = ("axis", "axes")
    # Whether the result can be a view of the first argument.
    may_alias: bool = False
    # The position of a vector, in whose place it takes a matrix and treats each column alike.
    columns: int | None = None
    # If it multiplies that by a sparse matrix: from its arguments, the rows and the columns of the
    # entries, and the number of rows.
    entries: Function | None = None
    # Classes of objects that it takes as they are, since they hold no active value. ``result``
    # is given None for each.
    handles: tuple[type, ...] = ()
    moves: bool = False  # Whether each element of the result is zero or one of the argument's.
    # If the result is a length, with a kink at zero: from the arguments, its square.
    square: Function | None = None


@dataclass(frozen=True)
class Marker(Rule):
    """The function has no derivative to compute.

    If ``constant``, its result is a constant whatever it is given. Otherwise it is only known to
    be pure: typed code may call it, and a float result of an active argument is refused.
    """

    constant: bool


@dataclass(frozen=True)
class Elementwise(Rule):
    """One partial for each argument: a function of all the arguments and then the result.

    A partial of ``None`` is zero. A boolean partial selects, so what it masks is exactly zero. For
    complex arguments the tangent is ``partial * d``, or its real part if the result is real. A call
    may leave out trailing arguments, as ``math.log`` does its base.
    """

    partials: tuple[Function | None, ...]
    real_only: bool = False


@dataclass(frozen=True)
class Linear(Rule):
    """Linear, over the reals, in its first argument: an array or a sequence of them.

    ``transpose`` takes the cotangent and then the function's own parameters, and returns the
    cotangent of the first.
    """

    transpose: Function


@dataclass(frozen=True)
class Composite(Rule):
    """The function in terms of others. The definition is inlined in place of the call.

    It may therefore do whatever the function does, including writing an argument.
    """

    definition: Function
    # The type of the result depends on values, so the dynamic route may have to run the definition.
    by_value: bool = False


@dataclass(frozen=True)
class Explicit(Rule):
    """``definition`` takes the function's parameters and returns its value and a linear function.

    For ``"vjp"`` that is a pullback, which returns a tuple with a cotangent or ``None`` for each
    parameter. For ``"jvp"`` it takes a tangent for each parameter. The other mode is its transpose.
    """

    mode: Literal["vjp", "jvp"]
    definition: Function
