"""A kernel's flat buffers of floats. Each definition is copied into the modules that need it.

``used[k]`` is how much of buffer ``k`` is taken. The buffers outlive the kernel, so an array that
lies in one has no reference count. These are intrinsics, since a kernel may have hundreds of such
calls, and Numba's own slices and reshapes take long to compile.
"""

import math
from typing import Any

import numba
import numpy as np

from adcompiler.targets.native.bridge import intrinsic


def count_plainly(used: Any, tape: int, change: int) -> Any:
    used[tape] += change
    return used[tape]


def add_to_count(context: Any, builder: Any, kind: Any, used: Any, tape: Any, change: Any) -> Any:
    """Emit ``used[tape] += change``, and give the count before and after."""
    place = builder.gep(context.make_array(kind)(context, builder, used).data, [tape])
    before = builder.load(place)
    builder.store(after := builder.add(before, change), place)
    return before, after


@intrinsic(lambda used, tape, size: count_plainly(used, tape, size) - size)
def push(_: Any, used: Any, tape: Any, size: Any) -> Any:
    """Claim room on a tape, and give its start."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return add_to_count(context, builder, used, *values)[0]

    return numba.int64(used, numba.int64, numba.int64), generate


@intrinsic(lambda used, tape, size: count_plainly(used, tape, -size))
def pop(_: Any, used: Any, tape: Any, size: Any) -> Any:
    """Release the end of a tape, and give its start."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return add_to_count(context, builder, used, values[0], values[1], builder.neg(values[2]))[1]

    return numba.int64(used, numba.int64, numba.int64), generate


def array_at(context: Any, builder: Any, kind: Any, data: Any, shape: Any, owner: Any) -> Any:
    """Emit an array in C order at the address ``data``."""
    tools, element = numba.core.cgutils, context.get_data_type(kind.dtype)
    strides = [tools.intp_t(context.get_abi_sizeof(element))]
    for extent in reversed(tools.unpack_tuple(builder, shape)):
        strides.insert(0, builder.mul(strides[0], extent))
    array, data = (
        context.make_array(kind)(context, builder),
        builder.bitcast(data, element.as_pointer()),
    )
    context.populate_array(
        array, data=data, shape=shape, strides=strides[1:], itemsize=strides[-1], meminfo=owner
    )
    return array._getvalue()


def carve_plainly(buffer: Any, start: int, shape: tuple[int, ...], dtype: Any) -> Any:
    return np.ndarray(shape, dtype, buffer[start:])


@intrinsic(carve_plainly)
def carve(_: Any, buffer: Any, start: Any, shape: Any, dtype: Any) -> Any:
    """The array that lies in ``buffer`` from ``start`` on."""
    kind = numba.types.Array(dtype.dtype, len(shape), "C")

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        first = context.make_array(buffer)(context, builder, values[0]).data
        return array_at(context, builder, kind, builder.gep(first, [values[1]]), values[2], None)

    return kind(buffer, numba.int64, numba.types.UniTuple(numba.int64, len(shape)), dtype), generate


def borrow_plainly(scratch: Any, used: Any, shape: tuple[int, ...], dtype: Any) -> Any:
    floats = (math.prod(shape) * np.dtype(dtype).itemsize + 63) // 64 * 8
    end = count_plainly(used, 0, floats)
    fits = end <= len(scratch)
    return carve_plainly(scratch, end - floats, shape, dtype) if fits else np.empty(shape, dtype)


@intrinsic(borrow_plainly)
def borrow(_: Any, scratch: Any, used: Any, shape: Any, dtype: Any) -> Any:
    """Memory that earlier calls have already paged in, or new memory if that has run out."""
    kind = numba.types.Array(dtype.dtype, len(shape), "C")

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        tools, buffer = numba.core.cgutils, context.make_array(scratch)(context, builder, values[0])
        word, size = tools.intp_t, context.get_abi_sizeof(context.get_data_type(kind.dtype))
        size, is_huge = word(size), tools.false_bit
        for extent in tools.unpack_tuple(builder, values[2]):
            size, overflows = tools.unpack_tuple(
                builder, builder.smul_with_overflow(size, extent), 2
            )
            is_huge = builder.or_(is_huge, overflows)
        size = builder.select(is_huge, word(2**62), size)  # Allocating that raises MemoryError.
        floats = builder.shl(builder.lshr(builder.add(size, word(63)), word(6)), word(3))
        start, end = add_to_count(context, builder, used, values[1], word(0), floats)
        inside = builder.bitcast(builder.gep(buffer.data, [start]), tools.voidptr_t)
        data = tools.alloca_once_value(builder, inside)
        owner = tools.alloca_once_value(builder, tools.voidptr_t(None))
        with builder.if_then(builder.icmp_unsigned(">", end, buffer.nitems), likely=False):
            builder.store(made := context.nrt.meminfo_alloc_aligned(builder, size, 64), owner)
            builder.store(context.nrt.meminfo_data(builder, made), data)
        return array_at(context, builder, kind, builder.load(data), values[2], builder.load(owner))

    return kind(scratch, used, numba.types.UniTuple(numba.int64, len(shape)), dtype), generate
