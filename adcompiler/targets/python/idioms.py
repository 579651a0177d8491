"""Recover the idioms that typed IR spells out, in a copy of a function that is about to be printed.

These rewrites change how the text reads and not what it computes. Only the printer knows the
operations that they make, so no analysis may follow them.
"""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Container
from itertools import compress, pairwise

import numpy as np

from adcompiler.analysis.loops import while_branch
from adcompiler.analysis.shapes import UNIT, Shapes, broadcast
from adcompiler.ir import ops
from adcompiler.ir.nodes import (
    FALSE,
    TRUE,
    Block,
    Const,
    Function,
    Hint,
    Op,
    Operand,
    Var,
    producer,
    variables,
)
from adcompiler.ir.templates import HOLE
from adcompiler.ir.types import (
    BOOL,
    Array,
    Scalar,
    dtype_of,
    has_axes,
    has_kind,
    is_unranked,
    rank_of,
)
from adcompiler.optimize.dead_code import keep_carried
from adcompiler.targets.python import helpers
from adcompiler.targets.python.inlining import is_conversion
from adcompiler.targets.python.iteration import is_check, recover_iteration, same_line
from adcompiler.targets.python.products import fuse_python_quotients, fuse_quotients
from adcompiler.targets.python.repetition import measure_named_arrays, repeat_descriptions
from adcompiler.targets.python.updates import keep_names_in_loops
from adcompiler.targets.python.vectors import assemble_vectors
from adcompiler_rules.primitives import instance, select

_MEASURES = ops.ShapeOf, ops.Extent, ops.Length
_OPPOSITES = {operator.lt: operator.ge, operator.le: operator.gt, operator.eq: operator.ne}
_OPPOSITES |= {second: first for first, second in _OPPOSITES.items()}


def recover_idioms(function: Function, is_native: bool, has_numpy_scalars: bool) -> None:
    """The flags are those of ``Style`` and ``Statements``."""
    fuse_quotients(function.body)
    _drop_repeated_checks(function.body, set())
    tests = Counter(op.args[0] for op in function.body.walk() if _is_choice(op))
    kept = Counter[Operand](function.body.uses()) - tests
    for op in function.body.walk():
        _simplify_condition(op, kept)
        _simplify_sum(op)
    if has_numpy_scalars and not is_native:
        fuse_python_quotients(function.body)
        shapes, uses = Shapes(function), Counter(function.body.uses())
        for block in function.body.all_blocks():
            _use_dot_products(block, shapes, uses)
            block.ops = [_fitted(op, shapes) or op for op in block.ops]
        recover_iteration(function, shapes)
        assemble_vectors(function.body, shapes, {})
        measure_named_arrays(function, shapes)
        _drop_unused(function)
        keep_names_in_loops(function)
        _convert_in_place(function)
    for loop in function.body.walk():
        if isinstance(loop, ops.Loop):
            _test_once(loop)
    _drop_unused(function)
    if not is_native:
        repeat_descriptions(function)
        _drop_unused(function)


def _drop_repeated_checks(block: Block, passed: set[Operand]) -> None:
    statements, block.ops = block.ops, []
    for op in statements:
        if is_check(op):
            if op.args[0] in passed:
                continue
            passed = passed | {op.args[0]}
        for nested in op.blocks:
            _drop_repeated_checks(nested, passed)
        block.ops.append(op)


def _is_choice(op: Op) -> bool:
    return isinstance(op, ops.If) or (isinstance(op, ops.Map) and op.function is select)


def _simplify_condition(op: Op, kept: Container[Operand]) -> None:
    """Leave out ``bool``, and ``not`` where the comparison or the arms can be turned round.

    A truth that is ``kept`` anyway is used, since on a device each conversion is a wait.
    """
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
    while _is_choice(op) and isinstance(test := producer(op.args[0]), ops.Map):
        if not isinstance(test.args[0].type, Scalar):
            return
        if test.function is bool and test.result not in kept:
            op.args = [test.args[0], *op.args[1:]]
        elif isinstance(op, ops.Map) and test.function in (operator.not_, np.logical_not):
            op.args = [test.args[0], op.args[2], op.args[1]]
        else:
            return


def _test_once(loop: ops.Loop) -> None:
    """Let the arms of a ``while`` say whether to go on, so that its condition needs no name."""
    if (branch := while_branch(loop)) and branch.results:
        branch.results.append(proceed := Var(BOOL, None, branch))
        for arm, value in zip(branch.blocks, (TRUE, FALSE), strict=True):
            arm.results.append(value)
        loop.body.results[0] = proceed


def _simplify_sum(op: Op) -> None:
    """``2 * d`` for ``d + d``, so that ``d`` needs no name, and ``a - b`` for ``a + -b``."""
    if not (type(op) is ops.Map and op.function is operator.add and op.derivative):
        return  # A subclass, such as a kernel's ``Fold``, is printed in its own way.
    first, second = op.args
    if not has_kind(second.type, "f"):
        return
    if first is second and has_axes(first.type):
        op.function, op.args = operator.mul, [Const(2), first]
    elif isinstance(negation := producer(second), ops.Map) and negation.function is operator.neg:
        if isinstance(second.type, Scalar) and negation.result.is_temporary:
            op.function, op.args = operator.sub, [first, negation.args[0]]


def _convert_in_place(function: Function) -> None:
    """``return value, float(d_x)``: a conversion for the caller needs no statement of its own."""
    for op in function.body.ops:
        if isinstance(op, ops.Pack) or getattr(op, "function", None) is instance:
            for d in variables(op.args):
                if d.op and is_conversion(d.op):
                    if isinstance(source := d.op.args[0], Var) and source.is_temporary:
                        source.name = d.name
                    d.name = d.name and Hint(d.name)


def _drop_unused(function: Function) -> None:
    """Remove what the rewrites left over, and views that only the write after them would check."""
    uses = Counter(function.body.uses())
    for loop in function.body.walk():
        if isinstance(loop, ops.Loop):
            _drop_unread_counts(loop, uses)
    for block in reversed(list(function.body.all_blocks())):
        kept: list[Op] = []
        for op in reversed(block.ops):
            is_pure = isinstance(op, (ops.Map, ops.MakeShape, *_MEASURES, ops.View))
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


def _fitted(op: Op, shapes: Shapes) -> Op | None:
    """One call for a broadcast to a product's shape and the sum back to that of its factor."""
    spread = producer(op.args[0]) if isinstance(op, ops.SumTo) else None
    if not (isinstance(spread, ops.Broadcast) and spread.derivative):
        return None
    d, shape = spread.args[0], op.args[1]
    if is_unranked(d.type, shape.type, spread.result.type) or not isinstance(d.type, Array):
        return None
    is_alike = [x == UNIT for x in shapes[d]] == [x == UNIT for x in shapes[shape]]
    if not is_alike or broadcast([shapes[d], shapes[shape]]) != shapes[spread.result]:
        return None
    call = ops.Call([d, shape], helpers.fitted, (HOLE, HOLE), results=op.results)
    call.origin, call.derivative, op.result.op = op.origin, op.derivative, call
    return call
