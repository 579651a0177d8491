"""``array.flat`` on the device, where CuPy's own runs kernels that have no rule."""

from collections.abc import Iterator
from typing import Any

import numpy as np


class Flat:
    def __init__(self, base: Any) -> None:
        self.base = base

    def __len__(self) -> int:
        return int(self.base.size)

    def __iter__(self) -> Iterator[Any]:
        for place in range(len(self)):
            yield self[place]

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, (int, np.integer)):
            return self.base[_position(self.base.shape, range(len(self))[key])]
        return self.base.ravel()[key].copy()

    def __setitem__(self, key: Any, value: Any) -> None:
        if isinstance(key, (int, np.integer)):
            self.base[_position(self.base.shape, range(len(self))[key])] = value
        else:
            values = self.base.flatten()
            values[key] = np.resize(value, values[key].shape)
            self.base[...] = values.reshape(self.base.shape)

    def copy(self) -> Any:
        return self.base.flatten()


def _position(shape: tuple[int, ...], place: int) -> tuple[int, ...]:
    return (*_position(shape[:-1], place // shape[-1]), place % shape[-1]) if shape else ()
