"""Decide which temporaries are printed inside the expression that uses them.

``t = a * b; y = t + c`` is printed as ``y = a * b + c`` if ``t`` has no name of the user's and one
use, and if moving it there crosses no write of its inputs and reorders no exceptions. Operations
that may raise or warn share a statement only if they come from the same line of the user's.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

from adcompiler.errors import Origin
from adcompiler.ir import ops
from adcompiler.ir.nodes import Block, Function, Op, Var, variables
from adcompiler.ir.templates import HOLE
from adcompiler.ir.types import Array, List, has_kind
from adcompiler_rules.primitives import select

# Limits on the nesting and the operations of one statement, to keep it readable.
MAX_DEPTH = 9
MAX_SIZE = 20
MAX_DISTANCE = 400  # Operations that one is moved past. Without a bound, time is quadratic.
_DESCRIBES = (ops.ShapeOf, ops.MakeShape, ops.Extent, ops.Bind, ops.Index, ops.Transpose)


def is_arithmetic(op: Op) -> bool:
    """Whether it may set a floating-point flag, which NumPy would turn into a warning."""
    if isinstance(op, (ops.Store, ops.Copy)):
        target = op.args[0].type if isinstance(op, ops.Store) else op.result.type
        source = op.args[-1].type
        return has_kind(source, "fc") and getattr(source, "dtype", 0) != getattr(target, "dtype", 0)
    if isinstance(op, (ops.Map, ops.Call, ops.SumTo, ops.Accumulate)):
        return op.has_effect or any(has_kind(x.type, "fc") for x in (*op.args, *op.results))
    return False


def same_line(first: Origin | None, second: Origin | None) -> bool:
    lines = [[(at.file, at.line) for at in origin or ()] for origin in (first, second)]
    return lines[0] == lines[1]


@dataclass
class _Tree:
    """A statement, and the operations folded into it so far."""

    root: Op | None  # None for the end of a block
    place: int
    members: set[Op] = field(default_factory=set)


def find_inlined(function: Function) -> set[Var]:
    uses = Counter(function.body.uses())
    inlined: set[Var] = set()
    for block in function.body.all_blocks():
        _inline_block(block, uses, inlined, block is function.body)
    return inlined


def _inline_block(block: Block, uses: Counter[Var], inlined: set[Var], returns: bool) -> None:
    # For each variable: the statement that reads it, how deep, and whether only on a condition.
    readers: dict[Var, tuple[_Tree, int, bool]] = {}
    if returns or block.params:  # The results of a function, or whether a loop proceeds
        ending = _Tree(None, len(block.ops))
        leaving = block.results if returns else block.results[:1]
        readers = dict.fromkeys(variables(leaving), (ending, 0, False))
    for place, op in reversed(list(enumerate(block.ops))):
        tree, depth, conditional = _Tree(op, place), 0, False
        if _is_expression(op) and uses[op.result] == 1 and op.result in readers:
            host, level, lazy = readers[op.result]
            fits = level < MAX_DEPTH and len(host.members) < MAX_SIZE
            fits = fits or (isinstance(op, _DESCRIBES) and level < 2 * MAX_DEPTH)
            if fits and not (lazy and op.can_raise) and _may_join(op, host, block, place):
                tree, depth, conditional = host, level + 1, lazy
                inlined.add(op.result)
                host.members.add(op)
        chooses = isinstance(op, ops.Map) and op.function is select
        for position, arg in enumerate(op.args):
            if isinstance(arg, Var):
                readers[arg] = tree, depth, conditional or (chooses and position > 0)


def _is_expression(op: Op) -> bool:
    if len(op.results) != 1 or op.blocks or op.writes or op.has_effect:
        return False
    return op.result.name is None and not (isinstance(op, ops.Call) and op.returns is not HOLE)


def _may_join(op: Op, host: _Tree, block: Block, place: int) -> bool:
    if op.can_raise or is_arithmetic(op):
        # A statement is blamed on one line, and is either silenced or not.
        peers = [host.root] if host.root else [x for x in host.members if x.can_raise][:1]
        if host.root is None and op.derivative:
            return False
        for peer in peers:
            if peer.derivative != op.derivative or not same_line(peer.origin, op.origin):
                return False
    if host.place - place > MAX_DISTANCE:
        return False
    crossed = (x for x in block.ops[place + 1 : host.place] if x not in host.members)
    return not any(_conflict(op, x) for other in crossed for x in _with_nested(other))


def _with_nested(op: Op) -> list[Op]:
    return [op, *(inner for block in op.blocks for inner in block.walk())]


def _conflict(op: Op, later: Op) -> bool:
    """Whether ``op`` must run before ``later``."""
    if op.can_raise:
        if later.has_effect or (later.writes and not later.derivative):
            return True
        if later.can_raise and not same_line(op.origin, later.origin):
            return True
    if isinstance(op, _DESCRIBES) or not (later.writes or later.has_effect):
        return False
    if isinstance(op, (ops.Call, ops.Fetch)) and not isinstance(op, (ops.Reduce, ops.Contract)):
        return True
    written = (Array, List) if later.has_effect else type(later.args[0].type)
    return any(isinstance(arg.type, written) for arg in op.args)
