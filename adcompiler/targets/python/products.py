"""The products of a ``Retry``, which are printed as calls of variables: ``mul(d_y, slope)``."""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from adcompiler.ir import ops
from adcompiler.ir.nodes import Block, Const, Op, Operand, Var, is_constant, producer
from adcompiler.ir.retry import Retry
from adcompiler.ir.types import INT, Scalar, dtype_of, has_axes
from adcompiler.targets.python.helpers import over
from adcompiler_rules.primitives import matmul_times, times


class Product(NamedTuple):
    variable: str
    plain: Callable[..., Any]
    guarded: Callable[..., Any]


_PRODUCTS = (
    Product("mul", operator.mul, times),
    Product("div", operator.truediv, over),
    Product("matmul", operator.matmul, matmul_times),
)


def products_in(operations: Iterable[Op]) -> tuple[Product, ...]:
    """The products that the operations compute, or pass to a function that does."""
    used: set[Operand] = set()
    for op in operations:
        used.update(op.args)
        if isinstance(op, (ops.Map, ops.Contract)):
            used.add(Const(op.function))
    return tuple(product for product in _PRODUCTS if Const(product.guarded) in used)


def fuse_quotients(body: Block) -> None:
    """``times(d, 1 / x)`` becomes ``over(d, x)``, so that the plain sweep computes ``d / x``."""
    retried = [x for op in body.walk() if isinstance(op, Retry) for x in op.body.walk()]
    uses = Counter(body.uses()) if retried else Counter()
    for op in retried:
        if isinstance(op, ops.Map) and op.function is times:
            for d, factor in op.args, op.args[::-1]:
                if (divisor := _divisor(op, d, factor, uses)) is not None:
                    op.function, op.args = over, [d, divisor]
                    break


def _divisor(op: ops.Map, d: Operand, factor: Operand, uses: Counter[Var]) -> Operand | None:
    inverse = producer(factor)
    if not (isinstance(inverse, ops.Map) and inverse.function is operator.truediv):
        return None
    one, divisor = inverse.args
    # Arrays are multiplied by a shared reciprocal sooner than each is divided by a number.
    is_quick = uses[inverse.result] == 1 or isinstance(d.type, Scalar) or has_axes(divisor.type)
    cannot_raise = any(getattr(x.type, "flavor", "numpy") == "numpy" for x in (d, divisor))
    floats = (d, factor, op.result) if divisor.type == INT else (d, divisor, factor, op.result)
    is_exact = len({dtype_of(x.type) for x in floats}) == 1
    fits = inverse.derivative and is_constant(one, 1) and is_quick and cannot_raise and is_exact
    return divisor if fits else None
