"""The table of functions that are typed otherwise when a value may have any rank."""

from __future__ import annotations

import inspect
import math
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from adcompiler.ir.nodes import Const
from adcompiler.ir.types import AnyRank, AnyShape
from adcompiler.specialize.any_rank.remarks import remarked
from adcompiler.specialize.core.context import Context
from adcompiler.specialize.core.narrowing import as_number, is_any_rank
from adcompiler.specialize.core.values import Value, type_if_operand
from adcompiler_rules.registry import key_of

# As for an intrinsic. NotImplemented leaves the call to the usual typing.
Handler = Callable[..., Any]
_handlers: dict[Any, Handler] = {}
_FLATTENING = {"norm", "vector_norm", "logsumexp", "prod", "cumsum", "cumprod", "ravel", "flatten"}
_FLATTENING |= {"argmax", "argmin", "median", "count_nonzero"}


def is_involved(context: Context, args: Sequence[Value]) -> bool:
    unranked = (isinstance(type_if_operand(x), (AnyRank, AnyShape)) for x in args)
    return context.inputs.has_assumptions or any(unranked)


def call(
    context: Context, function: Any, args: Sequence[Value], kwargs: Mapping[str, Value]
) -> Any:
    """The result, or NotImplemented if the call is typed as usual."""
    if (first := remarked(context, function, args, kwargs)) is not None:
        return context.apply(function, first, *args[1:], **kwargs)
    if _is_for_numbers(function, args) and any(map(is_any_rank, args)):
        return context.apply(function, *(as_number(context, x) for x in args), **kwargs)
    if len(args) == 1 and not kwargs and is_any_rank(args[0]) and _flattens(function):
        return context.apply(function, flat(context, args[0]))
    try:
        handler = _handlers[key_of(function)]
        inspect.signature(handler).bind(context, *args, **kwargs)
    except (KeyError, TypeError):
        return NotImplemented
    return handler(context, *args, **kwargs)


def _is_for_numbers(function: Any, args: Sequence[Value]) -> bool:
    if getattr(function, "__module__", None) in ("math", "cmath"):
        return function not in (math.fsum, math.prod)
    if function is min or function is max:
        return len(args) > 1
    return any(function is x for x in (bool, int, float, complex, round, operator.truth))


def _flattens(function: Any) -> bool:
    """Whether, given only an array, it works on the flattened elements."""
    home = getattr(getattr(function, "__objclass__", function), "__module__", None)
    return (
        str(home).startswith(("numpy", "scipy.special"))
        and getattr(function, "__name__", None) in _FLATTENING
    )


def flat(context: Context, value: Value) -> Value:
    return context.apply(np.reshape, value, Const(-1)) if is_any_rank(value) else value


def handles(*functions: Any, always: bool = False) -> Callable[[Handler], Handler]:
    """Unless ``always``, the handler is for calls with an argument of any rank."""

    def decorate(handler: Handler) -> Handler:
        def guarded(context: Context, *args: Value, **kwargs: Value) -> Any:
            is_due = always or any(map(is_any_rank, args))
            return handler(context, *args, **kwargs) if is_due else NotImplemented

        guarded.__signature__ = inspect.signature(handler)  # type: ignore[attr-defined]
        _handlers.update(dict.fromkeys(map(key_of, functions), guarded))
        return handler

    return decorate


def is_shape(value: Value) -> bool:
    return isinstance(type_if_operand(value), AnyShape)
