"""A function with a derivative of its own, on plain values. Both routes come here."""

from __future__ import annotations

import inspect
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from adcompiler.errors import UntypableError
from adcompiler.ir import ops
from adcompiler.ir.nodes import Operand
from adcompiler.ir.templates import Template, leaves
from adcompiler.runtime import seeds
from adcompiler.runtime.custom.opaque import Call, FlatCall, OpaqueFunction
from adcompiler.runtime.custom.snapshots import Snapshot, float_leaves, map_data, renewed
from adcompiler.runtime.dynamic.forward import ForwardLedger
from adcompiler.runtime.dynamic.ledger import Ledger, current, running
from adcompiler.runtime.dynamic.reach import reaches_active
from adcompiler.runtime.dynamic.refusals import name_of, refuse
from adcompiler.runtime.dynamic.reverse import ReverseLedger
from adcompiler.runtime.structures import Path, children, is_float_leaf, leaf_at, map_floats
from adcompiler.specialize.context import Context
from adcompiler.specialize.values import Value, constant

_NUMBERS = {float, int, np.float64}

Pullback = Callable[[Sequence[Any]], list[Any]]


class Leaf(NamedTuple):
    """A float or a float array in a parameter."""

    parameter: int
    path: Path
    value: Any


def leaves_in(call: Call) -> list[Leaf]:
    return [Leaf(k, *leaf) for k, value in enumerate(call.values) for leaf in float_leaves(value)]


class Linearized(OpaqueFunction):
    """Subclasses give ``differential`` and ``pullback``, which see private copies of the call."""

    @abstractmethod
    def signature(self) -> inspect.Signature | None: ...

    @abstractmethod
    def differential(self, call: Call, tangents: list[Any]) -> tuple[Any, list[Any]]:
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
        self, call: Call, tangents: Sequence[tuple[Leaf, Any]], ledger: Ledger | None
    ) -> tuple[Any, list[Any], bool]:
        """The value, its tangents, and whether the call wrote to an argument."""
        given = {(leaf.parameter, leaf.path): d for leaf, d in tangents}

        def tangent(place: int, value: Any) -> Any:
            def of_leaf(path: Path, leaf: Any) -> Any:
                return like(leaf, given.get((place, path)))

            if is_float_leaf(value):
                return of_leaf((), value)
            return map_floats(value, of_leaf) if float_leaves(value) else None

        directions = [tangent(place, value) for place, value in enumerate(call.values)]
        active = [leaf for leaf, _ in tangents]
        return self._isolated(
            call, active, ledger, lambda copy: self.differential(copy, directions)
        )

    def record(
        self, call: Call, wanted: list[Leaf], ledger: Ledger | None
    ) -> tuple[Any, Pullback, bool]:
        """The value, its pullback, and whether the call wrote to an argument."""
        return self._isolated(call, wanted, ledger, lambda copy: self.pullback(copy, wanted))

    def _isolated(
        self, call: Call, active: list[Leaf], ledger: Ledger | None, work: Callable[[Call], Any]
    ) -> tuple[Any, Any, bool]:
        if current() is None and all(type(x) in _NUMBERS for x in call.values):
            value, linear = work(call)  # Numbers cannot be written, so hot loops skip the rest.
            return value if type(value) in _NUMBERS else map_data(value, renewed), linear, False
        snapshot = Snapshot(call.values)
        if ledger is not None and reaches_active(ledger, [self.function, *snapshot.copies]):
            refuse(
                f"{name_of(self.function)} has a rule, but reaches a differentiated value through "
                "a closure, a global or a callback, for which the rule gives no derivative",
                "pass that value as a parameter, through a wrapper that has the rule",
            )
        with running(None):
            value, linear = work(Call(snapshot.copies, call.keywords))
        changes = snapshot.changes()
        for overwritten, repeat in changes:
            if any(x is leaf.value for _, x in float_leaves(overwritten) for leaf in active):
                refuse(
                    f"{name_of(self.function)} has a rule, but writes to a differentiated argument",
                    "give the rule to a wrapper that copies the argument and returns the result",
                )
            repeat()
        # The linear function may hold the value, which the program is free to write.
        return map_data(value, renewed), linear, bool(changes)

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
        active = [leaf for leaf in leaves_in(call) if ledger.is_active(leaf.value)]
        if ledger.outer is not None and any(ledger.outer.is_active(x.value) for x in active):
            refuse(
                f"the rule for {name_of(self.function)} cannot be differentiated again",
                "remove the rule, or take only first derivatives through it",
            )
        if isinstance(ledger, ForwardLedger):
            tangents = [(leaf, ledger.read(leaf.value)) for leaf in active]
            value, found, writes = self.push(call, tangents, ledger)
            adopted = iter([*map(ledger.adopt, [leaf for _, leaf in float_leaves(value)], found)])
        else:
            assert isinstance(ledger, ReverseLedger)
            value, pullback, writes = self.record(call, active, ledger)
            outputs = [leaf for _, leaf in float_leaves(value)]
            adopted = iter(ledger.adopt_call([leaf.value for leaf in active], outputs, pullback))
        self.learn(call.values, value, writes)
        return map_data(value, lambda x: next(adopted) if is_float_leaf(x) else x)


def _default(value: Any) -> Value:
    if any(type(part) is np.ndarray or children(part) for part in leaves(value)):
        raise UntypableError("the default of a parameter is mutable")
    return constant(value)


class FlatRule(FlatCall):
    """The call in typed code. It is the ``ForeignFunction`` that the transforms ask for more."""

    owner: Linearized

    def operation(
        self, args: list[Operand], positional: tuple[Template, ...], returns: Template, visible: int
    ) -> ops.Call:
        return ops.Foreign(
            args, self, positional, returns=returns, effect=True, rule=self, visible=visible
        )

    def _active(self, call: Call, active: Sequence[int]) -> list[Leaf]:
        places = map(self.places.__getitem__, active)
        return [Leaf(k, path, leaf_at(call.values[k], path)) for k, path in places]

    def _ledger(self) -> Ledger | None:
        return current() if self.may_reach else None

    def with_tangents(self, active: Sequence[int]) -> Callable[..., tuple[Any, ...]]:
        def jvp(*given: Any) -> tuple[Any, ...]:
            call = self.call(given)
            tangents = list(zip(self._active(call, active), given[-len(active) :], strict=True))
            value, found, writes = self.owner.push(call, tangents, self._ledger())
            return *self.results(value, writes), *found

        return self.named(jvp)

    def with_pullback(self, active: Sequence[int]) -> Callable[..., tuple[Any, ...]]:
        def vjp(*given: Any) -> tuple[Any, ...]:
            call = self.call(given)
            wanted = self._active(call, active)
            value, pullback, writes = self.owner.record(call, wanted, self._ledger())
            return *self.results(value, writes), pullback, 0.0

        return self.named(vjp)

    def applying_pullback(self) -> Callable[..., tuple[Any, ...]]:
        def pullback(saved: Pullback, _: float, *cotangents: Any) -> tuple[Any, ...]:
            if current() is None:
                return tuple(saved(cotangents))
            with running(None):
                return tuple(saved(cotangents))

        return self.named(pullback)


def like(model: Any, d: Any) -> Any:
    """A derivative for user code: of the model's class, and its own to write. None is zero."""
    if isinstance(model, np.ndarray):
        return np.zeros(model.shape, model.dtype) if d is None else np.array(d, model.dtype)
    return type(model)(0.0 if d is None else d)


def derivatives_of(value: Any, flat: Sequence[Any]) -> Any:
    """The structure of ``value``, holding a derivative for each of its floats."""
    if is_float_leaf(value):
        return like(value, flat[0])
    remaining = iter(flat)
    return map_floats(value, lambda _, leaf: like(leaf, next(remaining)))


def checked(tree: Any, path: Path, model: Any, what: str) -> Any:
    """The derivative of ``model`` that user code put at ``path``, in new memory."""
    if type(tree) in (float, np.float64) and type(model) in (float, np.float64) and not path:
        return tree
    form = seeds.forms_of(model, path)
    assert isinstance(form, seeds.Form)
    return renewed(seeds.conformed(tree, form, what))
