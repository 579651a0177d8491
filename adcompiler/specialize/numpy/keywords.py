"""The keywords that library functions have in common, so that no rule has to deal with them.

A call that a rule's signature does not take is reworded: an argument that equals the library's own
default is dropped, and ``out`` becomes a store. What is still left over goes to the function's
polyfill for keywords, if ``rules`` has one.
"""

from __future__ import annotations

import inspect
import sys
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from adcompiler.errors import UntypableError
from adcompiler.ir.nodes import NONE, TRUE, Const, Operand
from adcompiler.ir.types import Scalar, dtype_of, has_kind
from adcompiler.specialize.core.context import Context
from adcompiler.specialize.core.values import Tuple, Value, is_array, is_none
from adcompiler.specialize.numpy.arrays import as_array, as_numeric, cast
from adcompiler.specialize.numpy.indexing import require_castable
from adcompiler_rules.numpy.signatures import declared_signature
from adcompiler_rules.polyfills import Use, polyfill_of
from adcompiler_rules.primitives import select

Args = Sequence[Value]
Keywords = Mapping[str, Value]

_Parameter = inspect.Parameter
_UFUNC_DEFAULTS = {"where": TRUE, "casting": Const("same_kind"), "order": Const("K"), "dtype": NONE}


@lru_cache(maxsize=4096)
def signature_of(function: Any) -> inspect.Signature | None:
    try:
        return inspect.signature(function)
    except (TypeError, ValueError):
        return declared_signature(function)


def mismatch(taken: inspect.Signature | None, args: Args, kwargs: Keywords) -> str | None:
    """Why a call does not fit a signature, if it does not."""
    if taken is None or (not kwargs and len(args) in _positional_counts(taken)):
        return None
    try:
        taken.bind(*args, **kwargs)
    except TypeError as error:
        return str(error)
    return None


def _positional_counts(signature: inspect.Signature) -> range:
    """How many arguments a call with no keywords may have. Binding them takes far longer."""
    fewest = most = 0
    for parameter in signature.parameters.values():
        kind, is_required = parameter.kind, parameter.default is _Parameter.empty
        if kind < _Parameter.VAR_POSITIONAL:
            fewest, most = fewest + is_required, most + 1
        elif kind is _Parameter.VAR_POSITIONAL:
            most = sys.maxsize - 1
        elif kind is _Parameter.KEYWORD_ONLY and is_required:
            return range(0)
    return range(fewest, most + 1)


def _is_default(value: Value, default: Any) -> bool:
    if not isinstance(value, Const) or type(value.value) is not type(default):
        return False
    return value.value is default or (type(default) in (int, float, str) and value.value == default)


def plainest(function: Any, args: Args, kwargs: Keywords) -> tuple[list[Value], dict[str, Value]]:
    """The same call with what is required by position, and by keyword what is not a default."""
    signature = signature_of(function)
    if signature is None or mismatch(signature, args, kwargs):
        return list(args), dict(kwargs)
    given = signature.bind(*args, **kwargs).arguments
    parameters = [signature.parameters[name] for name in given]
    collects = any(parameter.kind is _Parameter.VAR_POSITIONAL for parameter in parameters)
    positional: list[Value] = []
    options: dict[str, Value] = {}
    for parameter, value in zip(parameters, given.values(), strict=True):
        is_leading = collects or parameter.default is _Parameter.empty
        if parameter.kind is _Parameter.VAR_POSITIONAL:
            positional += value
        elif parameter.kind is _Parameter.VAR_KEYWORD:
            options |= value
        elif parameter.kind is _Parameter.POSITIONAL_ONLY:
            positional.append(value)
        elif parameter.kind is _Parameter.POSITIONAL_OR_KEYWORD and is_leading:
            positional.append(value)
        elif not _is_default(value, parameter.default):
            options[parameter.name] = value
    return positional, options


def reworded_call(
    context: Context, function: Any, taken: inspect.Signature | None, args: Args, kwargs: Keywords
) -> Value:
    """A call that does not fit ``taken``, the parameters that the function's rule takes."""
    if isinstance(function, np.ufunc) and has_ufunc_keywords(function, args, kwargs):
        return ufunc_call(context, function, args, kwargs)
    args, options = plainest(function, args, kwargs)
    out = options.pop("out", NONE)
    if (problem := mismatch(taken, args, options)) is None:
        result = context.call_unmarked(function, *args, **options)
    elif (definition := polyfill_of(function, Use.KEYWORDS)) is not None:
        result = context.apply(definition, *args, **options)
    else:
        raise UntypableError(f"{getattr(function, '__name__', function)}() {problem}")
    return result if is_none(out) else _stored(context, result, out)


def _stored(
    context: Context, result: Value, out: Value, mask: Value = TRUE, unsafe: bool = False
) -> Value:
    target = out.parts[0] if isinstance(out, Tuple) and len(out.parts) == 1 else out
    if not is_array(target):
        raise UntypableError("out= is not an array")
    value = as_numeric(context, result)
    if not unsafe:
        require_castable(target, np.multiply, value)
    if mask != TRUE:
        value = context.compute(np.where, mask, cast(context, value, dtype_of(target.type)), target)
    context.builder.store(target, (), value)
    return target


# Ufuncs


def has_ufunc_keywords(ufunc: np.ufunc, args: Args, kwargs: Keywords) -> bool:
    return len(args) > ufunc.nin or not kwargs.keys().isdisjoint({"out", "subok", *_UFUNC_DEFAULTS})


def ufunc_call(context: Context, ufunc: np.ufunc, args: Args, kwargs: Keywords) -> Value:
    options = {name: value for name, value in kwargs.items() if name != "subok"}
    mask, casting, order, dtype = (options.pop(*default) for default in _UFUNC_DEFAULTS.items())
    outs = _outputs(ufunc, args[ufunc.nin :], options.pop("out", NONE))
    unsafe = context.static(casting) == "unsafe"
    if not unsafe and context.static(casting) != "same_kind":
        raise UntypableError(f"{ufunc.__name__} is given a strict rule for casting")
    operands = [as_numeric(context, arg) for arg in args[: ufunc.nin]]
    if not is_none(dtype):
        operands = _in_loop_types(context, ufunc, operands, context.static(dtype), unsafe)
    if mask != TRUE:
        mask = as_numeric(context, mask)
        if ufunc.signature or not has_kind(mask.type, "b"):
            raise UntypableError(f"{ufunc.__name__} cannot take this where=")
        operands = [_harmless_outside(context, ufunc, operand, mask) for operand in operands]
    found = context.call_unmarked(ufunc, *operands, **options)
    results = []
    for result, out in zip(context.items(found) if ufunc.nout > 1 else [found], outs, strict=True):
        if not (is_none(out) or out == Const(...)):
            results.append(_stored(context, result, out, mask, unsafe))
            continue
        if mask != TRUE:  # NumPy leaves the other places uninitialized.
            result = context.apply(np.where, mask, result, Const(False))
        if context.static(order) not in ("K", None) and is_array(result):
            kind = Const(dtype_of(result.type))
            result = context.apply(np.ndarray.astype, result, kind, order=order)
        results.append(result if is_none(out) else as_array(context, result))
    return Tuple(tuple(results)) if ufunc.nout > 1 else results[0]


def _outputs(ufunc: np.ufunc, positional: Args, keyword: Value) -> list[Value]:
    named = keyword.parts if isinstance(keyword, Tuple) else () if is_none(keyword) else (keyword,)
    outs = [*positional, *named]
    if len(outs) > ufunc.nout or (named and len(named) != ufunc.nout):
        raise UntypableError(f"{ufunc.__name__} is given the wrong number of outputs")
    return outs + [NONE] * (ufunc.nout - len(outs))


def _in_loop_types(
    context: Context, ufunc: np.ufunc, operands: list[Operand], dtype: Any, unsafe: bool
) -> list[Operand]:
    """``dtype`` names the results of a loop, whose inputs may have other types."""
    given = (*(dtype_of(operand.type) for operand in operands), *[None] * ufunc.nout)
    try:
        wanted = (*[None] * ufunc.nin, *[np.dtype(dtype)] * ufunc.nout)
        loop = ufunc.resolve_dtypes(
            given, signature=wanted, casting="unsafe" if unsafe else "same_kind"
        )
    except TypeError as error:
        raise UntypableError(str(error)) from None
    return [cast(context, operand, kind) for operand, kind in zip(operands, loop, strict=False)]


def _harmless_outside(
    context: Context, ufunc: np.ufunc, operand: Operand, mask: Operand
) -> Operand:
    """NumPy does not compute the places that ``where`` leaves out, so they must not warn."""
    if isinstance(operand, Const):
        return operand
    filler = Const(_point_in_domain(ufunc) if has_kind(operand.type, "fc") else True)
    if isinstance(operand.type, Scalar):  # As an array, a Python number would widen the result.
        filler = Const(dtype_of(operand.type).type(filler.value).item())
        is_numpy = operand.type.flavor == "numpy"
        other = cast(context, filler, dtype_of(operand.type)) if is_numpy else filler
        return context.compute(select, context.apply(np.any, mask), operand, other)
    return context.compute(np.where, mask, operand, filler)


def _point_in_domain(ufunc: np.ufunc) -> float:
    try:
        with np.errstate(all="raise"):
            ufunc(*[0.5] * ufunc.nin)
    except (FloatingPointError, TypeError):
        return 2.0
    return 0.5
