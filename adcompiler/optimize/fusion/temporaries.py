"""Array contraction, and hoisting of allocations out of loops.

After merging, a temporary may be used only as ``t[i, j]`` inside the one loop over ``i``. It then
loses that axis. One that loses every axis is a scalar, which ``forwarding.py`` puts in a register.
"""

from __future__ import annotations

from collections import defaultdict

from adcompiler.ir import ops
from adcompiler.ir.builder import Builder, array_type
from adcompiler.ir.nodes import Block, Op, Var, producer, variables
from adcompiler.ir.types import Array
from adcompiler.optimize.fusion.affine import Affine, index_of
from adcompiler.optimize.fusion.nodes import AxisLoop, Fill


def _users(block: Block) -> dict[Var, list[tuple[Op | None, Op | None]]]:
    """Each use of a variable: the operation of ``block`` that holds it, and the user itself."""
    users: dict[Var, list[tuple[Op | None, Op | None]]] = defaultdict(list)
    for var in variables(block.results):
        users[var].append((None, None))
    for outer in block.ops:
        for op in Block(ops=[outer]).walk():
            for var in variables(op.args):
                users[var].append((outer, op))
            for var in variables(x for nested in op.blocks for x in nested.results):
                users[var].append((outer, None))
    return users


def contract_temporaries(block: Block) -> None:
    """Move an array into the one loop that uses it, without the axis that the loop runs along."""
    users, rebuilt = _users(block), Block()
    for op in block.ops:
        if not (isinstance(op, ops.Allocate) and _sink(op, users[op.result], rebuilt)):
            rebuilt.ops.append(op)
    block.ops = rebuilt.ops
    for op in block.ops:
        for nested in op.blocks:
            contract_temporaries(nested)


def _sink(op: ops.Allocate, uses: list[tuple[Op | None, Op | None]], outside: Block) -> bool:
    loop, shape = uses[0][0] if uses else None, producer(op.args[0])
    elements = [user for outer, user in uses if outer is loop and isinstance(user, ops.Keyed)]
    if not (isinstance(loop, AxisLoop) and isinstance(shape, ops.MakeShape)):
        return False
    if len(elements) < len(uses) or any(isinstance(user, ops.View) for user in elements):
        return False
    columns = zip(*map(index_of, elements), strict=True)
    axes = [k for k, column in enumerate(columns) if set(column) == {Affine.atom(loop.index)}]
    if not axes:
        return False
    for user in elements:
        del user.args[1 + axes[0]]
        user.pattern = user.pattern[1:]
    op.args[0] = Builder(outside).make_shape([n for k, n in enumerate(shape.args) if k != axes[0]])
    op.result.type = Array(array_type(op.result).dtype, len(shape.args) - 1, True)
    loop.body.ops.insert(0, op)
    return True


def hoist_allocations(block: Block) -> None:
    """Let all iterations of a loop share the arrays that none of them hands on."""
    rebuilt: list[Op] = []
    for op in block.ops:
        for nested in op.blocks:
            hoist_allocations(nested)
        if isinstance(op, ops.Loop):
            users, inside = _users(op.body), set(op.body.definitions())
            for inner in list(op.body.ops):
                is_movable = isinstance(inner, ops.MakeShape) or (
                    isinstance(inner, ops.Allocate) and _is_confined(inner.result, users)
                )
                if is_movable and inside.isdisjoint(variables(inner.args)):
                    inside.remove(inner.result)
                    op.body.ops.remove(inner)
                    rebuilt.append(inner)
        rebuilt.append(op)
    block.ops = rebuilt


def _is_confined(array: Var, users: dict[Var, list[tuple[Op | None, Op | None]]]) -> bool:
    return all(
        _is_confined(user.result, users)
        if isinstance(user, ops.View)
        else isinstance(user, (ops.Keyed, ops.ShapeOf, ops.Call, Fill))
        for _, user in users[array]
    )
