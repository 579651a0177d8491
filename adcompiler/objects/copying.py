"""Copy an object with some of its parts replaced, without running a hook of the user's classes."""

from __future__ import annotations

import operator
import weakref
from collections.abc import Callable, Container
from functools import partial
from types import BuiltinMethodType, CellType, FunctionType, MethodType
from typing import Any

from adcompiler.objects import structures
from adcompiler.objects.parts import INERT, Graph, in_structure, parts_of
from adcompiler.objects.structures import OPEN, Twins
from adcompiler_rules.arrays import is_plain_array, new_number

Replace = Callable[[Any], Any]

_IMMUTABLE = {tuple, frozenset, partial, FunctionType, MethodType, BuiltinMethodType, weakref.ref}


def is_data(value: object) -> bool:
    return is_plain_array(value) or structures.is_float_leaf(value)


def renewed(value: Any) -> Any:
    """An equal number or array that is a new object."""
    return value.copy("K") if is_plain_array(value) else new_number(value)


def map_data(value: Any, function: Replace, twins: Twins | None = None) -> Any:
    """A copy with ``function`` of each float and array. Parts that hold neither are shared.

    ``twins`` has, and gains, each list, dict and instance with its copy.
    """
    if is_data(value):
        return function(value)
    if type(value) in INERT:
        return value
    graph, known = Graph(value, in_structure), {} if twins is None else twins
    holders = graph.leading_to(filter(is_data, graph.nodes))

    def visit(_: object, part: Any) -> Any:
        if is_data(part):
            return function(part)
        if id(part) not in holders:
            return part
        if not isinstance(part, tuple):
            known[id(part)] = part, structures.empty_like(part)
        return OPEN

    return structures.rebuild(value, visit, known, path=None)


def substitute(value: Any, replace: Replace, immutable: Container[type] = _IMMUTABLE) -> Any:
    """``replace(value)``. If that leaves an immutable value as it is, its parts are tried in turn.

    Such a value is rebuilt only if a part has changed. It may be a cycle, as when a function is
    among its own defaults.
    """

    def opens(old: Any, new: Any) -> bool:
        kind = type(old)
        return old is new and (kind in immutable or structures.storage_class(kind) in immutable)

    if not opens(value, twin := replace(value)):
        return twin
    twins: dict[int, Any] = {}
    pending: list[tuple[Any, Any, Any]] = [(value, None, None)]
    while pending:  # Each is on the stack twice: to be opened, and with its parts, to be closed.
        part, old, new = pending.pop()
        if old is not None:
            if not all(map(operator.is_, old, new := [twins.get(id(x), x) for x in new])):
                twins[id(part)] = rebuilt(part, new)
        elif id(part) not in twins:
            twins[id(part)], old = part, parts_of(part)
            pending.append((part, old, new := [*map(replace, old)]))
            pending += [(x, None, None) for x, y in zip(old, new, strict=True) if opens(x, y)]
    return twins[id(value)]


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


def refill(target: Any, source: Any, replace: Replace) -> None:
    """Give a mutable value the parts of ``source``, replaced. The two may be one object."""
    if structures.has_only_dict(type(source)):
        items = {name: replace(part) for name, part in structures.children(source).items()}
        namespace = object.__getattribute__(target, "__dict__")
        for name in namespace.keys() - items.keys():
            del namespace[name]
        namespace.update(items)
        return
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
