"""A function with a derivative of its own, on plain values. Both routes come here."""

from __future__ import annotations

import inspect
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import filterfalse
from typing import Any, NamedTuple

import numpy as np

from adcompiler.custom.derivatives import copied, like
from adcompiler.custom.opaque import NUMBERS, Call, FlatCall, OpaqueFunction, key_of
from adcompiler.custom.stores import StoreWatch, is_left_over, leave_over
from adcompiler.dynamic.calls import call as call_dynamically
from adcompiler.dynamic.core.ledger import Ledger, current, running
from adcompiler.dynamic.core.reach import reachable, reaches_active, shows_active
from adcompiler.dynamic.core.refusals import name_of, refuse
from adcompiler.dynamic.modes.forward import ForwardLedger
from adcompiler.dynamic.modes.reverse import ReverseLedger
from adcompiler.errors import UntypableError
from adcompiler.ir import ops
from adcompiler.ir.foreign import TypedRule
from adcompiler.ir.nodes import Operand
from adcompiler.ir.templates import Template, leaves
from adcompiler.objects.copying import is_data, map_data, renewed
from adcompiler.objects.parts import traverse
from adcompiler.objects.snapshots import Snapshot, Watch
from adcompiler.objects.structures import (
    Path,
    children,
    float_leaves,
    is_float_leaf,
    is_record,
    leaf_at,
    map_floats,
)
from adcompiler.specialize.core.context import Context
from adcompiler.specialize.core.guards import ABSENT, class_attribute
from adcompiler.specialize.core.resolution import handles
from adcompiler.specialize.core.values import Value, constant
from adcompiler_rules.arrays import is_plain_array

Pullback = Callable[[Sequence[Any]], list[Any]]


class Leaf(NamedTuple):
    """A float or a float array in a parameter."""

    parameter: int
    path: Path
    value: Any


class Levels(NamedTuple):
    """The ledger whose values the function must not reach, and the one that follows the rule."""

    ledger: Ledger | None
    outer: Ledger | None


_ALONE = Levels(None, None)


def leaves_in(call: Call) -> list[Leaf]:
    return [Leaf(k, *leaf) for k, value in enumerate(call.values) for leaf in float_leaves(value)]


class Linearized(OpaqueFunction):
    """Subclasses give ``differential`` and ``pullback``, which see private copies of the call.

    They do their work through the current ledger, which is that of the next level out. There the
    function's own call meets the rule again, one order higher.
    """

    may_store = True  # Whether it may be called although it stores differentiated values.

    @abstractmethod
    def signature(self) -> inspect.Signature | None: ...

    @abstractmethod
    def differential(
        self, call: Call, tangents: list[Any], moving: list[Leaf]
    ) -> tuple[Any, list[Any]]:
        """The value and a tangent for each of its floats, given a tangent for each parameter."""

    @abstractmethod
    def pullback(self, call: Call, wanted: list[Leaf]) -> tuple[Any, Pullback]:
        """The value, and a function from its floats' cotangents to those of ``wanted``."""

    def bind(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Call:
        if (signature := self.signature()) is None:
            return Call([*args, *kwargs.values()], tuple(kwargs))
        bound = signature.bind(*args, **kwargs)
        bound.apply_defaults()
        return Call([*bound.args, *bound.kwargs.values()], tuple(bound.kwargs))

    def push(
        self, call: Call, tangents: Sequence[tuple[Leaf, Any]], levels: Levels
    ) -> tuple[Any, list[Any], bool]:
        """The value, its tangents, and whether the call wrote to an argument."""
        given = {(leaf.parameter, leaf.path): d for leaf, d in tangents}

        def tangent(place: int, value: Any) -> Any:
            def of_leaf(path: Path, leaf: Any) -> Any:
                return like(leaf, given.get((place, path)))

            if is_float_leaf(value):
                return of_leaf((), value)
            return map_floats(value, of_leaf) if float_leaves(value) else None

        def work(copy: Call) -> tuple[Any, list[Any]]:
            directions = [tangent(place, value) for place, value in enumerate(copy.values)]
            return self.differential(copy, directions, moving)

        moving = [leaf for leaf, _ in tangents]
        return self._isolated(call, moving, levels, work)

    def record(self, call: Call, wanted: list[Leaf], levels: Levels) -> tuple[Any, Pullback, bool]:
        """The value, its pullback, and whether the call wrote to an argument."""
        return self._isolated(call, wanted, levels, lambda copy: self.pullback(copy, wanted))

    def _isolated(
        self, call: Call, active: list[Leaf], levels: Levels, work: Callable[[Call], Any]
    ) -> tuple[Any, Any, bool]:
        if current() is None and all(type(x) in NUMBERS for x in call.values):
            value, linear = work(call)  # Numbers cannot be written, so hot loops skip the rest.
            return value if type(value) in NUMBERS else map_data(value, renewed), linear, False
        ledger, outer = levels
        parts = call.values if all(map(is_data, call.values)) else list(traverse(call.values))
        shared = [] if parts is call.values else _resources(call, active)
        snapshot = Snapshot(call.values, shared=shared)
        if ledger is not None and _shows_variable(ledger, [self.function, *snapshot.copies]):
            refuse(
                f"{name_of(self.function)} has a rule, but reaches a differentiated value through "
                "a closure, a global or a callback, for which the rule gives no derivative",
                "pass that value as a parameter, through a wrapper that has the rule",
            )
        stores = StoreWatch(self, ledger, call) if ledger and active and self.may_store else None
        containers = Watch(() if parts is call.values else filterfalse(is_data, parts))
        with running(outer):
            if outer is not None:
                snapshot = Snapshot(call.values, partial(_copied_under, outer, ledger), shared)
            value, linear = work(Call(snapshot.copies, call.keywords))
            # The linear function may hold the value, which the program is free to write.
            value = map_data(value, copied)
        changes = snapshot.changes()
        for _, old in (leaf for lost, _ in changes for leaf in float_leaves(lost)):
            if any(old is x.value for x in active) or (outer and outer.is_active(old)):
                if not (ledger and is_left_over(ledger, old)):
                    refuse(
                        f"{name_of(self.function)} has a rule, but writes to a differentiated "
                        "argument",
                        "give the rule to a wrapper that copies it and returns the result",
                    )
        for _, repeat in changes:
            repeat()
        stored = set(map(id, stores.withhold())) if stores else set()
        writes = changes or containers.changed() or not stored.isdisjoint(map(id, parts))
        return value, linear, bool(writes)

    def specialize(
        self, context: Context, args: Sequence[Value], kwargs: Mapping[str, Value]
    ) -> Value:
        try:
            call = self.bind(args, kwargs)
        except TypeError as error:
            raise UntypableError(f"{name_of(self.function)}() {error}") from None
        values = [x if isinstance(x, Value) else _default(x) for x in call.values]
        return self.emit(context, Call(values, call.keywords), FlatRule)

    def run(self, ledger: Ledger, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if not reaches_active(ledger, [self.function, *args, *kwargs.values()]):
            return self.function(*args, **kwargs)
        call = self.bind(args, kwargs)
        active = [leaf for leaf in leaves_in(call) if ledger.is_active_here(leaf.value)]
        levels = Levels(ledger, ledger.outer)
        if not active:  # An outer level is the first to see the call, unless it is refused.
            under = partial(Call.apply, function=partial(call_dynamically, self.function))
            return self._isolated(call, [], levels, lambda copy: (under(copy), None))[0]
        if isinstance(ledger, ForwardLedger):
            tangents = [(leaf, ledger.read(leaf.value)) for leaf in active]
            value, found, writes = self.push(call, tangents, levels)
            adopted = iter([*map(ledger.adopt, [leaf for _, leaf in float_leaves(value)], found)])
        else:
            assert isinstance(ledger, ReverseLedger)
            value, pullback, writes = self.record(call, active, levels)
            outputs = [leaf for _, leaf in float_leaves(value)]
            adopted = iter(ledger.adopt_call([leaf.value for leaf in active], outputs, pullback))
        self._require_plain(value, call)
        self.learn(key_of(call.values), value, writes)
        return map_data(value, lambda x: next(adopted) if is_float_leaf(x) else x)

    def _require_plain(self, value: Any, call: Call) -> None:
        """A new float that is no leaf of the value would pass for a constant."""
        if type(value) in NUMBERS or not (hidden := _hidden_floats(value)):
            return
        earlier = {id(x): x for x in reachable([self.function, *call.values])}
        for holder, number in hidden:
            if id(number) not in earlier:
                refuse(
                    f"{name_of(self.function)} has a rule or is marked forward_mode, but returns "
                    f"floats in a {type(holder).__name__}, where they can be given no derivative",
                    "return numbers or NumPy arrays, and build that object from them afterwards",
                )


def _hidden_floats(value: object) -> list[tuple[Any, Any]]:
    """The floats that ``float_leaves`` does not find, each after the opaque part that holds it."""
    return [
        (part, x)
        for part in traverse([value])
        if not (is_float_leaf(part) or children(part))
        for x in reachable([part], through_globals=False)
        if is_float_leaf(np.asarray(x) if issubclass(type(x), np.ndarray) else x)
    ]


def _resources(call: Call, active: list[Leaf]) -> list[Any]:
    """The constant objects whose copies would release, as they die, what the originals hold."""
    varied = {leaf.parameter for leaf in active}
    parts = traverse(x for place, x in enumerate(call.values) if place not in varied)
    objects = (x for x in parts if is_record(type(x)))
    return [x for x in objects if class_attribute(type(x), "__del__") is not ABSENT]


def _copied_under(outer: Ledger, ledger: Ledger | None, leaf: Any) -> Any:
    """The outer level meets the rule with this copy, and must know a scratch buffer for one."""
    twin = copied(leaf)
    if is_left_over(ledger or outer, leaf):
        leave_over(outer, twin)
    return twin


def _shows_variable(ledger: Ledger, roots: list[Any]) -> bool:
    """Whether an active value is within reach, other than those that a rule's function stored."""
    if not shows_active(ledger, roots):
        return False
    found = [x for x in reachable(roots) if ledger.is_active(x)]
    return not (found and all(is_left_over(ledger, x) for x in found))


def _default(value: Any) -> Value:
    if any(is_plain_array(part) or children(part) for part in leaves(value)):
        raise UntypableError("the default of a parameter is mutable")
    return constant(value)


class FlatRule(FlatCall):
    """The call in typed code. It is the ``ForeignFunction`` that the transforms ask for more."""

    owner: Linearized
    typed: TypedRule | None = None

    def operation(
        self, args: list[Operand], positional: tuple[Template, ...], returns: Template, visible: int
    ) -> ops.Call:
        return ops.Foreign(
            args, self, positional, returns=returns, effect=True, rule=self, visible=visible
        )

    def _active(self, call: Call, active: Sequence[int]) -> list[Leaf]:
        places = map(self.places.__getitem__, active)
        return [Leaf(k, path, leaf_at(call.values[k], path)) for k, path in places]

    def _levels(self) -> Levels:
        """A typed call is never differentiated twice: that takes the dynamic route."""
        return Levels(current(), None) if self.may_reach else _ALONE

    def with_tangents(self, active: Sequence[int]) -> Callable[..., tuple[Any, ...]]:
        def jvp(*given: Any) -> tuple[Any, ...]:
            call = self.call(given)
            tangents = list(zip(self._active(call, active), given[-len(active) :], strict=True))
            value, found, writes = self.owner.push(call, tangents, self._levels())
            return *self.results(value, writes), *found

        return self.named(jvp)

    def with_pullback(self, active: Sequence[int]) -> Callable[..., tuple[Any, ...]]:
        def vjp(*given: Any) -> tuple[Any, ...]:
            call = self.call(given)
            wanted = self._active(call, active)
            value, pullback, writes = self.owner.record(call, wanted, self._levels())
            return *self.results(value, writes), pullback, 0.0

        return self.named(vjp)

    def applying_pullback(self) -> Callable[..., tuple[Any, ...]]:
        def pullback(saved: Pullback, _: float, *cotangents: Any) -> tuple[Any, ...]:
            return _pulled(saved, cotangents)

        return self.named(pullback)


def _pulled(saved: Pullback, cotangents: Sequence[Any]) -> tuple[Any, ...]:
    if current() is None:
        return tuple(saved(cotangents))
    with running(None):
        return tuple(saved(cotangents))


@handles(_pulled)
def _pulled_under(ledger: Ledger, _: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Dynamic code follows the source of a typed pullback that is given active cotangents."""
    return tuple(ledger.follow(*args))
