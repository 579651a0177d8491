"""Make each call of dynamic code, by the steps that ``specialize/core/resolution.py`` lists.

``call`` first reduces a callable to a plain function: a bound method to its function and receiver,
an instance to its ``__call__``. It then offers the call to the handlers. If all decline, there are
three ways left, from fastest to slowest. Take ``f(x)``:

1. If escape analysis shows that ``f`` can reach no active value, it runs uncompiled.
2. If the specializer can type the call, it runs as a region: one entry on the ledger.
3. Otherwise the dynamic version of ``f`` runs, and each call in that comes back here.

A function that is written in C has no third way, so it needs a rescue or is refused.

Two inline caches come before all this. A Python function for which the first two ways have just
failed goes straight to the third (``core/callees.py``), and a library function of numbers runs as a
row (``modes/rows.py``).
"""

from __future__ import annotations

import inspect
import math
import operator
from collections import deque
from collections.abc import Callable
from functools import lru_cache
from types import (
    BuiltinMethodType,
    FunctionType,
    MethodType,
    MethodWrapperType,
)
from typing import Any

import numpy as np

from adcompiler.compiling import deeper_recursion, is_stack_nearly_full
from adcompiler.dynamic.codegen.reconstruction import with_source
from adcompiler.dynamic.codegen.versions import version_of
from adcompiler.dynamic.core import callables
from adcompiler.dynamic.core.callees import Backoff
from adcompiler.dynamic.core.ledger import Ledger, current, running
from adcompiler.dynamic.core.reach import may_run_uncompiled, reaches_active
from adcompiler.dynamic.core.refusals import refuse
from adcompiler.dynamic.escapes.implicit import relay_methods
from adcompiler.dynamic.escapes.text import call_plainly
from adcompiler.dynamic.escapes.unruled import is_unsupported, pass_through, refuse_unruled
from adcompiler.dynamic.ignoring import ignored_block
from adcompiler.dynamic.jit import regions
from adcompiler.dynamic.modes import rows
from adcompiler.errors import CompileError, NoRuleError, UntypableError
from adcompiler.ir.templates import map_leaves
from adcompiler.objects.libraries import DISPATCHER, is_among, is_library_class, is_library_file
from adcompiler.objects.structures import is_record
from adcompiler.specialize.core.classes import extends_sequence
from adcompiler.specialize.core.guards import ABSENT, class_attribute
from adcompiler.specialize.core.intrinsics import find_intrinsic, intrinsic
from adcompiler.specialize.core.overrides import may_be_overridden, override_of, revision
from adcompiler.specialize.core.requests import Gradient
from adcompiler.specialize.core.resolution import (
    DECLINED,
    DYNAMIC,
    ON_DEVICE,
    RESCUE,
    handles,
)
from adcompiler.specialize.numpy.keywords import mismatch
from adcompiler_rules import movers
from adcompiler_rules.arrays import is_array, new_number
from adcompiler_rules.callbacks import Wrapper, wrapper_of
from adcompiler_rules.hooks import defines
from adcompiler_rules.kinds import Composite, Marker
from adcompiler_rules.polyfills import Use, polyfill_of
from adcompiler_rules.registry import lookup

Args = tuple[Any, ...]
Keywords = dict[str, Any]

_LEVELS_AT_A_TIME = 128  # Each takes several frames, so room is made for them as they come.
_SIMPLE = {BuiltinMethodType, np.ufunc, type}
_OPERATIONS = {BuiltinMethodType, np.ufunc, DISPATCHER}
_INDEXING = operator.getitem, operator.setitem
_HAS_NO_CALL_HOOK = {type, *_OPERATIONS, *callables.C_METHODS}


def call(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    if (ledger := current()) is None:  # A generator can outlive the call that made it.
        if (block := ignored_block()) is not None:
            args = block.constant(args)
        return function(*args, **kwargs)
    kind = type(function)
    if kind is MethodType and type(function.__func__) is FunctionType and not override_of(function):
        function, args, kind = function.__func__, (function.__self__, *args), FunctionType
    if kind is FunctionType:
        callee = ledger.callees.by_id.get(id(function))
        if callee and callee.direct_at == revision[0] and callee.fits(function):
            if (backoff := callee.backoff).wait:
                backoff.wait -= 1
                return _enter(ledger, function, callee.version, args, kwargs)
    elif kind in _SIMPLE and not kwargs and (caches := rows.of_calls.get(function)):
        if len(args) in caches and (result := caches[len(args)].run(*args)) is not DECLINED:
            return result
    return _resolve(ledger, function, args, kwargs)


def _resolve(ledger: Ledger, function: Any, args: Args, kwargs: Keywords) -> Any:
    """A call that no inline cache has taken."""
    if (override := override_of(function)) is not None:
        return override.run(ledger, args, kwargs)
    for handler in ON_DEVICE.for_any if ledger.target == "cupy" else ():
        if (result := handler(ledger, function, args, kwargs)) is not DECLINED:
            return result
    kind = type(function)
    if kind is FunctionType:
        if callables.is_ordinary(function):
            return call_python(ledger, function, args, kwargs, is_direct=True)
    elif kind is type and callables.is_ordinary_class(function):
        return _instantiate(ledger, function, args, kwargs)
    elif kind is MethodType:
        return call(function.__func__, function.__self__, *args, **kwargs)
    elif issubclass(kind, BuiltinMethodType) or kind is MethodWrapperType:
        function, args = callables.unbound(function, args)
    elif kind not in _HAS_NO_CALL_HOOK and lookup_rule(function) is None:
        method = class_attribute(kind, "__call__")
        if isinstance(function, Gradient):
            return _call_gradient(ledger, function, args, kwargs)
        if (wrapper := wrapper_of(function)) is not None:
            return _call_wrapped(ledger, wrapper, function, args, kwargs)
        if is_python(method) or (method is not type.__call__ and method in DYNAMIC.by_function):
            return call(bound(method, function), *args, **kwargs)
    try:
        handlers = DYNAMIC.by_function.get(function, DYNAMIC.for_any)
    except TypeError:  # A ctypes function has a __hash__, which raises.
        handlers = DYNAMIC.for_any
    if handlers is DYNAMIC.for_any and not kwargs and kind in _OPERATIONS and _are_numeric(args):
        if callables.is_computed(function):
            return operate(ledger, function, args)
    for handler in handlers:
        if (result := handler(ledger, function, args, kwargs)) is not DECLINED:
            return result
    if kind is FunctionType and lookup(function) is None:
        return call_python(ledger, function, args, kwargs)
    if isinstance(function, type) and _is_built_in_steps(function) and not lookup(function):
        return construct(ledger, type.__call__, (function, *args), kwargs)
    result = call_library(ledger, function, args, kwargs)
    if type(function) in _SIMPLE and type(result) in rows.NUMBERS and not kwargs:
        if rows.takes(ledger, args) and (lookup(function) or find_intrinsic(function)):
            rows.learn_call(ledger, function, args, _without_row)
    return result


def _are_numeric(args: Args) -> bool:
    for arg in args:
        kind = type(arg)
        if not (kind in rows.NUMBERS or (kind is np.ndarray and arg.dtype.kind in "biufc")):
            return False
    return True


def lookup_rule(function: Any) -> object:
    """The function's rule, without hashing an instance whose ``__hash__`` is the user's code."""
    return None if type(type(function).__hash__) is FunctionType else lookup(function)


def is_python(method: object) -> bool:
    """Whether an attribute of a class runs Python code when it is used as a method."""
    if (kind := type(method)) is FunctionType or kind in callables.C_METHODS:
        return kind is FunctionType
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
    if type(method) is FunctionType:
        return call(method, instance, *args, **kwargs)
    return call(bound(method, instance), *args, **kwargs)


# Python code


def call_python(
    ledger: Ledger, function: FunctionType, args: Args, kwargs: Keywords, is_direct: bool = False
) -> Any:
    """If the call ``is_direct``, later ones need not ask the handlers."""
    backoff = ledger.callees.backoff(function.__code__)
    if backoff.is_due():
        if (result := _call_quickly(ledger, function, args, kwargs, backoff)) is not DECLINED:
            return result
        backoff.failed()
    return call_dynamically(ledger, function, args, kwargs, is_direct)


def _call_quickly(
    ledger: Ledger, function: FunctionType, args: Args, kwargs: Keywords, backoff: Backoff
) -> Any:
    """Uncompiled or as a region, or else give DECLINED."""
    code, state = function.__code__, ledger.run_state
    if code.co_flags & inspect.CO_GENERATOR:  # What it can reach when it runs is not known yet.
        return DECLINED
    roots = [*args, *kwargs.values(), function]
    if (is_free := may_run_uncompiled(ledger, roots, not callables.has_loop(code))) is None:
        return DECLINED
    if is_free and not (state.made_text or state.shown_in):
        if callables.is_slight(code):
            backoff.failed()
        else:
            backoff.succeeded()
        return state.exposure.call(function, args, kwargs)
    if is_free and is_library_file(code.co_filename):
        return call_plainly(ledger, function, args, kwargs)
    if (result := regions.try_function(ledger, function, code, args, kwargs)) is not DECLINED:
        backoff.succeeded()
    return result


def call_dynamically(
    ledger: Ledger, function: Any, args: Args, kwargs: Keywords, is_direct: bool = False
) -> Any:
    callee = ledger.callees.by_id.get(id(function))
    if callee is None or not callee.fits(function):
        if isinstance(version := version_of(function), CompileError):
            return _call_without_version(ledger, function, version, args, kwargs)
        ledger.run_state.reached.versions[version] = None
        callee = ledger.callees.add(function, version.bind(function))
    # Marking a further closure of marked code makes no new revision.
    if is_direct and ledger.target != "cupy" and not may_be_overridden(callee.code):
        callee.direct_at = revision[0]
    return _enter(ledger, function, callee.version, args, kwargs)


def _enter(ledger: Ledger, function: Any, version: Any, args: Args, kwargs: Keywords) -> Any:
    state = ledger.run_state
    state.depth += 1
    state.exposure.calls += 1
    try:
        if state.depth % _LEVELS_AT_A_TIME:
            return version(*args, **kwargs)
        if is_stack_nearly_full():
            cause = "the recursion is deeper than Python 3.11's stack allows"
            refuse(cause, "write it as a loop, or use Python 3.12 or later")
        with deeper_recursion():
            return version(*args, **kwargs)
    except CompileError as error:
        pass_through(ledger, error, (function, args, kwargs))
        raise
    finally:
        state.depth -= 1


def _call_without_version(
    ledger: Ledger, function: Any, obstacle: CompileError, args: Args, kwargs: Keywords
) -> Any:
    if (equal := with_source(function)) is not None:
        return call_python(ledger, equal, args, kwargs)
    if reaches_active(ledger, [*args, *kwargs.values(), function]):
        refuse(obstacle.cause, obstacle.remedy, obstacle.origin)
    return call_plainly(ledger, function, args, kwargs)


def _call_wrapped(
    ledger: Ledger, wrapper: Wrapper, wrapped: Any, args: Args, kwargs: Keywords
) -> Any:
    function = wrapper.function_of(wrapped)
    if not reaches_active(ledger, [*args, *kwargs.values(), function]):
        return call_plainly(ledger, wrapped, args, kwargs)
    return call(wrapper.definition, function, wrapper.settings(wrapped), *args, **kwargs)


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


def at_run_time(*functions: Any, reason: str) -> None:
    """Declare functions whose calls are never typed."""

    @intrinsic(*functions)
    def decline(*args: Any, **kwargs: Any) -> Any:
        raise UntypableError(reason)


def _is_built_in_steps(kind: type) -> bool:
    """Whether to follow ``__new__`` and ``__init__``, rather than take the class as a function."""
    if kind in movers.STARTS_PROCESS:
        return False
    initializer = class_attribute(kind, "__init__")
    return (
        is_python(initializer)
        or is_python(class_attribute(kind, "__new__"))
        or issubclass(kind, BaseException)
        or not is_library_class(kind)
        or (initializer is dict.__init__ and kind is not dict)  # such as SciPy's results
    )


@handles(type.__call__)
def construct(ledger: Ledger, _: Any, args: Args, kwargs: Keywords) -> Any:
    if not _is_built_in_steps(args[0]):
        return call_library(ledger, _, args, kwargs)
    return _instantiate(ledger, args[0], args[1:], kwargs)


def _instantiate(ledger: Ledger, kind: Any, rest: Args, kwargs: Keywords) -> Any:
    relay_methods(ledger, kind, call)
    if kind.__new__ is object.__new__:
        if kind.__init__ is object.__init__:
            return kind(*rest, **kwargs)
        instance = ledger.run_state.exposure.returned(object.__new__(kind))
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
        with running(None, may_store=False):
            result = function(*args, **kwargs)
        return map_leaves(result, lambda leaf: detached(ledger, leaf))
    if not reaches_active(ledger, (*args, *kwargs.values(), None if rule else function)):
        return call_plainly(ledger, function, args, kwargs)
    if isinstance(function, (DISPATCHER, np.ufunc)):  # To NumPy, a deque is a list.
        args = tuple(list(arg) if type(arg) is deque else arg for arg in args)
    elif is_among(function, _INDEXING) and is_array(args[0]) and extends_sequence(type(args[1])):
        args = args[0], _as_base(args[1]), *args[2:]
    try:
        return regions.run_operation(ledger, callables.as_array_method(function), args, kwargs)
    except UntypableError as error:
        reason = None if isinstance(error, NoRuleError) else error.reason
    for rescue in RESCUE.for_any:
        if (result := rescue(ledger, function, args, kwargs)) is not DECLINED:
            return result
    source = function.__wrapped__ if type(function) is DISPATCHER else function
    if type(function) is BuiltinMethodType and rule is None:
        public = vars(np).get(function.__name__)
        if getattr(public, "__wrapped__", None) is function:  # NumPy's own code skips its dispatch.
            return call(public, *args, **kwargs)
    if type(source) is BuiltinMethodType:
        source = polyfill_of(function, Use.FALLBACK)
    if rule is not None and str(getattr(function, "__module__", "")).startswith("adcompiler_rules"):
        source = None  # A kernel may take work that was done on constants. Only its rule knows.
    if isinstance(rule, Composite) and rule.by_value and _binds(rule.definition, args, kwargs):
        source = rule.definition
    if type(source) is FunctionType and not is_unsupported(function):
        return call_dynamically(ledger, source, args, kwargs)
    is_known = rule is not None or find_intrinsic(function) is not None
    if not callable(function) or (is_known and not any(is_record(type(arg)) for arg in args)):
        function(*args, **kwargs)  # A call that is simply wrong raises its own exception.
    refuse_unruled(ledger, (function, args, kwargs), reason)


def _as_base(items: Any) -> Any:
    """A list or a tuple in place of an instance of its subclass, unless that says otherwise."""
    if any(defines(items, x) for x in ("__iter__", "__getitem__", "__len__", "__array__")):
        return items
    return list(items) if isinstance(items, list) else tuple(items)


def _binds(function: Any, args: Args, kwargs: Keywords) -> bool:
    return mismatch(inspect.signature(function), args, kwargs) is None


def operate(ledger: Ledger, function: Any, args: Args) -> Any:
    """A fast path of ``call_library``, for an operation on numbers and plain arrays."""
    may_be_row = type(args[-1] if args else None) is not np.ndarray and rows.takes(ledger, args)
    if may_be_row and (cache := rows.of_calls.get(function, {}).get(len(args))) is not None:
        if (result := cache.run(*args)) is not DECLINED:
            return result
    for arg in args:
        if ledger.is_active(arg):
            try:
                result = regions.run_operation(ledger, function, args, {})
            except UntypableError:
                return call_library(ledger, function, args, {})
            break
    else:
        result = call_plainly(ledger, function, args, {})
    if may_be_row and type(result) in rows.NUMBERS:
        rows.learn_call(ledger, function, args, _without_row)
    return result


def _without_row(function: Any, *args: Any) -> Any:
    ledger = current()
    return function(*args) if ledger is None else call_library(ledger, function, args, {})


def _has_out(function: Any, args: Args, kwargs: Keywords) -> bool:
    return "out" in kwargs or len(args) > place_of_out(function)


@lru_cache(maxsize=1024)
def place_of_out(function: Any) -> float:
    if isinstance(function, np.ufunc):
        return function.nin
    try:
        return list(inspect.signature(function).parameters).index("out")
    except (TypeError, ValueError):
        return math.inf


def detached(ledger: Ledger, value: Any) -> Any:
    """An equal value that is a constant at every level."""
    if not ledger.is_active(value):
        return value
    return value.copy() if is_array(value) else new_number(value)
