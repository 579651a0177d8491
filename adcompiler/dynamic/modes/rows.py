"""Inline caches for work on numbers: each keeps the code that ``row_code.py`` wrote for a formula.

The code that ran last is tried first, and checks its own guards. If one fails, the cache looks for
code by the classes of the leaves. Code covers every leaf that has been active so far, so a formula
is compiled again only when one more becomes so.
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


class RowCache:
    """``run`` takes the leaves. If it has no code for them it gives DECLINED, until ``learn``.

    ``general`` evaluates the formula with no row, for the values that its code does not cover.
    """

    def __init__(self, formula: Formula, general: Run) -> None:
        self.formula, self.general = formula, general
        self.run: Run = self._miss
        self._revision = revision[0]
        # By the mode and the classes: the leaves that may be active, and the code if there is any.
        self._known: dict[Hashable, tuple[list[bool], Run | None]] = {}
        self.sources: dict[tuple[Any, ...], str] = {}

    def _install(self, run: Run) -> None:
        self.run = run

    def _decline(self, leaves: tuple[Any, ...]) -> Any:
        return DECLINED

    def _miss(self, *leaves: Any) -> Any:
        ledger = current()
        if ledger is not None and ledger.writes_rows and self._revision == revision[0]:
            varied, run = self._known.get((ledger.reverse, *map(type, leaves)), _NO_CODE)
            if run is not None and varied == _widened(varied, ledger, leaves):
                self._install(run)
                return run(*leaves)
        return self._decline(leaves)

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
        if (code := shared[0]) is not None:
            self.sources[key] = code.source
        self._known[key] = varied, code and code.bind(self._miss, self.general)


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
of_calls: dict[tuple[Any, int], RowCache] = {}


def takes(ledger: Ledger, leaves: tuple[Any, ...]) -> bool:
    """Whether a formula of these leaves may become a row."""
    return ledger.writes_rows and bool(leaves) and NUMBERS.issuperset(map(type, leaves))


def learn_call(
    ledger: Ledger, function: Any, args: tuple[Any, ...], general: Callable[..., Any]
) -> None:
    """Note a call that has just succeeded. ``general(function, *args)`` makes it with no row."""
    if (cache := of_calls.get(key := (function, len(args)))) is None:
        formula = Formula(function, tuple(range(len(args))))
        cache = of_calls[key] = RowCache(formula, partial(general, function))
    cache.learn(ledger, args)
