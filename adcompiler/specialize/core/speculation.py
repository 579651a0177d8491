"""Speculation: typed code that covers only the usual run of a call, and deoptimizes otherwise.

It may leave out exception handlers, and it may assume what it can check only at run time. In
``best.value``, where ``best`` may be None, it assumes that it is not, and writes a guard that
raises ``GuardError``. The caller catches that and makes the whole call again on the dynamic route.
That is sound only if the first try has left no trace, so no guard may come after an effect.
As a last resort, effects that are only changes to memory are allowed, and undone on failure.
"""

from __future__ import annotations

import operator
import time
from collections.abc import Callable
from contextlib import nullcontext

from adcompiler.analysis.aliases import Aliases
from adcompiler.errors import Origin, UntypableError
from adcompiler.ir import ops
from adcompiler.ir.builder import Builder
from adcompiler.ir.nodes import NONE, Function, Op, Operand, producer
from adcompiler.ir.templates import HOLE
from adcompiler.ir.types import Opaque
from adcompiler.objects.libraries import is_among
from adcompiler.specialize.core.context import ASSUMED, Context
from adcompiler.specialize.core.intrinsics import intrinsic
from adcompiler.specialize.core.values import MaybeNone, Value
from adcompiler_rules import guesses
from adcompiler_rules.polyfills import GuardError, assume
from adcompiler_rules.primitives import instance

CLOCKS = time.time, time.perf_counter, time.monotonic, time.process_time
_REVOCABLE = setattr, object.__setattr__, operator.setitem, list.append, instance, *CLOCKS


@intrinsic(assume)
def _assume(context: Context, condition: Value, claim: Value) -> Value:
    require(context, context.apply(bool, condition), context.static(claim))
    return NONE


def require(context: Context, condition: Value, claim: str) -> None:
    """Go on as if the boolean ``condition`` held, and give the call up where it does not."""
    if not context.is_just_in_time:
        raise UntypableError(f"it is known only at run time whether {claim}")
    context.check(condition, GuardError, ASSUMED + claim)


def run_unless_untypable(context: Context, arm: Callable[[], None]) -> None:
    """Type an arm that is not expected to run, or else assume that it does not."""
    block = context.builder.block
    start = len(block.ops)
    try:
        arm()
    except UntypableError:
        if not (context.is_just_in_time and context.depth):
            raise
        del block.ops[start:]
        context.give_up("this branch is not taken")


def present(context: Context, value: Value) -> Value:
    """A value that is about to be used in a way that None does not allow."""
    if not isinstance(value, MaybeNone):
        return value
    require(context, value.parts[1], "this value is not None")
    return value.parts[0]


def skip_handlers(context: Context, statement: str) -> None:
    if not context.is_just_in_time:
        raise UntypableError(f"a {statement} statement runs dynamically")
    context.handled.append(context.builder.origin)


def is_misprediction(error: BaseException) -> bool:
    """Each generated module has a copy of the class, so ``isinstance`` would not do."""
    return "is_failed_guard" in vars(type(error))


def _assumes(op: Op) -> bool:
    return isinstance(op, ops.Call) and (op.function is GuardError or is_guess(op))


def is_guess(op: Op) -> bool:
    return isinstance(op, ops.Residual) and is_among(op.function, guesses.GUARDS)


def is_output(op: Op) -> bool:
    """Whether the effect of ``op`` outlasts the call, unless that effect is an exception."""
    if isinstance(op, ops.Draw):  # A generator that the call makes for itself ends with it.
        generators = [arg for arg in op.args if isinstance(arg.type, Opaque)]
        return not all(isinstance(producer(rng), ops.Draw) for rng in generators)
    return op.has_effect and not isinstance(op, (ops.Raise, ops.Scoping, ops.Private))


def is_irrevocable(op: Op) -> bool:
    """Whether its effect can be neither undone nor repeated unseen."""
    function = op.function if isinstance(op, ops.Call) else None
    return is_output(op) and not (isinstance(op, ops.Draw) or is_among(function, _REVOCABLE))


def require_repeatable(context: Context, function: Function, aliases: Aliases) -> None:
    """No trace may be left before the last point at which the call can be given up."""
    traces = [
        op
        for op in aliases.start
        if is_output(op) or (op.writes and aliases.is_incoming(op.args[0]))
    ]
    may_undo = context.leaves_python and context.is_whole_call  # A ledger would remember.
    if (failure := _too_late(context, aliases, traces)) and may_undo:
        if not (failure := _too_late(context, aliases, [*filter(is_irrevocable, traces)])):
            _undo_on_failure(context, function, aliases, traces)
    if failure:
        raise UntypableError(*failure)


def _too_late(
    context: Context, aliases: Aliases, traces: list[Op]
) -> tuple[str, Origin | None] | None:
    """Why and where the call might be given up after the first of these, if it might."""
    if not traces:
        return None
    if context.handled:
        return "exceptions are handled in a call with effects", context.handled[0]
    for op in filter(_assumes, aliases.start):
        if aliases.end[[*aliases.loops[op], op][0]] >= aliases.start[traces[0]]:
            return "this is decided at run time, after an effect", op.origin
    return None


def _undo_on_failure(
    context: Context, function: Function, aliases: Aliases, traces: list[Op]
) -> None:
    body = function.body
    changed: list[Operand] = [x for x in body.params if aliases.holds_written(x)]
    for op in traces:
        if isinstance(op, ops.Draw):
            generator = next(x for x in op.args if isinstance(x.type, Opaque))
            if generator not in body.params:
                raise UntypableError("which generator draws is found at run time", op.origin)
            changed += [] if generator in changed else [generator]
    slots = {(context.inputs.handle(x.source), key) for x, key in context.stored if x.source}
    if context.inputs.twins.placement().uses_device:
        raise UntypableError("writes on the device are not undone")
    stored = sorted(slots, key=lambda slot: (slot[0].serial, repr(slot[1])))
    arguments = [HOLE] * len(changed), [(HOLE, key) for _, key in stored], bool(context.handled)
    start = Builder()
    start.emit(ops.Enter([*changed, *(x for x, _ in stored)], guesses.Revocable, arguments))
    body.ops[:0] = start.block.ops
    Builder(body).emit(ops.Exit([], nullcontext, ()))
