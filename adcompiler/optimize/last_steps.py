"""Skip a matrix product whose result is unused in the last iteration of a reverse loop.

In ``for W in layers: h = np.tanh(h @ W)``, each reverse iteration computes ``d_h = d @ W.T`` for
the next. If the first ``h`` is a constant, nothing reads the last of those products. Dead code
elimination cannot remove one iteration's work, so the product is put under a test of the index.
"""

from __future__ import annotations

import operator
from collections import Counter

from adcompiler.ir import ops
from adcompiler.ir.builder import Builder
from adcompiler.ir.nodes import Block, Function, Operand, Undef, clone_op, producer
from adcompiler.ir.types import rank_of


def skip_last_products(function: Function) -> Function:
    uses = Counter(function.body.uses())
    for loop in [op for op in function.body.walk() if isinstance(op, ops.Loop) and op.backwards]:
        for result, updated in zip(loop.results, loop.updated, strict=True):
            product = producer(updated)
            if not (isinstance(product, ops.Contract) and product.derivative) or uses[result]:
                continue
            # Steps with matrices of their own are few and large, so the test repays itself.
            is_layer = rank_of(updated.type) > 1 and any(map(_is_from_list, product.args))
            if is_layer and uses[product.result] == 1 and product in loop.body.ops:
                _unless_last(loop, product)
    return function


def _is_from_list(array: Operand) -> bool:
    while isinstance(op := producer(array), ops.View):
        array = op.args[0]
    return isinstance(op, (ops.GetRow, ops.Pop))


def _unless_last(loop: ops.Loop, product: ops.Contract) -> None:
    builder, result, twin = (
        Builder(None, product.origin, True),
        product.result,
        clone_op(product, {}),
    )
    goes_on = builder.map(operator.ne, loop.index, loop.bounds[0])
    arms = Block([], [twin], [twin.result]), Block(results=[Undef(result.type)])
    builder.branch(goes_on, *arms)
    result.op = builder.block.ops[-1]
    result.op.results = [result]
    place = loop.body.ops.index(product)
    loop.body.ops[place : place + 1] = builder.block.ops
