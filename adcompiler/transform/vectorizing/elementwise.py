"""Elementwise operations on all the lanes, with the meaning that they have for Python's numbers.

The code runs where NumPy raises on division by zero, overflow and invalid operations. That covers
what ``math`` and Python's floats raise for, and the little that it does not is checked here.
Native code has no such mode, and tests the results of those functions instead.
"""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np

from adcompiler.ir import ops
from adcompiler.ir.inference import sample_scalar
from adcompiler.ir.nodes import ZERO, Const, Operand
from adcompiler.ir.types import Scalar, dtype_of, has_kind, kind_order, members_of, rank_of
from adcompiler.transform.vectorizing.independence import decline, offset_from
from adcompiler.transform.vectorizing.lanes import Lanes, cast, give_up_if
from adcompiler_rules.primitives import select

_NAMESAKES = """sin cos tan sinh cosh tanh exp expm1 exp2 log log1p log2 log10 sqrt cbrt hypot fabs
    fmod floor ceil trunc copysign degrees radians isnan isinf isfinite"""
_FROM_MATH = {getattr(math, name): getattr(np, name) for name in _NAMESAKES.split()}
_FROM_MATH |= {
    getattr(math, f"a{name}"): getattr(np, f"arc{name}")
    for name in "sin cos tan tan2 sinh cosh tanh".split()
}
_FROM_MATH[math.pow] = np.power
_ON_ARRAYS: dict[Any, Any] = {operator.not_: np.logical_not, select: np.where}
_DIVISIONS = operator.truediv, operator.floordiv, operator.mod
_GROWING = operator.add, operator.sub, operator.mul
_NOT_GROWING = *_DIVISIONS, operator.neg, operator.pos, abs, operator.and_, operator.or_, select
_SMALL = Const(2**31)  # No sum or product of two such integers overflows.


def has_form(op: ops.Map) -> bool:
    """Whether there is a function that does the same for arrays."""
    if op.function in _FROM_MATH:
        return bool(len(op.args) == _FROM_MATH[op.function].nin)
    return getattr(op.function, "__module__", None) not in ("math", "cmath")


def mapped(lanes: Lanes, op: ops.Map) -> Operand:
    builder, value = lanes.builder, _computed(lanes, op)
    if lanes.steps.native and _counts_on_errstate(op):
        if not has_kind(value.type, "fc"):
            decline("native operations on arrays do not raise where Python's numbers do")
        give_up_if(builder, builder.map(operator.invert, builder.map(np.isfinite, value)))
    return value


def _computed(lanes: Lanes, op: ops.Map) -> Operand:
    builder, function = lanes.builder, op.function
    rank, dtype = rank_of(op.result.type), dtype_of(op.result.type)
    args = [lanes.aligned(x, rank) for x in op.args]
    starts_sum = any(op.args[0] is zero for zero in lanes.steps.zeros)
    if starts_sum and function is operator.add and not rank:
        return cast(builder, args[1], dtype)
    if isinstance(function, type) and len(args) == 1:
        if has_kind(args[0].type, "c") or (dtype.kind in "iu" and dtype != np.int64):
            decline("a conversion may raise")
        return builder.copy(args[0], dtype)
    if function in _FROM_MATH:
        doubles = (cast(builder, x, np.dtype(float)) for x in args)
        return cast(builder, builder.map(_FROM_MATH[function], *doubles), dtype)
    if not op.derivative:
        _check_as_python_would(lanes, op)
    first = int(function in (np.where, select))
    args[first:] = _promoted(lanes, op, args[first:], op.args[first:])
    if function in (min, max):
        beats = builder.map(operator.gt if function is max else operator.lt, args[1], args[0])
        value = builder.map(np.where, beats, args[1], args[0])
    else:
        value = builder.map(_ON_ARRAYS.get(function, function), *args)
    if (dtype_of(value.type), rank_of(value.type)) != (dtype, rank + 1):
        decline(f"{function.__name__} is another function on arrays")
    return value


def _counts_on_errstate(op: ops.Map) -> bool:
    """Whether it could raise in the plain loop for its values, beyond what is checked here."""
    if op.function in _FROM_MATH or op.function is int:
        is_exact = has_kind(op.result.type, "b") or not has_kind(op.args[0].type, "fc")
        return op.can_raise and not (is_exact and not has_kind(op.result.type, "f"))
    is_python = op.can_raise and all(map(may_be_pythons, op.args))
    is_checked = op.function in (*_NOT_GROWING, float) or isinstance(op.function, np.ufunc)
    return (
        is_python
        and has_kind(op.result.type, "fc")
        and not (is_checked and not has_kind(op.args[0].type, "c"))
    )


def _is_weak(operand: Operand) -> bool:
    """Whether it is one of Python's numbers, which take the dtype of what they meet."""
    return all(isinstance(x, Scalar) and x.flavor == "python" for x in members_of(operand.type))


def _sample(number: Operand) -> Any:
    assert isinstance(number.type, Scalar)
    return sample_scalar(number.type.members[-1], 1)


def may_be_pythons(operand: Operand) -> bool:
    return isinstance(operand.type, Scalar) and operand.type.flavor != "numpy"


def _promoted(lanes: Lanes, op: ops.Map, args: list[Operand], olds: list[Operand]) -> list[Operand]:
    """In an array a weak number would widen the result, and a boolean would not add up."""
    samples = (_sample(x) if _is_weak(x) else dtype_of(x.type) for x in olds)
    common = np.result_type(*samples)
    if common.kind == "b" and kind_order(op.result.type):
        common = dtype_of(op.result.type)
    converted = []
    for value, old in zip(args, olds, strict=True):
        own = dtype_of(old.type)
        if old in lanes.differs and _is_weak(old) and own != common:
            if common.kind in "iu" and common != np.int64:
                decline("an integer meets one of a narrow dtype")
            if own.kind == "b" or not np.can_cast(own, common):
                value = cast(lanes.builder, value, common)
        converted.append(value)
    return converted


def _check_as_python_would(lanes: Lanes, op: ops.Map) -> None:
    builder = lanes.builder
    if not all(map(may_be_pythons, op.args)):
        return
    if op.function in _DIVISIONS and not (isinstance(op.args[1], Const) and op.args[1].value):
        give_up_if(builder, builder.map(operator.eq, lanes[op.args[1]], ZERO))  # As in inf / 0.
    if not has_kind(op.result.type, "i") or op.function in (*_NOT_GROWING, min, max):
        return
    is_square = op.function is operator.pow and op.args[1] == Const(2)
    if not (is_square or op.function in _GROWING):
        decline("an integer may grow beyond 64 bits")
    for operand in op.args:
        require_small(lanes, operand)


def require_small(lanes: Lanes, integer: Operand) -> None:
    builder = lanes.builder
    if offset_from(lanes.differs.index, integer) == 0:
        integer = lanes.steps.start  # The number of steps has a limit already.
    if isinstance(integer, Const):
        if abs(integer.value) >= _SMALL.value:
            decline("an integer may grow beyond 64 bits")
    elif has_kind(integer.type, "i"):
        give_up_if(builder, builder.map(operator.ge, builder.map(abs, lanes[integer]), _SMALL))
