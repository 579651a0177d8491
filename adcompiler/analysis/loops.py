"""Recognise a ``while`` statement in a ``Loop``, whose own test comes at the end of its body.

Loop(0, None, 1, x0)
  block(i, x1):
    c = Map<lt>(x1, 10)         # the header
    x2 = If(c) {...} {x1}       # the statement's body, and an arm that does nothing
    give c, x2
"""

from __future__ import annotations

from adcompiler.ir import ops
from adcompiler.ir.nodes import NONE, ONE, ZERO, Operand, producer


def while_branch(loop: ops.Loop) -> ops.If | None:
    """The branch whose first arm runs in every step but the last, if the loop has that form."""
    if loop.bounds != [ZERO, NONE, ONE]:
        return None
    branch = next((op for op in reversed(loop.body.ops) if op.blocks), None)
    if not isinstance(branch, ops.If) or branch.blocks[1].ops:
        return None
    return branch if _tested(branch.args[0]) is _tested(loop.proceed) else None


def _tested(condition: Operand) -> Operand:
    made = producer(condition)
    return made.args[0] if isinstance(made, ops.Map) and made.function is bool else condition
