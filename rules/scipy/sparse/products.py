"""Products of a sparse matrix and a dense array. These are typed, so a loop of them is fast."""

import importlib
from typing import Any

import numpy as np
from scipy import sparse

from adcompiler_rules.containers import methods_named
from adcompiler_rules.helpers import conj, in_chunks
from adcompiler_rules.primitives import instance, times, unsupported
from adcompiler_rules.registry import composite, constant, vjp_rule

LAYOUTS = "csr", "csc", "coo", "dia"
KINDS = tuple(getattr(sparse, f"{x}_{family}") for x in LAYOUTS for family in ("array", "matrix"))
MATRICES = KINDS[1::2]  # For these, * is the matrix product.

try:  # Making a matrix for each product would cost more than a small product does.
    _KERNELS: Any = importlib.import_module("scipy.sparse._sparsetools")
except ImportError:
    _KERNELS = None


def product(layout: str, major: Any, minor: Any, values: Any, m: Any, n: Any, x: Any) -> Any:
    """An m by n matrix times x. ``major`` is the index pointer, or in COO layout the rows."""
    if len(x) != n:
        raise ValueError(f"matmul: dimension mismatch between {(m, n)} and {x.shape}")
    dtype = np.promote_types(values.dtype, x.dtype)
    kernel = getattr(_KERNELS, f"{layout}_matvec", None)
    if kernel is None or x.ndim > 1:
        parts = (values, (major, minor)) if layout == "coo" else (values, minor, major)
        return np.ascontiguousarray(getattr(sparse, f"{layout}_array")(parts, shape=(m, n)) @ x)
    result = np.zeros(m, np.float32 if dtype == np.float16 else dtype)
    kernel(*((len(values),) if layout == "coo" else (m, n)), major, minor, values, x, result)
    return result


def product_result(layout: str, major: Any, minor: Any, values: Any, m: Any, n: Any, x: Any) -> Any:
    return np.zeros(x.shape, np.promote_types(values.dtype, x.dtype))


def transposed_product(
    layout: str, major: Any, minor: Any, values: Any, m: Any, n: Any, x: Any
) -> Any:
    if layout == "coo":
        return product(layout, minor, major, values, n, m, x)
    return product("csr" if layout == "csc" else "csc", major, minor, values, n, m, x)


def sampled_outer(left: Any, right: Any, rows: Any, columns: Any) -> Any:
    """``left @ right.conj().T`` at some positions only."""
    if left.ndim == 1:
        return times(left[rows], conj(right[columns]))

    def sums(part: slice) -> Any:
        return np.sum(times(left[rows[part]], conj(right[columns[part]])), axis=1)

    return in_chunks(sums, np.zeros(len(rows), np.result_type(left, right)), left.shape[1])


def expanded(starts: Any, count: Any) -> Any:
    """The row of each of the ``count`` entries, from the index pointer."""
    return np.repeat(np.arange(len(starts) - 1), np.diff(starts))


constant(expanded, result=lambda starts, count: np.zeros(3, np.intp))


def entries(layout: str, major: Any, minor: Any, values: Any, m: Any, n: Any, x: Any) -> Any:
    outer = major if layout == "coo" else expanded(major, len(minor))
    return (minor, outer, m) if layout == "csc" else (outer, minor, m)


@vjp_rule(product, result=product_result, columns=6, entries=entries, static=("layout",))
def product_rule(layout: str, major: Any, minor: Any, values: Any, m: Any, n: Any, x: Any) -> Any:
    def pullback(d: Any) -> Any:
        rows, columns, _ = entries(layout, major, minor, values, m, n, x)
        d_x = transposed_product(layout, major, minor, conj(values), m, n, d)
        return None, None, None, sampled_outer(d, x, rows, columns), None, None, d_x

    return product(layout, major, minor, values, m, n, x), pullback


def layout_of(matrix: Any) -> str:
    found = [LAYOUTS[k // 2] for k in tuple(range(len(KINDS))) if type(matrix) is KINDS[k]]
    if not found or type(matrix.data) is not np.ndarray or len(matrix.shape) != 2:
        unsupported("this sparse matrix is followed at run time")
    return found[0]


def stored_product(matrix: Any, x: Any, is_transposed: Any) -> Any:
    layout, (m, n) = layout_of(matrix), matrix.shape
    if type(x) is not np.ndarray or x.ndim not in (1, 2):
        unsupported("this product of a sparse matrix is followed at run time")
    if layout == "dia":
        return banded_product(matrix.data, matrix.offsets, m, n, x, is_transposed)
    if layout == "coo":
        (major, minor), values = matrix.coords, matrix.data
    else:
        major, count = matrix.indptr, matrix.indptr[-1]
        minor, values = matrix.indices[:count], matrix.data[:count]
    multiply = transposed_product if is_transposed else product
    return multiply(layout, major, minor, values, m, n, x)


def banded_product(data: Any, offsets: Any, m: Any, n: Any, x: Any, is_transposed: bool) -> Any:
    if len(x) != (m if is_transposed else n):
        raise ValueError("matmul: dimension mismatch")
    result = np.zeros((n if is_transposed else m, *x.shape[1:]), np.result_type(data, x))
    for k in range(len(offsets)):
        offset = int(offsets[k])
        start, stop = max(offset, 0), min(m + offset, n, data.shape[1])
        if start < stop:
            band = data[k, start:stop] if x.ndim == 1 else data[k, start:stop, None]
            if is_transposed:
                result[start:stop] += band * x[start - offset : stop - offset]
            else:
                result[start - offset : stop - offset] += band * x[start:stop]
    return result


@composite(*methods_named(KINDS, "__matmul__", "dot"), *methods_named(MATRICES, "__mul__"))
def matmul(self: Any, other: Any) -> Any:
    return stored_product(self, other, False)


@composite(*methods_named(KINDS, "__rmatmul__"), *methods_named(MATRICES, "__rmul__"))
def reflected_matmul(self: Any, other: Any) -> Any:
    if type(other) is not np.ndarray:
        unsupported("this product of a sparse matrix is followed at run time")
    return stored_product(self, other.T, True).T


# Whether this release keeps just the attributes that ``transpose`` fills in.
_IS_KNOWN = {*vars(sparse.csr_array(([1.0], [0], [0, 1])))} == {
    "_shape",
    "maxprint",
    "data",
    "indices",
    "indptr",
}


@composite(*methods_named(KINDS[:4], "transpose"))
def transpose(self: Any) -> Any:
    if not _IS_KNOWN:
        unsupported("the transpose is made at run time")
    place = (2 if layout_of(self) == "csr" else 0) + (0 if isinstance(self, sparse.sparray) else 1)
    shared = {"data": self.data, "indices": self.indices, "indptr": self.indptr}
    return instance(KINDS[place], {"_shape": self.shape[::-1], "maxprint": self.maxprint, **shared})


@composite(*methods_named(KINDS, "__init__"))
def construct(*args: Any, **kwargs: Any) -> Any:
    """SciPy's own code would drop zeros, and their derivatives with them."""
    unsupported("a sparse matrix is built at run time")
