"""Jacobians and Hessians taken inside typed code: forward mode, in every direction at once."""

from __future__ import annotations

import operator
from collections.abc import Mapping, Sequence

import numpy as np

from adcompiler.errors import UntypableError
from adcompiler.ir.nodes import ZERO, Const, Operand
from adcompiler.ir.types import dtype_of, has_kind, is_unranked
from adcompiler.specialize.core.context import Context
from adcompiler.specialize.core.requests import GradientOf
from adcompiler.specialize.core.values import SliceOf, Tuple, Value, constant, is_numeric
from adcompiler.specialize.derivatives import nested
from adcompiler_rules.primitives import unsupported_if

# More directions would take gigabytes. The dynamic route chooses the mode, and checks for room.
_MOST_INPUTS = 2**14
_TOO_LARGE = "this Jacobian has too many columns to take them all at once"


def jacobian(
    context: Context, callee: GradientOf, args: Sequence[Value], kwargs: Mapping[str, Value]
) -> Value:
    request, apply = callee.tag, context.apply
    variables, primal = nested.differentiated_call(context, callee, args, kwargs)
    leaves = nested.float_leaves(context, variables)
    is_plain = all(has_kind(x.type, "f") and not is_unranked(x.type) for x in leaves)
    if request.sparse or request.mode == "reverse" or not is_plain:
        raise UntypableError("this Jacobian is taken at run time")
    bounds: list[Operand] = [ZERO]
    for leaf in leaves:
        bounds.append(context.compute(operator.add, bounds[-1], apply(np.size, leaf)))
    is_large = context.compute(operator.gt, bounds[-1], Const(_MOST_INPUTS))
    apply(unsupported_if, is_large, Const(_TOO_LARGE))
    spans = [SliceOf((a, b, Const(None))) for a, b in zip(bounds, bounds[1:], strict=False)]
    shapes = [context.items(apply(np.shape, leaf)) for leaf in leaves]

    def function(copies: Value) -> tuple[Value, Value]:
        value, aux = primal(copies)
        if request.form == "jacobian" and not is_numeric(value):
            value = apply(np.asarray, value)
        if not nested.float_leaves(context, value):
            raise UntypableError("the value holds no float")
        return value, aux

    def seeds(_: Value) -> list[Operand]:
        identity, found = apply(np.eye, bounds[-1]), []
        for leaf, span, shape in zip(leaves, spans, shapes, strict=True):
            rows = apply(
                np.reshape, apply(operator.getitem, identity, span), Tuple((*shape, bounds[-1]))
            )
            found.append(context.compute(np.asarray, rows, Const(dtype_of(leaf.type))))
        return [*found, bounds[-1]]

    def blocks(columns: Operand) -> Value:
        outer, places = (
            context.items(apply(np.shape, columns))[:-1],
            iter(zip(spans, shapes, strict=True)),
        )

        def block(leaf: Operand) -> Value:
            span, shape = next(places)
            part = apply(operator.getitem, columns, Tuple((constant(...), span)))
            dtype = np.result_type(dtype_of(columns.type), dtype_of(leaf.type))
            return apply(np.array, apply(np.reshape, part, Tuple((*outer, *shape))), Const(dtype))

        found = nested.map_floats(context, variables, block)
        return found if request.several else context.items(found)[0]

    _, aux, tangents = nested.differentiate(context, "directions", variables, function, seeds)
    result = nested.map_floats(context, tangents, blocks)
    return Tuple((result, aux)) if request.has_aux else result
