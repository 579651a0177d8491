"""Give memory the cheapest shadow that will do."""

from __future__ import annotations

import numpy as np

from adcompiler.objects.memory import Array, Shadow, owner_of


class OwnShadow(Shadow):
    """For a contiguous array that owns its memory, as most results do. It needs no addresses,
    which are slow to get, until a view of that array is used."""

    def __init__(self, array: Array) -> None:
        self._owner, self._start = id(array), 0
        self.buffer = np.zeros(array.shape, array.dtype)

    def view(self, array: Array) -> Array:
        if id(array) == self._owner and array.shape == self.buffer.shape:
            whole: Array = self.buffer
            return whole
        self._start = self._start or np.asarray(owner_of(array, ())).__array_interface__["data"][0]
        view: Array = super().view(array)
        return view


def shadow_for(owner: object, array: Array) -> Shadow:
    if owner is array and type(array) is np.ndarray and array.flags.c_contiguous:
        return OwnShadow(array)
    return Shadow(owner, array)
