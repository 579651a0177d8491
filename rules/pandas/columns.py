"""A constant Series that meets a differentiated value, for typed code.

In ``a * table["x"] - table["y"]`` the columns are read as Python, and the arithmetic is done on
their arrays. That is what pandas does as long as the labels agree and no number is missing, and
both are assumed. Anything else is left to the dynamic route, where pandas' own objects are kept.
"""

import operator
from typing import Any

import numpy as np
import pandas as pd

from adcompiler_rules.polyfills import PolyfillClass, assume, stands_in_for
from adcompiler_rules.primitives import unsupported

# These take a Series for its array.
_CONVERTING = np.asarray, np.array, np.where, np.dot, np.outer, np.interp


def _arithmetic(function: Any) -> tuple[Any, Any]:
    def method(self: Any, other: Any) -> Any:
        return _elementwise(function, self, other)

    def reflected(self: Any, other: Any) -> Any:
        return _elementwise(function, other, self)

    return method, reflected


class Column(PolyfillClass):
    imitates = pd.Series
    __array_ufunc__ = None

    def __init__(self, values: Any, index: Any) -> None:
        self.values, self.index = values, index

    __add__, __radd__ = _arithmetic(operator.add)
    __sub__, __rsub__ = _arithmetic(operator.sub)
    __mul__, __rmul__ = _arithmetic(operator.mul)
    __truediv__, __rtruediv__ = _arithmetic(operator.truediv)
    __pow__, __rpow__ = _arithmetic(operator.pow)

    def __neg__(self) -> "Column":
        return Column(-self.values, self.index)

    def __abs__(self) -> "Column":
        return Column(abs(self.values), self.index)

    abs = __abs__

    def __len__(self) -> int:
        return len(self.values)

    def to_numpy(self) -> Any:
        return self.values

    def sum(self) -> Any:
        return np.nansum(self.values)

    def mean(self) -> Any:
        is_present = ~np.isnan(self.values)
        assume(is_present.any(), "a Series holds a number")
        return self.sum() / np.count_nonzero(is_present)

    @staticmethod
    def call_library(function: Any, *args: Any) -> Any:
        if function is np.sum or function is np.mean:
            (column,) = args
            return column.sum() if function is np.sum else column.mean()
        if isinstance(function, np.ufunc) and function.signature is None and function.nout == 1:
            return _elementwise(function, *args)
        if not any(function is known for known in _CONVERTING):
            unsupported("a Series is passed to a function that may treat it in its own way")
        return function(*[x.values if isinstance(x, Column) else x for x in args])


@stands_in_for(pd.Series)
def column_of(series: Any) -> Column:
    # With any other dtype, pandas promotes in its own way.
    assume(series.dtype in ("float64", "int64", "bool"), "a Series holds doubles or integers")
    return Column(series.to_numpy(), series.index)


def _elementwise(function: Any, *args: Any) -> Column:
    first, *others = [x for x in args if isinstance(x, Column)]
    for other in others:
        assume(first.index.equals(other.index), "two Series have the same labels")
    operands = [x.values if isinstance(x, Column) else x for x in args]
    for operand in operands:
        if not isinstance(operand, (int, float, np.number)):
            assume(operand.shape == first.values.shape, "an array is as long as a Series")
    with np.errstate(all="ignore"):
        return Column(function(*operands), first.index)
