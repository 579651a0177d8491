"""Decide for each call whether to type it or to leave it as Python."""

from __future__ import annotations

import inspect
import operator
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from adcompiler.errors import UntypableError
from adcompiler.ir.nodes import Const
from adcompiler.ir.templates import HOLE
from adcompiler.ir.types import Opaque
from adcompiler.objects import libraries
from adcompiler.specialize.core.classes import extends_dict
from adcompiler.specialize.core.context import Context
from adcompiler.specialize.core.guards import Source, class_attribute
from adcompiler.specialize.core.hints import INLINED_HELPERS
from adcompiler.specialize.core.intrinsics import find_intrinsic
from adcompiler.specialize.core.residual.data import is_from_library, is_passive, is_plain_data
from adcompiler.specialize.core.residual.operations import (
    Args,
    Arguments,
    Keywords,
    emit,
    leave,
    name_of,
    step_of,
)
from adcompiler.specialize.core.residual.purity import Purity
from adcompiler.specialize.core.values import (
    Closure,
    Record,
    Value,
    is_scalar,
    opaque_class,
    type_if_operand,
)
from adcompiler_rules import readers
from adcompiler_rules.polyfills import STAND_INS, PolyfillClass, Use, polyfill_of
from adcompiler_rules.registry import lookup

Attempt = Callable[[], Value]

# The class of an opaque value often answers these. The last two make containers that can change.
_TYPED_FIRST = operator.is_, operator.is_not, isinstance, type, getattr, hasattr, list, dict


def call(context: Context, function: Any, args: Args, kwargs: Keywords, typed: Attempt) -> Value:
    """The call as ``typed`` gives it, or else as Python."""
    opaque = [kind for x in (*args, *kwargs.values()) if (kind := opaque_class(x))]
    if _reads_builtin_base(function, args):
        arguments = Arguments(context, [args[0]])  # type: ignore[list-item]
        op = arguments.call(function, args[1:], kwargs)
        op.positional = HOLE, *op.positional
        return emit(context, op, name_of(function))
    if not _may_leave(context, function, args, kwargs):
        if (result := _with_stand_ins(context, function, args, kwargs)) is not None:
            return result
        if lookup(function) and any(hasattr(kind, "__array__") for kind in opaque):
            raise UntypableError("a library's container meets a differentiated value")
        return typed()
    as_python = partial(leave, context, function, args, kwargs)
    is_array_like = any(hasattr(kind, "__array__") for kind in opaque)
    if opaque and libraries.is_among(function, (len, operator.getitem)):
        return as_python()  # Their typed forms would come back here.
    # Typing a method that is written in C, or a question about dtypes, at least fails quickly.
    is_typed = _has_typed_form(function) or hasattr(function, "__objclass__")
    is_typed |= any(isinstance(getattr(x, "value", None), np.dtype) for x in args[:1])
    if is_typed and (not opaque or libraries.is_among(function, _TYPED_FIRST)):
        return _either(context, typed, as_python, blame=typed)
    return as_python() if is_array_like else _either(context, as_python, typed, blame=typed)


def _reads_builtin_base(function: Any, args: Args) -> bool:
    """Whether a subclass of the user's leaves this operator to ``dict``, ``list`` or ``tuple``."""
    kind = opaque_class(args[0]) if args else None
    if kind is None or libraries.is_library_class(kind) or hasattr(kind, "__missing__"):
        return False
    if not libraries.is_among(function, (operator.getitem, operator.contains, len)):
        return False
    method = class_attribute(kind, f"__{function.__name__}__")
    return getattr(method, "__objclass__", None) in (dict, list, tuple)


def _with_stand_ins(context: Context, function: Any, args: Args, kwargs: Keywords) -> Value | None:
    """Where a library's container meets an active value, a polyfill of it may take its place."""
    if not _has_typed_form(function):
        return None
    if any(opaque_class(x) in STAND_INS for x in args):
        made = [(STAND_INS.get(opaque_class(x)), x) for x in args]
        return context.apply(
            function, *(context.apply(f, x) if f else x for f, x in made), **kwargs
        )
    kinds = [x.kind for x in args if isinstance(x, Record) and issubclass(x.kind, PolyfillClass)]
    handler = next((x.call_library for x in kinds if hasattr(x, "call_library")), None)
    if handler is not None and (isinstance(function, np.ufunc) or _is_numpys(function)):
        return context.apply(handler, Const(function), *args, **kwargs)
    return None


def _is_numpys(function: Any) -> bool:
    return getattr(function, "__module__", None) == "numpy"


def _either(context: Context, first: Attempt, second: Attempt, blame: Attempt) -> Value:
    """If both fail, the reason is that of ``blame``."""
    block, heap = context.builder.block, context.heap
    start = len(block.ops)
    for attempt in first, second:
        context.heap = dict(heap)
        try:
            return attempt()
        except UntypableError as error:
            del block.ops[start:]
            if attempt is blame:
                failure = partial(type(error), error.reason, error.origin)
    raise failure()


def library_function(context: Context, closure: Closure) -> Any:
    """The function, if it is a library's own and so may be a reader."""
    function, source = closure.tag.function, closure.tag.source
    file = closure.tag.code.co_filename
    if source is None or libraries.is_own_file(file) or not libraries.is_library_file(file):
        return None
    context.inputs.guards.require("{} is {}", source, function)
    return function


def _has_typed_form(function: Any) -> bool:
    if isinstance(function, type) and extends_dict(function):
        return True
    return bool(find_intrinsic(function) or lookup(function) or polyfill_of(function, Use.TYPED))


def _may_leave(context: Context, function: Any, args: Args, kwargs: Keywords) -> bool:
    if not (callable(function) and is_from_library(function)):
        return False
    file = context.stack[-1][0].code.co_filename if context.stack else ""
    is_operator = getattr(function, "__module__", None) == "_operator"
    if libraries.is_library_file(file) and not (libraries.is_own_file(file) or is_operator):
        return False  # A library's own code calls what its users do not.
    if context.guesses.site(step_of(function, args)) in context.hints.differentiated:
        return False
    if any(map(context.guesses.is_surely_active, (*args, *kwargs.values()))):
        return False
    if any(isinstance(x, Record) and hasattr(x.kind, "call_library") for x in args):
        return False
    if libraries.is_among(function, (operator.is_, operator.is_not)):
        if not all(isinstance(type_if_operand(x), Opaque) for x in args):
            return False  # Typed code keeps the values of numbers and arrays, not their identity.
    if not all(map(is_passive, filter(None, map(opaque_class, args)))):
        return False
    return readers.is_reader(function, len(args), kwargs)


def call_helper(
    context: Context, source: Source, args: Args, kwargs: Keywords, typed: Attempt
) -> Value:
    """A call of a function of the user's from outside. If it is pure, it may be left whole."""
    guesses, hints, name = context.guesses, context.hints, name_of(source.example)
    given = [*args, *kwargs.values()]
    if guesses.site(name) in hints.differentiated or any(map(guesses.is_surely_active, given)):
        return typed()
    if source not in hints.purity:
        hints.purity[source] = Purity(source)
    if not (purity := hints.purity[source]).is_pure or hints.allows(INLINED_HELPERS):
        return typed()

    def as_python() -> Value:
        arguments = Arguments(context, [context.inputs.handle(source)])
        op = arguments.call(operator.call, args, kwargs)
        op.positional = HOLE, *op.positional
        if not all(is_plain_data(guesses.samples.of(x)) for x in op.args[1:]):
            raise UntypableError(f"{name} may call methods of the user's objects")
        purity.guard(context.inputs)
        guesses.read_by_helpers += purity.data
        is_safe = purity.always_ends or all(map(guesses.samples.is_exact, op.args))
        # A trial must not fill a cache.
        trial = replace(op, function=lambda f, *a, **k: inspect.unwrap(f)(*a, **k))
        samples = guesses.samples.results(trial if is_cached else op) if is_safe else []
        return arguments.seal(emit(context, op, name, samples))

    # Typed, arithmetic in a loop can be part of a kernel. And a float that varies may be active.
    is_cached = not inspect.isfunction(source.example)
    varies = any(is_scalar(x, "fc") and not guesses.samples.is_exact(x) for x in given)
    is_numeric_step = (context.loop_depth or varies) and not any(map(opaque_class, given))
    first, second = (typed, as_python) if is_numeric_step or is_cached else (as_python, typed)
    return _either(context, first, second, blame=typed)
