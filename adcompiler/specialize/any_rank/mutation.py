"""Where a number and an array differ: ``a += b`` and ``a[i]``.

``a += b`` rebinds a number and writes an array. It is typed as ``a = a + b`` while nothing else can
see ``a``, and otherwise as a branch on the class. ``a[i]`` copies a number and views an array. It
is typed as a view, and needs a signature only where a later write could tell the two apart.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from adcompiler.analysis.aliases import Aliases, row_of
from adcompiler.errors import SignatureNeededError
from adcompiler.ir import ops
from adcompiler.ir.nodes import Block, Function, Op, Operand, Var, producer, variables
from adcompiler.ir.templates import HOLE
from adcompiler.ir.types import BOOL, AnyRank, has_kind
from adcompiler.specialize.core import control
from adcompiler.specialize.core.context import Context
from adcompiler.specialize.core.hints import Restart
from adcompiler.specialize.core.intrinsics import find_intrinsic
from adcompiler.specialize.core.narrowing import as_integer, is_any_rank
from adcompiler.specialize.core.values import Value, is_array, is_operand


def _is_element(op: Op | None) -> bool:
    """Whether it indexes by integers alone, and so gives a number if they use up the axes."""
    if not (isinstance(op, ops.Index) and isinstance(op.result.type, AnyRank)):
        return False
    return set(op.pattern) <= {"index"} and ops.ELLIPSIS not in op.key


def _may_be_number(value: Value) -> bool:
    op = producer(value) if is_operand(value) else None
    is_sure = isinstance(op, (ops.Index, ops.Allocate, ops.Copy)) and not _is_element(op)
    return is_any_rank(value) and not is_sure


def updating(function: Any, owner: Value, old: Value) -> Any:
    """The operator for ``owner[key] += ...``. The result is stored back, so it may be new."""
    if is_array(owner) and _may_be_number(old):
        return getattr(operator, f"__{function.__name__.removeprefix('i')}__")
    return function


def in_place(name: str, context: Context, left: Operand, right: Value) -> Any:
    if not _may_be_number(left):
        return NotImplemented

    def rebind() -> Value:
        return context.apply(getattr(operator, f"__{name}__"), left, right)

    def write() -> Value:
        usual = find_intrinsic(getattr(operator, f"__i{name}__"))
        assert usual is not None
        return usual(context, left, right)  # type: ignore[no-any-return]

    if context.site in context.hints.shared_updates:
        test = ops.Call([left], isinstance, (HOLE, np.ndarray))
        return control.branch(context, context.builder.value(test, BOOL), write, rebind)
    result = rebind()
    context.rebindings[context.builder.block.ops[-1]] = context.site
    return result


def check_mutation(context: Context, function: Function) -> None:
    """Check what typing supposed of ``+=`` and of elements, or start again knowing better."""
    aliases, live = Aliases(function), _liveness(function.body)
    shared = _shared(function, aliases, live, context.rebindings.__contains__)
    for op, site in context.rebindings.items():
        if op in live and aliases.memory.find(op.args[0]) in shared:
            context.hints.shared_updates.add(site)
            raise Restart
    for op in function.body.walk():
        indices = [x for x in op.args[1:] if is_any_rank(x) and not has_kind(x.type, "b")]
        if isinstance(op, ops.Gather) and indices:
            if any(map(aliases.is_written, variables([op.args[0], op.result]))):
                for index in indices:
                    as_integer(context, index)
                raise SignatureNeededError("an index may or may not be an array", op.origin)
    _check_elements(function, aliases, live)


def _liveness(body: Block) -> dict[Op, set[Var]]:
    """The variables that may be read after each operation."""
    found: dict[Op, set[Var]] = {}

    def visit(block: Block, later: set[Var]) -> None:
        live = later | set(variables(block.results))
        for op in reversed(block.ops):
            found[op] = live = live - set(op.results)
            free = {var for inner in op.blocks for var in inner.free_variables()}
            for inner in op.blocks:
                visit(inner, live | free if isinstance(op, ops.Loop) else live)
            live = live | free | set(variables(op.args))

    visit(body, set())
    return found


def _shared(
    function: Function, aliases: Aliases, live: dict[Op, set[Var]], is_update: Callable[[Op], bool]
) -> set[Any]:
    """The sets of memory in which a value may have a second name when it is updated."""

    def suspects() -> Iterator[Operand]:
        yield from function.body.params
        for op, later in live.items():
            if is_update(op):
                yield from later.intersection(op.args[:1])
            elif isinstance(op, ops.Loop):
                still_read = later.union(op.body.free_variables())
                for row in op.initial, op.updated:
                    yield from (x for x in row if x in still_read or row.count(x) > 1)
            elif isinstance(op, ops.If):
                for row in (block.results for block in op.blocks):
                    yield from (x for x in row if x in later or row.count(x) > 1)
            elif isinstance(op, (ops.View, ops.Bind)) or getattr(op, "may_alias", False):
                yield op.args[0]
            elif op.has_effect and not isinstance(op, ops.Raise) or row_of(op):
                yield from (*op.args, *op.results)

    return {aliases.memory.find(var) for var in variables(suspects())}


def _check_elements(function: Function, aliases: Aliases, live: dict[Op, set[Var]]) -> None:
    steps = list(function.body.walk())
    indexed = {
        op.args[0]
        for op in steps
        if isinstance(op, ops.Keyed) and set(op.pattern) - {"new"} and ops.ELLIPSIS not in op.key
    }
    reads = [op for op in steps if _is_element(op) and aliases.is_written(op.result)]
    elements = {op.result for op in reads} - indexed
    edges = [edge for op in steps for edge in _namings(op)]
    while more := {new for old, new in edges if old in elements} - elements:
        elements |= more
    for op in (op for op in steps if isinstance(op, ops.Write)):
        memory = aliases.memory.find(op.args[0])
        if any(memory in aliases.memory.arrays_in(x) for x in elements & {*live[op], op.args[0]}):
            raise SignatureNeededError(
                "this changes an item that was read earlier if it is a row, but not if a number",
                op.origin,
            )
    for read in reads:  # The optimizer may move a view past a write, so it has to be one.
        assert isinstance(read, ops.Index)
        read.pattern, read.args = (*read.pattern, "index"), [*read.args, ops.ELLIPSIS]


def _namings(op: Op) -> Iterator[tuple[Operand, Var]]:
    """Each ``(old, new)`` where ``new`` may name or hold what ``old`` does."""
    yield from ops.flows(op)
    if isinstance(op, (ops.View, ops.Bind, ops.CopyList)):
        yield op.args[0], op.result
    elif row := row_of(op):
        for rows, value in (
            (rows, value) for rows in variables(row[:1]) for value in variables(row[1])
        ):
            yield from ((value, rows), (rows, value))
