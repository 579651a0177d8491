"""Which memory an array names, and the shadow that mirrors that memory byte for byte."""

from __future__ import annotations

import inspect
from collections.abc import Container
from functools import cache
from types import GetSetDescriptorType, MemberDescriptorType
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from adcompiler_rules.arrays import is_device, is_numpy, module_of

Array = np.ndarray[Any, Any]


class Variable:
    """The base of a differentiated array, which gives it an identity apart from the original's.

    A plain view would not do, because NumPy collapses chains of bases.
    """

    def __init__(self, base: Array, level: object) -> None:
        self.base, self.level = base, level
        self.__array_interface__ = base.__array_interface__


@cache
def _device_variable(cupy: Any) -> Any:
    """The same for a device array: a second name for the allocation that holds it."""
    return type("Variable", (cupy.cuda.UnownedMemory,), {})


class Alias:
    """Appears to own memory that is really another array's, and so does not share its shadow."""

    def __init__(self, array: Array) -> None:
        self.array, self.__array_interface__ = array, array.__array_interface__


def as_variable(array: Any, level: object) -> Array:
    """A view of ``array`` that has an owner of its own at ``level``."""
    if not is_device(array):
        return np.asarray(Variable(array, level))
    cupy, whole = module_of(array), array.data.mem
    # CuPy finds overlaps by the address of the whole allocation, so that must stay the same.
    memory = _device_variable(cupy)(whole.ptr, whole.size, array, whole.device_id)
    memory.base, memory.level = array, level
    pointer = cupy.cuda.MemoryPointer(memory, array.data.ptr - whole.ptr)
    view: Array = cupy.ndarray(array.shape, array.dtype, pointer, array.strides)
    return view


def as_read_only(array: Array) -> Array:
    """CuPy has no such flag, so there it is a view with an owner of its own at every level."""
    if is_device(array):
        return as_variable(array, None)
    array.flags.writeable = False
    return array


def is_read_only(array: Any) -> bool:
    if not is_device(array):
        return not array.flags.writeable
    return getattr(owner_of(array, ()), "level", True) is None


def owner_of(array: Any, levels: Container[object]) -> object:
    """What holds the array's memory. A variable of one of these ``levels`` holds its own."""
    if type(array) is not np.ndarray and is_device(array):
        memory = array.data.mem  # Its ``base`` will not do: a view made by strides has none.
        level = memory.level if type(memory) is _device_variable(module_of(array)) else None
        return memory if level is None or level in levels else owner_of(memory.base, levels)
    while not (type(array) is Variable and array.level in levels):
        if (base := array.base if type(array) is np.ndarray else _lender_of(array)) is None:
            break
        array = base
    return array


def _lender_of(holder: Any) -> object:
    """The object whose memory ``holder`` uses, or None if it is its own."""
    kind = type(holder)
    if issubclass(kind, np.ndarray):
        return np.ndarray.base.__get__(holder)
    if kind is Variable:
        return holder.base
    if kind is memoryview:
        return holder.obj
    # Cython's memory views name theirs. Its arrays do not, and answer with a new view of themselves
    # each time. So only an attribute that the class or the instance really has is read.
    stated = inspect.getattr_static(holder, "base", None)
    is_field = type(stated) in (GetSetDescriptorType, MemberDescriptorType)
    return stated.__get__(holder) if is_field else stated


def may_overlap(first: Array, second: Array) -> bool:
    """Whether the spans of memory that they name meet."""
    if is_device(first) != is_device(second):
        return False
    return bool(module_of(first).may_share_memory(first, second))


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

    def __init__(self, owner: Any, array: Array) -> None:
        self._owner = id(owner)
        xp = module_of(array)
        if is_numpy(xp):
            self._start, stop = byte_bounds(_whole(owner, array))
        elif type(owner) is _device_variable(xp):
            self._start, stop = xp.byte_bounds(owner.base)
        else:
            self._start, stop = owner.ptr, owner.ptr + owner.size
        self.buffer = xp.zeros(max(-((self._start - stop) // array.itemsize), 0), array.dtype)

    def view(self, array: Any) -> Any:
        if array.size == 0:
            return module_of(array).zeros(array.shape, array.dtype)
        if type(self.buffer) is not np.ndarray:
            pointer = self.buffer.data + (array.data.ptr - self._start)
            return type(array)(array.shape, array.dtype, pointer, array.strides)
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
    as_strided = module_of(view).lib.stride_tricks.as_strided
    return as_strided(lowest, (length,), (view.itemsize,)), positions
