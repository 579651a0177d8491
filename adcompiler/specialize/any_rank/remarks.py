"""Mark the calls that type to nothing for a double, but would not for another class of number.

A parameter with no signature is typed as a double, so ``float(n)`` and ``a.dtype`` leave no trace.
Whoever converts the arguments has to know of both.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeGuard

import numpy as np

from adcompiler.ir import ops
from adcompiler.ir.nodes import Const, Var, producer
from adcompiler.ir.types import has_kind
from adcompiler.specialize.core.context import Context
from adcompiler.specialize.core.values import Value, is_numeric

_ASKING = np.ndarray.dtype, np.ndarray.itemsize, np.generic.dtype, np.result_type, np.finfo, type
_NUMBERS = bool, int, float, np.int64, np.float32, np.float64


@dataclass(eq=False)
class Remark(ops.Bind):
    """The program makes the value a ``"double"`` or an ``"array"``, or asks for its ``"class"``."""

    fact: Literal["double", "array", "class"] = "class"


def remarked(
    context: Context, function: Any, args: Sequence[Value], kwargs: Mapping[str, Value]
) -> Value | None:
    """What is to take the place of the call's first argument, if anything."""
    if not (args and context.follows_overrides):
        return None
    if any(function is x for x in _ASKING):
        _ask(context, args)
    elif function is isinstance and _is_float(args[0]):
        if len({issubclass(kind, context.static(args[1])) for kind in _NUMBERS}) > 1:
            _ask(context, args[:1])
    elif _is_float(first := args[0]) and not isinstance(producer(first), Remark):
        if function is float or any(map(_names_double, (*args[1:], *kwargs.values()))):
            return context.builder.value(Remark([first], fact="double"), first.type)
        if function is np.asarray or function is np.asanyarray:
            return context.builder.value(Remark([first], fact="array"), first.type)
    return None


def _is_float(value: Value) -> TypeGuard[Var]:
    return isinstance(value, Var) and is_numeric(value) and has_kind(value.type, "f")


def _names_double(value: Value) -> bool:
    known = value.value if isinstance(value, Const) else None
    return isinstance(known, (type, str, np.dtype)) and known in (float, np.float64, "float64")


def _ask(context: Context, values: Sequence[Value]) -> None:
    for value in values:
        if _is_float(value):
            context.builder.value(Remark([value]), value.type)
