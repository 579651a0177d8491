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
from dataclasses import dataclass
from types import FrameType
from typing import Any

from adcompiler.dynamic.core.ledger import Ledger
from adcompiler.dynamic.core.refusals import call_chain, refuse
from adcompiler.dynamic.core.sealed import Bits
from adcompiler.errors import Position

_STORES = "__setitem__", "setdefault"


@dataclass
class _Store:
    table: dict[Any, Any]
    key: Any
    frame: FrameType
    position: Position
    lookups: int = 0  # How many equal keys have been looked up since.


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

    def note_lookup(self, ledger: Ledger, key: Any) -> bool:
        """Whether this very key was the last of its value to be stored."""
        if not (self.has_equal(key) and (stores := self._stores[key])):
            return False
        stores[-1].lookups += 1
        return _is_same(ledger, key, stores[-1].key)

    def access(self, ledger: Ledger, method: str, table: dict[Any, Any], key: Any) -> None:
        """Check a call of one of the dict's methods, before it is made."""
        hits, is_present = ledger.run_state.cache_hits, dict.__contains__(table, key)
        stores, (frame, position) = self._stores.setdefault(key, []), next(call_chain())
        if is_present and not hits.will_repeat():
            if method == "__setitem__" and hits.has_missed():
                _native(table).__delitem__(table, key)
            elif not _finds_its_own(ledger, stores, _Store(table, key, frame, position), method):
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


def _finds_its_own(ledger: Ledger, stores: list[_Store], access: _Store, method: str) -> bool:
    own = [store for store in stores if store.table is access.table]
    if not own:
        return any(access.key is held for held in dict.keys(access.table))
    if _is_same(ledger, access.key, own[-1].key):
        return True
    may_miss = method != "__getitem__" or hasattr(access.table, "__missing__")
    return not (may_miss or ledger.run_state.handlers) and _rereads(own[-1], stores[-1], access)


def _rereads(store: _Store, latest: _Store, read: _Store) -> bool:
    """Whether it is the ``table[tuple(p)]`` that this call has just assigned to, made anew."""
    at, line = read.position, linecache.getline(store.position.file, store.position.line)
    text = linecache.getline(at.file, at.line)[at.column : at.end_column]
    return (
        store is latest and store.lookups <= 1 and store.frame is read.frame and f"{text} =" in line
    )
