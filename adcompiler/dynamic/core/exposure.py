"""What one outermost call knows about whether installed packages can see its active values.

An object is *private* if dynamic code has held the only references to it ever since it was made. No
package can have put it among its globals, so a store into it needs no refresh of the census. That
holds until uncompiled code is handed it, or it is stored in an object that is not private.
"""

from __future__ import annotations

import sys
import weakref
from collections.abc import Collection, Iterable
from typing import Any, TypeVar

import numpy as np

from adcompiler.dynamic.core.census import Census
from adcompiler.objects.parts import FLOATS, INERT, Parts

T = TypeVar("T")

_MOST_PRIVATE = 32  # An object is nearly always filled soon after it is made.
_MEMBERS_PER_CALL = 200  # A refresh checks so many in the time of one call of dynamic code.
_DROPPED = 2  # The references from the table itself, and from the code that counts.
_NEVER_FILLED = {tuple, *INERT, *FLOATS}

_latest: list[Census] = []  # The one that new calls use, if there is one.


def latest_census(parts: Parts) -> Census:
    if not _latest:
        _latest.append(Census(parts))
    return _latest[0]


class Exposure:
    def __init__(self) -> None:
        if _latest and _latest[0].has_doubled():
            _latest.clear()
        self.census = next(iter(_latest), None)
        self.is_stale = False  # Whether a store since the last refresh may have exposed a value.
        self.has_leaked = False  # Whether one has been found in the census.
        self.private: dict[int, object] = {}  # Holding them keeps their ids unique.
        self.cells: set[int] = set()  # The ids of those that uncompiled code may have been given.
        self._lent: list[object] = []
        # Whether a search has come to the code of a package, in this call or an earlier one.
        self.is_consulted = bool(self.census and self.census.members)
        self.calls = 0  # Of dynamic code, since the last refresh.
        self._checked = len(self.census.log) if self.census else 0  # The rest is from this call.

    def returned(self, value: T) -> T:
        """Note the result of an uncompiled call, which is private if nothing else refers to it."""
        if self.is_consulted and (kind := type(value)) not in _NEVER_FILLED:
            is_view = issubclass(kind, np.ndarray) and value.base is not None  # type: ignore[attr-defined]
            if sys.getrefcount(value) == _SOLE and not (is_view or weakref.getweakrefcount(value)):
                self.hold(value)
        return value

    def is_private(self, value: object) -> bool:
        """It may be among what the census has gained, until that has been checked."""
        census = self.census
        if id(value) not in self.private or census is None or len(census.log) != self._checked:
            return False
        # Instances may share one dict, as those of the Borg pattern do.
        return not type(value).__dictoffset__ or _references_to(_dict_of(value)) == _SOLE + 1

    def hold(self, value: object) -> None:
        """Note a private object, unless that would put off its finalizer."""
        private = self.private
        if hasattr(type(value), "__del__") or weakref.getweakrefcount(value):
            private.pop(id(value), None)
        else:
            private[id(value)] = value
        if len(private) > _MOST_PRIVATE:
            del private[next(iter(private))]

    def call(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Make the uncompiled call that the latest search has allowed.

        A private argument stays so if the call gains no reference to it, as when ``__init__`` lets
        a helper check ``self`` before it stores an active value there.
        """
        lent, self._lent = self._lent, []
        before = _counts(lent)
        result = self.returned(function(*args, **kwargs))
        for value, old, new in zip(lent, before, _counts(lent), strict=True) if lent else ():
            if old == new:
                self.hold(value)
        return result

    def publish(self, ids: Collection[int], arguments: Iterable[object] = ()) -> None:
        """These objects are no longer private. Nor are those kept that the program has dropped.

        ``arguments`` are those among them that none of the others refers to.
        """
        self._lent = [x for x in arguments if id(x) in self.private]
        private = self.private
        counts = zip(private, map(sys.getrefcount, private.values()), strict=True)
        for key in [key for key, count in counts if count == _DROPPED or key in ids]:
            del private[key]

    def refresh_cost(self) -> int:
        """That of one which is due, less what dynamic code has done since the last, in calls."""
        size = len(self.census.members) if self.is_stale and self.census else 0
        return max(size // _MEMBERS_PER_CALL - self.calls, 0)

    def unchecked(self, ledgers: Iterable[Any]) -> list[object]:
        """What the census has gained, and may be active. It is refreshed first if it is stale."""
        census = self.census
        assert census is not None
        self.is_consulted = True
        if self.is_stale:
            census.refresh()
            self.calls = 0
        elif len(census.log) == self._checked:
            return []
        found = list(census.weakly_held())
        held = (x for x in self.private if x in census.members or x in census.owners)
        self.publish({*map(id, found), *held})
        for memory in (ledger.shadows.keys() for ledger in ledgers):
            if not (memory.isdisjoint(census.owners) and memory.isdisjoint(census.members.keys())):
                self.has_leaked = True  # A member may be a buffer, such as an `array.array`.
        found += census.log[self._checked :]
        self.is_stale, self._checked = False, len(census.log)
        return found


def with_sharing(value: T) -> tuple[T, bool]:
    """The result of a call, and whether anything else refers to it."""
    is_shared = sys.getrefcount(value) != _SOLE or weakref.getweakrefcount(value) > 0
    return value, is_shared


def _counts(values: list[object]) -> list[tuple[int, int]]:
    return [(sys.getrefcount(x), weakref.getweakrefcount(x)) for x in values]


def _dict_of(instance: object) -> object:
    return object.__getattribute__(instance, "__dict__")


def _references_to(value: object) -> int:
    return sys.getrefcount(value)


_SOLE = _references_to(object())  # What a parameter counts if its caller keeps no reference.
