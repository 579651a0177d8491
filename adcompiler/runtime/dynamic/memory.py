"""Which memory an array names, and the shadow that mirrors that memory byte for byte."""

from __future__ import annotations

from collections.abc import Container
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

Array = np.ndarray[Any, Any]


class Variable:
    """The base of a differentiated array, which gives it an identity apart from the original's.

    A plain view would not do, because NumPy collapses chains of bases.
    """

    def __init__(self, base: Array, level: object) -> None:
        self.base, self.level = base, level
        self.__array_interface__ = base.__array_interface__


def owner_of(array: object, levels: Container[object]) -> object:
    """What holds the array's memory. A variable of one of these ``levels`` holds its own."""
    while not (type(array) is Variable and array.level in levels):
        base = array.obj if type(array) is memoryview else getattr(array, "base", None)
        if base is None:
            break
        array = base
    return array


def overlaps_itself(array: Array) -> bool:
    """Whether two indices may name one element, as in a broadcast or a sliding window."""
    if array.flags.forc or array.size == 0:
        return False
    span = array.itemsize
    for stride, extent in sorted(zip(map(abs, array.strides), array.shape, strict=True)):
        if extent > 1 and stride < span:
            return True
        span += stride * (extent - 1)
    return False


class Shadow:
    """The derivatives of one owner's memory. A view of the memory is the same view of these."""

    def __init__(self, owner: object, array: Array) -> None:
        self._owner = id(owner)
        self._start, stop = byte_bounds(_whole(owner, array))
        self.buffer = np.zeros(-((self._start - stop) // array.itemsize), array.dtype)

    def view(self, array: Array) -> Array:
        if array.size == 0:
            return np.zeros(array.shape, array.dtype)
        if id(array) == self._owner and array.flags.c_contiguous:  # Addresses are slow to get.
            return np.ndarray(array.shape, array.dtype, self.buffer)
        offset = array.__array_interface__["data"][0] - self._start
        return np.ndarray(array.shape, array.dtype, self.buffer, offset, array.strides)


def _whole(owner: Any, array: Array) -> Array:
    """An array that spans all the memory of ``owner``, of which ``array`` names some."""
    if isinstance(owner, Variable):
        return owner.base
    if isinstance(owner, np.ndarray):
        return owner
    try:
        return np.frombuffer(owner, np.uint8)
    except (TypeError, ValueError, BufferError):
        while isinstance(array.base, np.ndarray):
            array = array.base
        return array


def flattened(view: Array) -> tuple[Array, Array]:
    """The memory that ``view`` spans as a vector, and the position there of each element."""
    steps = [stride // view.itemsize for stride in view.strides]
    positions = np.tensordot(steps, np.indices(view.shape), 1)
    positions -= positions.min()
    lowest = view[tuple(slice(-1, None) if step < 0 else slice(1) for step in steps)]
    length = int(positions.max()) + 1
    return np.lib.stride_tricks.as_strided(lowest, (length,), (view.itemsize,)), positions
