"""Specialize a polyfill: plain Python that a target runs in place of a library function."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from adcompiler.errors import UntypableError
from adcompiler.ir import ops
from adcompiler.ir.builder import Builder
from adcompiler.ir.nodes import Block
from adcompiler.ir.types import dtype_of, rank_of
from adcompiler.specialize.core.context import PathEnds
from adcompiler.specialize.core.hints import Restart
from adcompiler.specialize.core.values import is_operand, operands_in
from adcompiler.specialize.numpy.library import value_of
from adcompiler.specialize.specializer import Specializer


def typed_form(
    op: ops.Map | ops.Call, definition: Callable[..., Any], derivative: bool
) -> Block | None:
    """The operations of the definition, if it has a typed form with the types of the call."""
    context = Specializer(Builder(Block(), op.origin, derivative))
    context.follows_overrides = False
    args, kwargs = op.arguments(op.args) if isinstance(op, ops.Call) else (op.args, {})
    try:
        value = context.apply(
            definition,
            *(value_of(context, x) for x in args),
            **{key: value_of(context, x) for key, x in kwargs.items()},
        )
    except (UntypableError, Restart, PathEnds):
        return None
    block = context.builder.block
    block.results = [value] if is_operand(value) else list(operands_in(value))
    kinds = [
        [(type(x.type), dtype_of(x.type), rank_of(x.type)) for x in side]
        for side in (block.results, op.results)
    ]
    if kinds[0] != kinds[1] or not set(block.free_variables()) <= set(op.args):
        return None
    for inner in block.walk():
        inner.origin = op.origin
    return block
