"""The side effects of a span, which decide whether it can be replayed."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from random import Random

from adcompiler.analysis.aliases import Aliases
from adcompiler.errors import UntypableError
from adcompiler.ir import ops
from adcompiler.ir.nodes import Block, Op, Var, producer, variables
from adcompiler.ir.types import Opaque
from adcompiler_rules.numpy.random import GENERATORS
from adcompiler_rules.numpy.ties import differentiable_to
from adcompiler_rules.primitives import require_matmul

# Typed code never reads back what it stores in an outside object, so a second run leaves it out.
_ONLY_ONCE = operator.setitem, setattr, object.__setattr__, require_matmul, differentiable_to
_GENERATORS = [*map(Opaque, GENERATORS)]


def refusal(deed: str) -> tuple[str, str]:
    """The cause and the remedy."""
    return (
        f"this line {deed} in checkpointed code, which must be repeatable",
        "move it out of the checkpointed code",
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


def outside_generators(block: Block) -> list[Var]:
    """The generators that the block is given and draws from, which a second run must rewind."""
    given, found = set(block.free_variables()), dict[Var, None]()
    for op in block.walk():
        if isinstance(op, ops.Private) or any(x.type == Opaque(Random) for x in op.args):
            raise UntypableError("it changes an object of Python's that cannot be rewound")
        if isinstance(op, ops.Draw):
            if op.positional == (None,):
                raise UntypableError("it makes a random generator that has no seed")
            for rng in (x for x in variables(op.args) if x.type in _GENERATORS):
                if rng in given:
                    found[rng] = None
                elif not isinstance(producer(rng), ops.Draw):
                    raise UntypableError("it draws from a generator that it picks at run time")
    return [*found]


def unrepeatable(block: Block) -> Iterator[tuple[Op, str]]:
    """Each operation that a second run would show or would get wrong, with what it does."""
    for op in block.walk():
        if type(op) is ops.Call and op.effect:
            if not any(op.function is known for known in _ONLY_ONCE):
                yield op, f"calls {getattr(op.function, '__name__', 'a function with effects')}"
