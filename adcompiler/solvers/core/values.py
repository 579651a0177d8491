"""Give a number that a solver computed a derivative, or a refusal in place of one."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from adcompiler.dynamic.calls import call
from adcompiler.dynamic.core.ledger import Ledger
from adcompiler.objects.memory import Array


def pinned(value: Any, source: Any) -> Any:
    """A new copy of ``value``, with the derivatives of ``source``, which has as many elements."""
    box = np.array(value)
    if np.shape(source) != box.shape:
        source = call(np.reshape, source, box.shape)
    call(operator.setitem, box, ..., source)
    np.copyto(box, value)  # Behind the ledger's back, so the derivatives stay.
    if isinstance(value, np.ndarray):
        return box
    number = call(operator.getitem, box, ())
    return number if type(number) is type(value) else call(type(value), number)


def with_tangents(array: Array, ledgers: Sequence[Ledger]) -> list[Array]:
    """The array and all its shadows in nested forward mode. The innermost ledger is first."""
    parts = [array]
    for ledger in ledgers:
        parts += [ledger.shadow_of(part) for part in parts]
    return parts
