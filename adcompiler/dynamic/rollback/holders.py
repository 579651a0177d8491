"""Read and write the places that hold a program's values, without running any of its code.

A *holder* is a dict, a sequence, a cell, a class, or an instance with slots.
"""

from __future__ import annotations

import io
import operator
from collections import OrderedDict, deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from types import CellType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from adcompiler.dynamic.core import barrier
from adcompiler.objects import libraries, structures
from adcompiler.objects.copying import Replace, substitute
from adcompiler.objects.parts import parts_of
from adcompiler.specialize.core.requests import Gradient

_SEQUENCES = list, deque, set
_LEAVES = {float, np.float64, np.ndarray, tuple, ModuleType}
_FROZEN = {tuple, partial, MethodType, FunctionType}


class Contents(NamedTuple):
    keys: list[Any]  # If there are any.
    values: list[Any]

    def is_same(self, other: Contents) -> bool:
        return all(
            len(mine) == len(theirs) and all(map(operator.is_, mine, theirs))
            for mine, theirs in zip(self, other, strict=True)
        )

    def only(self, is_wanted: Callable[[Any], bool]) -> Contents:
        items = [item for item in zip(*self, strict=False) if is_wanted(item[0])]
        return Contents([key for key, _ in items], [value for _, value in items])


def holders_in(value: Any) -> Iterator[tuple[Any, bool]]:
    """Each with whether it is a namespace, whose entries the code names."""
    if issubclass(kind := type(value), Gradient):  # What it caches is no state of the program's.
        return
    if kind in _LEAVES:
        if kind is ModuleType and not libraries.is_library_module(value):
            yield vars(value), True
    elif kind is FunctionType:
        if not libraries.is_library_file(value.__code__.co_filename):
            yield value.__globals__, True
    elif issubclass(kind, type):
        if not libraries.is_library_class(value):
            yield value, True
    else:
        if issubclass(kind, (dict, CellType, *_SEQUENCES)):
            yield value, False
        elif structures.is_record(kind) and any("__slots__" in vars(x) for x in kind.__mro__):
            yield value, True
        if structures.shows_dict(kind) and not issubclass(kind, (io.IOBase, ModuleType)):
            yield object.__getattribute__(value, "__dict__"), True


def _native(holder: Any) -> Any:
    kinds = OrderedDict, dict, *_SEQUENCES, CellType, type
    return next((kind for kind in kinds if issubclass(type(holder), kind)), None)


def read(holder: Any) -> Contents:
    native: Any = dict if type(holder) is dict else _native(holder)
    if native in _SEQUENCES:
        return Contents([], list(native.__iter__(holder)))
    if native is CellType:
        return Contents([], parts_of(holder))
    if native is OrderedDict:
        native = OrderedDict if type(holder) is OrderedDict else dict
    elif native is not dict:
        holder = dict(vars(holder)) if native is type else structures.attributes(holder)
        native = dict
    while True:  # Each copy is atomic, but another thread may come between the two.
        contents = Contents(list(native.keys(holder)), list(native.values(holder)))
        if len(contents.keys) == len(contents.values):
            return contents


def write(holder: Any, now: Contents, wanted: Contents) -> None:
    """Both may leave out the same entries of a namespace, which are then not touched."""
    barrier.unseen_store()
    native = _native(holder)
    if native in _SEQUENCES:
        native.clear(holder)
        (set.update if native is set else native.extend)(holder, wanted.values)
    elif native is not CellType:
        _write_entries(holder, native, now, wanted)
    elif wanted.values:
        holder.cell_contents = wanted.values[0]
    else:
        del holder.cell_contents


def _write_entries(holder: Any, native: Any, now: Contents, wanted: Contents) -> None:
    store: Any = structures.set_attribute
    delete: Any = object.__delattr__
    if native is type:
        store, delete = type.__setattr__, type.__delattr__
    elif native is not None:
        store, delete = native.__setitem__, native.__delitem__
    # Other threads may be reading, so only what is out of place is removed.
    kept = 0
    while kept < min(len(now.keys), len(wanted.keys)) and now.keys[kept] is wanted.keys[kept]:
        kept += 1
    for key in now.keys[kept:]:
        delete(holder, key)
    for place, (key, value) in enumerate(zip(*wanted, strict=True)):
        if place >= kept or now.values[place] is not value:
            store(holder, key, value)


def replace_floats(holder: Any, replace: Replace) -> None:
    _replace_parts(holder, lambda part: replaced(part, replace))


@contextmanager
def floats_replaced(holder: Any, replace: Replace) -> Iterator[None]:
    """For the length of a block. Other changes to the holder are kept."""
    originals = _replace_parts(holder, lambda part: replaced(part, replace))
    try:
        yield
    finally:
        if originals:
            _replace_parts(holder, lambda part: originals.get(id(part), (part,))[0])


def _replace_parts(holder: Any, replace: Replace) -> dict[int, tuple[Any, Any]]:
    """Gives each old part with the new one, by the id of that."""
    old = read(holder)
    new = Contents(old.keys, [*map(replace, old.values)])
    pairs = {id(y): (x, y) for x, y in zip(old.values, new.values, strict=True) if x is not y}
    if pairs:
        write(holder, old, new)
    return pairs


def replaced(value: Any, replace: Replace) -> Any:
    """The value with its floats replaced, as far as it is immutable."""
    floats = float, complex, np.inexact
    return substitute(value, lambda x: replace(x) if issubclass(type(x), floats) else x, _FROZEN)
