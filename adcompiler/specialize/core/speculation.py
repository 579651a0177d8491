"""Speculation: typed code that covers only the usual run of a call, and deoptimizes otherwise.

It may leave out exception handlers, and it may assume what it can check only at run time. In
``best.value``, where ``best`` may be None, it assumes that it is not, and writes a guard that
raises ``GuardError``. The caller catches that and makes the whole call again on the dynamic route.
That is sound only if the first try has left no trace, so no guard may come after an effect.
"""

from __future__ import annotations

from collections.abc import Callable

from adcompiler.analysis.aliases import Aliases
from adcompiler.errors import UntypableError
from adcompiler.ir import ops
from adcompiler.ir.nodes import NONE, Function, Op, producer
from adcompiler.ir.types import Opaque
from adcompiler.objects.libraries import is_among
from adcompiler.specialize.core.context import ASSUMED, Context
from adcompiler.specialize.core.intrinsics import intrinsic
from adcompiler.specialize.core.values import MaybeNone, Value
from adcompiler_rules import guesses
from adcompiler_rules.polyfills import GuardError, assume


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
    return op.has_effect and not isinstance(op, (ops.Raise, ops.Scoping))


def require_repeatable(context: Context, function: Function, aliases: Aliases) -> None:
    """No trace may be left before the last point at which the call can be given up."""
    traces = (
        op
        for op in aliases.start
        if is_output(op) or (op.writes and aliases.is_incoming(op.args[0]))
    )
    if (first := next(traces, None)) is None:
        return
    if context.handled:
        raise UntypableError("exceptions are handled in a call with effects", context.handled[0])
    for op in filter(_assumes, function.body.walk()):
        if aliases.end[[*aliases.loops[op], op][0]] >= aliases.start[first]:
            raise UntypableError("this is decided at run time, after an effect", op.origin)
