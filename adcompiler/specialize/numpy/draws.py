"""Random generators and their draws, which stay in typed code and happen once and in order."""

from __future__ import annotations

import random
from functools import partial
from typing import Any

import numpy as np

from adcompiler.errors import UntypableError
from adcompiler.ir import ops
from adcompiler.ir.inference import sample_scalar
from adcompiler.ir.nodes import NONE, Const, Operand
from adcompiler.ir.templates import HOLE, map_leaves
from adcompiler.ir.types import Array, Numeric, Opaque, Scalar, Type, is_unranked, type_of
from adcompiler.specialize.core.context import Context
from adcompiler.specialize.core.guards import Source
from adcompiler.specialize.core.intrinsics import intrinsic
from adcompiler.specialize.core.values import (
    Value,
    classes_of,
    is_none,
    is_operand,
    is_rows,
    is_scalar,
)
from adcompiler.specialize.numpy.arrays import as_numeric
from adcompiler.specialize.numpy.library import template_of
from adcompiler_rules.numpy.random import GENERATORS, PLAIN_DRAWS, draw
from adcompiler_rules.stdlib import random as standard

_KINDS = *GENERATORS, random.Random


def _new_generator(function: Any, kind: type, context: Context, seed: Value = NONE) -> Value:
    if function is np.random.default_rng and classes_of(seed) == (kind,):
        return seed
    if not (is_none(seed) or is_scalar(seed, "iu")):
        raise UntypableError("a generator is seeded at run time")
    operands: list[Operand] = []
    op = ops.Draw(operands, function, (template_of(context, seed, operands),), effect=True)
    return context.builder.value(op, Opaque(kind))


for _maker, _kind in zip(
    (np.random.default_rng, np.random.RandomState, random.Random), _KINDS, strict=True
):
    intrinsic(_maker)(partial(_new_generator, _maker, _kind))


@intrinsic(np.random.seed)
def _seed(context: Context, seed: Value = NONE) -> Value:
    operands: list[Operand] = []
    positional = (template_of(context, seed, operands),)
    context.builder.emit(ops.Call(operands, np.random.seed, positional, returns=None, effect=True))
    return NONE


def module_method(context: Context, function: Any) -> tuple[Value, Value] | None:
    """A function of ``np.random``, as a method and the generator that it is bound to."""
    owner = None if isinstance(function, type) else getattr(function, "__self__", None)
    if type(owner) not in GENERATORS:
        return None
    if not context.is_just_in_time:
        raise UntypableError("NumPy's global generator is used")
    return Const(getattr(type(owner), function.__name__)), context.inputs.handle(Source.of(owner))


@intrinsic(draw)
def _draw(context: Context, method: Value, rng: Value, /, *args: Value, **kwargs: Value) -> Value:
    if not (is_operand(rng) and classes_of(rng)[0] in _KINDS) or "out" in kwargs:
        raise UntypableError("this draw is resolved at run time")
    operands = [rng]

    def template(value: Value) -> Any:
        return template_of(
            context, as_numeric(context, value) if is_rows(value) else value, operands
        )

    positional = HOLE, *map(template, args)
    keywords = {name: template(value) for name, value in kwargs.items()}
    op = ops.Draw(operands, context.function_of(method), positional, keywords, effect=True)
    if (example := _trial(op, classes_of(rng)[0])) is None:
        op.returns = None
        context.builder.emit(op)
        return NONE
    if not isinstance(type_ := type_of(example), Numeric):
        raise UntypableError("what is drawn is not numeric")
    return context.builder.value(op, type_)


def _sample(type_: Type, integer: int) -> Any:
    if isinstance(type_, Scalar):
        return sample_scalar(type_, 0.5 if type_.dtype.kind == "f" else integer)
    if not isinstance(type_, Array) or is_unranked(type_):
        raise UntypableError("the type of a draw is not known")
    return np.full((3,) * type_.rank, 1 / 3 if type_.dtype.kind == "f" else integer, type_.dtype)


def _trial(op: ops.Draw, kind: type) -> Any:
    """Draw a few numbers from a generator of our own, to learn the type of the result."""
    rng = np.random.default_rng(0) if kind is np.random.Generator else kind(0)
    for step, cap in (0, 3), (2, None), (0, None):
        samples = [_sample(x.type, 3 + step * place) for place, x in enumerate(op.args[1:])]
        args, kwargs = map_leaves(
            op.arguments([rng, *samples]),
            lambda x, cap=cap: min(x, cap) if cap and type(x) is int else x,  # type: ignore[misc]
        )
        try:
            result = op.function(*args, **kwargs)
        except (TypeError, ValueError) as error:
            failure = str(error)
            continue
        if isinstance(result, np.ndarray) and any(result is x for x in samples):
            raise UntypableError("a draw fills an array")
        return result
    raise UntypableError(f"the type of a draw is not known ({failure})")


def _plain_draw(method: Any, context: Context, /, *args: Value, **kwargs: Value) -> Value:
    return context.apply(draw, Const(method), *args, **kwargs)


for _method in *PLAIN_DRAWS, *standard.PLAIN_DRAWS:
    intrinsic(_method)(partial(_plain_draw, _method))
