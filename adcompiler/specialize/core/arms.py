"""Leave out the arms of branches that have no type, for as long as no run has taken them.

Programs have arms that report, repair or give up, which are often the only code with no type. As a
last resort, such an arm becomes a guard that fails. If a run does take it, that is noted, and the
arm is never left out again.
"""

from __future__ import annotations

from collections.abc import Hashable
from functools import partial

from adcompiler.errors import UntypableError
from adcompiler.ir.nodes import Const, Operand
from adcompiler.specialize.core import control
from adcompiler.specialize.core.context import Context, PathEnds
from adcompiler.specialize.core.hints import UNUSUAL_ARMS
from adcompiler.specialize.core.speculation import is_irrevocable
from adcompiler.specialize.core.values import UNREACHED, Heap, Missing, Value, is_numeric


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
    """Whether something other than a number is returned, or takes the place of one."""
    return any(
        (is_numeric(old) or old == UNREACHED) and not is_numeric(new)
        for slot, old in before.items()
        if not isinstance(new := after.get(slot, old), Missing)
    )
