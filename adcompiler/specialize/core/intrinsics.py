"""The table of functions that the specializer carries out itself."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from adcompiler_rules.registry import claim, key_of

# A handler takes the context and then the call's arguments as abstract values. It gives the
# result, or NotImplemented to leave the call to the function's rule.
Handler = Callable[..., Any]
H = TypeVar("H", bound=Handler)

_handlers: dict[Hashable, Handler] = {}


def intrinsic(*functions: Any) -> Callable[[H], H]:
    def decorate(handler: H) -> H:
        for key in map(key_of, functions):
            claim(_handlers, key, handler, f"the intrinsic {key}")
        return handler

    return decorate


def find_intrinsic(function: Any) -> Handler | None:
    return _handlers.get(key_of(function))
