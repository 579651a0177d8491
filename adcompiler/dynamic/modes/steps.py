"""The entries of a reverse ledger's tape. Each pulls cotangents back through one region."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from adcompiler.dynamic.core.ledger import Ledger, Slot
from adcompiler.dynamic.core.programs import Program
from adcompiler.dynamic.modes import arithmetic
from adcompiler.objects.memory import Array

# Part of the reverse sweep. It takes the ledger under which the pullback is called, if any.
Action = Callable[[Ledger | None], Any]
Slots = Sequence[Slot | None]


class Entry(Protocol):
    def pull(self, outer: Ledger | None) -> None: ...


@dataclass(slots=True)
class FlatStep:
    """A region that takes no list. An output is a slot, a shadow of its own, or an action."""

    backward: Program
    saved: Sequence[Any]
    outputs: list[Slot | Array | Action]
    inputs: Slots
    writes: bool

    def pull(self, outer: Ledger | None) -> None:
        backward, arguments, is_zero = self.backward, [*self.saved], not self.writes
        for port in self.outputs:
            if type(port) is Slot:
                is_zero = is_zero and port.derivative is None
                arguments.append(read(port, backward.scalar_classes[len(arguments)], outer))
                continue
            is_zero = False
            # No earlier step reads a shadow of its own, so the region may use that up.
            arguments.append(port(outer) if callable(port) else port)
        if is_zero:
            return
        terms = backward.run(*arguments) if outer is None else _run(backward, arguments, outer)
        if self.inputs:
            credit(self.inputs, terms, outer)


class Step(NamedTuple):
    backward: Program
    saved: Sequence[Any]
    outputs: list[Action]
    inputs: Slots
    before: list[Action]
    after: list[Action]

    def pull(self, outer: Ledger | None) -> None:
        for action in self.before:
            action(outer)
        arguments = [*self.saved, *[source(outer) for source in self.outputs]]
        credit(self.inputs, _run(self.backward, arguments, outer), outer)
        for action in self.after:
            action(outer)


class ForeignStep(NamedTuple):
    inputs: list[Slot | Array]
    outputs: list[Slot | Array]
    pullback: Callable[[list[Any]], list[Any]]

    def pull(self, outer: Ledger | None) -> None:
        seeds = [x.derivative if isinstance(x, Slot) else take(x, outer) for x in self.outputs]
        if outer is None:
            terms = self.pullback(seeds)
        elif self.inputs:
            terms = outer.follow(self.pullback, seeds)
        else:  # It refuses any seed but zero, and one that varies is not zero nearby.
            terms = self.pullback([1.0 if outer.is_active(seed) else seed for seed in seeds])
        for port, term in zip(self.inputs, terms, strict=True):
            if isinstance(port, Slot):
                credit([port], [term], outer)
            else:
                arithmetic.accumulate(outer, port, term)


def _run(backward: Program, arguments: list[Any], outer: Ledger | None) -> Sequence[Any]:
    """The cotangent of an array of rank 0 is typed as a number, and must be active as one."""
    if outer is None:
        return backward.run(*arguments)
    for place, kind in enumerate(backward.scalar_classes):
        if kind is not None and type(arguments[place]) is np.ndarray:
            arguments[place] = arithmetic.cast(outer, arguments[place], kind)
    return outer.run(backward, arguments)


def credit(slots: Slots, terms: Sequence[Any], outer: Ledger | None) -> None:
    for place, slot in enumerate(slots):
        if slot is None:
            continue
        if slot.derivative is None:
            slot.derivative = terms[place]
        elif outer is None:
            slot.derivative = slot.derivative + terms[place]
        else:
            slot.derivative = arithmetic.add(outer, slot.derivative, terms[place])


def read(slot: Slot, kind: type, outer: Ledger | None) -> Any:
    return arithmetic.cast(outer, slot.derivative, kind)


def seed(shadows: list[Any], kind: type, slots: Slots, outer: Ledger | None) -> None:
    for index, slot in enumerate(slots):
        if slot is not None:
            shadows[index] = read(slot, kind, outer)


def drain(shadows: list[Any], kind: type, slots: Slots, outer: Ledger | None) -> None:
    """Move what the first shadows hold to their slots, and leave all of them zero."""
    credit(slots, shadows, outer)
    shadows[:] = [kind(0)] * len(shadows)


def take(shadow: Array, outer: Ledger | None) -> Array:
    return arithmetic.take(outer, shadow)


def transfer(source: Array, destination: Array, outer: Ledger | None) -> None:
    arithmetic.accumulate(outer, destination, arithmetic.take(outer, source))


def zeros(xp: Any, shape: tuple[int, ...], dtype: np.dtype[Any], outer: Ledger | None) -> Any:
    return xp.zeros(shape, dtype)


def gather(sources: list[Action], outer: Ledger | None) -> list[Any]:
    return [source(outer) for source in sources]
