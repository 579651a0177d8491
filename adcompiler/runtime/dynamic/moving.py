"""Run the library functions that ``rules/plain`` lists, with what they iterate and call routed."""

from __future__ import annotations

import operator
import sys
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np

from adcompiler.runtime.dynamic.calls import Args, Keywords, call, handles
from adcompiler.runtime.dynamic.iteration import follow, iterate
from adcompiler.runtime.dynamic.ledger import Ledger, current
from adcompiler.runtime.dynamic.reach import reaches_active
from adcompiler.runtime.dynamic.refusals import name_of, refuse
from adcompiler.runtime.dynamic.regions import DECLINED
from adcompiler.runtime.structures import attributes, is_float_leaf, is_record
from adcompiler_rules.plain import MOVERS, Mover, movers
from adcompiler_rules.primitives import unsupported


@handles(*MOVERS, last=True)
def _move(ledger: Ledger, function: Any, args: Args, kwargs: Keywords) -> Any:
    for mover in MOVERS[function]:
        if mover.when is None or mover.when(*args):
            return run_mover(ledger, mover, function, args, kwargs)
    return DECLINED


def run_mover(ledger: Ledger, mover: Mover, function: Any, args: Args, kwargs: Keywords) -> Any:
    state = ledger.run_state
    shown = mover.text == "shown" and kwargs.get("file") in (None, sys.stdout, sys.stderr)
    if mover.text and not (shown or state.made_text):
        state.made_text = reaches_active(ledger, [*args, *kwargs.values()])
    watched = [(x, attributes(x)) for x in _samples(args)] if mover.inspects else []
    if mover.routes_arguments:
        args = tuple(_routed(ledger, mover, place, arg, args) for place, arg in enumerate(args))
        kwargs = {name: _routed(ledger, mover, name, arg, args) for name, arg in kwargs.items()}
    result = function(*args, **kwargs)
    for instance, before in watched:
        _require_unchanged(ledger, function, instance, before)
    if mover.iterates or mover.calls:
        follow(ledger, result)
    return result


def _routed(ledger: Ledger, mover: Mover, place: int | str, value: Any, args: Args) -> Any:
    if place in mover.iterates:
        return iterate(value)
    if place in mover.calls:
        return None if value is None else partial(call, value)
    if place in mover.members:
        return map(key, iterate(value))
    if place in mover.mappings:
        pairs = map(tuple, map(iterate, iterate(value))) if not hasattr(value, "keys") else None
        return mapping(value) if pairs is None else map(_checked_pair, pairs)
    if place in mover.keys:
        key(value)
    if place in mover.finds and ledger.run_state.shares_instances:
        return _as_held(ledger, value, args[0])
    return value


def key(value: Any) -> Any:
    """``value``, if it is fit to be a dict key or a set member."""
    if isinstance(value, (tuple, frozenset)):
        for part in value:
            key(part)
    elif is_float_leaf(value) and (ledger := current()) and ledger.is_active(value):
        cause = "a differentiated float is used as a dict key or set member, where equal ones merge"
        refuse(cause, "keep it in a list of pairs, or key on an integer or a string")
    return value


def _checked_pair(pair: tuple[Any, ...]) -> tuple[Any, ...]:
    key(pair[:1])
    return pair


def mapping(value: Any) -> Any:
    """What ``**`` can read with no help."""
    if type(value) in movers.DICTS or not hasattr(value, "keys"):
        return value
    names = iterate(call(value.keys))
    return {key(name): call(operator.getitem, value, name) for name in names}


def _as_held(ledger: Ledger, value: Any, container: Any) -> Any:
    """An instance and its copy on entry are one object: whichever the container holds."""
    wanted = original(ledger, value)
    if isinstance(value, tuple) or is_record(type(value)):
        for held in container:
            if _identical(original(ledger, held), wanted):
                return held
    return value


def original(ledger: Ledger, value: Any) -> Any:
    """What the caller passed, if ``value`` is the copy of an argument or a tuple of such."""
    originals = ledger.run_state.originals
    if type(value) is tuple:
        return tuple(original(ledger, part) for part in value)
    while id(value) in originals:
        value = originals[id(value)]
    return value


def _identical(first: Any, second: Any) -> bool:
    if type(first) is tuple and type(second) is tuple and len(first) == len(second):
        return all(map(_identical, first, second))
    return first is second or (type(first) in (int, str) and first == second)


def _samples(values: Iterable[Any]) -> Iterator[object]:
    """The user's instances among the values, and at the front of their sequences."""
    for value in values:
        if type(value) is list or type(value) is tuple:
            yield from _samples(x for x in value[:2] if x is not value)
        elif is_record(type(value)):
            yield value


def _require_unchanged(
    ledger: Ledger, function: Any, instance: object, before: dict[str, Any]
) -> None:
    """A method that ran uncompiled may have cached a float, which would pass for a constant."""
    for name, value in attributes(instance).items():
        changed = is_float_leaf(value) and value is not before.get(name)
        if changed and not ledger.is_active(value) and reaches_active(ledger, [instance]):
            cause = f"{name_of(function)} ran a method that stored {type(instance).__name__}.{name}"
            refuse(cause, "compute that attribute before this line")


@handles(*movers.MAY_VIEW)
def view(ledger: Ledger, function: Any, args: Args, kwargs: Keywords) -> Any:
    """A view needs no record, because the shadow is viewed alike."""
    array = args[0] if args else None
    if type(array) is not np.ndarray or not ledger.is_active(array):
        return DECLINED
    result = function(*args, **kwargs)
    parts = result if isinstance(result, (list, tuple)) else [result]
    return result if all(_views(ledger, part, array) for part in parts) else DECLINED


def _views(ledger: Ledger, part: Any, array: Any) -> bool:
    same_numbers = type(part) is np.ndarray and part.real.dtype == array.real.dtype
    return same_numbers and ledger.owner(part) is ledger.owner(array)


@handles(unsupported)
def _unsupported(ledger: Ledger, _: Any, args: Args, kwargs: Keywords) -> Any:
    refuse(*args)
