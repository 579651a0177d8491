"""What ``explain`` returns."""

from __future__ import annotations

import html
import linecache
from collections.abc import Iterator
from dataclasses import dataclass

from adcompiler.runtime.display import highlighted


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
    """The lines that would be refused, are resolved at run time, and stay out of native code.

    ``stored`` are those that ask for a checkpoint, and are stored like any other code.
    """

    function: str
    target: str
    refused: list[Entry]
    dynamic: list[Entry]
    interpreted: list[Entry]
    stored: list[Entry]

    def rows(self) -> Iterator[tuple[str, Entry]]:
        """Each entry with the name of its list, the gravest first."""
        for status in "refused", "dynamic", "interpreted", "stored":
            yield from ((status, entry) for entry in getattr(self, status))

    @property
    def summary(self) -> str:
        counts = f"{len(self.refused)} refused, {len(self.dynamic)} dynamic"
        if self.target == "numba" or self.interpreted:
            counts += f", {len(self.interpreted)} interpreted"
        if self.stored:
            counts += f", {len(self.stored)} stored"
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

    def _repr_html_(self) -> str:
        rows = [
            f"<tr><td><b>{status}</b></td><td>{html.escape(entry.location)}</td>"
            f"<td><code>{highlighted(entry.code, as_html=True)}</code></td>"
            f"<td>{html.escape(entry.reason)}</td></tr>"
            for status, entry in self.rows()
        ]
        heading = "<tr><th>Status</th><th>Line</th><th>Code</th><th>Reason</th></tr>"
        table = f"<table>{heading}{''.join(rows)}</table>" if rows else ""
        return f"<p>{html.escape(self.summary)}</p>{table}"
