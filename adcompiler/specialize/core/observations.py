"""Type feedback: what runs have shown about the guesses in one function's typed code.

A guard that fails raises ``GuardError`` with the number of its site, and the value that it met.
That value is noted here. The specialization is then stale, and the next one allows for the value.

Dynamic code also notes which way each ``if`` goes, so that typing can try again with a profile.
"""

from __future__ import annotations

import weakref
from collections.abc import Hashable
from types import CodeType
from typing import Any

from adcompiler.frontend.functions import CodeTable
from adcompiler.ir import surface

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


class Outcomes(dict[bool, bool]):
    """The keys are the ways that a test went. ``outcomes[truth]`` adds one, and is ``truth``."""

    def __missing__(self, truth: bool) -> bool:
        return self.setdefault(truth, truth)


_outcomes = weakref.WeakKeyDictionary[surface.Node, Outcomes]()


def outcomes_of(branch: surface.Node) -> Outcomes:
    return _outcomes.setdefault(branch, Outcomes())
