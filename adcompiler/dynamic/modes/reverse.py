"""Reverse mode: a slot or a shadow gathers the cotangent, and the tape has one step per region."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any

import numpy as np

from adcompiler.dynamic.core.ledger import Ledger, Slot, column_of, references, run_under
from adcompiler.dynamic.core.programs import Derivative, Program, scalar_class
from adcompiler.dynamic.core.refusals import located
from adcompiler.dynamic.core.shadows import shadow_for
from adcompiler.dynamic.modes import arithmetic, steps
from adcompiler.dynamic.modes.crossing import (
    Crossing,
    by_column,
    derivative_count,
    is_float,
    set_cell,
)
from adcompiler.dynamic.modes.steps import Action, Entry, FlatStep, ForeignStep, Step
from adcompiler.errors import CompileError, Origin, UntypableError
from adcompiler.ir import types
from adcompiler.objects.memory import Array, Shadow, overlaps_itself
from adcompiler_rules.arrays import is_array, is_device, module_of


class ReverseLedger(Ledger):
    reverse = True

    def __init__(self, target: str) -> None:
        super().__init__(target)
        self.tape: list[Entry] = []
        self._buffers: list[Array] = []
        self._origins: dict[int, Origin | None] = {}  # Of the steps whose slopes may be refused.
        self._allow_rows(ReverseLedger)

    def _new_shadow(self, owner: object, array: Array) -> Shadow:
        shadow = shadow_for(owner, array)
        self._buffers.append(shadow.buffer)
        return shadow

    def clear(self, outer: Ledger | None) -> None:
        """Forget the cotangents of an earlier sweep."""
        for slot in self.slots.values():
            slot.derivative = None
        for buffer in self._buffers:
            arithmetic.assign(outer, buffer, 0.0)

    def sweep(self, outer: Ledger | None) -> None:
        try:
            for step in reversed(self.tape):
                step.pull(outer)
        except CompileError as error:
            place = next(k for k, entry in enumerate(self.tape) if entry is step)
            if error.origin or place not in self._origins:
                raise
            raise CompileError(error.cause, error.remedy, self._origins[place]) from None

    def probing(self) -> AbstractContextManager[None]:
        """For a sweep that marks where a cotangent stops being finite, if the tape can tell."""
        return nullcontext()

    def adopt_call(
        self, inputs: list[Any], outputs: list[Any], pullback: Callable[[list[Any]], list[Any]]
    ) -> list[Any]:
        """Record work done outside any region. Gives the outputs that the program is to see."""
        sources = [self.shadow_of(x) if is_array(x) else self.slots[id(x)] for x in inputs]
        results = [self.shadow_of(x) if is_array(x) else self.new_slot(x) for x in outputs]
        self.tape.append(ForeignStep(sources, results, pullback))
        return [
            x.value if isinstance(x, Slot) else y for x, y in zip(results, outputs, strict=True)
        ]

    def _record(self, program: Program, derivative: Derivative, leaves: Sequence[Any]) -> list[Any]:
        assert derivative.backward is not None
        if derivative.backward.may_refuse:
            self._origins[len(self.tape)] = located("").origin
        if not program.has_lists:
            for place, type_ in program.references:
                if not getattr(type_, "contiguous", False) and overlaps_itself(leaves[place]):
                    break
            else:
                return self._record_flat(program, derivative, leaves)
        crossing = _Cotangents(self, program, leaves)
        arguments, inputs, written_lists = list(leaves), [], []
        for place, (leaf, type_) in enumerate(zip(leaves, program.parameter_types, strict=True)):
            if not derivative.inputs[place]:
                continue
            if isinstance(type_, types.Scalar):
                inputs.append(self.slots.get(id(leaf)))
                continue
            if program.written[place] and any(map(_has_repeats, references(leaf, type_))):
                raise UntypableError("it writes an array in which two indices name one element")
            shadows = crossing.derivatives_for(leaf, type_)
            arguments += shadows
            if isinstance(type_, types.List) and program.written[place]:
                written_lists.append((leaf, type_, shadows))
        if crossing.scatters and program.writes and self._overlap(program, leaves):
            raise UntypableError("it writes memory that it also reads through overlapping windows")

        returned = run_under(self.outer, derivative.forward, arguments)
        count = len(program.result_types)
        results, saved = list(returned[:count]), returned[count:]
        for leaf, type_, shadows in written_lists:
            crossing.adopt_rows(leaf, type_, shadows)
        outputs: list[Action] = []
        for place, type_ in enumerate(program.result_types):
            if derivative.outputs[place]:
                wanted = derivative.backward.parameter_types[len(saved) + len(outputs)]
                results[place], sources = crossing.adopt(results[place], type_, wanted)
                outputs += sources
            else:
                results[place] = crossing.constant(results[place], type_)
        if outputs or program.writes:
            around = crossing.before, crossing.after
            self.tape.append(Step(derivative.backward, saved, outputs, inputs, *around))
        return results

    def _record_flat(
        self, program: Program, derivative: Derivative, leaves: Sequence[Any]
    ) -> list[Any]:
        """Most regions take and give only numbers and arrays, and are worth a lighter step."""
        assert derivative.backward is not None
        arguments, inputs = [*leaves], []
        for place, is_wanted in enumerate(derivative.inputs):
            if is_wanted and type(program.parameter_types[place]) is types.Scalar:
                inputs.append(self.slots.get(id(leaves[place])))
            elif is_wanted:
                arguments.append(self.shadow_of(leaves[place]))
        returned = run_under(self.outer, derivative.forward, arguments)
        results: list[Any] = []
        outputs: list[Slot | Array | Action] = []
        crossing = None
        for type_ in program.result_types:
            result, active = returned[len(results)], derivative.outputs[len(results)]
            if active and type(type_) is types.Scalar:
                outputs.append(slot := self.new_slot(result) if is_float(result) else Slot(result))
                result = slot.value
            elif active and len(program.result_types) == 1 and self._is_new(result, leaves):
                outputs.append(self.shadow_of(result))
            elif active or not isinstance(type_, types.Opaque):
                crossing = crossing or _Cotangents(self, program, leaves)
                if active:
                    outputs += crossing.adopt(result, type_, type_)[1]
                else:
                    result = crossing.constant(result, type_)
            results.append(result)
        if outputs or program.writes:
            saved = returned[len(results) :]
            self.tape.append(FlatStep(derivative.backward, saved, outputs, inputs, program.writes))
        return results

    def _is_new(self, array: Array, leaves: Sequence[Any]) -> bool:
        """A quick test, which only an array that owns its memory passes."""
        if type(array) is not np.ndarray or array.base is not None or id(array) in self.shadows:
            return False
        for leaf in leaves:
            if leaf is array or (type(leaf) is np.ndarray and self.owner(leaf) is array):
                return False
        return True


class _Cotangents(Crossing):
    """Collects what must be done just before the region's backward function, and just after."""

    def __init__(self, ledger: Ledger, program: Program, leaves: Sequence[Any]) -> None:
        super().__init__(ledger, program, leaves)
        self.before: list[Action] = []
        self.after: list[Action] = []
        self.scatters = False

    def _for_array(self, array: Array) -> Array:
        shadow = self.ledger.shadow_of(array)
        if not overlaps_itself(array):
            return shadow
        self.scatters = True
        apart: Array = module_of(array).zeros(array.shape, array.dtype)
        self.after.append(partial(steps.transfer, apart, shadow))
        return apart

    def _for_scalars(self, numbers: list[Any], kind: type, derivatives: list[Any]) -> None:
        slots = [*map(self.ledger.slots.get, map(id, numbers))]
        self.after.append(partial(steps.drain, derivatives, kind, slots))
        derivatives += [kind(0)] * len(slots)

    def adopt(self, value: Any, type_: types.Type, wanted: types.Type) -> tuple[Any, list[Action]]:
        """Register a result. Gives what the program is to see, and the sources of its cotangent."""
        if isinstance(type_, types.Scalar):
            slot = self.ledger.new_slot(value) if is_float(value) else Slot(value)
            return slot.value, [partial(steps.read, slot, scalar_class(wanted))]
        if isinstance(type_, types.Array):
            if self.is_fresh(value):
                return value, [partial(steps.take, self.ledger.shadow_of(value))]
            # Later readers have gathered its cotangent in the shadow that the region was given.
            return value, [partial(steps.zeros, module_of(value), value.shape, value.dtype)]
        assert isinstance(type_, types.List)
        lists: list[list[Action]] = [[] for _ in range(derivative_count(type_))]
        for place, column, group in by_column(type_, lists):
            for index, item in enumerate(column_of(value, type_, place)):
                adopted, sources = self.adopt(item, column, column)
                set_cell(value, type_, index, place, adopted)
                for rows, source in zip(group, sources, strict=True):
                    rows.append(source)
        return value, [partial(steps.gather, sources) for sources in lists]

    def adopt_rows(self, rows: list[Any], type_: types.List, shadows: list[Any]) -> None:
        """Register the final contents of a list that the region was given and may have written."""
        for place, column, group in by_column(type_, shadows):
            items = column_of(rows, type_, place)
            if isinstance(column, types.Scalar):
                slots = [self.ledger.new_slot(x) if is_float(x) else None for x in items]
                for index, slot in enumerate(slots):
                    if slot is not None:
                        set_cell(rows, type_, index, place, slot.value)
                kind = scalar_class(column)
                self.before.append(partial(steps.seed, group[0], kind, slots))
                self.after.append(partial(steps.drain, group[0], kind, []))
                continue
            for index, item in enumerate(items):
                if isinstance(column, types.List):
                    self.adopt_rows(item, column, [part[index] for part in group])
                elif self.is_fresh(item):
                    theirs = group[0][index]
                    self.before.append(partial(steps.transfer, self.ledger.shadow_of(item), theirs))
                    self.after.append(partial(steps.take, theirs))


def _has_repeats(value: Any) -> bool:
    return (
        is_array(value) and (is_device(value) or value.flags.writeable) and overlaps_itself(value)
    )
