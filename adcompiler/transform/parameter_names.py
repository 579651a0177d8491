"""Name the parameters of an outlined function as the helper's own lines do.

Inlining leaves an argument the name that it has in the caller. But an operation that came from
``a * body.x`` shows that its operands are ``a`` and ``x`` there.
"""

from __future__ import annotations

import ast

from adcompiler.ir import ops
from adcompiler.ir.names import Label
from adcompiler.ir.nodes import Block, Hint, Op, Var


def name_parameters(body: Block) -> None:
    unnamed = set(body.params)
    for op in body.walk():
        if unnamed.isdisjoint(op.args):
            continue
        for operand, node in zip(op.args, _operands_as_written(op), strict=False):
            name = getattr(node, "id", None) or getattr(node, "attr", None)
            if name and isinstance(operand, Var) and operand in unnamed:
                _rename_in_hints(body, operand.name, name)
                operand.name = Label(name)
                unnamed.remove(operand)


def _rename_in_hints(body: Block, old: str | None, new: str) -> None:
    """``sqrt_x`` follows ``x``."""
    for var in (x for op in body.walk() for x in op.results) if old else ():
        if isinstance(var.name, Hint):
            var.name = Hint(f"_{var.name}_".replace(f"_{old}_", f"_{new}_")[1:-1])


def _operands_as_written(op: Op) -> list[ast.expr]:
    if op.origin is None:
        return []
    at = op.origin.position
    try:
        node = ast.parse(at.text[at.column : at.end_column], mode="eval").body
    except SyntaxError:  # It is a statement, or goes on to another line.
        return []
    match node:
        case ast.Subscript() if isinstance(op, ops.Keyed):
            return [node.value]
        case ast.BinOp():
            written = [node.left, node.right]
        case ast.Compare():
            written = [node.left, *node.comparators]
        case ast.UnaryOp():
            written = [node.operand]
        case ast.Call():
            written = node.args
        case _:
            return []
    return written if len(written) == len(op.args) else []
