"""Recover the idioms that typed IR spells out, in a copy of a function that is about to be printed.

    if len(y) < 2: raise ...                          a, b = y
    if len(y) > 2: raise ...
    a = y[0]; b = y[1]

    for i in range(len(xs)):                          for x in xs:
        x = xs[i]

    shape = x.shape                                   d_x = np.zeros(x.shape)
    ...; d_x = np.zeros(shape)

Only the printer knows the operations that these make.
"""

from __future__ import annotations

import operator
from collections import Counter
from dataclasses import dataclass
from itertools import compress, pairwise, takewhile

import numpy as np

from adcompiler.analysis.shapes import Shapes, size_of
from adcompiler.errors import Origin
from adcompiler.ir import ops
from adcompiler.ir.nodes import (
    ONE,
    ZERO,
    Block,
    Const,
    Function,
    Op,
    Operand,
    Var,
    clone_op,
    producer,
    variables,
)
from adcompiler.ir.retry import Retry
from adcompiler.ir.templates import HOLE
from adcompiler.ir.types import (
    INT,
    Array,
    Scalar,
    dtype_of,
    has_axes,
    has_kind,
    is_unranked,
    rank_of,
)
from adcompiler.optimize.dead_code import keep_carried
from adcompiler.targets.python.products import fuse_quotients
from adcompiler_rules.primitives import select

_MOST_TARGETS = 6  # in the header of a loop
_OPPOSITES = {operator.lt: operator.ge, operator.le: operator.gt, operator.eq: operator.ne}
_OPPOSITES |= {second: first for first, second in _OPPOSITES.items()}


class Unpack(Op):
    """``array -> items...``, all of them, or else the ``ValueError`` of Python's unpacking."""


class Item(Op):
    """``-> row``: the first operation in the body of a ``ForEach``."""

    total = True


@dataclass(eq=False)
class ForEach(ops.Loop):
    """A loop over the array or list that stands in place of its ``stop``."""


def recover_idioms(function: Function, is_native: bool, iterates: bool) -> None:
    """The flags are those of ``Style`` and ``Statements``."""
    fuse_quotients(function.body)
    _drop_repeated_checks(function.body, set())
    for op in function.body.walk():
        _simplify_condition(op)
    if iterates and not is_native:
        shapes, uses = Shapes(function), Counter(function.body.uses())
        for block in list(function.body.all_blocks()):
            _unpack(block, shapes)
            _record_early(block)
            _use_dot_products(block, shapes, uses)
            block.ops = [_for_each(x, uses) if type(x) is ops.Loop else x for x in block.ops]
    _drop_unused(function)
    if not is_native:
        _repeat_descriptions(function)
        _drop_unused(function)


def same_line(first: Origin | None, second: Origin | None) -> bool:
    lines = [[(at.file, at.line) for at in origin or ()] for origin in (first, second)]
    return lines[0] == lines[1]


def _is_check(op: Op) -> bool:
    """Whether it is ``if condition: raise``."""
    if not isinstance(op, ops.If) or op.results or op.blocks[1].ops:
        return False
    return any(isinstance(inner, ops.Raise) for inner in op.blocks[0].ops)


def _drop_repeated_checks(block: Block, passed: set[Operand]) -> None:
    statements, block.ops = block.ops, []
    for op in statements:
        if _is_check(op):
            if op.args[0] in passed:
                continue
            passed = passed | {op.args[0]}
        for nested in op.blocks:
            _drop_repeated_checks(nested, passed)
        block.ops.append(op)


def _simplify_condition(op: Op) -> None:
    """Leave out ``bool``, and ``not`` where the comparison or the arms can be turned round."""
    if isinstance(op, ops.Map) and op.function is operator.not_:
        test = producer(op.args[0])
        if isinstance(test, ops.Map) and test.function in _OPPOSITES:
            if all(isinstance(x.type, Scalar) and has_kind(x.type, "iu") for x in test.args):
                op.function, op.args = _OPPOSITES[test.function], list(test.args)
    if isinstance(op, ops.Map) and op.function is np.where and op.derivative:
        mask = producer(op.args[0])
        if isinstance(mask, ops.Map) and mask.function is np.logical_not and mask.derivative:
            if has_kind(mask.args[0].type, "b"):
                op.args = [mask.args[0], op.args[2], op.args[1]]
    chooses = isinstance(op, ops.Map) and op.function is select
    while (chooses or isinstance(op, ops.If)) and isinstance(test := producer(op.args[0]), ops.Map):
        if not isinstance(test.args[0].type, Scalar):
            return
        if test.function is bool:
            op.args = [test.args[0], *op.args[1:]]
        elif chooses and test.function in (operator.not_, np.logical_not):
            op.args = [test.args[0], op.args[2], op.args[1]]
        else:
            return


def _drop_unused(function: Function) -> None:
    """Remove what the rewrites left over, and views that only the write after them would check."""
    uses = Counter(function.body.uses())
    for loop in function.body.walk():
        if isinstance(loop, ops.Loop):
            _drop_unread_counts(loop, uses)
    for block in reversed(list(function.body.all_blocks())):
        kept: list[Op] = []
        for op in reversed(block.ops):
            is_pure = isinstance(op, (ops.Map, ops.ShapeOf, ops.Extent, ops.Length, ops.View))
            is_unused = is_pure and not uses[op.result] and op.result.is_temporary
            if is_unused and (not op.can_raise or _is_checked_by(op, kept[:-9:-1])):
                uses.subtract(variables(op.args))
            else:
                kept.append(op)
        block.ops = kept[::-1]


def _drop_unread_counts(loop: ops.Loop, uses: Counter[Var]) -> None:
    kept = [bool(uses[x] or uses[y]) for x, y in zip(loop.carried, loop.results, strict=True)]
    uses.subtract(variables(compress(loop.updated, map(operator.not_, kept))))
    keep_carried(loop, kept)


def _is_checked_by(view: Op, following: list[Op]) -> bool:
    writes = (x for x in following if isinstance(x, ops.Write) and same_line(x.origin, view.origin))
    return isinstance(view, ops.Index) and any(
        (x.args[0], x.key) == (view.args[0], view.key) for x in writes
    )


def _use_dot_products(block: Block, shapes: Shapes, uses: Counter[Var]) -> None:
    """``a @ b`` for a derivative's ``(a * b).sum()`` of vectors, in a third of the time."""
    for product, total in list(pairwise(block.ops)):
        is_sum = isinstance(total, ops.Reduce) and total.function is np.sum and not total.keepdims
        is_product = isinstance(product, ops.Map) and product.function is operator.mul
        if not (is_sum and is_product and product.derivative and total.derivative):
            continue
        if total.args != product.results or uses[product.result] > 1:
            continue
        are_doubles = all(dtype_of(x.type) == np.float64 for x in product.args)
        if are_doubles and rank_of(product.result.type) == 1 and shapes.agree(*product.args):
            dot = ops.Contract(product.args, np.matmul, (HOLE, HOLE), results=total.results)
            dot.origin, dot.derivative, dot.result.op = total.origin, True, dot
            place = block.ops.index(product)
            block.ops[place : place + 2] = [dot]


def _record_early(block: Block) -> None:
    """Append to a tape as soon as the row is known, so that its variables may be assigned again."""
    trailing = takewhile(lambda op: op.derivative and not op.blocks, reversed(block.ops))
    for op in list(trailing)[::-1] if block.params else ():
        is_count = isinstance(op, ops.Map) and op.result.type == INT
        is_taping = isinstance(op, ops.Append) and isinstance(producer(op.args[0]), ops.NewTape)
        if is_count or is_taping or isinstance(op, ops.ShapeOf):
            place = block.ops.index(op)
            del block.ops[place]
            while place and _is_independent(op, block.ops[place - 1]):
                place -= 1
            block.ops.insert(place, op)


def _is_independent(op: Op, earlier: Op) -> bool:
    if isinstance(earlier, (ops.Scoping, Item)) or not set(op.args).isdisjoint(earlier.results):
        return False
    return not (op.writes and op.args[0] in Block(ops=[earlier]).uses())


# Unpacking


def _measured(length: Operand) -> Operand | None:
    """The ``x`` of ``len(x)``, for an array."""
    extent = producer(length)
    shape = producer(extent.args[0]) if isinstance(extent, ops.Extent) and not extent.axis else None
    return shape.args[0] if isinstance(shape, ops.ShapeOf) else None


def _unpacking_check(op: Op, complaint: str) -> tuple[Operand, Operand] | None:
    """The length and the count that ``op`` compares, if it raises this error of unpacking."""
    error, test = (op.blocks[0].ops[0], producer(op.args[0])) if _is_check(op) else (None, None)
    if isinstance(error, ops.Call) and isinstance(test, ops.Map) and len(test.args) == 2:
        if str(error.positional[:1]).startswith(f"('{complaint} values to unpack (expected"):
            return test.args[0], test.args[1]
    return None


def _item_of(op: Op) -> tuple[Operand, Operand] | None:
    """The array and the index of ``array[index]``."""
    if type(op) in (ops.Load, ops.Index) and op.pattern == ("index",):  # type: ignore[attr-defined]
        is_element_view = isinstance(op.result.type, Array) and not has_axes(op.result.type)
        return None if is_element_view or is_unranked(op.args[0].type) else (op.args[0], op.args[1])
    return None


def _unpack(block: Block, shapes: Shapes) -> None:
    """Join the reads of all an array's items, if its length is known or has just been checked."""
    checks: dict[tuple[str, tuple[Operand, Operand] | None], Op] = {}
    for first in [op for op in block.ops if _is_check(op) or _item_of(op)]:
        for complaint in "not enough", "too many":
            checks[complaint, _unpacking_check(first, complaint)] = first
        if (item := _item_of(first)) is None or item[1] != ZERO or first not in block.ops:
            continue
        array, place = item[0], block.ops.index(first)
        reads = _reads_from(array, block.ops[place:])
        count, length = Const(len(reads)), shapes[array][0]
        own = [
            op
            for (_, compared), op in checks.items()
            if compared and compared[1] == count and same_line(op.origin, first.origin)
            if (measured := _measured(compared[0])) and shapes[measured][0] == length
        ]
        is_known = size_of(length) == len(reads) and not any(x.result.is_temporary for x in reads)
        if len(reads) > 1 and (is_known or len(own) == 2):
            unpack = Unpack([array], results=[op.result for op in reads], origin=first.origin)
            for result in unpack.results:
                result.op = unpack
            block.ops[place] = unpack
            block.ops = [op for op in block.ops if op not in reads and op not in own]


def _reads_from(array: Operand, following: list[Op]) -> list[Op]:
    """``array[0]``, ``array[1]`` and so on, with only a derivative's values between them."""
    reads: list[Op] = []
    for op in following:
        if _item_of(op) == (array, Const(len(reads))) and not op.derivative:
            reads.append(op)
        elif op.writes or op.blocks or op.has_effect or not op.derivative:
            break
    return reads


# Loops


def _for_each(loop: ops.Loop, uses: Counter[Var]) -> ops.Loop:
    start, stop, step = loop.bounds
    first = next((op for op in loop.body.ops if loop.index in op.args or op.writes), None)
    if first is None or (start, step) != (ZERO, ONE) or first.args[1:] != [loop.index]:
        return loop
    if any(op.blocks or op.has_effect for op in loop.body.ops[: loop.body.ops.index(first)]):
        return loop
    rows, is_counted = first.args[0], uses[loop.index] > 1
    if isinstance(first, ops.GetRow):  # Only the tape of a whole loop is read by position.
        is_whole = isinstance(producer(rows), ops.NewTape) and loop.backwards and not is_counted
        is_whole = is_whole and len(first.results) <= _MOST_TARGETS
    else:
        is_whole = bool(_item_of(first)) and _measured(stop) is rows and not loop.backwards
        is_whole = is_whole and same_line(first.origin, loop.origin)
    if not is_whole or rows in loop.body.definitions():
        return loop
    item = Item([], results=first.results)
    loop.body.ops = [item, *(op for op in loop.body.ops if op is not first)]
    each = ForEach([start, rows, step, *loop.initial], loop.backwards, blocks=loop.blocks)
    each.results, each.origin, each.derivative = loop.results, loop.origin, loop.derivative
    for op in item, each:
        for result in op.results:
            result.op = op
    return each


# Shapes, lengths and transposes


def _repeat_descriptions(function: Function) -> None:
    """Write ``i + 1`` at each use, and ``x.shape`` or ``x.T`` if ``x`` is a variable anyway."""
    body = function.body
    # A name that is assigned again would need a second one for its old value.
    definitions = (x for block in body.all_blocks() for x in block.definitions())
    names = Counter(x.name for x in definitions if not x.is_temporary)
    moved = {source for op in body.walk() for source, _ in ops.flows(op)}

    def lasts(array: Operand, block: Block) -> bool:
        if not isinstance(array, Var) or array in moved:
            return False
        return block is not body or array.is_temporary or names[array.name] == 1

    counters = {op.index for op in body.walk() if isinstance(op, ops.Loop)}
    repeated: set[Operand] = set()
    for block in body.all_blocks():
        for op in block.ops:
            if _is_description(op, block is body) and op.result.is_temporary:
                if lasts(op.args[0], block) and op.result not in moved:
                    repeated.add(op.result)
            elif isinstance(op, ops.Extent) and op.result.is_temporary and op.args[0] in repeated:
                repeated.add(op.result)
            elif _is_neighbour(op, counters):
                repeated.add(op.result)
    _repeat(body, repeated, set(), set())


def _is_description(op: Op, runs_once: bool) -> bool:
    """Whether it is as short as a name, and costs next to nothing."""
    if isinstance(op, ops.Index) and runs_once:
        return not (op.can_raise or any(variables(op.args[1:])) or op.derivative)
    return isinstance(op, (ops.ShapeOf, ops.Transpose))


def _is_neighbour(op: Op, counters: set[Var]) -> bool:
    """Whether it is ``i + 1`` or the like."""
    is_offset = isinstance(op, ops.Map) and op.function in (operator.add, operator.sub)
    return (
        is_offset
        and op.args[0] in counters
        and op.args[1].type == INT
        and isinstance(op.args[1], Const)
        and op.result.is_temporary
    )


def _repeat(block: Block, repeated: set[Operand], seen: set[Operand], outer: set[Operand]) -> None:
    """What is defined outside a loop, and so is in ``outer``, is repeated only if it is a shape."""

    def again(value: Operand, user: Op) -> Operand:
        made = producer(value)
        if made is None or value not in repeated or (user.writes and value is user.args[0]):
            return value
        if value in outer and not (isinstance(made, ops.ShapeOf) or isinstance(user, ops.Loop)):
            return value
        twin = clone_op(made, {})
        twin.args = [again(arg, twin) for arg in made.args]
        block.ops.append(twin)
        return twin.result

    statements, block.ops = block.ops, []
    for op in statements:
        if repeated.isdisjoint(op.results):
            op.args = [again(arg, op) for arg in op.args]
        is_loop = isinstance(op, ops.Loop) and not isinstance(op, Retry)
        for nested in op.blocks:
            _repeat(nested, repeated, seen, set(seen) if is_loop else outer)
        seen.update(repeated.intersection(op.results))
        block.ops.append(op)
