"""Type the body of a function that will be called as it is, to learn what it reads and gives."""

from __future__ import annotations

from collections.abc import Callable

from adcompiler.analysis.aliases import Aliases
from adcompiler.errors import UntypableError
from adcompiler.ir.nodes import Block, Function
from adcompiler.ir.templates import Template
from adcompiler.specialize.core import control
from adcompiler.specialize.core.context import Context
from adcompiler.specialize.core.values import Value
from adcompiler.specialize.datamodel.layouts import Layouts


def typed_aside(
    context: Context, name: str, call: Callable[[], Value]
) -> tuple[Template, Block] | None:
    """The layout of the result and a block whose results fill it, if the call has a typed form."""
    block, before, stored = Block(), context.heap, dict(context.stored)
    layouts = Layouts(context)
    layout: list[Template] = []

    def body() -> None:
        layout.append(layouts.of_argument(call(), by_value=True))

    # All that the body may read counts, so no part of it may be left out as unusual.
    is_just_in_time, context.is_just_in_time = context.is_just_in_time, False
    try:
        _, heap = control.run_in(context, block, before, body)
    except UntypableError:
        return None
    finally:
        context.is_just_in_time = is_just_in_time
        writes, context.stored = len(context.stored) > len(stored), stored
    if heap is None:
        return None
    block.results = layouts.results
    free = block.free_variables()
    aliases = Aliases(Function("body", Block(free, block.ops, block.results)))
    writes |= any(heap.get(slot) != value for slot, value in before.items())
    if writes or any(map(aliases.holds_written, free)):
        raise UntypableError(f"{name} writes outside itself")
    return layout[0], block
