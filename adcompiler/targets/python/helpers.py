"""Functions that are copied into the generated modules that call them.

Like the primitives, each may refer only to ``np`` and the built-ins.
"""

from collections.abc import Callable
from typing import Any

import numpy as np


def divide(a: Any, b: Any) -> Any:
    """a / b, which is infinite or NaN where Python would raise."""
    return a / b if b else np.divide(a, b).item()


def power(a: Any, b: Any) -> Any:
    """a ** b, which is infinite or NaN where Python would raise or leave the reals."""
    try:
        result = a**b
    except ArithmeticError:
        return np.power(a * 1.0, b).item()
    return np.nan if type(result) is complex and type(a + b) is not complex else result


def or_nan(function: Callable[..., Any], *args: Any) -> Any:
    """function(*args), or NaN outside its domain."""
    try:
        return function(*args)
    except (ArithmeticError, ValueError):
        return np.nan


def spread(value: Any, shape: tuple[int, ...]) -> Any:
    """A quick np.broadcast_to for a NumPy scalar."""
    return np.ndarray(shape, value.dtype, value, 0, (0,) * len(shape))


def add_at(vector: Any, index: Any, values: Any) -> None:
    """np.add.at, with the flat operands that let it take its fast path."""
    if np.shape(values) != index.shape:
        values = np.broadcast_to(values, index.shape)
    np.add.at(vector, index.ravel(), np.ravel(values))
