"""Calls of functions with custom rules.

Differentiating such a call changes it into a call of the rule. If the rule has a typed form, the
call holds that as a block until the transform has finished, and ``inline_rules`` then puts the
block in its place. Otherwise the rule is called as Python, at run time.

A call that has not been differentiated stays whole, since a later derivative must meet the rule.
Only when there can be no more does ``inline_functions`` replace it by the function's own body.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from adcompiler.analysis.activity import Activity
from adcompiler.errors import UntypableError
from adcompiler.ir import ops
from adcompiler.ir.builder import Builder
from adcompiler.ir.nodes import Block, Const, Function, Operand, Var, substituted
from adcompiler.ir.templates import HOLE
from adcompiler.ir.types import FLOAT, Opaque, Type, has_axes, is_differentiable
from adcompiler.transform import calculus


def active_places(op: ops.Foreign, activity: Activity) -> list[int]:
    """The operands that the rule must give derivatives for; none if the call has no rule left."""
    places = [place for place, arg in enumerate(op.args) if op.rule and arg in activity]
    if places and places[-1] >= op.visible:
        raise UntypableError("a function with a rule reads a differentiated value", op.origin)
    return places


def _become(op: ops.Foreign, function: Callable[..., Any], more: Iterable[Type]) -> list[Var]:
    """Change the call into one of ``function``, which gives ``more`` results."""
    extra = [Var(type_, None, op) for type_ in more]
    op.function, op.results = function, op.results + extra
    op.rule, op.effect = None, not op.blocks  # A rule that is called as Python may do anything.
    op.positional, op.returns = (HOLE,) * len(op.args), (HOLE,) * len(op.results)
    return extra


def with_tangents(
    builder: Builder, op: ops.Foreign, places: list[int], tangents: Sequence[Operand]
) -> list[tuple[Var, Var]]:
    """Append the call. Gives each of its float results with its tangent."""
    floats = [result for result in op.results if is_differentiable(result.type)]
    assert op.rule is not None
    op.args += tangents
    types = [calculus.derivative_type(result.type) for result in floats]
    if typed := op.rule.typed and op.rule.typed.with_tangents(places):
        op.blocks = [typed]
    found = _become(op, op.rule.with_tangents(places), types)
    builder.block.ops.append(op)
    return list(zip(floats, found, strict=True))


@dataclass
class Pullback:
    function: Callable[..., Any]
    saved: list[Var]
    inputs: list[Operand]
    outputs: list[Var]
    typed: Block | None = None

    def apply(self, builder: Builder, seeds: Sequence[Operand | None]) -> list[tuple[Operand, Var]]:
        """Each active operand with its cotangent, given those of the results."""
        given = [
            seed or (calculus.zero(builder, result) if has_axes(result.type) else Const(0.0))
            for result, seed in zip(self.outputs, seeds, strict=False)
            if is_differentiable(result.type)
        ]
        args: list[Operand] = [*self.saved, *given]
        call = ops.ForeignPullback(
            args, self.function, (HOLE,) * len(args), returns=(HOLE,) * len(self.inputs)
        )
        call.blocks = [self.typed.clone({})] if self.typed else []
        found = builder.emit(call, *(calculus.derivative_type(x.type) for x in self.inputs))
        return list(zip(self.inputs, found, strict=True))


def with_pullback(op: ops.Foreign, places: list[int], kept: list[Operand]) -> Pullback:
    """Make the call keep its pullback. ``kept`` are its operands, safe from later writes."""
    function, outputs, inputs = op.rule, list(op.results), [op.args[k] for k in places]
    assert function is not None
    if typed := function.typed and function.typed.with_pullback(places):
        op.args, op.blocks = list(kept), [typed[0]]
        types = [x.type for x in typed[0].results[len(outputs) :]]
        saved = _become(op, function.with_pullback(places), types)
        return Pullback(function.applying_pullback(), saved, inputs, outputs, typed[1])
    saved = _become(op, function.with_pullback(places), [Opaque(), FLOAT])
    saved[0].name, saved[1].name = "pullback", "token"
    return Pullback(function.applying_pullback(), saved, inputs, outputs)


def inline_rules(function: Function) -> None:
    """Replace each call that holds a block by the operations of that block."""
    replaced: dict[Var, Operand] = {}
    for block in list(function.body.all_blocks()):
        statements, block.ops = block.ops, []
        for op in statements:
            if not (isinstance(op, (ops.Foreign, ops.ForeignPullback)) and op.blocks):
                block.ops.append(op)
                continue
            (body,) = op.blocks
            body.substitute(dict(zip(body.params, substituted(op.args, replaced), strict=True)))
            block.ops += body.ops
            for result, value in zip(op.results, body.results, strict=True):
                replaced[result] = value
                if isinstance(value, Var) and value.name is None:
                    value.name = result.name
    if replaced:
        function.body.substitute(replaced)


def inline_functions(function: Function) -> Function:
    """Replace each call that has a typed rule by the function's body, and so forget the rule."""
    while True:
        calls = [op for op in function.body.walk() if isinstance(op, ops.Foreign)]
        typed = {op: op.rule.typed for op in calls if op.rule and op.rule.typed}
        if not typed:
            return function
        for op, rule in typed.items():
            op.blocks = [rule.value()]
        inline_rules(function)
