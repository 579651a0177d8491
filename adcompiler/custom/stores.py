"""The floats that a function with a rule stores, for which its rule gives no derivative.

After ``f(x, out)`` has run ``out[:] = 2 * x``, ``out`` is *withheld*: it is active, and a
derivative that turns out to need it is refused. So a scratch buffer or a cache that the program
never computes with does no harm.

If the function's body has a typed form, that says which stores vary with the differentiated
values, and a counter stays a constant. Otherwise every new float within the function's reach
counts, with every array whose bits changed. A store may leave the bits as they were, as it does in
a second call at one point, so an array that the text stores into counts too.
"""

from __future__ import annotations

import functools
import logging
from collections.abc import Iterable, Sequence
from itertools import compress
from types import FunctionType
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from adcompiler.custom.effects import effects_of
from adcompiler.custom.opaque import Call, OpaqueFunction
from adcompiler.custom.sharing import assignments
from adcompiler.custom.usage import is_users
from adcompiler.custom.written import arrays_written_by
from adcompiler.dynamic.core.ledger import Ledger
from adcompiler.dynamic.core.reach import reachable, reachable_up_to, reaches_active
from adcompiler.dynamic.core.refusals import located, name_of, refuse
from adcompiler.dynamic.modes.unknown import withheld
from adcompiler.frontend.bytecode import nested_code
from adcompiler.objects.snapshots import Watch
from adcompiler.objects.structures import is_float_leaf
from adcompiler_rules.arrays import is_array, is_device

_CACHE = type(functools.cache(len))
# For each ledger, what was withheld, by the id of the float or of the array's owner.
_withheld: WeakKeyDictionary[Ledger, dict[int, Watch]] = WeakKeyDictionary()


def is_left_over(ledger: Ledger, value: Any) -> bool:
    """Whether a function with a rule stored this, and the program has not written it since."""
    for level in ledger.outwards():
        if known := _withheld.get(level):
            watch = known.get(id(level.owner(value) if is_array(value) else value))
            if watch is not None and not watch.changed():
                return True
    return False


def leave_over(ledger: Ledger, value: Any) -> None:
    owner = ledger.owner(value) if is_array(value) else value
    watch = Watch([owner if type(owner) is np.ndarray else value])
    _withheld.setdefault(ledger, {})[id(owner)] = watch


def _has_left_overs(ledger: Ledger) -> bool:
    return any(level in _withheld for level in ledger.outwards())


class StoreWatch:
    """Made before the call. After it, ``withhold`` marks what it stored."""

    def __init__(self, owner: OpaqueFunction, ledger: Ledger, call: Call) -> None:
        self._function, self._ledger = owner.function, ledger
        self._roots = [owner.function, *call.values]
        self._written: list[Any] = []
        self._watch: Watch | None = None
        self._before: dict[int, Any] | None = None
        typed = effects_of(owner, call) if type(owner.function) is FunctionType else None
        if typed is None:
            self._written = arrays_written_by(owner.function, call)
        else:
            effects, leaves = typed
            if _has_left_overs(ledger) and effects.always_uses(self._state(leaves, call)):
                refuse(
                    f"{name_of(owner.function)} has a rule, but computes with what an earlier "
                    "call stored, for which the rule gives no derivative",
                    "pass that state as a parameter, and return its new value",
                )
            if not effects.writes:
                return
            stores = effects.stores(tuple(reaches_active(ledger, [x]) for x in leaves))
            if not (stores.attributes or any(stores.leaves)):
                return
            self._written = _floats(reachable(compress(leaves, stores.leaves)), arrays_only=True)
        parts = self._reach()
        arrays = _floats(parts, arrays_only=True)
        self._before = {id(x): x for x in (*parts, *map(ledger.owner, arrays), *_literals(parts))}
        self._written = [x for x in self._written if not self._is_variable(x)]
        if typed is None:
            self._watch = Watch(x for x in arrays if not self._is_variable(x))

    def _state(self, leaves: Sequence[Any], call: Call) -> list[bool]:
        """Which leaves were left over, and are no parameter of the rule."""
        given = set(map(id, reachable(call.values, through_globals=False)))
        return [id(x) not in given and is_left_over(self._ledger, x) for x in leaves]

    def _is_variable(self, array: Any) -> bool:
        return self._ledger.is_active_here(array) and not is_left_over(self._ledger, array)

    def _reach(self) -> list[Any]:
        """With the globals that are assigned and never read, which the search passes over."""
        parts = list(reachable_up_to(self._roots, _is_unwatched))
        assigned = [
            function.__globals__.get(name)
            for function in filter(is_users, parts)
            for scope, name in assignments(function)
            if scope == "GLOBAL"
        ]
        return [*parts, *reachable_up_to(assigned, _is_unwatched)]

    def withhold(self) -> list[Any]:
        """Gives the floats and arrays that were stored."""
        ledger, before = self._ledger, self._before
        if before is None:
            return []
        new = [
            x
            for x in _floats(self._reach())
            if id(ledger.owner(x) if is_array(x) else x) not in before
        ]
        changed = self._watch.changed() if self._watch else []
        stored = list({id(x): x for x in (*self._written, *changed, *new)}.values())
        if not stored:
            return []
        refusal = located(
            f"{name_of(self._function)} has a rule, but also stores floats that the program then "
            "computes with, and for which the rule gives no derivative",
            "return them as part of its result, and give them a cotangent in the rule",
        )
        for value, twin in zip(stored, withheld(ledger, stored, refusal), strict=True):
            # Whatever holds a float keeps it, so that very object becomes active.
            leave_over(ledger, value if is_array(value) else ledger.stand_in(twin, value))
        return stored


def _is_unwatched(value: Any) -> bool:
    """What a logger keeps is no result, and the ledger has a cache of its own for ``lru_cache``."""
    return issubclass(type(value), (logging.Logger, _CACHE))


def _floats(parts: Iterable[Any], arrays_only: bool = False) -> list[Any]:
    """With no question to any object of the user's, and a plain view for a subclass of arrays."""
    kinds = np.ndarray if arrays_only else (np.ndarray, np.inexact, float, complex)
    found = (x for x in parts if issubclass(type(x), kinds) or is_device(x))
    plain = (np.asarray(x) if issubclass(type(x), np.ndarray) else x for x in found)
    return list(filter(is_float_leaf, plain))


def _literals(parts: list[Any]) -> list[Any]:
    codes = (x.__code__ for x in parts if type(x) is FunctionType)
    return [x for code in codes for inner in nested_code(code) for x in inner.co_consts]
