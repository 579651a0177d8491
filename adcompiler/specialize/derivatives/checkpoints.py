"""What ``checkpoint`` and ``checkpointed`` give, and the marks that it leaves in typed code."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any, Generic, TypeVar

from adcompiler.ir import ops
from adcompiler.ir.builder import Builder
from adcompiler.ir.checkpoints import InSegments, mark, recomputed_if
from adcompiler.specialize.core.context import Context
from adcompiler.specialize.core.intrinsics import intrinsic
from adcompiler.specialize.core.values import Value
from adcompiler.specialize.datamodel.iteration import (
    Consumer,
    Generated,
    Segmented,
    for_each,
    is_generated,
    lazy,
    opened,
)
from adcompiler_rules.helpers import recomputed

T = TypeVar("T")


def in_segments(items: Any) -> Any:
    return iter(items)


class Checkpointed(Generic[T]):
    """The items of an iterable. Reverse mode recomputes a loop over them, a segment at a time."""

    def __init__(self, items: Any) -> None:
        self.items = items

    def __iter__(self) -> Iterator[T]:
        return in_segments(self.items)  # type: ignore[no-any-return]

    def __reversed__(self) -> Iterator[T]:
        return in_segments(reversed(self.items))  # type: ignore[no-any-return]

    def __len__(self) -> int:
        return len(self.items)

    def __repr__(self) -> str:
        return f"checkpointed({self.items!r})"


@intrinsic(recomputed)
def _recomputed(context: Context, function: Value, /, *args: Value, **kwargs: Value) -> Value:
    with recomputed_if(context.builder, True):
        return context.call(function, args, kwargs)


@intrinsic(in_segments)
def _in_segments(context: Context, items: Value) -> Value:
    if is_generated(context, items := opened(context, items)):
        return lazy(context, Generated((items,), context.here(partial(_generate, context))))
    return lazy(context, Segmented((items,)))


def _generate(context: Context, parts: tuple[Value, ...], consumer: Consumer) -> None:
    """The steps of a loop over a generator are those of the generator's own loops."""
    statements, origin = context.builder.block.ops, context.builder.origin
    start = len(statements)
    for_each(context, parts[0], consumer)
    for op in statements[start:]:
        if isinstance(op, ops.Loop):
            mark(Builder(op.body, origin), InSegments)
