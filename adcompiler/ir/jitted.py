"""Tell which operations come from a function that the user compiled with Numba."""

from __future__ import annotations

from collections.abc import Iterable

from adcompiler.errors import Origin
from adcompiler.ir import ops
from adcompiler.ir.nodes import Function, Op
from adcompiler.ir.types import rank_of


def is_jitted(origin: Origin | None) -> bool:
    while origin is not None and not origin.is_jitted:
        origin = origin.caller
    return origin is not None


def any_jitted(operations: Iterable[Op]) -> bool:
    return any(is_jitted(op.origin) for op in operations)


def may_repay_a_kernel(function: Function) -> bool:
    """Whether it has such operations, and they repeat or work on whole arrays."""
    for op in function.body.walk():
        if isinstance(op, ops.Loop) and any_jitted(op.body.walk()):
            return True
        if is_jitted(op.origin) and any(rank_of(x.type) for x in op.results):
            return True
    return False
