"""What users have said about particular functions: custom rules and markers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from types import BuiltinFunctionType, CodeType, FunctionType
from typing import Any
from weakref import WeakKeyDictionary, WeakSet

import numpy as np

from adcompiler.specialize.core.values import Value

# Every specialization guards the one item, so raising it makes them all compile again.
revision = [0]
# This one is raised whenever code that had no typed form may have gained one.
epoch = [0]

_ATTRIBUTE = "__adcompiler_override__"
_by_identity: dict[Hashable, Override] = {}
_marked_functions: WeakKeyDictionary[FunctionType, None] = WeakKeyDictionary()
_marked_code: WeakSet[CodeType] = WeakSet()


class Override(ABC):
    """Decides each call of ``function``. It is given the specializer's context, or the ledger."""

    def __init__(self, function: Any) -> None:
        self.function = function

    @abstractmethod
    def specialize(self, context: Any, args: Sequence[Value], kwargs: Mapping[str, Value]) -> Value:
        """Type a call."""

    @abstractmethod
    def run(self, ledger: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Make a call on the dynamic route."""


def _key(function: Any) -> Hashable:
    """By identity, since a ctypes function has no hash; ``np.add.at`` has no lasting identity."""
    if type(function) is BuiltinFunctionType and isinstance(function.__self__, np.ufunc):
        return function.__self__, function.__name__
    return id(function)


def override_of(function: Any) -> Override | None:
    if type(function) is FunctionType:
        # It is kept on the function so as to die with it. functools.wraps copies it elsewhere.
        found: Override | None = function.__dict__.get(_ATTRIBUTE)
        return found if found is not None and found.function is function else None
    if Override in type(function).__mro__:  # An abstract class makes ``issubclass`` slow.
        return function  # type: ignore[no-any-return]
    return _by_identity.get(_key(function)) if _by_identity else None


def registered() -> list[Override]:
    # keyrefs is a snapshot, which other threads cannot disturb.
    on_functions = [override_of(function()) for function in _marked_functions.keyrefs()]
    return [*filter(None, on_functions), *_by_identity.values()]


def may_be_overridden(code: CodeType) -> bool:
    """Whether any function made from this code has an override."""
    return code in _marked_code


def register(override: Override) -> None:
    function = override.function
    if type(function) is FunctionType:
        setattr(function, _ATTRIBUTE, override)
        _marked_functions[function] = None
        if may_be_overridden(function.__code__):
            return  # Guards already ask each function made from this code.
        _marked_code.add(function.__code__)
    else:
        _by_identity[_key(function)] = override
    revision[0] += 1
    epoch[0] += 1
