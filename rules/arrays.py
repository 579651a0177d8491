"""The one interface through which the compiler treats arrays on the host and the device alike.

CuPy has no scalars: where NumPy gives one, it gives an array of rank 0. On the dynamic route such a
result is marked as a *number*, and then behaves like NumPy's scalar: it is never written, and the
ledger knows it by its identity.
"""

import sys
import weakref
from typing import Any, TypeGuard

import numpy as np

Array = np.ndarray[Any, Any]  # A device array has all of this interface that the compiler uses.

_modules = sys.modules
_numbers: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()


def is_in_use() -> bool:
    return _modules.get("cupy") is not None


def is_device(value: object) -> bool:
    """Whether it is a CuPy array, of any rank."""
    return "cupy" in _modules and type(value) is getattr(_modules["cupy"], "ndarray", None)


def is_device_number(value: object) -> bool:
    return is_device(value) and id(value) in _numbers


def as_device_number(value: Any) -> Any:
    """Mark an array of rank 0 that nothing will write."""
    _numbers[id(value)] = value
    return value


def is_array(value: object) -> TypeGuard[Array]:
    """Whether it is a NumPy array of any class, or a device array that is no number."""
    is_numpy = issubclass(type(value), np.ndarray)  # ``isinstance`` would ask a proxy.
    return is_numpy or (is_device(value) and id(value) not in _numbers)


def is_plain_array(value: object) -> TypeGuard[Array]:
    """The same, without NumPy's subclasses."""
    return type(value) is np.ndarray or (is_device(value) and id(value) not in _numbers)


def module_of(*values: object) -> Any:
    """CuPy if one of the values is on the device, else NumPy."""
    return _modules["cupy"] if any(map(is_device, values)) else np


def is_numpy(library: Any) -> bool:
    """By name, since the compiler may hold a copy of the module."""
    return bool(library.__name__ == "numpy")


def new_number(number: Any) -> Any:
    """An equal float that is a new object."""
    if is_device(number):
        return as_device_number(number.view())
    return -(-number)  # noqa: B002


def number_class(number: Any) -> type:
    """The class that the number has, or would have on the host."""
    kind: type = number.dtype.type if is_device(number) else type(number)
    return kind


def on_host(value: Any) -> Any:
    """NumPy's form of a device array, for which the host waits. Anything else is left as it is."""
    return value.get()[()] if is_device(value) else value


def placed_like(value: Any, model: object) -> Any:
    """``value`` on the device if ``model`` is. A number gets there by a fill, with no transfer."""
    if is_device(value) or not is_device(model):
        return value
    cupy = _modules["cupy"]
    return cupy.full((), value) if np.isscalar(value) else cupy.asarray(value)


def have_same_bits(first: Array, second: Array) -> bool:
    """For arrays of one shape and dtype. Only the answer leaves the device."""
    if not is_device(first):
        return first.tobytes() == second.tobytes()
    left, right = (x.flatten().view(np.uint8) for x in (first, second))
    return left.shape == right.shape and bool((left == right).all())


def placement_of(rows: object) -> str:
    """Where the arrays in nested lists and tuples are: "host", "device" or "mixed"."""
    if not is_in_use():
        return "host"
    places = {is_device(x) for x in arrays_in(rows)}
    return "mixed" if len(places) == 2 else "device" if True in places else "host"


def arrays_in(value: object) -> list[Any]:
    """The host and device arrays in nested lists and tuples, device numbers included."""
    if isinstance(value, (list, tuple)):
        return [array for item in value if type(item) is not float for array in arrays_in(item)]
    return [value] if isinstance(value, np.ndarray) or is_device(value) else []
