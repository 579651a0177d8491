"""Notice a marked function's writes to its arguments, with no pass over a table at each call.

Typed code takes it that the call writes nothing, so its arguments are compared before and after.
That is needless for a *table*: an input that typed code only hands to marked functions, and about
whose contents it therefore assumes nothing.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import islice
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from adcompiler.dynamic.core.ledger import Ledger, current
from adcompiler.ir import ops
from adcompiler.ir.nodes import Op, Operand, Var, variables
from adcompiler.ir.templates import HOLE
from adcompiler.ir.types import Opaque, is_reference
from adcompiler.objects.memory import may_overlap
from adcompiler.objects.parts import traverse
from adcompiler.objects.snapshots import Watch
from adcompiler.objects.structures import is_record
from adcompiler.specialize.core.context import Context
from adcompiler.specialize.core.inputs import MAX_FLATTENED
from adcompiler_rules.arrays import is_array, is_plain_array

_MOST_ELEMENTS = 1024
_LONGEST_ROWS = 128  # The parts of two rows together.

_searched: WeakKeyDictionary[Ledger, dict[int, tuple[Any, bool]]] = WeakKeyDictionary()


def is_large(value: Any) -> bool:
    """Whether a pass over it would cost more than a call does."""
    if is_plain_array(value):
        return value.size > _MOST_ELEMENTS
    return type(value) in (tuple, list, dict) and len(value) > MAX_FLATTENED


def lists_scalars(value: Any) -> bool:
    """Whether it is a long container that starts and ends with numbers, texts or rows of them."""
    if is_plain_array(value) or not is_large(value):
        return False
    items = value.values() if type(value) is dict else value
    ends = [*islice(traverse([next(iter(items)), next(reversed(items))]), _LONGEST_ROWS + 1)]
    return len(ends) <= _LONGEST_ROWS and all(map(_is_scalar_or_row, ends))


def _is_scalar_or_row(value: Any) -> bool:
    kind = type(value)
    return issubclass(kind, (int, float, complex, str, np.generic, tuple, list, dict)) or is_record(
        kind
    )


def holds_no_array(ledger: Ledger, value: Any) -> bool:
    """The same, once the whole of it has been searched in this call of a derivative."""
    if not lists_scalars(value):
        return False
    searched = _searched.setdefault(ledger, {})
    if id(value) not in searched:
        searched[id(value)] = value, not any(map(is_array, traverse([value])))
    return searched[id(value)][1]


def watch_arguments(values: list[Any], is_skipped: Callable[[Any], bool] | None) -> Watch:
    """Typed code may have built the containers, or be using the arrays. Objects are not its."""
    roots = (x for x in values if is_array(x) or issubclass(type(x), (tuple, list, dict)))
    return Watch(traverse(roots, prune=is_skipped))


class Tables:
    """Those among the operands of one call."""

    def __init__(self) -> None:
        self._places: list[int] = []
        self._opaque: list[int] = []  # Typed code cannot look into these at all.
        self._count = 0

    def find(self, context: Context, call: ops.Call, is_marked: Callable[[Op], bool]) -> None:
        """Also gives the call the other inputs, which might share memory with a table."""
        inputs = [var for var in context.inputs.leaves if is_reference(var.type)]
        names: dict[Operand, Var] = {var: var for var in inputs}
        used: set[Var] = set()
        for op in context.builder.block.walk():
            if isinstance(op, ops.Bind) and op.args[0] in names:
                names[op.result] = names[op.args[0]]
            elif not (isinstance(op, ops.ShapeOf) or is_marked(op)):
                operands = *op.args, *(x for block in op.blocks for x in block.results)
                used.update(names[x] for x in variables(operands) if x in names)
        self._opaque = [k for k, x in enumerate(call.args) if isinstance(x.type, Opaque)]
        self._places = [k for k, x in enumerate(call.args) if x in names and names[x] not in used]
        if self._places:
            self._count = len(call.args)
            call.args += [var for var in inputs if var in used]
            call.positional = (HOLE,) * len(call.args)

    def watch(self, values: list[Any], operands: Sequence[Any]) -> Watch:
        tables = filter(is_large, map(operands.__getitem__, self._places))
        apart = {id(x) for x in tables if _is_apart(x, operands[self._count :])}
        apart.update(id(operands[k]) for k in self._opaque if lists_scalars(operands[k]))
        return watch_arguments(values, lambda part: id(part) in apart or _is_fixed(part))


def _is_fixed(value: Any) -> bool:
    """Whether typed code has it only as an opaque object, which it cannot look into."""
    return type(value) is not list and lists_scalars(value)


def _is_apart(table: Any, others: Sequence[Any]) -> bool:
    if not is_plain_array(table):
        if not lists_scalars(table) or any(table is other for other in others):
            return False
        # A list that typed code uses might be one of the rows.
        return type(table) is not list or not (type(table[0]) is list and list in map(type, others))
    if (ledger := current()) is not None and ledger.is_active(table):
        return False
    arrays = filter(is_plain_array, traverse(others, prune=lists_scalars))
    return not any(may_overlap(table, array) for array in arrays)
