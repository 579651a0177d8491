"""The usual spellings of constants, methods and constructors, where they mean just the same."""

from __future__ import annotations

import ast
import inspect
import math
from collections.abc import Collection
from fractions import Fraction
from types import FunctionType, MethodDescriptorType, SimpleNamespace
from typing import Any

from adcompiler.ir import ops
from adcompiler.ir.templates import HOLE
from adcompiler.ir.types import Opaque
from adcompiler.targets.python import syntax

_LONG = 14  # characters of a float, with which nobody wrote it
_LARGEST = 1000  # numerator or denominator


def closed_form(number: Any) -> ast.expr | None:
    """``1 / 6`` or ``2 * np.pi``, for a constant that is exactly that."""
    if type(number) is not float or len(repr(number)) < _LONG:
        return None
    for unit, text in (1, ""), (math.pi, " * np.pi"):
        top, bottom = Fraction(number / unit).limit_denominator(_LARGEST).as_integer_ratio()
        if abs(top) <= _LARGEST and top * unit / bottom == number:
            text = f"{top}{text}" if abs(top) > 1 or not text else "-" * (top < 0) + "np.pi"
            return ast.parse(f"{text} / {bottom}" if bottom > 1 else text, mode="eval").body
    return None


def is_method_call(op: ops.Call) -> bool:
    """Whether ``Class.method(x, ...)`` may be written ``x.method(...)``."""
    name, first = getattr(op.function, "__name__", None), next(iter(op.positional), None)
    kind = type(first)
    if first is HOLE:
        kind = op.args[0].type.kind if isinstance(op.args[0].type, Opaque) else object
    is_plain = isinstance(op.function, (FunctionType, MethodDescriptorType))
    is_plain = is_plain or type(op.function).__name__ == "cython_function_or_method"
    if not (is_plain and syntax.is_identifier(name)) or kind is object:
        return False
    return inspect.getattr_static(kind, str(name), None) is op.function


def takes_its_fields(kind: type, names: Collection[str]) -> bool:
    """Whether calling the class does nothing but store these attributes, in this order."""
    if kind is SimpleNamespace:
        return all(map(syntax.is_identifier, names))
    options, made = vars(kind).get("__dataclass_params__"), vars(kind).get("__init__")
    if options is None or not isinstance(made, FunctionType) or hasattr(kind, "__post_init__"):
        return False
    is_generated = made.__code__.co_filename == "<string>" and type(kind) is type
    stores_plainly = options.frozen or _inherits(kind, "__setattr__")
    is_usual = is_generated and stores_plainly and _inherits(kind, "__new__")
    fields = list(vars(kind)["__dataclass_fields__"])
    return is_usual and list(names) == fields == list(inspect.signature(made).parameters)[1:]


def _inherits(kind: type, name: str) -> bool:
    return inspect.getattr_static(kind, name) is vars(object)[name]
