"""Leave out arms of branches, for as long as no run has taken them.

Programs have arms that report, repair or give up, and packages have many for other people's inputs.
Those are often the only code with no type, and most of the code that there is. As a last resort,
such an arm becomes a guard that fails. If a run does take it, that is noted, and the arm is never
left out again. There are three ways to choose the arms:

- Once dynamic code has run a branch, its *profile* says which arms are cold.
- If the arms leave values that have no join, the one that runs is guessed, by samples or a probe.
- With no profile, an arm is left out if it proves to have no type.
"""

from __future__ import annotations

from collections.abc import Hashable
from contextlib import nullcontext
from dataclasses import replace
from functools import partial

from adcompiler.errors import UntypableError
from adcompiler.ir import surface
from adcompiler.ir.nodes import NONE, Const, Operand
from adcompiler.ir.types import Opaque
from adcompiler.specialize.core import control
from adcompiler.specialize.core.context import Context, PathEnds
from adcompiler.specialize.core.hints import COLD_ARMS, UNUSUAL_ARMS, OneArm
from adcompiler.specialize.core.observations import outcomes_of
from adcompiler.specialize.core.speculation import is_irrevocable
from adcompiler.specialize.core.values import (
    UNBOUND,
    UNREACHED,
    Heap,
    Missing,
    OneOf,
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
    if isinstance(condition, Const) or not context.leaves_python:
        return branch(context, condition, then, otherwise)
    guesses, site = context.guesses, context.guesses.site(OneArm)
    if (way := _expected_way(context, node, site, condition)) is not None:
        guard: list[control.Arm] = [
            lambda: None,
            partial(guesses.assume_unreached, site, Const(not way)),
        ]
        control.branch(context, condition, *(guard if way else reversed(guard)))
        return (then if way else otherwise)() or NONE
    before = context.heap
    with (
        context.hints.wishing(OneArm(site))
        if isinstance(node, surface.Conditional)
        else nullcontext()
    ):
        result = branch(context, condition, then, otherwise)
    changed = {slot: x for slot, x in context.heap.items() if x is not before.get(slot)}
    if any(isinstance(x, OneOf) for x in (result, *changed.values())):
        context.hints.wished.add(OneArm(site))  # A union may prove to be of no use.
    for slot, value in changed.items():
        if isinstance(value, Missing) and value not in (UNBOUND, UNREACHED):
            context.heap[slot] = replace(value, remedies=value.remedies | {OneArm(site)})
    return result


def _expected_way(
    context: Context, node: surface.Node, site: Hashable, condition: Operand
) -> bool | None:
    """None if both arms are to be typed. A guard that has failed has noted the way that it went."""
    resorts, samples, seen = (
        context.hints.last_resorts,
        context.guesses.samples,
        context.guesses.seen_at(site),
    )
    if COLD_ARMS in resorts and len(ways := [*outcomes_of(node)]) == 1:
        return None if seen else ways[0]
    if OneArm(site) not in resorts or len(seen) > 1:
        return None
    if samples.is_exact(condition):
        return None if seen else bool(samples.of(condition)[0])
    if not seen:
        context.guesses.assume_unreached(site, condition)  # A probe.
    return bool(seen[0])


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
