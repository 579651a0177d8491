"""What rules and markers share when they are compiled in: the code that may be, and its form."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

from adcompiler.errors import CompileError, UntypableError
from adcompiler.ir import ops
from adcompiler.ir.builder import Builder
from adcompiler.ir.nodes import Block, Function, Op, Operand, Var
from adcompiler.ir.templates import HOLE, Template
from adcompiler.ir.types import Array, Numeric, Type, has_axes, is_unranked
from adcompiler.specialize.core.context import Context
from adcompiler.specialize.core.hints import Restart
from adcompiler.specialize.core.speculation import is_output
from adcompiler.specialize.core.values import Value
from adcompiler.specialize.datamodel.bodies import typed_aside
from adcompiler.transform import calculus
from adcompiler.transform.sweeps import Setting, expand


def is_self_contained(body: Block) -> bool:
    """Whether it only computes, and never refuses a call that would work as Python.

    Lines left as Python, local functions and writes of unknown rank need analyses of the whole
    call, which would miss them.
    """
    return not any(
        is_output(op)
        or _makes_refusal(op)
        or _writes_any_rank(op)
        or isinstance(op, (ops.Residual, ops.Invoke))
        for op in body.walk()
    )


def _writes_any_rank(op: Op) -> bool:
    return op.writes and is_unranked(*(x.type for x in op.args))


def has_no_axes(type_: Type) -> bool:
    """Typed code gives a number as the derivative of such an array, where an array is expected."""
    return isinstance(type_, Array) and not has_axes(type_)


def _makes_refusal(op: Op) -> bool:
    kind = op.function if isinstance(op, ops.Call) else None
    return isinstance(kind, type) and issubclass(kind, CompileError)


def typed_alone(
    context: Context, function: object, run: Callable[[], Value]
) -> tuple[Template, Block] | None:
    """The layout of what ``run`` gives and its block, or None if ``function`` stays Python.

    A try that fails leaves guards on all that it read. So typing starts again, and does not try.
    """
    hints, resort = context.hints, (typed_alone, id(function))
    if resort in hints.last_resorts:
        return None
    with suppress(UntypableError):
        found = typed_aside(context, "it", run)
        if found is not None and is_self_contained(found[1]):
            if all(isinstance(x.type, Numeric) for x in found[1].results):
                return found
    hints.last_resorts.add(resort)
    hints.pinned.clear()
    hints.wished.clear()
    raise Restart


def pass_free_variables(op: ops.Foreign, blocks: Iterable[Block]) -> None:
    """Make all that the blocks read operands of the call, which then depends on nothing else."""
    free = dict.fromkeys(var for block in blocks for var in block.free_variables())
    op.args += [var for var in free if var not in op.args]
    op.positional, op.effect, op.reads = (HOLE,) * len(op.args), False, "arguments"


def closed(block: Block, operands: Sequence[Operand]) -> Block:
    """A copy that takes a parameter for each of the ``operands``, before its own."""
    params = [Var(x.type, x.name if isinstance(x, Var) else None) for x in operands]
    pairs = zip(operands, params, strict=True)
    copy = block.clone({x: param for x, param in pairs if isinstance(x, Var)})
    copy.params[:0] = params
    return copy


def as_results(block: Block, types: Sequence[Type]) -> None:
    """Convert the first results to those of the call, whose arrays are its own to write."""
    builder = Builder(block, block.ops[-1].origin if block.ops else None, derivative=True)
    for place, type_ in enumerate(types):
        value = block.results[place]
        if isinstance(type_, Array):
            block.results[place] = builder.copy(value, order="C")
        else:
            block.results[place] = calculus.like_value(builder, value, type_)


def expanded(block: Block) -> Block:
    """The closed block, with each derivative that it takes written out."""
    return expand(Function("inlined", block), Setting()).body
