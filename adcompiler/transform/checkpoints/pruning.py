"""Cut a replay down to what its reverse sweep needs. The first run has done all the rest."""

from __future__ import annotations

from adcompiler.analysis.aliases import Aliases, row_of
from adcompiler.ir import ops
from adcompiler.ir.nodes import Function, Op, Var
from adcompiler.ir.types import Array
from adcompiler.optimize.dead_code import remove_dead_code

_READS_NO_ELEMENT = ops.View, ops.Bind, ops.ShapeOf, ops.Allocate, ops.If, ops.Loop


def prune(function: Function, count: int) -> tuple[Function, list[bool]]:
    """Also tells, of the first ``count`` parameters, which have a value that is still needed.

    An array that is only written, such as a trace, loses its writes and so needs no snapshot.
    """
    for block in function.body.all_blocks():
        block.ops = [op for op in block.ops if not isinstance(op, ops.Raise)]
    _drop_unused(function)
    for place in range(count):
        param = function.body.params[place]
        if isinstance(param.type, Array) and Aliases(function).is_written(param):
            trial = _without_writes(function, place)
            if not _is_read(trial.body.params[place], trial, Aliases(trial)):
                function = trial
    aliases, used = Aliases(function), set(function.body.uses())
    return function, [
        param in used and (not isinstance(param.type, Array) or _is_read(param, function, aliases))
        for param in function.body.params[:count]
    ]


def _drop_unused(function: Function) -> None:
    """The user's operations go too: they did not raise the first time."""
    theirs = [op for op in function.body.walk() if not op.derivative]
    for op in theirs:
        op.derivative = True
    remove_dead_code(function, Aliases(function))
    for op in theirs:
        op.derivative = False


def _without_writes(function: Function, place: int) -> Function:
    trial = function.clone()
    writes = set(Aliases(trial).writes(trial.body.params[place]))
    for block in trial.body.all_blocks():
        block.ops = [op for op in block.ops if op not in writes]
    _drop_unused(trial)
    return trial


def _is_read(array: Var, function: Function, aliases: Aliases) -> bool:
    def reads(op: Op) -> bool:
        if isinstance(op, _READS_NO_ELEMENT) or row_of(op):
            return False
        return any(aliases.may_overlap(array, arg) for arg in op.args[op.writes :])

    return any(map(reads, function.body.walk()))
