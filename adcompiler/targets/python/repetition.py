"""Write a short, cheap expression at each of its uses, so that it needs no variable.

shape = x.shape                         d_x = np.zeros(x.shape)
...; d_x = np.zeros(shape)
"""

from __future__ import annotations

import operator
from collections import Counter

from adcompiler.analysis.shapes import Extents, Shapes
from adcompiler.ir import ops
from adcompiler.ir.builder import Builder
from adcompiler.ir.names import DerivativeName
from adcompiler.ir.nodes import (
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
from adcompiler.ir.types import INT, has_axes, is_unranked


def measure_named_arrays(function: Function, shapes: Shapes) -> None:
    """Ask a variable of the user's for a shape, so that a temporary need not have a name for it."""
    moved = {source for op in function.body.walk() for source, _ in ops.flows(op)}

    def visit(block: Block, known: dict[Extents, list[Var]]) -> None:
        names = Counter(x.name for x in block.definitions())

        def learn(new: list[Var]) -> None:
            for x in new:
                if has_axes(x.type) and not (x.is_temporary or x in moved or names[x.name] > 1):
                    if not (is_unranked(x.type) or isinstance(x.name, DerivativeName)):
                        known[shapes[x]] = [*known.get(shapes[x], ()), x]

        learn(block.params)
        statements, block.ops = block.ops, []
        for op in statements:
            for place, shape in enumerate(op.args):
                if model := _better_model(shape, op, known.get(shapes[shape], [])):
                    op.args[place] = Builder(block, op.origin, op.derivative).shape_of(model)
            for nested in op.blocks:
                visit(nested, dict(known))
            block.ops.append(op)
            learn(op.results)

    visit(function.body, {})


def _better_model(shape: Operand, user: Op, alike: list[Var]) -> Var | None:
    """Best is the array whose derivative ``user`` makes: ``d_x = np.zeros(x.shape)``."""
    measure = producer(shape)
    if not (isinstance(measure, ops.ShapeOf) and measure.result.is_temporary and alike):
        return None
    primals = [x.name.primal for x in user.results if isinstance(x.name, DerivativeName)]
    own = next((x for x in alike if any(x.name is name for name in primals)), None)
    is_unnamed = isinstance(array := measure.args[0], Var) and array.is_temporary
    return own or (alike[0] if is_unnamed else None)


def repeat_descriptions(function: Function) -> None:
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

    def is_short(extent: Operand) -> bool:
        """A number, or a variable that keeps its value."""
        if not isinstance(extent, Var) or extent in repeated:
            return True
        is_single = uses[extent] > 1 if extent.is_temporary else names[extent.name] == 1
        return is_single and extent not in moved

    uses = Counter(body.uses())
    counters = {op.index for op in body.walk() if isinstance(op, ops.Loop)}
    repeated: set[Operand] = set()
    for block in body.all_blocks():
        for op in block.ops:
            if _is_description(op, block is body, uses) and op.result.is_temporary:
                if lasts(op.args[0], block) and op.result not in moved:
                    repeated.add(op.result)
            elif isinstance(op, ops.Extent) and op.result.is_temporary and op.args[0] in repeated:
                repeated.add(op.result)
            elif isinstance(op, ops.MakeShape) and op.result.is_temporary:
                if all(map(is_short, op.args)) and op.result not in moved:
                    repeated.add(op.result)
            elif _is_neighbour(op, counters):
                repeated.add(op.result)
    _repeat(body, repeated, set(), set())


def _is_description(op: Op, runs_once: bool, uses: Counter[Var]) -> bool:
    """Whether it is as short as a name, and costs next to nothing."""
    if isinstance(op, ops.Index) and runs_once and uses[op.result] == 2:
        return not (op.can_raise or any(variables(op.args[1:])) or op.derivative)
    return isinstance(op, ops.ShapeOf) or (isinstance(op, ops.Transpose) and op.axes == (1, 0))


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
        is_shape = isinstance(made, ops.ShapeOf) or not any(variables(made.args))
        if value in outer and not (is_shape or isinstance(user, ops.Loop)):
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
