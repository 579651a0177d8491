"""The products of a ``Retry``, which are printed as calls of variables: ``mul(d_y, slope)``."""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from adcompiler.ir import ops
from adcompiler.ir.nodes import Block, Const, Op, Operand, is_constant, producer
from adcompiler.ir.retry import Retry
from adcompiler.ir.types import INT, Scalar, dtype_of, has_axes
from adcompiler.targets.python.helpers import over, quotient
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
    uses = Counter(body.uses() if retried else ())
    for op, d, inverse in _products_with_inverses(retried):
        divisor = inverse.args[1]
        # Arrays are multiplied by a shared reciprocal sooner than each is divided by a number.
        is_quick = uses[inverse.result] == 1 or not has_axes(d.type) or has_axes(divisor.type)
        if is_quick and not _may_raise(d, divisor):
            op.function, op.args = over, [d, divisor]


def fuse_python_quotients(body: Block) -> None:
    """The same for Python's numbers, whose ``/`` would raise at zero. These keep their guard."""
    for op, d, inverse in _products_with_inverses(body.walk()):
        if _may_raise(d, inverse.args[1], op.result) and dtype_of(d.type) == np.float64:
            op.function, op.args = quotient, [d, inverse.args[1]]


def _may_raise(*operands: Operand) -> bool:
    return all(isinstance(x.type, Scalar) and x.type.flavor != "numpy" for x in operands)


def _products_with_inverses(operations: Iterable[Op]) -> Iterator[tuple[ops.Map, Operand, ops.Map]]:
    """Each ``times(d, 1 / x)`` of one dtype, with its ``d`` and its division."""
    for op in operations:
        if not (isinstance(op, ops.Map) and op.function is times):
            continue
        for d, factor in op.args, op.args[::-1]:
            inverse = producer(factor)
            if isinstance(inverse, ops.Map) and inverse.function is operator.truediv:
                one, divisor = inverse.args
                floats = [x for x in (d, divisor, factor, op.result) if x.type != INT]
                is_exact = len({dtype_of(x.type) for x in floats}) == 1
                if inverse.derivative and is_constant(one, 1) and is_exact:
                    yield op, d, inverse
                    break
