"""Whether a region is quicker than the dynamic code that it stands for.

Entering a region costs as much as some dozens of operations on numbers do as rows, and each list
that it is given is read from end to end. So a small region does not pay. Nor does one that is
handed a long list to touch a few items, as a helper that appends to it is: that would be quadratic.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any
from weakref import WeakKeyDictionary

from adcompiler.dynamic.core.ledger import Ledger
from adcompiler.ir import ops
from adcompiler.ir.checkpoints import Mark
from adcompiler.ir.nodes import Block, Const, Function, Op, Operand, producer
from adcompiler.ir.types import Array, List, has_kind

# Each is in operations on numbers, as dynamic code does them.
_ENTRY_COST = 30
_LEAF_COST, _RESULT_COST = 1, 3  # Beyond what dynamic code pays to fetch and to store them.
_ARRAY_COST = 30
_CALL_COST = 12  # With the attributes that a method reads, and the object that it makes.
_ELEMENT_COST = 3

_SHORT_LIST = 16
_SPARE_ENTRIES = 4  # How often in one derivative a loop of unknown length may be given any list.
_FREE = ops.If, ops.Bind, ops.ShapeOf, ops.MakeShape, ops.Extent, ops.Length, ops.Raise
_ON_ELEMENTS = ops.Load, ops.View, ops.GetRow, ops.SetRow, ops.Append, ops.Pop
_ALWAYS_WORTH_IT = ops.Loop, ops.Invoke, ops.Differentiate, ops.Foreign, Mark

_spare_entries: WeakKeyDictionary[Ledger, Counter[Function]] = WeakKeyDictionary()


class Merits:
    def __init__(self, function: Function) -> None:
        self._function, body = function, function.body
        crossing = _LEAF_COST * len(body.params) + _RESULT_COST * len(body.results)
        calls = {op.origin.caller for op in body.walk() if op.origin and op.origin.caller}
        saving = sum(map(_cost, body.walk())) + _CALL_COST * len(calls)
        self._is_small = saving < _ENTRY_COST + crossing
        self._is_small &= not any(isinstance(op, _ALWAYS_WORTH_IT) for op in body.walk())
        self._lists = [at for at, param in enumerate(body.params) if isinstance(param.type, List)]

    def pays(self, ledger: Ledger, leaves: Sequence[Any]) -> bool:
        if self._is_small and ledger.writes_rows:
            return False
        if not self._lists or (items := max(len(leaves[at]) for at in self._lists)) <= _SHORT_LIST:
            return True
        estimate = _Estimate(self._function.body, leaves)
        if estimate.cost >= _ENTRY_COST + items:
            return True
        entries = _spare_entries.setdefault(ledger, Counter())
        entries[self._function] += 1
        return not estimate.is_complete and entries[self._function] <= _SPARE_ENTRIES


def _cost(op: Op) -> int:
    if isinstance(op, _FREE):
        return 0
    if isinstance(op, _ON_ELEMENTS) or (isinstance(op, ops.Write) and not _is_whole(op.value)):
        return _ELEMENT_COST
    return _ARRAY_COST if any(map(_is_whole, (*op.args, *op.results))) else 1


def _is_whole(operand: Operand) -> bool:
    return isinstance(operand.type, Array | List)


class _Estimate:
    """The cost of one call as dynamic code, with the loop bounds that its arguments settle."""

    def __init__(self, body: Block, leaves: Sequence[Any]) -> None:
        self._given: dict[Operand, Any] = dict(zip(body.params, leaves, strict=True))
        self.is_complete = True
        self.cost = self._of_block(body)

    def _of_block(self, block: Block) -> int:
        return sum(map(self._of_op, block.ops))

    def _of_op(self, op: Op) -> int:
        if isinstance(op, ops.Loop):
            return self._trips(op) * self._of_block(op.body)
        self.is_complete &= not isinstance(op, ops.Invoke)
        # Dynamic code too would read all of a list that is summed or copied.
        whole = op.args if isinstance(op, ops.Call | ops.CopyList) else []
        items = sum(len(self._given.get(x, ())) for x in whole if isinstance(x.type, List))
        return _cost(op) + items + sum(map(self._of_block, op.blocks))

    def _trips(self, loop: ops.Loop) -> int:
        try:
            if not loop.stops_early:
                return len(range(*map(self._value, loop.bounds)))
        except (LookupError, ArithmeticError, TypeError, ValueError):
            pass
        self.is_complete = False
        return 1

    def _value(self, operand: Operand) -> Any:
        """That of an integer or a shape. Raises LookupError if only running the code would tell."""
        op = producer(operand)
        if isinstance(op, ops.Length):
            return len(self._given[op.args[0]])
        if isinstance(op, ops.ShapeOf):
            return self._given[op.args[0]].shape
        if isinstance(op, ops.Extent):
            return self._value(op.args[0])[op.axis]
        if isinstance(op, ops.Map) and all(has_kind(x.type, "iu") for x in op.args):
            return op.function(*map(self._value, op.args))
        return operand.value if isinstance(operand, Const) else self._given[operand]
