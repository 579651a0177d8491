"""Run a reverse sweep with plain products, and once more with guarded ones if that gave a NaN.

A guard about doubles the cost of a small product, which slows a loop by a third. The sweep is
linear, so any NaN that a guard would have prevented reaches the gradient, and one test there does
for them all. The sweep is written once, in a loop over the two ways to multiply:

    for mul in operator.mul, times:
        d_x = mul(d_y, 0.5 / y)
        if not has_nan(d_x):
            break
"""

from __future__ import annotations

from adcompiler.analysis.aliases import Repeated
from adcompiler.ir import ops
from adcompiler.ir.builder import Builder
from adcompiler.ir.nodes import ONE, ZERO, Block, Const, Op, Undef, Var, producer
from adcompiler.ir.retry import Retry
from adcompiler.ir.templates import HOLE
from adcompiler.ir.types import BOOL, INT
from adcompiler.transform.singular.guards import UNGUARDED
from adcompiler_rules.primitives import has_nan

MOST_GUARDS_IN_LINE = 4  # Outside loops, so few cost about as much as the test of the gradient.


def is_guarded(op: Op) -> bool:
    return isinstance(op, (ops.Map, ops.Call)) and op.function in UNGUARDED


def with_retry(sweep: Block) -> Block:
    """The repeatable ``sweep``, inside a ``Retry`` if its guards are costly."""
    loops = [op for op in sweep.walk() if isinstance(op, Repeated)]
    is_repeated = any(is_guarded(op) for loop in loops for op in loop.body.walk())
    if not is_repeated and sum(map(is_guarded, sweep.walk())) <= MOST_GUARDS_IN_LINE:
        return _consuming_tapes(sweep)
    # Numbers become Python's after the loop, where the printer can do it as it returns them.
    casts = [op if _is_cast(op := producer(d)) else None for d in sweep.results]
    names = [getattr(d, "name", None) for d in sweep.results]
    gradients = [x.args[0] if x else d for x, d in zip(casts, sweep.results, strict=True)]
    sweep.results = gradients.copy()
    check = ops.Call(gradients.copy(), has_nan, (HOLE,) * len(gradients))
    sweep.results.insert(0, Builder(sweep, derivative=True).value(check, BOOL))
    carried = [Var(d.type, name) for d, name in zip(gradients, names, strict=True)]
    sweep.params = [Var(INT), *carried]
    retry = Retry([ZERO, Const(2), ONE, *(Undef(d.type) for d in gradients)], blocks=[sweep])
    builder = Builder(derivative=True)
    found = builder.emit(retry, *(d.type for d in carried))
    for result, cast, name in zip(found, casts, names, strict=True):
        result.name = name
        builder.block.results.append(builder.map(float, result) if cast else result)
    return builder.block


def _is_cast(op: Op | None) -> bool:
    return isinstance(op, ops.Map) and op.function is float


def _consuming_tapes(sweep: Block) -> Block:
    """A sweep that runs only once may pop its tapes, and needs no copies of them."""
    copies = [op for op in sweep.ops if isinstance(op, ops.CopyList)]
    sweep.substitute(
        {op.result: op.args[0] for op in copies if isinstance(producer(op.args[0]), ops.NewTape)}
    )
    return sweep
