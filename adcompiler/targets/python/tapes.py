"""Use no more tapes than a person would, in a copy of a function that is about to be printed.

Typed IR has a tape for each block, since a list has one type of row. Python's lists take any rows,
and its variables outlive the branch that assigns them. So a branch that runs once needs no tape,
and tapes that are popped in just the opposite order to their filling can be one stack.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from typing import NamedTuple

from adcompiler.analysis.loops import while_branch
from adcompiler.ir import ops
from adcompiler.ir.functions import reached_from
from adcompiler.ir.nodes import Block, Function, Op, Operand, Var
from adcompiler.ir.retry import Retry

Trace = tuple[Hashable, ...]


class _Stack(NamedTuple):
    """A tape with one place that appends to it, and one that pops it or a copy of it."""

    new: Op
    append: Op
    copy: Op | None
    pop: Op


def simplify_tapes(function: Function) -> None:
    body, stacks = function.body, _stacks(function.body)
    once = set(_run_once(body))
    single = [x for x in stacks if {x.append, x.pop} <= once]
    values: dict[Var, Operand] = {}
    for stack in single:
        values.update(zip(stack.pop.results, stack.append.args[1:], strict=True))
    _remove(body, {op for stack in single for op in stack}, values)
    _merge(body, [x for x in stacks if x not in single])


def _stacks(body: Block) -> list[_Stack]:
    users: dict[Operand, list[Op | None]] = defaultdict(list)
    for block in body.all_blocks():
        for result in block.results:
            users[result].append(None)
        for op in block.ops:
            for place, arg in enumerate(op.args):
                users[arg].append(None if place else op)
    stacks = []
    for new in (op for op in body.ops if isinstance(op, ops.NewTape) and not op.args):
        match sorted(users[new.result], key=lambda op: not isinstance(op, ops.Append)):
            case [ops.Append() as append, ops.Pop() as pop]:
                stacks.append(_Stack(new, append, None, pop))
            case [ops.Append() as append, ops.CopyList() as copy]:
                match users[copy.result]:
                    case [ops.Pop() as pop]:
                        stacks.append(_Stack(new, append, copy, pop))
    return stacks


def _run_once(block: Block) -> Iterator[Op]:
    """The operations that run at most once in each sweep."""
    for op in block.ops:
        yield op
        for nested in op.blocks if isinstance(op, (ops.If, Retry)) else ():
            yield from _run_once(nested)


def _remove(body: Block, dropped: set[Op | None], values: Mapping[Var, Operand]) -> None:
    for block in body.all_blocks():
        block.ops = [op for op in block.ops if op not in dropped]
    body.substitute(values)


def _merge(body: Block, stacks: list[_Stack]) -> None:
    """Make them one, if all are filled before any is read, and the pops mirror the appends."""
    if len(stacks) < 2 or len({x.copy is None for x in stacks}) > 1:
        return
    appends, pops = {x.append: x for x in stacks}, {x.pop: x for x in stacks}
    copies = {x.copy for x in stacks if x.copy}
    homes = [block for block in body.all_blocks() if not copies.isdisjoint(block.ops)]
    if len(homes) > 1 or _trace(body, appends, 1) != _trace(body, pops, -1):
        return
    filling, reading = (_places(body, marked) for marked in ({*appends}, {*pops, *copies}))
    if max(filling) >= min(reading):
        return
    news = [op for op in body.ops if any(op is x.new for x in stacks)]
    for first, *others in filter(None, (news, [op for x in homes for op in x.ops if op in copies])):
        _remove(body, {*others}, {op.result: first.result for op in others})


def _places(body: Block, marked: set[Op]) -> list[int]:
    """Which of the function's own statements may run one of the ``marked`` operations."""
    return [
        place
        for place, op in enumerate(body.ops)
        if not isinstance(op, ops.Define)
        and not marked.isdisjoint(Block(ops=[op, *reached_from(op)]).walk())
    ]


def _trace(block: Block, marked: Mapping[Op, _Stack], direction: int, calls: Trace = ()) -> Trace:
    """The stacks in the order of their ``marked`` operations, nested as the control flow is.

    ``calls`` are the functions that ``block`` is in.
    """
    trace: list[Hashable] = []
    for op in block.ops[::direction]:
        if op in marked:
            trace.append(marked[op])
        elif isinstance(op, Retry):
            trace += _trace(op.body, marked, direction, calls)
        elif isinstance(op, ops.Invoke):
            reached = reached_from(op.callee)
            if marked.keys().isdisjoint(Block(ops=[op.callee, *reached]).walk()):
                continue
            if op.callee in calls:
                trace.append(calls[::-1].index(op.callee))
                continue
            inner = _trace(op.callee.body, marked, direction, (*calls, op.callee))
            trace += [("recursive", inner)] if op.callee in reached else inner
        elif not isinstance(op, ops.Define):
            arms = frozenset(_trace(x, marked, direction, calls) for x in _steps(op, marked))
            trace += [(isinstance(op, ops.Loop), arms)] if any(arms) else []
    return tuple(trace)


def _steps(op: Op, marked: Mapping[Op, _Stack]) -> list[Block]:
    """Its blocks. The reverse of a ``while`` has no counterpart of the test."""
    if isinstance(op, ops.Loop) and (branch := while_branch(op)):
        if _places(op.body, {*marked}) == [op.body.ops.index(branch)]:
            return branch.blocks[:1]
    return op.blocks
