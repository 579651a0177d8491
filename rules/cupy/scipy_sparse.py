"""The product of a sparse matrix and an array, as a gather and a scatter."""

from typing import Any

import numpy as np

from adcompiler_rules.polyfills import Use, polyfill
from adcompiler_rules.scipy.sparse import products


@polyfill(products.expanded, use=Use.DEVICE)
def expanded(starts: Any, count: Any) -> Any:
    return np.searchsorted(starts, np.arange(count), side="right") - 1


@polyfill(products.product, use=Use.DEVICE)
def product(layout: str, major: Any, minor: Any, values: Any, m: Any, n: Any, x: Any) -> Any:
    if len(x) != n:
        raise ValueError("matmul: dimension mismatch")
    rows, columns, _ = products.entries(layout, major, minor, values, m, n, x)
    result = np.zeros((m, *x.shape[1:]), np.result_type(values, x))
    np.add.at(result, rows, (values if x.ndim == 1 else values[:, None]) * x[columns])
    return result
