"""What a callback can change, noted so that changes can be found and undone."""

from __future__ import annotations

import io
import itertools
import logging
import operator
import random
import sys
from collections import OrderedDict, deque
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from types import CellType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from adcompiler.runtime import structures
from adcompiler.runtime.dynamic import libraries
from adcompiler.runtime.dynamic.memory import Array
from adcompiler.runtime.dynamic.parts import parts_of, rebuilt
from adcompiler.runtime.dynamic.reach import reachable
from adcompiler.specialize.requests import Gradient

Replace = Callable[[Any], Any]
Contents = tuple[list[Any], list[Any]]  # The keys, if there are any, and the values.

_SEQUENCES = list, deque, set
_LEAVES = {float, np.float64, np.ndarray, tuple, ModuleType}


class State:
    """The containers, arrays and random generators that ``roots`` lead to, as they are now."""

    def __init__(self, roots: Sequence[object]) -> None:
        self.objects = _within_reach(roots)
        values = self.objects.values()
        holders = {id(holder): holder for value in values for holder in _holders_in(value)}
        self.holders = {key: (holder, _read(holder)) for key, holder in holders.items()}
        self.arrays = [(x, x.tobytes()) for x in values if _is_numbers(x) and x.flags.writeable]
        self._draws = [(write, read, read()) for read, write in _generators(values)]
        self._streams = [(x, _position(x)) for x in values if _is_one_way(x)]

    @staticmethod
    def parts(holder: Any) -> list[Any]:
        return _read(holder)[1]

    def changed_holders(self) -> list[Any]:
        return [x for x, contents in self.holders.values() if not _same(contents, _read(x))]

    def changed_arrays(self) -> Iterator[tuple[Array, Array]]:
        """Each with its earlier contents."""
        for array, data in self.arrays:
            if array.tobytes() != data:
                yield array, np.frombuffer(data, array.dtype).reshape(array.shape)

    def advanced_stream(self) -> object:
        """A file or a counter that has moved on, which cannot be undone."""
        return next((x for x, position in self._streams if _position(x) != position), None)

    def has_changed(self) -> bool:
        has_drawn = any(not _equal(read(), state) for _, read, state in self._draws)
        return has_drawn or bool(self.changed_holders()) or any(self.changed_arrays())

    def restore(self) -> None:
        for holder in self.changed_holders():
            _write(holder, *self.holders[id(holder)][1])
        for array, earlier in self.changed_arrays():
            np.copyto(array, earlier)
        for write, _, state in self._draws:
            write(state)


def replace_floats(holder: Any, replace: Replace) -> None:
    keys, values = _read(holder)
    if not _same((keys, values), (keys, new := [replaced(x, replace) for x in values])):
        _write(holder, keys, new)


def replaced(value: Any, replace: Replace) -> Any:
    """The value with its numbers replaced, as far as it is immutable."""
    if isinstance(value, (float, complex, np.inexact)):
        return replace(value)
    if not issubclass(type(value), (tuple, partial, MethodType, FunctionType)):
        return value
    parts = parts_of(value)
    new = [replaced(part, replace) for part in parts]
    return value if all(map(operator.is_, parts, new)) else rebuilt(value, new)


def _within_reach(roots: Sequence[object]) -> dict[int, Any]:
    found = {id(x): x for x in reachable(roots)}
    if loggers := [x for x in found.values() if issubclass(type(x), logging.Logger)]:
        for part in reachable(loggers, through_globals=False):  # Logging is muted instead.
            if not (structures.is_float_leaf(part) or type(part) is FunctionType):
                found.pop(id(part), None)
    return found


def _is_numbers(value: Any) -> bool:
    return issubclass(type(value), np.ndarray) and not value.dtype.hasobject


# Holders: dicts, sequences, cells, classes, and instances with slots


def _holders_in(value: Any) -> Iterator[Any]:
    if issubclass(kind := type(value), Gradient):  # What it caches is no state of the program's.
        return
    if kind in _LEAVES:
        if kind is ModuleType and not libraries.is_library_module(value):
            yield vars(value)
    elif kind is FunctionType:
        if not libraries.is_library_file(value.__code__.co_filename):
            yield value.__globals__
    elif issubclass(kind, type):
        if not libraries.is_library_class(value):
            yield value
    else:
        has_slots = hasattr(kind, "__slots__") and structures.is_record(kind)
        if has_slots or issubclass(kind, (dict, CellType, *_SEQUENCES)):
            yield value
        if kind.__dictoffset__ and not issubclass(kind, (io.IOBase, ModuleType)):
            yield object.__getattribute__(value, "__dict__")


def _read(holder: Any) -> Contents:
    if isinstance(holder, _SEQUENCES):
        return [], list(holder)
    if type(holder) is CellType:
        return [], parts_of(holder)
    if not isinstance(holder, dict):
        holder = vars(holder) if isinstance(holder, type) else structures.attributes(holder)
    return list(holder), list(holder.values())


def _write(holder: Any, keys: list[Any], values: list[Any]) -> None:
    if isinstance(holder, _SEQUENCES):
        holder.clear()
        (holder.update if isinstance(holder, set) else holder.extend)(values)
        return
    if type(holder) is CellType:
        if values:
            holder.cell_contents = values[0]
        else:
            del holder.cell_contents
        return
    store: Any = structures.set_attribute
    delete: Any = object.__delattr__
    if isinstance(holder, dict):
        native = OrderedDict if isinstance(holder, OrderedDict) else dict
        store, delete = native.__setitem__, native.__delitem__
    elif isinstance(holder, type):
        store, delete = type.__setattr__, type.__delattr__
    # A module's namespace must never be empty, so only what is out of place is removed.
    now, wanted = dict(zip(*_read(holder), strict=True)), dict(zip(keys, values, strict=True))
    kept = sum(1 for _ in itertools.takewhile(bool, map(operator.is_, now, keys)))
    for key in list(now)[kept:]:
        delete(holder, key)
        del now[key]
    for key, value in wanted.items():
        if key not in now or now[key] is not value:
            store(holder, key, value)


def _same(old: Contents, new: Contents) -> bool:
    return all(
        len(before) == len(after) and all(map(operator.is_, before, after))
        for before, after in zip(old, new, strict=True)
    )


# Random generators and streams


def _generators(values: Any) -> Iterator[tuple[Callable[[], Any], Callable[[Any], None]]]:
    """How to read and set the state of each, the two global ones included."""
    yield random.getstate, random.setstate
    if (draws := sys.modules.get("numpy.random")) is not None:
        yield lambda: draws.get_state(legacy=False), draws.set_state
    for value in values:
        if issubclass(type(value), random.Random) and type(value) is not random.SystemRandom:
            yield value.getstate, value.setstate
        elif draws is not None and issubclass(type(value), draws.RandomState):
            yield lambda x=value: x.get_state(legacy=False), value.set_state  # type: ignore[misc]
        elif draws is not None and issubclass(type(value), draws.BitGenerator):
            yield lambda x=value: x.state, lambda new, x=value: setattr(x, "state", new)  # type: ignore[misc]


def _equal(first: Any, second: Any) -> bool:
    if isinstance(first, dict):
        return all(_equal(value, second[key]) for key, value in first.items())
    return bool((first == second).all() if isinstance(first, np.ndarray) else first == second)


def _is_one_way(value: Any) -> bool:
    return type(value) is itertools.count or issubclass(type(value), io.IOBase)


def _position(stream: Any) -> object:
    try:
        return stream.tell() if isinstance(stream, io.IOBase) else repr(stream)
    except (OSError, ValueError):
        return None
