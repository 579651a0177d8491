"""Tell from its operations alone that a pullback or differential is linear near zero.

Only then is its derivative at zero its transpose. Code that compares its argument is not: ``if not
d.any(): return zeros`` is linear as a whole, and yet has the derivative 0 at zero. The exception is
a clip, which leaves a small argument as it is.
"""

from __future__ import annotations

import operator
from collections import Counter

import numpy as np

from adcompiler.analysis.aliases import Aliases
from adcompiler.custom.inlining import expanded
from adcompiler.errors import UntypableError
from adcompiler.ir import ops
from adcompiler.ir.nodes import TRUE, Block, Function, Op, Operand, producer
from adcompiler.transform.foreign import inline_functions
from adcompiler.transform.jacobians.linear import LinearPart
from adcompiler_rules.primitives import select, times

_IN_ALL: set[object] = {operator.add, operator.sub, operator.neg, operator.pos, np.where, select}
_IN_ALL |= {np.add, np.subtract, np.negative, np.positive, np.conjugate, np.maximum, np.minimum}
_IN_ONE = {operator.mul, np.multiply, times}
_IN_THE_FIRST = {operator.truediv, np.divide}


def is_linear(block: Block) -> bool:
    """In its parameters, and with no write to its free variables. The block is used up."""
    derivatives, saved = list(block.params), block.free_variables()
    block.params += saved
    try:
        function = inline_functions(Function("linear", expanded(block)))
        _blind_clips(function.body)
        part = LinearPart(function, derivatives)
    except UntypableError:
        return False
    if any(map(Aliases(function).holds_written, saved)):
        return False
    return all(_keeps_linear(op, [x in part for x in op.args]) for op in function.body.walk())


def _keeps_linear(op: Op, varied: list[bool]) -> bool:
    if isinstance(op, ops.Contract):
        return not all(varied)
    if not (isinstance(op, ops.Map) and any(varied)):
        return True
    if op.function in _IN_ALL or isinstance(op.function, type):
        return True
    is_in_first = op.function in _IN_THE_FIRST and varied[0]
    return sum(varied) == 1 and (op.function in _IN_ONE or is_in_first)


def _blind_clips(body: Block) -> None:
    """Hide the comparison in each ``np.where(d < bound, bound, d)``, if nothing else reads it."""
    uses = Counter(body.uses())

    def made_for_it(condition: Operand) -> ops.Map | None:
        op = producer(condition)
        return op if isinstance(op, ops.Map) and uses[op.result] == 1 else None

    for op in body.walk():
        if isinstance(op, ops.Map) and op.function is np.where:
            condition, bound, d = op.args
            if (test := made_for_it(condition)) and test.function is operator.or_:
                test = made_for_it(test.args[0])
            if test and test.function in (operator.lt, operator.gt) and test.args == [d, bound]:
                test.args = [TRUE, bound]
