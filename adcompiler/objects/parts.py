"""Take apart and rebuild everything through which an argument can refer to its own containers.

That is more than its structure: keys, bound methods and closures hold no variable, but they must
follow the containers when those are copied.
"""

from __future__ import annotations

import weakref
from collections import deque
from collections.abc import Callable
from functools import partial
from types import BuiltinMethodType, CellType, FunctionType, MethodType
from typing import Any

from adcompiler.objects import structures


def parts_of(value: Any) -> list[Any]:
    kind = type(value)
    if kind is MethodType:
        return [value.__self__]
    if kind is BuiltinMethodType and type(value.__self__) in (list, deque, dict):
        return [value.__self__]
    if kind is weakref.ref and value.__callback__ is None:
        return [value()]
    if kind is partial:
        return [value.func, *value.args, *value.keywords.values()]
    if kind is FunctionType:
        return [*(value.__closure__ or ()), *(value.__defaults__ or ())]
    if kind is CellType:
        try:
            return [value.cell_contents]
        except ValueError:
            return []
    own = [*structures.attributes(value).values()] if structures.is_record(kind) else []
    if (storage := structures.storage_class(kind)) is None:
        return own
    items = [*storage.__iter__(value)]
    if issubclass(kind, dict):
        items += storage.values(value)
    return items if issubclass(kind, (tuple, frozenset)) else items + own


def is_mutable(value: object) -> bool:
    if isinstance(value, (list, deque, dict, set, CellType)):
        return True
    return structures.is_record(type(value)) and not isinstance(value, (tuple, frozenset))


def rebuilt(value: Any, parts: list[Any]) -> Any:
    """An immutable value like this one, with other parts."""
    kind = type(value)
    if kind is MethodType:
        return MethodType(value.__func__, *parts)
    if kind is BuiltinMethodType:
        return getattr(parts[0], value.__name__)
    if kind is weakref.ref:
        return weakref.ref(parts[0])
    if kind is partial:
        count = 1 + len(value.args)
        keywords = dict(zip(value.keywords, parts[count:], strict=True))
        return partial(parts[0], *parts[1:count], **keywords)
    if kind is FunctionType:
        count = len(value.__closure__ or ())
        cells, defaults = tuple(parts[:count]), tuple(parts[count:]) or None
        twin = FunctionType(value.__code__, value.__globals__, value.__name__, defaults, cells)
        twin.__kwdefaults__ = value.__kwdefaults__
        vars(twin).update(vars(value))
        return twin
    native: Any = tuple if isinstance(value, tuple) else frozenset
    return native.__new__(kind, parts)


def refill(target: Any, source: Any, replace: Callable[[Any], Any]) -> None:
    """Give a mutable value the parts of ``source``, replaced. The two may be one object."""
    if type(source) is CellType:
        target.cell_contents = replace(source.cell_contents)
    own = structures.attributes(source) if structures.is_record(type(source)) else {}
    mirrored, storage = structures.mirrored_names(source), structures.storage_class(type(source))
    if isinstance(source, dict):
        items = {replace(key): replace(part) for key, part in storage.items(source)}
        structures.replace(target, items)
    elif storage is not None:
        parts = [replace(part) for part in storage.__iter__(source)]
        storage.clear(target)
        (set.update if storage is set else storage.extend)(target, parts)
    if structures.is_record(type(source)):
        for name in structures.attributes(target).keys() - own.keys():
            object.__delattr__(target, name)
        for name, part in own.items():
            structures.set_attribute(
                target, name, items[name] if name in mirrored else replace(part)
            )
