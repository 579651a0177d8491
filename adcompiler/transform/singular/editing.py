"""Add operations to a function whose analyses are still in use."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from adcompiler.ir import ops
from adcompiler.ir.builder import Builder
from adcompiler.ir.nodes import Block, Function, Op, Operand, Var
from adcompiler.ir.templates import HOLE
from adcompiler_rules.numpy.perturbation import with_value


class Insertions:
    """The new operations are kept apart until ``apply``."""

    def __init__(self) -> None:
        self._blocks: dict[tuple[Op | Block, bool], Block] = defaultdict(Block)

    def before(self, op: Op) -> Builder:
        return Builder(self._blocks[op, False], op.origin, derivative=True)

    def after(self, op: Op) -> Builder:
        return Builder(self._blocks[op, True], op.origin, derivative=True)

    def at_end(self, block: Block, like: Op) -> Builder:
        return Builder(self._blocks[block, True], like.origin, derivative=True)

    def apply(self, function: Function) -> bool:
        """False if there are none."""
        new, has_any = self._blocks, any(block.ops for block in self._blocks.values())
        for block in list(function.body.all_blocks()) if has_any else ():
            block.ops = [
                x for op in block.ops for x in (*new[op, False].ops, op, *new[op, True].ops)
            ]
            block.ops += new[block, True].ops
        return has_any


def calls_in(body: Block, test: Callable[[ops.Call], object]) -> list[tuple[Block, ops.Call]]:
    pairs = ((block, op) for block in body.all_blocks() for op in block.ops)
    return [(block, op) for block, op in pairs if type(op) is ops.Call and test(op)]


@contextmanager
def only_if(builder: Builder, condition: Operand) -> Iterator[None]:
    with builder.inside(Block()) as block:
        yield
    builder.branch(condition, block, Block())


def differentiate_as(
    builder: Builder,
    op: Op,
    suspect: Operand,
    examine: Callable[[], tuple[Operand, Callable[[], Operand]]],
) -> None:
    """Let the result of ``op`` keep its value, and at some points take another's derivatives.

    The quick test ``suspect`` decides whether the code of ``examine`` runs. That gives the exact
    test, and a function to write the other expression.
    """
    result, plain = op.result, Var(op.result.type, None, op)
    with builder.inside(Block()) as examined:
        is_special, other = examine()
        with builder.inside(Block()) as special:
            carried = ops.Call([plain, other()], with_value, (HOLE, HOLE))
            special.results = list(builder.emit(carried, result.type))
        examined.results += builder.branch(
            is_special, special, Block(results=[plain]), [plain.type]
        )
    branch = ops.If([suspect], rare=True, blocks=[examined, Block(results=[plain])])
    builder.emit(branch)
    op.results, branch.results, result.op = [plain], [result], branch
