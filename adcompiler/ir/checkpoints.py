"""Marks around the code that reverse mode should recompute instead of taping.

A mark is an operation that computes nothing and holds no block, so other passes need no case for
it. Whatever the optimizer moves across one, the operations between a ``Begin`` and its ``End`` can
be run again. ``transform/checkpoints`` consumes the marks.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

from adcompiler.ir import ops
from adcompiler.ir.builder import Builder
from adcompiler.ir.nodes import Block, Function, Op


class Mark(ops.Scoping):
    """It has no operands and no results."""


class Begin(Mark):
    """The start of a stretch of a block that is recomputed."""


class BeginSegment(Begin):
    """The start of a segment: some consecutive iterations of a loop, recomputed together."""


class End(Mark):
    """The end of the innermost open stretch. One that always raises has none."""


class InSegments(Mark):
    """In the body of a loop: the loop is to be split into segments."""


def mark(builder: Builder, kind: type[Mark]) -> None:
    builder.emit(kind([], contextlib.nullcontext, (), returns=None))


@contextlib.contextmanager
def recomputed_if(builder: Builder, condition: bool) -> Iterator[None]:
    """Put marks around the operations that the block appends."""
    if condition:
        mark(builder, Begin)
    yield
    if condition:
        mark(builder, End)


@dataclass(frozen=True)
class Span:
    """The operations of ``block`` between two marks."""

    block: Block
    begin: Begin
    end: End

    @property
    def inside(self) -> Block:
        statements = self.block.ops
        return Block(ops=statements[statements.index(self.begin) + 1 : statements.index(self.end)])

    @property
    def rest(self) -> Block:
        """What follows it in the block."""
        return Block([], self.block.ops[self.block.ops.index(self.end) + 1 :], self.block.results)


def outermost_spans(block: Block, statements: list[Op]) -> Iterator[Span]:
    """Those among ``statements``, which are consecutive in ``block``, or nested in them."""
    opened: list[Begin] = []
    for op in statements:
        if isinstance(op, Begin):
            opened.append(op)
        elif isinstance(op, End) and opened:
            begin = opened.pop()
            if not opened:
                yield Span(block, begin, op)
        elif not opened:
            for nested in op.blocks:
                yield from outermost_spans(nested, nested.ops)


def has_marks(function: Function) -> bool:
    return any(isinstance(op, Mark) for op in function.body.walk())


def remove_marks(function: Function) -> Function:
    for block in function.body.all_blocks():
        block.ops = [op for op in block.ops if not isinstance(op, Mark)]
    return function
