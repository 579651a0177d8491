"""Inline caches for work on numbers: each keeps the code that ``row_code.py`` wrote for a formula.

A cache is a chain of such code, each link for one set of classes. A link checks its own guards, and
passes the leaves on if one fails. Its code covers every leaf that has been active so far, so a
formula is compiled again only when one more becomes so.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np

from adcompiler.compiling import compiling
from adcompiler.dynamic.codegen.formulas import Formula
from adcompiler.dynamic.core.failures import as_untypable
from adcompiler.dynamic.core.ledger import Ledger, current
from adcompiler.dynamic.modes.row_code import INEXACT, RowCode, Run, compile_row
from adcompiler.errors import UntypableError
from adcompiler.specialize.core.overrides import revision
from adcompiler.specialize.core.resolution import DECLINED

NUMBERS = INEXACT | {int, bool, np.int64, np.int32, np.bool_}
_MOST_SHARED = 4096
_LONGEST_CHAIN = 3  # Older code is looked up, and then moves to the front.


class RowCache:
    """``run`` takes the leaves. If it has no code for them it gives DECLINED, until ``learn``.

    ``general`` evaluates the formula with no row, for the values that its code does not cover.
    """

    def __init__(self, formula: Formula, general: Run) -> None:
        self.formula, self.general = formula, general
        self.run: Run = self._miss
        self._revision = revision[0]
        # By the mode and the classes: the leaves that may be active, and the code if there is any.
        self._known: dict[tuple[Any, ...], tuple[list[bool], RowCode | None]] = {}

    def _install(self, run: Run) -> None:
        self.run = run

    def _decline(self, leaves: tuple[Any, ...]) -> Any:
        return DECLINED

    def sources(self, reverse: bool) -> list[str]:
        """The text of the code so far, in one mode."""
        return [code.source for key, (_, code) in self._known.items() if code and key[0] == reverse]

    def _miss(self, *leaves: Any) -> Any:
        ledger = current() if self._known else None
        if ledger is not None and ledger.writes_rows and self._revision == revision[0]:
            varied, code = self._known.get(key := (ledger.reverse, *map(type, leaves)), _NO_CODE)
            if code is not None and varied == _widened(varied, ledger, leaves):
                return self._put_first(key, varied, code)(*leaves)
        return self._decline(leaves)

    def _put_first(self, key: tuple[Any, ...], varied: list[bool], code: RowCode | None) -> Run:
        # Other threads may be reading the table, so it is replaced whole.
        known = {k: x for k, x in self._known.items() if k != key}
        self._known = known = known | {key: (varied, code)}
        codes = [code for _, code in known.values() if code][-_LONGEST_CHAIN:]
        run: Run = self._miss
        for link in codes:
            run = link.bind(run, self.general)
        self._install(run)
        return run

    def learn(self, ledger: Ledger, leaves: tuple[Any, ...]) -> None:
        """Compile the formula, which has just been evaluated on these leaves with no error."""
        if self._revision != revision[0]:
            self._known, self._revision = {}, revision[0]
        key = ledger.reverse, *map(type, leaves)
        before, _ = self._known.get(key, _NO_CODE)
        varied = _widened(before or [False] * len(leaves), ledger, leaves)
        if key in self._known and varied == before:
            return
        shared = _shared(self.formula, key, tuple(varied), self._revision)
        if not shared:
            shared.append(_compiled(self.formula, leaves, varied, ledger.reverse))
        self._put_first(key, varied, shared[0])


_NO_CODE: tuple[list[bool], None] = [], None


def _widened(varied: list[bool], ledger: Ledger, leaves: Sequence[Any]) -> list[bool]:
    return [was or id(leaf) in ledger.slots for was, leaf in zip(varied, leaves, strict=True)]


@lru_cache(maxsize=_MOST_SHARED)
def _shared(*key: Hashable) -> list[RowCode | None]:
    """A place for the code, which all equal formulas share."""
    return []


def _compiled(
    formula: Formula, leaves: Sequence[Any], varied: list[bool], reverse: bool
) -> RowCode | None:
    try:
        with compiling("a formula"), as_untypable():
            return compile_row(formula, leaves, varied, reverse)
    except UntypableError:
        return None


# By the function and the number of arguments.
of_calls: dict[Any, dict[int, RowCache]] = {}


def takes(ledger: Ledger, leaves: tuple[Any, ...]) -> bool:
    """Whether a formula of these leaves may become a row."""
    return ledger.writes_rows and bool(leaves) and NUMBERS.issuperset(map(type, leaves))


def learn_call(
    ledger: Ledger, function: Any, args: tuple[Any, ...], general: Callable[..., Any]
) -> None:
    """Note a call that has just succeeded. ``general(function, *args)`` makes it with no row."""
    if len(args) not in (caches := of_calls.setdefault(function, {})):
        formula = Formula(function, tuple(range(len(args))))
        caches[len(args)] = RowCache(formula, partial(general, function))
    caches[len(args)].learn(ledger, args)
