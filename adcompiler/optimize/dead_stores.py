"""Remove a derivative's stores to elements that nothing reads afterwards.

The adjoint of ``a[k] = v`` reads ``d_a[k]`` and then clears it, for the sake of whatever ``a[k]``
held before. An array that is filled once, by ``a[0] = ...; a[1] = ...`` or by a loop over its rows,
held nothing. Dead code elimination misses that, since it knows only whole arrays.
"""

from __future__ import annotations

from collections import defaultdict

from adcompiler.analysis.aliases import Aliases
from adcompiler.ir import ops
from adcompiler.ir.functions import captured_by
from adcompiler.ir.nodes import Const, Function, Op, Operand, Var, variables
from adcompiler.ir.types import INT


def remove_dead_stores(function: Function, aliases: Aliases) -> bool:
    stores = [op for op in aliases.start if isinstance(op, ops.Store) and op.derivative]
    # A function reads the outer arrays that it uses later than its position says.
    captured = {aliases.memory.find(x) for callee in aliases.calls for x in captured_by(callee)}
    stores = [op for op in stores if aliases.memory.find(op.args[0]) not in captured]
    if not stores:
        return False
    users: dict[Var, list[Op]] = defaultdict(list)
    for op in aliases.start:
        for arg in variables(op.args):
            users[arg].append(op)
    dead = {op for op in stores if _is_dead(op, aliases, users)}
    for block in function.body.all_blocks():
        block.ops = [op for op in block.ops if op not in dead]
    return bool(dead)


def _row(op: Op, array: Var) -> Operand | None:
    """The first index, if ``op`` touches only that row of ``array``."""
    if isinstance(op, ops.Keyed) and op.pattern[:1] == ("index",) and array not in op.args[1:]:
        return op.args[1] if op.args[1].type == INT else None
    return None


def _is_dead(store: ops.Store, aliases: Aliases, users: dict[Var, list[Op]]) -> bool:
    array, place = store.args[0], aliases.start[store]
    if not isinstance(array, Var) or array.op is None or aliases.sharers(array)[0] is not array:
        return False
    escapes = aliases.is_incoming(array) or aliases.is_outgoing(array)
    if escapes or any(map(aliases.is_joined, aliases.sharers(array))):
        return False
    row, repeats = _row(store, array), aliases.loops[store][len(aliases.loops[array.op]) :]
    if repeats and not (len(repeats) == 1 and _counts_rows(repeats[0], row)):
        return False
    for user in users[array]:
        if user is store or isinstance(user, ops.ShapeOf) or _are_apart(row, _row(user, array)):
            continue
        # In a loop, each step must keep to its own row, and earlier views must be finished with.
        is_inside = not repeats or repeats[0] in aliases.loops[user]
        if repeats and is_inside and _row(user, array) is not row:
            return False
        if _last_read(user, aliases, users) > (place if is_inside else aliases.start[repeats[0]]):
            return False
    return True


def _last_read(op: Op, aliases: Aliases, users: dict[Var, list[Op]]) -> int:
    """The position of ``op``, or of the last use of a view that it makes, or of a view of that."""
    views = [x for x in op.results if aliases.may_overlap(x, op.args[0])]
    nested = [_last_read(user, aliases, users) for view in views for user in users[view]]
    return max([aliases.start[op], *map(aliases.live_until, views), *nested])


def _counts_rows(loop: Op, row: Operand | None) -> bool:
    if not (isinstance(loop, ops.Loop) and row is loop.index):
        return False
    start, _, step = loop.bounds
    return isinstance(start, Const) and isinstance(step, Const) and start.value >= 0 < step.value


def _are_apart(first: Operand | None, second: Operand | None) -> bool:
    if not (isinstance(first, Const) and isinstance(second, Const)):
        return False
    return bool(first.value != second.value and (first.value < 0) == (second.value < 0))
