"""Type each call, by the steps that ``core/resolution.py`` lists.

A call of a Python function is inlined, by interpreting its body on abstract values. So ``norm(x)``,
with ``def norm(v): return np.sqrt(v @ v)``, writes two operations into the caller's block, each
typed by its rule. Recursion unfolds if constants soon end it, and otherwise stays a function
(``python/recursion.py``). A generator is inlined later, into the loop that consumes it.
"""

from __future__ import annotations

import inspect
import operator
import types
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from adcompiler import frontend
from adcompiler.errors import CompileError, UntypableError
from adcompiler.ir import surface
from adcompiler.ir.builder import Builder
from adcompiler.ir.nodes import Const, Hint, Var
from adcompiler.objects.libraries import is_library_file
from adcompiler.specialize import any_rank
from adcompiler.specialize.core import residual, speculation
from adcompiler.specialize.core.binding import bind
from adcompiler.specialize.core.classes import is_plain_class
from adcompiler.specialize.core.context import Context
from adcompiler.specialize.core.guards import Source, class_attribute
from adcompiler.specialize.core.hints import FIXED_LENGTHS, Hints, Restart
from adcompiler.specialize.core.inputs import Memoized, Partial
from adcompiler.specialize.core.intrinsics import Handler, find_intrinsic
from adcompiler.specialize.core.overrides import Override, override_of
from adcompiler.specialize.core.requests import GradientOf
from adcompiler.specialize.core.resolution import DECLINED, TYPED, Step, handles_any
from adcompiler.specialize.core.values import (
    Bound,
    Closure,
    Definition,
    Record,
    Tuple,
    Value,
    describe,
    is_scalar,
    opaque_class,
)
from adcompiler.specialize.datamodel import attributes, construction, stores
from adcompiler.specialize.datamodel.iteration import Consumer, Generated, is_generated, lazy
from adcompiler.specialize.derivatives import jacobians, nested
from adcompiler.specialize.numpy import draws, keywords, library, plain, spectra
from adcompiler.specialize.python import exceptions, memos
from adcompiler.specialize.python.managers import FromGenerator
from adcompiler.specialize.python.recursion import Recursions
from adcompiler.specialize.python.statements import Interpreter
from adcompiler_rules.kinds import Composite, Elementwise
from adcompiler_rules.polyfills import Use, polyfill_of
from adcompiler_rules.registry import lookup

Args = tuple[Value, ...]
Keywords = dict[str, Value]

MAX_CALL_DEPTH = 40
MAX_LEVELS = 6  # Recursion may branch, so only so few levels are unfolded by choice.
_TAKES_NONE = operator.is_, operator.is_not, operator.eq, operator.ne, operator.truth
_TAKES_NONE += setattr, object.__setattr__  # type: ignore[assignment]
_ASYNCHRONOUS = inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR


@cache
def _signature(handler: Handler) -> inspect.Signature:
    return inspect.signature(partial(handler, None))


class Specializer(Context):
    def __init__(self, builder: Builder, hints: Hints | None = None) -> None:
        super().__init__(builder, hints or Hints())
        self.recursions = Recursions()

    def call(self, callee: Value, args: Sequence[Value], kwargs: Mapping[str, Value]) -> Value:
        if self.catchers and not exceptions.passes_through(callee, len(args)):
            with self.catching():
                return self.call(callee, args, kwargs)
        self.spend(1)
        if self.leaves_python:
            again = lambda parts: self.call(parts[0], parts[1:], kwargs)  # noqa: E731
            if (result := residual.by_class(self, [callee, *args], again)) is not None:
                return result
        if isinstance(callee, Const):
            follows = self.follows_overrides or isinstance(
                callee.value, Override | types.FunctionType
            )
            if follows and (override := override_of(callee.value)) is not None:
                self.inputs.guards.require(
                    "{}({}) is {}", override_of, Source.of(callee.value), override
                )
                return override.specialize(self, args, kwargs)
            return self.call_unmarked(callee.value, *args, **kwargs)
        if isinstance(callee, Closure):
            if self.leaves_python and (function := residual.library_function(self, callee)):
                inline = partial(self.inline, callee, args, kwargs)
                return residual.call(self, function, args, kwargs, inline)
            inline = partial(self.inline, callee, args, kwargs)
            if self.leaves_python and self.stack and (source := _users_source(callee)):
                return residual.call_helper(self, source, args, kwargs, inline)
            return inline()
        if isinstance(callee, Bound):
            return self.call(callee.parts[0], [callee.parts[1], *args], kwargs)
        if isinstance(callee, Partial):
            function, first, *values = callee.parts
            keywords = dict(zip(callee.tag, values, strict=True)) | dict(kwargs)
            return self.call(function, [*self.items(first), *args], keywords)
        if isinstance(callee, Memoized):
            typed = partial(memos.call, self, callee, args, kwargs)
            if self.leaves_python and (source := self.inputs.source_of(callee.parts[0])):
                return residual.call_helper(self, source, args, kwargs, typed)
            return typed()
        if isinstance(callee, GradientOf):
            take = nested.gradient if callee.tag.form == "gradient" else jacobians.jacobian
            return take(self, callee, args, kwargs)
        if isinstance(callee, Record | Var | Tuple) and (
            method := attributes.special(self, callee, "__call__")
        ):
            return self.call(method, args, kwargs)
        if self.leaves_python and (kind := opaque_class(callee)):
            return self.apply(class_attribute(kind, "__call__"), callee, *args, **kwargs)
        raise UntypableError(f"a call of {describe(callee)} is resolved at run time")

    def call_unmarked(self, function: Any, /, *args: Value, **kwargs: Value) -> Value:
        if not _takes_none(function):
            args = tuple(speculation.present(self, arg) for arg in args)
            kwargs = {name: speculation.present(self, arg) for name, arg in kwargs.items()}
        args = spectra.unwrapped(function, args)
        if self.leaves_python:
            typed = partial(self._resolve, function, args, kwargs)
            return residual.call(self, function, args, kwargs, typed)
        return self._resolve(function, args, kwargs)

    def store_outside(self, record: Record, key: Hashable, value: Value) -> None:
        stores.store(self, record, key, value)

    def _resolve(self, function: Any, args: Args, kwargs: Keywords) -> Value:
        for handler in TYPED.for_any:
            if (result := handler(self, function, args, kwargs)) is not DECLINED:
                return result  # type: ignore[no-any-return]
        raise AssertionError("the last step declines nothing")

    def inline(self, closure: Closure, args: Sequence[Value], kwargs: Mapping[str, Value]) -> Value:
        code = closure.tag.code
        if code.co_flags & _ASYNCHRONOUS:
            raise UntypableError(f"the coroutine {code.co_name} runs dynamically")
        if code.co_qualname == "contextmanager.<locals>.helper":
            generator = self.call(self.read(*closure.tag.cells[0]), args, kwargs)
            if not is_generated(self, generator):
                raise UntypableError("a context manager is not made from a generator")
            return FromGenerator((generator,))
        result = self.recursions.call(self, self.interpret, closure, args, kwargs)
        if result is not None:
            return result
        # The user's recursion unfolds only where compile-time values end it. A rule's always ends.
        callers = () if _is_rule(closure) else self.stack
        open_ended = any(_is_same(x, closure.tag) and depth < self.depth for x, depth in callers)
        if open_ended and self.is_just_in_time:
            self._pin_levels([*args, *kwargs.values()])
            self.hints.wished.add(FIXED_LENGTHS)
        if any(_is_same(x, closure.tag) for x, _ in callers):
            self.recursions.notice(self, code, open_ended or len(self.stack) >= MAX_CALL_DEPTH)
        if open_ended or len(self.stack) > MAX_CALL_DEPTH:
            raise UntypableError(f"{code.co_name} is recursive")
        if not code.co_flags & inspect.CO_GENERATOR:
            return self._interpret_until_settled(closure, args, kwargs)

        def run(parts: tuple[Value, ...], consumer: Consumer) -> None:
            callee, *values = parts
            assert isinstance(callee, Closure)
            keywords = dict(zip(kwargs, values[len(args) :], strict=True))
            self.interpret(callee, values[: len(args)], keywords, consumer)

        bind(self, closure, args, kwargs)  # A wrong call fails even if it is never advanced.
        return lazy(self, Generated((closure, *args, *kwargs.values()), self.here(run)))

    def _interpret_until_settled(
        self, closure: Closure, args: Sequence[Value], kwargs: Mapping[str, Value]
    ) -> Value:
        """Restarting the whole attempt for each list would take quadratic time."""
        block, heap, stored = self.builder.block, dict(self.heap), dict(self.stored)
        start = len(block.ops)
        while True:
            try:
                return self.interpret(closure, args, kwargs)
            except Restart as restart:
                if not (self.stack and restart.is_within(self.site)) or self.pools:
                    raise
            del block.ops[start:]
            self.heap, self.stored, self.has_rewound = dict(heap), dict(stored), True

    def _pin_levels(self, args: Sequence[Value]) -> None:
        """Restart with the small integers compiled in that a recursive call counts from."""
        counted = [x for x in args if is_scalar(x, "iu") and isinstance(x, Var) and x.op]
        sources = {source for x in counted for source in self.integer_inputs(x)}
        if all(type(x.example) is int and abs(x.example) <= MAX_LEVELS for x in sources):
            self.hints.pin(sources)

    def is_inside(self, code: types.CodeType) -> bool:
        return any(caller.code is code for caller, _ in self.stack)

    def interpreter(self, definition: Definition, function: surface.Function) -> Interpreter:
        return Interpreter(self, definition, function)

    def interpret(
        self,
        closure: Closure,
        args: Sequence[Value],
        kwargs: Mapping[str, Value],
        consumer: Consumer | None = None,
    ) -> Value:
        definition, code = closure.tag, closure.tag.code
        try:
            if definition.function is None:
                body = frontend.lower(code, definition.namespace)
            else:
                body = frontend.lower_function(definition.function)
        except CompileError as error:
            raise UntypableError(error.cause) from None
        interpreter = self.interpreter(definition, body)
        interpreter.consumer = consumer
        stack, follows = self.stack, self.follows_overrides
        if follows and _is_rule(closure):
            args = list(map(_with_override, args))
            kwargs = {name: _with_override(value) for name, value in kwargs.items()}
        for name, value in bind(self, closure, args, kwargs).items():
            self.heap[interpreter.names[name]] = value
            if isinstance(value, Var) and value.is_temporary and not interpreter.in_library:
                value.name = Hint(name) if name.isidentifier() else value.name
        self.stack, self.follows_overrides = (
            (*stack, (definition, self.depth)),
            not _is_rule(closure),
        )
        steps = self.budget.steps
        try:
            with self.catching(*(self.catchers if self.follows_overrides else ())):
                return interpreter.run_function(body.body)
        except UntypableError:
            if not _is_rule(closure):
                self.budget.blame(code, steps)
            raise
        finally:
            self.stack, self.follows_overrides = stack, follows


@handles_any(Step.ANY_RANK)
def _of_any_rank(context: Specializer, function: Any, args: Args, kwargs: Keywords) -> Any:
    if not any_rank.is_involved(context, args):
        return DECLINED
    result = any_rank.call(context, function, args, kwargs)
    return DECLINED if result is NotImplemented else result


@handles_any(Step.INTRINSIC)
def _by_intrinsic(context: Specializer, function: Any, args: Args, kwargs: Keywords) -> Any:
    lookup(function)  # A miss loads what is known of newly imported libraries.
    if (handler := find_intrinsic(function)) is None:
        return DECLINED
    if keywords.mismatch(taken := _signature(handler), args, kwargs):
        return keywords.reworded_call(context, function, taken, args, kwargs)
    result = handler(context, *args, **kwargs)
    return DECLINED if result is NotImplemented else result


@handles_any(Step.RULE)
def _by_rule(context: Specializer, function: Any, args: Args, kwargs: Keywords) -> Any:
    if isinstance(rule := lookup(function), Composite):
        return library.composite_call(context, rule, args, kwargs, function)
    is_map = isinstance(function, np.ufunc) and function.nout == 1 and not function.signature
    if is_map or isinstance(rule, Elementwise):
        return library.elementwise_call(context, function, args, kwargs)
    return DECLINED if rule is None else library.ruled_call(context, function, rule, args, kwargs)


@handles_any(Step.GLOBAL_DRAW)
def _by_generator(context: Specializer, function: Any, args: Args, kwargs: Keywords) -> Any:
    found = draws.module_method(context, function)
    return DECLINED if found is None else context.call(found[0], [found[1], *args], kwargs)


@handles_any(Step.TYPED_POLYFILL)
def _by_polyfill(context: Specializer, function: Any, args: Args, kwargs: Keywords) -> Any:
    definition = polyfill_of(function, Use.TYPED)
    return DECLINED if definition is None else _by_source(context, definition, args, kwargs)


@handles_any(Step.INLINE)
def _by_source(context: Specializer, function: Any, args: Args, kwargs: Keywords) -> Any:
    if isinstance(function, types.FunctionType):
        return context.inline(context.inputs.closure(Source.of(function)), args, kwargs)
    if isinstance(function, type):
        is_known = construction.can_instantiate(context, function)
        return construction.instantiate(context, function, args, kwargs) if is_known else DECLINED
    if inspect.isfunction(class_attribute(type(function), "__call__")):
        # A library's own instance, such as a distribution of scipy.stats.
        method = context.apply(getattr, Const(function), Const("__call__"))
        return context.call(method, args, kwargs)
    return DECLINED


handles_any(Step.PLAIN_CALL)(plain.plain_call)


def _users_source(closure: Closure) -> Source | None:
    return None if is_library_file(closure.tag.code.co_filename) else closure.tag.source


def _takes_none(function: Any) -> bool:
    """Whether it can be given a value that may be None, with no assumption about that."""
    if isinstance(function, type) and is_plain_class(function):
        return lookup(function) is None and find_intrinsic(function) is None
    return any(function is x for x in _TAKES_NONE)


def _is_same(first: Definition, second: Definition) -> bool:
    """The wrappers that one decorator made share their code, and are different functions."""
    return first.code is second.code and first.function is second.function


def _is_rule(closure: Closure) -> bool:
    return str(closure.tag.namespace.get("__name__")).startswith("adcompiler_rules")


def _with_override(value: Value) -> Value:
    """A rule's own calls heed no custom rule or marker, but its calls of a callback must."""
    if isinstance(value, Const):
        return Const(found) if (found := override_of(value.value)) is not None else value
    if isinstance(value, (Bound, Partial)):
        return replace(value, parts=(_with_override(value.parts[0]), *value.parts[1:]))
    return value
