"""The write barrier: report each store that might show an active value to an installed package.

As in a generational garbage collector, it is told of every store, and nearly always has nothing to
do. Storing ``value`` in ``holder`` is harmless if any of these holds:

- ``holder`` is private (``exposure.py``).
- ``value`` leads to nothing active.
- ``holder`` leads to an active value already. Had a package held it, that would have been found.

Otherwise the census is stale, and is refreshed before escape analysis next relies on it.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import compress
from typing import Any, TypeVar

from adcompiler.dynamic.core.ledger import Ledger, current
from adcompiler.dynamic.core.programs import Program
from adcompiler.dynamic.core.reach import GLANCE, census_for, glance, packages_hold_active
from adcompiler.specialize import Specialization
from adcompiler_rules.arrays import is_array

T = TypeVar("T")

_NEARBY = 40  # How many objects are searched for an active value that a holder has already.


def before_store(ledger: Ledger, holder: Any, values: Sequence[object]) -> None:
    exposure = ledger.run_state.exposure
    if exposure.has_leaked or (exposure.private and exposure.is_private(holder)):
        return
    key = id(holder)
    members = (exposure.census or census_for(ledger)).members
    if key in members:
        found = glance(ledger, values, GLANCE)
        exposure.has_leaked = found is True
        exposure.is_stale |= found is None
    elif not exposure.is_consulted:  # A program that uses no package must pay nothing more.
        exposure.is_stale = True
    elif not exposure.is_stale and glance(ledger, values, GLANCE) is not False:
        latest = holder[-1:] if type(holder) is list else [holder]
        exposure.is_stale = glance(ledger, latest, _NEARBY) is not True
        if not exposure.is_stale:
            exposure.hold(holder)
    if members and exposure.is_stale and hasattr(type(values[0]), "__next__"):
        # Code that makes the items may end the staleness before the first of them is stored.
        exposure.has_leaked = packages_hold_active(ledger) or key in members
        exposure.is_stale = True


def unseen_store() -> None:
    """For code that changes an object by other means than a store of dynamic code."""
    if (ledger := current()) is not None:
        ledger.run_state.exposure.is_stale = True


def fresh(container: T) -> T:
    """A container or an array that dynamic code has just made, and is about to fill."""
    if (ledger := current()) is not None and (exposure := ledger.run_state.exposure).is_consulted:
        exposure.hold(container)
    return container


def rebound(value: T) -> T:
    """Dynamic code has assigned this to a variable that other functions can read."""
    if (ledger := current()) is not None and not (exposure := ledger.run_state.exposure).is_stale:
        exposure.is_stale = glance(ledger, [value], GLANCE) is not False
    return value


def rebound_own(scope: Any) -> None:
    """The same for a variable of the running function, whose cell the closure ``scope`` holds."""
    if (ledger := current()) is not None and not (exposure := ledger.run_state.exposure).is_stale:
        (cell,) = scope.__closure__
        if id(cell) in exposure.cells or id(cell) in census_for(ledger).members:
            rebound(cell.cell_contents)


def before_region(
    ledger: Ledger, typed: Specialization, program: Program, leaves: Sequence[Any]
) -> None:
    exposure = ledger.run_state.exposure
    if exposure.is_stale:
        return
    exposure.is_stale = bool(typed.stores) or program.calls_rules
    for leaf in compress(leaves, typed.written):
        if not is_array(leaf):
            exposure.is_stale = True
        elif not (exposure.is_private(ledger.owner(leaf)) or ledger.is_active(leaf)):
            exposure.is_stale = True
