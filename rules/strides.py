"""What NumPy makes of a store between vectors that share memory."""

from typing import Any

import numpy as np


def store_order(target: Any, source: Any) -> Any:
    """The indices for which ``target[...] = source[..., indices]`` is ``target[...] = source``.

    NumPy may overwrite an element before it reads it. Which ones depends on its version, so the
    same store is made on numbered elements that are laid out alike.
    """
    numbers = np.arange(source.shape[-1])
    is_numpy = isinstance(target, np.ndarray) and isinstance(source, np.ndarray)
    if not (is_numpy and np.may_share_memory(target, source)):
        return numbers
    bounds = [np.lib.array_utils.byte_bounds(target), np.lib.array_utils.byte_bounds(source)]
    low, high = min(bounds[0][0], bounds[1][0]), max(bounds[0][1], bounds[1][1])
    starts = [target.ctypes.data - low, source.ctypes.data - low]
    unit = int(np.gcd.reduce([*starts, *target.strides, *source.strides])) or 1
    memory = np.empty((high - low) // unit + 1, np.int64)
    twins = [
        np.ndarray(x.shape, np.int64, memory, start // unit * 8, [k // unit * 8 for k in x.strides])
        for x, start in zip((target, source), starts, strict=True)
    ]
    twins[1][...] = numbers
    twins[0][...] = twins[1]
    return twins[0].copy()
