"""Reverse mode: a slot or a shadow gathers the cotangent, and the tape has one step per region."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from adcompiler.errors import UntypableError
from adcompiler.ir import types
from adcompiler.runtime.dynamic import arithmetic
from adcompiler.runtime.dynamic.crossing import (
    Crossing,
    by_column,
    derivative_count,
    is_float,
    set_cell,
)
from adcompiler.runtime.dynamic.ledger import (
    Ledger,
    Slot,
    column_of,
    references,
    run_under,
    running,
)
from adcompiler.runtime.dynamic.memory import Array, Shadow, overlaps_itself
from adcompiler.runtime.dynamic.programs import Derivative, Program, scalar_class

# Part of the reverse sweep. It takes the ledger under which the pullback is called, if any.
Action = Callable[[Ledger | None], Any]


class ReverseLedger(Ledger):
    reverse = True

    def __init__(self, target: str) -> None:
        super().__init__(target)
        self._tape: list[_Step | _ScalarStep | _ForeignStep] = []
        self._buffers: list[Array] = []

    def _new_shadow(self, owner: object, array: Array) -> Shadow:
        shadow = Shadow(owner, array)
        self._buffers.append(shadow.buffer)
        return shadow

    def clear(self, outer: Ledger | None) -> None:
        """Forget the cotangents of an earlier sweep."""
        for slot in self.slots.values():
            slot.derivative = None
        for buffer in self._buffers:
            arithmetic.assign(outer, buffer, 0.0)

    def sweep(self, outer: Ledger | None) -> None:
        for step in reversed(self._tape):
            step.pull(outer)

    def probing(self) -> AbstractContextManager[None]:
        """For a sweep that marks where a cotangent stops being finite, if the tape can tell."""
        return nullcontext()

    def adopt_call(
        self, inputs: list[Any], outputs: list[Any], pullback: Callable[[list[Any]], list[Any]]
    ) -> list[Any]:
        """Record work done outside any region. Gives the outputs that the program is to see."""
        sources = [
            self.shadow_of(x) if isinstance(x, np.ndarray) else self.slots[id(x)] for x in inputs
        ]
        results = [
            self.shadow_of(x) if isinstance(x, np.ndarray) else self.new_slot(x) for x in outputs
        ]
        self._tape.append(_ForeignStep(sources, results, pullback))
        return [
            x.value if isinstance(x, Slot) else y for x, y in zip(results, outputs, strict=True)
        ]

    def _record(self, program: Program, derivative: Derivative, leaves: Sequence[Any]) -> list[Any]:
        assert derivative.backward is not None
        if program.is_scalar:
            return self._record_scalars(derivative, derivative.backward, leaves)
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
        if crossing.scatters and any(program.written) and self._overlap(program, leaves):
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
        if outputs or any(program.written):
            around = crossing.before, crossing.after
            self._tape.append(_Step(derivative.backward, saved, outputs, inputs, *around))
        return results

    def _record_scalars(
        self, derivative: Derivative, backward: Program, leaves: Sequence[Any]
    ) -> list[Any]:
        """Most regions take and give only scalars, and are worth a lighter step."""
        returned = run_under(self.outer, derivative.forward, leaves)
        results, outputs = [], []
        for result, active in zip(returned, derivative.outputs, strict=False):
            if active:
                slot = self.new_slot(result) if is_float(result) else Slot(result)
                outputs.append(slot)
                results.append(slot.value)
            else:
                results.append(self.renewed(result) if id(result) in self.slots else result)
        if outputs:
            inputs = (*map(self.slots.get, map(id, compress(leaves, derivative.inputs))),)
            self._tape.append(_ScalarStep(backward, returned[len(results) :], (*outputs,), inputs))
        return results


class _ScalarStep(NamedTuple):
    backward: Program
    saved: Sequence[Any]
    outputs: tuple[Slot, ...]
    inputs: tuple[Slot | None, ...]

    def pull(self, outer: Ledger | None) -> None:
        backward, saved, outputs, inputs = self
        arguments, is_zero = list(saved), True
        for slot in outputs:
            is_zero = is_zero and slot.derivative is None
            kind = backward.scalar_classes[len(arguments)]
            arguments.append(arithmetic.cast(outer, slot.derivative, kind))
        if not is_zero:
            for place, term in enumerate(run_under(outer, backward, arguments)):
                _credit(inputs[place], term, outer)


class _Step:
    __slots__ = ("after", "backward", "before", "inputs", "outputs", "saved")

    def __init__(
        self,
        backward: Program,
        saved: Sequence[Any],
        outputs: list[Action],
        inputs: list[Slot | None],
        before: list[Action],
        after: list[Action],
    ) -> None:
        self.backward, self.saved, self.outputs, self.inputs = backward, saved, outputs, inputs
        self.before, self.after = before or (), after or ()

    def pull(self, outer: Ledger | None) -> None:
        for action in self.before:
            action(outer)
        arguments = [*self.saved, *[source(outer) for source in self.outputs]]
        for slot, term in zip(self.inputs, run_under(outer, self.backward, arguments), strict=True):
            _credit(slot, term, outer)
        for action in self.after:
            action(outer)


class _ForeignStep(NamedTuple):
    inputs: list[Slot | Array]
    outputs: list[Slot | Array]
    pullback: Callable[[list[Any]], list[Any]]

    def pull(self, outer: Ledger | None) -> None:
        seeds = [x.derivative if isinstance(x, Slot) else _take(x, outer) for x in self.outputs]
        if outer is not None and any(map(outer.is_active, seeds)):
            raise UntypableError("a custom rule gives only first derivatives")
        with running(None):
            terms = self.pullback(seeds)
        for port, term in zip(self.inputs, terms, strict=True):
            if isinstance(port, Slot):
                _credit(port, term, outer)
            else:
                arithmetic.accumulate(outer, port, term)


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
        apart = np.zeros(array.shape, array.dtype)
        self.after.append(partial(_transfer, apart, shadow))
        return apart

    def _append_scalar(self, number: Any, kind: type, derivatives: list[Any]) -> None:
        slot = self.ledger.slots.get(id(number))
        self.after.append(partial(_drain, derivatives, len(derivatives), kind, slot))
        derivatives.append(kind(0))

    def adopt(self, value: Any, type_: types.Type, wanted: types.Type) -> tuple[Any, list[Action]]:
        """Register a result. Gives what the program is to see, and the sources of its cotangent."""
        if isinstance(type_, types.Scalar):
            slot = self.ledger.new_slot(value) if is_float(value) else Slot(value)
            return slot.value, [partial(_read, slot, scalar_class(wanted))]
        if isinstance(type_, types.Array):
            if self.is_fresh(value):
                return value, [partial(_take, self.ledger.shadow_of(value))]
            # Later readers have gathered its cotangent in the shadow that the region was given.
            return value, [partial(_zeros, value.shape, value.dtype)]
        assert isinstance(type_, types.List)
        lists: list[list[Action]] = [[] for _ in range(derivative_count(type_))]
        for place, column, group in by_column(type_, lists):
            for index, item in enumerate(column_of(value, type_, place)):
                adopted, sources = self.adopt(item, column, column)
                set_cell(value, type_, index, place, adopted)
                for rows, source in zip(group, sources, strict=True):
                    rows.append(source)
        return value, [partial(_gather, sources) for sources in lists]

    def adopt_rows(self, rows: list[Any], type_: types.List, shadows: list[Any]) -> None:
        """Register the final contents of a list that the region was given and may have written."""
        for place, column, group in by_column(type_, shadows):
            for index, item in enumerate(column_of(rows, type_, place)):
                if isinstance(column, types.List):
                    self.adopt_rows(item, column, [part[index] for part in group])
                elif isinstance(column, types.Array):
                    if self.is_fresh(item):
                        theirs = group[0][index]
                        self.before.append(partial(_transfer, self.ledger.shadow_of(item), theirs))
                        self.after.append(partial(_take, theirs))
                elif is_float(item):
                    slot, kind = self.ledger.new_slot(item), scalar_class(column)
                    set_cell(rows, type_, index, place, slot.value)
                    self.before.append(partial(_seed, group[0], index, kind, slot))
                    self.after.append(partial(_drain, group[0], index, kind, None))


def _has_repeats(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.flags.writeable and overlaps_itself(value)


def _credit(slot: Slot | None, term: Any, outer: Ledger | None) -> None:
    if slot is not None:
        slot.derivative = arithmetic.add(outer, slot.derivative, term)


def _read(slot: Slot, kind: type, outer: Ledger | None) -> Any:
    return arithmetic.cast(outer, slot.derivative, kind)


def _seed(shadows: list[Any], index: int, kind: type, slot: Slot, outer: Ledger | None) -> None:
    shadows[index] = _read(slot, kind, outer)


def _drain(
    shadows: list[Any], index: int, kind: type, slot: Slot | None, outer: Ledger | None
) -> None:
    _credit(slot, shadows[index], outer)
    shadows[index] = kind(0)


def _take(shadow: Array, outer: Ledger | None) -> Array:
    return arithmetic.take(outer, shadow)


def _transfer(source: Array, destination: Array, outer: Ledger | None) -> None:
    arithmetic.accumulate(outer, destination, arithmetic.take(outer, source))


def _zeros(shape: tuple[int, ...], dtype: np.dtype[Any], outer: Ledger | None) -> Array:
    return np.zeros(shape, dtype)


def _gather(sources: list[Action], outer: Ledger | None) -> list[Any]:
    return [source(outer) for source in sources]
