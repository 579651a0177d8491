"""Build arrays from data that has no static type: a deque, say, or a long list of lists.

These are slower than the rules for the same functions, so they run only where those do not apply.
"""

import collections
from collections.abc import Callable
from typing import Any

import numpy as np

from adcompiler_rules.arrays import arrays_in, is_device, is_numpy, module_of
from adcompiler_rules.movers import moves
from adcompiler_rules.polyfills import Use, polyfill
from adcompiler_rules.primitives import unsupported


def blank(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """An array with the shape, dtype and layout of the call's result, and none of its values."""
    if is_numpy(library := module_of(*arrays_in(args))):
        return np.zeros_like(function(*args, **kwargs))
    model = function(*_hollow(args), **kwargs)
    return library.zeros(model.shape, model.dtype, "F" if model.flags.fnc else "C")


def _hollow(data: Any) -> Any:
    """With zeros on the host for each array on the device."""
    if isinstance(data, (list, tuple)):
        return [_hollow(item) for item in data]
    if not is_device(data):
        return data
    return np.zeros(data.shape, data.dtype, "F" if data.flags.fnc else "C")


def view_if_any(function: Callable[..., Any], array: Any, *args: Any, **kwargs: Any) -> Any:
    result = getattr(module_of(array), function.__name__)(array, *args, **kwargs)
    return result if np.may_share_memory(result, array) else None


def has_fields(dtype: Any = None, *args: Any, **kwargs: Any) -> bool:
    return np.dtype(dtype).names is not None


def constant(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    return function(*args, **kwargs)


moves(blank, view_if_any, has_fields, constant)


def is_sequence(kind: type) -> bool:
    """Whether NumPy takes the items of its instances one by one."""
    names = "__len__", "__getitem__", "__array__", "keys"
    return [hasattr(kind, name) for name in names] == [True, True, False, False]


def nested(data: Any) -> Any:
    """The same data as lists of numbers and plain arrays."""
    if isinstance(data, (list, tuple, collections.deque)):
        return [nested(item) for item in data]
    is_plain = data is None or np.isscalar(data) or isinstance(data, range)
    if type(data) is np.ndarray or is_device(data) or is_plain:
        return data
    if is_sequence(type(data)):
        return [nested(item) for item in data]
    if isinstance(data, np.ndarray) or not hasattr(data, "__array__"):
        unsupported(f"an array is built from a {type(data).__name__}")
    return data.__array__()


def fill(array: Any, data: Any) -> None:
    if array.dtype.names and not array.ndim and isinstance(data, list):
        for name, item in zip(array.dtype.names, data, strict=True):
            if array.dtype[name].base.kind in "fcV":  # The other fields are filled already.
                fill(array[name], item)
    elif isinstance(data, list):
        for k, item in enumerate(data):
            fill(array[k, ...], item)
    else:
        array[...] = np.nan if data is None else data


def _conversion(function: Callable[..., Any]) -> Callable[..., Any]:
    def convert(object: Any, *args: Any, **kwargs: Any) -> Any:
        data = nested(object)
        if data is not object and not isinstance(data, list):
            return function(data, *args, **kwargs)
        if function is np.array and isinstance(data, np.ndarray) and not kwargs.get("copy", True):
            if (view := view_if_any(function, data, *args, **kwargs)) is not None:
                return view
        if has_fields(*args, **kwargs):  # NumPy then takes each tuple for one record.
            result = constant(function, object, *args, **kwargs)
            fill(result, data)
            return result
        result = blank(function, data, *args, **kwargs)
        fill(result[(0,) * (result.ndim - np.ndim(data)) + (...,)], data)
        return result

    return convert


@polyfill(np.concatenate, use=Use.FALLBACK)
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


for _function in np.array, np.asarray, np.asanyarray:
    polyfill(_function, use=Use.FALLBACK)(_conversion(_function))


def concatenated(arrays: list[Any], axis: int) -> Any:
    """``np.concatenate``, by one store for each array."""
    if not arrays:
        raise ValueError("need at least one array to concatenate")
    shape = list(arrays[0].shape)
    shape[axis] = sum([array.shape[axis] for array in arrays])
    result, start = np.empty(tuple(shape), arrays[0].dtype), 0
    before = (slice(None),) * axis
    for array in arrays:
        place = (*before, slice(start, start + array.shape[axis]))
        if result[place].shape != array.shape:
            raise ValueError("the dimensions other than that of the concatenation must match")
        result[place] = array
        start += array.shape[axis]
    return result
