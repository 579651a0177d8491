"""What earlier attempts at one specialization learned.

Typing starts from the most general reading of the inputs and the most precise reading of local
lists. Where that fails, the attempt adds a hint and starts again. Hints only grow, so this ends.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field

from adcompiler.ir.types import Numeric, Type, join
from adcompiler.specialize.guards import Source

Columns = tuple[Type, ...]


class Restart(BaseException):
    """A hint was added. Not an ``Exception``, so that no fallback mistakes it for a failure."""


def common_columns(rows: Iterable[Columns | None]) -> Columns | None:
    """Column types that hold all the rows, if the rows are alike and numeric."""
    common: Columns | None = None
    for row in rows:
        if not row or (common is not None and len(row) != len(common)):
            return None
        joined = [join(old, new) for old, new in zip(common or row, row, strict=True)]
        common = tuple(type_ for type_ in joined if isinstance(type_, Numeric))
        if len(common) != len(row):
            return None
    return common


@dataclass
class Hints:
    # Inputs taken with their value (an axis) or their length (a list), not just their type.
    pinned: set[Source] = field(default_factory=set)
    # Lists that must exist at run time, by the site that makes them or by their source.
    columns: dict[Hashable, Columns] = field(default_factory=dict)

    # Sites of ``a += b`` where ``a``, a number or an array, may have another name.
    shared_updates: set[Hashable] = field(default_factory=set)

    def pin(self, sources: Iterable[Source]) -> None:
        """Restart with these inputs pinned, unless they were already."""
        if new := set(sources) - self.pinned:
            self.pinned |= new
            raise Restart

    def hold_rows(self, sites: Iterable[Hashable], rows: Iterable[Columns | None]) -> None:
        """Restart with run-time lists at ``sites`` that hold ``rows``, if that is new and works."""
        sites = list(sites)
        known = [self.columns[site] for site in sites if site in self.columns]
        columns = common_columns([*known, *rows])
        if columns is not None and any(self.columns.get(site) != columns for site in sites):
            self.columns.update(dict.fromkeys(sites, columns))
            raise Restart
