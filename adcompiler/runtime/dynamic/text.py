"""A differentiated number that has become text must not come back as a constant."""

from __future__ import annotations

import io
import numbers
import os
from typing import Any

import numpy as np

from adcompiler.runtime.dynamic.ledger import Ledger
from adcompiler.runtime.dynamic.refusals import refuse
from adcompiler.runtime.structures import float_leaves
from adcompiler_rules.plain import movers

_TEXTS = str, bytes, os.PathLike, io.IOBase


def call_plainly(
    ledger: Ledger, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    """Run code that can reach no active value, unless text could bring one back."""
    if not ledger.run_state.made_text:
        return function(*args, **kwargs)
    if _is_among(args[0] if function is type.__call__ else function, movers.STARTS_PROCESS):
        _refuse("a process is started")
    result = function(*args, **kwargs)
    first = next(iter((*args, *kwargs.values())), None)
    if _holds_text(first) and _holds_floats(result):
        if not _is_among(function, movers.TAKES_NOTATION):
            _refuse("a float is read from text")
    return result


def _refuse(event: str) -> None:
    remedy = "print or log the number directly, and pass numbers on as numbers"
    refuse(f"{event} after a differentiated number was turned into text", remedy)


def _is_among(function: object, known: set[Any]) -> bool:
    return any(function is other for other in known)


def _holds_text(value: object) -> bool:
    if isinstance(value, (list, tuple)):
        return any(map(_holds_text, value))
    return isinstance(value, _TEXTS) or (isinstance(value, np.ndarray) and value.dtype.kind in "SU")


def _holds_floats(value: object) -> bool:
    """Decimals, fractions and data frames count too."""
    is_fractional = isinstance(value, numbers.Number) and not isinstance(value, numbers.Integral)
    is_table = hasattr(type(value), "__array__") and not isinstance(value, (np.ndarray, np.generic))
    return is_fractional or is_table or bool(float_leaves(value))
