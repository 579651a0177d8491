"""Build arrays from data that has no static type: a deque, say, or a long list of lists.

These are slower than the rules for the same functions, so they run only where those do not apply.
"""

import collections
from collections.abc import Callable
from typing import Any

import numpy as np

from adcompiler_rules.plain.movers import moves
from adcompiler_rules.primitives import unsupported


def blank(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """An array with the shape, dtype and layout of the call's result, and none of its values."""
    return np.zeros_like(function(*args, **kwargs))


moves(blank)


def nested(data: Any) -> Any:
    """The same data as lists of numbers and plain arrays."""
    if isinstance(data, (list, tuple, collections.deque)):
        return [nested(item) for item in data]
    if type(data) is np.ndarray or np.isscalar(data) or isinstance(data, range):
        return data
    if isinstance(data, np.ndarray) or not hasattr(data, "__array__"):
        unsupported(f"an array is built from a {type(data).__name__}")
    return data.__array__()


def fill(array: Any, data: Any) -> None:
    if isinstance(data, list):
        for k, item in enumerate(data):
            fill(array[k, ...], item)
    else:
        array[...] = data


def _conversion(function: Callable[..., Any]) -> Callable[..., Any]:
    def convert(object: Any, *args: Any, **kwargs: Any) -> Any:
        data = nested(object)
        if data is not object and not isinstance(data, list):
            return function(data, *args, **kwargs)
        if function is np.array and isinstance(data, np.ndarray) and not kwargs.get("copy", True):
            unsupported("whether np.array copies its argument here depends on the layout")
        result = blank(function, data, *args, **kwargs)
        fill(result[(0,) * (result.ndim - np.ndim(data)) + (...,)], data)
        return result

    return convert


def concatenate(arrays: Any, /, axis: int | None = 0, out: Any = None, **options: Any) -> Any:
    if out is not None:
        unsupported("np.concatenate is not supported with the keyword out")
    parts = [np.ravel(part) if axis is None else np.asarray(part) for part in arrays]
    result, start = blank(np.concatenate, parts, axis or 0, **options), 0
    for part in parts:
        stop = start + part.shape[axis or 0]
        result.swapaxes(0, axis or 0)[start:stop] = part.swapaxes(0, axis or 0)
        start = stop
    return result


LAST_RESORTS: dict[Any, Callable[..., Any]] = {np.concatenate: concatenate}
LAST_RESORTS |= {
    function: _conversion(function) for function in (np.array, np.asarray, np.asanyarray)
}
