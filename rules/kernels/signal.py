"""Convolutions of pictures with small kernels, as sums of shifted rows."""

from typing import Any

import numpy as np
from scipy import signal

from adcompiler_rules.kernels.arrays import margin, require_doubles
from adcompiler_rules.polyfills import Use, polyfill
from adcompiler_rules.primitives import unsupported

MAX_TAPS = 400  # With more, SciPy's Fourier transforms are quicker.


def require_pictures(a: Any, b: Any, mode: Any) -> None:
    require_doubles(a, b)
    if a.ndim != 2 or b.ndim != 2 or mode not in ("full", "same", "valid"):
        unsupported("only pictures have a definition")


def fits_inside(b: Any, a: Any) -> Any:
    return 0 < b.shape[0] <= a.shape[0] and 0 < b.shape[1] <= a.shape[1]


def convolved(a: Any, b: Any, mode: str) -> Any:
    (rows, columns), (top, taller), (left, wider) = (
        a.shape,
        margin(b.shape[0], mode),
        margin(b.shape[1], mode),
    )
    out = np.zeros((rows + taller, columns + wider))
    for i in range(rows + taller):
        for p in range(max(i + top - rows + 1, 0), min(i + top + 1, b.shape[0])):
            for q in range(b.shape[1]):
                low, high = max(q - left, 0), min(columns + q - left, columns + wider)
                out[i, low:high] += b[p, q] * a[i + top - p, low + left - q : high + left - q]
    if not np.isfinite(np.sum(out)):  # How far a NaN spreads depends on SciPy's method.
        raise ValueError
    return out


@polyfill(signal.convolve2d, use=Use.KERNEL)
def convolve2d(
    in1: Any, in2: Any, mode: Any = "full", boundary: Any = "fill", fillvalue: Any = 0
) -> Any:
    require_pictures(in1, in2, mode)
    if boundary != "fill":
        unsupported("only a boundary of zeros has a definition")
    if fillvalue == 0 and fits_inside(in2, in1):
        return convolved(in1, in2, mode)
    return signal.convolve2d(in1, in2, mode, boundary, fillvalue)


@polyfill(signal.convolve, use=Use.KERNEL)
def convolve(in1: Any, in2: Any, mode: Any = "full", method: Any = "auto") -> Any:
    require_pictures(in1, in2, mode)
    if in2.size <= MAX_TAPS and fits_inside(in2, in1):
        return convolved(in1, in2, mode)
    return signal.convolve(in1, in2, mode, method)
