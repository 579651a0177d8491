"""What a function does besides giving a result, as far as its typed body shows."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from itertools import compress
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from adcompiler.analysis.activity import Activity
from adcompiler.analysis.aliases import Aliases
from adcompiler.custom.opaque import Call, OpaqueFunction, Skeleton, key_of
from adcompiler.errors import UntypableError
from adcompiler.ir import ops
from adcompiler.ir.functions import require_no_functions
from adcompiler.ir.nodes import Block, Operand, variables
from adcompiler.ir.types import is_differentiable, is_reference
from adcompiler.specialize import Specialization, specialize

_MOST_VARIANTS = 8  # A function whose types keep changing is treated as one that has none.


def has_effects(body: Block) -> bool:
    return any(op.has_effect and not isinstance(op, (ops.Raise, ops.Foreign)) for op in body.walk())


class Stores(NamedTuple):
    """Where a call may put values that vary: in which of its leaves, and whether in attributes."""

    leaves: list[bool]
    attributes: bool


class Effects:
    """Of the calls that ``match``. ``others`` are effects that are no writes, such as output."""

    def __init__(self, typed: Specialization) -> None:
        require_no_functions(typed.function, "what it stores is not followed")
        self.match, self._typed = typed.match, typed
        self.writes = any(typed.written) or bool(typed.stores)
        self.others = has_effects(typed.function.body)
        self._stores: dict[tuple[bool, ...], Stores] = {}
        count = len(typed.function.body.results) - 2 * len(typed.stores)
        self._value = typed.function.body.results[:count]
        self._stored = typed.function.body.results[count:]

    def stores(self, varied: tuple[bool, ...]) -> Stores:
        """Given which leaves vary."""
        if varied not in self._stores:
            function, written = self._typed.function, self._typed.written
            params = function.body.params
            outputs = [*compress(params, written), *self._stored]
            active = Activity(function, Aliases(function), compress(params, varied), outputs, False)
            self._stores[varied] = Stores(
                [writes and x in active for x, writes in zip(params, written, strict=True)],
                any(x in active for x in self._stored),
            )
        return self._stores[varied]

    def always_uses(self, leaves: Sequence[bool]) -> bool:
        """Whether the value is computed from one of these on every path.

        That holds for state, but neither for a buffer that is overwritten nor for a cache.
        """
        function = self._typed.function
        storage = Aliases(function).storage

        def node(operand: Operand) -> Hashable:
            return storage.find(operand) if is_reference(operand.type) else operand

        def assign(used: set[Hashable], targets: Sequence[Operand], flags: list[bool]) -> None:
            for target, flag in zip(targets, flags, strict=True):
                is_float = flag and is_differentiable(target.type)
                (used.add if is_float else used.discard)(node(target))

        def among(used: set[Hashable], operands: Sequence[Operand]) -> list[bool]:
            return [any(node(x) in used for x in variables([one])) for one in operands]

        def run(block: Block, used: set[Hashable]) -> set[Hashable]:
            for op in block.ops:
                if isinstance(op, ops.If):
                    arms = [run(arm, set(used)) for arm in op.blocks]
                    for arm, after in zip(op.blocks, arms, strict=True):
                        assign(after, op.results, among(after, arm.results))
                    used = set.intersection(*arms)
                elif isinstance(op, ops.Loop):
                    assign(used, op.carried, among(used, op.initial))
                    used = run(op.body, used)
                    assign(used, op.results, among(used, op.updated))
                elif isinstance(op, ops.Store):
                    assign(used, op.args[:1], among(used, [op.value]))
                elif not isinstance(op, ops.MAKES_CONSTANTS):
                    assign(used, op.results, [any(among(used, op.args))] * len(op.results))
            return used

        start = set(map(node, compress(function.body.params, leaves)))
        return any(among(run(function.body, start), self._value))


# Kept apart from the function, so that a search of what it can reach meets no guards.
_known: WeakKeyDictionary[OpaqueFunction, dict[Skeleton, list[Effects | None]]] = (
    WeakKeyDictionary()
)


def effects_of(owner: OpaqueFunction, call: Call) -> tuple[Effects, Sequence[Any]] | None:
    """The effects of the call, and the values of its leaves. None if it has no typed form."""
    function, (args, kwargs) = owner.body(), call.arguments()
    variants = _known.setdefault(owner, {}).setdefault(key_of(call.values), [])
    for effects in variants:
        if effects is None:
            return None
        if (leaves := effects.match(function, args, kwargs)) is not None:
            return effects, leaves
    try:
        is_due = len(variants) < _MOST_VARIANTS
        variants.append(Effects(specialize(function, args, kwargs)) if is_due else None)
    except UntypableError:
        variants.append(None)
    return effects_of(owner, call)
