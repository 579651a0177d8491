"""Array intrinsics that Numba lacks. Each is copied into the modules that need it."""

import sys
from typing import Any

import numba

from adcompiler.targets.native.bridge import intrinsic


@intrinsic(lambda array: None)
def prefer_huge_pages(_: Any, array: Any) -> Any:
    """As NumPy does. glibc maps a block of 32 MiB anew, and small pages fill five times slower."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        if sys.platform == "linux":
            tools, made = numba.core.cgutils, context.make_array(array)(context, builder, values[0])
            size, word, flag = builder.mul(made.nitems, made.itemsize), tools.intp_t, tools.int32_t
            kind = tools.ir.FunctionType(flag, [word, word, flag])
            madvise = tools.get_or_insert_function(builder.module, kind, "madvise")
            with builder.if_then(builder.icmp_signed(">=", size, word(2**25)), likely=False):
                page_end = builder.or_(builder.ptrtoint(made.data, word), word(2**16 - 1))
                start, length = builder.add(page_end, word(1)), builder.sub(size, word(2**16))
                builder.call(madvise, [start, length, flag(14)])  # MADV_HUGEPAGE
        return context.get_dummy_value()

    return numba.types.none(array), generate


@intrinsic(lambda array: array)
def alias(_: Any, array: Any) -> Any:
    """The same array, whose own type is then safe from that of the variable that receives it."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        context.nrt.incref(builder, array, values[0])
        return values[0]

    return array(array), generate


@intrinsic(lambda view: view)
def in_order(_: Any, view: Any) -> Any:
    """The same view, which is known to be in C order though Numba's own rules cannot tell."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        context.nrt.incref(builder, view, values[0])
        return values[0]

    return view.copy(layout="C")(view), generate


@intrinsic(lambda array, *axes: array.transpose(axes))
def permuted(_: Any, array: Any, *axes: Any) -> Any:
    """array.transpose(*axes). Numba's allocates at each call, and takes seconds to compile."""
    result = array.copy(layout="A")

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        tools, view = numba.core.cgutils, context.make_array(result)(context, builder, values[0])
        for name in "shape", "strides":
            old = tools.unpack_tuple(builder, getattr(view, name))
            setattr(view, name, tools.pack_array(builder, [old[x.literal_value] for x in axes]))
        context.nrt.incref(builder, array, values[0])
        return view._getvalue()

    return result(array, numba.types.StarArgTuple(axes)), generate
