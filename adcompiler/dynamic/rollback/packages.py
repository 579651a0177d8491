"""The state of installed packages, for snapshots that cost little when little has changed.

Reading every container that packages hold would take far longer than most calls. So their contents
are kept, in groups, from one snapshot to the next. A group is read again only if the garbage
collector shows other references in it, which is how the census finds changes too.
"""

from __future__ import annotations

import gc
from collections.abc import Callable, Iterator
from typing import Any

from adcompiler.dynamic.core.census import CHUNK, Census, References
from adcompiler.dynamic.rollback import holders
from adcompiler.dynamic.rollback.holders import Contents


class _Group:
    def __init__(self) -> None:
        self.holders: list[Any] = []
        self._references = References()
        self._contents: list[Contents] = []

    def add(self, holder: Any, storage: object) -> None:
        self.holders.append(holder)
        self._references.holders.append(storage)

    def contents(self) -> list[Contents]:
        """The same list, for as long as nothing changes."""
        if self._references.have_changed() or len(self._contents) != len(self.holders):
            self._contents = [*map(holders.read, self.holders)]
        return self._contents


Saved = list[tuple[_Group, list[Contents]]]


class PackageState:
    """``others`` gathers the members of the census for which ``is_other`` holds."""

    def __init__(self, is_other: Callable[[Any], bool]) -> None:
        self.others: list[Any] = []
        self._is_other = is_other
        self._groups = [_Group()]
        self._known: set[int] = set()
        self._read = 0  # How much of the census's log.

    def save(self, census: Census) -> Saved:
        census.refresh()
        new, self._read = census.log[self._read :], len(census.log)
        self.others += filter(self._is_other, new)
        for holder, _ in (found for value in new for found in holders.holders_in(value)):
            if id(holder) not in self._known:
                # The dict of a class must be written only through the class, which comes first.
                is_class = issubclass(type(holder), type)
                storage = gc.get_referents(vars(holder))[0] if is_class else holder
                self._known |= {id(holder), id(storage)}
                if len(self._groups[-1].holders) == CHUNK:
                    self._groups.append(_Group())
                self._groups[-1].add(holder, storage)
        return [(group, group.contents()) for group in self._groups]


def changes_since(saved: Saved) -> Iterator[tuple[Any, Contents, Contents]]:
    """Each holder that has changed, with what it holds now and what it held."""
    for group, before in saved:
        if (after := group.contents()) is not before:
            for holder, now, old in zip(group.holders, after, before, strict=False):
                if not old.is_same(now):
                    yield holder, now, old
