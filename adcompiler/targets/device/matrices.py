"""Routines for matrices, which are copied into generated modules like those of ``routines.py``.

A step of a loop is bound by its launches, so each of these is one launch where the data is small.
"""

from typing import Any

from adcompiler.targets.device.routines import Kernel, cp

guarded_product = Kernel(
    "ElementwiseKernel",
    "guarded_product",
    (
        "raw T left, raw T right, int64 rows, int64 depth, int64 columns, T plain, bool adds",
        "T result",
        """T total = plain;
if (total != total) {
    const ptrdiff_t row = i / columns, start = row / rows * depth * columns + i % columns;
    total = T(0);
    for (ptrdiff_t k = 0; k < depth; ++k) {
        const ptrdiff_t at_left = row * depth + k, at_right = start + k * columns;
        const T a = left[at_left], b = right[at_right];
        if (a != T(0) && b != T(0)) total += a * b;
    }
}
result = adds ? result + total : total;""",
    ),
)


def matmul_times(a: Any, b: Any, total: Any = None) -> Any:
    """a @ b, in which an exact zero wins over an infinity or a NaN. It may be added to ``total``.

    The kernel sums, without the zeros, each element that is NaN in the plain product. It is left
    to do all of a small one.
    """
    rows, columns = a.shape[-2] if a.ndim > 1 else 1, b.shape[-1] if b.ndim > 1 else 1
    is_flat, depth = a.ndim <= 2 and b.ndim <= 2, a.shape[-1]
    is_small = is_flat and depth <= 256 and 0 < a.size * columns <= 2**18
    if is_small and a.dtype == b.dtype and a.dtype.char in "fdFD":
        plain, product = a.dtype.type(cp.nan), cp.empty(a.shape[:-1] + b.shape[1:], a.dtype)
    else:
        plain = product = a.dot(b) if is_flat else a @ b
    if product.dtype.kind in "fc" and a.size and b.size:
        a, b = a.astype(product.dtype, copy=False), b.astype(product.dtype, copy=False)
        if not is_flat:
            stack = cp.broadcast_shapes(a.shape[:-2], b.shape[:-2])
            a, b = (cp.broadcast_to(x, stack + x.shape[-2:]) for x in (a, b))
        if total is not None and (total.shape, total.dtype) == (product.shape, product.dtype):
            return guarded_product(a, b, rows, depth, columns, plain, True, total)
        guarded_product(a, b, rows, depth, columns, plain, False, product)
    return product if total is None else cp.add(total, product, out=total)


def add_product(total: Any, a: Any, b: Any) -> None:
    matmul_times(a, b, total)


eliminate = Kernel(
    "ElementwiseKernel",
    "eliminate",
    (
        "raw T stack, int32 size",
        "T determinant",
        """T a[8][8], total = T(1);
for (int k = 0; k < size * size; ++k) a[k / size][k % size] = stack[i * size * size + k];
for (int k = 0; k < size && total != T(0); ++k) {
    int best = k;
    for (int row = k + 1; row < size; ++row)
        if (!(abs(a[row][k]) <= abs(a[best][k]))) best = row;
    for (int column = k; best != k && column < size; ++column) {
        const T kept = a[k][column];
        a[k][column] = a[best][column];
        a[best][column] = kept;
    }
    total *= best == k ? a[k][k] : -a[k][k];
    for (int row = k + 1; row < size; ++row)
        for (int column = k + 1; column < size; ++column)
            a[row][column] -= a[row][k] / a[k][k] * a[k][column];
}
determinant = total;""",
    ),
)


def det(a: Any) -> Any:
    """CuPy's own takes seventeen launches. Up to eight rows, a thread does a whole matrix."""
    if a.ndim < 2 or not 0 < a.shape[-2] == a.shape[-1] <= 8 or a.dtype.char not in "fdFD":
        return cp.linalg.det(a)
    return eliminate(a, a.shape[-1], cp.empty(a.shape[:-2], a.dtype))


band = Kernel(
    "ElementwiseKernel",
    "band",
    (
        "T x, int64 rows, int64 columns, int64 lowest, int64 highest",
        "T y",
        """const ptrdiff_t diagonal = i % columns - i / columns % rows;
y = lowest <= diagonal && diagonal <= highest ? x : T(0);""",
    ),
)


def tril(m: Any, k: int = 0) -> Any:
    return band(m, *m.shape[-2:], -m.shape[-2], k) if m.ndim > 1 else cp.tril(m, k)


def triu(m: Any, k: int = 0) -> Any:
    return band(m, *m.shape[-2:], k, m.shape[-1]) if m.ndim > 1 else cp.triu(m, k)


def solve_stacks(a: Any, b: Any) -> Any:
    """CuPy does not broadcast one stack against the other."""
    columns = b[:, None] if b.ndim == 1 else b
    stack = cp.broadcast_shapes(a.shape[:-2], columns.shape[:-2])
    x = cp.linalg.solve(*(cp.broadcast_to(m, stack + m.shape[-2:]) for m in (a, columns)))
    return x[..., 0] if b.ndim == 1 else x


def solve_triangular(
    solve: Any, a: Any, b: Any, trans: Any = 0, lower: Any = False, *rest: Any, **options: Any
) -> Any:
    """CuPy would copy a matrix that is in C order, whose transpose serves as it is."""
    is_plain = trans in (0, "N")
    if a.ndim == 2 and a.flags.c_contiguous and (a.dtype.kind != "c" or trans not in (2, "C")):
        a, trans, lower = a.T, "T" if is_plain else "N", not lower
    return solve(a, b, trans, lower, *rest, **options)


def diagonal_from(a: Any, count: int, row: int, column: int) -> Any:
    """Unlike NumPy's, CuPy's view of a diagonal can be written."""
    return a[..., row : row + count, column : column + count].diagonal(0, -2, -1)
