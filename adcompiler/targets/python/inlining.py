"""Decide which temporaries are printed inside the expression that uses them.

``t = a * b; y = t + c`` is printed as ``y = a * b + c`` if ``t`` has no name of the user's and one
use, and if moving it there crosses no write of its inputs and reorders no exceptions. Operations
that may raise or warn share a statement only if they come from the same line of the user's.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from adcompiler.ir import ops
from adcompiler.ir.nodes import Block, Function, Op, Operand, Var, variables
from adcompiler.ir.templates import HOLE
from adcompiler.ir.types import Array, List, Scalar, dtype_of, has_kind, is_reference
from adcompiler.targets.python.iteration import Item, same_line
from adcompiler.targets.python.overlap import may_overlap, private_arrays
from adcompiler_rules.primitives import select

# Limits on the nesting and the operations of one statement, to keep it readable.
MAX_DEPTH = 9
MAX_SIZE = 20
MAX_CHOICE = 12
MAX_DISTANCE = 400  # Operations that one is moved past. Without a bound, time is quadratic.
_DESCRIBES = (ops.ShapeOf, ops.MakeShape, ops.Extent, ops.Bind, ops.Index, ops.Transpose)


def is_conversion(op: Op | None) -> bool:
    """Whether it makes a Python float of a derivative."""
    return isinstance(op, ops.Map) and op.function is float and op.derivative


def _lists_floats(op: Op) -> bool:
    """Whether it is ``np.array([a, b])`` of doubles, which neither raises nor warns."""
    if not isinstance(op, ops.Assemble) or dtype_of(op.result.type) != np.float64:
        return False
    return all(isinstance(x.type, Scalar) and has_kind(x.type, "f") for x in op.args)


def is_to_blame(op: Op) -> bool:
    """Whether a statement that holds it must be blamed on its line."""
    return (op.can_raise or is_arithmetic(op)) and not _lists_floats(op)


def is_arithmetic(op: Op) -> bool:
    """Whether it may set a floating-point flag, which NumPy would turn into a warning."""
    if isinstance(op, (ops.Store, ops.Copy)):
        target = op.args[0].type if isinstance(op, ops.Store) else op.result.type
        source = op.args[-1].type
        return has_kind(source, "fc") and getattr(source, "dtype", 0) != getattr(target, "dtype", 0)
    if is_conversion(op):
        return False
    if isinstance(op, (ops.Map, ops.Call, ops.SumTo, ops.Accumulate)):
        return op.has_effect or any(has_kind(x.type, "fc") for x in (*op.args, *op.results))
    return False


@dataclass
class _Tree:
    """A statement, and the operations folded into it so far."""

    root: Op | None  # None for the end of a block
    place: int
    members: set[Op] = field(default_factory=set)
    returns: bool = False


def find_inlined(function: Function) -> set[Var]:
    uses = Counter(function.body.uses())
    inlined: set[Var] = set()
    private = private_arrays(function)
    for block in reversed(list(function.body.all_blocks())):  # A branch depends on its arms.
        for op in block.ops:
            if isinstance(op, ops.If) and len(op.results) == 1:
                inlined |= _inlined_in_choice(op, uses, inlined, private)
                if is_choice(op, inlined):  # In ``a and b``, the arm that gives ``a`` has no text.
                    uses.subtract(variables(x for x in _given(op) if x is op.args[0]))
        # The results of a function are expressions, and so is whether a loop proceeds.
        leaving = block.results if block is function.body else block.results[: bool(block.params)]
        ending = _Tree(None, len(block.ops), returns=block is function.body)
        inlined |= _inlined_in(block, ending, leaving, uses, inlined, private)
    return inlined


def is_choice(op: Op, inlined: set[Var]) -> bool:
    """Whether it is a branch that is printed as ``a if condition else b``."""
    if not (isinstance(op, ops.If) and len(op.results) == 1):
        return False
    inner = [x for block in op.blocks for x in block.ops]
    is_brief = len(_with_nested(op)) <= MAX_CHOICE
    return is_brief and all(x.results and x.results[0] in inlined for x in inner)


def _given(branch: ops.If) -> list[Operand]:
    return [arm.results[0] for arm in branch.blocks]


def _inlined_in_choice(
    op: ops.If, uses: Counter[Var], inlined: set[Var], private: set[Operand]
) -> set[Var]:
    """The results of all the operations in both arms, if each arm can be one expression."""
    found: set[Var] = set()
    for arm in op.blocks if len(_with_nested(op)) <= MAX_CHOICE else ():
        found |= _inlined_in(
            arm, _Tree(op, len(arm.ops)), arm.results, uses, inlined, private, op.result
        )
    return found if is_choice(op, found) else set()


def _inlined_in(
    block: Block,
    ending: _Tree,
    leaving: list[Operand],
    uses: Counter[Var],
    nested: set[Var],
    private: set[Operand],
    heir: Var | None = None,
) -> set[Var]:
    """The values ``leaving`` the block are printed in its ``ending``, and go to ``heir``."""
    inlined: set[Var] = set()
    # For each variable: the statement that reads it, how deep, and whether only on a condition.
    readers = dict.fromkeys(variables(leaving), (ending, 0, False))
    for place, op in reversed(list(enumerate(block.ops))):
        tree, depth, conditional = _Tree(op, place), 0, False
        if _is_expression(op, nested) and uses[op.result] == 1 and op.result in readers:
            host, level, lazy = readers[op.result]
            heirs = [heir] if heir else host.root.results if host.root and op.derivative else []
            is_anonymous = op.result.is_temporary or any(x.name == op.result.name for x in heirs)
            fits = level < MAX_DEPTH and len(host.members) < MAX_SIZE
            fits = fits or (
                (isinstance(op, _DESCRIBES) or is_conversion(op)) and level < 2 * MAX_DEPTH
            )
            parts = _with_nested(op)
            if is_anonymous and fits and not (lazy and any(x.can_raise for x in parts)):
                if all(_may_join(x, host, block, place, private) for x in parts):
                    tree, depth, conditional = host, level + 1, lazy
                    inlined.add(op.result)
                    host.members.update(parts)
        chooses = isinstance(op, ops.Map) and op.function is select
        for position, arg in enumerate(op.args):
            if isinstance(arg, Var):
                readers[arg] = tree, depth, conditional or (chooses and position > 0)
    return inlined


def _is_expression(op: Op, inlined: set[Var]) -> bool:
    if op.blocks:
        return is_choice(op, inlined)
    if len(op.results) != 1 or op.writes or op.has_effect or isinstance(op, Item):
        return False
    return not (isinstance(op, ops.Call) and op.returns is not HOLE)


def _may_join(op: Op, host: _Tree, block: Block, place: int, private: set[Operand]) -> bool:
    if op.can_raise or is_arithmetic(op):
        # A statement is blamed on one line, and is either silenced or not.
        peers = [host.root] if host.root else [x for x in host.members if x.can_raise][:1]
        if host.root and _lists_floats(host.root) and host.root.derivative == op.derivative:
            peers = [x for x in host.members if is_to_blame(x)]  # Its items may begin a new line.
        if host.returns and op.derivative:
            return False
        for peer in peers:
            if peer.derivative != op.derivative or not same_line(peer.origin, op.origin):
                return False
    if host.place - place > MAX_DISTANCE:
        return False
    crossed = (x for x in block.ops[place + 1 : host.place] if x not in host.members)
    return not any(must_precede(op, x, private) for other in crossed for x in _with_nested(other))


def _with_nested(op: Op) -> list[Op]:
    return [op, *(inner for block in op.blocks for inner in block.walk())]


def must_precede(op: Op, later: Op, private: set[Operand]) -> bool:
    """Whether ``op`` must run before ``later``."""
    if op.can_raise:
        if later.has_effect or (later.writes and not later.derivative):
            return True
        if later.can_raise and not same_line(op.origin, later.origin):
            return True
    if isinstance(op, ops.ShapeOf) and isinstance(array := op.args[0], Var):
        # The array would outlive its name, and so need a second one.
        return any(x.name == array.name for x in later.results if not x.is_temporary)
    if isinstance(op, _DESCRIBES) or not (later.writes or later.has_effect):
        return False
    if isinstance(op, (ops.Call, ops.Fetch)) and not isinstance(op, (ops.Reduce, ops.Contract)):
        return True
    if later.has_effect:
        return any(isinstance(arg.type, (Array, List)) for arg in op.args)
    written = later.args[0]
    read = (arg for arg in op.args if isinstance(arg.type, List) == isinstance(written.type, List))
    return any(is_reference(x.type) and may_overlap(x, written, private) for x in read)
