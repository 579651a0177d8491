"""Teach the compiler a derivative."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from types import MethodType
from typing import Any, TypeVar

from adcompiler.runtime.custom.rules import CustomRule
from adcompiler.specialize import overrides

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
    """Decorate a rule, from the parameters of ``function`` to ``(value, pullback)``.

    The pullback maps a cotangent of the value to a tuple with a cotangent, or None, for each
    parameter. Without a ``jvp_rule``, forward mode uses its transpose.
    """
    return _decorator(function, "vjp")


def jvp_rule(function: Any) -> Callable[[R], R]:
    """Decorate a rule, from the parameters of ``function`` to ``(value, differential)``.

    The differential maps a tangent for each parameter to the tangent of the value. Without a
    ``vjp_rule``, reverse mode uses its transpose.
    """
    return _decorator(function, "jvp")
