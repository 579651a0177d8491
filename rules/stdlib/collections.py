"""``collections``. In typed code each container is a class around a plain dict or list."""

import collections
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from adcompiler_rules.hooks import defines
from adcompiler_rules.movers import methods, moves
from adcompiler_rules.polyfills import PolyfillClass, Use, polyfill
from adcompiler_rules.primitives import unsupported

moves(collections.defaultdict, mappings=(1,))
moves(collections.defaultdict.__init__, mappings=(2,))


@polyfill(collections.OrderedDict, use=Use.TYPED)
class Dict(PolyfillClass):
    imitates: type = collections.OrderedDict

    def __init__(self, /, *source: Any, **more: Any) -> None:
        self._entries = dict(*source, **more)

    def __len__(self) -> int:
        return len(self._entries)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._entries)

    def __contains__(self, key: Any) -> bool:
        return key in self._entries

    def __getitem__(self, key: Any) -> Any:
        return self._entries[key]

    def __setitem__(self, key: Any, value: Any) -> None:
        self._entries[key] = value

    def get(self, key: Any, default: Any = None, /) -> Any:
        return self._entries.get(key, default)

    def setdefault(self, key: Any, default: Any = None, /) -> Any:
        return self._entries.setdefault(key, default)

    def pop(self, key: Any, /, *default: Any) -> Any:
        return self._entries.pop(key, *default)

    def update(self, /, *source: Any, **more: Any) -> None:
        self._entries.update(*source, **more)

    def keys(self) -> Any:
        return self._entries.keys()

    def values(self) -> Any:
        return self._entries.values()

    def items(self) -> Any:
        return self._entries.items()


@polyfill(collections.defaultdict, use=Use.TYPED)
class DefaultDict(Dict):
    imitates = collections.defaultdict

    def __init__(self, factory: Any, /, *source: Any, **more: Any) -> None:
        if not callable(factory):
            unsupported("a defaultdict has no factory")
        super().__init__(*source, **more)
        self._factory = factory

    def __getitem__(self, key: Any) -> Any:
        if key not in self._entries:
            self._entries[key] = self._factory()
        return self._entries[key]


@polyfill(collections.Counter, use=Use.TYPED)
class Counter(Dict):
    imitates = collections.Counter

    def __init__(self, items: Iterable[Any] = (), /) -> None:
        super().__init__()
        self.update(items)

    def __getitem__(self, key: Any) -> Any:
        return self._entries.get(key, 0)

    def update(self, items: Iterable[Any] = (), /) -> None:
        if isinstance(items, Mapping):
            unsupported("counts are added at run time")
        for item in items:
            self[item] += 1


@polyfill(collections.deque, use=Use.TYPED)
class Deque(PolyfillClass):
    """A list whose first ``_gone`` items have left, so that a queue's steps take constant time."""

    imitates = collections.deque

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


@polyfill(vars(collections)["_count_elements"])
def count_elements(counts: Any, items: Iterable[Any], /) -> None:
    for item in items:
        counts[item] = counts.get(item, 0) + 1


@polyfill(collections.defaultdict.__missing__)
def supply_default(self: Any, key: Any, /) -> Any:
    if self.default_factory is None:
        raise KeyError(key)
    self[key] = value = self.default_factory()
    return value


def has_own_setitem(self: Any, /, *args: Any, **kwargs: Any) -> bool:
    return defines(self, "__setitem__")


@polyfill(
    *methods(collections.OrderedDict, names="__init__ update"),
    use=Use.DYNAMIC,
    when=has_own_setitem,
)
def update_item_by_item(self: Any, other: Any = (), /, **more: Any) -> None:
    for key, value in dict(other, **more).items():
        self[key] = value
