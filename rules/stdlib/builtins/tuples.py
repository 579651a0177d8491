"""Tuples whose length is known only at run time, for typed code."""

from collections.abc import Iterable, Iterator
from typing import Any

from adcompiler_rules.polyfills import PolyfillClass, assume
from adcompiler_rules.primitives import unsupported


class LongTuple(PolyfillClass):
    """A list that nothing can change."""

    imitates = tuple

    def __init__(self, items: Iterable[Any]) -> None:
        self._items: list[Any] = list(items)

    def __len__(self) -> int:
        return len(self._items)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._items)

    def __reversed__(self) -> Any:
        return reversed(self._items)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, slice):
            return LongTuple(self._items[key])
        if not -len(self) <= key < len(self):
            raise IndexError("tuple index out of range")
        return self._items[key]


def transposed(items: Iterable[Any]) -> Iterator[Any]:
    """``zip(*items)``, for any number of tuples of one known length."""
    rows = list(items)
    assume(len(rows) > 0, "there is something to zip")
    if not all(isinstance(row, tuple) for row in rows):
        unsupported("the zipped rows could change before they are read")
    places = tuple(range(len(rows[0])))
    assume(all(len(row) == len(places) for row in rows), "the zipped rows have one length")
    return iter(columns(rows, places))


def columns(rows: list[Any], places: tuple[int, ...]) -> tuple[Any, ...]:
    """By recursion, so that each column is made at a site of its own and has a type of its own."""
    if not places:
        return ()
    return LongTuple(row[places[0]] for row in rows), *columns(rows, places[1:])
