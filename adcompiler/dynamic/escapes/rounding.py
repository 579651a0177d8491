"""Rounding that loses nothing is no step function, and must not give a derivative of zero.

mpmath takes in a float as ``int(mantissa * 2**53)``. Every float that large is a whole number, so
``int`` is the identity there, and the number goes on as integers, where nothing can follow it.
Such a conversion of a differentiated value is refused.

Typed code does not check each conversion, which would slow every ``int(x / dx)``. Instead the size
of each operand is estimated, from the inputs and from the factors that scale them. Code with a
suspiciously large one runs one operation at a time, and then the estimate is the value itself.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from adcompiler.dynamic.core.refusals import refuse
from adcompiler.errors import UntypableError
from adcompiler.ir import ops
from adcompiler.ir.nodes import Const, Function, Op, Operand
from adcompiler.ir.types import Numeric, has_kind

_LOSSLESS = 2.0**48  # A double this large has at most four bits after its point.
_SUSPICIOUS = 2.0**40  # Lower, since the estimate takes each unknown value for 1.

_TO_WHOLE = {math.floor, math.ceil, math.trunc, np.floor, np.ceil, np.trunc, np.rint, np.fix}
_TO_DIGITS = round, np.round, np.around
_DIVISIONS = operator.floordiv, np.floor_divide
_SCALINGS: dict[Any, Callable[[float, float], float]] = {
    **dict.fromkeys((operator.mul, np.multiply), operator.mul),
    **dict.fromkeys((operator.truediv, np.divide), lambda a, b: a / b if b else 1.0),
    **dict.fromkeys((operator.lshift, math.ldexp, np.ldexp), lambda a, b: a * 2.0 ** min(b, 99)),
    **dict.fromkeys((operator.add, np.add), max),
}
_POWERS = operator.pow, np.power, math.pow


class _Size(NamedTuple):
    magnitude: float
    is_varied: bool = False
    value: Any = None  # That of a constant scalar.


def _magnitude(value: Any) -> float:
    """The largest finite absolute value, of a real number or of a host array of them."""
    if isinstance(value, (int, float, np.floating, np.integer)):
        size = abs(value if isinstance(value, int) else float(value))
        return float(size) if size < 1e300 else 1.0
    if type(value) is np.ndarray and value.dtype.kind in "iuf":
        return float(np.max(np.abs(value), initial=0, where=np.isfinite(value)))
    return 1.0


def _rounded(op: Op) -> Iterator[tuple[Operand, Any]]:
    """The floats that ``op`` rounds, each with the number of decimals kept, or an operand."""
    function = getattr(op, "function", None)
    operands: Sequence[Operand] = ()
    digits: Any = 0
    if isinstance(op, ops.Write):
        operands = [op.value] if has_kind(op.args[0].type, "iu") else []
    elif function in _TO_DIGITS:
        given = [*op.args] if isinstance(op, ops.Map) else []
        if isinstance(op, ops.Call):
            positional, keywords = op.arguments(op.args)
            given = [*positional, *keywords.values()]
        operands, digits = op.args[:1], [*given, 0][1]
    elif function in _TO_WHOLE or function in _DIVISIONS:
        operands = op.args[:1]
    elif isinstance(op, (ops.Copy, ops.Assemble)) or isinstance(function, type):
        operands = op.args if all(has_kind(x.type, "iu") for x in op.results) else []
    return ((operand, digits) for operand in operands if has_kind(operand.type, "f"))


def rounds(function: Function) -> bool:
    return any(any(_rounded(op)) for op in function.body.walk())


def _largest_rounded(
    function: Function, leaves: Sequence[Any], active: Sequence[bool]
) -> tuple[float, Op | None]:
    """An estimate of the largest varied number that is rounded, in units of the last place kept."""
    sizes: dict[Operand, _Size] = {
        param: _Size(_magnitude(leaf), is_active, None if is_active else _scalar(leaf))
        for param, leaf, is_active in zip(function.body.params, leaves, active, strict=True)
        if isinstance(param.type, Numeric)
    }

    def size(x: Any) -> _Size:
        if isinstance(x, Operand) and not isinstance(x, Const):
            return sizes.get(x) or _Size(1.0, has_kind(x.type, "f"))
        value = x.value if isinstance(x, Const) else x
        return _Size(_magnitude(value), False, _scalar(value))

    largest: tuple[float, Op | None] = 0.0, None
    for op in function.body.walk():
        given = [*map(size, op.args)]
        for operand, digits in _rounded(op):
            found = size(operand).magnitude * 10.0 ** min(size(digits).value or 0, 99)
            if getattr(op, "function", None) in _DIVISIONS:
                found /= given[1].magnitude or 1.0
            if size(operand).is_varied and found > largest[0]:
                largest = found, op
        if not (op.blocks or isinstance(op, (ops.GetRow, ops.Pop))):
            sizes.update(dict.fromkeys(op.results, _size_of_result(op, given)))
    return largest


def _scalar(value: Any) -> Any:
    return value if isinstance(value, (int, float, np.integer, np.floating)) else None


def _size_of_result(op: Op, given: list[_Size]) -> _Size:
    is_varied = any(x.is_varied for x in given) and not isinstance(op, ops.Detach)
    function = op.function if isinstance(op, ops.Map) else None
    if function in _SCALINGS:
        return _Size(_SCALINGS[function](given[0].magnitude, given[1].magnitude), is_varied)
    if function in _POWERS and given[0].value and given[1].value is not None:
        exponent = math.log2(given[0].magnitude) * float(given[1].value)
        return _Size(2.0 ** min(exponent, 999), is_varied)
    if isinstance(op, (ops.View, ops.Load, ops.Gather, ops.Copy, ops.Bind)):
        return given[0]._replace(is_varied=is_varied)
    return _Size(1.0, is_varied)


def require_lossy(function: Function, leaves: Sequence[Any], active: Sequence[bool]) -> None:
    """Raise UntypableError if typed code may round a differentiated value with no loss."""
    found, op = _largest_rounded(function, leaves, active)
    if found >= _SUSPICIOUS and op is not None:
        raise UntypableError("a very large number is rounded, which is checked", op.origin)


def refuse_if_lossless(operation: Function, leaves: Sequence[Any], active: Sequence[bool]) -> None:
    """For one operation of dynamic code. What a longer rule rounds is its own affair."""
    steps = sum(isinstance(op, (ops.Map, ops.Call)) for op in operation.body.walk())
    if steps <= 2 and _largest_rounded(operation, leaves, active)[0] >= _LOSSLESS:
        _refuse()


def refuse_if_whole(number: Any, digits: Any = 0) -> None:
    """The same for a differentiated ``number`` that is about to be rounded to ``digits``."""
    if _magnitude(number) * 10.0 ** min(digits, 99) >= _LOSSLESS:
        _refuse()


def _refuse() -> None:
    cause = "a differentiated float is rounded with no loss, and integers carry no derivative"
    remedy = (
        "compute with floats, or give the function that does this a rule with adcompiler.vjp_rule. "
        "If the result is meant to be a constant, apply adcompiler.stop_gradient first"
    )
    refuse(cause, remedy)
