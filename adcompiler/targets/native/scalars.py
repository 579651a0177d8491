"""Scalar arithmetic that means in Numba what it means in Python and NumPy.

Numba promotes in its own way and never raises here, so each operation gets its casts, and guards
against whatever would have raised or needed more than 64 bits.
"""

from __future__ import annotations

import builtins
import math
import operator
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from adcompiler.ir import ops
from adcompiler.ir.builder import Builder
from adcompiler.ir.inference import sample_scalar
from adcompiler.ir.nodes import NONE, ZERO, Block, Const, Function, Operand, Undef, Var, substituted
from adcompiler.ir.types import INT, Scalar, Type, dtype_of, has_kind
from adcompiler.optimize.fusion.nodes import Audit, Fold, Guard
from adcompiler.targets.native import routines
from adcompiler_rules import primitives
from adcompiler_rules.primitives import select

F64, F32, I64, FLAG = map(np.dtype, (np.float64, np.float32, np.int64, bool))
_INT_BITS = 62  # Every Python integer in a kernel fits in this many, give or take a small count.

_SYNONYMS = {
    **{"subtract": "sub", "multiply": "mul", "divide": "truediv", "floor_divide": "floordiv"},
    **{"remainder": "mod", "power": "pow", "float_power": "pow", "negative": "neg"},
    **{"less": "lt", "less_equal": "le", "greater": "gt", "greater_equal": "ge", "equal": "eq"},
    **{"not_equal": "ne", "bitwise_and": "and_", "bitwise_or": "or_", "bitwise_xor": "xor"},
    **{"logical_and": "and_", "logical_or": "or_", "logical_xor": "xor", "logical_not": "not_"},
    **{"left_shift": "lshift", "right_shift": "rshift", "absolute": "abs", "fabs": "abs"},
    **{"where": "select", "gammaln": "lgamma", "round": "rint"},
    **dict.fromkeys(["positive", "pos", "conjugate", "index", "truth", "bool"], "cast"),
    **dict.fromkeys(["float", "float64", "float32", "int", "int64"], "cast"),
}
_COMPARISONS = {"lt", "le", "gt", "ge", "eq", "ne"}
_TESTS = {"isnan", "isinf", "isfinite", "signbit"}
_ROUNDINGS = {"floor", "ceil", "trunc", "rint"}
_OPERATORS = {"add", "sub", "mul", "truediv", "floordiv", "mod", "neg", "abs", "invert"}
_OPERATORS |= {"and_", "or_", "xor", "not_", "lshift", "rshift"}
_ON_FLAGS = {"add": "or_", "mul": "and_", "times": "and_", "invert": "not_", "abs": "cast"}
_ON_FLAGS |= {"maximum": "or_", "minimum": "and_"}
_VECTORISED = {"exp", "log", "tanh", "logaddexp", "expit"}
_FUNCTIONS = {"sqrt", "exp", "expm1", "log", "log2", "log10", "log1p", "hypot", "copysign"}
_FUNCTIONS |= {"sin", "cos", "tan", "asin", "acos", "atan", "atan2", "degrees", "radians"}
_FUNCTIONS |= {"sinh", "cosh", "tanh", "asinh", "acosh", "atanh", "erf", "erfc", "gamma", "lgamma"}
_FUNCTIONS |= {"sign", "maximum", "minimum", "fmax", "fmin", "fmod", "exp2", "deg2rad", "rad2deg"}
_SPECIAL = {"cast", "select", "times", "pow", "square", "reciprocal", "min", "max"}
_KNOWN = _COMPARISONS | _TESTS | _ROUNDINGS | _OPERATORS | _VECTORISED | _FUNCTIONS


def meaning_of(op: ops.Map) -> str | None:
    """The name by which this module knows the function of ``op``, if it does."""
    name = getattr(op.function, "__name__", "")
    homes = operator, builtins, math, np, primitives, sys.modules.get("scipy.special")
    if not any(getattr(home, name, None) is op.function for home in homes):
        return None
    if op.function is math.remainder or (name in ("log", "round") and len(op.args) > 1):
        return None
    name = _SYNONYMS.get(name, name.replace("arc", "a"))
    is_word = dtype_of(op.result.type) in (F64, F32, I64, FLAG)
    if name == "reciprocal" and not has_kind(op.result.type, "f"):
        return None
    return name if is_word and (name in _KNOWN or name in _SPECIAL) else None


def legalize(function: Function) -> None:
    """Rewrite every ``Map`` of a fused kernel, in place."""
    _Legalizer().visit(function.body)


class _Legalizer(Builder):
    def __init__(self) -> None:
        super().__init__(derivative=True)
        self.replaced: dict[Var, Operand] = {}
        self.widths: dict[Operand, int] = {}  # for integers known to need fewer than _INT_BITS

    def visit(self, block: Block) -> None:
        pending, block.ops = block.ops, []
        for op in pending:
            types, op.args = [arg.type for arg in op.args], substituted(op.args, self.replaced)
            if isinstance(op, ops.Map) and not isinstance(op, Fold):
                self.block, self.origin = block, op.origin
                result = self.replaced[op.result] = self._lower(op, types)
                if isinstance(result, Var):
                    result.name = result.name or op.result.name
                continue
            if isinstance(op, ops.Extent):
                self.widths[op.result] = 40
            elif isinstance(op, ops.Loop):
                ends = [48 if end == NONE else self._width(end) for end in op.bounds[:2]]
                self.widths[op.index] = max(ends)
            for nested in op.blocks:
                self.visit(nested)
            op.derivative = True
            block.ops.append(op)
        block.results = substituted(block.results, self.replaced)

    def _width(self, number: Operand) -> int:
        if isinstance(number, Const):
            return int(number.value).bit_length()
        return self.widths.get(number, _INT_BITS)

    def apply(self, function: Callable[..., Any], dtype: np.dtype[Any], *args: Operand) -> Var:
        return self.value(ops.Map(list(args), function), INT if dtype == I64 else Scalar(dtype))

    def check(self, function: Callable[..., Any], *args: Operand) -> None:
        is_real = function is math.isfinite or (
            function is operator.ne and has_kind(args[0].type, "f")
        )
        self.emit((Audit if is_real else Guard)([self.apply(function, FLAG, *args)]))

    def check_size(self, estimate: Operand) -> None:
        self.check(operator.lt, self.apply(abs, F64, estimate), Const(2.0**_INT_BITS))

    def cast(self, value: Operand, dtype: np.dtype[Any]) -> Operand:
        if isinstance(value, Undef):
            value = ZERO
        if isinstance(value, Const) and (dtype != I64 or not has_kind(value.type, "f")):
            with np.errstate(all="ignore"):
                return Const(dtype.type(value.value))
        if dtype_of(value.type) == dtype:
            return value
        if dtype == FLAG:
            return self.apply(operator.ne, FLAG, value, ZERO)
        if dtype == I64 and has_kind(value.type, "f"):
            self.check_size(value)
        return self.apply(dtype.type, dtype, value)

    def _lower(self, op: ops.Map, types: list[Type]) -> Operand:
        name, dtype = meaning_of(op), dtype_of(op.result.type)
        assert name is not None
        name = _ON_FLAGS.get(name, name) if dtype == FLAG else name
        if name == "select":
            arms = [self.cast(arm, dtype) for arm in op.args[1:]]
            return self.apply(select, dtype, self.cast(op.args[0], FLAG), *arms)
        working = dtype
        if name in _COMPARISONS | _TESTS | _ROUNDINGS:
            samples = [sample_scalar(type_, 1) for type_ in types if isinstance(type_, Scalar)]
            working = np.result_type(*samples)
            working = working if working.kind == "f" else F64 if name in _TESTS else I64
        if name == "cast" and op.origin is None and types[0] == Scalar(F64) and dtype == I64:
            return self.apply(np.int64, I64, *op.args)  # an integer that was kept on a tape
        if name == "cast" and op.can_raise and op.result.type == INT != types[0]:
            self.check_size(self.cast(op.args[0], F64))
        args = [self.cast(arg, working) for arg in op.args]
        if name in _COMPARISONS:
            return self.apply(getattr(operator, name), FLAG, *args)
        if name in _TESTS:
            return self.apply(getattr(np, name), FLAG, *args)
        if name == "cast" or (name in _ROUNDINGS and working == I64):
            return self.cast(args[0], dtype)
        if name in _ROUNDINGS:
            return self.cast(self.apply(getattr(np, name), working, *args), dtype)
        if name in ("min", "max"):
            beats = self.apply(operator.lt if name == "min" else operator.gt, FLAG, *args[::-1])
            return self.apply(select, dtype, beats, *args[::-1])
        if name == "square":
            name, args = "mul", args * 2
        elif name == "reciprocal":
            name, args = "truediv", [Const(1.0), *args]
        is_python = all(isinstance(t, Scalar) and t.flavor != "numpy" for t in types)
        if dtype.kind != "f":
            return self._integer(name, dtype, args, op)
        return self._real(name, dtype, args, op, op.can_raise and is_python)

    def _real(
        self, name: str, dtype: np.dtype[Any], args: list[Operand], op: ops.Map, strict: bool
    ) -> Operand:
        """``strict`` arithmetic raises where IEEE's would give an infinity or a NaN."""
        from_math = getattr(op.function, "__module__", None) == "math"
        strict = (strict and not isinstance(op.function, np.ufunc)) or (from_math and op.can_raise)
        if name in _OPERATORS:
            divisor = args[-1].value if isinstance(args[-1], Const) else 0
            if strict and name in ("truediv", "floordiv", "mod") and divisor == 0:
                self.check(operator.ne, args[1], ZERO)
            return self.apply(getattr(operator, name), dtype, *[self.cast(x, dtype) for x in args])
        if name == "times":
            return self.apply(routines.mul, dtype, *args)
        args = [self.cast(arg, F64) for arg in args]
        if name == "pow":
            result = self._power(*args)
        elif name in _VECTORISED and not from_math:
            result = self.apply(getattr(routines, name), F64, *args)
        else:
            # Where both have it, NumPy's does not raise when the kernel runs uncompiled.
            result = self.apply(
                getattr(math if strict or not hasattr(np, name) else np, name), F64, *args
            )
        if strict:
            self.check(math.isfinite, result)
        return self.cast(result, dtype)

    def _power(self, base: Operand, exponent: Operand) -> Operand:
        value = float(exponent.value) if isinstance(exponent, Const) else math.nan
        if value == 1:
            return base
        if value.is_integer() and 0 <= value <= 8:
            return self.apply(operator.pow, F64, base, Const(int(value)))
        if value.is_integer() and -8 <= value < 0:
            return self.apply(operator.truediv, F64, Const(1.0), self._power(base, Const(-value)))
        return self.apply(np.power, F64, base, exponent)

    def _integer(
        self, name: str, dtype: np.dtype[Any], args: list[Operand], op: ops.Map
    ) -> Operand:
        name = "mul" if name == "times" else name
        function = getattr(operator if name in _OPERATORS or name == "pow" else np, name)
        if dtype == FLAG:
            return self.apply(function, dtype, *args)
        widths = [self._width(arg) for arg in args]
        known = int(args[-1].value) if isinstance(args[-1], Const) else None
        if name in ("floordiv", "mod", "fmod", "truediv") and (known or 0) <= 0:
            self.check(operator.ne, args[1], ZERO)
        if name in ("pow", "lshift", "rshift") and not 0 <= (-1 if known is None else known) < 64:
            self.check(operator.eq, self.apply(operator.rshift, I64, args[1], Const(6)), ZERO)
        grown = {"add": max(widths) + 1, "sub": max(widths) + 1, "mul": sum(widths)}
        width = grown.get(name, 64 if name in ("pow", "lshift") else max(widths))
        # To overflow by small steps would take days, and extents and indices are far from it.
        is_safe = (name in ("add", "sub") and min(widths) < 12) or (op.derivative and not op.origin)
        if width > _INT_BITS and not is_safe:
            if name in grown and getattr(op.result.type, "flavor", None) == "numpy":
                wrapping = [self.apply(np.uint64, np.dtype(np.uint64), arg) for arg in args]
                return self.cast(self.apply(function, np.dtype(np.uint64), *wrapping), I64)
            a, b = (self.cast(arg, F64) for arg in args)
            if name == "lshift":
                self.check_size(self.apply(operator.mul, F64, a, self._power(Const(2.0), b)))
            else:
                self.check_size(self.apply(function, F64, a, b))
        result = self.apply(function, dtype, *args)
        self.widths[result] = min(width, _INT_BITS)
        return result
