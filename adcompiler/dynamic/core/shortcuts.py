"""Repeat an operation on plain numbers with no search, since most dynamic code is made of those.

A shortcut stands for one derivative of a region that takes just the call's arguments, gives one
float and does nothing else. Only a ledger with no other outside it takes shortcuts.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from functools import cache
from typing import Any

import numpy as np

from adcompiler.specialize.core.guards import Match

# It takes the ledger and the call's arguments, and gives the result.
Shortcut = Callable[[Any, tuple[Any, ...]], Any]

NUMBERS = frozenset({int, float, complex, np.int64, np.float32, np.float64, np.complex128})


@cache
def shortcuts_for(ledger_class: str) -> dict[Hashable, tuple[Match, Shortcut]]:
    """Each with its guard, by the function and the class and activity of each argument."""
    return {}
