"""Compile the rules' helpers in line, so that they are placed and fused like any other code."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from functools import cache
from types import FunctionType
from typing import Any

from adcompiler.analysis.aliases import is_loose
from adcompiler.errors import Origin
from adcompiler.ir import ops
from adcompiler.ir.nodes import Function, Op, Operand, Var
from adcompiler.ir.types import Array, Numeric, is_unranked
from adcompiler.optimize import optimize
from adcompiler.targets.definitions import typed_form
from adcompiler.targets.device.library import ROUTINES, is_array_function, is_outside, lack_of
from adcompiler.targets.device.placement import Place, Placement, is_python_number
from adcompiler.targets.device.transfers import expose_transfers, rebuilding
from adcompiler_rules.cupy.polyfills import device_polyfill, without_device_rule

_MOST_DEPTH = 4  # Of helpers that call helpers.


@cache
def _without_rule(helper: FunctionType) -> FunctionType:
    twin = FunctionType(
        helper.__code__, helper.__globals__, None, helper.__defaults__, helper.__closure__
    )
    twin.__kwdefaults__ = helper.__kwdefaults__
    return twin


def _definition(op: ops.Map | ops.Call) -> Callable[..., Any] | None:
    function, values = op.function, [x.type for x in (*op.args, *op.results)]
    if not (op.results and is_array_function(function)) or op.has_effect or function in ROUTINES:
        return None
    if is_unranked(*values) or not all(isinstance(x, Numeric) for x in values):
        return None
    if str(getattr(function, "__module__", "")).startswith("adcompiler_rules."):
        helper = device_polyfill(function) or (function if isinstance(op, ops.Call) else None)
        return _without_rule(helper) if inspect.isfunction(helper) else None
    on_host = all(map(is_python_number, op.args))
    # On numbers the user's own call may run on the host, and its slope can then take any argument.
    in_slope = op.derivative and isinstance(op.results[0].type, Array)
    return device_polyfill(function, in_slope) if not on_host and lack_of(op) else None


def lacks_in(function: Function) -> Iterator[tuple[Origin | None, str]]:
    """Each call that would be refused on the device, in code that need not be fit to print."""
    placement = Placement(function, is_entry=True)
    for op in function.body.walk():
        if any(placement[x] is Place.DEVICE for x in op.args) and (cause := _lack_within(op)):
            yield op.origin, cause


def _lack_within(op: Op, depth: int = _MOST_DEPTH) -> str | None:
    if not isinstance(op, (ops.Map, ops.Call)) or not is_array_function(op.function):
        return None
    if isinstance(op, (ops.Assemble, ops.Reduce, ops.Contract, ops.Concatenate)) or is_outside(op):
        return None
    if (
        depth
        and (definition := _definition(op))
        and (block := typed_form(op, definition, op.derivative))
    ):
        on_arrays = (x for x in block.walk() if not all(map(is_python_number, x.args)))
        return next(filter(None, (_lack_within(x, depth - 1) for x in on_arrays)), None)
    return lack_of(op)


def inline_definitions(function: Function) -> None:
    """A helper that has no typed form stays a call, and its text is copied into the module."""
    for _ in range(_MOST_DEPTH):
        replaced: dict[Var, Operand] = {}
        for builder, op in rebuilding(function):
            block = None
            if isinstance(op, ops.Call) and inspect.isfunction(op.function):
                op.function = without_device_rule(op.function)
            if isinstance(op, (ops.Map, ops.Call)) and (definition := _definition(op)):
                block = typed_form(op, definition, op.derivative)
            if block is None:
                builder.block.ops.append(op)
                continue
            expose_transfers(Function("definition", block), before_derivative=False)
            builder.block.ops += block.ops
            for old, new in zip(op.results, block.results, strict=True):
                must_copy = isinstance(new.type, Array) and new in op.args and not is_loose(op)
                replaced[old] = builder.copy(new) if must_copy else new
        if not replaced:
            return
        function.body.substitute(replaced)
        optimize(function)
