"""What ``explain`` returns."""

from __future__ import annotations

import html
import linecache
from collections.abc import Iterator
from dataclasses import dataclass

from adcompiler.diagnostics.tables import html_table, text_table


@dataclass(frozen=True)
class SourceLine:
    file: str
    line: int

    @property
    def location(self) -> str:
        return f"{self.file}:{self.line}"

    @property
    def code(self) -> str:
        return linecache.getline(self.file, self.line).strip()


@dataclass(frozen=True)
class Entry(SourceLine):
    """One line of the user's code, and what holds it back."""

    reason: str

    def __str__(self) -> str:
        return f"{self.location}: {self.reason}"


@dataclass(frozen=True, repr=False)
class Report:
    """The lines that would be refused, are resolved at run time, and stay out of native code.

    ``stored`` are those that ask for a checkpoint, and are stored like any other code.
    ``unchecked`` are those of which only a call can tell whether they are refused.
    """

    function: str
    target: str
    refused: list[Entry]
    dynamic: list[Entry]
    interpreted: list[Entry]
    stored: list[Entry]
    unchecked: list[Entry]

    def rows(self) -> Iterator[tuple[str, Entry]]:
        """Each entry with the name of its list, the gravest first."""
        for status in "refused", "unchecked", "dynamic", "interpreted", "stored":
            yield from ((status, entry) for entry in getattr(self, status))

    @property
    def summary(self) -> str:
        counts = f"{len(self.refused)} refused, {len(self.dynamic)} dynamic"
        if self.target == "numba" or self.interpreted:
            counts += f", {len(self.interpreted)} interpreted"
        if self.stored:
            counts += f", {len(self.stored)} stored"
        if self.unchecked:
            counts += f", {len(self.unchecked)} unchecked"
        return f"{self.function} on {self.target}: {counts}"

    def __str__(self) -> str:
        rows = [(status, entry.location, entry.reason) for status, entry in self.rows()]
        return f"{self.summary}\n\n{text_table([('Status', 'Line', 'Reason'), *rows])}".rstrip()

    __repr__ = __str__

    def _repr_html_(self) -> str:
        rows = [(status, x.location, x.code, x.reason) for status, x in self.rows()]
        table = html_table([("Status", "Line", "Code", "Reason"), *rows])
        return f"<p>{html.escape(self.summary)}</p>{table}"
