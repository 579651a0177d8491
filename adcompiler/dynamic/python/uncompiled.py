"""Library code that prints or compares objects runs their methods uncompiled.

What such a method gives is text or a truth value. But a float that it stores on the way would
pass for a constant.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from typing import Any

from adcompiler.dynamic.calls import call
from adcompiler.dynamic.core.ledger import Ledger
from adcompiler.dynamic.core.reach import reachable
from adcompiler.dynamic.core.refusals import name_of, refuse
from adcompiler.objects.structures import is_float_leaf, is_record
from adcompiler.specialize.core.guards import class_attribute
from adcompiler_rules import movers


class Watch:
    """Notes the floats that some values lead to, if there is an instance among them."""

    def __init__(self, values: Iterable[object]) -> None:
        roots = [x for x in values if type(x) in movers.CONTAINERS or is_record(type(x))]
        self._before = {id(x): x for x in reachable(roots, through_globals=False)} if roots else {}
        self._instances = [x for x in self._before.values() if is_record(type(x))]
        self._caches = [cache for x in self._instances for cache in _empty_caches(x)]

    def settle(self, ledger: Ledger, function: Any) -> None:
        """Compute again the cached properties that were filled, and refuse any other new float."""
        if not (self._instances and any(map(ledger.is_active, self._before.values()))):
            return
        filled = [(instance, name) for instance, name in self._caches if name in vars(instance)]
        for instance, name in filled:
            del vars(instance)[name]
        for part in reachable(self._instances, through_globals=False):
            if is_float_leaf(part) and id(part) not in self._before and not ledger.is_active(part):
                cause = f"{name_of(function)} ran a method of an object, which stored a float"
                refuse(cause, "compute that float before this line, or make it a cached_property")
        for instance, name in filled:
            call(getattr, instance, name)


def _empty_caches(instance: Any) -> list[tuple[Any, str]]:
    kind = type(instance)
    return [
        (instance, name)
        for base in kind.__mro__[:-1]
        for name, member in vars(base).items()
        if type(member) is cached_property and class_attribute(kind, name) is member
        if kind.__dictoffset__ and name not in vars(instance)
    ]
