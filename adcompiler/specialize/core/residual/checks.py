"""Check that the operations left as Python can hide no derivative, and move the fixed ones up.

An active value could reach one in three ways. It could be, or have a bearing on, an operand. Typed
code could write it into an operand that the result still holds. Or typed code could store it in an
outside object that the operation reads. The first two are decided here, and a guard rules out the
third for each call.

An operation whose operands are fixed for the whole call, such as ``table.at["high", "gain"]``, is
*hoisted* to the start. It then costs nothing in a loop, leaves the loop fit for native code, and
has its guard before any effect.
"""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import nullcontext
from typing import Any

import numpy as np

from adcompiler.analysis.aliases import Aliases
from adcompiler.analysis.influence import Influence
from adcompiler.errors import UntypableError
from adcompiler.ir import ops
from adcompiler.ir.builder import Builder
from adcompiler.ir.checkpoints import has_marks
from adcompiler.ir.nodes import Function, Op, Var, variables
from adcompiler.ir.types import Array, List, Opaque, Scalar, has_kind, is_reference
from adcompiler.objects.parts import traverse
from adcompiler.specialize.core.context import Context
from adcompiler.specialize.core.guards import Source
from adcompiler.specialize.core.hints import Restart
from adcompiler.specialize.core.residual.data import is_users_function, referents
from adcompiler.specialize.core.speculation import is_guess, is_output
from adcompiler.specialize.core.values import opaque_class
from adcompiler_rules import guesses
from adcompiler_rules.readers import reads_file


def residuals_in(function: Function) -> list[ops.Residual]:
    return [op for op in function.body.walk() if isinstance(op, ops.Residual)]


def check(context: Context, function: Function, active: Iterable[Var]) -> list[Var]:
    """``active`` are the parameters that may be. Gives the opaque ones that are read."""
    aliases, residuals = Aliases(function), residuals_in(function)
    influence = Influence(function, aliases, active, stops=_gives_truth)
    if reached := [op for op in residuals if any(x in influence for x in op.args)]:
        sites = {context.guesses.sites_of_ops.get(op) for op in _first(reached)} - {None}
        if sites <= context.hints.differentiated:
            raise UntypableError("a differentiated value reaches this line", reached[0].origin)
        context.hints.differentiated |= sites
        raise Restart
    numbers = {op.args[0] for op in residuals if is_guess(op) and _gives_number(op)}
    for op in residuals:
        _check_memory(
            context, aliases, op, keeps=not (_gives_number(op) or op.results[0] in numbers)
        )
    handles = _objects_read(function)
    sources = [context.inputs.leaves[handle] for handle in handles]
    sources += context.guesses.read_by_helpers
    if any(map(context.inputs.is_in_variable, sources)):
        raise UntypableError("a part of a differentiated argument is read as Python")
    lists = [x.type for x in function.body.results if isinstance(x.type, List)]
    if any(isinstance(column, Opaque) for rows in lists for column in rows.columns):
        raise UntypableError("the value holds objects whose floats are not known")
    if residuals and any(record.kind is type for record, _ in context.stored):
        raise UntypableError("a line that is left as Python might read a counter of a class")
    if sources and has_marks(function):
        raise UntypableError("checkpointed code might read an object again after it has changed")
    _check_text(function, influence, residuals)
    _guard_written(context, function, aliases, sources)
    _hoist(function, aliases)
    return handles


def _check_text(function: Function, influence: Influence, residuals: list[ops.Residual]) -> None:
    """A number can come back from text by ways that no analysis sees, such as a file."""
    operations = list(function.body.walk())
    texts = {x for op in operations for x in op.results if x.type == Opaque(str) and x in influence}
    texts -= {x for op in operations if op.has_effect or _makes_error(op) for x in op.args}
    has_output = any(map(is_output, operations))
    for op in residuals:
        if (texts and op.function is float) or ((texts or has_output) and reads_file(op.function)):
            raise UntypableError("floats are read from text in a call that makes text", op.origin)


def _makes_error(op: Op) -> bool:
    return any(issubclass(opaque_class(x) or object, BaseException) for x in op.results)


def _gives_truth(op: Op) -> bool:
    """Like a branch, a comparison hands on no derivative that could be lost."""
    return isinstance(op, ops.Map) and has_kind(op.result.type, "b")


def _first(reached: list[ops.Residual]) -> list[ops.Residual]:
    """Those that follow from these may be typed in another way, once these are."""
    return [op for op in reached if not any(x.op in reached for x in variables(op.args))]


def _objects_read(function: Function) -> list[Var]:
    """The opaque parameters, but for those that are only stored into, or draw random numbers."""
    body = function.body
    used = {x for op in body.walk() if not _only_acts(op) for x in op.args}
    used |= {x for block in body.all_blocks() if block is not body for x in block.results}
    return [x for x in body.params if opaque_class(x) and x in used]


def _only_acts(op: Op) -> bool:
    return op.has_effect and not isinstance(op, ops.Residual)


def _gives_number(op: ops.Residual) -> bool:
    return all(isinstance(x.type, Scalar) for x in op.results)


def _check_memory(context: Context, aliases: Aliases, op: ops.Residual, keeps: bool) -> None:
    """It ``keeps`` its operands if its result may hold them."""
    arrays = [x for x in (*variables(op.args), *op.results) if isinstance(x.type, Array)]
    if arrays and context.inputs.twins.placement().uses_device:
        raise UntypableError("an array on the device meets a line of plain Python", op.origin)
    if any(is_reference(x.type) and aliases.is_written(x) for x in op.results):
        raise UntypableError("an array is written that an object may hold", op.origin)
    if keeps and any(aliases.may_be_overwritten(x, op) for x in op.args):
        raise UntypableError("an array is written after a library has been given it", op.origin)


def _guard_written(
    context: Context, function: Function, aliases: Aliases, read: list[Source]
) -> None:
    leaves = context.inputs.leaves
    written = [leaves[x] for x in function.body.params if aliases.holds_written(x)]
    written += [record.source for record, _ in context.stored if record.source]
    slots = {(record.source, key) for record, key in context.stored}
    for source in dict.fromkeys(read) if written else ():
        is_assigned = (source.parent, source.step) in slots
        if is_assigned or not is_apart(source.example, *(x.example for x in written)):
            raise UntypableError(f"{source.spelled()} holds something that the call writes")
        condition = "{}(" + ", ".join(["{}"] * (1 + len(written))) + ")"
        context.inputs.guards.require(condition, is_apart, source, *written)


def is_apart(holder: object, *written: Any) -> bool:
    """Whether nothing that ``holder`` leads to is, or shares memory with, one of the others."""
    targets = list(traverse(written, lambda x: x if type(x) in (list, tuple) else ()))
    identities = {id(x) for x in targets if not isinstance(x, (float, complex, np.generic))}
    identities |= {id(vars(x)) for x in written if type(x).__dictoffset__}
    arrays = [x for x in targets if isinstance(x, np.ndarray)]
    for part in traverse([holder], referents):
        if id(part) in identities or (part is not holder and is_users_function(part)):
            return False
        if issubclass(type(part), np.ndarray) and any(np.may_share_memory(part, x) for x in arrays):
            return False
    return True


def _hoist(function: Function, aliases: Aliases) -> None:
    body = function.body
    effects = [op for op in body.walk() if is_output(op)]
    if any(isinstance(op, (ops.Foreign, ops.ConstantCall)) for op in effects):
        return  # A function that typed code does not look into may change anything.
    fixed = {x for x in body.params if not aliases.holds_written(x)}
    hoisted: dict[Op, None] = {}
    for op in residuals_in(function):
        if fixed.issuperset(variables(op.args)) and not op.has_effect:
            fixed.update(op.results)
            hoisted[op] = None
    if not hoisted:
        return
    for block in body.all_blocks():
        block.ops = [op for op in block.ops if op not in hoisted]
    start = Builder(origin=next(iter(hoisted)).origin)
    # With no effects, a call that raises is simply made again.
    is_watched = effects or any(map(aliases.holds_written, body.params))
    if is_watched:
        start.emit(ops.Enter([], guesses.ReadingAhead, ()))
    start.block.ops += hoisted
    if is_watched:
        start.emit(ops.Exit([], nullcontext, ()))
    body.ops[:0] = start.block.ops
