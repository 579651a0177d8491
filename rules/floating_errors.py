"""Whether a program can tell that NumPy has met a floating-point error, such as an overflow.

By default it cannot: NumPy prints a warning and goes on. Code that is quicker without the warnings,
as kernels and forward mode are, asks here before it leaves them out.
"""

import re
import warnings
from typing import Any

import numpy as np


def floating_errors() -> str:
    """``"handled"`` by ``np.seterr``, ``"heard"`` by a filter of warnings, or ``"unheard"``."""
    handling = np.geterr()
    if not {"ignore", "warn"}.issuperset(handling.values()):
        return "handled"
    filters: Any = warnings.filters
    for action, message, category, module, line in filters:
        if action == "ignore" and (message or module or line):
            continue
        if issubclass(RuntimeWarning, category) and (not message or is_about_floats(message)):
            if action == "ignore" or "warn" not in handling.values():
                break
            return "handled" if handling["under"] == "warn" else "heard"
    return "unheard"


def is_about_floats(message: re.Pattern[str]) -> bool:
    """Whether the filter could match a warning such as ``overflow encountered in exp``."""
    words = re.search("flow|invalid|divide|zero|encountered", message.pattern, re.IGNORECASE)
    return bool(words or message.match("invalid value encountered in log"))


def are_heard() -> bool:
    return floating_errors() != "unheard"


def listen() -> None:
    """For a block that records warnings. This filter only spells out what Python would do."""
    warnings.filterwarnings(warnings.defaultaction, category=RuntimeWarning, append=True)  # type: ignore[attr-defined]
