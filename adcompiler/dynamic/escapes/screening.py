"""Find typed code in which a derivative could vanish with no error, to run it dynamically.

There the values are at hand, and ``rounding.py``, ``cache_hits.py`` and ``audience.py`` can tell.
"""

from __future__ import annotations

import logging
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress
from typing import Any

from adcompiler.analysis.aliases import Aliases
from adcompiler.analysis.influence import Influence
from adcompiler.dynamic.escapes import audience, rounding
from adcompiler.dynamic.escapes.cache_hits import EQUALITIES, GREATER, INEQUALITIES, LESS
from adcompiler.errors import Position, UntypableError
from adcompiler.frontend import memoization
from adcompiler.ir import ops
from adcompiler.ir.nodes import Const, Function, Op, variables
from adcompiler.ir.types import Opaque, has_kind
from adcompiler.objects.libraries import is_own_file

_COMPARISONS = EQUALITIES | INEQUALITIES


class Screen:
    def __init__(self, function: Function) -> None:
        self._function = function
        self.rounds = rounding.rounds(function)
        self._tests = [op for op in function.body.walk() if _may_test_key(op) and _test(op, ())]
        outputs = [op for op in function.body.walk() if isinstance(op, ops.Call) and op.effect]
        # The logger of each call that prints or logs, or None.
        self.loggers = {op: _logger_of(op) for op in outputs}
        self._varied: dict[tuple[bool, ...], list[Op]] = {}
        self.has_suspects = self.rounds or bool(self._tests or self.loggers)

    def check(
        self, leaves: Sequence[Any], active: tuple[bool, ...], callers: Iterable[Position] = ()
    ) -> None:
        """Raise UntypableError for a suspect. Sizes are estimated for the first call alone."""
        for op, logger in self.loggers.items():
            if audience.recorders(logger):
                raise UntypableError("a handler of this logger stores what it is given", op.origin)
        if active not in self._varied:
            if self.rounds:
                rounding.require_lossy(self._function, leaves, active)
            self._varied[active] = [*self._tests_of(active)] if self._tests else []
        callers = list(callers) if self._varied[active] else []
        for found in self._varied[active]:
            if (test := _test(found, callers)) and test.role is memoization.Role.TESTS_KEY:
                raise UntypableError("this test may reuse a result kept from earlier", found.origin)

    def _tests_of(self, active: Sequence[bool]) -> Iterator[Op]:
        """Those that an active input has a bearing on, even if through rounding or text."""
        function = self._function
        varied = Influence(function, Aliases(function), compress(function.body.params, active))
        return (op for op in self._tests if any(x in varied for x in op.args))


def _logger_of(op: ops.Call) -> logging.Logger | None:
    return next((x for x in op.positional[:1] if isinstance(x, logging.Logger)), None)


def _may_test_key(op: Op) -> bool:
    if not isinstance(op, (ops.Map, ops.Call)) or op.origin is None:
        return False
    if not any(has_kind(x.type, "fc") or x.type == Opaque(str) for x in variables(op.args)):
        return False
    if op.function in LESS or op.function in GREATER:
        limits = [x.value for x in op.args if isinstance(x, Const)]
        return all(not isinstance(x, str) and 0 <= x <= memoization.SMALL for x in limits)
    return op.function in _COMPARISONS


def _test(op: Op, callers: Iterable[Position]) -> memoization.Test | None:
    assert isinstance(op, (ops.Map, ops.Call))
    chain = [*(op.origin or ()), *callers]
    test = memoization.find_test(at for at in chain if not is_own_file(at.file))
    return test if test and (test.distance is None) == (op.function in _COMPARISONS) else None
