"""Functions whose result is a constant, and functions differentiated in forward mode."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Mapping, Sequence
from types import MethodType
from typing import Any

import numpy as np

from adcompiler.errors import UntypableError
from adcompiler.ir import ops
from adcompiler.ir.nodes import Block
from adcompiler.runtime import dispatch
from adcompiler.runtime.custom.linear import Leaf, Linearized, Pullback, derivatives_of, leaves_in
from adcompiler.runtime.custom.opaque import (
    Call,
    FlatCall,
    OpaqueFunction,
    Outline,
    layout_of,
    outline_of,
)
from adcompiler.runtime.custom.snapshots import Snapshot, float_leaves, map_data, renewed
from adcompiler.runtime.dynamic.calls import call as call_dynamically
from adcompiler.runtime.dynamic.ledger import Ledger, running
from adcompiler.runtime.dynamic.reach import reachable, reaches_active
from adcompiler.runtime.dynamic.refusals import name_of, refuse
from adcompiler.runtime.structures import leaf_at
from adcompiler.specialize import specialize
from adcompiler.specialize.context import Context
from adcompiler.specialize.values import Value
from adcompiler_rules.primitives import times


class NonDifferentiable(OpaqueFunction):
    reads_source = False

    def specialize(
        self, context: Context, args: Sequence[Value], kwargs: Mapping[str, Value]
    ) -> Value:
        return self.emit(context, Call([*args, *kwargs.values()], tuple(kwargs)), FlatCall)

    def run(self, ledger: Ledger, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        values = [*args, *kwargs.values()]
        within_reach = reachable([self.function, *values])
        active = Snapshot(
            [x for x in within_reach if type(x) is np.ndarray and ledger.is_active(x)]
        )
        given = Snapshot([x for x in values if isinstance(x, (np.ndarray, tuple, list, dict))])
        with running(None):
            value = self.function(*args, **kwargs)
        if active.changes():
            refuse(
                f"{name_of(self.function)} is marked non-differentiable, but writes to a "
                "differentiated array",
                "pass it a copy, or let it return the new values and store them yourself",
            )
        self.learn(values, value, bool(given.changes()))
        if not any(ledger.is_active(leaf) for _, leaf in float_leaves(value)):
            return value
        return map_data(value, lambda leaf: renewed(leaf) if ledger.is_active(leaf) else leaf)


def _has_effects(body: Block) -> bool:
    return any(op.has_effect and not isinstance(op, (ops.Raise, ops.Foreign)) for op in body.walk())


class ForwardMode(Linearized):
    """In a reverse pass it saves a Jacobian, a column for each differentiated input, and no tape.

    Each column is a run of the function. Where a second run could be noticed, or a differentiated
    value reaches the function other than as an argument, it is differentiated in the usual way.
    """

    def __init__(self, function: Any) -> None:
        functools.update_wrapper(self, function, updated=())
        super().__init__(function)
        self._is_repeatable: dict[Outline, bool] = {}

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.function(*args, **kwargs)

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def signature(self) -> inspect.Signature | None:
        return None

    def specialize(
        self, context: Context, args: Sequence[Value], kwargs: Mapping[str, Value]
    ) -> Value:
        if kwargs:
            raise UntypableError("a function marked forward_mode is given keywords")
        return super().specialize(context, args, kwargs)

    def check_body(self, body: Block | None) -> None:
        if body is None or _has_effects(body):
            raise UntypableError(f"{name_of(self.function)} may not be safe to run again")

    def run(self, ledger: Ledger, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if ledger.reverse and ledger.outer is None and not kwargs and self._suits(ledger, args):
            return super().run(ledger, args, kwargs)
        return call_dynamically(self.function, *args, **kwargs)

    def _suits(self, ledger: Ledger, args: tuple[Any, ...]) -> bool:
        if reaches_active(ledger, [self.function, *Snapshot(list(args)).copies]):
            return False
        active = [x.value for x in leaves_in(Call(list(args), ())) if ledger.is_active(x.value)]
        if len(active) == 1 and isinstance(active[0], float):
            return True  # One run is enough.
        if (key := outline_of(layout_of(args))) not in self._is_repeatable:
            try:
                typed = specialize(self.function, args, {})
                self._is_repeatable[key] = not (
                    any(typed.written) or _has_effects(typed.function.body)
                )
            except UntypableError:
                self._is_repeatable[key] = False
        return self._is_repeatable[key]

    def differential(self, call: Call, tangents: list[Any]) -> tuple[Any, list[Any]]:
        given: dict[int | str, Any] = {k: d for k, d in enumerate(tangents) if d is not None}
        value, tangent = dispatch.jvp(self.function, tuple(call.values), given, "numpy", False)
        return value, [leaf_at(tangent, path) for path, _ in float_leaves(value)]

    def pullback(self, call: Call, wanted: list[Leaf]) -> tuple[Any, Pullback]:
        columns = []
        for place, leaf in enumerate(wanted):
            for index in np.ndindex(np.shape(leaf.value)):
                for unit in (1, 1j) if np.iscomplexobj(leaf.value) else (1,):
                    value, column = self.differential(call, _unit_tangents(call, leaf, index, unit))
                    columns.append((place, index, unit, column))
        if not columns:
            value = call.apply(self.function)

        def pullback(cotangents: Sequence[Any]) -> list[Any]:
            found = [np.zeros(np.shape(x.value), np.result_type(x.value)) for x in wanted]
            for place, index, unit, column in columns:
                terms = (
                    np.sum(times(np.conj(x), d)) for x, d in zip(column, cotangents, strict=True)
                )
                found[place][index] += unit * np.real(sum(terms))
            return [d if np.ndim(x.value) else d[()] for d, x in zip(found, wanted, strict=True)]

        return value, pullback


def _unit_tangents(call: Call, leaf: Leaf, index: tuple[int, ...], unit: complex) -> list[Any]:
    direction = np.zeros(np.shape(leaf.value), np.result_type(leaf.value))
    direction[index] = unit
    argument = call.values[leaf.parameter]
    flat = [direction if path == leaf.path else None for path, _ in float_leaves(argument)]
    tangent = derivatives_of(argument, flat)
    return [tangent if place == leaf.parameter else None for place in range(len(call.values))]
