"""Scalar arithmetic that means in Numba what it means in Python and NumPy.

Numba promotes in its own way and never raises here, so each operation gets its casts, and guards
against whatever would have raised or needed more than 64 bits.
"""

from __future__ import annotations

import builtins
import cmath
import math
import operator
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from adcompiler.ir import ops
from adcompiler.ir.builder import Builder
from adcompiler.ir.inference import sample_scalar
from adcompiler.ir.nodes import (
    NONE,
    ZERO,
    Block,
    Const,
    Function,
    Op,
    Operand,
    Undef,
    Var,
    substituted,
)
from adcompiler.ir.types import INT, Scalar, Type, dtype_of, has_kind
from adcompiler.optimize.fusion.merging import Pace
from adcompiler.optimize.fusion.nodes import DeferredGuard, Fold, Guard, NoKernelError
from adcompiler.targets.native import elementary, routines
from adcompiler_rules import primitives
from adcompiler_rules.numba_arithmetic import wrapped
from adcompiler_rules.primitives import select

F64, F32, C128, I64, FLAG = map(np.dtype, (np.float64, np.float32, np.complex128, np.int64, bool))
WORDS = F64, F32, C128, I64, FLAG  # what kernels compute in
_INT_BITS = 62  # Every Python integer in a kernel fits in this many, give or take a small count.

_SYNONYMS = {
    **{"subtract": "sub", "multiply": "mul", "divide": "truediv", "floor_divide": "floordiv"},
    **{"remainder": "mod", "power": "pow", "float_power": "pow", "negative": "neg"},
    **{"less": "lt", "less_equal": "le", "greater": "gt", "greater_equal": "ge", "equal": "eq"},
    **{"not_equal": "ne", "bitwise_and": "and_", "bitwise_or": "or_", "bitwise_xor": "xor"},
    **{"logical_and": "and_", "logical_or": "or_", "logical_xor": "xor", "logical_not": "not_"},
    **{"left_shift": "lshift", "right_shift": "rshift", "absolute": "abs", "fabs": "abs"},
    **{"where": "select", "gammaln": "lgamma", "round": "rint"},
    **dict.fromkeys(["positive", "pos", "index", "truth", "bool"], "cast"),
    **dict.fromkeys(["float", "float64", "float32", "int", "int64", "complex128"], "cast"),
}
_COMPARISONS = {"lt", "le", "gt", "ge", "eq", "ne"}
_TESTS = {"isnan", "isinf", "isfinite", "signbit"}
_ROUNDINGS = {"floor", "ceil", "trunc", "rint"}
_OPERATORS = {"add", "sub", "mul", "truediv", "floordiv", "mod", "neg", "abs", "invert"}
_OPERATORS |= {"and_", "or_", "xor", "not_", "lshift", "rshift"}
_ON_FLAGS = {"add": "or_", "mul": "and_", "times": "and_", "invert": "not_", "abs": "cast"}
_ON_FLAGS |= {"maximum": "or_", "minimum": "and_"}
VECTORISED = {"exp", "expm1", "log", "log1p", "tanh", "logaddexp", "expit"}
VECTORISED |= {"sin", "cos", "erf", "erfc", "tanh_slope"}
_CALLED = {"exp2", "log2", "log10", "hypot", "fmod", "gamma", "lgamma", "tan", "sinh", "cosh"}
_CALLED |= {"asin", "acos", "atan", "atan2", "asinh", "acosh", "atanh"}
_FUNCTIONS = _CALLED | {"sqrt", "copysign", "sign", "maximum", "minimum", "fmax", "fmin"}
_FUNCTIONS |= {"degrees", "radians", "deg2rad", "rad2deg"}
_SPECIAL = {"cast", "select", "times", "pow", "square", "reciprocal", "min", "max", "conjugate"}
_KNOWN = _COMPARISONS | _TESTS | _ROUNDINGS | _OPERATORS | VECTORISED | _FUNCTIONS
# Numba's other functions of a complex number take the wrong side of a cut, or lose digits.
_ANALYTIC = {"exp", "log", "sqrt", "sin", "cos", "sinh", "cosh", "tanh"}
_ON_COMPLEX = _ANALYTIC | {
    "add",
    "sub",
    "mul",
    "truediv",
    "neg",
    "abs",
    "eq",
    "ne",
    "pow",
    "square",
}
_ON_COMPLEX |= {"reciprocal", "conjugate", "real", "imag", "complex", "cast", "select", "times"}


def meaning_of(op: ops.Map) -> str | None:
    """The name by which this module knows the function of ``op``, if it does."""
    if op.function is wrapped:
        return "cast"
    name = getattr(op.function, "__name__", "")
    homes = operator, builtins, math, cmath, np, primitives, sys.modules.get("scipy.special")
    if not any(getattr(home, name, None) is op.function for home in homes):
        return None
    if op.function is math.remainder or (name in ("log", "round") and len(op.args) > 1):
        return None
    name = _SYNONYMS.get(name, name.replace("arc", "a"))
    is_word = dtype_of(op.result.type) in WORDS
    if is_complex(op):
        loses_a_part = name == "cast" and not has_kind(op.result.type, "cb")
        return name if is_word and name in _ON_COMPLEX and not loses_a_part else None
    if name == "reciprocal" and not has_kind(op.result.type, "f"):
        return None
    return name if is_word and (name in _KNOWN or name in _SPECIAL) else None


def pace_of(op: ops.Map) -> Pace:
    name = meaning_of(op)
    if name == "pow":
        halves = _halves(op.args[1])
        return Pace.SCALAR if halves is None else Pace.COSTLY if halves % 2 else Pace.CHEAP
    if name in _CALLED or (name in _ANALYTIC and is_complex(op)):
        return Pace.SCALAR
    return Pace.COSTLY if name in VECTORISED or name == "sqrt" else Pace.CHEAP


def _halves(exponent: Operand) -> int | None:
    """Twice the exponent, if a few products and a square root can replace the power."""
    if not (isinstance(exponent, Const) and has_kind(exponent.type, "biuf")):
        return None
    twice = 2 * float(exponent.value)
    return int(twice) if twice.is_integer() and abs(twice) <= 16 else None


def is_complex(op: Op) -> bool:
    return any(has_kind(x.type, "c") for x in (*op.args, *op.results))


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
                self.widths[op.result] = 40  # No array in memory has a longer axis.
            elif isinstance(op, ops.Loop):
                # An endless loop would take days to count past 48 bits.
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
        is_real = function in (math.isfinite, cmath.isfinite) or (
            function is operator.ne and has_kind(args[0].type, "fc")
        )
        self.emit((DeferredGuard if is_real else Guard)([self.apply(function, FLAG, *args)]))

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
        if op.function is dtype.type and isinstance(op.args[0], Const) and op.derivative:
            return self.cast(op.args[0], dtype)  # such as the zero that fills an array of bytes
        if name is None:
            raise NoKernelError(f"{op.function} has no native form for these types")
        name = _ON_FLAGS.get(name, name) if dtype == FLAG else name
        if name == "select":
            arms = [self.cast(arm, dtype) for arm in op.args[1:]]
            return self.apply(select, dtype, self.cast(op.args[0], FLAG), *arms)
        is_python = all(isinstance(t, Scalar) and t.flavor != "numpy" for t in types)
        if is_complex(op) and name != "cast":
            return self._complex(name, op, op.can_raise and is_python)
        name, working = "cast" if name == "conjugate" else name, dtype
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
        elif name in VECTORISED and not from_math:
            if name in ("sin", "cos"):
                size = self.apply(abs, F64, *args)
                is_far = self.apply(operator.gt, FLAG, size, Const(elementary.LARGEST_ANGLE))
                self.emit(DeferredGuard([self.apply(operator.not_, FLAG, is_far)]))
            result = self.apply(getattr(elementary, name), F64, *args)
        else:
            # Numba lacks some of ``math``; NumPy's do not raise when the kernel runs uncompiled.
            prefers_math = strict and name not in ("fmod", "exp2")
            home = math if prefers_math or not hasattr(np, name) else np
            result = self.apply(getattr(home, name), F64, *args)
        if strict:
            self.check(math.isfinite, result)
        return self.cast(result, dtype)

    def _complex(self, name: str, op: ops.Map, strict: bool) -> Operand:
        """Python's ``/`` raises even in Numba, so NumPy's functions do all but the ring's work."""
        dtype = dtype_of(op.result.type)
        if name == "complex" and not any(has_kind(arg.type, "c") for arg in op.args):
            return self.apply(complex, C128, *(self.cast(arg, F64) for arg in op.args))
        args = [self.cast(arg, C128) for arg in op.args]
        if name == "complex":
            turned = [self.apply(operator.mul, C128, Const(1j), x) for x in args[1:]]
            return self.apply(operator.add, C128, args[0], *turned) if turned else args[0]
        if name == "square" or (name == "pow" and args[1] == Const(np.complex128(2))):
            name, args = "mul", [args[0], args[0]]
        elif name == "reciprocal":
            name, args = "truediv", [Const(1 + 0j), *args]
        if name in ("add", "sub", "mul", "neg", "eq", "ne"):
            return self.apply(getattr(operator, name), dtype, *args)
        own = {"times": routines.mul, "truediv": np.divide, "pow": np.power, "abs": np.absolute}
        result = self.apply(own.get(name) or getattr(np, name), dtype, *args)
        from_cmath = getattr(op.function, "__module__", None) == "cmath"
        if (strict and not isinstance(op.function, np.ufunc)) or (from_cmath and op.can_raise):
            self.check(cmath.isfinite, self.cast(result, C128))
        return result

    def _power(self, base: Operand, exponent: Operand) -> Operand:
        halves = _halves(exponent)
        if halves is None or halves == 1:  # LLVM makes the second a square root.
            return self.apply(np.power, F64, base, exponent)
        if halves < 0:
            inverse = self._power(base, Const(-halves / 2))
            return self.apply(operator.truediv, F64, Const(1.0), inverse)
        if halves % 2:
            whole = self._power(self.apply(abs, F64, base), Const(halves // 2))
            return self.apply(operator.mul, F64, whole, self._power(base, Const(0.5)))
        if halves <= 2:
            return base if halves else Const(1.0)
        root = self._power(base, Const(halves // 4))
        square = self.apply(operator.mul, F64, root, root)
        return self.apply(operator.mul, F64, square, base) if halves % 4 else square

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
        result = self.apply(
            routines.power if name == "pow" and known != 2 else function, dtype, *args
        )
        self.widths[result] = min(width, _INT_BITS)
        return result
