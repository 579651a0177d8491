"""``reduce``, ``accumulate`` and ``outer``."""

from typing import Any

import numpy as np

from adcompiler_rules.helpers import along, array_and_axis, as_array
from adcompiler_rules.numpy.reductions import logsumexp
from adcompiler_rules.primitives import unsupported
from adcompiler_rules.registry import composite


def over_first_axis(reduction: Any) -> Any:
    def reduce(
        array: Any,
        /,
        axis: Any = 0,
        dtype: Any = None,
        out: Any = None,
        keepdims: bool = False,
        **options: Any,
    ) -> Any:
        if out is not None:
            unsupported("the result of a reduction goes to `out`")
        options = options if dtype is None else {"dtype": dtype, **options}
        return reduction(as_array(array), axis=axis, keepdims=keepdims, **options)

    return reduce


def by_doubling(ufunc: Any) -> Any:
    """The running result of an associative ufunc. Each pass doubles an element's reach."""

    def accumulate(array: Any, /, axis: int = 0) -> Any:
        a, axis = array_and_axis(array, axis)
        running, reach = a.astype(np.result_type(ufunc(a, a))), 1
        while reach < a.shape[axis]:
            near, far = along(axis, slice(-reach)), along(axis, slice(reach, None))
            running[far] = ufunc(running[near], running[far])
            reach *= 2
        return running

    return accumulate


def on_every_pair(ufunc: Any) -> Any:
    def outer(a: Any, b: Any, /) -> Any:
        a, b = as_array(a), as_array(b)
        return ufunc(a[(..., *(None,) * b.ndim)], b)

    return outer


REDUCTIONS: dict[Any, Any] = {
    np.add: np.sum,
    np.multiply: np.prod,
    np.maximum: np.max,
    np.minimum: np.min,
    np.logical_or: np.any,
    np.logical_and: np.all,
    np.logaddexp: logsumexp,
}
for ufunc, reduction in REDUCTIONS.items():
    composite(ufunc.reduce)(over_first_axis(reduction))

composite(np.add.accumulate)(lambda array, /, axis=0: np.cumsum(array, axis))
composite(np.multiply.accumulate)(lambda array, /, axis=0: np.cumprod(array, axis))
for ufunc in np.maximum, np.minimum, np.logaddexp:
    composite(ufunc.accumulate)(by_doubling(ufunc))

for ufunc in vars(np).values():
    if isinstance(ufunc, np.ufunc) and ufunc.nin == 2 and not ufunc.signature:
        composite(ufunc.outer)(on_every_pair(ufunc))
