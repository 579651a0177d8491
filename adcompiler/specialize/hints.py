"""What earlier attempts at one specialization learned.

Typing starts from the most general reading of the inputs and the most precise reading of local
lists. Where that fails, the attempt adds a hint and starts again. Hints only grow, so this ends.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field

from adcompiler.ir.types import List
from adcompiler.specialize.guards import Source
from adcompiler.specialize.rows import common_list, nesting

# The last resort of keeping objects and lists in run-time lists, where they cannot be changed.
STRUCTURED_ROWS = "structured rows"
# That of joining None with other values, whose uses then need a test or an assumption.
OPTIONAL_VALUES = "optional values"


class Restart(BaseException):
    """A hint was added. Not an ``Exception``, so that no fallback mistakes it for a failure."""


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

    # Ways of typing that have a price, and so are taken only once a whole attempt has failed.
    last_resorts: set[Hashable] = field(default_factory=set)
    # Those of them that might have saved the current attempt.
    wished: set[Hashable] = field(default_factory=set)

    def pin(self, sources: Iterable[Source]) -> None:
        """Restart with these inputs pinned, unless they were already."""
        if new := set(sources) - self.pinned:
            self.pinned |= new
            raise Restart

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
            if STRUCTURED_ROWS not in self.last_resorts:
                self.wished.add(STRUCTURED_ROWS)
                return
        # What was learned of lists that may hold these ones is out of date.
        self.lists = {site: x for site, x in self.lists.items() if nesting(x) <= nesting(common)}
        self.lists.update(dict.fromkeys(sites, common))
        raise Restart

    def escalate(self) -> bool:
        """Allow the last resorts that the failed attempt wished for, and say if any is new."""
        new = self.wished - self.last_resorts
        # An optional value needs no assumption about the loop that sets it.
        self.last_resorts |= {OPTIONAL_VALUES} if OPTIONAL_VALUES in new else new
        self.wished.clear()
        return bool(new)
