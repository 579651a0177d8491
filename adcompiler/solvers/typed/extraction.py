"""Type a solver's callback as a function of its own, which has no effects.

What does not depend on the point is *hoisted*, and computed once before the solve. The callback may
use the caller's state as scratch space, as one does to bootstrap a curve:

    def error(x):
        curve.logs[-1] = x
        return bond.value(curve) - 1.0

    curve.logs[-1] = brentq(error, -3.0, 0.5)

The function then writes to a copy. That is the same program if each evaluation stores before it
reads, and the caller never reads what the last one stored. Both are checked.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from adcompiler.analysis.aliases import Aliases
from adcompiler.errors import UntypableError
from adcompiler.ir import ops
from adcompiler.ir.builder import Builder
from adcompiler.ir.nodes import FALSE, Block, Function, Op, Operand, Var, static_fields, variables
from adcompiler.ir.templates import HOLE
from adcompiler.ir.types import FLOAT, Array, List, Scalar, Type, is_reference
from adcompiler.specialize.core import control
from adcompiler.specialize.core.context import Context
from adcompiler.specialize.core.values import UNBOUND, Tuple, Value, is_numeric, now
from adcompiler.specialize.numpy.arrays import as_array

_MOVABLE: tuple[type, ...] = ops.Map, ops.Load, ops.View, ops.Gather, ops.GetRow, ops.Length
_MOVABLE += ops.ShapeOf, ops.Extent, ops.MakeShape, ops.Residual, ops.If, ops.Raise
_MOVABLE += ops.Reduce, ops.Contract, ops.Concatenate, ops.Assemble
_KEEPS_STATE = "the callback of this solver stores something that is read again"


class Extracted(NamedTuple):
    function: Function  # Of the point and the leaves.
    leaves: list[Operand]
    original: Block  # Of the point alone, and in the caller's terms.
    writes: bool  # Whether it stores anything in the caller's state.


def extracted(context: Context, point: Sequence[Type], call: Callable[..., Value]) -> Extracted:
    heap = context.heap
    block = _typed(context, [Var(type_) for type_ in point], call)
    free = block.free_variables()
    if any(isinstance(var.op, ops.Define) for var in free):
        raise UntypableError("the callback of this solver is part of a recursion")
    aliases = Aliases(Function("callback", replace(block, params=[*block.params, *free])))
    _hoist(context.builder.block, block, aliases)
    free = block.free_variables()
    stores = [op for var in free for op in _scratch_stores(block, var, aliases)]
    start, leaves, mapping = Builder(), list[Operand](), dict[Var, Operand]()
    for var in free:
        leaves.append(_as_leaf(context, var))
        start.block.params.append(param := Var(leaves[-1].type, var.name))
        mapping[var] = _own(start, param, var.type, aliases.is_written(var))
    body, writes = block.clone(mapping), bool(stores) or context.heap is not heap
    body.params, body.ops = body.params + start.block.params, start.block.ops + body.ops
    return Extracted(Function("callback", body), leaves, block, writes)


def keep_in_view(context: Context, callback: Extracted, solution: Operand) -> None:
    """Put the callback after the solve, in an arm that never runs.

    The checks of the whole function then cover its lines too, before the optimizer drops them.
    """
    builder, block = context.builder, callback.original
    with builder.inside(Block()) as arm:
        point = ops.ConstantCall([solution], _some_point, returns=(HOLE,) * len(block.params))
        given = builder.emit(point, *(x.type for x in block.params))
    block.substitute(dict(zip(block.params, given, strict=True)))
    arm.ops += block.ops
    builder.branch(FALSE, arm, Block())
    if callback.writes and _require_stores_overwritten not in context.final_checks:
        context.final_checks.append(_require_stores_overwritten)


def _some_point(solution: Any) -> Any:
    """It stands for where the solver evaluates its callback, and is never called."""


def _typed(context: Context, point: list[Var], call: Callable[..., Value]) -> Block:
    """Each number that it stores in an attribute or a variable is unknown before it and after."""
    unknowns: list[Var] = []
    stored, began = len(context.stored), now()
    while True:
        block, before = Block(point), context.heap
        result, after = control.run_in(context, block, before, lambda: call(*point))
        if after is None or not is_numeric(result) or len(context.stored) > stored:
            raise UntypableError("the callback of this solver is differentiated at run time")
        older = [slot for slot in after if slot[0].born < began]
        merged = {x: _merged(before.get(x, UNBOUND), after[x], unknowns) for x in older}
        if all(merged[slot] == before.get(slot) for slot in older):
            break
        context.heap = before | merged
    if unknowns:
        context.final_checks.append(partial(_require_unread, set(unknowns)))
    block.results = [result]
    _require_unread_in(block, set(unknowns))
    return block


def _merged(old: Value, new: Value, unknowns: list[Var]) -> Value:
    if old == new or old in unknowns:
        return old
    if isinstance(old, Tuple) and isinstance(new, Tuple) and len(old.parts) == len(new.parts):
        parts = (_merged(*pair, unknowns) for pair in zip(old.parts, new.parts, strict=True))
        return replace(old, parts=tuple(parts))
    if not (is_numeric(new) and isinstance(new.type, Scalar)):
        raise UntypableError("the callback of this solver changes the caller's objects")
    unknowns.append(Var(new.type))
    return unknowns[-1]


def _require_unread(unknowns: set[Var], context: Context) -> None:
    _require_unread_in(context.builder.block, unknowns)


def _require_unread_in(block: Block, unknowns: set[Var]) -> None:
    if not unknowns.isdisjoint(block.uses()):
        raise UntypableError(_KEEPS_STATE)


def _hoist(outer: Block, block: Block, aliases: Aliases) -> None:
    local, statements, block.ops = set(block.params), block.ops, []
    for op in statements:
        whole = Block(ops=[op])
        touched = [*whole.free_variables(), *op.results]
        is_fixed = local.isdisjoint(touched) and not any(map(aliases.is_written, touched))
        if is_fixed and all(map(_is_movable, whole.walk())):
            outer.ops.append(op)
        else:
            block.ops.append(op)
            local.update(op.results)


def _is_movable(op: Op) -> bool:
    function = getattr(op, "function", None)
    makes_error = isinstance(function, type) and issubclass(function, BaseException)
    return makes_error or isinstance(op, _MOVABLE)


def _scratch_stores(block: Block, memory: Var, aliases: Aliases) -> list[Op]:
    """Those into it, which must come before all else that touches it, and be at fixed places."""
    if not (is_reference(memory.type) and aliases.holds_written(memory)):
        return []
    users = [op for op in block.walk() if any(aliases.may_overlap(x, memory) for x in op.args)]
    stores, free = [op for op in users if op.writes], block.free_variables()
    for op in stores:
        is_plain = isinstance(op, (ops.SetRow, ops.Store)) and op.args[0] is memory
        is_fixed = all(x in free and isinstance(x.type, Scalar) for x in variables(op.args[1:-1]))
        if not (is_plain and is_fixed and op in block.ops and op in users[: len(stores)]):
            raise UntypableError(_KEEPS_STATE)
    if not stores or any(memory in op.args[1:] for op in stores):
        raise UntypableError(_KEEPS_STATE)
    return stores


def _require_stores_overwritten(context: Context) -> None:
    """The caller's next use of the memory that a callback wrote must be a store to that place."""
    body = context.builder.block
    aliases = Aliases(Function("caller", replace(body, params=body.free_variables())))
    for block in body.all_blocks():
        for place, op in enumerate(block.ops):
            arm = op.blocks[0] if isinstance(op, ops.If) else Block()
            if arm.ops and getattr(arm.ops[0], "function", None) is _some_point:
                free = arm.free_variables()
                for store in [x for x in arm.ops if x.writes and x.args[0] in free]:
                    names = sum(aliases.may_overlap(x, store.args[0]) for x in free)
                    if names > 1 or not _is_overwritten(store, block.ops[place + 1 :], aliases):
                        raise UntypableError(_KEEPS_STATE, store.origin)


def _is_overwritten(store: Op, later: list[Op], aliases: Aliases) -> bool:
    for op in later:
        is_alike = type(op) is type(store) and static_fields(op) == static_fields(store)
        if is_alike and op.args[:-1] == store.args[:-1]:
            return not aliases.may_overlap(op.args[-1], op.args[0])
        whole = Block(ops=[op])
        if any(aliases.may_overlap(x, store.args[0]) for x in whole.uses()):
            return False
        if any(isinstance(x, ops.Invoke) for x in whole.walk()):
            return False
    return False


def _numbers_in(type_: Type) -> Scalar | None:
    """The type of the items, if it is a list of doubles."""
    if isinstance(type_, List) and type_.is_plain and isinstance(item := type_.columns[0], Scalar):
        if len(type_.columns) == 1 and all(x.dtype == FLOAT.dtype for x in item.members):
            return item
    return None


def _as_leaf(context: Context, var: Var) -> Operand:
    """A list of doubles goes in as an array, which can have a derivative."""
    return as_array(context, var, FLOAT.dtype) if _numbers_in(var.type) else var


def _own(builder: Builder, leaf: Var, type_: Type, is_written: bool) -> Operand:
    """What the callback uses in place of the caller's value."""
    if (item := _numbers_in(type_)) is None:
        return builder.copy(leaf) if is_written and isinstance(type_, Array) else leaf
    rows = builder.value(ops.NewList([]), type_)
    with builder.for_each(builder.extent(builder.shape_of(leaf), 0)) as index:
        number = builder.index(leaf, (index,))
        builder.append(rows, [builder.map(float, number) if item == FLOAT else number])
    return rows
