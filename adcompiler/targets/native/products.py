"""Products of matrices in kernels. Each definition is copied into the modules that need it.

Each routine fills ``out``, and tells whether that is free of NaN. ``blas`` is the address of the
function that takes over where the operands are large.
"""

from typing import Any

import numba
import numpy as np

from adcompiler.targets.native.bridge import call_back, intrinsic
from adcompiler.targets.native.routines import Decorator, njit, subroutine


def for_any_layout(rank: int) -> Decorator:
    """One version of a product of doubles, which spares compiling one for each layout."""
    factor = f"Array(float64, {rank}, 'A', True)"
    signature = f"boolean(Array(float64, {rank}, 'C'), {factor}, {factor}, int64)"
    return njit(signature, no_cpython_wrapper=True)


@subroutine
def product(out: Any, a: Any, b: Any, blas: int) -> Any:
    rows, columns = out.shape
    # Past this, BLAS repays the call into Python.
    if rows * columns * len(b) > 4096:
        return call_back(blas, "boolean,", (out, a, b))[0]
    is_clean = True
    for i in range(rows):
        for j in range(columns):
            total = 0.0
            for k in range(len(b)):
                total += a[i, k] * b[k, j]
            out[i, j] = total
            is_clean &= total == total
    return is_clean


@subroutine
def stacked_product(out: Any, a: Any, b: Any, blas: int) -> Any:
    """``product`` for stacks of matrices. A stack of one is broadcast."""
    count, rows, columns = out.shape
    # One call serves the whole stack, so it repays itself on smaller matrices.
    if rows * columns * b.shape[1] > 128:
        return call_back(blas, "boolean,", (out, a, b))[0]
    is_clean = True
    for n in range(count):
        left, right = np.uint64(n * (len(a) > 1)), np.uint64(n * (len(b) > 1))
        for i in range(rows):
            for j in range(columns):
                total = 0.0
                for k in range(b.shape[1]):
                    total += a[left, i, k] * b[right, k, j]
                out[n, i, j] = total
                is_clean &= total == total
    return is_clean


def tile_plainly(out: Any, a: Any, b: Any, i: int, j: int) -> bool:
    out[i : i + 4, j : j + 12] = found = a[i : i + 4] @ b[:, j : j + 12]
    return not np.isnan(found).any()


@intrinsic(tile_plainly)
def tile(_: Any, out: Any, a: Any, b: Any, i: Any, j: Any) -> Any:
    """Four rows and twelve columns of a @ b, summed in twelve vectors of four doubles.

    LLVM finds no such schedule by itself. The rows of b must be contiguous, and hold at least four
    elements. At an edge, rows and vectors move back inside, and so repeat some of the work.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        tools, types = numba.core.cgutils, signature.args
        vector, lanes = (tools.ir.VectorType(x, 4) for x in (tools.ir.DoubleType(), tools.int32_t))
        arrays = [context.make_array(types[k])(context, builder, values[k]) for k in range(3)]
        height, width = tools.unpack_tuple(builder, arrays[0].shape)

        def place(k: int, *index: Any) -> Any:
            return tools.get_item_pointer(context, builder, types[k], arrays[k], index)

        def inside(start: Any, offset: int, extent: Any, size: int) -> Any:
            at, last = builder.add(start, start.type(offset)), builder.sub(extent, start.type(size))
            return builder.select(builder.icmp_signed("<", at, last), at, last)

        rows = [inside(values[3], r, height, 1) for r in range(4)]
        columns = [inside(values[4], c, width, 4) for c in (0, 4, 8)]
        sums = [[tools.alloca_once_value(builder, vector(None)) for _ in columns] for _ in rows]
        with tools.for_range(builder, builder.extract_value(arrays[2].shape, 0)) as loop:
            starts = [
                builder.bitcast(place(2, loop.index, c), vector.as_pointer()) for c in columns
            ]
            factors = [builder.load(start, align=8) for start in starts]
            for row, totals in zip(rows, sums, strict=True):
                one = builder.load(place(1, row, loop.index))
                first = builder.insert_element(vector(None), one, tools.int32_t(0))
                spread = builder.shuffle_vector(first, first, lanes(None))
                for factor, total in zip(factors, totals, strict=True):
                    term = builder.fmul(spread, factor, flags=["contract"])
                    builder.store(
                        builder.fadd(builder.load(total), term, flags=["contract"]), total
                    )
        nans = tools.ir.VectorType(tools.bool_t, 4)(None)
        for row, totals in zip(rows, sums, strict=True):
            for column, total in zip(columns, map(builder.load, totals), strict=True):
                builder.store(total, builder.bitcast(place(0, row, column), vector.as_pointer()), 8)
                nans = builder.or_(nans, builder.fcmp_unordered("uno", total, total))
        return tools.is_null(builder, builder.bitcast(nans, tools.ir.IntType(4)))

    return numba.boolean(out, a, b, numba.intp, numba.intp), generate


@for_any_layout(2)
def matrix_product(out: Any, a: Any, b: Any, blas: int) -> Any:
    rows, columns = out.shape
    if columns < 4 or not 32 < rows * columns * len(b) <= 2**18:  # BLAS then starts its threads.
        return product(out, a, b, blas)
    if b.strides[1] != 8:
        packed = np.empty(b.shape)
        for k in range(len(b)):
            for j in range(columns):
                packed[k, j] = b[k, j]
        b = packed
    is_clean = True
    for j in range(0, columns, 12):
        for i in range(0, rows, 4):
            is_clean &= tile(out, a, b, i, j)
    return is_clean


@for_any_layout(3)
def stacked_matrix_product(out: Any, a: Any, b: Any, blas: int) -> Any:
    count, rows, columns = out.shape
    if columns < 4 or not 64 < rows * columns * b.shape[1] <= 2**18:
        return stacked_product(out, a, b, blas)
    is_clean = True
    for n in range(count):
        is_clean &= matrix_product(out[n], a[n * (len(a) > 1)], b[n * (len(b) > 1)], blas)
    return is_clean
