"""``dict``, and a hash table for typed code whose keys are known only at run time.

The keys of that table are integers or tuples of them or, where lines may be left as Python, texts
and other objects.
"""

import collections
import types
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from adcompiler_rules.movers import DICTS, SETS, VIEWS, methods, moves
from adcompiler_rules.polyfills import PolyfillClass, Use, polyfill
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


@polyfill(dict.fromkeys, use=Use.TYPED)
def from_keys(keys: Iterable[Any], value: Any = None, /) -> dict[Any, Any]:
    return {key: value for key in keys}


_FREE = -1
# The minimal standard generator of Park and Miller, which scatters runs of neighbouring keys.
_MULTIPLIER, _MODULUS = 48271, 2**31 - 1


def _hash(key: Any) -> int:
    code = 0
    for part in key if isinstance(key, tuple) else (key,):
        if isinstance(part, (float, np.inexact)):
            unsupported("a key that is known only at run time holds a float")
        number = int(part) if isinstance(part, (int, np.integer)) else hash(part)
        code = (code + number % _MODULUS) * _MULTIPLIER % _MODULUS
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

    def _grow(self) -> None:
        slots = self._slots
        for slot in range(len(slots)):
            slots[slot] = _FREE
            slots.append(_FREE)
        for place in range(len(self._keys)):
            slots[self._slot(self._keys[place])] = place

    def __len__(self) -> int:
        return len(self._keys)

    def __contains__(self, key: Any) -> bool:
        return self._place(key) != _FREE

    def __getitem__(self, key: Any) -> Any:
        if (place := self._place(key)) == _FREE:
            raise KeyError(key)
        return self._values[place]

    def __setitem__(self, key: Any, value: Any) -> None:
        slot = self._slot(key)
        if self._values and self._slots[slot] != _FREE:
            self._values[self._slots[slot]] = value
            return
        self._slots[slot] = len(self._keys)
        self._keys.append(key)
        self._values.append(value)
        if 2 * len(self._keys) > len(self._slots):
            self._grow()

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
        return _View(self._keys, (self._keys,))

    def values(self) -> "_View":
        return _View(self._keys, (self._values,))

    def items(self) -> "_View":
        return _View(self._keys, (self._keys, self._values))


class _View(PolyfillClass):
    def __init__(self, keys: list[Any], columns: tuple[list[Any], ...]) -> None:
        self._keys, self._columns = keys, columns

    def __len__(self) -> int:
        return len(self._keys)

    def __iter__(self) -> Iterator[Any]:
        return self._rows(len(self._keys))

    def _rows(self, count: int) -> Iterator[Any]:
        self._require(count)
        for place in range(count):
            row = tuple([column[place] for column in self._columns])
            yield row if len(row) > 1 else row[0]
            self._require(count)

    def _require(self, count: int) -> None:
        if len(self._keys) != count:
            raise RuntimeError("dictionary changed size during iteration")
