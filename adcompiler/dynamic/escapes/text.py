"""A differentiated number that has become text must not come back as a constant.

``float(f"{x}")`` has the value of ``x``, but no derivative. Strings are not tracked one by one.
The run only notes that some active number has been formatted. From then on, an uncompiled call is
refused if it is given text with digits, a stream or a file, and gives back a float.
"""

from __future__ import annotations

import gc
import io
import numbers
import os
import re
from collections.abc import Iterable
from itertools import islice
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from adcompiler.dynamic.core.ledger import Ledger
from adcompiler.dynamic.core.refusals import refuse
from adcompiler.dynamic.escapes.aliases import run_uncompiled
from adcompiler.objects.libraries import STANDARD, is_among, package_of
from adcompiler.objects.parts import traverse
from adcompiler.objects.structures import float_leaves
from adcompiler_rules import movers

_SOURCES = os.PathLike, io.IOBase
_NUMBER = re.compile(r"\b\d")  # Not the digits in a name like "float32".
_MOST_PARTS = 2000


def call_plainly(
    ledger: Ledger, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    """Run code that can reach no active value, unless text could bring one back."""
    state = ledger.run_state
    if state.shown_in and not state.made_text:  # A file that was logged to is opened again.
        paths = [x for x in (*args, *kwargs.values()) if isinstance(x, (str, os.PathLike))]
        state.made_text = any(
            os.path.isfile(x) and os.path.realpath(x) in state.shown_in for x in paths
        )
    if not state.made_text:
        return state.exposure.returned(run_uncompiled(function, args, kwargs))
    if is_among(args[0] if function is type.__call__ else function, movers.STARTS_PROCESS):
        _refuse("a process is started")
    values = [*args, *kwargs.values()]
    if is_among(function, movers.TAKES_NOTATION) or not _may_read_text(values):
        return run_uncompiled(function, args, kwargs)
    if function is exec or function is eval:
        _refuse("text is run as code")
    writes = is_among(function, movers.CONVERTS_INTO_ARRAY) and _holds_floats(args[0])
    result = function(*args, **kwargs)
    if writes or _holds_floats(result):
        _refuse("a float is read from text")
    return result


def _refuse(event: str) -> None:
    remedy = "print or log the number directly, and pass numbers on as numbers"
    refuse(f"{event} after a differentiated number was turned into text", remedy)


def _may_read_text(values: list[Any]) -> bool:
    """Whether the first names a file, or any holds a stream or the digits of a number."""
    if values and isinstance(values[0], str) and os.path.exists(values[0]):
        return True
    for part in islice(traverse(values, _held, skipped=()), _MOST_PARTS):
        if isinstance(part, (str, bytes, bytearray)):
            if _NUMBER.search(part if isinstance(part, str) else part.decode("latin-1")):
                return True
        elif isinstance(part, _SOURCES) or (type(part) is np.ndarray and part.dtype.kind in "SUT"):
            return True
    return False


def _held(value: Any) -> Iterable[Any]:
    """What containers and the standard library's objects hold, parsers and readers among them."""
    if type(value) is np.ndarray and value.dtype == object:
        return list(value.ravel()[:_MOST_PARTS])
    if (
        isinstance(value, (type, ModuleType, FunctionType))
        or package_of(type(value)) not in STANDARD
    ):
        return ()
    return list(value.values()) if type(value) is dict else gc.get_referents(value)


def _holds_floats(value: object) -> bool:
    """Decimals, fractions and data frames count too."""
    is_fractional = isinstance(value, numbers.Number) and not isinstance(value, numbers.Integral)
    is_table = hasattr(type(value), "__array__") and not isinstance(value, (np.ndarray, np.generic))
    return is_fractional or is_table or bool(float_leaves(value))
