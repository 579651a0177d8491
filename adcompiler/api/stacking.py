"""The loop that ``vmap`` stands for: as Python that a ledger can follow, and as typed code."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np

from adcompiler import dynamic
from adcompiler.custom.opaque import operands_at
from adcompiler.dynamic.calls import call
from adcompiler.errors import UntypableError
from adcompiler.ir import ops
from adcompiler.ir.nodes import ONE, TRUE, ZERO, Operand, Var
from adcompiler.ir.templates import Template
from adcompiler.ir.types import Array, List, Numeric, is_differentiable, rank_of
from adcompiler.objects import structures
from adcompiler.objects.structures import Path
from adcompiler.runtime.boundary import leaves_of, map_layout
from adcompiler.specialize.core import control
from adcompiler.specialize.core.context import Context
from adcompiler.specialize.core.intrinsics import intrinsic
from adcompiler.specialize.core.values import Value
from adcompiler.specialize.datamodel.layouts import Layouts, value_of_layout
from adcompiler_rules.arrays import is_array

Axes = int | tuple[int | None, ...]
Name = int | str

_UNEQUAL = "the axes that vmap loops over differ in length"
_EMPTY = "vmap has nothing to stack, since its axis has length 0"


def _axes_by_name(in_axes: Axes, count: int, keywords: Iterable[str]) -> dict[Name, int]:
    axes = in_axes if isinstance(in_axes, tuple) else (in_axes,) * count
    if len(axes) != count:
        raise ValueError(f"in_axes has {len(axes)} entries, but the call has {count} arguments")
    found: dict[Name, int] = {k: axis for k, axis in enumerate(axes) if axis is not None}
    if not (found := found | dict.fromkeys(keywords, 0)):
        raise ValueError("vmap has no argument to loop over: give one an axis in in_axes")
    return found


def over_axes(f: Callable[..., Any], in_axes: Axes, /, *args: Any, **kwargs: Any) -> Any:
    given: dict[Name, Any] = {**dict(enumerate(args)), **kwargs}  # type: ignore[dict-item]
    axes = _axes_by_name(in_axes, len(args), kwargs)
    lengths = {x for name, axis in axes.items() for x in _lengths(given[name], name, axis)}
    if len(lengths) > 1:
        raise ValueError(f"{_UNEQUAL}: {sorted(lengths)}")
    if lengths == {0}:
        raise ValueError(_EMPTY)
    results = []
    for index in range(*lengths):
        step = given | {name: _sliced(given[name], axis, index) for name, axis in axes.items()}
        results.append(call(f, *map(step.get, range(len(args))), **{k: step[k] for k in kwargs}))
    return _stacked(results)


dynamic.allow_nesting(over_axes)


def _lengths(argument: object, name: Name, axis: int) -> list[int]:
    parts = [x for _, x in structures.walk(argument) if is_array(x) or structures.is_float_leaf(x)]
    if not parts or not all(-np.ndim(x) <= axis < np.ndim(x) for x in parts):
        raise ValueError(
            f"argument {name!r} has no axis {axis} for vmap to loop over: pass an array or a "
            "structure of arrays, or put None for it in in_axes"
        )
    return [x.shape[axis] for x in parts]


def _map_leaves(tree: object, leaf: Callable[[Path, Any], Any]) -> Any:
    twins: structures.Twins = {}

    def visit(path: Path, part: Any) -> Any:
        if not (structures.children(part) or isinstance(part, (tuple, list, dict))):
            return leaf(path, part)
        if not isinstance(part, tuple):
            twins[id(part)] = part, structures.empty_like(part)
        return structures.OPEN

    return structures.rebuild(tree, visit, twins, ())


def _sliced(argument: object, axis: int, index: int) -> Any:
    def row(_: Path, x: Any) -> Any:
        if not is_array(x):
            return x
        return call(operator.getitem, x, (*[slice(None)] * (axis % x.ndim), index))

    return _map_leaves(argument, row)


def _stacked(results: list[Any]) -> Any:
    first, *others = ({path: x is None for path, x in structures.walk(y)} for y in results)
    if any(other != first for other in others):
        raise ValueError("vmap cannot stack results that differ in structure")

    def stack(path: Path, x: Any) -> Any:
        rows = [structures.leaf_at(result, path) for result in results]
        return None if x is None else call(np.stack, rows)

    return _map_leaves(results[0], stack)


@intrinsic(over_axes)
def _typed(context: Context, f: Value, in_axes: Value, /, *args: Value, **kwargs: Value) -> Value:
    """A call that is wrong has no type, and so gets its error from the loop above."""
    builder = context.builder
    given: dict[Name, Value] = {**dict(enumerate(args)), **kwargs}  # type: ignore[dict-item]
    try:
        axes = _axes_by_name(context.static(in_axes), len(args), kwargs)
    except ValueError as error:
        raise UntypableError(str(error)) from None
    layouts = {name: _taken_apart(context, given[name]) for name in axes}
    count, *others = (x for k in axes for x in _typed_lengths(context, layouts[k], axes[k]))
    for other in others:
        context.check(context.compute(operator.eq, count, other), ValueError, _UNEQUAL)
    context.check(context.compute(operator.gt, count, ZERO), ValueError, _EMPTY)
    lists: Template = None

    def row(axis: int, index: Var, x: Operand | None) -> Operand | None:
        if x is None or not isinstance(x.type, Array):
            return x
        return builder.index(x, (*[ops.Slice()] * (axis % x.type.rank), index))

    def appended(x: Operand | None) -> Var | None:
        if x is None:
            return None
        if not isinstance(x.type, Numeric):
            raise UntypableError(f"vmap is to stack a {x.type}")
        builder.append(rows := Var(List((x.type,))), [x])
        return rows

    def iteration(index: Var) -> Operand:
        nonlocal lists
        rows = {k: map_layout(layouts[k], partial(row, axis, index)) for k, axis in axes.items()}
        step = given | {name: value_of_layout(context, x) for name, x in rows.items()}
        result = context.call(f, [step[k] for k in range(len(args))], {k: step[k] for k in kwargs})
        lists = map_layout(_taken_apart(context, result), appended)
        return TRUE

    # The lists are made before the loop, but only typing it shows what they hold.
    start = len(builder.block.ops)
    control.loop(context, [ZERO, count, ONE], iteration, {})
    for rows in (x for _, x in leaves_of(lists) if x is not None):
        rows.op = ops.NewList([], results=[rows], origin=builder.origin)
        builder.block.ops.insert(start, rows.op)

    def stack(rows: Any) -> Value | None:
        is_number = rows is not None and not rank_of(rows.type.columns[0])
        return rows and context.apply(np.array if is_number else np.stack, rows)

    return value_of_layout(context, map_layout(lists, stack))


def _taken_apart(context: Context, value: Value) -> Template:
    layouts = Layouts(context)
    return operands_at(layouts.of_argument(value, by_value=True), layouts.results)


def _typed_lengths(context: Context, layout: Template, axis: int) -> list[Operand]:
    operands = (x for _, x in leaves_of(layout) if x is not None)
    parts = [x for x in operands if isinstance(x.type, Array) or is_differentiable(x.type)]
    if not parts or not all(-rank_of(x.type) <= axis < rank_of(x.type) for x in parts):
        raise UntypableError(f"an argument of vmap has no axis {axis}")
    builder = context.builder
    return [builder.extent(builder.shape_of(x), axis % rank_of(x.type)) for x in parts]
