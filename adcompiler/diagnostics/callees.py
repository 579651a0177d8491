"""What ``explain`` can tell of a callable from the object alone, with no call of it."""

from __future__ import annotations

import functools
import inspect
import io
import operator
from types import FunctionType, GeneratorType, WrapperDescriptorType
from typing import Any

import numpy as np

from adcompiler import frontend
from adcompiler.custom.markers import NonDifferentiable
from adcompiler.dynamic.python.compiled import is_judged_by_result
from adcompiler.errors import CompileError
from adcompiler.objects.libraries import is_library_class
from adcompiler.specialize.core.guards import class_attribute
from adcompiler.specialize.core.intrinsics import find_intrinsic
from adcompiler.specialize.core.overrides import override_of
from adcompiler.specialize.core.resolution import DYNAMIC, Step
from adcompiler_rules import movers
from adcompiler_rules.kinds import Marker
from adcompiler_rules.movers import MOVERS
from adcompiler_rules.polyfills import Use, polyfill_of
from adcompiler_rules.registry import key_of, lookup
from adcompiler_rules.skeleton import no_rule

_CONSTANT: set[Any] = {len, bool, int, range, type, isinstance, issubclass, hasattr, callable, id}
_CONSTANT |= {np.shape, np.ndim, np.size, np.zeros_like, np.ones_like, np.empty_like}
_LANGUAGE = {"builtins", operator.add.__module__}
_WRAPPERS = type(np.sum), type(functools.cache(len))  # Of functions that are written in Python.
_LANGUAGE_CLASSES = object, type, property, GeneratorType
_NUMERIC_CLASSES = float, complex, np.ndarray  # Their special methods are followed as operators.
_FOLLOWING = {Step.LANGUAGE, Step.VIEW, Step.DYNAMIC_POLYFILL, Step.MOVER}


def gives_a_constant(function: Any) -> bool:
    """Whether the result carries no derivative, whatever the arguments do."""
    rule, key = lookup(function), key_of(function)
    is_text = any(mover.text for mover in MOVERS.get(key, ()))
    is_marked = isinstance(override_of(function), NonDifferentiable)
    return (isinstance(rule, Marker) and rule.constant) or key in _CONSTANT or is_text or is_marked


def declare_constant(function: Any) -> None:
    _CONSTANT.add(function)


def why_refused(function: Any, has_callback: bool = False) -> str | None:
    """Why neither route lets ``function`` have a differentiated value, if that is so."""
    if function is eval or function is exec:
        return f"{function.__name__} runs code that could read a differentiated value"
    if inspect.iscoroutinefunction(function):
        return "asynchronous code cannot be differentiated"
    if _runs_elsewhere(function):
        return "another thread or process is given a differentiated value"
    if gives_a_constant(function) or _is_described(function):
        return None
    if issubclass(getattr(function, "__objclass__", object), io.TextIOBase):
        return None  # It takes only text.
    if isinstance(function, type) and not is_library_class(function):
        return None
    source = inspect.unwrap(function) if type(function) in _WRAPPERS else function
    if type(source) is FunctionType:
        try:
            frontend.lower_function(source)
        except CompileError as error:
            return error.cause
        return None
    if not callable(function) or _runs_python(function):
        return None
    return None if is_judged_by_result(function) and not has_callback else no_rule(function)


def is_followed(function: Any) -> bool:
    """Whether dynamic code has a way of its own with this function, which refuses no call."""
    return gives_a_constant(function) or bool(DYNAMIC.steps_for(key_of(function)) & _FOLLOWING)


def makes_text(function: Any) -> bool:
    return any(mover.text == "kept" for mover in MOVERS.get(key_of(function), ()))


def _runs_elsewhere(function: Any) -> bool:
    package = str(getattr(function, "__module__", "")).partition(".")[0]
    return getattr(function, "__name__", None) in movers.RUNS_ELSEWHERE.get(package, "").split()


def _is_described(function: Any) -> bool:
    """Whether some step of resolution knows this function in particular."""
    rule, key = lookup(function), key_of(function)
    return (
        (rule is not None and not isinstance(rule, Marker))
        or find_intrinsic(function) is not None
        or override_of(function) is not None
        or polyfill_of(function, Use.FALLBACK) is not None
        or (type(function) is WrapperDescriptorType and function.__objclass__ in _NUMERIC_CLASSES)
        or not DYNAMIC.steps_for(key) <= {Step.CHECK}
        or Step.DYNAMIC_POLYFILL in DYNAMIC.steps_for(class_attribute(type(function), "__call__"))
        or (inspect.isroutine(function) and getattr(function, "__module__", None) in _LANGUAGE)
        or getattr(function, "__objclass__", None) in _LANGUAGE_CLASSES
    )


def _runs_python(function: Any) -> bool:
    hooks = [class_attribute(type(function), "__call__")]
    if isinstance(function, type):
        hooks += [function.__new__, class_attribute(function, "__init__")]
    return any(map(inspect.isfunction, hooks))
