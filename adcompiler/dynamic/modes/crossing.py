"""How values cross the boundary of one region, as far as both modes agree."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np

from adcompiler.dynamic.core.ledger import Ledger, column_of, is_of_numbers, references
from adcompiler.dynamic.core.programs import Program, scalar_class
from adcompiler.dynamic.modes import arithmetic
from adcompiler.ir import types
from adcompiler.objects.memory import Array
from adcompiler_rules.arrays import is_device


def derivative_count(type_: types.Type) -> int:
    """How many values carry the derivative of one value: a list has a list for each column."""
    if isinstance(type_, types.List):
        return sum(map(derivative_count, type_.columns))
    return int(types.is_differentiable(type_))


def is_float(value: object) -> bool:
    """A variable typed as a float may still hold the integer with which a sum began."""
    return isinstance(value, (float, complex, np.inexact)) or is_device(value)


def by_column(
    type_: types.List, lists: Sequence[Any]
) -> Iterator[tuple[int, types.Type, list[Any]]]:
    """Each differentiable column's place and type, with those of ``lists`` that belong to it."""
    remaining = iter(lists)
    for place, column in enumerate(type_.columns):
        if count := derivative_count(column):
            yield place, column, list(islice(remaining, count))


def set_cell(rows: list[Any], type_: types.List, index: int, place: int, item: object) -> None:
    if len(type_.columns) > 1:
        item = (*rows[index][:place], item, *rows[index][place + 1 :])
    rows[index] = item


class Crossing(ABC):
    """One call of a region. Memory that it was not given, and that has no shadow, is fresh."""

    def __init__(self, ledger: Ledger, program: Program, leaves: Sequence[Any]) -> None:
        self.ledger = ledger
        self._given: dict[int, object] = {}
        for place, type_ in program.references:
            for owner in map(ledger.owner, references(leaves[place], type_)):
                self._given[id(owner)] = owner
        self._fresh: set[int] = set()
        self._lists: dict[int, list[Any]] = {}

    def is_fresh(self, reference: object) -> bool:
        key = id(self.ledger.owner(reference))
        if key not in self._given and key not in self.ledger.shadows:
            self._fresh.add(key)
        return key in self._fresh

    def derivatives_for(self, value: Any, type_: types.Type) -> list[Any]:
        """What to pass beside an array or a list."""
        if not isinstance(type_, types.List):
            return [self._for_array(value)]
        if id(value) not in self._lists and is_of_numbers(type_):
            self._lists[id(value)] = [derivatives := list[Any]()]
            self._for_scalars(value, scalar_class(type_.columns[0]), derivatives)
        elif id(value) not in self._lists:
            lists: list[list[Any]] = [[] for _ in range(derivative_count(type_))]
            for place, column, group in by_column(type_, lists):
                items = column_of(value, type_, place)
                if isinstance(column, types.Scalar):
                    self._for_scalars(items, scalar_class(column), group[0])
                    continue
                for item in items:
                    for rows, part in zip(group, self.derivatives_for(item, column), strict=True):
                        rows.append(part)
            self._lists[id(value)] = lists
        return self._lists[id(value)]

    @abstractmethod
    def _for_array(self, array: Array) -> Array: ...

    @abstractmethod
    def _for_scalars(self, numbers: list[Any], kind: type, derivatives: list[Any]) -> None:
        """Fill the list that goes beside a column of numbers."""

    def constant(self, value: Any, type_: types.Type) -> Any:
        """A result with no derivative, which must not be taken for the input that it may be."""
        ledger = self.ledger
        if isinstance(type_, types.Scalar):
            return ledger.renewed(value) if id(value) in ledger.slots else value
        if isinstance(type_, types.Array) and id(ledger.owner(value)) in ledger.shadows:
            return arithmetic.convert(ledger.outer, value, value.dtype)
        if (
            isinstance(type_, types.List)
            and types.is_differentiable(type_)
            and self.is_fresh(value)
        ):
            for place, column in enumerate(type_.columns):
                for index, item in enumerate(column_of(value, type_, place)):
                    set_cell(value, type_, index, place, self.constant(item, column))
        return value
