"""Decide how each call that dynamic code makes is to run.

Code that can reach nothing active just runs. Otherwise it runs as a typed region, or else as its
dynamic version, or else it is refused. Handlers take the calls whose meaning lies in the language.
"""

from __future__ import annotations

import inspect
from collections import deque
from collections.abc import Callable, Hashable
from types import (
    BuiltinMethodType,
    FunctionType,
    MethodDescriptorType,
    MethodType,
    MethodWrapperType,
    ModuleType,
)
from typing import Any, TypeVar

import numpy as np

from adcompiler.errors import CompileError, UntypableError
from adcompiler.ir.templates import map_leaves
from adcompiler.runtime.dynamic import regions
from adcompiler.runtime.dynamic.ignoring import ignored_block
from adcompiler.runtime.dynamic.ledger import Ledger, current, running
from adcompiler.runtime.dynamic.libraries import is_library_class, is_library_file
from adcompiler.runtime.dynamic.reach import GLANCE, reaches_active
from adcompiler.runtime.dynamic.refusals import name_of, refuse
from adcompiler.runtime.dynamic.regions import DECLINED
from adcompiler.runtime.dynamic.text import call_plainly
from adcompiler.runtime.dynamic.versions import version_of
from adcompiler.runtime.structures import is_record
from adcompiler.specialize.guards import ABSENT, class_attribute
from adcompiler.specialize.intrinsics import find_intrinsic
from adcompiler.specialize.overrides import override_of
from adcompiler.specialize.requests import Gradient
from adcompiler_rules.kinds import Marker
from adcompiler_rules.plain import LAST_RESORTS, SUBSTITUTES, movers
from adcompiler_rules.registry import lookup

Args = tuple[Any, ...]
Keywords = dict[str, Any]

# A handler gives the result of the call, or DECLINED to leave it to the next.
Handler = Callable[[Ledger, Any, Args, Keywords], Any]
H = TypeVar("H", bound=Handler)

_DISPATCHER: Any = type(np.sum)  # NumPy wraps in these the functions that it writes in Python.
_handlers: dict[Hashable, list[Handler]] = {}


def handles(*functions: Any, last: bool = False) -> Callable[[H], H]:
    def decorate(handler: H) -> H:
        for function in functions:
            handlers = _handlers.setdefault(function, [])
            handlers.insert(len(handlers) if last else 0, handler)
        return handler

    return decorate


def call(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    if (ledger := current()) is None:  # A generator can outlive the call that made it.
        if (block := ignored_block()) is not None:
            args = block.constant(args)
        return function(*args, **kwargs)
    if (override := override_of(function)) is not None:
        return override.run(ledger, args, kwargs)
    kind = type(function)
    if kind is MethodType:
        return call(function.__func__, function.__self__, *args, **kwargs)
    if kind is BuiltinMethodType or kind is MethodWrapperType:
        function, args = _unbound(function, args)
    elif kind is not FunctionType and lookup_rule(function) is None:
        method = class_attribute(kind, "__call__")
        if isinstance(function, Gradient):
            return _call_gradient(ledger, function, args, kwargs)
        if is_python(method) or (method is not type.__call__ and method in _handlers):
            return call(bound(method, function), *args, **kwargs)
    for handler in _handlers_for(function):
        if (result := handler(ledger, function, args, kwargs)) is not DECLINED:
            return result
    if kind is FunctionType and lookup(function) is None:
        return call_python(ledger, function, args, kwargs)
    if isinstance(function, type) and _is_built_in_steps(function) and not lookup(function):
        return construct(ledger, type.__call__, (function, *args), kwargs)
    return call_library(ledger, function, args, kwargs)


def _handlers_for(function: Any) -> list[Handler]:
    try:
        return _handlers.get(function, [])
    except TypeError:  # A ctypes function has a __hash__, which raises.
        return []


def lookup_rule(function: Any) -> object:
    """Instances are not hashed needlessly: that could run the user's code."""
    return None if type(type(function).__hash__) is FunctionType else lookup(function)


def is_python(method: object) -> bool:
    """Whether an attribute of a class runs Python code when it is used as a method."""
    wrapped = getattr(method, "__func__", method) if method is not ABSENT else None
    return type(wrapped) is FunctionType or inspect.isfunction(
        getattr(type(method), "__get__", None)
    )


def bound(method: Any, instance: object) -> Any:
    """An attribute of the instance's class, as Python would find it for a special method."""
    get = class_attribute(type(method), "__get__")
    if get is ABSENT:
        return method
    if type(get) is FunctionType:
        return call(get, method, instance, type(instance))
    return get(method, instance, type(instance))


def call_special(instance: object, name: str, /, *args: Any, **kwargs: Any) -> Any:
    method = class_attribute(type(instance), name)
    if method is ABSENT:
        raise TypeError(f"{type(instance).__name__!r} object has no method {name}")
    return call(bound(method, instance), *args, **kwargs)


def _unbound(function: Any, args: Args) -> tuple[Any, Args]:
    """A bound method that is written in C as its descriptor, with the receiver first."""
    receiver = function.__self__
    if not isinstance(receiver, (ModuleType, np.ufunc)):
        for kind in type(receiver).__mro__:
            method = vars(kind).get(function.__name__)
            if inspect.ismethoddescriptor(method) and method.__get__(receiver) == function:
                return method, (receiver, *args)
    return function, args


# Python code


def call_python(ledger: Ledger, function: FunctionType, args: Args, kwargs: Keywords) -> Any:
    code = function.__code__
    # What a generator can reach by the time it runs is not known yet.
    if not code.co_flags & inspect.CO_GENERATOR:
        reached = reaches_active(ledger, [*args, *kwargs.values(), function], GLANCE)
        if not (reached or ledger.run_state.made_text):
            return function(*args, **kwargs)
        if not reached and is_library_file(code.co_filename):
            return call_plainly(ledger, function, args, kwargs)
        if (result := regions.try_function(ledger, function, code, args, kwargs)) is not DECLINED:
            return result
    return call_dynamically(ledger, function, args, kwargs)


def call_dynamically(ledger: Ledger, function: FunctionType, args: Args, kwargs: Keywords) -> Any:
    version = version_of(function)
    if not isinstance(version, CompileError):
        return version.bind(function)(*args, **kwargs)
    if reaches_active(ledger, [*args, *kwargs.values(), function]):
        refuse(version.cause, version.remedy, version.origin)
    return call_plainly(ledger, function, args, kwargs)


def _call_gradient(ledger: Ledger, function: Any, args: Args, kwargs: Keywords) -> Any:
    if not reaches_active(ledger, [*args, *kwargs.values(), function.primal]):
        with running(None):
            return function(*args, **kwargs)
    code = getattr(function.primal, "__code__", type(function).__call__.__code__)
    result = regions.try_function(ledger, function, code, args, kwargs)
    return function.call_dynamically(*args, **kwargs) if result is DECLINED else result


def allow_nesting(*operators: Callable[..., Any]) -> None:
    """Declare functions that do all their work through the current ledger, if there is one."""

    @handles(*operators)
    def run(ledger: Ledger, function: Any, args: Args, kwargs: Keywords) -> Any:
        result = DECLINED
        if find_intrinsic(function) is not None:
            result = regions.try_function(ledger, function, function.__code__, args, kwargs)
        return function(*args, **kwargs) if result is DECLINED else result


def _is_built_in_steps(kind: type) -> bool:
    """Whether to follow ``__new__`` and ``__init__``, rather than take the class as a function."""
    methods = [class_attribute(kind, name) for name in ("__new__", "__init__")]
    if kind in movers.STARTS_PROCESS:
        return False
    return (
        any(map(is_python, methods))
        or issubclass(kind, BaseException)
        or not is_library_class(kind)
    )


@handles(type.__call__)
def construct(ledger: Ledger, _: Any, args: Args, kwargs: Keywords) -> Any:
    kind, *rest = args
    if not _is_built_in_steps(kind):
        return call_library(ledger, _, args, kwargs)
    if kind.__new__ is object.__new__:
        if kind.__init__ is object.__init__:
            return kind(*rest, **kwargs)
        instance = object.__new__(kind)
    else:
        instance = call(kind.__new__, kind, *rest, **kwargs)
    if isinstance(instance, kind) and type(instance).__init__ is not object.__init__:
        call_special(instance, "__init__", *rest, **kwargs)
    return instance


# Library code


def call_library(ledger: Ledger, function: Any, args: Args, kwargs: Keywords) -> Any:
    """Call an operator, a function with a rule, or one that is not written in Python."""
    rule = lookup_rule(function)
    if isinstance(rule, Marker) and rule.constant and not _has_out(function, args, kwargs):
        with running(None):
            result = function(*args, **kwargs)
        return map_leaves(result, lambda leaf: detached(ledger, leaf))
    if not reaches_active(ledger, (*args, *kwargs.values(), function)):
        return call_plainly(ledger, function, args, kwargs)
    if isinstance(function, (_DISPATCHER, np.ufunc)):  # To NumPy, a deque is a list.
        args = tuple(list(arg) if type(arg) is deque else arg for arg in args)
    try:
        return regions.run_operation(ledger, _as_array_method(function), args, kwargs)
    except UntypableError as error:
        reason = error.reason
    source = function.__wrapped__ if type(function) is _DISPATCHER else function
    if type(source) is BuiltinMethodType:
        source = LAST_RESORTS.get(function)
    if type(source) is FunctionType:
        return call_dynamically(ledger, source, args, kwargs)
    is_known = rule is not None or find_intrinsic(function) is not None
    if not callable(function) or (is_known and not any(is_record(type(arg)) for arg in args)):
        function(*args, **kwargs)  # A call that is simply wrong raises its own exception.
    if reason.endswith("has no rule"):
        refuse(f"{name_of(function)} receives a differentiated value, and has no derivative rule")
    refuse(f"{name_of(function)} cannot be differentiated as it is called here: {reason}")


def operate(ledger: Ledger, function: Any, args: Args) -> Any:
    """The same, more directly, for an operator on numbers of which one is known to be active."""
    try:
        return regions.run_operation(ledger, function, args, {})
    except UntypableError:
        return call_library(ledger, function, args, {})


def _as_array_method(function: Any) -> Any:
    """The rules for the methods of arrays serve for those of scalars."""
    kind = (
        getattr(function, "__objclass__", None) if type(function) is MethodDescriptorType else None
    )
    is_scalar = kind is not None and issubclass(kind, (np.generic, float, complex))
    return getattr(np.ndarray, function.__name__, function) if is_scalar else function


@handles(*SUBSTITUTES)
def _substitute(ledger: Ledger, function: Any, args: Args, kwargs: Keywords) -> Any:
    definition: Any = SUBSTITUTES[function]
    lazy = inspect.isgeneratorfunction(definition)
    if lazy or reaches_active(ledger, [*args, *kwargs.values()], GLANCE):
        return call_dynamically(ledger, definition, args, kwargs)
    return call_plainly(ledger, function, args, kwargs)


def _has_out(function: Any, args: Args, kwargs: Keywords) -> bool:
    try:
        return "out" in kwargs or "out" in inspect.signature(function).bind(*args).arguments
    except (TypeError, ValueError):
        return isinstance(function, np.ufunc) and len(args) > function.nin


def detached(ledger: Ledger, value: Any) -> Any:
    """An equal value that is a constant at every level."""
    if not ledger.is_active(value):
        return value
    return value.copy() if isinstance(value, np.ndarray) else -(-value)  # noqa: B002
