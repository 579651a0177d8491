"""Which arrays are sure not to overlap, in a function that is being printed.

The compiler's alias analysis no longer applies here, since calls of other generated functions hide
what those do. But an array that is *private*, being made here and handed to nothing that could keep
it, overlaps only its own views.
"""

from __future__ import annotations

from adcompiler.ir import ops
from adcompiler.ir.nodes import Function, Op, Operand, producer
from adcompiler.ir.retry import Retry
from adcompiler.ir.types import Array
from adcompiler_rules.primitives import has_nan, instance

_VIEWS = ops.View, ops.Bind, ops.SumTo
_MAKERS = ops.Map, ops.Allocate, ops.Copy, ops.Gather, ops.Reduce, ops.Contract, ops.Assemble


def private_arrays(function: Function) -> set[Operand]:
    """What is packed, or given by a retry, is on its way out and no longer written."""
    body = function.body
    made: set[Operand] = {x for op in body.walk() if isinstance(op, _MAKERS) for x in op.results}
    kept = [x for op in body.walk() if _may_keep(op) for x in op.args]
    holders = (op for op in body.walk() if not isinstance(op, Retry))
    kept += [x for op in holders for block in op.blocks for x in block.results]
    return {x for x in made if isinstance(x.type, Array)} - set(map(_base, kept))


def may_overlap(first: Operand, second: Operand, private: set[Operand]) -> bool:
    bases = {_base(first), _base(second)}
    return len(bases) == 1 or private.isdisjoint(bases)


def _may_keep(op: Op) -> bool:
    only_reads = isinstance(op, (*_MAKERS, *_VIEWS, ops.Keyed, ops.ShapeOf, ops.Pack))
    return not (only_reads or getattr(op, "function", None) in (has_nan, instance))


def _base(array: Operand) -> Operand:
    while isinstance(view := producer(array), _VIEWS):
        array = view.args[0]
    return array
