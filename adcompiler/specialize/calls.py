"""Resolve a call: inline Python, carry out an intrinsic, or follow a library function's rule."""

from __future__ import annotations

import inspect
import types
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

from adcompiler import frontend
from adcompiler.errors import CompileError, UntypableError
from adcompiler.ir import surface
from adcompiler.ir.builder import Builder
from adcompiler.ir.nodes import Const
from adcompiler.specialize import any_rank, library, nested, objects
from adcompiler.specialize.binding import bind
from adcompiler.specialize.context import Context
from adcompiler.specialize.guards import Source
from adcompiler.specialize.hints import Hints
from adcompiler.specialize.inputs import Partial
from adcompiler.specialize.intrinsics import Handler, find_intrinsic
from adcompiler.specialize.overrides import override_of
from adcompiler.specialize.requests import GradientOf
from adcompiler.specialize.statements import Interpreter
from adcompiler.specialize.values import Bound, Closure, Definition, Record, Value, describe
from adcompiler_rules.kinds import Composite, Elementwise
from adcompiler_rules.registry import lookup

MAX_CALL_DEPTH = 40
MAX_CALLS = 400_000  # Every operator counts, once for each pass over a loop.
_SUSPENDS = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR


@cache
def _signature(handler: Handler) -> inspect.Signature:
    return inspect.signature(handler)


class Specializer(Context):
    def __init__(self, builder: Builder, hints: Hints | None = None) -> None:
        super().__init__(builder, hints or Hints())
        self._stack: list[tuple[types.CodeType, int]] = []
        self._calls = 0

    def call(self, callee: Value, args: Sequence[Value], kwargs: Mapping[str, Value]) -> Value:
        self._calls += 1
        if self._calls > MAX_CALLS:
            raise UntypableError("the inlined code is too large")
        if isinstance(callee, Const):
            if self.follows_overrides and (override := override_of(callee.value)) is not None:
                self.inputs.guards.require(
                    "{}({}) is {}", override_of, Source.of(callee.value), override
                )
                return override.specialize(self, args, kwargs)
            return self.call_unmarked(callee.value, *args, **kwargs)
        if isinstance(callee, Closure):
            return self._inline(callee, args, kwargs)
        if isinstance(callee, Bound):
            return self.call(callee.parts[0], [callee.parts[1], *args], kwargs)
        if isinstance(callee, Partial):
            function, first, *values = callee.parts
            keywords = dict(zip(callee.tag, values, strict=True)) | dict(kwargs)
            return self.call(function, [*self.items(first), *args], keywords)
        if isinstance(callee, GradientOf):
            return nested.gradient(self, callee, args, kwargs)
        if isinstance(callee, Record) and (method := objects.special(self, callee, "__call__")):
            return self.call(method, args, kwargs)
        raise UntypableError(f"a call of {describe(callee)} is resolved at run time")

    def call_unmarked(self, function: Any, /, *args: Value, **kwargs: Value) -> Value:
        if any_rank.is_involved(self, args):
            if (result := any_rank.call(self, function, args, kwargs)) is not NotImplemented:
                return result  # type: ignore[no-any-return]
        if (handler := find_intrinsic(function)) is not None:
            try:
                _signature(handler).bind(self, *args, **kwargs)
            except TypeError as error:
                raise UntypableError(f"{library.name_of(function)}() {error}") from None
            if (result := handler(self, *args, **kwargs)) is not NotImplemented:
                return result  # type: ignore[no-any-return]
        rule = lookup(function)
        if isinstance(rule, Composite):
            return library.composite_call(self, rule, args, kwargs)
        is_map = isinstance(function, np.ufunc) and function.nout == 1 and not function.signature
        if is_map or isinstance(rule, Elementwise):
            return library.elementwise_call(self, function, args, kwargs)
        if rule is not None:
            return library.ruled_call(self, function, rule, args, kwargs)
        if isinstance(function, types.FunctionType):
            return self._inline(self.inputs.closure(Source.of(function)), args, kwargs)
        if isinstance(function, type) and objects.can_instantiate(function):
            return objects.instantiate(self, function, args, kwargs)
        return library.plain_call(self, function, args, kwargs)

    def _inline(
        self, closure: Closure, args: Sequence[Value], kwargs: Mapping[str, Value]
    ) -> Value:
        code = closure.tag.code
        if code.co_flags & _SUSPENDS:
            raise UntypableError(f"the generator {code.co_name} runs dynamically")
        # Recursion unfolds only where compile-time values end it.
        open_ended = any(caller is code and depth < self.depth for caller, depth in self._stack)
        if open_ended or len(self._stack) > MAX_CALL_DEPTH:
            raise UntypableError(f"{code.co_name} is recursive")
        return self.interpret(closure, args, kwargs)

    def is_inside(self, code: types.CodeType) -> bool:
        return any(caller is code for caller, _ in self._stack)

    def interpreter(self, definition: Definition, function: surface.Function) -> Interpreter:
        return Interpreter(self, definition, function)

    def interpret(
        self, closure: Closure, args: Sequence[Value], kwargs: Mapping[str, Value]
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
        for name, value in bind(self, closure, args, kwargs).items():
            self.heap[interpreter.names[name]] = value
        self._stack.append((code, self.depth))
        follows = self.follows_overrides
        self.follows_overrides = not str(definition.namespace.get("__name__")).startswith(
            "adcompiler_rules"
        )
        try:
            return interpreter.run_function(body.body)
        finally:
            self._stack.pop()
            self.follows_overrides = follows
