"""Run the polyfill of a function as dynamic code, where the function itself would lose track."""

from __future__ import annotations

import inspect
from types import GeneratorType
from typing import Any

from adcompiler.dynamic.calls import Args, Keywords, call_dynamically
from adcompiler.dynamic.core.ledger import Ledger
from adcompiler.dynamic.core.reach import GLANCE, reaches_active
from adcompiler.dynamic.escapes.text import call_plainly
from adcompiler.specialize.core.resolution import DECLINED, Step, handles
from adcompiler_rules.polyfills import CONDITIONS, POLYFILLS, Use

_DYNAMIC_POLYFILLS = POLYFILLS[Use.DYNAMIC]


@handles(*_DYNAMIC_POLYFILLS, step=Step.DYNAMIC_POLYFILL)
def _polyfill(ledger: Ledger, function: Any, args: Args, kwargs: Keywords) -> Any:
    definition, when = _DYNAMIC_POLYFILLS[function], CONDITIONS.get(function)
    if when is not None and not when(*args, **kwargs):
        return DECLINED
    # What a generator will reach is not known yet.
    is_lazy = definition.__code__.co_flags & inspect.CO_GENERATOR
    if is_lazy or _may_reach_active(ledger, args, kwargs):
        return call_dynamically(ledger, definition, args, kwargs)
    return call_plainly(ledger, function, args, kwargs) if when is None else DECLINED


def _may_reach_active(ledger: Ledger, args: Args, kwargs: Keywords) -> bool:
    """A generator that has led to active values, as in ``sum(...)``, is likely to do so again."""
    if not args or type(args[0]) is not GeneratorType:
        return reaches_active(ledger, [*args, *kwargs.values()], GLANCE)
    if not (backoff := ledger.callees.backoff(args[0].gi_code)).is_due():
        return True
    if reached := reaches_active(ledger, [*args, *kwargs.values()], GLANCE):
        backoff.failed()
    else:
        backoff.succeeded()
    return reached
