"""Hand the calls that involve a library's own objects to the rules of ``rules/containers``."""

from __future__ import annotations

import itertools
import traceback
from collections.abc import Iterable, Iterator
from functools import lru_cache
from types import FunctionType
from typing import Any, NoReturn

from adcompiler.dynamic.calls import Args, Keywords, call, call_dynamically, lookup_rule
from adcompiler.dynamic.core import barrier
from adcompiler.dynamic.core.ledger import Ledger
from adcompiler.dynamic.core.reach import reaches_active
from adcompiler.dynamic.core.refusals import dynamic_frames, located, refuse
from adcompiler.dynamic.python import iteration
from adcompiler.specialize.core.guards import class_attribute
from adcompiler.specialize.core.intrinsics import find_intrinsic
from adcompiler.specialize.core.resolution import DECLINED, Step, handles_any
from adcompiler_rules.containers import FOLLOWERS, KEEPERS, PASS, Keeper
from adcompiler_rules.primitives import unsupported, unsupported_if
from adcompiler_rules.registry import key_of, lookup

_GLANCE = 4  # How many items of a list are looked at for a container.


class LedgerTracker:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    @property
    def order(self) -> int:
        return len(self._ledger.levels)

    def varies(self, *values: Any) -> bool:
        return reaches_active(self._ledger, values)

    def follow(self, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        try:
            return call(function, *args, **kwargs)
        except NotImplementedError as error:
            # A part of a rule that sees only constants runs uncompiled, and declines by raising.
            *_, (frame, _) = traceback.walk_tb(error.__traceback__)
            if frame.f_code not in (unsupported.__code__, unsupported_if.__code__):
                raise
            refuse(str(error))

    def follow_source(self, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        return call_dynamically(self._ledger, function, args, kwargs)

    def trust(self, items: Iterable[Any]) -> Iterator[Any]:
        iteration.follow(self._ledger, iterator := itertools.chain(items))
        return iterator

    def variables(self) -> dict[str, Any]:
        frame = next(dynamic_frames())
        return frame.f_globals | dict(frame.f_locals)

    def refuse(self, cause: str, remedy: str) -> NoReturn:
        refuse(cause, remedy)

    def refuse_at_nan(self, cause: str, remedy: str) -> None:
        state = self._ledger.run_state
        state.deferred = state.deferred or located(cause, remedy)


@lru_cache(maxsize=4096)
def _keeper_of_module(name: str) -> Keeper | None:
    lookup(None)  # A miss loads the rules for the libraries that have been imported since.
    return next((keeper for keeper in KEEPERS if f"{name}.".startswith(keeper.modules)), None)


@lru_cache(maxsize=1024)
def _keeper_of_class(kind: type) -> Keeper | None:
    lookup(None)
    return next((keeper for keeper in KEEPERS if issubclass(kind, keeper.classes)), None)


def _keeper_among(values: Any) -> Keeper | None:
    for value in values:
        for item in value[:_GLANCE] if type(value) in (list, tuple) else (value,):
            kind: type = type(item)
            if (keeper := _keeper_of_class(kind)) is not None:
                return keeper
    return None


def with_containers(ledger: Ledger, function: Any, args: Args, kwargs: Keywords) -> Any:
    """Call a library's function or an operator, or give DECLINED if no container is involved."""
    if (keeper := _keeper_among((*args, *kwargs.values()))) is None:
        return DECLINED
    result = keeper.other_call(LedgerTracker(ledger), function, args, kwargs)
    return DECLINED if result is PASS else result


@handles_any(Step.CONTAINER)
def _intercept(ledger: Ledger, function: Any, args: Args, kwargs: Keywords) -> Any:
    is_defined = type(function) is FunctionType or isinstance(function, type)
    keeper = _keeper_of_module(str(function.__module__)) if is_defined else None
    if (rule := FOLLOWERS.get(key_of(function))) is not None:
        if (result := with_containers(ledger, function, args, kwargs)) is DECLINED:
            result = rule(LedgerTracker(ledger), *args, **kwargs)
        return DECLINED if result is PASS else result
    if keeper is not None:
        result = keeper.own_call(LedgerTracker(ledger), function, args, kwargs)
        if result is None or (args and result is args[0]):  # It has worked in place.
            barrier.unseen_store()
        return DECLINED if result is PASS else result
    if (
        key_of(method := class_attribute(type(function), "__call__")) in FOLLOWERS
    ):  # It is compiled.
        return _intercept(ledger, method, (function, *args), kwargs)
    if is_defined and lookup_rule(function) is None and find_intrinsic(function) is None:
        return DECLINED  # Its own code says what it does with a container.
    return with_containers(ledger, function, args, kwargs)
