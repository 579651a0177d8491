"""Which operations a kernel can hold, and in what form.

A library call takes the first of these that exists: a *form*, which the compiler expands itself
(``scalars.py``, ``library.py``); a *definition*, which is a polyfill among the rules and is
inlined; or, inside a loop, a callback into Python. An *exceptional* arm of a branch, such as one
that raises, need not be native: it is replaced by a guard.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TypeGuard

import numpy as np

from adcompiler.analysis.aliases import Aliases
from adcompiler.ir import ops
from adcompiler.ir.nodes import (
    NONE,
    Block,
    Const,
    Function,
    Op,
    Operand,
    Undef,
    Var,
    clone_op,
    producer,
    substituted,
    variables,
)
from adcompiler.ir.types import List, Numeric, Shape, Type, dtype_of, is_unranked
from adcompiler.optimize import optimize
from adcompiler.optimize.fusion.expansion import always_raises
from adcompiler.targets.definitions import typed_form
from adcompiler.targets.native import library
from adcompiler.targets.native.callbacks import can_call_back
from adcompiler.targets.native.scalars import WORDS, is_complex, meaning_of
from adcompiler_rules.kernels import definition_of

_FOREIGN = ops.Fetch, ops.Pack, ops.Raise, ops.Foreign, ops.ConstantCall
_ORDERING = np.max, np.min


def _has_native_type(type_: Type) -> bool:
    if is_unranked(type_):
        return False
    if isinstance(type_, List):
        return bool(type_.columns) and all(map(_has_native_type, type_.columns))
    if isinstance(type_, Numeric):
        return type_.dtype in WORDS or (type_.dtype.kind in "biu" and type_.dtype != np.uint64)
    return isinstance(type_, Shape)


def _has_native_values(op: Op) -> bool:
    if isinstance(op, _FOREIGN) or (isinstance(op, ops.Call) and not op.results):
        return False
    literals = type(op) is ops.Call
    operands = [x for x in op.args if not (x == NONE or (literals and isinstance(x, Const)))]
    operands += [x for block in op.blocks for x in block.results]
    if any(isinstance(x, Const) and type(x.value) is int and abs(x.value) >> 62 for x in operands):
        return False
    return all(_has_native_type(x.type) for x in (*operands, *op.results))


def _has_form(op: Op, in_loop: bool) -> bool:
    """Whether the compiler can expand ``op``, apart from the blocks in it."""
    if isinstance(op, ops.Map):
        return meaning_of(op) is not None
    if type(op) is ops.Call:
        return library.has_form(op) and (in_loop or op.function not in library.ONLY_IN_LOOPS)
    if isinstance(op, (ops.Call, ops.SumTo, ops.Accumulate, ops.Copy, ops.Store)):
        target = dtype_of((op.args[0] if op.writes else op.result).type)
        if is_complex(op) and (target.kind != "c" or getattr(op, "function", None) in _ORDERING):
            return False
        moves = isinstance(op, (ops.Copy, ops.Store)) and dtype_of(op.args[-1].type) == target
        return moves or target in WORDS
    return True


def _is_blocked(loop: ops.Loop) -> bool:
    """Whether its step is so long that each iteration probably hands a block to a library."""
    step = loop.bounds[2]
    return isinstance(step, Const) and abs(step.value) >= 32


def _is_by_rule(op: Op) -> bool:
    """Whether it branches on a rule's test. One that repeats the user's test has no origin."""
    test = producer(op.args[0]) if isinstance(op, ops.If) else None
    return isinstance(test, (ops.Map, ops.Reduce)) and test.derivative and bool(test.origin)


def _is_library_call(op: Op) -> TypeGuard[ops.Map | ops.Call]:
    return type(op) is ops.Call or isinstance(op, ops.Map)


class Eligibility:
    def __init__(self, aliases: Aliases) -> None:
        self.aliases = aliases
        self.rejected: set[Op] = set()
        self._known: dict[tuple[Op, bool, bool], bool] = {}
        self._definitions: dict[Op, Block | None] = {}

    def reject(self, stuck: set[Op]) -> None:
        self.rejected |= stuck
        self._known.clear()

    def is_native(self, op: Op, in_loop: bool = False, calls_back: bool = True) -> bool:
        if (key := (op, in_loop, calls_back)) not in self._known:
            self._known[key] = self._is_native(*key)
        return self._known[key]

    def _is_native(self, op: Op, in_loop: bool, calls_back: bool) -> bool:
        if not self._is_allowed(op):
            return False
        if not (_has_form(op, in_loop) or self.definition(op, in_loop)):
            return in_loop and calls_back and self.is_called_back(op)
        in_loop = in_loop or (isinstance(op, ops.Loop) and not _is_blocked(op))
        arms = [arm for arm in op.blocks if arm not in self._exceptional(op, in_loop)]
        arms = [arm for arm in arms if not self._is_one_call(arm)] if _is_by_rule(op) else arms
        return all(self.is_native(x, in_loop, calls_back) for arm in arms for x in arm.ops)

    def _is_allowed(self, op: Op) -> bool:
        is_reshape = isinstance(op, ops.Reshape) and not (op.is_exact or op.derivative)
        views = op.results if is_reshape or (type(op) is ops.Call and op.may_alias) else []
        is_view = not all(map(self.aliases.is_safe_to_copy, views))
        # Outside a loop it costs less to end the kernel there than to give up all of it.
        is_rare = isinstance(op, ops.If) and op.rare and not self.aliases.loops[op]
        return not (is_view or is_rare or op in self.rejected) and _has_native_values(op)

    def is_called_back(self, op: Op) -> bool:
        """Whether a kernel could hold it only as a call of Python."""
        if not (_is_library_call(op) and self._is_allowed(op) and can_call_back(op)):
            return False
        return not (_has_form(op, True) or self.definition(op, True))

    def can_hold(self, op: Op) -> bool:
        """Whether a kernel could hold it outside a loop, if need be by calling Python."""
        if self.is_native(op) or not self._is_allowed(op):
            return self.is_native(op)
        if isinstance(op, ops.If):
            arms = (arm for arm in op.blocks if arm not in self._exceptional(op, False))
            return all(self.can_hold(x) for arm in arms for x in arm.ops)
        return _is_library_call(op) and can_call_back(op)

    def _is_one_call(self, arm: Block) -> bool:
        """Whether it hands its case to a helper, which costs little to compile."""
        return len(arm.ops) == 1 and self.is_called_back(arm.ops[0])

    def _exceptional(self, op: Op, in_loop: bool) -> list[Block]:
        """The arms at which a kernel gives up: an error, or a rule's singular case."""
        if not isinstance(op, ops.If):
            return []
        if op.rare:
            return op.blocks[:1]
        foreign = [
            arm for arm in op.blocks if not all(self.is_native(x, in_loop, False) for x in arm.ops)
        ]
        foreign = [arm for arm in foreign if not self._is_one_call(arm)]
        if _is_by_rule(op) and len(foreign) == 1 and self.aliases.loops[op]:
            return foreign
        return [arm for arm in foreign if always_raises(arm)]

    def definition(self, op: Op, in_loop: bool) -> Block | None:
        """The operations that stand for a call. Their parameters are the call's variables."""
        if not (_is_library_call(op) and _has_native_values(op)):
            return None
        if (definition := definition_of(op.function, in_loop)) is None:
            return None
        if op not in self._definitions:
            self._definitions[op] = _prepared(typed_form(op, definition, derivative=True), op)
        return self._definitions[op]

    def expanded(self, run: list[Op], in_loop: bool, defined: bool = True) -> Iterator[Op]:
        """Every operation that a kernel would hold; if ``defined``, those of definitions too."""
        for op in run:
            if defined and (definition := self.definition(op, in_loop)) is not None:
                yield from definition.walk()
                continue
            yield op
            inside = in_loop or isinstance(op, ops.Loop)
            for arm in op.blocks:
                if arm not in self._exceptional(op, in_loop):
                    yield from self.expanded(arm.ops, inside, defined)

    def copied(self, block: Block, mapping: dict[Var, Operand], in_loop: bool = False) -> Block:
        """A clone with the definitions in line, and a bare ``raise`` in each exceptional arm."""
        twin = Block([Var(param.type, param.name) for param in block.params])
        mapping.update(zip(block.params, twin.params, strict=True))
        for op in block.ops:
            if (definition := self.definition(op, in_loop)) is not None:
                given = substituted(dict.fromkeys(variables(op.args)), mapping)
                inner = dict(zip(definition.params, given, strict=True))
                twin.ops += [clone_op(x, inner) for x in definition.ops]
                mapping.update(zip(op.results, substituted(definition.results, inner), strict=True))
                continue
            arms, inside = op.blocks, in_loop or isinstance(op, ops.Loop)
            exceptional = self._exceptional(op, in_loop)
            copies = [
                _giving_up(op) if arm in exceptional else self.copied(arm, mapping, inside)
                for arm in arms
            ]
            twin.ops.append(clone_op(op, mapping, copies))
        twin.results = substituted(block.results, mapping)
        return twin


def _giving_up(branch: Op) -> Block:
    return Block([], [ops.Raise([NONE])], [Undef(x.type) for x in branch.results])


def _prepared(block: Block | None, call: Op) -> Block | None:
    """The definition as a function of its own, if a kernel can hold all of it."""
    if block is None or always_raises(block):
        return None
    for op in list(block.walk()):
        if isinstance(op, ops.If):
            op.blocks = [_giving_up(op) if always_raises(arm) else arm for arm in op.blocks]
    block.params = list(dict.fromkeys(variables(call.args)))
    block = optimize(Function("definition", block.clone({}))).body
    for op in block.walk():
        is_held = _has_form(op, True) or (_is_library_call(op) and can_call_back(op))
        if not (isinstance(op, ops.Raise) or (_has_native_values(op) and is_held)):
            return None
    return block
