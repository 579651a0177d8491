"""Derivatives taken inside typed code. Each becomes a ``Differentiate`` operation."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from adcompiler.errors import UntypableError
from adcompiler.ir import ops
from adcompiler.ir.nodes import NONE, Block, Const, Operand, Var
from adcompiler.ir.types import Array, Type, dtype_of, has_kind, is_differentiable, rank_of
from adcompiler.specialize.core import control
from adcompiler.specialize.core.binding import positional_names
from adcompiler.specialize.core.context import Context
from adcompiler.specialize.core.narrowing import as_number
from adcompiler.specialize.core.requests import GradientOf
from adcompiler.specialize.core.values import (
    Bound,
    Closure,
    Record,
    Tuple,
    Value,
    describe,
    is_numeric,
    is_record,
    is_rows,
    operands_in,
)
from adcompiler.specialize.datamodel.attributes import is_instance, require_genuine

Leaf = Callable[[Operand], Value]


def _children(context: Context, tree: Value) -> dict[object, Value] | None:
    if isinstance(tree, Tuple) or is_record(tree, list) or is_rows(tree):
        return dict(enumerate(context.items(tree)))
    if isinstance(tree, Record) and (tree.kind is dict or is_instance(tree)):
        require_genuine(tree)
        return context.entries(tree)
    return None


def map_floats(
    context: Context, tree: Value, leaf: Leaf, keep: bool = False, depth: int = 0
) -> Value:
    """A copy of the structure with ``leaf`` of each float; other leaves are None unless kept."""
    if is_numeric(tree) and is_differentiable(tree.type):
        return leaf(tree)
    if (children := _children(context, tree)) is None:
        if not (is_numeric(tree) or isinstance(tree, (Const, Closure))):
            raise UntypableError(f"a {describe(tree)} is part of a differentiated value")
        return tree if keep else NONE
    if depth > 16:
        raise UntypableError("a differentiated value refers to itself")
    parts = {key: map_floats(context, x, leaf, keep, depth + 1) for key, x in children.items()}
    if isinstance(tree, Tuple):
        return replace(tree, parts=tuple(parts.values()))
    if isinstance(tree, Record) and tree.kind is not list:
        copy = context.new_record(tree.kind, parts)
    else:
        copy = context.flat_list(parts.values())
    copy.frozen = keep  # A write to the copy would not reach the original.
    return copy


def float_leaves(context: Context, tree: Value) -> list[Operand]:
    found: list[Operand] = []
    seen: dict[object, Record] = {}
    pending = [tree]
    while pending:
        if isinstance(part := pending.pop(), Record):
            # An object from outside has a record for each path, and a cycle has no end of those.
            if (key := part if part.source is None else id(part.source.example)) in seen:
                raise UntypableError("a differentiated value holds one object twice")
            seen[key] = part
        if is_numeric(part) and is_differentiable(part.type):
            found.append(part)
        pending += reversed((_children(context, part) or {}).values())
    outside = [record.source for record in seen.values() if record.source is not None]
    context.inputs.require_distinct(outside, outside)
    return found


def matching_leaves(context: Context, tree: Value, twin: Value) -> list[Operand]:
    """The parts of ``twin`` at the floats of ``tree``, with zeros where it has None."""
    if is_numeric(tree) and is_differentiable(tree.type):
        if twin == NONE:
            return [context.compute(np.zeros_like, tree) if rank_of(tree.type) else Const(0.0)]
        if not is_numeric(twin) or rank_of(twin.type) != rank_of(tree.type):
            raise UntypableError("a tangent does not have the structure of its value")
        return [twin]
    children = _children(context, tree) or {}
    others = dict.fromkeys(children, NONE) if twin == NONE else _children(context, twin) or {}
    if not children.keys() <= others.keys():
        raise UntypableError("a tangent does not have the structure of its value")
    return [x for key in children for x in matching_leaves(context, children[key], others[key])]


def derivative_type(type_: Type) -> Type:
    """The type of the tangent or gradient that ``Differentiate`` gives for a value."""
    return replace(type_, contiguous=False) if isinstance(type_, Array) else type_


def differentiate(
    context: Context,
    mode: Literal["forward", "reverse", "directions"],
    variables: Value,
    function: Callable[[Value], tuple[Value, Value]],
    seeds: Callable[[Value], list[Operand]],
) -> tuple[Value, Value, Value]:
    """Differentiate ``function``, which maps ``variables`` to an output and a constant extra.

    ``seeds`` is given the output, and makes the tangents of the variables or the output's
    cotangents. Returns the output, the extra, and the output's tangent or the variables' gradient.
    """
    values = float_leaves(context, variables)
    block = Block([Var(x.type, x.name if isinstance(x, Var) else None) for x in values])
    params = iter(block.params)
    outputs: list[Operand] = []

    def body() -> Value:
        output, extra = function(map_floats(context, variables, lambda _: next(params), keep=True))
        outputs.extend(float_leaves(context, output))
        return Tuple((output, extra))

    inner, heap = control.run_in(context, block, context.heap, body)
    if heap is None:
        raise UntypableError("a differentiated function always raises")
    op = ops.Differentiate(values, mode, len(outputs), blocks=[block])

    # Whatever the body defined and left reachable must come out as a result.
    block.results = list(outputs)
    op.results = [Var(x.type, None, op) for x in outputs]
    inside = set(block.definitions())  # The heap may keep dead records of deeper scopes.
    exported: dict[Var, Var] = {
        x: y for x, y in zip(outputs, op.results, strict=True) if isinstance(x, Var) and x in inside
    }
    for var in dict.fromkeys(x for value in (inner, *heap.values()) for x in operands_in(value)):
        if var in inside and var not in exported:
            block.results.append(var)
            op.results.append(exported.setdefault(var, Var(var.type, var.name, op)))
    context.heap = {slot: control.renamed(value, exported) for slot, value in heap.items()}
    output, extra = context.items(control.renamed(inner, exported))

    op.args = [*values, *seeds(output)]
    types = [derivative_type(x.type) for x in (values if mode == "reverse" else outputs)]
    if mode == "directions":
        types = [Array(dtype_of(x), rank_of(x) + 1) for x in types]
    derivatives = [Var(type_, None, op) for type_ in types]
    results = [*op.results, *derivatives]
    context.builder.emit(op)
    op.results, remaining = results, iter(derivatives)
    model = variables if mode == "reverse" else output
    return output, extra, map_floats(context, model, lambda _: next(remaining))


def split_aux(context: Context, result: Value, has_aux: bool) -> tuple[Value, Value]:
    parts = context.items(result) if has_aux else (result, NONE)
    if len(parts) != 2:
        raise UntypableError("with has_aux the function must return a pair")
    return parts[0], parts[1]


def differentiated_call(
    context: Context, callee: GradientOf, args: Sequence[Value], kwargs: Mapping[str, Value]
) -> tuple[Tuple, Callable[[Value], tuple[Value, Value]]]:
    """The arguments to differentiate, and the primal's value and aux as a function of those."""
    (primal,), request = callee.parts, callee.tag
    places = request.locate(parameter_names(primal), len(args), kwargs)
    if places is None:
        raise UntypableError("a differentiated argument is not passed")
    given: dict[int | str, Value] = {**dict(enumerate(args)), **kwargs}  # type: ignore[dict-item]
    variables = Tuple(tuple(given[place] for place in places))
    if len(set(places)) < len(places) or not all(float_leaves(context, x) for x in variables.parts):
        raise UntypableError("a differentiated argument holds no float")
    if request.form == "hessian":
        primal = GradientOf((primal,), request.first_order())

    def function(copies: Value) -> tuple[Value, Value]:
        new = given | dict(zip(places, context.items(copies), strict=True))
        result = context.call(
            primal, [new[k] for k in range(len(args))], {k: new[k] for k in kwargs}
        )
        return split_aux(context, result, request.has_aux)

    return variables, function


def gradient(
    context: Context, callee: GradientOf, args: Sequence[Value], kwargs: Mapping[str, Value]
) -> Value:
    variables, primal = differentiated_call(context, callee, args, kwargs)

    def function(copies: Value) -> tuple[Value, Value]:
        value, aux = primal(copies)
        return as_number(context, value), aux

    def seed(value: Value) -> list[Operand]:
        if not (is_numeric(value) and rank_of(value.type) == 0 and has_kind(value.type, "f")):
            raise UntypableError("the value is not a real scalar")
        return [Const(1.0)]

    value, aux, gradients = differentiate(context, "reverse", variables, function, seed)
    result: Value = callee.tag.arrange(value, aux, context.items(gradients), Tuple)
    return result


def parameter_names(function: Value) -> tuple[str, ...]:
    if isinstance(function, Closure):
        return positional_names(function.tag.code)
    if isinstance(function, (Bound, GradientOf)):
        return parameter_names(function.parts[0])[isinstance(function, Bound) :]
    return ()


def jvp(context: Context, function: Value, args: Value, tangents: Value, has_aux: bool) -> Value:
    given, directions = list(context.items(args)), context.items(tangents)
    if len(given) != len(directions):
        raise UntypableError("there must be one tangent for each argument")
    places = [place for place, tangent in enumerate(directions) if tangent != NONE]
    variables = Tuple(tuple(given[place] for place in places))
    float_leaves(context, variables)  # It declines a cycle.
    seeds = matching_leaves(context, variables, Tuple(tuple(directions[k] for k in places)))

    def body(copies: Value) -> tuple[Value, Value]:
        new = dict(enumerate(given)) | dict(zip(places, context.items(copies), strict=True))
        return split_aux(context, context.call(function, list(new.values()), {}), has_aux)

    value, aux, tangent = differentiate(context, "forward", variables, body, lambda _: seeds)
    return Tuple((value, tangent, aux) if has_aux else (value, tangent))
