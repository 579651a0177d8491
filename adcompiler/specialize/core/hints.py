"""What earlier attempts at one specialization learned.

Typing starts from the most general reading of the inputs and the most precise reading of local
lists. Where that fails, the attempt adds a hint and starts again. In ``np.sum(x, axis=k)``, ``k``
is first any integer. The reduction needs its value, so ``k`` is *pinned*: the next
attempt takes it as a constant, with a guard.

A *last resort* is a way of typing that has a price, such as more recompiling. An attempt notes
those that might have saved it, and the cheapest are allowed once it has failed. Hints grow between
last resorts, and those only grow, so this ends.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from adcompiler.errors import UntypableError
from adcompiler.ir.types import List
from adcompiler.specialize.core.guards import Source
from adcompiler.specialize.core.list_types import common_list, parts_of

# The last resort of keeping objects and lists in run-time lists, where they cannot be changed.
STRUCTURED_ROWS = "structured rows"
# That of joining None with other values, whose uses then need a test or an assumption.
OPTIONAL_VALUES = "optional values"
# That of keeping in such rows the texts that are known when compiling, so that they may differ.
TEXTS_IN_ROWS = "texts in rows"
# That of testing a run-time key or index against each that there is.
CHOICES = "choices"
# That of raising an error, ahead of time, where an integer has a negative exponent.
WHOLE_POWERS = "whole powers"
# That of compiling in the lengths of short arrays and lists from outside. It starts afresh.
FIXED_LENGTHS = "fixed lengths"
# That of leaving as Python what has no type, and guessing its results. It too starts afresh.
AS_PYTHON = "as Python"
# Once that is allowed, a list of objects is looped over. This is that of unrolling it after all.
UNROLLED_OBJECTS = "unrolled objects"
# Likewise a pure function of the user's is left whole. This is that of inlining it after all.
INLINED_HELPERS = "inlined helpers"
# That of leaving out the arms that have no type, until a run takes one.
UNUSUAL_ARMS = "unusual arms"
# That of leaving out the arms that dynamic code has never taken. It starts afresh, after a run.
COLD_ARMS = "cold arms"
# That of storing structures into outside objects only when the call ends.
DEFERRED_STORES = "deferred stores"

_FEW_PINS = 4


@dataclass(frozen=True)
class AppendOnly:
    """The last resort of taking an outside list for a log, whose items the call does not read."""

    source: Source


@dataclass(frozen=True)
class RunTimeAt:
    """The last resort of leaving to run time the keys of a site's dicts, or its tuples' length."""

    site: Hashable


@dataclass(frozen=True)
class OneArm:
    """The last resort of guessing which way a branch goes, since its arms have no join."""

    site: Hashable


@dataclass(frozen=True)
class Unions:
    """The last resort of keeping apart the values that meet at a join, and branching at each use.

    It is for the records of one ``kind``, or else for values of unlike structure.
    """

    kind: type | None = None


@dataclass(frozen=True)
class Pooled:
    """The last resort of keeping the attributes of a class's instances in run-time lists."""

    kind: type
    names: tuple[str, ...]  # An instance is complete once it has these.


def _price(resort: Hashable) -> int:
    """An optional value needs no assumption about the loop that sets it, and so comes first."""
    if resort == OPTIONAL_VALUES:
        return 0
    if isinstance(resort, Pooled):
        return 5
    if resort == UNUSUAL_ARMS:
        return 3
    if resort in (UNROLLED_OBJECTS, INLINED_HELPERS) or isinstance(resort, OneArm):
        return 4
    return 2 if resort in (CHOICES, TEXTS_IN_ROWS) or isinstance(resort, RunTimeAt | Unions) else 1


def _pattern(source: Source) -> list[Hashable]:
    """Its path, less the positions in the user's sequences. Arguments and cells are no such."""
    own = "args", "__closure__", "__defaults__"
    steps = [x.step for x in source.ancestry()]
    return [
        None if type(step) is int and holder not in own else step
        for step, holder in zip(steps, [*steps[1:], None], strict=True)
    ]


class Restart(BaseException):
    """A hint was added. Not an ``Exception``, so that no fallback mistakes it for a failure.

    If the hint is only for lists made at ``sites``, only the call that makes them need start again.
    """

    def __init__(self, sites: Iterable[Hashable] = ()) -> None:
        self.sites = list(sites)

    def is_within(self, call: Hashable) -> bool:
        return bool(self.sites) and all(call in _callers(site) for site in self.sites)


def _callers(site: Hashable) -> Iterator[Hashable]:
    while isinstance(site, tuple):
        yield (site := site[1])


@dataclass
class Hints:
    # Inputs taken with their value (an axis) or their length (a list), not just their type.
    pinned: set[Source] = field(default_factory=set)
    # Lists that must exist at run time, by the site that makes them or by their source.
    lists: dict[Hashable, List] = field(default_factory=dict)
    # Outside objects that all rows of a list share: each path as a type holds it, and in full.
    shared_by_rows: dict[Source, Source] = field(default_factory=dict)

    # Sites of ``a += b`` where ``a``, a number or an array, may have another name.
    shared_updates: set[Hashable] = field(default_factory=set)
    # The code of functions that are made in the call and then given attributes.
    given_attributes: set[Hashable] = field(default_factory=set)
    # Operations that cannot be left as Python, since an active value reaches them.
    differentiated: set[Hashable] = field(default_factory=set)
    # Work that need not be done again: proofs of purity, and the results of trials on samples.
    purity: dict[Source, Any] = field(default_factory=dict)
    trials: dict[Hashable, tuple[list[Any], list[Any]]] = field(default_factory=dict)

    # Ways of typing that have a price, and so are taken only once a whole attempt has failed.
    last_resorts: set[Hashable] = field(default_factory=set)
    # Those of them that might have saved the current attempt.
    wished: set[Hashable] = field(default_factory=set)

    def pin(self, sources: Iterable[Source]) -> None:
        """Restart with these inputs pinned, unless they were already."""
        if new := set(sources) - self.pinned:
            self.pinned |= new
            raise Restart

    def is_pinned(self, source: Source) -> bool:
        """Once a few items of a sequence are, so are the rest. Each would cost a restart."""
        if source in self.pinned or len(self.pinned) < _FEW_PINS:
            return source in self.pinned
        pattern = _pattern(source)
        return sum(_pattern(x) == pattern for x in self.pinned) >= _FEW_PINS

    def hold_rows(self, sites: Iterable[Hashable], types: Iterable[List | None]) -> None:
        """Restart with lists at ``sites`` that fit all the ``types``, if that is new and works."""
        sites = list(sites)
        known = [self.lists[site] for site in sites if site in self.lists]
        common = common_list([*known, *types])
        if common is None or all(self.lists.get(site) == common for site in sites):
            return
        if not common.is_plain:
            if any(isinstance(site, Source) for site in sites):
                return
            if not self.allows(STRUCTURED_ROWS):
                return
        # What was learned of lists that hold these ones is out of date.
        changed = {*sites, *known}
        outdated = [site for site, x in self.lists.items() if not changed.isdisjoint(parts_of(x))]
        for site in outdated:
            del self.lists[site]
        self.lists.update(dict.fromkeys(sites, common))
        raise Restart([*sites, *outdated])

    def allows(self, resort: Hashable) -> bool:
        """Whether a last resort may be taken. If not, it is wished for."""
        self.wished.add(resort)
        return resort in self.last_resorts

    @contextmanager
    def wishing(self, resort: Hashable) -> Iterator[None]:
        """Wish for a last resort if the block has no type."""
        try:
            yield
        except UntypableError:
            self.wished.add(resort)
            raise

    def escalate(self) -> bool:
        """Allow the cheapest new resorts that the failed attempt wished for, if there are any."""
        new = self.wished - self.last_resorts - {FIXED_LENGTHS}
        least = min(map(_price, new), default=None)
        self.last_resorts |= {resort for resort in new if _price(resort) == least}
        self.wished &= {FIXED_LENGTHS}
        if least == _price(CHOICES):  # Keys were pinned that may now be left to run time.
            self.pinned.clear()
        taken = new & self.last_resorts  # Two of them change what a row holds.
        if TEXTS_IN_ROWS in taken or any(isinstance(x, Pooled) for x in taken):
            self.lists = {site: x for site, x in self.lists.items() if x.is_plain}
        return bool(new)

    def might_fix_lengths(self) -> bool:
        return FIXED_LENGTHS in self.wished - self.last_resorts
