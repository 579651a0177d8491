"""Read and write single elements of active arrays, which scalar code does all the time.

Neither computes anything: a derivative just moves between a slot and the same element of the
shadow. So a ledger that writes rows does it with no region.
"""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from adcompiler.dynamic.core.ledger import Ledger, Slot
from adcompiler.dynamic.jit import withheld
from adcompiler.dynamic.modes import arithmetic, steps
from adcompiler.objects.memory import Array
from adcompiler.specialize.core.resolution import DECLINED

_INDICES = frozenset({int, np.int64, np.int32})
_REALS = frozenset({int, float, np.float64, np.float32})


class _Load(Slot):
    __slots__ = ("key", "shadow")
    __init__ = object.__init__
    key: Any
    shadow: Array

    def pull(self, outer: Ledger | None) -> None:
        if (seed := self.derivative) is None:
            return
        if outer is None:
            self.shadow[self.key] += seed
        else:
            arithmetic.accumulate(outer, _cell(self.shadow, self.key), seed)


class _Store:
    __slots__ = ("key", "kind", "shadow", "source")

    def __init__(self, shadow: Array, key: Any, source: Slot | None, kind: type) -> None:
        self.shadow, self.key, self.source, self.kind = shadow, key, source, kind

    def pull(self, outer: Ledger | None) -> None:
        if outer is None:
            seed, self.shadow[self.key] = self.shadow[self.key], 0.0
        else:
            seed = arithmetic.compute(outer, operator.getitem, self.shadow, self.key)
            arithmetic.assign(outer, _cell(self.shadow, self.key), 0.0)
        if (source := self.source) is not None:
            steps.credit((source,), (arithmetic.cast(outer, seed, self.kind),), outer)


def _cell(shadow: Array, key: Any) -> Array:
    """One element, as a view of length one."""
    *leading, last = key if type(key) is tuple else (key,)
    cell: Array = shadow[(*leading, last, None)]
    return cell


def _shadow(ledger: Ledger, array: Array, key: Any) -> Array | None:
    """That of an active array of floats, if ``key`` names one element and no region is needed."""
    if type(key) is tuple:
        is_element = 0 < len(key) == array.ndim and _INDICES.issuperset(map(type, key))
    else:
        is_element = type(key) in _INDICES and array.ndim == 1
    if is_element and ledger.writes_rows and array.dtype.kind in "fc" and not withheld.shortfalls:
        return ledger.shadow_if_active(array)
    return None


def load(ledger: Ledger, array: Array, key: Any) -> Any:
    """``array[key]`` for a NumPy array, or DECLINED."""
    if (shadow := _shadow(ledger, array, key)) is None:
        return DECLINED
    slot = _Load()
    slot.value = number = array[key]
    if ledger.reverse:
        slot.derivative, slot.shadow, slot.key = None, shadow, key
        ledger.tape.append(slot)  # type: ignore[attr-defined]
    else:
        slot.derivative = shadow[key]
    ledger.slots[id(number)] = slot
    return number


def store(ledger: Ledger, array: Array, key: Any, number: Any) -> bool:
    """Whether it has done ``array[key] = number``, for a NumPy array."""
    kind = type(number)
    fits = kind in _REALS if array.dtype.kind == "f" else kind is array.dtype.type
    if not (fits and array.flags.writeable) or (shadow := _shadow(ledger, array, key)) is None:
        return False
    array[key] = number
    slot = ledger.slots.get(id(number))
    if ledger.reverse:
        ledger.tape.append(_Store(shadow, key, slot, kind))  # type: ignore[attr-defined]
    else:
        shadow[key] = 0.0 if slot is None or slot.derivative is None else slot.derivative
    return True
