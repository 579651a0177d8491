"""Give back its class to an integer that kernels computed as a float.

``total = 0; for ...: total += max(0, v)`` leaves an ``int`` if no ``v`` is positive. A kernel holds
``total`` as a float throughout, and code that gets it from the function could tell: it might make
an array of it, or print it. So a flag follows each such number through the branches and loops, and
it is converted as it leaves.
"""

from __future__ import annotations

import operator
from functools import partial, reduce
from typing import Any

from adcompiler.ir import ops
from adcompiler.ir.builder import Builder
from adcompiler.ir.inference import sample_scalar
from adcompiler.ir.nodes import FALSE, TRUE, Block, Const, Function, Op, Operand, Var
from adcompiler.ir.templates import HOLE
from adcompiler.ir.types import BOOL, Opaque, Scalar, has_kind, members_of
from adcompiler_rules.primitives import select


def restore(function: Function) -> None:
    flags = _Flags(function.body)
    for block in list(function.body.all_blocks()):
        for op in [op for op in block.ops if _lets_out(op)]:
            op.args = [flags.restored(x, block, op) for x in op.args]
    body = function.body
    body.results = [flags.restored(x, body, None) for x in body.results]


def integer_if(is_integer: Any, kind: Any, number: Any) -> Any:
    return kind(number.real) if is_integer else number


def _lets_out(op: Op) -> bool:
    if isinstance(op, ops.Pack):
        return True
    makes_object = any(isinstance(x.type, Opaque) for x in op.results)
    return type(op) is ops.Call and not op.derivative and (op.effect or makes_object)


def _may_be_integer(operand: Operand) -> bool:
    return has_kind(operand.type, "fc") and has_kind(members_of(operand.type)[0], "iu")


class _Flags:
    """Whether each number is an integer. One that is read from a list counts as a float."""

    def __init__(self, body: Block) -> None:
        self._homes = {op: block for block in body.all_blocks() for op in block.ops}
        loops = [op for op in self._homes if isinstance(op, ops.Loop)]
        self._carriers = {param: loop for loop in loops for param in loop.carried}
        self._known: dict[Var, Operand] = {}

    def restored(self, number: Operand, block: Block, before: Op | None) -> Operand:
        if not _may_be_integer(number) or (flag := self._of(number)) == FALSE:
            return number
        assert isinstance(number.type, Scalar)
        kind = type(sample_scalar(number.type.members[0], 0))
        builder = Builder(derivative=True)
        call = ops.ConstantCall([flag, number], integer_if, (HOLE, kind, HOLE))
        result = builder.value(call, number.type)
        block.ops.insert(len(block.ops) if before is None else block.ops.index(before), call)
        return result

    def _of(self, number: Operand) -> Operand:
        if not (isinstance(number, Var) and _may_be_integer(number)):
            return Const(has_kind(number.type, "biu"))
        if number not in self._known:
            op = self._carriers.get(number, number.op)
            if isinstance(op, ops.Loop):
                self._carry(op, (op.results if number.op else op.carried).index(number))
            else:
                self._known[number] = self._computed(op, number)
        return self._known[number]

    def _carry(self, loop: ops.Loop, place: int) -> None:
        param, result = Var(BOOL, "is_integer"), Var(BOOL, "is_integer", loop)
        self._known.update({loop.carried[place]: param, loop.results[place]: result})
        first, updated = self._of(loop.initial[place]), self._of(loop.updated[place])
        loop.args.append(first)
        loop.body.params.append(param)
        loop.body.results.append(updated)
        loop.results.append(result)

    def _computed(self, op: Op | None, number: Var) -> Operand:
        if isinstance(op, ops.If):
            arms = [self._of(block.results[op.results.index(number)]) for block in op.blocks]
            for block, arm in zip(op.blocks, arms, strict=True):
                block.results.append(arm)
            op.results.append(Var(BOOL, "is_integer", op))
            return op.results[-1]
        if isinstance(op, ops.Bind):
            return self._of(op.args[0])
        if not isinstance(op, ops.Map):
            return FALSE
        builder = Builder(derivative=True)
        if op.function in (min, max, select):
            flags = [self._of(x) for x in op.args[-2:]]
            if op.function is select:
                flag: Operand = builder.map(select, op.args[0], *flags)
            else:
                comparison = operator.lt if op.function is min else operator.gt
                beats = builder.map(comparison, *op.args[::-1])
                flag = builder.map(select, beats, *flags[::-1])
        else:
            unknown = [flag for flag in map(self._of, op.args) if flag != TRUE]
            flag = reduce(partial(builder.map, operator.and_), unknown) if unknown else TRUE
        siblings = self._homes[op].ops
        place = siblings.index(op) + 1
        siblings[place:place] = builder.block.ops
        return flag
