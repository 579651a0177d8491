"""``dict``, and two tables for typed code whose keys are known only at run time.

Each keeps its values in a list, so that they have derivatives, and an index from a key to its place
there. ``Table`` hashes integers itself, and so runs in native code. ``PythonTable`` is for code
that stays Python: its index is a real dict, which is quicker there and takes any key.
"""

import collections
import operator
import types
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from adcompiler_rules.helpers import is_constant
from adcompiler_rules.movers import DICTS, SETS, VIEWS, methods, moves
from adcompiler_rules.polyfills import PolyfillClass, Use, assume, polyfill
from adcompiler_rules.primitives import unsupported

moves(*methods(list, collections.deque, *DICTS, set, names="__new__"))

KEYED = "__getitem__ __setitem__ __delitem__ get pop setdefault move_to_end"
moves(*methods(*DICTS, types.MappingProxyType, names=KEYED), keys=(1,), finds=(1,))
moves(*methods(*DICTS, types.MappingProxyType, names="keys values items popitem __or__ __ror__"))
moves(*methods(*DICTS, *SETS, *VIEWS, names="__contains__ remove discard"), finds=(1,))
moves(*methods(*DICTS[:2], names="__init__ update __ior__"), mappings=(1,))
moves(*DICTS[:2], mappings=(0,))
moves(types.MappingProxyType, when=lambda *args: type(args[0]) in DICTS)
moves(dict.fromkeys, collections.OrderedDict.fromkeys, members=(0,))


def pairs_of(mapping: Any) -> Iterator[tuple[Any, Any]]:
    for key in mapping.keys():
        yield key, mapping[key]


def item_or_missing(items: Any, key: Any, missing: Any) -> Any:
    """``dict.__getitem__`` for a subclass that defines ``__missing__``."""
    return items[key] if key in items else missing(key)


def item_or_default(items: Any, key: Any, store_default: Any) -> Any:
    """For ``defaultdict``. Reading the default back spares a join, which a list could not pass."""
    if key not in items:
        store_default(key)
    return items[key]


@polyfill(dict.fromkeys, use=Use.TYPED)
def from_keys(keys: Iterable[Any], value: Any = None, /) -> dict[Any, Any]:
    return {key: value for key in keys}


_FREE = -1
# The minimal standard generator of Park and Miller, which scatters runs of neighbouring keys.
_MULTIPLIER, _MODULUS = 48271, 2**31 - 1


def _hash(key: Any) -> int:
    code = 0
    for part in key if isinstance(key, tuple) else (key,):
        if not isinstance(part, (int, np.integer, np.bool_)):
            unsupported("a key that is known only at run time is not made of integers")
        code = (code + int(part) % _MODULUS) * _MULTIPLIER % _MODULUS
    return code


class Table(PolyfillClass):
    """Open addressing over plain lists, so that it has derivatives and runs in native code.

    A list is tested for emptiness before it is indexed, since until it has an item it has no type.
    """

    imitates = dict

    def __init__(self) -> None:
        self._keys: list[Any] = []
        self._values: list[Any] = []
        self._slots = [_FREE] * 8  # Each holds the place of a key. At least half are free.

    def _slot(self, key: Any) -> int:
        slots = self._slots
        slot = _hash(key) % len(slots)
        while self._keys and slots[slot] != _FREE and self._keys[slots[slot]] != key:
            slot = (slot + 1) % len(slots)
        return slot

    def _place(self, key: Any) -> int:
        return self._slots[self._slot(key)] if self._values else _FREE

    def _enter(self, key: Any) -> None:
        slots = self._slots
        slots[self._slot(key)] = len(self._keys)
        self._keys.append(key)
        if 2 * len(self._keys) > len(slots):
            for slot in range(len(slots)):
                slots[slot] = _FREE
                slots.append(_FREE)
            for place in range(len(self._keys)):
                slots[self._slot(self._keys[place])] = place

    def _places(self) -> Any:
        return range(len(self._keys))

    def __len__(self) -> int:
        return len(self._keys)

    def __contains__(self, key: Any) -> bool:
        return self._place(key) != _FREE

    def __getitem__(self, key: Any) -> Any:
        if (place := self._place(key)) == _FREE:
            raise KeyError(key)
        return self._values[place]

    def __setitem__(self, key: Any, value: Any) -> None:
        if (place := self._place(key)) == _FREE:
            self._enter(key)
            self._values.append(value)
        else:
            self._values[place] = value

    def get(self, key: Any, default: Any = None, /) -> Any:
        place = self._place(key)
        return default if place == _FREE else self._values[place]

    def setdefault(self, key: Any, default: Any = None, /) -> Any:
        if key not in self:
            self[key] = default
        return self[key]

    def _fill(self, pairs: Iterable[Any]) -> None:
        for key, value in pairs:
            self[key] = value

    def __iter__(self) -> Iterator[Any]:
        return iter(self.keys())

    def keys(self) -> "_View":
        return _View(self, (self._keys,))

    def values(self) -> "_View":
        return _View(self, (self._values,))

    def items(self) -> "_View":
        return _View(self, (self._keys, self._values))


class PythonTable(Table):
    """A key that is deleted leaves its row behind in the lists, where nothing leads to it."""

    def __init__(self) -> None:
        self._keys, self._values = [], []
        self._index = private(dict, dict)

    def _place(self, key: Any) -> int:
        return _FREE if self._is_new() else private(int, dict.get, self._index, as_key(key), _FREE)

    def _is_new(self) -> bool:
        """Whether typing has yet to see an item, until when the lists have no type."""
        return is_constant(len(self._values)) and not self._values

    def __getitem__(self, key: Any) -> Any:
        if self._is_new():
            raise KeyError(key)
        return self._values[private(int, operator.getitem, self._index, as_key(key))]

    def _enter(self, key: Any) -> None:
        private(None, operator.setitem, self._index, key := as_key(key), len(self._keys))
        self._keys.append(key)

    def _places(self) -> Any:
        return private(list, values_of, self._index)

    def __len__(self) -> int:
        return 0 if self._is_new() else private(int, len, self._index)

    def __delitem__(self, key: Any) -> None:
        private(None, operator.delitem, self._index, as_key(key))

    def pop(self, key: Any, /, *default: Any) -> Any:
        if default and key not in self:
            return default[0]
        value = self[key]
        del self[key]
        return value


def private(result: Any, function: Any, /, *args: Any) -> Any:
    """A call on an object that only the running call can reach, with the class of its result."""
    return function(*args)


def as_key(key: Any) -> Any:
    """The key as it exists at run time. Hashing it must run no code of the user's."""
    return key


def values_of(index: dict[Any, int]) -> list[int]:
    return list(index.values())


class _View(PolyfillClass):
    def __init__(self, table: Table, columns: tuple[list[Any], ...]) -> None:
        self._table, self._columns = table, columns

    def __len__(self) -> int:
        return len(self._table)

    def __iter__(self) -> Iterator[Any]:
        return self._rows(len(self._table), len(self._table._keys))

    def _rows(self, count: int, entered: int) -> Iterator[Any]:
        self._require(count, entered)
        if self._table._values:
            for place in self._table._places():
                row = tuple([column[place] for column in self._columns])
                yield row if len(row) > 1 else row[0]
                self._require(count, entered)

    def _require(self, count: int, entered: int) -> None:
        if len(self._table) != count:
            raise RuntimeError("dictionary changed size during iteration")
        if isinstance(self._table, PythonTable):
            assume(len(self._table._keys) == entered, "no key is replaced during iteration")
