"""What ``explain`` returns."""

from __future__ import annotations

import linecache
from collections.abc import Iterator
from dataclasses import dataclass


@dataclass(frozen=True)
class Entry:
    """One line of the user's code, and what holds it back."""

    file: str
    line: int
    reason: str

    @property
    def location(self) -> str:
        return f"{self.file}:{self.line}"

    @property
    def code(self) -> str:
        return linecache.getline(self.file, self.line).strip()

    def __str__(self) -> str:
        return f"{self.location}: {self.reason}"


@dataclass(frozen=True, repr=False)
class Report:
    """The lines that would be refused, are resolved at run time, and stay out of native code."""

    function: str
    target: str
    refused: list[Entry]
    dynamic: list[Entry]
    interpreted: list[Entry]

    def rows(self) -> Iterator[tuple[str, Entry]]:
        """Each entry with the name of its list, the gravest first."""
        for status in "refused", "dynamic", "interpreted":
            yield from ((status, entry) for entry in getattr(self, status))

    @property
    def summary(self) -> str:
        counts = f"{len(self.refused)} refused, {len(self.dynamic)} dynamic"
        if self.target == "numba":
            counts += f", {len(self.interpreted)} interpreted"
        return f"{self.function} on {self.target}: {counts}"

    def __str__(self) -> str:
        rows = [(status, entry.location, entry.reason) for status, entry in self.rows()]
        if not rows:
            return self.summary
        rows.insert(0, ("Status", "Line", "Reason"))
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        table = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        table.insert(1, "  ".join("-" * width for width in widths))
        return "\n".join([self.summary, "", *table])

    __repr__ = __str__
