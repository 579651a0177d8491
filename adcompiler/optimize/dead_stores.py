"""Remove a derivative's stores to elements that nothing reads afterwards.

The adjoint of ``a[k] = v`` reads ``d_a[k]`` and then clears it, for the sake of whatever ``a[k]``
held before. An array that is filled once, by ``a[0] = ...; a[1] = ...`` or by a loop over its rows,
held nothing. Dead code elimination misses that, since it knows only whole arrays.

The adjoint of an update, such as ``a[k] = 2 * a[k]``, clears ``d_a[k]`` and at once adds to it.
Those two writes become one store, and none if it would put back what was there.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable

from adcompiler.analysis.aliases import Aliases
from adcompiler.ir import ops
from adcompiler.ir.functions import captured_by
from adcompiler.ir.nodes import Const, Function, Op, Operand, Var, is_constant, producer, variables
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


def merge_refills(function: Function, aliases: Aliases) -> bool:
    """``a[k] = 0; a[k] += x`` becomes ``a[k] = x``."""
    changed = False
    for block in function.body.all_blocks():
        cleared: dict[Hashable, ops.Store] = {}  # by memory, while nothing else has touched that
        dropped: set[Op] = set()
        for place, op in enumerate(block.ops):
            if op.blocks or op.has_effect or isinstance(op, ops.Invoke):
                cleared.clear()
            reached = (x for arg in variables(op.args) for x in aliases.memory.reachable(arg))
            touched = [cleared.pop(memory, None) for memory in reached] if cleared else []
            if isinstance(op, ops.Store) and op.derivative and is_constant(op.value, 0):
                cleared[aliases.memory.find(op.args[0])] = op
            elif isinstance(op, ops.Accumulate) and touched and _refills(op, touched[0], aliases):
                dropped.update(filter(None, touched[:1]))
                if _restores(op, aliases):
                    dropped.add(op)
                else:
                    block.ops[place] = ops.Store(
                        op.args, op.pattern, origin=op.origin, derivative=True
                    )
        block.ops = [op for op in block.ops if op not in dropped]
        changed |= bool(dropped)
    return changed


def _is_same_place(first: Op | None, second: ops.Write) -> bool:
    return isinstance(first, ops.Keyed) and (first.args[0], first.key) == (
        second.args[0],
        second.key,
    )


def _refills(op: ops.Accumulate, clearing: ops.Store | None, aliases: Aliases) -> bool:
    is_plain = op.derivative and not op.subtract and not ops.is_advanced(op.key)
    return (
        is_plain and _is_same_place(clearing, op) and not aliases.may_overlap(op.value, op.args[0])
    )


def _restores(op: ops.Accumulate, aliases: Aliases) -> bool:
    """Whether it adds the number that was read from there, with only the clearing in between."""
    read = producer(op.value)
    if not (isinstance(read, ops.Load) and _is_same_place(read, op)):
        return False
    if aliases.loops[read] != aliases.loops[op] or aliases.is_written_by_call(op.args[0]):
        return False
    span = range(aliases.start[read], aliases.start[op])
    return sum(aliases.start[write] in span for write in aliases.writes(op.args[0])) == 1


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
