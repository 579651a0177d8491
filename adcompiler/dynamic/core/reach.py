"""Escape analysis at run time: what could code read, given some values, if it ran uncompiled?

A call that can reach no active value needs no derivative, so it just runs. To find out, we search
the objects that its function and arguments refer to (``references.py``).

The search does not enter the code of installed packages, or what that holds. One answer serves for
all of it (``census.py``), and stays "no" until a store may have changed it (``barrier.py``). Only
once a package really holds an active value does the search go through everything.

Refreshing a stale census takes as long as hundreds of short calls. So it is put off until dynamic
code has done about that much work, as long as an answer can be had in a cheaper way.
"""

from __future__ import annotations

import gc
import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from types import CellType, FunctionType, GeneratorType, ModuleType
from typing import Any, cast

import numpy as np

from adcompiler.dynamic.core.census import Census
from adcompiler.dynamic.core.exposure import latest_census
from adcompiler.dynamic.core.ledger import Ledger
from adcompiler.dynamic.core.references import ANYTHING, references_of
from adcompiler.dynamic.core.sealed import Bits
from adcompiler.objects import libraries
from adcompiler.objects.parts import FLOATS, INERT, Predicate, traverse
from adcompiler.objects.structures import is_record, per_class

GLANCE = 500  # The limit of a search whose needless "yes" costs only compile time.
_LONG = 4 * GLANCE  # Such a search ends at a longer container, even one of integers or text.

_PUT_OFF = cast(bool, object())  # A third answer, which only one caller can get.
_HOLDERS = {list, tuple, dict, FunctionType, CellType, type, ModuleType}
_CODE = FunctionType, type, ModuleType
_is_library_class = per_class(libraries.is_library_class)


def reaches_active(ledger: Ledger, roots: Sequence[object], limit: int | None = None) -> bool:
    """Whether an active value is within reach, or more than ``limit`` objects are."""
    return _search(ledger, roots, limit) is not False


def shows_active(ledger: Ledger, roots: Sequence[object]) -> bool:
    """The same, where "yes" means a refusal.

    Code that could get hold of anything counts only if it is named, and not if it merely shares a
    module with a call of ``eval``.
    """
    if not reaches_active(ledger, roots):
        return False
    named = traverse(roots, lambda value: references_of(value, True, by_name_only=True))
    return any(x is ANYTHING for x in named) or bool(_search(ledger, roots, None, wary=False))


def may_run_uncompiled(ledger: Ledger, roots: Sequence[object], is_brief: bool) -> bool | None:
    """For a call of Python code. None if it ``is_brief``, and cheaper to follow than to judge."""
    found = _search(ledger, roots, GLANCE, is_optional=is_brief)
    return None if found is _PUT_OFF else found is False


def glance(ledger: Ledger, roots: Sequence[object], limit: int) -> bool | None:
    """As ``reaches_active``, but None if the limit ended it, and blind to what packages hold."""
    return _search(ledger, roots, limit, asks_packages=False)


def _search(
    ledger: Ledger,
    roots: Sequence[object],
    limit: int | None,
    wary: bool = True,
    asks_packages: bool = True,
    is_optional: bool = False,
) -> bool | None:
    """None if the limit ended the search. A ``wary`` one counts code that could get anything."""
    exposure = ledger.run_state.exposure
    is_shallow = True
    for root in roots:
        if (kind := type(root)) not in INERT:
            if ledger.is_active(root):
                return True
            is_shallow &= kind in FLOATS or (kind is np.ndarray and not root.dtype.hasobject)  # type: ignore[attr-defined]
    if is_shallow:
        if exposure.private:
            exposure.publish({id(ledger.owner(x)) for x in roots if type(x) is np.ndarray})
        return False
    if not exposure.has_leaked:
        search = _Search(ledger, wary)
        if (found := search.run(roots, limit)) is not False:
            return found
        if asks_packages and search.meets_packages:
            # A package may read the exception that is being handled, with ``sys.exc_info``.
            if (caught := sys.exception()) and search.run([caught], limit) is not False:
                return True
            if (cost := exposure.refresh_cost()) and is_optional:
                return _PUT_OFF
            found = _search_everything(ledger, roots, cost, wary) if cost else None
            if found or (found is None and packages_hold_active(ledger)):
                return found or _search_everything(ledger, roots, limit, wary)
        if exposure.is_consulted:
            exposure.publish(search.seen, [x for x in roots if id(x) not in search.held])
        return False
    return _search_everything(ledger, roots, limit, wary)


def _search_everything(
    ledger: Ledger, roots: Sequence[object], limit: int | None, wary: bool
) -> bool | None:
    """With no help from the census."""
    count = 0
    for count, value in enumerate(islice(reachable(roots), limit), 1):  # noqa: B007
        if type(value) not in _HOLDERS and _counts_as_active(ledger, value, wary):
            return True
    return None if count == limit else False


class _Search:
    """A breadth-first search that ends where the census begins."""

    __slots__ = ("_ledger", "_wary", "held", "meets_packages", "seen")

    def __init__(self, ledger: Ledger, wary: bool) -> None:
        self._ledger, self._wary = ledger, wary
        self.seen: dict[int, object] = {}
        self.held: set[int] = set()  # Those that it came to in more than one way, and memory.
        self.meets_packages = False

    def run(self, roots: Sequence[object], limit: int | None) -> bool | None:
        ledger, seen, left = self._ledger, self.seen, limit or -1
        members = census_for(ledger).members
        is_simple = ledger.outer is None and not ledger.run_state.sealed
        pending: list[Iterable[Any]] = [roots]
        owners: list[object] = []
        for value in chain.from_iterable(pending):
            if (kind := type(value)) in INERT:
                continue
            if not (left := left - 1):
                return None
            if kind in FLOATS:
                if ledger.is_active(value):
                    return True
                continue
            if (key := id(value)) in seen:
                self.held.add(key)
                left += 1
                continue
            seen[key] = value
            if key in members:
                self.meets_packages = True
            elif kind is tuple or kind is list or kind is dict:
                if limit and len(value) > _LONG:
                    return None
                pending.append([*value, *value.values()] if kind is dict else value)
            elif is_simple and _is_plain_instance(kind) and key not in ledger.shadows:
                pending.append(gc.get_referents(value))
            elif issubclass(kind, (type, ModuleType)) and _is_library(value):
                continue
            elif kind not in _HOLDERS and _counts_as_active(ledger, value, self._wary):
                return True
            else:
                if issubclass(kind, np.ndarray):  # To hand on a view is to hand on its memory.
                    owners.append(ledger.owner(value))
                pending.append(self._parts_of(value))
        seen.update(zip(map(id, owners), owners, strict=True))
        self.held.update(map(id, owners))
        return False

    def _parts_of(self, value: Any) -> Iterable[object]:
        if type(value) is CellType:
            self._ledger.run_state.exposure.cells.add(id(value))
        elif issubclass(type(value), _CODE) and (home := _home_of(value)) is not None:
            self.meets_packages = True
            if id(home) not in (census := census_for(self._ledger)).members:
                census.add(home)
            return references_of(value, through_globals=False)
        return references_of(value, through_globals=True)


@per_class
def _is_plain_instance(kind: type) -> bool:
    """Whether all that there is to its instances is what the garbage collector is shown."""
    static = (base for base in kind.__mro__ if not base.__flags__ & libraries.HEAP_TYPE)
    return is_record(kind) and {object, tuple, list, dict}.issuperset(static)


def _is_library(namespace: Any) -> bool:
    is_class = type(namespace) is type
    return _is_library_class(namespace) if is_class else libraries.is_library_namespace(namespace)


def _home_of(value: Any) -> object:
    """For the code of an installed package, the object that stands for it in the census."""
    if type(value) is not FunctionType:
        is_installed = libraries.installed_package_of(value) not in (None, *libraries.PACKAGES)
        return value if is_installed else None
    return value.__globals__ if libraries.is_installed_function(value) else None


def census_for(ledger: Ledger) -> Census:
    exposure = ledger.run_state.exposure
    exposure.census = exposure.census or latest_census(references_of)
    return exposure.census


def packages_hold_active(ledger: Ledger) -> bool:
    """Whether the census may lead to an active value."""
    exposure, census = ledger.run_state.exposure, census_for(ledger)
    for value in exposure.unchecked(ledger.outwards()):
        if type(value) not in _HOLDERS and _counts_as_active(ledger, value, wary=False):
            exposure.has_leaked = True
    return exposure.has_leaked or id(ANYTHING) in census.members


def _counts_as_active(ledger: Ledger, value: Any, wary: bool) -> bool:
    kind = type(value)  # ``isinstance`` would ask a proxy for its class.
    if (wary and value is ANYTHING) or ledger.is_active(value):
        return True
    if kind is Bits or id(value) in ledger.run_state.sealed:
        return True
    # An array can be made over any buffer, such as an `array.array` or a ctypes array.
    for level in ledger.outwards() if kind not in FLOATS else ():
        if id(level.owner(value) if kind in (memoryview, np.void) else value) in level.shadows:
            return True
    if issubclass(kind, Ledger):
        return value.outer is not None  # A pullback's tape is active.
    return kind is GeneratorType and _reads_replaced(ledger, value)


def _reads_replaced(ledger: Ledger, generator: object) -> bool:
    """A generator made before the call holds the arguments themselves, not their copies."""
    replaced = ledger.run_state.replaced
    parts = reachable([generator], through_globals=False) if replaced else ()
    return any(id(part) in replaced for part in parts)


def reachable(
    roots: Iterable[object], through_globals: bool = True, prune: Predicate | None = None
) -> Iterator[Any]:
    """The roots and all that they lead to, as ``traverse`` gives them."""
    return traverse(roots, lambda value: references_of(value, through_globals), prune)


def reachable_up_to(roots: Iterable[object], is_end: Predicate) -> Iterator[Any]:
    """The same with the ends, but without what lies only behind them."""
    return traverse(roots, lambda value: () if is_end(value) else references_of(value, True))


def reachable_outside_packages(
    roots: Iterable[object], prune: Predicate | None = None, census: Census | None = None
) -> tuple[list[Any], Census | None]:
    """What is reachable and not in the census, and that census if the roots lead into it."""
    census, entries = census or latest_census(references_of), []

    def is_left_out(value: Any) -> bool:
        if issubclass(type(value), _CODE) and (home := _home_of(value)) is not None:
            if id(home) not in census.members:
                census.add(home)
            entries.append(home)
        if id(value) in census.members:
            entries.append(value)
            return True
        return prune is not None and prune(value)

    def parts(value: Any) -> Iterable[object]:
        if _is_plain_instance(type(value)):
            return gc.get_referents(value)
        return references_of(value, type(value) is not FunctionType or _home_of(value) is None)

    found = list(traverse(roots, parts, is_left_out))
    return found, census if entries else None


def reachable_if_active(
    ledger: Ledger, roots: Sequence[object], prune: Predicate | None = None
) -> Iterable[Any]:
    """What is reachable, with what packages hold only if some of that may be active."""
    found, census = reachable_outside_packages(roots, prune, census_for(ledger))
    if census and (cost := ledger.run_state.exposure.refresh_cost()):
        if len(everything := list(islice(reachable(roots, prune=prune), cost))) < cost:
            return everything
    return reachable(roots, prune=prune) if census and packages_hold_active(ledger) else found


def within_program(function: Any, arguments: Iterable[object]) -> Iterator[Any]:
    """What is reachable, but not through the globals of a package other than the function's."""
    package_of = libraries.installed_package_of
    own = None, package_of(getattr(function, "__func__", function))
    return traverse(
        [function, *arguments], lambda value: references_of(value, package_of(value) in own)
    )
