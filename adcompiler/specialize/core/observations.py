"""Type feedback: what runs have shown about the guesses in one function's typed code.

A guard that fails raises ``GuardError`` with the number of its site, and the value that it met.
That value is noted here. The specialization is then stale, and the next one allows for the value.
"""

from __future__ import annotations

from collections.abc import Hashable
from types import CodeType
from typing import Any

from adcompiler.frontend.functions import CodeTable

MAX_LESSONS = 24  # After so many wrong guesses, a function's code is left as it is.


class Observations:
    def __init__(self) -> None:
        self.values: dict[Hashable, list[Any]] = {}  # By site: those that broke a guess.
        self.lessons = 0

    def learn(self, site: Hashable, value: Any) -> bool:
        """Whether to compile again."""
        if self.lessons == MAX_LESSONS:
            return False
        self.values.setdefault(site, []).append(value)
        self.lessons += 1
        return True


class Feedback:
    """How the guards of one specialization report. Each knows its site by its place in a list."""

    def __init__(self, observations: Observations, sites: list[Hashable]) -> None:
        self._observations, self._sites = observations, sites
        self.has_learned = False

    def report(self, number: int, value: Any) -> None:
        self.has_learned = self.has_learned or self._observations.learn(self._sites[number], value)


_observations: CodeTable[Observations] = CodeTable()


def observations_of(code: CodeType) -> Observations:
    if (found := _observations.get(code)) is None:
        found = _observations[code] = Observations()
    return found
