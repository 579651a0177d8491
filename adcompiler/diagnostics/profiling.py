"""``profile``: where the time of one call goes."""

from __future__ import annotations

import html
import textwrap
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from adcompiler.diagnostics.remedies import remedy_for
from adcompiler.diagnostics.report import SourceLine
from adcompiler.diagnostics.tables import html_table, text_table
from adcompiler.diagnostics.tracing import Account, How, Place, Tracer
from adcompiler.dynamic.core.refusals import definition_of

_SLOW = 0.2  # A line with this share of the slowest line's time gets a remedy, if there is one.
_SHOWN = 20
_CODE_WIDTH = 48
clock = time.perf_counter


@dataclass(frozen=True)
class TimedLine(SourceLine):
    """``how`` is the way in which the line ran for most of its ``seconds``."""

    seconds: float
    how: How
    remedy: str | None

    def __str__(self) -> str:
        return f"{self.location}: {self.seconds:.3g} s, {self.how}. {self.remedy or ''}".rstrip()


@dataclass(frozen=True, repr=False)
class Profile:
    """``overhead`` is the time spent on arguments and results. ``lines`` leave out compiling."""

    function: str
    target: str
    lines: list[TimedLine]
    overhead: float
    compiling: float
    result: Any

    @property
    def seconds(self) -> float:
        return self.overhead + sum(line.seconds for line in self.lines)

    @property
    def summary(self) -> str:
        times = f"{self.seconds:.3g} s, of which {self.overhead:.2g} s on arguments and results"
        return f"{self.function} on {self.target}: {times}"

    def _rows_and_notes(self) -> tuple[list[tuple[str, ...]], list[str]]:
        """Many lines have one remedy, so each is printed once, under a number."""
        shown, total = self.lines[:_SHOWN], self.seconds or 1.0
        remedies = list(dict.fromkeys(line.remedy for line in shown if line.remedy))
        rows: list[tuple[str, ...]] = [("Seconds", "Share", "Ran as", "Remedy", "Line", "Code")]
        for line in shown:
            number = f"({remedies.index(line.remedy) + 1})" if line.remedy else ""
            times = f"{line.seconds:.6f}", f"{line.seconds / total:5.0%}"
            code = textwrap.shorten(line.code, _CODE_WIDTH, placeholder=" ...")
            rows.append((*times, line.how, number, line.location, code))
        notes = [f"({number}) {remedy}" for number, remedy in enumerate(remedies, 1)]
        if len(self.lines) > _SHOWN:
            notes.insert(0, f"Faster lines that are not shown: {len(self.lines) - _SHOWN}.")
        if self.compiling > _SLOW * total:
            notes.append(
                f"Compiling took another {self.compiling:.2g} s. The first calls do more than "
                "later ones, so profile again."
            )
        return rows, notes

    def __str__(self) -> str:
        rows, notes = self._rows_and_notes()
        return "\n\n".join(filter(None, [self.summary, text_table(rows), "\n".join(notes)]))

    __repr__ = __str__

    def _repr_html_(self) -> str:
        rows, notes = self._rows_and_notes()
        summary, *rest = (f"<p>{html.escape(text)}</p>" for text in (self.summary, *notes))
        return "".join([summary, html_table(rows), *rest])


class Profiled:
    """Gives ``profile`` to a derivative that has ``primal`` and ``explain``."""

    primal: Callable[..., Any]

    def profile(self: Any, /, *args: Any, **kwargs: Any) -> Profile:
        """Call the derivative once, and report the time that each of your lines took.

        The report prints as a table. Its ``lines`` come slowest first, and each has a ``file``, a
        ``line``, its ``seconds`` in both sweeps, and a ``remedy``. That is None unless the line is
        slow for a reason that you can remove. ``how`` says how the line ran:

        - ``"native"``: in a kernel. A kernel is timed whole, and its time is divided among its
          lines by counting their operations.
        - ``"typed"``: as generated NumPy or CuPy code.
        - ``"dynamic"``: on the dynamic route. The time of the reverse sweep is divided among such
          lines in proportion to their own.
        - ``"plain"``: as you wrote it, since no derivative passes through it.

        A call into a library or an installed package counts for the line that makes it. The report
        also has the call's ``result``, its total ``seconds``, and the seconds spent ``compiling``,
        which the total leaves out.

        Lines are timed with ``sys.settrace``, which makes those with many small steps look a few
        times slower than they are. On a GPU, set ``CUDA_LAUNCH_BLOCKING=1``.
        """
        report = self.explain(*args, **kwargs)
        tracer = Tracer(definition_of(self.primal).file, clock)
        result = tracer.run(partial(self, *args, **kwargs))
        by_place: dict[Place, list[Account]] = defaultdict(list)
        for (place, _), account in tracer.accounts.items():
            if account.steps:
                by_place[place].append(account)
        seconds = {place: sum(x.seconds for x in found) for place, found in by_place.items()}
        lines, slow = [], _SLOW * max(seconds.values(), default=0.0)
        for place in sorted(seconds, key=seconds.__getitem__, reverse=True):
            main = max(by_place[place], key=lambda x: x.seconds)
            remedy = remedy_for(main, tracer.accounts, report) if seconds[place] >= slow else None
            lines.append(TimedLine(*place, seconds[place], main.how, remedy))
        times = tracer.overhead.seconds, tracer.compiling.seconds
        return Profile(report.function, report.target, lines, *times, result)
