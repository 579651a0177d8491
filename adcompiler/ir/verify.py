"""Check the invariants of typed IR. A failure is a fault in the compiler, never in user code."""

from __future__ import annotations

from collections.abc import Sequence

from adcompiler.ir import ops
from adcompiler.ir.nodes import NONE, Block, Function, Op, Operand, Var, variables
from adcompiler.ir.text import to_text
from adcompiler.ir.types import Array, List, Numeric, Scalar, Shape, Type, accepts, has_kind


class InvalidIRError(Exception):
    pass


def verify(function: Function) -> Function:
    try:
        _check_block(function.body, set(), set())
    except InvalidIRError as error:
        raise InvalidIRError(f"{error}\n{to_text(function)}") from None
    return function


def _require(condition: bool, op: Op | None, problem: str, *subjects: object) -> None:
    if not condition:
        problem = problem.format(*subjects)
        where = f" from {op.origin.position}" if op is not None and op.origin else ""
        raise InvalidIRError(f"{type(op).__name__ if op else 'block'}{where}: {problem}")


def _check_block(block: Block, visible: set[Var], defined: set[Var]) -> None:
    def define(new: Sequence[Var], op: Op | None) -> None:
        for var in new:
            _require(var not in defined, op, "{} is defined twice", var)
            _require(var.op is op, op, "{} does not point to its definition", var)
            defined.add(var)
            visible.add(var)

    def use(operands: Sequence[Operand], op: Op | None) -> None:
        for var in variables(operands):
            _require(var in visible, op, "{} is not in scope", var)

    define(block.params, None)
    for op in block.ops:
        use(op.args, op)
        is_function = isinstance(op, ops.Define)  # Its block may call it.
        define(op.results if is_function else (), op)
        for nested in op.blocks:
            _check_block(nested, visible, defined)
        _check_types(op)
        define(() if is_function else op.results, op)
    use(block.results, None)
    visible.difference_update(block.definitions())


def _check_row(op: Op, columns: Sequence[Type], row: Sequence[Operand]) -> None:
    _require(len(row) == len(columns), op, "the row has the wrong width")
    for column, value in zip(columns, row, strict=True):
        _require(accepts(column, value.type), op, "{} does not fit in {}", value.type, column)


def _is_scalar(operand: Operand, kinds: str) -> bool:
    return isinstance(operand.type, Scalar) and has_kind(operand.type, kinds)


def _check_types(op: Op) -> None:
    first = op.args[0].type if op.args else None
    if isinstance(op, ops.If):
        _require(_is_scalar(op.args[0], "b"), op, "the condition is not a boolean")
        for block in op.blocks:
            _check_row(op, [result.type for result in op.results], block.results)
    elif isinstance(op, ops.Loop):
        _require(all(x == NONE or _is_scalar(x, "iu") for x in op.bounds), op, "bad bounds")
        _require(_is_scalar(op.proceed, "b"), op, "proceed is not a boolean")
        _require(not (op.backwards and op.stops_early), op, "a backwards loop stops early")
        for row in op.initial, op.updated, op.results:
            _check_row(op, [param.type for param in op.carried], row)
    elif isinstance(op, ops.Invoke):
        _check_row(op, [param.type for param in op.callee.body.params], op.arguments)
        _check_row(op, [result.type for result in op.results], op.callee.body.results)
    elif isinstance(op, ops.Map):
        _require(all(isinstance(arg.type, Numeric) for arg in op.args), op, "not numeric")
    elif isinstance(op, (ops.Append, ops.SetRow, ops.GetRow, ops.Pop, ops.Length, ops.CopyList)):
        _require(isinstance(first, List), op, "the operand is not a list")
        if isinstance(op, (ops.Append, ops.SetRow)) and isinstance(first, List):
            _check_row(op, first.columns, op.args[1 + isinstance(op, ops.SetRow) :])
    elif isinstance(op, (ops.Keyed, ops.Transpose, ops.Copy, ops.ShapeOf, ops.Reduce, ops.Scan)):
        _require(isinstance(first, Array), op, "the operand is not an array")
    elif isinstance(op, (ops.Reshape, ops.Broadcast, ops.SumTo)):
        _require(isinstance(op.args[1].type, Shape), op, "the second operand is not a shape")
