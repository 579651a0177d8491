"""Checkpoint a Numba function that swaps its buffers, so that its derivative stays native.

After ``u, new = new, u`` in a loop, the tape holds references to the buffers' cotangents. A kernel
can keep such a tape for itself, but cannot hand it to another. So where the two sweeps are separate
functions, the second one runs the loop again, and the tape never leaves its kernel.
"""

from __future__ import annotations

from adcompiler.analysis.aliases import Aliases
from adcompiler.ir import ops
from adcompiler.ir.builder import Builder
from adcompiler.ir.checkpoints import has_marks, recomputed_if
from adcompiler.ir.jitted import any_jitted
from adcompiler.ir.nodes import Block, Function
from adcompiler.ir.types import Array
from adcompiler.transform.checkpoints import effects


def with_swaps_recomputed(function: Function) -> Function:
    loops = [x for x in function.body.walk() if isinstance(x, ops.Loop)]
    loops = [x for x in loops if any_jitted(x.body.walk())]
    carried = [var for loop in loops for var in loop.carried if isinstance(var.type, Array)]
    if not carried or has_marks(function) or not any(map(Aliases(function).is_written, carried)):
        return function
    marked = function.clone()
    body = marked.body
    places = [k for k, op in enumerate(body.ops) if any_jitted(Block(ops=[op]).walk())]
    span = slice(places[0], places[-1] + 1)
    if any(effects.unrepeatable(Block(ops=body.ops[span]))):
        return function
    builder = Builder(origin=body.ops[span.start].origin)
    with recomputed_if(builder, True):
        builder.block.ops += body.ops[span]
    body.ops[span] = builder.block.ops
    return marked
