"""The check of a tangent or cotangent, which is copied into compiled modules too."""

from typing import Any

import numpy as np


def require_like(given: Any, shape: tuple[int, ...], dtype: Any, name: str) -> None:
    """Raise unless the array ``given`` can be the derivative of a value of this shape and dtype."""
    if not np.can_cast(given.dtype, dtype, "same_kind"):
        raise TypeError(f"{name} must hold numbers that fit in {dtype}, not {given.dtype}")
    if given.shape != shape:
        raise ValueError(f"{name} has shape {given.shape}, but its value has shape {shape}")
