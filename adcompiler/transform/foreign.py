"""Calls of functions with custom rules, which compute their own derivatives at run time."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from adcompiler.analysis.activity import Activity
from adcompiler.errors import UntypableError
from adcompiler.ir import ops
from adcompiler.ir.builder import Builder
from adcompiler.ir.nodes import Const, Operand, Var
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
    op.rule = None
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
    found = _become(op, op.rule.with_tangents(places), types)
    builder.block.ops.append(op)
    return list(zip(floats, found, strict=True))


@dataclass
class Pullback:
    function: Callable[..., Any]
    saved: list[Var]
    inputs: list[Operand]
    outputs: list[Var]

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
        found = builder.emit(call, *(calculus.derivative_type(x.type) for x in self.inputs))
        return list(zip(self.inputs, found, strict=True))


def with_pullback(op: ops.Foreign, places: list[int]) -> Pullback:
    """Make the call keep its pullback."""
    function, outputs = op.rule, list(op.results)
    assert function is not None
    saved = _become(op, function.with_pullback(places), [Opaque(), FLOAT])
    saved[0].name, saved[1].name = "pullback", "token"
    return Pullback(function.applying_pullback(), saved, [op.args[k] for k in places], outputs)
