"""Leave out arms of branches, for as long as no run has taken them.

Programs have arms that report, repair or give up, and packages have many for other people's inputs.
Those are often the only code with no type, and most of the code that there is. As a last resort,
such an arm becomes a guard that fails. If a run does take it, that is noted, and the arm is never
left out again. There are three ways to choose the arms:

- Once dynamic code has run a branch, its *profile* says which arms are cold.
- A branch that goes both ways, in different calls of its function, may be decided by the inputs.
- With no profile, an arm is left out if it proves to have no type.
"""

from __future__ import annotations

from collections.abc import Hashable
from functools import partial

from adcompiler.errors import UntypableError
from adcompiler.ir import surface
from adcompiler.ir.nodes import NONE, Const, Operand
from adcompiler.ir.types import Opaque
from adcompiler.specialize.core import control
from adcompiler.specialize.core.context import Context, PathEnds
from adcompiler.specialize.core.hints import COLD_ARMS, SAMPLED_ARMS, UNUSUAL_ARMS
from adcompiler.specialize.core.observations import outcomes_of
from adcompiler.specialize.core.speculation import is_irrevocable
from adcompiler.specialize.core.values import (
    UNREACHED,
    Heap,
    Missing,
    Value,
    is_numeric,
    type_if_operand,
)


def profiled_branch(
    context: Context,
    node: surface.Node,
    condition: Operand,
    then: control.Arm,
    otherwise: control.Arm,
) -> Value:
    """The branch of an ``if``. A hot arm follows its guard, and so needs no join."""
    if COLD_ARMS in context.hints.last_resorts and not isinstance(condition, Const):
        site = context.guesses.site(COLD_ARMS)
        samples, outcomes = context.guesses.samples, [*outcomes_of(node)]
        if (
            len(outcomes) != 1
            and samples.is_exact(condition)
            and context.hints.allows(SAMPLED_ARMS)
        ):
            outcomes = samples.of(condition)
        if len(outcomes) == 1 and not context.guesses.seen_at(site):
            guard: list[control.Arm] = [
                lambda: None,
                partial(context.guesses.assume_unreached, site),
            ]
            control.branch(context, condition, *(guard if outcomes[0] else reversed(guard)))
            return (then if outcomes[0] else otherwise)() or NONE
    return branch(context, condition, then, otherwise)


def branch(
    context: Context,
    condition: Operand,
    then: control.Arm,
    otherwise: control.Arm,
    label: Hashable = None,
) -> Value:
    """A branch of the program's own. ``label`` tells apart several in one expression."""
    may_leave_out = context.leaves_python and not isinstance(condition, Const)
    if may_leave_out and context.hints.allows(UNUSUAL_ARMS):
        first = context.guesses.site((label, True))
        left_out: list[Hashable] = []
        then = partial(_unless_unusual, context, first, then, left_out)
        otherwise = partial(_unless_unusual, context, (first, False), otherwise, left_out)
    return control.branch(context, condition, then, otherwise)


def _unless_unusual(
    context: Context, site: Hashable, arm: control.Arm, left_out: list[Hashable]
) -> Value | None:
    if left_out or context.guesses.seen_at(site):  # One of the two arms must run.
        return arm()
    block, before, stored = context.builder.block, dict(context.heap), dict(context.stored)
    try:
        value = arm()
        # Output would forbid any later guard, and a number that stops being one has no type.
        if not (any(map(is_irrevocable, block.walk())) or _spoils(before, context.heap)):
            return value
    except PathEnds:
        if not any(map(is_irrevocable, block.walk())):  # Else it warns or logs, and then raises.
            raise
    except UntypableError:
        pass
    left_out.append(site)
    block.ops.clear()
    context.stored = stored
    context.guesses.assume_unreached(site)


def _spoils(before: Heap, after: Heap) -> bool:
    """Whether what is returned is no number or text, or something takes the place of a number."""
    return any(
        not is_numeric(new)
        and (is_numeric(old) or (old == UNREACHED and type_if_operand(new) != Opaque(str)))
        for slot, old in before.items()
        if not isinstance(new := after.get(slot, old), Missing)
    )
