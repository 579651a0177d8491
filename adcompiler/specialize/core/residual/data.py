"""Tell plain data from objects that bring code of the user's, which a library might call."""

from __future__ import annotations

import enum
import gc
import inspect
import types
from collections.abc import Iterable
from itertools import islice
from typing import Any

import numpy as np

from adcompiler.objects import libraries
from adcompiler.objects.parts import traverse
from adcompiler.specialize.core.classes import is_named_tuple
from adcompiler.specialize.core.samples import varied
from adcompiler_rules import readers

_MOST_INSPECTED = 2000
_CONTAINERS = list, tuple, set, frozenset, dict, types.MappingProxyType


def is_from_library(function: Any) -> bool:
    if isinstance(function, types.FunctionType):
        return libraries.is_library_file(function.__code__.co_filename)
    if type(function).__name__ == "cython_function_or_method":
        return libraries.package_of(function) in libraries.PACKAGES
    return libraries.is_library_class(function if isinstance(function, type) else type(function))


def is_passive(kind: type) -> bool:
    return kind is not object and libraries.is_library_class(kind) and readers.is_passive(kind)


def has_no_code(kind: type) -> bool:
    """A named tuple or an enumeration to which the user has added no method."""
    if not (is_named_tuple(kind) or set(kind.__bases__) <= {enum.Enum, enum.IntEnum, str}):
        return False
    members = [getattr(x, "__func__", getattr(x, "fget", x)) for x in vars(kind).values()]
    files = [x.__code__.co_filename for x in members if inspect.isfunction(x)]
    return all(x == "<string>" or libraries.is_library_file(x) for x in files)


def referents(value: Any) -> Iterable[Any]:
    """What a reader could get at from here. It looks into no function, class or module."""
    kind = type(value)
    if issubclass(kind, (type, types.FunctionType, types.ModuleType)):
        return ()
    if issubclass(kind, np.ndarray) and value.dtype.hasobject:
        return [np.asarray(value).tolist()]
    return [*value.items()] if kind is dict else gc.get_referents(value)


def is_users_function(value: Any) -> bool:
    return type(value) is types.FunctionType and not is_from_library(value)


def is_plain_data(values: list[Any]) -> bool:
    """To judge by a sample of what they hold."""
    for value in islice(traverse(values, _some_items, skipped=()), _MOST_INSPECTED):
        kind = type(value)
        if issubclass(kind, (type, types.ModuleType)) or inspect.isroutine(value):
            return False
        if not (has_no_code(kind) or (is_passive(kind) and not _hides_code(value))):
            return False
    return True


def _some_items(value: Any) -> list[Any]:
    if not issubclass(type(value), _CONTAINERS):
        return []
    is_mapping = issubclass(type(value), (dict, types.MappingProxyType))
    return varied([*value]) + (varied([*value.values()]) if is_mapping else [])


def _hides_code(value: Any) -> bool:
    """A ``LinearOperator``, say, is a library's object around a function of the user's."""
    inside = () if issubclass(type(value), _CONTAINERS) else traverse([value], referents)
    return any(
        is_users_function(part) or _is_users_instance(part)
        for part in islice(inside, _MOST_INSPECTED)
    )


def _is_users_instance(value: Any) -> bool:
    kind = type(value)
    if libraries.is_library_class(kind) or readers.is_passive(kind):
        return False
    return any(is_users_function(x) for base in kind.__mro__ for x in vars(base).values())
