"""Raise where Python's arithmetic would, in code that has made NumPy's numbers of its arguments."""

from __future__ import annotations

import operator

from adcompiler.aot import support
from adcompiler.ir import ops
from adcompiler.ir.nodes import Const, Function, Op, Operand
from adcompiler.ir.templates import HOLE
from adcompiler.ir.types import AnyRank, Scalar


def raise_as_python_does(function: Function) -> None:
    """Put a check before each division or power whose operands may both be Python's numbers."""
    calls = (op for op in function.body.walk() if isinstance(op, ops.Foreign))
    for rule in dict.fromkeys(op.rule.typed for op in calls if op.rule and op.rule.typed):
        raise_as_python_does(Function("body", rule.body))
    python = {var for var in function.body.params if isinstance(var.type, AnyRank)}

    def may_be_python(x: Operand) -> bool:
        return x in python or (isinstance(x.type, Scalar) and x.type.flavor != "numpy")

    def is_on_python(op: Op) -> bool:
        if isinstance(op, ops.Map):
            is_operator = getattr(op.function, "__module__", "") in ("_operator", "builtins")
            return is_operator and all(map(may_be_python, op.args))
        is_name = isinstance(op, (ops.Bind, ops.Widen)) and getattr(op, "fact", "class") == "class"
        return is_name and may_be_python(op.args[0])

    steps, count = list(function.body.walk()), -1
    while count < (count := len(python)):
        for op in steps:
            found = [new for old, new in ops.flows(op) if may_be_python(old)]
            found += op.results if is_on_python(op) else ()
            python.update(x for x in found if isinstance(x.type, AnyRank))
    for block in list(function.body.all_blocks()):
        for op in [x for x in block.ops if isinstance(x, ops.Map) and x.result in python]:
            if is_on_python(op) and _may_raise(op):
                templates = op.function, HOLE, HOLE
                check = ops.Call(
                    list(op.args), support.try_on_numbers, templates, returns=None, effect=True
                )
                check.origin = op.origin
                block.ops.insert(block.ops.index(op), check)


def _may_raise(op: ops.Map) -> bool:
    known = op.args[-1].value if isinstance(op.args[-1], Const) else None
    if op.function is operator.pow:
        return not (isinstance(known, (int, float)) and known >= 0 and known % 1 == 0)
    return op.function in (operator.truediv, operator.floordiv, operator.mod) and not known
