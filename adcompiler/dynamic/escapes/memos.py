"""Dicts that memoize on active numbers, as in ``table[tuple(p)]`` or ``table[p.tobytes()]``.

A dict merges keys that are equal, although they may have different derivatives. So a key that
*varies* may be stored, and may fetch what it has itself stored, but must not meet an equal key::

    if key not in table:        # 1. if an equal key is there, this is a cache hit
        table[key] = model(p)   # 2. the second run gets here, and the new key replaces the old
    return table[key]           # 3. which now fetches what this very key has stored

``cache_hits.py`` makes that second run. Whatever else meets an equal key is refused.
"""

from __future__ import annotations

import linecache
from collections.abc import Iterator
from types import FrameType
from typing import Any, NamedTuple

from adcompiler.dynamic.core.ledger import Ledger
from adcompiler.dynamic.core.refusals import call_chain, refuse
from adcompiler.dynamic.core.sealed import Bits
from adcompiler.errors import Position

_STORES = "__setitem__", "setdefault"


class _Store(NamedTuple):
    table: dict[Any, Any]
    key: Any
    frame: FrameType
    position: Position


def parts_of(key: Any) -> Iterator[Any]:
    if isinstance(key, tuple):
        for part in key:
            yield from parts_of(part)
    else:
        yield key


def varies(ledger: Ledger, key: Any) -> bool:
    return any(type(x) is Bits or ledger.is_active(x) for x in parts_of(key))


class Memos:
    """The keys that vary in one run, each with the stores under it or under an equal one."""

    def __init__(self) -> None:
        self._stores: dict[Any, list[_Store]] = {}

    def __len__(self) -> int:
        return len(self._stores)

    def has_equal(self, key: Any) -> bool:
        try:
            return bool(self._stores) and key in self._stores
        except TypeError:  # It cannot be a key.
            return False

    def is_latest(self, ledger: Ledger, key: Any) -> bool:
        """Whether this very key was the last of its value to be stored."""
        latest = self._stores[key][-1:] if self.has_equal(key) else []
        return any(_is_same(ledger, key, store.key) for store in latest)

    def access(self, ledger: Ledger, method: str, table: dict[Any, Any], key: Any) -> None:
        """Check a call of one of the dict's methods, before it is made."""
        hits, is_present = ledger.run_state.cache_hits, dict.__contains__(table, key)
        stores, (frame, position) = self._stores.setdefault(key, []), next(call_chain())
        if is_present and not hits.will_repeat():
            own = [store for store in stores if store.table is table][-1:]
            if method == "__setitem__" and hits.has_missed():
                _native(table).__delitem__(table, key)
            elif not (
                any(_is_same(ledger, key, x.key) or _rereads(x, frame, position) for x in own)
                or (not own and any(key is held for held in dict.keys(table)))
            ):
                refuse(
                    "a key that holds a differentiated value meets an equal key in this dict",
                    "test for it first with `in`, as a cache does, or keep a list of pairs",
                )
        if method in _STORES:
            stores.append(_Store(table, key, frame, position))


def _native(table: dict[Any, Any]) -> Any:
    """The nearest class of the standard library, whose methods are not the user's code."""
    return next(x for x in type(table).__mro__ if x.__module__ in ("builtins", "collections"))


def _is_same(ledger: Ledger, first: Any, second: Any) -> bool:
    """Whether two equal keys have the same derivatives."""
    pairs = zip(parts_of(first), parts_of(second), strict=False)
    return all(x is y or not varies(ledger, (x, y)) for x, y in pairs)


def _rereads(store: _Store, frame: FrameType, at: Position) -> bool:
    """Whether it is the same ``table[tuple(p)]`` that this call has just assigned to."""
    text = linecache.getline(at.file, at.line)[at.column : at.end_column]
    assignment = linecache.getline(store.position.file, store.position.line)
    return store.frame is frame and text.endswith("]") and f"{text} =" in assignment
