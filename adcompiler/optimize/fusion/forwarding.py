"""Scalar replacement: keep array elements in registers, and drop the stores that nothing reads.

One walk tracks what each ``array[index]`` is known to hold. So ``t[i] = x; y = t[i]`` gives
``y = x``, and ``t[i] = 0; t[i] += x`` gives ``t[i] = x``. The walk also shares common
subexpressions and hoists invariants out of axis loops.
"""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field, replace

from adcompiler.ir import ops
from adcompiler.ir.builder import Builder
from adcompiler.ir.nodes import (
    NONE,
    TRUE,
    Block,
    Const,
    Function,
    Op,
    Operand,
    Var,
    producer,
    substituted,
    variables,
)
from adcompiler.ir.types import INT, Scalar, dtype_of
from adcompiler.optimize.dead_code import keep_only
from adcompiler.optimize.fusion.affine import Affine, affine_of, index_of, never_meet
from adcompiler.optimize.fusion.nodes import AxisLoop, Fill, Fold, Guard
from adcompiler.optimize.fusion.overlap import Access, Overlap, accesses

Place = tuple[Var, tuple[Affine, ...]]


@dataclass
class _Known:
    contents: dict[Place, Operand] = field(default_factory=dict)
    computed: dict[Hashable, Op] = field(default_factory=dict)
    unread: dict[Place, Op] = field(default_factory=dict)  # stores that nothing has seen yet


def forward_values(function: Function, overlap: Overlap) -> None:
    _Forwarder(overlap).visit(function.body, _Known())


class _Forwarder:
    def __init__(self, overlap: Overlap) -> None:
        self.overlap = overlap
        self.replaced: dict[Var, Operand] = {}

    def visit(self, block: Block, known: _Known) -> None:
        pending, block.ops = block.ops, []
        for op in pending:
            op.args = substituted(op.args, self.replaced)
            if isinstance(op, (ops.Load, ops.Write)):
                self._element(op, block, known)
            elif isinstance(op, (ops.Map, Guard)) and not isinstance(op, Fold):
                self._computation(op, block, known)
            else:
                # Indices inside a loop vary, so they cannot show that an element is spared.
                touched = [replace(access, index=None) for access in accesses(op)]
                for access in dict.fromkeys(touched):
                    self._forget(access, known)
                for nested in op.blocks:
                    self.visit(nested, _Known(dict(known.contents), dict(known.computed)))
                if isinstance(op, AxisLoop):
                    block.ops += self._invariants(op, touched)
                block.ops.append(op)
        block.results = substituted(block.results, self.replaced)

    def _forget(self, access: Access, known: _Known) -> None:
        def is_touched(place: Place) -> bool:
            if place[0] is access.array and access.index is not None:
                return not never_meet(place[1], access.index)
            return self.overlap(place[0], access.array)

        if access.kind != "read":
            known.contents = {k: v for k, v in known.contents.items() if not is_touched(k)}
        if access.kind != "write":
            known.unread = {k: v for k, v in known.unread.items() if not is_touched(k)}

    def _element(self, op: ops.Keyed, block: Block, known: _Known) -> None:
        array = op.args[0]
        assert isinstance(array, Var)
        place = array, index_of(op)
        old = known.contents.get(place)
        if old is not None and isinstance(op, ops.Load):
            self.replaced[op.result] = old
            return
        if old is not None and isinstance(op, ops.Accumulate):
            total = _sum(Builder(block, op.origin, derivative=True), old, op)
            op = ops.Store([*op.args[:-1], total], op.pattern, origin=op.origin, derivative=True)
        (access,) = accesses(op)
        self._forget(access, known)
        block.ops.append(op)
        if isinstance(op, ops.Load):
            known.contents[place] = op.result
        elif isinstance(op, ops.Store):
            if place in known.unread:
                block.ops.remove(known.unread[place])
            known.contents[place], known.unread[place] = op.value, op
            if isinstance(op.value, Var) and not op.pattern:
                op.value.name = op.value.name or array.name

    def _computation(self, op: Op, block: Block, known: _Known) -> None:
        forms = [affine_of(arg) if arg.type == INT else arg for arg in op.args]
        function = getattr(op, "function", Guard)
        key = function, *forms, *(result.type for result in op.results)
        earlier = known.computed.get(key)
        if function in (operator.eq, operator.le, operator.ge) and op.args[0].type == INT:
            if forms[0] == forms[1]:  # An equality found later has made this guard idle.
                self.replaced[op.result] = TRUE
                return
        if earlier is not None and not _is_index(op) and (earlier.can_raise or not op.can_raise):
            self.replaced.update(zip(op.results, earlier.results, strict=True))
        elif op.results or op.args != [TRUE]:
            known.computed[key] = op
            block.ops.append(op)

    def _invariants(self, loop: AxisLoop, touched: list[Access]) -> list[Op]:
        """Take out of a loop what is the same in every iteration."""
        varying, moved = set(loop.body.definitions()), list[Op]()
        written = {access.array for access in touched if access.kind != "read"}
        guarded = False
        for op in loop.body.ops:
            guarded |= isinstance(op, Guard)
            is_steady = isinstance(op, ops.Map) or (
                isinstance(op, ops.Load)
                and not (guarded and any(index.terms for index in index_of(op)))
                and not any(self.overlap(op.args[0], array) for array in written)
            )
            if is_steady and varying.isdisjoint(variables(op.args)):
                varying.remove(op.result)
                moved.append(op)
        needed: set[Operand] = set()
        for op in reversed(list(moved)):
            if _is_index(op) and op.result not in needed:
                moved.remove(op)
            else:
                needed.update(op.args)
        loop.body.ops = [op for op in loop.body.ops if op not in moved]
        return moved


def _is_index(op: Op) -> bool:
    """Index arithmetic reads best where it is used, and compilers make it free there."""
    return (
        bool(op.results) and op.result.type == INT and op.result not in affine_of(op.result).terms
    )


def _sum(builder: Builder, old: Operand, op: ops.Accumulate) -> Operand:
    type_ = Scalar(dtype_of(op.args[0].type))
    if isinstance(old, Const) and old.value == 0:
        return builder.value(ops.Map([op.value], operator.neg), type_) if op.subtract else op.value
    function = operator.sub if op.subtract else operator.add
    return builder.value(ops.Map([old, op.value], function), type_)


def remove_dead_code(function: Function) -> None:
    """Also removes an array that is written but never read, with the writes."""
    needs: dict[Hashable, list[Hashable]] = defaultdict(list)
    roots: list[Hashable] = list(variables(function.body.results))

    def connect(block: Block, parent: Op | None) -> None:
        for op in block.ops:
            own = op.args[: 1 if isinstance(op, ops.If) else 3] if op.blocks else op.args
            needs[op] += [*variables(own), parent]
            for result in op.results:
                needs[result].append(op)
            for source, destination in ops.flows(op):
                needs[destination] += [*variables([source]), op]
            if isinstance(op, ops.Loop):
                needs[op] += variables([op.proceed])
                for result, param in zip(op.results, op.carried, strict=True):
                    needs[result].append(param)
            if isinstance(op, (ops.Write, Fill)) and isinstance(producer(op.args[0]), ops.Allocate):
                needs[op.args[0]].append(op)
            elif op.writes or op.has_effect or (isinstance(op, ops.Map) and op.can_raise):
                roots.append(op)
            elif isinstance(op, ops.Loop) and op.bounds[1] == NONE:
                roots.append(op)
            for nested in op.blocks:
                connect(nested, op)

    connect(function.body, None)
    live: set[Hashable] = set()
    while roots:
        if (item := roots.pop()) not in live:
            live.add(item)
            roots += needs[item]
    keep_only(function.body, live)
