"""Polyfills: Python definitions that run in place of a library's function.

A polyfill holds no calculus. It says what the function does in simpler terms, and the compiler
differentiates or compiles that instead::

    @polyfill(math.prod)
    def multiply_up(items, /, *, start=1):
        for item in items:
            start = start * item
        return start

``use`` says where it applies. A function has at most one polyfill for each use.
"""

from collections.abc import Callable, Hashable
from enum import Flag, auto
from typing import Any, TypeVar

from adcompiler_rules.kinds import Function
from adcompiler_rules.registry import claim, key_of

F = TypeVar("F", bound=Function)


class Use(Flag):
    # Typed code inlines it, if the function has no rule. It is written in the part of Python that
    # has static types, and is trusted to assign each variable before reading it.
    TYPED = auto()
    # Dynamic code runs it, even if the function has a rule. It may take any iterable or callable.
    DYNAMIC = auto()
    # Dynamic code runs it if the rule could not be used, since the arguments have no static type.
    FALLBACK = auto()
    # Typed code inlines it for keywords that the rule does not take. For an elementwise function,
    # it is also for complex numbers.
    KEYWORDS = auto()
    # Native code compiles it, after differentiation. The second is for a definition that saves no
    # more than the overhead of a call, and so is used only inside a loop.
    KERNEL = auto()
    KERNEL_IN_LOOP = auto()
    # The device runs it after differentiation: in every call, or only in those that a rule makes.
    DEVICE = auto()
    DEVICE_SLOPE = auto()
    # The device takes it before differentiation, for the sake of the definition's own rule.
    DEVICE_RULE = auto()


POLYFILLS: dict[Use, dict[Hashable, Function]] = {use: {} for use in Use}
CONDITIONS: dict[Hashable, Function] = {}  # The ``when`` of each dynamic polyfill that has one.


def polyfill(
    *functions: Any, use: Use = Use.TYPED | Use.DYNAMIC, when: Callable[..., bool] | None = None
) -> Callable[[F], F]:
    """``when`` limits dynamic code's use of it to the calls whose arguments pass that test."""

    def decorate(definition: F) -> F:
        for key in map(key_of, functions):
            for one in use:
                claim(POLYFILLS[one], key, definition, f"the polyfill of {key}")
            if when is not None:
                CONDITIONS[key] = when
        return definition

    return decorate


def polyfill_of(function: Any, *uses: Use) -> Function | None:
    """The definition for the first of these uses that has one."""
    for use in uses:
        if (found := POLYFILLS[use].get(key_of(function))) is not None:
            return found
    return None


class PolyfillClass:
    """The base of a class that typed code uses for a library's. No instance leaves typed code."""

    imitates: type


STAND_INS: dict[Any, Function] = {}


def stands_in_for(kind: type) -> Callable[[F], F]:
    """For a function that makes a ``PolyfillClass`` out of a constant instance of ``kind``.

    Typed code calls it where such an instance meets a differentiated value. NumPy's functions are
    then handed to the polyfill's static method ``call_library(function, *args)``.
    """

    def decorate(definition: F) -> F:
        claim(STAND_INS, kind, definition, f"the stand-in for {kind}")
        return definition

    return decorate


def output(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """A call that only shows something to people. Typed code makes it, and reads nothing back."""
    return function(*args, **kwargs)


class GuardError(AssertionError):
    """The call does not go the way that this code was compiled for."""

    is_failed_guard = True


def assume(condition: Any, claim: str) -> None:
    """A guard: unless the condition holds, typed code leaves the call to the dynamic route."""
    assert condition, claim
