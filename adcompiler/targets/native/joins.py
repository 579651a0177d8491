"""Keep Numba's type inference from making a kernel's own arrays read-only or strided.

Both are part of an array's type in Numba. A variable has one type, which also spreads back to
whatever is assigned to it. So after ``u = given if p else own``, with a read-only ``given``,
``own`` could no longer be written. Passing it through ``alias(own)`` stops the spread.
"""

from collections.abc import Collection

from adcompiler.ir import ops
from adcompiler.ir.nodes import Block, Op, Operand, Var, variables
from adcompiler.ir.types import Array
from adcompiler.targets.native.arrays import alias


class ReadOnly(Array):
    """An array that may be read-only. As a type of its own, it shares no name with the others."""


def separate_read_only(body: Block, unwritten: Collection[Var]) -> None:
    """Mark the arrays that may be read-only. One that joins them must first go through a call."""
    doubtful = _may_be_read_only(body, unwritten)

    def guarded(sources: list[Operand], joined: list[Var], calls: list[Op]) -> list[Operand]:
        start = len(sources) - len(joined)
        found = sources[:start]
        for source, join in zip(sources[start:], joined, strict=True):
            if (join in doubtful and source not in doubtful) or _loses_layout(source, join):
                calls.append(call := ops.Call([source], alias, may_alias=True))
                call.results, call.derivative = [source := Var(join.type, op=call)], True
                doubtful.update([source] if join in doubtful else [])
            found.append(source)
        return found

    for block in list(body.all_blocks()):
        statements, block.ops = block.ops, []
        for op in statements:
            if isinstance(op, ops.Loop):
                op.args = guarded(op.args, op.results, block.ops)
            for inner in op.blocks if isinstance(op, (ops.If, ops.Loop)) else ():
                inner.results = guarded(inner.results, op.results, inner.ops)
            block.ops.append(op)
    for var in variables(doubtful):
        if isinstance(array := var.type, Array):
            var.type = ReadOnly(array.dtype, array.rank, array.contiguous)


def _loses_layout(source: Operand, join: Var) -> bool:
    return isinstance(source, Var) and isinstance(source.type, Array) and source.type != join.type


def _may_be_read_only(body: Block, unwritten: Collection[Var]) -> set[Operand]:
    found: set[Operand] = {param for param in unwritten if isinstance(param.type, Array)}
    edges: list[tuple[Operand, Var]] = []
    for op in body.walk():
        edges += ops.flows(op)
        if isinstance(op, ops.Broadcast):
            found.add(op.result)
        elif isinstance(op, ops.View):
            edges.append((op.args[0], op.result))
    while more := {to for source, to in edges if source in found} - found:
        found |= more
    return found
