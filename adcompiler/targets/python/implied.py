"""Casts and keywords that say what NumPy would do anyway, and so are not printed."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from adcompiler.ir import ops
from adcompiler.ir.nodes import Const, Operand, Var
from adcompiler.ir.types import (
    Array,
    Scalar,
    Type,
    dtype_of,
    has_kind,
    members_of,
    rank_of,
)

_DOUBLE = Scalar(np.dtype(np.float64))
_PROMOTING = operator.add, operator.sub, operator.mul, operator.truediv, operator.pow, np.where


def _is_double(operand: Operand) -> bool:
    is_numpy = isinstance(operand.type, Array) or operand.type == _DOUBLE
    return is_numpy and dtype_of(operand.type) == np.float64


def without_needless_casts(op: ops.Map) -> list[Operand]:
    """``x * 0.5`` means ``x * np.float64(0.5)`` if ``x`` is one of NumPy's doubles."""
    promotes = op.function in _PROMOTING or isinstance(op.function, np.ufunc)
    promoted = op.args[op.function is np.where :]
    if not (promotes and any(isinstance(x, Var) and _is_double(x) for x in promoted)):
        return op.args
    return [Const(float(x.value)) if isinstance(x, Const) and _is_double(x) else x for x in op.args]


def needless_keywords(op: ops.Call) -> set[str]:
    """Those that say what NumPy would have chosen anyway."""
    if isinstance(op, ops.Concatenate) and op.axis == 0:
        return {"axis"}
    if isinstance(op, ops.Scan) and rank_of(op.args[0].type) == 1:
        return {"axis"}
    if isinstance(op, ops.Assemble) and op.function is np.array:
        # A Python integer that is not known may be too large for any dtype.
        others = [x for x in op.args if not _has_dtype(x.type, dtype_of(op.result.type))]
        are_small = all(isinstance(x, Const) and x.value in range(-999, 999) for x in others)
        if are_small and len(others) < len(op.args) and dtype_of(op.result.type) == np.float64:
            return set() if any(has_kind(x.type, "c") for x in others) else {"dtype"}
    return set()


def _has_dtype(type_: Type, dtype: np.dtype[Any]) -> bool:
    return all(dtype_of(member) == dtype for member in members_of(type_))
