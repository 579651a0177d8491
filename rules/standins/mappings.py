"""Sets, and the dicts of ``collections``. Each keeps a plain dict, of whichever typed form."""

import collections
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from adcompiler_rules.primitives import unsupported
from adcompiler_rules.standins.registry import StandIn, stands_in_for


def pairs_of(mapping: Any) -> Iterator[tuple[Any, Any]]:
    for key in mapping.keys():
        yield key, mapping[key]


@stands_in_for(dict.fromkeys)
def from_keys(keys: Iterable[Any], value: Any = None, /) -> dict[Any, Any]:
    return {key: value for key in keys}


@stands_in_for(collections.OrderedDict)
class Dict(StandIn):
    plays: type = collections.OrderedDict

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


@stands_in_for(collections.defaultdict)
class DefaultDict(Dict):
    plays = collections.defaultdict

    def __init__(self, factory: Any, /, *source: Any, **more: Any) -> None:
        if not callable(factory):
            unsupported("a defaultdict has no factory")
        super().__init__(*source, **more)
        self._factory = factory

    def __getitem__(self, key: Any) -> Any:
        if key not in self._entries:
            self._entries[key] = self._factory()
        return self._entries[key]


@stands_in_for(collections.Counter)
class Counter(Dict):
    plays = collections.Counter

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


def in_any_order(items: Any) -> Any:
    """The items, for a use to which their order makes no difference."""
    return items._members if isinstance(items, Set) else items


@stands_in_for(set)
class Set(StandIn):
    """It cannot be iterated over, since its order would not be that of a real set."""

    plays = set

    def __init__(self, items: Iterable[Any] = (), /) -> None:
        self._members = {item: True for item in in_any_order(items)}

    def __len__(self) -> int:
        return len(self._members)

    def __iter__(self) -> Any:
        unsupported("the order of a set is known only at run time")

    def __contains__(self, item: Any) -> bool:
        return item in self._members

    def add(self, item: Any, /) -> None:
        self._members.setdefault(item, True)

    def update(self, items: Iterable[Any], /) -> None:
        for item in in_any_order(items):
            self.add(item)

    def __or__(self, other: Any) -> "Set":
        (union := Set(self)).update(_as_set(other))
        return union

    def __sub__(self, other: Any) -> "Set":
        return Set(item for item in self._members if item not in _as_set(other))


def _as_set(other: Any) -> Any:
    if not isinstance(other, (set, frozenset)):
        unsupported("a set is combined with something else")
    return other
