"""Functions whose result is a constant, and functions differentiated in forward mode."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Mapping, Sequence
from types import MethodType
from typing import Any

import numpy as np

from adcompiler.compiling import cached_property
from adcompiler.custom.derivatives import derivatives_of
from adcompiler.custom.effects import effects_of, has_effects
from adcompiler.custom.linear import Leaf, Linearized, Pullback, leaves_in
from adcompiler.custom.opaque import Call, FlatCall, OpaqueFunction, key_of
from adcompiler.custom.tables import holds_no_array, is_large, watch_arguments
from adcompiler.custom.typed_markers import compile_forward_mode, constant_call
from adcompiler.dynamic.calls import allow_nesting, at_run_time
from adcompiler.dynamic.calls import call as call_dynamically
from adcompiler.dynamic.core.ledger import Ledger, current, running
from adcompiler.dynamic.core.reach import reachable_if_active, reaches_active
from adcompiler.dynamic.core.refusals import definition_of, name_of, refuse
from adcompiler.errors import Origin, UntypableError
from adcompiler.ir import ops
from adcompiler.ir.nodes import Block
from adcompiler.ir.templates import Template
from adcompiler.objects.copying import map_data, renewed
from adcompiler.objects.snapshots import Snapshot, Watch
from adcompiler.objects.structures import float_leaves, is_float_leaf, leaf_at
from adcompiler.runtime import dispatch
from adcompiler.specialize.core.context import Context
from adcompiler.specialize.core.values import Value
from adcompiler_rules.arrays import is_array, is_numpy, is_plain_array, module_of
from adcompiler_rules.primitives import times


class NonDifferentiable(OpaqueFunction):
    reads_source = False

    def specialize(
        self, context: Context, args: Sequence[Value], kwargs: Mapping[str, Value]
    ) -> Value:
        call = Call([*args, *kwargs.values()], tuple(kwargs))
        return constant_call(context, self.function, call) or self.emit(context, call, FlatCall)

    def run(self, ledger: Ledger, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        values = [*args, *kwargs.values()]
        is_table = functools.partial(holds_no_array, ledger)
        within_reach = reachable_if_active(ledger, [self.function, *values], is_table)
        active = Watch(x for x in within_reach if is_plain_array(x) and ledger.is_active(x))
        # Only typed code minds a write to a constant, and it looks out for one itself.
        key = key_of(values)
        given = watch_arguments(values, is_large if key in self._results else None)
        with running(None):
            value = self.function(*args, **kwargs)
        if active.changed():
            refuse(
                f"{name_of(self.function)} is marked non-differentiable, but writes to a "
                "differentiated array",
                "pass it a copy, or let it return the new values and store them yourself",
            )
        self.learn(key, value, bool(given.changed()))
        if not any(ledger.is_active(leaf) for _, leaf in float_leaves(value)):
            return value
        return map_data(value, lambda leaf: renewed(leaf) if ledger.is_active(leaf) else leaf)


def _leaving_nothing(function: Any, *args: Any) -> Any:
    """Call a function of one active number. The Jacobian would not cover what it stored."""
    value = call_dynamically(function, *args)
    holders = [x for x in args if is_array(x) or not is_float_leaf(x)]
    if (ledger := current()) is not None and reaches_active(ledger, [function, *holders]):
        refuse(
            f"{name_of(function)} is marked forward_mode, but stores a differentiated value",
            "return that value instead, or remove the marker",
            Origin(definition_of(function)),
        )
    return value


allow_nesting(_leaving_nothing)
at_run_time(_leaving_nothing, reason="what it stores is checked at run time")


class ForwardMode(Linearized):
    """In a reverse pass it saves a Jacobian, a column for each differentiated input, and no tape.

    Each column is a run of the function. Where a second run could be noticed, or a differentiated
    value reaches the function other than as an argument, it is differentiated in the usual way.
    """

    may_store = False

    def __init__(self, function: Any) -> None:
        functools.update_wrapper(self, function, updated=())
        super().__init__(function)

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
        if body is None or has_effects(body):
            raise UntypableError(f"{name_of(self.function)} may not be safe to run again")

    def compile_in(
        self, context: Context, call: Call, op: ops.Foreign, result: Template, body: Block
    ) -> None:
        compile_forward_mode(context, call, op, self.function)

    def run(self, ledger: Ledger, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if ledger.reverse and not ledger.is_followed and not kwargs:
            if (rule := self._rule_for(ledger, args)) is not None:
                return Linearized.run(rule, ledger, args, kwargs)
        return call_dynamically(self.function, *args, **kwargs)

    def _rule_for(self, ledger: Ledger, args: tuple[Any, ...]) -> ForwardMode | None:
        """What saves the Jacobian of this call, or None if it must be taped."""
        if reaches_active(ledger, [self.function, *Snapshot(list(args)).copies]):
            return None
        active = [x for x in leaves_in(Call(list(args), ())) if ledger.is_active(x.value)]
        is_one_run = len(active) == 1 and isinstance(active[0].value, float)
        if (typed := effects_of(self, Call(list(args), ()))) is None:
            return self._watched if is_one_run and not active[0].path else None
        effects, _ = typed
        return self if not effects.writes and (is_one_run or not effects.others) else None

    @cached_property
    def _watched(self) -> ForwardMode:
        watched = functools.partial(_leaving_nothing, self.function)
        functools.update_wrapper(watched, self.function, updated=())  # For its name in refusals.
        return ForwardMode(watched)

    def differential(
        self, call: Call, tangents: list[Any], moving: list[Leaf]
    ) -> tuple[Any, list[Any]]:
        given: dict[int | str, Any] = {k: d for k, d in enumerate(tangents) if d is not None}
        value, tangent = dispatch.jvp(self.function, tuple(call.values), given, "numpy", False)
        return value, [leaf_at(tangent, path) for path, _ in float_leaves(value)]

    def pullback(self, call: Call, wanted: list[Leaf]) -> tuple[Any, Pullback]:
        columns = []
        for place, leaf in enumerate(wanted):
            for index in np.ndindex(np.shape(leaf.value)):
                for unit in (1, 1j) if np.iscomplexobj(leaf.value) else (1,):
                    value, column = self.differential(
                        call, _unit_tangents(call, leaf, index, unit), [leaf]
                    )
                    columns.append((place, index, unit, column))
        if not columns:
            value = call.apply(self.function)

        def pullback(cotangents: Sequence[Any]) -> list[Any]:
            xp = module_of(*cotangents, *(x.value for x in wanted))
            found = [xp.zeros(np.shape(x.value), np.result_type(x.value)) for x in wanted]
            for place, index, unit, column in columns:
                terms = (
                    _paired(x, d) for x, d in zip(column, cotangents, strict=True) if d is not None
                )
                found[place][index] += unit * np.real(sum(terms))
            return [d if np.ndim(x.value) else d[()] for d, x in zip(found, wanted, strict=True)]

        return value, functools.partial(call_dynamically, pullback)


def _paired(tangent: Any, cotangent: Any) -> Any:
    if is_numpy(xp := module_of(tangent, cotangent)):
        return np.sum(times(np.conj(tangent), cotangent))
    return xp.where((tangent == 0) | (cotangent == 0), 0, tangent.conjugate() * cotangent).sum()


def _unit_tangents(call: Call, leaf: Leaf, index: tuple[int, ...], unit: complex) -> list[Any]:
    direction = module_of(leaf.value).zeros(np.shape(leaf.value), np.result_type(leaf.value))
    direction[index] = unit
    argument = call.values[leaf.parameter]
    flat = [direction if path == leaf.path else None for path, _ in float_leaves(argument)]
    tangent = derivatives_of(argument, flat)
    return [tangent if place == leaf.parameter else None for place in range(len(call.values))]
