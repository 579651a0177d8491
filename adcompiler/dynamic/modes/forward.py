"""Forward mode: a slot or a shadow holds the tangent."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice
from typing import Any

from adcompiler.dynamic.core.ledger import Ledger, column_of, run_under
from adcompiler.dynamic.core.programs import Derivative, Program
from adcompiler.dynamic.modes import arithmetic
from adcompiler.dynamic.modes.crossing import (
    Crossing,
    by_column,
    derivative_count,
    is_float,
    set_cell,
)
from adcompiler.ir import types
from adcompiler.objects.memory import Array
from adcompiler_rules.arrays import is_array, number_class


class ForwardLedger(Ledger):
    reverse = False

    def __init__(self, target: str) -> None:
        super().__init__(target)
        self._allow_rows(ForwardLedger)

    def tangent_of(self, number: Any, kind: type) -> Any:
        slot = self.slots.get(id(number))
        return arithmetic.cast(self.outer, slot and slot.derivative, kind)

    def read(self, value: Any) -> Any:
        """The tangent of an active float or array."""
        return (
            self.shadow_of(value)
            if is_array(value)
            else self.tangent_of(value, number_class(value))
        )

    def adopt(self, value: Any, tangent: Any) -> Any:
        """Register a new float or array that was computed outside any region."""
        if not is_array(value):
            return self.new_slot(value, tangent).value
        arithmetic.assign(self.outer, self.shadow_of(value), tangent)
        return value

    def _record(self, program: Program, derivative: Derivative, leaves: Sequence[Any]) -> list[Any]:
        crossing, function = _Tangents(self, program, leaves), derivative.forward
        arguments, written_lists = list(leaves), []
        for place, (leaf, type_) in enumerate(zip(leaves, program.parameter_types, strict=True)):
            if not derivative.inputs[place]:
                continue
            if isinstance(type_, types.Scalar):
                arguments.append(self.tangent_of(leaf, function.scalar_classes[len(arguments)]))
                continue
            tangents = crossing.derivatives_for(leaf, type_)
            arguments += tangents
            if isinstance(type_, types.List) and program.written[place]:
                written_lists.append((leaf, type_, tangents))

        returned = iter(run_under(self.outer, function, arguments))
        results = list(islice(returned, len(program.result_types)))
        for leaf, type_, tangents in written_lists:
            crossing.adopt_rows(leaf, type_, tangents)
        return [
            crossing.adopt(result, type_, list(islice(returned, derivative_count(type_))))
            if active
            else crossing.constant(result, type_)
            for result, type_, active in zip(
                results, program.result_types, derivative.outputs, strict=True
            )
        ]


class _Tangents(Crossing):
    ledger: ForwardLedger

    def _for_array(self, array: Array) -> Array:
        return self.ledger.shadow_of(array)

    def _for_scalars(self, numbers: list[Any], kind: type, derivatives: list[Any]) -> None:
        derivatives += [self.ledger.tangent_of(number, kind) for number in numbers]

    def adopt(self, value: Any, type_: types.Type, tangents: list[Any]) -> Any:
        """Register what the region made, and give what the program is to see in its place."""
        if isinstance(type_, types.Scalar):
            return self.ledger.new_slot(value, tangents[0]).value if is_float(value) else value
        if isinstance(type_, types.List):
            self.adopt_rows(value, type_, tangents)
        elif self.is_fresh(value):
            arithmetic.assign(self.ledger.outer, self.ledger.shadow_of(value), tangents[0])
        return value

    def adopt_rows(self, rows: list[Any], type_: types.List, tangents: list[Any]) -> None:
        for place, column, group in by_column(type_, tangents):
            for index, item in enumerate(column_of(rows, type_, place)):
                adopted = self.adopt(item, column, [part[index] for part in group])
                set_cell(rows, type_, index, place, adopted)
