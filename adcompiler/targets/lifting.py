"""Lambda lifting: print each local function at the top level of the module.

The outer variables that a function uses, such as its tapes, become further parameters:

    def fib_forward(n, x, tape):
        ...
        a = fib_forward(n - 1, x, tape)

So does the way to multiply, in a reverse sweep that is tried both with and without its guards.
"""

from __future__ import annotations

from dataclasses import replace
from itertools import islice

from adcompiler.errors import Origin
from adcompiler.ir import ops
from adcompiler.ir.functions import captured_by, reached_from
from adcompiler.ir.nodes import Block, Const, Function, Op
from adcompiler.ir.retry import Retry
from adcompiler.ir.templates import HOLE
from adcompiler.ir.types import List
from adcompiler.targets.long_rules import outline_long_rules
from adcompiler.targets.python.inlining import is_arithmetic
from adcompiler.targets.python.products import fuse_quotients, products_in
from adcompiler.targets.python.tapes import simplify_tapes
from adcompiler.targets.python.writer import Style, Writer


def define(writer: Writer, function: Function, name: str, style: Style) -> None:
    """Add ``function`` to the module, followed by the functions that it holds."""
    host = function.clone()
    outline_long_rules(host)
    simplify_tapes(host)
    pairs = zip(function.body.params, host.body.params, strict=True)
    defaults = {new: style.defaults[old] for old, new in pairs if old in style.defaults}
    fuse_quotients(host.body)
    retried = {x for op in host.body.walk() if isinstance(op, Retry) for x in op.body.walk()}
    held = [op for op in host.body.walk() if isinstance(op, ops.Define)]
    lifted = {op: _Lifted(op, style, op in retried) for op in held}
    names = [writer.namespace.declare(x, op.name) for op, x in lifted.items()]
    for block in list(host.body.all_blocks()):
        block.ops = [
            lifted[op.callee].call(op) if isinstance(op, ops.Invoke) else op
            for op in block.ops
            if op not in lifted
        ]
    writer.define(host, name, replace(style, defaults=defaults))
    for callee, label in zip(lifted.values(), names, strict=True):
        writer.define(callee.function(), label, callee.style)


class _Lifted:
    def __init__(self, definition: ops.Define, style: Style, is_retried: bool) -> None:
        self.definition = definition
        self.captured = sorted(captured_by(definition), key=lambda x: isinstance(x.type, List))
        held = [op for x in (definition, *reached_from(definition)) for op in x.body.walk()]
        kinds = {op.derivative for op in held if is_arithmetic(op)}
        # Entering np.errstate costs more than a call, so the outermost caller does it if it may.
        self.is_silenced = True in kinds and not (style.strict_errors and False in kinds)
        self.has_effect = len(kinds) > 1 or any(op.writes or op.has_effect for op in held)
        self.style = replace(
            style,
            unpack=len(definition.body.results) == 1,
            defaults={},
            is_called=True,
            products=products_in(held if is_retried else ()),
            silenced=style.silenced and not self.is_silenced,
        )

    def __call__(self) -> None:
        """It stands for the printed function in an ``ops.Call``, and is never run."""

    def call(self, site: ops.Invoke) -> Op:
        args = [*site.arguments, *self.captured, *(Const(x.guarded) for x in self.style.products)]
        returns = HOLE if self.style.unpack else (HOLE,) * len(site.results)
        op = ops.Call(args, self, (HOLE,) * len(args), returns=returns, effect=self.has_effect)
        op.results, op.origin, op.derivative = site.results, site.origin, self.is_silenced
        for result in op.results:
            result.op = op
        return op

    def function(self) -> Function:
        body, callers = self.definition.body, len(list(self.definition.origin or ()))
        twin = Block([*body.params, *self.captured], body.ops, body.results).clone({})
        for op in twin.walk():  # A traceback shows the real callers, in frames of their own.
            op.origin = _without_callers(op.origin, callers)
        return Function(self.definition.name, twin)


def _without_callers(origin: Origin | None, count: int) -> Origin | None:
    inner = None
    for position in islice(reversed(list(origin or ())), count, None):
        inner = Origin(position, inner)
    return inner
