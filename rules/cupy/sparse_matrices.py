"""Products of a ``cupyx.scipy.sparse`` matrix and an array. Either may be differentiated."""

import importlib
from typing import Any

import numpy as np

from adcompiler_rules.containers import methods_named
from adcompiler_rules.primitives import unsupported
from adcompiler_rules.registry import composite

sparse: Any = importlib.import_module("cupyx.scipy.sparse")


def entries(matrix: Any) -> tuple[Any, Any, Any]:
    """Rows, columns and values. Spare storage gives zeros, since counting the rest would wait."""
    if matrix.format == "coo":
        return matrix.row, matrix.col, matrix.data
    outer = np.searchsorted(matrix.indptr, np.arange(len(matrix.data)), side="right") - 1
    is_used = outer < len(matrix.indptr) - 1
    outer, inner, values = [np.where(is_used, x, 0) for x in (outer, matrix.indices, matrix.data)]
    return (outer, inner, values) if matrix.format == "csr" else (inner, outer, values)


def product(matrix: Any, x: Any, is_transposed: bool) -> Any:
    if matrix.format not in ("csr", "csc", "coo") or len(matrix.shape) != 2:
        unsupported("only a CSR, CSC or COO matrix has a product on the device")
    if not isinstance(x, np.ndarray) or x.ndim not in (1, 2):
        unsupported("a sparse matrix on the device multiplies only a dense vector or matrix")
    (rows, columns, values), (m, n) = entries(matrix), matrix.shape
    if is_transposed:
        rows, columns, m, n, x = columns, rows, n, m, x.T
    if len(x) != n:
        raise ValueError("matmul: dimension mismatch")
    result = np.zeros((m, *x.shape[1:]), np.result_type(values, x))
    np.add.at(result, rows, (values if x.ndim == 1 else values[:, None]) * x[columns])
    return result.T if is_transposed else result


# All formats share these methods. Only for the matrix classes is * the matrix product.
composite(*methods_named((sparse.csr_matrix,), "__matmul__", "__mul__"))(
    lambda self, other: product(self, other, False)
)
composite(*methods_named((sparse.csr_matrix,), "__rmatmul__", "__rmul__"))(
    lambda self, other: product(self, other, True)
)
