"""What kind of thing a callable is, as far as can be told without calling it."""

from __future__ import annotations

import dis
import inspect
import sys
from types import CodeType, FunctionType, MethodDescriptorType, ModuleType, WrapperDescriptorType
from typing import Any

import numpy as np

from adcompiler.frontend.bytecode import nested_code
from adcompiler.frontend.functions import CodeTable
from adcompiler.objects.libraries import HEAP_TYPE, is_library_file, is_library_module
from adcompiler.objects.structures import per_class
from adcompiler.specialize.core.intrinsics import find_intrinsic
from adcompiler.specialize.core.resolution import DYNAMIC
from adcompiler_rules.kinds import Marker
from adcompiler_rules.registry import lookup

C_METHODS = {MethodDescriptorType, WrapperDescriptorType}

_SLIGHT = 40  # In instructions.
_slight: CodeTable[bool] = CodeTable()
_looping: CodeTable[bool] = CodeTable()


def unbound(function: Any, args: tuple[Any, ...]) -> tuple[Any, tuple[Any, ...]]:
    """A bound method that is written in C as its descriptor, with the receiver first."""
    receiver = function.__self__
    if not isinstance(receiver, (ModuleType, np.ufunc)):
        for kind in type(receiver).__mro__:
            method: Any = kind.__dict__.get(function.__name__)
            is_descriptor = type(method) in C_METHODS or inspect.ismethoddescriptor(method)
            if is_descriptor and method.__get__(receiver, kind) == function:
                return method, (receiver, *args)
    return function, args


def as_array_method(function: Any) -> Any:
    """The rules for the methods of arrays serve for those of scalars."""
    kind = (
        getattr(function, "__objclass__", None) if type(function) is MethodDescriptorType else None
    )
    is_scalar = kind is not None and issubclass(kind, (np.generic, float, complex))
    return getattr(np.ndarray, function.__name__, function) if is_scalar else function


def is_ordinary(function: FunctionType) -> bool:
    """Whether its own code is all that there is to know. Handlers and rules describe libraries."""
    return not is_library_file(function.__code__.co_filename) and _is_unclaimed(function)


@per_class
def is_ordinary_class(kind: type) -> bool:
    """The same for a class, whose call is then just ``__new__`` and ``__init__``."""
    module = sys.modules.get(str(kind.__module__))
    is_library = module is None or is_library_module(module)
    return bool(kind.__flags__ & HEAP_TYPE) and not is_library and _is_unclaimed(kind)


def _is_unclaimed(function: Any) -> bool:
    return not (function in DYNAMIC.by_function or lookup(function) or find_intrinsic(function))


def is_computed(function: Any) -> bool:
    """Whether its rule says all about a call on numbers and plain arrays."""
    return (rule := lookup(function)) is not None and not isinstance(rule, Marker)


def has_loop(code: CodeType) -> bool:
    """Whether it has a loop or a comprehension."""
    if (known := _looping.get(code)) is None:
        steps = {step for part in nested_code(code) for step in part.co_code[::2]}
        known = _looping[code] = any("BACKWARD" in dis.opname[step] for step in steps)
    return known


def is_slight(code: CodeType) -> bool:
    """Whether it is short, with no call and no loop, so that a search would cost more than it."""
    if (known := _slight.get(code)) is None:
        names = [step.opname for step in dis.get_instructions(code)]
        goes_on = any("CALL" in name or "BACKWARD" in name or "IMPORT" in name for name in names)
        known = _slight[code] = len(names) <= _SLIGHT and not goes_on
    return known
