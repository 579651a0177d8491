"""``collections.deque``."""

import collections
from collections.abc import Iterable, Iterator
from typing import Any

from adcompiler_rules.standins.registry import StandIn, stands_in_for


@stands_in_for(collections.deque)
class Deque(StandIn):
    """A list whose first ``_gone`` items have left, so that a queue's steps take constant time."""

    plays = collections.deque

    def __init__(self, iterable: Iterable[Any] = (), maxlen: int | None = None) -> None:
        if maxlen is not None and maxlen < 0:
            raise ValueError("maxlen must be non-negative")
        self._items: list[Any] = []
        self._gone, self.maxlen = 0, maxlen
        self.extend(iterable)

    def __len__(self) -> int:
        return len(self._items) - self._gone

    def __iter__(self) -> Iterator[Any]:
        count, gone = len(self._items), self._gone
        for place in range(gone, count):
            yield self._items[place]
            if len(self._items) != count or self._gone != gone:
                raise RuntimeError("deque mutated during iteration")

    def _place(self, index: int) -> int:
        if not -len(self) <= index < len(self):
            raise IndexError("deque index out of range")
        return index + (len(self._items) if index < 0 else self._gone)

    def __getitem__(self, index: int) -> Any:
        return self._items[self._place(index)]

    def __setitem__(self, index: int, item: Any) -> None:
        self._items[self._place(index)] = item

    def append(self, item: Any, /) -> None:
        self._items.append(item)
        if self.maxlen is not None and len(self) > self.maxlen:
            self._gone += 1

    def appendleft(self, item: Any, /) -> None:
        self._items.insert(self._gone, item)
        if self.maxlen is not None and len(self) > self.maxlen:
            self._items.pop()

    def extend(self, items: Iterable[Any], /) -> None:
        for item in list(items) if items is self else items:
            self.append(item)

    def pop(self) -> Any:
        if not self:
            raise IndexError("pop from an empty deque")
        return self._items.pop()

    def popleft(self) -> Any:
        if not self:
            raise IndexError("pop from an empty deque")
        self._gone += 1
        return self._items[self._gone - 1]
