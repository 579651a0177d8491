"""Teach the compiler a derivative."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from types import MethodType
from typing import Any, TypeVar

from adcompiler.custom.rules import CustomRule
from adcompiler.specialize.core import overrides

R = TypeVar("R", bound=Callable[..., Any])


def underlying(function: Any) -> Any:
    """The function that a call of a method, or a read of a property, comes down to."""
    if isinstance(function, (staticmethod, classmethod, MethodType)):
        function = function.__func__
    elif isinstance(function, property):
        function = function.fget
    elif isinstance(function, cached_property):
        function = function.func
    if not callable(function):
        raise TypeError(f"expected a function, a method or a property, not {function!r}")
    return function


def _decorator(function: Any, mode: str) -> Callable[[R], R]:
    function = underlying(function)

    def decorate(rule: R) -> R:
        if not callable(rule):
            raise TypeError(f"a rule must be a function, not {rule!r}")
        known = overrides.override_of(function)
        vjp, jvp = (known.vjp, known.jvp) if isinstance(known, CustomRule) else (None, None)
        overrides.register(CustomRule(function, *((rule, jvp) if mode == "vjp" else (vjp, rule))))
        return rule

    return decorate


def vjp_rule(function: Any) -> Callable[[R], R]:
    """Make a decorator that gives ``function`` its derivative in reverse mode.

    The decorated rule takes the parameters of ``function``, and returns ``(value, pullback)``. The
    pullback takes a cotangent of the value. It returns a tuple with a cotangent for each declared
    parameter, ``self`` first and defaults included, or ``None`` for zero. Without a ``jvp_rule``,
    forward mode uses the transpose of the pullback.

    Args:
        function: Anything callable: a Python or C function (ctypes too), a ufunc, a method, an
            operator's special method or a property. The rule takes effect on the next call. A rule
            on a method does not apply to a subclass's override.
    """
    return _decorator(function, "vjp")


def jvp_rule(function: Any) -> Callable[[R], R]:
    """Make a decorator that gives ``function`` its derivative in forward mode.

    The decorated rule takes the parameters of ``function``, and returns ``(value, differential)``.
    The differential takes a tangent for each declared parameter, and returns the tangent of the
    value. It gets zeros for a constant float, and ``None`` for an argument that holds no float.
    Without a ``vjp_rule``, reverse mode uses the transpose of the differential.

    Args:
        function: As for ``vjp_rule``.
    """
    return _decorator(function, "jvp")
