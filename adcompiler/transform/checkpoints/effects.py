"""The side effects of a span, which decide whether it can be replayed."""

from __future__ import annotations

import operator
from collections.abc import Iterator

from adcompiler.analysis.aliases import Aliases
from adcompiler.ir import ops
from adcompiler.ir.nodes import Block, Op, producer
from adcompiler.ir.types import Opaque
from adcompiler_rules.numpy.ties import differentiable_to
from adcompiler_rules.primitives import require_matmul

# Typed code never reads back what it stores in an outside object, so a second run leaves it out.
_ONLY_ONCE = operator.setitem, setattr, object.__setattr__, require_matmul, differentiable_to

DRAWS = "draws random numbers"


def refusal(deed: str) -> tuple[str, str]:
    """The cause and the remedy."""
    return (
        f"this line {deed} in checkpointed code, which must be repeatable",
        "move it out of the checkpointed code, passing in any numbers that it gives",
    )


def is_first_run_only(op: Op) -> bool:
    return type(op) is ops.Call and op.effect and not op.results


def doubtful_calls(block: Block, aliases: Aliases, volatile: bool) -> Iterator[ops.Call]:
    """The calls of marked functions, and those with rules, that may give another result later."""
    for op in block.walk():
        if isinstance(op, ops.Foreign) and op.reads == "outside data":
            # It reads that data for itself, so a snapshot would not help.
            changes = volatile or any(map(aliases.is_written, op.args[op.visible :]))
            if changes or any(map(is_first_run_only, aliases.start)):
                yield op
        elif isinstance(op, ops.Foreign):
            if op.reads == "anything":
                yield op
        elif isinstance(op, ops.ConstantCall) and op.effect:
            yield op


def unrepeatable(block: Block) -> Iterator[tuple[Op, str]]:
    """Each operation that a second run would show or would get wrong, with what it does."""
    own_draws: set[Op | None] = set()
    for op in block.walk():
        if isinstance(op, ops.Draw):
            generators = [arg for arg in op.args if isinstance(arg.type, Opaque)]
            if own_draws.issuperset(map(producer, generators)) and op.positional != (None,):
                own_draws.add(op)  # The block seeds this generator itself.
            else:
                yield op, DRAWS
        elif type(op) is ops.Call and op.effect:
            if not any(op.function is known for known in _ONLY_ONCE):
                yield op, f"calls {getattr(op.function, '__name__', 'a function with effects')}"
