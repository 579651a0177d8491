"""Run movers (``rules/movers.py``) uncompiled, on values that may be active.

A mover computes no float, but it may run code that does. So its arguments are wrapped: in
``sorted(items, key=f)``, ``items`` is iterated and ``f`` is called through the ledger. A key of a
dict is checked too, since two equal floats would merge there and lose a derivative.
"""

from __future__ import annotations

import contextlib
import dataclasses
import io
import operator
import sys
import warnings
from collections.abc import Hashable
from typing import Any

import numpy as np

from adcompiler.dynamic.calls import Args, Keywords, call
from adcompiler.dynamic.core.ledger import Ledger, current
from adcompiler.dynamic.core.reach import GLANCE, reaches_active
from adcompiler.dynamic.core.refusals import refuse
from adcompiler.dynamic.escapes import audience, memos
from adcompiler.dynamic.python.frames import call_from_users_line
from adcompiler.dynamic.python.iteration import follow, iterate
from adcompiler.dynamic.python.uncompiled import Watch
from adcompiler.objects.structures import is_record
from adcompiler.specialize.core.resolution import DECLINED, Step, handles
from adcompiler_rules import hooks, movers
from adcompiler_rules.movers import MOVERS, Mover
from adcompiler_rules.primitives import unsupported

FLOAT_AS_KEY = "a differentiated float is used as a dict key or set member, where equal ones merge"


@handles(*MOVERS, step=Step.MOVER)
def _move(ledger: Ledger, function: Any, args: Args, kwargs: Keywords) -> Any:
    for mover in MOVERS[function]:
        if mover.when is None or mover.when(*args):
            return run_mover(ledger, mover, function, args, kwargs)
    return DECLINED


def run_mover(ledger: Ledger, mover: Mover, function: Any, args: Args, kwargs: Keywords) -> Any:
    state = ledger.run_state
    shown = mover.text == "shown" and is_for_people(kwargs)
    if mover.text and not (shown or state.made_text):
        state.made_text = reaches_active(ledger, [*args, *kwargs.values()])
    if shown:
        audience.follow(ledger, function, args, call)
    runs_methods = mover.inspects and (mover.text or any(map(hooks.compares_in_python, args)))
    watch = Watch(args) if runs_methods else None
    if mover.keys and len(args) > 1:
        _check_key(ledger, function, *args[:2])
    if mover.routes_arguments:
        args = tuple(_routed(ledger, mover, place, arg, args) for place, arg in enumerate(args))
        kwargs = {name: _routed(ledger, mover, name, arg, args) for name, arg in kwargs.items()}
    if mover.cites:
        result = call_from_users_line(function, args, kwargs)
    else:
        result = state.exposure.returned(function(*args, **kwargs))
        if args and id(args[0]) in state.exposure.private:
            state.exposure.hold(args[0])  # It may have gained a weak reference.
    if watch is not None:
        watch.settle(ledger, function)
    if mover.iterates or mover.calls:
        follow(ledger, result)
    return result


def is_for_people(options: Keywords) -> bool:
    """Whether ``print`` or ``pprint`` with these keywords writes to the terminal."""
    return all(options.get(name) in (None, sys.stdout, sys.stderr) for name in ("file", "stream"))


def _routed(ledger: Ledger, mover: Mover, place: int | str, value: Any, args: Args) -> Any:
    if place in mover.iterates:
        return iterate(value)
    if place in mover.calls:
        return None if value is None else lambda *args, **kwargs: call(value, *args, **kwargs)
    if place in mover.tests:
        return map(_tested, iterate(value))
    if place in mover.members:
        # Their members have been checked, and a set copied from them has an order of its own.
        return value if type(value) in (set, frozenset, dict) else map(key, iterate(value))
    if place in mover.mappings:
        pairs = map(tuple, map(iterate, iterate(value))) if not hasattr(value, "keys") else None
        return mapping(value) if pairs is None else map(_checked_pair, pairs)
    if place in mover.finds and ledger.run_state.shares_instances:
        return _as_held(ledger, value, args[0])
    return value


def _tested(value: Any) -> Any:
    in_python = hooks.defines(value, "__bool__") or hooks.defines(value, "__len__")
    return call(bool, value) if in_python else value


def _check_key(ledger: Ledger, method: Any, container: Any, value: Any) -> None:
    """Only a dict that is given one key at a time can keep equal ones apart."""
    hits = ledger.run_state.cache_hits
    if hits is None or not isinstance(container, dict):
        key(value)
        return
    for part in memos.parts_of(value):
        if not memos.varies(ledger, part):
            key(part)
    if hits.memos.has_equal(value) or memos.varies(ledger, value):
        hits.memos.access(ledger, method.__name__, container, value)


def key(value: Any) -> Any:
    """``value``, if it is fit to be a dict key or a set member."""
    if isinstance(value, (tuple, frozenset)):
        for part in value:
            key(part)
    elif not isinstance(value, Hashable):
        pass  # Python raises the error.
    elif (ledger := current()) and memos.varies(ledger, value):
        refuse(FLOAT_AS_KEY, "keep it in a list of pairs, or key on an integer or a string")
    elif hooks.defines(value, "__hash__") and (ledger := current()):
        _key_by_value(ledger, value)
    return value


def _key_by_value(ledger: Ledger, instance: Any) -> None:
    """Check what goes into the hash of an instance that does not go by its identity."""
    if hooks.is_generated(type(instance).__hash__):
        for field in dataclasses.fields(instance):
            if field.compare if field.hash is None else field.hash:
                key(getattr(instance, field.name))
    elif reaches_active(ledger, [instance], GLANCE):
        call(hash, instance)


@handles(hash, step=Step.MOVER)
def _hash(ledger: Ledger, _: Any, args: Args, kwargs: Keywords) -> Any:
    return hash(*map(key, args), **kwargs)


def _checked_pair(pair: tuple[Any, ...]) -> tuple[Any, ...]:
    key(pair[:1])
    return pair


def as_number(ledger: Ledger, value: Any) -> Any:
    """An instance of a subclass of ``int`` or ``float``, as built-in arithmetic sees it."""
    if type(value) in (int, float, bool, np.float64) or not isinstance(value, (int, float)):
        return value
    kind: Any = int if isinstance(value, int) else float
    return ledger.stand_in(value, kind.real.__get__(value))


def mapping(value: Any) -> Any:
    """What ``**`` can read with no help."""
    is_read_directly = isinstance(value, dict) and type(value).__iter__ is dict.__iter__
    if is_read_directly or type(value) in movers.DICTS or not hasattr(value, "keys"):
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


@handles(*movers.MAY_VIEW, step=Step.VIEW)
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


@handles(contextlib.redirect_stdout.__enter__, io.StringIO.getvalue, step=Step.CHECK)
def _capture(ledger: Ledger, _: Any, args: Args, kwargs: Keywords) -> Any:
    """What is printed or logged into memory is kept after all."""
    streams = args[0], *vars(args[0]).values()
    ledger.run_state.made_text |= any(isinstance(x, io.StringIO) for x in streams)
    return DECLINED


@handles(warnings.catch_warnings.__enter__)
def _record_warnings(ledger: Ledger, _: Any, args: Args, kwargs: Keywords) -> Any:
    """So is a warning that is recorded."""
    if isinstance(result := args[0].__enter__(), list):
        ledger.run_state.made_text = True
    return result


@handles(unsupported)
def _unsupported(ledger: Ledger, _: Any, args: Args, kwargs: Keywords) -> Any:
    refuse(*args)
