"""Copy elision. The transforms copy wherever in doubt, and this keeps only the copies that matter.

``b = a.copy()`` becomes ``b = a`` in two cases. It can *borrow* ``a`` if ``b`` is only read, and
``a`` is not written meanwhile. It can *take* ``a`` if that is new memory which is dead afterwards.
"""

from __future__ import annotations

from collections.abc import Hashable

from adcompiler.analysis.aliases import Aliases, is_loose
from adcompiler.ir import ops
from adcompiler.ir.nodes import Block, Function, Operand, Var
from adcompiler.ir.types import accepts, is_unranked

_OLD_MEMORY = ops.View, ops.Bind, ops.Fetch


def elide_copies(function: Function, aliases: Aliases) -> bool:
    replaced: dict[Var, Operand] = {}
    # Memory whose facts an elision has outdated, until the next round of analysis.
    lent: set[Hashable] = set()
    merged: set[Hashable] = set()
    for block in function.body.all_blocks():
        own = set(block.definitions())
        for op in block.ops:
            if not isinstance(op, ops.Copy) or not isinstance(source := op.args[0], Var):
                continue
            old, new = aliases.memory.find(source), aliases.memory.find(op.result)
            if not accepts(op.result.type, source.type) or {old, new} & merged or new in lent:
                continue
            if _can_borrow(op, source, aliases):
                lent.add(old)
                merged.add(new)
            elif old not in lent and _can_take(op, source, own, aliases):
                merged |= {old, new}
                if source.name is None or not op.result.is_temporary:
                    source.name = op.result.name
            else:
                continue
            replaced[op.result] = source
    if replaced:
        _drop(function.body, replaced)
    return bool(replaced)


def _can_borrow(copy: ops.Copy, source: Var, aliases: Aliases) -> bool:
    """Whether the copy is only read, and only while the source stays as it is."""
    result = copy.result
    if aliases.is_written(result) or aliases.is_outgoing(result) or aliases.is_volatile(source):
        return False
    if aliases.is_joined(result) and aliases.is_written(source) and is_loose(source.op):
        return False  # Once it left its block, activity analysis could not tell it from a copy.
    if not aliases.may_be_overwritten(source, copy):
        return True
    sharers = aliases.sharers(result)
    if any(map(aliases.is_joined, sharers)):
        return False
    # The last reader may itself write the source: a write copes with overlap.
    last = max(map(aliases.live_until, sharers)) - 1
    return not aliases.is_written_between(source, aliases.start[copy], last)


def _can_take(copy: ops.Copy, source: Var, own: set[Var], aliases: Aliases) -> bool:
    """Whether the source is new memory that nothing uses afterwards."""
    made = source
    while isinstance(made.op, ops.SumTo) and isinstance(summed := made.op.args[0], Var):
        made = summed  # A sum is new memory, or is its operand.
    if made is not source and aliases.is_written(copy.result):
        return False
    is_new = made.op is not None and not isinstance(made.op, _OLD_MEMORY)
    if not is_new or is_loose(made.op) or made not in own or aliases.is_outgoing(source):
        return False
    if is_unranked(source.type) and aliases.is_written(copy.result):
        return False  # The source may be a scalar, which cannot be written.
    return all(
        not aliases.is_joined(var) and aliases.live_until(var) <= aliases.start[copy]
        for var in aliases.sharers(source)
    )


def _drop(body: Block, replaced: dict[Var, Operand]) -> None:
    body.substitute(replaced)
    for block in body.all_blocks():
        block.ops = [op for op in block.ops if not (op.results and op.results[0] in replaced)]
