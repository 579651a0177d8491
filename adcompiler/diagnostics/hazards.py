"""Refusals that the arguments of a call show, although its function is one that is followed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, Protocol

import numpy as np

from adcompiler.dynamic.python import attributes, moving
from adcompiler.ir.nodes import Const, Var
from adcompiler.objects.libraries import is_library_namespace
from adcompiler.specialize.core.values import (
    Tuple,
    Value,
    is_array,
    is_numeric,
    is_scalar,
)
from adcompiler_rules.movers import MOVERS
from adcompiler_rules.registry import key_of

# A reason, and the values of which one must be differentiated for it to hold.
Hazard = tuple[str, Sequence[Value]]


class Examples(Protocol):
    follows_overrides: bool  # False inside a polyfill.

    def example_of(self, value: Value) -> Any: ...


def in_call(context: Examples, function: Any, args: Sequence[Value]) -> Iterator[Hazard]:
    if not args:
        return
    # A dict may hold such a key. But the polyfill of a set adds to it by `setdefault` of a dict.
    adding = "add" if context.follows_overrides else "setdefault"
    for mover in MOVERS.get(key_of(function), ()):
        for place, value in enumerate(args):
            if place in mover.keys and function.__name__ == adding:
                yield from in_key(value)
    first, *rest = args
    known = [context.example_of(value) for value in rest]
    if function is getattr and is_numeric(first):
        if attributes.gives_numbers_away(known[0]):
            yield attributes.exposure(known[0]), [first]
    elif function is setattr and is_library_namespace(context.example_of(first)):
        yield "a differentiated value is stored in a library's namespace", rest[1:]
    elif function is np.ndarray.view and is_array(first) and rest and isinstance(rest[0], Const):
        if isinstance(known[0], (type, np.dtype, str)) and np.dtype(known[0]).kind in "iu":
            yield "it reads the bits of differentiated floats as integers", [first]


def in_key(key: Value) -> Iterator[Hazard]:
    if isinstance(key, Tuple):
        for part in key.parts:
            yield from in_key(part)
    elif isinstance(key, Var) and is_scalar(key, "fc"):
        yield moving.FLOAT_AS_KEY, [key]
