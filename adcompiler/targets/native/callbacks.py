"""Library calls with no native form, for which a kernel calls back into Python and then goes on.

This keeps a loop native although one call in it is not. ``bridge.py`` is the run-time side.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from adcompiler.ir import ops
from adcompiler.ir.builder import Builder
from adcompiler.ir.nodes import Block, Function, Operand, Var, clone_op, variables
from adcompiler.ir.templates import HOLE
from adcompiler.ir.types import BOOL, INT, Array, Numeric, Scalar, Type, dtype_of, rank_of
from adcompiler.optimize.fusion.expansion import Expansion
from adcompiler.optimize.fusion.views import Numbers
from adcompiler.targets.native import bridge


@dataclass(eq=False)
class Callback:
    """A function that makes one call. A module defines it once for all its kernels."""

    function: Function
    key: Hashable

    @property
    def kinds(self) -> list[tuple[type, int]]:
        return [(dtype_of(x.type).type, rank_of(x.type)) for x in self.function.body.results]


def can_call_back(op: ops.Map | ops.Call) -> bool:
    """A kernel that gives up is run again, so the call must leave no trace."""
    boxed = [x.type for x in (*op.args, *op.results) if isinstance(x.type, Array)]
    is_numeric = all(isinstance(x.type, Numeric) for x in op.results)
    return is_numeric and not op.has_effect and all(array.rank for array in boxed)


class Callbacks:
    """Those of one kernel, which takes the address of each as a parameter."""

    def __init__(self, kernel: Expansion) -> None:
        self.kernel = kernel
        self.addresses: dict[Hashable, tuple[Callback | Callable[..., Any], Var]] = {}

    def address(self, callee: Callback | Callable[..., Any], name: str) -> Var:
        key = callee.key if isinstance(callee, Callback) else callee
        return self.addresses.setdefault(key, (callee, Var(INT, name)))[1]

    def expand(self, op: ops.Map | ops.Call, shape: Numbers | None = None) -> None:
        """``shape`` is that of the result, where it is known."""
        kernel, given = self.kernel, list(dict.fromkeys(variables(op.args)))
        callback = _callback(op, given)
        types = [BOOL, *(_in_order(result.type) for result in op.results)]
        args = [self.address(callback, callback.function.name), *map(kernel.operand, given)]
        positional = HOLE, ", ".join(map(_numba_name, types)), (HOLE,) * len(given)
        call = ops.Call(args, bridge.call_back, positional, returns=(HOLE,) * len(types))
        has_worked, *results = kernel.emit(call, *types)
        kernel.guard(has_worked)
        for old, new in zip(op.results, results, strict=True):
            kernel.adopt(old, new, shape)


def _callback(op: ops.Map | ops.Call, given: Sequence[Var]) -> Callback:
    params = [Var(var.type, var.name) for var in given]
    builder = Builder(Block(params), op.origin)
    mapping = {var: from_numba(builder, x) for var, x in zip(given, params, strict=True)}
    builder.block.ops.append(call := clone_op(op, mapping))
    may_alias = isinstance(op, ops.Call) and op.may_alias  # The kernel takes it for new memory.
    builder.block.results = [builder.copy(x, order="C") if may_alias else x for x in call.results]
    operands = tuple(given.index(x) if isinstance(x, Var) else x for x in op.args)
    layout = repr((op.positional, op.keywords, op.returns)) if isinstance(op, ops.Call) else None
    key = op.function, layout, operands, op.derivative, *(x.type for x in (*given, *op.results))
    name = f"call_{getattr(op.function, '__name__', 'library')}"
    return Callback(Function(name, builder.block), key)


def from_numba(builder: Builder, value: Var) -> Operand:
    """Numba hands over every scalar as one of Python's."""
    if isinstance(value.type, Scalar) and Scalar(value.type.dtype) in value.type.members:
        return builder.value(ops.Map([value], value.type.dtype.type), value.type)
    return value


def _in_order(type_: Type) -> Type:
    return replace(type_, contiguous=True) if isinstance(type_, Array) else type_


def _numba_name(type_: Type) -> str:
    element = "boolean" if dtype_of(type_) == np.bool_ else dtype_of(type_).name
    return f"{element}[{':, ' * (rank_of(type_) - 1)}::1]" if rank_of(type_) else element
