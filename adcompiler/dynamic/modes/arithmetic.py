"""The little arithmetic that a ledger does itself.

Each function takes the ledger outside the one at work, or None, so that it is differentiated too.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from adcompiler.dynamic.core.ledger import Ledger
from adcompiler.dynamic.jit import regions
from adcompiler.objects.memory import Array, flattened, overlaps_itself
from adcompiler_rules.arrays import is_device, module_of, number_class, placed_like


def compute(outer: Ledger | None, function: Callable[..., Any], *args: Any) -> Any:
    if outer is None or not any(map(outer.is_active, args)):
        return function(*args)
    return regions.run_operation(outer, function, args, {})


def add(outer: Ledger | None, total: Any, term: Any) -> Any:
    """``total + term`` for scalars, where a total of None is zero."""
    if total is None:
        return term
    return total + term if outer is None else compute(outer, operator.add, total, term)


def cast(outer: Ledger | None, number: Any, kind: type) -> Any:
    """``number`` as a ``kind``, where None is zero."""
    if number is None:
        return kind(0)
    if type(number) is kind or is_device(number):  # Typed code takes it in place of any class.
        return number
    if outer is None:
        return kind(number)
    return compute(outer, _unwrap, convert(outer, number, np.dtype(kind)), kind in (float, complex))


def delivered(outer: Ledger | None, derivative: Any, number: Any) -> Any:
    """The derivative of ``number`` as the user gets it: of its class, and in its place."""
    if is_device(number):
        return placed_like(cast(outer, derivative, number_class(number)), number)
    if is_device(derivative):
        derivative = compute(outer, complex if np.iscomplexobj(derivative) else float, derivative)
    return cast(outer, derivative, type(number))


def convert(outer: Ledger | None, values: Any, dtype: np.dtype[Any]) -> Array:
    """A copy in new, contiguous memory."""
    result: Array = module_of(values).empty(np.shape(values), dtype)
    assign(outer, result, values)
    return result


def assign(outer: Ledger | None, array: Array, values: Any) -> None:
    compute(outer, operator.setitem, array, ..., values)


def accumulate(outer: Ledger | None, shadow: Array, values: Any) -> None:
    if overlaps_itself(shadow):
        compute(outer, module_of(shadow).add.at, *flattened(shadow), values)
    else:
        compute(outer, operator.iadd, shadow, values)


def take(outer: Ledger | None, shadow: Array) -> Array:
    """Move the contents out of a shadow. Memory that it names twice counts once."""
    if not overlaps_itself(shadow):
        taken = convert(outer, shadow, shadow.dtype)
        assign(outer, shadow, 0.0)
        return taken
    memory, positions = flattened(shadow)
    distinct, first = np.unique(positions, return_index=True)
    moved: Array = module_of(shadow).zeros(shadow.shape, shadow.dtype)
    compute(outer, _move, memory, distinct, moved.reshape(-1), first)
    return moved


def _unwrap(box: Array, as_python: bool) -> Any:
    return box.item() if as_python else box[()]


def _move(source: Array, origins: Array, destination: Array, places: Array) -> None:
    destination[places] = source[origins]
    source[origins] = 0.0
