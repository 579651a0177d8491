"""The source of a Numba function has Numba's meaning on the dynamic route too."""

from __future__ import annotations

from typing import Any

from adcompiler.dynamic.calls import Args, Keywords
from adcompiler.dynamic.core.ledger import Ledger
from adcompiler.dynamic.core.refusals import definition_of, refuse
from adcompiler.dynamic.python.foreign import LedgerTracker
from adcompiler.errors import Origin
from adcompiler.specialize.core.resolution import handles
from adcompiler.specialize.python import jitted
from adcompiler_rules import numba_arithmetic


@handles(jitted.perform, numba_arithmetic.perform)
def _perform(ledger: Ledger, _: Any, args: Args, kwargs: Keywords) -> Any:
    error_model, is_operand, function, *rest = args
    chosen = jitted.chosen(error_model, is_operand, function, rest, kwargs)
    return LedgerTracker(ledger).follow(chosen, *rest, **kwargs)


@handles(numba_arithmetic.refuse_definition)
def _refuse_definition(ledger: Ledger, _: Any, args: Args, kwargs: Keywords) -> Any:
    function, cause, remedy = args
    refuse(cause, remedy, Origin(definition_of(function)))
