"""Run the polyfill of a function as dynamic code, where the function itself would lose track."""

from __future__ import annotations

import inspect
from types import GeneratorType
from typing import Any

from adcompiler.dynamic.calls import Args, Keywords, call_dynamically
from adcompiler.dynamic.codegen.versions import call_sites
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
    is_lazy = definition.__code__.co_flags & inspect.CO_GENERATOR or any(map(_is_dynamic, args))
    if is_lazy or reaches_active(ledger, [*args, *kwargs.values()], GLANCE):
        return call_dynamically(ledger, definition, args, kwargs)
    return call_plainly(ledger, function, args, kwargs) if when is None else DECLINED


def _is_dynamic(value: Any) -> bool:
    """Whether it is a generator whose code runs through the ledger, whoever asks for its items."""
    return type(value) is GeneratorType and call_sites(value.gi_code) is not None
