"""Elementwise operations as expressions of CUDA C."""

from __future__ import annotations

import operator
from collections import Counter
from typing import Any

import numpy as np

from adcompiler.ir import ops
from adcompiler.ir.nodes import Const, Operand, Var, variables
from adcompiler.ir.types import Numeric, Scalar, dtype_of
from adcompiler.optimize.fusion.chains import Element
from adcompiler_rules.primitives import select, times

DType = np.dtype[Any]

C_TYPES: dict[DType, str] = {
    **{np.dtype(bool): "bool", np.dtype(np.int32): "int", np.dtype(np.int64): "long long"},
    **{np.dtype(np.float32): "float", np.dtype(np.float64): "double"},
    **{np.dtype(np.complex64): "complex<float>", np.dtype(np.complex128): "complex<double>"},
}

# Each row has the names of some functions, the kinds of number that it serves, and a formula.
# Its operands are {a} and {b}, and any other field is a literal in their type.
_ARITHMETIC = [
    ("add", "ifc", "{a} + {b}"),
    ("sub subtract", "ifc", "{a} - {b}"),
    ("mul multiply", "ifc", "{a} * {b}"),
    ("truediv divide", "fc", "{a} / {b}"),
    ("times", "ifc", "{a} == {zero} || {b} == {zero} ? {zero} : {a} * {b}"),
    ("neg negative", "ifc", "-{a}"),
    ("pos positive", "ifc", "{a}"),
    ("conjugate", "if", "{a}"),
    ("conjugate", "c", "conj({a})"),
    ("square", "ifc", "{a} * {a}"),
    ("reciprocal", "f", "{one} / {a}"),
    ("pow power", "f", "pow({a}, {b})"),
    ("abs absolute fabs", "f", "fabs({a})"),
    ("abs absolute", "i", "{a} < {zero} ? -{a} : {a}"),
    ("sign", "if", "{a} > {zero} ? {one} : {a} < {zero} ? -{one} : {a}"),
    ("maximum", "if", "{a} > {b} || {a} != {a} ? {a} : {b}"),
    ("minimum", "if", "{a} < {b} || {a} != {a} ? {a} : {b}"),
    ("max", "if", "{b} > {a} ? {b} : {a}"),
    ("min", "if", "{b} < {a} ? {b} : {a}"),
    ("and_ bitwise_and", "b", "{a} && {b}"),
    ("or_ bitwise_or", "b", "{a} || {b}"),
    ("xor bitwise_xor", "b", "{a} != {b}"),
    ("invert", "b", "!{a}"),
    ("exp", "fc", "exp({a})"),
    ("gammaln", "f", "fabs({a}) == {infinity} ? {a} : lgamma({a})"),
    ("expit", "f", "{one} / ({one} + exp(-{a}))"),
    ("logaddexp", "f", "{a} == {b} ? {a} + {ln2} : fmax({a}, {b}) + log1p(exp(-fabs({a} - {b})))"),
    ("arctan2", "f", "atan2({a}, {b})"),
    *((name, "f", name + "({a}, {b})") for name in "hypot copysign fmax fmin".split()),
    *(("arc" + name, "f", "a" + name + "({a})") for name in "sin cos tan sinh cosh tanh".split()),
    *(
        (name, "f", name + "({a})")
        for name in """exp2 expm1 log log2 log10 log1p sqrt cbrt sin cos tan sinh cosh tanh
        floor ceil trunc rint erf erfc""".split()
    ),
]
# These compute in the common type of their operands, and give a flag.
_TESTS = [
    ("lt less", "bif", "{a} < {b}"),
    ("le less_equal", "bif", "{a} <= {b}"),
    ("gt greater", "bif", "{a} > {b}"),
    ("ge greater_equal", "bif", "{a} >= {b}"),
    ("eq equal", "bifc", "{a} == {b}"),
    ("ne not_equal", "bifc", "{a} != {b}"),
    ("not_ logical_not", "b", "!{a}"),
    ("not_ logical_not", "ifc", "{a} == {zero}"),
    ("bool truth", "b", "{a}"),
    ("bool truth", "ifc", "{a} != {zero}"),
    ("logical_and", "b", "{a} && {b}"),
    ("logical_or", "b", "{a} || {b}"),
    ("isnan", "fc", "{a} != {a}"),
    ("isinf", "f", "fabs({a}) == {infinity}"),
    ("isfinite", "f", "fabs({a}) < {infinity}"),
]
_LITERALS = {"zero": 0, "one": 1, "ln2": np.log(2.0), "infinity": np.inf}
_POWERS = {1: "{a}", 2: "{a} * {a}", 3: "{a} * {a} * {a}"}


def _by_name(rows: list[tuple[str, str, str]]) -> dict[tuple[str, str], str]:
    return {(x, kind): text for names, kinds, text in rows for x in names.split() for kind in kinds}


ARITHMETIC, TESTS = _by_name(_ARITHMETIC), _by_name(_TESTS)


def _common_dtype(operands: list[Operand]) -> DType:
    def sample(type_: Any) -> Any:
        is_weak = isinstance(type_, Scalar) and type_.flavor == "python"
        return type_.dtype.type(0).item() if is_weak else type_.dtype

    return np.result_type(*(sample(operand.type) for operand in operands))


def formula_of(op: ops.Map) -> tuple[str, list[DType]] | None:
    """The formula of ``op`` and the type to which each operand is cast, if it has one."""
    function, types = op.function, [x.type for x in (*op.args, op.result)]
    if not all(isinstance(x, Numeric) and x.dtype in C_TYPES for x in types):
        return None
    *given, dtype = map(dtype_of, types)
    if function in (np.where, select):
        is_real = given[0].kind != "c"
        return ("{a} ? {b} : {c}", [np.dtype(bool), dtype, dtype]) if is_real else None
    is_known = isinstance(function, np.ufunc) or function in (times, abs, min, max, bool)
    name = (
        function.__name__ if is_known or getattr(operator, function.__name__, 0) is function else ""
    )
    if dtype.kind == "b" and TESTS.get((name, (common := _common_dtype(op.args)).kind)):
        return (TESTS[name, common.kind], [common] * len(given)) if common in C_TYPES else None
    if dtype.kind != "c" and any(x.kind == "c" for x in given):
        return None
    if function is dtype.type:
        return "{a}", [dtype]
    if name in ("pow", "power") and isinstance(op.args[1], Const) and dtype.kind != "b":
        if op.args[1].value in _POWERS:
            return _POWERS[op.args[1].value], [dtype, dtype]
    text = ARITHMETIC.get((name, dtype.kind))
    return None if text is None else (text, [dtype] * len(given))


def literal(value: Any, dtype: DType) -> str:
    """A constant of exactly this type: beside a ``float``, a bare ``2.0`` would widen it."""
    with np.errstate(all="ignore"):
        number = np.array(value).astype(dtype)[()]
    if dtype.kind == "b":
        return "true" if number else "false"
    if dtype.kind == "c":
        parts = (literal(part, part.dtype) for part in (number.real, number.imag))
        return f"{C_TYPES[dtype]}({', '.join(parts)})"
    if dtype.kind == "i":
        text = f"{number}{'LL' * (dtype.itemsize == 8)}"
    else:
        suffix = "f" * (dtype.itemsize == 4)
        if not np.isfinite(number):
            return f"({0.0 if np.isnan(number) else np.sign(number)}{suffix} / 0.0{suffix})"
        text = f"{number!s}{suffix}"
    return f"({text})" if text.startswith("-") else text


def _is_enclosed(text: str) -> bool:
    """Whether it is a name, a literal or one call, and so needs no brackets."""
    depth, breaks = 0, " " if text[0].isdigit() else " -!"  # A literal may be 1e-05.
    for character in text:
        depth += (character == "(") - (character == ")")
        if depth == 0 and character in breaks:
            return False
    return True


class Printer:
    """``lines`` declare the temporaries; ``results`` holds an expression for each output."""

    def __init__(self, element: Element) -> None:
        self.lines: list[str] = []
        self._declared: set[str] = set()
        self._texts = {var: f"x{place}" for place, var in enumerate(element.inputs)}
        uses = Counter(variables(x for op in element.body for x in op.args))
        uses.update(variables(element.outputs))
        for op in element.body:
            if uses[op.result]:
                text, dtype = self._expression(op), dtype_of(op.result.type)
                is_short = uses[op.result] == 1 and len(text) < 50 and "?" not in text
                self._texts[op.result] = text if is_short else self._named(text, dtype)
        self.results = [self.operand(x, dtype_of(x.type)) for x in element.outputs]

    def _named(self, text: str, dtype: DType) -> str:
        return text if text.isidentifier() else self.declared(text, dtype)

    def declared(self, text: str, dtype: DType) -> str:
        """The name of a new temporary that holds ``text``."""
        if text in self._declared:
            return text
        name = f"t{len(self.lines)}"
        self._declared.add(name)
        self.lines.append(f"const {C_TYPES[dtype]} {name} = {text};")
        return name

    def operand(self, operand: Operand, dtype: DType) -> str:
        if not isinstance(operand, Var):
            return literal(operand.value if isinstance(operand, Const) else 0, dtype)
        return cast(self._texts[operand], dtype_of(operand.type), dtype)

    def _expression(self, op: ops.Map) -> str:
        found = formula_of(op)
        assert found is not None, f"{op.function} has no formula"
        formula, dtypes = found
        fields = {
            key: literal(x, dtypes[-1]) for key, x in _LITERALS.items() if f"{{{key}}}" in formula
        }
        for key, operand, dtype in zip("abc", op.args, dtypes, strict=False):
            text, field = self.operand(operand, dtype), f"{{{key}}}"
            if isinstance(operand, Var) and formula.count(field) > 1:
                text = self._named(text, dtype)
            is_bare = _is_enclosed(text) or f"({field})" in formula or formula == field
            fields[key] = text if is_bare else f"({text})"
        return formula.format(**fields)


def cast(text: str, source: DType, target: DType) -> str:
    if source == target:
        return text
    if target.kind == "c" and source.kind != "c":
        text = cast(text, source, np.finfo(target).dtype)
    name = C_TYPES[target]
    return f"({name})({text})" if " " in name else f"{name}({text})"
