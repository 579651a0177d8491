"""Questions about local functions: which calls each has, and what a call reaches."""

from __future__ import annotations

from collections.abc import Iterable

from adcompiler.errors import UntypableError
from adcompiler.ir import ops
from adcompiler.ir.nodes import Block, Function, Op, Operand, Var, clone_op, substituted

Calls = dict[ops.Define, list[ops.Invoke]]


def calls_in(operations: Iterable[Op]) -> Calls:
    """The calls of each function that is called. Nested blocks are not searched."""
    found: Calls = {}
    for op in operations:
        if isinstance(op, ops.Invoke):
            found.setdefault(op.callee, []).append(op)
    return found


def reached_from(op: Op) -> list[ops.Define]:
    """The functions that ``op`` may enter: by a call, from a nested block, or through others."""
    found: dict[ops.Define, None] = {}
    pending = [Block(ops=[op])]
    while pending:
        for callee in calls_in(pending.pop().walk()):
            if callee not in found:
                found[callee] = None
                pending.append(callee.body)
    return list(found)


def captured_by(op: Op) -> list[Var]:
    """The outer variables that the blocks of ``op`` use, or the functions that it calls."""
    used = [var for block in op.blocks for var in block.free_variables()]
    used += [op.callee.result] if isinstance(op, ops.Invoke) else []
    found = dict.fromkeys(used)
    for var in used:  # It grows, by the free variables of each function among them.
        if isinstance(var.op, ops.Define):
            new = [x for x in var.op.body.free_variables() if x not in found]
            found.update(dict.fromkeys(new))
            used += new
    return [var for var in found if not isinstance(var.op, ops.Define)]


def inline_calls(function: Function) -> None:
    """Replace each call by a copy of the function's body, except where that is recursive."""
    body = function.body
    for callee in [op for op in body.walk() if isinstance(op, ops.Define)]:
        if callee in reached_from(callee):
            continue
        replaced: dict[Var, Operand] = {}
        for block in list(body.all_blocks()):
            statements, block.ops = block.ops, []
            for op in statements:
                if isinstance(op, ops.Invoke) and op.callee is callee:
                    given = substituted(op.arguments, replaced)
                    mapping = dict(zip(callee.body.params, given, strict=True))
                    block.ops += [clone_op(inner, mapping) for inner in callee.body.ops]
                    results = substituted(callee.body.results, mapping)
                    replaced.update(zip(op.results, results, strict=True))
                elif op is not callee:
                    block.ops.append(op)
        body.substitute(replaced)


def require_no_functions(function: Function, reason: str) -> None:
    for op in function.body.walk():
        if isinstance(op, ops.Define):
            raise UntypableError(f"{op.name} is recursive, and {reason}", op.origin)
