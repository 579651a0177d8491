"""The differentiation operators."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Literal, overload

import numpy as np

from adcompiler import aot, targets
from adcompiler.api.derivative import Derivative, subject_of
from adcompiler.objects.structures import float_leaves, holds_variables, is_float_leaf
from adcompiler.runtime import dispatch
from adcompiler.runtime.operator import Operator
from adcompiler.runtime.typed import Task, TypedJvp, TypedVjp
from adcompiler.specialize.core.requests import Request
from adcompiler.targets.tracebacks import attribute

Function = Callable[..., Any]
Positions = int | Sequence[int]
Names = str | Sequence[str]


class _Zero(int):
    """The default of ``argnums``, which can be told from a 0 that the caller gave."""


FIRST = _Zero()


def chosen_target(target: str | None) -> str:
    if target is None:
        return "numpy"
    targets.require(target)
    return target


def _positions(argnums: Positions) -> tuple[int, ...]:
    try:
        return tuple(map(operator.index, argnums if isinstance(argnums, Sequence) else [argnums]))
    except TypeError:
        raise TypeError(f"argnums must be an int or a tuple of ints, not {argnums!r}") from None


def make_request(
    argnums: Positions, argnames: Names | None, has_aux: bool, with_value: bool
) -> Request:
    if argnames is None:
        request = Request(_positions(argnums), isinstance(argnums, Sequence), has_aux, with_value)
    elif argnums is not FIRST:
        raise TypeError("give argnums or argnames, not both")
    else:
        several = not isinstance(argnames, str)
        names = tuple(argnames) if isinstance(argnames, (tuple, list)) else (argnames,)
        if not all(isinstance(name, str) for name in names):
            raise TypeError(f"argnames must be a string or a tuple of strings, not {argnames!r}")
        request = Request(tuple(map(str, names)), several, has_aux, with_value)
    if not request.wanted:
        raise ValueError("there is no argument to differentiate with respect to")
    return request


def applied(kind: type[Operator], request: Request, target: str, f: Function) -> Operator:
    if not callable(f):
        raise TypeError(f"expected a function to differentiate, not {type(f).__name__}")
    return kind(f, request, target)


@overload
def grad(
    f: Function,
    argnums: Positions = ...,
    *,
    argnames: Names | None = ...,
    has_aux: bool = ...,
    target: str | None = ...,
) -> Derivative: ...
@overload
def grad(
    f: None = None,
    argnums: Positions = ...,
    *,
    argnames: Names | None = ...,
    has_aux: bool = ...,
    target: str | None = ...,
) -> Callable[[Function], Derivative]: ...
def grad(
    f: Function | None = None,
    argnums: Positions = FIRST,
    *,
    argnames: Names | None = None,
    has_aux: bool = False,
    target: str | None = None,
) -> Any:
    """Make a function that takes the arguments of ``f`` and returns its gradient.

    It uses reverse mode, so one call gives the derivatives in all the chosen arguments. Use it as
    ``grad(f)``, or as a decorator: ``@grad`` or ``@grad(argnums=(0, 1))``.

    Args:
        f: Any callable that returns a real scalar.
        argnums: The position of the argument to differentiate, by default 0. A tuple of positions
            gives a tuple of gradients, in that order.
        argnames: The same choice by name. Giving it together with ``argnums`` is a ``TypeError``.
        has_aux: Whether ``f`` returns ``(value, aux)``. The result is then ``(gradient, aux)``.
        target: ``"numpy"``, ``"numba"`` for native code, or ``"cupy"``. The default is ``"cupy"``
            if an argument is a CuPy array, and otherwise ``"numpy"``. Where derivatives nest, the
            outermost target serves them all.
    """
    request = make_request(argnums, argnames, has_aux, with_value=False)
    make = partial(applied, Derivative, request, chosen_target(target))
    return make if f is None else make(f)


@overload
def value_and_grad(
    f: Function,
    argnums: Positions = ...,
    *,
    argnames: Names | None = ...,
    has_aux: bool = ...,
    target: str | None = ...,
) -> Derivative: ...
@overload
def value_and_grad(
    f: None = None,
    argnums: Positions = ...,
    *,
    argnames: Names | None = ...,
    has_aux: bool = ...,
    target: str | None = ...,
) -> Callable[[Function], Derivative]: ...
def value_and_grad(
    f: Function | None = None,
    argnums: Positions = FIRST,
    *,
    argnames: Names | None = None,
    has_aux: bool = False,
    target: str | None = None,
) -> Any:
    """Like ``grad``, but the function returns ``(value, gradient)``.

    That is what ``scipy.optimize.minimize(..., jac=True)`` takes. With ``has_aux`` the result is
    ``((value, aux), gradient)``.
    """
    request = make_request(argnums, argnames, has_aux, with_value=True)
    make = partial(applied, Derivative, request, chosen_target(target))
    return make if f is None else make(f)


def jvp(
    f: Function,
    args: Sequence[Any],
    tangents: Sequence[Any],
    *,
    has_aux: bool = False,
    target: str | None = None,
) -> tuple[Any, ...]:
    """Call ``f``, and differentiate it along one direction, in forward mode.

    Args:
        f: Any callable.
        args: A tuple of its arguments.
        tangents: The direction: for each argument, a value of the same structure, or ``None`` to
            hold it constant. If only integers would vary, as in ``jvp(f, (3,), (1,))``, the call
            raises ``TypeError``.
        has_aux: Whether ``f`` returns ``(value, aux)``.
        target: As for ``grad``.

    Returns:
        ``(value, tangent)``, followed by ``aux`` if there is one.
    """
    if not (isinstance(args, (tuple, list)) and isinstance(tangents, (tuple, list))):
        raise TypeError("args and tangents must be tuples, as in jvp(f, (x,), (v,))")
    if len(args) != len(tangents):
        raise TypeError(
            f"got {len(args)} arguments but {len(tangents)} tangents: give one for each"
        )
    directions = _directions(args, tangents)
    try:
        return dispatch.jvp(f, tuple(args), directions, chosen_target(target), has_aux)
    except BaseException as error:
        attribute(error)
        raise


def _directions(args: Sequence[Any], tangents: Sequence[Any]) -> dict[int | str, Any]:
    """The tangents that ask for a derivative. Asking for one in an integer is a TypeError later.

    An integer's integer tangent is ignored, unless it is not zero and nothing else varies.
    """
    found: dict[int | str, Any] = {
        place: d
        for place, (arg, d) in enumerate(zip(args, tangents, strict=True))
        if d is not None and (is_float_leaf(arg) or float_leaves(d) or float_leaves(arg))
    }
    if not found:
        found.update((place, d) for place, d in enumerate(tangents) if _is_nonzero_integer(d))
    return found


def _is_nonzero_integer(value: Any) -> bool:
    if isinstance(value, (np.ndarray, np.generic)):
        return value.dtype.kind in "iu" and bool(np.any(value))
    return type(value) is int and value != 0


def _variables(args: tuple[Any, ...], argnums: Positions | None) -> tuple[int, ...]:
    if argnums is None:
        return tuple(k for k, arg in enumerate(args) if holds_variables(arg, f"argument {k}"))
    if not all(-len(args) <= place < len(args) for place in _positions(argnums)):
        raise TypeError(f"argnums is {argnums}, but there are only {len(args)} arguments")
    return tuple(sorted({place % len(args) for place in _positions(argnums)}))


def vjp(
    f: Function,
    *args: Any,
    argnums: Positions | None = None,
    has_aux: bool = False,
    target: str | None = None,
) -> tuple[Any, ...]:
    """Call ``f``, and keep what reverse mode needs to differentiate that call later.

    Args:
        f: Any callable.
        *args: Its arguments.
        argnums: The positions to differentiate. The default is every argument that holds a float.
        has_aux: Whether ``f`` returns ``(value, aux)``.
        target: As for ``grad``.

    Returns:
        ``(value, pullback)``, followed by ``aux`` if there is one. ``pullback(cotangent)`` takes a
            weight for each number of the value, and returns a tuple with a gradient for each
            argument, or ``None`` for one that is not differentiated. You can call it many times,
            and later writes to the arguments or the value do not change its answers.
    """
    variables = _variables(args, argnums)
    try:
        value, aux, partial_pullback = dispatch.vjp(
            f, args, variables, chosen_target(target), has_aux
        )
    except BaseException as error:
        attribute(error)
        raise
    pullback = Pullback(partial_pullback, variables, len(args))
    return (value, pullback, aux) if has_aux else (value, pullback)


class Pullback:
    def __init__(self, gradients: Function, variables: tuple[int, ...], count: int) -> None:
        self._gradients, self._variables, self._count = gradients, variables, count

    def __call__(self, cotangent: Any) -> tuple[Any, ...]:
        found = dict(zip(self._variables, self._gradients(cotangent), strict=True))
        return tuple(map(found.get, range(self._count)))


def source(
    f: Function, *args: Any, mode: Literal["grad", "vjp", "jvp"] = "vjp", target: str | None = None
) -> str:
    """Return the text of the module that differentiates ``f``, without running ``f``.

    Args:
        f: Any callable.
        *args: Example arguments, of which only the types matter. Without them, the types come from
            annotations and defaults, and any other parameter is a number or an array of any rank.
        mode: The derivative to show.
        target: As for ``grad``. ``"cupy"`` needs no GPU: NumPy examples stand for device arrays.
    """
    if mode == "grad":
        return grad(f, target=target).source(*args)
    if mode not in ("vjp", "jvp"):
        raise ValueError(f"mode must be 'grad', 'vjp' or 'jvp', not {mode!r}")
    if not args:
        request = make_request(FIRST, None, False, False)
        return aot.source(subject_of(f, request, chosen_target(target)), mode)
    task = Task(
        TypedVjp if mode == "vjp" else TypedJvp, _variables(args, None), chosen_target(target)
    )
    return dispatch.source(task, mode, f, args, {})
