"""Instrument a finished derivative: add a check after each operation on (co)tangents."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from adcompiler import targets
from adcompiler.analysis.activity import Activity
from adcompiler.analysis.aliases import Aliases
from adcompiler.ir import ops
from adcompiler.ir.builder import Builder
from adcompiler.ir.nodes import Block, Function, Op, Operand, Var, variables
from adcompiler.ir.templates import HOLE
from adcompiler.ir.types import List, Opaque, is_differentiable
from adcompiler.nans.marks import Check
from adcompiler_rules.primitives import matmul_times, times

# It takes the origin of the dynamic code that calls it, or None, and then the function's arguments.
Watched = Callable[..., tuple[Any, ...]]

_PRODUCTS = operator.mul, times, np.multiply
_QUOTIENTS = operator.truediv, np.divide


def watch_tangents(function: Function, tangents: slice, target: str = "numpy") -> Watched:
    """A forward derivative whose results are the same, except where they are marked."""
    function = function.clone()
    return _build(function, function.body.params[tangents], False, target)


def watch_cotangents(
    forward: Function, backward: Function, inputs: int, outputs: int, target: str = "numpy"
) -> Watched:
    """A reverse sweep whose results are good only for inspection.

    ``forward`` takes shadows after its ``inputs``, and gives saved values after its ``outputs``.
    """
    backward, saved = backward.clone(), forward.body.results[outputs:]
    aliases, params = Aliases(backward), list(backward.body.params)
    writes = (op for op in backward.body.walk() if isinstance(op, (ops.Write, ops.SetRow)))
    shadows = [x for x in variables(op.args[0] for op in writes) if aliases.is_incoming(x)]
    memory = Aliases(Function(forward.name, forward.body)).memory
    given = set(map(memory.find, forward.body.params[inputs:]))
    shadows += [param for param, x in zip(params, saved, strict=False) if memory.find(x) in given]
    sweep = _build(backward, [*params[len(saved) :], *shadows], True, target)

    def run(caller: Any, *args: Any) -> tuple[Any, ...]:
        # A native forward sweep hands over its tapes packed.
        packed = [isinstance(param.type, List) for param in params]
        pairs = zip(args, packed, strict=True)
        return sweep(caller, *(x.rows() if may and hasattr(x, "rows") else x for x, may in pairs))

    return run


def _build(function: Function, seeds: Sequence[Var], reverse: bool, target: str) -> Watched:
    derivatives, caller = _derivatives(function, seeds), Var(Opaque(), "caller")
    for block in list(function.body.all_blocks()):
        statements, block.ops = block.ops, []
        for op in statements:
            places = [place for place, arg in enumerate(op.args) if arg in derivatives]
            builder = Builder(block, op.origin, derivative=True)
            if isinstance(op, ops.Foreign):
                block.ops.append(op)
                for result in _tangents_of(op) if places else ():
                    _follow(builder, op, result, Check(op.origin, reverse).value, caller)
            elif places and _computes(op):
                _watch(builder, op, places, Check(op.origin, reverse), caller)
            else:
                block.ops.append(op)
    function.body.params.insert(0, caller)
    function.overlaps = tuple(tuple(place + 1 for place in group) for group in function.overlaps)
    function.name += "_watched"
    return targets.build(
        [function], "cupy" if target == "cupy" else "numpy", strict_errors=True
    ).functions[0]


def _derivatives(function: Function, seeds: Sequence[Var]) -> set[Var]:
    """The variables that are linear in the seeds, as opposed to values and slopes."""
    # With no parameters or results, a tape of values and shadows is followed column by column.
    everything = [var for block in function.body.all_blocks() for var in block.definitions()]
    twins: dict[Var, Operand] = {}
    bare = Function(function.name, Block(ops=function.body.clone(twins).ops))
    for block in bare.body.all_blocks():
        for op in [op for op in block.ops if isinstance(op, ops.Foreign)]:
            op.results = _tangents_of(op)
    inputs = variables(twins[seed] for seed in seeds)
    activity = Activity(bare, Aliases(bare), inputs, twins.values(), checked=False)
    return {var for var in everything if twins[var] in activity}


def _tangents_of(op: ops.Foreign) -> list[Var]:
    floats = [result for result in op.results if is_differentiable(result.type)]
    return floats[len(floats) // 2 :]


def _computes(op: Op) -> bool:
    return isinstance(op, ops.Map) or (isinstance(op, ops.Call) and not op.may_alias)


def _watch(builder: Builder, op: Op, places: list[int], check: Check, caller: Var) -> None:
    function, (place, *others) = getattr(op, "function", None), places
    if function in (np.matmul, matmul_times) and not others:
        template = HOLE, HOLE, place, HOLE
        call = ops.Call([*op.args, caller], check.contraction, template)
        builder.emit(call)
        call.results, op.result.op = op.results, call
        return
    builder.block.ops.append(op)
    scales = function in _PRODUCTS or (function in _QUOTIENTS and place == 0)
    if isinstance(op, ops.Map) and scales and not others:
        op.function = operator.mul if function is times else op.function
        _follow(builder, op, op.result, check.product, op.args[place], caller)
    else:
        for result in filter(lambda var: is_differentiable(var.type), list(op.results)):
            _follow(builder, op, result, check.value, caller)


def _follow(builder: Builder, op: Op, result: Var, check: Any, *more: Operand) -> None:
    """Pass a result of ``op`` through ``check`` before anything else sees it."""
    op.results[op.results.index(result)] = unchecked = Var(result.type, None, op)
    call = ops.Call([unchecked, *more], check, (HOLE,) * (1 + len(more)))
    builder.emit(call)
    call.results, result.op = [result], call
